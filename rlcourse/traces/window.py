"""Restrict a trace rule to the states whose traces are not negligible.

A rule such as `e *= γλ; V += α δ e` touches its whole table at every step. So in a large problem
a rule that `jit.locality` has proved local gets a small table instead: a window on the states
visited lately, each in a slot of its own. A state leaves the window, and takes its value back to
the real table, once no step can change that value by even its last bit.

That needs a bound on α δ. Slot 0 is a sentinel with value 0 and trace 1, which measures α δ at
each step. With no bound, the window holds the whole table, with state s in slot s.
"""

import math
from typing import NamedTuple

from rlcourse.core.arrays import Floats, Indices, Table
from rlcourse.core.models.sampling import as_unsigned_index

FULL_TABLE_STATE_LIMIT = 100  # states; up to this many, the rule always gets the whole table
NEGLIGIBLE_FRACTION = 2.0**-55  # adding this fraction of a float to it changes nothing


class WindowOverflow(Exception):
    """A step has exceeded the bound, or the window is full. The whole table is needed."""


class Window(NamedTuple):
    table: Table  # these three have a row for each state or slot, even if the row is one number
    values: Table
    traces: Table
    slots: Indices  # each state's slot + 1, or 0
    states: Indices  # each slot's state
    sizes: Indices  # the slots in use, and the count above which negligible ones are evicted
    step_bound: float  # on |α δ|, or infinity
    first_slot: int  # 1 if there is a sentinel, and otherwise 0


def open_window(tables: Floats, trace_indices: Indices, step_bound: float) -> Window:
    """Return an empty window, or one with every state if `step_bound` is infinite.

    `tables` are the estimates, the window's values and its traces. `trace_indices` must be zeros.
    """
    S, first_slot = tables.shape[1], int(step_bound < math.inf)
    rows = tables.reshape(3, S, tables.size // (3 * S))
    indices = trace_indices[:S], trace_indices[S : 2 * S], trace_indices[2 * S :]
    window = Window(rows[0], rows[1], rows[2], *indices, step_bound, first_slot)
    window.sizes[0], window.sizes[1] = first_slot, FULL_TABLE_STATE_LIMIT
    for a in range(rows.shape[2]):
        window.values[0, a], window.traces[0, a] = 0, 1
    for s in range(0 if first_slot else S):
        acquire_slot(window, s)
    return window


def acquire_slot(window: Window, s: int) -> int:
    """Return the slot of state `s`, after adding it to `window` with trace 0 if it is absent."""
    if not window.slots[s]:
        i = window.sizes[0]
        if i == len(window.values):
            raise WindowOverflow
        for a in range(window.table.shape[1]):
            window.values[i, a], window.traces[i, a] = window.table[s, a], 0
        window.slots[s], window.states[i], window.sizes[0] = i + 1, s, i + 1
    return as_unsigned_index(window.slots[s] - 1)


def prune_window(window: Window) -> None:
    """Check the last step against the bound, and evict negligible states. Slots may change."""
    if window.first_slot:
        for a in range(window.table.shape[1]):
            if not (
                abs(window.values[0, a]) <= window.step_bound and abs(window.traces[0, a]) <= 1
            ):
                raise WindowOverflow
            window.values[0, a], window.traces[0, a] = 0, 1
        if window.sizes[0] > window.sizes[1]:
            flush_window(window, True)
            window.sizes[1] = window.sizes[0] + window.sizes[0] // 4 + 8


def flush_window(window: Window, keeps_active: bool) -> None:
    """Write every value back to the table. With `keeps_active`, keep states whose traces matter."""
    kept_count = window.first_slot
    for i in range(window.first_slot, window.sizes[0]):
        s, is_active = window.states[i], False
        for a in range(window.table.shape[1]):
            value, trace = window.values[i, a], window.traces[i, a]
            window.table[s, a] = window.values[kept_count, a] = value
            window.traces[kept_count, a] = trace
            if keeps_active:
                is_active |= abs(trace) > NEGLIGIBLE_FRACTION
                is_active |= abs(trace) * window.step_bound > NEGLIGIBLE_FRACTION * abs(value)
        window.slots[s], window.states[kept_count] = (kept_count + 1) * is_active, s
        kept_count += is_active
    window.sizes[0] = kept_count
