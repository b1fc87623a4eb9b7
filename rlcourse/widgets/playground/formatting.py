"""Format an update as a formula and as numbers, which come from calling the library's rule."""

from typing import Any, SupportsFloat

import numpy as np

from rlcourse.core.arrays import Floats, Ints, Vector
from rlcourse.dp import action_values
from rlcourse.envs.gridworld import CARDINAL_MOVES
from rlcourse.widgets.playground.algorithms import Algorithm
from rlcourse.widgets.playground.board import Board

Arguments = dict[str, Any]


def format_number(x: SupportsFloat) -> str:
    """Return `x` with four significant digits and a Unicode minus sign. NaN is "undefined"."""
    rounded = round(float(x), 13) + 0.0  # which also turns −0 into 0
    text = f"{rounded:.0f}" if 1e3 <= abs(rounded) < 1e6 else f"{rounded:.4g}"
    return text.replace("-", "−").replace("nan", "undefined")


def format_setting(value: float) -> str:
    """Return `value` at full precision: `format_number` would show γ = 0.99999 as 1."""
    return f"{value:.15g}".replace("-", "−")


def format_distinct(first: float, second: float) -> tuple[str, str]:
    """Format `first` and `second` with enough digits to distinguish them."""
    if format_number(first) != format_number(second):
        return format_number(first), format_number(second)
    return f"{first:.8g}".replace("-", "−"), f"{second:.8g}".replace("-", "−")


def format_operand(x: float) -> str:
    """Format `x` to follow an operator: in parentheses if it is negative."""
    return f"({format_number(x)})" if format_number(x).startswith("−") else format_number(x)


def format_cell(position: Ints) -> str:
    """Return `position` as "(row, column)"."""
    return f"({position[0]}, {position[1]})"


def format_action_values(q: Vector) -> str:
    """Return the values `q` of one state, each after its action's name."""
    return ", ".join(
        f"{action} {format_number(x)}" for action, x in zip(CARDINAL_MOVES, q, strict=True)
    )


def copy_arguments(arguments: Arguments) -> Arguments:
    """Return `arguments` with each array copied."""
    return {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in arguments.items()}


def describe_update(
    algorithm: Algorithm, board: Board, before: Arguments, after: Floats
) -> list[str]:
    """Return lines that show the update by `algorithm.reference` on `board`.

    `before` holds the arguments before the call, and `after` is the table that the user's rule
    produced.
    """
    symbol, expected = algorithm.symbol, _apply_reference(algorithm, before)
    if "states" in before:
        first_index = before["states"][0], before.get("actions", [0])[0]
    else:
        first_index = before["s"], before.get("a", 0)
    index = first_index[: before[symbol].ndim]
    entry = "Q(s,a)" if symbol == "Q" else "V(s)"
    old, new = before[symbol][index], expected[symbol][index]

    if algorithm.bootstrap_term:
        lines = _describe_td_update(algorithm, entry, index, before, expected)
    else:
        first = f"At the episode's first step, s = {format_cell(board.layout.cells[index[0]])}"
        if "G" in before:
            formula, alpha = f"{entry} + α [G − {entry}]", format_setting(before["alpha"])
            numbers = (
                f"{format_number(old)} + {alpha} × [{format_number(before['G'])} "
                f"− {format_operand(old)}]"
            )
        else:
            n, m = before["N"][index], expected["N"][index]
            formula = "the mean of its returns"
            numbers = (
                f"({format_number(n)} × {format_operand(old)} + "
                f"{format_operand(m * new - n * old)}) / {format_number(m)}"
            )
        lines = [f"{first}: {entry} ← {formula} = {numbers} = {format_number(new)}"]
    return lines + _describe_user_value(entry, after[index] if algorithm.user_rule else None, new)


def _describe_td_update(
    algorithm: Algorithm,
    entry: str,
    index: tuple[int, ...],
    before: Arguments,
    expected: Arguments,
) -> list[str]:
    symbol, r, gamma, alpha = algorithm.symbol, before["r"], before["gamma"], before["alpha"]
    old, new = before[symbol][index], expected[symbol][index]
    # With these arguments, the rule sets the entry to its bootstrap estimate of s′.
    probe_arguments = before | {"r": 0, "gamma": 1, "alpha": 1, "lam": 0}
    next_value = _apply_reference(algorithm, probe_arguments)[symbol][index]
    formula = f"r + γ {algorithm.bootstrap_term}"
    numbers = f"{format_number(r)} + {format_setting(gamma)} × {format_operand(next_value)}"
    if before["done"]:
        formula, numbers = "r", format_number(r)
    delta = r + gamma * next_value - old
    error = f"δ = {formula} − {entry} = {numbers} − {format_operand(old)} = {format_number(delta)}"
    step = f"{format_number(old)} + {format_setting(alpha)} × {format_operand(delta)}"
    if "e" not in before:
        return [error, f"{entry} ← {entry} + α δ = {step} = {format_number(new)}"]
    changed_count = np.count_nonzero(expected[symbol] != before[symbol])
    is_trace_cut = not expected["e"].any()
    trace = gamma * before["lam"] * before["e"][index] + 1 if is_trace_cut else expected["e"][index]
    cut_note = " a′ is not greedy, so the traces are cut." * is_trace_cut
    return [
        error,
        f"{entry} ← {entry} + α δ e = {step} × {format_number(trace)} = "
        f"{format_number(new)}. Entries that move: {changed_count}.{cut_note}",
    ]


def describe_backup(
    board: Board, s: int, V: Vector, pi: Vector | None, user_value: float | None
) -> list[str]:
    """Return lines that show the backup of state `s` from `V` on `board`.

    It is the mean under `pi`, or the maximum if `pi` is None. `user_value` is the result of the
    user's rule, or None.
    """
    q = action_values(board.mdp, V)[s]
    if pi is None:
        new, formula = q.max(), "max Q(s,·)"
    else:
        terms = " + ".join(
            f"{format_number(p)} × {format_operand(x)}" for p, x in zip(pi, q, strict=True)
        )
        new, formula = pi @ q, f"Σ π(s,a) Q(s,a) = {terms}"
    return [
        f"s = {format_cell(board.layout.cells[s])}. From V as it was before this sweep, "
        f"Q(s,a) = Σ P [R + γ V(s′)] is {format_action_values(q)}.",
        f"V(s) ← {formula} = {format_number(new)}",
        *_describe_user_value("V(s)", user_value, new),
    ]


def _describe_user_value(entry: str, user_value: float | None, expected: float) -> list[str]:
    """Return a line if `user_value` differs from `expected` at the displayed precision."""
    if user_value is None or format_number(user_value) == format_number(expected):
        return []
    if np.isclose(user_value, expected, atol=0):  # the two round to either side of a digit
        return []
    return [
        f"That is the library's rule. Yours differs: it made {entry} {format_number(user_value)}."
    ]


def _apply_reference(algorithm: Algorithm, arguments: Arguments) -> Arguments:
    """Return copies of `arguments` after the library's rule has updated them."""
    copies = copy_arguments(arguments)
    with np.errstate(all="ignore"):
        algorithm.reference(*(copies[name] for name in algorithm.parameters))
    return copies
