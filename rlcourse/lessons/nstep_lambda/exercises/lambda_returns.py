"""Lesson 6: the λ-return."""

from collections.abc import Callable, Iterator

import numpy as np

from rlcourse.checks.builders import Formula, override_arguments
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.core.arrays import Vector
from rlcourse.lessons.nstep_lambda.exercises.episodes import draw_episode, draw_table
from rlcourse.nstep import rules


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    def draw_case(is_small: bool, T: int, lam: float, gamma: float) -> Case:
        S = 5 if is_small else T + 2  # so that V[t + 1], a common mistake, raises no error
        states, rewards = draw_episode(rng, is_small, S, T)
        situation = f"when lam is {lam:g}" if lam in (0, 1) else "when lam is between 0 and 1"
        V = draw_table(rng, is_small, S)
        return Case(situation, rewards=rewards, states=states, V=V, lam=lam, gamma=gamma)

    for T, lam in [(2, 0.25), (1, 0.25), (3, 0.25), (2, 0.0), (2, 1.0), (3, 0.5)]:
        yield draw_case(True, T, lam, 0.5)
    for T in (4, 5, 7, 10):
        for lam in (0.0, 1.0, *rng.uniform(0.1, 0.95, 2)):
            yield draw_case(False, T, lam, rng.uniform(0.5, 0.99))
    yield draw_case(False, 6, 0.7, 0.0)
    yield draw_case(False, 25, 0.95, 1.0)


def _build_weighted_sum(
    weight: Callable[[float, int], float] = lambda lam, n: (1 - lam) * lam ** (n - 1),
    last_weight: Callable[[Case, int], float] = lambda c, n: c.lam ** (n - 1),
) -> Formula:
    """Build a sum of n-step returns. The complete return has `last_weight`, the others `weight`."""

    def compute_returns(c: Case) -> Vector:
        T = len(c.rewards)
        result = np.zeros(T)
        for t in range(T):
            reward_sums = np.cumsum(c.gamma ** np.arange(T - t) * c.rewards[t:])
            for n in range(1, T - t):
                target = reward_sums[n - 1] + c.gamma**n * c.V[c.states[t + n]]
                result[t] += weight(c.lam, n) * target
            result[t] += last_weight(c, T - t) * reward_sums[-1]
        return result

    return compute_returns


def _normalize_weights(c: Case) -> Vector:
    """With λ = 1 every weight is 0, and so the result is NaN."""
    truncated_sums = _build_weighted_sum(last_weight=lambda c, n: (1 - c.lam) * c.lam ** (n - 1))(c)
    return truncated_sums / (1 - c.lam ** np.arange(len(truncated_sums), 0, -1))


def _build_recursion(
    step: Callable[[Case, float, float, float], float] = (
        lambda c, r, v, G: r + c.gamma * ((1 - c.lam) * v + c.lam * G)
    ),
    value: Callable[[Case, int], float] = lambda c, t: c.V[c.states[t + 1]],
    last_return: Formula = lambda c: c.rewards[-1],
) -> Formula:
    """Build the recursion. `step` combines a reward, the `value` of s′ and the next λ-return."""

    def compute_returns(c: Case) -> Vector:
        result = np.full(len(c.rewards), float(last_return(c)))
        for t in reversed(range(len(result) - 1)):
            result[t] = step(c, c.rewards[t], value(c, t), result[t + 1])
        return result

    return compute_returns


def _call_reference(c: Case) -> Vector:
    return rules.lambda_returns(**c.arguments)


def _skip_first_step(c: Case) -> Vector:
    result = _call_reference(c)
    result[: min(1, len(result) - 1)] = 0
    return result


def _iterate_forwards(c: Case) -> Vector:
    """Iterate from t = 0, when only the last λ-return has been computed."""
    result = _build_recursion(lambda c, r, v, G: r + c.gamma * (1 - c.lam) * v)(c)
    return np.append(result[:-2], _call_reference(c)[-2:])


_TERMINAL_ADVICE = (
    "The last step's λ-return is its reward alone, whatever V holds for the last state."
)
_TAIL_ADVICE = "The weights must sum to 1: the complete return gets all that the others leave."
_BRACKETS_ADVICE = "Check the brackets: all that comes after the first reward is discounted by γ."

