"""Build a gridworld from a text drawing."""

from collections.abc import Mapping, Sequence

import numpy as np

from rlcourse.core.arguments import (
    require_memory,
    to_finite_array,
    validate_count,
    validate_fraction,
    validate_number,
)
from rlcourse.core.arrays import Floats, Ints
from rlcourse.core.models.layout import Cell, Layout
from rlcourse.core.models.mdp import MDP

CARDINAL_MOVES: dict[str, Cell] = {"N": (-1, 0), "E": (0, 1), "S": (1, 0), "W": (0, -1)}
KING_MOVES = CARDINAL_MOVES | {"NE": (-1, 1), "SE": (1, 1), "SW": (1, -1), "NW": (-1, -1)}
FLOOR, WALL, START = ".", "#", "S"


def gridworld(
    drawing: str | Sequence[str],
    *,
    rewards: Mapping[str, float] | None = None,
    step_reward: float | Floats = -1.0,
    terminal: str = "G",
    hazards: str = "",
    jumps: Mapping[str, tuple[str, float]] | None = None,
    bump_reward: float | None = None,
    slip: float = 0.0,
    wind: Sequence[int] = (),
    moves: Mapping[str, Cell] = CARDINAL_MOVES,
    gamma: float = 1.0,
    name: str = "Gridworld",
) -> MDP:
    """Return the MDP of `drawing`: `.` is floor, `#` a wall, `S` the start, and `G` the goal.

    Each cell is one character. By default there are no special rewards, hazards, jumps, slip or
    wind.

    rewards      the reward for entering a cell with that character, in place of `step_reward`
    step_reward  the reward for any other step (default −1), or a table by the cell entered
    terminal     the characters of cells that end the episode (default "G")
    hazards      the characters of cells that send the agent back to the start
    jumps        {"A": ("B", 10)}: any action in A leads to B, and pays 10
    bump_reward  the reward for a move that goes nowhere, if it is not the usual one
    slip         the probability of moving at right angles to the chosen move, half to each side
    wind         how many cells upward each column pushes an agent that leaves it
    moves        each action's label and its (row, column) offset; by default N, E, S and W
    gamma        the discount rate (default 1)
    name         the display name

    States are numbered row by row, leaving out walls. A move into a wall or off the edge goes
    nowhere. Without an `S`, an episode starts on any cell that is not terminal.
    """
    rewards, jumps = rewards or {}, jumps or {}
    declared_chars = {
        *terminal,
        *hazards,
        *rewards,
        *jumps,
        *(destination for destination, _ in jumps.values()),
    }
    if invalid_keys := [key for key in declared_chars if not isinstance(key, str) or len(key) != 1]:
        raise ValueError(
            f"{invalid_keys[0]!r} cannot name a cell, which is drawn as one character."
        )
    grid = parse_drawing(drawing, {FLOOR, WALL, START, *declared_chars})
    open_cells = grid != WALL
    chars = grid[open_cells]
    index = np.where(open_cells, np.cumsum(open_cells).reshape(grid.shape) - 1, -1)
    if len(wind) not in (0, grid.shape[1]):
        raise ValueError(f"wind has {len(wind)} entries; the grid has {grid.shape[1]} columns.")
    wind_strengths = tuple(validate_count("wind", strength, -len(grid)) for strength in wind)

    # Each action has up to three outcomes: the intended move, or a 90° turn to either side.
    turns = [(1, 0, 1 - validate_fraction("slip", slip)), (0, 1, slip / 2), (0, -1, slip / 2)]
    turns = [turn for turn in turns if turn[2] > 0]
    require_memory(100 * len(chars) * len(moves) * len(turns), f"A grid of {grid.size:,} cells")
    s_next = np.empty((len(chars), len(moves), len(turns)), dtype=np.int64)
    for a, (down, right) in enumerate(moves.values()):
        for k, (cos, sin, _) in enumerate(turns):
            move = cos * down + sin * right, cos * right - sin * down
            s_next[:, a, k] = _compute_next_states(index, move, wind_strengths)

    entry_rewards = to_finite_array(
        "step_reward", step_reward, grid.shape if np.ndim(step_reward) else ()
    )
    entry_rewards = np.broadcast_to(entry_rewards, grid.shape)[open_cells]
    for char, reward in rewards.items():
        if char not in chars and char.swapcase() in chars and char.swapcase() not in rewards:
            raise ValueError(f"rewards has {char!r}, but the grid has {char.swapcase()!r}.")
        entry_rewards[chars == char] = validate_number(f"rewards[{char!r}]", reward)
    r = entry_rewards[s_next]
    s = np.arange(len(chars))[:, None, None]
    if bump_reward is not None:
        r[s_next == s] = validate_number("bump_reward", bump_reward)
    for char, (destination, reward) in jumps.items():
        s_next[chars == char], r[chars == char] = (
            _find_unique_state(chars, destination, f"A jump from {char}"),
            reward,
        )

    starts, is_hazard = np.flatnonzero(chars == START), np.isin(chars, list(hazards))
    if is_hazard.any():
        s_next[is_hazard[s_next]] = _find_unique_state(chars, START, "A hazard")

    marked = np.argwhere(~np.isin(grid, [FLOOR, WALL, *hazards])).tolist()
    layout = Layout(
        index,
        tuple(moves.values()),
        marks={(row, col): str(grid[row, col]) for row, col in marked},
        hazards=tuple(
            (row, col) for row, col in np.argwhere(np.isin(grid, list(hazards))).tolist()
        ),
        wind=wind_strengths,
    )
    return MDP.from_outcomes(
        len(chars),
        tuple(moves),
        (s, np.arange(len(moves))[:, None], s_next, [p for *_, p in turns], r),
        gamma=gamma,
        start=(chars == START) / len(starts) if len(starts) else None,
        terminal=np.isin(chars, list(terminal)),
        name=name,
        layout=layout,
    )


