"""Train a tabular learner on an MDP: build its tables, run the experiment, build the result."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from rlcourse.core.arguments import (
    Schedule,
    expand_schedule,
    to_finite_array,
    to_float_array,
    validate_count,
    validate_step_size,
)
from rlcourse.core.arrays import Floats, Indices, Mask, Vector, allocate_padded
from rlcourse.core.messages import get_function_name, print_once
from rlcourse.core.models.mdp import MDP, require_mdp
from rlcourse.core.models.sampling import create_env_state
from rlcourse.core.training.episodes import (
    LearnerParameters,
    Record,
    RunConfig,
    Update,
    run_episodes,
)
from rlcourse.core.training.experiment import Experiment
from rlcourse.core.training.results import Control, Learning, Prediction
lazy from rlcourse.core.jit.rules import Rule

# An illegal action's value while learning. With −inf, `probs @ Q[s]` would be NaN.
ILLEGAL_ACTION_VALUE = -1e30


class Options(TypedDict, total=False):
    """The keyword arguments that every learner takes. The defaults are in parentheses."""

    episodes: int  # in each run (500)
    runs: int  # independent repetitions (1)
    seed: int | None  # (0); None draws a fresh one
    initial: ArrayLike  # the initial estimates: a number or a table (0). Terminal states get 0.
    max_steps: int  # an episode is truncated after this many (10,000)
    truth: ArrayLike | None  # exact values, to record `.errors`. NaN excludes an entry.
    history: bool  # record the estimates after every episode (False)
    threads: int | None  # (one per core)
    all_runs: bool  # finish every run even if a rule cannot be compiled (False)


class Learner(NamedTuple):
    """An algorithm: its episode function, its reference rule, and the number of its tables."""

    name: str
    run_episode: Callable[..., int]
    rule: Update
    estimate_tables: int = 1  # tables that start as the initial estimates
    zero_tables: int = 0  # further tables, which start at 0


def train_prediction(
    learner: Learner, mdp: MDP, update: Update | None, **arguments: Any
) -> Prediction:
    """Learn V on `mdp`, with `update` in place of `learner.rule` unless it is None.

    `arguments` are `alpha` (1), `epsilon` (0), `parameters` and the `Options`.
    """
    return _train_learner(Prediction, learner, mdp, update, **arguments)


def train_control(learner: Learner, mdp: MDP, update: Update | None, **arguments: Any) -> Control:
    """Learn Q, with the same arguments as `train_prediction`."""
    return _train_learner(Control, learner, mdp, update, **arguments)


def _train_learner[Result: Learning](
    result_type: type[Result],
    learner: Learner,
    mdp: MDP,
    update: Update | None,
    *,
    alpha: Schedule = 1.0,
    epsilon: Schedule = 0.0,
    parameters: LearnerParameters = LearnerParameters(),  # noqa: B008
    **options: Any,
) -> Result:
    experiment = Experiment(learner.name, options, Options)
    require_mdp(mdp)
    max_steps, truth = (
        validate_count("max_steps", options.get("max_steps", 10_000)),
        options.get("truth"),
    )
    legal = mdp.legal if result_type is Control else np.ones(mdp.n_states, dtype=bool)
    has_history = bool(options.get("history"))
    record = _allocate_record(experiment, legal.size, truth is not None, has_history)
    estimate = _build_initial_estimate(mdp, legal, options.get("initial", 0.0))
    initial_tables = np.stack(
        [estimate] * learner.estimate_tables + [np.zeros(legal.shape)] * learner.zero_tables
    )
    truth_indices, truth_values = _select_true_values(mdp, legal, truth)
    config = RunConfig(
        alphas=expand_schedule("alpha", alpha, experiment.tick_count, validate_step_size),
        epsilons=expand_schedule("epsilon", epsilon, experiment.tick_count),
        parameters=parameters,
        initial_tables=initial_tables.ravel(),
        truth_indices=truth_indices,
        truth_values=truth_values,
        static_action_indices=(0, 1, 2, 3) if legal.shape[1:] == (4,) else (),
    )

    def create_arguments(rng: np.random.Generator) -> dict[str, Any]:
        tables = allocate_padded(initial_tables.shape)
        return {
            "env": create_env_state(mdp, max_steps, rng),
            "tables": tables,
            "flat_tables": tables.ravel(),
            "scratch": allocate_padded((mdp.n_actions,)),
            "trace_indices": allocate_padded((2 * mdp.n_states + 2,), np.int64),
            "config": config,
        }

    functions: dict[str, Any] = {
        "run_episode": learner.run_episode,
        "update": Rule(learner.rule, update),
    }
    record, note = experiment.run(run_episodes, functions, create_arguments, record)
    fields: dict[str, Any] = record._asdict() | {
        "values": _unflatten_estimates(record.values, legal),
        "errors": None if truth is None else record.errors,
        "history": _unflatten_estimates(record.history, legal) if has_history else None,
    }
    result = result_type(learner.name, mdp, note=note, **fields)
    if update and result.returns[0].any() and np.all(result.values[0][legal] == estimate[legal]):
        print_once(
            f"{get_function_name(update)} never changed the estimates. Does it update "
            "them in place?"
        )
    advice = "Try a smaller alpha" + (", and check the rule." if update else ".")
    experiment.warn_if_diverged(result.diverged, advice)
    return result


def _build_initial_estimate(mdp: MDP, legal: Mask, initial: ArrayLike) -> Floats:
    values = to_float_array("initial", initial)
    if values.shape in ((), legal.shape):
        values = np.where(legal, values, ILLEGAL_ACTION_VALUE)
    values = to_finite_array("initial", values, legal.shape)
    values[mdp.terminal] = 0
    return values


def _select_true_values(mdp: MDP, legal: Mask, truth: ArrayLike | None) -> tuple[Indices, Vector]:
    """Return the flat indices of the entries that count towards the error, and their values."""
    if truth is None:
        return np.zeros(0, dtype=np.int64), np.zeros(0)
    values = to_float_array("truth", truth)
    if values.shape != legal.shape:
        raise ValueError(f"truth has shape {values.shape}; it must have shape {legal.shape}.")
    counted = legal & np.isfinite(values)
    entered = (np.bincount(mdp.outcomes.next_states, minlength=mdp.n_states) > 0) | (mdp.start > 0)
    counted[mdp.terminal | ~entered] = False  # no transition enters a cliff cell, for example
    if not counted.any():
        raise ValueError("truth has no finite value for any state that is not terminal.")
    return np.flatnonzero(counted), values[counted]


def _allocate_record(
    experiment: Experiment, table_size: int, has_errors: bool, has_history: bool
) -> Record:
    runs, episodes = shape = experiment.run_count, experiment.tick_count
    arrays = experiment.allocate_record(
        {
            "returns": (shape, float),
            "lengths": (shape, np.int32),
            "truncated": (shape, bool),
            "first_actions": (shape, np.int32),
            "values": ((runs, table_size), float),
            "errors": ((runs * has_errors, episodes + 1), float),
            "history": ((runs * has_history, episodes + 1, table_size), float),
        },
        extra_bytes=3 * table_size,  # the masks in `Learning.diverged`
        detail=" with history" * has_history,
    )
    return Record(**arrays)


def _unflatten_estimates(estimates: Floats, legal: Mask) -> Floats:
    """Give the last axis the shape of `legal`, and set illegal entries to −inf in place."""
    estimates[..., ~legal.ravel()] = -np.inf
    return estimates.reshape(*estimates.shape[:-1], *legal.shape)
