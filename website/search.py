"""A Sphinx extension: the index that static/search.js reads, with an entry for each section.

Sphinx's own search stems "importance" to `import`, ranks whole pages, and fetches each page for
an excerpt, which file:// forbids. This index is a script that holds the text itself.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

INDEX_FILE = "search-entries.js"
ENTRY_NODES = (nodes.section, addnodes.desc)
OMITTED_NODES = (*ENTRY_NODES, nodes.title, nodes.raw, nodes.comment, nodes.image)
GREEK_LETTERS = {
    "\\alpha": "α",
    "\\gamma": "γ",
    "\\delta": "δ",
    "\\Delta": "Δ",
    "\\varepsilon": "ε",
    "\\theta": "θ",
    "\\lambda": "λ",
    "\\pi": "π",
    "\\rho": "ρ",
    "\\tau": "τ",
}


def _write_index(app: Sphinx, error: Exception | None) -> None:
    if not error:
        entries = [
            entry for name in sorted(app.env.found_docs) for entry in _list_entries(app, name)
        ]
        script = f"const SEARCH_ENTRIES = {json.dumps(entries, ensure_ascii=False)};\n"
        Path(app.outdir, INDEX_FILE).write_text(script, encoding="utf-8")


def _list_entries(app: Sphinx, document_name: str) -> Iterator[dict[str, str]]:
    """Yield an entry for each section of the document, and for each object of the reference."""
    page_title = app.env.titles[document_name].astext()
    for node in app.env.get_doctree(document_name).findall(nodes.Element):
        if not isinstance(node, ENTRY_NODES) or not isinstance(head := node[0], nodes.Element):
            continue
        is_section = isinstance(node, nodes.section)
        for anchor in (node if is_section else head)["ids"][:1]:
            prose = "".join(_extract_text(child, is_code=False) for child in node.children)
            code = "".join(_extract_text(child, is_code=True) for child in node.children)
            yield {
                "url": f"{app.builder.get_target_uri(document_name)}#{anchor}",
                "page": page_title,
                "title": _extract_title(head) if is_section else anchor,
                "prose": " ".join(prose.split()),
                "code": " ".join(code.split()),
            }


def _extract_title(title: nodes.Element) -> str:
    return "".join(_extract_text(child, is_code=False) for child in title.children)


def _extract_text(node: nodes.Node, is_code: bool) -> str:
    """Return the code blocks or else the prose in `node`, without answers and nested entries."""
    if not isinstance(node, nodes.Element):
        return "" if is_code else node.astext()
    if isinstance(node, OMITTED_NODES) or "no-search" in node["classes"]:
        return ""
    if isinstance(node, nodes.literal_block | addnodes.desc_signature):
        return f"{node.astext()} " if is_code else ""
    if isinstance(node, nodes.math | nodes.math_block):
        return (
            ""
            if is_code
            else _render_formula(node.astext()) + " " * isinstance(node, nodes.math_block)
        )
    text = "".join(_extract_text(child, is_code) for child in node.children)
    return text if isinstance(node, nodes.Inline) else f"{text} "


def _render_formula(tex: str) -> str:
    """Return a formula that needs only Greek letters as plain text, and any other as "…"."""
    for command, letter in GREEK_LETTERS.items():
        tex = tex.replace(command, letter)
    return "…" if "\\" in tex or "{" in tex else tex


def setup(app: Sphinx) -> None:
    """Register this extension with the Sphinx application `app`."""
    app.connect("build-finished", _write_index)
