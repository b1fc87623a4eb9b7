"""Lesson 2's causes and advice for incorrect Bellman backups."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rlcourse.checks.builders import wrap_mistakes
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Mistake
from rlcourse.core.arrays import Table, Vector
from rlcourse.lessons.mdps.exercises import wrong_backups
from rlcourse.lessons.mdps.exercises.cases import compute_q


def _keep_last_possible_term(c: Case, V: Vector) -> Table:
    last = len(V) - 1 - np.argmax(c.P[:, :, ::-1] > 0, axis=2, keepdims=True)
    return np.take_along_axis(c.P * wrong_backups.compute_targets(c, V), last, axis=2)[:, :, 0]


_ACCUMULATE_ADVICE = "Every next state contributes: add to the total, do not replace it."
# Each `wrong` maps a case and the next states' values to Q[s, a].
RANKING_MISTAKES = (
    Mistake(
        "does not discount",
        "The next state's value starts one step later, so it is multiplied by γ.",
        wrong_backups.omit_discount,
    ),
    Mistake(
        "discounts the reward too",
        "γ multiplies only the next state's value. The reward counts in full.",
        wrong_backups.discount_reward,
    ),
    Mistake(
        "leaves the reward out",
        "An action is worth its reward as well as the state that it leads to.",
        wrong_backups.omit_reward,
    ),
    Mistake(
        "adds up the rewards without their probabilities",
        "The reward depends on s′, so it belongs inside the bracket that P multiplies.",
        wrong_backups.sum_unweighted_rewards,
    ),
    Mistake(
        "takes a plain mean of the rewards",
        "Outcomes are not equally likely: weight each reward by its probability.",
        lambda c, V: c.R.mean(axis=2) + c.gamma * c.P @ V,
    ),
    Mistake(
        "adds up the outcomes without their probabilities",
        "An expectation weights each next state by P.",
        lambda c, V: wrong_backups.compute_targets(c, V).sum(axis=2),
    ),
    Mistake(
        "keeps only the last next state",
        _ACCUMULATE_ADVICE,
        wrong_backups.keep_last_term,
    ),
    Mistake(
        "keeps only the last possible next state", _ACCUMULATE_ADVICE, _keep_last_possible_term
    ),
    Mistake(
        "takes a maximum over the next states",
        "The agent does not choose the outcome. Chance does, so sum over s′.",
        wrong_backups.keep_largest_term,
    ),
    Mistake(
        "swaps s and s′ in P and R",
        "The order is [state, action, next state].",
        wrong_backups.swap_state_axes,
    ),
)
# Most of these give the same greedy policy, and the last gives the correct one.
_VALUE_MISTAKES = (
    Mistake(
        "looks ahead to the value of s instead of s′",
        "The value belongs to the next state, which is the last axis of P and R.",
        wrong_backups.use_current_value,
    ),
    Mistake(
        "takes a state whose value is 0 for a terminal one",
        "Any state may have the value 0. Its actions are looked ahead like all the others.",
        lambda c, V: np.where(V[:, None] == 0, 0, compute_q(c, V)),
    ),
    Mistake(
        "looks only at the reward",
        "Add the discounted value of the state that the action leads to.",
        wrong_backups.omit_next_value,
    ),
    Mistake(
        "weights only the reward by its probability",
        "P multiplies the whole bracket, the next state's value included.",
        wrong_backups.sum_unweighted_values,
    ),
    Mistake(
        "divides by the number of states",
        "The probabilities already sum to 1, so the weighted sum is the average.",
        wrong_backups.average_weighted_terms,
    ),
)


def build_backup_mistakes(
    get_next_values: Callable[[Case], Vector] = lambda c: c.V,
    postprocess: Callable[[Case, Table], Any] = lambda c, Q: Q,
) -> list[Mistake]:
    """Return every backup mistake as a mistake of an exercise that computes Q.

    `get_next_values(case)` is the backup's input (default: the case's V), and `postprocess(case,
    Q)` is the exercise's result (default: Q).
    """
    return wrap_mistakes(
        RANKING_MISTAKES + _VALUE_MISTAKES,
        lambda backup: lambda c: postprocess(c, backup(c, get_next_values(c))),
    )
