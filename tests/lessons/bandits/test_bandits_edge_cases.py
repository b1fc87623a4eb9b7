"""Answers to lesson 1 that are incorrect only in an edge case."""

import random

import numpy as np
import pytest
from answers.bandits import (
    compute_probs_indexed,
    compute_softmax_scaled_first,
    compute_ucb_where,
    select_action_by_shuffling,
)

from rlcourse.checks import probe
from rlcourse.checks.verdict import judge_attempt
from rlcourse.lessons.registry import EXERCISES


def compute_probs_with_tie_margin(q, epsilon):
    return compute_probs_indexed(1.0 * (q > q.max() - 1e-3), epsilon)


def break_ties_with_noise(q, epsilon, rng):
    return select_action_by_shuffling(q + 1e-3 * rng.random(len(q)), epsilon, rng)


def round_epsilon_to_tenths(q, epsilon, rng):
    return select_action_by_shuffling(q, float(rng.integers(10) < 10 * epsilon), rng)


def use_new_generator(q, epsilon, rng):
    return select_action_by_shuffling(q, epsilon, np.random.default_rng())


def break_ties_without_rng(q, epsilon, rng):
    best = np.flatnonzero(q == q.max()).tolist()
    return rng.integers(len(q)) if rng.random() < epsilon else random.choice(best)


def add_constant_to_tau(q, tau):
    return compute_softmax_scaled_first(q, tau + 1e-8)


def use_greedy_for_small_tau(q, tau):
    return compute_probs_indexed(q, 0) if tau < 0.01 else compute_softmax_scaled_first(q, tau)


def mark_zero_estimates_untried(q, counts, t, c):
    return compute_ucb_where(q, counts * (q != 0), t, c)


@pytest.mark.parametrize(
    ("name", "answer", "expected_message"),
    [
        ("epsilon_greedy_probs", compute_probs_with_tie_margin, "close to the best"),
        ("epsilon_greedy_action", break_ties_with_noise, "1.9999"),
        ("epsilon_greedy_action", round_epsilon_to_tenths, "when epsilon is tiny"),
        ("epsilon_greedy_action", use_new_generator, "other than rng"),
        ("epsilon_greedy_action", break_ties_without_rng, "other than rng"),
        ("softmax_probs", add_constant_to_tau, "when τ is tiny"),
        ("softmax_probs", use_greedy_for_small_tau, "when τ is tiny"),
        ("ucb_scores", mark_zero_estimates_untried, "estimate of 0"),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_answer_with_an_edge_case_error_fails(name, answer, expected_message, seed):
    exercise = EXERCISES[name]
    cases = exercise.draw_cases(seed)
    result = judge_attempt(exercise, cases, probe.run_attempt(answer, exercise.reference, cases))
    assert result.status == "failed"
    assert expected_message in result.message
