"""Lesson 3: the design task. Any parameters that make the route the only optimal one pass."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcourse.checks.cases import Case, format_value
from rlcourse.checks.contracts import describe_shape_error
from rlcourse.checks.exercise import Exercise, Fault, Mistake
from rlcourse.checks.probe import Outcome
from rlcourse.dp.design import LIMITS, describe_routes, design_route, optimal_routes

ROUTE_HINTS = {
    "near": "What would make 2 soon worth more than 10 later?",
    "bridge": "The agent must think G worth the wait, and the pits no great danger.",
    "detour": "The agent must fear the pits, and hardly mind a long walk.",
    "stay": "What is walking for ever worth, and how does that compare with the best exit?",
}
CONSTANT_RESULT = Mistake(
    "returns the same choice for every route",
    "Look at the argument route, and return a different choice for each.",
    lambda c: (0.9, 0.0, 0.0),
)
WRONG_ORDER = Mistake(
    "returns its three numbers in another order",
    "The order is gamma, noise, step_reward.",
    lambda c: (0.4 * (c.route == "detour"), 0.2 if c.route == "near" else 0.99, c.route == "stay"),
)


def _generate_cases(_: np.random.Generator) -> Iterator[Case]:
    return (Case(f'for "{route}"', route=route) for route in ROUTE_HINTS)


def _describe_failure(route: str, choice: Any) -> str:
    """Describe why `choice` does not produce `route`, or return an empty string."""
    if describe_shape_error("", choice, (3,)):
        return f"expected three numbers, (gamma, noise, step_reward); got {format_value(choice)}"
    try:
        routes = optimal_routes(*choice)
    except ValueError as error:  # a number is outside its limits
        return str(error)
    if routes == [route]:
        return ""
    settings = ", ".join(
        f"{name} = {format_value(x)}" for name, x in zip(LIMITS, choice, strict=True)
    )
    return f"with {settings}, {describe_routes(routes)}.\n  {ROUTE_HINTS[route]}"


@dataclass(frozen=True, kw_only=True)
class RouteDesignExercise(Exercise):
    def fault(self, cases: Sequence[Case], outcomes: Sequence[Outcome]) -> Fault | None:
        choices = {c.route: outcome["result"] for c, outcome in zip(cases, outcomes, strict=True)}
        failures = {route: _describe_failure(route, choice) for route, choice in choices.items()}
        failed = [i for i, failure in enumerate(failures.values()) if failure]
        evidence = "\n".join(
            f'"{route}": {failure}' for route, failure in failures.items() if failure
        )
        return Fault(failed, evidence, *_diagnose_choices(choices)) if failed else None


def _diagnose_choices(choices: dict[str, Any]) -> tuple[str, str]:
    if all(choice is None for choice in choices.values()):
        return "returns nothing", "Return the three numbers for the route that is asked for."
    if any(describe_shape_error("", choice, (3,)) for choice in choices.values()):
        return "", ""
    if len({tuple(choice) for choice in choices.values()}) == 1:
        return CONSTANT_RESULT.cause, CONSTANT_RESULT.advice
    for order in list(itertools.permutations(range(3)))[1:]:
        if not any(_describe_failure(route, [c[i] for i in order]) for route, c in choices.items()):
            return WRONG_ORDER.cause, WRONG_ORDER.advice
    return "", ""


EXERCISES = (
    RouteDesignExercise(
        reference=design_route,
        cases=_generate_cases,
        describe=lambda c: "",  # the evidence names every route that fails
        mistakes=[CONSTANT_RESULT, WRONG_ORDER],
        hints=(
            "γ sets the agent's patience, the noise its fear of the pits, and the step reward its "
            "wish to be done. Move one at a time in the playground.",
            "With no noise and no step reward, E is worth 2γ² from S, the bridge 10γ⁴ and the "
            "detour 10γ¹⁰. A step reward c, collected for ever, is worth c / (1 − γ).",
            "A dict from each route's name to a tuple will do: return its entry for `route`. "
            "`rl.dp.optimal_routes(gamma, noise, step_reward)` tries a choice out.",
        ),
    ),
)
