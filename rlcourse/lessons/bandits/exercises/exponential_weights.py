"""Lesson 1: the weights that a constant step gives to the past."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlcourse.bandits import rules
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Mistake
from rlcourse.core.arrays import Vector
from rlcourse.lessons.bandits.exercises.cases import normalize_weights
from rlcourse.lessons.bandits.exercises.staged import StagedExercise


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    basic = "for several rewards"
    for k, alpha in ((2, 0.1), (3, 0.5), (2, 0.25)):
        yield Case(basic, k=k, alpha=alpha)
    for k in sorted(rng.integers(3, 40, 12).tolist()):
        yield Case(basic, k=k, alpha=float(rng.uniform(0.02, 0.9)))
    yield Case(basic, k=500, alpha=0.005)
    yield Case("for a single reward", k=1, alpha=0.25)
    yield Case("before any reward", k=0, alpha=0.25)
    # With np.float64, a negative power of 1 − α = 0 returns inf to diagnose, and does not raise.
    yield Case("when alpha is 1", k=3, alpha=np.float64(1))


def _compute_reward_weights(c: Case, age_offset: int = 0) -> Vector:
    """Return the k rewards' weights, with `age_offset` added to each exponent."""
    return c.alpha * (1 - c.alpha) ** (np.arange(c.k, 0, -1) - 1.0 + age_offset)


def _compute_initial_weight(c: Case, age_offset: int = 0) -> Any:
    return np.power(1 - c.alpha, float(c.k + age_offset))


def _compute_all_weights(c: Case) -> Vector:
    return np.append(_compute_initial_weight(c), _compute_reward_weights(c))


_ORDER_ADVICE = "The order is that of time: the initial estimate, and then rewards 1 to k."
_EXPONENT_ADVICE = "The exponent is a reward's age: how many rewards have come after it."
EXERCISES = (
    StagedExercise(
        reference=rules.exponential_weights,
        cases=_generate_cases,
        mistakes=[
            Mistake(
                "leaves out the initial estimate",
                "Its weight comes first, so there are k + 1 in all.",
                _compute_reward_weights,
            ),
            Mistake(
                "puts the initial estimate last",
                _ORDER_ADVICE,
                lambda c: np.append(_compute_reward_weights(c), _compute_initial_weight(c)),
            ),
            Mistake(
                "lists the newest reward first",
                _ORDER_ADVICE,
                lambda c: _compute_all_weights(c)[::-1],
            ),
            Mistake(
                "gives the oldest reward the most weight",
                _EXPONENT_ADVICE,
                lambda c: np.append(_compute_initial_weight(c), _compute_reward_weights(c)[::-1]),
            ),
            Mistake(
                "uses i for the exponent",
                _EXPONENT_ADVICE,
                lambda c: np.append(
                    _compute_initial_weight(c), _compute_reward_weights(c, 1)[::-1]
                ),
            ),
            Mistake(
                "fades each reward once too often",
                "The newest reward has not faded at all. In the formula i runs from 1, not 0.",
                lambda c: np.append(_compute_initial_weight(c), _compute_reward_weights(c, 1)),
            ),
            Mistake(
                "fades each reward once too seldom",
                "The newest reward's exponent is 0, and the oldest one's is k − 1.",
                lambda c: np.append(_compute_initial_weight(c), _compute_reward_weights(c, -1)),
            ),
            Mistake(
                "drops the newest reward",
                "i runs from 1 to k inclusive, and a range stops before its upper end.",
                lambda c: np.append(_compute_initial_weight(c), _compute_reward_weights(c)[:-1]),
            ),
            Mistake(
                "multiplies the initial estimate's weight by α",
                "A reward enters with weight α, but the initial estimate began with all of it.",
                lambda c: np.append(
                    c.alpha * _compute_initial_weight(c), _compute_reward_weights(c)
                ),
            ),
            Mistake(
                "multiplies the initial estimate's weight by α, and then rescales",
                "The initial estimate has no factor α. Without it, the sum is 1 already.",
                lambda c: normalize_weights(
                    np.append(c.alpha * _compute_initial_weight(c), _compute_reward_weights(c))
                ),
            ),
            Mistake(
                "fades the initial estimate once too seldom",
                "Each of the k updates scales it by 1 − α.",
                lambda c: np.append(_compute_initial_weight(c, -1), _compute_reward_weights(c)),
            ),
            Mistake(
                "fades the initial estimate once too often",
                "There are k + 1 weights, but only k updates have scaled it.",
                lambda c: np.append(_compute_initial_weight(c, 1), _compute_reward_weights(c)),
            ),
            Mistake(
                "leaves the factor α out of the rewards' weights",
                "A reward enters with weight α, and fades from there. The weights must sum to 1.",
                lambda c: np.append(
                    _compute_initial_weight(c), _compute_reward_weights(c) / c.alpha
                ),
            ),
            Mistake(
                "gives every entry α (1 − α)^i",
                "The exponent is a reward's age, k − i, and the initial estimate has no factor α.",
                lambda c: c.alpha * (1 - c.alpha) ** np.arange(c.k + 1),
            ),
            Mistake(
                "swaps α and 1 − α",
                "The newest reward has weight α, and each update keeps 1 − α of what was there.",
                lambda c: _compute_all_weights(Case(k=c.k, alpha=1 - c.alpha)),
            ),
        ],
        hints=(
            "A reward enters with weight α. Each later update scales all that is there by 1 − α.",
            "Entry i is α (1 − α)^(k − i) for i = 1, …, k. Entry 0 is (1 − α)^k, with no α.",
            "`np.arange(k + 1)` holds 0, …, k, `**` (not `^`) raises to each power in an array, "
            "and `w[1:]` is all of `w` but its first entry.",
        ),
    ),
)
