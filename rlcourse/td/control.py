"""Learn Q while acting ε-greedily on it. Each learner takes your own rule as `update`."""

from typing import Unpack

from rlcourse.core.arguments import Schedule
from rlcourse.core.arrays import Floats
from rlcourse.core.models.mdp import MDP
from rlcourse.core.models.sampling import EnvState, sample_start_state, sample_transition
from rlcourse.core.training.action_selection import fill_epsilon_greedy_probs, select_epsilon_greedy
from rlcourse.core.training.episodes import EpisodeSettings, Update
from rlcourse.core.training.results import Control
from rlcourse.core.training.tabular import Learner, Options, train_control
from rlcourse.td import rules


def sarsa(
    mdp: MDP,
    *,
    alpha: Schedule = 0.5,
    epsilon: Schedule = 0.1,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Control:
    """Sarsa, on-policy: bootstrap from the action that is taken next.

    Return a `Control` with the Q learnt on `mdp`. `alpha` is the step size (0.5) and `epsilon` the
    exploration rate (0.1); each may be a schedule. `update` replaces `sarsa_update`, and `options`
    are the shared `Options`.
    """
    learner = Learner("Sarsa", run_sarsa_episode, rules.sarsa_update)
    return train_control(learner, mdp, update, alpha=alpha, epsilon=epsilon, **options)


def run_sarsa_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    Q = tables[0]
    s = sample_start_state(env)
    a = select_epsilon_greedy(env, Q, s, settings.epsilon)
    for t in range(env.max_steps):
        r, s_next, done = sample_transition(env, t, s, a)
        a_next = select_epsilon_greedy(env, Q, s_next, settings.epsilon)
        update(Q, s, a, r, s_next, a_next, done, settings.alpha, env.gamma)
        if done:
            return t + 1
        s, a = s_next, a_next
    return env.max_steps


def expected_sarsa(
    mdp: MDP,
    *,
    alpha: Schedule = 0.5,
    epsilon: Schedule = 0.1,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Control:
    """Expected Sarsa: bootstrap from the policy's average over the next actions.

    Return a `Control` with the Q learnt on `mdp`. `alpha` is the step size (0.5) and `epsilon` the
    exploration rate (0.1); each may be a schedule. `update` replaces `expected_sarsa_update`, and
    `options` are the shared `Options`.
    """
    learner = Learner("Expected Sarsa", run_expected_sarsa_episode, rules.expected_sarsa_update)
    return train_control(learner, mdp, update, alpha=alpha, epsilon=epsilon, **options)


def run_expected_sarsa_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    Q, probs_next = tables[0], settings.scratch
    s = sample_start_state(env)
    for t in range(env.max_steps):
        a = select_epsilon_greedy(env, Q, s, settings.epsilon)
        r, s_next, done = sample_transition(env, t, s, a)
        fill_epsilon_greedy_probs(env, Q, s_next, settings.epsilon, probs_next)
        update(Q, s, a, r, s_next, probs_next, done, settings.alpha, env.gamma)
        if done:
            return t + 1
        s = s_next
    return env.max_steps


def q_learning(
    mdp: MDP,
    *,
    alpha: Schedule = 0.5,
    epsilon: Schedule = 0.1,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Control:
    """Q-learning, off-policy: bootstrap from the best next action, whichever is taken.

    Return a `Control` with the Q learnt on `mdp`. `alpha` is the step size (0.5) and `epsilon` the
    exploration rate (0.1); each may be a schedule. `update` replaces `q_learning_update`, and
    `options` are the shared `Options`.
    """
    learner = Learner("Q-learning", run_q_learning_episode, rules.q_learning_update)
    return train_control(learner, mdp, update, alpha=alpha, epsilon=epsilon, **options)


def run_q_learning_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    Q = tables[0]
    s = sample_start_state(env)
    for t in range(env.max_steps):
        a = select_epsilon_greedy(env, Q, s, settings.epsilon)
        r, s_next, done = sample_transition(env, t, s, a)
        update(Q, s, a, r, s_next, done, settings.alpha, env.gamma)
        if done:
            return t + 1
        s = s_next
    return env.max_steps


def double_q(
    mdp: MDP,
    *,
    alpha: Schedule = 0.5,
    epsilon: Schedule = 0.1,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Control:
    """Double Q-learning: update one of two tables at random. The result's Q is their mean.

    Return a `Control` with the Q learnt on `mdp`. `alpha` is the step size (0.5) and `epsilon` the
    exploration rate (0.1); each may be a schedule. `update` replaces `double_q_update`, and
    `options` are the shared `Options`.
    """
    learner = Learner("Double Q", run_double_q_episode, rules.double_q_update, estimate_tables=3)
    return train_control(learner, mdp, update, alpha=alpha, epsilon=epsilon, **options)


def run_double_q_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    Q, Q1, Q2 = tables[0], tables[1], tables[2]
    s = sample_start_state(env)
    for t in range(env.max_steps):
        a = select_epsilon_greedy(env, Q, s, settings.epsilon)
        r, s_next, done = sample_transition(env, t, s, a)
        if env.rng.random() < 0.5:
            update(Q1, Q2, s, a, r, s_next, done, settings.alpha, env.gamma)
        else:
            update(Q2, Q1, s, a, r, s_next, done, settings.alpha, env.gamma)
        Q[s, a] = (Q1[s, a] + Q2[s, a]) / 2
        if done:
            return t + 1
        s = s_next
    return env.max_steps
