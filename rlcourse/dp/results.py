"""The results of the planners, and tie-breaking that is robust to rounding and reward scale."""

import collections
import functools
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from rlcourse.core.arrays import Indices, Mask, Table, Vector
from rlcourse.core.models.mdp import MDP
from rlcourse.dp.bellman import action_values
from rlcourse.dp.termination import find_terminating_policy

ROUNDING_TIE = 1e-14  # action values with this relative difference are equal but for rounding
MAX_RELATIVE_TIE = 1e-8
MAX_RELATIVE_LOSS = 1e-6  # of the return, if a tie is broken wrongly at every step


@dataclass(frozen=True, eq=False, repr=False)
class Values:
    """The values of a policy, or an intermediate estimate of them."""

    name: str
    mdp: MDP
    V: Vector
    compute_bound: Callable[[], float]  # called for `error_bound`; it may need linear solves
    iterations: int = 0
    change: float = 0.0  # Δ: the most that the last backup changed a state
    converged: bool = True
    stalled: bool = False  # rounding errors stopped it short of convergence
    kept_Q: Table | None = None  # for an algorithm that stores Q itself

    @functools.cached_property
    def Q(self) -> Table:
        """[s, a], with −inf for illegal actions."""
        return action_values(self.mdp, self.V) if self.kept_Q is None else self.kept_Q

    @functools.cached_property
    def error_bound(self) -> float:
        """No state's value is further than this from the exact one, rounding included."""
        return float(self.compute_bound())

    @functools.cached_property
    def best_actions(self) -> Mask:
        """[s, a]: every greedy action, with those that tie to within the accuracy reached."""
        return find_tied_actions(self.mdp, self.Q, self.estimate_error())

    def estimate_error(self) -> float:
        """Return the accuracy to which ties are judged. An iterate's Q is taken as it is."""
        if not (self.converged or self.stalled):
            return 0.0
        return self.error_bound if self.mdp.gamma < 1 else 10 * self.change

    def __repr__(self) -> str:
        status = "converged" if self.converged else "has not converged"
        progress = f"{status} after {self.iterations:,} iterations" if self.iterations else "exact"
        if not self.iterations and not self.converged:
            progress = "limited by rounding" if self.stalled else "not begun"
        values = np.array2string(self.V, precision=4, threshold=50, suppress_small=True)
        return f"{self.name} on {self.mdp.name}: {progress}.\nV = {values}"


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Values):
    """Optimal values and a policy, or an intermediate estimate of them."""

    kept_policy: Indices | None = None  # for an algorithm that stores a policy itself

    @functools.cached_property
    def policy(self) -> Indices:
        """An action for each state: the first of any that tie or, with γ = 1, one that ends."""
        if self.kept_policy is not None:
            return self.kept_policy
        return select_policy(self.mdp, self.Q, self.estimate_error())


class Planner[**P, Result: Values]:
    """Decorates a generator of iterates. A call returns the last; `.iterates(…)` yields all."""

    def __init__(self, iterates: Callable[P, Iterator[Result]]) -> None:
        self.iterates = iterates
        functools.update_wrapper(self, iterates)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Result:
        last = collections.deque(self.iterates(*args, **kwargs), maxlen=1).pop()
        warn_if_unconverged(last)
        return last


def warn_if_unconverged(result: Values) -> None:
    """Issue a RuntimeWarning that points at the caller of the planner."""
    if result.stalled:
        message = (
            f"{result.name} did not converge: with gamma = {result.mdp.gamma!r} and values up to "
            f"{abs(result.V).max():.3g}, rounding leaves an error of up to "
            f"{result.error_bound:.3g}. Raise tol, lower gamma, or scale the rewards down."
        )
    elif not result.converged:
        message = (
            f"{result.name} did not converge in {result.iterations:,} iterations; the last changed "
            f"a value by {result.change:.3g}. Raise max_iterations or tol, or use rl.dp.solve."
        )
    else:
        return
    warnings.warn(message, RuntimeWarning, stacklevel=3)


def find_tied_actions(mdp: MDP, Q: Table, error: float, max_relative_tie: float = np.inf) -> Mask:
    """Return a mask [s, a] of the actions that may be best, if `Q` is accurate to `error`.

    `max_relative_tie` limits the difference that `error` can excuse, relative to each state's Q.
    """
    best_indices = Q.argmax(axis=1) + np.arange(0, Q.size, mdp.n_actions)
    best, rewards = Q.take(best_indices), mdp.expected_reward.take(best_indices)
    magnitudes = abs(rewards) + abs(best - rewards)
    relative_tie = min(ROUNDING_TIE, (1 - mdp.gamma) / 4) if mdp.gamma < 1 else 100 * ROUNDING_TIE
    limit = max_relative_tie * magnitudes if max_relative_tie < np.inf else np.inf
    thresholds = best - relative_tie * magnitudes - np.minimum(2 * error, limit)
    return mdp.legal & (thresholds[:, None] <= Q)


def select_policy(mdp: MDP, Q: Table, error: float, fallback: Indices | None = None) -> Indices:
    """Return each state's first best action or, with γ = 1, a best action that ends the episode.

    `error` is the accuracy of `Q`. `fallback` serves states in which no best action leads to the
    end; the default is the greedy action.
    """
    if mdp.gamma < 1:
        max_relative_tie = min(MAX_RELATIVE_TIE, MAX_RELATIVE_LOSS * (1 - mdp.gamma))
        return find_tied_actions(mdp, Q, error, max_relative_tie).argmax(axis=1)
    policy = find_terminating_policy(mdp, find_tied_actions(mdp, Q, error, MAX_RELATIVE_TIE))
    if policy.min() < 0:
        policy = np.where(
            policy < 0, find_terminating_policy(mdp, find_tied_actions(mdp, Q, error)), policy
        )
    return np.where(policy < 0, Q.argmax(axis=1) if fallback is None else fallback, policy)
