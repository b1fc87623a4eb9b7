"""Lesson 3: single sweeps, of V and of Q."""

from collections.abc import Callable, Iterator

import numpy as np

from rlcourse.checks.builders import wrap_mistakes
from rlcourse.checks.cases import Case
from rlcourse.checks.comparison import describe_mismatch
from rlcourse.checks.contracts import ContractExercise, describe_shape_error
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.checks.probe import Outcome
from rlcourse.core.arrays import Table, Vector
from rlcourse.dp import rules
from rlcourse.lessons.dp.exercises.backup_mistakes import (
    AVERAGE_MISTAKES,
    BACKUP_MISTAKES,
    FINITE_MASK,
    ILLEGAL_ADVICE,
    MAXIMUM_MISTAKES,
    Backup,
    Reduction,
    average_actions,
    compute_q,
    maximize_actions,
)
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


def _generate_evaluation_cases(rng: np.random.Generator) -> Iterator[Case]:
    def build_case(model: DenseModel, pi: Table, V: Vector, gamma: float) -> Case:
        return Case(P=model.P, R=model.R, pi=pi, V=V, gamma=gamma)

    for pi in np.array([[[0.5, 0.5], [0.5, 0.5]], [[0.25, 0.75], [1.0, 0.0]]]):
        yield build_case(build_two_state_model(), pi, np.array([2.0, 6.0]), 0.5)
    yield build_case(build_two_state_model(), np.full((2, 2), 0.5), np.zeros(2), 0.5)
    yield build_case(build_absorbing_model(), np.full((2, 2), 0.5), np.array([2.0, 6.0]), 0.5)
    for S, A in [(3, 2), (2, 4), (4, 4), (5, 1), (6, 3), (7, 2)]:
        model, pi = draw_model(rng, S, A), rng.dirichlet(np.ones(A), S)
        yield build_case(model, pi, rng.normal(0, 5, S), rng.uniform(0.3, 0.95))
    for gamma in (0.0, 1.0):
        model, V = draw_episodic_model(rng, 5, 3), np.append(rng.normal(-5, 2, 4), 0)
        yield build_case(model, rng.dirichlet(np.ones(3), 5), V, gamma)


def _build_evaluation_sweep(
    backup: Backup = compute_q, reduce_actions: Reduction = average_actions
) -> Callable[[Case], Vector]:
    return lambda c: reduce_actions(c, backup(c, c.V))


def _sweep_in_place(c: Case, V: Vector) -> Vector:
    for s in range(len(V)):
        V[s] = average_actions(c, compute_q(c, V))[s]
    return V


def _generate_q_cases(rng: np.random.Generator) -> Iterator[Case]:
    def build_case(situation: str, model: DenseModel, Q: Table, gamma: float) -> Case:
        return Case(situation, **model._asdict(), Q=np.where(model.legal, Q, 0), gamma=gamma)

    Q = np.array([[2.0, 0.0], [6.0, 3.0]])
    yield build_case(Situation.ORDINARY, build_two_state_model(), Q, 0.5)
    yield build_case(Situation.NEGATIVE_VALUES, build_two_state_model((-8, -4)), Q - 8, 0.5)
    yield build_case(Situation.ILLEGAL_ACTIONS, build_restricted_model(), Q - 8, 0.5)
    yield build_case(Situation.LARGE_COSTS, build_restricted_model(1e4), (Q - 8) * 1e4, 0.5)
    situations = [
        (Situation.ORDINARY, 12),
        (Situation.NEGATIVE_VALUES, -12),
        (Situation.ILLEGAL_ACTIONS, -12),
    ]
    for S, A in [(3, 2), (4, 4), (6, 3)]:
        for situation, mean in situations:
            model = draw_model(rng, S, A, has_illegal=situation is Situation.ILLEGAL_ACTIONS)
            yield build_case(
                situation, model, mean + rng.uniform(-9, 9, (S, A)), rng.uniform(0.3, 1)
            )
    # The illegal entries hold a large value, which must be ignored.
    model = draw_model(rng, 5, 3, has_illegal=True)
    Q = np.where(model.legal, rng.normal(0, 3, (5, 3)), 50.0)
    yield Case(Situation.ILLEGAL_ACTIONS, **model._asdict(), Q=Q, gamma=0.9)


def _compare_legal_entries(c: Case, expected: Table, actual: Outcome) -> str:
    result = actual["result"]
    if (entries := np.array(result, dtype=object)).shape == c.Q.shape:
        result = np.where(c.legal, entries, 0).tolist()  # a masked array has None there
    return describe_shape_error("result", result, c.Q.shape) or describe_mismatch(
        "result", np.where(c.legal, expected, 0).tolist(), result
    )


