"""Mistakes that apply to every rule that averages returns."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from rlcourse.checks.builders import Formula, get_table, wrap_mistakes
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Mistake
from rlcourse.core.arrays import Vector
from rlcourse.mc import rules

VisitSelector = Callable[[Case], Iterable[int]]  # selects the time steps that get an update
MeanUpdate = Callable[
    [float, float, float], tuple[float, float]
]  # estimate, count, return → new ones


def get_visited_indices(c: Case) -> list[Any]:
    """Return the table index that each step of case `c` visits."""
    states = c.states.tolist()
    return list(zip(states, c.actions.tolist(), strict=True)) if "Q" in c.arguments else states


def compute_returns(c: Case) -> Vector:
    """Return the discounted return from each step of case `c`."""
    return rules.discounted_returns(c.rewards, c.gamma)


def _update_mean(v: float, n: float, G: float) -> tuple[float, float]:
    return v + (G - v) / (n + 1), n + 1


def build_averaging_rule(
    visits: VisitSelector, returns: Formula = compute_returns, step: MeanUpdate = _update_mean
) -> Formula:
    """Build an averaging rule from three parts, so that a mistake can replace one.

    `visits` selects the time steps, `returns` computes their returns, and `step` updates one
    estimate and its count. The defaults are the correct parts.
    """

    def apply_rule(c: Case) -> None:
        values, indices, G = get_table(c), get_visited_indices(c), returns(c)
        for t in visits(c):
            values[indices[t]], c.N[indices[t]] = step(values[indices[t]], c.N[indices[t]], G[t])

    return apply_rule


# Each `wrong` gives the return from each step.
_WRONG_RETURNS = [
    Mistake(
        "averages single rewards instead of returns",
        "A visit is worth all the discounted rewards from there to the end.",
        lambda c: c.rewards,
    ),
    Mistake(
        "does not discount",
        "Each reward counts γ times as much as the one before it.",
        lambda c: rules.discounted_returns(c.rewards, 1.0),
    ),
    Mistake(
        "discounts the first reward too",
        "The reward that comes straight after a visit counts in full.",
        lambda c: c.gamma * compute_returns(c),
    ),
    Mistake(
        "discounts from the start of the episode",
        "The powers of γ begin afresh at each visit.",
        lambda c: c.gamma ** np.arange(len(c.rewards)) * compute_returns(c),
    ),
    Mistake(
        "gives every visit the whole episode's return",
        "Rewards that came before a visit are no part of its return.",
        lambda c: np.full(len(c.rewards), compute_returns(c)[0]),
    ),
    Mistake(
        "starts each return one reward late",
        "rewards[t] already is the reward that followed states[t].",
        lambda c: np.append(compute_returns(c)[1:], 0),
    ),
    Mistake(
        "builds the return forwards in time",
        "A return is made from the one after it, so begin at the episode's end.",
        lambda c: rules.discounted_returns(c.rewards[::-1], c.gamma)[::-1],
    ),
    Mistake(
        "pairs the visits with the returns in reverse order",
        "Returns that were worked out backwards must be turned round to match states.",
        lambda c: compute_returns(c)[::-1],
    ),
    Mistake(
        "cuts the returns down to integers",
        "Look for int(), or an array that was made like states, which holds integers.",
        lambda c: np.trunc(compute_returns(c)),
    ),
]


# Each `wrong` is a MeanUpdate.
_WRONG_STEPS = [
    Mistake(
        "never adds to the count",
        "N must grow with each return, or the step size is wrong.",
        lambda v, n, G: (v + (G - v) / n, n),
    ),
    Mistake(
        "does not store the new count",
        "The next episode needs it, so change N in place as well.",
        lambda v, n, G: (v + (G - v) / (n + 1), n),
    ),
    Mistake(
        "changes the count but not the estimate",
        "Assign to the entry of the table itself. A change to a local name or a copy is lost.",
        lambda v, n, G: (v, n + 1),
    ),
    Mistake(
        "takes an estimate of 0 to mean that there were no returns yet",
        "Wins and losses can average to 0. The first return needs no special case.",
        lambda v, n, G: _update_mean(v, n, G) if v else (G, n + 1),
    ),
    Mistake(
        "divides before it counts the new return",
        "The k-th return takes a step of 1/k, so count it first.",
        lambda v, n, G: (v + (G - v) / n, n + 1),
    ),
    Mistake(
        "divides by one more than the count",
        "Once N includes the new return, it needs nothing added.",
        lambda v, n, G: (v + (G - v) / (n + 2), n + 1),
    ),
    Mistake(
        "moves away from the return",
        "The error is the return minus the estimate, in that order.",
        lambda v, n, G: (v + (v - G) / (n + 1), n + 1),
    ),
    Mistake(
        "does not subtract the old estimate",
        "Move by a share of the error, not by a share of the return.",
        lambda v, n, G: (v + G / (n + 1), n + 1),
    ),
    Mistake(
        "divides only the old estimate by the count",
        "The whole error is divided, so it needs brackets.",
        lambda v, n, G: (v + G - v / (n + 1), n + 1),
    ),
    Mistake(
        "stores the change in place of the estimate",
        "Add the change to what the table already holds.",
        lambda v, n, G: ((G - v) / (n + 1), n + 1),
    ),
    Mistake(
        "keeps only the latest return",
        "The estimate is the mean of all the returns so far, from earlier episodes too.",
        lambda v, n, G: (G, n + 1),
    ),
    Mistake(
        "keeps a total instead of a mean",
        "Nothing divides the table later: it must hold the mean after every call.",
        lambda v, n, G: (v + G, n + 1),
    ),
    Mistake(
        "takes the old estimate for a total",
        "The table holds a mean, which stands for N earlier returns and not for one.",
        lambda v, n, G: ((v + G) / (n + 1), n + 1),
    ),
]


def build_averaging_mistakes(visits: VisitSelector) -> list[Mistake]:
    """Return the mistakes of any rule whose correct time steps are `visits`."""

    def count_episodes(c: Case) -> None:
        counts = c.N + 1
        build_averaging_rule(visits)(c)
        c.N[:] = counts

    def divide_by_all_counts(c: Case) -> None:
        build_averaging_rule(visits, step=lambda v, n, G: (v + (G - v) / (c.N.sum() + 1), n + 1))(c)

    return [
        Mistake(
            "learns only from the episode's start",
            "The rest of an episode is an episode too, so later steps give returns as well.",
            build_averaging_rule(lambda c: [0]),
        ),
        Mistake(
            "leaves out the last step",
            "states holds no terminal state, so its last entry has a return too.",
            build_averaging_rule(lambda c: [t for t in visits(c) if t < len(c.states) - 1]),
        ),
        Mistake(
            "leaves out the first step",
            "The loop must reach t = 0. A range stops one short of its second argument.",
            build_averaging_rule(lambda c: [t for t in visits(c) if t]),
        ),
        Mistake(
            "skips returns of 0",
            "A return of 0 is a sample like any other, and pulls the mean towards 0.",
            build_averaging_rule(lambda c: [t for t in visits(c) if compute_returns(c)[t]]),
        ),
        *wrap_mistakes(_WRONG_RETURNS, lambda returns: build_averaging_rule(visits, returns)),
        *wrap_mistakes(_WRONG_STEPS, lambda step: build_averaging_rule(visits, step=step)),
        Mistake(
            "counts episodes instead of each entry's returns",
            "Only an entry that gets a return adds to its count.",
            count_episodes,
        ),
        Mistake(
            "divides by the total of all the counts",
            "Each entry is the mean of its own returns, so it uses its own count.",
            divide_by_all_counts,
        ),
    ]
