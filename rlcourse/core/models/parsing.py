"""Parse and validate the arguments of the `MDP.from_…` constructors."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import csr_array

from rlcourse.core.arguments import to_finite_array, to_float_array, validate_number
from rlcourse.core.arrays import Mask, Vector
from rlcourse.core.models.outcomes import TOLERANCE

MAX_STATES = 1_000_000  # limits the search from `start`; a longer list may be given as `states`
MAX_OUTCOMES = 20_000_000


def parse_terminal_mask(terminal: ArrayLike | None, S: int) -> Mask:
    """Return a mask over `S` states from `terminal`: a mask, a list of states, or None."""
    array = np.atleast_1d(list(terminal) if isinstance(terminal, set) else terminal)  # type: ignore[arg-type]
    mask = np.zeros(S, dtype=bool)
    if terminal is None or array.size == 0:
        return mask
    if array.dtype == bool and array.shape == (S,):
        return array.copy()
    if array.ndim != 1 or array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= S:
        raise ValueError(f"terminal must be {S} booleans, or a list of states from 0 to {S - 1}.")
    if len(array) == S > 2 and array.max() <= 1:
        raise ValueError("terminal could be a mask or a list of states; give a mask as booleans.")
    mask[array] = True
    return mask


def parse_legal_mask(legal: ArrayLike | None, terminal: Mask, A: int) -> Mask:
    """Return `legal` as a mask [s, a] over `A` actions. None means that all are legal."""
    shape = len(terminal), A
    mask = np.ones(shape, bool) if legal is None else to_finite_array("legal", legal, shape) != 0
    mask[terminal] = True  # every action is a self-loop
    if (has_no_action := ~mask.any(axis=1)).any():
        raise ValueError(
            f"State {has_no_action.argmax()} has no legal action; give it one, or make it terminal."
        )
    return mask


def parse_start_distribution(start: ArrayLike | None, terminal: Mask) -> Vector:
    """Return `start`, a state or a distribution, as a distribution.

    None means uniform over the states that are not `terminal`.
    """
    S = len(terminal)
    if start is None:
        is_start = ~terminal | terminal.all()
        return is_start / is_start.sum()
    if np.ndim(start) == 0:
        if not isinstance(start, int | np.integer) or not 0 <= start < S:
            raise ValueError(f"start is {start!r}; the states are numbered from 0 to {S - 1}.")
        start = np.arange(S) == start
    probs = to_finite_array("start", start, (S,))
    if probs.min() < 0:
        raise ValueError(f"start[{probs.argmin()}] is {probs.min():g}; it must be at least 0.")
    if abs(probs.sum() - 1) > TOLERANCE:
        raise ValueError(f"start sums to {probs.sum():.7g}; it must sum to 1.")
    return probs / probs.sum()


def parse_arrays(P: Any, R: Any) -> tuple[int, int, Any]:
    """Return the state count, the action count and the arrays (s, a, s_next, p, r) of `P`, `R`."""
    if hasattr(P, "tocoo"):
        sparse = P.tocoo()
        S = sparse.shape[-1]
        if sparse.ndim != 2 or S == 0 or sparse.shape[0] % S:
            raise ValueError(f"P has shape {sparse.shape}; a sparse P must have shape (S·A, S).")
        A = sparse.shape[0] // S
        s, a, s_next, p = *np.divmod(sparse.row, A), sparse.col, sparse.data
    else:
        P = to_float_array("P", P, copy=False)
        if P.ndim != 3 or P.shape[0] != P.shape[2]:
            raise ValueError(f"P has shape {P.shape}; it must be P[s, a, s'], of shape (S, A, S).")
        S, A, _ = P.shape
        s, a, s_next, p = *np.indices(P.shape, sparse=True), P
    is_sparse = hasattr(R, "tocoo")
    r = R if is_sparse else to_float_array("R", R, copy=False)
    if r.shape not in ((S, A), (S, A, S), (S * A, S)):
        raise ValueError(
            f"R has shape {r.shape}; it must be {(S, A)} or {(S, A, S)}, "
            f"or {(S * A, S)} with row s·A + a."
        )
    if is_sparse and r.shape != (S, A) and p.ndim == 1:  # a dense copy might not fit in memory
        entries = csr_array(r.reshape((S * A, S)))[s * A + a, s_next] if len(p) else p
        return S, A, (s, a, s_next, p, to_float_array("R", entries))
    if is_sparse:
        r = to_float_array("R", R.toarray(), copy=False)
    if r.shape == (S, A):
        return S, A, (s, a, s_next, p, r[s, a])
    r = r.reshape(S, A, S)
    return S, A, (s, a, s_next, p, r if p.ndim == 3 else r[s, a, s_next])


def find_absorbing_states(S: int, entries: Any) -> Mask:
    """Return a mask of the `S` states whose `entries` are all self-loops with reward 0."""
    s, _, s_next, p, r = entries

    def has_outcome(outcome: Mask) -> Mask:
        found = outcome.any(axis=(1, 2)) if outcome.ndim == 3 else outcome
        return np.bincount(s.ravel()[found], minlength=S) > 0

    possible = p != 0
    return has_outcome(possible) & ~has_outcome(possible & ((s_next != s) | (r != 0)))


def parse_transition_function(
    transitions: Callable[[Any, Any], Iterable[tuple[float, Any, float]]],
    actions: Sequence[Any] | Callable[[Any], Iterable[Any]],
    start: Any,
    terminal: Collection[Any] | Callable[[Any], bool],
    states: Iterable[Any] | None,
) -> dict[str, Any]:
    """Return the arguments of `MDP.from_outcomes`, given those of `MDP.from_function`."""
    if start is None and states is None:
        raise ValueError("Give start, or states, or both.")
    starts = start if isinstance(start, Mapping) else {} if start is None else {start: 1.0}
    if isinstance(terminal, str | int):
        terminal = [terminal]
    if isinstance(actions, int):
        actions = range(actions)
    is_terminal = terminal if callable(terminal) else set(terminal).__contains__
    labels = list(starts if states is None else states)
    index = {label: s for s, label in enumerate(labels)}
    if len(index) < len(labels):
        duplicate = next(label for s, label in enumerate(labels) if index[label] != s)
        raise ValueError(f"states lists {duplicate!r} twice.")
    action_indices = {} if callable(actions) else {action: a for a, action in enumerate(actions)}

    def get_state_index(label: Any) -> int:
        if label not in index:
            if states is not None:
                raise ValueError(f"{label!r} is not one of the states")
            if len(labels) >= MAX_STATES:
                raise ValueError(f"over {MAX_STATES:,} states can be reached; is there a bound?")
            index[label] = len(labels)
            labels.append(label)
        return index[label]

    entries: list[float] = []  # s, a, s_next, p and r of each outcome, concatenated
    for s, label in enumerate(labels):  # the list grows as states are found
        if is_terminal(label):
            continue
        legal_actions = dict.fromkeys(actions(label) if callable(actions) else actions)
        if not legal_actions:
            raise ValueError(f"State {label!r} has no action; give it one, or make it terminal.")
        for action in legal_actions:
            a, outcomes = (
                action_indices.setdefault(action, len(action_indices)),
                transitions(label, action),
            )
            try:
                for p, next_label, r in _validate_outcomes(outcomes):
                    entries += s, a, get_state_index(next_label), p, r
            except (TypeError, ValueError) as error:
                raise ValueError(f"transitions({label!r}, {action!r}): {error}") from None
        if len(entries) > 5 * MAX_OUTCOMES:
            raise ValueError(f"There are over {MAX_OUTCOMES:,} outcomes; use from_outcomes.")

    if not entries:
        raise ValueError("Every state is terminal, so there is nothing to tabulate.")
    if missing := [label for label in starts if label not in index]:
        raise ValueError(f"start includes {missing[0]!r}, which is not one of the states.")
    unmatched = [] if callable(terminal) else [label for label in terminal if label not in index]
    if unmatched and (states is not None or not any(map(is_terminal, labels))):
        raise ValueError(f"terminal must be a list of states, and {unmatched[0]!r} is not a state.")
    table = tuple(np.array(entries[i::5]) for i in range(5))
    legal = np.zeros((len(labels), len(action_indices)), dtype=bool)
    legal[table[0], table[1]] = True
    return {
        "states": labels,
        "actions": list(action_indices),
        "entries": table,
        "start": [starts.get(label, 0.0) for label in labels] if starts else None,
        "terminal": ~legal.any(axis=1),
        "legal": legal,
    }


def _validate_outcomes(
    outcomes: Iterable[tuple[float, Any, float]],
) -> list[tuple[float, Any, float]]:
    try:
        triples = [(p, next_label, r) for p, next_label, r in outcomes]
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"it must give a list of (probability, next state, reward); {error}"
        ) from None
    possible, total = [], 0.0
    for p, next_label, r in triples:
        p, r = (
            validate_number("a probability", p, -TOLERANCE, 1 + TOLERANCE),
            validate_number("a reward", r),
        )
        total += p
        if p > 0:
            possible.append((p, next_label, r))
    if abs(total - 1) > TOLERANCE:
        raise ValueError(f"the probabilities sum to {total:.7g}; they must sum to 1.")
    return possible
