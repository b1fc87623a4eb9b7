"""A gridworld whose best route depends on the discount rate, the noise and the step reward."""

import functools

from rlcourse.core.arguments import validate_number
from rlcourse.core.arrays import Mask, Vector
from rlcourse.core.models.mdp import MDP
from rlcourse.core.models.policies import best_actions
from rlcourse.dp.rules import iterate_policy, q_from_v, solve_policy
from rlcourse.envs.gridworld import gridworld

DRAWING = """
    ......
    .####.
    .#XX#.
    S....G
    .#XX##
    .E####
"""
EXITS = {"G": 10.0, "E": 2.0, "X": -10.0}
LIMITS = {"gamma": (0.0, 0.99), "noise": (0.0, 0.5), "step_reward": (-2.0, 2.0)}
# Each completes "the agent …".
ROUTES = {
    "near": "leaves by the near exit E",
    "bridge": "crosses the bridge to G",
    "detour": "takes the detour along the top to G",
    "stay": "never leaves",
    "pit": "jumps into a pit",
}


def crossroads(gamma: float = 0.9, noise: float = 0.0, step_reward: float = 0.0) -> MDP:
    """Return the gridworld in which entering G pays 10, E 2 and a pit X −10, and ends the episode.

    `gamma` (default 0.9) is the discount rate. `noise` (default 0) is the probability of moving at
    right angles to the chosen move. Other steps pay `step_reward` (default 0).
    """
    return gridworld(
        DRAWING,
        rewards=EXITS,
        terminal="".join(EXITS),
        gamma=validate_number("gamma", gamma, *LIMITS["gamma"]),
        slip=validate_number("noise", noise, *LIMITS["noise"]),
        step_reward=validate_number("step_reward", step_reward, *LIMITS["step_reward"]),
        name="Crossroads",
    )


def solve_dense_mdp(mdp: MDP) -> tuple[Vector, Mask]:
    """Return V* and a mask [s, a] of the optimal actions, for a small `mdp` with γ < 1."""
    evaluate = functools.partial(solve_policy, mdp.P, mdp.R, gamma=mdp.gamma)
    initial_policy = mdp.legal.argmax(axis=1)
    V = evaluate(iterate_policy(mdp.P, mdp.R, mdp.legal, initial_policy, mdp.gamma, evaluate))
    return V, best_actions(mdp, q_from_v(mdp.P, mdp.R, V, mdp.gamma))


def optimal_routes(gamma: float, noise: float, step_reward: float) -> list[str]:
    """Return the routes that optimal actions take from S if no move slips; several if they tie.

    `gamma`, `noise` and `step_reward` are the arguments of `crossroads`.
    """
    _, best = solve_dense_mdp(crossroads(gamma, noise, step_reward))
    deterministic = crossroads()
    successors, cells = deterministic.P.argmax(axis=2), "".join(DRAWING.split()).replace("#", "")
    frontier, found_routes = {cells.index("S")}, set()
    for _ in cells:  # a path with more steps than there are cells contains a cycle
        steps = {(s, int(s_next)) for s in frontier for s_next in successors[s, best[s]]}
        for s, s_next in steps:
            side = "bridge" if s_next == s + 1 else "detour"  # from which G would be entered
            found_routes.add({"G": side, "E": "near", "X": "pit"}.get(cells[s_next]))
        frontier = {s_next for _, s_next in steps if not deterministic.terminal[s_next]}
    return [route for route in ROUTES if route in found_routes or (route == "stay" and frontier)]


def describe_routes(routes: list[str]) -> str:
    """Return a clause that describes the agent's behaviour, given its optimal `routes`."""
    description = ", or ".join(ROUTES[route] for route in routes)
    return (
        f"the agent {description}"
        if len(routes) == 1
        else f"actions tie, so the agent either {description}"
    )


def design_route(route: str) -> tuple[float, float, float]:
    """One of the many (gamma, noise, step_reward) that make `route` the only optimal one."""
    return {
        "near": (0.3, 0.0, 0.0),  # impatient
        "bridge": (0.9, 0.0, 0.0),  # patient and sure-footed
        "detour": (0.99, 0.3, 0.0),  # patient and clumsy
        "stay": (0.9, 0.0, 2.0),  # 2 / (1 − 0.9) = 20 beats every exit
    }[route]
