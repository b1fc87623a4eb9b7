"""Recover cells from a notebook whose JSON is truncated or corrupt."""

import contextlib
import json
import re
from collections.abc import Iterator

from rlcourse.course.notebook.cells import Cell, as_cell

FIELD_KEY = re.compile(r'(?<!\\)"(cell_type|grade_id|source)"\s*:\s*')
CONFLICT_MARKER = re.compile(r"^(<{7}|={7}|>{7}|\|{7}).*\n", re.M)  # left by git
STRING_LITERAL = re.compile(r'[\s,\[]*("(?:[^"\\\n]|\\.)*+")')


def recover_cells(content: bytes) -> Iterator[Cell]:
    """Yield the cells that can be recovered from `content`.

    Jupyter writes a cell's type and metadata before its source, so each source ends a cell.
    """
    text, fields = CONFLICT_MARKER.sub("", content.decode("utf-8-sig", errors="replace")), {}
    for field in FIELD_KEY.finditer(text):
        strings: list[str] = []
        position, is_list = field.end(), text.startswith("[", field.end())
        while (literal := STRING_LITERAL.match(text, position)) and (is_list or not strings):
            with contextlib.suppress(ValueError):
                strings.append(json.loads(literal[1], strict=False))
            position = literal.end()
        fields[field[1]] = "".join(strings)
        if field[1] == "source":
            yield as_cell(fields | {"metadata": {"nbgrader": fields}})
            fields = {}
