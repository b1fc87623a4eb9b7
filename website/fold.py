"""A Sphinx extension: `{fold} summary` is a closed <details>, with Markdown in both its parts."""

from typing import ClassVar

from docutils import nodes
from docutils.parsers.rst import directives
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from sphinx.util.typing import OptionSpec


class Fold(SphinxDirective):
    required_arguments = 1
    final_argument_whitespace = True
    has_content = True
    option_spec: ClassVar[OptionSpec] = {"class": directives.class_option}

    def run(self) -> list[nodes.Node]:
        summary, messages = self.parse_inline(self.arguments[0], lineno=self.lineno)
        fold = nodes.container(classes=["fold", *self.options.get("class", ())])
        fold += [
            _create_html_node("<details><summary>"),
            nodes.inline("", "", *summary),
            _create_html_node("</summary>"),
        ]
        fold += [*self.parse_content_to_nodes(), _create_html_node("</details>")]
        return [fold, *messages]


def _create_html_node(text: str) -> nodes.raw:
    return nodes.raw("", text, format="html")


def setup(app: Sphinx) -> None:
    """Register this extension with the Sphinx application `app`."""
    app.add_directive("fold", Fold)
