"""What a cell printed and drew, as Markdown."""

import base64
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from nbformat import NotebookNode
from PIL import Image

from website import SiteError
from website.markup import escape_markdown, format_directive, join_blocks

WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"
STATIC_NOTICE = "*This is a still picture. Its controls are in the notebook.*"


def render_outputs(cell: NotebookNode, source: Path, files: dict[str, bytes]) -> Iterator[str]:
    """Yield each output of `cell` as Markdown, and add its images to `files`.

    `source` is the lesson's path, for image names and error messages.
    """
    for kind, outputs in itertools.groupby(cell.get("outputs", ()), lambda o: o.output_type):
        if kind == "stream":
            yield _render_text(_strip_transient_output("".join(output.text for output in outputs)))
            continue
        for data in (output.data for output in outputs):
            if "image/png" in data:
                yield _render_figure(data, source, files)
            elif "text/html" in data:
                yield format_directive(
                    "container", "result", format_directive("raw", "html", data["text/html"])
                )
                if WIDGET_MIME_TYPE in data:
                    yield format_directive("container", "still", STATIC_NOTICE)
            elif "text/markdown" in data:
                yield format_directive("container", "result", data["text/markdown"])
            elif WIDGET_MIME_TYPE in data:
                raise SiteError(f"{source}: this widget has no still picture:\n{cell.source}")
            else:
                yield _render_text(data.get("text/plain", ""))


def _strip_transient_output(printed: str) -> str:
    """Return `printed` without compiler notices and overwritten progress bars."""
    printed = re.sub(r"Compiling: .*\n", "", printed)
    printed = re.sub(r"\n.*?\x1b\[A", "", printed)  # an inner bar goes a line down, and back up
    return "\n".join(line.rpartition("\r")[2] for line in printed.split("\n")).rstrip()


def _render_text(text: str) -> str:
    return text and format_directive("code-block", "text", text, class_="printed")


def _render_figure(data: NotebookNode, source: Path, files: dict[str, bytes]) -> str:
    description = data.get("text/plain", "")
    if not description or description.startswith("<Figure"):
        raise SiteError(f'{source}: a figure has no text alternative; use rl.plots.show("…").')
    name = f"{source.stem}-{len(files)}.png"
    files[name] = base64.b64decode(data["image/png"])
    # Given a width, Sphinx links the picture to its file, which a small screen can then enlarge.
    width = Image.open(io.BytesIO(files[name])).width
    caption = (
        join_blocks(escape_markdown(description), STATIC_NOTICE) if WIDGET_MIME_TYPE in data else ""
    )
    return format_directive("figure", name, caption, alt=description, width=f"{width}px")
