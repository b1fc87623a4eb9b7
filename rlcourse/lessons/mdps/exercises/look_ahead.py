"""Lesson 2: one step of look-ahead, from V and from Q."""

from collections.abc import Callable

import numpy as np

from rlcourse.checks.builders import Formula, restrict_cases
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.core.arrays import Table, Vector
from rlcourse.dp.rules import q_from_v
from rlcourse.lessons.mdps.exercises.backup_mistakes import build_backup_mistakes
from rlcourse.lessons.mdps.exercises.cases import (
    compute_expected_rewards,
    compute_q,
    describe_case,
    generate_mdp_cases,
    mask_illegal,
)
from rlcourse.mdps.rules import q_backup

POLICY_WEIGHT_ADVICE = "Weight each action by the policy's probability of taking it."


def build_modal_policy(c: Case) -> Table:
    """Return the one-hot policy that takes the most probable action of `c.pi` in each state."""
    return np.eye(c.pi.shape[1])[c.pi.argmax(axis=1)]


def _compute_policy_values(c: Case) -> Vector:
    return np.sum(c.pi * c.Q, axis=1)


def _build_next_value_mistake(
    cause: str, advice: str, get_next_values: Callable[[Case], Vector]
) -> Mistake:
    return Mistake(cause, advice, lambda c: compute_q(c, get_next_values(c)))


def _update_q_in_place(c: Case) -> Table:
    Q = c.Q.copy()
    for s, a in np.ndindex(Q.shape):
        Q[s, a] = c.P[s, a] @ (c.R[s, a] + c.gamma * np.sum(c.pi * Q, axis=1))
    return Q


_BACKUP_MISTAKES = (
    _build_next_value_mistake(
        "takes the best next action instead of the policy's average",
        f"That is the equation for Q*. {POLICY_WEIGHT_ADVICE}",
        lambda c: c.Q.max(axis=1),
    ),
    _build_next_value_mistake(
        "takes a plain mean of the next actions", POLICY_WEIGHT_ADVICE, lambda c: c.Q.mean(axis=1)
    ),
    _build_next_value_mistake(
        "adds up the next actions without π", POLICY_WEIGHT_ADVICE, lambda c: c.Q.sum(axis=1)
    ),
    _build_next_value_mistake(
        "divides by the number of actions",
        "The policy's probabilities already sum to 1, so the weighted sum is the average.",
        lambda c: np.mean(c.pi * c.Q, axis=1),
    ),
    _build_next_value_mistake(
        "follows only the policy's likeliest action",
        f"A policy may be stochastic. {POLICY_WEIGHT_ADVICE}",
        lambda c: np.sum(build_modal_policy(c) * c.Q, axis=1),
    ),
    _build_next_value_mistake(
        "discounts twice",
        "The inner sum has no γ of its own, and the look-ahead supplies one.",
        lambda c: c.gamma * _compute_policy_values(c),
    ),
    Mistake(
        "adds the backup to the old entry",
        "The old Q is read only in the next state. Start the new table from zeros, not a copy.",
        lambda c: c.Q + compute_q(c, _compute_policy_values(c)),
    ),
    Mistake(
        "keeps the old entry of an illegal action",
        "The old table may hold anything there, but the sum over s′ comes out as 0.",
        lambda c: np.where(c.P.any(axis=2), compute_q(c, _compute_policy_values(c)), c.Q),
    ),
    Mistake(
        "skips the actions that the policy never takes",
        "In Q(s,a) the first action is given, so it has a value even if π(s,a) is 0.",
        lambda c: (c.pi > 0) * compute_q(c, _compute_policy_values(c)),
    ),
    Mistake(
        "uses the policy of s instead of s′",
        "The next action is chosen in the next state, so both π and Q are read there.",
        lambda c: (
            compute_expected_rewards(c) + c.gamma * np.einsum("sat,sb,tb->sa", c.P, c.pi, c.Q)
        ),
    ),
    Mistake(
        "repeats the first action in the next state",
        "a is only the first action. The next one, a′, is drawn from the policy.",
        lambda c: compute_expected_rewards(c) + c.gamma * np.einsum("sat,ta->sa", c.P, c.Q),
    ),
    Mistake(
        "weights the first action by π too",
        "In Q(s,a) the first action is given. The policy takes over only in the next state.",
        lambda c: c.pi * compute_q(c, _compute_policy_values(c)),
    ),
    Mistake(
        "reads entries that it has already replaced",
        "Work out every new entry from the Q that was passed in.",
        _update_q_in_place,
    ),
)


def _build_axis_sum(axis: int | None) -> Formula:
    return lambda c: np.sum(c.P * (c.R + c.gamma * c.V), axis=axis)


_AXIS_ADVICE = "The sum is over s′ alone, the last axis, and leaves a table [s, a]."
EXERCISES = (
    Exercise(
        reference=q_from_v,
        cases=restrict_cases(q_from_v, generate_mdp_cases),
        describe=describe_case,
        mistakes=[
            *build_backup_mistakes(),
            Mistake("sums over the first state", _AXIS_ADVICE, _build_axis_sum(0)),
            Mistake("sums over the actions", _AXIS_ADVICE, _build_axis_sum(1)),
            Mistake("sums over every axis", _AXIS_ADVICE, _build_axis_sum(None)),
            Mistake("does not sum over s′", _AXIS_ADVICE, lambda c: c.P * (c.R + c.gamma * c.V)),
            Mistake(
                "gives an illegal action the value −∞",
                "No maximum is taken here, so leave that entry as the sum makes it: 0.",
                lambda c: mask_illegal(c.P.any(axis=2), compute_q(c, c.V)),
            ),
            Mistake(
                "returns Q transposed",
                "Q has a row per state and a column per action.",
                lambda c: compute_q(c, c.V).T,
            ),
            Mistake(
                "returns only the best action's value",
                "Keep the value of every action: the result is a table [s, a].",
                lambda c: compute_q(c, c.V).max(axis=1),
            ),
            Mistake(
                "carries its total over from one action to the next",
                "Start the sum afresh for each state and action.",
                lambda c: compute_q(c, c.V).cumsum(axis=1),
            ),
        ],
        hints=(
            "Each outcome of an action is worth its reward plus the discounted value of its next "
            "state. Average these, each with its probability.",
            "Q[s, a] is the sum over s′ of P[s, a, s′] × (R[s, a, s′] + γ V[s′]).",
            "Three nested loops will do. Or let `V` broadcast along the last axis of `R`, and sum "
            "with `axis=2`.",
        ),
    ),
    Exercise(
        reference=q_backup,
        cases=restrict_cases(q_backup, generate_mdp_cases),
        describe=describe_case,
        mistakes=[*_BACKUP_MISTAKES, *build_backup_mistakes(_compute_policy_values)],
        hints=(
            "The inner sum does not depend on s or a. What does it say about the state s′?",
            "First V(s′) = Σ_a′ π(s′,a′) Q(s′,a′) for every state. The rest is Q from V.",
            "`pi` and `Q` have the same shape, so they multiply entry by entry, and `axis=1` sums "
            "over the actions.",
        ),
    ),
)
