"""The forward view: learn from targets that look several steps ahead."""

from typing import Literal, Unpack

from numpy.typing import ArrayLike

from rlcourse.core.arguments import Schedule, validate_count, validate_fraction
from rlcourse.core.arrays import Floats, Indices, Table, Vector
from rlcourse.core.jit.kernel import mark_allocating
from rlcourse.core.models.mdp import MDP
from rlcourse.core.models.policies import as_table
from rlcourse.core.models.sampling import (
    EnvState,
    fill_bootstrapped_rewards,
    sample_episode,
    sample_start_state,
    sample_transition,
)
from rlcourse.core.training.action_selection import select_epsilon_greedy
from rlcourse.core.training.episodes import EpisodeSettings, LearnerParameters, Update
from rlcourse.core.training.results import Control, Prediction
from rlcourse.core.training.tabular import Learner, Options, train_control, train_prediction
from rlcourse.nstep import rules

MAX_N = 2**40  # a larger n gives the same result, and could overflow


def td(
    mdp: MDP,
    policy: ArrayLike | None = None,
    *,
    n: int = 4,
    alpha: Schedule = 0.1,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Prediction:
    """n-step TD.

    Return a `Prediction` of V for `policy` (default: uniformly random) on `mdp`. `n` is the number
    of steps before bootstrapping (4). `alpha` is the step size (0.1) or a schedule. `update`
    replaces `n_step_return`, and `options` are the shared `Options`.
    """
    parameters = LearnerParameters(pi=as_table(mdp, policy), n=min(validate_count("n", n), MAX_N))
    learner = Learner("n-step TD", run_td_episode, rules.n_step_return)
    return train_prediction(learner, mdp, update, alpha=alpha, parameters=parameters, **options)


def run_td_episode(env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings) -> int:
    """Update after the episode, in order. The policy ignores V, so this equals online updating."""
    V = tables[0]
    T = sample_episode(env, settings.parameters.pi, sample_start_state(env))
    rewards, states, n = env.bootstrapped_rewards[:T], env.states[: T + 1], settings.parameters.n
    fill_bootstrapped_rewards(env, T, 0.0)
    for t in range(T):
        rewards[-1] = env.rewards[T - 1] + env.gamma * V[states[T]]  # with the current V
        V[states[t]] += settings.alpha * (
            update(rewards, states, V, t, n, env.gamma) - V[states[t]]
        )
    return T


def sarsa(
    mdp: MDP,
    *,
    n: int = 4,
    alpha: Schedule = 0.1,
    epsilon: Schedule = 0.1,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Control:
    """n-step Sarsa.

    Return a `Control` with the Q learnt on `mdp`. `n` is the number of steps before bootstrapping
    (4). `alpha` is the step size (0.1) and `epsilon` the exploration rate (0.1); each may be a
    schedule. `update` replaces `n_step_sarsa_update`, and `options` are the shared `Options`.
    """
    parameters = LearnerParameters(n=min(validate_count("n", n), MAX_N))
    learner = Learner("n-step Sarsa", run_sarsa_episode, rules.n_step_sarsa_update)
    return train_control(
        learner, mdp, update, alpha=alpha, epsilon=epsilon, parameters=parameters, **options
    )


def run_sarsa_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    Q, n = tables[0], settings.parameters.n
    s, T, done = sample_start_state(env), 0, False
    a = select_epsilon_greedy(env, Q, s, settings.epsilon)
    while not done and env.max_steps > T:
        _, s, done = sample_transition(env, T, s, a)
        T += 1
        env.actions[T] = a = select_epsilon_greedy(env, Q, s, settings.epsilon)
        if n <= T:
            _update_window(env, Q, update, T - n, T, done, settings.alpha)
    for t in range(max(0, T - n + 1), T):  # the last windows, which have fewer than n steps
        _update_window(env, Q, update, t, T, done, settings.alpha)
    return T


def _update_window(
    env: EnvState, Q: Table, update: Update, t: int, end: int, done: bool, alpha: float
) -> None:
    states, actions = env.states[t : end + 1], env.actions[t : end + 1]
    update(Q, states, actions, env.rewards[t:end], done, alpha, env.gamma)


def offline_lambda_return(
    mdp: MDP,
    policy: ArrayLike | None = None,
    *,
    lam: float = 0.8,
    alpha: Schedule = 0.1,
    mode: Literal["frozen", "summed", "live"] = "frozen",
    update: Update | None = None,
    **options: Unpack[Options],
) -> Prediction:
    """After each episode, move every visited state towards its λ-return.

    Return a `Prediction` of V for `policy` (default: uniformly random) on `mdp`. `lam` is λ (0.8).
    `alpha` is the step size (0.1) or a schedule. `update` replaces `lambda_returns`, and `options`
    are the shared `Options`. `mode` is one of:

        frozen  (default) targets from the episode's initial V, applied one after another
        summed  errors from that V too, added up. Only this equals offline TD(λ).
        live    each target from V as updated so far; its cost grows with the length squared
    """
    episodes = {
        "frozen": run_frozen_episode,
        "summed": run_summed_episode,
        "live": run_live_episode,
    }
    if mode not in episodes:
        raise ValueError(f"mode is {mode!r}; it must be one of {', '.join(episodes)}.")
    parameters = LearnerParameters(pi=as_table(mdp, policy), lam=validate_fraction("lam", lam))
    learner = Learner("Offline λ-return", episodes[mode], rules.lambda_returns)
    return train_prediction(learner, mdp, update, alpha=alpha, parameters=parameters, **options)


def run_frozen_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    V, T = tables[0], _sample_lambda_returns(env, tables[0], update, settings)
    for t in range(T):
        V[env.states[t]] += settings.alpha * (env.bootstrapped_rewards[t] - V[env.states[t]])
    return T


def run_summed_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    V, T = tables[0], _sample_lambda_returns(env, tables[0], update, settings)
    for t in range(T):
        env.bootstrapped_rewards[t] -= V[env.states[t]]
    for t in range(T):
        V[env.states[t]] += settings.alpha * env.bootstrapped_rewards[t]
    return T


def run_live_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    V, T = tables[0], sample_episode(env, settings.parameters.pi, sample_start_state(env))
    for t in range(T):
        fill_bootstrapped_rewards(env, T, V[env.states[T]])
        _replace_with_targets(
            update,
            env.bootstrapped_rewards[t:T],
            env.states[t : T + 1],
            V,
            settings.parameters.lam,
            env.gamma,
        )
        V[env.states[t]] += settings.alpha * (env.bootstrapped_rewards[t] - V[env.states[t]])
    return T


def _sample_lambda_returns(
    env: EnvState, V: Vector, update: Update, settings: EpisodeSettings
) -> int:
    """Play an episode, and leave each step's λ-return in `env.bootstrapped_rewards`."""
    T = sample_episode(env, settings.parameters.pi, sample_start_state(env))
    fill_bootstrapped_rewards(env, T, V[env.states[T]])
    _replace_with_targets(
        update,
        env.bootstrapped_rewards[:T],
        env.states[: T + 1],
        V,
        settings.parameters.lam,
        env.gamma,
    )
    return T


@mark_allocating
def _replace_with_targets(
    update: Update, rewards: Vector, states: Indices, V: Vector, lam: float, gamma: float
) -> None:
    """Overwrite `rewards` with the λ-returns that `update` computes from them."""
    targets = update(rewards, states, V, lam, gamma)
    if len(targets) != len(rewards):
        raise ValueError("The rule must give one λ-return per reward.")
    for t in range(len(rewards)):
        rewards[t] = targets[t]
