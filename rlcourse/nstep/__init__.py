"""n-step methods and the λ-return: between TD and Monte Carlo."""

from rlcourse.nstep.learners import offline_lambda_return, sarsa, td
from rlcourse.nstep.loop import n_step_td_loop
from rlcourse.nstep.rules import lambda_returns, n_step_return, n_step_sarsa_update

__all__ = [
    "lambda_returns",
    "n_step_return",
    "n_step_sarsa_update",
    "n_step_td_loop",
    "offline_lambda_return",
    "sarsa",
    "td",
]
