"""Lesson 1: the probabilities of the ε-greedy policy."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlcourse.bandits import rules
from rlcourse.checks.cases import Case
from rlcourse.checks.comparison import is_same_value
from rlcourse.checks.exercise import Mistake
from rlcourse.checks.probe import Outcome
from rlcourse.core.arrays import Mask, Vector
from rlcourse.lessons.bandits.exercises.cases import (
    draw_distinct_integers,
    draw_estimates,
    normalize_weights,
)
from rlcourse.lessons.bandits.exercises.staged import MistakeDetector, StagedExercise

UNIQUE_MAXIMUM, TIED_MAXIMUM = "when one action is best", "when several actions tie for best"
NONE_POSITIVE = "when no estimate is above 0"


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield Case(
        UNIQUE_MAXIMUM, q=np.array([1.0, 3, 0, 2]), epsilon=0.2
    )  # q[0] is the best action's index
    yield Case(UNIQUE_MAXIMUM, q=draw_distinct_integers(rng, 2), epsilon=0.1)
    yield Case(TIED_MAXIMUM, q=rng.permutation([3.0, 3, 1, 2]), epsilon=0.2)
    yield Case(NONE_POSITIVE, q=-draw_distinct_integers(rng, 4), epsilon=0.2)
    yield Case(TIED_MAXIMUM, q=np.zeros(4), epsilon=0.2)
    yield Case(
        UNIQUE_MAXIMUM, q=np.array([2.0, 1.9999, 1, 1]), epsilon=0.2
    )  # close, and tied for worst
    yield Case(UNIQUE_MAXIMUM, q=np.array([-5.0, 0.5, 1]), epsilon=0.3)
    for epsilon in (0.0, 1.0, *rng.uniform(0.02, 0.98, 8).tolist()):
        n = int(rng.integers(3, 11))
        yield Case(UNIQUE_MAXIMUM, q=draw_estimates(rng, n, rng.uniform(0.5, 4)), epsilon=epsilon)
        yield Case(
            TIED_MAXIMUM, q=draw_estimates(rng, n, 1.5, int(rng.integers(2, n))), epsilon=epsilon
        )
        maximum = rng.choice(np.array([0.0, -2.0, -2e3]))
        yield Case(NONE_POSITIVE, q=draw_estimates(rng, n, maximum), epsilon=epsilon)


def _mask_best(c: Case) -> Mask:
    return c.q == c.q.max()


def _mask_action(c: Case, action: Any) -> Mask:
    return np.arange(len(c.q)) == action


def _compute_probs(c: Case, greedy: Mask) -> Vector:
    """Return the ε-greedy probabilities if the mask `greedy` selects the best actions."""
    return c.epsilon / len(c.q) + (1 - c.epsilon) * greedy / max(1, greedy.sum())


def _compute_greedy_share(c: Case) -> Vector:
    return (1 - c.epsilon) * _mask_best(c) / _mask_best(c).sum()


_ZERO_START_ADVICE = "All the estimates may be negative, so a running maximum cannot start at 0."
_MISTAKES = (
    Mistake(
        "gives the greedy share to the first of the tied best actions",
        "np.argmax finds only one. Find all that equal the maximum, and split 1 − ε among them.",
        lambda c: _compute_probs(c, _mask_action(c, np.argmax(c.q))),
    ),
    Mistake(
        "gives the greedy share to the last of the tied best actions",
        "Find all the actions that equal the maximum, and split 1 − ε among them.",
        lambda c: _compute_probs(c, _mask_action(c, np.flatnonzero(_mask_best(c))[-1])),
    ),
    Mistake(
        "gives the whole greedy share to each of the tied actions",
        "There is only 1 − ε to hand out, so they must split it.",
        lambda c: c.epsilon / len(c.q) + (1 - c.epsilon) * _mask_best(c),
    ),
    Mistake(
        "gives each tied action the whole greedy share, and then rescales",
        "Rescaling shrinks the exploration too. Split 1 − ε among them, and the sum is 1 already.",
        lambda c: normalize_weights(c.epsilon / len(c.q) + (1 - c.epsilon) * _mask_best(c)),
    ),
    Mistake(
        "splits the tied actions' exploration share too",
        "Every action keeps its whole ε/n. Only the 1 − ε is split.",
        lambda c: (
            np.where(
                _mask_best(c),
                _compute_probs(c, _mask_action(c, np.argmax(c.q))).max() / _mask_best(c).sum(),
                0,
            )
            + ~_mask_best(c) * c.epsilon / len(c.q)
        ),
    ),
    Mistake(
        "swaps ε and 1 − ε",
        "ε is the chance of exploring, so a small ε is nearly greedy.",
        lambda c: _compute_probs(Case(q=c.q, epsilon=1 - c.epsilon), _mask_best(c)),
    ),
    Mistake(
        "leaves the greedy action out of the exploration",
        "Exploring draws from all n actions, so the greedy one gets ε/n on top of its 1 − ε.",
        lambda c: np.where(
            _mask_best(c), _compute_greedy_share(c), c.epsilon / max(1, np.sum(~_mask_best(c)))
        ),
    ),
    Mistake(
        "gives the greedy action only 1 − ε, so the sum is under 1",
        "It can also come up by exploring. Add to its ε/n instead of replacing it.",
        lambda c: np.where(_mask_best(c), _compute_greedy_share(c), c.epsilon / len(c.q)),
    ),
    Mistake(
        "gives the greedy action only 1 − ε, and then rescales",
        "Add 1 − ε to its ε/n instead of replacing it, and the sum is 1 already.",
        lambda c: normalize_weights(
            np.where(_mask_best(c), _compute_greedy_share(c), c.epsilon / len(c.q))
        ),
    ),
    Mistake(
        "gives every action the whole of ε",
        "ε is the chance of exploring at all, and the n actions split it.",
        lambda c: c.epsilon + _compute_greedy_share(c),
    ),
    Mistake(
        "splits ε into n − 1 parts",
        "Exploring draws from all n actions, the greedy one included.",
        lambda c: c.epsilon / (len(c.q) - 1) + _compute_greedy_share(c),
    ),
    Mistake(
        "counts an estimate that is close to the best as a tie",
        "Only equal estimates tie. Compare them without rounding or a margin.",
        lambda c: _compute_probs(c, c.q > c.q.max() - 0.01),
    ),
    Mistake(
        "never explores",
        "Every action needs its ε/n. If you meant to give it, look for an integer array.",
        lambda c: normalize_weights(_mask_best(c)),
    ),
    Mistake(
        "leaves out the greedy share",
        "The best actions also split the remaining 1 − ε.",
        lambda c: np.full(len(c.q), c.epsilon / len(c.q)),
    ),
    Mistake(
        "favours the worst action",
        "Rewards are to be maximised.",
        lambda c: _compute_probs(c, c.q == c.q.min()),
    ),
    Mistake(
        "compares the estimates with the best action's index",
        "argmax says where the maximum is. Compare the estimates with the maximum itself.",
        lambda c: _compute_probs(c, c.q == np.argmax(c.q)),
    ),
    Mistake(
        "finds no best action when all the estimates are negative",
        _ZERO_START_ADVICE,
        lambda c: _compute_probs(c, c.q == max(0, c.q.max())),
    ),
    Mistake(
        "takes action 0 for the best when all the estimates are negative",
        _ZERO_START_ADVICE,
        lambda c: _compute_probs(c, _mask_best(c) if c.q.max() >= 0 else _mask_action(c, 0)),
    ),
)


def _has_single_greedy_action(c: Case, outcome: Outcome) -> bool:
    """Detect random tie-breaking, which no deterministic `Mistake` reproduces."""
    return any(
        is_same_value(_compute_probs(c, _mask_action(c, a)), outcome["result"])
        for a in np.flatnonzero(_mask_best(c))
    )


EXERCISES = (
    StagedExercise(
        reference=rules.epsilon_greedy_probs,
        cases=_generate_cases,
        mistakes=_MISTAKES,
        fallback_detector=MistakeDetector(
            "picks one of the tied best actions for the whole greedy share",
            "Nothing is drawn here. Split 1 − ε equally among all of them.",
            _has_single_greedy_action,
        ),
        hints=(
            "There are two shares to hand out: ε among all the actions, and 1 − ε among the best.",
            "Each of the n actions gets ε/n. If m tie for best, each of those gets (1 − ε)/m more.",
            "`q == q.max()` is True at every best action. Its `.sum()` counts them, and in "
            "arithmetic True is 1 and False is 0.",
        ),
    ),
)
