"""Lesson 2: returns, and the Bellman equations in one state."""

import numpy as np
from numpy.random import Generator

from rlcourse.checks.practice.episodes import explain_returns
from rlcourse.checks.practice.formatting import (
    add_subscript,
    format_equation,
    format_number,
    format_operand,
)
from rlcourse.checks.practice.models import (
    ACTIONS,
    A,
    Model,
    describe_policy,
    draw_model,
    draw_policy,
)
from rlcourse.checks.practice.problem import Problem
from rlcourse.checks.practice.sampling import draw_discount, draw_integers, draw_option
from rlcourse.dp.rules import evaluation_sweep
from rlcourse.mc.rules import discounted_returns
from rlcourse.mdps.rules import optimality_residual

_LOOK_AHEAD_TEXT = "An outcome is worth its reward plus γ V(s′), and the end has the value 0."


def build_return_problem(rng: Generator) -> Problem:
    """Return a problem on a discounted return, drawn from `rng`."""
    t, gamma = draw_option(rng, 0, 1, 2), draw_discount(rng)
    rewards = draw_integers(rng, t + draw_option(rng, 3, 4))
    returns, name = discounted_returns(rewards, gamma), add_subscript("R", t)
    reward_text = ", ".join(
        f"{add_subscript('r', k + 1)} = {format_number(r)}" for k, r in enumerate(rewards)
    )
    return Problem(
        title="a return",
        question=[
            f"An episode pays {reward_text}, and then it is over. "
            f"The discount rate is γ = {gamma}.",
            f"What is the return {name}?",
        ],
        asked=[name],
        answer=returns[t],
        steps=explain_returns(rewards, gamma, t),
        slips={
            "discounted the first reward too. It counts in full.": gamma * returns[t],
            "discounted from the start of the episode. The powers of γ count from time t.": (
                gamma**t * returns[t]
            ),
            f"began a reward too early. {name} starts with {add_subscript('r', t + 1)}.": (
                returns[max(t - 1, 0)]
            ),
            f"began a reward too late. {name} starts with {add_subscript('r', t + 1)}.": returns[
                t + 1
            ],
            "did not discount. Each further step brings a factor γ.": rewards[t:].sum(),
            "dropped the last reward. The step into the end pays too.": (
                discounted_returns(rewards[:-1], gamma)[t]
            ),
            "ran the recursion forwards. The last reward is discounted most.": (
                discounted_returns(rewards[t:][::-1], gamma)[0]
            ),
        },
    )


def build_look_ahead_problem(rng: Generator) -> Problem:
    """Return a problem on one action value, drawn from `rng`."""
    model = draw_model(rng)
    a = int(np.count_nonzero(model.P[A], axis=1).argmax())  # the action with two outcomes
    name = f"Q(A, {ACTIONS[a]})"
    return Problem(
        title="one step of look-ahead",
        question=[*model.describe([A]), f"Look one step ahead from V. What is {name}?"],
        asked=[name],
        answer=model.Q[A, a],
        steps=[f"{_LOOK_AHEAD_TEXT} Weight each by its probability.", model.look_ahead(A, a)],
        slips=model.compute_wrong_answers(lambda m: m.Q[A, a]),
    )


def build_backup_problem(rng: Generator) -> Problem:
    """Return a problem on a Bellman backup, drawn from `rng`."""
    model, pi = draw_model(rng), draw_policy(rng)

    def compute_answer(m: Model) -> float:
        return evaluation_sweep(m.P, m.R, pi, m.V, m.gamma)[A]

    return Problem(
        title="a Bellman backup",
        question=[
            *model.describe([A]),
            describe_policy(pi, [A]),
            "Put V into the right-hand side of the Bellman equation for V^π. "
            "What does it give for V(A)?",
        ],
        asked=["V(A)"],
        answer=compute_answer(model),
        steps=[
            f"{_LOOK_AHEAD_TEXT} Average the outcomes by the model, "
            "and then the actions by the policy.",
            *model.explain_backup(A, pi, compute_answer(model)),
        ],
        slips={
            **model.compute_wrong_answers(compute_answer),
            "took the best action. V^π averages the actions by the policy.": model.Q[A].max(),
            "took the actions to be equally likely. Weight them by π.": model.Q[A].mean(),
        },
    )


def build_residual_problem(rng: Generator) -> Problem:
    """Return a problem on an optimality residual, drawn from `rng`."""
    model = draw_model(rng, barred=draw_option(rng, [], [A]))

    def compute_answer(m: Model) -> float:
        return optimality_residual(m.P, m.R, m.legal, m.V, m.gamma)[A]

    answer = compute_answer(model)
    return Problem(
        title="an optimality residual",
        question=[
            *model.describe([A]),
            "What is the residual of the Bellman optimality equation in A, with its sign?",
        ],
        asked=["residual"],
        answer=answer,
        steps=[
            f"{_LOOK_AHEAD_TEXT} The residual is the best action's look-ahead, minus V(A).",
            *model.explain_action_values(A),
            format_equation(
                "residual", f"{model.format_maximum(A)} − {format_operand(model.V[A])}", answer
            ),
        ],
        slips={
            **model.compute_wrong_answers(compute_answer),
            "subtracted the wrong way round. It is the look-ahead minus V(A).": -answer,
            "did not subtract V(A). The residual is the gap between the sides.": model.Q[A].max(),
        },
    )


KINDS = {
    "return": build_return_problem,
    "look_ahead": build_look_ahead_problem,
    "backup": build_backup_problem,
    "residual": build_residual_problem,
}
