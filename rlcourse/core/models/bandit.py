"""A multi-armed bandit, optionally with contexts."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from rlcourse.core.arguments import to_finite_array, validate_count, validate_number
from rlcourse.core.arrays import Table


@dataclass(frozen=True, eq=False, repr=False)
class Bandit:
    """A bandit problem. Create one with a function of `rl.envs`, such as `testbed` or `bandit`."""

    means: Table  # [context, arm]; each step's context is sampled uniformly
    noise: float = 1.0  # the standard deviation of a reward around its mean
    spread: float = 0.0  # each run adds its own N(0, spread²) to each mean
    drift: float = 0.0  # each step adds N(0, drift²) to each mean
    clicks: bool = False  # rewards are 1 or 0, and a mean is the probability of a 1
    name: str = "Bandit"

    def __post_init__(self) -> None:
        means = np.atleast_2d(to_finite_array("means", self.means))
        if means.ndim != 2 or means.size == 0:
            raise ValueError(f"means has shape {means.shape}; it must be [arm] or [context, arm].")
        if self.clicks and (means.min() < 0 or means.max() > 1 or self.spread or self.drift):
            raise ValueError("With clicks, means must be from 0 to 1, with no spread or drift.")
        means.flags.writeable = False
        object.__setattr__(self, "means", means)
        for name in ("noise", "spread", "drift"):
            object.__setattr__(self, name, validate_number(name, getattr(self, name), 0))

    @property
    def n_arms(self) -> int:
        return self.means.shape[1]

    @property
    def n_contexts(self) -> int:
        return self.means.shape[0]

    def pull(self, arm: int, rng: Generator, context: int = 0) -> float:
        """Return one reward of `arm` in `context` (default 0), sampled with `rng`.

        The means must be fixed: no `spread` and no `drift`.
        """
        if self.spread or self.drift:
            raise ValueError(f"{self.name} has other means in each run; use rl.envs.bandit(means).")
        for name, value, size in (("arm", arm, self.n_arms), ("context", context, self.n_contexts)):
            if validate_count(name, value, 0) >= size:
                raise ValueError(f"{name} is {value}; it must be from 0 to {size - 1}.")
        return sample_reward(float(self.means[context, arm]), self.noise, self.clicks, rng)

    def __repr__(self) -> str:
        contexts = f" in {self.n_contexts} contexts" * (self.n_contexts > 1)
        return f"<{self.name}: {self.n_arms} arms{contexts}>"


def sample_reward(mean: float, noise: float, clicks: bool, rng: Generator) -> float:
    """Return a sample of Bernoulli(`mean`) if `clicks`, and otherwise of N(`mean`, `noise`²)."""
    if clicks:
        return 1.0 if rng.random() < mean else 0.0
    return mean + noise * rng.standard_normal()
