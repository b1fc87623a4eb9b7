"""Lesson 1: estimating an arm, and choosing among arms."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from rlcourse.bandits import rules
from rlcourse.checks.practice.formatting import (
    add_subscript,
    format_equation,
    format_list,
    format_mean_update,
    format_number,
    format_operand,
    format_update,
)
from rlcourse.checks.practice.problem import Problem
from rlcourse.checks.practice.sampling import (
    add_random_tie,
    draw_integers,
    draw_option,
    draw_step_size,
    draw_values,
)
from rlcourse.core.arrays import Vector


def build_sample_average_problem(rng: Generator) -> Problem:
    """Return a problem on two sample-average updates, drawn from `rng`."""
    pull_count, (estimate,), (first, second) = (
        draw_option(rng, 0, 0, 3, 4),
        draw_values(rng, 1),
        draw_integers(rng, 2, -4, 12),
    )

    def apply_both_rewards(k: int) -> float:
        intermediate = rules.sample_average_update(estimate, first, k)
        return rules.sample_average_update(intermediate, second, k + 1)

    k = pull_count + 1
    intermediate, answer = rules.sample_average_update(estimate, first, k), apply_both_rewards(k)
    history = (
        f"An arm has been pulled {pull_count} times, and its sample average is "
        f"{format_number(estimate)}."
        if pull_count
        else f"An arm has never been pulled, and its estimate is a guess, "
        f"{format_number(estimate)}."
    )
    return Problem(
        title="a sample average",
        question=[
            f"{history} It now pays {format_number(first)}, and then {format_number(second)}.",
            "What is its sample average r̂ after these two pulls?",
        ],
        asked=["r̂"],
        answer=answer,
        steps=[
            f"The k-th reward moves the estimate by its error over k. Here k is {k}, then {k + 1}."
            + ("" if pull_count else " So the first reward replaces the guess."),
            format_equation("r̂", format_mean_update(estimate, k, first), intermediate),
            format_equation("r̂", format_mean_update(intermediate, k + 1, second), answer),
        ],
        slips={
            "took the step 1/(k + 1). The k-th reward takes the step 1/k.": apply_both_rewards(
                k + 1
            ),
            "left the new reward out of the count. k includes it.": apply_both_rewards(
                max(pull_count, 1)
            ),
            "forgot the earlier pulls. They count in k too.": apply_both_rewards(1),
            "stopped after the first reward. Each makes an update.": intermediate,
        },
    )


def build_constant_step_problem(rng: Generator) -> Problem:
    """Return a problem on two constant-step updates, drawn from `rng`."""
    (estimate,), (first, second), alpha = (
        draw_values(rng, 1),
        draw_integers(rng, 2, -4, 12),
        draw_step_size(rng),
    )

    def apply_rewards(rewards: Sequence[float], step: float = alpha) -> float:
        result = estimate
        for reward in rewards:
            result = rules.constant_step_update(result, reward, step)
        return result

    intermediate, answer = apply_rewards([first]), apply_rewards([first, second])
    return Problem(
        title="a constant step",
        question=[
            f"An arm's estimate is {format_number(estimate)}, and the step size is α = {alpha}. "
            f"The arm pays {format_number(first)}, and then {format_number(second)}.",
            "What is the estimate r̂ after these two pulls?",
        ],
        asked=["r̂"],
        answer=answer,
        steps=[
            "Each reward moves the latest estimate a fraction α of the way towards it.",
            format_equation("r̂", format_update(estimate, alpha, first), intermediate),
            format_equation("r̂", format_update(intermediate, alpha, second), answer),
        ],
        slips={
            "swapped α and 1 − α. The new reward has weight α.": apply_rewards(
                [first, second], 1 - alpha
            ),
            "swapped the rewards. The newest must weigh most.": apply_rewards([second, first]),
            "measured both errors from the first estimate. The second is from the updated one.": (
                intermediate + apply_rewards([second]) - estimate
            ),
            "stopped after the first reward. Each makes an update.": intermediate,
        },
    )


def build_epsilon_greedy_problem(rng: Generator) -> Problem:
    """Return a problem on ε-greedy probabilities, drawn from `rng`."""
    n, epsilon = draw_option(rng, 4, 5), draw_option(rng, 0.1, 0.2, 0.4, 0.6)
    q = add_random_tie(rng, draw_values(rng, n))
    probs, best, names = (
        rules.epsilon_greedy_probs(q, epsilon),
        q == q.max(),
        _label_probabilities(q),
    )
    m = best.sum()
    shares = [f"{epsilon} / {n}" + (f" + (1 − {epsilon}) / {m}" if b else "") for b in best]
    return Problem(
        title="ε-greedy probabilities",
        question=[
            f"The estimates of arms 0 to {n - 1} are ({format_list(q)}), and ε = {epsilon}.",
            "With what probability does the ε-greedy policy pull each arm?",
        ],
        asked=names,
        answer=probs,
        steps=[
            f"Exploration shares ε among all {n} arms. The highest estimate is "
            f"{format_number(q.max())}, and "
            + (f"the {m} arms that tie for it share 1 − ε." if m > 1 else "its arm gets the rest."),
            *map(format_equation, names, shares, probs, strict=False),
        ],
        slips={
            "gave 1 − ε to only one of the tied arms. They share it equally.": (
                rules.epsilon_greedy_probs(np.eye(n)[q.argmax()], epsilon)
            ),
            "gave all of 1 − ε to each tied arm. The probabilities must sum to 1.": (
                epsilon / n + (1 - epsilon) * best
            ),
            "explored only among the other arms. Exploration includes the greedy ones.": (
                np.where(best, (1 - epsilon) / m, epsilon / (n - m))
            ),
            "swapped ε and 1 − ε. The chance of exploring is ε.": (
                rules.epsilon_greedy_probs(q, 1 - epsilon)
            ),
            "favoured the lowest estimate. A greedy arm has the highest.": (
                rules.epsilon_greedy_probs(-q, epsilon)
            ),
        },
    )


def build_softmax_problem(rng: Generator) -> Problem:
    """Return a problem on softmax probabilities, drawn from `rng`."""
    tau, gaps = (
        draw_option(rng, 0.5, 2.0, 5.0, 10.0),
        add_random_tie(rng, -rng.permutation(4)[:3].astype(float)),
    )
    q = draw_option(rng, 3, 8, -2, 1000) + tau * gaps
    probs, names = rules.softmax_probs(q, tau), _label_probabilities(q)
    weights = probs / probs.max()
    rounded_weights = weights.round(3)
    powers = [
        f"exp(({format_number(x)} − {format_operand(q.max())}) / {format_number(tau)})" for x in q
    ]
    return Problem(
        title="softmax probabilities",
        question=[
            f"The estimates of arms 0 to 2 are ({format_list(q)}), and τ = {format_number(tau)}.",
            "With what probability does softmax pull each arm? Two decimals are enough. "
            "You may use e^(−1) ≈ 0.368, e^(−2) ≈ 0.135 and e^(−3) ≈ 0.05.",
        ],
        asked=names,
        answer=probs,
        exact=False,
        steps=[
            "Subtract the highest estimate, which leaves π unchanged, and divide by τ. "
            "The exponentials are the weights w, and each arm gets its share of their total.",
            *(format_equation(add_subscript("w", a), powers[a], weights[a]) for a in range(3)),
            format_equation(
                "total", " + ".join(map(format_number, rounded_weights)), rounded_weights.sum()
            ),
            *map(
                format_equation,
                names,
                (
                    f"{format_number(w)} / {format_number(rounded_weights.sum())}"
                    for w in rounded_weights
                ),
                probs,
                strict=False,
            ),
        ],
        slips={
            "left τ out. It divides each estimate, inside the exponential.": (
                rules.softmax_probs(q, 1.0)
            ),
            "multiplied by τ. It divides each estimate.": rules.softmax_probs(q, 1 / tau),
            "did not divide by the total. The probabilities must sum to 1.": weights,
            "lost a minus sign. The highest estimate gets the most.": rules.softmax_probs(-q, tau),
        },
    )


def _label_probabilities(q: Vector) -> list[str]:
    return [f"π({a})" for a in range(len(q))]


KINDS = {
    "sample_average": build_sample_average_problem,
    "constant_step": build_constant_step_problem,
    "epsilon_greedy": build_epsilon_greedy_problem,
    "softmax": build_softmax_problem,
}
