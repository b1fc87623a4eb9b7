"""Lesson 6: TD(λ) with accumulating, replacing and dutch traces."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from rlcourse.checks.builders import Formula, override_arguments
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.lessons.nstep_lambda.exercises.trace_rule import (
    TraceRule,
    build_accumulating_mistakes,
    build_scaled_error,
    build_standard_mistakes,
    build_trace_cases,
    build_trace_mistakes,
    build_visit_mask,
)
from rlcourse.traces import rules


def _get_next_value(c: Case) -> Any:
    return c.V[c.s_next]


def _build_corrected_increments(gain: Formula, loss: Formula) -> Callable[[Case, float], Any]:
    """Build true online increments: add `gain` to δ, and subtract α `loss` from V(s) alone."""
    return lambda c, scaled_error: (
        (scaled_error + c.alpha * gain(c)) * c.e - c.alpha * loss(c) * build_visit_mask(c)
    )


def _compute_drift(c: Case) -> Any:
    return c.V[c.s] - c.v_old


_TD = TraceRule(build_scaled_error(_get_next_value))
_REPLACING = replace(_TD, mark=lambda c, trace: 1.0)
_TRUE_ONLINE = replace(
    _TD,
    mark=lambda c, trace: (1 - c.alpha) * trace + 1,
    increments=_build_corrected_increments(_compute_drift, _compute_drift),
)


_CORRECTION_ADVICE = "After all the states have moved, V(s) gives α Δ back."
_IN_PLACE_HINT = "`e *= x` and `V += x * e` change whole arrays in place, with no loop."

EXERCISES = (
    Exercise(
        is_update_rule=True,
        reference=rules.td_lambda_update,
        cases=build_trace_cases(rules.td_lambda_update),
        changes=("V", "e"),
        mistakes=[
            *build_standard_mistakes(_TD, _get_next_value),
            *build_accumulating_mistakes(_TD),
        ],
        hints=(
            "Find TD(0)'s error first. Then bring the traces up to date, and let every state "
            "learn from that one error.",
            "δ = r + γ V(s′) − V(s), or r − V(s) if done. All traces shrink by γλ, e(s) gains 1, "
            "and each V(x) changes by α δ e(x).",
            _IN_PLACE_HINT,
        ),
    ),
    Exercise(
        is_update_rule=True,
        reference=rules.replacing_td_lambda_update,
        cases=build_trace_cases(rules.replacing_td_lambda_update, max_trace=1.0),
        changes=("V", "e"),
        mistakes=[
            *build_standard_mistakes(_REPLACING, _get_next_value),
            _REPLACING.build_mistake(
                "uses an accumulating trace",
                "A visit sets the trace to 1, whatever it was.",
                mark=_TD.mark,
            ),
            _REPLACING.build_mistake(
                "wipes the other traces",
                "Only the trace of s is replaced. The others fade by γλ as before.",
                decay=lambda c: 0,
            ),
        ],
        hints=(
            "It differs from TD(λ) in one line: the one that marks the visit.",
            "All traces shrink by γλ, e(s) becomes exactly 1, and each V(x) changes by α δ e(x).",
            f"`=` replaces an entry where `+=` adds to it. {_IN_PLACE_HINT}",
        ),
    ),
    Exercise(
        is_update_rule=True,
        reference=rules.true_online_td_update,
        cases=build_trace_cases(rules.true_online_td_update),
        changes=("V", "e"),
        mistakes=[
            *build_trace_mistakes(_TRUE_ONLINE, _get_next_value),
            _TRUE_ONLINE.build_mistake(
                "uses an accumulating trace",
                "The dutch trace keeps only the share 1 − α of e(s) before it adds 1.",
                mark=_TD.mark,
            ),
            _TRUE_ONLINE.build_mistake(
                "uses a replacing trace",
                "The dutch trace keeps the share 1 − α of e(s), and then adds 1.",
                mark=_REPLACING.mark,
            ),
            _TRUE_ONLINE.build_mistake(
                "shrinks the new visit by 1 − α too",
                "Check the brackets: only what the trace held before is scaled.",
                mark=lambda c, trace: (1 - c.alpha) * (trace + 1),
            ),
            _TRUE_ONLINE.build_mistake(
                "drops both correction terms",
                "How far V(s) has moved from v_old enters twice: beside δ, and for s alone.",
                increments=_TD.increments,
            ),
            _TRUE_ONLINE.build_mistake(
                "drops the last correction, to V(s) alone",
                _CORRECTION_ADVICE,
                increments=_build_corrected_increments(_compute_drift, lambda c: 0),
            ),
            _TRUE_ONLINE.build_mistake(
                "does not add the correction to δ",
                "The traces pass δ + Δ back, not δ alone.",
                increments=_build_corrected_increments(lambda c: 0, _compute_drift),
            ),
            Mistake(
                "takes a v_old of 0 to mean that there is none",
                "0 is a value like any other. Δ is always V(s) minus v_old.",
                override_arguments(_TRUE_ONLINE, v_old=lambda c: c.v_old or c.V[c.s]),
            ),
            _TRUE_ONLINE.build_mistake(
                "has Δ the wrong way round",
                "Δ is the present V(s) minus the old one.",
                increments=_build_corrected_increments(
                    lambda c: -_compute_drift(c), lambda c: -_compute_drift(c)
                ),
            ),
            _TRUE_ONLINE.build_mistake(
                "adds the last correction instead of subtracting it",
                _CORRECTION_ADVICE,
                increments=_build_corrected_increments(
                    _compute_drift, lambda c: -_compute_drift(c)
                ),
            ),
            _TRUE_ONLINE.build_mistake(
                "applies the last correction to every state",
                "Only V(s) gives α Δ back.",
                increments=lambda c, scaled_error: (
                    (scaled_error + c.alpha * _compute_drift(c)) * c.e - c.alpha * _compute_drift(c)
                ),
            ),
            _TRUE_ONLINE.build_mistake(
                "works Δ out again after V has moved",
                "Find Δ once, before anything changes, and use that number both times.",
                increments=_build_corrected_increments(
                    _compute_drift,
                    lambda c: (
                        _compute_drift(c)
                        + (_TD.scaled_error(c) + c.alpha * _compute_drift(c)) * c.e[c.s]
                    ),
                ),
            ),
        ],
        hints=(
            "Start from TD(λ). Work out both δ and Δ before anything changes.",
            "After the decay, e(s) ← (1 − α) e(s) + 1. Every state moves by α (δ + Δ) times its "
            "trace, and then V(s) alone falls by α Δ.",
            f"{_IN_PLACE_HINT} `V[s] -= x` changes a single entry.",
        ),
    ),
)
