"""Lesson 3: sweeping until convergence.

The number of sweeps is not checked. One more backup must change no value by more than θ, which the
test Δ < θ and every stricter test guarantee.
"""

import functools
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto
from typing import Any

import numpy as np

from rlcourse.checks.cases import Case, Fresh, format_value
from rlcourse.checks.comparison import is_same_value
from rlcourse.checks.contracts import ContractExercise, describe_shape_error
from rlcourse.checks.probe import Outcome
from rlcourse.checks.watchers import Tolerance
from rlcourse.dp import rules
from rlcourse.lessons.dp.exercises.cases import (
    DenseModel,
    Situation,
    build_absorbing_model,
    build_restricted_model,
    build_two_state_model,
    describe_case,
    draw_episodic_model,
    draw_model,
)
from rlcourse.lessons.dp.exercises.loop_mistakes import (
    EVALUATION_LOOP,
    EVALUATION_MISTAKES,
    ITERATION_LOOP,
    ITERATION_MISTAKES,
    SweepLoop,
    SweepOrder,
)

MIN_RESIDUAL_RATIO = 1e-6  # a loop that uses θ stops before the residual is this fraction of θ


def _generate_models(rng: np.random.Generator) -> Iterator[tuple[str, DenseModel, float, float]]:
    """Yield (situation, model, γ, θ). No Δ equals θ, so `<` and `<=` stop at the same sweep."""
    yield Situation.ORDINARY, build_two_state_model(), 0.5, 0.3
    yield Situation.NEGATIVE_VALUES, build_two_state_model((-8, -4)), 0.5, 0.3
    yield Situation.EPISODIC, build_two_state_model((-2, -4)).make_terminal(1), 1.0, 0.01
    yield Situation.ILLEGAL_ACTIONS, build_restricted_model(), 0.5, 0.3
    for situation, mean in [
        (Situation.ORDINARY, 5),
        (Situation.NEGATIVE_VALUES, -5),
        (Situation.ILLEGAL_ACTIONS, -5),
    ]:
        model = draw_model(rng, 4, 3, mean, has_illegal=situation is Situation.ILLEGAL_ACTIONS)
        yield situation, model, rng.uniform(0.5, 0.8), 0.01
    yield Situation.EPISODIC, draw_episodic_model(rng, 5, 2, -5), 1.0, 0.001
    yield Situation.OPPOSITE_CHANGES, build_absorbing_model(), 0.5, 0.3
    yield Situation.LARGE_COSTS, build_restricted_model(1e4), 0.5, 0.3
    yield Situation.LARGE_THETA, draw_model(rng, 3, 2, 20), 0.9, 2.5
    # One state loops to itself, and all others terminate in one step.
    for mean, slow_state, terminal_state in [(5, 3, 6), (-5, 6, 0)]:
        P, R, legal = draw_model(rng, 7, 2, mean)
        P[:], P[slow_state] = np.eye(7)[terminal_state], np.eye(7)[slow_state]
        model = DenseModel(P, R, legal).make_terminal(terminal_state)
        yield Situation.UNEVEN_CONVERGENCE, model, 0.8, 0.02
    yield Situation.TINY_THETA, draw_model(rng, 3, 2, 5), 0.5, 1e-8
    slow_model = DenseModel(
        np.ones((1, 2, 1)), rng.uniform(1, 1.2, (1, 2, 1)), np.ones((1, 2), dtype=bool)
    )
    yield "when over a thousand sweeps are needed", slow_model, 0.99, 3e-5


def _build_instrumented_theta(theta: float) -> Fresh:
    return Fresh(functools.partial(Tolerance, theta))


def _generate_evaluation_cases(rng: np.random.Generator) -> Iterator[Case]:
    for situation, (P, R, legal), gamma, theta in _generate_models(rng):
        if situation in (Situation.ILLEGAL_ACTIONS, Situation.LARGE_COSTS):
            continue
        pi = legal * (1.0 if len(P) == 2 else rng.uniform(0.1, 1, legal.shape))
        V = np.array([2.0, 6.0]) if len(P) == 2 else rng.uniform(-1, 1, len(P))
        V[~R.any(axis=(1, 2))] = 0
        if situation is Situation.OPPOSITE_CHANGES:
            V[:] = 0  # the changes cancel, and the states with value 0 are not terminal
        pi /= pi.sum(axis=1, keepdims=True)
        yield Case(
            situation, P=P, R=R, pi=pi, V=V, gamma=gamma, theta=_build_instrumented_theta(theta)
        )


def _generate_iteration_cases(rng: np.random.Generator) -> Iterator[Case]:
    for situation, model, gamma, theta in _generate_models(rng):
        yield Case(
            situation, **model._asdict(), gamma=gamma, theta=_build_instrumented_theta(theta)
        )


def _get_values(c: Case, outcome: Outcome) -> Any:
    return outcome["after"].get("V") if "V" in c.arguments else outcome["result"]


