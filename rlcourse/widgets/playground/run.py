"""The base class of learners and planners: tables, statistics and guarded rule calls."""

import contextlib
import io
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from rlcourse.core import timeout
from rlcourse.core.arrays import Floats, Ints, Mask, Table, Vector
from rlcourse.core.messages import (
    Feedback,
    describe_error,
    get_function_name,
    translate_stub_errors,
)
from rlcourse.core.models.policies import best_actions
from rlcourse.dp import action_values
from rlcourse.widgets.playground.algorithms import Algorithm
from rlcourse.widgets.playground.board import Board
from rlcourse.widgets.playground.comparison import Comparison
from rlcourse.widgets.playground.exact import ExactSolution, find_reachable_states
from rlcourse.widgets.playground.settings import Settings

TIMEOUT_SECONDS = 2.0  # for one call of the user's rule
DIVERGENCE_THRESHOLD = 1e12


class Run(ABC):
    """One algorithm's execution on a board. For a planner, an episode is a pass over all states."""

    unit = "episode"

    def __init__(self, algorithm: Algorithm, board: Board, settings: Settings) -> None:
        self.algorithm, self.board, self.settings = algorithm, board, settings
        self.table = np.zeros(self._shape)  # V or Q
        self.steps = self.episodes = 0
        self.returns: list[float] = []  # of each episode
        self.errors = [self.error]  # after 0, 1, 2, … episodes
        self.failure = self.printed = ""
        self.converged = False
        self.is_stuck = False  # a planner has stopped changing, away from the exact solution
        self.comparison = Comparison()  # of the learner's rule with the library's
        self.change_episodes: list[int] = []  # `episodes` at each change of the conditions
        self.is_update_stale = False  # the latest step was taken under other conditions
        self.path: list[int] = []  # the states of this episode; for a planner, the last backed up
        self._call_count, self._is_in_rule = 0, False

    @abstractmethod
    def _step(self) -> None: ...

    @abstractmethod
    def describe_last_update(self) -> list[str]:
        """Return lines that show the latest step's formula and values."""

    @abstractmethod
    def _migrate_state(self, previous_indices: Ints) -> None:
        """Start an episode on a changed board, where state s was `previous_indices[s]`."""

    def _apply_settings(self, changed_names: set[str]) -> None:
        """Continue on the same board after the settings in `changed_names` have changed."""
        self._restart_episode(np.arange(self.board.mdp.n_states))

    @property
    def _shape(self) -> tuple[int, ...]:
        return self.board.mdp.legal.shape[: 1 + (self.algorithm.symbol == "Q")]

    @property
    def V(self) -> Vector:
        return self.table.max(axis=1) if self.table.ndim == 2 else self.table.copy()

    @property
    def Q(self) -> Table:
        """The action values; computed by one-step lookahead if the algorithm stores only V."""
        return self.table.copy() if self.table.ndim == 2 else action_values(self.board.mdp, self.V)

    @property
    def arrows(self) -> Mask:
        return best_actions(self.board.mdp, self.Q, tie=1e-12)

    @property
    def traces(self) -> Floats | None:
        return None

    @property
    def exact(self) -> ExactSolution:
        return self.algorithm.solver(self.board.mdp, self.settings)

    @property
    def error(self) -> float:
        """The RMS error of V, over the states that can be reached and have a value."""
        errors = (self.V - self.exact.V)[find_reachable_states(self.board.mdp)]
        errors = errors[np.isfinite(errors)]
        return float(np.sqrt(np.mean(errors**2))) if len(errors) else np.nan

    @property
    def is_stopped(self) -> bool:
        return bool(self.failure) or self.converged or self.is_stuck

    @property
    def current_returns(self) -> list[float]:
        """The returns since the conditions last changed."""
        return self.returns[max(self.change_episodes, default=0) :]

    def apply_changes(self, board: Board, settings: Settings) -> None:
        """Continue with a new `board` and `settings`, preserving each cell's estimates."""
        changed_names = {
            name
            for name in self.algorithm.get_setting_names(settings.policy)
            if getattr(settings, name) != getattr(self.settings, name)
        }
        previous_indices, has_board_changed = board.map_states_to(self.board), board != self.board
        self.board, self.settings = board, settings
        if not (has_board_changed or changed_names):
            return
        if has_board_changed or self.is_stopped:
            self.table = self._remap_table(self.table, previous_indices)
            self._restart_episode(previous_indices)
        else:
            self._apply_settings(changed_names)
        self.printed, self.is_update_stale = "", self.steps > 0
        if not self.steps:
            self.errors = [self.error]
        elif self.episodes not in self.change_episodes:
            self.change_episodes.append(self.episodes)

    def _restart_episode(self, previous_indices: Ints) -> None:
        self.failure, self.converged, self.is_stuck, self.path = "", False, False, []
        self._migrate_state(previous_indices)

    def _remap_table[Array: NDArray[Any]](self, table: Array, previous_indices: Ints) -> Array:
        remapped = table[previous_indices]
        remapped[(previous_indices < 0) | self.board.mdp.terminal] = 0
        return cast(Array, remapped)

    def advance(self, should_stop: Callable[[], bool]) -> None:
        """Step until `should_stop()`. If the rule fails, roll back the step and set `failure`."""
        name = get_function_name(self.algorithm.user_rule or self.algorithm.reference)
        last_valid_table = self.table.copy()

        def run_steps() -> None:
            while not (self.is_stopped or should_stop()):
                last_valid_table[:] = self.table
                self._step()
                self.steps, self.is_update_stale = self.steps + 1, False

        try:
            with np.errstate(all="ignore"), translate_stub_errors():
                timeout.call_with_timeout(TIMEOUT_SECONDS, run_steps, self._get_progress_token)
        except timeout.TimeoutInterrupt:
            self.failure = (
                f"✗ {name} did not return within {TIMEOUT_SECONDS:g} s. "
                "Look for a loop that never ends."
            )
        except Feedback as feedback:
            self.failure = str(feedback)
        except (Exception, SystemExit) as error:
            if not self._is_in_rule:
                raise
            self.failure = f"✗ {name} raised {describe_error(error)}"
        finally:
            self._is_in_rule = False
        if self.failure:
            self.table[:] = last_valid_table

    def _get_progress_token(self) -> object:
        return self._call_count if self._is_in_rule else object()

    def _call_rule(self, arguments_by_name: dict[str, Any]) -> Any:
        """Call the rule with the entries of `arguments_by_name` that it has parameters for."""
        if self.algorithm.user_rule is None:
            return self._call_reference(arguments_by_name)
        arguments = [arguments_by_name[name] for name in self.algorithm.parameters]
        self._call_count, self._is_in_rule = self._call_count + 1, True
        with contextlib.redirect_stdout(io.StringIO()) as output:
            result = self.algorithm.user_rule(*arguments)
        self._is_in_rule, self.printed = False, output.getvalue().strip()[-200:]
        return result

    def _call_reference(self, arguments_by_name: dict[str, Any]) -> Any:
        return self.algorithm.reference(
            *(arguments_by_name[name] for name in self.algorithm.parameters)
        )

    def _check_divergence(self, values: Floats) -> None:
        if not abs(values).max() < DIVERGENCE_THRESHOLD:
            worst = values.flat[abs(values).argmax()]
            advice = "Check the rule's signs" if self.algorithm.user_rule else "Lower α or λ"
            if self.algorithm.user_rule and "alpha" in self.algorithm.parameters:
                advice += ", or lower α"
            raise Feedback(
                f"✗ {self.algorithm.name} diverged: a value became {worst:.3g} "
                f"in step {self.steps + 1:,}. {advice}, and reset."
            )

    def _finish_episode(self) -> None:
        self.episodes += 1
        self.errors.append(self.error)
