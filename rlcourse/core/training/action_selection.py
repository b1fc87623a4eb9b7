"""ε-greedy choice among the legal actions A(s), for use inside an episode."""

import numpy as np
from numpy.random import Generator

from rlcourse.core.arrays import Mask, Table, Vector
from rlcourse.core.models.sampling import EnvState, as_unsigned_index


def select_epsilon_greedy(env: EnvState, Q: Table, s: int, epsilon: float) -> int:
    """Return an action in state `s` that is ε-greedy on `Q`, using the random stream of `env`."""
    return as_unsigned_index(choose_action(Q[s], env.legal[s], epsilon, env.rng))


def choose_action(q: Vector, legal: Mask, epsilon: float, rng: Generator) -> int:
    """Return a random `legal` action with probability `epsilon`, or else a best one by `q`."""
    if rng.random() < epsilon:
        return choose_random_action(legal, rng)
    return choose_best_action(q, legal, rng)


def choose_random_action(legal: Mask, rng: Generator) -> int:
    """Return a uniformly random `legal` action."""
    while True:
        a = int(rng.random() * len(legal))
        if legal[a]:
            return a


def choose_best_action(q: Vector, legal: Mask, rng: Generator) -> int:
    """Return the `legal` action with the highest `q`. Ties are broken uniformly at random."""
    chosen, best_value, tie_count = 0, -np.inf, 0
    for a in range(len(q)):
        if q[a] > best_value:
            chosen, best_value, tie_count = a, q[a], 1
        elif q[a] == best_value:
            tie_count += 1
            if rng.random() * tie_count < 1:
                chosen = a
    # An illegal action's value is so low that it wins only if the others have diverged.
    return chosen if legal[chosen] else choose_random_action(legal, rng)


def fill_epsilon_greedy_probs(
    env: EnvState, Q: Table, s: int, epsilon: float, probs: Vector
) -> None:
    """Write each action's ε-greedy probability in state `s` into `probs`."""
    best_value, tie_count, legal_count = -np.inf, 0, 0
    for a in range(Q.shape[1]):
        if env.legal[s, a]:
            legal_count += 1
            if Q[s, a] > best_value or tie_count == 0:
                best_value, tie_count = Q[s, a], 1
            elif Q[s, a] == best_value:
                tie_count += 1
    explore, exploit = epsilon / legal_count, (1 - epsilon) / tie_count
    for a in range(Q.shape[1]):
        probs[a] = explore + exploit * (Q[s, a] == best_value) if env.legal[s, a] else 0.0
