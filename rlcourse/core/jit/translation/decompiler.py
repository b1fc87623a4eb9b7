"""Rebuild a syntax tree from bytecode, for a function that came from `exec` or standard input.

The tree need not look like the source; it has to evaluate the same things in the same order. An
expression stays on the simulated stack until a statement must come after it, and is then assigned
to a temporary. Any instruction that is not known here makes the function unsupported.
"""

import ast
import dis
import inspect
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType
from typing import Any, NamedTuple

from rlcourse.core.jit.translation.control_flow import ControlFlow
from rlcourse.core.jit.translation.values import Unsupported

_IGNORED = {"NOP", "RESUME", "NOT_TAKEN", "EXTENDED_ARG", "MAKE_CELL", "COPY_FREE_VARS"}
_NULL = object()  # a stack entry that is no value, or one that the tree does not need


class _Target(NamedTuple):
    """An item of a loop or an unpacking, which the next store gives its target."""

    bind: Callable[[ast.expr], None]


class _Shadowed(NamedTuple):
    """The variable that a comprehension hides, and what its name stood for."""

    previous: ast.expr | None


class _Loop(NamedTuple):
    start: int
    exit: int


def decompile(code: CodeType) -> ast.FunctionDef:
    """Return a definition that is equivalent to `code` until it raises, or raise Unsupported."""
    return _Decompiler(code, {}, itertools.count()).build_function()


def _is_atom(node: Any) -> bool:
    """May `node` be evaluated later or twice, provided that none of its names is assigned?"""
    if isinstance(node, ast.Tuple | ast.Slice):
        return all(map(_is_atom, ast.iter_child_nodes(node)))
    return not isinstance(node, ast.expr) or isinstance(node, ast.Name | ast.Constant)


def _parse_operator(symbol: str) -> Any:
    expression: Any = ast.parse(f"a {symbol} b", mode="eval").body
    return expression.op if isinstance(expression, ast.BinOp) else expression.ops[0]


def _negate(test: ast.expr) -> ast.expr:
    return ast.UnaryOp(ast.Not(), test)


def _build_constant(value: Any) -> Any:
    if isinstance(value, slice):
        return ast.Slice(*map(ast.Constant, (value.start, value.stop, value.step)))
    if isinstance(value, tuple) and any(isinstance(item, slice) for item in value):
        return ast.Tuple(list(map(_build_constant, value)))
    return ast.Constant(value)


def _reduce_to_expression(body: list[ast.stmt]) -> ast.expr:
    """Return the body of a lambda, or a generator's element."""
    match body:
        case [ast.Return(ast.expr() as value)] | [ast.Expr(ast.Yield(ast.expr() as value)), *_]:
            return value
        case [ast.If(test, first, second), *rest]:
            return ast.IfExp(test, *(_reduce_to_expression(x or rest) for x in (first, second)))
    raise Unsupported


def _reduce_to_generator(body: list[ast.stmt], clauses: list[ast.comprehension]) -> ast.expr:
    match body:
        case [ast.For(target, iterable, inner, []), *_]:
            return _reduce_to_generator(
                inner, [*clauses, ast.comprehension(target, iterable, [], 0)]
            )
        case [ast.If(test, [], [ast.Continue()]), *rest] if clauses:
            clauses[-1].ifs.append(test)
        case [ast.If(test, [ast.Continue()], []), *rest] if clauses:
            clauses[-1].ifs.append(_negate(test))
        case _:
            return ast.GeneratorExp(_reduce_to_expression(body), clauses)
    return _reduce_to_generator(rest, clauses)


