"""Small dense MDPs for lesson 3's checks, and the labels of their cases."""

from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from rlcourse.checks.cases import Case, Fresh, format_value
from rlcourse.core.arrays import Floats, Mask


class Situation(StrEnum):
    """A case's label. Its value completes "the answer is wrong …"."""

    ORDINARY = "on ordinary problems"
    NEGATIVE_VALUES = "when all values are negative"
    ILLEGAL_ACTIONS = "when some actions are illegal"
    LARGE_COSTS = "when some actions are illegal and the others cost a great deal"
    TIES = "when actions tie"
    NEAR_TIES = "when actions tie but for rounding"
    LARGE_THETA = "when theta is large"
    TINY_THETA = "when theta is tiny"
    UNEVEN_CONVERGENCE = "when one state settles long after the others"
    OPPOSITE_CHANGES = "when one value rises as another falls"
    EPISODIC = "when gamma is 1 and a state is terminal"


class DenseModel(NamedTuple):
    """The arrays P[s, a, s′], R[s, a, s′] and legal[s, a]."""

    P: Floats
    R: Floats
    legal: Mask

    def mask_actions(self, mask: Mask) -> DenseModel:
        """Return a copy in which the actions in `mask` are illegal, with zero rows in P and R."""
        legal = self.legal & ~mask
        return DenseModel(self.P * legal[..., None], np.where(legal[..., None], self.R, 0), legal)

    def make_terminal(self, s: int) -> DenseModel:
        """Return a copy in which state `s` is terminal."""
        P, R = self.P.copy(), self.R.copy()
        P[s], R[s] = np.eye(len(P))[s] * self.legal[s, :, None], 0
        return DenseModel(P, R, self.legal)


def build_two_state_model(rewards: tuple[float, float] = (0, 4)) -> DenseModel:
    """Return the lesson's example: action 0 stays, and action 1 moves to a random state.

    `rewards` (default (0, 4)) is indexed by the next state.
    """
    P = np.array([[[1, 0], [0.5, 0.5]], [[0, 1], [0.5, 0.5]]])
    return DenseModel(P, np.zeros_like(P) + rewards, np.ones((2, 2), dtype=bool))


def build_restricted_model(scale: float = 1) -> DenseModel:
    """Return the two-state model with negative rewards, multiplied by `scale` (default 1).

    Action 0 is illegal in state 0.
    """
    return build_two_state_model((-8 * scale, -4 * scale)).mask_actions(
        np.array([[True, False], [False, False]])
    )


def build_absorbing_model() -> DenseModel:
    """Return a model with two absorbing, non-terminal states, whose rewards are 4 and −4."""
    P = np.repeat(np.eye(2)[:, None], 2, axis=1)
    return DenseModel(P, P * [4, -4], np.ones((2, 2), dtype=bool))


def draw_model(
    rng: np.random.Generator, S: int, A: int, mean: float = 0.0, has_illegal: bool = False
) -> DenseModel:
    """Return a model from `rng` with `S` states, `A` actions and some zero probabilities.

    Rewards depend on the next state and lie within 4 of `mean` (default 0). With `has_illegal`
    (default False), every state but one has an illegal action.
    """
    weights = rng.uniform(0.1, 1, (S, A, S)) ** 2 * (rng.random((S, A, S)) < 0.6)
    weights += 0.5 * np.eye(S)[rng.integers(S, size=(S, A))]
    P = weights / weights.sum(axis=2, keepdims=True)
    model = DenseModel(P, rng.uniform(-4, 4, P.shape) + mean, np.ones((S, A), dtype=bool))
    illegal_mask = np.eye(A, dtype=bool)[rng.integers(A, size=S)]
    illegal_mask[rng.integers(S)] = False
    return model.mask_actions(illegal_mask) if has_illegal else model


def draw_episodic_model(rng: np.random.Generator, S: int, A: int, mean: float = 0.0) -> DenseModel:
    """Return a model as `draw_model` does, in which every action can reach a terminal state.

    It is the last state. γ can therefore be 1.
    """
    P, R, legal = draw_model(rng, S, A, mean)
    return DenseModel(0.6 * P + 0.4 * np.eye(S)[-1], R, legal).make_terminal(S - 1)


def draw_policy(rng: np.random.Generator, legal: Mask) -> Any:
    """Return a random action from `rng` for each state, among those in the mask `legal`."""
    return np.argmax(rng.uniform(1, 2, legal.shape) * legal, axis=1)


def describe_case(c: Case) -> str:
    """Return the arguments of `c`, one per line. Arrays are omitted above three states."""
    S, A, _ = c.P.shape
    arguments = {k: v.make() if isinstance(v, Fresh) else v for k, v in c.arguments.items()}
    scalars = ", ".join(
        f"{k} = {format_value(v)}" for k, v in arguments.items() if isinstance(v, float)
    )
    tables = [f"{k} = {format_value(v)}" for k, v in arguments.items() if isinstance(v, np.ndarray)]
    return "\n".join([f"{S} states, {A} actions, {scalars}", *(tables if S <= 3 else ())])
