"""Which global names a cell's statements bind and read, found without running them."""

import ast
import functools
import re
import symtable
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

MAX_SOURCE_LENGTH = 100_000  # characters; a longer cell is data, and is not parsed
CACHE_SIZE = 4096  # cells; more than a notebook may have, since each is queried many times
MAX_RETAINED_CACHE_SIZE = 400  # between notebooks, most of whose cells are the same
MAGIC = re.compile(r"^([ \t]*)(?:\w+ *= *)?[%!].*", re.M)
DEFINITION = re.compile(r"^(?:def|class)[ \t]+(\w+)", re.M)
DEFINITION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.TypeAlias)


@dataclass(frozen=True)
class Statement:
    text: str
    binds: frozenset[str]
    reads: frozenset[str] = frozenset()
    alters: frozenset[str] = frozenset()  # as `table[0] = 1` and `table.clear()` do
    defines: bool = False  # it is a def, a class, a type alias or an import
    is_stub: bool = False  # a def that only raises NotImplementedError
    is_import: bool = False


@functools.lru_cache(maxsize=CACHE_SIZE)
def parse_statements(source: str) -> tuple[Statement, ...]:
    """Return the top-level statements of `source`.

    Source that does not parse is one statement, which binds the names after `def` and `class`.
    """
    for text in (source, _as_python(source)) if len(source) <= MAX_SOURCE_LENGTH else ():
        try:
            with warnings.catch_warnings(action="ignore"):
                return tuple(_iterate_statements(text))
        except SyntaxError, ValueError, RecursionError, MemoryError:
            continue
    return (Statement(source, frozenset(DEFINITION.findall(source))),)


@functools.lru_cache(maxsize=CACHE_SIZE)
def find_bound_names(source: str) -> frozenset[str]:
    """Return the global names that `source` binds."""
    return frozenset().union(*(statement.binds for statement in parse_statements(source)))


@functools.lru_cache(maxsize=CACHE_SIZE)
def find_read_names(source: str) -> frozenset[str]:
    """Return the global names that `source` reads."""
    return frozenset().union(*(statement.reads for statement in parse_statements(source)))


def trim_parse_caches() -> None:
    """Between notebooks, clear the caches if they hold more than MAX_RETAINED_CACHE_SIZE cells."""
    if parse_statements.cache_info().currsize > MAX_RETAINED_CACHE_SIZE:
        for cached_function in (parse_statements, find_bound_names, find_read_names):
            cached_function.cache_clear()


def _as_python(source: str) -> str:
    """IPython allows magics, and a cell that is indented throughout."""
    return MAGIC.sub(r"\1pass", textwrap.dedent(source))


def _iterate_statements(source: str) -> Iterator[Statement]:
    lines = source.split("\n")
    for node in ast.parse(source).body:
        first_line = min(n.lineno for n in [node, *getattr(node, "decorator_list", ())])
        text = "\n".join(lines[first_line - 1 : node.end_lineno])
        if node.col_offset or ";" in lines[(node.end_lineno or first_line) - 1]:
            text = ast.unparse(node)  # it shares its line with another
        table = symtable.symtable(text, "<cell>", "exec")
        bound = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
        if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            bound.add("*")
        is_import = isinstance(node, ast.Import | ast.ImportFrom)
        defines = is_import or isinstance(node, DEFINITION_NODES)
        read, altered = (
            frozenset(_iterate_read_names(table)),
            frozenset(() if defines else _iterate_mutated_names(node)),
        )
        yield Statement(text, frozenset(bound), read, altered, defines, _is_stub(node), is_import)


def _is_stub(node: ast.stmt) -> bool:
    match node:
        case ast.FunctionDef(
            body=[ast.Raise() as last] | [ast.Expr(value=ast.Constant()), ast.Raise() as last]
        ):
            return "NotImplementedError" in ast.unparse(last)
    return False


def _iterate_read_names(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_declared_global() or (symbol.is_referenced() and symbol.is_global()):
            yield symbol.get_name()
    for inner in table.get_children():
        yield from _iterate_read_names(inner)


def _iterate_mutated_names(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                target: ast.expr = node
            case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
                target = method
            case _:
                continue
        while isinstance(target, ast.Subscript | ast.Attribute):
            target = target.value
        if isinstance(target, ast.Name):
            yield target.id
