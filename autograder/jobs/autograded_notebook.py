"""Build the notebook in autograded/ that formgrader displays.

Formgrader renders Markdown and outputs unescaped in the instructor's Jupyter session, so student
content must never reach it as HTML or script.
"""

import base64
import binascii
import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from autograder.config.assignment import Notebook
from rlcourse.course.grading.review import NotebookResult
from rlcourse.course.notebook.cells import RUBRIC_TAG, SKIP_TAG
from rlcourse.course.notebook.entry import Entry
from rlcourse.course.notebook.repair import RepairedNotebook
from rlcourse.course.notebook.template import Part

# A space after the bracket turns a tag into text, and leaves $a<b$ and `a<b` their meaning.
TAG = re.compile(r"<(?=[A-Za-z/!?])(?!/?(?:b|i|u|em|strong|sub|sup|br|p|hr|code) ?/?>)")
LINK = re.compile(r"\](?=\((?!https?://|attachment:|data:image/(?:png|jpeg);|#|[\w./ -]*\))|:)")
MATH_LINK = re.compile(r"\\(?=(?:href|require|style|class|cssId|unicode|mmlToken)\b)")
# A mermaid fence passes its text to a script.
FENCE = re.compile(r"(?<=```|~~~)[ \t]*(?=mermaid)")


def build_autograded_notebook(
    notebook: Notebook, repaired: RepairedNotebook, review: NotebookResult
) -> bytes:
    """Return the JSON of `notebook` with the `repaired` cells and the outputs in `review`."""
    message = "\n".join(f"- {note}" for note in [*review.instructor_warnings, *review.notes])
    notes = [Entry(f"**From the grader**\n\n{message}", is_code=False)] if message else []
    cells = []
    for entry in [*notes, *repaired.entries]:
        cells.append(_build_cell(entry, notebook, review))
        if notebook.shows_rubrics and entry.part and entry.part.cell.role == "marked":
            cells.append(_build_rubric_cell(entry.part))
    cells = [cell | {"id": f"cell-{index}"} for index, cell in enumerate(cells)]
    document = {"cells": cells, "metadata": notebook.metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(document).encode()


def sanitize_markdown(markdown: str) -> str:
    """Return `markdown` with every tag or link that could run a script disabled."""
    markdown = LINK.sub("] ", TAG.sub("< ", markdown))
    return FENCE.sub("text ", MATH_LINK.sub(r"\\ ", markdown))


def _build_cell(entry: Entry, notebook: Notebook, review: NotebookResult) -> dict[str, Any]:
    metadata: dict[str, Any] = {}
    if entry.part and entry.part.cell.grade_id:
        metadata["nbgrader"] = notebook.grading[entry.part.cell.grade_id]
    if entry.part and entry.part.cell.skipped:
        metadata["tags"] = [SKIP_TAG]
    if entry.is_code:
        outputs = list(_build_outputs(entry, review))
        code = {"execution_count": None, "outputs": outputs}
        return {"cell_type": "code", "metadata": metadata, "source": entry.source} | code
    source = sanitize_markdown(entry.source) if entry.is_from_student else entry.source
    images = (
        dict(_filter_image_attachments(entry.attachments))
        if entry.is_from_student
        else entry.attachments
    )
    cell = {"cell_type": "markdown", "metadata": metadata, "source": source}
    return cell | ({"attachments": images} if images else {})


def _build_rubric_cell(part: Part) -> dict[str, Any]:
    model_answer = f"```python\n{part.solved}\n```" if part.cell.is_code else part.solved
    quoted = textwrap.indent(f"*For the marker only.*\n\n{model_answer}", "> ", lambda _: True)
    return {"cell_type": "markdown", "metadata": {"tags": [RUBRIC_TAG]}, "source": quoted}


def _build_outputs(entry: Entry, review: NotebookResult) -> Iterator[dict[str, Any]]:
    for kind, text in review.outputs.get(entry, ()):
        if kind in ("stdout", "stderr"):
            yield {"output_type": "stream", "name": kind, "text": _replace_surrogates(text)}
        else:
            data = (
                {"image/png": _normalize_base64(text)}
                if kind == "png"
                else {"text/plain": _replace_surrogates(text)}
            )
            yield {"output_type": "display_data", "metadata": {}, "data": data}
    mark = review.marks.get(entry.part.cell.grade_id) if entry.part else None
    if mark and mark.status in ("passed", "partly"):
        yield {"output_type": "stream", "name": "stdout", "text": mark.message + "\n"}
    elif error := (mark.evidence if mark else review.errors.get(entry)):
        lines = _replace_surrogates(error).split("\n")
        yield {"output_type": "error", "ename": "Failed", "evalue": lines[0], "traceback": lines}


def _filter_image_attachments(
    attachments: Mapping[str, Any],
) -> Iterator[tuple[str, dict[str, str]]]:
    for name, bundle in attachments.items():
        for kind in ("image/png", "image/jpeg", "image/gif"):
            if isinstance(bundle, dict) and isinstance(data := bundle.get(kind), str | list):
                yield (
                    name,
                    {
                        kind: _normalize_base64(
                            data if isinstance(data, str) else "".join(map(str, data))
                        )
                    },
                )


def _normalize_base64(text: str) -> str:
    """Re-encode `text` so that it has only base64 characters: formgrader does not escape it."""
    try:
        return base64.b64encode(base64.b64decode(text)).decode()
    except binascii.Error, ValueError:
        return ""


def _replace_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()
