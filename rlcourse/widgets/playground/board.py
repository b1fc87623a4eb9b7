"""The editable grid, its MDP, the presets and the user's saved boards."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rlcourse.core.arguments import validate_count, validate_fraction, validate_number
from rlcourse.core.arrays import Ints
from rlcourse.core.models.layout import Cell, Layout
from rlcourse.core.models.mdp import MDP
from rlcourse.envs import cliff_walking, dyna_maze, gridworld, gridworld_4x4
from rlcourse.envs.gridworld import FLOOR, START, WALL, parse_drawing
from rlcourse.widgets.playground.settings import validate_choice

GOAL, PIT, CLIFF, BONUS, MUD = "GXC+-"
BRUSHES = {
    "wall": WALL,
    "floor": FLOOR,
    "start": START,
    "goal": GOAL,
    "pit": PIT,
    "cliff": CLIFF,
    "bonus": BONUS,
    "mud": MUD,
}
# The reward for a step that ends on each kind of cell. The start counts as floor.
REWARDS = {"floor": -1.0, "goal": 10.0, "pit": -10.0, "cliff": -100.0, "bonus": 1.0, "mud": -5.0}
MAX_REWARD = 1000
MAX_ROWS, MAX_COLUMNS = 12, 16  # the cell labels are illegible on a larger grid


@dataclass(frozen=True)
class Board:
    """An immutable grid of cell characters, with its rewards, gamma and slip."""

    rows: tuple[str, ...]
    rewards: Mapping[str, float] = field(default_factory=REWARDS.copy)
    gamma: float = 0.95
    slip: float = 0.0
    uncropped_rows: tuple[str, ...] = field(default=(), compare=False)  # before any cropping

    def __post_init__(self) -> None:
        _validate_size(*self.shape)
        if not set(self.drawing) & {FLOOR, START, BONUS, MUD}:
            raise ValueError("The grid needs at least one cell to stand on.")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.rows[0])

    @property
    def drawing(self) -> str:
        return "\n".join(self.rows)

    def format_text(self) -> str:
        """Return the drawing and, below it, each reward, gamma or slip that is not the default."""
        values = {**self.rewards, "gamma": self.gamma, "slip": self.slip}
        defaults = REWARDS | {"gamma": Board.gamma, "slip": Board.slip}
        assignments = " ".join(
            f"{name}={float(value)!r}".removesuffix(".0")
            for name, value in values.items()
            if value != defaults[name]
        )
        return f"{self.drawing}\n{assignments}".rstrip()

    @cached_property
    def mdp(self) -> MDP:
        hazards = CLIFF if self.drawing.count(START) == 1 else ""
        return gridworld(
            self.rows,
            rewards={BRUSHES[kind]: r for kind, r in self.rewards.items() if kind != "floor"},
            step_reward=self.rewards["floor"],
            terminal=GOAL + PIT + ("" if hazards else CLIFF),
            hazards=hazards,
            slip=self.slip,
            gamma=self.gamma,
            name="Playground",
        )

    @property
    def layout(self) -> Layout:
        assert self.mdp.layout
        return self.mdp.layout

    @property
    def warnings(self) -> list[str]:
        """Messages about a missing or ambiguous start cell."""
        starts, warnings = self.drawing.count(START), []
        if not starts:
            warnings.append("There is no start, so each episode begins on a random cell.")
        if starts != 1 and CLIFF in self.drawing:
            warnings.append("With no single start to go back to, a cliff ends the episode.")
        return warnings

    def map_states_to(self, previous: Board) -> Ints:
        """Return each state's index on the same-shaped board `previous`, or −1 for a wall."""
        return previous.layout.index[self.layout.index >= 0]

    def paint_cells(self, brush: str, cells: Iterable[Cell]) -> Board:
        """Return a copy with `cells` set to the type `brush`. Painting the start moves it."""
        char = BRUSHES[validate_choice("brush", brush, BRUSHES)]
        grid = np.array([list(row) for row in self.rows])
        for cell in cells:
            if np.shape(cell) != (2,):
                raise ValueError(f"A cell is a pair (row, column), not {cell!r}.")
            row, column = validate_count("row", cell[0], 0), validate_count("column", cell[1], 0)
            if row >= grid.shape[0] or column >= grid.shape[1]:
                last_cell = grid.shape[0] - 1, grid.shape[1] - 1
                raise ValueError(f"{row, column} is off the grid, whose last cell is {last_cell}.")
            if char == START:
                grid[grid == START] = FLOOR
            grid[row, column] = char
        return replace(self, rows=_join_rows(grid))

    def resize(self, rows: int, columns: int) -> Board:
        """Return a copy cropped or extended at the bottom and right to `rows` × `columns`.

        Previously cropped cells are restored, and new cells are floor.
        """
        rows, columns = validate_count("rows", rows), validate_count("columns", columns)
        _validate_size(rows, columns)
        grid = np.full((MAX_ROWS, MAX_COLUMNS), FLOOR)
        if self.uncropped_rows:
            grid[:] = [list(row) for row in self.uncropped_rows]
        height, width = self.shape
        if START in self.drawing and START not in grid[:height, :width]:
            grid[grid == START] = FLOOR  # painting the start has moved it
        grid[:height, :width] = [list(row) for row in self.rows]
        return replace(
            self, rows=_join_rows(grid[:rows, :columns]), uncropped_rows=_join_rows(grid)
        )

    def with_rewards(self, rewards: Mapping[str, float]) -> Board:
        """Return a copy in which `rewards`, by cell type, override the current rewards."""
        if not isinstance(rewards, Mapping):
            raise TypeError(f"rewards is {rewards!r}; it must be a dict, such as {{'goal': 5}}.")
        validated_rewards = {
            validate_choice("A key of rewards", kind, REWARDS): validate_number(
                f"The reward for {kind}", reward, -MAX_REWARD, MAX_REWARD
            )
            for kind, reward in rewards.items()
        }
        return replace(self, rewards={**self.rewards, **validated_rewards})


