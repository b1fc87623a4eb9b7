"""Compare serialized values, with a tolerance for rounding errors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rlcourse.checks.cases import format_value
from rlcourse.checks.serialization import KeyPath, serialize_value
from rlcourse.core.arrays import Floats, Mask

RELATIVE_TOLERANCE = 1e-6  # enough for any order of arithmetic, and for single precision

# Given the path of an array, its expected and its actual values: which entries agree?
type IsClose = Callable[[KeyPath, Floats, Floats], Mask]


def is_close_at_unit_scale(path: KeyPath, expected: Floats, actual: Floats) -> Mask:
    """An `IsClose` for values of order 1. `tolerance.py` handles other scales."""
    return np.isclose(actual, expected, RELATIVE_TOLERANCE, RELATIVE_TOLERANCE, equal_nan=True)


def is_equal(path: KeyPath, expected: Floats, actual: Floats) -> Mask:
    """An `IsClose` with no tolerance, for which NaN equals NaN."""
    return (actual == expected) | (np.isnan(actual) & np.isnan(expected))


def describe_mismatch(
    name: str,
    expected: Any,
    actual: Any,
    is_close: IsClose = is_close_at_unit_scale,
    path: KeyPath = (),
) -> str:
    """Describe the first difference between `expected` and `actual`, or return "".

    `name` labels the value in the description. `is_close` compares floats (default: at unit scale),
    and receives `path` (default: empty), the value's keys within its outcome.
    """
    if expected == actual:
        return ""
    expected_array, actual_array = _to_numeric_array(expected), _to_numeric_array(actual)
    if expected_array is not None and actual_array is not None:
        if expected_array.shape != actual_array.shape:
            expected_shape, actual_shape = map(_describe_shape, (expected_array, actual_array))
            return (
                f"expected {name} to be {expected_shape}, got {actual_shape}: "
                f"{format_value(actual)}"
            )
        if "f" in (expected_array.dtype.kind, actual_array.dtype.kind):
            is_wrong = ~is_close(
                path,
                expected_array.astype(float, copy=False),
                actual_array.astype(float, copy=False),
            )
        else:
            is_wrong = expected_array != actual_array  # integers have no rounding error
        return (
            _describe_entries(name, expected_array, actual_array, is_wrong)
            if is_wrong.any()
            else ""
        )
    keys: Any
    if isinstance(expected, dict) and isinstance(actual, dict):
        if missing := [key for key in expected if key not in actual]:
            return f"expected {_format_item_name(name, missing[0])}, which is missing"
        if extra := [key for key in actual if key not in expected]:
            return (
                f"expected no {_format_item_name(name, extra[0])}, got "
                f"{format_value(actual[extra[0]])}"
            )
        keys = expected
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        keys = range(len(expected))
    else:
        return f"expected {name} = {format_value(expected)}, got {format_value(actual)}"
    for key in keys:
        item_name = _format_item_name(name, key)
        if description := describe_mismatch(
            item_name, expected[key], actual[key], is_close, (*path, key)
        ):
            return description
    return ""


def is_same_value(expected: Any, actual: Any) -> bool:
    """Return whether `expected`, once serialized, equals the serialized `actual` at unit scale."""
    return not describe_mismatch("", serialize_value(expected), actual)


def to_float_array(value: Any) -> Floats | None:
    """Return `value` as an array of floats, or None if it is ragged or not numeric."""
    array = _to_numeric_array(value)
    return None if array is None else array.astype(float, copy=False)


def _to_numeric_array(value: Any) -> Any:
    try:
        array = np.array(value)
    except ValueError:  # ragged
        return None
    return array if array.dtype.kind in "biuf" else None


def _describe_entries(name: str, expected: Floats, actual: Floats, is_wrong: Mask) -> str:
    index = np.argwhere(is_wrong)[0].tolist()
    values = float(expected[*index]), float(actual[*index])
    expected_text, actual_text = map(format_value, values)
    if expected_text == actual_text:  # they differ only in digits that `show` drops
        expected_text, actual_text = map(repr, values)
    suffix = f" ({is_wrong.sum()} entries differ)" if is_wrong.sum() > 1 else ""
    return f"expected {name}{index or ''} = {expected_text}, got {actual_text}{suffix}"


def _format_item_name(name: str, key: int | str) -> str:
    if isinstance(key, str) and key.startswith("."):  # an attribute
        return name + key
    return f"{name}[{key!r}]" if str(key).isidentifier() else f"{name}[{key}]"


def _describe_shape(array: Floats) -> str:
    return f"of shape {array.shape}" if array.ndim else "a single number"


def is_rounded_to_integers(expected: Any, actual: Any) -> bool:
    """Return whether each entry of `actual` is that of `expected`, or an adjacent integer."""
    expected_array, actual_array = to_float_array(expected), to_float_array(actual)
    if expected_array is None or actual_array is None or expected_array.shape != actual_array.shape:
        return False
    is_truncated = (
        (expected_array != np.round(expected_array))
        & (actual_array == np.round(actual_array))
        & (abs(actual_array - expected_array) < 1)
    )
    return bool(np.all(is_close_at_unit_scale((), expected_array, actual_array) | is_truncated))
