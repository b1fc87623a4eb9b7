"""Lesson 1: an estimate for each arm in each context."""

from collections.abc import Iterator

import numpy as np

from rlcourse.bandits import rules
from rlcourse.checks.builders import Formula, wrap_mistakes
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Mistake
from rlcourse.lessons.bandits.exercises.cases import draw_distinct_integers
from rlcourse.lessons.bandits.exercises.estimate_updates import (
    FIRST_REWARD,
    LATER_REWARD,
    EstimateUpdate,
    build_update_mistakes,
    update_estimate,
)
from rlcourse.lessons.bandits.exercises.staged import StagedExercise


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    for i in range(32):
        S, A = (2, 3) if i < 4 else rng.choice(np.arange(2, 7), 2, replace=False).tolist()
        if i < 4:
            Q, N = (draw_distinct_integers(rng, 6).reshape(2, 3) for _ in range(2))
            r = float(rng.choice([-2, 10, 12]))
        else:
            Q, N = rng.normal(0, 3, (S, A)), rng.integers(1, 60, (S, A)).astype(float)
            r = (0.0, 1.0, float(rng.normal(0, 3)))[i % 3]
        s, a = int(rng.integers(S)), int(rng.integers(A))
        if i % 4 == 3:
            N[s, a] = 0
        yield Case(LATER_REWARD if N[s, a] else FIRST_REWARD, Q=Q, N=N, s=s, a=a, r=r)


def _describe_case(c: Case) -> str:
    """Format only the values that the update should read."""
    entries = {f"{name}[{c.s}, {c.a}]": c.arguments[name][c.s, c.a] for name in ("Q", "N")}
    return str(Case(s=c.s, a=c.a, r=c.r, **entries))


def _build_rule(
    update: EstimateUpdate = update_estimate,
    k: Formula = lambda c: c.N[c.s, c.a],
    increment: int = 1,
) -> Formula:
    """Return a rule that adds `increment` to N[s, a], then updates Q[s, a] with step 1/`k`."""

    def apply_rule(c: Case) -> None:
        c.N[c.s, c.a] += increment
        c.Q[c.s, c.a] = update(c.Q[c.s, c.a], c.r, 1 / k(c))

    return apply_rule


def _build_overcounting_rule(get_index: Formula) -> Formula:
    """Return a rule that increments N at `get_index(case)` and updates only Q[s, a]."""

    def apply_rule(c: Case) -> None:
        c.N[get_index(c)] += 1
        _build_rule(increment=0)(c)

    return apply_rule


def _build_misindexed_rule(get_index: Formula) -> Formula:
    """Return a rule that updates both N and Q at `get_index(case)`."""

    def apply_rule(c: Case) -> None:
        c.N[get_index(c)] += 1
        c.Q[get_index(c)] = update_estimate(c.Q[get_index(c)], c.r, 1 / c.N[get_index(c)])

    return apply_rule


_MISTAKES = [
    Mistake(
        "divides by the count from before this pull",
        "The k-th reward takes the step 1/k, so count the pull first.",
        _build_rule(k=lambda c: c.N[c.s, c.a] - 1),
    ),
    Mistake(
        "counts the new reward twice in the step",
        "Once N[s, a] has been raised, it already includes this pull.",
        _build_rule(k=lambda c: c.N[c.s, c.a] + 1),
    ),
    Mistake(
        "does not store the new count in N",
        "The step is right, but the next call needs the count too. Assign to the entry of N.",
        _build_rule(k=lambda c: c.N[c.s, c.a] + 1, increment=0),
    ),
    Mistake(
        "never counts the pull",
        "N holds the pulls before this one. Raising its entry is part of the update.",
        _build_rule(increment=0),
    ),
    Mistake(
        "divides by the total number of steps",
        "Q[s, a] is the mean of this arm's rewards in this context. Only those pulls count.",
        _build_rule(k=lambda c: c.N.sum()),
    ),
    Mistake(
        "divides by the pulls of all the arms in the context",
        "Each arm's mean has its own count.",
        _build_rule(k=lambda c: c.N[c.s].sum()),
    ),
    Mistake(
        "divides by the arm's pulls in all the contexts",
        "Each context is a bandit of its own, with its own counts.",
        _build_rule(k=lambda c: c.N[:, c.a].sum()),
    ),
    Mistake(
        "updates the arm in every context",
        "The reward says nothing about the other contexts. Change only row s.",
        _build_misindexed_rule(lambda c: (slice(None), c.a)),
    ),
    Mistake(
        "updates every arm of the context",
        "Only the arm that was pulled has shown what it pays.",
        _build_misindexed_rule(lambda c: c.s),
    ),
    Mistake(
        "counts the pull for every arm of the context",
        "N[s] is a whole row. Only the entry of the arm that was pulled grows.",
        _build_overcounting_rule(lambda c: c.s),
    ),
    Mistake(
        "counts the pull in every entry of N",
        "N is the whole table. Only the entry for this context and this arm grows.",
        _build_overcounting_rule(lambda c: slice(None)),
    ),
    *wrap_mistakes(build_update_mistakes("1/N[s, a]"), _build_rule),
]

EXERCISES = (
    StagedExercise(
        is_update_rule=True,
        reference=rules.contextual_update,
        cases=_generate_cases,
        changes=("Q", "N"),
        describe=_describe_case,
        mistakes=_MISTAKES,
        hints=(
            "Each pair of a context and an arm has its own sample average, and its own count.",
            "First N(s,a) grows by 1. Then Q(s,a) changes by 1/N(s,a) of the error r − Q(s,a).",
            "`N[s, a] += 1` alters the array itself. Assign to `Q[s, a]` too, and return nothing.",
        ),
    ),
)
