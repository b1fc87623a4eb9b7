"""Lesson 4: the rules that average returns, over first visits or over all."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rlcourse.checks.builders import get_table, restrict_cases
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.core.arrays import Vector
from rlcourse.lessons.monte_carlo.exercises.averaging_mistakes import (
    VisitSelector,
    build_averaging_mistakes,
    build_averaging_rule,
    compute_returns,
    get_visited_indices,
)
from rlcourse.lessons.monte_carlo.exercises.cases import (
    describe_episode_case,
    generate_averaging_cases,
)
from rlcourse.mc import rules


def _find_first_indices(items: Any) -> list[int]:
    """Return the index of each item's first occurrence."""
    item_list = list(items)
    return [t for t, item in enumerate(item_list) if item_list.index(item) == t]


def _select_first_visits(c: Case) -> list[int]:
    return _find_first_indices(get_visited_indices(c))


def _select_last_visits(c: Case) -> list[int]:
    return [len(c.states) - 1 - t for t in _find_first_indices(get_visited_indices(c)[::-1])]


def _select_all_visits(c: Case) -> range:
    return range(len(c.states))


def _select_changed_entries(c: Case) -> list[int]:
    indices = get_visited_indices(c)
    return [t for t in _select_all_visits(c) if t == 0 or indices[t] != indices[t - 1]]


def _select_unseen(get_end: Callable[[int, int], int]) -> VisitSelector:
    """Select each step t of T whose entry is not among the first `get_end(t, T)` entries."""

    def select_visits(c: Case) -> list[int]:
        indices = get_visited_indices(c)
        return [
            t for t, entry in enumerate(indices) if entry not in indices[: get_end(t, len(indices))]
        ]

    return select_visits


def _compute_returns_without_repeats(c: Case) -> Vector:
    returns, first = np.zeros(len(c.rewards)), _select_first_visits(c)
    returns[first] = rules.discounted_returns(c.rewards[first], c.gamma)
    return returns


def _count_skipped_repeats(c: Case) -> None:
    values, indices, G = get_table(c), get_visited_indices(c), compute_returns(c)
    for t, entry in enumerate(indices):
        c.N[entry] += 1
        if indices.index(entry) == t:
            values[entry] += (G[t] - values[entry]) / c.N[entry]


def _count_before_updating(c: Case) -> None:
    np.add.at(c.N, c.states, 1)
    for s, G in zip(c.states, compute_returns(c), strict=True):
        c.V[s] += (G - c.V[s]) / c.N[s]


def _average_returns_by_state(c: Case) -> list[float]:
    returns = compute_returns(c)
    return [returns[c.states == s].mean() for s in c.states]


def _divide_by_state_count(c: Case) -> None:
    indices, G = get_visited_indices(c), compute_returns(c)
    for t in _select_first_visits(c):
        c.N[indices[t]] += 1
        c.Q[indices[t]] += (G[t] - c.Q[indices[t]]) / c.N[c.states[t]].sum()


_FIRST_VISIT_MISTAKES = (
    Mistake(
        "learns from every visit",
        "Skip a visit if the same one came earlier in this episode.",
        build_averaging_rule(_select_all_visits),
    ),
    Mistake(
        "learns from the last visit instead of the first",
        "Going backwards, the visit that you meet first is the episode's last.",
        build_averaging_rule(_select_last_visits),
    ),
    Mistake(
        "tests for a first visit with the index of the reversed episode",
        "Going backwards, `enumerate` counts from the episode's end. The earlier visits are those "
        "before the time step t.",
        build_averaging_rule(_select_unseen(lambda t, T: T - 1 - t)),
        [build_averaging_rule(_select_unseen(lambda t, T: T - t))],
    ),
    Mistake(
        "leaves the previous step out of its test for a first visit",
        "A slice already stops short of its end, so `[:t]` holds just the earlier steps.",
        build_averaging_rule(_select_unseen(lambda t, T: t - 1)),
    ),
    Mistake(
        "skips a repeat only if it comes at once",
        "Compare with all the earlier steps, not just the one before.",
        build_averaging_rule(_select_changed_entries),
    ),
    Mistake(
        "drops the reward of a repeated visit",
        "A repeat makes no update, but its reward is still part of the earlier returns.",
        build_averaging_rule(_select_first_visits, _compute_returns_without_repeats),
    ),
    Mistake(
        "stops at the first repeat",
        "Skip the repeat and carry on: there may be first visits after it.",
        build_averaging_rule(
            lambda c: [t for i, t in enumerate(_select_first_visits(c)) if i == t]
        ),
    ),
    Mistake(
        "skips whatever was visited in earlier episodes",
        "A first visit is the first in this episode. N cannot tell you that.",
        build_averaging_rule(
            lambda c: [t for t in _select_first_visits(c) if c.N[get_visited_indices(c)[t]] == 0]
        ),
    ),
    Mistake(
        "counts the repeats that it skips",
        "N counts the returns in the mean, so it grows only with an update.",
        _count_skipped_repeats,
    ),
)


