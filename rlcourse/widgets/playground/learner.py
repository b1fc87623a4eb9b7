"""Model-free learning, one step at a time.

The library's loops run whole episodes. This loop can pause after any step, and produces the same
tables from the same random stream.
"""

from typing import Any

import numpy as np

from rlcourse.core.arrays import Floats, Ints
from rlcourse.core.models import sampling
from rlcourse.core.training.action_selection import fill_epsilon_greedy_probs, select_epsilon_greedy
from rlcourse.mc.rules import discounted_returns
from rlcourse.widgets.playground import formatting
from rlcourse.widgets.playground.algorithms import Algorithm
from rlcourse.widgets.playground.board import Board
from rlcourse.widgets.playground.comparison import describe_difference
from rlcourse.widgets.playground.exact import get_evaluated_policy
from rlcourse.widgets.playground.run import Run
from rlcourse.widgets.playground.settings import MAX_STEPS, Settings


class Learner(Run):
    """A run that learns from sampled transitions."""

    def __init__(self, algorithm: Algorithm, board: Board, settings: Settings) -> None:
        super().__init__(algorithm, board, settings)
        self.world = sampling.create_env_state(
            board.mdp, MAX_STEPS, np.random.default_rng(settings.seed)
        )
        self._traces, self._counts = np.zeros_like(self.table), np.zeros_like(self.table)
        # Separate arrays for the reference, so that wrong traces or counts cause a difference.
        self._reference_state = {"e": np.zeros_like(self.table), "N": np.zeros_like(self.table)}
        self._model: dict[tuple[int, int], tuple[float, int]] = {}  # Dyna's: (s, a) → (r, s′)
        self._a_next: int | None = None
        self._is_in_episode = False
        self._arguments_before: dict[str, Any] = {}  # copied before the update
        self._table_after = self.table  # copied after the user's rule

    @property
    def traces(self) -> Floats | None:
        return self._traces if "e" in self.algorithm.parameters else None

    def _step(self) -> None:
        world, parameter_names = self.world, self.algorithm.parameters
        if not self._is_in_episode:
            self.path, self._a_next, self._is_in_episode = (
                [sampling.sample_start_state(world)],
                None,
                True,
            )
            self._traces[:] = self._reference_state["e"][:] = 0
        t, s = len(self.path) - 1, self.path[-1]
        a = self._select_action(s) if self._a_next is None else self._a_next
        r, s_next, done = sampling.sample_transition(world, t, s, a)
        self.path.append(s_next)
        is_last_step, self._arguments_before = done or t + 1 == MAX_STEPS, {}

        if "s_next" in parameter_names:
            sample: dict[str, Any] = {"s": s, "a": a, "r": r, "s_next": s_next, "done": done}
            if "a_next" in parameter_names:
                sample["a_next"] = self._a_next = self._select_action(s_next)
            if "probs_next" in parameter_names:
                sample["probs_next"] = probs = np.empty(self.table.shape[1])
                fill_epsilon_greedy_probs(world, self.table, s_next, self.settings.epsilon, probs)
            self._update(sample)
            if self.algorithm.uses_replay:
                self._model[s, a] = r, s_next
                self._replay()
        elif is_last_step:
            self._update_from_episode(t + 1)
        self._check_divergence(self.table)

        if is_last_step:
            self._is_in_episode = False
            self.returns.append(float(sampling.compute_episode_return(world, t + 1)))
            self._finish_episode()

    def _select_action(self, s: int) -> int:
        if self.table.ndim == 2:
            return select_epsilon_greedy(self.world, self.table, s, self.settings.epsilon)
        pi = get_evaluated_policy(self.board.mdp, self.settings.policy, self.settings.epsilon)
        return sampling.sample_policy_action(self.world, pi, s)

    def _update(self, sample: dict[str, Any], is_displayed: bool = True) -> None:
        arguments_by_name = sample | {
            self.algorithm.symbol: self.table,
            "e": self._traces,
            "N": self._counts,
            "alpha": self.settings.alpha,
            "gamma": self.world.gamma,
            "lam": self.settings.lam,
        }
        reference_arguments = (
            arguments_by_name | self._reference_state
            if self.algorithm.user_rule
            else arguments_by_name
        )
        if is_displayed:
            self._arguments_before = formatting.copy_arguments(
                {k: reference_arguments[k] for k in self.algorithm.parameters}
            )
        if self.algorithm.user_rule is None:
            self._call_rule(arguments_by_name)
            return
        expected = self.table.copy()
        self._call_reference(reference_arguments | {self.algorithm.symbol: expected})
        self._call_rule(arguments_by_name)
        if is_displayed:
            self._table_after = self.table.copy()
        difference = describe_difference(self.board, self.table, expected)
        self.comparison.record_call(self.steps + 1, difference)

    def _replay(self) -> None:
        pairs = list(self._model)
        for _ in range(self.settings.planning_steps):
            s, a = pairs[int(self.world.rng.random() * len(pairs))]
            r, s_next = self._model[s, a]
            done = bool(self.world.terminal[s_next])
            self._update(
                {"s": s, "a": a, "r": r, "s_next": s_next, "done": done}, is_displayed=False
            )

    def _update_from_episode(self, T: int) -> None:
        world, s_last = self.world, self.path[-1]
        bootstrap_value = 0.0
        if not world.terminal[s_last]:
            bootstrap_value = self.table[
                (s_last, self._select_action(s_last)) if self.table.ndim == 2 else s_last
            ]
        sampling.fill_bootstrapped_rewards(world, T, bootstrap_value)
        if "G" in self.algorithm.parameters:
            returns = discounted_returns(world.bootstrapped_rewards[:T], world.gamma)
            for t in reversed(range(T)):
                self._update({"s": self.path[t], "G": float(returns[t])}, is_displayed=t == 0)
        else:
            episode = {
                "states": world.states,
                "actions": world.actions,
                "rewards": world.bootstrapped_rewards,
            }
            self._update({name: array[:T].copy() for name, array in episode.items()})

    def _apply_settings(self, changed_names: set[str]) -> None:
        # An episode that mixed two policies would evaluate neither.
        if self.table.ndim == 1 and changed_names & {"policy", "epsilon"}:
            super()._apply_settings(changed_names)

    def _migrate_state(self, previous_indices: Ints) -> None:
        self.world = sampling.create_env_state(self.board.mdp, MAX_STEPS, self.world.rng)
        self._traces, self._counts = (
            np.zeros_like(self.table),
            self._remap_table(self._counts, previous_indices),
        )
        reference_counts = self._remap_table(self._reference_state["N"], previous_indices)
        self._reference_state = {"e": np.zeros_like(self.table), "N": reference_counts}
        new_indices = {old: s for s, old in enumerate(previous_indices.tolist())}
        self._model = {
            (new_indices[s], a): (r, new_indices[s_next])
            for (s, a), (r, s_next) in self._model.items()
            if s in new_indices
            and s_next in new_indices
            and not self.world.terminal[new_indices[s]]
        }
        self._is_in_episode = False

    def describe_last_update(self) -> list[str]:
        if not self.path:
            return []
        t, cells = len(self.path) - 2, self.board.layout.cells
        s, s_next = (formatting.format_cell(cells[x]) for x in self.path[-2:])
        action = self.board.mdp.actions[self.world.actions[t]]
        transition = (
            f"s = {s}, a = {action}, r = {formatting.format_number(self.world.rewards[t])}, "
            f"s′ = {s_next}"
        )
        if self._a_next is not None and self._is_in_episode:
            transition += f", a′ = {self.board.mdp.actions[self._a_next]}"
        if not self._is_in_episode:
            ending = "ends" if self.world.terminal[self.path[-1]] else "is cut short"
            transition += f". The episode {ending} at step {t + 1:,}"
            transition += f", with return {formatting.format_number(self.returns[-1])}"
        if not self._arguments_before:
            return [f"{transition}.", "Monte Carlo learns nothing until the episode ends."]
        lines = [
            f"{transition}.",
            *formatting.describe_update(
                self.algorithm, self.board, self._arguments_before, self._table_after
            ),
        ]
        lines += self.comparison.describe_calls()
        if self.algorithm.uses_replay and (replay_count := self.settings.planning_steps):
            steps = f"{replay_count:,} remembered step{'s' * (replay_count != 1)}"
            lines.append(f"Then it makes the same update for {steps}.")
        return lines
