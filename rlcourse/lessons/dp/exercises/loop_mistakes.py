"""Lesson 3: correct and incorrect implementations of a loop of sweeps."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np

from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Mistake
from rlcourse.core.arrays import Table, Vector
from rlcourse.lessons.dp.exercises.backup_mistakes import (
    AVERAGE_MISTAKES,
    BACKUP_MISTAKES,
    FINITE_MASK,
    MAXIMUM_MISTAKES,
    NO_NEXT_VALUE,
    NO_REWARD,
    Backup,
    Reduction,
    average_actions,
    compute_q,
    maximize_actions,
)


class SweepOrder(Enum):
    SYNCHRONOUS = auto()  # two arrays
    ASCENDING = auto()  # in place, from state 0
    DESCENDING = auto()  # in place, from the last state


@dataclass(frozen=True)
class SweepLoop:
    """A configurable implementation of policy evaluation or value iteration.

    The defaults are correct; a mistake overrides some of them.
    """

    reduce_actions: Reduction
    backup: Backup = compute_q
    order: SweepOrder = SweepOrder.ASCENDING
    measure: Callable[[Vector, float], Any] = lambda change, last_delta: abs(change).max()
    should_stop: Callable[[Any, Any], Any] = lambda delta, theta: delta < theta
    # If set, `has_converged(new, old, theta)` replaces `should_stop`.
    has_converged: Callable[[Vector, Vector, float], Any] | None = None
    returns_previous: bool = False
    dtype: type = float

    def sweep(self, c: Case, old: Vector) -> Vector:
        """Return the values after one sweep of case `c` from `old`, which is not modified."""
        if self.order is SweepOrder.SYNCHRONOUS:
            return self.reduce_actions(c, self.backup(c, old))
        V = old.copy()
        for s in range(len(V))[:: 1 if self.order is SweepOrder.ASCENDING else -1]:
            V[s] = self.reduce_actions(c, self.backup(c, V))[s]
        return V

    def __call__(self, c: Case) -> Vector:
        V: Vector = _get_initial_values(c).astype(self.dtype, copy=False)
        delta = 0.0
        while True:
            old = V.copy()
            V[:] = self.sweep(c, old)
            delta = self.measure(V - old, delta)
            if (
                self.has_converged(V, old, c.theta)
                if self.has_converged
                else self.should_stop(delta, c.theta)
            ):
                return old if self.returns_previous else V


def _get_initial_values(c: Case) -> Vector:
    return c.arguments.get("V", np.zeros(len(c.P)))


EVALUATION_LOOP = SweepLoop(average_actions)
ITERATION_LOOP = SweepLoop(maximize_actions, order=SweepOrder.SYNCHRONOUS)
PREVIOUS_VALUES_LOOP = replace(ITERATION_LOOP, returns_previous=True)


def _build_no_sweep_mistake(cause: str, advice: str) -> Mistake:
    def skip_sweeps(first_delta: float, c: Case) -> Vector:
        _ = first_delta < c.theta  # the instrumented theta records this comparison
        return _get_initial_values(c)

    first, other = (functools.partial(skip_sweeps, delta) for delta in (0.0, np.inf))
    return Mistake(cause, advice, first, [other])


def _build_loop_mistakes(*loops: SweepLoop) -> list[Mistake]:
    """Return the mistakes common to both exercises, with a variant for each of `loops`."""

    no_previous = {"returns_previous": False}  # after one sweep, the previous V is the initial V

    def build_mistake(cause: str, advice: str, *overrides: dict[str, Any]) -> Mistake:
        first, *others = dict.fromkeys(
            replace(loop, **override) for override in overrides for loop in loops
        )
        return Mistake(cause, advice, first, others)

    def build_delta_mistake(
        cause: str, advice: str, *measures: Callable[[Vector, float], Any]
    ) -> Mistake:
        return build_mistake(cause, advice, *({"measure": measure} for measure in measures))

    is_evaluation = loops[0] is EVALUATION_LOOP
    reductions = AVERAGE_MISTAKES if is_evaluation else MAXIMUM_MISTAKES
    # From V = 0 these two are indistinguishable from no sweep at all, and from Δ = 0.
    excluded = () if is_evaluation else (NO_REWARD, NO_NEXT_VALUE)
    backups = [m for m in BACKUP_MISTAKES if m not in excluded]
    return [
        *(build_mistake(m.cause, m.advice, {"backup": m.wrong}) for m in backups),
        *(build_mistake(m.cause, m.advice, {"reduce_actions": m.wrong}) for m in reductions),
        build_delta_mistake(
            "never resets Δ",
            "Δ is the largest change in one sweep, so it starts from 0 in every sweep.",
            lambda change, last_delta: max(last_delta, abs(change).max()),
            lambda change, last_delta: last_delta + abs(change).sum(),
        ),
        build_delta_mistake(
            "overlooks values that fall",
            "A change counts in either direction: take its absolute value before the maximum.",
            lambda change, _: change.max(),
            lambda change, _: abs(change.max()),
        ),
        build_delta_mistake(
            "overlooks values that rise",
            "A change counts in either direction: take its absolute value before the maximum.",
            lambda change, _: -change.min(),
            lambda change, _: abs(change.min()),
        ),
        build_delta_mistake(
            "measures only the last state's change",
            "Δ is the largest change of any state, so keep a running maximum within the sweep.",
            lambda change, _: abs(change[-1]),
        ),
        build_delta_mistake(
            "stops as soon as any one state has settled",
            "Every state must have settled: Δ is the largest change, not the smallest.",
            lambda change, _: abs(change).min(),
        ),
        build_delta_mistake(
            "measures the mean change",
            "Many settled states can hide one that is still moving. Δ is the largest change.",
            lambda change, _: abs(change).mean(),
        ),
        build_delta_mistake(
            "lets rises and falls cancel",
            "Take each change's absolute value first. Δ is the largest of those.",
            lambda change, _: abs(change.sum()),
            lambda change, _: abs(change.mean()),
        ),
        build_mistake(
            "finds Δ = 0 while the values are still moving",
            "Measure each change against the value from before the backup: `old = V` is no copy. "
            "Check too that the backup reads V.",
            {"measure": lambda change, _: 0.0} | no_previous,
        ),
        build_mistake(
            "stops while Δ is still above theta",
            "Go on while the changes are large. Check which way the comparison points, and that "
            "nothing else leaves the loop.",
            {"should_stop": lambda delta, theta: delta > theta} | no_previous,
        ),
        build_mistake(
            "makes only one sweep",
            "Repeat whole sweeps until one of them changes no state by theta.",
            {"should_stop": lambda delta, theta: True} | no_previous,
        ),
        build_mistake(
            "has a tolerance of its own",
            "Compare Δ with the argument theta, not with a fixed number or a global.",
            *({"should_stop": lambda delta, _, k=k: delta < 10.0**-k} for k in (6, 8, 4, 3, 10)),
        ),
        build_mistake(
            "stops on np.allclose, which has a relative tolerance",
            "That lets a large value change by more than theta. Compare the largest absolute "
            "change with theta.",
            {"has_converged": lambda new, old, theta: np.allclose(new, old, atol=theta)},
            {"has_converged": lambda new, old, theta: np.allclose(new, old, rtol=theta)},
            {"has_converged": lambda new, old, theta: np.allclose(new, old, theta, theta)},
            {"has_converged": lambda new, old, _: np.allclose(new, old)},
        ),
    ]


def _evaluate_from_zero(c: Case) -> Vector:
    c.V[:] = 0
    return EVALUATION_LOOP(c)


def _omit_self_transition(c: Case, V: Vector) -> Table:
    """Return the backup in which each state reads its own value as 0."""
    return compute_q(c, V) - c.gamma * np.einsum("sas,s->sa", c.P, V)


def _accumulate_into_v(c: Case, by_action: bool = False) -> Vector:
    """Zero V[s], then add one term to it per action if `by_action`, else per transition."""
    while True:
        old = c.V.copy()
        for s in range(len(old)):
            c.V[s] = 0
            terms = enumerate([slice(None)] * len(c.P[s])) if by_action else np.argwhere(c.P[s])
            for a, n in terms:
                c.V[s] += c.pi[s, a] * np.sum(c.P[s, a, n] * (c.R[s, a, n] + c.gamma * c.V[n]))
        if abs(c.V - old).max() < c.theta:
            return np.asarray(c.V)


def _iterate_with_aliased_arrays(c: Case) -> Vector:
    first = ITERATION_LOOP.sweep(c, _get_initial_values(c))
    _ = abs(first).max() < c.theta, c.theta > 0.0
    return replace(ITERATION_LOOP, order=SweepOrder.ASCENDING).sweep(c, first)


EVALUATION_MISTAKES = [
    *_build_loop_mistakes(EVALUATION_LOOP),
    _build_no_sweep_mistake(
        "never enters its loop",
        "The loop's condition is false before the first sweep. Test Δ after a sweep.",
    ),
    Mistake(
        "throws away the V that it was given",
        "The caller has chosen the first guess. Do not set it to 0.",
        _evaluate_from_zero,
    ),
    Mistake(
        "clears V[s] before the backup has read it",
        "A state can lead to itself. Add up in a separate variable, and then store it.",
        replace(EVALUATION_LOOP, backup=_omit_self_transition),
        [_accumulate_into_v, functools.partial(_accumulate_into_v, by_action=True)],
    ),
    Mistake(
        "sweeps with two arrays",
        "Write each new value into V at once, so that the states after it can use it.",
        replace(EVALUATION_LOOP, order=SweepOrder.SYNCHRONOUS),
    ),
    Mistake(
        "sweeps from the last state to the first",
        "That converges too, but this exercise asks for the order 0, 1, 2, …",
        replace(EVALUATION_LOOP, order=SweepOrder.DESCENDING),
    ),
]

ITERATION_MISTAKES = [
    *_build_loop_mistakes(
        ITERATION_LOOP, replace(ITERATION_LOOP, order=SweepOrder.ASCENDING), PREVIOUS_VALUES_LOOP
    ),
    Mistake(
        FINITE_MASK.cause,
        FINITE_MASK.advice,
        replace(ITERATION_LOOP, reduce_actions=FINITE_MASK.wrong),
        [replace(ITERATION_LOOP, reduce_actions=FINITE_MASK.wrong, order=SweepOrder.ASCENDING)],
    ),
    Mistake(
        "keeps its values in an array of integers",
        "Such an array cuts off every fraction that is stored in it. Start from floats.",
        replace(ITERATION_LOOP, dtype=int),
        [replace(ITERATION_LOOP, dtype=int, order=SweepOrder.ASCENDING)],
    ),
    _build_no_sweep_mistake(
        "leaves every value at 0",
        "Either the loop's condition is false before the first sweep, or the backup "
        "leaves the reward out.",
    ),
    Mistake(
        "uses one array as both the old and the new values from the second sweep on",
        "After `V = new` both names mean one array. Make a fresh one for each sweep.",
        _iterate_with_aliased_arrays,
    ),
]
