"""Translate expressions. Each emits the statements that it needs, and returns a name or literal."""

import ast
import operator
from collections import abc
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from rlcourse.core.jit.translation import containers, indexing, library, prelude
from rlcourse.core.jit.translation.elementwise import materialize
from rlcourse.core.jit.translation.emitter import Emitter, unpack_tuple
from rlcourse.core.jit.translation.objects import load_attribute, load_object
from rlcourse.core.jit.translation.scalars import create_literal
from rlcourse.core.jit.translation.scope import Scope
from rlcourse.core.jit.translation.source import FunctionNode, find_local_names, resolve_name
from rlcourse.core.jit.translation.values import (
    BOOL,
    NONE,
    OPAQUE,
    UNKNOWN,
    Array,
    Closure,
    Dict,
    Elementwise,
    Iterator,
    List,
    Range,
    Scalar,
    Set,
    Static,
    Tuple,
    Unsupported,
    Value,
)

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_METHOD_OWNERS: dict[type, type] = {
    Array: np.ndarray,
    Elementwise: np.ndarray,
    Scalar: np.generic,
    List: list,
    Set: set,
    Dict: dict,
}

type Thunk = Callable[[], Value]


class Definition(NamedTuple):
    node: FunctionNode
    function: Any  # the function itself or, if it is nested, the outermost one


class Caller(Protocol):
    def __call__(
        self,
        callee: Value,
        arguments: Sequence[Value],
        keywords: dict[str, Value],
        is_discarded: bool = False,
    ) -> Value: ...