def parse_drawing(drawing: str | Sequence[str], allowed_chars: set[str]) -> np.ndarray:
    """Return `drawing` as a 2-D array of `allowed_chars`, ignoring whitespace and empty lines."""
    lines = drawing.splitlines() if isinstance(drawing, str) else drawing
    rows = [row for line in lines if (row := "".join("".join(line).lstrip("\ufeff").split()))]
    if not set("".join(rows)) - {WALL}:
        raise ValueError("The drawing has no open cell.")
    for i, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ValueError(
                f"Row {i} of the grid has {len(row)} cells and row 0 has {len(rows[0])}; "
                f"all must be as long. Draw an empty cell as {FLOOR!r}."
            )
        if unknown := set(row) - allowed_chars:
            raise ValueError(
                f"Row {i} of the grid has {min(unknown)!r}, which means nothing yet; "
                "name it in rewards, terminal, hazards or jumps."
            )
    return np.array(rows).view("U1").reshape(len(rows), -1)


def _find_unique_state(chars: np.ndarray, char: str, source: str) -> int:
    (states,) = np.nonzero(chars == char)
    if len(states) != 1:
        raise ValueError(f"{source} leads to {char}, so the grid needs one; it has {len(states)}.")
    return int(states[0])


def _compute_next_states(index: Ints, move: Cell, wind: tuple[int, ...]) -> Ints:
    """Return the state that `move` and `wind` lead to from each state."""
    height, width = index.shape
    row, col = np.nonzero(index >= 0)
    strength = np.array(wind)[col] if wind else np.zeros_like(col)
    # The edge clips the sum of move and wind. A wall blocks the move and each wind step separately.
    to_row, to_col = row + move[0], np.clip(col + move[1], 0, width - 1)
    is_open = index[np.clip(to_row, 0, height - 1), to_col] >= 0
    row, col = np.where(is_open, to_row, row), np.where(is_open, to_col, col)
    for wind_step in range(int(abs(strength).max())):
        to_row = row - np.sign(strength) * (abs(strength) > wind_step)
        row = np.where(index[np.clip(to_row, 0, height - 1), col] >= 0, to_row, row)
    return index[np.clip(row, 0, height - 1), col]
