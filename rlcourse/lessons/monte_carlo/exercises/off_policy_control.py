"""Lesson 4: off-policy Monte Carlo control."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.lessons.monte_carlo.exercises.cases import describe_episode_case
from rlcourse.mc import rules

GREEDY, NOT_GREEDY = "while every action is greedy", "when an action is not greedy"
GREEDY_CHANGES, TIED = "when an update changes which action is greedy", "when the best actions tie"


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    for variant in range(12):
        for situation in (GREEDY, NOT_GREEDY, GREEDY_CHANGES, TIED):
            yield Case(situation, **_draw_arguments(rng, situation, variant))


def _draw_arguments(rng: np.random.Generator, situation: str, variant: int) -> dict[str, Any]:
    """Draw an episode whose actions are all greedy, except at the step that `situation` needs."""
    is_small = variant < 2
    S, A, T = (3, 2, 2) if is_small else map(int, rng.integers((5, 2, 4), (8, 5, 9)))
    T = 1 if (variant, situation) == (2, GREEDY) else T
    margin = 10.0 if is_small else 100.0  # no return is half as large
    greedy, (special_state, *other_states) = rng.integers(A, size=S), rng.permutation(S)
    states = rng.choice(other_states, T, replace=not is_small)
    if is_small:
        Q, C, behaviour = np.full((S, A), -margin), np.ones((S, A)), np.tile([0.25, 0.75], (S, 1))
        behaviour[greedy == 1] = 0.75, 0.25
        Q[range(S), greedy], rewards, gamma = 4.0, rng.permutation([1.0, 2.0]), 0.5
    else:
        Q, behaviour = rng.normal(-margin, 3, (S, A)), rng.dirichlet(np.full(A, 4), S)
        C = rng.uniform(1, 9, (S, A)) * (rng.random((S, A)) < 0.6)
        Q[range(S), greedy], rewards = rng.normal(0, 3, S), rng.uniform(-3, 3, T)
        gamma = {3: 1.0, 4: 0.0}.get(variant, rng.uniform(0.5, 0.99))
    if variant == 5:  # only the last reward is nonzero
        rewards[:-1] = 0
    if (variant, situation) == (1, GREEDY):  # a weight with two factors, and a pair twice
        states, rewards = states[[0, 1, 0]], rewards[[0, 1, 0]]
    actions = greedy[states]

    if situation != GREEDY:
        t = T - 1 if situation == TIED else int(rng.integers(1, T))
        a, other_action = np.sort(rng.choice(A, 2, replace=False))[:: 1 if variant % 2 else -1]
        states[t], actions[t], Q[special_state] = special_state, a, -margin
        if situation == NOT_GREEDY:
            Q[special_state, other_action] = margin
        elif situation == GREEDY_CHANGES:  # the first return replaces the estimate, up or down
            Q[special_state, a] = margin if variant % 2 else -margin
            Q[special_state, other_action], C[special_state, a] = Q[special_state, a] / 2, 0
        else:  # integers, so that rounding cannot break the tie
            rewards[t] = np.ceil(rewards[t])
            Q[special_state, a], Q[special_state, other_action], C[special_state, a] = (
                4,
                rewards[t],
                0,
            )
    episode = {"states": states, "actions": actions, "rewards": rewards}
    return {"Q": Q, "C": C, **episode, "behaviour": behaviour, "gamma": gamma}


def _build_mistake(
    cause: str,
    advice: str,
    *,
    time_steps: Callable[[int], Iterable[int]] = lambda T: range(T - 1, -1, -1),
    next_return: Callable[..., Any] = lambda G, r, gamma: r + gamma * G,
    step: Callable[..., Any] = lambda q, c, G, W, b: (q + W / (c + W) * (G - q), c + W),
    is_greedy: Callable[..., Any] = lambda a, before, after: a == after.argmax(),
    weight: Callable[..., Any] = lambda W, b: W / b,
    fallback_weight: Callable[[float], float] | None = None,
    reverts_last_update: bool = False,
) -> Mistake:
    """Build a mistake that replaces one part of the rule.

    The defaults are the correct parts. `is_greedy` tests the action, given Q[s] before and after
    the update. At a non-greedy action the rule stops, or continues with `fallback_weight(W)` if
    that is given. With `reverts_last_update`, the step at which it stops leaves Q and C unchanged.
    """

    def apply_rule(c: Case) -> None:
        G, W = 0.0, 1.0
        for t in time_steps(len(c.states)):
            s, a = c.states[t], c.actions[t]
            before, total, b = c.Q[s].copy(), c.C[s, a], c.behaviour[s, a]
            G = next_return(G, c.rewards[t], c.gamma)
            c.Q[s, a], c.C[s, a] = step(before[a], total, G, W, b)
            if is_greedy(a, before, c.Q[s]):
                W = weight(W, b)
            elif fallback_weight:
                W = fallback_weight(W)
            else:
                if reverts_last_update:
                    c.Q[s], c.C[s, a] = before, total
                return

    return Mistake(cause, advice, apply_rule)


_MISTAKES = (
    _build_mistake(
        "goes forwards through the episode",
        "Both the return and the weight depend on what came later, so begin at the end.",
        time_steps=range,
    ),
    _build_mistake(
        "leaves out the first step",
        "The loop must reach t = 0. A range stops one short of its second argument.",
        time_steps=lambda T: range(T - 1, 0, -1),
    ),
    _build_mistake(
        "leaves out the last step",
        "states holds no terminal state, so its last entry is the first to learn.",
        time_steps=lambda T: range(T - 2, -1, -1),
    ),
    _build_mistake(
        "learns from single rewards instead of returns",
        "Carry the return along as you go backwards.",
        next_return=lambda G, r, gamma: r,
    ),
    _build_mistake(
        "does not discount",
        "The return that follows a step counts γ times as much as the step's own reward.",
        next_return=lambda G, r, gamma: r + G,
    ),
    _build_mistake(
        "discounts the new reward instead of the later ones",
        "The step's own reward counts in full, and γ multiplies the return after it.",
        next_return=lambda G, r, gamma: G + gamma * r,
    ),
    _build_mistake(
        "discounts the step's own reward too",
        "That reward counts in full. Only the return after it is multiplied by γ.",
        next_return=lambda G, r, gamma: gamma * (r + G),
    ),
    _build_mistake(
        "adds the new return to the old one",
        "The new G already holds γ times the old G, so it replaces it.",
        next_return=lambda G, r, gamma: G + r + gamma * G,
    ),
    _build_mistake(
        "includes the action's own probability in its weight",
        "Q(s, a) takes a as given. Change W only after the update, for the earlier steps.",
        step=lambda q, c, G, W, b: (q + W / b / (c + W / b) * (G - q), c + W / b),
    ),
    _build_mistake(
        "adds the weight to C after the update",
        "The total must include the new weight before you divide by it.",
        step=lambda q, c, G, W, b: (q + W / c * (G - q), c + W),
    ),
    _build_mistake(
        "does not store the new total in C",
        "The next episode needs it, so change C in place as well.",
        step=lambda q, c, G, W, b: (q + W / (c + W) * (G - q), c),
    ),
    _build_mistake(
        "counts visits in C",
        "C is the total of the weights, so a visit adds its weight and not 1.",
        step=lambda q, c, G, W, b: (q + W / (c + 1) * (G - q), c + 1),
    ),
    _build_mistake(
        "leaves the weight out of the step size",
        "A return's share of the mean is its weight over the total weight.",
        step=lambda q, c, G, W, b: (q + (G - q) / (c + W), c + W),
    ),
    _build_mistake(
        "weights the return instead of the error",
        "The weight sets how far the estimate moves. What it moves towards is the return itself.",
        step=lambda q, c, G, W, b: (q + (W * G - q) / (c + W), c + W),
    ),
    _build_mistake(
        "never stops at an action that is not greedy",
        "The greedy policy would not have taken it, so all the earlier steps have weight 0.",
        is_greedy=lambda a, before, after: True,
    ),
    _build_mistake(
        "carries on past an action that is not greedy",
        "It spoils the return of every earlier step: leave the loop, do not just skip a turn.",
        fallback_weight=lambda W: W,
    ),
    _build_mistake(
        "carries on with a weight of 0, and divides 0 by 0",
        "C may still be 0. Once the weight is 0 nothing more can be learned, so stop.",
        fallback_weight=lambda W: 0.0,
    ),
    _build_mistake(
        "starts the weight afresh after an action that is not greedy",
        "That action is part of every earlier step's return, so they all have weight 0: stop.",
        fallback_weight=lambda W: 1.0,
    ),
    _build_mistake(
        "stops before it updates the action that is not greedy",
        "That action's own return is sound, since all that followed it was greedy. Update first.",
        is_greedy=lambda a, before, after: a == before.argmax(),
        reverts_last_update=True,
    ),
    _build_mistake(
        "finds the greedy action before the update",
        "The update may change which action is best, so look afterwards.",
        is_greedy=lambda a, before, after: a == before.argmax(),
    ),
    _build_mistake(
        "stops at greedy actions instead of the others",
        "A greedy action is one that the target policy takes too, so learning goes on.",
        is_greedy=lambda a, before, after: a != after.argmax(),
    ),
    _build_mistake(
        "compares the action with the best value",
        "max says how good the best action is, and argmax says which it is.",
        is_greedy=lambda a, before, after: a == after.max(),
    ),
    _build_mistake(
        "takes every tied action for the greedy one",
        "The target policy takes a single action: the first of the best, as np.argmax does.",
        is_greedy=lambda a, before, after: after[a] == np.max(after),
    ),
    _build_mistake(
        "takes the last of the tied actions for the greedy one",
        "The target policy takes the first of the best, as np.argmax does.",
        is_greedy=lambda a, before, after: a == len(after) - 1 - after[::-1].argmax(),
    ),
    _build_mistake(
        "multiplies the weight by the behaviour's probability",
        "The ratio is π over b, and π is 1 for the greedy action.",
        weight=lambda W, b: W * b,
    ),
    _build_mistake(
        "never changes the weight",
        "Each greedy action was less likely under the behaviour, and W must make up for that.",
        weight=lambda W, b: W,
    ),
    _build_mistake(
        "keeps only the latest factor of the weight",
        "W is a product over all the later actions, so build on the W that you have.",
        weight=lambda W, b: 1 / b,
    ),
    _build_mistake(
        "adds the factors of the weight",
        "The later actions must all happen together, so their factors multiply.",
        weight=lambda W, b: W + 1 / b,
    ),
)

EXERCISES = (
    Exercise(
        is_update_rule=True,
        reference=rules.off_policy_control_update,
        cases=_generate_cases,
        changes=("Q", "C"),
        describe=describe_episode_case,
        mistakes=_MISTAKES,
        hints=(
            "Walk backwards, carrying the return G and the weight W of the later actions.",
            "In this order: extend G, add W to C, move Q by W/C of the error, stop unless the "
            "action is greedy, and divide W by b(s, a).",
            "`range(n - 1, -1, -1)` counts down to 0, `np.argmax(row)` gives the first best "
            "position, and `break` leaves a loop.",
        ),
    ),
)
