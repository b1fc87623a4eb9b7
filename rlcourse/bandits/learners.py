"""The bandit algorithms. Each pairs a way of choosing with a way of learning.

Without `alpha` the estimates are sample averages, and `update` replaces
`sample_average_update`. With it they take a constant step, and it replaces
`constant_step_update`.
"""

import math
from typing import Any, Unpack

import numpy as np
from numpy.random import Generator

from rlcourse.bandits import rules
from rlcourse.bandits.results import Pulls
from rlcourse.bandits.training import Agent, Function, Options, Strategy, train_agent
from rlcourse.core.arguments import (
    Schedule,
    validate_fraction,
    validate_number,
    validate_positive,
    validate_step_size,
)
from rlcourse.core.arrays import Mask, Vector
from rlcourse.core.jit.kernel import mark_allocating
from rlcourse.core.messages import Feedback, get_function_name
from rlcourse.core.models.bandit import Bandit
from rlcourse.core.models.sampling import sample_index
from rlcourse.core.training.action_selection import choose_action, choose_best_action

_PROBABILITY_TOLERANCE = (
    1e-6  # allowed in probabilities: 1 minus the sum of the others can fall just below 0
)


class InvalidRuleResult(Feedback, ValueError):
    """A `probs` or `scores` rule returned something from which no arm can be chosen."""


def greedy(
    bandit: Bandit,
    *,
    alpha: Schedule | None = None,
    update: Function | None = None,
    **options: Unpack[Options],
) -> Pulls:
    """Always pull an arm with the highest estimate.

    Return the `Pulls` on `bandit`. `alpha` is a constant step size, or None (the default) for
    sample averages. `update` replaces `constant_step_update` or `sample_average_update`
    accordingly. `options` are the shared `Options`.
    """
    return _run_agent(
        "Greedy", bandit, _build_epsilon_choice(0.0), _build_estimator(alpha, update), options
    )


def epsilon_greedy(
    bandit: Bandit,
    *,
    epsilon: Schedule = 0.1,
    alpha: Schedule | None = None,
    probs: Function | None = None,
    update: Function | None = None,
    **options: Unpack[Options],
) -> Pulls:
    """Pull a random arm with probability `epsilon` (0.1), and otherwise a best one.

    Return the `Pulls` on `bandit`. `probs` replaces `epsilon_greedy_probs`. `alpha` is a constant
    step size, or None (the default) for sample averages. `update` replaces `constant_step_update`
    or `sample_average_update` accordingly. `options` are the shared `Options`.
    """
    return _run_agent(
        "ε-greedy",
        bandit,
        _build_epsilon_choice(epsilon, probs),
        _build_estimator(alpha, update),
        options,
    )


def contextual(
    bandit: Bandit,
    *,
    epsilon: Schedule = 0.1,
    update: Function | None = None,
    **options: Unpack[Options],
) -> Pulls:
    """ε-greedy with a sample average for each context and arm.

    Return the `Pulls` on `bandit`. `epsilon` is the exploration rate (0.1). `update` replaces
    `contextual_update`. `options` are the shared `Options`.
    """
    learning = Strategy(
        update_table, rules.contextual_update, update, "alpha", 1.0, validate_step_size
    )
    return _run_agent(
        "Contextual ε-greedy", bandit, _build_epsilon_choice(epsilon), learning, options
    )


def softmax(
    bandit: Bandit,
    *,
    tau: Schedule = 0.2,
    alpha: Schedule | None = None,
    probs: Function | None = None,
    update: Function | None = None,
    **options: Unpack[Options],
) -> Pulls:
    """Pull arms by the softmax of their estimates, at temperature `tau` (0.2).

    Return the `Pulls` on `bandit`. `probs` replaces `softmax_probs`. `alpha` is a constant step
    size, or None (the default) for sample averages. `update` replaces `constant_step_update` or
    `sample_average_update` accordingly. `options` are the shared `Options`.
    """
    return _run_agent(
        "Softmax",
        bandit,
        _build_softmax_choice(tau, probs),
        _build_estimator(alpha, update),
        options,
    )


def ucb(
    bandit: Bandit,
    *,
    c: Schedule = 2.0,
    alpha: Schedule | None = None,
    scores: Function | None = None,
    update: Function | None = None,
    **options: Unpack[Options],
) -> Pulls:
    """Pull the arm with the highest upper confidence bound.

    Return the `Pulls` on `bandit`. `c` weights the exploration bonus (2). `scores` replaces
    `ucb_scores`. `alpha` is a constant step size, or None (the default) for sample averages.
    `update` replaces `constant_step_update` or `sample_average_update` accordingly. `options` are
    the shared `Options`.
    """
    choice = Strategy(choose_by_scores, rules.ucb_scores, scores, "c", c, _validate_non_negative)
    return _run_agent("UCB", bandit, choice, _build_estimator(alpha, update), options)


def gradient(
    bandit: Bandit,
    *,
    alpha: Schedule = 0.1,
    baseline: bool = True,
    update: Function | None = None,
    **options: Unpack[Options],
) -> Pulls:
    """Gradient ascent on softmax preferences.

    Return the `Pulls` on `bandit`. `alpha` is the step size (0.1), and may exceed 1. The baseline
    is the mean of the earlier rewards or, with `baseline=False`, 0. `update` replaces
    `gradient_update`. `options` are the shared `Options`.
    """
    apply_update = update_preferences if baseline else update_without_baseline
    learning = Strategy(
        apply_update, rules.gradient_update, update, "alpha", alpha, validate_positive
    )
    return _run_agent("Gradient bandit", bandit, _build_softmax_choice(1.0), learning, options)


