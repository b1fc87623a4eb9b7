"""The playground's algorithms, and the matching of a user's rule to one of them."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rlcourse.core.messages import get_function_name, get_signature
from rlcourse.dp import rules as dp
from rlcourse.mc import rules as mc
from rlcourse.td import rules as td
from rlcourse.traces import rules as traces
from rlcourse.widgets.playground.exact import (
    Solver,
    solve_epsilon_greedy,
    solve_optimal,
    solve_prediction,
)

Rule = Callable[..., Any]


@dataclass(frozen=True)
class Algorithm:
    """A rule and its metadata. The parameter names of `reference` select its arguments."""

    name: str
    reference: Rule
    solver: Solver
    bootstrap_term: str = ""  # the TD target's estimate of the next state, as a formula
    uses_replay: bool = False  # whether it also replays transitions from a learned model
    user_rule: Rule | None = None

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.reference).parameters)

    @property
    def is_planner(self) -> bool:
        return "P" in self.parameters

    @property
    def symbol(self) -> str:
        """The name of its value table: "Q" or "V"."""
        return "Q" if "Q" in self.parameters else "V"

    def get_setting_names(self, policy: str) -> set[str]:
        """Return the settings that affect the algorithm when prediction evaluates `policy`."""
        setting_names = {"alpha", "lam"} & set(self.parameters)
        setting_names |= {"planning_steps"} if self.uses_replay else set()
        if self.solver is solve_prediction:
            return setting_names | ({"policy", "epsilon"} if policy == "good" else {"policy"})
        return setting_names if self.is_planner else setting_names | {"epsilon"}


LIBRARY_ALGORITHMS = (
    Algorithm("Policy evaluation", dp.evaluation_sweep, solve_prediction),
    Algorithm("Policy iteration", dp.improve_policy, solve_optimal),
    Algorithm("Value iteration", dp.q_iteration_sweep, solve_optimal),
    Algorithm("First-visit MC", mc.first_visit_update, solve_prediction),
    Algorithm("Every-visit MC", mc.every_visit_update, solve_prediction),
    Algorithm("Constant-α MC", td.constant_alpha_mc_update, solve_prediction),
    Algorithm("MC control", mc.first_visit_q_update, solve_epsilon_greedy),
    Algorithm("TD(0)", td.td0_update, solve_prediction, "V(s′)"),
    Algorithm("Sarsa", td.sarsa_update, solve_epsilon_greedy, "Q(s′,a′)"),
    Algorithm(
        "Expected Sarsa", td.expected_sarsa_update, solve_epsilon_greedy, "Σ π(s′,·) Q(s′,·)"
    ),
    Algorithm("Q-learning", td.q_learning_update, solve_optimal, "max Q(s′,·)"),
    Algorithm("Dyna-Q", td.q_learning_update, solve_optimal, "max Q(s′,·)", uses_replay=True),
    Algorithm("TD(λ)", traces.td_lambda_update, solve_prediction, "V(s′)"),
    Algorithm("Replacing TD(λ)", traces.replacing_td_lambda_update, solve_prediction, "V(s′)"),
    Algorithm("Sarsa(λ)", traces.sarsa_lambda_update, solve_epsilon_greedy, "Q(s′,a′)"),
    Algorithm(
        "Replacing Sarsa(λ)", traces.replacing_sarsa_lambda_update, solve_epsilon_greedy, "Q(s′,a′)"
    ),
    Algorithm("Watkins Q(λ)", traces.watkins_q_update, solve_optimal, "max Q(s′,·)"),
)


def build_algorithm_catalog(rules: Iterable[Rule]) -> dict[str, Algorithm]:
    """Return all algorithms by name, starting with those that run the user's `rules`."""
    user_algorithms: dict[str, Algorithm] = {}
    for function in rules:
        rule = getattr(function, "py_func", function)  # unwrap a Numba dispatcher
        reference = _find_reference(rule)
        for algorithm in (
            candidate for candidate in LIBRARY_ALGORITHMS if candidate.reference is reference
        ):
            name = f"{get_function_name(rule)} as {algorithm.name}"
            while name in user_algorithms:
                name += "′"
            user_algorithms[name] = replace(algorithm, name=name, user_rule=rule)
    return user_algorithms | {algorithm.name: algorithm for algorithm in LIBRARY_ALGORITHMS}


def _find_reference(rule: Rule) -> Rule:
    """Return the library rule matching `rule`: by name, then parameters, then substring."""
    if not callable(rule):
        raise TypeError(
            f"A rule must be a function, not {rule!r:.80}. "
            "Give anything else by keyword, as in grid='maze' or algorithm='Sarsa'."
        )
    name, signature = get_function_name(rule), get_signature(rule)
    parameter_names = tuple(signature.parameters)

    def score_match(candidate: Algorithm) -> tuple[bool, bool, int]:
        stem = candidate.reference.__name__.removesuffix("_update").removesuffix("_q")
        return (
            name == candidate.reference.__name__,
            set(parameter_names[: len(candidate.parameters)]) == set(candidate.parameters)
            and _can_bind_parameters(signature, candidate),
            len(stem) * (stem in name.lower()),
        )

    best = max(LIBRARY_ALGORITHMS, key=score_match)
    if not any(score_match(best)):
        signatures = dict.fromkeys(
            f"  {_format_call(candidate)}" for candidate in LIBRARY_ALGORITHMS
        )
        raise TypeError(
            f"The playground cannot tell what {name}{signature} is for. "
            "Give it the name or the parameters of one of these:\n" + "\n".join(signatures)
        )
    parameter_names = parameter_names[: len(best.parameters)]
    if not _can_bind_parameters(signature, best) or (
        score_match(best)[1] and parameter_names != best.parameters
    ):
        raise TypeError(
            f"{name}{signature} must take these parameters, in order: {_format_call(best)}."
        )
    return best.reference


def _can_bind_parameters(signature: inspect.Signature, algorithm: Algorithm) -> bool:
    try:
        signature.bind(*algorithm.parameters)
    except TypeError:
        return False
    return True


def _format_call(algorithm: Algorithm) -> str:
    return f"{algorithm.reference.__name__}({', '.join(algorithm.parameters)})"
