"""Dynamic programming, one step at a time."""

from typing import Any

import numpy as np

from rlcourse import dp
from rlcourse.core.arrays import Floats, Indices, Ints, Mask
from rlcourse.core.messages import Feedback, get_function_name
from rlcourse.core.models.policies import TIE, as_table, best_actions
from rlcourse.dp.termination import find_terminating_policy, find_terminating_states
from rlcourse.widgets.playground import formatting
from rlcourse.widgets.playground.algorithms import Algorithm
from rlcourse.widgets.playground.board import Board
from rlcourse.widgets.playground.comparison import describe_difference
from rlcourse.widgets.playground.exact import build_solvable_mdp, get_evaluated_policy
from rlcourse.widgets.playground.run import Run
from rlcourse.widgets.playground.settings import Settings

THETA = 1e-6  # sweeping stops when no value changes by this much, for rewards of 1 or more


class Planner(Run):
    """A run that computes values from the model."""

    def _build_arguments(self, **arguments_by_name: Any) -> dict[str, Any]:
        """Return the rule's arguments, with copies of the arrays that it could change."""
        mdp = self.board.mdp
        arguments_by_name = formatting.copy_arguments(
            arguments_by_name | {self.algorithm.symbol: self.table}
        )
        return arguments_by_name | {"P": mdp.P, "R": mdp.R, "legal": mdp.legal, "gamma": mdp.gamma}

    def _compute_table(self, shape: tuple[int, ...], **arguments_by_name: Any) -> Floats:
        """Call the rule and return its result, which must be a numeric array of `shape`."""
        result = self._call_rule(self._build_arguments(**arguments_by_name))
        try:
            if np.shape(result) == shape:
                return np.array(result, dtype=float)
        except TypeError, ValueError:
            pass
        raise Feedback(
            f"✗ {get_function_name(self.algorithm.user_rule or self.algorithm.reference)} "
            "must return an array "
            f"of numbers with shape {shape}, not {result!r:.60}."
        )


class Sweeper(Planner):
    """Synchronous sweeps. Each step writes one state's value from the current sweep."""

    unit = "sweep"

    def __init__(self, algorithm: Algorithm, board: Board, settings: Settings) -> None:
        super().__init__(algorithm, board, settings)
        self._pending_states: list[int] = []

    def _migrate_state(self, previous_indices: Ints) -> None:
        self._pending_states = []  # their values are stale

    def _step(self) -> None:
        if not self._pending_states:
            self._start_sweep()
        s = self._pending_states.pop(0)
        self.table[s], self.path = self._new_table[s], [s]
        if not self._pending_states:
            self._finish_sweep()

    def _start_sweep(self) -> None:
        mdp, layout = self.board.mdp, self.board.layout
        self._pi = get_evaluated_policy(mdp, self.settings.policy, self.settings.epsilon)
        self._old_values, self._new_table = (
            self.V,
            self._compute_table(self.table.shape, pi=self._pi),
        )
        self._check_divergence(self._new_table)
        is_swept = ~mdp.terminal
        is_swept[[layout.index[cell] for cell in layout.hazards]] = (
            False  # a cliff cell is never occupied
        )
        expected = self._new_table
        if self.algorithm.user_rule:
            expected = self._call_reference(self._build_arguments(pi=self._pi))
            self._new_table[~is_swept] = expected[~is_swept]
            difference = describe_difference(self.board, self._new_table, expected)
            self.comparison.record_call(self.steps + 1, difference)
        self._pending_states = np.flatnonzero(is_swept).tolist()
        self._max_change = float(abs(self._new_table - self.table)[is_swept].max())
        self._residual = float(abs(expected - self.table)[is_swept].max())

    def _finish_sweep(self) -> None:
        mdp = self.board.mdp
        theta = THETA * min(1.0, abs(mdp.expected_reward).max() or 1.0)
        if self._max_change < theta:
            # A wrong rule has a different fixed point. With γ = 1 so may the reference, if it can
            # defer a cost indefinitely. In-place sweeps leave a residual of a few θ.
            exact_scale = np.nan_to_num(abs(self.exact.V)).max()
            is_far = self.error > 0.01 * exact_scale + 1000 * theta
            self.is_stuck = bool(self._residual > 100 * theta or is_far)
            self.converged = not self.is_stuck
        self._finish_episode()

    def describe_last_update(self) -> list[str]:
        if not self.path:
            return []
        (s,) = self.path
        pi = self._pi[s] if self.table.ndim == 1 else None
        user_value = self.V[s] if self.algorithm.user_rule else None
        lines = formatting.describe_backup(self.board, s, self._old_values, pi, user_value)
        lines += self.comparison.describe_calls()
        if not self._pending_states:
            lines.append(
                f"The sweep's largest change was Δ = {formatting.format_number(self._max_change)}."
            )
        return lines


