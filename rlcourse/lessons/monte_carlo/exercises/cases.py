"""Cases for the Monte Carlo rules that update a table from one whole episode."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlcourse.checks.cases import Case, format_value

NO_REPEAT, REPEATED_STATE = "when no state comes up twice", "when a state comes up again"
OTHER_ACTION = "when a state comes up again with another action"
REPEATED_PAIR = "when a state comes up again with the same action"


def generate_averaging_cases(rng: np.random.Generator, pairs: bool) -> Iterator[Case]:
    """Yield cases, drawn from `rng`, for a rule that averages returns.

    The table is Q if `pairs` is true, and V otherwise. N holds the counts.
    """
    situations = (NO_REPEAT, OTHER_ACTION, REPEATED_PAIR) if pairs else (NO_REPEAT, REPEATED_STATE)
    for variant in range(16):
        for situation in situations:
            yield Case(situation, **_draw_arguments(rng, situation, variant, pairs))


def _draw_arguments(
    rng: np.random.Generator, situation: str, variant: int, pairs: bool
) -> dict[str, Any]:
    """Draw one case's arguments. Variants 0 to 2 are small; most others are edge cases."""
    is_small = variant < 3
    S, A = (3, 2) if is_small else (int(rng.integers(5, 9)), int(rng.integers(2, 5)))
    if variant == 12 and pairs:  # more actions than states
        S, A = 2, 5
    if situation == NO_REPEAT:
        states = rng.permutation(S)[: 2 if is_small else 1 if variant == 3 else S - variant % 2]
        actions = rng.integers(A, size=len(states))
    elif is_small:  # one state is visited twice
        states = rng.permutation(S)[[[0, 1, 0], [0, 0, 1], [0, 1, 1]][variant]]
        first, last = (0, 2) if variant == 0 else (variant - 1, variant)
        actions = rng.integers(A, size=3)
        actions[last] = actions[first] ^ (situation == OTHER_ACTION)
    elif situation == OTHER_ACTION:  # more steps than states, and no pair twice
        states, actions = np.divmod(rng.permutation(S * A)[: S * A if variant == 12 else S + 3], A)
    else:
        T = 60 if variant == 15 else int(rng.integers(6, 13))
        states, actions = rng.integers(S, size=T), rng.integers(A, size=T)
        states[-2], actions[-2] = states[1], actions[1]

    shape, T = (S, A) if pairs else (S,), len(states)
    if is_small:
        table = rng.choice(np.array([-6.0, -2.0, 2.0, 6.0, 10.0]), shape)
        N, rewards = np.full(shape, (1.0, 3.0, 0.0)[variant]), rng.permutation([4.0, 8, -12])[:T]
    else:
        table = rng.normal({4: -20, 5: 20}.get(variant, 0), 3, shape)
        N, rewards = rng.integers(5, size=shape).astype(float), rng.normal(0, 3, T)
    if variant == 6:  # the first episode of a run
        table[:] = N[:] = 0
    if variant == 7:  # only the last reward is nonzero
        rewards[:-1] = 0
    if variant == 8:  # all returns are 0
        rewards[:] = 0
    if variant == 9:  # late in a run
        N += 200
    if variant == 13:  # earlier returns that cancel
        table[:], N = 0, N + 2
    gamma = 0.5 if is_small else {10: 1.0, 11: 0.0}.get(variant, rng.uniform(0.5, 0.99))
    episode = {"states": states, "actions": actions, "rewards": rewards}
    return {"V": table, "Q": table, "N": N, "gamma": gamma, **episode}


def describe_episode_case(c: Case) -> str:
    """Format case `c`, with the episode on one line and each table on its own line."""
    episode = [name for name in c.arguments if name in ("states", "actions", "rewards", "gamma")]
    lines = [episode, *([name] for name in c.arguments if name not in episode)]
    return "\n".join(
        ", ".join(f"{k} = {format_value(c.arguments[k])}" for k in line) for line in lines
    )