def _describe_convergence_error(
    reference_loop: SweepLoop, name: str, c: Case, outcome: Outcome
) -> str:
    theta_log, theta = outcome["after"]["theta"], float(c.theta.make())
    if theta_log["endless"]:
        return (
            "It would never have stopped: what it compares with theta does not shrink, and was "
            f"{format_value(theta_log['last'])} when the check ended the loop."
        )
    if error := describe_shape_error(name, _get_values(c, outcome), (len(c.P),)):
        return error
    V = np.array(_get_values(c, outcome), dtype=float)
    next_V = replace(reference_loop, order=SweepOrder.SYNCHRONOUS).sweep(c, V)
    s = int(np.argmax(abs(next_V - V)))
    if not abs(next_V - V)[s] <= theta * (1 + 1e-4):
        return (
            f"expected {name} ≈ {format_value(reference_loop(c.fresh()))}, got {format_value(V)}\n"
            f"A backup would still move state {s} by {abs(next_V - V)[s]:.3g}, which is over theta."
        )
    # With γ = 1, adding a constant to every value leaves the residual unchanged.
    if c.situation is Situation.EPISODIC and not abs(V[-1]) <= theta:
        return (
            f"expected {name} ≈ {format_value(reference_loop(c.fresh()))}, got {format_value(V)}\n"
            f"State {len(V) - 1} is terminal, so its value must start at 0 and stay there."
        )
    if c.situation is Situation.LARGE_THETA and abs(next_V - V)[s] < MIN_RESIDUAL_RATIO * theta:
        return (
            f"expected it to stop near {name} = "
            f"{format_value(reference_loop(c.fresh()))}, got the limit, "
            f"{format_value(V)}\nIt must sweep, and let theta decide when to stop."
        )
    return ""


def _describe_sweep_order_error(c: Case, outcome: Outcome) -> str:
    """For θ ≥ 0.1, describe a V that no number of in-place sweeps produces."""
    if (theta := float(c.theta.make())) < 0.1:
        return ""
    V, delta = c.V, np.inf
    while delta >= MIN_RESIDUAL_RATIO * theta / 10:
        V, old = EVALUATION_LOOP.sweep(c, V), V
        if is_same_value(V, _get_values(c, outcome)):
            return ""
        delta = abs(V - old).max()
    return (
        f"expected V = {format_value(EVALUATION_LOOP(c.fresh()))}, got "
        f"{format_value(_get_values(c, outcome))}\n"
        "That is close, but no number of in-place sweeps from state 0 upwards gives it."
    )


class _Termination(Enum):
    NORMAL = auto()
    ENDLESS = auto()  # the check interrupted the loop
    ABOVE_THETA = auto()  # it stopped within three comparisons, with Δ ≥ θ
    ZERO_DELTA = auto()  # it stopped within three comparisons, with Δ ≤ 0


def _classify_termination(c: Case, outcome: Outcome) -> _Termination:
    """Classify the last comparison with θ, which separates mistakes that give the same values."""
    theta_log = outcome["after"]["theta"]
    if theta_log["endless"]:
        return _Termination.ENDLESS
    last = theta_log["last"]
    if last is None or theta_log["comparisons"] > 3 or 0 < last < float(c.theta.make()):
        return _Termination.NORMAL
    return _Termination.ABOVE_THETA if last > 0 else _Termination.ZERO_DELTA


def _has_same_outcome(c: Case, wrong: Outcome, actual: Outcome) -> bool:
    expected, observed = _get_values(c, wrong), _get_values(c, actual)
    terminations = {_classify_termination(c, wrong), _classify_termination(c, actual)}
    if _Termination.ENDLESS in terminations:
        if len(terminations) > 1:
            return False
        if not describe_shape_error(
            "", observed, np.shape(expected)
        ):  # the interruptions may be one sweep apart
            return np.allclose(observed, expected, rtol=0.05, atol=0.05)
    # With a tiny θ, no correct Δ reaches 0 within three comparisons.
    if c.situation is Situation.TINY_THETA and len(terminations) > 1:
        return False
    return is_same_value(expected, observed)


EXERCISES = (
    ContractExercise(
        reference=rules.evaluate_in_place,
        cases=_generate_evaluation_cases,
        changes=("V",),
        describe=describe_case,
        breach=lambda c, observed: (
            _describe_convergence_error(EVALUATION_LOOP, "V", c, observed)
            or _describe_sweep_order_error(c, observed)
        ),
        alike=_has_same_outcome,
        mistakes=EVALUATION_MISTAKES,
        hints=(
            "Two loops: an outer one over sweeps, and an inner one over states. Remember a state's "
            "value just before you overwrite it.",
            "Each sweep sets Δ ← 0, and after each state Δ ← max(Δ, |old − V(s)|). Test Δ < θ only "
            "when the sweep is complete.",
            "`P[s]` and `R[s]` have a row per action, so a sum over `axis=1` gives the action "
            "values of s. `while True:` with a `break` puts the test at the end.",
        ),
    ),
    ContractExercise(
        reference=rules.iterate_values,
        cases=_generate_iteration_cases,
        describe=describe_case,
        breach=functools.partial(_describe_convergence_error, ITERATION_LOOP, "result"),
        alike=_has_same_outcome,
        mistakes=ITERATION_MISTAKES,
        hints=(
            "It is iterative evaluation with one change: each state takes its best legal action's "
            "value in place of the policy's average.",
            "Q(s,a) = Σ_s′ P [R + γ V(s′)], the new V(s) is the largest Q(s,a) over A(s), and "
            "Δ is the largest |new V(s) − V(s)|.",
            "`rl.dp.q_from_v(P, R, V, gamma)` gives Q. `np.where(legal, Q, -np.inf)` hides the "
            "illegal actions from a maximum.",
        ),
    ),
)
