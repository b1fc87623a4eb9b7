"""Lesson 2: a policy's values, by solving its Bellman equations."""

from collections.abc import Callable, Iterator

import numpy as np

from rlcourse.checks.builders import Formula, restrict_cases
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.core.arrays import Table, Vector
from rlcourse.lessons.mdps.exercises.cases import (
    compute_expected_rewards,
    copy_case,
    describe_case,
    generate_mdp_cases,
)
from rlcourse.lessons.mdps.exercises.look_ahead import POLICY_WEIGHT_ADVICE, build_modal_policy
from rlcourse.mdps.rules import solve_bellman


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield cases with 0 < γ < 1, for which the mistakes' linear systems are solvable too."""
    robot, _, _, *others = generate_mdp_cases(rng)
    yield copy_case(robot, "for the robot's deterministic policy", pi=np.eye(3)[[0, 1]])
    yield copy_case(robot, "for the robot's stochastic policy")
    for c in others:
        # Self-loops that dominate each row keep P_π invertible.
        P = 0.4 * c.P + 0.6 * c.legal[:, :, None] * np.eye(len(c.P))[:, None, :]
        if 0 < c.gamma < 1:
            yield copy_case(c, c.situation, P=P.round(2), gamma=round(c.gamma + 0.003, 3))


def _compute_p_pi(c: Case, pi: Table | None = None) -> Table:
    return np.einsum("sa,sat->st", c.pi if pi is None else pi, c.P)


def _compute_r_pi(c: Case, pi: Table | None = None) -> Vector:
    return np.sum((c.pi if pi is None else pi) * compute_expected_rewards(c), axis=1)


def _compute_system_matrix(c: Case, P_pi: Table | None = None) -> Table:
    return np.eye(len(c.P)) - c.gamma * (_compute_p_pi(c) if P_pi is None else P_pi)


def _build_solver(
    matrix: Callable[[Case], Table] = _compute_system_matrix, rewards: Formula = _compute_r_pi
) -> Formula:
    return lambda c: np.linalg.solve(matrix(c), rewards(c))


def _build_solver_for_policy(policy: Callable[[Case], Table]) -> Formula:
    return _build_solver(
        lambda c: _compute_system_matrix(c, _compute_p_pi(c, policy(c))),
        lambda c: _compute_r_pi(c, policy(c)),
    )


def _keep_last_action(c: Case) -> Table:
    return c.pi * np.eye(c.pi.shape[1])[-1]


