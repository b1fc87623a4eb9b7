"""Lesson 1: the probabilities of the softmax policy."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rlcourse.bandits import rules
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Fault, Mistake
from rlcourse.checks.probe import Outcome
from rlcourse.core.arrays import Vector
from rlcourse.lessons.bandits.exercises.cases import (
    draw_distinct_integers,
    draw_estimates,
    normalize_weights,
)
from rlcourse.lessons.bandits.exercises.staged import StagedExercise

MODERATE, EXTREME = "on moderate numbers", "when q / tau is far from 0"
TINY_TAU = 1e-4


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield Case(MODERATE, q=rng.permutation([1.0, 2.0]), tau=0.5)
    yield Case(MODERATE, q=draw_distinct_integers(rng, 3), tau=2.0)
    yield Case(MODERATE, q=np.array([0.0, 1.0]), tau=1.0)
    yield Case(EXTREME, q=np.array([1000.0, 1001.0]), tau=1.0)
    yield Case(EXTREME, q=np.array([-1001.0, -1000.0]), tau=1.0)
    yield Case("when all the estimates are equal", q=np.zeros(4), tau=0.5)
    yield Case("when estimates tie", q=draw_estimates(rng, 4, 5.0, tie_count=2), tau=0.5)
    for maximum in (2.0, -1.0, 5.0, 0.5) * 3:
        q = draw_estimates(rng, int(rng.integers(3, 11)), maximum)
        yield Case(MODERATE, q=q, tau=float(rng.uniform(0.3, 4)))
    yield Case("when tau is huge", q=draw_estimates(rng, 5, 2.0), tau=1000.0)
    yield Case("when tau is huge", q=1000 * draw_distinct_integers(rng, 3), tau=1000.0)
    yield Case(EXTREME, q=draw_estimates(rng, 5, 2.0, tie_count=2), tau=0.001)
    yield Case(EXTREME, q=draw_estimates(rng, 4, 1e5), tau=0.5)
    yield Case(EXTREME, q=draw_estimates(rng, 4, -1e5), tau=2.0)
    yield Case(EXTREME, q=rng.permutation([-3000.0, 0, 2999, 3000]), tau=1.0)
    yield Case("when tau is tiny", q=TINY_TAU * rng.permutation([1.0, 2.0]), tau=TINY_TAU)


def _compute_softmax(exponents: Vector) -> Vector:
    return normalize_weights(np.exp(exponents))


def _compute_stable_softmax(exponents: Vector) -> Vector:
    return _compute_softmax(exponents - exponents.max())


_SCALING_ADVICE = (
    "Scaling them changes the temperature. Only a shift leaves the probabilities as they are."
)
_DENOMINATOR_ADVICE = "The denominator is the sum of the very same weights, so work them out once."
_SHIFT_ADVICE = "Subtract the largest estimate from all of them first: then no exponent is above 0."
_MISTAKES = (
    Mistake(
        "overflows in the exponential",
        f"np.exp gives inf above about 709, and 0 below −745. {_SHIFT_ADVICE}",
        lambda c: _compute_softmax(c.q / c.tau),
    ),
    Mistake(
        "subtracts the maximum of q from q / tau, which can still overflow",
        "The two are on different scales. Check the brackets: subtract first, and then divide.",
        lambda c: _compute_softmax(c.q / c.tau - c.q.max()),
    ),
    Mistake(
        "subtracts the mean, which can still overflow",
        _SHIFT_ADVICE,
        lambda c: _compute_softmax((c.q - c.q.mean()) / c.tau),
    ),
    Mistake(
        "subtracts the minimum, which can still overflow",
        _SHIFT_ADVICE,
        lambda c: _compute_softmax((c.q - c.q.min()) / c.tau),
    ),
    Mistake(
        "adds the maximum, which overflows",
        _SHIFT_ADVICE,
        lambda c: _compute_softmax((c.q + c.q.max()) / c.tau),
    ),
    Mistake(
        "raises the exponentials to the power 1/τ",
        "That is right on paper, but a weight can round to 0 first. Divide by τ inside np.exp.",
        lambda c: normalize_weights(np.exp(c.q - c.q.max()) ** (1 / c.tau)),
    ),
    Mistake(
        "clips the exponents",
        f"Different estimates then get the same weight. {_SHIFT_ADVICE}",
        lambda c: _compute_softmax(np.clip(c.q / c.tau, -700, 700)),
    ),
    Mistake(
        "rescales the estimates by their range",
        _SCALING_ADVICE,
        lambda c: _compute_softmax((c.q - c.q.max()) / np.ptp(c.q) / c.tau),
    ),
    Mistake(
        "divides the estimates by their maximum",
        _SCALING_ADVICE,
        lambda c: _compute_softmax(c.q / c.q.max() / c.tau),
    ),
    Mistake(
        "multiplies by τ",
        "A high temperature must flatten the probabilities, so it shrinks the exponents.",
        lambda c: _compute_stable_softmax(c.q * c.tau),
    ),
    Mistake(
        "applies τ after the exponential, or not at all",
        "Outside the exponential τ cancels. It must divide every estimate, inside the bracket.",
        lambda c: _compute_stable_softmax(c.q),
    ),
    Mistake(
        "divides the probabilities by τ",
        "τ belongs inside every exponential, above the line and below it.",
        lambda c: _compute_stable_softmax(c.q) / c.tau,
    ),
    Mistake(
        "leaves τ out of the denominator",
        _DENOMINATOR_ADVICE,
        lambda c: np.exp(c.q / c.tau) / np.exp(c.q).sum(),
    ),
    Mistake(
        "subtracts the maximum in the numerator only",
        _DENOMINATOR_ADVICE,
        lambda c: np.exp((c.q - c.q.max()) / c.tau) / np.exp(c.q / c.tau).sum(),
    ),
    Mistake(
        "does not divide by the sum",
        "The exponentials are only weights. Probabilities must sum to 1.",
        lambda c: np.exp((c.q - c.q.max()) / c.tau),
    ),
    Mistake(
        "returns the bare exponentials",
        "They are only weights. Probabilities must sum to 1.",
        lambda c: np.exp(c.q / c.tau),
    ),
    Mistake(
        "favours the worst action",
        "A higher estimate must get a higher exponent. Check the sign.",
        lambda c: _compute_stable_softmax(-c.q / c.tau),
    ),
    Mistake(
        "leaves out the exponential",
        "Estimates can be negative, so they cannot serve as weights themselves.",
        lambda c: normalize_weights(c.q),
    ),
    Mistake(
        "gives all the probability to the best action",
        "That is the greedy policy. Softmax gives every action a share, graded by its estimate.",
        lambda c: normalize_weights(c.q == c.q.max()),
    ),
    Mistake(
        "returns the most likely action",
        "Return all the probabilities. The caller draws from them, where argmax would be greedy.",
        lambda c: np.argmax(c.q),
    ),
)


class _SoftmaxExercise(StagedExercise):
    """Reports one cause for clamping τ, adding a constant to it, and a greedy special case."""

    def fault(self, cases: Sequence[Case], outcomes: Sequence[Outcome]) -> Fault | None:
        fault = super().fault(cases, outcomes)
        if fault is None or any(cases[i].tau > 10 * TINY_TAU for i in fault.failed):
            return fault
        if not any(cases[i].tau == TINY_TAU for i in fault.failed):
            return fault
        return replace(
            fault,
            cause="changes the formula when τ is tiny",
            advice="Tiny differences then matter. Once the largest estimate is subtracted, τ needs "
            "no floor, nothing added to it and no special case.",
        )


EXERCISES = (
    _SoftmaxExercise(
        reference=rules.softmax_probs,
        cases=_generate_cases,
        mistakes=_MISTAKES,
        hints=(
            "Give each action a positive weight, and then scale the weights to sum to 1.",
            "With m the largest estimate, action a's weight is exp((q(a) − m) / τ).",
            "`np.exp` works on a whole array, and `.max()` and `.sum()` reduce one to a number.",
        ),
    ),
)
