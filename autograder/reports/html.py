"""Render HTML templates. Every value is escaped, except highlighted code and rendered Markdown."""

import functools
import html
import re
from collections.abc import Collection
from typing import Any

import jinja2
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin

from autograder.config.course import SYNTHETIC_MARKER, Course
from autograder.reports.csv_export import format_number
from autograder.reports.tokens import BUILTINS, KEYWORDS, TOKEN

MAX_CELL_CHARACTERS = 20_000  # characters shown of one cell
NAME_STYLES = dict.fromkeys(BUILTINS, "builtin") | dict.fromkeys(KEYWORDS, "keyword")


def render_page(template: str, course: Course, **values: Any) -> bytes:
    """Return `template` rendered with `values` as UTF-8, labelled if `course` is synthetic."""
    values["synthetic"] = (course.directory / SYNTHETIC_MARKER).exists()
    return _get_environment().get_template(template).render(values).encode(errors="replace")


def highlight_code(source: str, marked_lines: Collection[int] = ()) -> Markup:
    """Return `source` as highlighted HTML, marking the 1-based `marked_lines` (default none)."""
    lines = TOKEN.sub(_highlight_token, html.escape(truncate_text(source), quote=False)).split("\n")
    html_lines = (
        f"<mark>{line}\n</mark>" if number in marked_lines else line + "\n"
        for number, line in enumerate(lines, 1)
    )
    return Markup(f'<div class="highlight"><pre>{"".join(html_lines)}</pre></div>')


def _highlight_token(token: re.Match[str]) -> str:
    """Each line of a long string has its own tags, so that it can be marked."""
    kind, text = token.lastgroup, token[0]
    style = NAME_STYLES.get(text) if kind in ("name", "sign") else kind
    if not style:
        return text
    return "\n".join(f'<span class="{style}">{line}</span>' for line in text.split("\n"))


def render_markdown(markdown: str) -> Markup:
    """Return the instructor's `markdown` as HTML, with math as MathML, which needs no script."""
    return Markup(_get_markdown_parser().render(markdown))


def truncate_text(text: str) -> str:
    """Return `text`, cut to MAX_CELL_CHARACTERS."""
    return text if len(text) <= MAX_CELL_CHARACTERS else text[:MAX_CELL_CHARACTERS] + "\n…"


@functools.cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "code": highlight_code,
        "prose": render_markdown,
        "shortened": truncate_text,
    }
    environment.filters["points"] = lambda value: format_number(value and round(value, 2))
    return environment


@functools.cache
def _get_markdown_parser() -> MarkdownIt:
    def render_math(tex: str, options: dict[str, Any]) -> str:
        tex = re.sub(r"\\arg(?![a-z])", r"\\operatorname{arg}", tex)  # the converter lacks it
        try:
            return convert(tex, display="block" if options["display_mode"] else "inline")
        except Exception:
            return f"<code>{html.escape(tex)}</code>"

    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["image", "link"])
    return parser.use(dollarmath_plugin, renderer=render_math, double_inline=True)
