"""Lesson 1: sampling an ε-greedy action, which is checked by the frequency of each action."""

import bisect
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from rlcourse.bandits import rules
from rlcourse.checks import exploration
from rlcourse.checks.builders import Formula
from rlcourse.checks.cases import Case, draw_rng_argument, format_value
from rlcourse.checks.comparison import describe_mismatch
from rlcourse.checks.exercise import Exercise, Fault, Mistake
from rlcourse.checks.frequencies import SAMPLING_SEED, is_implausible
from rlcourse.checks.probe import Outcome
from rlcourse.core.arrays import Indices, Vector
from rlcourse.lessons.bandits.exercises.cases import (
    draw_distinct_integers,
    draw_estimates,
    normalize_weights,
)


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Include ε = 0 and ε = 1, where most mistakes give an action probability 0.

    Few calls are needed to detect that.
    """

    def build_case(situation: str, repeats: int, q: Any, epsilon: float) -> Case:
        return Case(
            situation, repeats, q=np.array(q, float), epsilon=epsilon, rng=draw_rng_argument(rng)
        )

    greedy, tied, exploring = "when it is greedy", "when actions tie for best", "when it explores"
    low, middle, high = np.sort(draw_distinct_integers(rng, 3)) + 2
    yield build_case(greedy, 30, [low, high, middle], 0.0)
    yield build_case(greedy, 30, [2, 1.9999, -5], 0.0)
    yield build_case("when all the estimates are negative", 30, [-high, -middle, -low], 0.0)
    # The cases above have one correct action each. The rest are checked by frequency.
    rng = np.random.default_rng(SAMPLING_SEED)
    low, middle, high = 3, 4, 6
    yield build_case(tied, 200, [low, high, middle, high], 0.0)
    yield build_case(tied, 250, [0, 0, 0], 0.0)
    yield build_case(exploring, 250, [high, low, middle], 1.0)
    yield build_case(exploring, 250, [middle, low, high], 1.0)
    yield build_case(exploring, 1200, draw_estimates(rng, 4, 1.5), 0.6)
    yield build_case(exploring, 700, draw_estimates(rng, 10, 2.0, tie_count=5), 0.5)
    yield build_case(exploring, 300, draw_estimates(rng, 5, 1.0), 0.05)
    yield build_case("when epsilon is tiny", 400, draw_estimates(rng, 10, 1.0), 0.001)
    yield from [build_case("when it is given the same rng again", 60, [1, 2, 2, 0], 0.5)] * 2


def _find_best_actions(c: Case) -> Indices:
    return np.flatnonzero(c.q == c.q.max())


def _compute_expected_probs(c: Case) -> Vector:
    return rules.epsilon_greedy_probs(c.q, c.epsilon)


def _mix_distributions(c: Case, exploit: Any, explore: Any = None) -> Vector:
    """Return the probabilities of drawing from `explore` with probability ε, else `exploit`.

    Both list actions; `explore` defaults to all of them.
    """
    n = len(c.q)
    greedy, other = (
        np.bincount(actions, minlength=n) / len(actions)
        for actions in (exploit, range(n) if explore is None else explore)
    )
    return (1 - c.epsilon) * greedy + c.epsilon * other


def _adapt_loop_mistake(mistake: Mistake) -> Mistake:
    """Convert an action-selection mistake of a training loop to a function of a Case."""
    return Mistake(
        mistake.cause.replace("Q", "q"),
        mistake.advice.replace(" in the state where it is taken", ""),
        lambda c: mistake.wrong(_find_best_actions(c).tolist(), len(c.q), c.epsilon),
    )


def _compute_unsplit_probs(c: Case) -> Vector:
    return normalize_weights(c.epsilon / len(c.q) + (1 - c.epsilon) * (c.q == c.q.max()))


def _exclude_greedy_from_exploration(c: Case, greedy: Indices) -> Vector:
    return np.mean(
        [_mix_distributions(c, [a], np.delete(np.arange(len(c.q)), a)) for a in greedy], axis=0
    )


# Each `wrong` returns the action probabilities of the mistake.
_MISTAKES = (
    *map(_adapt_loop_mistake, exploration.MISTAKES),
    Mistake(
        "always takes the last of tied best actions",
        "Give each of the tied actions an equal chance.",
        lambda c: _mix_distributions(c, _find_best_actions(c)[-1:]),
    ),
    Mistake(
        "swaps ε and 1 − ε, and takes the first of tied best actions",
        "ε is the chance of exploring, and tied best actions need an equal chance.",
        lambda c: _mix_distributions(Case(q=c.q, epsilon=1 - c.epsilon), _find_best_actions(c)[:1]),
    ),
    Mistake(
        "never explores the first action",
        "The actions are numbered from 0.",
        lambda c: _mix_distributions(c, _find_best_actions(c), range(1, len(c.q))),
    ),
    Mistake(
        "never explores the last action, and takes the first of tied best actions",
        "The upper end of rng.integers is already excluded, and np.argmax does not break ties.",
        lambda c: _mix_distributions(c, _find_best_actions(c)[:1], range(len(c.q) - 1)),
    ),
    Mistake(
        "picks a greedy action, and explores only among the others",
        "Exploring draws from all the actions, the greedy one included.",
        lambda c: _exclude_greedy_from_exploration(c, _find_best_actions(c)),
    ),
    Mistake(
        "takes the first best action, and explores only among the others",
        "Exploring draws from all the actions, and tied best actions need an equal chance.",
        lambda c: _exclude_greedy_from_exploration(c, _find_best_actions(c)[:1]),
    ),
    Mistake(
        "returns a position in the list of best actions",
        "Look that position up in the list, to get the action itself.",
        lambda c: _mix_distributions(c, range(len(_find_best_actions(c)))),
    ),
    Mistake(
        "takes the worst action when it exploits",
        "Rewards are to be maximised.",
        lambda c: rules.epsilon_greedy_probs(-c.q, c.epsilon),
    ),
    Mistake(
        "takes action 0 for the best when all the estimates are negative",
        "A running maximum cannot start at 0.",
        lambda c: _mix_distributions(c, _find_best_actions(c) if c.q.max() >= 0 else [0]),
    ),
    Mistake(
        "gives the whole greedy share to each of the tied actions",
        "However many tie, the chance of exploring stays ε.",
        _compute_unsplit_probs,
    ),
    Mistake(
        "takes the most likely action instead of drawing one",
        "argmax gives the same action every time. Let rng draw one, with those probabilities.",
        lambda c: np.eye(len(c.q))[np.argmax(_compute_expected_probs(c))],
    ),
)


class _SamplingExercise(Exercise):
    def as_answer(self, mistake: Mistake) -> Callable[..., Any]:
        @functools.cache
        def compute_cdf(epsilon: float, *q: float) -> list[float]:
            return np.cumsum(mistake.wrong(Case(q=np.array(q), epsilon=epsilon)))[:-1].tolist()

        return lambda q, epsilon, rng: bisect.bisect(
            compute_cdf(epsilon, *q.tolist()), rng.random()
        )

    def diagnose_errors(self, cases: Sequence[Case], outcomes: Sequence[Outcome]) -> None:
        """Return None: no mistake raises, and its samples would differ from the answer's."""

    def fault(self, cases: Sequence[Case], outcomes: Sequence[Outcome]) -> Fault | None:
        if fault := _find_contract_violation(cases, outcomes):
            return fault
        counts = [
            np.bincount(outcome["result"], minlength=len(case.q))
            for case, outcome in zip(cases, outcomes, strict=True)
        ]

        def describe_deviations(probs: Formula) -> list[str]:
            return [_describe_deviation(c, n, probs(c)) for c, n in zip(cases, counts, strict=True)]

        deviations = describe_deviations(_compute_expected_probs)
        if not (failed := [i for i, deviation in enumerate(deviations) if deviation]):
            return _find_nondeterminism(outcomes)
        matches = [m for m in self.mistakes if not any(describe_deviations(m.wrong))]
        if len(matches) == 1:
            return Fault(failed, deviations[failed[0]], matches[0].cause, matches[0].advice)
        if not matches and _is_reseeded(cases, counts):
            advice = "A seed makes the draws start again. Use the rng that you are given, as it is."
            return Fault(failed, deviations[failed[0]], "reseeds on each call", advice)
        return Fault(failed, deviations[failed[0]])


