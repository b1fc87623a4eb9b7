"""Random inputs and arithmetic that lesson 1's exercises share."""

import numpy as np
from numpy.typing import ArrayLike

from rlcourse.core.arrays import Vector


def draw_distinct_integers(rng: np.random.Generator, count: int) -> Vector:
    """Return `count` distinct small positive integers as floats, for a case to solve by hand."""
    return (rng.permutation(count + 3)[:count] + 1).astype(np.float64)


def draw_estimates(
    rng: np.random.Generator, count: int, maximum: float, tie_count: int = 1
) -> Vector:
    """Return `count` shuffled values, of which `tie_count` (default 1) equal `maximum`.

    The others are lower by at least 0.2.
    """
    gaps = rng.uniform(0.2, 3, count - tie_count).round(2)
    return rng.permutation(np.append(np.full(tie_count, maximum), maximum - gaps))


def normalize_weights(weights: ArrayLike) -> Vector:
    """Return `weights` divided by their sum."""
    return np.divide(weights, np.asarray(weights).sum())
