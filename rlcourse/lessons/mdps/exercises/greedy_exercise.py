"""Check an answer that selects an action in each state, with any tie-breaking."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlcourse.checks.cases import Case, format_value
from rlcourse.checks.comparison import is_close_at_unit_scale
from rlcourse.checks.exercise import Exercise, Fault
from rlcourse.checks.probe import Outcome
from rlcourse.core.arrays import Indices, Mask, Table
from rlcourse.lessons.mdps.exercises.cases import compute_legal_q
from rlcourse.mdps.rules import greedy_policy

TIE_TOLERANCE = 1e-5  # wide enough for single precision


@dataclass(frozen=True)
class GreedySelector:
    """An incorrect policy that is greedy for `scores(case)`, a table [s, a]."""

    scores: Callable[[Case], Table]

    def __call__(self, c: Case) -> Indices:
        return self.scores(c).argmax(axis=1)

    def count_best_actions(self, c: Case) -> int:
        """Return the number of highest-scoring actions in case `c`, summed over states."""
        scores = self.scores(c)
        return int(np.sum(scores >= scores.max(axis=1, keepdims=True) - TIE_TOLERANCE))

    def matches(self, c: Case, outcome: Outcome) -> bool:
        """Return whether `outcome` has a highest-scoring action in every state of case `c`."""
        return bool(_is_best(self.scores(c), outcome["result"]).all())


class GreedyExercise(Exercise):
    """An exercise whose result is one action per state. Any best action is accepted."""

    def fault(self, cases: Sequence[Case], outcomes: Sequence[Outcome]) -> Fault | None:
        canonical = list(map(_normalize_ties, cases, outcomes, strict=False))
        fault = super().fault(cases, canonical)
        if fault is None:
            return None
        first_index = fault.failed[0]
        fault = replace(
            fault,
            evidence=_describe_suboptimal_action(cases[first_index], outcomes[first_index])
            or fault.evidence,
        )
        diagnosis = self._find_known_mistake(cases, outcomes, [is_close_at_unit_scale] * len(cases))
        diagnosis = diagnosis or self._find_greedy_mistake(cases, outcomes)
        return replace(fault, cause=diagnosis[0], advice=diagnosis[1]) if diagnosis else fault

    def _find_greedy_mistake(
        self, cases: Sequence[Case], outcomes: Sequence[Outcome]
    ) -> tuple[str, str] | None:
        """Return the cause and advice of the mistake that matches under any tie-breaking.

        Tied scores match any result, so the matching mistake with the fewest ties is chosen.
        """
        candidates = [
            (sum(map(mistake.wrong.count_best_actions, cases)), mistake.cause, mistake.advice)
            for mistake in self.mistakes
            if isinstance(mistake.wrong, GreedySelector)
            and all(map(mistake.wrong.matches, cases, outcomes, strict=False))
        ]
        return min(candidates)[1:] if candidates else None


def _parse_actions(result: Any, S: int, A: int) -> Indices | None:
    """Return `result` as an array of `S` actions below `A`, or None if it is not one."""
    is_policy = isinstance(result, list) and len(result) == S and all(a in range(A) for a in result)
    return np.array(result, dtype=np.int64) if is_policy else None


def _is_best(scores: Table, result: Any) -> Mask:
    """Return a mask of the states in which `result` has an action with the highest score."""
    actions = _parse_actions(result, *scores.shape)
    if actions is None:
        return np.zeros(len(scores), dtype=bool)
    return scores[range(len(scores)), actions] >= scores.max(axis=1) - TIE_TOLERANCE


def _normalize_ties(c: Case, outcome: Outcome) -> Outcome:
    """Return `outcome` with each best action replaced by the reference's action."""
    best = _is_best(compute_legal_q(c), outcome["result"])
    if not best.any():
        return outcome
    actions = np.where(best, greedy_policy(**c.arguments), outcome["result"])
    return outcome | {"result": actions.tolist()}


def _describe_suboptimal_action(c: Case, outcome: Outcome) -> str:
    """Describe the first action that is not a best one, or return an empty string."""
    Q, actions = compute_legal_q(c), _parse_actions(outcome["result"], *c.legal.shape)
    best = _is_best(Q, outcome["result"])
    if actions is None or best.all():
        return ""
    s = best.argmin()
    chosen = (
        f"worth {format_value(Q[s, actions[s]])}" if c.legal[s, actions[s]] else "which is illegal"
    )
    better = f"action {Q[s].argmax()} is worth {format_value(Q[s].max())}"
    return f"in state {s} it takes action {actions[s]}, {chosen}; {better}"
