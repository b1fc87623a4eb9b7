"""Practice problems of lesson 6: n-step returns, λ-returns and eligibility traces."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from rlcourse.checks.practice.display import Block, build_table
from rlcourse.checks.practice.episodes import STATES, describe_episode
from rlcourse.checks.practice.formatting import (
    add_subscript,
    format_equation,
    format_number,
    format_operand,
    format_target,
    format_weighted_sum,
)
from rlcourse.checks.practice.problem import Problem
from rlcourse.checks.practice.sampling import draw_integers, draw_option, draw_values
from rlcourse.core.arrays import Indices, Vector
from rlcourse.nstep import rules
from rlcourse.td.rules import td0_update
from rlcourse.traces.rules import replacing_td_lambda_update, td_lambda_update

_TERMINAL_CAUSE = "bootstrapped from the terminal state. It is worth 0, whatever the table holds."


def draw_n_step_problem(rng: Generator) -> Problem:
    """Draw from `rng` a problem that asks for an n-step return."""
    rewards, states, V, statement = _draw_episode(rng, T := 4)
    t, n, gamma = (
        draw_option(rng, 0, 0, 1, 1, 2),
        draw_option(rng, 2, 2, 3),
        draw_option(rng, 0.5, 0.5, 0.9),
    )

    def solve(t: int = t, n: int = n, gamma: float = gamma, V: Vector = V) -> float:
        return rules.n_step_return(rewards, states, V, t, n, gamma)

    end, name = min(t + n, T), f"{add_subscript('R', t)}⁽{'²³'[n - 2]}⁾"
    terms = [*rewards[t:end], *([V[states[end]]] if end < T else [])]
    return Problem(
        title="an n-step return",
        question=[
            *statement,
            f"With γ = {gamma}, what is the {n}-step return {name}, from {STATES[states[t]]} "
            f"at time {t}?",
        ],
        asked=[name],
        answer=solve(),
        steps=[
            f"Take {n} rewards, from {add_subscript('r', t + 1)} on, and then the estimate of "
            f"{STATES[states[end]]}, the state reached. Each term has one more factor γ."
            if end < T
            else f"The episode ends within {n} steps, so nothing is left to guess. Take the "
            f"rewards from {add_subscript('r', t + 1)} on, each with one more factor γ.",
            format_equation(
                name, format_weighted_sum(gamma ** np.arange(len(terms)), terms), solve()
            ),
        ],
        slips={
            _TERMINAL_CAUSE: rules.n_step_return(
                *_extend_episode(rewards, states), V, t, end - t, gamma
            ),
            "left out the estimate. It stands in for the rewards after the n-th.": solve(V=0 * V),
            "discounted the estimate once too little. After n rewards it gets γⁿ.": (
                solve(V=V / gamma)
            ),
            "took one step too few. There are n rewards before the estimate.": solve(n=n - 1),
            "took one step too many. There are n rewards before the estimate.": solve(n=n + 1),
            f"began at the start of the episode. The first reward is "
            f"{add_subscript('r', t + 1)}.": (solve(t=0)),
            "did not discount. Each further step brings a factor γ.": solve(gamma=1),
        },
    )


def draw_lambda_problem(rng: Generator) -> Problem:
    """Draw from `rng` a problem that asks for a λ-return."""
    rewards, states, V, statement = _draw_episode(rng, 3)
    lam, gamma = draw_option(rng, 0.2, 0.25, 0.5, 0.75, 0.8), draw_option(rng, 0.5, 0.5, 1.0)

    def solve(lam: float = lam, gamma: float = gamma) -> Vector:
        return rules.lambda_returns(rewards, states, V, lam, gamma)

    returns, names = solve(), [f"{add_subscript('R', t)}^λ" for t in range(3)]
    steps = [
        "Work backwards. The last λ-return is just the last reward. After each earlier reward, "
        "the share 1 − λ stops at the next state's estimate, and the share λ goes on.",
        format_equation(names[2], "", returns[2]),
    ]
    for t in (1, 0):
        blend = format_weighted_sum([1 - lam, lam], [V[states[t + 1]], returns[t + 1]])
        steps.append(
            format_equation(
                names[t],
                f"{format_number(rewards[t])} + {format_number(gamma)} × ({blend})",
                returns[t],
            )
        )
    n_step_returns = [rules.n_step_return(rewards, states, V, 0, n, gamma) for n in (1, 2, 3)]
    return Problem(
        title="a λ-return",
        question=[
            *statement,
            f"With γ = {format_number(gamma)} and λ = {lam}, what is the λ-return "
            f"{names[0]} from the start?",
        ],
        asked=names[:1],
        answer=returns[0],
        steps=steps,
        slips={
            _TERMINAL_CAUSE: rules.lambda_returns(
                rewards + np.array([0, 0, gamma * V[states[-1]]]), states, V, lam, gamma
            )[0],
            "swapped λ and 1 − λ. The share λ goes on.": solve(lam=1 - lam)[0],
            "did not discount. γ multiplies all that follows a reward.": solve(gamma=1)[0],
            "lost the weight of the tail. The complete return gets all the weight that is left.": (
                returns[0] - lam**3 * n_step_returns[2]
            ),
            "took a plain mean of the n-step returns. Their weights fade by λ.": np.mean(
                n_step_returns
            ),
        },
    )


def draw_trace_problem(rng: Generator, replacing: bool) -> Problem:
    """Draw from `rng` one TD(λ) step, with replacing traces if `replacing`, else accumulating."""
    V, e = draw_values(rng, 3), rng.permutation([draw_option(rng, 0.4, 0.5, 0.8), 1.0, 0.0])
    done = rng.random() < 0.3
    s_next = int(e.argmin() if done else rng.integers(3))  # a terminal state can have no trace
    s = (s_next + draw_option(rng, 1, 2)) % 3
    (r,), alpha = draw_integers(rng, 1), draw_option(rng, 0.1, 0.5, 0.5)
    gamma, lam = draw_option(rng, (0.5, 0.5), (0.5, 0.8), (1.0, 0.5), (0.5, 1.0))
    rule, other_rule = td_lambda_update, replacing_td_lambda_update
    if replacing:
        rule, other_rule = other_rule, rule

    def apply_rule(
        rule: Callable[..., None] = rule, e: Vector = e, done: bool = done
    ) -> tuple[Vector, Vector]:
        new, traces = V.copy(), e.copy()
        rule(new, traces, s, r, s_next, done, alpha, gamma, lam)
        return new, traces

    (new, traces), targets = apply_rule(), V.copy()
    td0_update(targets, s, r, s_next, done, 1.0, gamma)
    delta, target = (
        targets[s] - V[s],
        format_number(r) if done else format_target(r, gamma, V[s_next]),
    )
    decay_terms = [f"{format_number(gamma)} × {format_number(lam)} × {format_number(x)}" for x in e]
    decay_terms[s] = "" if replacing else f"{decay_terms[s]} + 1"
    update_terms = [
        f"{format_number(V[x])} + {alpha} × {format_operand(delta)} × {format_number(traces[x])}"
        for x in range(3)
    ]
    kind, names = "replacing" if replacing else "accumulating", [f"V({x})" for x in "ABC"]
    visit = "sets its state's trace to 1" if replacing else "adds 1 to its state's trace"
    return Problem(
        title=f"TD(λ) with {kind} traces",
        question=[
            "Part of the way through an episode, these are the values and the traces.",
            build_table(["state", "V", "e"], ([STATES[x], V[x], e[x]] for x in range(3))),
            f"The agent steps from {STATES[s]} to {STATES[s_next]}, and gets the reward "
            f"{format_number(r)}. "
            + (f"{STATES[s_next]} is terminal." if done else "The episode goes on."),
            f"With α = {alpha}, γ = {format_number(gamma)}, λ = {format_number(lam)} and "
            f"{kind} traces, "
            "what are V(A), V(B) and V(C) after this step?",
        ],
        asked=names,
        answer=new,
        steps=[
            "First the TD error." + (" The episode ends, so the target is just r." if done else ""),
            format_equation("δ", f"{target} − {format_operand(V[s])}", delta),
            f"Every trace decays by γλ, and then the visit {visit}.",
            *map(format_equation, (f"e({x})" for x in "ABC"), decay_terms, traces, strict=False),
            "Every value moves by α δ times its trace.",
            *map(format_equation, names, update_terms, new, strict=False),
        ],
        slips={
            _TERMINAL_CAUSE: apply_rule(done=False)[0],
            f"used the other kind of trace. Here a visit {visit}.": apply_rule(other_rule)[0],
            "did not decay the traces. They shrink by γλ first.": apply_rule(e=e / (gamma * lam))[
                0
            ],
            "decayed the traces by λ alone. The factor is γλ.": apply_rule(e=e / gamma)[0],
            "decayed the traces after marking the visit. The decay comes first.": (
                V + alpha * delta * gamma * lam * apply_rule(e=e / (gamma * lam))[1]
            ),
            "moved only the state that was left. Every state with a trace learns.": (
                np.where(np.arange(3) == s, new, V)
            ),
        },
    )


def _draw_episode(rng: Generator, T: int) -> tuple[Vector, Indices, Vector, list[Block]]:
    """Draw T steps among the first T states, ending in state T, whose entry in V is not 0."""
    rewards, V, states = (
        draw_integers(rng, T),
        draw_values(rng, T + 1),
        np.append(rng.permutation(T), T),
    )
    statement: list[Block] = [
        f"{describe_episode(states[:-1], rewards, STATES[T])} {STATES[T]} is terminal. "
        "The table holds these estimates.",
        build_table(["state", *STATES[: T + 1]], [["V", *V]]),
    ]
    return rewards, states, V, statement


def _extend_episode(rewards: Vector, states: Indices) -> tuple[Vector, Indices]:
    """Append a step, so that a rule bootstraps from the terminal state's entry in V."""
    return np.append(rewards, 0.0), np.append(states, states[-1])


KINDS: dict[str, Callable[[Generator], Problem]] = {
    "n_step_return": draw_n_step_problem,
    "lambda_return": draw_lambda_problem,
    "accumulating_trace": functools.partial(draw_trace_problem, replacing=False),
    "replacing_trace": functools.partial(draw_trace_problem, replacing=True),
}
