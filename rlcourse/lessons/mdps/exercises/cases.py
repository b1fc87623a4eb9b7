"""Small dense MDPs for lesson 2's checks, and their correct action values."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlcourse.checks.cases import Case, format_value
from rlcourse.core.arrays import Floats, Mask, Table, Vector
from rlcourse.lessons.mdps.exercises.robot import LESSON_PARAMETERS
from rlcourse.mdps.robot import robot_model


def generate_mdp_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield cases from `rng` with P, R, legal, pi, V, Q and gamma. The first is the robot."""
    P, R = robot_model(**LESSON_PARAMETERS)
    pi, Q = np.array([[1, 0, 0], [0, 0.5, 0.5]]), np.array([[10.0, 8, 0], [2, 4, 6]])
    V = np.array([10.0, 5.0])
    robot = Case("on the robot", P=P, R=R, legal=P.any(axis=2), pi=pi, V=V, Q=Q, gamma=0.9)
    yield robot
    yield copy_case(robot, "when values are negative", V=-V, Q=-Q)
    yield copy_case(robot, "when every value is 0", V=0 * V, Q=0 * Q)
    yield draw_case(rng, 1, 2, "with a single state")
    yield draw_case(rng, 3, 1, "with a single action")
    yield draw_case(rng, 3, 2, "with more states than actions")
    yield draw_case(rng, 2, 4, "with more actions than states")
    yield draw_case(rng, 3, 3, "with as many states as actions")
    yield draw_case(rng, 3, 2, "when values are negative", shift=-12)
    yield draw_case(rng, 3, 4, "when some actions are illegal", has_illegal=True)
    yield draw_case(rng, 4, 3, "when some actions are illegal", has_illegal=True, shift=-12)
    yield _make_last_state_terminal(draw_case(rng, 3, 2, "with a terminal state"))
    yield copy_case(_make_last_state_terminal(draw_case(rng, 3, 2, "")), "when γ is 1", gamma=1.0)
    yield copy_case(draw_case(rng, 3, 2, ""), "when γ is 0", gamma=0.0)
    for S, A in ((5, 4), (6, 3), (8, 5)):
        yield draw_case(rng, S, A, "on a larger problem", has_illegal=A == 4)


def draw_case(
    rng: np.random.Generator,
    S: int,
    A: int,
    situation: str,
    *,
    has_illegal: bool = False,
    shift: int = 0,
) -> Case:
    """Return a case from `rng` with `S` states and `A` actions, labelled `situation`.

    Probabilities are multiples of 0.1. Rewards and values lie in [−9, 9] plus `shift` (default 0).
    With `has_illegal` (default False), each state has one illegal action.
    """

    def draw_values(*shape: int) -> Floats:
        return rng.uniform(-9, 9, shape).round(1) + shift

    legal = np.ones((S, A), dtype=bool)
    if has_illegal:  # vary the action, so that an index among the legal actions is not an action
        legal[range(S), np.arange(S) % A] = False
    P = rng.multinomial(10, rng.dirichlet(np.ones(S), (S, A))) / 10 * legal[:, :, None]
    weights = rng.random((S, A)) * legal
    pi = rng.multinomial(10, weights / weights.sum(axis=1, keepdims=True)) / 10
    R, V, Q = draw_values(S, A, S), draw_values(S), draw_values(S, A)
    gamma = round(rng.uniform(0.55, 0.95), 2)
    return Case(situation, P=P, R=R, legal=legal, pi=pi, V=V, Q=Q, gamma=gamma)


def _make_last_state_terminal(c: Case) -> Case:
    """Modify `c` in place and return it."""
    c.P[-1] = np.eye(len(c.P))[-1]
    c.R[-1] = c.V[-1] = c.Q[-1] = 0
    return c


def copy_case(c: Case, situation: str, **arguments: Any) -> Case:
    """Return a shallow copy of `c` with a new `situation` and with `arguments` replaced."""
    return Case(situation, **c.arguments | arguments)


def describe_case(c: Case) -> str:
    """Return the arguments of `c`, one per line, with a line for each state of P and R."""
    lines = []
    for name, value in c.arguments.items():
        if np.ndim(value) == 3:
            lines += [f"{name}[{s}] = {format_value(rows)}" for s, rows in enumerate(value)]
        else:
            lines.append(f"{name} = {format_value(value)}")
    return "\n".join(lines)


def compute_expected_rewards(c: Case) -> Table:
    """Return Σ_s′ P R of case `c`, indexed by [s, a]."""
    return np.sum(c.P * c.R, axis=2)


def compute_q(c: Case, V: Vector) -> Table:
    """Return the correct Q[s, a] of case `c` for the next states' values `V`.

    This duplicates `q_from_v`, which that exercise's mistakes must not call.
    """
    return compute_expected_rewards(c) + c.gamma * c.P @ V


def mask_illegal(legal: Mask, Q: Table) -> Table:
    """Return `Q` with −∞ where `legal` is False."""
    return np.where(legal, Q, -np.inf)


def compute_legal_q(c: Case) -> Table:
    """Return Q[s, a] for the V of case `c`, with −∞ for each illegal action."""
    return mask_illegal(c.legal, compute_q(c, c.V))
