"""An MDP as a Gymnasium environment."""

from typing import Any

import numpy as np

from rlcourse.core.arguments import validate_count
from rlcourse.core.models.sampling import Simulator, TabularModel

try:
    import gymnasium
except ModuleNotFoundError:
    raise ModuleNotFoundError("to_gymnasium needs Gymnasium: pip install gymnasium") from None


class GymnasiumEnv(gymnasium.Env[int, int]):
    """Gymnasium permits any action, so an illegal one is replaced by the nearest legal one.

    That leaves the optimal values as they are. `info` holds the state's `action_mask`, and after
    a step the `action` that was really taken.
    """

    def __init__(self, mdp: TabularModel, max_steps: int | None = None) -> None:
        self.mdp = mdp
        self.observation_space, self.action_space = map(gymnasium.spaces.Discrete, mdp.legal.shape)  # type: ignore[assignment]
        limit = None if max_steps is None else validate_count("max_steps", max_steps)
        self._simulator = Simulator(mdp, limit, np.random.default_rng(), record=False)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """Start an episode, and return (s_0, info). `seed` reseeds, and `options` is ignored."""
        super().reset(seed=seed)
        s = self._simulator.start_episode(self.np_random)
        return s, self._build_info(s)

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Take `action`, and return (s_next, r, terminated, truncated, info)."""
        if self._simulator.state is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        if not self.action_space.contains(action):
            raise ValueError(f"The action is {action!r}; it must be in {self.action_space}.")
        legal = np.flatnonzero(self.mdp.legal[self._simulator.state])
        a = int(legal[np.argmin(abs(legal - action))])
        transition = self._simulator.apply_action(a)
        return *transition, self._build_info(transition[0]) | {"action": a}

    def _build_info(self, s: int) -> dict[str, Any]:
        return {"action_mask": self.mdp.legal[s].astype(np.int8)}
