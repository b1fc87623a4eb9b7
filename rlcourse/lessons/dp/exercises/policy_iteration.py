"""Lesson 3: policy iteration. Any optimal policy is accepted."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcourse.checks.builders import wrap_mistakes
from rlcourse.checks.cases import Case, Fresh, format_value
from rlcourse.checks.comparison import is_same_value
from rlcourse.checks.contracts import ContractExercise
from rlcourse.checks.exercise import Mistake
from rlcourse.checks.probe import Outcome
from rlcourse.checks.watchers import Evaluator
from rlcourse.core.arrays import Indices, Vector
from rlcourse.dp import rules
from rlcourse.lessons.dp.exercises.cases import (
    DenseModel,
    Situation,
    build_restricted_model,
    build_two_state_model,
    describe_case,
    draw_policy,
)
from rlcourse.lessons.dp.exercises.policy_improvement import (
    IMPROVEMENT_MISTAKES,
    TIE_ADVICE,
    Improvement,
    build_improvement_step,
    build_selection_step,
    describe_float_actions,
    describe_illegal_action,
    describe_invalid_policy,
    generate_random_models,
    select_other_best,
)

IsStable = Callable[[Indices, Indices], Any]  # given the old policy and the new one


def _build_corridor(length: int) -> DenseModel:
    """Staying earns 1, or 10 in the last state. Each improvement corrects one more state."""
    P, R = np.zeros((length, 2, length)), np.zeros((length, 2, length))
    P[:, 0], P[:, 1] = np.eye(length), np.eye(length)[np.minimum(np.arange(length) + 1, length - 1)]
    R[:, 0], R[-1, 0] = 1, 10
    return DenseModel(P, R, np.ones((length, 2), dtype=bool))


def _build_delayed_reward_model(delayed_reward: float) -> DenseModel:
    """In state 0, action 0 earns 3 and terminates; action 1 earns `delayed_reward` a step later."""
    P, R = np.zeros((3, 2, 3)), np.zeros((3, 2, 3))
    P[..., 2], P[0, 1] = 1, [0, 1, 0]
    R[0, 0, 2], R[1, :, 2] = 3, delayed_reward
    return DenseModel(P, R, np.ones((3, 2), dtype=bool)).mask_actions(
        np.outer([0, 1, 1], [0, 1]) > 0
    )


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    def build_case(situation: str, model: DenseModel, policy: Any, gamma: float = 0.5) -> Case:
        solve = functools.partial(rules.solve_policy, model.P, model.R, gamma=gamma)
        evaluate = Fresh(functools.partial(Evaluator, solve, model.legal))
        arguments = {"policy": np.array(policy), "gamma": gamma, "evaluate": evaluate}
        return Case(situation, **model._asdict(), **arguments)

    multi_step = "when several improvements are needed"
    yield build_case(Situation.ORDINARY, build_two_state_model(), [0, 1])
    yield build_case("when the first policy is already optimal", build_two_state_model(), [1, 0])
    yield build_case(Situation.ILLEGAL_ACTIONS, build_restricted_model(), [1, 1])
    for policy in ([0, 0, 0], [0, 1, 1], [1, 1, 1]):  # the first changes one, two or all states
        yield build_case(multi_step, _build_corridor(3), policy)
    yield build_case(
        multi_step, _build_corridor(4), [1, 0, 0, 0]
    )  # the first only makes two states swap actions
    # With the actions renumbered, the first improvement keeps two of them and removes the last 0.
    P, R, legal = _build_corridor(3)
    yield build_case(
        multi_step, DenseModel(np.flip(P, axis=1), np.flip(R, axis=1), legal), [1, 1, 0]
    )
    for delayed_reward, gamma in [(4, 0.5), (4, 0.9), (10, 0.2)]:
        yield build_case(
            "when a reward comes late",
            _build_delayed_reward_model(delayed_reward),
            [1, 0, 0],
            gamma,
        )
    yield build_case(Situation.TIES, _build_delayed_reward_model(6), [1, 0, 0])
    yield build_case(multi_step, _build_corridor(12), [0] * 12, 0.9)
    for situation, model, gamma in generate_random_models(rng):
        yield build_case(situation, model, draw_policy(rng, model.legal), gamma)


def _evaluate_policy(c: Case, policy: Any) -> Vector:
    return rules.solve_policy(c.P, c.R, np.array(policy, dtype=int), c.gamma)


def _get_final_cycle(outcome: Outcome) -> list[list[int]]:
    """Return the last four policies if the check interrupted the loop, else an empty list."""
    log = outcome["after"]["evaluate"]
    return log[: Evaluator.MAX_CALLS][-4:] if len(log) > Evaluator.MAX_CALLS else []


def _describe_suboptimal_policy(c: Case, outcome: Outcome) -> str:
    if cycle := _get_final_cycle(outcome):
        return (
            f"It had not stopped after {Evaluator.MAX_CALLS} evaluations, so the check ended the "
            f"loop. Its last policies were {' → '.join(map(format_value, cycle))}."
        )
    policy, log = outcome["result"], outcome["after"]["evaluate"]
    if error := describe_invalid_policy(c, policy) or describe_illegal_action(c, policy):
        return error
    best = rules.iterate_policy(*c.fresh_arguments().values())
    V, V_best = _evaluate_policy(c, policy), _evaluate_policy(c, best)
    if (V_best - V).max() > 1e-6:
        s = int(np.argmax(V_best - V))
        return (
            f"After {len(log)} evaluation{'s' * (len(log) != 1)} it returned "
            f"{format_value(policy)}, which "
            f"is worth {V[s]:.6g} from state {s}. The policy {format_value(best)} is "
            f"worth {V_best[s]:.6g}."
        )
    if not log:
        return "The policy is optimal, but evaluate was never called."
    if c.policy.tolist() not in log:
        return (
            f"It must start from the policy that it is given, but began with "
            f"{format_value(log[0])}."
        )
    return describe_float_actions(policy)


def _has_same_values(c: Case, wrong: Outcome, actual: Outcome) -> bool:
    if _get_final_cycle(wrong) or _get_final_cycle(actual):
        return bool(_get_final_cycle(wrong) and _get_final_cycle(actual))
    results = wrong["result"], actual["result"]
    if any(describe_invalid_policy(c, result) for result in results):
        return is_same_value(*results)
    return np.allclose(_evaluate_policy(c, wrong["result"]), _evaluate_policy(c, actual["result"]))


def _build_answer(
    improve: Improvement | None = None,
    is_stable: IsStable = np.array_equal,
    returns_previous: bool = False,
) -> Callable[[Case], Indices]:
    def run_iteration(c: Case) -> Indices:
        policy = c.policy
        while True:
            old, policy = (
                policy,
                (improve or build_improvement_step())(c, policy, c.evaluate(policy)),
            )
            if is_stable(old, policy):
                return old if returns_previous else policy

    return run_iteration


def _build_stopping_mistake(cause: str, advice: str, *stop_conditions: IsStable) -> Mistake:
    first_best = build_selection_step(lambda Q, _: Q.argmax(axis=1))
    variants = [(None, False), (first_best, False), (None, True)]
    first, *others = (
        _build_answer(improve, is_stable, returns_previous)
        for is_stable in stop_conditions
        for improve, returns_previous in variants
    )
    return Mistake(cause, advice, first, others)


CYCLES_BETWEEN_TIES = Mistake(
    "flips for ever between equally good policies",
    f"Ties must keep the current action. {TIE_ADVICE}",
    _build_answer(build_selection_step(select_other_best)),
)


@dataclass(frozen=True, kw_only=True)
class PolicyIterationExercise(ContractExercise):
    def diagnose(self, cases: Sequence[Case], outcomes: Sequence[Outcome]) -> tuple[str, str]:
        """Detect cycling between tied policies from the log, since it may be random."""

        def is_tie_cycle(c: Case, outcome: Outcome) -> bool:
            cycle = _get_final_cycle(outcome)
            has_changes = any(policy != cycle[0] for policy in cycle)
            return has_changes and all(
                np.allclose(_evaluate_policy(c, p), _evaluate_policy(c, cycle[0])) for p in cycle
            )

        failures = [(c, o) for c, o in zip(cases, outcomes, strict=True) if self.breach(c, o)]
        if failures and all(is_tie_cycle(*failure) for failure in failures):
            return CYCLES_BETWEEN_TIES.cause, CYCLES_BETWEEN_TIES.advice
        return super().diagnose(cases, outcomes)


EXERCISES = (
    PolicyIterationExercise(
        reference=rules.iterate_policy,
        cases=_generate_cases,
        describe=describe_case,
        breach=_describe_suboptimal_policy,
        alike=_has_same_values,
        mistakes=[
            *wrap_mistakes(IMPROVEMENT_MISTAKES, _build_answer),
            CYCLES_BETWEEN_TIES,
            Mistake(
                "stops after one improvement",
                "Evaluate again in every round, and compare with a policy that has not been "
                "overwritten: `old = policy` is no copy.",
                _build_answer(is_stable=lambda *_: True),
            ),
            _build_stopping_mistake(
                "asks only whether the last state's action changed",
                "One change anywhere makes the policy unstable, so set the flag once per round.",
                lambda old, new: old[-1] == new[-1],
            ),
            _build_stopping_mistake(
                "stops as soon as any one state keeps its action",
                "The policy is stable only when all of the states do.",
                lambda old, new: np.any(old == new),
            ),
            _build_stopping_mistake(
                "compares one truth value for each policy, as in `new.all() == old.all()`",
                "`.all()` and `.any()` only say whether actions are nonzero. Compare the two "
                "arrays first, and then reduce.",
                lambda old, new: old.all() == new.all(),
                lambda old, new: old.any() == new.any(),
            ),
            _build_stopping_mistake(
                "compares the sums of the two policies",
                "Changes in different states can cancel. Compare the actions state by state.",
                lambda old, new: old.sum() == new.sum(),
            ),
            Mistake(
                "returns the policy that it was given",
                "Go on from the improved policy, and return the last one.",
                lambda c: c.policy,
            ),
            Mistake(
                "returns the values instead of the policy",
                "Return one action for each state.",
                lambda c: c.evaluate(_build_answer()(c)),
            ),
        ],
        hints=(
            "Each round evaluates the policy, improves it, and asks whether anything changed.",
            "V ← V^π, and π′ ← the improvement of π under V. If π′ = π in every state, return it. "
            "Otherwise π ← π′, and go round again.",
            "`np.array_equal(a, b)` compares two whole arrays. `while True:` with a `return` "
            "inside puts the test in the middle of the loop.",
        ),
    ),
)