def read_board(grid: str | Sequence[str]) -> Board:
    """Return the board for `grid`, a preset's name or a drawing.

    In a drawing, a line such as `goal=5 gamma=0.9` sets rewards, gamma or slip.
    """
    if not isinstance(grid, Sequence) or not all(isinstance(row, str) for row in grid):
        raise TypeError(f"grid must be a preset's name or a drawing, not {grid!r:.80}.")
    if isinstance(grid, str) and grid.isalpha() and not grid.isupper():
        return PRESETS[validate_choice("grid", grid, PRESETS)]
    lines = grid.splitlines() if isinstance(grid, str) else grid
    values = _parse_assignments(" ".join(line for line in lines if "=" in line))
    cell_lines = [line for line in lines if "=" not in line]
    grid = "\n".join(cell_lines) if isinstance(grid, str) else cell_lines
    if unknown_characters := set("".join("".join(grid).split())) - set(BRUSHES.values()):
        legend = ", ".join(f"{char} {kind}" for kind, char in BRUSHES.items())
        raise ValueError(f"The drawing has {min(unknown_characters)!r}; the cells are {legend}.")
    return Board(
        _join_rows(parse_drawing(grid, set(BRUSHES.values()))),
        gamma=validate_fraction("gamma", values.pop("gamma", Board.gamma)),
        slip=validate_fraction("slip", values.pop("slip", Board.slip)),
    ).with_rewards(values)


def _parse_assignments(text: str) -> dict[str, float]:
    values = {}
    for assignment in re.sub(r"\s*=\s*", "=", text).replace(",", " ").split():
        name, _, value = assignment.partition("=")
        validate_choice("A setting in the drawing", name, [*REWARDS, "gamma", "slip"])
        try:
            values[name] = float(value)
        except ValueError:
            raise ValueError(
                f"The drawing sets {name} to {value!r}; it must be a number."
            ) from None
    return values


def _validate_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise ValueError(
            f"The grid is {rows} × {columns}; the playground takes up to {MAX_ROWS} rows and "
            f"{MAX_COLUMNS} columns. rl.envs.gridworld makes larger ones."
        )


def _join_rows(grid: np.ndarray) -> tuple[str, ...]:
    return tuple("".join(row) for row in grid)


def _convert_to_board(mdp: MDP, **rewards: float) -> Board:
    """Return the gridworld `mdp` as a board, with `rewards` overriding the defaults."""
    assert mdp.layout
    grid = np.where(mdp.layout.index < 0, WALL, FLOOR)
    for cell, char in {**mdp.layout.marks, **dict.fromkeys(mdp.layout.hazards, CLIFF)}.items():
        grid[cell] = char
    return Board(_join_rows(grid), REWARDS | rewards, mdp.gamma)


PRESETS = {
    "rooms": Board(("...#...G", ".-.#.X..", ".-......", "...#.##.", "S..#....")),
    "cliff": _convert_to_board(cliff_walking(), goal=-1),
    "maze": _convert_to_board(dyna_maze(), floor=0, goal=1),
    "corners": _convert_to_board(gridworld_4x4(), goal=-1),
    "bridge": Board(
        (".......", ".#####.", ".XXXXX.", "S.....G", "#XXXXX#"), REWARDS | {"pit": -50}
    ),
    "temptation": Board(("........", "+.S....G", "........"), REWARDS | {"floor": 0, "goal": 20}),
    "empty": Board(("........",) * 5 + ("S......G",)),
}


NEWEST_NAME = "your own"


class SavedBoards:
    """The user's edited boards. `name` is the current board's key in `boards` or PRESETS."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.boards: dict[str, Board] = {}

    def select_board(self, board: Board) -> None:
        """Make `board` current, and save it unless it is a preset or is saved already."""
        saved_names = (name for name, saved in self.boards.items() if saved is board)
        if name := next(saved_names, None) or _find_preset_name(board):
            self.name = name
        else:
            self._add_board(board)

    def update_board(self, board: Board) -> None:
        """Save `board` as an edit of the current one. A preset's edit is a new board."""
        if self.name in self.boards:
            self.boards[self.name] = board
        else:
            self.select_board(board)

    def _add_board(self, board: Board) -> None:
        if NEWEST_NAME in self.boards:
            self.boards[f"earlier {len(self.boards)}"] = self.boards[NEWEST_NAME]
        self.name, self.boards[NEWEST_NAME] = NEWEST_NAME, board


def _find_preset_name(board: Board) -> str | None:
    """Return the preset with the cells and rewards of `board`. The sliders show γ and slip."""
    for name, preset in PRESETS.items():
        if (preset.rows, preset.rewards) == (board.rows, board.rewards):
            return name
    return None
