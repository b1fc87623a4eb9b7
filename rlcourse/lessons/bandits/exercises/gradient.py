"""Lesson 1, going further: the gradient bandit."""

from collections.abc import Iterator

import numpy as np

from rlcourse.bandits import rules
from rlcourse.checks.builders import Formula
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.core.arrays import Vector


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    yield Case(H=np.zeros(2), a=0, r=3.0, baseline=1.0, alpha=0.5)
    yield Case(H=np.ones(4), a=2, r=1.0, baseline=5.0, alpha=0.25)
    yield Case(H=np.array([0.0, 1.0, 2.0]), a=1, r=3.0, baseline=1.0, alpha=0.5)
    for i in range(24):
        n = int(rng.integers(2, 11))
        r, baseline = rng.normal(4 * (i % 2), 2, 2).tolist()
        r, baseline = {5: (0.0, baseline), 6: (r, 0.0), 7: (r, r)}.get(i, (r, baseline))
        a, alpha = int(rng.integers(n)), float(rng.uniform(0.05, 2))
        yield Case(H=rng.normal(0, 1.5, n), a=a, r=r, baseline=baseline, alpha=alpha)


def _compute_step(c: Case) -> float:
    return c.alpha * (c.r - c.baseline)


def _compute_pi(c: Case) -> Vector:
    return rules.softmax_probs(c.H, 1.0)


def _build_rule(
    chosen: Formula = lambda c: 1 - _compute_pi(c),
    others: Formula = lambda c: -_compute_pi(c),
    step: Formula = _compute_step,
) -> Formula:
    """Return a rule that adds `step` × `chosen` to H[a], and `step` × `others` to the rest."""

    def apply_rule(c: Case) -> None:
        c.H[:] += step(c) * np.where(np.arange(len(c.H)) == c.a, chosen(c), others(c))

    return apply_rule


def _recompute_pi_per_arm(c: Case) -> None:
    for b in range(len(c.H)):
        c.H[b] += _compute_step(c) * ((b == c.a) - _compute_pi(c)[b])


def _recompute_pi_for_other_arms(c: Case) -> None:
    _build_rule(others=lambda c: 0)(c)
    _build_rule(chosen=lambda c: 0)(c)


def _update_chosen_arm_first(c: Case) -> None:
    c.H[c.a] += _compute_step(c)
    c.H[:] -= _compute_step(c) * _compute_pi(c)


def _overwrite_preferences(c: Case) -> None:
    c.H[:] = _compute_step(c) * ((np.arange(len(c.H)) == c.a) - _compute_pi(c))


_CHOSEN_FACTOR_ADVICE = (
    "Its factor is 1 − π(a): an arm that is already nearly certain gains little."
)
_COMPUTE_ONCE_ADVICE = (
    "π is the policy that chose the arm. Work it out once, before any preference moves."
)
_MISTAKES = (
    Mistake(
        "moves the other arms the same way as the chosen one",
        "What the chosen arm gains, the others lose: the changes sum to 0.",
        _build_rule(others=_compute_pi),
    ),
    Mistake(
        "moves only the chosen arm",
        "Every other arm moves the opposite way, in proportion to its probability.",
        _build_rule(others=lambda c: 0),
    ),
    Mistake(
        "leaves out the baseline",
        "What counts is whether the reward was better or worse than usual.",
        _build_rule(step=lambda c: c.alpha * c.r),
    ),
    Mistake(
        "has the sign of the step the wrong way round",
        "A reward above the baseline must raise the chosen arm's preference.",
        _build_rule(step=lambda c: -_compute_step(c)),
    ),
    Mistake(
        "leaves out α",
        "The step size scales every change.",
        _build_rule(step=lambda c: c.r - c.baseline),
    ),
    Mistake(
        "recomputes the probabilities for each arm", _COMPUTE_ONCE_ADVICE, _recompute_pi_per_arm
    ),
    Mistake(
        "recomputes the probabilities after arm a has moved",
        _COMPUTE_ONCE_ADVICE,
        _recompute_pi_for_other_arms,
    ),
    Mistake(
        "works out the probabilities only after arm a has gained",
        _COMPUTE_ONCE_ADVICE,
        _update_chosen_arm_first,
    ),
    Mistake(
        "moves the chosen arm twice",
        "It gets 1 − π(a) in all. Look for a step for the other arms that includes it.",
        _build_rule(chosen=lambda c: 1 - 2 * _compute_pi(c)),
    ),
    Mistake(
        "gives the chosen arm the whole step",
        _CHOSEN_FACTOR_ADVICE,
        _build_rule(chosen=lambda c: 1),
    ),
    Mistake(
        "scales the chosen arm's step by π(a)",
        _CHOSEN_FACTOR_ADVICE,
        _build_rule(chosen=_compute_pi),
    ),
    Mistake(
        "uses the chosen arm's probability for the others",
        "Each arm b moves in proportion to its own π(b).",
        _build_rule(others=lambda c: -_compute_pi(c)[c.a]),
    ),
    Mistake(
        "uses the preferences as if they were probabilities",
        "π is the softmax of H, at temperature 1.",
        _build_rule(lambda c: 1 - c.H, lambda c: -c.H),
    ),
    Mistake(
        "replaces the preferences by their changes",
        "Add each change to what H holds.",
        _overwrite_preferences,
    ),
)

EXERCISES = (
    Exercise(
        is_update_rule=True,
        reference=rules.gradient_update,
        cases=_generate_cases,
        changes=("H",),
        mistakes=_MISTAKES,
        hints=(
            "Work out the probabilities first. Then every preference moves, not only arm a's.",
            "With d = α (r − baseline), every arm b loses d π(b), and arm a gains d besides.",
            "`H -= vector` alters the array itself, whereas `H = H - vector` makes a new one.",
        ),
    ),
)
