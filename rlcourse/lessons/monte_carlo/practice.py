"""Practice problems of lesson 4: averaging returns, and importance sampling."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from rlcourse.checks.practice.display import build_table
from rlcourse.checks.practice.episodes import STATES, describe_episode, explain_returns
from rlcourse.checks.practice.formatting import (
    add_subscript,
    format_equation,
    format_mean_update,
    format_number,
    format_weighted_sum,
)
from rlcourse.checks.practice.problem import Problem
from rlcourse.checks.practice.sampling import draw_integers, draw_option, draw_values
from rlcourse.core.arrays import Vector
from rlcourse.mc import rules

_PATHS = ([0, 1, 0], [0, 0, 1], [1, 0, 1], [0, 1, 0, 1], [1, 0, 0, 1], [0, 1, 1, 0], [1, 0, 1, 1])


def draw_visit_problem(rng: Generator, every_visit: bool) -> Problem:
    """Draw from `rng` an every-visit problem if `every_visit`, else a first-visit problem."""
    states, gamma = np.array(draw_option(rng, *_PATHS)), draw_option(rng, 0.5, 0.5, 1.0)
    rewards, V = 2 * draw_integers(rng, len(states), -2, 4), draw_values(rng, 2)
    N = rng.permutation(4)[:2].astype(float)
    returns = rules.discounted_returns(rewards, gamma)
    rule, other_rule = rules.first_visit_update, rules.every_visit_update
    if every_visit:
        rule, other_rule = other_rule, rule

    def solve(rule: Callable[..., None] = rule, N: Vector = N, gamma: float = gamma) -> Vector:
        new = V.copy()
        rule(new, N.copy(), states, rewards, gamma)
        return new

    steps, estimates, counts = explain_returns(rewards, gamma), V.copy(), N.copy()
    for t, s in enumerate(states):
        if not every_visit and s in states[:t]:
            steps.append(f"At time {t}, {STATES[s]} has been visited before, so nothing changes.")
            continue
        old = estimates[s]
        rule(estimates, counts, states[t : t + 1], returns[t : t + 1], gamma)
        steps += [
            f"At time {t}, {STATES[s]} gets {add_subscript('R', t)}, and its count becomes "
            f"{format_number(counts[s])}.",
            format_equation(
                f"V({STATES[s]})", format_mean_update(old, counts[s], returns[t]), estimates[s]
            ),
        ]
    method = "every-visit" if every_visit else "first-visit"
    return Problem(
        title=f"{method} Monte Carlo",
        question=[
            "Each estimate V is the mean of N earlier returns, or a mere guess if N is 0.",
            build_table(["state", "V", "N"], ([STATES[s], V[s], N[s]] for s in range(2))),
            f"{describe_episode(states, rewards)} The discount rate is γ = {format_number(gamma)}.",
            f"What are V(A) and V(B) after {method} Monte Carlo has learned from it?",
        ],
        asked=["V(A)", "V(B)"],
        answer=solve(),
        steps=steps,
        slips={
            "skipped the repeated visits. Here each one brings a return."
            if every_visit
            else "learned from a repeated visit. Only a state's first in the episode counts.": (
                solve(other_rule)
            ),
            "averaged single rewards. A return runs to the end of the episode.": solve(gamma=0),
            "did not discount. Each further step brings a factor γ.": solve(gamma=1),
            "forgot the earlier returns. The old estimate stands for N of them.": solve(N=0 * N),
            "divided by one more than the count. The k-th return takes the step 1/k.": (
                solve(N=N + 1)
            ),
        },
    )


def draw_ratio_problem(rng: Generator) -> Problem:
    """Draw from `rng` a problem that asks for one episode's importance ratio."""
    states, actions = np.array(draw_option(rng, *_PATHS[:3])), rng.integers(2, size=3)
    left = rng.choice([0, 0.2, 0.4, 0.5, 0.6, 0.8, 1], 2), rng.choice([0.2, 0.25, 0.5, 0.8], 2)
    target, behaviour = (np.column_stack([p, 1 - p]) for p in left)
    is_action_value = rng.random() < 0.5
    first, action_names = int(is_action_value), [("left", "right")[a] for a in actions]

    def compute_ratio(start: int, stop: int = 3) -> float:
        return rules.importance_ratio(states[start:stop], actions[start:stop], target, behaviour)

    taken = [f"{move} in {STATES[s]}" for s, move in zip(states, action_names, strict=True)]
    probabilities = zip(
        target[states, actions][first:], behaviour[states, actions][first:], strict=True
    )
    answer, start = compute_ratio(first), STATES[states[0]]
    estimated = f"Q^π({start}, {action_names[0]})" if is_action_value else f"V^π({start})"
    explanation = (
        "Q takes the first action as given, so the product starts at the second."
        if is_action_value
        else "For V every action counts, the first included."
    )
    return Problem(
        title="an importance ratio",
        question=[
            "The target policy is π, and the behaviour policy is b.",
            build_table(
                ["state", "π(left)", "π(right)", "b(left)", "b(right)"],
                ([STATES[s], *target[s], *behaviour[s]] for s in range(2)),
            ),
            f"Following b, the agent goes {', then '.join(taken)}, and the episode ends.",
            f"What ratio ρ does the return from the start get, in an estimate of {estimated}?",
        ],
        asked=["ρ"],
        answer=answer,
        steps=[
            f"Multiply π / b over the actions taken. {explanation}",
            format_equation(
                "ρ",
                " × ".join(f"({format_number(p)} / {format_number(b)})" for p, b in probabilities),
                answer,
            ),
            *([] if answer else ["The target would never have done this, so it has no weight."]),
        ],
        slips={
            f"{'included' if is_action_value else 'left out'} the first action. {explanation}": (
                compute_ratio(1 - first)
            ),
            "had the ratio upside down. The target goes on top.": answer and 1 / answer,
            "added the steps' ratios. They multiply, as probabilities do.": (
                sum(compute_ratio(t, t + 1) for t in range(first, 3))
            ),
            "skipped an action that the target never takes. Its factor is 0.": (
                np.prod([compute_ratio(t, t + 1) or 1 for t in range(first, 3)])
            ),
        },
    )


