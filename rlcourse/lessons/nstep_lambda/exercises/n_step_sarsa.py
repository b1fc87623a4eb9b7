"""Lesson 6: the n-step Sarsa update."""

from collections.abc import Iterator

import numpy as np

from rlcourse.checks.builders import Formula, override_arguments, wrap_mistakes
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.lessons.nstep_lambda.exercises.episodes import draw_episode, draw_table
from rlcourse.lessons.nstep_lambda.exercises.n_step_return import (
    BOOTSTRAP_ADVICE,
    ESTIMATE_DISCOUNT_ADVICE,
    FIRST_REWARD_ADVICE,
    REWARD_DISCOUNT_ADVICE,
    REWARD_ORDER_ADVICE,
    sum_discounted,
)
from rlcourse.lessons.td.exercises.transitions import build_step_mistakes
from rlcourse.nstep import rules


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    for i, n in enumerate([1, 1, 2, 2, 3, 3, *[1, 1, 2, 2, 4, 4, 9, 9] * 4]):
        is_small, done = i < 6, i % 2 == 1
        S, A = (5, 2) if is_small else (7, 3)
        states, rewards = draw_episode(rng, is_small, S, n)
        actions = rng.integers(A, size=n + 1)
        if i % 6 == 4 and not is_small:  # a window that returns to its first pair
            states[-1], actions[-1] = states[0], actions[0]
        yield Case(
            "when the window ends the episode" if done else "while the episode goes on",
            Q=draw_table(rng, is_small, S, A),
            states=states,
            actions=actions,
            rewards=rewards,
            done=done,
            alpha=0.25 if is_small else {12: 1.0}.get(i, rng.uniform(0.05, 0.95)),
            gamma=0.5 if is_small else {18: 1.0, 20: 0.0}.get(i, rng.uniform(0.5, 0.99)),
        )


def _build_target(
    reward_sum: Formula = lambda c: sum_discounted(c.rewards, c.gamma),
    value: Formula = lambda c: c.Q[c.states[-1], c.actions[-1]],
    weight: Formula = lambda c: c.gamma ** len(c.rewards),
    is_terminal: Formula = lambda c: c.done,
) -> Formula:
    return lambda c: reward_sum(c) + (0.0 if is_terminal(c) else weight(c) * value(c))


def _build_update(
    target: Formula, index: Formula = lambda c: (c.states[0], c.actions[0])
) -> Formula:
    def apply_rule(c: Case) -> None:
        c.Q[index(c)] += c.alpha * (target(c) - c.Q[index(c)])

    return apply_rule


def _build_target_mistake(cause: str, advice: str, **parts: Formula) -> Mistake:
    return Mistake(cause, advice, _build_update(_build_target(**parts)))


def _apply_to_first_pair(one_step_rule: Formula) -> Formula:
    return override_arguments(one_step_rule, s=lambda c: c.states[0], a=lambda c: c.actions[0])


def _update_every_pair(c: Case) -> None:
    for t in range(len(c.rewards)):
        suffix = {name: c.arguments[name][t:] for name in ("states", "actions", "rewards")}
        _build_update(_build_target())(Case(**c.arguments | suffix))


_FIRST_PAIR_ADVICE = (
    "Only the first pair of the window learns. The others get windows of their own."
)
_LAST_PAIR_ADVICE = "The last entries of states and actions are the pair to bootstrap from."

_WINDOW_MISTAKES = [
    _build_target_mistake(
        "bootstraps from the terminal state",
        "When done is True, the rewards are the whole target.",
        is_terminal=lambda _: False,
    ),
    _build_target_mistake("never bootstraps", BOOTSTRAP_ADVICE, is_terminal=lambda _: True),
    _build_target_mistake(
        "has the test of done the wrong way round",
        "Bootstrap while the episode goes on, and not at its end.",
        is_terminal=lambda c: not c.done,
    ),
    _build_target_mistake(
        "discounts the estimate only once", ESTIMATE_DISCOUNT_ADVICE, weight=lambda c: c.gamma
    ),
    _build_target_mistake(
        "does not discount the estimate", ESTIMATE_DISCOUNT_ADVICE, weight=lambda _: 1.0
    ),
    _build_target_mistake(
        "discounts the estimate once too little",
        ESTIMATE_DISCOUNT_ADVICE,
        weight=lambda c: c.gamma ** (len(c.rewards) - 1),
    ),
    _build_target_mistake(
        "discounts the estimate once too often",
        "n is the number of rewards. states and actions are one entry longer.",
        weight=lambda c: c.gamma ** len(c.states),
    ),
    _build_target_mistake(
        "discounts the first reward",
        FIRST_REWARD_ADVICE,
        reward_sum=lambda c: sum_discounted(c.rewards, c.gamma, 1),
    ),
    _build_target_mistake(
        "does not discount the rewards",
        REWARD_DISCOUNT_ADVICE,
        reward_sum=lambda c: c.rewards.sum(),
    ),
    _build_target_mistake(
        "discounts the rewards in reverse order",
        REWARD_ORDER_ADVICE,
        reward_sum=lambda c: sum_discounted(c.rewards[::-1], c.gamma),
    ),
    _build_target_mistake(
        "drops the last reward of the window",
        "Every entry of rewards belongs in the target.",
        reward_sum=lambda c: sum_discounted(c.rewards[:-1], c.gamma),
    ),
    _build_target_mistake(
        "bootstraps from the best action, as Q-learning does",
        "Sarsa uses the action that the agent has chosen, even an exploratory one.",
        value=lambda c: c.Q[c.states[-1]].max(),
    ),
    _build_target_mistake(
        "bootstraps from the pair one step too early",
        _LAST_PAIR_ADVICE,
        value=lambda c: c.Q[c.states[-2], c.actions[-2]],
    ),
    _build_target_mistake(
        "bootstraps from the second pair of the window",
        _LAST_PAIR_ADVICE,
        value=lambda c: c.Q[c.states[1], c.actions[1]],
    ),
    _build_target_mistake(
        "uses the first action in the last state",
        _LAST_PAIR_ADVICE,
        value=lambda c: c.Q[c.states[-1], c.actions[0]],
    ),
    _build_target_mistake(
        "uses the last action but one in the last state",
        _LAST_PAIR_ADVICE,
        value=lambda c: c.Q[c.states[-1], c.actions[-2]],
    ),
    Mistake(
        "updates the last pair of the window",
        _FIRST_PAIR_ADVICE,
        _build_update(_build_target(), lambda c: (c.states[-1], c.actions[-1])),
    ),
    Mistake(
        "updates every action of the first state",
        "Only the action that was taken learns.",
        _build_update(_build_target(), lambda c: c.states[0]),
    ),
    Mistake("updates every pair of the window", _FIRST_PAIR_ADVICE, _update_every_pair),
    *wrap_mistakes(build_step_mistakes(_build_target()).values(), _apply_to_first_pair),
]

EXERCISES = (
    Exercise(
        is_update_rule=True,
        reference=rules.n_step_sarsa_update,
        cases=_generate_cases,
        changes=("Q",),
        mistakes=_WINDOW_MISTAKES,
        hints=(
            "The window is already cut for you. Its first pair learns, from all its rewards and "
            "from the value of its last pair.",
            "Begin with G = Q(last pair), or 0 if done. Then take the rewards from last to first, "
            "with G ← r + γ G. The result is the target.",
            "`states[0]` is the first entry and `states[-1]` the last. `rewards[::-1]` runs "
            "backwards.",
        ),
    ),
)
