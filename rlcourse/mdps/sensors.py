"""A robot that observes only the adjacent walls, so that different cells are aliased."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlcourse.core.arguments import validate_count
from rlcourse.core.arrays import Vector
from rlcourse.core.models.mdp import MDP, require_mdp
from rlcourse.core.models.policies import as_table
from rlcourse.dp.bellman import build_markov_chain


def wall_readings(maze: MDP) -> NDArray[np.str_]:
    """Return each state's illegal moves in `maze`, such as "NW", or "goal" if it is terminal."""
    require_mdp(maze)
    moves = np.array(maze.actions, dtype=str)
    return np.where(maze.terminal, "goal", ["".join(moves[~is_legal]) for is_legal in maze.legal])


def arrival_chances(mdp: MDP, policy: ArrayLike | None, steps: int) -> Vector:
    """Return, for each state of `mdp`, the probability that `policy` terminates within `steps`.

    A `policy` of None is uniformly random.
    """
    P, _ = build_markov_chain(mdp, as_table(mdp, policy))
    probs = mdp.terminal.astype(float)
    for _ in range(validate_count("steps", steps, 0)):
        probs = P @ probs
    return probs
