"""The outer loop of every learner: many runs of many episodes, with a record of each.

An algorithm supplies `run_episode(env, tables, update, settings)`, which plays and learns from
one episode and returns its length. `tables[0]` is the estimate, V or Q; any others are the
algorithm's own memory, such as counts or traces. All are reset for each run.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rlcourse.core.arrays import Floats, Indices, Ints, Mask, Table, Vector
from rlcourse.core.models.sampling import EnvState, compute_episode_return
from rlcourse.core.training.progress import record_tick

Update = Callable[..., Any]


class LearnerParameters(NamedTuple):
    """An algorithm's parameters that are constant over all episodes."""

    pi: Table = np.zeros((0, 0))  # the policy to evaluate
    behaviour: Table = np.zeros((0, 0))  # the policy to follow, if it differs from pi
    n: int = 0  # a number of steps: to look ahead, or to plan
    lam: float = 0.0
    step_bound: float = math.inf  # see `traces.window`


class EpisodeSettings(NamedTuple):
    """An algorithm's parameters and work arrays for one episode."""

    alpha: float
    epsilon: float
    parameters: LearnerParameters
    scratch: Vector  # one entry per action
    trace_indices: Indices  # index storage for `traces.window`


class RunConfig(NamedTuple):
    """The read-only inputs that all runs share."""

    alphas: Vector
    epsilons: Vector
    parameters: LearnerParameters
    initial_tables: Vector  # all the tables, flattened
    truth_indices: Indices  # the entries of the flattened estimate that have a true value
    truth_values: Vector
    static_action_indices: tuple[
        int, ...
    ]  # (0, 1, 2, 3) if Q has four actions, and otherwise empty


class Record(NamedTuple):
    """The arrays of `results.Learning`, with each estimate flattened. All runs share them."""

    returns: Floats
    lengths: Ints
    truncated: Mask
    first_actions: Ints
    values: Floats
    errors: Floats
    history: Floats


def run_episodes(
    first_run: int,
    last_run: int,
    progress_counters: Indices,
    run_episode: Callable[[EnvState, Floats, Update, EpisodeSettings], int],
    update: Update,
    env: EnvState,
    tables: Floats,
    flat_tables: Vector,  # the same memory as `tables`
    scratch: Vector,
    trace_indices: Indices,
    config: RunConfig,
    record: Record,
) -> None:
    # A tuple's length is part of its type. So past this test the compiler knows that a gridworld
    # has four actions, and unrolls every loop over them.
    """Execute the runs from `first_run` up to `last_run`, and write them to `record`."""
    if (
        len(config.static_action_indices)
        and not len(config.static_action_indices) == tables.shape[-1] == env.legal.shape[1]
    ):
        raise ValueError("The tables do not match the actions.")
    for run in range(first_run, last_run):
        _copy_prefix(flat_tables, config.initial_tables)
        _record_estimates(record, config, flat_tables, run, 0)
        for i in range(len(config.alphas)):
            alpha, epsilon = float(config.alphas[i]), float(config.epsilons[i])
            T = run_episode(
                env,
                tables,
                update,
                EpisodeSettings(alpha, epsilon, config.parameters, scratch, trace_indices),
            )
            record.returns[run, i] = compute_episode_return(env, T)
            record.lengths[run, i] = T
            record.truncated[run, i] = not env.terminal[env.states[T]]
            record.first_actions[run, i] = env.actions[0]
            _record_estimates(record, config, flat_tables, run, i + 1)
            if record_tick(progress_counters, T):
                return
        _copy_prefix(record.values[run], flat_tables)


def _copy_prefix(target: Vector, source: Vector) -> None:
    """Copy from the start of `source`. Unlike `target[:] = …`, this never allocates."""
    for i in range(len(target)):
        target[i] = source[i]


def _record_estimates(
    record: Record, config: RunConfig, flat_tables: Vector, run: int, k: int
) -> None:
    """Record the error and the estimates after `k` episodes, where they were requested."""
    if len(record.errors):
        total = 0.0
        for i in range(len(config.truth_indices)):
            total += (flat_tables[config.truth_indices[i]] - config.truth_values[i]) ** 2
        record.errors[run, k] = math.sqrt(total / len(config.truth_indices))
    if len(record.history):
        _copy_prefix(record.history[run, k], flat_tables)
