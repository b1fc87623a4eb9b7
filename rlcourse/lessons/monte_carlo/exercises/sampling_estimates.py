"""Lesson 4: the ordinary and the weighted importance-sampling estimates."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlcourse.checks.builders import Formula
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.mc import rules

POSITIVE, SOME_ZERO = "when no ratio is 0", "when some ratios are 0"
ALL_ZERO, TINY = "when all the ratios are 0", "when the ratios are tiny"


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    for variant in range(14):
        for situation in (POSITIVE, SOME_ZERO, ALL_ZERO):
            if variant < 2:
                n = 2 if situation == POSITIVE else 4
                returns = rng.permutation([2.0, 4, -6, 10])[:n]
                ratios = rng.permutation([1.0, 3, 1, 3][:n])
            else:
                n = 1 if variant == 2 and situation != SOME_ZERO else int(rng.integers(3, 12))
                returns = rng.normal({3: -20, 4: 20}.get(variant, 0), 3, n)
                ratios = rng.uniform(0.2, 3, n) * {5: 0.02, 6: 1000}.get(variant, 1)
            if variant == 7:  # wins, draws and losses
                returns = rng.permutation(np.arange(n) % 3 - 1.0)
            ratios[rng.permutation(n)[: {SOME_ZERO: n // 2, ALL_ZERO: n}.get(situation, 0)]] = 0
            yield Case(situation, returns=returns, ratios=ratios)


def _generate_cases_with_tiny_ratios(rng: np.random.Generator) -> Iterator[Case]:
    """Add a case with ratios near 1e-30, since the weighted estimate is scale-invariant."""
    yield from _generate_cases(rng)
    yield Case(TINY, returns=rng.permutation([2.0, 10]), ratios=np.array([1e-30, 3e-30]))


def _sum_weighted_returns(c: Case) -> Any:
    return c.ratios @ c.returns


def _divide_sum_by(divisor: Formula) -> Formula:
    """Build an estimate that divides the weighted sum by `divisor`, or is 0 if that is 0."""
    return lambda c: _sum_weighted_returns(c) / divisor(c) if divisor(c) else 0.0


_COUNT_ADVICE = "The ordinary estimate divides by the number of samples."
_ESTIMATE_MISTAKES = (
    Mistake(
        "ignores the ratios",
        "The plain mean is the behaviour policy's value. Weight each return by its ratio.",
        lambda c: c.returns.mean(),
    ),
    Mistake(
        "never divides",
        "The weighted total grows with the number of samples, and an estimate must not.",
        _sum_weighted_returns,
    ),
)

EXERCISES = (
    Exercise(
        reference=rules.ordinary_estimate,
        cases=_generate_cases,
        mistakes=[
            *_ESTIMATE_MISTAKES,
            Mistake(
                "leaves samples with ratio 0 out of the count",
                "They add nothing to the total, but they are among the n samples.",
                _divide_sum_by(lambda c: np.count_nonzero(c.ratios)),
            ),
            Mistake(
                "averages only the samples whose ratio is not 0",
                "The zeros balance the large ratios, so they belong in the mean.",
                lambda c: _sum_weighted_returns(c) / np.count_nonzero(c.ratios),
            ),
            Mistake(
                "computes the weighted estimate",
                _COUNT_ADVICE,
                _divide_sum_by(lambda c: c.ratios.sum()),
            ),
            Mistake(
                "divides by the sum of the ratios",
                _COUNT_ADVICE,
                lambda c: _sum_weighted_returns(c) / c.ratios.sum(),
            ),
            Mistake(
                "multiplies the mean return by the mean ratio",
                "Each return has its own ratio, so multiply before you average.",
                lambda c: c.returns.mean() * c.ratios.mean(),
            ),
            Mistake(
                "divides the returns by their ratios",
                "A ratio is the weight itself, with the division already done.",
                lambda c: np.mean(c.returns / c.ratios),
            ),
            Mistake(
                "does not add up the terms",
                "The estimate is a single number.",
                lambda c: c.ratios * c.returns / len(c.returns),
            ),
        ],
        hints=(
            "Scale each return by its ratio, and then take a plain average.",
            "Add up ρ_i R_i, and divide by n, the number of samples.",
            "`x * y` multiplies two arrays entry by entry, and `np.mean` averages one.",
        ),
    ),
    Exercise(
        reference=rules.weighted_estimate,
        cases=_generate_cases_with_tiny_ratios,
        mistakes=[
            *_ESTIMATE_MISTAKES,
            Mistake(
                "divides by the number of samples",
                "That is the ordinary estimate. A weighted mean divides by the total weight.",
                _divide_sum_by(lambda c: len(c.returns)),
            ),
            Mistake(
                "divides by the number of ratios that are not 0",
                "Add the ratios up instead of counting them.",
                _divide_sum_by(lambda c: np.count_nonzero(c.ratios)),
            ),
            Mistake(
                "divides by both the count and the total weight",
                "Take the sum of the weighted returns, not their mean.",
                _divide_sum_by(lambda c: len(c.returns) * c.ratios.sum()),
            ),
            Mistake(
                "divides by the mean ratio",
                "The top of the fraction is a sum, so the bottom must be one too.",
                _divide_sum_by(lambda c: c.ratios.mean()),
            ),
            Mistake(
                "divides 0 by 0",
                "When the ratios add up to 0 there is no evidence yet, and the answer is 0.",
                lambda c: _sum_weighted_returns(c) / c.ratios.sum(),
            ),
            Mistake(
                "never divides by less than 1",
                "Ratios may add up to a small fraction. Only a total of 0 is a special case.",
                _divide_sum_by(lambda c: max(c.ratios.sum(), 1)),
            ),
            Mistake(
                "treats a tiny total as if it were 0",
                "A long episode's ratio can be smaller than any tolerance, or any small number "
                "added to the divisor. Test for exactly 0.",
                _divide_sum_by(lambda c: c.ratios.sum() * (c.ratios.sum() > 1e-12)),
            ),
            Mistake(
                "falls back on the plain mean when all the ratios are 0",
                "Those returns say nothing about the target policy, so the answer is 0.",
                lambda c: (
                    _sum_weighted_returns(c) / c.ratios.sum()
                    if c.ratios.any()
                    else c.returns.mean()
                ),
            ),
            Mistake(
                "gives 0 in place of a negative estimate",
                "Returns may be negative. Test the total of the ratios, not the weighted returns.",
                _divide_sum_by(lambda c: c.ratios.sum() * (_sum_weighted_returns(c) > 0)),
            ),
            Mistake(
                "gives up as soon as one ratio is 0",
                "The other samples still count. The special case is that all the ratios are 0.",
                _divide_sum_by(lambda c: c.ratios.sum() * c.ratios.all()),
            ),
            Mistake(
                "leaves the ratios out of the top of the fraction",
                "Each return is multiplied by its ratio before they are added up.",
                lambda c: c.returns.sum() / c.ratios.sum() if c.ratios.any() else 0.0,
            ),
        ],
        hints=(
            "It is a weighted mean of the returns. Deal first with there being no weight at all.",
            "Add up ρ_i R_i, and divide by the sum of the ρ_i, unless that sum is 0.",
            "`x @ y` adds up the products of two arrays, and `x.sum()` adds up one.",
        ),
    ),
)
