"""Draw numbers that are easy to calculate with by hand."""

import numpy as np
from numpy.random import Generator

from rlcourse.core.arrays import Vector


def draw_option[T](rng: Generator, *options: T) -> T:
    """Return one of `options`, drawn uniformly from `rng`."""
    return options[rng.integers(len(options))]


def draw_integers(rng: Generator, n: int, low: int = -4, high: int = 8) -> Vector:
    """Draw from `rng` `n` distinct integers from `low` to `high` (default −4 to 8), as floats. 0 is
    excluded, because it can make a mistake give the correct answer.
    """
    return rng.choice([x for x in range(low, high + 1) if x], n, replace=False).astype(float)


def draw_values(rng: Generator, n: int) -> Vector:
    """Draw from `rng` `n` distinct even numbers, all negative with probability 1/4."""
    return 2 * (
        draw_integers(rng, n, -9, -1) if rng.random() < 0.25 else draw_integers(rng, n, -3, 7)
    )


def add_random_tie(rng: Generator, q: Vector) -> Vector:
    """Copy `q` and, with probability 1/2 from `rng`, raise a second entry to the maximum."""
    tied = q.copy()
    if rng.random() < 0.5:
        tied[rng.choice(np.flatnonzero(q < q.max()))] = q.max()
    return tied


def draw_discount(rng: Generator) -> float:
    """Draw a discount rate γ from `rng`."""
    return draw_option(rng, 0.5, 0.5, 0.5, 0.8, 0.9)


def draw_step_size(rng: Generator) -> float:
    """Draw a step size α from `rng`."""
    return draw_option(rng, 0.1, 0.2, 0.25, 0.5)
