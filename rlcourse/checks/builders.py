"""Helpers that build the cases and mistakes of the lessons' exercises.

A mistake that changes only the arguments or the result can call the reference. For mistakes inside
a rule, many modules restate the rule in parts that a mistake can replace.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Mistake

Formula = Callable[[Case], Any]
CaseGenerator = Callable[[np.random.Generator], Iterator[Case]]


def restrict_cases(reference: Callable[..., Any], source: CaseGenerator) -> CaseGenerator:
    """Return a generator of the cases of `source`, with only the arguments of `reference`."""
    names = inspect.signature(reference).parameters
    return lambda rng: (
        Case(c.situation, **{name: c.arguments[name] for name in names}) for c in source(rng)
    )


def get_table(c: Case) -> Any:
    """Return the value table of case `c`: its Q if it has one, and otherwise its V."""
    return c.Q if "Q" in c.arguments else c.V


def override_arguments(rule: Formula, **arguments: Formula) -> Formula:
    """Return `rule` with each of `arguments` replaced by its formula's value for the case."""
    return lambda c: rule(
        Case(**c.arguments | {name: formula(c) for name, formula in arguments.items()})
    )


def wrap_mistakes(mistakes: Iterable[Mistake], build_rule: Callable[[Any], Any]) -> list[Mistake]:
    """Return `mistakes` in one part of a rule as mistakes in the rule `build_rule(part)`."""
    return [replace(mistake, wrong=build_rule(mistake.wrong)) for mistake in mistakes]
