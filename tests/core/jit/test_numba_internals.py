"""The parts of Numba without a stability guarantee. Run these before raising its version bound."""

import numba
import numpy as np
import pytest
from numba.core.errors import NumbaError

from rlcourse.core.jit.compiler import compile_loop
from rlcourse.core.jit.kernel import mark_allocating
from rlcourse.core.jit.translation import runtime


def build_allocating_function():
    return lambda length: len(np.empty(length))


def test_only_a_marked_helper_may_allocate(monkeypatch):
    """`_nrt=False` must turn reference counting off, and `_nrt=True` on again in a callee."""
    monkeypatch.setattr(numba.core.dispatcher.Dispatcher, "enable_caching", lambda _: None)
    with pytest.raises(NumbaError):
        compile_loop(build_allocating_function())(3)
    assert compile_loop(mark_allocating(build_allocating_function()))(3) == 3


def test_the_clock_intrinsic_reads_the_current_value():
    read_clock = numba.njit(lambda index: runtime.read_clock(index))
    with runtime.run_clock(timeout_seconds=2) as advance_clock:
        start = read_clock(runtime.NOW)
        advance_clock(0.5)
        assert read_clock(runtime.NOW) == start + 500
        assert read_clock(runtime.DEADLINE) == start + 2500
