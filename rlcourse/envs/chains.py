"""Small MDPs that each illustrate one concept."""

import string

import numpy as np

from rlcourse.core.arguments import (
    require_memory,
    validate_count,
    validate_fraction,
    validate_number,
)
from rlcourse.core.models.mdp import MDP


def random_walk(n_states: int = 5, left_reward: float = 0.0, gamma: float = 1.0) -> MDP:
    """Return a chain that starts in the middle. Its one action moves left or right at random.

    States 1 to `n_states` (default 5) are the chain. Leaving it on the left (state 0) pays
    `left_reward` (default 0), and on the right pays 1. The book's 19-state walk has
    `left_reward=-1`. `gamma` (default 1) is the discount rate.
    """
    n = validate_count("n_states", n_states)
    s = np.arange(1, n + 1)[:, None]
    s_next = s + np.array([-1, 1])
    r = (s_next == n + 1) + validate_number("left_reward", left_reward) * (s_next == 0)
    row = string.ascii_uppercase[:n] if n <= 26 else range(1, n + 1)
    return MDP.from_outcomes(
        ("left end", *row, "right end"),
        ("step",),
        (s, 0, s_next, 0.5, r),
        gamma=gamma,
        start=(n + 1) // 2,
        terminal=[0, n + 1],
        name="Random walk",
    )


def maximization_bias(n_actions: int = 10, gamma: float = 1.0) -> MDP:
    """Return the MDP in which A leads left (action 0) to B or right (1) to the end, with reward 0.

    Each of B's `n_actions` (default 10) ends the episode with a reward drawn from N(−0.1, 1).
    `gamma` (default 1) is the discount rate.
    """
    n = validate_count("n_actions", n_actions)
    A, B, END = range(3)
    entries = [(A, 0, B, 0.0, 0.0), (A, 1, END, 0.0, 0.0)]
    entries += [(B, a, END, -0.1, 1.0) for a in range(n)]
    s, a, s_next, r, noise = zip(*entries, strict=True)
    legal = np.zeros((3, max(n, 2)), dtype=bool)
    legal[s, a] = True
    return MDP.from_outcomes(
        ("A", "B", "end"),
        ("left", "right", *range(2, n)),
        (s, a, s_next, 1.0, r),
        gamma=gamma,
        start=A,
        terminal=[END],
        legal=legal,
        noise=noise,
        name="Maximization bias",
    )


def recycling_robot(
    stay_high: float = 0.8,
    stay_low: float = 0.4,
    r_search: float = 2.0,
    r_wait: float = 1.0,
    r_rescue: float = -3.0,
    gamma: float = 0.9,
) -> MDP:
    """Return the recycling robot: searching pays more than waiting, but may drain the battery.

    `stay_high` (default 0.8) and `stay_low` (0.4) are the probabilities that a search leaves the
    charge unchanged. Searching pays `r_search` (2) and waiting `r_wait` (1). A robot with an empty
    battery is rescued and recharged, for `r_rescue` (−3). Recharging is legal only when the charge
    is low. `gamma` (0.9) is the discount rate.
    """
    high, low = validate_fraction("stay_high", stay_high), validate_fraction("stay_low", stay_low)
    table = {
        ("high", "search"): [(high, "high", r_search), (1 - high, "low", r_search)],
        ("high", "wait"): [(1.0, "high", r_wait)],
        ("low", "search"): [(low, "low", r_search), (1 - low, "high", r_rescue)],
        ("low", "wait"): [(1.0, "low", r_wait)],
        ("low", "recharge"): [(1.0, "high", 0.0)],
    }
    return MDP.from_function(
        lambda s, a: table[s, a],
        lambda s: [a for state, a in table if state == s],
        states=("high", "low"),
        start="high",
        gamma=gamma,
        name="Recycling robot",
    )


def two_step_tree(gamma: float = 1.0) -> MDP:
    """Return the lecture's "counterexample": two choices of L or R.

    LL pays 5, RR 10, and the rest 0. `gamma` (default 1) is the discount rate.
    """

    def list_transitions(s: str, a: str) -> list[tuple[float, str, float]]:
        if s == "start":
            return [(1.0, f"after {a}", 0.0)]
        return [(1.0, "end", {"LL": 5.0, "RR": 10.0}.get(s[-1] + a, 0.0))]

    return MDP.from_function(
        list_transitions,
        ("L", "R"),
        start="start",
        terminal=["end"],
        gamma=gamma,
        name="Two-step tree",
    )


def infinite_variance(gamma: float = 1.0) -> MDP:
    """Return an MDP with one non-terminal state, and discount rate `gamma` (default 1).

    Right terminates with reward 0. Left terminates with reward 1 with probability 0.1, and
    otherwise stays.
    """
    table = {"left": [(0.9, "s", 0.0), (0.1, "end", 1.0)], "right": [(1.0, "end", 0.0)]}
    return MDP.from_function(
        lambda s, a: table[a],
        tuple(table),
        start="s",
        terminal=["end"],
        gamma=gamma,
        name="One-state loop",
    )


def gambler(p_heads: float = 0.4, goal: int = 100, gamma: float = 1.0) -> MDP:
    """Return the gambler's problem: the state is the capital, and the action is the stake.

    A stake wins with probability `p_heads` (default 0.4), and reaching `goal` (default 100) pays 1.
    `gamma` (default 1) is the discount rate.

    A stake of 0 is illegal: it would tie with the best stake everywhere, and never end.
    """
    p, goal = validate_fraction("p_heads", p_heads), validate_count("goal", goal, 2)
    require_memory(150 * goal**2, f"A gambler with goal={goal:,}")
    capital, stakes = np.arange(goal + 1)[:, None], np.arange(goal // 2 + 1)
    legal = (stakes >= 1) & (stakes <= np.minimum(capital, goal - capital))
    s, a = (indices[:, None] for indices in np.nonzero(legal))
    s_next = s + a * np.array([1, -1])
    return MDP.from_outcomes(
        goal + 1,
        len(stakes),
        (s, a, s_next, [p, 1 - p], s_next == goal),
        gamma=gamma,
        terminal=[0, goal],
        legal=legal,
        name="Gambler",
    )
