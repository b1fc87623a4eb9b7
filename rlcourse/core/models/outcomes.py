"""The sparse transition table of an MDP: the outcomes of each state and action."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rlcourse.core.arguments import to_float_array
from rlcourse.core.arrays import Floats, Ints, Mask

TOLERANCE = 1e-6  # how far a sum of probabilities may be from 1; float32 needs this much


class Outcomes(NamedTuple):
    """The outcomes of (s, a) are entries offsets[row] to offsets[row + 1], for row = s·A + a.

    A next state may appear twice in a row, with different rewards. Illegal actions have none.
    """

    offsets: Ints
    next_states: Ints
    probs: Floats
    rewards: Floats  # the mean reward
    noise: Floats  # the standard deviation of Gaussian noise on it; empty if there is none

    @property
    def rows(self) -> Ints:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


def build_outcomes(
    entries: tuple[ArrayLike, ...], noise: ArrayLike | None, legal: Mask, terminal: Mask
) -> Outcomes:
    """Return the validated, sorted `entries`: (s, a, s_next, p, r) arrays that broadcast together.

    `noise` is each reward's standard deviation, or None. Entries outside `legal` are dropped, and
    those of a `terminal` state are replaced by a self-loop with reward 0.
    """
    S, A = legal.shape
    s, a, s_next = map(_parse_indices, ("s", "a", "s_next"), entries, (S, A, S), strict=False)
    p = to_float_array("probs", entries[3], copy=False)
    r = to_float_array("rewards", entries[4], copy=False)
    noise_std = to_float_array("noise", 0.0 if noise is None else noise, copy=False)
    is_used = np.atleast_1d((legal & ~terminal[:, None])[s, a] & (p != 0))
    is_used = np.broadcast_to(is_used, np.broadcast(is_used, s_next, r, noise_std).shape)
    for name, values, valid, requirement in (
        ("P", p, (p >= 0) & (p <= 1 + TOLERANCE), "a probability must be from 0 to 1"),
        ("R", r, np.isfinite(r), "a reward must be finite"),
        (
            "noise",
            noise_std,
            np.isfinite(noise_std) & (noise_std >= 0),
            "it must be finite and at least 0",
        ),
    ):
        if not valid.all() and (is_invalid := is_used & ~valid).any():
            *index, value = (
                np.broadcast_to(x, is_invalid.shape)[is_invalid][0] for x in (s, a, s_next, values)
            )
            raise ValueError(f"{name}{list(map(int, index))} is {value:g}; {requirement}.")

    loop_rows = np.flatnonzero(np.repeat(terminal, A))

    def build_column(values: NDArray[Any], loop_values: ArrayLike) -> NDArray[Any]:
        used_values = np.broadcast_to(values, is_used.shape)[is_used]
        return (
            np.append(used_values, np.broadcast_to(loop_values, loop_rows.shape))
            if len(loop_rows)
            else used_values
        )

    probs = build_column(p, 1.0)
    offsets, order = _normalize_rows(build_column(s * A + a, loop_rows), probs, legal)
    probs = probs[order]
    next_states, rewards = build_column(s_next, loop_rows // A)[order], build_column(r, 0.0)[order]
    has_noise = noise_std.any() and (is_used & (noise_std != 0)).any()
    noise = build_column(noise_std, 0.0)[order] if has_noise else np.zeros(0)
    return Outcomes(offsets, next_states, probs, rewards, noise)


def _normalize_rows(rows: Ints, probs: Floats, legal: Mask) -> tuple[Ints, Ints | slice]:
    """Make each row's `probs` sum to 1. Return the offsets, and the order of the entries."""
    totals = np.bincount(rows, probs, legal.size)
    if (is_invalid := legal.ravel() & (abs(totals - 1) > TOLERANCE)).any():
        s, a = divmod(row := is_invalid.argmax(), legal.shape[1])
        raise ValueError(
            f"P[{s}, {a}] sums to {totals[row]:.7g}; each legal action's row must sum to 1."
        )
    row_lengths = np.bincount(rows, minlength=legal.size)
    # Dividing by a total that is 1 but for rounding would only perturb the given model.
    totals[abs(totals - 1) <= row_lengths * np.finfo(float).eps] = 1
    probs /= totals[rows]
    offsets = np.append(0, np.cumsum(row_lengths))
    return offsets, np.argsort(rows, kind="stable") if np.any(rows[1:] < rows[:-1]) else slice(None)


def _parse_indices(name: str, values: ArrayLike, size: int) -> Ints:
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "iu":
        raise ValueError(f"{name} must hold whole numbers, not {array.dtype}.")
    if (is_invalid := (array < 0) | (array >= size)).any():
        raise ValueError(f"{name} holds {array[is_invalid][0]}; it must be from 0 to {size - 1}.")
    return array.astype(np.int64, copy=False)
