"""One name's entry in the API reference, from its signature, docstring and fields' comments."""

import ast
import dataclasses
import functools
import inspect
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from rlcourse.dp.results import Planner
from website.markup import escape_markdown, format_directive, join_blocks


def render_entry(name: str, value: Any) -> str:
    """Return the MyST directive that documents `value` as `name`."""
    if inspect.isclass(value):
        return _render_class(name, value)
    if callable(value):
        return _render_function("py:function", name, value)
    return format_directive("py:data", name, value=repr(value))


def render_docstring(value: Any) -> str:
    """Return the docstring of `value` as Markdown. An indented paragraph is code."""
    paragraphs = inspect.cleandoc(value.__doc__ or "").split("\n\n")
    return join_blocks(
        *(text if text.startswith("    ") else escape_markdown(text) for text in paragraphs)
    )


def find_referenced_classes(public: list[Any]) -> list[type]:
    """Return the library classes that the values in `public` reference but do not include."""
    found, pending = set(), list(public)
    while pending:
        for cls in _list_references(pending.pop()):
            if _is_library_class(cls) and cls not in public and cls not in found:
                found.add(cls)
                pending.append(cls)
    return sorted(found, key=lambda cls: (cls.__module__, inspect.getsourcelines(cls)[1]))


def _is_library_class(cls: Any) -> bool:
    return inspect.isclass(cls) and cls.__module__.startswith("rlcourse.")


def _list_references(value: Any) -> Iterable[Any]:
    """Return a class's bases, or the types in a function's return and **kwargs annotations."""
    if inspect.isclass(value):
        return value.__bases__
    if not callable(value):
        return ()
    definition = _parse_definition(value)
    hints = [definition.returns, definition.args.kwarg and definition.args.kwarg.annotation]
    identifiers = re.findall(r"\w+", " ".join(ast.unparse(hint) for hint in hints if hint))
    return [vars(sys.modules[value.__module__]).get(word) for word in identifiers]


def _parse_definition(value: Any) -> Any:
    return ast.parse(_get_source(value)).body[0]


def _get_source(value: Any) -> str:
    return textwrap.dedent(inspect.getsource(value))


def _format_link_target(cls: type) -> str:
    """Return a Sphinx cross-reference to `cls` that displays only the class name."""
    return f"~{cls.__module__}.{cls.__name__}"


def _render_function(role: str, name: str, function: Any, **options: str) -> str:
    signature, text = _format_signature(function), render_docstring(function)
    if isinstance(function, Planner):  # written as a generator, and called for its last value
        signature = re.sub(r"Iterator\[(\S+)\]$", r"\1", signature)
        text = join_blocks(text, f"`{name}.iterates(…)` yields each step on the way.")
    return format_directive(role, name + signature, text, **options)


def _format_signature(function: Any) -> str:
    """Return the source signature of `function` without parameter annotations."""
    definition = _parse_definition(function)
    arguments = definition.args
    for group in (arguments.posonlyargs, arguments.args, arguments.kwonlyargs):
        group[:] = [
            ast.arg(argument.arg) for argument in group if argument.arg not in ("self", "cls")
        ]
    returns = ast.unparse(definition.returns).strip("'") if definition.returns else "None"
    text = f"({ast.unparse(arguments)})" + ("" if returns == "None" else f" -> {returns}")
    for name, value in vars(sys.modules[function.__module__]).items():
        if isinstance(value, int | float):  # a default such as MAX_ITERATIONS
            text = re.sub(rf"={name}\b", f"={value}", text)
    for cls in filter(_is_library_class, _list_references(function)):
        text = re.sub(rf"(?<![.'\w]){cls.__name__}\b", _format_link_target(cls), text)
    return text


def _render_class(name: str, cls: type) -> str:
    parents = filter(_is_library_class, cls.__bases__)
    bases = [
        f"It also has all of {{py:class}}`{_format_link_target(parent)}`." for parent in parents
    ]
    docstring = ast.get_docstring(
        _parse_definition(cls)
    )  # ignores a dataclass's generated docstring
    has_own_init = "__init__" in vars(cls) and not dataclasses.is_dataclass(cls)
    signature = _format_signature(vars(cls)["__init__"]) if has_own_init else ""
    body = join_blocks(
        render_docstring(cls) if docstring else "",
        *bases,
        _render_fields(cls),
        *_render_methods(cls),
    )
    # A link names the module that defines the class, which may not be the one that offers it.
    return format_directive(
        "py:class", name + signature, body, canonical=_format_link_target(cls).lstrip("~")
    )


def _render_fields(cls: type) -> str:
    """Return a table of the fields and properties of `cls`, with their descriptions or types."""
    rows, lines = {}, _get_source(cls).splitlines()
    for field in _parse_definition(cls).body:
        if isinstance(field, ast.AnnAssign):
            comment = lines[(field.end_lineno or 0) - 1].partition("  # ")[2]
            rows[ast.unparse(field.target)] = escape_markdown(comment) or _format_type(
                field.annotation
            )
    for name, value in vars(cls).items():
        if isinstance(value, property | functools.cached_property):
            getter = value.fget if isinstance(value, property) else value.func
            rows[name] = " ".join(render_docstring(value).split()) or _format_type(
                _parse_definition(getter).returns
            )
    table = [f"| `{name}` | {text} |" for name, text in rows.items() if not name.startswith("_")]
    return "\n".join(["| Attribute | |", "|---|---|", *table]) if table else ""


def _format_type(annotation: ast.expr | None) -> str:
    return f"`{ast.unparse(annotation)}`".replace("|", r"\|") if annotation else ""


def _render_methods(cls: type) -> Iterator[str]:
    for name, value in vars(cls).items():
        if name.startswith("_"):
            continue
        if isinstance(value, classmethod):
            yield _render_function("py:method", name, value.__func__, classmethod="")
        elif inspect.isfunction(value):
            yield _render_function("py:method", name, value)
