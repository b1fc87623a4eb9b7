"""Prove that a trace rule is local, so that it can work on a renumbered window of its table.

A local rule uses s and s′ only as row indices. To every other row it does the same two things:
it multiplies the trace by a scalar, and adds a scalar multiple of the trace to the value.
"""

import ast
import enum
from collections.abc import Sequence
from types import FunctionType
from typing import Any

from rlcourse.core.jit.rules import NotCompilable, Rule
from rlcourse.core.jit.translation.source import find_definition, find_local_names, resolve_name
from rlcourse.core.jit.translation.values import Unsupported
from rlcourse.core.messages import get_signature


class Role(enum.Enum):
    """How a value depends on the numbering of the states, and on the traces."""

    INVARIANT = enum.auto()  # on neither
    STATE = enum.auto()  # s or s′
    STATE_COUNT = enum.auto()
    LOOP_STATE = enum.auto()  # the variable of a loop over all states
    INDICATOR = enum.auto()  # zero unless that variable is s or s′
    VALUES = enum.auto()  # the table or, in such a loop, its entry
    TRACES = enum.auto()
    SCALED_TRACES = enum.auto()
    SHIFTED_VALUES = enum.auto()  # VALUES + SCALED_TRACES
    STATE_TRACE = enum.auto()  # affine in e[s], from which the window may have dropped a remainder
    UNKNOWN = enum.auto()


_TABLES = {Role.VALUES, Role.TRACES}
_LINEAR = {Role.TRACES, Role.SCALED_TRACES}
_INCREMENTS = {*_LINEAR, Role.INDICATOR}
_ENTRIES = {Role.INVARIANT, Role.STATE_TRACE}


class _NotLocal(Exception):
    pass


def is_local(rule: Rule) -> bool:
    """Return whether `rule`, which takes (values, traces, s, …, s_next, …), is provably local."""
    names = list(get_signature(rule.reference).parameters)
    roles = [Role.STATE if name in ("s", "s_next") else Role.INVARIANT for name in names[2:]]
    try:
        array_nodes = rule.translate().array_nodes
        _Analysis(rule.function, [Role.VALUES, Role.TRACES, *roles], array_nodes).run()
    except _NotLocal, NotCompilable, Unsupported, RecursionError:
        return False
    return True


def _require_local(condition: bool) -> None:
    if not condition:
        raise _NotLocal


