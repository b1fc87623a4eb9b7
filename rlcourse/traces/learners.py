"""The backward view: pass each TD error back to the entries that are eligible for it.

The rules work on a window of the table, so they receive the slots of s and s′ as states.
"""

import contextlib
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from rlcourse.core.arguments import Schedule, to_float_array, validate_fraction
from rlcourse.core.arrays import Floats
from rlcourse.core.models.mdp import MDP, require_mdp
from rlcourse.core.models.policies import as_table
from rlcourse.core.models.sampling import (
    EnvState,
    as_unsigned_index,
    sample_policy_action,
    sample_start_state,
    sample_transition,
)
from rlcourse.core.training.action_selection import choose_action, select_epsilon_greedy
from rlcourse.core.training.episodes import EpisodeSettings, LearnerParameters, Update
from rlcourse.core.training.results import Control, Prediction
from rlcourse.core.training.tabular import Learner, Options, train_control, train_prediction
from rlcourse.traces import rules
from rlcourse.traces.window import (
    FULL_TABLE_STATE_LIMIT,
    WindowOverflow,
    acquire_slot,
    flush_window,
    open_window,
    prune_window,
)
lazy from rlcourse.core.jit.locality import is_local
lazy from rlcourse.core.jit.rules import Rule

# The window allows α δ up to this many times the largest reward or initial estimate.
STEP_MARGIN = 1024


