"""The course's problems. Each is a function that returns its exact model."""

from rlcourse.envs.arms import ad_placement, bandit, drifting_testbed, five_arms, testbed
from rlcourse.envs.cards import blackjack, blackjack_policy
from rlcourse.envs.chains import (
    gambler,
    infinite_variance,
    maximization_bias,
    random_walk,
    recycling_robot,
    two_step_tree,
)
from rlcourse.envs.grids import (
    cliff_walking,
    dyna_maze,
    gridworld_4x4,
    gridworld_5x5,
    sensor_maze,
    windy_gridworld,
)
from rlcourse.envs.gridworld import gridworld
from rlcourse.envs.rental import car_rental

__all__ = [
    "ad_placement",
    "bandit",
    "blackjack",
    "blackjack_policy",
    "car_rental",
    "cliff_walking",
    "drifting_testbed",
    "dyna_maze",
    "five_arms",
    "gambler",
    "gridworld",
    "gridworld_4x4",
    "gridworld_5x5",
    "infinite_variance",
    "maximization_bias",
    "random_walk",
    "recycling_robot",
    "sensor_maze",
    "testbed",
    "two_step_tree",
    "windy_gridworld",
]