class _Analysis:
    """A variable has one role throughout its function, so control flow needs no tracking."""

    def __init__(
        self, function: Any, arguments: Sequence[Role], array_nodes: set[ast.expr]
    ) -> None:
        _require_local(isinstance(function, FunctionType))
        self.function, self.node, self.array_nodes = (
            function,
            find_definition(function),
            array_nodes,
        )
        names = [part.arg for part in (*self.node.args.posonlyargs, *self.node.args.args)]
        _require_local(len(arguments) <= len(names))
        self.roles = dict(zip(names, arguments, strict=False))
        self.results: set[Role] = set()
        self.columns: set[str] | None = None  # inside a loop over all states: the action indices

    def run(self) -> Role:
        """Return the role of the function's result."""
        body = self.node.body
        self._check_block(body if isinstance(body, list) else [ast.Return(body)])
        return Role.INVARIANT if self.results <= {Role.INVARIANT} else Role.UNKNOWN

    def _check_block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            if self.columns is not None:
                _require_local(isinstance(statement, ast.Assign | ast.AugAssign | ast.For | ast.If))
                self.columns.clear()
            self._check(statement)

    def _check(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name() as owner, "fill"), [value])):
                self._check_store(self._evaluate(owner), value, self._evaluate(value))
            case ast.Expr(ast.Call(ast.Name("print"))) | ast.Pass() | ast.Break() | ast.Continue():
                pass
            case ast.AnnAssign(value=None):
                pass
            case ast.Expr(value):
                self._evaluate(value)
            case ast.Return(value):
                parts = value.elts if isinstance(value, ast.Tuple) else [value] if value else []
                self.results.update(map(self._evaluate, parts))
            case ast.Assign([target], value) | ast.AnnAssign(target, value=ast.expr() as value):
                self._check_assignment(target, value)
            case ast.AugAssign(target, op, value):
                role = self._evaluate(target)
                _require_local(self.columns is None or isinstance(target, ast.Subscript))
                self._check_store(role, value, self._evaluate(ast.BinOp(target, op, value)))
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [stop]) as call, body, []):
                _require_local(self._resolve(call.func) is range)
                if self._evaluate(stop) == Role.STATE_COUNT and self.columns is None:
                    self._bind(name, Role.LOOP_STATE)
                    self.columns = set()
                    self._check_block(body)
                    self.columns = None
                else:
                    self._require_invariant(stop)
                    self._bind(name, Role.INVARIANT)
                    self._check_block(body)
            case ast.If(test, body, orelse) | ast.While(test, body, orelse):
                self._require_invariant(test)
                self._check_block([*body, *orelse])
            case _:
                raise _NotLocal

    def _check_assignment(self, target: ast.expr, value: ast.expr) -> None:
        match target, value:
            case ast.Tuple(targets), ast.Tuple(values) if len(targets) == len(values):
                for pair in zip(targets, values, strict=True):
                    _require_local(isinstance(pair[0], ast.Name))
                    self._check_assignment(*pair)
            case ast.Name(name), _:
                role = self._evaluate(value)
                # A stored SHIFTED_VALUES could be written back after the values have changed.
                _require_local(self.columns is None and role != Role.SHIFTED_VALUES)
                self._bind(name, role)
            case ast.Subscript(), _:
                self._check_store(self._evaluate(target), value, self._evaluate(value))
            case _:
                raise _NotLocal

    def _check_store(self, target: Role, node: ast.expr, value: Role) -> None:
        match target:
            case Role.VALUES:
                _require_local(value == Role.SHIFTED_VALUES)
            case Role.TRACES:
                _require_local(
                    value in _LINEAR or (isinstance(node, ast.Constant) and node.value == 0)
                )
            case Role.STATE_TRACE:
                _require_local(value in _ENTRIES)
            case _:
                _require_local(target == value == Role.INVARIANT and self.columns is None)

    def _bind(self, name: str, role: Role) -> None:
        _require_local(self.roles.setdefault(name, role) == role)

    def _require_invariant(self, *nodes: ast.AST) -> None:
        for node in nodes:
            if isinstance(node, ast.expr):
                _require_local(self._evaluate(node) == Role.INVARIANT)
            else:
                self._require_invariant(*ast.iter_child_nodes(node))

    def _evaluate(self, node: ast.expr) -> Role:
        match node:
            case ast.Name(name):
                # A name that is read before its first assignment is bound here, and must agree.
                role = self.roles.setdefault(name, Role.INVARIANT)
                _require_local(role != Role.LOOP_STATE or self.columns is not None)
                is_view = role == Role.INVARIANT and node in self.array_nodes
                _require_local(self.columns is None or not is_view)
                return role
            case ast.Subscript(ast.Attribute(owner, "shape"), ast.Constant(axis)):
                role = self._evaluate(owner)
                _require_local(role in {*_TABLES, Role.INVARIANT} and isinstance(owner, ast.Name))
                return Role.STATE_COUNT if role in _TABLES and axis == 0 else Role.INVARIANT
            case ast.Subscript():
                return self._evaluate_subscript(node)
            case ast.BinOp(left, op, right):
                return self._combine(op, left, right)
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [right]):
                roles = {self._evaluate(left), self._evaluate(right)}
                if roles == {Role.STATE, Role.LOOP_STATE} and isinstance(op, ast.Eq):
                    return Role.INDICATOR
                _require_local(roles in ({Role.STATE}, {Role.INVARIANT}))
                return Role.INVARIANT
            case ast.BoolOp(ast.And(), [first, *others]) if self._evaluate(first) == Role.INDICATOR:
                self._require_invariant(*others)
                return Role.INDICATOR
            case ast.IfExp(test, body, orelse) if self._evaluate(test) == Role.INDICATOR:
                _require_local(self._evaluate(body) in {*_LINEAR, Role.INVARIANT})
                _require_local(self._evaluate(orelse) in _LINEAR)
                return Role.SCALED_TRACES
            case ast.Call():
                return self._evaluate_call(node)
        _require_local(not isinstance(node, ast.NamedExpr | ast.Lambda))
        self._require_invariant(*ast.iter_child_nodes(node))
        return Role.INVARIANT

    def _evaluate_subscript(self, node: ast.expr) -> Role:
        keys: list[ast.expr] = []
        while isinstance(node, ast.Subscript):
            key, node = node.slice, node.value
            keys[:0] = key.elts if isinstance(key, ast.Tuple) else [key]
        owner = self._evaluate(node)
        if owner == Role.INVARIANT:
            self._require_invariant(*keys)
            return owner
        _require_local(owner in _TABLES)
        if all(ast.unparse(key) == ":" for key in keys):
            _require_local(self.columns is None)
            return owner
        self._require_invariant(*keys[1:])
        if self.columns is None:
            _require_local(self._evaluate(keys[0]) == Role.STATE)
            return Role.INVARIANT if owner == Role.VALUES else Role.STATE_TRACE
        self.columns.add(", ".join(map(ast.unparse, keys)))
        _require_local(self._evaluate(keys[0]) == Role.LOOP_STATE and len(self.columns) == 1)
        return owner

    def _combine(self, op: ast.operator, left: ast.expr, right: ast.expr) -> Role:
        a, b = self._evaluate(left), self._evaluate(right)
        if a == b == Role.INVARIANT:
            return a
        if isinstance(op, ast.Add | ast.Sub):
            if {a, b} <= _ENTRIES:
                return Role.STATE_TRACE
            if isinstance(op, ast.Add) and a in _INCREMENTS:
                a, b = b, a
            _require_local(
                b in _INCREMENTS and a in {*_INCREMENTS, Role.VALUES, Role.SHIFTED_VALUES}
            )
            return Role.SCALED_TRACES if a in _INCREMENTS else Role.SHIFTED_VALUES
        if isinstance(op, ast.Mult) and a == Role.INVARIANT:
            a, b, right = b, a, left
        _require_local(isinstance(op, ast.Mult | ast.Div) and b == Role.INVARIANT)
        _require_local(right not in self.array_nodes and a in {*_INCREMENTS, Role.STATE_TRACE})
        return Role.SCALED_TRACES if a in _LINEAR else a

    def _evaluate_call(self, node: ast.Call) -> Role:
        self._require_invariant(*node.keywords)
        arguments = list(map(self._evaluate, node.args))
        if set(arguments) <= {Role.INVARIANT}:
            self._require_invariant(node.func)
            return Role.INVARIANT
        callee = self._resolve(node.func)
        _require_local(self.columns is None)
        if callee is len and arguments[0] in _TABLES:
            return Role.STATE_COUNT
        return _Analysis(callee, arguments, self.array_nodes).run()

    def _resolve(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute):
            return getattr(self._resolve(node.value), node.attr, None)
        if isinstance(node, ast.Name) and node.id not in find_local_names(self.node):
            return resolve_name(self.function, node.id)
        raise _NotLocal
