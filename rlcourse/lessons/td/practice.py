"""Practice problems of lesson 5: one update for a transition from state A to state B."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from rlcourse.bandits.rules import epsilon_greedy_probs
from rlcourse.checks.practice.display import Block, build_table
from rlcourse.checks.practice.formatting import (
    format_equation,
    format_list,
    format_number,
    format_target,
    format_update,
    format_weighted_sum,
)
from rlcourse.checks.practice.problem import Problem
from rlcourse.checks.practice.sampling import (
    add_random_tie,
    draw_discount,
    draw_integers,
    draw_option,
    draw_step_size,
    draw_values,
)
from rlcourse.core.arrays import Floats
from rlcourse.td import rules

ACTIONS = ("north", "east", "south", "west")
A, B = range(2)


@dataclass(frozen=True)
class Transition:
    Q: Floats  # TD(0) takes column a as its V
    a: int
    r: float
    a_next: int
    done: bool
    alpha: float
    gamma: float
    epsilon: float

    @property
    def probs_next(self) -> Floats:
        return epsilon_greedy_probs(self.Q[B], self.epsilon)


Rule = Callable[[Transition], float]  # gives the updated entry


def _apply_td0(x: Transition) -> float:
    V = x.Q[:, x.a].copy()
    rules.td0_update(V, A, x.r, B, x.done, x.alpha, x.gamma)
    return V[A]


def _apply_sarsa(x: Transition) -> float:
    Q = x.Q.copy()
    rules.sarsa_update(Q, A, x.a, x.r, B, x.a_next, x.done, x.alpha, x.gamma)
    return Q[A, x.a]


def _apply_expected_sarsa(x: Transition) -> float:
    Q = x.Q.copy()
    rules.expected_sarsa_update(Q, A, x.a, x.r, B, x.probs_next, x.done, x.alpha, x.gamma)
    return Q[A, x.a]


def _apply_q_learning(x: Transition) -> float:
    Q = x.Q.copy()
    rules.q_learning_update(Q, A, x.a, x.r, B, x.done, x.alpha, x.gamma)
    return Q[A, x.a]


def draw_td0_problem(rng: Generator) -> Problem:
    """Draw from `rng` a problem that asks for one TD(0) update."""
    x = _draw_transition(rng)
    statement = [
        f"The table holds V(A) = {format_number(x.Q[A, x.a])} and V(B) = "
        f"{format_number(x.Q[B, x.a])}.",
        f"The agent steps from A to B, and gets the reward {format_number(x.r)}. "
        + ("B is terminal." if x.done else "The episode goes on."),
    ]
    target_steps = ["The target is the reward plus γ times the next state's estimate."]
    return _build_problem("TD(0)", _apply_td0, x, "V(A)", statement, target_steps, {})


def draw_sarsa_problem(rng: Generator) -> Problem:
    """Draw from `rng` a problem that asks for one Sarsa update."""
    x = _draw_transition(rng)
    target_steps = [f"Sarsa's target uses the action really chosen in B, {ACTIONS[x.a_next]}."]
    slips = {
        "used the best action in B, as Q-learning does. Sarsa uses the one chosen.": (
            _apply_q_learning(x)
        ),
        "averaged over the actions in B. Sarsa uses the one chosen.": _apply_expected_sarsa(x),
        "used the first action again in B. The target needs the next one.": _apply_td0(x),
    }
    return _build_control_problem("Sarsa", _apply_sarsa, x, target_steps, slips)


def draw_expected_sarsa_problem(rng: Generator) -> Problem:
    """Draw from `rng` a problem that asks for one Expected Sarsa update."""
    x = _draw_transition(rng)
    greedy = x.Q[B] == x.Q[B].max()
    share, tie_count = f"{x.epsilon} / 4", greedy.sum()
    target_steps = [
        "The target averages the values in B by the policy, whichever action was chosen."
        + (" Two actions tie for best, and share 1 − ε." if tie_count > 1 else ""),
        format_equation(
            "π(greedy)", f"{share} + (1 − {x.epsilon}) / {tie_count}", x.probs_next.max()
        ),
        format_equation("π(other)", share, x.probs_next.min()),
        format_equation(
            "Σ π Q",
            format_weighted_sum(x.probs_next, x.Q[B]),
            _compute_next_value(_apply_expected_sarsa, x),
        ),
    ]
    slips = {
        "used the action chosen in B, as Sarsa does. Average over them all.": _apply_sarsa(x),
        "used the best action in B, as Q-learning does. Average over them all.": _apply_q_learning(
            x
        ),
        "took a plain mean of the values in B. Weight them by the policy.": (
            _apply_expected_sarsa(replace(x, epsilon=1.0))
        ),
        "explored only among the other actions. Exploration includes the greedy ones.": (
            _apply_expected_sarsa(replace(x, epsilon=x.epsilon * 4 / (4 - tie_count)))
        ),
    }
    return _build_control_problem("Expected Sarsa", _apply_expected_sarsa, x, target_steps, slips)


def draw_q_learning_problem(rng: Generator) -> Problem:
    """Draw from `rng` a problem that asks for one Q-learning update."""
    x = _draw_transition(rng)
    target_steps = [
        "Q-learning's target uses the best action in B, whichever was chosen.",
        format_equation(
            "max Q", f"max({format_list(x.Q[B])})", _compute_next_value(_apply_q_learning, x)
        ),
    ]
    slips = {
        "used the action chosen in B, as Sarsa does. Q-learning uses the best.": _apply_sarsa(x),
        "averaged over the actions in B. Q-learning uses the best.": _apply_expected_sarsa(x),
        "took the lowest value in B. Among negative values, the best is the nearest to 0.": (
            _apply_sarsa(replace(x, a_next=int(np.abs(x.Q[B]).argmax())))
            if x.Q[B].max() < 0
            else _apply_q_learning(x)
        ),
        "took the maximum in A. The target looks ahead, to B.": (
            _apply_q_learning(replace(x, Q=x.Q[[A, A]]))
        ),
    }
    return _build_control_problem("Q-learning", _apply_q_learning, x, target_steps, slips)


def _draw_transition(rng: Generator) -> Transition:
    Q = draw_values(rng, 8).reshape(2, 4)
    Q[B] = add_random_tie(rng, Q[B])
    a, a_next = rng.permutation(4)[:2]
    r, done, epsilon = draw_integers(rng, 1)[0], rng.random() < 0.3, draw_option(rng, 0.2, 0.4)
    return Transition(Q, a, r, a_next, done, draw_step_size(rng), draw_discount(rng), epsilon)


def _compute_next_value(rule: Rule, x: Transition) -> float:
    """Return the value that `rule` assigns to B: its target with r = 0 and γ = 1."""
    return rule(replace(x, alpha=1.0, gamma=1.0, r=0.0))


def _build_control_problem(
    method: str, rule: Rule, x: Transition, target_steps: list[str], slips: Mapping[str, ArrayLike]
) -> Problem:
    statement: list[Block] = [
        f"An agent acts ε-greedily on this table, with ε = {x.epsilon}.",
        build_table(["Q", *ACTIONS], [["A", *x.Q[A]], ["B", *x.Q[B]]]),
        f"It goes {ACTIONS[x.a]} from A, gets the reward {format_number(x.r)} and arrives in B. "
        + ("B is terminal." if x.done else f"There it chooses to go {ACTIONS[x.a_next]}."),
    ]
    return _build_problem(method, rule, x, f"Q(A, {ACTIONS[x.a]})", statement, target_steps, slips)


def _build_problem(
    method: str,
    rule: Rule,
    x: Transition,
    entry: str,
    statement: Sequence[Block],
    target_steps: list[str],
    slips: Mapping[str, ArrayLike],
) -> Problem:
    old, target, answer = x.Q[A, x.a], rule(replace(x, alpha=1.0)), rule(x)
    if x.done:
        target_steps = [
            "B is terminal, so the target is just the reward, whatever the table holds."
        ]
    arithmetic = "" if x.done else format_target(x.r, x.gamma, _compute_next_value(rule, x))
    return Problem(
        title=f"one {method} update",
        question=[
            *statement,
            f"With α = {x.alpha} and γ = {x.gamma}, what is {entry} after the {method} update?",
        ],
        asked=[entry],
        answer=answer,
        steps=[
            *target_steps,
            format_equation("target", arithmetic, target),
            "Move the estimate a fraction α of the way to the target.",
            format_equation(entry, format_update(old, x.alpha, target), answer),
        ],
        slips={
            **slips,
            "bootstrapped from the terminal state. When the episode ends, the target is just r.": (
                rule(replace(x, done=False))
            ),
            "left out the value of B. The episode goes on.": rule(replace(x, done=True)),
            "did not discount. γ multiplies the value of B.": rule(replace(x, gamma=1.0)),
            "discounted the reward too. It comes at once.": rule(replace(x, r=x.gamma * x.r)),
            "stopped at the target. The estimate moves only a fraction α of the way.": target,
            "gave only the change. Add it to the old estimate.": answer - old,
            "did not subtract the old estimate. The error is the target minus the estimate.": (
                answer + x.alpha * old
            ),
        },
    )


KINDS = {
    "td0": draw_td0_problem,
    "sarsa": draw_sarsa_problem,
    "expected_sarsa": draw_expected_sarsa_problem,
    "q_learning": draw_q_learning_problem,
}
