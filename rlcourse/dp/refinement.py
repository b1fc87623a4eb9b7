"""Accurate values and tight error bounds where the horizon magnifies rounding errors.

A plain backup has a rounding error of about ε|V|, which a horizon of H steps turns into an error
of ε|V|H in V. Advantages computed from the differences V(s′) − V(s) avoid that.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy

from rlcourse.core.arrays import Indices, Mask, Table, Vector
from rlcourse.core.models.mdp import MDP
from rlcourse.dp.bounds import EPSILON, compute_max_norm
from rlcourse.dp.linear import ChainSolver
from rlcourse.dp.termination import find_terminating_states

MAX_CORRECTIONS = 30
MAX_CERTIFICATE_ITERATIONS = 50


class Advantages(NamedTuple):
    """Q(s,a) − V(s) is within `errors[s, a]` of `values[s, a]`, which is −inf if a is illegal."""

    values: Table
    errors: Table


def compute_advantages(mdp: MDP, V: Vector) -> Advantages:
    """Return r + γ Σ P [V(s′) − V(s)] − (1 − γ Σ P) V(s). With γ = 1, Σ P is taken as exactly 1."""
    P, gamma = mdp.transition_matrix, mdp.gamma
    row_lengths, ones = np.diff(P.indptr).reshape(mdp.legal.shape), np.ones(mdp.n_states)

    def sum_rows(entries: Vector) -> Table:
        matrix = scipy.sparse.csr_array((entries, P.indices, P.indptr), P.shape)
        return (matrix @ ones).reshape(mdp.legal.shape)

    terms = V[P.indices]
    terms -= np.repeat(V, np.diff(P.indptr[:: mdp.n_actions]))
    terms *= P.data
    values = mdp.expected_reward + gamma * sum_rows(terms)
    magnitudes = abs(mdp.expected_reward) + gamma * sum_rows(np.abs(terms, out=terms))
    if gamma < 1:
        high_bits = (P.data + 4096) - 4096  # multiples of 2⁻⁴⁰, whose sums are exact
        deficits = (1 - sum_rows(high_bits)) - sum_rows(P.data - high_bits)
        values -= ((1 - gamma) + gamma * deficits) * V[:, None]
        magnitudes += ((1 - gamma) + 2.0**-40 * row_lengths) * abs(V)[:, None]
    return Advantages(
        np.where(mdp.legal, values, -np.inf), (row_lengths + 4) * EPSILON * magnitudes
    )


def add_correction(mdp: MDP, advantages: Advantages, correction: Vector) -> Advantages:
    """Return the advantages of V + `correction`, given those of V. The sum is never rounded."""
    next_values = (mdp.transition_matrix @ correction).reshape(mdp.legal.shape)
    values = advantages.values + (mdp.gamma * next_values - correction[:, None])
    term_count = int(np.diff(mdp.outcomes.offsets).max())
    rounding = (2 * term_count + 4) * EPSILON * compute_max_norm(correction)
    return Advantages(values, advantages.errors + rounding)


def average_actions(table: Table, policy: Table | Indices) -> Vector:
    """Return Σ_a π(s,a) table[s, a], for `policy` as pi[s, a] or as one action per state."""
    if policy.ndim == 1:
        return table[np.arange(len(table)), policy.astype(np.int64)]
    return np.einsum("sa,sa->s", policy, np.where(policy > 0, table, 0))


def refine_values(solver: ChainSolver, V: Vector) -> tuple[Vector, Advantages, bool]:
    """Correct `V` towards the values of `solver.policy`, by iterative refinement.

    Return the values, their advantages before the last rounding, and whether the residual fell
    to its own rounding error.
    """
    mdp, policy, previous_size = solver.mdp, solver.policy, math.inf
    for _ in range(MAX_CORRECTIONS):
        advantages = compute_advantages(mdp, V)
        noise = average_actions(advantages.errors, policy).max()
        correction = solver.solve(average_actions(advantages.values, policy))
        V, advantages = V + correction, add_correction(mdp, advantages, correction)
        residual = abs(average_actions(advantages.values, policy))
        size = compute_max_norm(correction)
        if (residual + average_actions(advantages.errors, policy)).max() <= 3 * noise:
            return V, advantages, True
        if size <= EPSILON * compute_max_norm(V):
            return V, advantages, True
        if size >= previous_size:
            break
        previous_size = size
    return V, advantages, False


def compute_certified_bound(mdp: MDP, V: Vector, policy: Table | Indices, optimal: bool) -> float:
    """Return a bound on the distance from `V` to V* if `optimal`, and otherwise to V^policy.

    If no backup raises V + U, that is above the exact values. If no backup of `policy` lowers
    V + L, that is below them. U and L come from linear solves, and are then verified. The bound
    is infinite if that fails, as when γ = 1 and tied actions form a cycle.
    """
    if mdp.gamma == 1 and not find_terminating_states(mdp, policy).all():
        return math.inf
    advantages = compute_advantages(mdp, V)
    # Each step's margin absorbs the solver's residual.
    margin = 2 * average_actions(advantages.errors, policy).max()
    margin += 1e-9 * abs(average_actions(advantages.values, policy)).max()
    if mdp.gamma == 1 or not optimal:  # also cover the rounding of the probabilities in P and π
        term_count = np.diff(mdp.outcomes.offsets[:: mdp.n_actions]).max()
        margin += 4 * term_count * EPSILON * compute_max_norm(V)
    margins = np.where(mdp.terminal, 0.0, margin)

    def compute_one_sided_bound(solver: ChainSolver, sign: int, all_actions: bool) -> float:
        for _ in range(MAX_CERTIFICATE_ITERATIONS):
            residuals = average_actions(advantages.values + sign * advantages.errors, solver.policy)
            offsets = solver.solve(residuals + sign * margins)
            values, errors = add_correction(mdp, advantages, offsets)
            excess = sign * values + errors
            is_violated = average_actions(excess, solver.policy) > 0
            if is_violated[~mdp.terminal].any() and margin:
                break
            excess[mdp.terminal[:, None] | _find_idle_actions(mdp)] = -np.inf
            if not all_actions or excess.max() <= 0:
                return max(0.0, float((sign * offsets).max()))
            improved = np.where(excess.max(axis=1) > 0, excess.argmax(axis=1), solver.policy)
            if mdp.gamma == 1 and not find_terminating_states(mdp, improved).all():
                break
            solver = ChainSolver(mdp, improved)
        return math.inf

    try:
        solver = ChainSolver(mdp, policy)
        lower = compute_one_sided_bound(solver, -1, all_actions=False)
        if optimal and (advantages.values + advantages.errors).max() <= 0:
            return lower
        return max(lower, compute_one_sided_bound(solver, 1, all_actions=optimal))
    except np.linalg.LinAlgError:
        return math.inf


def _find_idle_actions(mdp: MDP) -> Mask:
    """Return a mask [s, a] of the actions that, with γ = 1, stay in s for no gain."""
    P = mdp.transition_matrix
    first_successors = P.indices[P.indptr[:-1].clip(max=P.nnz - 1)].reshape(mdp.legal.shape)
    is_deterministic = np.diff(P.indptr).reshape(mdp.legal.shape) == 1
    is_loop = is_deterministic & (first_successors == np.arange(mdp.n_states)[:, None])
    return is_loop & (mdp.expected_reward <= 0) & (mdp.gamma == 1)
