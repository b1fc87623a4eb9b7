"""Monte Carlo methods: learn from the returns of whole episodes."""

from rlcourse.mc.off_policy import importance_sampling, off_policy_control, sample_returns
from rlcourse.mc.on_policy import (
    epsilon_soft,
    every_visit,
    exploring_starts,
    first_visit,
    q_prediction,
)
from rlcourse.mc.rules import (
    discounted_returns,
    every_visit_q_update,
    every_visit_update,
    first_visit_q_update,
    first_visit_update,
    importance_ratio,
    off_policy_control_update,
    ordinary_estimate,
    ordinary_sampling_update,
    weighted_estimate,
    weighted_sampling_update,
)

__all__ = [
    "discounted_returns",
    "epsilon_soft",
    "every_visit",
    "every_visit_q_update",
    "every_visit_update",
    "exploring_starts",
    "first_visit",
    "first_visit_q_update",
    "first_visit_update",
    "importance_ratio",
    "importance_sampling",
    "off_policy_control",
    "off_policy_control_update",
    "ordinary_estimate",
    "ordinary_sampling_update",
    "q_prediction",
    "sample_returns",
    "weighted_estimate",
    "weighted_sampling_update",
]
