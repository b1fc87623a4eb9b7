"""Estimate V^π with a constant step: from whole returns, or from one step at a time."""

from typing import Unpack

from numpy.typing import ArrayLike

from rlcourse.core.arguments import Schedule
from rlcourse.core.arrays import Floats
from rlcourse.core.models.mdp import MDP
from rlcourse.core.models.policies import as_table
from rlcourse.core.models.sampling import (
    EnvState,
    sample_episode,
    sample_policy_action,
    sample_start_state,
    sample_transition,
)
from rlcourse.core.training.episodes import EpisodeSettings, LearnerParameters, Update
from rlcourse.core.training.results import Prediction
from rlcourse.core.training.tabular import Learner, Options, train_prediction
from rlcourse.td.rules import constant_alpha_mc_update, td0_update


def constant_alpha_mc(
    mdp: MDP,
    policy: ArrayLike | None = None,
    *,
    alpha: Schedule = 0.1,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Prediction:
    """Every-visit Monte Carlo with a constant step size.

    Return a `Prediction` of V for `policy` (default: uniformly random) on `mdp`. `alpha` is the
    step size (0.1) or a schedule. `update` replaces `constant_alpha_mc_update`, and `options` are
    the shared `Options`.
    """
    learner = Learner("Constant-α MC", run_constant_alpha_mc_episode, constant_alpha_mc_update)
    parameters = LearnerParameters(pi=as_table(mdp, policy))
    return train_prediction(learner, mdp, update, alpha=alpha, parameters=parameters, **options)


def run_constant_alpha_mc_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    V = tables[0]
    T = sample_episode(env, settings.parameters.pi, sample_start_state(env))
    G = float(V[env.states[T]])  # 0, unless the episode was truncated
    for t in range(T - 1, -1, -1):
        G = float(env.rewards[t]) + env.gamma * G
        update(V, int(env.states[t]), G, settings.alpha)
    return T


def td0(
    mdp: MDP,
    policy: ArrayLike | None = None,
    *,
    alpha: Schedule = 0.1,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Prediction:
    """TD(0): bootstrap from the next state's value.

    Return a `Prediction` of V for `policy` (default: uniformly random) on `mdp`. `alpha` is the
    step size (0.1) or a schedule. `update` replaces `td0_update`, and `options` are the shared
    `Options`.
    """
    learner = Learner("TD(0)", run_td0_episode, td0_update)
    parameters = LearnerParameters(pi=as_table(mdp, policy))
    return train_prediction(learner, mdp, update, alpha=alpha, parameters=parameters, **options)


def run_td0_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    V = tables[0]
    s = sample_start_state(env)
    for t in range(env.max_steps):
        r, s_next, done = sample_transition(
            env, t, s, sample_policy_action(env, settings.parameters.pi, s)
        )
        update(V, s, r, s_next, done, settings.alpha, env.gamma)
        if done:
            return t + 1
        s = s_next
    return env.max_steps
