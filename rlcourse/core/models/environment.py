"""An MDP with Gymnasium's `reset` and `step` interface, for training loops that you write."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from rlcourse.core.arguments import validate_count
from rlcourse.core.models.episodes import Episode
from rlcourse.core.models.mdp import MDP
from rlcourse.core.models.sampling import EnvState, Simulator


class Discrete:
    """The integers from 0 to `n` − 1, like Gymnasium's `Discrete`. `sample` draws from `rng`."""

    start = 0
    shape = ()
    dtype = np.dtype(np.int64)

    def __init__(self, n: int, rng: np.random.Generator) -> None:
        self.n, self.np_random = n, rng

    def sample(self, mask: ArrayLike | None = None) -> int:
        """Draw uniformly, among the nonzero entries of `mask` if it is given."""
        if mask is None:
            return int(self.np_random.integers(self.n))
        return int(self.np_random.choice(np.flatnonzero(mask)))

    def seed(self, seed: int | None = None) -> None:
        """Restart the stream that `sample` draws from."""
        self.np_random = np.random.default_rng(seed)

    def contains(self, x: object) -> bool:
        """Return whether `x` is an integer from 0 to `n` − 1."""
        if isinstance(x, np.ndarray) and x.ndim == 0:
            x = x.item()
        return isinstance(x, int | np.integer) and 0 <= int(x) < self.n

    __contains__ = contains

    def __repr__(self) -> str:
        return f"Discrete({self.n})"


class NoEpisodeError(RuntimeError):
    """`step` was called before `reset`, or after the episode's end."""


class Environment:
    """Simulates `mdp` without Gymnasium, and records every episode in `episodes`.

    Episodes are truncated after `max_steps` (default 10,000). `seed` (default 0) seeds the
    sampling.

    As in Gymnasium, `action_space` and `observation_space` have `n`, `sample()` and `contains(x)`.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}
    render_mode = spec = None

    def __init__(self, mdp: MDP, max_steps: int = 10_000, seed: int | None = 0) -> None:
        self.n_states, self.n_actions = mdp.legal.shape
        limit, rng = validate_count("max_steps", max_steps), np.random.default_rng(seed)
        self._simulator = Simulator(mdp, limit, rng, record=True)
        action_rng, observation_rng = rng.spawn(2)  # independent of the dynamics' stream
        self.action_space = Discrete(self.n_actions, action_rng)
        self.observation_space = Discrete(self.n_states, observation_rng)
        self._finished_episodes: list[Episode] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """Start an episode, and return its first state and an empty `info`.

        `seed` reseeds the sampling, unless it is None (the default). `options` is ignored.
        """
        self._finish_episode()
        rng = None if seed is None else np.random.default_rng(seed)
        return self._simulator.start_episode(rng), {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Take `action`, and return (s_next, r, terminated, truncated, info).

        `truncated` is True if the episode reached `max_steps` without terminating.
        """
        s = self._simulator.state
        if s is None:
            raise NoEpisodeError(
                "no episode is running. Call reset() first, and again once step() has "
                "returned terminated or truncated."
            )
        if not self.action_space.contains(action):
            raise ValueError(
                f"The action must be an integer below {self.n_actions}, not {action!r}."
            )
        if not self._env_state.legal[s, int(action)]:
            raise ValueError(f"Action {action} is illegal in state {s}.")
        s_next, r, terminated, truncated = self._simulator.apply_action(int(action))
        if terminated or truncated:
            self._finish_episode()
        return s_next, r, terminated, truncated, {}

    def render(self) -> None:
        """Do nothing, as in Gymnasium when `render_mode` is None."""

    def close(self) -> None:
        """Do nothing: the environment holds no resources."""

    @property
    def unwrapped(self) -> Self:
        """The environment itself."""
        return self

    @property
    def np_random(self) -> np.random.Generator:
        """The generator of the start states, transitions and rewards."""
        return self._env_state.rng

    @property
    def episodes(self) -> list[Episode]:
        """Each episode in which a step was taken, including the current one."""
        return self._finished_episodes + self._copy_current_episode()

    @property
    def _env_state(self) -> EnvState:
        return self._simulator.env_state

    def _copy_current_episode(self) -> list[Episode]:
        """Return a list with the current episode, or an empty list if it has no steps."""
        step_count = self._simulator.step_count
        return [Episode.recorded(self._env_state, step_count)] if step_count else []

    def _finish_episode(self) -> None:
        self._finished_episodes += self._copy_current_episode()
        self._simulator.state, self._simulator.step_count = None, 0
