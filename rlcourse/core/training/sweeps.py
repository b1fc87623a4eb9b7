"""Run any learner over a grid of parameters."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from rlcourse.core.arrays import Floats, Mask
from rlcourse.core.messages import get_note_stream
from rlcourse.core.training import budget


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    name: str
    grid: dict[str, list[Any]]
    scores: Floats  # an axis for each parameter of the grid, and then the run
    diverged: Mask  # by the parameters: whether any run diverged

    @property
    def mean(self) -> Floats:
        return self.scores.mean(axis=-1)

    def best(self, lowest: bool = False) -> dict[str, Any]:
        """Return the parameters with the highest mean score or, with `lowest`, the lowest."""
        indices = np.unravel_index(
            (np.nanargmin if lowest else np.nanargmax)(self.mean), self.mean.shape
        )
        return {
            name: values[i] for (name, values), i in zip(self.grid.items(), indices, strict=True)
        }

    def __repr__(self) -> str:
        axes = " × ".join(f"{name} {values}" for name, values in self.grid.items())
        return f"{self.name}, mean of {self.scores.shape[-1]:,} runs, by {axes}:\n{self.mean}"


def sweep(
    learner: Callable[..., Any],
    problem: Any,
    grid: Mapping[str, Iterable[Any]],
    measure: Callable[[Any], ArrayLike] = lambda result: result.score,
    **fixed: Any,
) -> Study:
    """Call `learner(problem, **point, **fixed)` at each point of `grid`, and return a `Study`.

    `measure` turns a result into one score per run. The default is its `score`: the mean error if
    `truth` is given, and otherwise the mean return, or a bandit's mean reward. Every point gets
    the same seed, and an equal share of the steps that an uncompiled rule is allowed.
    """
    axes = {name: _validate_axis(name, values) for name, values in grid.items()}
    if duplicates := sorted(axes.keys() & fixed.keys()):
        raise ValueError(f"{duplicates[0]} is given both in the grid and as a fixed argument.")
    points = [dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values())]
    scores, diverged = [], []
    with budget.split_budget(len(points)):
        for point in tqdm(points, "Sweeping", file=get_note_stream(), delay=1, leave=False):
            result = learner(problem, **point, **fixed)
            scores.append(np.atleast_1d(np.asarray(measure(result), dtype=float)))
            diverged.append(np.any(getattr(result, "diverged", False)))
            if scores[-1].ndim != 1:
                raise ValueError(
                    f"measure gave shape {scores[-1].shape}; it must give a score per run."
                )
    runs = min(map(len, scores))  # an uncompiled rule may finish fewer at some points
    table = np.reshape([score[:runs] for score in scores], (*map(len, axes.values()), runs))
    return Study(
        getattr(result, "name", "Study"), axes, table, np.reshape(diverged, table.shape[:-1])
    )


def _validate_axis(name: str, axis: Any) -> list[Any]:
    values = list(axis) if isinstance(axis, Iterable) and not isinstance(axis, str) else []
    if not values:
        raise ValueError(f"grid[{name!r}] is {axis!r}; it must be a list of values to try.")
    return [value.item() if isinstance(value, np.generic) else value for value in values]