def _build_exercise(
    reference: Callable[..., None],
    table_name: str,
    visits: VisitSelector,
    specific_mistakes: Sequence[Mistake],
    *hints: str,
) -> Exercise:
    return Exercise(
        is_update_rule=True,
        reference=reference,
        cases=restrict_cases(
            reference, lambda rng: generate_averaging_cases(rng, pairs=table_name == "Q")
        ),
        changes=(table_name, "N"),
        describe=describe_episode_case,
        mistakes=[*specific_mistakes, *build_averaging_mistakes(visits)],
        hints=hints,
    )


EXERCISES = (
    _build_exercise(
        rules.first_visit_update,
        "V",
        _select_first_visits,
        _FIRST_VISIT_MISTAKES,
        "Get all the returns first. Then go forwards, and remember which states you have met.",
        "At a first visit to s, add 1 to N(s). Then move V(s) by (R_t − V(s)) / N(s).",
        "`enumerate(states)` gives each t and s. `states[:t]` holds the earlier states, and "
        "`x not in array` tests for one.",
    ),
    _build_exercise(
        rules.every_visit_update,
        "V",
        _select_all_visits,
        [
            Mistake(
                "learns only from first visits",
                "Here a repeat counts like any other visit, with its own return.",
                build_averaging_rule(_select_first_visits),
            ),
            Mistake(
                "learns only from the last visit",
                "Assigning through an index array with repeats keeps only the last value. Update "
                "one visit at a time.",
                build_averaging_rule(_select_last_visits),
            ),
            Mistake(
                "gives a repeat the first visit's return",
                "Look the return up by the time step. Searching for the state finds its first.",
                build_averaging_rule(
                    _select_all_visits,
                    lambda c: compute_returns(c)[
                        [*map(get_visited_indices(c).index, get_visited_indices(c))]
                    ],
                ),
            ),
            Mistake(
                "counts all of the episode's visits before it makes the updates",
                "The k-th return takes a step of 1/k, so count each one just before its update.",
                _count_before_updating,
            ),
            Mistake(
                "merges a state's returns from one episode into a single sample",
                "Each visit adds 1 to the count, so an episode that lingers has more votes.",
                build_averaging_rule(_select_first_visits, _average_returns_by_state),
            ),
        ],
        "It is the first-visit rule with one test fewer.",
        "At every t, add 1 to N(s_t). Then move V(s_t) by (R_t − V(s_t)) / N(s_t).",
        "Use a loop: `N[states] += 1` adds only 1 to a state that is listed twice.",
    ),
    _build_exercise(
        rules.first_visit_q_update,
        "Q",
        _select_first_visits,
        [
            *_FIRST_VISIT_MISTAKES,
            Mistake(
                "looks for the first visit to the state, not to the pair",
                "A state that comes up again with another action is a first visit to that pair.",
                build_averaging_rule(lambda c: _find_first_indices(c.states)),
            ),
            Mistake(
                "skips a pair if its state and its action have each come up before",
                "They may have come up at different steps. Remember the two together.",
                build_averaging_rule(
                    lambda c: sorted(
                        {*_find_first_indices(c.states), *_find_first_indices(c.actions)}
                    )
                ),
            ),
            Mistake(
                "skips a pair if either its state or its action has come up before",
                "It is a repeat only if both came up at one step. Remember the two together.",
                build_averaging_rule(
                    lambda c: sorted(
                        {*_find_first_indices(c.states)} & {*_find_first_indices(c.actions)}
                    )
                ),
            ),
            Mistake(
                "remembers a pair by the sum of its state and action",
                "Different pairs have the same sum, such as (0, 1) and (1, 0). Keep both numbers.",
                build_averaging_rule(lambda c: _find_first_indices(c.states + c.actions)),
            ),
            Mistake(
                "numbers the pairs as if each row were as long as the number of states",
                "A row has one entry per action, so some pairs now share a number.",
                build_averaging_rule(
                    lambda c: _find_first_indices(c.states * len(c.Q) + c.actions)
                ),
            ),
            Mistake(
                "divides by the count of the state, not of the pair",
                "Each action's estimate is the mean of its own returns, so it uses its own count.",
                _divide_by_state_count,
            ),
        ],
        "It is the first-visit rule, with a state–action pair wherever that has a state.",
        "At a first visit to (s, a), add 1 to N(s, a). Then move Q(s, a) by "
        "(R_t − Q(s, a)) / N(s, a).",
        "A `set()` can hold tuples: `.add((s, a))` remembers one, and `in` looks for it.",
    ),
)
