"""epsilon_greedy_action is checked by frequencies, so a correct answer can fail by chance."""

import numpy as np
from scipy.stats import binom

import rlcourse as rl
from rlcourse.checks.frequencies import is_implausible
from rlcourse.lessons.registry import EXERCISES


def compute_false_positive_rate(n, p):
    counts = np.arange(n + 1)
    return binom.pmf(counts, n, p) @ [is_implausible(k, [p] * n) for k in counts]


def test_correct_answer_fails_with_probability_below_one_in_a_million():
    total = 0.0
    for case in EXERCISES["epsilon_greedy_action"].draw_cases(0):
        probs = rl.bandits.epsilon_greedy_probs(case.q, case.epsilon)
        events = np.round([*probs, probs[case.q == case.q.max()].sum()], 12)
        for p, event_count in zip(*np.unique(events, return_counts=True), strict=True):
            total += event_count * compute_false_positive_rate(case.repeats, float(p))
    assert 0 < 2 * total < 1e-6  # the visible check and the hidden one together
