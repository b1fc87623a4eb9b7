"""Monte Carlo methods that follow one policy and learn about another."""

from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from rlcourse.core.arguments import validate_count
from rlcourse.core.arrays import Floats, Indices, Mask, Table, Vector
from rlcourse.core.jit.kernel import mark_allocating
from rlcourse.core.models.mdp import MDP
from rlcourse.core.models.policies import as_table
from rlcourse.core.models.sampling import (
    EnvState,
    compute_episode_return,
    create_env_state,
    fill_bootstrapped_rewards,
    sample_episode,
    sample_start_state,
)
from rlcourse.core.training.episodes import EpisodeSettings, LearnerParameters, Update
from rlcourse.core.training.experiment import Experiment
from rlcourse.core.training.progress import record_tick
from rlcourse.core.training.results import Control, Prediction
from rlcourse.core.training.tabular import Learner, Options, train_control, train_prediction
from rlcourse.mc import rules
lazy from rlcourse.core.jit.rules import Rule


def importance_sampling(
    mdp: MDP,
    target: ArrayLike,
    behaviour: ArrayLike | None = None,
    *,
    weighted: bool = True,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Prediction:
    """First-visit off-policy prediction.

    Return a `Prediction` of V for `target` on `mdp`, from episodes of `behaviour` (default:
    uniformly random). `update` replaces `weighted_sampling_update` or, with `weighted=False`,
    `ordinary_sampling_update`. `options` are the shared `Options`.
    """
    name = f"{'Weighted' if weighted else 'Ordinary'} importance sampling"
    rule = rules.weighted_sampling_update if weighted else rules.ordinary_sampling_update
    learner = Learner(name, run_importance_episode, rule, zero_tables=1)
    return train_prediction(
        learner, mdp, update, parameters=_validate_policies(mdp, target, behaviour), **options
    )


def run_importance_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    V, parameters = tables[0], settings.parameters
    T = sample_episode(env, parameters.behaviour, sample_start_state(env))
    fill_bootstrapped_rewards(env, T, V[env.states[T]])
    steps = env.states[:T], env.actions[:T], env.bootstrapped_rewards[:T]
    _update_first_visits(
        V, tables[1], update, *steps, parameters.pi, parameters.behaviour, env.gamma
    )
    return T


@mark_allocating
def _update_first_visits(
    V: Vector,
    weights: Vector,
    update: Update,
    states: Indices,
    actions: Indices,
    rewards: Vector,
    target: Table,
    behaviour: Table,
    gamma: float,
) -> None:
    T, G, ratio = len(states), 0.0, 1.0
    returns, ratios = np.empty(T), np.empty(T)
    for t in range(T - 1, -1, -1):
        G = rewards[t] + gamma * G
        ratio *= target[states[t], actions[t]] / behaviour[states[t], actions[t]]
        returns[t], ratios[t] = G, ratio
    is_first_visit, seen = np.zeros(T, dtype=np.bool_), set()
    for t in range(T):
        is_first_visit[t] = states[t] not in seen
        seen.add(states[t])
    update(V, weights, states[is_first_visit], returns[is_first_visit], ratios[is_first_visit])


def off_policy_control(
    mdp: MDP,
    behaviour: ArrayLike | None = None,
    *,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Control:
    """Estimate Q* by weighted importance sampling.

    Return a `Control` with the Q learnt on `mdp`. The episodes follow `behaviour` (default:
    uniformly random). `update` replaces `off_policy_control_update`, and `options` are the shared
    `Options`.
    """
    b = as_table(mdp, behaviour, "behaviour")
    _require_coverage(mdp, b, mdp.legal, "the greedy policy may need it")
    learner = Learner(
        "Off-policy MC", run_off_policy_episode, rules.off_policy_control_update, zero_tables=1
    )
    return train_control(learner, mdp, update, parameters=LearnerParameters(behaviour=b), **options)


def run_off_policy_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    Q, C, b = tables[0], tables[1], settings.parameters.behaviour
    T = sample_episode(env, b, sample_start_state(env))
    fill_bootstrapped_rewards(env, T, max(Q[env.states[T]]))
    update(Q, C, env.states[:T], env.actions[:T], env.bootstrapped_rewards[:T], b, env.gamma)
    return T


class Samples(NamedTuple):
    """[run, episode] arrays, as `ordinary_estimate` and `weighted_estimate` take them by row."""

    returns: Floats
    ratios: Floats


def sample_returns(
    mdp: MDP,
    target: ArrayLike,
    behaviour: ArrayLike | None = None,
    *,
    ratio: Update | None = None,
    episodes: int = 500,
    runs: int = 1,
    seed: int | None = 0,
    max_steps: int = 10_000,
    all_runs: bool = False,
) -> Samples:
    """Return `Samples`: each episode's return and importance ratio for the policy `target`.

    The episodes follow `behaviour` (default: uniformly random) on `mdp`. `ratio` replaces
    `importance_ratio`. `episodes`, `runs`, `seed` and `all_runs` are as in `Options`. An episode
    that reaches `max_steps` raises ValueError.
    """
    options = Options(episodes=episodes, runs=runs, seed=seed, all_runs=all_runs)
    experiment = Experiment("sample_returns", options, Options)
    parameters, max_steps = (
        _validate_policies(mdp, target, behaviour),
        validate_count("max_steps", max_steps),
    )
    layout = (experiment.run_count, experiment.tick_count), float
    samples, _ = experiment.run(
        run_samples,
        {"ratio": Rule(rules.importance_ratio, ratio)},
        lambda rng: {"env": create_env_state(mdp, max_steps, rng), "parameters": parameters},
        Samples(**experiment.allocate_record({"returns": layout, "ratios": layout})),
    )
    return samples


def run_samples(
    first_run: int,
    last_run: int,
    progress_counters: Indices,
    ratio: Update,
    env: EnvState,
    parameters: LearnerParameters,
    record: Samples,
) -> None:
    for run in range(first_run, last_run):
        for i in range(record.returns.shape[1]):
            T = sample_episode(env, parameters.behaviour, sample_start_state(env))
            if not env.terminal[env.states[T]]:
                raise ValueError("An episode reached max_steps, so its return is unknown.")
            record.returns[run, i] = compute_episode_return(env, T)
            record.ratios[run, i] = ratio(
                env.states[:T], env.actions[:T], parameters.pi, parameters.behaviour
            )
            if record_tick(progress_counters, T):
                return


def _validate_policies(
    mdp: MDP, target: ArrayLike, behaviour: ArrayLike | None
) -> LearnerParameters:
    pi, b = as_table(mdp, target, "target"), as_table(mdp, behaviour, "behaviour")
    _require_coverage(mdp, b, pi > 0, "the target policy takes it")
    return LearnerParameters(pi, b)


def _require_coverage(mdp: MDP, behaviour: Table, required: Mask, reason: str) -> None:
    if (missing := required & (behaviour == 0)).any():
        s, a = np.argwhere(missing)[0]
        raise ValueError(
            f"behaviour[{s}, {a}] is 0: it never takes action {a} in state "
            f"{mdp.describe_state(s)}, but {reason}. "
            "Importance sampling needs coverage; use a soft behaviour policy."
        )
