"""Lesson 2's functions: returns and the Bellman equations, on dense arrays."""

from rlcourse.dp.rules import q_from_v
from rlcourse.mc.rules import discounted_returns
from rlcourse.mdps.robot import robot_model
from rlcourse.mdps.rules import greedy_policy, optimality_residual, q_backup, solve_bellman
from rlcourse.mdps.sensors import arrival_chances, wall_readings

__all__ = [
    "arrival_chances",
    "discounted_returns",
    "greedy_policy",
    "optimality_residual",
    "q_backup",
    "q_from_v",
    "robot_model",
    "solve_bellman",
    "wall_readings",
]
