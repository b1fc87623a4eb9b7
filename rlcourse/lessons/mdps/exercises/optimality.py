"""Lesson 2: test values for optimality, and act greedily on them."""

from collections.abc import Callable, Iterator

import numpy as np

from rlcourse.checks.builders import restrict_cases, wrap_mistakes
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.core.arrays import Table, Vector
from rlcourse.lessons.mdps.exercises.backup_mistakes import RANKING_MISTAKES, build_backup_mistakes
from rlcourse.lessons.mdps.exercises.cases import (
    compute_expected_rewards,
    compute_legal_q,
    compute_q,
    copy_case,
    describe_case,
    draw_case,
    generate_mdp_cases,
    mask_illegal,
)
from rlcourse.lessons.mdps.exercises.greedy_exercise import GreedyExercise, GreedySelector
from rlcourse.mdps.rules import greedy_policy, optimality_residual


def _compute_unmasked_q(c: Case) -> Table:
    return compute_q(c, c.V)


def _compute_residual(c: Case) -> Vector:
    return compute_legal_q(c).max(axis=1) - c.V


def _mask_zero_values(c: Case) -> Table:
    return mask_illegal(_compute_unmasked_q(c) != 0, _compute_unmasked_q(c))


def _mask_illegal_except_first(c: Case) -> Table:
    return mask_illegal(c.legal | (np.arange(c.legal.shape[1]) == 0), _compute_unmasked_q(c))