def draw_estimate_problem(rng: Generator) -> Problem:
    """Draw from `rng` a problem that asks for a weighted importance-sampling estimate."""
    n = draw_option(rng, 4, 5)
    returns, ratios = draw_integers(rng, n, -4, 10), rng.choice(np.array([0, 0, 0.5, 1, 2, 4]), n)
    ratios[rng.integers(n)] = draw_option(rng, 2, 4)
    answer, total = rules.weighted_estimate(returns, ratios), ratios.sum()
    return Problem(
        title="a weighted estimate",
        question=[
            "A behaviour policy has played these episodes from one state.",
            build_table(
                ["episode", "return R", "ratio ρ"], np.c_[1 : n + 1, returns, ratios].tolist()
            ),
            "What is the weighted importance-sampling estimate of the state's value?",
        ],
        asked=["estimate"],
        answer=answer,
        steps=[
            "Weight each return by its ratio, and divide by the total of the ratios.",
            format_equation("Σ ρ R", format_weighted_sum(ratios, returns), answer * total),
            format_equation("Σ ρ", " + ".join(map(format_number, ratios)), total),
            format_equation(
                "estimate", f"{format_number(answer * total)} / {format_number(total)}", answer
            ),
        ],
        slips={
            "divided by the number of episodes. That is the ordinary estimate.": (
                rules.ordinary_estimate(returns, ratios)
            ),
            "divided by the number of ratios above 0. Divide by their total.": (
                rules.ordinary_estimate(returns[ratios > 0], ratios[ratios > 0])
            ),
            "ignored the ratios. A plain mean estimates the behaviour's value.": returns.mean(),
            "did not divide. The weights must sum to 1.": answer * total,
        },
    )


KINDS: dict[str, Callable[[Generator], Problem]] = {
    "first_visit": functools.partial(draw_visit_problem, every_visit=False),
    "every_visit": functools.partial(draw_visit_problem, every_visit=True),
    "importance_ratio": draw_ratio_problem,
    "weighted_estimate": draw_estimate_problem,
}