def _describe_deviation(case: Case, counts: Indices, probs: Sequence[float]) -> str:
    """Describe the first count that is implausible under `probs`, or return an empty string."""
    events = {"a best action": _find_best_actions(case).tolist()}
    events |= {f"action {a}": [a] for a in range(len(counts))}
    for event, actions in events.items():
        p = round(float(sum(probs[a] for a in actions)), 12)
        hit_count = counts[actions].sum()
        if is_implausible(hit_count, [p] * case.repeats):
            return (
                f"expected {event} in about {p * case.repeats:.0f} of {case.repeats} calls, "
                f"got {hit_count}; the counts of the actions were {format_value(counts)}"
            )
    return ""


def _find_nondeterminism(outcomes: Sequence[Outcome]) -> Fault | None:
    """Return a Fault if the last two cases, which share a seed, gave different actions."""
    first, second = (outcome["result"] for outcome in outcomes[-2:])
    if first == second:
        return None
    call_index = int(np.argmax(np.not_equal(first, second)))
    return Fault(
        [len(outcomes) - 1],
        f"from the same seed, call {call_index + 1} gave action {first[call_index]} once, "
        f"and {second[call_index]} the next time",
        "draws from something other than rng",
        "The chances are right, but a run cannot be repeated. Make every draw from the rng that "
        "you are given, not from np.random, random or a new generator.",
    )


