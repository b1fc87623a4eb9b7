"""The API reference: a page for each public module, and one for the types that they mention."""

import importlib
import inspect
import itertools
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from website import entries
from website.markup import escape_markdown, format_directive, join_blocks

ROOTS = ("rlcourse", "rlcourse.authoring")
INTRODUCTION = (
    "After `import rlcourse as rl`, each name below is an attribute of `rl`, as in "
    "`rl.td.q_learning`. Only `rlcourse.authoring` needs an import of its own."
)
TYPES_INTRODUCTION = (
    "What the functions return, and the options that they share. You need not import these."
)


def render_pages() -> dict[str, str]:
    """Return the Markdown of each API reference page, by its path in the site."""
    modules = dict(
        item for root in ROOTS for item in _walk_modules(root, importlib.import_module(root))
    )
    members_by_module = {name: _get_members(module) for name, module in modules.items()}
    public = [value for members in members_by_module.values() for value in members.values()]

    texts = {
        name: _render_module_page(name, modules[name], members)
        for name, members in members_by_module.items()
    }
    texts["types"] = _render_types_page(entries.find_referenced_classes(public))

    items = [
        f"- [**{name}**]({name}.md). {_get_summary(module)}" for name, module in modules.items()
    ]
    items.append(f"- [**Results and options**](types.md). {TYPES_INTRODUCTION}")
    contents = format_directive("toctree", "", "\n".join(f"{name}.md" for name in texts), hidden="")
    texts["index"] = join_blocks("# API reference", INTRODUCTION, *items, contents)
    return {f"api/{name}.md": text for name, text in texts.items()}


def _get_public_names(module: ModuleType) -> dict[str, Any]:
    """Return the members in `module.__all__`, or else its definitions without an underscore."""
    if hasattr(module, "__all__"):
        return {name: getattr(module, name) for name in module.__all__}
    return {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", "") == module.__name__
    }


def _get_members(module: ModuleType) -> dict[str, Any]:
    return {
        name: value
        for name, value in _get_public_names(module).items()
        if not inspect.ismodule(value)
    }


def _walk_modules(name: str, module: ModuleType) -> Iterator[tuple[str, ModuleType]]:
    yield name, module
    for child, value in _get_public_names(module).items():
        if inspect.ismodule(value):
            yield from _walk_modules(f"{name}.{child}", value)


def _get_summary(module: ModuleType) -> str:
    return escape_markdown((inspect.getdoc(module) or "").partition("\n")[0])


def _render_module_page(name: str, module: ModuleType, members: dict[str, Any]) -> str:
    """Return the page of `module`, with `members` grouped by the file that defines them."""

    def get_defining_module(member: str) -> str:
        module_name = getattr(members[member], "__module__", "")
        return module_name if module_name.startswith(f"{name}.") and name not in ROOTS else ""

    blocks = [f"# {name}", format_directive("py:module", name), entries.render_docstring(module)]
    for module_name, group in itertools.groupby(
        sorted(members, key=get_defining_module), get_defining_module
    ):
        if module_name:
            heading = module_name.rpartition(".")[2].replace("_", "-").capitalize()
            blocks += [f"## {heading}", entries.render_docstring(sys.modules[module_name])]
        blocks += [entries.render_entry(member, members[member]) for member in group]
    return join_blocks(*blocks)


def _render_types_page(classes: list[type]) -> str:
    blocks = ["# Results and options", TYPES_INTRODUCTION]
    for package, group in itertools.groupby(classes, lambda cls: cls.__module__.split(".")[1]):
        blocks.append(f"## From rlcourse.{package}")
        for cls in group:
            blocks.append(format_directive("py:currentmodule", cls.__module__))
            blocks.append(entries.render_entry(cls.__name__, cls))
    return join_blocks(*blocks)
