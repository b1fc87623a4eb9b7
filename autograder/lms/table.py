"""A CSV file in which single cells can be changed, leaving every other byte as it was."""

import codecs
import functools
import re
from dataclasses import dataclass

# Blackboard's default download is UTF-16. DEFAULT_ENCODING round-trips any ASCII superset.
ENCODINGS_BY_BOM = {
    codecs.BOM_UTF16_LE: ("utf-16-le", "surrogatepass"),
    codecs.BOM_UTF16_BE: ("utf-16-be", "surrogatepass"),
}
DEFAULT_ENCODING = "utf-8", "surrogateescape"


@dataclass
class Row:
    raw: list[str]  # the cells as they are written, with any quotes
    ending: str
    line: int

    def __getitem__(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.raw) else ""

    @functools.cached_property
    def cells(self) -> list[str]:
        return list(map(_unquote_cell, self.raw))


def _unquote_cell(raw: str) -> str:
    raw = raw.strip().removeprefix("\ufeff")
    return (raw[1:-1].replace('""', '"') if raw[:1] == raw[-1:] == '"' else raw).strip()


class Table:
    def __init__(self, content: bytes, separator: str) -> None:
        self.separator, self.rows = separator, []
        self._encoding = ENCODINGS_BY_BOM.get(content[:2], DEFAULT_ENCODING)
        text = content.decode(*self._encoding)
        cell = re.compile(
            rf'((?:\ufeff? *"(?:[^"]|"")*+")?[^{separator}\r\n]*)({separator}|\r\n?|\n|\Z)'
        )
        raw, line = [], 1
        for match in cell.finditer(text):
            raw.append(match[1])
            if match[2] != separator:
                self.rows.append(Row(raw, match[2], line))
                raw, line = [], line + 1 + sum(part.count("\n") for part in raw)

    def set_cell(self, row: Row, column: int, value: str) -> None:
        """Write `value` at `column` of `row`, keeping the cell's quoting."""
        missing = [""] * (column + 1 - len(row.raw))
        row.cells.extend(missing)
        row.raw += missing
        row.cells[column] = value
        quoted = self.separator in value or row.raw[column].startswith('"')
        row.raw[column] = f'"{value}"' if quoted else value

    def as_bytes(self) -> bytes:
        """Return the file in its original encoding."""
        text = "".join(self.separator.join(row.raw) + row.ending for row in self.rows)
        return text.encode(*self._encoding)
