"""Lesson 5: the one-step update rules."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rlcourse.checks.builders import Formula
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.lessons.td.exercises.transitions import (
    build_bootstrap_mistake,
    build_step_mistakes,
    build_td_mistakes,
    build_transition_cases,
    build_update,
    compute_target,
    describe_transition,
)
from rlcourse.td import rules


def _build_exercise(
    reference: Callable[..., None], table_name: str, mistakes: list[Mistake], *hints: str
) -> Exercise:
    return Exercise(
        is_update_rule=True,
        reference=reference,
        cases=build_transition_cases(reference),
        changes=(table_name,),
        describe=describe_transition,
        mistakes=mistakes,
        hints=hints,
    )


def _update_next_state(c: Case) -> None:
    c.V[c.s_next] += c.alpha * (compute_target(c, lambda c: c.V[c.s_next]) - c.V[c.s])


def _swap_states(c: Case) -> None:
    c.V[c.s_next] += c.alpha * (compute_target(c, lambda c: c.V[c.s]) - c.V[c.s_next])


def _build_row_mistake(next_value: Formula) -> Mistake:
    def update_row(c: Case) -> None:
        c.Q[c.s] += c.alpha * (compute_target(c, next_value) - c.Q[c.s])

    return Mistake(
        "updates every action of s", "Only the action that was taken learns.", update_row
    )


def _get_sampled_value(c: Case) -> Any:
    return c.Q[c.s_next, c.a_next]


def _compute_expected_value(c: Case) -> Any:
    return c.probs_next @ c.Q[c.s_next]


def _get_max_value(c: Case) -> Any:
    return c.Q[c.s_next].max()


def _compute_double_estimate(selector: Any, evaluator: Any, s: int) -> Any:
    return evaluator[s, np.argmax(selector[s])]


def _update_second_table(c: Case) -> None:
    target = compute_target(c, lambda c: _compute_double_estimate(c.Q2, c.Q1, c.s_next))
    c.Q2[c.s, c.a] += c.alpha * (target - c.Q2[c.s, c.a])


def _update_both_tables(c: Case) -> None:
    build_update(
        lambda c: compute_target(c, lambda c: _compute_double_estimate(c.Q1, c.Q2, c.s_next))
    )(c)
    _update_second_table(c)


_SAME_ACTION_MISTAKE = build_bootstrap_mistake(
    "uses the action just taken in the next state too",
    "a belongs to s. The target looks at what can be done from s_next.",
    lambda c: c.Q[c.s_next, c.a],
)
_NEXT_STATE_ADVICE = "The target looks ahead, to the state that the step led to."
_CONDITIONAL_HINT = "`x if condition else y` chooses between two values."

EXERCISES = (
    _build_exercise(
        rules.constant_alpha_mc_update,
        "V",
        list(build_step_mistakes(lambda c: c.G).values()),
        "The return G is one sample of what s is worth. Move the estimate part of the way to it.",
        "The error is G − V(s). The estimate changes by α times the error.",
        "`V[s] += change` alters the array itself, so there is nothing to return.",
    ),
    _build_exercise(
        rules.td0_update,
        "V",
        [
            *build_td_mistakes(lambda c: c.V[c.s_next]).values(),
            build_bootstrap_mistake(
                "bootstraps from s instead of s_next", _NEXT_STATE_ADVICE, lambda c: c.V[c.s]
            ),
            Mistake(
                "writes the change into the next state",
                "The state that was left is the one that learns from the step.",
                _update_next_state,
            ),
            Mistake(
                "swaps s and s_next",
                "s is the state that was left, and it learns from the value of s_next.",
                _swap_states,
            ),
        ],
        "It is the Monte Carlo update with another target. Work the target out first.",
        "The target is r + γ V(s′) while the episode goes on, and r when it has ended.",
        f"{_CONDITIONAL_HINT} Then change `V[s]` as in the Monte Carlo update.",
    ),
    _build_exercise(
        rules.sarsa_update,
        "Q",
        [
            *build_td_mistakes(_get_sampled_value).values(),
            _build_row_mistake(_get_sampled_value),
            _SAME_ACTION_MISTAKE,
            build_bootstrap_mistake(
                "bootstraps from the best next action, as Q-learning does",
                "Sarsa uses the action that the agent has chosen, even an exploratory one.",
                _get_max_value,
            ),
            build_bootstrap_mistake(
                "looks a_next up in the state that was left",
                "a_next was chosen in s_next, so its value is in that row.",
                lambda c: c.Q[c.s, c.a_next],
            ),
        ],
        "It is TD(0), with a state–action pair wherever TD(0) has a state.",
        "The target is r + γ Q(s′, a′) while the episode goes on, and r when it has ended.",
        f"One entry of a table is `Q[row, column]`, with the state as the row. {_CONDITIONAL_HINT}",
    ),
    _build_exercise(
        rules.expected_sarsa_update,
        "Q",
        [
            *build_td_mistakes(_compute_expected_value).values(),
            _build_row_mistake(_compute_expected_value),
            _SAME_ACTION_MISTAKE,
            build_bootstrap_mistake(
                "takes the plain mean of the next action values",
                "The actions are not equally likely: weight each by its probability.",
                lambda c: c.Q[c.s_next].mean(),
            ),
            build_bootstrap_mistake(
                "takes the mean of the weighted values",
                "The probabilities already sum to 1, so add the weighted values up.",
                lambda c: np.mean(c.probs_next * c.Q[c.s_next]),
            ),
            build_bootstrap_mistake(
                "bootstraps from the best next action, as Q-learning does",
                "Average over all the next actions, with the policy's probabilities.",
                _get_max_value,
            ),
            build_bootstrap_mistake(
                "averages the values of s instead of s_next",
                "probs_next is the policy in s_next, so it goes with that row of Q.",
                lambda c: c.probs_next @ c.Q[c.s],
            ),
            build_bootstrap_mistake(
                "keeps only the last term of the sum",
                "Inside a loop, add each term to the total instead of replacing it.",
                lambda c: c.probs_next[-1] * c.Q[c.s_next, -1],
            ),
            build_bootstrap_mistake(
                "weights only the action just taken",
                "The expectation has a term for every action that could come next.",
                lambda c: c.probs_next[c.a] * c.Q[c.s_next, c.a],
            ),
        ],
        "Where Sarsa looks up one next action, average over all of them.",
        "The next state is worth Σ π(s′, a′) Q(s′, a′), and probs_next holds π(s′, ·).",
        "`Q[s_next]` is a vector with a value per action, and `x @ y` sums two vectors' products.",
    ),
    _build_exercise(
        rules.q_learning_update,
        "Q",
        [
            *build_td_mistakes(_get_max_value).values(),
            _build_row_mistake(_get_max_value),
            _SAME_ACTION_MISTAKE,
            build_bootstrap_mistake(
                "uses the best action's index instead of its value",
                "argmax says which action is best. The target needs how good it is.",
                lambda c: np.argmax(c.Q[c.s_next]),
            ),
            build_bootstrap_mistake(
                "takes the maximum in s instead of s_next",
                _NEXT_STATE_ADVICE,
                lambda c: c.Q[c.s].max(),
            ),
            build_bootstrap_mistake(
                "takes the maximum of the whole table",
                "Only the actions of s_next are open to the agent.",
                lambda c: c.Q.max(),
            ),
            build_bootstrap_mistake(
                "takes the maximum over states instead of actions",
                "A state is a row of Q, and its actions lie along that row.",
                lambda c: c.Q[:, c.a].max(),
            ),
            build_bootstrap_mistake(
                "never lets the maximum fall below 0",
                "All the values may be negative, so a running maximum cannot start at 0.",
                lambda c: max(0, _get_max_value(c)),
            ),
            build_bootstrap_mistake(
                "bootstraps from the worst next action",
                "Rewards are to be maximised, even where all are negative.",
                lambda c: c.Q[c.s_next].min(),
            ),
            build_bootstrap_mistake(
                "averages the next action values",
                "Q-learning supposes that the best action will be taken next.",
                lambda c: c.Q[c.s_next].mean(),
            ),
        ],
        "Suppose that the agent will act greedily from s′ on, whatever it really does.",
        "The target is r + γ max Q(s′, ·) while the episode goes on, and r when it has ended.",
        "`Q[s_next]` is a vector. `.max()` gives its largest value, and `.argmax()` its position.",
    ),
    _build_exercise(
        rules.double_q_update,
        "Q1",
        [
            *build_td_mistakes(lambda c: _compute_double_estimate(c.Q1, c.Q2, c.s_next)).values(),
            build_bootstrap_mistake(
                "selects and evaluates in Q1, which is plain Q-learning",
                "Q1 only says which action is best. Ask the other table what it is worth.",
                lambda c: c.Q1[c.s_next].max(),
            ),
            build_bootstrap_mistake(
                "selects and evaluates in Q2",
                "The maximum of any one table is biased. Let Q1 choose the action.",
                lambda c: c.Q2[c.s_next].max(),
            ),
            build_bootstrap_mistake(
                "selects with Q2 and evaluates with Q1",
                "The table that is being updated chooses the action, and the other values it.",
                lambda c: _compute_double_estimate(c.Q2, c.Q1, c.s_next),
            ),
            build_bootstrap_mistake(
                "selects the action in s instead of s_next",
                "Both the choice and its value belong to the next state.",
                lambda c: c.Q2[c.s_next, np.argmax(c.Q1[c.s])],
            ),
            build_bootstrap_mistake(
                "lets Q2 choose among the actions that tie in Q1",
                "That brings the bias back. Take the first of the tied actions.",
                lambda c: c.Q2[c.s_next][c.Q1[c.s_next] == c.Q1[c.s_next].max()].max(),
            ),
            Mistake(
                "updates Q2 instead of Q1",
                "The first table is always the one that learns; the loop swaps them for you.",
                _update_second_table,
            ),
            Mistake(
                "updates both tables",
                "They must learn from different steps to stay independent. Change only Q1.",
                _update_both_tables,
            ),
        ],
        "Split the maximum in two: one table picks the action, and the other gives its value.",
        "With a* the best action in s′ by Q₁, the target is r + γ Q₂(s′, a*), or r at the end.",
        "`np.argmax(vector)` gives the position of the largest value, to index another table with.",
    ),
)
