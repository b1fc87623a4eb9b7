"""Sample transitions from an MDP. The functions run both as Python and compiled by Numba."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from rlcourse.core.arguments import require_memory
from rlcourse.core.arrays import Indices, Mask, Table, Vector
from rlcourse.core.models.outcomes import Outcomes


class TabularModel(Protocol):
    """The fields of `MDP` that sampling reads. `MDP` imports this module, and not the reverse."""

    @property
    def outcomes(self) -> Outcomes: ...
    @property
    def terminal(self) -> Mask: ...
    @property
    def legal(self) -> Mask: ...
    @property
    def gamma(self) -> float: ...
    @property
    def start(self) -> Vector: ...


class EnvState(NamedTuple):
    """An MDP's tables, a random generator, and the buffers of the current episode."""

    outcomes: Outcomes
    terminal: Mask
    legal: Mask
    gamma: float
    is_deterministic: bool  # each (s, a) has one outcome, so a row index is an entry index
    start_states: Indices
    start_cumulative: Vector
    rng: Generator
    max_steps: int
    states: Indices  # s_0 … s_T
    actions: Indices  # a_0 … a_{T−1}, and a slot for an a_T that is selected but not taken
    rewards: Vector  # r_1 … r_T
    bootstrapped_rewards: (
        Vector  # a copy of `rewards` whose last entry includes the bootstrap value
    )


def create_env_state(mdp: TabularModel, max_steps: int, rng: Generator) -> EnvState:
    """Return the state for sampling `mdp` with `rng`, with buffers for `max_steps` steps."""
    require_memory(32 * max_steps, f"An episode of max_steps={max_steps:,}")
    starts = np.flatnonzero(mdp.start)
    is_deterministic = len(mdp.outcomes.probs) == mdp.legal.size and bool(mdp.legal.all())
    return EnvState(
        *(mdp.outcomes, mdp.terminal, mdp.legal, mdp.gamma, is_deterministic),
        *(starts, np.cumsum(mdp.start[starts[:-1]]), rng, max_steps),
        states=np.empty(max_steps + 1, dtype=np.int64),
        actions=np.empty(max_steps + 1, dtype=np.int64),
        rewards=np.empty(max_steps),
        bootstrapped_rewards=np.empty(max_steps),
    )


def as_unsigned_index(i: int) -> int:
    """Return `i`. The mask proves to Numba that it is non-negative, which speeds up indexing."""
    return int(i) & 0xFFFF_FFFF_FFFF


def sample_start_state(env_state: EnvState) -> int:
    """Sample the start state s_0, store it in `env_state`, and return it."""
    i = 0
    if len(env_state.start_states) > 1:
        i = int(np.searchsorted(env_state.start_cumulative, env_state.rng.random(), side="right"))
    env_state.states[0] = env_state.start_states[i]
    return as_unsigned_index(env_state.states[0])


def sample_transition(env_state: EnvState, t: int, s: int, a: int) -> tuple[float, int, bool]:
    """Take action `a` in state `s` at time `t`. Store the transition, and return (r, s′, done)."""
    outcomes = env_state.outcomes
    k = row = as_unsigned_index(s * env_state.legal.shape[1] + a)
    if not env_state.is_deterministic:
        k = as_unsigned_index(
            sample_index(
                outcomes.probs, outcomes.offsets[row], outcomes.offsets[row + 1], env_state.rng
            )
        )
    r, s_next = float(outcomes.rewards[k]), as_unsigned_index(outcomes.next_states[k])
    if len(outcomes.noise) and outcomes.noise[k] > 0:
        r += float(outcomes.noise[k]) * env_state.rng.standard_normal()
    env_state.actions[t], env_state.rewards[t], env_state.states[t + 1] = a, r, s_next
    return r, s_next, bool(env_state.terminal[s_next])


def sample_index(probs: Vector, start: int, stop: int, rng: Generator) -> int:
    """Return an index in range(`start`, `stop`), sampled with those entries of `probs`."""
    if stop - start == 1:
        return start
    u, chosen = rng.random(), start
    for k in range(start, stop - 1):
        u -= probs[k]
        chosen += int(u >= 0)  # counting avoids an unpredictable branch
        if k - start >= 16 and u < 0:
            break
    if u >= probs[stop - 1]:  # rounding error left u beyond the last entry
        while not probs[chosen] > 0 and chosen > start:
            chosen -= 1
    return chosen


def sample_policy_action(env_state: EnvState, pi: Table, s: int) -> int:
    """Return an action sampled from `pi[s]`."""
    return sample_index(pi[s], 0, pi.shape[1], env_state.rng)


def sample_episode(env_state: EnvState, pi: Table, s: int, start_time: int = 0) -> int:
    """Follow `pi` from state `s` at `start_time` until termination or `max_steps`.

    Return the episode's length.
    """
    for t in range(start_time, env_state.max_steps):
        _, s, done = sample_transition(env_state, t, s, sample_policy_action(env_state, pi, s))
        if done:
            return t + 1
    return env_state.max_steps


def compute_episode_return(env_state: EnvState, T: int) -> float:
    """Return the discounted sum of the first `T` stored rewards."""
    G, discount = 0.0, 1.0
    for t in range(T):
        G += discount * env_state.rewards[t]
        discount *= env_state.gamma
    return G


def fill_bootstrapped_rewards(env_state: EnvState, T: int, bootstrap_value: float) -> None:
    """Copy the first `T` rewards. If s_T is not terminal, add γ `bootstrap_value` to the last.

    An update rule for whole episodes then bootstraps after truncation, with no special case.
    """
    for t in range(T):
        env_state.bootstrapped_rewards[t] = env_state.rewards[t]
    if not env_state.terminal[env_state.states[T]]:
        env_state.bootstrapped_rewards[T - 1] += env_state.gamma * bootstrap_value


class Simulator:
    """The episode state behind `Environment` and `GymnasiumEnv`, which validate the actions.

    Episodes are truncated at `max_steps`, unless it is None. The buffers hold the whole episode
    if `record`, which needs `max_steps`, and otherwise only the last transition.
    """

    def __init__(
        self, mdp: TabularModel, max_steps: int | None, rng: Generator, record: bool
    ) -> None:
        self.max_steps, self.record = max_steps, record
        self.env_state = create_env_state(mdp, max_steps if record and max_steps else 1, rng)
        self.state: int | None = None  # None while no episode is running
        self.step_count = 0

    def start_episode(self, rng: Generator | None) -> int:
        """Sample and return s_0. `rng` replaces the generator, unless it is None."""
        if rng is not None:
            self.env_state = self.env_state._replace(rng=rng)
        self.state, self.step_count = sample_start_state(self.env_state), 0
        return self.state

    def apply_action(self, a: int) -> tuple[int, float, bool, bool]:
        """Take the legal action `a`, and return (s_next, r, terminated, truncated)."""
        assert self.state is not None
        t = self.step_count if self.record else 0
        r, self.state, terminated = sample_transition(self.env_state, t, self.state, a)
        self.step_count += 1
        is_at_limit = self.max_steps is not None and self.step_count >= self.max_steps
        return self.state, r, terminated, is_at_limit and not terminated
