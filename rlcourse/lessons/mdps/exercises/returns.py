"""Lesson 2: the return from every step of an episode."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.core.arrays import Vector
from rlcourse.mc.rules import discounted_returns


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    def draw_rewards(T: int) -> Vector:
        return rng.uniform(-9, 9, T).round(1)

    basic = "with rewards that are floats and γ between 0 and 1"
    yield Case(basic, rewards=np.array([1.0, 2.0, 8.0]), gamma=0.5)
    yield Case("on an episode of one step", rewards=draw_rewards(1), gamma=0.9)
    yield Case("when γ is 1", rewards=draw_rewards(4), gamma=1.0)
    yield Case("when γ is 0", rewards=draw_rewards(4), gamma=0.0)
    # These rewards give the same result if truncated at each step or only at the end.
    yield Case("when the rewards are integers", rewards=np.array([2, -1, 4, 3]), gamma=0.5)
    yield Case("when some rewards are 0", rewards=np.array([0.0, 0.0, 5.0, 0.0]), gamma=0.8)
    yield Case("when a reward repeats", rewards=np.array([-1.0, -1.0, 2.0, -1.0]), gamma=0.7)
    for T in (2, 5, 8, 12):
        yield Case(basic, rewards=draw_rewards(T), gamma=round(rng.uniform(0.3, 0.95), 2))
    yield Case("on a long episode", rewards=draw_rewards(150), gamma=0.99)
    yield Case("when a power of γ is too small for a float", rewards=draw_rewards(150), gamma=0.001)


def _compute_returns(rewards: Any, gamma: float) -> Vector:
    """Return the correct returns by their definition. A mistake must not call the reference."""
    powers = gamma ** np.arange(len(rewards))
    return np.array([rewards[t:] @ powers[: len(rewards) - t] for t in range(len(rewards))])


def _compute_expected(c: Case) -> Vector:
    return _compute_returns(c.rewards, c.gamma)


def _discount_from_start(c: Case) -> Vector:
    return _compute_returns(c.rewards * c.gamma ** np.arange(len(c.rewards)), 1.0)


def _divide_by_discount(c: Case) -> Vector:
    return _discount_from_start(c) / c.gamma ** np.arange(len(c.rewards))


_MISTAKES = (
    Mistake(
        "discounts the first reward too",
        "The reward that comes straight after step t counts in full: the powers of γ start at 0.",
        lambda c: c.gamma * _compute_expected(c),
    ),
    Mistake(
        "starts each return one reward late",
        "rewards[t] is already r_{t+1}, the first reward of R_t.",
        lambda c: np.append(_compute_expected(c)[1:], 0),
    ),
    Mistake(
        "leaves out the last reward",
        "Every return runs to the end of the episode. Look at where your range starts and stops.",
        lambda c: np.append(_compute_returns(c.rewards[:-1], c.gamma), 0),
    ),
    Mistake(
        "never fills in the first return",
        "A range stops before its end value, so one that counts down to 0 misses step 0.",
        lambda c: np.append(0, _compute_expected(c)[1:]),
    ),
    Mistake(
        "runs the recursion forwards",
        "A return sums what comes after a step. R_t needs R_{t+1}, so begin at the end.",
        lambda c: _compute_returns(c.rewards[::-1], c.gamma)[::-1],
    ),
    Mistake(
        "lists the returns from last to first",
        "The numbers are right, but entry 0 must be the return from the first step.",
        lambda c: _compute_expected(c)[::-1],
    ),
    Mistake(
        "discounts from the start of the episode",
        "In R_t the power of γ counts the steps since t, not since step 0.",
        _discount_from_start,
    ),
    Mistake(
        "divides by a power of γ",
        "That is 0/0 when γ is 0. Build each return from the next one, with no division.",
        _divide_by_discount,
    ),
    Mistake(
        "divides by a power of γ that has been rounded to 0",
        "Late in a long episode γ^t is too small for a float. Build each return from the next one.",
        lambda c: _divide_by_discount(c) if c.gamma else c.rewards,
    ),
    Mistake(
        "does not discount",
        "Each reward counts γ times as much as the one before it.",
        lambda c: _compute_returns(c.rewards, 1.0),
    ),
    Mistake(
        "discounts all later rewards just once",
        "A reward that is k steps later has the weight γ^k.",
        lambda c: c.rewards + c.gamma * (_compute_returns(c.rewards, 1.0) - c.rewards),
    ),
    Mistake(
        "looks only one reward ahead",
        "What follows the first reward is the whole of the next return, not the next reward.",
        lambda c: c.rewards + c.gamma * np.append(c.rewards[1:], 0),
    ),
    Mistake(
        "discounts each reward but does not add them up",
        "Entry t is a sum over all the rewards from step t to the end.",
        lambda c: c.rewards * c.gamma ** np.arange(len(c.rewards)),
    ),
    Mistake(
        "adds up the rewards so far",
        "A return looks ahead: it holds the rewards from step t to the end, and no earlier one.",
        lambda c: np.cumsum(c.rewards * c.gamma ** np.arange(len(c.rewards))),
    ),
    Mistake(
        "gives only the return from the first step",
        "Keep the return from every step, one per reward.",
        lambda c: _compute_expected(c)[0],
    ),
    Mistake(
        "adds an entry for the terminal state",
        "That 0 helps the recursion, but the result has one entry per reward.",
        lambda c: np.append(_compute_expected(c), 0),
    ),
    Mistake(
        "stores the returns in an array of integers",
        "An array made like `rewards` has its type, but returns need not be whole: ask for floats.",
        lambda c: _compute_expected(c).astype(c.rewards.dtype),
    ),
)

EXERCISES = (
    Exercise(
        reference=discounted_returns,
        cases=_generate_cases,
        mistakes=_MISTAKES,
        hints=(
            "The last return is just the last reward. Each earlier one follows from the next.",
            "R_t = r_{t+1} + γ R_{t+1}, and the return after the last step is 0.",
            "`np.zeros(n)` makes an array of floats, and `reversed(range(n))` counts down to 0.",
        ),
    ),
)
