"""Paragraphs and tables, as plain text and as HTML."""

import html
import re
import textwrap
from collections.abc import Iterable, Sequence

from rlcourse.checks.practice.formatting import format_number

Rows = list[list[str]]  # a table, whose first row holds the headings
Block = str | Rows


def build_table(headings: Sequence[str], rows: Iterable[Sequence[str | float]]) -> Rows:
    """Return `headings` and `rows` as one table of strings, with the numbers formatted."""
    return [
        [x if isinstance(x, str) else format_number(x) for x in row] for row in (headings, *rows)
    ]


def render_text(blocks: Sequence[Block]) -> str:
    """Return the paragraphs and tables in `blocks` as plain text."""
    return "\n\n".join(
        _wrap_paragraph(block) if isinstance(block, str) else _align_columns(block)
        for block in blocks
    )


def render_html(blocks: Sequence[Block]) -> str:
    """Return the paragraphs and tables in `blocks` as HTML."""
    return "".join(
        f"<p>{_render_inline_html(block)}</p>"
        if isinstance(block, str)
        else _render_html_table(block)
        for block in blocks
    )


def _wrap_paragraph(paragraph: str) -> str:
    """Wrap `paragraph` at 88 columns, never beside an equals sign."""
    return textwrap.fill(paragraph.replace(" = ", "\0=\0"), 88).replace("\0", " ")


def _align_columns(rows: Rows) -> str:
    widths = [max(map(len, column)) + 3 for column in zip(*rows, strict=True)]
    return "\n".join("".join(map(str.rjust, row, widths, strict=False)) for row in rows)


def _render_inline_html(text: str) -> str:
    """Escape `text`, and convert exponents such as V^π and e^(−2) to <sup> elements."""
    return re.sub(r"\^(?:\(([^)]*)\)|(\w))", r"<sup>\1\2</sup>", html.escape(text))


def _render_html_table(rows: Rows) -> str:
    def render_row(tag: str, row: list[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{_render_inline_html(x)}</{tag}>' for x in row)}</tr>"

    body = "".join(render_row("td", row) for row in rows[1:])
    head = f"<thead>{render_row('th', rows[0])}</thead>"
    return f'<table style="margin-left: 2em">{head}<tbody>{body}</tbody></table>'