_MISTAKES = [
    Mistake(
        "loses the weight of the tail",
        f"{_TAIL_ADVICE} So its weight has no factor 1 − λ.",
        _build_weighted_sum(last_weight=lambda c, n: (1 - c.lam) * c.lam ** (n - 1)),
    ),
    Mistake(
        "leaves the complete return out",
        _TAIL_ADVICE,
        _build_weighted_sum(last_weight=lambda c, n: 0.0),
    ),
    Mistake(
        "rescales the weights instead of giving the tail to the last",
        _TAIL_ADVICE,
        _normalize_weights,
    ),
    Mistake(
        "has one λ too many in the complete return's weight",
        f"{_TAIL_ADVICE} With one step to go, that is everything.",
        _build_weighted_sum(last_weight=lambda c, n: c.lam**n),
    ),
    Mistake(
        "counts the complete return twice",
        "The return that reaches the end is the complete one, so end the sum before it.",
        _build_weighted_sum(last_weight=lambda c, n: (2 - c.lam) * c.lam ** (n - 1)),
    ),
    Mistake(
        "gives the complete return the same weight at every t",
        "Its power of λ depends on how many steps are left after t.",
        _build_weighted_sum(last_weight=lambda c, n: c.lam ** (len(c.rewards) - 1)),
    ),
    Mistake(
        "has one λ too many in the n-step returns' weights",
        "The weight of the one-step return is just 1 − λ.",
        _build_weighted_sum(lambda lam, n: (1 - lam) * lam**n),
    ),
    Mistake(
        "leaves the factor 1 − λ out of the weights",
        "Without it the weights sum to more than 1.",
        _build_weighted_sum(lambda lam, n: lam ** (n - 1)),
    ),
    Mistake(
        "swaps λ and 1 − λ",
        "With λ = 0 it should give TD(0)'s targets, and with λ = 1 the complete returns.",
        override_arguments(_call_reference, lam=lambda c: 1 - c.lam),
    ),
    Mistake(
        "swaps lam and gamma",
        "γ discounts the future, and λ shares it out. Check the order of the parameters.",
        override_arguments(_call_reference, lam=lambda c: c.gamma, gamma=lambda c: c.lam),
    ),
    Mistake(
        "does not discount",
        "All that comes after the first reward is worth γ times as much.",
        override_arguments(_call_reference, gamma=lambda _: 1.0),
    ),
    Mistake(
        "does not discount the next λ-return",
        _BRACKETS_ADVICE,
        _build_recursion(lambda c, r, v, G: r + c.gamma * (1 - c.lam) * v + c.lam * G),
    ),
    Mistake(
        "does not discount the next state's value",
        _BRACKETS_ADVICE,
        _build_recursion(lambda c, r, v, G: r + (1 - c.lam) * v + c.gamma * c.lam * G),
    ),
    Mistake(
        "gives the next state's value its full weight",
        "The estimate and the next λ-return share a weight of 1 between them.",
        _build_recursion(lambda c, r, v, G: r + c.gamma * (v + c.lam * G)),
    ),
    Mistake(
        "never bootstraps",
        "The share 1 − λ of the future is taken from the table.",
        _build_recursion(value=lambda c, t: 0.0),
    ),
    Mistake(
        "reads the next λ-return before it is known",
        "Each λ-return is built from the one after it, so begin with the last step.",
        _build_recursion(lambda c, r, v, G: r + c.gamma * (1 - c.lam) * v),
    ),
    Mistake(
        "goes through the episode forwards",
        "Each λ-return is built from the one after it, so count down from the end.",
        _iterate_forwards,
    ),
    Mistake(
        "never fills in the first step's λ-return",
        "range leaves out the number that it stops at, also when it counts down.",
        _skip_first_step,
    ),
    Mistake(
        "bootstraps from the state that was left",
        "rewards[t] is earned on the way to states[t + 1], and that state's value follows it.",
        _build_recursion(value=lambda c, t: c.V[c.states[t]]),
    ),
    Mistake(
        "looks V up by time instead of by state",
        "V has an entry per state. Ask states where the agent was at that time.",
        _build_recursion(value=lambda c, t: c.V[t + 1]),
    ),
    Mistake(
        "bootstraps from the terminal state",
        _TERMINAL_ADVICE,
        _build_recursion(
            last_return=lambda c: c.rewards[-1] + c.gamma * (1 - c.lam) * c.V[c.states[-1]]
        ),
    ),
    Mistake(
        "starts the recursion from the terminal state's entry in V",
        _TERMINAL_ADVICE,
        _build_recursion(last_return=lambda c: c.rewards[-1] + c.gamma * c.V[c.states[-1]]),
    ),
    Mistake("drops the last reward", _TERMINAL_ADVICE, _build_recursion(last_return=lambda c: 0.0)),
    Mistake(
        "lists the returns from last to first",
        "They are worked out backwards, but entry t of the result belongs to step t.",
        lambda c: _call_reference(c)[::-1],
    ),
    Mistake(
        "returns only the first step's λ-return",
        "Keep the λ-return of every step, in an array as long as rewards.",
        lambda c: _call_reference(c)[0],
    ),
    Mistake(
        "gives the terminal state a λ-return too",
        "There is one λ-return per reward, which is one fewer than there are states.",
        lambda c: np.append(_call_reference(c), 0.0),
    ),
]

EXERCISES = (
    Exercise(
        reference=rules.lambda_returns,
        cases=_generate_cases,
        mistakes=_MISTAKES,
        hints=(
            "Work backwards. The last step's λ-return needs nothing but its reward, and each "
            "earlier one is built from the one after it.",
            "After r_{t+1}, the future is a blend: the share 1 − λ of V(s_{t+1}), and the share λ "
            "of the λ-return at t + 1. Discount the whole blend by γ.",
            "`np.zeros(len(rewards))` makes room for the results, and `range(k, -1, -1)` counts "
            "down from k to 0.",
        ),
    ),
)
