"""Builtins, methods and NumPy functions, written in the subset that the translator accepts.

A call of one is translated like a call of the user's own helper. Each `assert` becomes a guard.
Tests of `ndim`, `None` and literal arguments are decided at translation.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

IMPLEMENTATIONS: dict[Any, Any] = {}
CONSUMERS: set[Any] = set()  # the functions that accept an iterator, such as a generator


def implements(*targets: Any, consumes: bool = False) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        IMPLEMENTATIONS.update(dict.fromkeys(targets, function))
        CONSUMERS.update([function] if consumes else [])
        return function

    return register


def has_class(value: Any, cls: type) -> bool:
    """May `value` have exactly the class `cls`? The translator answers from the inferred type."""
    return type(value) is cls


def sum_floats(values: Any) -> Any:
    """The translator calls `runtime.sum_pairwise` in its place."""
    return np.sum(values)


# Builtins


@implements(sum, consumes=True)
def sum_items(items: Any, /, start: Any = 0) -> Any:
    total, correction = start, 0.0
    for item in items:
        previous, total = total, total + item
        if has_class(total, float) and not has_class(total, np.float64):
            # Python compensates for rounding in a sum of its own floats.
            x, y, rounded = float(previous), float(item), float(total)
            correction += (x - rounded) + y if abs(x) >= abs(y) else (y - rounded) + x
    if has_class(total, float) and correction and math.isfinite(correction):
        return total + correction
    return total


@implements(math.prod, consumes=True)
def multiply_items(items: Any, /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


@implements(max, consumes=True)
def find_largest(first: Any, /, *others: Any, key: Any = None) -> Any:
    items = (first, *others) if others else first
    best = items[0]
    best_key = best if key is None else key(best)
    for i in range(1, len(items)):
        item_key = items[i] if key is None else key(items[i])
        if item_key > best_key:
            best, best_key = items[i], item_key
    return best


@implements(min, consumes=True)
def find_smallest(first: Any, /, *others: Any, key: Any = None) -> Any:
    items = (first, *others) if others else first
    best = items[0]
    best_key = best if key is None else key(best)
    for i in range(1, len(items)):
        item_key = items[i] if key is None else key(items[i])
        if item_key < best_key:
            best, best_key = items[i], item_key
    return best


@implements(any, consumes=True)
def has_true_item(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


@implements(all, consumes=True)
def has_only_true_items(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


@implements(set, consumes=True)
def collect_set(items: Any, /) -> Any:
    return {item for item in items}  # noqa: C416


@implements(sorted, consumes=True)
def sort_items(items: Any, /, *, reverse: bool = False) -> Any:
    """A stable insertion sort. Python sorts a long list, or one with NaN, itself."""
    result = list(items)
    assert len(result) <= 1000
    for end, item in enumerate(result):
        assert item == item
        i = end
        while i and (result[i - 1] < item if reverse else item < result[i - 1]):
            result[i] = result[i - 1]
            i -= 1
        result[i] = item
    return result


@implements(divmod)
def divide_with_remainder(a: Any, b: Any, /) -> Any:
    return a // b, a % b


@implements(math.isclose)
def are_close_floats(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    x, y = float(a), float(b)
    assert rel_tol >= 0
    assert abs_tol >= 0
    tolerance = max(rel_tol * abs(x), rel_tol * abs(y), abs_tol)
    return x == y or bool(math.isfinite(x) and math.isfinite(y) and abs(x - y) <= tolerance)


# Lists and dictionaries


def are_equal_items(a: Any, b: Any) -> bool:
    """Translates `a == b` for two tuples, and each comparison of `x in items`."""
    if has_class(a, tuple) and has_class(b, tuple):
        if len(a) != len(b):
            return False
        for i in range(len(a)):  # noqa: SIM110
            if not are_equal_items(a[i], b[i]):
                return False
        return True
    assert a == a  # A NaN in a container equals itself, if it is the same object.
    return bool(a == b)


def is_member(item: Any, items: Any) -> bool:
    for other in items:  # noqa: SIM110
        if are_equal_items(item, other):
            return True
    return False


def is_element(item: Any, array: Any) -> bool:
    for other in array:  # noqa: SIM110
        if other == item:
            return True
    return False


@implements(list.index)
def find_index(items: Any, item: Any, /) -> int:
    for i, other in enumerate(items):
        if are_equal_items(item, other):
            return i
    raise ValueError


@implements(list.count)
def count_equal_items(items: Any, item: Any, /) -> int:
    return sum(are_equal_items(item, other) for other in items)


@implements(list.extend, consumes=True)
def extend_list(items: Any, others: Any, /) -> None:
    for item in list(others):
        items.append(item)


@implements(list.insert)
def insert_item(items: Any, index: int, item: Any, /) -> None:
    tail = items[index:]
    items.append(item)
    items[-1 - len(tail)] = item
    for i, other in enumerate(tail):
        items[i - len(tail)] = other


@implements(list.reverse)
def reverse_list(items: Any, /) -> None:
    for i, item in enumerate(items[::-1]):
        items[i] = item


@implements(list.copy)
def copy_list(items: Any, /) -> Any:
    return items[:]


def concatenate_lists(first: Any, second: Any) -> Any:
    result = list(first)
    result.extend(second)
    return result


def repeat_list(items: Any, count: int) -> Any:
    return [item for _ in range(count) for item in items]


@implements(dict.get)
def get_value(dictionary: Any, key: Any, default: Any, /) -> Any:
    return dictionary[key] if key in dictionary else default  # noqa: SIM401


# Reductions of arrays


def _reduce(function: Any, a: Any, axis: Any, keepdims: bool) -> Any:
    """Apply `function`, which reduces a vector, along `axis` or to every element."""
    a = np.asarray(a)
    if a.ndim == 1:
        assert axis is None or axis == 0 or axis == -1
        return np.full(1, function(a)) if keepdims else function(a)
    if axis is None:
        return np.full((1, 1), function(a.flatten())) if keepdims else function(a.flatten())
    if axis == 1 or axis == -1:
        result = np.array([function(row) for row in a])
        return result[:, None] if keepdims else result
    assert axis == 0 or axis == -2
    result = np.array([function(column) for column in a.T])
    return result[None] if keepdims else result


def _register_reduction(function: Any, *targets: Any) -> None:
    def reduce(a: Any, /, axis: Any = None, *, keepdims: bool = False) -> Any:
        return _reduce(function, a, axis, keepdims)

    implements(*targets)(reduce)


def find_maximum(values: Any) -> Any:
    best = nan = values[0]
    for x in values:
        best = max(best, x)
        nan = x if x != x else nan
    return nan if nan != nan else best


def find_minimum(values: Any) -> Any:
    best = nan = values[0]
    for x in values:
        best = min(best, x)
        nan = x if x != x else nan
    return nan if nan != nan else best


def find_argmax(values: Any) -> Any:
    index, best = 0, values[0]
    for i, x in enumerate(values):
        if (best == best) & ((x > best) | (x != x)):  # The first NaN wins.
            index, best = i, x
    return np.int64(index)


def find_argmin(values: Any) -> Any:
    index, best = 0, values[0]
    for i, x in enumerate(values):
        if (best == best) & ((x < best) | (x != x)):  # The first NaN wins.
            index, best = i, x
    return np.int64(index)


def compute_sum(values: Any) -> Any:
    if has_class(values, np.float64):
        return sum_floats(values)
    total = np.int64(0)
    for x in values:
        total += x
    return total


def compute_product(values: Any) -> Any:
    total = np.float64(1) if has_class(values, np.float64) else np.int64(1)
    for x in values:
        total *= x
    return total


def compute_mean(values: Any) -> Any:
    return compute_sum(values) / len(values)


def compute_variance(values: Any) -> Any:
    deviations = values - compute_mean(values)
    return compute_mean(deviations * deviations)


def compute_deviation(values: Any) -> Any:
    return np.sqrt(compute_variance(values))


def count_nonzero(values: Any) -> Any:
    count = np.int64(0)
    for x in values:
        count += x != 0
    return count


def has_true_element(values: Any) -> Any:
    return np.bool_(has_true_item(values))


def has_only_true_elements(values: Any) -> Any:
    return np.bool_(has_only_true_items(values))


_register_reduction(find_maximum, np.max, np.amax, np.ndarray.max)
_register_reduction(find_minimum, np.min, np.amin, np.ndarray.min)
_register_reduction(find_argmax, np.argmax, np.ndarray.argmax)
_register_reduction(find_argmin, np.argmin, np.ndarray.argmin)
_register_reduction(compute_sum, np.sum, np.ndarray.sum)
_register_reduction(compute_product, np.prod, np.ndarray.prod)
_register_reduction(compute_mean, np.mean, np.ndarray.mean)
_register_reduction(compute_variance, np.var, np.ndarray.var)
_register_reduction(compute_deviation, np.std, np.ndarray.std)
_register_reduction(count_nonzero, np.count_nonzero)
_register_reduction(has_true_element, np.any, np.ndarray.any)
_register_reduction(has_only_true_elements, np.all, np.ndarray.all)


def _as_vector(a: Any) -> Any:
    a = np.asarray(a)
    return a if a.ndim == 1 else a.flatten()


@implements(np.logaddexp.reduce)
def compute_log_sum_exp(a: Any, /) -> Any:
    total = np.float64(a[0])
    for i in range(1, len(a)):
        total = np.logaddexp(total, a[i])
    return total


@implements(np.average)
def compute_average(a: Any, /, *, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a)
    a, weights = np.asarray(a, float), np.asarray(weights, float)
    assert a.shape == weights.shape
    assert weights.sum() != 0
    return (a * weights).sum() / weights.sum()


@implements(np.allclose)
def are_all_close(a: Any, b: Any, /, rtol: float = 1e-5, atol: float = 1e-8) -> bool:
    return bool(np.all(np.isclose(a, b, rtol, atol)))


# Other functions of arrays


@implements(np.isclose)
def are_close(a: Any, b: Any, /, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    x, y = np.multiply(a, 1.0), np.multiply(b, 1.0)
    return (abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y) | (x == y)


@implements(np.clip, np.ndarray.clip)
def clip_values(a: Any, lower: Any, upper: Any, /) -> Any:
    raised = a if lower is None else np.maximum(a, lower)
    assert lower is not None or upper is not None
    return raised if upper is None else np.minimum(raised, upper)


@implements(np.cumsum, np.ndarray.cumsum)
def accumulate_sums(a: Any, /) -> Any:
    result = _as_vector(a) * 1
    for i in range(1, len(result)):
        result[i] += result[i - 1]
    return result


@implements(np.cumprod, np.ndarray.cumprod)
def accumulate_products(a: Any, /) -> Any:
    result = _as_vector(a) * 1
    for i in range(1, len(result)):
        result[i] *= result[i - 1]
    return result


@implements(np.arange)
def create_sequence(*bounds: int) -> Any:
    steps = range(*bounds)
    result = np.empty(len(steps), int)
    for i, step in enumerate(steps):
        result[i] = step
    return result


@implements(np.eye, np.identity)
def create_identity(size: int, /) -> Any:
    result = np.zeros((size, size))
    for i in range(size):
        result[i, i] = 1
    return result


@implements(np.flatnonzero)
def find_flat_nonzero(a: Any, /) -> Any:
    return np.nonzero(_as_vector(a))[0]


@implements(np.flip)
def flip_array(a: Any, /) -> Any:
    a = np.asarray(a)
    return a[::-1] if a.ndim == 1 else a[::-1, ::-1]


@implements(np.concatenate)
def concatenate_vectors(parts: Any, /) -> Any:
    first, second = parts
    head, tail = np.asarray(first), np.asarray(second)
    dtype = np.maximum(head[:0], tail[:0]).dtype
    result = np.empty(len(head) + len(tail), dtype)
    result[: len(head)], result[len(head) :] = head, tail
    return result


@implements(np.append)
def append_values(a: Any, values: Any, /) -> Any:
    head = _as_vector(np.atleast_1d(a))
    return np.concatenate((head, _as_vector(np.atleast_1d(values))))


@implements(np.ndarray.tolist)
def convert_to_list(a: Any, /) -> Any:
    return [x.item() for x in a]


@implements(np.ndarray.fill)
def fill_elements(a: Any, value: Any, /) -> None:
    a[:] = a.dtype.type(value)
