"""Translate the statements of one function, for one combination of argument types."""

import ast
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rlcourse.core.jit.translation import containers, elementwise, indexing, prelude
from rlcourse.core.jit.translation.emitter import Block
from rlcourse.core.jit.translation.expressions import ExpressionTranslator
from rlcourse.core.jit.translation.objects import load_attribute, load_object
from rlcourse.core.jit.translation.scope import Jump
from rlcourse.core.jit.translation.values import (
    INT,
    NONE,
    UNKNOWN,
    Array,
    List,
    Scalar,
    Static,
    TypeVariable,
    Unsupported,
    Value,
)


class _Loop(NamedTuple):
    breaks: list[Jump]
    continues: list[Jump]


class StatementTranslator:
    """`result` collects the types returned, and is None if the caller discards the result."""

    def __init__(
        self,
        expressions: ExpressionTranslator,
        result: TypeVariable | None,
        argument_origins: frozenset[object],
    ) -> None:
        self.expressions, self.out, self.scope = expressions, expressions.out, expressions.scope
        self.result, self.argument_origins = result, argument_origins
        self.returns: list[Block] = []  # the block that each return statement ends
        self._loop: _Loop | None = None

    def translate_function(self) -> None:
        node = self.expressions.definition.node
        for part in ast.walk(node):
            if isinstance(part, ast.Global | ast.Nonlocal | ast.Yield | ast.YieldFrom):
                self.expressions.locate(part)
                raise Unsupported
        if isinstance(node, ast.Lambda):
            self._translate_return(node.body)
            return
        self._translate_block(node.body)
        if self.scope.is_reachable:
            self._translate_return(None)

    def _translate_block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            if self.scope.is_reachable:
                self.expressions.locate(statement)
                self._translate(statement)

    def _translate(self, node: ast.stmt) -> None:
        out, expressions = self.out, self.expressions
        match node:
            case ast.Pass() | ast.AnnAssign(ast.Name(), value=None):
                pass
            case ast.Expr(value):
                expressions.store(expressions.evaluate(value, is_discarded=True))
            case ast.Assign([ast.Name(name)], ast.Lambda() as function):
                self.scope.write(name, Value("None", Static(function)))
            case ast.FunctionDef(name, decorator_list=[]):
                self.scope.write(name, Value("None", Static(node)))
            case ast.Assign([target], value) | ast.AnnAssign(target, value=ast.expr() as value):
                self._assign(target, expressions.evaluate(value))
            case ast.Assign(targets, value):
                shared = out.assign(*expressions.evaluate_now(value))
                for target in targets:
                    self._assign(target, shared)
            case ast.AugAssign():
                self._translate_augmented(node)
            case ast.If():
                self._translate_if(node)
            case ast.While(test):
                self._translate_loop(node, lambda: expressions.evaluate_condition(test), tuple)
            case ast.For():
                self._translate_for(node)
            case ast.Break() if self._loop:
                self._loop.breaks.extend(self.scope.finish_branch())
                out.emit("break")
            case ast.Continue() if self._loop:
                self._loop.continues.extend(self.scope.finish_branch())
                out.emit("continue")
            case ast.Return(value):
                self._translate_return(value)
            case ast.Assert(test):
                out.emit_guard(expressions.evaluate_condition(test).code)
            case ast.Raise():
                self._emit_failure()
            case ast.Try(body, _, orelse, []):
                # Any exception sends the run to Python, which then runs the handler.
                self._translate_block([*body, *orelse])
            case ast.With([ast.withitem(ast.Call(callee, [], keywords), None)], body):
                modes = {getattr(keyword.value, "value", None) for keyword in keywords}
                is_errstate = expressions.evaluate(callee).type == Static(np.errstate)
                if not is_errstate or not modes <= {"ignore", "warn"}:
                    raise Unsupported
                self._translate_block(body)
            case ast.Import(aliases):
                for alias in aliases:
                    package = alias.name.partition(".")[0]
                    self._load_module(alias.name)
                    module = self._load_module(alias.name if alias.asname else package)
                    self.scope.write(alias.asname or package, module)
            case ast.ImportFrom(str(module_name), aliases, 0):
                for alias in aliases:
                    imported = load_attribute(
                        out, self._load_module(module_name).type.value, alias.name
                    )
                    self.scope.write(alias.asname or alias.name, imported)
            case _:
                raise Unsupported

    def _load_module(self, name: str) -> Value:
        if name not in sys.modules:
            raise Unsupported
        return load_object(self.out, name, sys.modules[name])

    def _emit_failure(self) -> None:
        self.out.emit(self.out.format_failure())
        self.scope.is_reachable = False

    def _assign(self, targets: ast.expr, values: Value) -> None:
        expressions = self.expressions
        for target, value in expressions.unpack(targets, values):
            match target:
                case ast.Name(name):
                    self.scope.write(name, expressions.store(value))
                case ast.Subscript(owner, key):
                    container = expressions.evaluate_now(owner)
                    self._set_item(container, expressions.evaluate_key(key), value)
                case _:
                    raise Unsupported

    def _set_item(self, container: Value, key: Value | indexing.Key, value: Value) -> None:
        if isinstance(container.type, Array):
            indexing.write_array(self.out, container, self.expressions.split_key(key), value)
        elif isinstance(key, Value):
            containers.set_item(self.out, container, key, value)
        else:
            raise Unsupported

    def _translate_augmented(self, node: ast.AugAssign) -> None:
        expressions = self.expressions
        match node.target:
            case ast.Name(name):
                current = expressions.evaluate(node.target)
                self.scope.write(name, self._update(current, node))
            case ast.Subscript(owner, key_node):
                container = expressions.evaluate_now(owner)
                key = expressions.evaluate_key(key_node)
                updated = self._update(expressions.get_item(container, key), node)
                is_view = isinstance(updated.type, Array) and not indexing.is_advanced(
                    expressions.split_key(key)
                )
                if not is_view or not isinstance(container.type, Array):
                    self._set_item(container, key, updated)
            case _:
                raise Unsupported

    def _update(self, current: Value, node: ast.AugAssign) -> Value:
        """Return the result of `current op= value`, in place where Python works in place."""
        expressions, operand = self.expressions, self.expressions.evaluate(node.value)
        match current.type, node.op, operand.type:
            case List(), ast.Add(), List():
                extend = Value("None", Static(prelude.extend_list))
                expressions.call(extend, [current, operand], {}, True)
                return current
            case Scalar(is_array=False), _, _:
                return expressions.store(expressions.apply_binary(node.op, current, operand))
            case Array(), op, _ if not isinstance(op, ast.MatMult):
                result = expressions.apply_binary(op, current, operand)
                return elementwise.store_output(self.out, current, result)
        raise Unsupported

    def _translate_if(self, node: ast.If) -> None:
        condition = self.expressions.evaluate_condition(node.test)
        if condition.type.constant is not None:
            self._translate_block(node.body if condition.type.constant else node.orelse)
            return
        entry, jumps = self.scope.variables, []
        for header, body in ((f"if {condition.code}", node.body), ("else", node.orelse)):
            with self.out.emit_block(header):
                self.scope.start_branch(entry)
                self._translate_block(body)
                jumps += self.scope.finish_branch()
        self.scope.join(jumps)

    def _translate_for(self, node: ast.For) -> None:
        out = self.out
        items = containers.iterate(
            out, elementwise.materialize(out, self.expressions.evaluate(node.iter))
        )
        if items.is_evaluated:
            raise Unsupported
        index = out.assign("0", INT).code

        def take_item() -> None:
            self._assign(node.target, items.get_item(index))
            out.emit(f"{index} += 1")

        def compare_index() -> Value:
            return out.assign(f"{index} < {items.length}", Scalar.from_classes(bool))

        self._translate_loop(node, compare_index, take_item)

    def _translate_loop(
        self,
        node: ast.For | ast.While,
        evaluate_condition: Callable[[], Value],
        begin_iteration: Callable[[], object],
    ) -> None:
        """Translate the body again until the variables' types at its start are stable."""
        scope, outer_loop = self.scope, self._loop
        (entry,) = scope.finish_branch()
        head = entry.variables
        while True:
            body: Block = []
            loop = _Loop([], [])
            scope.start_branch(head)
            with self.out.redirect(body):
                self.expressions.locate(node)
                condition = evaluate_condition()
                if not condition.type.constant:
                    tested, self._loop = scope.variables, None
                    with self.out.emit_block(f"if not {condition.code}"):
                        scope.start_branch(tested)
                        self._translate_block(node.orelse)
                        loop.breaks.extend(scope.finish_branch())
                        self.out.emit("break")
                    scope.start_branch(tested)
                self._loop = loop
                self.expressions.locate(node)
                self.expressions.poll_clock()
                begin_iteration()
                self._translate_block(node.body)
                loop.continues.extend(scope.finish_branch())
            merged = scope.merge_variables([head, *(jump.variables for jump in loop.continues)])
            if merged == head:
                break
            head = merged
        self._loop = outer_loop
        scope.convert_variables([entry, *loop.continues], head)
        self.out.block.append(("while True", body))
        scope.join(loop.breaks)

    def _translate_return(self, node: ast.expr | None) -> None:
        out, is_discarded = self.out, self.result is None
        value = self.expressions.evaluate(node, is_discarded) if node else NONE
        value = elementwise.materialize_result(out, value, self.argument_origins)
        value = self.expressions.store(value)
        if self.result is None or (value == NONE and self.result.type == UNKNOWN):
            self._emit_return("None")
        elif value == NONE:  # and a value on another path
            self._emit_failure()
        else:
            out.inference.widen(self.result, value.type)
            self._emit_return(out.convert(value, self.result.type))

    def _emit_return(self, code: str) -> None:
        self.out.emit(f"return {code}")
        self.returns.append(self.out.block)
        self.scope.is_reachable = False
