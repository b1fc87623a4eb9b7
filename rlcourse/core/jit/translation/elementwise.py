"""Array arithmetic, as one loop for each whole expression, with NumPy's broadcasting."""

import contextlib
from collections import abc

import numpy as np

from rlcourse.core.jit.translation.containers import SIZE_LIMIT, iterate
from rlcourse.core.jit.translation.emitter import Emitter, format_tuple
from rlcourse.core.jit.translation.scalars import convert_scalar
from rlcourse.core.jit.translation.values import (
    Array,
    Elementwise,
    List,
    Range,
    Scalar,
    SharedArray,
    Tuple,
    Unsupported,
    Value,
)

type Indices = tuple[str, ...]  # one for each axis, or one alone into the flattened array

UNIT = "1"  # the length of an axis that broadcasts


def get_shape(value: Value) -> tuple[str, ...]:
    match value.type:
        case Array(_, unit_axes):
            return tuple(
                UNIT if is_unit else f"{value.code}.shape[{axis}]"
                for axis, is_unit in enumerate(unit_axes)
            )
        case Elementwise(shape=shape):
            return shape
        case Scalar():
            return ()
    raise Unsupported


def get_element_type(value: Value) -> Scalar:
    return value.type.element if get_shape(value) else value.type


def allocate_array(out: Emitter, shape: abc.Sequence[str], element: Scalar) -> Value:
    if not 1 <= len(shape) <= 2:
        raise Unsupported
    out.allocates = True
    array = Array(element.to_numpy(), tuple(n == UNIT for n in shape), frozenset([out.node]))
    if len(shape) == 2:
        out.emit_guard(f"np.float64({shape[0]}) * {shape[1]} < {SIZE_LIMIT}")
    return out.assign(f"np.empty({format_tuple(tuple(shape))}, {element.rank.dtype_code})", array)


def coerce_operand(out: Emitter, value: Value) -> Value:
    """Return `value` as a scalar, array or array expression, as `np.asarray` would read it."""
    if not isinstance(value.type, List | Tuple | Range):
        get_shape(value)
        return value
    items = iterate(out, value)
    with out.redirect([]):
        element = items.get_item("0").type
    if not isinstance(element, Scalar):
        raise Unsupported
    out.emit_guard(f"{items.length} < {SIZE_LIMIT}")
    if np.float64 not in element.to_numpy().classes:
        out.emit_guard(f"{items.length} > 0")  # An empty list becomes an array of floats.
    if isinstance(value.type, Tuple) and any(
        isinstance(item, Scalar) and item.has_one_rank and item.rank == element.rank
        for item in value.type.items
    ):
        element = Scalar.from_classes(element.rank.numpy_class)
    array = allocate_array(out, [items.length], element)
    with out.emit_range_loop(items.length) as index:
        out.emit(f"{array.code}[{index}] = {items.get_item(index).code}")
    return array


def read_element(out: Emitter, value: Value, indices: Indices) -> Value:
    match value.type:
        case Elementwise():
            if value.type.write_count != len(out.writes):
                raise Unsupported("it changes an array in the middle of an expression")
            return value.type.compute_element(indices)
        case Array():
            return out.assign(_format_element(value, indices), value.type.element)
    return value


def _format_element(array: Value, indices: Indices) -> str:
    if len(indices) < array.type.ndim:
        return f"{array.code}.flat[{indices[0]}]"
    pairs = zip(indices[-array.type.ndim :], array.type.unit_axes, strict=True)
    return f"{array.code}[{', '.join('0' if is_unit else index for index, is_unit in pairs)}]"


def _list_arrays(value: Value) -> tuple[Value, ...]:
    if isinstance(value.type, Elementwise):
        return value.type.arrays
    return (value,) if isinstance(value.type, Array) else ()


