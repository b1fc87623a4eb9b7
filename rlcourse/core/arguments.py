"""Validation of the arguments that many functions share. Each error quotes `name`."""

import math
import numbers
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import psutil
from numpy.typing import ArrayLike

from rlcourse.core.arrays import Floats, Vector

# A constant, one value per episode, or a function of the episode's number (from 0).
Schedule = float | ArrayLike | Callable[[int], float]


def validate_count(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int of at least `minimum`. An integral float such as 1e5 is valid."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise ValueError(f"{name} is {value!r}; it must be a whole number, at least {minimum}.")
    return operator.index(value)


def validate_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a finite float from `low` to `high`, both included."""
    if not isinstance(value, float | int | np.bool_ | numbers.Real) or not math.isfinite(value):
        raise ValueError(f"{name} is {value!r}; it must be a finite number.")
    if not low <= float(value) <= high:
        allowed = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} is {value}; it must be {allowed}.")
    return float(value)


def validate_fraction(name: str, value: Any) -> float:
    """Return `value` as a float in [0, 1]."""
    return validate_number(name, value, 0, 1)


def validate_positive(name: str, value: Any) -> float:
    """Return `value` as a finite float above 0."""
    if validate_number(name, value) <= 0:
        raise ValueError(f"{name} is {value}; it must be above 0.")
    return float(value)


def validate_step_size(name: str, value: Any) -> float:
    """Return `value` as a float in (0, 1]."""
    return validate_fraction(name, validate_positive(name, value))


def expand_schedule(
    name: str,
    value: Schedule,
    length: int,
    validate: Callable[[str, Any], float] = validate_fraction,
) -> Vector:
    """Return the schedule `value` as `length` floats that pass `validate` (default: in [0, 1])."""
    require_memory(8 * length, f"a schedule of {length:,} values for {name}")
    if callable(value):
        value = [value(i) for i in range(length)]
    if np.ndim(value) == 0:
        return np.full(length, validate(name, value))
    values = to_finite_array(name, value, (length,))
    for i in (values.argmin(), values.argmax()):
        validate(f"{name}[{i}]", values[i])
    return values


def to_float_array(name: str, value: Any, copy: bool = True) -> Floats:
    """Return `value` as a float64 array. With `copy=False`, such an array is returned as it is."""
    try:
        return np.array(value, np.float64, order="C") if copy else np.asarray(value, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers ({error})") from None


def to_finite_array(name: str, value: Any, shape: tuple[int, ...] | None = None) -> Floats:
    """Return a float64 copy of `value`, which must be finite and have `shape`, if given."""
    array = to_float_array(name, value)
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}; it must have shape {shape}.")
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name}{index or ''} is {array[tuple(index)]}; it must be finite.")
    return array


def require_memory(n_bytes: int, request: str) -> None:
    """Raise a MemoryError about `request` if `n_bytes` exceeds the available memory."""
    if n_bytes > 1e8 and n_bytes > (available_bytes := psutil.virtual_memory().available):
        raise MemoryError(
            f"{request} would take {n_bytes / 1e9:,.1f} GB, "
            f"and {available_bytes / 1e9:.1f} GB is free."
        )


def reject_unknown_options(owner: str, keywords: Iterable[str], options: type) -> None:
    """Raise a TypeError naming `owner` if the TypedDict `options` lacks any of `keywords`."""
    if unknown := [name for name in keywords if name not in options.__annotations__]:
        known_names = ", ".join(options.__annotations__)
        raise TypeError(f"{owner} has no option {unknown[0]!r}; it has {known_names}.")
