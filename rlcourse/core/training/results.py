"""What a learner returns. Every array has the run as its first axis."""

from dataclasses import dataclass

import numpy as np

from rlcourse.core.arrays import Floats, Ints, Mask
from rlcourse.core.models.mdp import MDP

DIVERGENCE_FACTOR = 1e12  # an estimate this many times the largest reward has diverged


@dataclass(frozen=True, eq=False, repr=False)
class Learning:
    name: str
    mdp: MDP
    returns: Floats  # [run, episode]: the return from the start, discounted by mdp.gamma
    lengths: Ints  # [run, episode]
    truncated: Mask  # [run, episode]: whether it reached max_steps
    first_actions: Ints  # [run, episode]
    values: Floats  # the final V or Q of each run
    errors: Floats | None  # [run, k]: RMS distance from `truth` after k episodes, from k = 0
    history: Floats | None  # [run, k]: V or Q after k episodes, from k = 0
    note: str = ""

    @property
    def runs(self) -> int:
        return len(self.returns)

    @property
    def episodes(self) -> int:
        return self.returns.shape[1]

    @property
    def score(self) -> Floats:
        """[run]: the mean error after each episode if `truth` was given, else the mean return."""
        return (self.returns if self.errors is None else self.errors[:, 1:]).mean(axis=1)

    @property
    def diverged(self) -> Mask:
        """[run]: whether an estimate is NaN, infinite or 10¹² times the largest reward."""
        rewards = self.mdp.outcomes.rewards
        limit = DIVERGENCE_FACTOR * max(1.0, rewards.max(), -rewards.min())
        is_out_of_range = ~((self.values <= limit) & (self.values >= -limit))
        if self.values.ndim == 3:
            is_out_of_range &= self.mdp.legal
        return np.any(is_out_of_range.reshape(self.runs, -1), axis=1)

    def __repr__(self) -> str:
        tail_length = max(1, self.episodes // 10)
        lines = [
            f"{self.name} on {self.mdp.name}: {self.runs:,} × {self.episodes:,} episodes.",
            f"Mean return over the last {tail_length:,}: "
            f"{self.returns[:, -tail_length:].mean():.4g}.",
        ]
        if self.errors is not None:
            lines.append(f"Final RMS error: {self.errors[:, -1].mean():.4g}.")
        if self.truncated.any():
            lines.append(f"The step cap cut {self.truncated.sum():,} episodes short.")
        if self.diverged.any():
            lines.append(f"The estimates diverged in {self.diverged.sum():,} runs.")
        return "\n".join([*lines, self.note]).strip()


class Prediction(Learning):
    """Estimates of a policy's state values."""

    @property
    def V(self) -> Floats:
        """[run, s]"""
        return self.values


class Control(Learning):
    """Estimates of action values."""

    @property
    def Q(self) -> Floats:
        """[run, s, a], with −inf for illegal actions."""
        return self.values

    @property
    def V(self) -> Floats:
        """[run, s]: the value of the best action."""
        return self.Q.max(axis=-1)

    @property
    def policy(self) -> Ints:
        """[run, s]: the greedy action, and the first of them if several tie."""
        return np.argmax(self.Q, axis=-1)