def broadcast_shapes(out: Emitter, shapes: abc.Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Only an axis that is known to have length 1 broadcasts. Any other mismatch fails a guard."""
    result = []
    for axis in range(-max(map(len, shapes)), 0):
        lengths = dict.fromkeys(shape[axis] for shape in shapes if len(shape) >= -axis)
        lengths.pop(UNIT, None)
        if len(lengths) > 1:
            out.emit_guard(" == ".join(lengths))
        result.append(next(iter(lengths), UNIT))
    return tuple(result)


def map_elements(out: Emitter, function: abc.Callable[..., Value], *operands: Value) -> Value:
    """Apply the scalar translation `function`: at once to scalars, and lazily to arrays."""
    operands = tuple(coerce_operand(out, operand) for operand in operands)
    shape = broadcast_shapes(out, [get_shape(operand) for operand in operands])
    if not shape:
        return function(*operands)

    def compute_element(indices: Indices) -> Value:
        return function(*(read_element(out, operand, indices) for operand in operands))

    with out.redirect([]):
        element = compute_element(("0",) * len(shape)).type.to_numpy()
    arrays = tuple(array for operand in operands for array in _list_arrays(operand))
    return Value("", Elementwise(element, shape, compute_element, arrays, len(out.writes)))


@contextlib.contextmanager
def _iterate_elements(out: Emitter, target: Value, source: Value) -> abc.Iterator[Indices]:
    # One flat loop is vectorised, where a loop over each row of a few actions is not.
    if all(x.type.unit_axes == (False, False) for x in (target, *_list_arrays(source))):
        lengths: tuple[str, ...] = (f"{target.code}.size",)
    else:
        lengths = get_shape(target)
    with contextlib.ExitStack() as stack:
        yield tuple(stack.enter_context(out.emit_range_loop(length)) for length in lengths)


def _copy_elements(out: Emitter, target: Value, source: Value) -> None:
    with _iterate_elements(out, target, source) as indices:
        element = read_element(out, source, indices)
        code = convert_scalar(out, target.type.element.rank.numpy_class, element).code
        out.emit(f"{_format_element(target, indices)} = {code}")


def copy_array(out: Emitter, source: Value, element: Scalar | None = None) -> Value:
    array = allocate_array(out, get_shape(source), element or get_element_type(source))
    _copy_elements(out, array, source)
    return array


def materialize(out: Emitter, value: Value) -> Value:
    """Evaluate `value` into a new array if it is an array expression."""
    return copy_array(out, value) if isinstance(value.type, Elementwise) else value


def materialize_result(out: Emitter, value: Value, live_origins: abc.Set[object]) -> Value:
    """Evaluate a function's result, into one of its dead local arrays if possible."""
    if isinstance(value.type, Elementwise):
        for array in value.type.arrays:
            is_shared = any(isinstance(origin, SharedArray) for origin in array.type.origins)
            is_dead = not is_shared and live_origins.isdisjoint(array.type.origins)
            has_shape = array.type.unit_axes == (False,) * len(value.type.shape)
            is_alike = has_shape and array.type.element == value.type.element
            if is_dead and is_alike and not may_overlap(array, value):
                _copy_elements(out, array, value)
                return array
    return materialize(out, value)


def may_overlap(target: Value, source: Value) -> bool:
    """Could writing one element of `target` change another element of `source`?"""
    others = (array for array in _list_arrays(source) if array.code != target.code)
    return any(array.type.origins & target.type.origins for array in others)


def require_writable(array: Value) -> None:
    if not isinstance(array.type, Array) or not array.type.element.has_one_rank:
        raise Unsupported
    for origin in array.type.origins:
        if isinstance(origin, SharedArray):
            raise Unsupported(f"it changes {origin.name}")


def fit_source(out: Emitter, shape: tuple[str, ...], source: Value) -> None:
    """Guard that `source` broadcasts to `shape`."""
    source_shape = get_shape(source)
    if len(source_shape) > len(shape):
        raise Unsupported
    for length, source_length in zip(shape[::-1], source_shape[::-1], strict=False):
        if source_length not in (UNIT, length):
            out.emit_guard(f"{length} == {source_length}")


def store_elements(out: Emitter, target: Value, source: Value) -> None:
    """Translate `target[...] = source`. NumPy reads all of `source` before it writes."""
    require_writable(target)
    source = coerce_operand(out, source)
    fit_source(out, get_shape(target), source)
    _copy_elements(out, target, copy_array(out, source) if may_overlap(target, source) else source)
    out.writes.append(target.type.origins)


def store_output(out: Emitter, target: Value, source: Value) -> Value:
    """Translate `target += …` or `out=target`, which refuse to lower the rank of `source`."""
    require_writable(target)
    if get_element_type(source).rank > target.type.element.rank:
        raise Unsupported
    store_elements(out, target, source)
    return target


def fill_array(out: Emitter, shape: abc.Sequence[str], element: Scalar, value: Value) -> Value:
    array = allocate_array(out, shape, element)
    value = coerce_operand(out, value)
    fit_source(out, get_shape(array), value)
    _copy_elements(out, array, value)
    return array
