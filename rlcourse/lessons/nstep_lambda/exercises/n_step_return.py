"""Lesson 6: the n-step return."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlcourse.checks.builders import Formula, override_arguments
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.lessons.nstep_lambda.exercises.episodes import draw_episode, draw_table
from rlcourse.nstep import rules

BEFORE_END = "while the episode outlasts the n steps"
AT_END, PAST_END = "when step n ends the episode", "when the episode ends before step n"


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    def draw_case(is_small: bool, T: int, t: int, n: int, gamma: float) -> Case:
        S = 5 if is_small else T + 2  # so that V[t + n], a common mistake, raises no error
        states, rewards = draw_episode(rng, is_small, S, T)
        situation = BEFORE_END if t + n < T else AT_END if t + n == T else PAST_END
        V = draw_table(rng, is_small, S)
        return Case(situation, rewards=rewards, states=states, V=V, t=t, n=n, gamma=gamma)

    for T, t, n in [(2, 0, 1), (3, 0, 2), (4, 1, 2), (1, 0, 1), (3, 1, 2), (2, 0, 3), (3, 2, 4)]:
        yield draw_case(True, T, t, n, 0.5)
    for t in (0, 1, 3, 6, 7):
        for n in (1, 2, 3, 5, 8, 512):
            yield draw_case(False, 8, t, n, rng.uniform(0.5, 0.99))
    for gamma in (0.0, 1.0):
        yield from (draw_case(False, 30, 4, n, gamma) for n in (1, 20, 26, 40))


def sum_discounted(rewards: Any, gamma: float, first_power: int = 0) -> float:
    """Return the sum of `rewards` times powers of `gamma`, from `first_power` (default 0)."""
    return sum(gamma**k * r for k, r in enumerate(rewards, first_power))


def _sum_window_rewards(c: Case) -> float:
    return sum_discounted(c.rewards[c.t : c.t + c.n], c.gamma)


def _is_bootstrapped(c: Case) -> bool:
    return c.t + c.n < len(c.rewards)


def _get_bootstrap_value(c: Case, shift: int = 0) -> float:
    return c.V[c.states[c.t + c.n + shift]] if _is_bootstrapped(c) else 0.0


def _compute_bootstrap_term(c: Case) -> float:
    return c.gamma**c.n * _get_bootstrap_value(c)


def _build_mistake(
    cause: str,
    advice: str,
    reward_sum: Formula = _sum_window_rewards,
    bootstrap_term: Formula = _compute_bootstrap_term,
) -> Mistake:
    return Mistake(cause, advice, lambda c: reward_sum(c) + bootstrap_term(c))


def _bootstrap_from_terminal(power: Formula) -> Formula:
    return lambda c: (
        _compute_bootstrap_term(c)
        if _is_bootstrapped(c)
        else c.gamma ** power(c) * c.V[c.states[-1]]
    )


def _call_reference(c: Case) -> float:
    return rules.n_step_return(**c.arguments)


_TERMINAL_ADVICE = "Nothing follows the end of an episode, whatever V holds for its last state."
_REWARD_INDEX_ADVICE = "rewards[t] already holds r_{t+1}, the first reward of the return."
_STATE_INDEX_ADVICE = "After n rewards the agent is in s_{t+n}."
ESTIMATE_DISCOUNT_ADVICE = (
    "The estimate stands for rewards that begin n steps on: discount it once for each step."
)
FIRST_REWARD_ADVICE = "The first reward arrives at once, so its power of γ is 0."
BOOTSTRAP_ADVICE = (
    "Unless the episode has ended, an estimate stands in for the rewards not yet seen."
)
REWARD_DISCOUNT_ADVICE = "Each reward is worth γ times as much as the one before it."
REWARD_ORDER_ADVICE = (
    "The earliest reward has the most weight. G = r + γ G works from the last to the first."
)

_RETURN_MISTAKES = [
    _build_mistake(
        "starts its rewards one step late",
        _REWARD_INDEX_ADVICE,
        lambda c: sum_discounted(c.rewards[c.t + 1 : c.t + c.n + 1], c.gamma),
    ),
    _build_mistake(
        "skips the first reward",
        _REWARD_INDEX_ADVICE,
        lambda c: sum_discounted(c.rewards[c.t + 1 : c.t + c.n], c.gamma),
    ),
    _build_mistake(
        "starts its rewards one step early",
        "rewards[t - 1] was earned on the way into s_t, so it is no part of this return.",
        lambda c: sum_discounted(np.roll(c.rewards, 1)[c.t : c.t + c.n], c.gamma),
    ),
    _build_mistake(
        "takes its rewards from the start of the episode",
        "The window opens at step t.",
        lambda c: sum_discounted(c.rewards[: min(c.n, len(c.rewards) - c.t)], c.gamma),
    ),
    _build_mistake(
        "adds up one reward too few",
        "There are n rewards, and a range or a slice stops short of its upper limit.",
        lambda c: sum_discounted(c.rewards[c.t : c.t + c.n - 1], c.gamma),
    ),
    _build_mistake(
        "adds up one reward too many",
        "There are n rewards. The estimate covers everything after them.",
        lambda c: sum_discounted(c.rewards[c.t : c.t + c.n + 1], c.gamma),
    ),
    _build_mistake(
        "drops the last reward of the episode",
        "The step into the terminal state earns a reward like any other.",
        lambda c: sum_discounted(c.rewards[:-1][c.t : c.t + c.n], c.gamma),
    ),
    _build_mistake(
        "adds up every reward to the end of the episode",
        "Stop after n rewards. The estimate covers the others.",
        lambda c: sum_discounted(c.rewards[c.t :], c.gamma),
    ),
    _build_mistake(
        "discounts the first reward",
        FIRST_REWARD_ADVICE,
        lambda c: c.gamma * _sum_window_rewards(c),
    ),
    _build_mistake(
        "discounts from the start of the episode",
        "The power of γ counts the steps since t, not since 0.",
        lambda c: c.gamma**c.t * _sum_window_rewards(c),
    ),
    _build_mistake(
        "does not discount the rewards",
        REWARD_DISCOUNT_ADVICE,
        lambda c: c.rewards[c.t : c.t + c.n].sum(),
    ),
    Mistake(
        "does not discount at all",
        REWARD_DISCOUNT_ADVICE,
        override_arguments(_call_reference, gamma=lambda _: 1.0),
    ),
    _build_mistake(
        "discounts the rewards in reverse order",
        REWARD_ORDER_ADVICE,
        lambda c: sum_discounted(c.rewards[c.t : c.t + c.n][::-1], c.gamma),
    ),
    _build_mistake(
        "discounts the estimate only once",
        ESTIMATE_DISCOUNT_ADVICE,
        bootstrap_term=lambda c: c.gamma * _get_bootstrap_value(c),
    ),
    _build_mistake(
        "does not discount the estimate",
        ESTIMATE_DISCOUNT_ADVICE,
        bootstrap_term=_get_bootstrap_value,
    ),
    _build_mistake(
        "discounts the estimate once too little",
        ESTIMATE_DISCOUNT_ADVICE,
        bootstrap_term=lambda c: c.gamma ** (c.n - 1) * _get_bootstrap_value(c),
    ),
    _build_mistake(
        "discounts the estimate once too often",
        ESTIMATE_DISCOUNT_ADVICE,
        bootstrap_term=lambda c: c.gamma * _compute_bootstrap_term(c),
    ),
    _build_mistake("never bootstraps", BOOTSTRAP_ADVICE, bootstrap_term=lambda _: 0.0),
    _build_mistake(
        "bootstraps from the state one step too early",
        _STATE_INDEX_ADVICE,
        bootstrap_term=lambda c: c.gamma**c.n * _get_bootstrap_value(c, -1),
    ),
    _build_mistake(
        "bootstraps from the state one step too late",
        "states[t] is s_t itself. Only the rewards are shifted by one.",
        bootstrap_term=lambda c: c.gamma**c.n * _get_bootstrap_value(c, 1),
    ),
    _build_mistake(
        "bootstraps from the very next state, whatever n is",
        _STATE_INDEX_ADVICE,
        bootstrap_term=lambda c: c.gamma**c.n * _get_bootstrap_value(c, 1 - c.n),
    ),
    _build_mistake(
        "looks V up by time instead of by state",
        "V has an entry per state. Ask states where the agent was at that time.",
        bootstrap_term=lambda c: c.gamma**c.n * c.V[c.t + c.n] if _is_bootstrapped(c) else 0.0,
    ),
    _build_mistake(
        "bootstraps from the terminal state when step n ends the episode",
        "states has one more entry than rewards, and that last state is worth 0.",
        bootstrap_term=lambda c: (
            _bootstrap_from_terminal(lambda c: c.n)(c) * (c.t + c.n <= len(c.rewards))
        ),
    ),
    _build_mistake(
        "bootstraps from the terminal state",
        _TERMINAL_ADVICE,
        bootstrap_term=_bootstrap_from_terminal(lambda c: len(c.rewards) - c.t),
    ),
    Mistake(
        "bootstraps past the end of the episode",
        _TERMINAL_ADVICE,
        lambda c: _sum_window_rewards(c) + _bootstrap_from_terminal(lambda c: c.n)(c),
        [lambda c: _sum_window_rewards(c) + c.gamma**c.n * c.V[c.states[c.t + c.n]]],
    ),
    Mistake(
        "reads rewards past the end of the episode",
        "The window ends after n steps or with the episode, whichever comes first.",
        lambda c: (
            sum_discounted(c.rewards[np.arange(c.t, c.t + c.n)], c.gamma)
            + _compute_bootstrap_term(c)
        ),
    ),
    _build_mistake(
        "stops bootstrapping one step before the end",
        "Only the very last entry of states is terminal.",
        bootstrap_term=lambda c: _compute_bootstrap_term(c) * (c.t + c.n < len(c.rewards) - 1),
    ),
    Mistake(
        "looks one step too far ahead",
        "With n = 1 it should give TD(0)'s target: one reward and one estimate.",
        override_arguments(_call_reference, n=lambda c: c.n + 1),
    ),
]


EXERCISES = (
    Exercise(
        reference=rules.n_step_return,
        cases=_generate_cases,
        mistakes=_RETURN_MISTAKES,
        hints=(
            "There are two parts: the rewards that were seen, and an estimate of the others. "
            "First work out where the window ends: after n steps, or with the episode.",
            "With T rewards in the episode, add γ^(k−t) r_{k+1} for each k from t up to, but not "
            "including, min(t + n, T). Only if t + n < T, add γ^n V(s_{t+n}) as well.",
            "`len(rewards)` is T, and `range(t, end)` leaves `end` out. The state at time k is "
            "`states[k]`, so looking up its value takes two pairs of brackets.",
        ),
    ),
)