class _Decompiler:
    def __init__(
        self, code: CodeType, aliases: dict[str, ast.expr], counter: Iterator[int]
    ) -> None:
        self.code, self.flow, self.counter = code, ControlFlow(code), counter
        self.aliases = aliases  # for a comprehension's variables, and a generator's iterable
        self.stack: list[Any] = []
        self.body: list[ast.stmt] = []
        self.line_number = code.co_firstlineno

    def build_function(self) -> ast.FunctionDef:
        code = self.code
        if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            raise Unsupported
        positional, others, keywords = inspect.getargs(code)
        arguments = ast.arguments(
            args=list(map(ast.arg, positional[: code.co_argcount])),
            kwonlyargs=list(map(ast.arg, positional[code.co_argcount :])),
            kw_defaults=[None] * code.co_kwonlyargcount,
            vararg=ast.arg(others) if others else None,
            kwarg=ast.arg(keywords) if keywords else None,
        )
        # A variable is local even if only an exception handler assigns it.
        declarations: list[ast.stmt] = [
            ast.AnnAssign(ast.Name(name, ast.Store()), ast.Constant(None), None, 1)
            for name in (*code.co_varnames, *code.co_cellvars)
        ]
        node = ast.FunctionDef(code.co_name, arguments, declarations + self.build_body())
        node.lineno = code.co_firstlineno
        return ast.fix_missing_locations(node)

    def build_body(self) -> list[ast.stmt]:
        return self._decompile_branch(0, len(self.flow.instructions), None, [])[0]

    # The stack and the statements

    def _locate[T: ast.AST](self, node: T) -> T:
        vars(node).setdefault("lineno", self.line_number)
        return node

    def _pop(self, count: int) -> list[Any]:
        values = [self.stack.pop() for _ in range(count)][::-1]
        if not all(isinstance(value, ast.expr) for value in values):
            raise Unsupported
        return values

    def _create_name(self) -> str:
        return f"_decompiled{next(self.counter)}"

    def _assign_temporary(self, value: ast.expr, body: list[ast.stmt], name: str = "") -> ast.Name:
        name = name or self._create_name()
        body.append(self._locate(ast.Assign([ast.Name(name, ast.Store())], value)))
        return ast.Name(name)

    def _evaluate(self, node: Any, is_stale: Callable[[str], bool]) -> Any:
        """Return `node` as an atom, or as an attribute of one, which may be a method."""
        match node:
            case _Target():
                raise Unsupported
            case ast.Name(name) if not is_stale(name):
                return node
            case ast.Tuple(items):
                return ast.Tuple([self._evaluate(item, is_stale) for item in items])
            case ast.Slice(lower, upper, step):
                return ast.Slice(*(self._evaluate(x, is_stale) for x in (lower, upper, step)))
            case ast.Attribute(owner, name):
                return ast.Attribute(self._evaluate(owner, is_stale), name)
            case ast.expr() if not isinstance(node, ast.Constant):
                return self._assign_temporary(node, self.body)
        return node

    def _flush(self, is_stale: Callable[[str], bool] = lambda _: False, end: int = 10**9) -> None:
        self.stack[:end] = [self._evaluate(node, is_stale) for node in self.stack[:end]]

    def _emit(self, statement: ast.stmt, assigned_name: str = "") -> None:
        self._flush(assigned_name.__eq__)
        self.body.append(self._locate(statement))

    def _store(self, target: ast.expr) -> None:
        if isinstance(self.stack[-1], _Target):
            self.stack.pop().bind(target)
        else:
            self._emit(ast.Assign([target], *self._pop(1)), getattr(target, "id", ""))

    def _store_name(self, name: str) -> None:
        if name in self.code.co_freevars:
            raise Unsupported
        match self.stack[-1]:
            case _Shadowed(previous):
                self.stack.pop()
                self.aliases = self.aliases | {name: previous or ast.Name(name)}
            case ast.FunctionDef() | ast.Import() | ast.ImportFrom() as statement:
                self.stack.pop()
                if not isinstance(statement, ast.FunctionDef):
                    alias = statement.names[0]
                    alias.asname = None if alias.name.startswith(f"{name}.") else name
                self._emit(statement, name)
            case _:
                self._store(ast.Name(self._load_name(name).id, ast.Store()))

    def _load_name(self, name: str) -> Any:
        return self.aliases.get(name) or ast.Name(name)

    # Control flow

    def _decompile_branch(
        self, index: int, stop: int, loop: _Loop | None, stack: list[Any]
    ) -> tuple[list[ast.stmt], list[Any] | None]:
        """Return the statements up to `stop`, and the stack there, or None if it is not reached."""
        outer = self.body, self.stack, self.aliases
        self.body, self.stack = [], list(stack)
        position: int | None = index
        while position is not None and position != stop:
            position = self._step(position, stop, loop)
        result = self.body, None if position is None else self.stack
        self.body, self.stack, self.aliases = outer
        return result

    def _step(self, index: int, stop: int, loop: _Loop | None) -> int | None:
        """Decompile the instruction or construct at `index`, and return the next position."""
        flow = self.flow
        if loop and index == loop.exit:
            self.body.append(ast.Break())
            return None
        if index > stop:
            raise Unsupported
        step = flow.instructions[index]
        self.line_number = step.line_number or self.line_number
        is_for = step.opname == "FOR_ITER"
        is_while = (
            index in flow.loop_ends and flow.get_opname(flow.skip_prefix(index)) != "FOR_ITER"
        )
        if is_for or (is_while and not (loop and loop.start == index)):
            return self._decompile_loop(index, stop, loop)
        match step.opname:
            case "JUMP_FORWARD":
                return flow.targets[index]
            case "JUMP_BACKWARD" if loop and flow.skip_prefix(loop.start) == flow.skip_prefix(
                flow.targets[index]
            ):
                self.body.append(ast.Continue())
            case "RETURN_VALUE":
                self._emit(ast.Return(*self._pop(1)))
            case "RAISE_VARARGS":
                self.body.append(self._locate(ast.Raise()))
            case "COPY" if flow.get_opname(index + 2) == "IS_OP" and callable(
                flow.instructions[index + 1].argval
            ):
                # Python inlines `any(… for …)` if `any` is the builtin. Take the general path.
                return flow.targets[flow.skip_prefix(index + 3)]
            case opname if opname.startswith("POP_JUMP_IF"):
                return self._decompile_if(index, stop, loop)
            case _:
                self._execute(step, flow.instructions[index + 1])
                return index + 1
        return None

    def _decompile_if(self, index: int, stop: int, loop: _Loop | None) -> int | None:
        (test,), opname = self._pop(1), self.flow.get_opname(index)
        if opname.endswith("NONE"):
            test = ast.Compare(test, [ast.Is()], [ast.Constant(None)])
        starts = [self.flow.targets[index], index + 1]
        if opname.endswith(("FALSE", "NOT_NONE")):
            starts.reverse()
        join = self.flow.find_join(set(starts), stop)

        def decompile_both() -> list[tuple[list[ast.stmt], list[Any] | None]]:
            return [self._decompile_branch(start, join, loop, self.stack) for start in starts]

        match branches := decompile_both():
            case [([], [*first, ast.expr() as a]), ([], [*second, ast.expr() as b])]:
                if first == second == self.stack:
                    self.stack.append(self._locate(ast.IfExp(test, a, b)))
                    return join
        if not all(map(_is_atom, self.stack)):
            self._flush()
            branches = decompile_both()
        self.body.append(self._locate(ast.If(test, branches[0][0], branches[1][0])))
        return join if self._merge_stacks(branches) else None

    def _merge_stacks(self, branches: list[tuple[list[ast.stmt], list[Any] | None]]) -> bool:
        """Set the stack at a join, and return whether any branch reaches it."""
        bodies = [body for body, stack in branches if stack is not None]
        self.stack = []
        for entries in zip(*(stack for _, stack in branches if stack is not None), strict=True):
            if all(isinstance(entry, ast.AST) for entry in entries) and (
                len(set(map(ast.dump, entries))) > 1
            ):
                name = self._create_name()
                for entry, body in zip(entries, bodies, strict=True):
                    self._assign_temporary(entry, body, name)
                entries = (ast.Name(name),)
            self.stack.append(entries[0])
        return bool(bodies)

    def _decompile_loop(self, index: int, stop: int, outer_loop: _Loop | None) -> int:
        flow, is_for = self.flow, self.flow.get_opname(index) == "FOR_ITER"
        last = flow.targets[index] - 1 if is_for else flow.loop_ends[index]
        loop = _Loop(index, flow.find_join({index}, stop, last))
        node: Any = ast.While(ast.Constant(True))
        if is_for:
            self.stack.pop()
            node = ast.For(ast.Name("_"), *self._pop(1))
        self._flush(lambda _: True)
        stack = [*self.stack, _NULL, _NULL, _Target(lambda x: setattr(node, "target", x))]
        self.body.append(self._locate(node))
        start, stack = (index + 1, stack) if is_for else (index, self.stack)
        node.body = self._decompile_branch(start, len(flow.instructions), loop, stack)[0]
        if is_for and loop.exit == last + 1:
            self.stack += [_NULL] * 3
        elif is_for:  # `break` leads elsewhere than the end of the items
            node.orelse, stack_at_exit = self._decompile_branch(last + 1, loop.exit, None, stack)
            if stack_at_exit is not None and len(stack_at_exit) != len(self.stack):
                raise Unsupported
        return loop.exit

    # Other instructions

    def _execute(self, step: dis.Instruction, following: dis.Instruction) -> None:
        stack, argument, count = self.stack, step.argval, step.arg or 0
        match step.opname:
            case opname if opname in _IGNORED:
                pass
            case "LOAD_FAST_AND_CLEAR":
                stack.append(_Shadowed(self.aliases.get(argument)))
                self.aliases = self.aliases | {argument: ast.Name(self._create_name())}
            case opname if opname.startswith(("LOAD_FAST", "STORE_FAST")) or opname in (
                "LOAD_DEREF",
                "STORE_DEREF",
            ):
                verbs = [word for word in opname.split("_") if word in ("LOAD", "STORE")]
                for verb, name in zip(verbs, argument if verbs[1:] else [argument], strict=True):
                    if verb == "STORE":
                        self._store_name(name)
                    else:
                        stack.append(self._load_name(name))
            case "LOAD_GLOBAL":
                stack += [ast.Name(argument), _NULL][: 1 + count % 2]
            case "LOAD_ATTR":
                stack += [ast.Attribute(self._pop(1)[0], argument), _NULL][: 1 + count % 2]
            case "PUSH_NULL" | "GET_ITER" | "RETURN_GENERATOR":
                stack.append(_NULL)
            case "POP_TOP" | "END_FOR" | "POP_ITER":
                for _ in range(-dis.stack_effect(step.opcode)):
                    if not _is_atom(value := stack.pop()) or isinstance(value, ast.Name):
                        self._emit(ast.Expr(value))
            case "COPY":
                self._flush()
                stack.append(stack[-count])
            case "SWAP":
                pending = [i for i, node in enumerate(stack) if not _is_atom(node)]
                self._flush(end=max(pending, default=0))
                self.stack[-1], self.stack[-count] = self.stack[-count], self.stack[-1]
            case "STORE_SUBSCR":
                owner, key = self._pop(2)
                self._store(ast.Subscript(owner, key, ast.Store()))
            case "STORE_SLICE":
                owner, *bounds = self._pop(3)
                self._store(ast.Subscript(owner, ast.Slice(*bounds), ast.Store()))
            case "UNPACK_SEQUENCE":
                targets: list[ast.expr] = [ast.Name("_")] * count
                self._store(pattern := ast.Tuple(targets, ast.Store()))
                for i in reversed(range(count)):
                    self.stack.append(_Target(partial(pattern.elts.__setitem__, i)))
            case "BINARY_OP" if step.argrepr.endswith("="):
                self._update_in_place(_parse_operator(step.argrepr[:-1]), following)
            case "BUILD_LIST" | "BUILD_MAP" if not count:
                empty = ast.List() if step.opname == "BUILD_LIST" else ast.Dict()
                stack.append(self._assign_temporary(empty, self.body))
            case "LIST_APPEND" | "LIST_EXTEND":
                (value,), method = self._pop(1), step.opname.removeprefix("LIST_").lower()
                self._emit(ast.Expr(ast.Call(ast.Attribute(stack[-count], method), [value])))
            case "IMPORT_NAME":
                level, _ = self._pop(2)
                if level.value:
                    raise Unsupported
                stack.append(ast.Import([ast.alias(argument)]))
            case "IMPORT_FROM":
                stack.append(ast.ImportFrom(stack[-1].names[0].name, [ast.alias(argument)], 0))
            case "SET_FUNCTION_ATTRIBUTE" if step.argrepr in ("closure", "annotate"):
                del stack[-2]
            case _:
                value = self._build_expression(step, following)
                self.stack.append(self._locate(value) if isinstance(value, ast.AST) else value)

    def _update_in_place(self, op: ast.operator, following: dis.Instruction) -> None:
        left, right = self._pop(2)
        self._flush(getattr(left, "id", "").__eq__)
        if (following.opname, following.argval) != ("STORE_FAST", getattr(left, "id", None)):
            left = self._assign_temporary(left, self.body)
        self._emit(ast.AugAssign(ast.Name(left.id, ast.Store()), op, right))
        self.stack.append(left)

    def _build_expression(self, step: dis.Instruction, following: dis.Instruction) -> Any:
        argument, count = step.argval, step.arg or 0
        is_tested = following.opname.startswith(("POP_JUMP", "UNARY_NOT", "EXTENDED_ARG"))
        match step.opname:
            case "LOAD_CONST" | "LOAD_SMALL_INT" | "LOAD_COMMON_CONSTANT":
                return _build_constant(argument)
            case "BINARY_OP" if step.argrepr == "[]":
                return ast.Subscript(*self._pop(2))
            case "BINARY_OP":
                left, right = self._pop(2)
                return ast.BinOp(left, _parse_operator(step.argrepr), right)
            case "BINARY_SLICE":
                owner, *bounds = self._pop(3)
                return ast.Subscript(owner, ast.Slice(*bounds))
            case "COMPARE_OP" | "IS_OP" | "CONTAINS_OP":
                left, right = self._pop(2)
                symbol = step.argrepr.removeprefix("bool(").removesuffix(")")
                comparison = ast.Compare(left, [_parse_operator(symbol)], [right])
                is_converted = symbol != step.argrepr and not is_tested
                return _negate(_negate(comparison)) if is_converted else comparison
            case "TO_BOOL":
                return self._pop(1)[0] if is_tested else _negate(_negate(*self._pop(1)))
            case "UNARY_NOT":
                return _negate(*self._pop(1))
            case "UNARY_NEGATIVE" | "UNARY_INVERT":
                op = ast.USub() if step.opname == "UNARY_NEGATIVE" else ast.Invert()
                return ast.UnaryOp(op, *self._pop(1))
            case "BUILD_TUPLE":
                return ast.Tuple(self._pop(count))
            case "BUILD_LIST":
                return ast.List(self._pop(count))
            case "BUILD_SLICE":
                return ast.Slice(*self._pop(count))
            case "BUILD_STRING":
                parts = self._pop(count)
                return ast.JoinedStr([x for part in parts for x in getattr(part, "values", [])])
            case "FORMAT_SIMPLE" | "FORMAT_WITH_SPEC":
                value, *spec = self._pop(1 if step.opname == "FORMAT_SIMPLE" else 2)
                formatted = ast.FormattedValue(value, -1, ast.JoinedStr(spec) if spec else None)
                return ast.JoinedStr([formatted])
            case "YIELD_VALUE":
                return ast.Yield(*self._pop(1))
            case "MAKE_FUNCTION":
                return self._build_nested(self._pop(1)[0].value)
            case "CALL" if isinstance(self.stack[-2], CodeType) and not count:
                (iterable,), code = self._pop(1), self.stack.pop()
                body = self._enter(code, {".0": iterable}).build_body()
                return _reduce_to_generator(body, [])
            case "CALL" | "CALL_KW":
                names = self._pop(1)[0].value if step.opname == "CALL_KW" else ()
                values, split = self._pop(count), count - len(names)
                if self.stack.pop() is not _NULL:
                    raise Unsupported
                keywords = list(map(ast.keyword, names, values[split:], strict=True))
                return ast.Call(self._pop(1)[0], values[:split], keywords)
        raise Unsupported

    def _enter(self, code: CodeType, aliases: dict[str, ast.expr]) -> _Decompiler:
        inherited = {name: self._load_name(name) for name in code.co_freevars}
        return _Decompiler(code, inherited | aliases, self.counter)

    def _build_nested(self, code: CodeType) -> Any:
        if code.co_name == "<genexpr>":
            return code
        definition = self._enter(code, {}).build_function()
        if code.co_name != "<lambda>":
            return definition
        body = [part for part in definition.body if not isinstance(part, ast.AnnAssign)]
        return ast.Lambda(definition.args, _reduce_to_expression(body))
