"""The recycling robot as two dense arrays. `rl.envs.recycling_robot` is the same as an MDP."""

import numpy as np

from rlcourse.core.arrays import Floats

STATES, ACTIONS = ("high", "low"), ("search", "wait", "recharge")
HIGH, LOW = range(2)
SEARCH, WAIT, RECHARGE = range(3)


def robot_model(
    stay_high: float, stay_low: float, r_search: float, r_wait: float, r_rescue: float
) -> tuple[Floats, Floats]:
    """P[s, a, s′] and R[s, a, s′]. Recharging is not in A(high), so that row of P is all 0."""
    P, R = np.zeros((2, 3, 2)), np.zeros((2, 3, 2))
    P[HIGH, SEARCH, HIGH], R[HIGH, SEARCH, HIGH] = stay_high, r_search
    P[HIGH, SEARCH, LOW], R[HIGH, SEARCH, LOW] = 1 - stay_high, r_search
    P[HIGH, WAIT, HIGH], R[HIGH, WAIT, HIGH] = 1, r_wait
    P[LOW, SEARCH, LOW], R[LOW, SEARCH, LOW] = stay_low, r_search
    P[LOW, SEARCH, HIGH], R[LOW, SEARCH, HIGH] = 1 - stay_low, r_rescue
    P[LOW, WAIT, LOW], R[LOW, WAIT, LOW] = 1, r_wait
    P[LOW, RECHARGE, HIGH] = 1
    return P, R
