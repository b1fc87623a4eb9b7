"""What generated code calls: its exceptions and clock, NumPy's summation and a set's order."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic, register_jitable

from rlcourse.core.arrays import Indices, Vector, allocate_padded

NOW, DEADLINE = 0, 1  # milliseconds: the clock, and the deadline of a call that begins now
_clock = allocate_padded((2,), np.int64)
_users: list[object] = []
_lock = threading.Lock()
_BLOCK_LENGTH = 128


class GuardFailure(Exception):
    """Machine code cannot go on as Python would. The arguments are as for RuleTimeout."""


class RuleTimeout(Exception):
    """One call took too long. The arguments are the reference's name and a location's index."""


@intrinsic  # type: ignore[untyped-decorator]
def read_clock(_: Any, index: Any) -> Any:
    """Load `_clock[index]` atomically, so that the compiler cannot move the load out of a loop."""

    def generate_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = context.get_constant(numba.uintp, _clock.ctypes.data)
        pointer = builder.inttoptr(address, context.get_value_type(numba.int64).as_pointer())
        return builder.load_atomic(builder.gep(pointer, arguments), "monotonic", 8)

    return numba.int64(numba.int64), generate_load


@contextlib.contextmanager
def run_clock(timeout_seconds: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the clock by some seconds.

    When the last user leaves, every deadline passes, so no thread stays in an endless loop.
    """
    timeout = int(1000 * timeout_seconds)

    def advance_clock(seconds: float) -> None:
        _clock[DEADLINE] = _clock[NOW] + int(1000 * seconds) + timeout
        _clock[NOW] += int(1000 * seconds)

    with _lock:
        if not _users:
            _clock[DEADLINE] = _clock[NOW] + timeout
        _users.append(advance_clock)
    try:
        yield advance_clock
    finally:
        with _lock:
            _users.remove(advance_clock)
            if not _users:
                _clock[NOW] = _clock[DEADLINE] + 1


@register_jitable(forceinline=True, _nrt=False)  # type: ignore[untyped-decorator]
def sum_pairwise(values: Vector) -> float:
    """Add floats in the order that `np.sum` does, which decides the last bits."""
    if len(values) > _BLOCK_LENGTH:
        return _sum_blocks(values)
    return _sum_block(values, 0, len(values))


@register_jitable(_nrt=False)  # type: ignore[untyped-decorator]
def _sum_block(values: Vector, start: int, count: int) -> float:
    a = b = c = d = e = f = g = h = 0.0
    end = start + count - count % 8
    for i in range(start, end, 8):
        a, b, c, d = a + values[i], b + values[i + 1], c + values[i + 2], d + values[i + 3]
        e, f, g, h = e + values[i + 4], f + values[i + 5], g + values[i + 6], h + values[i + 7]
    total = ((a + b) + (c + d)) + ((e + f) + (g + h))
    for i in range(end, start + count):
        total += values[i]
    return total


@register_jitable(_nrt=True)  # type: ignore[untyped-decorator]
def _sum_blocks(values: Vector) -> float:
    """Halve the range recursively. The stack is explicit, since Numba cannot cache recursion."""
    right_counts, left_sums = np.empty(64), np.empty(64)  # a count of 0 marks a finished left half
    start, count, depth = 0, len(values), 0
    while True:
        while count > _BLOCK_LENGTH:
            half = count // 16 * 8
            right_counts[depth], count, depth = count - half, half, depth + 1
        total = _sum_block(values, start, count)
        start += count
        while depth and not right_counts[depth - 1]:
            depth -= 1
            total = left_sums[depth] + total
        if not depth:
            return total
        count = int(right_counts[depth - 1])
        right_counts[depth - 1], left_sums[depth - 1] = 0, total


@register_jitable(_nrt=True)  # type: ignore[untyped-decorator]
def order_like_set(keys: list[Any]) -> list[Any]:
    """Return distinct `keys` in the order of a Python set to which they were added in turn.

    The order can change a sum's last bits. A test compares it with the running Python's.
    """
    slots = np.full(8, -1)
    for count in range(1, len(keys) + 1):
        _insert_key(slots, keys, count - 1)
        if 5 * count >= 3 * (len(slots) - 1):
            size = 8
            while size <= count * (2 if count > 50_000 else 4):
                size *= 2
            previous, slots = slots, np.full(size, -1)
            for index in previous:
                if index >= 0:
                    _insert_key(slots, keys, index)
    return [keys[index] for index in slots if index >= 0]


@register_jitable(_nrt=True)  # type: ignore[untyped-decorator]
def _insert_key(slots: Indices, keys: list[Any], index: int) -> None:
    perturbation, mask = np.uint64(hash(keys[index])), len(slots) - 1
    start = np.int64(perturbation) & mask
    while True:
        for slot in range(start, start + (10 if start + 9 <= mask else 1)):
            if slots[slot] < 0:
                slots[slot] = index
                return
        perturbation >>= np.uint64(5)
        start = (5 * start + 1 + np.int64(perturbation)) & mask
