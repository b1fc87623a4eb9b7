"""The builtins and NumPy functions that are translated directly, and not by way of the prelude.

A handler takes the emitter and the call's arguments. A call that does not fit its signature is
unsupported.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rlcourse.core.jit.translation import containers, elementwise, indexing, prelude, scalars
from rlcourse.core.jit.translation.elementwise import UNIT, get_shape, map_elements
from rlcourse.core.jit.translation.emitter import Emitter, unpack_tuple
from rlcourse.core.jit.translation.values import (
    INT,
    NONE,
    RANKS,
    Array,
    Elementwise,
    Iterator,
    Rank,
    Scalar,
    Static,
    Tuple,
    Unsupported,
    Value,
)

type Handler = Callable[..., Value]

_FLOAT64 = Scalar.from_classes(np.float64)
_UFUNC_OPERATORS: dict[np.ufunc, scalars.Operator] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.mod: operator.mod,
    np.power: operator.pow,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.negative: operator.neg,
    np.absolute: operator.abs,
}
_FLOAT_UFUNCS = """exp expm1 log log1p log2 log10 logaddexp sqrt square sin cos tanh sign floor ceil
    fabs isnan isinf isfinite maximum minimum logical_and logical_or logical_not"""
_MATH_FUNCTIONS = """exp expm1 log log1p log2 log10 sqrt pow sin cos tanh fabs floor ceil trunc
    isnan isinf isfinite"""


def apply_operator(out: Emitter, function: scalars.Operator, *operands: Value) -> Value:
    """Translate an arithmetic operator or a comparison, on scalars or arrays."""
    is_numeric = [isinstance(x.type, Scalar | Array | Elementwise) for x in operands]
    if not all(is_numeric) and not any(isinstance(x.type, Array | Elementwise) for x in operands):
        raise Unsupported
    apply = scalars.apply_unary if len(operands) == 1 else scalars.apply_binary
    return map_elements(out, partial(apply, out, function), *operands)


def _call_ufunc(ufunc: np.ufunc, emitter: Emitter, /, *operands: Value, out: Value = NONE) -> Value:
    def compute_element(*elements: Value) -> Value:
        elements = tuple(Value(x.code, _to_numpy(x.type)) for x in elements)
        if ufunc in _UFUNC_OPERATORS:
            return apply_operator(emitter, _UFUNC_OPERATORS[ufunc], *elements)
        return scalars.apply_ufunc(emitter, ufunc, *elements)

    if len(operands) != ufunc.nin:
        raise Unsupported
    result = map_elements(emitter, compute_element, *operands)
    return result if out == NONE else elementwise.store_output(emitter, out, result)


def _to_numpy(scalar: Scalar) -> Scalar:
    return replace(scalar.to_numpy(), constant=scalar.constant)


def _call_math(function: scalars.Operator, out: Emitter, /, *operands: Value) -> Value:
    if len(operands) != (2 if function is math.pow else 1):
        raise Unsupported
    return scalars.apply_math(out, function, *operands)


def _call_class(cls: type, out: Emitter, value: Value, /) -> Value:
    if cls is float and isinstance(value.type, Static) and isinstance(value.type.value, str):
        try:
            return scalars.create_literal(float(value.type.value))
        except ValueError:
            raise Unsupported from None
    if cls is bool:
        return containers.convert_to_bool(out, value)
    return scalars.convert_scalar(out, cls, value)


def select_extreme(out: Emitter, symbol: str, best: Value, *others: Value) -> Value:
    """Translate `max` or `min` of scalars, which returns the first unless a later one beats it."""
    for other in others:
        merged = out.inference.merge(best.type, other.type)
        x, y = out.convert(best, merged), out.convert(other, merged)
        best = out.assign(f"{y} if {y} {symbol} {x} else {x}", merged)
    return best


def _get_next(out: Emitter, generator: Value, default: Value | None = None, /) -> Value:
    if not isinstance(generator.type, Iterator) or not generator.type.is_evaluated:
        raise Unsupported
    items = containers.collect_list(out, generator)
    if default:
        containers.append_item(out, items, default)
    return containers.get_item(out, items, scalars.create_literal(0))


def _has_class(out: Emitter, value: Value, cls: Value, /) -> Value:
    match value.type:
        case Scalar() | Array() | Elementwise():
            return scalars.create_literal(
                cls.type.value in elementwise.get_element_type(value).classes
            )
    return scalars.create_literal(isinstance(value.type, Tuple) and cls.type.value is tuple)


def _get_python_scalar(out: Emitter, value: Value, /) -> Value:
    if not isinstance(value.type, Scalar) or value.type.classes != value.type.to_numpy().classes:
        raise Unsupported
    classes = frozenset((bool, int, float)[RANKS[cls]] for cls in value.type.classes)
    return Value(value.code, Scalar(classes))


def _parse_dtype(dtype: Value, default: Scalar) -> Scalar:
    if dtype == NONE:
        return default
    try:
        cls = np.dtype(dtype.type.value).type
    except AttributeError, TypeError:
        raise Unsupported from None
    if cls not in RANKS:
        raise Unsupported(f"only float64, int64 and bool arrays are compiled, not {cls.__name__}")
    return Scalar.from_classes(cls)


def _parse_shape(out: Emitter, shape: Value) -> list[str]:
    lengths = unpack_tuple(shape) if isinstance(shape.type, Tuple) else [shape]
    for length in lengths:
        out.emit_guard(f"0 <= {scalars.require_integer(length)} < {containers.SIZE_LIMIT}")
    return [UNIT if length.type.constant == 1 else length.code for length in lengths]


def _create_full(out: Emitter, shape: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    fill_value = elementwise.coerce_operand(out, fill_value)
    element = _parse_dtype(dtype, elementwise.get_element_type(fill_value))
    return elementwise.fill_array(out, _parse_shape(out, shape), element, fill_value)


def _create_filled(number: float, out: Emitter, /, shape: Value, dtype: Value = NONE) -> Value:
    return _create_full(out, shape, scalars.create_literal(number), dtype)


def _create_like(out: Emitter, a: Value, /, fill_value: Value, dtype: Value = NONE) -> Value:
    a = elementwise.materialize(out, elementwise.coerce_operand(out, a))
    element = _parse_dtype(dtype, elementwise.get_element_type(a))
    if not element.has_one_rank:
        raise Unsupported
    return elementwise.fill_array(out, get_shape(a), element, fill_value)


def _create_filled_like(number: float, out: Emitter, a: Value, /, dtype: Value = NONE) -> Value:
    return _create_like(out, a, scalars.create_literal(number), dtype)


def _copy_array(out: Emitter, a: Value, /, dtype: Value = NONE) -> Value:
    a = elementwise.coerce_operand(out, a)
    return elementwise.copy_array(out, a, _parse_dtype(dtype, elementwise.get_element_type(a)))


def _as_array(out: Emitter, a: Value, /, dtype: Value = NONE) -> Value:
    a = elementwise.materialize(out, elementwise.coerce_operand(out, a))
    if not isinstance(a.type, Array):
        raise Unsupported
    is_unchanged = _parse_dtype(dtype, a.type.element) == a.type.element
    return a if is_unchanged else _copy_array(out, a, dtype)


def _ensure_vector(out: Emitter, a: Value, /) -> Value:
    if isinstance(a.type, Scalar):
        a = containers.create_tuple(out, [a])
    return _as_array(out, a)


def _reshape_array(out: Emitter, a: Value, /, *lengths: Value) -> Value:
    """Numba compiles this only for a contiguous array, for which NumPy also returns a view."""
    if len(lengths) == 1 and isinstance(lengths[0].type, Tuple):
        lengths = tuple(unpack_tuple(lengths[0]))
    if not 1 <= len(lengths) <= 2:
        raise Unsupported
    a, codes = _as_array(out, a), [scalars.require_integer(length) for length in lengths]
    out.emit_guard(" and ".join(f"({code} > 0 or {code} == -1)" for code in codes))
    view = replace(a.type, unit_axes=tuple(length.type.constant == 1 for length in lengths))
    return out.assign(f"{a.code}.reshape({', '.join(codes)})", view)


def _ravel_array(out: Emitter, a: Value, /) -> Value:
    return _reshape_array(out, a, scalars.create_literal(-1))


def _find_nonzero(out: Emitter, a: Value, /) -> Value:
    return containers.create_tuple(out, indexing.find_nonzero(out, a))


def _select_where(out: Emitter, condition: Value, /, *choices: Value) -> Value:
    if not choices:
        return _find_nonzero(out, condition)
    if len(choices) != 2:
        raise Unsupported
    result = map_elements(out, partial(scalars.select_scalar, out), condition, *choices)
    return result if get_shape(result) else Value(result.code, replace(result.type, is_array=True))


def _sum_floats(out: Emitter, values: Value, /) -> Value:
    return out.assign(f"sum_pairwise({values.code})", values.type.element)


def multiply_matrices(out: Emitter, a: Value, b: Value, /) -> Value:
    """Translate `a @ b` for a vector `b`. Like NumPy, Numba calls BLAS."""
    a, b = _as_array(out, a), _as_array(out, b)
    if b.type.ndim != 1 or _FLOAT64 not in (a.type.element, b.type.element):
        raise Unsupported
    out.allocates = True
    x, y = (_as_array(out, operand, Value("None", Static(float))).code for operand in (a, b))
    out.emit_guard(f"{x}.shape[-1] == len({y})")
    product = Array(_FLOAT64, (False,), frozenset([out.node])) if a.type.ndim == 2 else _FLOAT64
    return out.assign(f"np.dot(np.ascontiguousarray({x}), np.ascontiguousarray({y}))", product)


def _sort_vector(name: str, out: Emitter, a: Value, /) -> Value:
    a, out.allocates = _as_array(out, a), True
    if a.type.ndim != 1 or a.type.element.rank == Rank.BOOL:
        raise Unsupported
    if name == "unique":
        out.emit_guard(f"not np.isnan({a.code}).any()")
    return out.assign(
        f"np.{name}({a.code})", Array(a.type.element, (False,), frozenset([out.node]))
    )


def _create_list(out: Emitter, iterable: Value | None = None, /) -> Value:
    return containers.collect_list(out, iterable) if iterable else containers.create_list(out)


def get_array_attribute(out: Emitter, array: Value, name: str) -> Value:
    array = elementwise.materialize(out, array)
    match name:
        case "shape":
            return out.assign(f"{array.code}.shape", Tuple((INT,) * array.type.ndim))
        case "size":
            return out.assign(f"{array.code}.size", INT)
        case "ndim":
            return scalars.create_literal(array.type.ndim)
        case "T":
            transposed = replace(array.type, unit_axes=array.type.unit_axes[::-1])
            return out.assign(f"{array.code}.T", transposed)
        case "dtype" if array.type.element.has_one_rank:
            return Value("None", Static(np.dtype(array.type.element.rank.numpy_class)))
    raise Unsupported


HANDLERS: dict[Any, Handler] = {
    abs: lambda out, x, /: apply_operator(out, operator.abs, x),
    pow: lambda out, x, y, /: apply_operator(out, operator.pow, x, y),
    round: partial(_call_math, round),
    len: lambda out, x, /: containers.get_length(out, elementwise.materialize(out, x)),
    range: containers.create_range,
    enumerate: containers.enumerate_items,
    zip: containers.zip_items,
    reversed: containers.reverse_items,
    next: _get_next,
    list: _create_list,
    set: lambda out, /: containers.create_set(out),
    dict: lambda out, /: containers.create_dict(out),
    list.append: containers.append_in_place,
    list.pop: containers.pop_item,
    set.add: containers.add_key,
    dict.keys: lambda out, x, /: Value("", containers.iterate(out, x)),
    dict.values: lambda out, x, /: containers.iterate_dict(out, x, with_keys=False),
    dict.items: lambda out, x, /: containers.iterate_dict(out, x, with_keys=True),
    prelude.has_class: _has_class,
    prelude.sum_floats: _sum_floats,
    np.generic.item: _get_python_scalar,
    np.full: _create_full,
    np.full_like: _create_like,
    np.ones: partial(_create_filled, 1.0),
    np.ones_like: partial(_create_filled_like, 1.0),
    np.asarray: _as_array,
    np.atleast_1d: _ensure_vector,
    np.where: _select_where,
    np.ndarray.reshape: _reshape_array,
    np.ndarray.flatten: lambda out, a, /: _ravel_array(out, _copy_array(out, a)),
    np.sort: partial(_sort_vector, "sort"),
    np.unique: partial(_sort_vector, "unique"),
    **dict.fromkeys((np.zeros, np.empty), partial(_create_filled, 0.0)),
    **dict.fromkeys((np.zeros_like, np.empty_like), partial(_create_filled_like, 0.0)),
    **dict.fromkeys((np.array, np.ndarray.astype), _copy_array),
    **dict.fromkeys((np.copy, np.ndarray.copy), lambda out, a, /: _copy_array(out, a)),
    **dict.fromkeys((np.ravel, np.ndarray.ravel), _ravel_array),
    **dict.fromkeys((np.nonzero, np.ndarray.nonzero), _find_nonzero),
    **dict.fromkeys((np.dot, np.inner, np.matmul, np.ndarray.dot), multiply_matrices),
    **{cls: partial(_call_class, cls) for cls in RANKS},
    **{f: partial(_call_math, f) for f in map(vars(math).__getitem__, _MATH_FUNCTIONS.split())},
    **{
        ufunc: partial(_call_ufunc, ufunc)
        for ufunc in (*_UFUNC_OPERATORS, *map(vars(np).__getitem__, _FLOAT_UFUNCS.split()))
    },
}
