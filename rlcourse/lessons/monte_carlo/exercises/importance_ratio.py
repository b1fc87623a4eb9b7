"""Lesson 4: the importance ratio."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.core.arrays import Vector
from rlcourse.lessons.monte_carlo.exercises.cases import describe_episode_case
from rlcourse.mc import rules

ONE_STEP, SEVERAL_STEPS, NO_STEPS = (
    "on a single step",
    "on several steps",
    "when there are no steps",
)
ZERO_TARGET_PROB = "when the target policy never takes one of the actions"


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    for variant in range(14):
        for situation in (ONE_STEP, SEVERAL_STEPS, ZERO_TARGET_PROB, *[NO_STEPS] * (variant == 0)):
            is_small = variant < 2
            S, A = (3, 2) if is_small else map(int, rng.integers((5, 2), (8, 5)))
            T = {ONE_STEP: 1, NO_STEPS: 0}.get(
                situation, 2 if is_small else int(rng.integers(3, 9))
            )
            states, actions = rng.choice(S, T, replace=not is_small), rng.integers(A, size=T)
            if is_small:
                target = rng.permutation([[0.2, 0.8], [0.9, 0.1], [0.6, 0.4]])
                behaviour = rng.permutation([[0.5, 0.5], [0.25, 0.75], [0.5, 0.5]])
            else:
                target, behaviour = rng.dirichlet(np.full(A, 4), (2, S))
            if variant == 2 and T > 1:  # the same step again
                states[-1], actions[-1] = states[0], actions[0]
            if variant == 3:  # a deterministic target, followed throughout
                chosen = rng.integers(A, size=S)
                target, actions = np.eye(A)[chosen], chosen[states]
            if variant == 4 and A > 2:  # an action that neither policy takes
                target[:, -1] = behaviour[:, -1] = 0
                actions %= A - 1
            if situation == ZERO_TARGET_PROB:
                t = (0, T - 1, T // 2)[variant % 3]
                target[states[t]] = np.eye(A)[int(actions[t] == 0)]
            target, behaviour = (p / p.sum(axis=1, keepdims=True) for p in (target, behaviour))
            yield Case(
                situation, states=states, actions=actions, target=target, behaviour=behaviour
            )


def _get_target_probs(c: Case) -> Vector:
    return c.target[c.states, c.actions]


def _get_behaviour_probs(c: Case) -> Vector:
    return c.behaviour[c.states, c.actions]


def _compute_step_ratios(c: Case) -> Vector:
    return _get_target_probs(c) / _get_behaviour_probs(c)


def _multiply_distinct_pairs(c: Case) -> Any:
    taken = np.zeros(c.target.shape, dtype=bool)
    taken[c.states, c.actions] = True
    return np.prod(c.target[taken] / c.behaviour[taken])


EXERCISES = (
    Exercise(
        reference=rules.importance_ratio,
        cases=_generate_cases,
        describe=describe_episode_case,
        mistakes=[
            Mistake(
                "has the ratio upside down",
                "What the target policy does more often must count for more, so it goes on top.",
                lambda c: np.prod(_get_behaviour_probs(c) / _get_target_probs(c)),
            ),
            Mistake(
                "adds the steps' ratios",
                "All the actions must happen together, so their probabilities multiply.",
                lambda c: _compute_step_ratios(c).sum(),
            ),
            Mistake(
                "adds the steps' ratios to 1",
                "Starting at 1 is right. Each step then multiplies what you have.",
                lambda c: 1 + _compute_step_ratios(c).sum(),
            ),
            Mistake(
                "divides one sum of probabilities by another",
                "The probability of several actions in a row is a product.",
                lambda c: _get_target_probs(c).sum() / _get_behaviour_probs(c).sum(),
            ),
            Mistake(
                "starts the product at 0",
                "Whatever multiplies 0 stays 0. With no steps the ratio is 1.",
                lambda c: 0.0,
            ),
            Mistake(
                "leaves out the first action",
                "Use every step that you are given. For Q, the caller drops the first.",
                lambda c: _compute_step_ratios(c)[1:].prod(),
            ),
            Mistake(
                "leaves out the last action",
                "states holds no terminal state, so each of its entries has an action.",
                lambda c: _compute_step_ratios(c)[:-1].prod(),
            ),
            Mistake(
                "keeps only the last step's ratio",
                "Inside the loop, multiply the ratio so far instead of replacing it.",
                lambda c: _compute_step_ratios(c)[-1:].prod(),
            ),
            Mistake(
                "uses only the first step",
                "Return after the loop has finished, not inside it.",
                lambda c: _compute_step_ratios(c)[:1].prod(),
            ),
            Mistake(
                "skips the actions that the target policy never takes",
                "One such action makes the episode impossible under the target: its ratio is 0.",
                lambda c: _compute_step_ratios(c)[_get_target_probs(c) > 0].prod(),
            ),
            Mistake(
                "stops at an action that the target policy never takes, but keeps the product",
                "That step's factor is 0, which makes the whole ratio 0.",
                lambda c: _compute_step_ratios(c)[np.cumprod(_get_target_probs(c)) > 0].prod(),
            ),
            Mistake(
                "asks only whether the target policy can take each action",
                "The target policy need not be deterministic: use its probability as it is.",
                lambda c: np.prod((_get_target_probs(c) > 0) / _get_behaviour_probs(c)),
            ),
            Mistake(
                "leaves out the behaviour policy",
                "Divide by the chance that the behaviour policy had of taking each action.",
                lambda c: _get_target_probs(c).prod(),
            ),
            Mistake(
                "takes the target's probabilities to be 1",
                "The target policy need not be deterministic, nor agree with the actions.",
                lambda c: 1 / _get_behaviour_probs(c).prod(),
            ),
            Mistake(
                "takes the behaviour policy to be uniform",
                "Look its probabilities up: they differ between states and between actions.",
                lambda c: np.prod(_get_target_probs(c) * c.behaviour.shape[1]),
            ),
            Mistake(
                "counts a repeated step only once",
                "The action was drawn afresh each time, so each time has its own factor.",
                _multiply_distinct_pairs,
            ),
            Mistake(
                "returns the steps' ratios without multiplying them",
                "The episode has a single ratio: their product.",
                _compute_step_ratios,
            ),
        ],
        hints=(
            "At each step, ask how much likelier the target policy was to take that action.",
            "One step's factor is π(s_t, a_t) / b(s_t, a_t). Start from 1 and multiply them all.",
            "`zip(states, actions)` gives each s and a, and a table's entry is `table[s, a]`.",
        ),
    ),
)