def _build_q_sweep(
    backup: Backup = compute_q, reduce_actions: Reduction = maximize_actions
) -> Callable[[Case], Table]:
    return lambda c: backup(c, reduce_actions(c, c.Q))


def _sweep_q_in_place(c: Case) -> Table:
    Q = c.Q.copy()
    for s, a in np.argwhere(c.legal):
        Q[s, a] = compute_q(c, maximize_actions(c, Q))[s, a]
    return Q


EXERCISES = (
    Exercise(
        reference=rules.evaluation_sweep,
        cases=_generate_evaluation_cases,
        describe=describe_case,
        mistakes=[
            *wrap_mistakes(BACKUP_MISTAKES, _build_evaluation_sweep),
            *wrap_mistakes(
                AVERAGE_MISTAKES, lambda wrong: _build_evaluation_sweep(reduce_actions=wrong)
            ),
            Mistake(
                "overwrites V as it goes",
                "Write into an array of its own. `new = V` gives the same array a second name.",
                lambda c: _sweep_in_place(c, c.V),
            ),
            Mistake(
                "reads values that it has already updated",
                "Every state must look at the old V, not at the array that is being filled.",
                lambda c: _sweep_in_place(c, c.V.copy()),
            ),
            Mistake(
                "adds the new values to the old ones",
                "The backup replaces a value, so each state's sum starts from 0.",
                lambda c: c.V + _build_evaluation_sweep()(c),
            ),
            Mistake(
                "carries its sum over from one state to the next",
                "Set the running total back to 0 for each state.",
                lambda c: np.cumsum(_build_evaluation_sweep()(c)),
            ),
            Mistake(
                "takes every state whose value is 0 for a terminal one",
                "Any state can be worth 0. Back up all of them: a terminal one stays at 0 anyway.",
                lambda c: np.where(c.V == 0, 0, _build_evaluation_sweep()(c)),
            ),
            Mistake(
                "returns the old values",
                "Return the array that the sweep has filled.",
                lambda c: c.V,
            ),
        ],
        hints=(
            "Work out what each action is worth if V is right about the next state. Then average "
            "over the actions, as the policy would choose them.",
            "Q(s,a) = Σ_s′ P(s,a,s′) [R(s,a,s′) + γ V(s′)], and the new V(s) = Σ_a π(s,a) Q(s,a).",
            "`R + gamma * V` lines V up with the last axis, s′. `np.sum(x, axis=2)` sums over s′, "
            "and `axis=1` over actions.",
        ),
    ),
    ContractExercise(
        reference=rules.q_iteration_sweep,
        cases=_generate_q_cases,
        describe=describe_case,
        breach=lambda c, actual: _compare_legal_entries(
            c, rules.q_iteration_sweep(**c.arguments), actual
        ),
        alike=lambda c, wrong, actual: not _compare_legal_entries(c, wrong["result"], actual),
        mistakes=[
            *wrap_mistakes(BACKUP_MISTAKES, _build_q_sweep),
            *wrap_mistakes(
                (*MAXIMUM_MISTAKES, FINITE_MASK), lambda wrong: _build_q_sweep(reduce_actions=wrong)
            ),
            Mistake(
                "counts an illegal action as worth 0",
                ILLEGAL_ADVICE,
                _build_q_sweep(reduce_actions=lambda c, Q: (Q * c.legal).max(axis=1)),
            ),
            Mistake(
                "takes the maximum of the whole table",
                "Each next state has a best action of its own: take one maximum per row.",
                _build_q_sweep(
                    reduce_actions=lambda c, Q: np.full(len(Q), maximize_actions(c, Q).max())
                ),
            ),
            Mistake(
                "repeats the same action in the next state",
                "In s′ the agent chooses afresh, and takes the best action there.",
                lambda c: (c.P * (c.R + c.gamma * c.Q.T)).sum(axis=2),
            ),
            Mistake(
                "reads entries that it has already updated",
                "Every entry must look at the old Q, not at the table that is being filled.",
                _sweep_q_in_place,
            ),
        ],
        hints=(
            "Two steps: read each state's value off the old Q, and then look one step ahead.",
            "V(s′) = max of Q(s′,a′) over the legal a′. The new Q(s,a) = Σ_s′ P [R + γ V(s′)].",
            "`np.where(legal, Q, -np.inf)` hides the illegal entries from a maximum, and "
            "`.max(axis=1)` takes one per row.",
        ),
    ),
)
