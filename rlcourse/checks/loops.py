"""Judge a whole learning loop: replay the steps that it took, and test how it explored.

Such an answer takes (env, Q, episodes, alpha, epsilon, gamma, …, rng), and updates Q in place.
"""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from rlcourse.checks.cases import Case, Fresh, format_value
from rlcourse.checks.comparison import describe_mismatch
from rlcourse.checks.exercise import Exercise, Fault
from rlcourse.checks.exploration import Choice, find_exploration_fault
from rlcourse.checks.probe import Outcome, get_error_type
from rlcourse.core.arrays import Table
from rlcourse.core.models.environment import Environment, NoEpisodeError
from rlcourse.core.models.mdp import MDP

MAX_BRANCH_COUNT = 300  # a replay with more possible tables than this is inconclusive
EPISODE_START, MID_EPISODE = "at the start of an episode", "during an episode"
TIME_LIMIT = "of a_next when time had run out"


class Step(NamedTuple):
    s: int
    a: int
    r: float
    s_next: int
    a_next: int | None  # the action that was taken next; None at the end of an episode
    terminated: bool
    s_first: int  # where the episode began


# Given the case, the table and a step: each (s, a, target) that the update could have used.
# At a time limit there is one for each next action, in their order.
Replay = Callable[[Case, Table, Step], Iterable[tuple[int, int, float]]]


class ResetPairError(IndexError):
    """The pair that reset() returns was used as a state."""


class _ResetInfo(dict[str, Any]):
    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        """NumPy calls this on anything in an index that is not an integer."""
        raise ResetPairError("the index holds the pair (state, info) that env.reset() returned")


class Recorder(Environment):
    """An environment whose `log` lists the episodes that an answer played."""

    def reset(self, **options: Any) -> tuple[int, dict[str, Any]]:
        return super().reset(**options)[0], _ResetInfo()

    @property
    def log(self) -> list[dict[str, Any]]:
        max_steps = self._env_state.max_steps
        return [
            vars(episode) | {"over": episode.terminated or len(episode) == max_steps}
            for episode in self.episodes
        ]


def draw_random_mdp(rng: np.random.Generator, S: int, A: int, termination_prob: float) -> MDP:
    """Draw from `rng` an MDP with `S` states and `A` actions.

    State S − 1 is terminal, and each step leads there with probability `termination_prob`.
    """
    s_next = np.dstack([rng.integers(S - 1, size=(S, A, 2)), np.full((S, A), S - 1)])
    probs = [(1 - termination_prob) / 2, (1 - termination_prob) / 2, termination_prob]
    s, a = np.arange(S)[:, None, None], np.arange(A)[:, None]
    entries = s, a, s_next, probs, rng.integers(-4, 5, size=s_next.shape)
    return MDP.from_outcomes(S, A, entries, gamma=1, terminal=[S - 1])


def draw_env_argument(rng: np.random.Generator, mdp: MDP, max_steps: int) -> Fresh:
    """Return an `env` argument for `mdp`, truncated at `max_steps` and seeded from `rng`."""
    return Fresh(functools.partial(Recorder, mdp, max_steps, int(rng.integers(2**63))))


@dataclass(frozen=True, kw_only=True)
class LoopExercise(Exercise):
    """Each mistake's `wrong` is a Replay. The first match is reported: list the broadest last."""

    replay: Replay
    is_sampling_case: Callable[[Case], bool]  # whether its actions are in the frequency test

    def diagnose_errors(
        self, cases: Sequence[Case], outcomes: Sequence[Outcome]
    ) -> tuple[str, str] | None:
        failures = [outcome for outcome in outcomes if outcome["error"]]
        error_type = get_error_type(failures[0]["error"])
        is_unpacking = re.search(r"unpack \(expected [34]", failures[0]["error"])
        if error_type == ResetPairError.__name__ or (is_unpacking and _has_one_step(failures[0])):
            return (
                "uses the old Gym interface",
                "reset() returns two values, (s, info), and step() returns five: "
                "(s_next, r, terminated, truncated, info).",
            )
        if error_type != NoEpisodeError.__name__:
            return None
        logs = [outcome["after"]["env"] for outcome in failures]
        if not any(logs):
            return "steps before it resets", "Begin each episode with env.reset()."
        if not all(logs):
            return None
        advice = "Leave the episode when step() returns terminated or truncated, and then reset()."
        terminated = [log[-1]["terminated"] for log in logs]
        if not any(terminated):
            return "goes on after an episode is truncated", advice
        if all(terminated):
            return "goes on after an episode has terminated", advice
        return "steps on after the end of an episode", advice

    def fault(self, cases: Sequence[Case], outcomes: Sequence[Outcome]) -> Fault | None:
        logs = [outcome["after"]["env"] for outcome in outcomes]
        for i, (case, log) in enumerate(zip(cases, logs, strict=True)):
            if not all(episode["over"] for episode in log):
                advice = "Go on until step() returns terminated or truncated."
                return Fault(
                    [i], _describe_episodes(log), "leaves an episode before its end", advice
                )
            if len(log) != case.episodes:
                return Fault([i], f"expected it to play {case.episodes} episodes, got {len(log)}")

        step_lists = [list(_iterate_steps(log)) for log in logs]
        final = [outcome["after"]["Q"] for outcome in outcomes]
        write_lists = list(
            map(
                _find_write_sequence,
                [self.replay] * len(cases),
                cases,
                step_lists,
                final,
                strict=False,
            )
        )
        failed = [i for i, writes in enumerate(write_lists) if writes is None]
        if not failed:
            runs = zip(cases, step_lists, write_lists, strict=True)
            sampled_runs = [run for run in runs if self.is_sampling_case(run[0])]
            return find_exploration_fault(
                [choice for run in sampled_runs for choice in _iterate_choices(*run)]
            )

        first_index = failed[0]
        expected = cases[first_index].Q.copy()
        for step in step_lists[first_index]:
            # Where the last a′ was drawn but never taken, show the greedy one.
            s, a, target = max(self.replay(cases[first_index], expected, step), key=lambda x: x[2])
            expected[s, a] += cases[first_index].alpha * (target - expected[s, a])
        difference = describe_mismatch("Q", expected.tolist(), final[first_index])
        evidence = f"{_describe_episodes(logs[first_index])}\n{difference}"
        if all(case.Q.tolist() == Q for case, Q in zip(cases, final, strict=True)):
            advice = "Update the table that you were given, in place; a new or copied one is lost."
            return Fault(failed, evidence, "never writes into Q", advice)
        for mistake in self.mistakes:
            write_lists_of_mistake = map(
                _find_write_sequence,
                [mistake.wrong] * len(cases),
                cases,
                step_lists,
                final,
                strict=False,
            )
            if all(writes is not None for writes in write_lists_of_mistake):
                return Fault(failed, evidence, mistake.cause, mistake.advice)
        return Fault(failed, evidence)


