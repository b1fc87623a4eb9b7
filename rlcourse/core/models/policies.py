"""Policies as tables of probabilities, pi[s, a]."""

import numpy as np
from numpy.typing import ArrayLike

from rlcourse.core.arguments import to_finite_array, to_float_array, validate_fraction
from rlcourse.core.arrays import Mask, Table
from rlcourse.core.models.mdp import MDP, require_mdp
from rlcourse.core.models.outcomes import TOLERANCE

TIE = 1e-9  # action values this close count as equal, unless all are below 1


def uniform(mdp: MDP) -> Table:
    """Return the policy pi[s, a] that is uniform over the legal actions of `mdp`."""
    return mdp.legal / mdp.legal.sum(axis=1, keepdims=True)


def best_actions(mdp: MDP, Q: ArrayLike, tie: float | None = None) -> Mask:
    """Return a mask [s, a] of the legal actions of `mdp` that maximise `Q`, ties included.

    Values within `tie` are equal. The default is 1e-9, scaled to suit very small or large values.
    """
    values = to_float_array("Q", Q)
    if values.shape != mdp.legal.shape:
        raise ValueError(f"Q has shape {values.shape}; it must have shape {mdp.legal.shape}.")
    values[~mdp.legal] = -np.inf
    if np.isnan(values).any():
        raise ValueError(f"Q{np.argwhere(np.isnan(values))[0].tolist()} is nan.")
    best = values.max(axis=1, keepdims=True)
    if tie is not None:
        return mdp.legal & (values >= best - tie)
    magnitudes = np.where(np.isfinite(best), abs(best), 0)
    tolerances = np.maximum(TIE * min(1.0, magnitudes.max() or 1.0), 1e-14 * magnitudes)
    return mdp.legal & (values >= best - tolerances)


def greedy(mdp: MDP, Q: ArrayLike, tie: float | None = None) -> Table:
    """Return the policy pi[s, a] that is uniform over `best_actions(mdp, Q, tie)`."""
    best = best_actions(mdp, Q, tie)
    return best / best.sum(axis=1, keepdims=True)


def epsilon_greedy(mdp: MDP, Q: ArrayLike, epsilon: float) -> Table:
    """Return pi[s, a] for `mdp`: uniform with probability `epsilon`, or else greedy in `Q`."""
    return validate_fraction("epsilon", epsilon) * uniform(mdp) + (1 - epsilon) * greedy(mdp, Q)


def as_table(mdp: MDP, policy: ArrayLike | None, name: str = "policy") -> Table:
    """Return `policy` as a validated table pi[s, a] for `mdp`.

    `policy` is a table, one action per state, or None for uniform. Its entries for terminal states
    are ignored. Error messages call it `name` (default "policy").
    """
    require_mdp(mdp)
    if policy is None:
        return uniform(mdp)
    S, A = mdp.legal.shape
    pi = to_float_array(name, policy)
    if pi.shape not in ((S,), (S, A)):
        raise ValueError(f"{name} has shape {pi.shape}; it must be {(S,)} or {(S, A)}.")
    if pi.ndim == 1:
        if (is_invalid := ~np.isin(pi, range(A)) & ~mdp.terminal).any():
            s = is_invalid.argmax()
            raise ValueError(f"{name}[{s}] is {pi[s]:g}; the actions are from 0 to {A - 1}.")
        pi = (pi[:, None] == np.arange(A)).astype(float)
    pi[mdp.terminal] = 1 / A
    to_finite_array(name, pi)
    if (is_invalid := (pi < 0) | ((pi > 0) & ~mdp.legal)).any():
        s, a = np.argwhere(is_invalid)[0]
        reason = (
            "a probability cannot be negative" if pi[s, a] < 0 else f"{a} is illegal in state {s}"
        )
        raise ValueError(f"{name}[{s}, {a}] is {pi[s, a]:g}, but {reason}.")
    totals = pi.sum(axis=1)
    if (is_invalid := abs(totals - 1) > TOLERANCE).any():
        s = is_invalid.argmax()
        raise ValueError(f"{name}[{s}] sums to {totals[s]:.7g}; each state's row must sum to 1.")
    return pi / totals[:, None]