class ExpressionTranslator:
    def __init__(
        self,
        out: Emitter,
        definition: Definition,
        captured_names: Sequence[str],
        call: Caller,
        is_users: bool,
    ) -> None:
        self.out, self.definition, self.call, self.is_users = out, definition, call, is_users
        self.local_names = find_local_names(definition.node) | set(captured_names)
        self.scope = Scope(out, self.local_names)
        self._loop_variables: dict[str, Value] = {}  # of the enclosing comprehensions
        self._has_walrus = any(isinstance(n, ast.NamedExpr) for n in ast.walk(definition.node))

    def locate(self, node: ast.expr | ast.stmt) -> None:
        self.out.node = node
        if self.is_users:
            self.out.location = self.definition.function.__code__.co_filename, node.lineno

    def evaluate(self, node: ast.expr, is_discarded: bool = False) -> Value:
        outer = self.out.node, self.out.location
        self.locate(node)
        value = self._evaluate(node, is_discarded)
        self.out.node, self.out.location = outer
        if not isinstance(value.type, Scalar | Static):
            self.out.array_nodes.add(node)
        return value

    def evaluate_now(self, node: ast.expr) -> Value:
        return self.store(self.evaluate(node))

    def store(self, value: Value) -> Value:
        """Return `value` in a form that can outlive the expression."""
        if isinstance(value.type, Iterator | Closure):
            raise Unsupported
        return materialize(self.out, value)

    def _evaluate(self, node: ast.expr, is_discarded: bool) -> Value:
        out = self.out
        match node:
            case ast.Constant(constant):
                return load_object(out, repr(constant), constant)
            case ast.Name(name):
                return self._read_name(name)
            case ast.NamedExpr(ast.Name(name), value) if not self._loop_variables:
                self.scope.write(name, self.evaluate_now(value))
                return self._read_name(name)
            case ast.UnaryOp(ast.Not(), operand):
                return self._negate(self.evaluate_condition(operand))
            case ast.UnaryOp(op, operand):
                return library.apply_operator(out, OPERATORS[type(op)], self.evaluate(operand))
            case ast.BinOp(left, op, right):
                return self.apply_binary(op, self.evaluate(left), self.evaluate(right))
            case ast.BoolOp(op, operands):
                return self._translate_short_circuit(
                    op, [self._create_thunk(self.evaluate, x) for x in operands]
                )
            case ast.Compare(left, ops, comparators):
                return self._compare_chain(self.evaluate(left), ops, comparators)
            case ast.IfExp(test, body, orelse):
                branches = (self._create_thunk(self.evaluate, part) for part in (body, orelse))
                return self._select(self.evaluate_condition(test), *branches)
            case ast.Tuple(elements):
                items = [self.store(item) for item in self._evaluate_items(elements)]
                return containers.create_tuple(out, items)
            case ast.List(elements):
                return containers.create_list(out, self._evaluate_items(elements))
            case ast.Dict([], []):
                return containers.create_dict(out)
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
                return self._evaluate_comprehension(node)
            case ast.Subscript(owner, key):
                return self.get_item(self.evaluate_now(owner), self.evaluate_key(key))
            case ast.Attribute(owner, name):
                return self._get_attribute(self.evaluate(owner), name)
            case ast.Call():
                return self._evaluate_call(node, is_discarded)
            case ast.Lambda():
                return self._capture(node, self._loop_variables)
            case ast.JoinedStr(parts):
                for part in parts:
                    self._check_format(part)
                return OPAQUE
        raise Unsupported

    @staticmethod
    def _create_thunk(evaluate: Callable[[ast.expr], Value], node: ast.expr) -> Thunk:
        return lambda: evaluate(node)

    def _read_name(self, name: str, loop_variables: dict[str, Value] | None = None) -> Value:
        loop_variables = self._loop_variables if loop_variables is None else loop_variables
        if name in loop_variables:
            return loop_variables[name]
        if name not in self.local_names:
            return load_object(self.out, name, resolve_name(self.definition.function, name))
        value = self.scope.read(name)
        if isinstance(value.type, Static) and isinstance(value.type.value, ast.AST):
            return self._capture(value.type.value, {})  # type: ignore[arg-type]
        # `x + (x := 1)` must not see the new value of x on its left.
        return self.out.assign(*value) if self._has_walrus and value.code != "None" else value

    def _capture(self, node: FunctionNode, loop_variables: dict[str, Value]) -> Value:
        """Return a nested function with the current values of the variables that it reads."""
        read_names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
        outer_names = self.local_names | loop_variables.keys()
        names = tuple(sorted(read_names & outer_names - find_local_names(node)))
        if node.args.defaults or node.args.kw_defaults or getattr(node, "name", "") in names:
            raise Unsupported
        values = [self._read_name(name, loop_variables) for name in names]
        captured = containers.create_tuple(self.out, values)
        definition = Definition(node, self.definition.function)
        return Value(captured.code, Closure(definition, names, captured.type))

    def _evaluate_items(self, nodes: Sequence[ast.expr]) -> list[Value]:
        items = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                items.append(self.evaluate(node))
            elif isinstance((packed := self.evaluate(node.value)).type, Tuple):
                items += [self.out.assign(*item) for item in unpack_tuple(packed)]
            else:
                raise Unsupported
        return items

    def _check_format(self, part: ast.expr) -> None:
        """The text is never used, but formatting must not be able to raise."""
        if not isinstance(part, ast.FormattedValue):
            return
        value = self.evaluate_now(part.value)
        match part.format_spec, value.type:
            case None, _:
                return
            case ast.JoinedStr([ast.Constant(str(spec))]), Scalar(classes) if part.conversion < 0:
                try:
                    if all(format(cls(1), spec) for cls in classes) and not spec.endswith("c"):
                        return
                except ValueError, TypeError:
                    pass
        raise Unsupported

    # Conditions

    def evaluate_condition(self, node: ast.expr) -> Value:
        if isinstance(node, ast.BoolOp):
            conditions = [self._create_thunk(self.evaluate_condition, x) for x in node.values]
            return self._translate_short_circuit(node.op, conditions)
        return containers.convert_to_bool(self.out, self.evaluate(node))

    def _negate(self, condition: Value) -> Value:
        if condition.type.constant is not None:
            return create_literal(not condition.type.constant)
        return self.out.assign(f"not {condition.code}", BOOL)

    def _select(self, condition: Value, if_true: Thunk, if_false: Thunk) -> Value:
        if condition.type.constant is not None:
            return if_true() if condition.type.constant else if_false()
        entry, jumps, values = self.scope.variables, [], []
        for header, evaluate in ((f"if {condition.code}", if_true), ("else", if_false)):
            with self.out.emit_block(header):
                self.scope.start_branch(entry)
                values.append(self.store(evaluate()))
                jumps += self.scope.finish_branch()
        merged = self.out.inference.merge(values[0].type, values[1].type)
        result = Value(self.out.create_name(), merged)
        for value, jump in zip(values, jumps, strict=True):
            jump.block.append(f"{result.code} = {self.out.convert(value, merged)}")
        self.scope.join(jumps)
        return result

    def _translate_short_circuit(self, op: ast.boolop, operands: Sequence[Thunk]) -> Value:
        first = operands[0]()
        if len(operands) == 1:
            return first
        branches = [lambda: self._translate_short_circuit(op, operands[1:]), lambda: first]
        truth = containers.convert_to_bool(self.out, first)
        return self._select(truth, *(branches if isinstance(op, ast.And) else branches[::-1]))

    def _compare_chain(
        self, left: Value, ops: Sequence[ast.cmpop], comparators: Sequence[ast.expr]
    ) -> Value:
        right = self.evaluate(comparators[0])
        links = [lambda: self._compare(ops[0], left, right)]
        if ops[1:]:
            links.append(lambda: self._compare_chain(right, ops[1:], comparators[1:]))
        return self._translate_short_circuit(ast.And(), links)

    def _compare(self, op: ast.cmpop, left: Value, right: Value) -> Value:
        match op, left.type, right.type:
            case ast.NotIn(), _, _:
                return self._negate(self._compare(ast.In(), left, right))
            case ast.IsNot(), _, _:
                return self._negate(self._compare(ast.Is(), left, right))
            case ast.In(), _, Set() | Dict():
                return containers.contains_key(self.out, right, left)
            case ast.In(), Scalar(), Array(unit_axes=[_]):
                return self._call_prelude(prelude.is_element, left, right)
            case ast.In(), _, List() | Tuple() | Range():
                return self._call_prelude(prelude.is_member, left, right)
            case ast.Is(), a, b if NONE.type in (a, b) and OPAQUE.type not in (a, b):
                return create_literal(a == b)
            case ast.Is(), Scalar(a), Scalar(b) if a | b == {bool}:
                return self._compare(ast.Eq(), left, right)
            case ast.Eq() | ast.NotEq(), Static(str(a)), Static(str(b)):
                return create_literal(OPERATORS[type(op)](a, b))
            case ast.Eq() | ast.NotEq(), Tuple(), Tuple():
                is_equal = self._call_prelude(prelude.are_equal_items, left, right)
                return is_equal if isinstance(op, ast.Eq) else self._negate(is_equal)
            case _ if type(op) in OPERATORS:
                return library.apply_operator(self.out, OPERATORS[type(op)], left, right)
        raise Unsupported

    # Operators, items and calls

    def apply_binary(self, op: ast.operator, left: Value, right: Value) -> Value:
        match op, left.type, right.type:
            case ast.MatMult(), Array() | Elementwise(), _:
                return library.multiply_matrices(self.out, left, right)
            case ast.Add(), List(), List():
                return self._call_prelude(prelude.concatenate_lists, left, right)
            case ast.Mult(), List(), Scalar():
                return self._call_prelude(prelude.repeat_list, left, right)
            case _ if type(op) in OPERATORS:
                return library.apply_operator(self.out, OPERATORS[type(op)], left, right)
        raise Unsupported

    def evaluate_key(self, node: ast.expr) -> Value | indexing.Key:
        """Return a value, or a list of values and slices if `node` has a slice."""
        parts = node.elts if isinstance(node, ast.Tuple) else [node]
        if not any(isinstance(part, ast.Slice) for part in parts):
            return self.evaluate_now(node)
        return [
            indexing.Slice(*(self.evaluate(x) if x else NONE for x in (p.lower, p.upper, p.step)))
            if isinstance(p, ast.Slice)
            else self.evaluate_now(p)
            for p in parts
        ]

    @staticmethod
    def split_key(key: Value | indexing.Key) -> indexing.Key:
        if not isinstance(key, Value):
            return key
        return unpack_tuple(key) if isinstance(key.type, Tuple) else [key]

    def get_item(self, container: Value, key: Value | indexing.Key) -> Value:
        if isinstance(container.type, Array):
            return indexing.read_array(self.out, container, self.split_key(key))
        match key:
            case Value():
                return containers.get_item(self.out, container, key)
            case [indexing.Slice() as bounds]:
                return containers.get_slice(self.out, container, bounds)
        raise Unsupported

    def _get_attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner.type, Static):
            return load_attribute(self.out, owner.type.value, name)
        if isinstance(owner.type, Array | Elementwise):
            return library.get_array_attribute(self.out, owner, name)
        raise Unsupported

    def _call_prelude(self, function: Callable[..., Any], *arguments: Value) -> Value:
        return self.call(Value("None", Static(function)), arguments, {})

    def _evaluate_call(self, node: ast.Call, is_discarded: bool) -> Value:
        receiver = []
        if not isinstance(node.func, ast.Attribute):
            callee = self.evaluate(node.func)
        elif cls := _METHOD_OWNERS.get(type((owner := self.evaluate(node.func.value)).type)):
            callee, receiver = Value("None", Static(getattr(cls, node.func.attr, None))), [owner]
        else:
            callee = self._get_attribute(owner, node.func.attr)
        arguments = [*receiver, *self._evaluate_items(node.args)]
        keywords = {keyword.arg or "**": self.evaluate(keyword.value) for keyword in node.keywords}
        return self.call(callee, arguments, keywords, is_discarded)

    # Comprehensions

    def unpack(self, target: ast.expr, value: Value) -> abc.Iterator[tuple[ast.expr, Value]]:
        """Yield each name or subscript of an assignment's `target`, with its part of `value`."""
        if not isinstance(target, ast.Tuple | ast.List):
            yield target, value
            return
        count, value = len(target.elts), materialize(self.out, value)
        if isinstance(value.type, Tuple) and len(value.type.items) == count:
            parts = [self.out.assign(*part) for part in unpack_tuple(value)]
        elif value.type == UNKNOWN:
            parts = [value] * count
        else:
            items = containers.iterate(self.out, value)
            self.out.emit_guard(f"{items.length} == {count}")
            parts = [items.get_item(str(index)) for index in range(count)]
        for element, part in zip(target.elts, parts, strict=True):
            yield from self.unpack(element, part)

    def poll_clock(self) -> None:
        if self.is_users and self.out.has_guards:
            timeout = self.out.format_failure("RuleTimeout")
            self.out.emit(f"if read_clock(NOW) > _deadline: {timeout}")

    def _evaluate_comprehension(
        self, node: ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp
    ) -> Value:
        out, outer_variables, write_count = self.out, self._loop_variables, len(self.out.writes)
        create = {ast.SetComp: containers.create_set, ast.DictComp: containers.create_dict}
        result = create.get(type(node), containers.create_list)(out)

        def emit_element() -> None:
            if isinstance(node, ast.DictComp):
                if node.value is None:  # {**x for x in …}
                    raise Unsupported
                key, value = self.evaluate(node.key), self.evaluate(node.value)
                containers.set_item(out, result, key, value)
            elif isinstance(node, ast.SetComp):
                containers.add_key(out, result, self.evaluate(node.elt))
            else:
                containers.append_item(out, result, self.evaluate(node.elt))
                return
            out.writes.pop()  # Nothing else refers to `result` yet.

        def emit_clauses(clauses: Sequence[ast.comprehension]) -> None:
            if not clauses:
                return emit_element()
            items = containers.iterate(out, materialize(out, self.evaluate(clauses[0].iter)))
            with containers.iterate_items(out, items) as item:
                self.poll_clock()
                for target, part in self.unpack(clauses[0].target, item):
                    if not isinstance(target, ast.Name):
                        raise Unsupported
                    self._loop_variables = self._loop_variables | {target.id: part}
                for condition in clauses[0].ifs:
                    out.emit(f"if not {self.evaluate_condition(condition).code}: continue")
                emit_clauses(clauses[1:])

        emit_clauses(node.generators)
        self._loop_variables = outer_variables
        if len(out.writes) != write_count:
            raise Unsupported("a comprehension changes an array or a container")
        if isinstance(node, ast.GeneratorExp):
            items = containers.iterate(out, result)
            return Value("", Iterator(items.length, items.get_item, is_evaluated=True))
        return result
