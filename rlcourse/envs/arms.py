"""The course's bandits."""

import numpy as np
from numpy.typing import ArrayLike

from rlcourse.core.arguments import to_float_array, validate_count, validate_number
from rlcourse.core.models.bandit import Bandit


def bandit(
    means: ArrayLike, noise: float = 1.0, *, drift: float = 0.0, clicks: bool = False
) -> Bandit:
    """Return a bandit with these `means`: [arm], or [context, arm] for a contextual bandit.

    `noise` (default 1) is the standard deviation of a reward, and `drift` (default 0) that of each
    mean's random step per pull. If `clicks` (default False), rewards are 1 or 0.
    """
    return Bandit(to_float_array("means", means), noise, drift=drift, clicks=clicks)


def testbed(arms: int = 10, mean: float = 0.0) -> Bandit:  # noqa: PT028
    """Return a bandit with `arms` arms (default 10), and rewards with standard deviation 1.

    Each run samples the arms' means from N(`mean`, 1); `mean` defaults to 0.
    """
    means = np.full(validate_count("arms", arms), validate_number("mean", mean))
    return Bandit(means, spread=1.0, name=f"{arms}-armed testbed")


def drifting_testbed(arms: int = 10, drift: float = 0.01) -> Bandit:
    """Return a bandit with `arms` arms (default 10), whose means start equal.

    At every pull, each mean takes a random step with standard deviation `drift` (default 0.01).
    """
    return Bandit(np.zeros(validate_count("arms", arms)), drift=drift, name="Drifting testbed")


def five_arms() -> Bandit:
    """Return a bandit with five fixed means, for use with `pull`."""
    return Bandit(np.array([0.2, -0.6, 1.3, 0.9, 0.0]), name="Five arms")


def ad_placement() -> Bandit:
    """Return a contextual bandit with three pages and four ads.

    The pages are sport, cooking and travel, and the ads are boots, pans, flights and a phone.

    A click pays 1. Each page has its own best ad, but the phone is the best one overall.
    """
    click_probs = [[0.30, 0.04, 0.08, 0.18], [0.04, 0.30, 0.08, 0.18], [0.08, 0.04, 0.30, 0.18]]
    return Bandit(np.array(click_probs), clicks=True, name="Ad placement")
