"""Tolerances that follow the scale of an exercise's values.

An entry's rounding error depends on the terms that it was computed from, and cancellation makes
those far larger than the entry. So the tolerance includes the entry's sensitivity: how far the
reference moves it when the inputs are perturbed. That is measured only for a near miss.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from rlcourse.checks.cases import Case
from rlcourse.checks.comparison import RELATIVE_TOLERANCE, IsClose, is_equal, to_float_array
from rlcourse.checks.probe import TIMEOUT_SECONDS, Outcome, probe_case
from rlcourse.checks.serialization import KeyPath, get_item, serialize_value
from rlcourse.core import timeout
from rlcourse.core.arrays import Floats, Mask

PERTURBATION = 4e-6  # relative; it exceeds the rounding errors of single precision
PERTURBATION_COUNT = 8
DOUBLE_TO_SINGLE = 1e-7  # scales a sensitivity down to double precision, with a margin of 50
DOUBLE_TOLERANCE = 1e-14
ZERO_TOLERANCE = 1e-12  # for an expected 0, relative to the smallest other entry
MAX_RELATIVE_ERROR = 1e-5
NOISE_MARGIN = 100  # one order of arithmetic has at most this many times another's rounding error
UPDATE_TOLERANCE = 0.01  # relative to the change in a value that is nearly equal to an input
APPROXIMATE_TOLERANCE = 1e-3
ZERO_EXPONENT = -2000  # 2 to this power underflows to 0


def build_tolerances(
    cases: Sequence[Case], expected: Sequence[Outcome], get_sensitivity: Callable[[int], Any]
) -> list[IsClose]:
    """Return a comparator for each case. `get_sensitivity` takes the index of a case."""

    @functools.cache
    def get_output_scale(path: KeyPath) -> float:
        return max(_get_magnitude(get_item(outcome, path)) for outcome in expected)

    return [
        _CaseTolerance(case, get_output_scale, functools.partial(get_sensitivity, index))
        for index, case in enumerate(cases)
    ]


def is_approximately_equal(path: KeyPath, expected: Floats, actual: Floats) -> Mask:
    """Also accept the effect of a small constant that guards a division or a logarithm."""
    limit = APPROXIMATE_TOLERANCE * _get_magnitude(expected)
    return is_equal(path, expected, actual) | (abs(actual - expected) <= limit)


class _CaseTolerance:
    """An `IsClose` for the outcomes of one case."""

    def __init__(
        self,
        case: Case,
        get_output_scale: Callable[[KeyPath], float],
        get_sensitivity: Callable[[], Any],
    ) -> None:
        self._case = case
        self._get_output_scale, self._get_sensitivity = get_output_scale, get_sensitivity

    def __call__(self, path: KeyPath, expected: Floats, actual: Floats) -> Mask:
        error, magnitude = abs(actual - expected), abs(expected)
        is_finite = np.isfinite(expected)
        if (is_finite & (error <= DOUBLE_TOLERANCE * magnitude)).all():
            return is_finite
        is_identical = is_equal(path, expected, actual)

        def is_within(limit: Any) -> Mask:
            return is_identical | (is_finite & (error <= limit))

        # Products of inputs bound the terms of a result, so a larger error is not rounding.
        term_scale = max(magnitude.max(initial=1.0, where=is_finite), np.square(self._input_scale))
        if not (is_near := is_within(MAX_RELATIVE_ERROR * term_scale)).all():
            return is_near

        scale = self._get_output_scale(path)
        single_limit = RELATIVE_TOLERANCE * min(1.0, scale)
        update_limit = UPDATE_TOLERANCE * self._get_update_size(path, expected)
        double_limit = DOUBLE_TOLERANCE * (min(1.0, scale) or 10 * self._input_scale)

        def is_close(single_error: Any, double_error: Any) -> Mask:
            limit = np.minimum(RELATIVE_TOLERANCE * magnitude + single_error, update_limit)
            return is_within(limit + double_error + double_limit)

        if (is_accepted := is_close(0.0, 0.0)).all():
            return is_accepted
        noise_limit = 10 * DOUBLE_TOLERANCE * self._input_scale
        exponents = to_float_array(get_item(self._sensitivity, path))
        if exponents is None or exponents.shape != expected.shape:
            return is_close(
                single_limit, 0.0 if expected.any() else min(NOISE_MARGIN * scale, noise_limit)
            )
        sensitivity = np.exp2(exponents)
        # No input moves a structural 0, so only the other entries can give it a scale.
        nonzero = magnitude[is_finite & (expected != 0)]
        zero_scale = (expected == 0) * (nonzero.min() if nonzero.size else min(1.0, scale))
        single_error = np.minimum(sensitivity + RELATIVE_TOLERANCE * zero_scale, single_limit)
        input_precision = 1.0 if self._has_single_precision_input else DOUBLE_TO_SINGLE
        # An entry that is 0 for any input, such as a sum of deviations, is only rounding error.
        is_noise = (magnitude <= NOISE_MARGIN * sensitivity) & (sensitivity <= noise_limit)
        double_error = np.where(is_noise, NOISE_MARGIN, input_precision) * sensitivity
        return is_close(single_error, double_error + ZERO_TOLERANCE * zero_scale)

    def _get_update_size(self, path: KeyPath, expected: Floats) -> float:
        """Return the distance to the nearest input, so that `w + 1e-7 * g` is judged by `g`."""
        if path[0] == "after":
            candidates = [get_item(self._inputs, path[1:])]
        else:
            candidates = [get_item(value, path[1:]) for value in self._inputs.values()]
        distances = [
            _get_magnitude(expected - before)
            for before in map(to_float_array, candidates)
            if before is not None and before.shape == expected.shape
        ]
        noise = 1e-11 * _get_magnitude(expected)  # the input may be a fixed point
        return min((distance for distance in distances if distance > noise), default=np.inf)

    @functools.cached_property
    def _inputs(self) -> dict[str, Any]:
        return {name: serialize_value(value) for name, value in self._case.arguments.items()}

    @functools.cached_property
    def _input_scale(self) -> float:
        return max(map(_get_argument_magnitude, self._case.arguments.values()), default=0.0)

    @functools.cached_property
    def _sensitivity(self) -> Any:
        return self._get_sensitivity()

    @functools.cached_property
    def _has_single_precision_input(self) -> bool:
        floats: list[Any] = []
        _map_floats(self._case.arguments, floats.append)
        return any(np.asarray(value).itemsize < 8 for value in floats)


@np.errstate(all="ignore")
def measure_sensitivity(reference: Callable[..., Any], case: Case, expected: Outcome) -> Any:
    """Return `expected` with each number replaced by the base-2 exponent of its sensitivity."""
    rng = np.random.default_rng(0)

    def perturb(value: Any) -> Any:  # towards 0, so that probabilities stay in range
        factor = 1 - PERTURBATION * rng.random(np.shape(value))
        return (
            (value * factor).astype(value.dtype)
            if hasattr(value, "dtype")
            else float(value * factor)
        )

    def probe_perturbed_cases() -> list[Outcome]:
        arguments = (_map_floats(case.arguments, perturb) for _ in range(PERTURBATION_COUNT))
        return [probe_case(reference, case.with_arguments(values)) for values in arguments]

    try:
        outcomes = timeout.call_with_timeout(TIMEOUT_SECONDS, probe_perturbed_cases)
    except timeout.TimeoutInterrupt:  # a reference may rely on an exact input to stop
        return None
    return _measure_spread(expected, [outcome for outcome in outcomes if not outcome["error"]])


def _measure_spread(expected: Any, others: list[Any]) -> Any:
    if (center := to_float_array(expected)) is not None:
        arrays = [
            x for x in map(to_float_array, others) if x is not None and x.shape == center.shape
        ]
        spread = np.nan_to_num(abs(np.array([center, *arrays]) - center), posinf=0).max(axis=0)
        if not spread.any():  # nothing that it depends on could be perturbed
            return None
        return np.where(spread > 0, np.frexp(spread)[1], ZERO_EXPONENT).tolist()

    def measure_item(key: int | str) -> Any:
        return _measure_spread(expected[key], [get_item(other, (key,)) for other in others])

    if isinstance(expected, dict):
        return {key: measure_item(key) for key in expected}
    return list(map(measure_item, range(len(expected)))) if isinstance(expected, list) else None


def _map_floats(value: Any, function: Callable[[Any], Any]) -> Any:
    """Apply `function` to each float and float array inside built-in containers."""
    if isinstance(value, float | np.generic | np.ndarray):
        return function(value) if np.asarray(value).dtype.kind == "f" else value
    if type(value) in (list, tuple):
        return type(value)(_map_floats(item, function) for item in value)
    if type(value) is dict:
        return {key: _map_floats(item, function) for key, item in value.items()}
    if type(value) is SimpleNamespace:
        return SimpleNamespace(_map_floats(vars(value), function))
    return value


def _get_argument_magnitude(value: Any) -> float:
    is_numeric = isinstance(value, float | int | np.ndarray)
    return _get_magnitude(value if is_numeric else serialize_value(value))


def _get_magnitude(data: Any) -> float:
    """Return the largest finite absolute value in serialized `data`, or 0."""
    if isinstance(data, float | int):
        return float(abs(data)) if abs(data) <= sys.float_info.max else 0.0
    if isinstance(data, dict):
        return max(map(_get_magnitude, data.values()), default=0.0)
    if (array := to_float_array(data)) is not None:
        return float(abs(array).max(initial=0.0, where=np.isfinite(array)))
    return max(map(_get_magnitude, data), default=0.0) if isinstance(data, list) else 0.0