def _has_one_step(outcome: Outcome) -> bool:
    return [len(episode["actions"]) for episode in outcome["after"]["env"]] == [1]


def _iterate_steps(log: list[dict[str, Any]]) -> Iterator[Step]:
    for episode in log:
        states, actions = episode["states"], episode["actions"] + [None]
        for t, r in enumerate(episode["rewards"]):
            is_terminal = episode["terminated"] and actions[t + 1] is None
            yield Step(
                states[t], actions[t], r, states[t + 1], actions[t + 1], is_terminal, states[0]
            )


Write = tuple[int, int, float, int]  # Q[s, a] became this value, by this option of the replay


def _find_write_sequence(
    replay: Replay, case: Case, steps: list[Step], final: Any
) -> list[Write] | None:
    """Writes, one per step, by which `replay` leads to the final table; None if there are none."""
    if np.shape(final) != case.Q.shape:
        return None
    updated = [next(iter(replay(case, case.Q, step)))[:2] for step in steps]
    last_write_times = {entry: t for t, entry in enumerate(updated)}
    branches: list[tuple[Table, list[Write]]] = [(case.Q.copy(), [])]
    for t, step in enumerate(steps):
        next_branches = []
        for Q, writes in branches:
            options = {
                (s, a, Q[s, a] + case.alpha * (target - Q[s, a])): option
                for option, (s, a, target) in enumerate(replay(case, Q, step))
            }
            for (s, a, value), option in options.items():
                if last_write_times[s, a] == t and not abs(value - final[s][a]) <= 1e-6 * (
                    1 + abs(value)
                ):
                    continue  # this entry is never written again, so it must be right by now
                table, branch_writes = (
                    (Q, writes) if len(options) == 1 else (Q.copy(), writes.copy())
                )
                table[s, a] = value
                branch_writes.append((s, a, value, option))
                next_branches.append((table, branch_writes))
        branches = next_branches
        if len(branches) > MAX_BRANCH_COUNT:
            return []
    return next(
        (
            branch_writes
            for Q, branch_writes in branches
            if not describe_mismatch("Q", Q.tolist(), final)
        ),
        None,
    )


def _iterate_choices(case: Case, steps: list[Step], writes: list[Write] | None) -> Iterator[Choice]:
    """Yield each action with the values from which it was chosen."""
    Q, updated_state, phase, episode_index = case.Q.tolist(), None, EPISODE_START, 0
    for step, (s, a, value, option) in zip(steps, writes or [], strict=False):
        if step.s != updated_state:  # else it may have been chosen before or after that update
            yield Choice(Q[step.s].copy(), case.epsilon, step.a, phase, episode_index)
        next_values = Q[step.s_next].copy()
        if (
            step.a_next is None
            and not step.terminated
            and len(set(next_values)) == len(next_values)
        ):
            # It was never taken, but it shows in Q.
            yield Choice(next_values, case.epsilon, option, TIME_LIMIT, episode_index)
        Q[s][a], updated_state, phase = (
            value,
            s,
            EPISODE_START if step.a_next is None else MID_EPISODE,
        )
        episode_index += step.a_next is None


def _describe_episodes(log: list[dict[str, Any]]) -> str:
    """Describe the first three episodes of `log`."""
    lines = []
    for episode in log[:3]:
        end = "terminated" if episode["terminated"] else "truncated" if episode["over"] else "left"
        parts = (
            f"{name} {format_value(episode[name])}" for name in ("states", "actions", "rewards")
        )
        lines.append(f"it played: {', '.join(parts)}, {end}")
    return "\n".join(lines)
