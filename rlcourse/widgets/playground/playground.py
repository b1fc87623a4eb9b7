"""The Playground class. Each widget event calls one of its public methods."""

import dataclasses
import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, Self

from rlcourse.core.arguments import validate_count, validate_fraction
from rlcourse.core.arrays import Table, Vector
from rlcourse.core.models.layout import Cell
from rlcourse.core.models.mdp import MDP
from rlcourse.widgets.playground import page
from rlcourse.widgets.playground.algorithms import Algorithm, Rule, build_algorithm_catalog
from rlcourse.widgets.playground.board import PRESETS, Board, SavedBoards, read_board
from rlcourse.widgets.playground.exact import ExactSolution
from rlcourse.widgets.playground.learner import Learner
from rlcourse.widgets.playground.planner import PolicyIterator, Sweeper
from rlcourse.widgets.playground.run import Run
from rlcourse.widgets.playground.settings import VIEWS, Settings, validate_choice
lazy from rlcourse.widgets.playground.controls import Controls

SETTINGS = tuple(field.name for field in dataclasses.fields(Settings))
OPTIONS = ("grid", "rewards", "gamma", "slip", "algorithm", "versus", "view", *SETTINGS)


class Playground:
    """Paint a gridworld, and watch algorithms work on it beside the exact solution.

    `rules` are your own functions, each with the name or the parameters of a library rule. The
    options are those of `set`. Where widgets do not work, a still picture is shown, and the
    methods do what the controls would.
    """

    def __init__(self, *rules: Rule, **options: Any) -> None:
        self.algorithms = build_algorithm_catalog(rules)
        self.board, self.settings, self.view = PRESETS["rooms"], Settings(), VIEWS[0]
        self.saved_boards = SavedBoards("rooms")
        self.runs: list[Run] = []  # of `algorithm`, and of `versus` if there is one
        self.lock = threading.RLock()  # Jupyter may handle a click while a cell is running
        self._controls: Controls | None = None
        first = next(iter(self.algorithms)) if rules else "Q-learning"
        self.set(**{"algorithm": first} | options)

    def set(self, **options: Any) -> Self:
        """Apply `options` and return the playground. A new grid, algorithm or seed resets it.

        grid        a preset's name, "your own" or a drawing; each brings rewards, gamma and slip
        rewards     for a step onto each kind of cell, such as {"floor": 0, "goal": 1}
        algorithm   a name in `algorithms`, or one of your rules
        versus      a second algorithm, or None
        view        "states" for V and arrows, or "actions" for Q
        policy      the one that prediction evaluates: "random", or "good" (ε-greedy on Q*)
        alpha, epsilon, gamma, lam, slip, planning_steps, seed
        """
        for name in options:
            validate_choice("The option", name, OPTIONS)
        with self.lock:
            board = chosen_board = (
                self._find_board(options["grid"]) if "grid" in options else self.board
            )
            board = board.with_rewards(options["rewards"]) if "rewards" in options else board
            dynamics = {
                k: validate_fraction(k, options[k]) for k in ("gamma", "slip") if k in options
            }
            board = dataclasses.replace(board, **dynamics) if dynamics else board  # type: ignore[arg-type]
            changes = {name: options[name] for name in SETTINGS if name in options}
            settings = dataclasses.replace(self.settings, **changes)
            selection = dict(zip(("algorithm", "versus"), self.chosen, strict=False)) | options
            chosen = [self._find_algorithm("algorithm", selection["algorithm"])]
            if selection.get("versus") is not None:
                chosen.append(self._find_algorithm("versus", selection["versus"]))
            self.view = validate_choice("view", options.get("view", self.view), VIEWS)
            needs_reset = options.keys() & {"grid", "algorithm", "versus", "seed"}
            if "grid" in options:
                self.saved_boards.select_board(chosen_board)
            return self._apply_changes(board, settings, chosen if needs_reset else None)

    def paint(self, brush: str, *cells: Cell) -> Self:
        """Set `cells`, each a (row, column), to the type `brush`. Return the playground.

        `brush` is wall, floor, start, goal, pit, cliff, bonus or mud.
        """
        with self.lock:
            return self._apply_changes(self.board.paint_cells(brush, cells), self.settings)

    def resize(self, rows: int, columns: int) -> Self:
        """Crop or extend the grid to `rows` × `columns`, reset, and return the playground.

        The bottom and right edges move. Cropped cells are restored when the grid grows again.
        """
        with self.lock:
            algorithms = [run.algorithm for run in self.runs]
            return self._apply_changes(self.board.resize(rows, columns), self.settings, algorithms)

    def reset(self) -> Self:
        """Discard the estimates and restart the random stream. Return the playground."""
        return self.set(seed=self.settings.seed)

    def step(self, steps: int = 1) -> Self:
        """Take `steps` steps (default 1) and return the playground.

        In a sweep, one step backs up one state.
        """
        self.pursue(self.goal("steps", steps))
        return self

    def run(self, episodes: int = 1) -> Self:
        """Finish `episodes` episodes, sweeps or policy iterations (default 1). Return the
        playground.
        """
        self.pursue(self.goal("episodes", episodes))
        return self

    def goal(self, counter: str, more: int) -> Callable[[Run], bool]:
        """Return a predicate that is true once a run's `counter` has increased by `more`.

        `counter` is "steps" or "episodes". The predicate is also true for a run that has stopped.
        """
        targets = {
            run: getattr(run, counter) + validate_count(counter, more, 0) for run in self.runs
        }
        return lambda run: run.is_stopped or getattr(run, counter) >= targets.get(run, 0)

    def pursue(self, reached: Callable[[Run], bool], seconds: float = math.inf) -> bool:
        """Advance each run until `reached(run)`, and return whether it holds for all of them.

        `seconds` is an approximate time limit; by default there is none.
        """

        def advance_run(run: Run) -> None:
            first_step, deadline = run.steps, time.monotonic() + seconds / len(self.runs)
            run.advance(
                lambda: reached(run) or (run.steps > first_step and time.monotonic() > deadline)
            )

        with self.lock:
            try:
                for run in self.runs:
                    advance_run(run)
            finally:
                self._refresh_controls()
            return all(map(reached, self.runs))

    @property
    def chosen(self) -> list[str]:
        """The names of the selected algorithms."""
        return [run.algorithm.name for run in self.runs]

    @property
    def mdp(self) -> MDP:
        """The grid as it is now, for the library's planners and learners."""
        return self.board.mdp

    @property
    def drawing(self) -> str:
        """The grid as text, with its rewards, gamma and slip. `grid=` reads it back."""
        return self.board.format_text()

    @property
    def V(self) -> Vector:
        """The first algorithm's estimates. `runs` has each one's, with `returns` and `errors`."""
        return self.runs[0].V

    @property
    def Q(self) -> Table:
        return self.runs[0].Q

    @property
    def exact(self) -> ExactSolution:
        """The exact `V` and `Q` that the first algorithm approximates."""
        return self.runs[0].exact

    @property
    def controls(self) -> Controls:
        """The widgets, which are created on first access."""
        self._controls = self._controls or Controls(self)
        return self._controls

    def __repr__(self) -> str:
        with self.lock:
            return page.format_caption(self.runs)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        with self.lock:
            live = self.controls.widget._repr_mimebundle_(**options)
            picture = page.convert_svg_to_images(self.controls.canvas.html)
            return live | {"text/html": picture, "text/plain": repr(self)}

    def _find_board(self, grid: str | Sequence[str]) -> Board:
        saved = self.saved_boards.boards.get(grid) if isinstance(grid, str) else None
        return saved or read_board(grid)

    def _find_algorithm(self, option: str, selector: str | Rule) -> Algorithm:
        if not callable(selector):
            return self.algorithms[validate_choice(option, selector, self.algorithms)]
        for algorithm in self.algorithms.values():
            if (algorithm.user_rule or algorithm.reference) is getattr(
                selector, "py_func", selector
            ):
                return algorithm
        raise ValueError(f"{option} is a rule that was not given first: Playground(rule, …).")

    def _apply_changes(
        self, board: Board, settings: Settings, new_algorithms: Sequence[Algorithm] | None = None
    ) -> Self:
        self.board, self.settings = (
            self.board if board == self.board and not new_algorithms else board,
            settings,
        )
        self.saved_boards.update_board(self.board)
        if new_algorithms:
            self.runs = [
                _create_run(algorithm, self.board, settings) for algorithm in new_algorithms
            ]
        for run in self.runs:
            run.apply_changes(self.board, settings)
        self._refresh_controls()
        return self

    def _refresh_controls(self) -> None:
        if self._controls:
            self._controls.refresh()


def _create_run(algorithm: Algorithm, board: Board, settings: Settings) -> Run:
    if not algorithm.is_planner:
        return Learner(algorithm, board, settings)
    run_class = PolicyIterator if "policy" in algorithm.parameters else Sweeper
    return run_class(algorithm, board, settings)