def _is_reseeded(cases: Sequence[Case], counts: Sequence[Indices]) -> bool:
    """Return whether the answer exploits at ε = 0 and explores at ε = 1, with constant results."""
    if any(np.count_nonzero(n) > 1 for n in counts):
        return False
    best = [
        (c.epsilon, n.argmax() in _find_best_actions(c)) for c, n in zip(cases, counts, strict=True)
    ]
    return (0, False) not in best and (1, False) in best


def _find_contract_violation(cases: Sequence[Case], outcomes: Sequence[Outcome]) -> Fault | None:
    """Return a Fault if `q` was modified or a result is not an action index."""
    faults = {}
    for i, (case, outcome) in enumerate(zip(cases, outcomes, strict=True)):
        n = len(case.q)
        invalid_results = [a for a in outcome["result"] if type(a) is not int or not 0 <= a < n]
        if difference := describe_mismatch("q", case.q.tolist(), outcome["after"].get("q")):
            diagnosis = "changes its argument q", "The caller still needs it as it was."
            faults[i] = f"q must not change: {difference}", *diagnosis
        elif invalid_results:
            evidence = (
                f"expected an integer from 0 to {n - 1}, got {format_value(invalid_results[0])}"
            )
            faults[i] = evidence, *_diagnose_invalid_results(case, invalid_results)
    return Fault(list(faults), *next(iter(faults.values()))) if faults else None


def _diagnose_invalid_results(case: Case, invalid_results: list[Any]) -> tuple[str, str]:
    if all(x is None for x in invalid_results):
        return "returns nothing", "Both exploring and exploiting must end in a return statement."
    if all(isinstance(x, list) for x in invalid_results):
        return (
            "returns an array instead of one action",
            "Draw a single action. With no size argument, rng gives a single number.",
        )
    if all(isinstance(x, float) and x in case.q for x in invalid_results):
        return (
            "returns an estimate instead of an action",
            "An action is a position in q, not the value that is there.",
        )
    if all(isinstance(x, float) for x in invalid_results):
        return "returns a float", "An action indexes an array, so it must be an integer."
    if all(x == len(case.q) for x in invalid_results):
        return "draws an action beyond the last", "n actions are numbered from 0 to n − 1."
    return "", ""


EXERCISES = (
    _SamplingExercise(
        reference=rules.epsilon_greedy_action,
        cases=_generate_cases,
        mistakes=_MISTAKES,
        hints=(
            "Toss a biased coin to explore or exploit. Then draw evenly from a set of actions.",
            "A uniform number from 0 to 1 is below ε with probability ε. Then the set is all the "
            "actions, and otherwise those whose estimate equals the maximum.",
            "`rng.random()` is uniform from 0 to 1, `np.flatnonzero(mask)` lists where a mask is "
            "True, and `rng.choice(array)` draws one of an array's entries.",
        ),
    ),
)
