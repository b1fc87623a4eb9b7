"""Incorrect Bellman backups. Lessons 2 and 3 each attach their own cause and advice to them.

Each backup takes a case `c` with P, R and gamma, and the next states' values `V`. It returns
Q[s, a].
"""

from rlcourse.checks.cases import Case
from rlcourse.core.arrays import Floats, Table, Vector


def compute_targets(c: Case, V: Vector) -> Floats:
    """Return R + γ V(s′), indexed by [s, a, s′]."""
    return c.R + c.gamma * V


def omit_discount(c: Case, V: Vector) -> Table:
    """Σ_s′ P [R + V(s′)]"""
    return (c.P * (c.R + V)).sum(axis=2)


def discount_reward(c: Case, V: Vector) -> Table:
    """γ Σ_s′ P [R + V(s′)]"""
    return c.gamma * omit_discount(c, V)


def omit_reward(c: Case, V: Vector) -> Table:
    """γ Σ_s′ P V(s′)"""
    return c.gamma * c.P @ V


def omit_next_value(c: Case, V: Vector) -> Table:
    """Σ_s′ P R"""
    return (c.P * c.R).sum(axis=2)


def sum_unweighted_rewards(c: Case, V: Vector) -> Table:
    """Σ_s′ [R + γ P V(s′)]"""
    return c.R.sum(axis=2) + omit_reward(c, V)


def sum_unweighted_values(c: Case, V: Vector) -> Table:
    """Σ_s′ [P R + γ V(s′)]"""
    return (c.P * c.R + c.gamma * V).sum(axis=2)


def keep_last_term(c: Case, V: Vector) -> Table:
    """P [R + γ V(s′)] for the last s′ only"""
    return (c.P * compute_targets(c, V))[..., -1]


def keep_largest_term(c: Case, V: Vector) -> Table:
    """max_s′ P [R + γ V(s′)]"""
    return (c.P * compute_targets(c, V)).max(axis=2)


def average_weighted_terms(c: Case, V: Vector) -> Table:
    """Σ_s′ P [R + γ V(s′)] / |S|"""
    return (c.P * compute_targets(c, V)).mean(axis=2)


def swap_state_axes(c: Case, V: Vector) -> Table:
    """Σ_s′ P(s′,a,s) [R(s′,a,s) + γ V(s′)]"""
    return (c.P.T * (c.R.T + c.gamma * V)).sum(axis=2)


def use_current_value(c: Case, V: Vector) -> Table:
    """Σ_s′ P [R + γ V(s)]"""
    return (c.P * (c.R + c.gamma * V[:, None, None])).sum(axis=2)
