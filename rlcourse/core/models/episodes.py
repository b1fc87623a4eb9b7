"""Sample one episode of a fixed policy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rlcourse.core.arguments import validate_count
from rlcourse.core.arrays import Indices, Vector
from rlcourse.core.models.mdp import MDP
from rlcourse.core.models.policies import as_table
from rlcourse.core.models.sampling import (
    EnvState,
    create_env_state,
    sample_episode,
    sample_start_state,
)


@dataclass(frozen=True)
class Episode:
    """The states, actions and rewards of one episode. `len` gives its number of steps, T."""

    states: Indices  # s_0 … s_T
    actions: Indices  # a_0 … a_{T−1}
    rewards: Vector  # r_1 … r_T
    terminated: bool  # False if it was truncated at max_steps

    @classmethod
    def recorded(cls, env_state: EnvState, T: int) -> Episode:
        """Return a copy of the first `T` steps stored in `env_state`."""
        arrays = (
            env_state.states[: T + 1].copy(),
            env_state.actions[:T].copy(),
            env_state.rewards[:T].copy(),
        )
        return cls(*arrays, terminated=bool(env_state.terminal[env_state.states[T]]))

    def __len__(self) -> int:
        return len(self.actions)


def rollout(
    mdp: MDP, policy: ArrayLike | None = None, *, max_steps: int = 1000, seed: int | None = 0
) -> Episode:
    """Return one episode of `mdp` under `policy` (default: uniformly random).

    It is truncated after `max_steps` (default 1,000). `seed` (default 0) seeds the sampling.
    """
    env_state = create_env_state(
        mdp, validate_count("max_steps", max_steps), np.random.default_rng(seed)
    )
    return Episode.recorded(
        env_state, sample_episode(env_state, as_table(mdp, policy), sample_start_state(env_state))
    )
