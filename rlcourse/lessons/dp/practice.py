"""Lesson 3: sweeps and improvements, on two states and the end."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from rlcourse.checks.practice.formatting import format_equation, format_list, format_operand
from rlcourse.checks.practice.models import (
    ACTIONS,
    END,
    STATES,
    A,
    B,
    Model,
    describe_policy,
    draw_model,
    draw_policy,
)
from rlcourse.checks.practice.problem import Problem
from rlcourse.checks.practice.sampling import draw_option
from rlcourse.core.arrays import Mask, Table, Vector
from rlcourse.dp import rules
from rlcourse.mdps.rules import greedy_policy, optimality_residual

_VALUE_LABELS, _QUESTION = ["V(A)", "V(B)"], "What are the new V(A) and V(B)?"
_IN_PLACE_CAUSE = "used the new V(A) in the backup of B. With two arrays, both read the old values."


def build_sweep_problem(rng: Generator) -> Problem:
    """Return a problem on a two-array evaluation sweep, drawn from `rng`."""
    model, pi = draw_model(rng), draw_policy(rng)
    new = _sweep_synchronously(model, pi)
    return Problem(
        title="a sweep of policy evaluation",
        question=[
            *model.describe([A, B]),
            describe_policy(pi, [A, B]),
            f"Make one sweep of policy evaluation, with two arrays. {_QUESTION}",
        ],
        asked=_VALUE_LABELS,
        answer=new,
        steps=[
            "Look ahead from each action, and average by the policy. "
            "Both backups read the old values, and the end has the value 0.",
            *model.explain_backup(A, pi, new[A]),
            *model.explain_backup(B, pi, new[B]),
        ],
        slips={
            **model.compute_wrong_answers(lambda m: _sweep_synchronously(m, pi)),
            _IN_PLACE_CAUSE: _sweep_in_place(model, pi),
            "took the best action. Evaluation averages by the policy.": _sweep_optimal_values(
                model
            ),
            "took the actions to be equally likely. Weight them by π.": model.Q[:END].mean(axis=1),
        },
    )


def build_in_place_problem(rng: Generator) -> Problem:
    """Return a problem on an in-place evaluation sweep, drawn from `rng`."""
    model, pi = draw_model(rng), draw_policy(rng)
    while not model.P[B, :, A].any():  # or the order would not matter
        model = draw_model(rng)
    new = _sweep_in_place(model, pi)
    return Problem(
        title="a sweep in place",
        question=[
            *model.describe([A, B]),
            describe_policy(pi, [A, B]),
            f"Make one sweep of policy evaluation in place, first A and then B. {_QUESTION}",
        ],
        asked=_VALUE_LABELS,
        answer=new,
        steps=[
            "Look ahead from each action, and average by the policy. The end has the value 0.",
            *model.explain_backup(A, pi, new[A]),
            "That overwrites V(A) at once, so the backup of B reads the new value.",
            *_replace_value_of_a(model, new).explain_backup(B, pi, new[B]),
        ],
        slips={
            **model.compute_wrong_answers(lambda m: _sweep_in_place(m, pi)),
            "used the old V(A) in the backup of B. In place, it has been overwritten.": (
                _sweep_synchronously(model, pi)
            ),
            "took the actions to be equally likely. Weight them by π.": (
                _sweep_in_place(model, np.full_like(pi, 0.5))
            ),
        },
    )


def build_improvement_problem(rng: Generator) -> Problem:
    """Return a problem on a greedy policy improvement, drawn from `rng`."""
    model, needs_tie = draw_model(rng), rng.random() < 0.6
    while needs_tie and not _find_ties(model).any():
        model = draw_model(rng)
    policy, Q = rng.integers(2, size=3), model.Q

    def compute_answer(m: Model) -> Vector:
        return rules.improve_policy(m.P, m.R, m.legal, policy, m.V, m.gamma)[:END].astype(float)

    new, tied = compute_answer(model), _find_ties(model)
    steps = ["Look ahead from each action. Switch only if the best gains over the current one."]
    for s in (A, B):
        name, current = f"π′({STATES[s]})", Q[s, policy[s]]
        steps += model.explain_action_values(s)
        steps.append(
            format_equation(
                "gain",
                f"{model.format_maximum(s)} − {format_operand(current)}",
                Q[s].max() - current,
            )
        )
        if new[s] == policy[s]:
            reason = "The two tie" if tied[s] else "The other is worse"
            steps.append(f"{reason}, so the current action stays.")
        steps.append(
            format_equation(name, "" if tied[s] else f"argmax({format_list(Q[s])})", new[s])
        )
    return Problem(
        title="a greedy improvement",
        question=[
            *model.describe([A, B]),
            f"The policy goes {ACTIONS[policy[A]]} in A and {ACTIONS[policy[B]]} in B.",
            "Improve it greedily for V, as policy iteration does. "
            "What are the new actions π′(A) and π′(B)? Write 0 for left and 1 for right.",
        ],
        asked=["π′(A)", "π′(B)"],
        answer=new,
        steps=steps,
        slips={  # With only four possible answers, any further slip would match by chance.
            "switched on a tie. The current action stays unless another is better.": (
                np.where(tied, 1 - new, new)
            ),
            "chose by the reward alone. The next state's value counts too.": (
                np.where(tied, new, greedy_policy(model.P, model.R, model.legal, model.V, 0)[:END])
            ),
        },
    )


def build_value_iteration_problem(rng: Generator) -> Problem:
    """Return a problem on a sweep of value iteration, drawn from `rng`."""
    model = draw_model(rng, barred=draw_option(rng, [], [A], [B]))
    new = _sweep_optimal_values(model)
    steps = [
        "Look ahead from each legal action, and take the best. "
        "Both backups read the old values, and the end has the value 0."
    ]
    for s in (A, B):
        steps += [
            *model.explain_action_values(s),
            format_equation(_VALUE_LABELS[s], model.format_maximum(s), new[s]),
        ]
    return Problem(
        title="a sweep of value iteration",
        question=[
            *model.describe([A, B]),
            f"Make one sweep of value iteration, with two arrays. {_QUESTION}",
        ],
        asked=_VALUE_LABELS,
        answer=new,
        steps=steps,
        slips={
            **model.compute_wrong_answers(_sweep_optimal_values),
            _IN_PLACE_CAUSE: [new[A], _sweep_optimal_values(_replace_value_of_a(model, new))[B]],
            "averaged the actions. Value iteration takes the best.": (
                _sweep_synchronously(model, model.legal / model.legal.sum(axis=1, keepdims=True))
            ),
        },
    )


def _sweep_synchronously(m: Model, pi: Table) -> Vector:
    return rules.evaluation_sweep(m.P, m.R, pi, m.V, m.gamma)[:END]


def _sweep_in_place(m: Model, pi: Table) -> Vector:
    V = m.V.copy()
    rules.evaluate_in_place(m.P, m.R, pi, V, m.gamma, theta=np.inf)  # stops after one sweep
    return V[:END]


def _sweep_optimal_values(m: Model) -> Vector:
    """Return V after one sweep of value iteration, which adds the residual to each value."""
    return (m.V + optimality_residual(m.P, m.R, m.legal, m.V, m.gamma))[:END]


def _find_ties(m: Model) -> Mask:
    return np.isclose(m.Q[:END, 0], m.Q[:END, 1])


def _replace_value_of_a(m: Model, new: Vector) -> Model:
    return replace(m, V=np.array([new[A], *m.V[B:]]))


KINDS = {
    "sweep": build_sweep_problem,
    "in_place": build_in_place_problem,
    "improvement": build_improvement_problem,
    "value_iteration": build_value_iteration_problem,
}
