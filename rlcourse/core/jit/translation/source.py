"""Find the syntax tree of a function, and the values of the names that it reads."""

import __future__

import ast
import functools
import linecache
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from rlcourse.core.jit.translation.decompiler import decompile
from rlcourse.core.jit.translation.values import Unsupported

type FunctionNode = ast.FunctionDef | ast.Lambda


def find_definition(function: FunctionType) -> FunctionNode:
    """Return the node that `function` was compiled from, or raise Unsupported."""
    code = function.__code__
    source = "".join(linecache.getlines(code.co_filename, function.__globals__))
    try:
        return _find_node(code, source) or _decompile(code)
    except Unsupported:
        reason = f"the source of {function.__name__} is missing, or has been edited"
        raise Unsupported(reason) from None


_decompile = functools.lru_cache(maxsize=256)(decompile)


@functools.lru_cache(maxsize=256)
def _find_node(code: CodeType, source: str) -> FunctionNode | None:
    """Return the definition in `source`, unless that has been edited since `code` was compiled."""
    try:
        module = _parse_module(source)
        statement = next(s for s in module.body if (s.end_lineno or 0) >= code.co_firstlineno)
        # A notebook compiles each statement alone, which can give other bytecode than a module.
        units = ast.Module([statement], []), module
        if not any(code in _compile_functions(unit, code) for unit in units):
            return None
    except SyntaxError, StopIteration:
        return None
    candidates = [
        node
        for node in ast.walk(statement)
        if isinstance(node, ast.FunctionDef | ast.Lambda) and _is_definition_of(node, code)
    ]
    return candidates[-1] if candidates else None


@functools.lru_cache(maxsize=32)
def _parse_module(source: str) -> ast.Module:
    return ast.parse(source)


def _compile_functions(module: ast.Module, code: CodeType) -> Iterator[CodeType]:
    flags = code.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    return walk_code(compile(module, code.co_filename, "exec", flags, dont_inherit=True))


def walk_code(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and every code object nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from walk_code(constant)


def _is_definition_of(node: FunctionNode, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        return (node.name, first_line) == (code.co_name, code.co_firstlineno)
    body = node.body  # Several lambdas can share a line, so compare columns too.
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    starts = [
        (line, column)
        for line, _, column, end_column in code.co_positions()
        if line and column is not None and end_column
    ]
    is_lambda = code.co_name == "<lambda>" and node.lineno == code.co_firstlineno
    return is_lambda and bool(starts) and all(start <= position < end for position in starts)


def list_parameters(node: FunctionNode) -> list[str]:
    return [part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)]


@functools.lru_cache(maxsize=256)
def find_local_names(node: FunctionNode) -> frozenset[str]:
    """Return the names that `node`, or a function or comprehension inside it, binds."""
    names = set(list_parameters(node))
    for part in ast.walk(node):
        match part:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.ExceptHandler(name=str(name)):
                names.add(name)
            case ast.FunctionDef(name) | ast.ClassDef(name) if part is not node:
                names.add(name)
            case ast.alias(name, alias):
                names.add(alias or name.partition(".")[0])
    return frozenset(names)


def resolve_name(function: FunctionType, name: str) -> Any:
    """Return the value of a closure variable, global or builtin, or raise Unsupported."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    try:
        # Unlike a dictionary lookup, `eval` resolves a lazy import.
        return cells[name].cell_contents if name in cells else eval(name, function.__globals__)
    except NameError, ValueError, ImportError:
        raise Unsupported(f"{name} is not defined") from None
