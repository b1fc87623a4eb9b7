"""Dyna-Q: Q-learning that also learns a model, and plans by replaying steps from it."""

from typing import Unpack

from rlcourse.core.arguments import Schedule, validate_count
from rlcourse.core.arrays import Floats
from rlcourse.core.models.mdp import MDP
from rlcourse.core.models.sampling import EnvState, sample_start_state, sample_transition
from rlcourse.core.training.action_selection import select_epsilon_greedy
from rlcourse.core.training.episodes import EpisodeSettings, LearnerParameters, Update
from rlcourse.core.training.results import Control
from rlcourse.core.training.tabular import Learner, Options, train_control
from rlcourse.td.rules import q_learning_update


def dyna_q(
    mdp: MDP,
    *,
    planning_steps: int = 10,
    alpha: Schedule = 0.1,
    epsilon: Schedule = 0.1,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Control:
    """Dyna-Q: after each real step, replay `planning_steps` (10) steps from a learnt model.

    Return a `Control` with the Q learnt on `mdp`. `alpha` is the step size (0.1) and `epsilon` the
    exploration rate (0.1); each may be a schedule. `update` replaces `q_learning_update`, and
    `options` are the shared `Options`.

    The model is each pair's latest outcome, so it is exact only for a deterministic problem.
    """
    parameters = LearnerParameters(n=validate_count("planning_steps", planning_steps, 0))
    learner = Learner("Dyna-Q", run_dyna_q_episode, q_learning_update, zero_tables=5)
    return train_control(
        learner, mdp, update, alpha=alpha, epsilon=epsilon, parameters=parameters, **options
    )


def run_dyna_q_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    Q, rewards, successors, is_visited = tables[0], tables[1], tables[2], tables[3]
    # The pairs tried so far, listed as s·A + a in a table read row by row, and their number.
    visited_pairs, pair_count, A = tables[4], tables[5][0], Q.shape[1]
    s = sample_start_state(env)
    for t in range(env.max_steps):
        a = select_epsilon_greedy(env, Q, s, settings.epsilon)
        r, s_next, done = sample_transition(env, t, s, a)
        update(Q, s, a, r, s_next, done, settings.alpha, env.gamma)
        if not is_visited[s, a]:
            visited_pairs[divmod(int(pair_count[0]), A)] = s * A + a
            pair_count[0] += 1
        is_visited[s, a], rewards[s, a], successors[s, a] = 1, r, s_next
        for _ in range(settings.parameters.n):
            x, b = divmod(int(visited_pairs[divmod(int(env.rng.random() * pair_count[0]), A)]), A)
            y = int(successors[x, b])
            is_terminal = bool(env.terminal[y])
            update(Q, x, b, float(rewards[x, b]), y, is_terminal, settings.alpha, env.gamma)
        if done:
            return t + 1
        s = s_next
    return env.max_steps
