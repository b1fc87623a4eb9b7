"""The positions of a gridworld's states, for plots. The dynamics do not depend on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from rlcourse.core.arrays import Floats, Ints

Cell = tuple[int, int]  # (row, column), with row 0 on top


@dataclass(frozen=True, eq=False)
class Layout:
    index: Ints  # the state in each cell, and -1 in a wall
    moves: tuple[Cell, ...]  # each action's intended change of row and column
    marks: Mapping[Cell, str] = field(default_factory=dict)  # letters such as S and G
    hazards: tuple[Cell, ...] = ()  # cells such as the cliff, which the agent never occupies
    wind: tuple[int, ...] = ()  # the upward push in each column

    @property
    def cells(self) -> Ints:
        """The row and column of each state."""
        return np.argwhere(self.index >= 0)

    def to_grid(self, values: ArrayLike) -> Floats:
        """Return `values`, one per state, as a [row, column] table with NaN in the walls."""
        return np.where(self.index >= 0, np.asarray(values, dtype=float)[self.index], np.nan)