class PolicyIterator(Planner):
    """Policy iteration from the random policy. Steps alternate evaluation and improvement."""

    unit = "iteration"

    def __init__(self, algorithm: Algorithm, board: Board, settings: Settings) -> None:
        super().__init__(algorithm, board, settings)
        self._policy: Indices | None = None  # None is the random policy
        self._is_evaluated = self._is_inherited = False
        self._lines: list[str] = []

    def _migrate_state(self, previous_indices: Ints) -> None:
        self._is_evaluated, self._lines = False, []
        if self._policy is not None:
            self._policy, self._is_inherited = (
                self._remap_table(self._policy, previous_indices),
                True,
            )

    @property
    def arrows(self) -> Mask:
        return as_table(self.board.mdp, self._policy) > 0

    def describe_last_update(self) -> list[str]:
        return self._lines

    def _step(self) -> None:
        try:
            if self._is_evaluated:
                self._improve()
            else:
                self._evaluate()
        except ValueError as error:
            if self._is_in_rule:
                raise
            raise Feedback(f"✗ {error}") from None
        self._is_evaluated = not self._is_evaluated

    def _evaluate(self) -> None:
        mdp, self._lines = build_solvable_mdp(self.board.mdp), []
        if self._policy is not None and self._is_inherited and mdp.gamma == 1:
            is_ending = find_terminating_states(mdp, self._policy)
            self._policy = np.where(
                is_ending, self._policy, find_terminating_policy(mdp, mdp.legal)
            )
            if not is_ending.all():
                self._lines.append(
                    "With γ = 1, arrows that never end the episode have no value. "
                    f"Arrows turned towards an end: {np.count_nonzero(~is_ending)}."
                )
        self._is_inherited = False
        self.table[:] = dp.evaluate(mdp, self._policy).V
        self._lines.append("Evaluation: V ← the exact values of the arrows' policy.")
        self._lines += self.comparison.describe_calls() if self.comparison.difference_count else []

    def _improve(self) -> None:
        mdp, old_arrows, Q = self.board.mdp, self.arrows, self.Q
        # Initial ties favour terminating actions; otherwise γ = 1 could give an improper policy.
        current_policy = (
            find_terminating_policy(mdp, mdp.legal).clip(0)
            if self._policy is None
            else self._policy
        )
        improved = self._compute_table((mdp.n_states,), policy=current_policy)
        self._policy = as_table(mdp, improved, "The improved policy").argmax(axis=1)
        expected, is_wrong = self._policy, np.zeros(mdp.n_states, dtype=bool)
        if self.algorithm.user_rule:
            expected = self._call_reference(self._build_arguments(policy=current_policy))
            is_best = best_actions(mdp, Q, 2 * TIE)[np.arange(mdp.n_states), self._policy]
            is_wrong = ~is_best & ~mdp.terminal
            self.comparison.record_call(self.steps + 1, self._describe_choice(is_wrong, expected))
        changed = np.flatnonzero((self.arrows != old_arrows).any(axis=1))
        self.is_stuck = not len(changed) and bool(is_wrong.any())
        self.converged = not len(changed) and not self.is_stuck
        formula = "your rule's action" if is_wrong.any() else "argmax Q(s,·)"
        self._lines = [f"Improvement: π(s) ← {formula}. States that change: {len(changed)}."]
        if len(changed):
            s = changed[0]
            self._lines.append(
                f"At {formatting.format_cell(self.board.layout.cells[s])}, Q(s,·) is "
                f"{formatting.format_action_values(Q[s])}, "
                f"and π(s) ← {mdp.actions[self._policy[s]]}."
            )
        self._lines += self.comparison.describe_calls()
        self._finish_episode()

    def _describe_choice(self, is_wrong: Mask, expected: Indices) -> str:
        """Describe the first action that `is_wrong` marks, or return "" if there is none."""
        if self._policy is None or not is_wrong.any():
            return ""
        s, actions = is_wrong.argmax(), self.board.mdp.actions
        return (
            f"at s = {formatting.format_cell(self.board.layout.cells[s])} it chose "
            f"{actions[self._policy[s]]}, and the library's rule {actions[expected[s]]}"
        )