def _run_agent(
    name: str, bandit: Bandit, choice: Strategy, learning: Strategy, options: Options
) -> Pulls:
    """Call `train_agent`, and name the rule in an InvalidRuleResult: compiled code cannot."""
    try:
        return train_agent(name, bandit, choice, learning, options)
    except InvalidRuleResult as error:
        rule, exercise = (
            get_function_name(choice.user_rule or choice.reference),
            get_function_name(choice.reference),
        )
        arguments = rule if rule == exercise else f'{rule}, "{exercise}"'
        error.args = (f"✗ {rule} returned an invalid result: {error}",)
        error.add_note(f"  For the diagnosis, run rl.check({arguments}).")
        raise


def _build_epsilon_choice(epsilon: Schedule, probs: Function | None = None) -> Strategy:
    function = choose_by_probs if probs else choose_epsilon_greedy
    return Strategy(
        function, rules.epsilon_greedy_probs, probs, "epsilon", epsilon, validate_fraction
    )


def _build_softmax_choice(tau: Schedule, probs: Function | None = None) -> Strategy:
    function = choose_by_probs if probs else choose_softmax
    return Strategy(function, rules.softmax_probs, probs, "tau", tau, validate_positive)


def _build_estimator(alpha: Schedule | None, update: Function | None) -> Strategy:
    if alpha is None:
        return Strategy(
            update_average, rules.sample_average_update, update, "alpha", 1.0, validate_step_size
        )
    return Strategy(
        update_constant_step, rules.constant_step_update, update, "alpha", alpha, validate_step_size
    )


def _validate_non_negative(name: str, value: Any) -> float:
    return validate_number(name, value, 0)


def choose_epsilon_greedy(agent: Agent, _: Function, s: int, epsilon: float) -> int:
    """The same distribution as `epsilon_greedy_probs`, without allocating."""
    return choose_action(agent.Q[s], agent.legal_arms, epsilon, agent.rng)


def choose_softmax(agent: Agent, _: Function, s: int, tau: float) -> int:
    """The same distribution as `softmax_probs`, without allocating."""
    q, p = agent.Q[s], agent.scratch
    best, total = max(q), 0.0
    for a in range(len(q)):
        p[a] = math.exp((q[a] - best) / tau)
        total += p[a]
    for a in range(len(q)):
        p[a] /= total
    return sample_index(p, 0, len(p), agent.rng)


def choose_by_probs(agent: Agent, probs: Function, s: int, exploration: float) -> int:
    return _sample_arm(probs, agent.Q[s], exploration, agent.rng)


@mark_allocating
def _sample_arm(probs: Function, q: Vector, exploration: float, rng: Generator) -> int:
    p = np.asarray(probs(q, exploration))
    total, has_negative = 0.0, False
    for a in range(len(p) if p.shape == q.shape else 0):
        total += p[a]
        has_negative |= p[a] < -_PROBABILITY_TOLERANCE
    if not abs(total - 1) < _PROBABILITY_TOLERANCE:
        raise InvalidRuleResult("probs must give one probability per arm, and they must sum to 1.")
    if has_negative:
        raise InvalidRuleResult("probs must not give a negative probability.")
    return sample_index(p, 0, len(p), rng)


def choose_by_scores(agent: Agent, scores: Function, s: int, c: float) -> int:
    t = int(agent.pull_counts[s]) + 1
    return _select_highest_score(scores, agent.Q[s], agent.N[s], t, c, agent.legal_arms, agent.rng)


@mark_allocating
def _select_highest_score(
    scores: Function, q: Vector, counts: Vector, t: int, c: float, arms: Mask, rng: Generator
) -> int:
    values = np.asarray(scores(q, counts, t, c))
    if values.shape != q.shape:
        raise InvalidRuleResult("scores must give one score per arm.")
    return choose_best_action(values, arms, rng)


def update_average(agent: Agent, update: Function, s: int, a: int, r: float, _: float) -> None:
    agent.N[s, a] += 1
    agent.Q[s, a] = update(float(agent.Q[s, a]), r, int(agent.N[s, a]))


def update_constant_step(
    agent: Agent, update: Function, s: int, a: int, r: float, alpha: float
) -> None:
    agent.N[s, a] += 1
    agent.Q[s, a] = update(float(agent.Q[s, a]), r, alpha)


def update_table(agent: Agent, update: Function, s: int, a: int, r: float, _: float) -> None:
    update(agent.Q, agent.N, s, a, r)


def update_preferences(
    agent: Agent, update: Function, s: int, a: int, r: float, alpha: float
) -> None:
    agent.N[s, a] += 1
    update(agent.Q[s], a, r, float(agent.baseline[s]) if agent.pull_counts[s] else r, alpha)
    agent.baseline[s] += (r - agent.baseline[s]) / (agent.pull_counts[s] + 1)


def update_without_baseline(
    agent: Agent, update: Function, s: int, a: int, r: float, alpha: float
) -> None:
    agent.N[s, a] += 1
    update(agent.Q[s], a, r, 0.0, alpha)
