"""Translate a rule and every function that it calls, specialised for their argument types."""

import ast
import functools
import inspect
import sys
from collections import abc
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from types import FunctionType, NoneType
from typing import Any, get_type_hints

import numpy as np

from rlcourse.core.arrays import Indices, Table, Vector
from rlcourse.core.jit.translation import containers, elementwise, library, prelude
from rlcourse.core.jit.translation.emitter import (
    Block,
    Emitter,
    Inference,
    cast_scalar,
    render_block,
    unpack_tuple,
)
from rlcourse.core.jit.translation.expressions import Definition, ExpressionTranslator
from rlcourse.core.jit.translation.objects import load_object
from rlcourse.core.jit.translation.source import find_definition
from rlcourse.core.jit.translation.statements import StatementTranslator
from rlcourse.core.jit.translation.values import (
    CONTAINER,
    NONE,
    UNKNOWN,
    Array,
    Closure,
    Dict,
    Iterator,
    List,
    Rank,
    Scalar,
    Set,
    SharedArray,
    Static,
    Tuple,
    Type,
    TypeVariable,
    Unsupported,
    Value,
)
from rlcourse.core.messages import PACKAGE_PREFIX

ENTRY_POINT = "rule"
MAX_PASSES, MAX_FUNCTIONS, MAX_CALL_DEPTH = 30, 300, 200
_get_handler_signature = functools.cache(inspect.signature)
_FOREIGN_PACKAGES = {"numba", "numpy", "scipy", *sys.stdlib_module_names}
_ARRAY_ANNOTATIONS: dict[Any, tuple[type, int]] = {
    Vector: (np.float64, 1),
    Table: (np.float64, 2),
    Indices: (np.int64, 1),
}


@dataclass(frozen=True, eq=False)
class Translation:
    source: str  # defines `function_names`, which include ENTRY_POINT
    function_names: tuple[str, ...]
    constants: dict[str, Any]
    locations: tuple[tuple[str, int], ...]  # the file and line of each guard, by its index
    allocates: bool
    array_nodes: set[ast.expr]  # the expressions whose value may be an array or a container


@dataclass
class _Specialization:
    name: str
    result: TypeVariable | None
    parameters: list[str]
    body: Block = field(default_factory=list)
    is_finished: bool = False
    is_recursive: bool = False
    is_inlined: bool = False  # Numba takes about 0.1 s for each function, however short
    written_origins: frozenset[Hashable] = frozenset()


def translate_rule(
    function: FunctionType, reference: Callable[..., Any], has_guards: bool = True
) -> Translation:
    """Translate `function` for the parameter types and the result type of `reference`.

    Raise Unsupported, with the location in the user's code, if that cannot be done.
    """
    annotations = get_annotations(reference)
    inference = Inference()
    for _ in range(MAX_PASSES):
        inference.has_changed = False
        program = _Program(Emitter(inference, reference.__name__, has_guards))
        program.out.location = function.__code__.co_filename, function.__code__.co_firstlineno
        try:
            translation = program.translate_entry_point(function, annotations)
            if not inference.has_changed:
                return translation
            error = Unsupported()
        except Unsupported as unsupported:
            error = unsupported
        except RecursionError:
            error, inference.has_changed = Unsupported(), False
        if not inference.has_changed:
            break
    error.location = program.out.location
    raise error


@functools.cache
def get_annotations(reference: Callable[..., Any]) -> tuple[Any, ...]:
    """Return the types of a reference's parameters, then of its result."""
    return tuple(get_type_hints(reference, include_extras=True).values())


def _read_signature(function: FunctionType) -> inspect.Signature:
    """Return the parameters of the code itself, whatever a decorator or an annotation says."""
    defaults, keyword_defaults = function.__defaults__, function.__kwdefaults__
    return inspect.signature(
        FunctionType(function.__code__, {}, None, defaults, function.__closure__, keyword_defaults)
    )


def _find_argument_origins(arguments: dict[str, Value]) -> frozenset[Hashable]:
    return frozenset(_find_origins(Tuple(tuple(value.type for value in arguments.values()))))


def _find_origins(value_type: Type) -> abc.Iterator[Hashable]:
    match value_type:
        case Array(origins=origins):
            yield from origins
        case List() | Set() | Dict():
            yield from CONTAINER
        case Tuple(items) | Closure(captured=Tuple(items)):
            for item in items:
                yield from _find_origins(item)