_SIGN_ADVICE = "Start from V = r_π + γ P_π V, and take the last term to the left."
_ACCUMULATE_ADVICE = (
    "Every action contributes to P_π and r_π: add to the totals, do not replace them."
)
_MISTAKES = (
    Mistake(
        "transposes P_π",
        "A row of P_π is the state that is left, and a column the state that is reached.",
        _build_solver(lambda c: _compute_system_matrix(c).T),
    ),
    Mistake(
        "adds γ P_π to I",
        _SIGN_ADVICE,
        _build_solver(lambda c: _compute_system_matrix(c, -_compute_p_pi(c))),
    ),
    Mistake(
        "has the sign of the whole system reversed",
        _SIGN_ADVICE,
        _build_solver(lambda c: -_compute_system_matrix(c)),
    ),
    Mistake(
        "subtracts from 1 instead of from the identity matrix",
        "I has ones only on its diagonal, whereas the number 1 is broadcast to every entry.",
        _build_solver(lambda c: 1 - c.gamma * _compute_p_pi(c)),
    ),
    Mistake(
        "multiplies by the matrix instead of solving",
        "V is the unknown in (I − γ P_π) V = r_π.",
        lambda c: _compute_system_matrix(c) @ _compute_r_pi(c),
    ),
    Mistake(
        "multiplies the inverse and r_π entry by entry",
        "`*` is not a matrix product. Better still, solve the system with no inverse.",
        lambda c: np.linalg.inv(_compute_system_matrix(c)) * _compute_r_pi(c),
    ),
    Mistake(
        "returns V as a column",
        "The numbers are right. Keep r_π one-dimensional, and V will be too.",
        _build_solver(rewards=lambda c: _compute_r_pi(c)[:, None]),
    ),
    Mistake(
        "discounts the reward too",
        "γ multiplies only P_π. The first reward counts in full.",
        _build_solver(rewards=lambda c: c.gamma * _compute_r_pi(c)),
    ),
    Mistake(
        "adds up the rewards without their probabilities",
        "In r_π each reward is weighted by both π and P.",
        _build_solver(rewards=lambda c: np.sum(c.pi * c.R.sum(axis=2), axis=1)),
    ),
    Mistake(
        "takes a plain mean of the rewards",
        "Outcomes are not equally likely: weight each reward by P as well as by π.",
        _build_solver(rewards=lambda c: np.sum(c.pi * c.R.mean(axis=2), axis=1)),
    ),
    Mistake(
        "averages P and R over the actions before multiplying them",
        "A reward goes with its own action's probability: multiply first, then weight by π.",
        _build_solver(rewards=lambda c: np.einsum("st,sa,sat->s", _compute_p_pi(c), c.pi, c.R)),
    ),
    Mistake(
        "leaves the policy out of r_π",
        POLICY_WEIGHT_ADVICE,
        _build_solver(rewards=lambda c: compute_expected_rewards(c).sum(axis=1)),
    ),
    Mistake(
        "leaves the policy out of P_π",
        POLICY_WEIGHT_ADVICE,
        _build_solver(lambda c: _compute_system_matrix(c, c.P.sum(axis=1))),
    ),
    Mistake(
        "weights all actions equally",
        POLICY_WEIGHT_ADVICE,
        _build_solver_for_policy(lambda c: np.full(c.pi.shape, 1 / c.pi.shape[1])),
    ),
    Mistake(
        "follows only the policy's likeliest action",
        f"A policy may be stochastic. {POLICY_WEIGHT_ADVICE}",
        _build_solver_for_policy(build_modal_policy),
    ),
    Mistake(
        "keeps only the last action",
        _ACCUMULATE_ADVICE,
        _build_solver_for_policy(_keep_last_action),
    ),
    Mistake(
        "keeps only the last action in P_π",
        _ACCUMULATE_ADVICE,
        _build_solver(lambda c: _compute_system_matrix(c, _compute_p_pi(c, _keep_last_action(c)))),
    ),
    Mistake(
        "keeps only the last action in r_π",
        _ACCUMULATE_ADVICE,
        _build_solver(rewards=lambda c: _compute_r_pi(c, _keep_last_action(c))),
    ),
    Mistake(
        "counts each expected reward once for every next state",
        "If a term already sums over s′, it belongs outside the loop over s′.",
        _build_solver(rewards=lambda c: len(c.P) * _compute_r_pi(c)),
    ),
    Mistake(
        "returns the expected reward of one step",
        "That is r_π, the right-hand side. The system has still to be solved.",
        _compute_r_pi,
    ),
)


EXERCISES = (
    Exercise(
        reference=solve_bellman,
        cases=restrict_cases(solve_bellman, _generate_cases),
        describe=describe_case,
        mistakes=_MISTAKES,
        hints=(
            "Average the actions away first. That leaves a matrix from states to states, and one "
            "expected reward per state.",
            "P_π[s, s′] = Σ_a π[s, a] P[s, a, s′], and r_π[s] = Σ_a Σ_s′ π[s, a] P[s, a, s′] "
            "R[s, a, s′]. Then (I − γ P_π) V = r_π. Without the γ, the matrix is singular.",
            "`pi[:, :, None]` lines the policy up with `P`. `np.eye(n)` is I, and "
            "`np.linalg.solve(M, b)` finds the x for which M x = b.",
        ),
    ),
)
