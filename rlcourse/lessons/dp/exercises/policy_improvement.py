"""Lesson 3: policy improvement. Any best action is accepted."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rlcourse.checks.builders import wrap_mistakes
from rlcourse.checks.cases import Case, format_value
from rlcourse.checks.comparison import is_same_value
from rlcourse.checks.contracts import ContractExercise, describe_shape_error
from rlcourse.checks.exercise import Mistake
from rlcourse.checks.probe import Outcome
from rlcourse.core.arrays import Indices, Table, Vector
from rlcourse.core.models.policies import TIE
from rlcourse.dp import rules
from rlcourse.lessons.dp.exercises.backup_mistakes import (
    FINITE_MASK,
    ILLEGAL_ADVICE,
    NO_DISCOUNT,
    NO_NEXT_VALUE,
    RANKING_MISTAKES,
    Backup,
    compute_q,
)
from rlcourse.lessons.dp.exercises.cases import (
    DenseModel,
    Situation,
    build_restricted_model,
    build_two_state_model,
    describe_case,
    draw_model,
    draw_policy,
)
from rlcourse.lessons.mdps.exercises.cases import mask_illegal

Improvement = Callable[[Case, Indices, Vector], Indices]

TIE_ADVICE = "Change an action only if another is better by more than 1e-9."
# A policy reveals only the ranking of actions, so the last two each cover several mistakes.
_RANKED_BACKUP_MISTAKES = (
    *RANKING_MISTAKES,
    replace(NO_DISCOUNT, cause="does not discount, or discounts the reward too"),
    replace(NO_NEXT_VALUE, cause="ranks the actions by their next reward alone"),
)


def _duplicate_states(model: DenseModel) -> DenseModel:
    """Duplicate each state, and add to each action a tied one that leads to the duplicates."""
    P, R, legal = model
    block_diagonal = np.block([[P, 0 * P], [0 * P, P]])
    return DenseModel(
        np.tile(block_diagonal, (2, 1, 1)), np.tile(R, (2, 2, 2)), np.tile(legal, (2, 2))
    )


def generate_random_models(rng: np.random.Generator) -> Iterator[tuple[str, DenseModel, float]]:
    """Yield (situation, model, γ) for models drawn from `rng`."""
    for S, A, gamma in [(4, 3, 0.9), (5, 5, 0.6), (9, 4, 0.3), (10, 3, 0.95)]:
        yield Situation.ORDINARY, draw_model(rng, S, A, 5), gamma
    yield Situation.NEGATIVE_VALUES, draw_model(rng, 7, 3, -5), 0.7
    yield Situation.ILLEGAL_ACTIONS, draw_model(rng, 7, 3, -5, has_illegal=True), 0.8
    for gamma in (0.5, 0.9):
        yield Situation.TIES, _duplicate_states(draw_model(rng, 5, 2, 5)), gamma


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    def build_case(
        situation: str, model: DenseModel, policy: Any, V: Any, gamma: float = 0.5
    ) -> Case:
        tables = {"policy": np.array(policy), "V": np.array(V, dtype=float)}
        return Case(situation, **model._asdict(), **tables, gamma=gamma)

    yield build_case(Situation.ORDINARY, build_two_state_model(), [0, 0], [2, 6])
    for V in np.array([[10, 0], [6, 0], [20, 9], [-10, -14]]):
        yield build_case(Situation.ORDINARY, build_two_state_model(), [0, 0], V)
    yield build_case(Situation.NEGATIVE_VALUES, build_two_state_model((-8, -4)), [0, 1], [-6, -2])
    yield build_case(Situation.ILLEGAL_ACTIONS, build_restricted_model(), [1, 1], [-6, -2])
    single_state = DenseModel(
        np.ones((1, 4, 1)), np.array([[[0.0], [1], [3], [2]]]), np.ones((1, 4), bool)
    )
    yield build_case(Situation.ORDINARY, single_state, [0], [2])
    yield build_case(
        Situation.ILLEGAL_ACTIONS, single_state.mask_actions(np.eye(1, 4, dtype=bool)), [1], [2]
    )
    for policy in ([1, 0], [0, 1]):
        yield build_case(Situation.TIES, build_two_state_model(), policy, [8, 0])
    yield build_case(
        Situation.NEAR_TIES, build_two_state_model(), [0, 1], [8, 2e-9]
    )  # a gain of 5e-10
    for small_value in (1e-3, 2e-8):
        yield build_case(
            "when an action is only a little better",
            build_two_state_model(),
            [0, 1],
            [8, small_value],
        )
    yield build_case(Situation.LARGE_COSTS, build_restricted_model(1e4), [1, 1], [-6e4, -2e4])
    for situation, model, gamma in generate_random_models(rng):
        V = rng.normal(np.sign(model.R.sum()) * 12, 4, len(model.P))
        V = np.tile(V[: len(V) // 2], 2) if situation is Situation.TIES else V
        yield build_case(situation, model, draw_policy(rng, model.legal), V, gamma)


def describe_invalid_policy(c: Case, result: Any) -> str:
    """Describe why `result` is not one action per state of `c`, or return an empty string."""
    if error := describe_shape_error("result", result, c.policy.shape):
        return f"{error}\nA policy is one action for each state."
    for s, a in enumerate(result):
        if a not in range(c.legal.shape[1]):
            return f"result[{s}] = {format_value(a)} is not the number of an action"
    return ""


def describe_float_actions(result: Any) -> str:
    """Return an error message if `result` holds a non-integer, else an empty string."""
    if all(isinstance(a, int) for a in result):
        return ""
    return (
        f"The actions {format_value(result)} are right, but they are floats, which "
        "cannot index an array. "
        "np.zeros makes floats unless it is given dtype=int."
    )


def describe_illegal_action(c: Case, result: Any) -> str:
    """Describe the first action of `result` that is illegal in `c`, or return an empty string."""
    illegal_states = (s for s, a in enumerate(result) if not c.legal[s, int(a)])
    return next((f"result[{s}] = {result[s]} is illegal in state {s}" for s in illegal_states), "")


def _describe_non_greedy_action(c: Case, outcome: Outcome) -> str:
    if error := describe_invalid_policy(c, outcome["result"]) or describe_illegal_action(
        c, outcome["result"]
    ):
        return error
    for s, q in enumerate(mask_illegal(c.legal, compute_q(c, c.V))):
        best, a = np.flatnonzero(q >= q.max() - TIE).tolist(), outcome["result"][s]
        accepted = [c.policy[s]] if c.policy[s] in best else best
        if a not in accepted:
            return (
                f"In state {s} the actions are worth {format_value(q)}, and the current one is "
                f"{c.policy[s]}.\nexpected result[{s}] = {' or '.join(map(str, accepted))}, got {a}"
            )
    return describe_float_actions(outcome["result"])


def _select_best(Q: Table, policy: Indices, tolerance: float = TIE) -> Indices:
    """Return the best actions, keeping that of `policy` unless the gain exceeds `tolerance`."""
    return np.where(
        Q.max(axis=1) > Q[np.arange(len(Q)), policy] + tolerance, Q.argmax(axis=1), policy
    )


def build_improvement_step(backup: Backup = compute_q) -> Improvement:
    """Return an Improvement that computes Q with `backup` (default: the correct one)."""
    return lambda c, policy, V: _select_best(mask_illegal(c.legal, backup(c, V)), policy)


def build_selection_step(select: Callable[[Table, Indices], Any]) -> Improvement:
    """Return an Improvement that applies `select(Q, policy)` to the correct, masked Q."""
    return lambda c, policy, V: select(mask_illegal(c.legal, compute_q(c, V)), policy)


def _select_last_best(Q: Table, _: Indices) -> Indices:
    return Q.shape[1] - 1 - Q[:, ::-1].argmax(axis=1)


def _select_last_better(Q: Table, policy: Indices) -> Indices:
    better = Q[np.arange(len(Q)), policy, None] + TIE < Q
    return np.where(better.any(axis=1), _select_last_best(better.astype(float), policy), policy)


def _find_indices_among_legal(c: Case) -> Indices:
    improved = build_improvement_step()(c, c.policy, c.V)
    indices = c.legal.cumsum(axis=1)[np.arange(len(improved)), improved] - 1
    return np.where(improved == c.policy, improved, indices)


def _compare_with_v(c: Case) -> Indices:
    Q = mask_illegal(c.legal, compute_q(c, c.V))
    return np.where(Q.max(axis=1) > c.V + TIE, Q.argmax(axis=1), c.policy)


def select_other_best(Q: Table, policy: Indices) -> Indices:
    """Return a best action for each row of `Q`, other than that of `policy` if there is a tie."""
    return np.argmax(Q - TIE * np.eye(Q.shape[1])[policy], axis=1)


# Each `wrong` is an Improvement.
IMPROVEMENT_MISTAKES = [
    *wrap_mistakes(_RANKED_BACKUP_MISTAKES, build_improvement_step),
    Mistake(
        "chooses illegal actions",
        ILLEGAL_ADVICE,
        lambda c, policy, V: _select_best(compute_q(c, V), policy),
    ),
    Mistake(
        "takes the worst action",
        "R holds rewards, not costs: more is better.",
        build_improvement_step(lambda c, V: -compute_q(c, V)),
    ),
]


def _build_answer(improve: Improvement) -> Callable[[Case], Indices]:
    return lambda c: improve(c, c.policy, c.V)


def _has_same_policy(c: Case, wrong: Outcome, actual: Outcome) -> bool:
    return is_same_value(wrong["result"], actual["result"])


EXERCISES = (
    ContractExercise(
        reference=rules.improve_policy,
        cases=_generate_cases,
        describe=describe_case,
        breach=_describe_non_greedy_action,
        alike=_has_same_policy,
        mistakes=[
            *wrap_mistakes(IMPROVEMENT_MISTAKES, _build_answer),
            Mistake(
                "does not keep the current action when it ties for best",
                TIE_ADVICE,
                _build_answer(build_selection_step(lambda Q, _: Q.argmax(axis=1))),
                [
                    _build_answer(build_selection_step(_select_last_best)),
                    _build_answer(build_selection_step(select_other_best)),
                ],
            ),
            Mistake(
                "takes a rounding error for an improvement",
                TIE_ADVICE,
                _build_answer(build_selection_step(functools.partial(_select_best, tolerance=0))),
                [
                    _build_answer(
                        build_selection_step(functools.partial(_select_best, tolerance=1e-12))
                    )
                ],
            ),
            Mistake(
                "takes a small gain for a tie",
                f"{TIE_ADVICE} The tolerances that np.isclose has by default are wider.",
                _build_answer(
                    build_selection_step(functools.partial(_select_best, tolerance=1e-6))
                ),
                [
                    _build_answer(
                        build_selection_step(functools.partial(_select_best, tolerance=1e-3))
                    )
                ],
            ),
            Mistake(
                FINITE_MASK.cause,
                FINITE_MASK.advice,
                lambda c: _select_best(np.where(c.legal, compute_q(c, c.V), -999), c.policy),
            ),
            Mistake(
                "settles for a better action instead of the best one",
                "Compare each action with the best so far, not only with the current one.",
                _build_answer(build_selection_step(_select_last_better)),
            ),
            Mistake(
                "returns an action's place among the legal ones instead of its number",
                "Dropping the illegal entries renumbers the rest. Keep each row at full length.",
                _find_indices_among_legal,
            ),
            Mistake(
                "compares the best action with V(s)",
                "V need not be this policy's exact value. Compare with the current action's Q.",
                _compare_with_v,
            ),
            Mistake(
                "returns the best values instead of the best actions",
                "max says what the best action is worth, and argmax says which it is.",
                _build_answer(build_selection_step(lambda Q, _: Q.max(axis=1))),
            ),
            Mistake(
                "never changes an action",
                "Return the new actions, and check which way your comparison points.",
                lambda c: c.policy,
            ),
        ],
        hints=(
            "Work out every action's value from V. In each state, ask how much the best legal "
            "action would gain over the current one.",
            "gain(s) = max_a Q(s,a) − Q(s,π(s)), with the maximum over A(s). Switch to a best "
            "action only where the gain is above 1e-9.",
            "`np.where(legal, Q, -np.inf)` hides the illegal actions. "
            "`Q[np.arange(len(V)), policy]` picks one entry from each row.",
        ),
    ),
)