class _Program:
    def __init__(self, out: Emitter) -> None:
        self.out = out
        self.specializations: dict[Hashable, _Specialization] = {}

    def translate_entry_point(
        self, function: FunctionType, annotations: Sequence[Any]
    ) -> Translation:
        out, (*parameters, result_annotation) = self.out, annotations
        arguments = []
        for index, annotation in enumerate(parameters):
            argument_type: Type = Scalar.from_classes(annotation)
            if annotation in _ARRAY_ANNOTATIONS:
                cls, ndim = _ARRAY_ANNOTATIONS[annotation]
                argument_type = Array(Scalar.from_classes(cls), (False,) * ndim, frozenset([index]))
            arguments.append(Value(f"_argument{index}", argument_type))
        out.emit(f"_deadline, _depth = {'read_clock(DEADLINE)' if out.has_guards else 0}, 0")
        result = self.call(
            Value("None", Static(function)), arguments, {}, result_annotation is NoneType
        )
        out.emit(f"return {self._convert_result(result, result_annotation)}")
        functions = {
            callee.name: (["_deadline", "_depth", *callee.parameters], callee.body)
            for callee in self.specializations.values()
            if not callee.is_inlined
        }
        functions[ENTRY_POINT] = [argument.code for argument in arguments], out.block
        definitions: Block = [
            (f"def {name}({', '.join(names)})", body) for name, (names, body) in functions.items()
        ]
        return Translation(
            "\n".join(render_block(definitions)),
            tuple(functions),
            out.constants,
            tuple(out.locations),
            out.allocates,
            out.array_nodes,
        )

    def _convert_result(self, result: Value, annotation: Any) -> str:
        if annotation is NoneType:
            return "None"
        if annotation is float:
            return cast_scalar(result, Rank.FLOAT)
        vector, self.out.allocates = elementwise.coerce_operand(self.out, result), True
        if len(elementwise.get_shape(vector)) != 1:
            raise Unsupported
        is_shared = any(isinstance(origin, SharedArray) for origin in vector.type.origins)
        if is_shared or vector.type.element.rank != Rank.FLOAT:
            vector = elementwise.copy_array(self.out, vector, Scalar.from_classes(np.float64))
        return f"np.ascontiguousarray({vector.code})"

    def call(
        self,
        callee: Value,
        arguments: Sequence[Value],
        keywords: dict[str, Value],
        is_discarded: bool = False,
    ) -> Value:
        """Translate a call of a nested function, a builtin, a NumPy function or a helper."""
        out = self.out
        if isinstance(callee.type, Closure):
            return self._call_closure(callee, arguments, keywords, is_discarded)
        if not isinstance(callee.type, Static) or not isinstance(callee.type.value, Hashable):
            raise Unsupported
        function: Any = callee.type.value
        if function is print and keywords.keys() <= {"end", "sep", "flush"}:
            for argument in arguments:  # The text is discarded.
                elementwise.materialize(out, argument)
            return NONE
        are_scalars = all(isinstance(argument.type, Scalar) for argument in arguments)
        if (function is max or function is min) and are_scalars and arguments[1:] and not keywords:
            return library.select_extreme(out, ">" if function is max else "<", *arguments)
        if (handler := library.HANDLERS.get(function)) and _can_accept(
            handler, arguments, keywords
        ):
            return handler(out, *arguments, **keywords)
        function = prelude.IMPLEMENTATIONS.get(function, getattr(function, "py_func", function))
        if not isinstance(function, FunctionType) or _is_foreign(function):
            raise Unsupported
        if function is prelude.collect_set and any(
            isinstance(x.type, Dict | Set) for x in arguments
        ):
            raise Unsupported  # Python sizes such a set in advance, which changes its order.
        if function in prelude.CONSUMERS:
            arguments = [
                containers.collect_list(out, argument)
                if isinstance(argument.type, Iterator | Dict | Set)
                else argument
                for argument in arguments
            ]
        definition = Definition(find_definition(function), function)
        bound = self._bind_arguments(function, arguments, keywords)
        return self._call_definition(definition, bound, (), is_discarded)

    def _bind_arguments(
        self, function: FunctionType, arguments: Sequence[Value], keywords: dict[str, Value]
    ) -> dict[str, Value]:
        signature = _read_signature(function)
        try:
            given = signature.bind(*map(self._bind_argument, arguments), **keywords).arguments
        except TypeError:
            raise Unsupported from None
        bound = {}
        for name, parameter in signature.parameters.items():
            if parameter.kind == parameter.VAR_KEYWORD:
                raise Unsupported
            if parameter.kind == parameter.VAR_POSITIONAL:
                bound[name] = containers.create_tuple(self.out, given.get(name, ()))
            elif name in given:
                bound[name] = self._bind_argument(given[name])
            else:
                bound[name] = load_object(self.out, name, parameter.default)
        return bound

    def _bind_argument(self, argument: Value) -> Value:
        if isinstance(argument.type, Iterator):
            raise Unsupported
        return elementwise.materialize(self.out, argument)

    def _call_closure(
        self,
        callee: Value,
        arguments: Sequence[Value],
        keywords: dict[str, Value],
        is_discarded: bool,
    ) -> Value:
        closure, parameters = callee.type, callee.type.definition.node.args
        names = [parameter.arg for parameter in parameters.args]
        is_positional = not (parameters.posonlyargs or parameters.vararg or parameters.kwarg)
        if keywords or not is_positional or len(names) != len(arguments):
            raise Unsupported
        captured = unpack_tuple(Value(callee.code, closure.captured))
        values = [*map(self._bind_argument, arguments), *captured]
        bound = dict(zip([*names, *closure.names], values, strict=True))
        return self._call_definition(closure.definition, bound, closure.names, is_discarded)

    def _call_definition(
        self,
        definition: Definition,
        arguments: dict[str, Value],
        captured_names: Sequence[str],
        is_discarded: bool,
    ) -> Value:
        out = self.out
        key = definition, tuple(argument.type for argument in arguments.values()), is_discarded
        if key not in self.specializations:
            if len(self.specializations) >= MAX_FUNCTIONS:
                raise Unsupported
            result = out.inference.type_variables.setdefault(key, TypeVariable())
            name = out.create_name("function")
            parameters = [f"{name}_argument{index}" for index in range(len(arguments))]
            self.specializations[key] = _Specialization(
                name, None if is_discarded else result, parameters
            )
            self._translate_definition(key, definition, arguments, captured_names)
        callee = self.specializations[key]
        result_type = callee.result.type if callee.result else NONE.type
        if callee.is_finished:
            out.writes.extend([callee.written_origins] if callee.written_origins else [])
            result_type = NONE.type if result_type == UNKNOWN else result_type
        else:
            callee.is_recursive = True
            out.emit_guard(f"_depth < {MAX_CALL_DEPTH} and read_clock(NOW) <= _deadline")
            out.writes.extend([_find_argument_origins(arguments)] if is_discarded else [])
        codes = [argument.code for argument in arguments.values()]
        if callee.is_inlined:
            *statements, last = callee.body
            out.block += [*map("{} = {}".format, callee.parameters, codes, strict=True), statements]
            code = str(last).removeprefix("return ")
        else:
            code = f"{callee.name}({', '.join(['_deadline', '_depth + 1', *codes])})"
        value = out.assign(code, result_type)
        return Value("None", result_type) if isinstance(result_type, Static) else value

    def _translate_definition(
        self,
        key: Hashable,
        definition: Definition,
        arguments: dict[str, Value],
        captured_names: Sequence[str],
    ) -> None:
        out, callee = self.out, self.specializations[key]
        outer = out.function_key, out.node, out.location, out.writes
        out.function_key, out.writes = key, []
        origins = _find_argument_origins(arguments)
        with out.redirect(callee.body):
            is_users = not definition.function.__code__.co_filename.startswith(PACKAGE_PREFIX)
            expressions = ExpressionTranslator(out, definition, captured_names, self.call, is_users)
            for parameter, (name, argument) in zip(
                callee.parameters, arguments.items(), strict=True
            ):
                expressions.scope.write(name, Value(parameter, argument.type))
            statements = StatementTranslator(expressions, callee.result, origins)
            statements.translate_function()
        if not statements.returns:
            raise Unsupported("it never returns")
        returns_at_end = all(block is callee.body for block in statements.returns)
        callee.is_inlined = returns_at_end and not callee.is_recursive
        callee.is_finished, callee.written_origins = True, origins & frozenset().union(*out.writes)
        out.function_key, out.node, out.location, out.writes = outer


def _is_foreign(function: FunctionType) -> bool:
    return (function.__module__ or "").partition(".")[0] in _FOREIGN_PACKAGES


def _can_accept(
    handler: library.Handler, arguments: Sequence[Value], keywords: dict[str, Value]
) -> bool:
    try:
        _get_handler_signature(handler).bind(None, *arguments, **keywords)
    except TypeError:
        return False
    return True
