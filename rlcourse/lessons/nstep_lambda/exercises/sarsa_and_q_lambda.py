"""Lesson 6: Sarsa(λ) and Watkins's Q(λ), which keep a trace for each state–action pair."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rlcourse.checks.builders import Formula
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.lessons.nstep_lambda.exercises.trace_rule import (
    Stage,
    TraceRule,
    build_accumulating_mistakes,
    build_scaled_error,
    build_standard_mistakes,
    build_trace_cases,
    build_visit_mask,
    get_visited_index,
)
from rlcourse.lessons.td.exercises.transitions import TERMINAL
from rlcourse.traces import rules


def _get_sampled_value(c: Case) -> Any:
    return c.Q[c.s_next, c.a_next]


def _get_max_value(c: Case) -> Any:
    return c.Q[c.s_next].max()


def _is_exploratory(c: Case) -> bool:
    return not c.done and _get_sampled_value(c) < _get_max_value(c)


_SARSA = TraceRule(build_scaled_error(_get_sampled_value))
_WATKINS = TraceRule(build_scaled_error(_get_max_value), should_cut=_is_exploratory)


def _build_pair_mistakes(correct: TraceRule) -> list[Mistake]:
    return [
        correct.build_mistake(
            "keeps a trace per state, not per pair",
            "Only the action that was taken becomes eligible, not the whole row.",
            mark_index=lambda c: c.s,
        ),
        correct.build_mistake(
            "updates only the row of s",
            "Pairs in other states have traces too, and all of them move.",
            increments=lambda c, scaled_error: (
                scaled_error * c.e * build_visit_mask(c).sum(axis=1, keepdims=True)
            ),
        ),
        correct.build_mistake(
            "decays only the traces of s",
            "The traces of every state fade by γλ at every step.",
            decay=lambda c: np.where(
                build_visit_mask(c).any(axis=1, keepdims=True), c.gamma * c.lam, 1
            ),
        ),
        correct.build_mistake(
            "uses the action just taken in the next state too",
            "a belongs to s. The target looks at what can be done from s_next.",
            scaled_error=build_scaled_error(lambda c: c.Q[c.s_next, c.a]),
        ),
    ]


def _generate_watkins_cases(rng: np.random.Generator) -> Iterator[Case]:
    """Yield cases where Q(s′, a′) is 1 above, 1 below or equal to the best other value."""
    for i, c in enumerate(build_trace_cases(rules.watkins_q_update)(rng)):
        row, kind = c.Q[c.s_next], i % 3
        if row.max() < -1000:  # so large that np.isclose would see ties everywhere
            continue
        row[c.a_next] = np.delete(row, c.a_next).max() + (1, -1, 0)[kind]
        choice = ("is the best action", "is exploratory", "ties for best")[kind]
        yield Case(TERMINAL if c.done else f"when a_next {choice}", **c.arguments)


def _build_partial_cut(index: Formula) -> Formula:
    """Build Watkins's rule with a cut that clears only the traces at `index`."""

    def apply_rule(c: Case) -> None:
        is_exploratory = _is_exploratory(c)
        replace(_WATKINS, should_cut=lambda c: False)(c)
        if is_exploratory:
            c.e[index(c)] = 0

    return apply_rule


def _compare_with_old_max(c: Case) -> None:
    best = _get_max_value(c)
    replace(
        _WATKINS,
        should_cut=lambda c: not c.done and _get_sampled_value(c) < best,
        order=(Stage.DECAY, Stage.MARK, Stage.UPDATE, Stage.TEST_CUT, Stage.CUT),
    )(c)


_CUT_ALL_ADVICE = "The whole path so far led to the exploratory action, so every trace becomes 0."
_CUT_LAST_ADVICE = (
    "This step's target is greedy, so earlier pairs may still learn from it. Cut last."
)
_TEST_FIRST_ADVICE = "The agent chose a_next from the old values. Decide before Q moves."
_GREEDY_ADVICE = "Cut only if a_next is worth less than the best action of s_next."