def _generate_residual_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield the shared cases, then cases in which incorrect masking admits an illegal action."""
    robot, *others = generate_mdp_cases(rng)
    yield from (robot, *others)
    yield copy_case(
        robot, "when every legal action is worth under −10,000", V=np.array([-5e4, -2e4])
    )
    for situation, rewards in (
        (
            "when the best legal action is worth exactly 0",
            [[np.nan, -1.0, 0.0], [-2.0, 0.0, np.nan]],
        ),
        ("when a state has only one legal action", [[np.nan, -4.0, np.nan], [1.0, 3.0, 2.0]]),
    ):
        legal = ~np.isnan(rewards)
        P = legal[:, :, None] * np.array([0.5, 0.5])
        R = np.nan_to_num(rewards)[:, :, None] * np.ones(2)
        yield copy_case(robot, situation, P=P, R=R, legal=legal, V=np.array([2.0, -2.0]), gamma=0.5)


_INCLUDES_ILLEGAL = (
    "includes illegal actions",
    "An illegal action comes out as 0, even if multiplied by `legal`, and 0 beats any negative "
    "value. Keep it out of the maximum.",
)
_STARTS_AT_ZERO = "starts its search for the best at 0", "Every action may be worth less than 0."
_STARTS_AT_FIRST_ACTION = (
    "starts its search for the best from action 0, legal or not",
    "Action 0 may be illegal, and then its 0 beats any negative value.",
)
_MASKS_BY_VALUE = (
    "takes every action that is worth 0 for illegal",
    "A legal action can be worth exactly 0. Ask `legal` which ones are allowed.",
)
_INVERTS_MASK = (
    "hides the legal actions instead of the illegal ones",
    "True in `legal` means allowed.",
)
_TAKES_WORST = "takes the worst action", "The agent wants the highest value."
_PER_STATE_ADVICE = "The result has one entry per state, with its sign."
_RESIDUAL_MISTAKES = (
    Mistake(*_INCLUDES_ILLEGAL, lambda c: _compute_unmasked_q(c).max(axis=1) - c.V),
    Mistake(*_STARTS_AT_ZERO, lambda c: compute_legal_q(c).max(axis=1, initial=0) - c.V),
    Mistake(*_STARTS_AT_FIRST_ACTION, lambda c: _mask_illegal_except_first(c).max(axis=1) - c.V),
    Mistake(*_MASKS_BY_VALUE, lambda c: _mask_zero_values(c).max(axis=1) - c.V),
    Mistake(
        *_INVERTS_MASK, lambda c: mask_illegal(~c.legal, _compute_unmasked_q(c)).max(axis=1) - c.V
    ),
    Mistake(
        "makes a NaN in every state",
        "0 × ∞ is NaN. Put −∞ in the place of an illegal entry, and do not multiply by it.",
        lambda c: np.full(len(c.V), np.nan),
    ),
    Mistake(
        "lets a NaN into the maximum",
        "The maximum of anything and NaN is NaN. Hide an illegal action with −∞ instead.",
        lambda c: np.where(c.legal, _compute_unmasked_q(c), np.nan).max(axis=1) - c.V,
    ),
    Mistake(
        *_TAKES_WORST, lambda c: -mask_illegal(c.legal, -_compute_unmasked_q(c)).max(axis=1) - c.V
    ),
    Mistake(
        "averages over the actions",
        "That is the equation of the random policy. The optimal one takes the best action.",
        lambda c: _compute_unmasked_q(c).mean(axis=1, where=c.legal) - c.V,
    ),
    Mistake(
        "uses the best action's number instead of its value",
        "argmax says which action is best, and max says what it is worth.",
        lambda c: compute_legal_q(c).argmax(axis=1) - c.V,
    ),
    Mistake(
        "takes one maximum over the whole table",
        "Each state has its own best action: take the maximum along the action axis.",
        lambda c: compute_legal_q(c).max() - c.V,
    ),
    Mistake(
        "does not subtract V",
        "That is the equation's right-hand side. The residual is how far it lies above V(s).",
        lambda c: compute_legal_q(c).max(axis=1),
    ),
    Mistake(
        "subtracts the wrong way round",
        "The residual is positive where looking ahead promises more than V(s).",
        lambda c: -_compute_residual(c),
    ),
    Mistake("drops the sign", _PER_STATE_ADVICE, lambda c: abs(_compute_residual(c))),
    Mistake(
        "never lets a residual fall below 0",
        "It is negative where V(s) is more than any action promises.",
        lambda c: np.maximum(_compute_residual(c), 0),
    ),
    Mistake(
        "returns only the largest size",
        _PER_STATE_ADVICE,
        lambda c: abs(_compute_residual(c)).max(),
    ),
    Mistake(
        "returns only the largest entry", _PER_STATE_ADVICE, lambda c: _compute_residual(c).max()
    ),
)


def _generate_greedy_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Add near ties, because an error in Q is visible only if it changes the best action."""
    robot, *others = _generate_residual_cases(rng)
    yield robot
    yield copy_case(robot, "when γ is small", gamma=0.1)
    yield copy_case(robot, "when γ is 0", V=np.array([5.0, 10.0]), gamma=0.0)
    yield from others
    tied = draw_case(rng, 3, 4, "when actions tie")
    for s, best in enumerate(_compute_unmasked_q(tied).argmax(axis=1)):
        tied.P[s, best - 1], tied.R[s, best - 1] = tied.P[s, best], tied.R[s, best]
    yield tied
    for S, A, gap in ((4, 3, 0.01), (6, 4, 0.001), (6, 4, 0.1), (8, 5, 0.1), (8, 5, 0.5)):
        c = draw_case(rng, S, A, "when actions are nearly as good as each other")
        offsets = gap * rng.permuted(np.tile(np.arange(A), (S, 1)), axis=1) - _compute_unmasked_q(c)
        offsets += 0.0003 * np.arange(S)[:, None]  # so that no two states tie either
        yield copy_case(c, c.situation, R=(c.R + offsets[:, :, None] + 1).round(4))


def _build_selector(backup: Callable[[Case, Vector], Table]) -> GreedySelector:
    return GreedySelector(lambda c: mask_illegal(c.legal, backup(c, c.V)))


def _find_indices_among_legal(c: Case) -> list[int]:
    return [
        int(q[legal].argmax()) for q, legal in zip(_compute_unmasked_q(c), c.legal, strict=True)
    ]


