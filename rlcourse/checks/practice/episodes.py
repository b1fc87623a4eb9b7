"""Text for an episode and its returns."""

from collections.abc import Iterable

from rlcourse.checks.practice.formatting import (
    add_subscript,
    format_equation,
    format_list,
    format_target,
)
from rlcourse.core.arrays import Vector
from rlcourse.mc.rules import discounted_returns

STATES = "ABCDEF"


def describe_episode(states: Iterable[int], rewards: Vector, end: str = "end") -> str:
    """Return a sentence that lists `states` and `rewards`. `end` names the terminal state."""
    path = " → ".join([*(STATES[s] for s in states), end])
    return f"An episode goes {path}, with the rewards {format_list(rewards)}."


def explain_returns(rewards: Vector, gamma: float, first: int = 0) -> list[str]:
    """Return the solution steps for the returns of `rewards`, discounted by `gamma`.

    They run from the last time step back to time `first` (default 0).
    """
    returns = [*discounted_returns(rewards, gamma), 0.0]
    return [
        "Work backwards from 0 at the end. Each return is a reward plus γ times the next return.",
        *(
            format_equation(
                add_subscript("R", t), format_target(rewards[t], gamma, returns[t + 1]), returns[t]
            )
            for t in reversed(range(first, len(rewards)))
        ),
    ]
