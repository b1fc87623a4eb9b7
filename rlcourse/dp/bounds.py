"""Error bounds from the Bellman residual, with rounding included. They need no linear solve."""

import functools
import math

import numpy as np

from rlcourse.core.arrays import Table, Vector
from rlcourse.core.models.mdp import MDP

EPSILON = float(np.finfo(float).eps)  # twice the relative error of one operation
DEFAULT_TOL = 1e-8
RELATIVE_ACCURACY = 1e-10  # of values that count as exact without refinement


def compute_max_norm(array: Vector | Table) -> float:
    return float(max(array.max(), -array.min()))


class ResidualBounds:
    """Bounds for the backups of `mdp`: those of the policy table `pi`, or else the optimal ones."""

    def __init__(self, mdp: MDP, pi: Table | None = None) -> None:
        self.mdp, self.pi = mdp, pi
        # The most terms in one backup. A stored row of P sums to 1 within 2 × this × EPSILON.
        self.term_count = int(np.diff(mdp.outcomes.offsets).max())
        if pi is None:
            self.max_reward = compute_max_norm(mdp.expected_reward)
        else:
            self.term_count = (self.term_count + 1) * int(np.count_nonzero(pi, axis=1).max())
            self.max_reward = float(np.einsum("sa,sa->s", pi, abs(mdp.expected_reward)).max())

    def scale_tolerance(self, tol: float) -> float:
        """Return the tolerance to aim for: `tol`, reduced in proportion to rewards below 1.

        Otherwise V = 0 would meet `tol` for small enough rewards, with an arbitrary policy.
        """
        mdp, reward_scale = self.mdp, self.max_reward
        if self.pi is None:  # a penalty that can be avoided says nothing about the scale of V*
            rewards = np.where(mdp.legal, mdp.expected_reward, -np.inf)
            reward_scale = compute_max_norm(np.asfortranarray(rewards).max(axis=1))
            reward_scale = reward_scale or float(abs(rewards[rewards != 0]).min(initial=np.inf))
        return min(tol, max(tol, DEFAULT_TOL) * (reward_scale or 1.0))

    def compute_rounding_bound(self, V: Vector, change: float = 0.0) -> float:
        """Return the most rounding error in one backup of values within `change` of `V`."""
        max_value = compute_max_norm(V) + change
        # The best action's reward is a difference of two values.
        max_reward = min(self.max_reward, 2 * max_value) if self.pi is None else self.max_reward
        return (self.term_count + 2) * EPSILON * (max_reward + max_value)

    def compute_sweep_error_bound(self, V: Vector, change: float) -> float:
        """Return an error bound for `V`, the output of a sweep whose Δ was `change`."""
        return self.compute_error_bound(
            V, self.mdp.gamma * change + self.compute_rounding_bound(V, change)
        )

    def compute_error_bound(self, V: Vector, residual: float) -> float:
        """Return an error bound for `V`, whose exact Bellman residual is at most `residual`."""
        row_sum_error = 2 * self.term_count * EPSILON
        if self.mdp.gamma < 1:
            contraction_gap = 1 - self.mdp.gamma - row_sum_error
            return (1 + 1e-9) * residual / contraction_gap if contraction_gap > 0 else math.inf
        # (offset − V) / step_cost bounds the expected number of steps. The factors 4 and 8 cover
        # the row sums and the terms of second order.
        step_cost, offset = self.step_cost_and_offset
        if 8 * (residual + row_sum_error * offset) >= step_cost:
            return math.inf
        return 4 * residual * (offset + compute_max_norm(V)) / step_cost

    def is_accurate(self, V: Vector, error_bound: float, target: float) -> bool:
        """Return whether `error_bound` meets `target`, so that `V` needs no refinement.

        With γ = 1, where `tol` is no promise about the error, a bound near its floor will do.
        """
        if error_bound <= target or self.mdp.gamma < 1:
            return error_bound <= target
        floor = self.compute_error_bound(V, self.compute_rounding_bound(V))
        return error_bound <= min(2 * floor, RELATIVE_ACCURACY * compute_max_norm(V))

    @functools.cached_property
    def step_cost_and_offset(self) -> tuple[float, float]:
        """(c, K) such that every expected reward is at most −c if termination costs an extra K.

        c is 0 unless each action that cannot end the episode has a negative reward.
        """
        mdp = self.mdp
        rows = (mdp.legal & ~mdp.terminal[:, None]).ravel()
        rewards = mdp.expected_reward.ravel()[rows]
        end_probs = (mdp.transition_matrix @ mdp.terminal.astype(float))[rows]
        can_end = end_probs > 0
        step_cost = -float(rewards[~can_end].max(initial=-self.max_reward))
        if step_cost <= 0:
            return 0.0, 0.0
        return step_cost, float(
            ((rewards + step_cost)[can_end] / end_probs[can_end]).max(initial=0)
        )
