"""The welcome notebook's first check, which carries no points."""

from collections.abc import Iterator

import numpy as np

from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.core.arrays import Vector


def expected_reward(probs: Vector, rewards: Vector) -> float:
    """Σ_i p_i r_i"""
    return float(np.sum(probs * rewards))


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield Case(probs=np.array([0.25, 0.75]), rewards=rng.choice([4.0, 8.0, 12.0], 2, replace=False))
    for n in rng.integers(1, 8, size=19):
        yield Case(probs=rng.dirichlet(np.ones(n)), rewards=rng.normal(0, 5, n))


EXERCISES = (
    Exercise(
        reference=expected_reward,
        cases=_generate_cases,
        mistakes=[
            Mistake(
                "takes the plain mean of the rewards",
                "They are not equally likely: weight each by its probability.",
                lambda c: c.rewards.mean(),
            ),
            Mistake(
                "takes the mean of the weighted rewards",
                "The probabilities already sum to 1, so there is nothing to divide by.",
                lambda c: np.mean(c.probs * c.rewards),
            ),
            Mistake(
                "returns the weighted rewards without adding them up",
                "The result is one number.",
                lambda c: c.probs * c.rewards,
            ),
        ],
        hints=(
            "A reward that comes one time in five counts for a fifth of its size.",
            "The expected reward is p₀ r₀ + p₁ r₁ + …",
            "`x * y` multiplies two arrays entry by entry, and `np.sum` adds an array up.",
        ),
    ),
)
