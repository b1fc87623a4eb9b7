"""A random three-state MDP with value estimates, for the problems of lessons 2 and 3."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from rlcourse.checks.practice.display import Block, build_table
from rlcourse.checks.practice.formatting import (
    format_equation,
    format_list,
    format_number,
    format_target,
    format_weighted_sum,
)
from rlcourse.checks.practice.sampling import draw_discount, draw_integers, draw_option, draw_values
from rlcourse.core.arrays import Floats, Mask, Table, Vector
from rlcourse.dp.rules import q_from_v

STATES, ACTIONS = ("A", "B", "end"), ("left", "right")
A, B, END = range(3)


@dataclass(frozen=True)
class Model:
    P: Floats
    R: Floats
    legal: Mask
    V: Vector
    gamma: float

    @property
    def Q(self) -> Table:
        """The one-step look-ahead from V, with −∞ for an illegal action."""
        return np.where(self.legal, q_from_v(self.P, self.R, self.V, self.gamma), -np.inf)

    def describe(self, states: Sequence[int]) -> list[Block]:
        """Return blocks that give V and the outcomes of each action in `states`."""
        rows: list[list[str | float]] = [
            [STATES[s], ACTIONS[a], STATES[s_next], self.P[s, a, s_next], self.R[s, a, s_next]]
            for s, a, s_next in np.argwhere(self.P)
            if s in states
        ]
        illegal_actions = "".join(
            f" Going {ACTIONS[a]} is not allowed in {STATES[s]}."
            for s, a in np.argwhere(~self.legal)
        )
        return [
            f"An MDP has the states A and B, and a terminal state, end. With γ = {self.gamma}, "
            f"the estimates are V(A) = {format_number(self.V[A])} and V(B) = "
            f"{format_number(self.V[B])}."
            f"{illegal_actions}",
            build_table(["state", "action", "next state", "probability", "reward"], rows),
        ]

    def look_ahead(self, s: int, a: int) -> str:
        """Return the equation for Q(`s`, `a`)."""
        outcomes = np.flatnonzero(self.P[s, a])
        targets = [
            format_target(self.R[s, a, s_next], self.gamma, self.V[s_next]) for s_next in outcomes
        ]
        terms = [
            f"{format_number(self.P[s, a, s_next])} × ({x})"
            for s_next, x in zip(outcomes, targets, strict=True)
        ]
        arithmetic = " + ".join(terms if len(terms) > 1 else targets)
        return format_equation(f"Q({STATES[s]}, {ACTIONS[a]})", arithmetic, self.Q[s, a])

    def explain_action_values(self, s: int) -> list[str]:
        """Return one solution step for each action of state `s`."""
        return [
            self.look_ahead(s, a)
            if self.legal[s, a]
            else f"Going {action} is not allowed in {STATES[s]}, so it counts as −∞, not as 0."
            for a, action in enumerate(ACTIONS)
        ]

    def explain_backup(self, s: int, pi: Table, value: float) -> list[str]:
        """Return the solution steps that average Q(`s`, ·) under `pi`, giving `value`."""
        average = format_equation(f"V({STATES[s]})", format_weighted_sum(pi[s], self.Q[s]), value)
        return [*self.explain_action_values(s), average]

    def format_maximum(self, s: int) -> str:
        """Format the maximum of Q(`s`, ·)."""
        return f"max({format_list(self.Q[s])})"

    def compute_wrong_answers(self, solve: Callable[[Model], ArrayLike]) -> dict[str, ArrayLike]:
        """Return, by cause, the result of `solve` under each common look-ahead mistake."""
        possible = self.P > 0
        wrong_models = {
            "did not discount. γ multiplies the next state's value.": replace(self, gamma=1.0),
            "discounted the reward too. It comes at once.": replace(self, R=self.gamma * self.R),
            "left the rewards out. Each outcome is worth its reward plus γ V(s′).": (
                replace(self, R=0 * self.R)
            ),
            "dropped the reward for reaching the end. Only the steps after it pay nothing.": (
                replace(self, R=self.R * (np.arange(3) != END))
            ),
            "took the outcomes to be equally likely. Weight each by its probability.": (
                replace(self, P=possible / possible.sum(axis=2, keepdims=True).clip(1))
            ),
            "let an illegal action count as 0. Only the legal ones compete.": (
                replace(self, legal=np.ones_like(self.legal))
            ),
        }
        return {cause: solve(model) for cause, model in wrong_models.items()}


def draw_model(rng: Generator, barred: Iterable[int] = ()) -> Model:
    """Draw from `rng` an MDP where A and B each have a deterministic and a stochastic action.

    The deterministic action is illegal in the states `barred` (default none).
    """
    P, R, legal = np.zeros((3, 2, 3)), np.zeros((3, 2, 3)), np.ones((3, 2), dtype=bool)
    V = np.append(draw_values(rng, 2), 0.0)
    P[END, :, END] = 1
    for s in (A, B):
        deterministic, stochastic = rng.permutation(2)
        p = draw_option(rng, 0.5, 0.25, 0.2)
        P[s, deterministic, rng.integers(3)] = 1
        P[s, stochastic, rng.permutation(3)[:2]] = p, 1 - p
        R[s][P[s] > 0] = draw_integers(rng, 3, -6, 2 if V.max() == 0 else 8)
        if s in barred:
            P[s, deterministic], legal[s, deterministic] = 0, False
    return Model(P, R, legal, V, draw_discount(rng))


def draw_policy(rng: Generator) -> Table:
    """Draw from `rng` a stochastic policy for the three states."""
    left = rng.choice([0.2, 0.25, 0.5, 0.75, 0.8], size=3)
    return np.column_stack([left, 1 - left])


def describe_policy(pi: Table, states: Sequence[int]) -> str:
    """Return a sentence that gives the policy `pi` in `states`."""
    probabilities = " and ".join(f"{format_number(pi[s, 0])} in {STATES[s]}" for s in states)
    return f"The policy goes left with probability {probabilities}, and otherwise right."