def td_lambda(
    mdp: MDP,
    policy: ArrayLike | None = None,
    *,
    lam: float = 0.8,
    alpha: Schedule = 0.1,
    replacing: bool = False,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Prediction:
    """Online TD(λ).

    Return a `Prediction` of V for `policy` (default: uniformly random) on `mdp`. `lam` is λ (0.8).
    `alpha` is the step size (0.1) or a schedule. `update` replaces `td_lambda_update`, and
    `options` are the shared `Options`. `replacing` selects replacing traces and their rule; the
    default is accumulating traces.
    """
    rule = rules.replacing_td_lambda_update if replacing else rules.td_lambda_update
    learner = Learner(
        "Replacing " * replacing + "TD(λ)", run_td_lambda_episode, rule, zero_tables=2
    )
    parameters = LearnerParameters(pi=as_table(mdp, policy), lam=validate_fraction("lam", lam))
    return _train_with_window(
        train_prediction, learner, mdp, update, parameters, alpha=alpha, **options
    )


def run_td_lambda_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    window = open_window(tables, settings.trace_indices, settings.parameters.step_bound)
    lam = settings.parameters.lam
    s, T, done = sample_start_state(env), 0, False
    while not done and env.max_steps > T:
        r, s_next, done = sample_transition(
            env, T, s, sample_policy_action(env, settings.parameters.pi, s)
        )
        s_slot, next_slot = acquire_slot(window, s), acquire_slot(window, s_next)
        V, e = tables[1][: window.sizes[0]], tables[2][: window.sizes[0]]
        update(V, e, s_slot, r, next_slot, done, settings.alpha, env.gamma, lam)
        prune_window(window)
        s, T = s_next, T + 1
    flush_window(window, False)
    return T


def true_online_td(
    mdp: MDP,
    policy: ArrayLike | None = None,
    *,
    lam: float = 0.8,
    alpha: Schedule = 0.1,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Prediction:
    """True online TD(λ), which equals the online λ-return algorithm exactly.

    Return a `Prediction` of V for `policy` (default: uniformly random) on `mdp`. `lam` is λ (0.8).
    `alpha` is the step size (0.1) or a schedule. `update` replaces `true_online_td_update`, and
    `options` are the shared `Options`.
    """
    learner = Learner(
        "True online TD(λ)", run_true_online_episode, rules.true_online_td_update, zero_tables=2
    )
    parameters = LearnerParameters(pi=as_table(mdp, policy), lam=validate_fraction("lam", lam))
    return _train_with_window(
        train_prediction, learner, mdp, update, parameters, alpha=alpha, **options
    )


def run_true_online_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    window = open_window(tables, settings.trace_indices, settings.parameters.step_bound)
    lam = settings.parameters.lam
    s, T, done = sample_start_state(env), 0, False
    v_old = float(tables[0][s])
    while not done and env.max_steps > T:
        r, s_next, done = sample_transition(
            env, T, s, sample_policy_action(env, settings.parameters.pi, s)
        )
        s_slot, next_slot = acquire_slot(window, s), acquire_slot(window, s_next)
        V, e = tables[1][: window.sizes[0]], tables[2][: window.sizes[0]]
        v_next = float(V[next_slot])
        update(V, e, s_slot, r, next_slot, v_old, done, settings.alpha, env.gamma, lam)
        prune_window(window)
        s, v_old, T = s_next, v_next, T + 1
    flush_window(window, False)
    return T


def sarsa_lambda(
    mdp: MDP,
    *,
    lam: float = 0.8,
    alpha: Schedule = 0.1,
    epsilon: Schedule = 0.1,
    replacing: bool = False,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Control:
    """Sarsa(λ).

    Return a `Control` with the Q learnt on `mdp`. `lam` is λ (0.8). `alpha` is the step size (0.1)
    and `epsilon` the exploration rate (0.1); each may be a schedule. `update` replaces
    `sarsa_lambda_update`, and `options` are the shared `Options`. `replacing` selects replacing
    traces and their rule; the default is accumulating traces.
    """
    rule = rules.replacing_sarsa_lambda_update if replacing else rules.sarsa_lambda_update
    learner = Learner(
        "Replacing " * replacing + "Sarsa(λ)", run_control_episode, rule, zero_tables=2
    )
    parameters = LearnerParameters(lam=validate_fraction("lam", lam))
    return _train_with_window(
        train_control, learner, mdp, update, parameters, alpha=alpha, epsilon=epsilon, **options
    )


def watkins_q(
    mdp: MDP,
    *,
    lam: float = 0.8,
    alpha: Schedule = 0.1,
    epsilon: Schedule = 0.1,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Control:
    """Watkins's Q(λ), which clears its traces at every exploratory action.

    Return a `Control` with the Q learnt on `mdp`. `lam` is λ (0.8). `alpha` is the step size (0.1)
    and `epsilon` the exploration rate (0.1); each may be a schedule. `update` replaces
    `watkins_q_update`, and `options` are the shared `Options`.
    """
    learner = Learner("Watkins Q(λ)", run_control_episode, rules.watkins_q_update, zero_tables=2)
    parameters = LearnerParameters(lam=validate_fraction("lam", lam))
    return _train_with_window(
        train_control, learner, mdp, update, parameters, alpha=alpha, epsilon=epsilon, **options
    )


def run_control_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    window = open_window(tables, settings.trace_indices, settings.parameters.step_bound)
    lam = settings.parameters.lam
    s, T, done = sample_start_state(env), 0, False
    a = select_epsilon_greedy(env, tables[0], s, settings.epsilon)
    while not done and env.max_steps > T:
        r, s_next, done = sample_transition(env, T, s, a)
        s_slot, next_slot = acquire_slot(window, s), acquire_slot(window, s_next)
        Q, e = tables[1][: window.sizes[0]], tables[2][: window.sizes[0]]
        a_next = as_unsigned_index(
            choose_action(Q[next_slot], env.legal[s_next], settings.epsilon, env.rng)
        )
        update(Q, e, s_slot, a, r, next_slot, a_next, done, settings.alpha, env.gamma, lam)
        prune_window(window)
        s, a, T = s_next, a_next, T + 1
    flush_window(window, False)
    return T


def _train_with_window[Result](
    train: Callable[..., Result],
    learner: Learner,
    mdp: MDP,
    update: Update | None,
    parameters: LearnerParameters,
    **options: Any,
) -> Result:
    """Call `train` with a window where that gives the same result, or else with the whole table."""
    require_mdp(mdp)
    if mdp.n_states > FULL_TABLE_STATE_LIMIT and is_local(Rule(learner.rule, update)):
        numbers = mdp.outcomes.rewards, mdp.outcomes.noise, options.get("initial", 0.0)
        magnitudes = (abs(to_float_array("initial", values)) for values in numbers)
        scale = max(np.max(x, initial=0, where=np.isfinite(x)) for x in magnitudes)
        bounded = parameters._replace(step_bound=STEP_MARGIN * float(scale))
        with contextlib.suppress(WindowOverflow):
            return train(learner, mdp, update, parameters=bounded, **options)
    return train(learner, mdp, update, parameters=parameters, **options)
