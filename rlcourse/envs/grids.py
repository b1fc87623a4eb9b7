"""The course's gridworlds."""

from rlcourse.core.models.mdp import MDP
from rlcourse.envs.gridworld import CARDINAL_MOVES, KING_MOVES, gridworld


def cliff_walking(gamma: float = 1.0) -> MDP:
    """Return the cliff gridworld, with discount rate `gamma` (default 1).

    Each step costs 1. A step into the cliff costs 100 instead, and leads back to the start.
    """
    drawing = """
        ............
        ............
        ............
        SCCCCCCCCCCG
    """
    return gridworld(drawing, rewards={"C": -100}, hazards="C", gamma=gamma, name="Cliff walking")


def windy_gridworld(king_moves: bool = False, stay: bool = False, gamma: float = 1.0) -> MDP:
    """Return the gridworld whose middle columns push the agent upward. Each step costs 1.

    `king_moves` adds the diagonal moves, and `stay` a null move; both default to False. `gamma`
    (default 1) is the discount rate.
    """
    drawing = """
        ..........
        ..........
        ..........
        S......G..
        ..........
        ..........
        ..........
    """
    moves = (KING_MOVES if king_moves else CARDINAL_MOVES) | ({"stay": (0, 0)} if stay else {})
    wind = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)
    return gridworld(drawing, wind=wind, moves=moves, gamma=gamma, name="Windy gridworld")


def gridworld_5x5(gamma: float = 0.9) -> MDP:
    """Return the 5×5 gridworld, with discount rate `gamma` (default 0.9).

    Any action in A pays 10 and leads to a; in B, 5 and b. Hitting the edge costs 1.
    """
    drawing = """
        .A.B.
        .....
        ...b.
        .....
        .a...
    """
    jumps = {"A": ("a", 10), "B": ("b", 5)}
    return gridworld(
        drawing, step_reward=0, bump_reward=-1, jumps=jumps, gamma=gamma, name="5×5 gridworld"
    )


def gridworld_4x4(gamma: float = 1.0) -> MDP:
    """Return the 4×4 gridworld, with discount rate `gamma` (default 1).

    Each step costs 1, until either of two opposite corners is reached.
    """
    return gridworld(["G...", "....", "....", "...G"], gamma=gamma, name="4×4 gridworld")


def dyna_maze(gamma: float = 0.95) -> MDP:
    """Return a maze with discount rate `gamma` (default 0.95). Only the goal has a reward, of 1."""
    drawing = """
        .......#G
        ..#....#.
        S.#....#.
        ..#......
        .....#...
        .........
    """
    return gridworld(drawing, step_reward=0, rewards={"G": 1}, gamma=gamma, name="Dyna maze")


def sensor_maze(gamma: float = 1.0) -> MDP:
    """Return a maze in which several cells have the same adjacent walls.

    Each step costs 1, and a move into a wall is illegal. `gamma` (default 1) is the discount rate.
    """
    drawing = """
        .....
        .#.#.
        .#G#.
    """
    grid = gridworld(drawing)
    s_next = grid.P.argmax(axis=2)
    legal = s_next != [[s] for s in range(grid.n_states)]
    s, a = legal.nonzero()
    return MDP.from_outcomes(
        grid.states,
        grid.actions,
        (s, a, s_next[legal], 1.0, -1.0),
        gamma=gamma,
        terminal=grid.terminal,
        legal=legal,
        name="Sensor maze",
        layout=grid.layout,
    )
