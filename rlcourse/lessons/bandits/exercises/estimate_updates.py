"""Lesson 1: estimating what an arm pays."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rlcourse.bandits import rules
from rlcourse.checks.builders import wrap_mistakes
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.lessons.bandits.exercises.cases import draw_distinct_integers
from rlcourse.lessons.bandits.exercises.staged import StagedExercise

EstimateUpdate = Callable[[Any, Any, Any], Any]  # (estimate, reward, step size) → new estimate

LATER_REWARD, FIRST_REWARD = "after an arm's first reward", "on an arm's first reward"


class _Count(int):
    """An int whose subtraction returns np.int64, so that dividing by k − 1 at k = 1 does not raise.

    The result can then be diagnosed. A plain np.int64 would raise on k ** -1.
    """

    def __sub__(self, other: Any) -> Any:
        return np.int64(self) - other


def update_estimate(old: Any, reward: Any, step: Any) -> Any:
    """Return `old` + `step` (`reward` − `old`).

    This duplicates `rules.constant_step_update`, which that exercise's mistakes must not call.
    """
    return old + step * (reward - old)


def build_update_mistakes(step: str) -> list[Mistake]:
    """Return mistakes whose `wrong` is an EstimateUpdate. `step` names the step size in advice."""
    return [
        Mistake(
            "does not subtract the old estimate",
            f"The change is {step} times the error: how far the reward is from the estimate.",
            lambda old, r, alpha: old + alpha * r,
        ),
        Mistake(
            "has the error the wrong way round",
            "A reward above the estimate must raise it.",
            lambda old, r, alpha: old - alpha * (r - old),
        ),
        Mistake(
            "adds the estimate to the reward inside the bracket",
            "The error is a difference: it is 0 when the reward equals the estimate.",
            lambda old, r, alpha: old + alpha * (r + old),
        ),
        Mistake(
            "gives only the change",
            f"{step} times the error must still be added to the old estimate.",
            lambda old, r, alpha: alpha * (r - old),
        ),
        Mistake(
            "keeps only the newest reward",
            f"Move only the fraction {step} of the way to it.",
            lambda old, r, alpha: r,
        ),
        Mistake(
            f"keeps only {step} times the reward",
            f"Check the brackets: {step} scales the error, and the old estimate stays outside.",
            lambda old, r, alpha: alpha * r,
        ),
        Mistake(
            "scales only the old estimate in the error",
            f"Check the brackets: {step} scales the whole error, the reward included.",
            lambda old, r, alpha: old + r - alpha * old,
        ),
        Mistake(
            "swaps the weights of the reward and the old estimate",
            f"{step} is the weight of the new reward, so a small one changes the estimate little.",
            lambda old, r, alpha: update_estimate(r, old, alpha),
        ),
        Mistake(
            "adds the new estimate on top of the old one",
            "With +=, the right-hand side is only the change.",
            lambda old, r, alpha: old + update_estimate(old, r, alpha),
        ),
        Mistake(
            "goes half way to the reward every time",
            f"The reward and the old estimate do not count equally: the reward's share is {step}.",
            lambda old, r, alpha: (old + r) / 2,
        ),
        Mistake(
            "multiplies where it should divide, or the reverse",
            f"The error is scaled down, by the factor {step}.",
            lambda old, r, alpha: update_estimate(old, r, 1 / alpha),
        ),
        Mistake(
            "leaves the estimate as it was",
            "Look for a new value that is worked out, and then neither kept nor returned.",
            lambda old, r, alpha: old,
        ),
    ]


def _generate_estimate_reward_pairs(rng: np.random.Generator) -> Iterator[tuple[float, float]]:
    """Yield three small pairs, then zeros, equal values, and varied magnitudes and signs."""
    for _ in range(3):
        old, reward = (2 * draw_distinct_integers(rng, 2)).tolist()
        yield old, reward
    yield from ((0.0, 1.5), (2.5, 0.0), (-1.5, -1.5))
    for mean in (0, 0, -20, 20, 1000) * 3:
        yield float(rng.normal(mean, 3)), float(rng.normal(mean, 3))


def _generate_average_cases(rng: np.random.Generator) -> Iterator[Case]:
    counts = [4, 2, 5, 3, 10, 1000, *rng.integers(2, 200, 15).tolist()]
    for (old, reward), k in zip(_generate_estimate_reward_pairs(rng), counts, strict=True):
        yield Case(LATER_REWARD, estimate=old, reward=reward, k=k)
    for old, reward in list(_generate_estimate_reward_pairs(rng))[:8]:
        yield Case(FIRST_REWARD, estimate=old, reward=reward, k=_Count(1))


def _generate_step_cases(rng: np.random.Generator) -> Iterator[Case]:
    alphas = [0.25, 0.1, 0.5, *rng.uniform(0.02, 0.98, 16).tolist(), 1.0, 0.001]
    for (old, reward), alpha in zip(_generate_estimate_reward_pairs(rng), alphas, strict=True):
        yield Case(estimate=old, reward=reward, alpha=alpha)


EXERCISES = (
    StagedExercise(
        is_update_rule=True,
        reference=rules.sample_average_update,
        cases=_generate_average_cases,
        mistakes=[
            Mistake(
                "takes the step 1/(k + 1)",
                "k already counts the new reward. With k = 1 the result must be that reward.",
                lambda c: update_estimate(c.estimate, c.reward, 1 / (c.k + 1)),
            ),
            Mistake(
                "takes the step 1/(k − 1)",
                "The old estimate is a mean of k − 1 rewards, but the new one is a mean of k.",
                lambda c: update_estimate(c.estimate, c.reward, 1 / (c.k - 1)),
            ),
            Mistake(
                "takes the old estimate for a sum",
                "It is a mean, and stands for k − 1 rewards of that size.",
                lambda c: (c.estimate + c.reward) / c.k,
            ),
            Mistake(
                "rounds the change down",
                "// divides and rounds down to a whole number. Use / instead.",
                lambda c: c.estimate + (c.reward - c.estimate) // c.k,
            ),
            Mistake(
                "takes a constant step of 0.1",
                "For a plain mean, the step must shrink as the count grows.",
                lambda c: update_estimate(c.estimate, c.reward, 0.1),
            ),
            *wrap_mistakes(
                build_update_mistakes("1/k"),
                lambda update: lambda c: update(c.estimate, c.reward, 1 / c.k),
            ),
        ],
        hints=(
            "Move the estimate towards the reward. The more rewards it holds, the less it moves.",
            "The error is the reward minus the estimate. The estimate changes by 1/k of the error.",
            "These are plain numbers, so `return` the new one. `/` divides, and `//` rounds down.",
        ),
    ),
    Exercise(
        is_update_rule=True,
        reference=rules.constant_step_update,
        cases=_generate_step_cases,
        mistakes=[
            Mistake(
                "takes a step of 0.1 whatever alpha is",
                "Constant means the same at every pull. The caller chooses the size.",
                lambda c: update_estimate(c.estimate, c.reward, 0.1),
            ),
            *wrap_mistakes(
                build_update_mistakes("α"),
                lambda update: lambda c: update(c.estimate, c.reward, c.alpha),
            ),
        ],
        hints=(
            "It is the sample average's update, with a step that no longer shrinks.",
            "The error is the reward minus the estimate. The change is α times the error.",
            "Put the error in brackets before you multiply, and `return` the new estimate.",
        ),
    ),
)
