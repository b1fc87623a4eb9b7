"""Monte Carlo methods that learn about the policy which they follow."""

from typing import Unpack

from numpy.typing import ArrayLike

from rlcourse.core.arguments import Schedule
from rlcourse.core.arrays import Floats, Table
from rlcourse.core.models.mdp import MDP
from rlcourse.core.models.policies import as_table
from rlcourse.core.models.sampling import (
    EnvState,
    fill_bootstrapped_rewards,
    sample_episode,
    sample_start_state,
    sample_transition,
)
from rlcourse.core.training.action_selection import choose_random_action, select_epsilon_greedy
from rlcourse.core.training.episodes import EpisodeSettings, LearnerParameters, Update
from rlcourse.core.training.results import Control, Prediction
from rlcourse.core.training.tabular import Learner, Options, train_control, train_prediction
from rlcourse.mc import rules


def first_visit(
    mdp: MDP,
    policy: ArrayLike | None = None,
    *,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Prediction:
    """First-visit Monte Carlo: the mean return after each state's first visits.

    Return a `Prediction` of V for `policy` (default: uniformly random) on `mdp`. `update` replaces
    `first_visit_update`, and `options` are the shared `Options`.
    """
    learner = Learner(
        "First-visit MC", run_prediction_episode, rules.first_visit_update, zero_tables=1
    )
    return train_prediction(
        learner, mdp, update, parameters=LearnerParameters(pi=as_table(mdp, policy)), **options
    )


def every_visit(
    mdp: MDP,
    policy: ArrayLike | None = None,
    *,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Prediction:
    """Every-visit Monte Carlo: the mean return after all visits, which is biased but consistent.

    Return a `Prediction` of V for `policy` (default: uniformly random) on `mdp`. `update` replaces
    `every_visit_update`, and `options` are the shared `Options`.
    """
    learner = Learner(
        "Every-visit MC", run_prediction_episode, rules.every_visit_update, zero_tables=1
    )
    return train_prediction(
        learner, mdp, update, parameters=LearnerParameters(pi=as_table(mdp, policy)), **options
    )


def run_prediction_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    V, N = tables[0], tables[1]
    T = sample_episode(env, settings.parameters.pi, sample_start_state(env))
    fill_bootstrapped_rewards(env, T, V[env.states[T]])
    update(V, N, env.states[:T], env.bootstrapped_rewards[:T], env.gamma)
    return T


def q_prediction(
    mdp: MDP,
    policy: ArrayLike | None = None,
    *,
    every_visit: bool = False,
    exploring_starts: bool = False,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Control:
    """Monte Carlo estimates of Q^π.

    Return a `Control` for `policy` (default: uniformly random) on `mdp`. Without
    `exploring_starts`, an action that the policy never takes is never valued. `update` replaces
    `first_visit_q_update` or, with `every_visit`, `every_visit_q_update`. `options` are the shared
    `Options`.
    """
    rule = rules.every_visit_q_update if every_visit else rules.first_visit_q_update
    episode = run_exploring_q_episode if exploring_starts else run_q_episode
    learner = Learner("MC action values", episode, rule, zero_tables=1)
    return train_control(
        learner, mdp, update, parameters=LearnerParameters(pi=as_table(mdp, policy)), **options
    )


def run_q_episode(env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings) -> int:
    T = sample_episode(env, settings.parameters.pi, sample_start_state(env))
    return _update_from_episode(
        env,
        tables,
        update,
        T,
        _compute_state_value(settings.parameters.pi, tables[0], env.states[T]),
    )


def run_exploring_q_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    s, done = _take_exploring_start(env)
    T = 1 if done else sample_episode(env, settings.parameters.pi, s, 1)
    return _update_from_episode(
        env,
        tables,
        update,
        T,
        _compute_state_value(settings.parameters.pi, tables[0], env.states[T]),
    )


def exploring_starts(
    mdp: MDP, *, update: Update | None = None, **options: Unpack[Options]
) -> Control:
    """Greedy control, in episodes that begin with a random state and action.

    Return a `Control` with the Q learnt on `mdp`. `update` replaces `first_visit_q_update`, and
    `options` are the shared `Options`.
    """
    learner = Learner(
        "Exploring starts", run_exploring_starts_episode, rules.first_visit_q_update, zero_tables=1
    )
    return train_control(learner, mdp, update, **options)


def run_exploring_starts_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    s, done = _take_exploring_start(env)
    T = 1 if done else _play_epsilon_greedy(env, tables[0], 0.0, s, 1)
    return _update_from_episode(env, tables, update, T, max(tables[0][env.states[T]]))


def epsilon_soft(
    mdp: MDP, *, epsilon: Schedule = 0.1, update: Update | None = None, **options: Unpack[Options]
) -> Control:
    """Monte Carlo control that is ε-greedy on Q.

    Return a `Control` with the Q learnt on `mdp`. `epsilon` is the exploration rate (0.1) or a
    schedule. `update` replaces `first_visit_q_update`, and `options` are the shared `Options`.
    """
    learner = Learner(
        "ε-soft MC", run_epsilon_soft_episode, rules.first_visit_q_update, zero_tables=1
    )
    return train_control(learner, mdp, update, epsilon=epsilon, **options)


def run_epsilon_soft_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    Q = tables[0]
    T = _play_epsilon_greedy(env, Q, settings.epsilon, sample_start_state(env), 0)
    s = env.states[T]
    bootstrap_value = (
        0.0 if env.terminal[s] else Q[s, select_epsilon_greedy(env, Q, s, settings.epsilon)]
    )
    return _update_from_episode(env, tables, update, T, bootstrap_value)


def _take_exploring_start(env: EnvState) -> tuple[int, bool]:
    """Take a random legal action in a random non-terminal state. Return `(s_next, done)`."""
    s = int(env.rng.random() * len(env.terminal))
    while env.terminal[s] and not env.terminal.all():
        s = int(env.rng.random() * len(env.terminal))
    env.states[0] = s
    _, s_next, done = sample_transition(env, 0, s, choose_random_action(env.legal[s], env.rng))
    return s_next, done


def _play_epsilon_greedy(env: EnvState, Q: Table, epsilon: float, s: int, first_step: int) -> int:
    for t in range(first_step, env.max_steps):
        _, s, done = sample_transition(env, t, s, select_epsilon_greedy(env, Q, s, epsilon))
        if done:
            return t + 1
    return env.max_steps


def _compute_state_value(pi: Table, Q: Table, s: int) -> float:
    total = 0.0
    for a in range(Q.shape[1]):
        total += pi[s, a] * Q[s, a]
    return total


def _update_from_episode(
    env: EnvState, tables: Floats, update: Update, T: int, bootstrap_value: float
) -> int:
    fill_bootstrapped_rewards(env, T, bootstrap_value)
    update(
        tables[0],
        tables[1],
        env.states[:T],
        env.actions[:T],
        env.bootstrapped_rewards[:T],
        env.gamma,
    )
    return T
