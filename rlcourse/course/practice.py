"""`rl.practice`: random problems to solve by hand, with answers from the library's rules."""

import dataclasses
import random
from collections.abc import Callable, Mapping

import numpy as np

from rlcourse.checks.practice.problem import Problem
from rlcourse.core.arguments import validate_count
from rlcourse.core.messages import Feedback
from rlcourse.lessons import import_lesson_modules

__all__ = ["LESSONS", "Problem", "practice"]

LESSONS: dict[str, Mapping[str, Callable[[np.random.Generator], Problem]]] = {
    name: module.KINDS for name, module in import_lesson_modules("practice").items()
}


class UnknownProblemError(Feedback, ValueError):
    """No practice problem exists for the given lesson or kind."""


def practice(lesson: int | str, kind: str | None = None, *, seed: int | None = None) -> Problem:
    """Return a problem to solve by hand, from a `lesson` given as 5, "5", "05_td" or "td".

    `kind` names one kind of problem, such as "sarsa"; by default it is random. With no `seed`, each
    call gives a new problem. Try an answer with `.check(value)`, and see the worked steps with
    `.solution`.
    """
    number, name = _resolve_lesson(lesson)
    kinds = LESSONS[name]
    seed = (
        random.SystemRandom().randrange(100_000)
        if seed is None
        else validate_count("seed", seed, 0)
    )
    if kind is None:
        kind = random.Random(seed).choice(list(kinds))
    if not isinstance(kind, str) or kind not in kinds:
        known = ", ".join(map(repr, kinds))
        raise UnknownProblemError(
            f"Lesson {number} has no problem of kind {kind!r}; it has {known}."
        )
    rng = np.random.default_rng([seed, *kind.encode()])
    while not (problem := kinds[kind](rng)).is_fair():
        pass
    return dataclasses.replace(problem, call=f'rl.practice({number}, "{kind}", seed={seed})')


def _resolve_lesson(lesson: int | str) -> tuple[int, str]:
    numbers = {name: int(name.partition("_")[0]) for name in LESSONS}
    for name, number in numbers.items():
        if str(lesson).lower() in (str(number), name, *name.split("_", 1)):
            return number, name
    raise UnknownProblemError(
        f"There is no practice for lesson {lesson!r}. "
        f"Give a number from 1 to {max(numbers.values())}, "
        f"or one of {', '.join(map(repr, LESSONS))}."
    )
