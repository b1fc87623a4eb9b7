"""The hyperparameters of a run."""

from collections.abc import Collection
from dataclasses import dataclass

from rlcourse.core.arguments import validate_count, validate_fraction, validate_step_size

POLICIES = ("random", "good")  # "good" is ε-greedy on the optimal values
VIEWS = ("states", "actions")
MAX_STEPS = 1000  # an episode is truncated at this length


@dataclass(frozen=True)
class Settings:
    alpha: float = 0.5
    epsilon: float = 0.1
    lam: float = 0.8
    planning_steps: int = 10
    policy: str = "random"  # the policy that prediction evaluates
    seed: int = 0

    def __post_init__(self) -> None:
        vars(self).update(
            alpha=validate_step_size("alpha", self.alpha),
            epsilon=validate_fraction("epsilon", self.epsilon),
            lam=validate_fraction("lam", self.lam),
            planning_steps=validate_count("planning_steps", self.planning_steps, 0),
            policy=validate_choice("policy", self.policy, POLICIES),
            seed=validate_count("seed", self.seed, 0),
        )


def validate_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` if it is in `choices`; otherwise raise a ValueError that cites `name`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(map(repr, choices))}.")
    return value