_ACTION_INDEX_ADVICE = "Return the number of one best action for each state."
_GREEDY_MISTAKES = (
    Mistake(*_INCLUDES_ILLEGAL, GreedySelector(_compute_unmasked_q)),
    Mistake(
        *_TAKES_WORST, GreedySelector(lambda c: mask_illegal(c.legal, -_compute_unmasked_q(c)))
    ),
    Mistake(*_STARTS_AT_ZERO, lambda c: np.maximum(compute_legal_q(c), 0).argmax(axis=1)),
    Mistake(*_STARTS_AT_FIRST_ACTION, GreedySelector(_mask_illegal_except_first)),
    Mistake(*_MASKS_BY_VALUE, GreedySelector(_mask_zero_values)),
    Mistake(
        *_INVERTS_MASK, GreedySelector(lambda c: mask_illegal(~c.legal, _compute_unmasked_q(c)))
    ),
    Mistake(
        "hides illegal actions behind a number that is not low enough",
        "A legal action may be worth less still. Only −∞ is below every value.",
        GreedySelector(lambda c: np.where(c.legal, _compute_unmasked_q(c), -999)),
    ),
    Mistake(
        "lets an illegal action tie with the worst legal one",
        "That may be the only legal one, and argmax takes the first of a tie. Use −∞.",
        lambda c: np.where(c.legal, _compute_unmasked_q(c), _compute_unmasked_q(c).min()).argmax(
            axis=1
        ),
    ),
    Mistake(
        "looks for the best value among the illegal actions too",
        "An illegal action comes out as 0, and so may the best legal one. Search the masked row.",
        lambda c: (_compute_unmasked_q(c) == compute_legal_q(c).max(axis=1, keepdims=True)).argmax(
            axis=1
        ),
    ),
    Mistake(
        "hides illegal actions behind NaN",
        "argmax takes a NaN for the largest entry. Use −∞ instead.",
        lambda c: np.where(c.legal, _compute_unmasked_q(c), np.nan).argmax(axis=1),
    ),
    Mistake(
        "chooses by the immediate reward alone",
        "Add γ times the value of the next state s′, not of s, and weight it by P.",
        GreedySelector(lambda c: mask_illegal(c.legal, compute_expected_rewards(c))),
    ),
    Mistake(
        "numbers the actions among the legal ones only",
        "Once the illegal entries are cut out of a row, a position is no longer an action.",
        _find_indices_among_legal,
    ),
    Mistake(
        "returns the best value instead of the action",
        "max says what the best action is worth, and argmax says which it is.",
        lambda c: compute_legal_q(c).max(axis=1),
    ),
    Mistake(
        "finds the best state for each action",
        "Q has a row per state: search along each row.",
        lambda c: compute_legal_q(c).argmax(axis=0),
    ),
    Mistake(
        "finds one best entry in the whole table",
        _ACTION_INDEX_ADVICE,
        lambda c: compute_legal_q(c).argmax(),
    ),
    Mistake(
        "returns a table of probabilities",
        _ACTION_INDEX_ADVICE,
        lambda c: np.eye(c.legal.shape[1])[compute_legal_q(c).argmax(axis=1)],
    ),
    Mistake(
        "numbers the actions from 1",
        "An action is an index into the tables, so the first is 0.",
        lambda c: compute_legal_q(c).argmax(axis=1) + 1,
    ),
)

_MASKING_HINT = "`np.where(mask, x, -np.inf)` hides entries from a maximum"
EXERCISES = (
    Exercise(
        reference=optimality_residual,
        cases=restrict_cases(optimality_residual, _generate_residual_cases),
        describe=describe_case,
        mistakes=[
            *_RESIDUAL_MISTAKES,
            *build_backup_mistakes(
                postprocess=lambda c, Q: mask_illegal(c.legal, Q).max(axis=1) - c.V
            ),
        ],
        hints=(
            "Look one step ahead from V. In each state, compare the best legal action with what V "
            "itself says.",
            "With Q from V, the residual of s is the largest Q(s,a) for a in A(s), minus V(s).",
            f"{_MASKING_HINT}, and `axis=1` takes one maximum per row.",
        ),
    ),
    GreedyExercise(
        reference=greedy_policy,
        cases=restrict_cases(greedy_policy, _generate_greedy_cases),
        describe=describe_case,
        mistakes=[*_GREEDY_MISTAKES, *wrap_mistakes(RANKING_MISTAKES, _build_selector)],
        hints=(
            "It is the same look-ahead as in the residual. Now ask which action is best, not what "
            "it is worth.",
            "With Q from V, π(s) is an a in A(s) with the largest Q(s,a).",
            f"{_MASKING_HINT} and keeps the others in their places. `np.argmax` takes an `axis`.",
        ),
    ),
)
