"""Lesson 2: the recycling robot's model. Only the rewards of possible transitions are checked."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rlcourse.checks.builders import Formula
from rlcourse.checks.cases import Case, format_value
from rlcourse.checks.comparison import IsClose, describe_mismatch, is_close_at_unit_scale
from rlcourse.checks.exercise import Exercise, Fault, Mistake
from rlcourse.checks.probe import Outcome
from rlcourse.core.arrays import Floats
from rlcourse.mdps.robot import ACTIONS, HIGH, LOW, RECHARGE, SEARCH, STATES, WAIT, robot_model

LESSON_PARAMETERS = {
    "stay_high": 0.8,
    "stay_low": 0.4,
    "r_search": 2.0,
    "r_wait": 1.0,
    "r_rescue": -3.0,
}
_P_INDEX, _R_INDEX = range(2)  # in the pair P, R
_RowFormula = Callable[[Case], tuple[float, float]]  # for the next states high and low


class ModelExercise(Exercise):
    """An exercise whose result is the pair P, R. R is ignored where P is 0."""

    def fault(self, cases: Sequence[Case], outcomes: Sequence[Outcome]) -> Fault | None:
        fault = super().fault(cases, outcomes)
        if fault and all(_parse_model(outcome["result"]) for outcome in outcomes):
            swapped = [outcome | {"result": list(outcome["result"])[::-1]} for outcome in outcomes]
            if super().fault(cases, swapped) is None:
                return replace(fault, cause="returns R before P", advice="The order is P, R.")
        return fault

    def result_difference(self, expected: Outcome, actual: Outcome, is_close: IsClose) -> str:
        expected_model, actual_model = (
            _parse_model(expected["result"]),
            _parse_model(actual["result"]),
        )
        if expected_model is None:  # a known mistake that does not return two arrays
            return super().result_difference(expected, actual, is_close)
        if actual_model is None:
            return f"expected the two arrays P and R, got {format_value(actual['result'])}"
        (P, R), (P_actual, R_actual) = expected_model, actual_model
        if P.shape == R.shape == R_actual.shape:
            R_actual = np.where(P == 0, R, R_actual)
        return _describe_difference("P", P, P_actual) or _describe_difference("R", R, R_actual)


def _parse_model(result: Any) -> tuple[Floats, Floats] | None:
    try:
        P, R = (np.array(part, dtype=float) for part in result)
    except TypeError, ValueError:
        return None
    return P, R


def _describe_difference(name: str, expected: Floats, actual: Floats) -> str:
    """Describe the first differing entry and its transition, or return an empty string."""
    difference = describe_mismatch(name, expected.tolist(), actual.tolist())
    if not difference or not expected.shape == actual.shape == (2, 3, 2):
        return difference
    s, a, s_next = np.argwhere(~is_close_at_unit_scale((), expected, actual))[0]
    return f"for {STATES[s]}, {ACTIONS[a]} → {STATES[s_next]}: {difference}"


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    def draw_case(situation: str, **fixed: float) -> Case:
        ranges = (0.55, 0.95), (0.05, 0.35), (3, 9), (0.1, 2.9), (-9, -0.1)
        values = (round(rng.uniform(*limits), 2) for limits in ranges)
        return Case(situation, **dict(zip(LESSON_PARAMETERS, values, strict=True)) | fixed)

    yield Case("with the lesson's numbers", **LESSON_PARAMETERS)
    for _ in range(4):
        yield draw_case("with other numbers")
    yield draw_case("when a search never drains the battery", stay_high=1.0, stay_low=1.0)
    yield draw_case("when a search always drains the battery", stay_high=0.0, stay_low=0.0)


def _build_model(c: Case) -> tuple[Floats, Floats]:
    P = [
        [(c.stay_high, 1 - c.stay_high), (1, 0), (0, 0)],
        [(1 - c.stay_low, c.stay_low), (0, 1), (1, 0)],
    ]
    R = [
        [(c.r_search, c.r_search), (c.r_wait, c.r_wait), (0, 0)],
        [(c.r_rescue, c.r_search), (c.r_wait, c.r_wait), (0, 0)],
    ]
    return np.array(P, dtype=float), np.array(R, dtype=float)


def _replace_row(array_index: int, s: int | slice, a: int, get_row: _RowFormula) -> Formula:
    """Return a builder of the correct model with row [s, a] of array `array_index` replaced."""

    def build_model(c: Case) -> tuple[Floats, Floats]:
        arrays = _build_model(c)
        arrays[array_index][s, a] = get_row(c)
        return arrays

    return build_model


def _transform_model(transform: Callable[[Floats, Floats], Any]) -> Formula:
    return lambda c: transform(*_build_model(c))


_NEXT_STATE_ADVICE = (
    "The last index is the next state: 0 is high and 1 is low, whatever the state was."
)
_AXES_ADVICE = "The order is [state, action, next state], so the shape is (2, 3, 2)."
_DTYPE_ADVICE = (
    "An array that is made from whole numbers cuts off whatever is put in it: ask for floats."
)
_MISTAKES = (
    Mistake(
        "swaps the two outcomes of a search on a high battery",
        f"stay_high is the chance of staying high. {_NEXT_STATE_ADVICE}",
        _replace_row(_P_INDEX, HIGH, SEARCH, lambda c: (1 - c.stay_high, c.stay_high)),
    ),
    Mistake(
        "swaps the two outcomes of a search on a low battery",
        f"stay_low is the chance of staying low. {_NEXT_STATE_ADVICE}",
        _replace_row(_P_INDEX, LOW, SEARCH, lambda c: (c.stay_low, 1 - c.stay_low)),
    ),
    Mistake(
        "uses stay_high on a low battery too",
        "A search on a low battery has its own chance, stay_low.",
        _replace_row(_P_INDEX, LOW, SEARCH, lambda c: (1 - c.stay_high, c.stay_high)),
    ),
    Mistake(
        "leaves the battery low after a rescue",
        "The rescuers recharge the robot, so that outcome leads to high.",
        _replace_row(_P_INDEX, LOW, SEARCH, lambda c: (0, 1)),
    ),
    Mistake(
        "leaves the rescue out of P",
        "A legal action's row sums to 1. If a search does not leave the robot low, where is it?",
        _replace_row(_P_INDEX, LOW, SEARCH, lambda c: (0, c.stay_low)),
    ),
    Mistake(
        "lets the robot recharge on a high battery",
        "Recharging is not in A(high), and an illegal action's row of P is all 0.",
        _replace_row(_P_INDEX, HIGH, RECHARGE, lambda c: (1, 0)),
    ),
    Mistake(
        "leaves the battery low after recharging",
        f"Recharging always leads to high. {_NEXT_STATE_ADVICE}",
        _replace_row(_P_INDEX, LOW, RECHARGE, lambda c: (0, 1)),
    ),
    Mistake(
        "gives recharging no outcome",
        "It pays nothing, but it still leads somewhere: its row of P must sum to 1.",
        _replace_row(_P_INDEX, LOW, RECHARGE, lambda c: (0, 0)),
    ),
    Mistake(
        "gives waiting no outcome",
        "Staying in the same state is a transition too, with probability 1.",
        _replace_row(_P_INDEX, slice(None), WAIT, lambda c: (0, 0)),
    ),
    Mistake(
        "charges the battery by waiting",
        f"Waiting leaves a low battery low. {_NEXT_STATE_ADVICE}",
        _replace_row(_P_INDEX, LOW, WAIT, lambda c: (1, 0)),
    ),
    Mistake(
        "pays r_search for a rescue",
        "The reward depends on the next state: a search that ends in a rescue pays r_rescue.",
        _replace_row(_R_INDEX, LOW, SEARCH, lambda c: (c.r_search, c.r_search)),
    ),
    Mistake(
        "adds r_search to the rescue's reward",
        "A robot that runs flat collects no cans: it gets r_rescue alone.",
        _replace_row(_R_INDEX, LOW, SEARCH, lambda c: (c.r_search + c.r_rescue, c.r_search)),
    ),
    Mistake(
        "changes the sign of r_rescue",
        "r_rescue is the reward itself, and is already negative.",
        _replace_row(_R_INDEX, LOW, SEARCH, lambda c: (-c.r_rescue, c.r_search)),
    ),
    Mistake(
        "pays r_rescue for the wrong outcome",
        "The rescue is the search that goes from low to high. Staying low pays r_search.",
        _replace_row(_R_INDEX, LOW, SEARCH, lambda c: (c.r_search, c.r_rescue)),
    ),
    Mistake(
        "pays nothing for a search that goes from high to low",
        "The robot collects its cans on both outcomes of that search.",
        _replace_row(_R_INDEX, HIGH, SEARCH, lambda c: (c.r_search, 0)),
    ),
    Mistake(
        "takes going from high to low for a rescue",
        "Only a low battery can run flat. From high, both outcomes of a search pay r_search.",
        _replace_row(_R_INDEX, HIGH, SEARCH, lambda c: (c.r_search, c.r_rescue)),
    ),
    Mistake(
        "pays nothing for waiting on a low battery",
        "Waiting pays r_wait in both states. Is the reward under the right next state?",
        _replace_row(_R_INDEX, LOW, WAIT, lambda c: (0, 0)),
    ),
    Mistake(
        "multiplies the rewards by their probabilities",
        "R[s, a, s_next] is the reward given that outcome. The weighting by P comes later.",
        _transform_model(lambda P, R: (P, P * R)),
    ),
    Mistake(
        "averages the rewards over the next state",
        "Keep a reward for each outcome: R has the same shape as P.",
        _transform_model(lambda P, R: (P, np.sum(P * R, axis=2))),
    ),
    Mistake(
        "gives both outcomes of a search their average reward",
        "R[s, a, s_next] is the reward given that outcome. The averaging comes later.",
        _transform_model(lambda P, R: (P, np.sum(P * R, axis=2, keepdims=True) * np.ones(2))),
    ),
    Mistake(
        "stores P in an array of integers",
        _DTYPE_ADVICE,
        _transform_model(lambda P, R: (P.astype(int), R)),
    ),
    Mistake(
        "stores R in an array of integers",
        _DTYPE_ADVICE,
        _transform_model(lambda P, R: (P, R.astype(int))),
    ),
    Mistake(
        "puts the action first",
        _AXES_ADVICE,
        _transform_model(lambda P, R: (P.swapaxes(0, 1), R.swapaxes(0, 1))),
    ),
    Mistake(
        "puts the action last",
        _AXES_ADVICE,
        _transform_model(lambda P, R: (P.swapaxes(1, 2), R.swapaxes(1, 2))),
    ),
    Mistake(
        "swaps the state and the next state",
        _AXES_ADVICE,
        _transform_model(lambda P, R: (P.swapaxes(0, 2), R.swapaxes(0, 2))),
    ),
    Mistake("returns P alone", "Return both arrays, as a pair.", _transform_model(lambda P, R: P)),
    Mistake(
        "has the lesson's numbers typed in",
        "Use the five arguments, so that it works for any robot.",
        lambda c: _build_model(Case(**LESSON_PARAMETERS)),
    ),
)

EXERCISES = (
    ModelExercise(
        reference=robot_model,
        cases=_generate_cases,
        mistakes=_MISTAKES,
        hints=(
            "List every outcome on paper as: state, action, next state, probability, reward. "
            "There are seven.",
            "Each search has two outcomes, with probabilities p and 1 − p. Each other legal "
            "action has one, with probability 1.",
            "Start from two arrays `np.zeros((2, 3, 2))`. `P[s, a] = [x, y]` sets the chances of "
            "high and of low at once.",
        ),
    ),
)
