"""Eligibility traces."""

from rlcourse.traces.learners import sarsa_lambda, td_lambda, true_online_td, watkins_q
from rlcourse.traces.loop import td_lambda_loop
from rlcourse.traces.rules import (
    replacing_sarsa_lambda_update,
    replacing_td_lambda_update,
    sarsa_lambda_update,
    td_lambda_update,
    true_online_td_update,
    watkins_q_update,
)

__all__ = [
    "replacing_sarsa_lambda_update",
    "replacing_td_lambda_update",
    "sarsa_lambda",
    "sarsa_lambda_update",
    "td_lambda",
    "td_lambda_loop",
    "td_lambda_update",
    "true_online_td",
    "true_online_td_update",
    "watkins_q",
    "watkins_q_update",
]
