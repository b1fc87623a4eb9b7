"""Temporal-difference learning."""

from rlcourse.td.batch import batch_mc, batch_td, fit_mc, fit_td
from rlcourse.td.control import double_q, expected_sarsa, q_learning, sarsa
from rlcourse.td.dyna import dyna_q
from rlcourse.td.loop import sarsa_loop
from rlcourse.td.prediction import constant_alpha_mc, td0
from rlcourse.td.rules import (
    constant_alpha_mc_update,
    double_q_update,
    expected_sarsa_update,
    q_learning_update,
    sarsa_update,
    td0_update,
)

__all__ = [
    "batch_mc",
    "batch_td",
    "constant_alpha_mc",
    "constant_alpha_mc_update",
    "double_q",
    "double_q_update",
    "dyna_q",
    "expected_sarsa",
    "expected_sarsa_update",
    "fit_mc",
    "fit_td",
    "q_learning",
    "q_learning_update",
    "sarsa",
    "sarsa_loop",
    "sarsa_update",
    "td0",
    "td0_update",
]
