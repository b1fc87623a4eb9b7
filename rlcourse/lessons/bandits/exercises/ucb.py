"""Lesson 1, going further: upper confidence bounds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlcourse.bandits import rules
from rlcourse.checks.builders import Formula
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Mistake
from rlcourse.checks.probe import Outcome
from rlcourse.core.arrays import Vector
from rlcourse.lessons.bandits.exercises.cases import draw_distinct_integers
from rlcourse.lessons.bandits.exercises.staged import MistakeDetector, StagedExercise

ALL_TRIED, SOME_UNTRIED = "when every arm has been tried", "when an arm has not been tried"


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    def build_case(q: Vector, counts: Any, c: float) -> Case:
        situation = ALL_TRIED if all(counts) else SOME_UNTRIED
        return Case(situation, q=q, counts=np.array(counts, float), t=int(sum(counts)) + 1, c=c)

    yield build_case(draw_distinct_integers(rng, 2), [4, 1], 2.0)
    yield build_case(draw_distinct_integers(rng, 3), [4, 0, 1], 2.0)
    yield build_case(np.zeros(3), [0, 0, 0], 2.0)
    yield build_case(np.array([1.0, 0.0]), [4, 1], 2.0)  # a tried arm with an estimate of 0
    yield build_case(draw_distinct_integers(rng, 2), [3, 0], 0.0)
    for i in range(20):
        n = int(rng.integers(2, 11))
        counts = rng.integers(1, (5, 50, 2000)[i % 3], n)
        if i % 2:
            counts[rng.integers(n, size=2)] = 0
        yield build_case(
            rng.normal(0, 3, n), counts, 0.0 if i >= 18 else float(rng.uniform(0.1, 4))
        )


def _build_scorer(bonus: Formula) -> Formula:
    """Return a function that scores tried arms with `bonus`, and untried arms with infinity."""
    return lambda c: np.where(c.counts > 0, c.q + bonus(c), np.inf)


def _compute_bonus(c: Case) -> Vector:
    return c.c * np.sqrt(np.log(c.t) / c.counts)


_FACTOR_ADVICE = "c multiplies the whole root."
_LOGARITHM_ADVICE = "ln is the natural logarithm, which NumPy calls log."
_FINITE_UNTRIED_SCORE = Mistake(
    "does not put the untried arms first",
    "Only np.inf is above every other score. Treat the arms whose count is 0 separately.",
    lambda c: np.where(c.counts > 0, c.q + _compute_bonus(c), c.q),
)
_MISTAKES = (
    _FINITE_UNTRIED_SCORE,
    Mistake(
        "leaves the untried arms to a division by zero",
        "That gives NaN at t = 1, where ln t is 0, and when c is 0. Set their scores yourself.",
        lambda c: c.q + _compute_bonus(c),
    ),
    Mistake(
        "multiplies an infinite bonus by c",
        "When c is 0 that gives NaN. Set the untried arms' whole scores, not their bonuses.",
        lambda c: c.q + np.where(c.counts > 0, _compute_bonus(c), c.c * np.inf),
    ),
    Mistake(
        "takes an estimate of 0 for an untried arm",
        "An arm can be pulled and pay 0. Only its count says whether it has been tried.",
        lambda c: np.where(c.q == 0, np.inf, _build_scorer(_compute_bonus)(c)),
    ),
    Mistake(
        "swaps t and the count",
        "The bonus must shrink as an arm is pulled, and grow slowly with time.",
        _build_scorer(lambda c: c.c * np.sqrt(np.log(c.counts) / c.t)),
    ),
    Mistake(
        "has c inside the root",
        _FACTOR_ADVICE,
        _build_scorer(lambda c: np.sqrt(c.c * np.log(c.t) / c.counts)),
    ),
    Mistake(
        "leaves c out", _FACTOR_ADVICE, _build_scorer(lambda c: np.sqrt(np.log(c.t) / c.counts))
    ),
    Mistake(
        "takes the logarithm to base 10",
        _LOGARITHM_ADVICE,
        _build_scorer(lambda c: _compute_bonus(c) / np.sqrt(np.log(10))),
    ),
    Mistake(
        "takes the logarithm to base 2",
        _LOGARITHM_ADVICE,
        _build_scorer(lambda c: _compute_bonus(c) / np.sqrt(np.log(2))),
    ),
    Mistake(
        "leaves out the logarithm",
        "The bonus grows with ln t, far more slowly than t.",
        _build_scorer(lambda c: c.c * np.sqrt(c.t / c.counts)),
    ),
    Mistake(
        "leaves out the square root",
        "The error of a mean shrinks with the root of its count, and so does the bonus.",
        _build_scorer(lambda c: c.c * np.log(c.t) / c.counts),
    ),
    Mistake(
        "has the count inside the logarithm",
        "Check the brackets: take the logarithm of t alone, and then divide.",
        _build_scorer(lambda c: c.c * np.sqrt(np.log(c.t / c.counts))),
    ),
    Mistake(
        "has the count outside the root",
        "Check the brackets: the root covers the whole fraction.",
        _build_scorer(lambda c: c.c * np.sqrt(np.log(c.t)) / c.counts),
    ),
    Mistake(
        "has a factor 2 under the root",
        "Some books do. Here c takes its place.",
        _build_scorer(lambda c: np.sqrt(2) * _compute_bonus(c)),
    ),
    Mistake(
        "adds 1 to the counts",
        "That changes every bonus. Treat the untried arms separately instead.",
        _build_scorer(lambda c: c.c * np.sqrt(np.log(c.t) / (c.counts + 1))),
    ),
    Mistake(
        "adds 1 to t",
        "t is already counted from 1.",
        _build_scorer(lambda c: c.c * np.sqrt(np.log(c.t + 1) / c.counts)),
    ),
    Mistake(
        "uses the pulls so far for t",
        "t is the number of the coming pull, which is one more.",
        _build_scorer(lambda c: c.c * np.sqrt(np.log(c.counts.sum()) / c.counts)),
    ),
    Mistake(
        "subtracts the bonus",
        "That is a lower bound, which would shun the arms that are least known.",
        _build_scorer(lambda c: -_compute_bonus(c)),
    ),
    Mistake(
        "returns the bonus alone",
        "A score is the estimate plus the bonus.",
        _build_scorer(lambda c: _compute_bonus(c) - c.q),
    ),
    Mistake(
        "returns the best arm",
        "Return every arm's score. The caller picks the highest.",
        lambda c: np.argmax(_build_scorer(_compute_bonus)(c)),
    ),
)


def _has_finite_untried_scores(c: Case, outcome: Outcome) -> bool:
    """Detect any finite substitute for infinity, including a small constant added to `counts`."""
    try:
        scores = np.array(outcome["result"], dtype=float)
    except TypeError, ValueError:
        return False
    if scores.shape != c.q.shape:
        return False
    expected, tried = rules.ucb_scores(c.q, c.counts, c.t, c.c), c.counts > 0
    return np.allclose(scores[tried], expected[tried], atol=0.01) and all(scores[~tried] < np.inf)


EXERCISES = (
    StagedExercise(
        reference=rules.ucb_scores,
        cases=_generate_cases,
        mistakes=_MISTAKES,
        fallback_detector=MistakeDetector(
            _FINITE_UNTRIED_SCORE.cause, _FINITE_UNTRIED_SCORE.advice, _has_finite_untried_scores
        ),
        hints=(
            "Start every score at infinity, and then fill in the arms that have been tried.",
            "A tried arm scores q(a) + c √(ln t / N(a)), with N(a) its entry in counts.",
            "`np.full(n, np.inf)` makes the start. A mask such as `counts > 0` picks the same "
            "entries out of each array, and `np.log` is ln.",
        ),
    ),
)
