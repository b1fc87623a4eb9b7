"""Bandits: problems with one step, where only exploration is hard."""

from rlcourse.bandits.learners import contextual, epsilon_greedy, gradient, greedy, softmax, ucb
from rlcourse.bandits.rules import (
    constant_step_update,
    contextual_update,
    epsilon_greedy_action,
    epsilon_greedy_probs,
    exponential_weights,
    gradient_update,
    sample_average_update,
    softmax_probs,
    ucb_scores,
)

__all__ = [
    "constant_step_update",
    "contextual",
    "contextual_update",
    "epsilon_greedy",
    "epsilon_greedy_action",
    "epsilon_greedy_probs",
    "exponential_weights",
    "gradient",
    "gradient_update",
    "greedy",
    "sample_average_update",
    "softmax",
    "softmax_probs",
    "ucb",
    "ucb_scores",
]
