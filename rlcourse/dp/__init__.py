"""Planning: exact values and optimal policies, from the model."""

from rlcourse.dp.bellman import action_values, bellman_operator, bellman_residual
from rlcourse.dp.design import crossroads, design_route, optimal_routes
from rlcourse.dp.evaluation import Recorder, evaluate, policy_evaluation
from rlcourse.dp.improvement import policy_iteration, solve
from rlcourse.dp.iteration import (
    backward_induction,
    modified_policy_iteration,
    q_value_iteration,
    value_iteration,
)
from rlcourse.dp.rules import (
    evaluate_in_place,
    evaluation_sweep,
    improve_policy,
    iterate_policy,
    iterate_values,
    q_from_v,
    q_iteration_sweep,
)

__all__ = [
    "Recorder",
    "action_values",
    "backward_induction",
    "bellman_operator",
    "bellman_residual",
    "crossroads",
    "design_route",
    "evaluate",
    "evaluate_in_place",
    "evaluation_sweep",
    "improve_policy",
    "iterate_policy",
    "iterate_values",
    "modified_policy_iteration",
    "optimal_routes",
    "policy_evaluation",
    "policy_iteration",
    "q_from_v",
    "q_iteration_sweep",
    "q_value_iteration",
    "solve",
    "value_iteration",
]
