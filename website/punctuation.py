"""A Sphinx extension: a full stop or a comma stays on the line of the formula before it."""

import re

from docutils import nodes
from sphinx.application import Sphinx


def _bind_punctuation(app: Sphinx, document: nodes.document) -> None:
    """Prevent a line break after a formula, which a browser treats as an inline image."""
    for formula in list(document.findall(nodes.math)):
        parent = formula.parent
        i = parent.index(formula)
        after = parent[i + 1] if i + 1 < len(parent) else None
        if isinstance(after, nodes.Text) and (marks := re.match(r"[.,;:?!)]+", after)):
            bound = nodes.inline("", "", formula, nodes.Text(marks[0]), classes=["unbroken"])
            parent[i : i + 2] = [bound, nodes.Text(after[marks.end() :])]


def setup(app: Sphinx) -> None:
    """Register this extension with the Sphinx application `app`."""
    app.connect("doctree-read", _bind_punctuation)
