"""What a bandit learner returns."""

from dataclasses import dataclass

import numpy as np

from rlcourse.core.arrays import Floats, Ints, Mask, Vector
from rlcourse.core.models.bandit import Bandit


@dataclass(frozen=True, eq=False, repr=False)
class Pulls:
    """The tables are [run, arm], or [run, context, arm] for a contextual bandit."""

    name: str
    bandit: Bandit
    rewards: Floats  # [run, step]
    actions: Ints  # [run, step]
    gaps: Floats  # [run, step]: the best arm's mean, less that of the arm pulled
    Q: Floats  # the final estimates, or the gradient bandit's preferences
    counts: Floats  # the pulls of each arm
    means: Floats  # the true means, at the end
    note: str = ""

    @property
    def mean_reward(self) -> Vector:
        """[step], over the runs."""
        return self.rewards.mean(axis=0)

    @property
    def optimal(self) -> Mask:
        """[run, step]: whether a best arm was pulled."""
        return self.gaps == 0

    @property
    def regret(self) -> Floats:
        """[run, step]: the expected reward lost so far, against always pulling a best arm."""
        return np.cumsum(self.gaps, axis=1)

    @property
    def score(self) -> Vector:
        """[run]: the mean reward per step."""
        return self.rewards.mean(axis=1)

    @property
    def diverged(self) -> Mask:
        return np.any(~np.isfinite(self.Q).reshape(len(self.Q), -1), axis=1)

    def __repr__(self) -> str:
        runs, steps = self.rewards.shape
        tail_length = max(1, steps // 10)
        lines = [
            f"{self.name} on {self.bandit.name}: {runs:,} × {steps:,} steps.",
            f"Over the last {tail_length:,}: "
            f"mean reward {self.rewards[:, -tail_length:].mean():.4g}, "
            f"and a best arm {np.mean(self.gaps[:, -tail_length:] == 0):.1%} of the time.",
        ]
        if self.diverged.any():
            lines.append(f"The estimates diverged in {self.diverged.sum():,} runs.")
        return "\n".join([*lines, self.note]).strip()