EXERCISES = (
    Exercise(
        is_update_rule=True,
        reference=rules.sarsa_lambda_update,
        cases=build_trace_cases(rules.sarsa_lambda_update),
        changes=("Q", "e"),
        mistakes=[
            *build_standard_mistakes(_SARSA, _get_sampled_value),
            *build_accumulating_mistakes(_SARSA),
            *_build_pair_mistakes(_SARSA),
            _SARSA.build_mistake(
                "bootstraps from the best next action, as Q-learning does",
                "Sarsa uses the action that the agent has chosen, even an exploratory one.",
                scaled_error=build_scaled_error(_get_max_value),
            ),
        ],
        hints=(
            "It is TD(λ), with a state–action pair wherever TD(λ) has a state.",
            "δ = r + γ Q(s′, a′) − Q(s, a), or r − Q(s, a) if done. All traces shrink by γλ, "
            "e(s, a) gains 1, and every entry changes by α δ times its trace.",
            "`e[s, a]` is one entry, and `e[s]` a whole row. `*=` and `+=` change a whole table "
            "in place.",
        ),
    ),
    Exercise(
        is_update_rule=True,
        reference=rules.watkins_q_update,
        cases=_generate_watkins_cases,
        changes=("Q", "e"),
        mistakes=[
            *build_standard_mistakes(_WATKINS, _get_max_value),
            *build_accumulating_mistakes(_WATKINS),
            *_build_pair_mistakes(_WATKINS),
            _WATKINS.build_mistake(
                "bootstraps from a_next, as Sarsa does",
                "The target is greedy. a_next only decides whether the traces are cut.",
                scaled_error=build_scaled_error(_get_sampled_value),
            ),
            _WATKINS.build_mistake(
                "uses the best action's index instead of its value",
                "argmax says which action is best. The target needs how good it is.",
                scaled_error=build_scaled_error(lambda c: c.Q[c.s_next].argmax()),
            ),
            _WATKINS.build_mistake(
                "never cuts the traces",
                "After an exploratory a_next they must all be 0. `e = 0` only rebinds the name.",
                should_cut=lambda c: False,
            ),
            _WATKINS.build_mistake(
                "always cuts the traces", _GREEDY_ADVICE, should_cut=lambda c: not c.done
            ),
            _WATKINS.build_mistake(
                "cuts after greedy actions instead of exploratory ones",
                _GREEDY_ADVICE,
                should_cut=lambda c: not c.done and not _is_exploratory(c),
            ),
            _WATKINS.build_mistake(
                "cuts on an action that ties for best",
                "argmax names only the first of the best actions. Compare values, not indices.",
                should_cut=lambda c: not c.done and c.a_next != c.Q[c.s_next].argmax(),
            ),
            _WATKINS.build_mistake(
                "cuts on the last step of an episode",
                "When done is True there is no next action, so a_next means nothing.",
                should_cut=lambda c: _get_sampled_value(c) < _get_max_value(c),
            ),
            _WATKINS.build_mistake(
                "judges the action just taken instead of a_next",
                _GREEDY_ADVICE,
                should_cut=lambda c: not c.done and c.Q[c.s, c.a] < c.Q[c.s].max(),
            ),
            _WATKINS.build_mistake(
                "cuts the traces before the update",
                _CUT_LAST_ADVICE,
                order=(Stage.TEST_CUT, Stage.CUT, Stage.DECAY, Stage.MARK, Stage.UPDATE),
            ),
            _WATKINS.build_mistake(
                "cuts the traces between marking the visit and updating",
                _CUT_LAST_ADVICE,
                order=(Stage.TEST_CUT, Stage.DECAY, Stage.MARK, Stage.CUT, Stage.UPDATE),
            ),
            _WATKINS.build_mistake(
                "judges a_next by the table after the update",
                _TEST_FIRST_ADVICE,
                order=(Stage.DECAY, Stage.MARK, Stage.UPDATE, Stage.TEST_CUT, Stage.CUT),
            ),
            Mistake(
                "compares a_next's new value with the old best value",
                _TEST_FIRST_ADVICE,
                _compare_with_old_max,
            ),
            Mistake(
                "cuts only the traces of s", _CUT_ALL_ADVICE, _build_partial_cut(lambda c: c.s)
            ),
            Mistake(
                "cuts only the trace of the pair just left",
                _CUT_ALL_ADVICE,
                _build_partial_cut(get_visited_index),
            ),
        ],
        hints=(
            "It is Sarsa(λ) with Q-learning's target, and one more decision: is a_next greedy? "
            "Make that decision first, and act on it last.",
            "a′ is exploratory if the episode goes on and Q(s′, a′) < max Q(s′, ·). Then, after "
            "the usual update, every trace becomes 0.",
            "`Q[s_next].max()` is the best value. `e[:] = 0` clears the array itself.",
        ),
    ),
)
