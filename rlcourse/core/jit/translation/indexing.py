"""Read and write arrays by integers, slices, integer arrays and masks."""

import contextlib
from collections import abc
from typing import NamedTuple

import numpy as np

from rlcourse.core.jit.translation import elementwise
from rlcourse.core.jit.translation.containers import format_slice
from rlcourse.core.jit.translation.emitter import Emitter
from rlcourse.core.jit.translation.scalars import check_index, convert_scalar
from rlcourse.core.jit.translation.values import INT, NONE, Array, Rank, Scalar, Unsupported, Value


class Slice(NamedTuple):
    start: Value
    stop: Value
    step: Value


type Key = abc.Sequence[Value | Slice]


class _Selection(NamedTuple):
    """The elements that an index with arrays selects."""

    shape: tuple[str, ...]
    format_element: abc.Callable[[elementwise.Indices], str]


def is_advanced(key: Key) -> bool:
    """Does `key` select a copy, and not an element or a view?"""
    return any(
        isinstance(part, Value) and part != NONE and not isinstance(part.type, Scalar)
        for part in key
    )


def _select_view(out: Emitter, array: Value, key: Key) -> Value:
    """Return the code and type of a basic index."""
    parts, unit_axes, axis = [], [], 0
    for part in key:
        if part == NONE:
            parts.append("None")
            unit_axes.append(True)
            continue
        if axis == array.type.ndim:
            raise Unsupported
        if isinstance(part, Slice):
            parts.append(":".join(format_slice(out, part)))
            unit_axes.append(False)
        else:
            parts.append(check_index(out, part, f"{array.code}.shape[{axis}]"))
        axis += 1
    unit_axes += array.type.unit_axes[axis:]
    if len(unit_axes) > 2 or not parts:
        raise Unsupported
    view = Array(array.type.element, tuple(unit_axes), array.type.origins)
    return Value(f"{array.code}[{', '.join(parts)}]", view if unit_axes else view.element)


def find_nonzero(out: Emitter, mask: Value) -> list[Value]:
    """Translate `np.nonzero(mask)`: an array of indices for each axis."""
    mask = elementwise.materialize(out, elementwise.coerce_operand(out, mask))
    if not isinstance(mask.type, Array):
        raise Unsupported
    index_type = Scalar.from_classes(np.int64)
    results = [
        elementwise.allocate_array(out, [f"{mask.code}.size"], index_type)
        for _ in range(mask.type.ndim)
    ]
    count = out.assign("0", INT).code
    with _iterate_shape(out, elementwise.get_shape(mask)) as indices:
        for result, index in zip(results, indices, strict=True):
            out.emit(f"{result.code}[{count}] = {index}")
        out.emit(f"{count} += {elementwise.read_element(out, mask, indices).code} != 0")
    return [out.assign(f"{result.code}[:{count}]", result.type) for result in results]


@contextlib.contextmanager
def _iterate_shape(out: Emitter, shape: tuple[str, ...]) -> abc.Iterator[elementwise.Indices]:
    with contextlib.ExitStack() as stack:
        yield tuple(stack.enter_context(out.emit_range_loop(length)) for length in shape)


def _select_elements(out: Emitter, array: Value, key: Key) -> _Selection:
    """The leading axes have integers, index arrays or masks, and any other axis is whole."""
    lengths = [f"{array.code}.shape[{axis}]" for axis in range(array.type.ndim)]
    if len(key) == 2 == len(lengths) and key[1] == Slice(NONE, NONE, NONE):
        key = key[:1]
    parts: list[Value] = []
    for part in key:
        if isinstance(part, Slice):
            raise Unsupported
        part = elementwise.materialize(out, elementwise.coerce_operand(out, part))
        if isinstance(part.type, Array) and part.type.element.rank == Rank.BOOL:
            for pair in zip(elementwise.get_shape(part), lengths[len(parts) :], strict=False):
                out.emit_guard(" == ".join(pair))
            parts += find_nonzero(out, part)
        elif isinstance(part.type, Array) and part.type.origins & array.type.origins:
            parts.append(elementwise.copy_array(out, part))
        else:
            parts.append(part)
    shape = elementwise.broadcast_shapes(out, [elementwise.get_shape(part) for part in parts])
    if len(parts) > len(lengths) or len(shape) != 1:
        raise Unsupported
    for part, length in zip(parts, lengths, strict=False):
        if isinstance(part.type, Scalar):  # NumPy checks it even if nothing is selected
            check_index(out, part, length)

    def format_element(indices: elementwise.Indices) -> str:
        codes = [
            check_index(out, elementwise.read_element(out, part, indices[:1]), length)
            for part, length in zip(parts, lengths, strict=False)
        ]
        return f"{array.code}[{', '.join([*codes, *indices[1:]])}]"

    if len(parts) < len(lengths):
        out.emit_guard(f"{lengths[-1]} > 0")  # so that the loop checks every index
    return _Selection((*shape, *lengths[len(parts) :]), format_element)


def read_array(out: Emitter, array: Value, key: Key) -> Value:
    if not is_advanced(key):
        return out.assign(*_select_view(out, array, key))
    selection = _select_elements(out, array, key)
    result = elementwise.allocate_array(out, selection.shape, array.type.element)
    with _iterate_shape(out, selection.shape) as indices:
        out.emit(f"{result.code}[{', '.join(indices)}] = {selection.format_element(indices)}")
    return result


def write_array(out: Emitter, array: Value, key: Key, value: Value) -> None:
    elementwise.require_writable(array)
    element_class = array.type.element.rank.numpy_class
    if is_advanced(key):
        value = elementwise.coerce_operand(out, value)
        if elementwise.get_shape(value):
            value = elementwise.copy_array(out, value, array.type.element)
        else:
            value = convert_scalar(out, element_class, value)
        selection = _select_elements(out, array, key)
        elementwise.fit_source(out, selection.shape, value)
        with _iterate_shape(out, selection.shape) as indices:
            element = elementwise.read_element(out, value, indices)
            out.emit(f"{selection.format_element(indices)} = {element.code}")
    elif all(part == Slice(NONE, NONE, NONE) for part in key) and 0 < len(key) <= array.type.ndim:
        elementwise.store_elements(out, array, value)
    elif isinstance((view := _select_view(out, array, key)).type, Array):
        elementwise.store_elements(out, out.assign(*view), value)
    else:
        out.emit(f"{view.code} = {convert_scalar(out, element_class, value).code}")
    out.writes.append(array.type.origins)
