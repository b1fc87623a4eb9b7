"""An instructor's exercise compares whole values, at their own scale, also from a handout."""

import dataclasses
import json
from collections import defaultdict, deque
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse

import rlcourse as rl
from autograder.release.exercise_validation import validate_exercise
from rlcourse.authoring import Case, Exercise, Mistake
from rlcourse.checks.probe import run_attempt
from rlcourse.checks.recorded import deserialize_exercise, serialize_exercise
from rlcourse.checks.verdict import judge_attempt
from rlcourse.course.execution.protocol import pack_message, unpack_attempt


def declare_exercise(reference, draw_arguments, case_count=3, **fields):
    def draw_cases(rng):
        return [Case(**draw_arguments(rng)) for _ in range(case_count)]

    return Exercise(reference=reference, cases=draw_cases, **fields)


def judge_serialized_answer(exercise, answer, seed=0):
    """Return the verdict on an attempt that has crossed the worker's pipe."""
    cases = exercise.draw_cases(seed)
    packed = pack_message(run_attempt(answer, None, cases))
    return judge_attempt(exercise, cases, unpack_attempt(packed, len(cases)))


def assert_distinguishes(exercise, right, wrong, has_handout=True):
    """Assert both verdicts, and that the handout gives the same ones. Return the wrong answer's."""
    verdicts = [judge_serialized_answer(exercise, answer) for answer in (right, wrong)]
    assert [result.status for result in verdicts] == ["passed", "failed"], verdicts
    recorded = deserialize_exercise(
        exercise.name, json.loads(json.dumps(serialize_exercise(exercise)))
    )
    if has_handout:
        assert [judge_serialized_answer(recorded, answer) for answer in (right, wrong)] == verdicts
    else:
        assert recorded.draw_cases(0) == []
    return verdicts[1]


def draw_vector(rng):
    return {"x": rng.uniform(1, 2, 4)}


@dataclasses.dataclass(slots=True)
class Summary:
    mean: float


class Node:
    def __init__(self, value):
        self.value, self.children = value, [SimpleNamespace(parent=self)]


def build_nested_value(value):
    for _ in range(20):
        value = {"child": [value]}
    return value


@pytest.mark.parametrize(
    "wrap",
    [
        lambda value: SimpleNamespace(mean=value),
        Summary,
        Node,
        build_nested_value,
        lambda value: {"table": np.full(3, value), (0, 1): [np.ones(2), "label"]},
        lambda value: [np.ones(2), np.full(3, value)],
        lambda value: np.append(np.zeros(100_001), value),
        lambda value: {value, 0.5},
        lambda value: deque([value]),
        lambda value: complex(1, value),
        Fraction,
        lambda value: "x" * 300 + f"{value:.3f}",
        lambda value: scipy.sparse.csr_array([[0, value]]),
    ],
)
def test_results_are_compared_in_full(wrap):
    exercise = declare_exercise(lambda x: wrap(x.mean()), draw_vector, case_count=1)
    assert_distinguishes(exercise, lambda x: wrap(x.mean() * (1 + 1e-15)), lambda x: wrap(x.max()))


def test_keys_are_compared_by_value_and_type():
    exercise = declare_exercise(lambda x: {(0, 1): 2, 3: x}, draw_vector)
    result = assert_distinguishes(
        exercise, lambda x: {np.int64(3): x, (np.int64(0), 1): 2}, lambda x: {(0, 1): 2, "3": x}
    )
    assert "expected result[3], which is missing" in result.message


def test_large_integers_are_compared_exactly():
    exercise = declare_exercise(lambda x: 10**9, draw_vector)
    assert_distinguishes(exercise, lambda x: 1e9, lambda x: 10**9 + 1)


@pytest.mark.parametrize("scale", [1e-30, 1e-12, 1e-7, 1, 1e12])
@pytest.mark.parametrize("factor", [-1, 0, 1.001])
def test_tolerance_follows_the_scale(scale, factor):
    exercise = declare_exercise(
        lambda x, alpha: alpha * x, lambda rng: draw_vector(rng) | {"alpha": scale}
    )
    assert_distinguishes(
        exercise,
        lambda x, alpha: np.exp(np.log(x) + np.log(alpha)),
        lambda x, alpha: factor * alpha * x,
    )


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_cancellation_does_not_fail_a_right_answer(scale):
    def subtract_mean(x):
        return x - x.mean(), (x - x.mean()).sum()

    def subtract_mean_by_sum(x):
        return (x * len(x) - sum(x[::-1])) / len(x), 0.0

    exercise = declare_exercise(subtract_mean, lambda rng: {"x": scale * rng.uniform(1, 2, 7)}, 10)
    assert_distinguishes(exercise, subtract_mean_by_sum, lambda x: (x - x.mean(), 1e-4 * scale))


@pytest.mark.parametrize("large", [1, 1e6, 1e30])
@pytest.mark.parametrize("small", [1e-7, 0])
def test_a_large_entry_does_not_hide_a_small_one(large, small):
    exercise = declare_exercise(lambda x: x * [large, 1, 1, small], draw_vector)
    wrong_factors = [large, 1, 1, -small or 1e-3]
    assert_distinguishes(exercise, exercise.reference, lambda x: x * wrong_factors)


def test_a_small_difference_of_large_inputs_is_judged_at_its_own_scale():
    def draw_pair(rng):
        old = rng.uniform(1, 2, 3)
        return {"old": old, "new": old + 1e-7 * rng.uniform(1, 2, 3)}

    exercise = declare_exercise(lambda old, new: new - old, draw_pair)
    assert_distinguishes(
        exercise, lambda old, new: (new / old - 1) * old, lambda old, new: old - new
    )


@pytest.mark.parametrize("changes", [(), ("x",)])
def test_a_small_step_is_judged_by_its_own_size(changes):
    def build_step(alpha):
        return lambda x: np.add(x, alpha * np.sqrt(x), out=x if changes else None)

    exercise = declare_exercise(build_step(1e-7), draw_vector, changes=changes)
    assert_distinguishes(exercise, build_step(1.0000001e-7), build_step(-1e-7))


def test_single_precision_passes_despite_cancellation():
    exercise = declare_exercise(lambda x: x - x.mean(), lambda rng: {"x": rng.normal(size=200)})
    assert_distinguishes(exercise, lambda x: np.float32(x) - np.float32(x).mean(), lambda x: x)


@pytest.mark.parametrize(
    ("wrap", "unwrap", "has_handout"),
    [
        (lambda x: [x, np.ones(2)], lambda model: model[0], True),
        (lambda x: (x,), lambda model: model[0], True),
        (lambda x: {"layers": [x]}, lambda model: model["layers"][0], True),
        (lambda x: SimpleNamespace(w=x, log=[]), lambda model: model.w, True),
        (Node, lambda model: model.value, False),
    ],
)
def test_nested_arguments_are_deep_copies(wrap, unwrap, has_handout):
    def build_update(step):
        return lambda model: unwrap(model).__iadd__(step)

    def draw_model(rng):
        return {"model": wrap(rng.normal(size=3))}

    mistakes = [Mistake("subtracts", "Add.", lambda c: build_update(-1)(c.model))]
    exercise = declare_exercise(build_update(1), draw_model, changes=("model",), mistakes=mistakes)
    result = assert_distinguishes(exercise, build_update(1), build_update(-1), has_handout)
    assert result.cause == "subtracts"
    exercise = declare_exercise(lambda model: unwrap(model) + 1, draw_model)
    result = assert_distinguishes(exercise, exercise.reference, build_update(1), has_handout)
    assert result.cause == "changes its argument model"


def test_a_large_argument_must_not_change():
    exercise = declare_exercise(lambda x: x.max(), lambda rng: {"x": rng.random(100_001)}, 1)
    result = assert_distinguishes(exercise, lambda x: max(x), lambda x: x.sort() or x[-1])
    assert result.cause == "changes its argument x"


def test_a_lookup_in_a_defaultdict_is_not_a_change():
    exercise = declare_exercise(lambda Q: Q.get(1, 0.0) + 1, lambda _: {"Q": defaultdict(float)})
    assert_distinguishes(exercise, lambda Q: Q[1] + 1, lambda Q: Q[1], has_handout=False)


def test_each_call_gets_its_own_generator():
    bonuses = iter([0.0, 7.25] * 20)
    exercise = declare_exercise(
        lambda bonus, rng: bonus + rng.normal(),
        lambda rng: {"bonus": next(bonuses), "rng": rng.spawn(1)[0]},
        case_count=2,
    )
    assert list(validate_exercise(exercise)) == []
    result = assert_distinguishes(exercise, exercise.reference, lambda b, rng: rng.normal() - b)
    assert "bonus = 7.25" in result.message


def test_each_call_gets_its_own_environment():
    def count_steps(env):
        env.reset()
        return next(count for count in range(1, 10_001) if any(env.step(0)[2:4]))

    mdp = rl.MDP.from_arrays([[[0.9, 0.1]], [[0, 1]]], [[1], [0]], gamma=1, start=0)
    exercise = declare_exercise(count_steps, lambda rng: {"env": rl.Environment(mdp, seed=3)})
    assert list(validate_exercise(exercise)) == []
    assert_distinguishes(
        exercise, lambda env: (count_steps(env), env.reset())[0], lambda env: 0, has_handout=False
    )


@pytest.mark.parametrize(
    ("reference", "changes", "message"),
    [
        (lambda x: (value for value in x), (), "type generator"),
        (lambda x: {"policy": lambda s: x[s]}, (), "type function"),
        (lambda x: object(), (), "type object"),
        (lambda x: np.zeros(2_000_001), (), "2,000,000 numbers"),
        (lambda x: x.sort(), ("y",), "'y' is not one"),
        (lambda x: None, (), "does nothing passes"),
    ],
)
def test_what_cannot_be_compared_is_refused(reference, changes, message):
    [fault] = validate_exercise(declare_exercise(reference, draw_vector, changes=changes))
    assert message in fault


def test_an_incomparable_result_never_passes():
    exercise = declare_exercise(lambda x: iter(x), draw_vector)
    with pytest.raises(ValueError, match="cannot be compared"):
        judge_serialized_answer(exercise, lambda x: iter(-x))


def test_a_declared_mistake_that_raises_is_named():
    mistakes = [Mistake("reads past the end", "Stop earlier.", lambda c: c.x[len(c.x)])]
    exercise = declare_exercise(lambda x: x[-1], draw_vector, mistakes=mistakes)
    result = assert_distinguishes(exercise, lambda x: x[3], lambda x: x[4])
    assert result.cause == "reads past the end"


def replay_first_format(result, x=(1.0, 2.0)):
    """Return an exercise from a record as rlcourse 0.1 wrote it."""
    after = {"x": list(x) if len(x) <= 100_000 else "<ndarray>"}
    data = {"parameters": ["x"], "hints": [], "changes": [], "mistakes": []}
    data["cases"] = [["", 0, {"x": ["array", "float64", [len(x)], list(x)]}]]
    data["outcomes"] = [{"result": result, "after": after, "error": "", "printed": ""}]
    return deserialize_exercise("f", data)


@pytest.mark.parametrize(
    ("result", "x", "build_answer"),
    [
        (3e-7, [1.0, 2.0], lambda sign: lambda x: sign * 1e-7 * x.sum()),
        (1.0, [1.0] * 100_001, lambda sign: lambda x: sign * x.mean()),
        ({"1": 3.0, "(np.int64(0), 1)": 0}, [3.0], lambda s: lambda x: {"1": s * x[0], (0, 1): 0}),
    ],
)
def test_a_handout_in_the_first_format_still_checks(result, x, build_answer):
    exercise = replay_first_format(result, x)
    statuses = [judge_serialized_answer(exercise, build_answer(sign)).status for sign in (1, -1)]
    assert statuses == ["passed", "failed"]


@pytest.mark.parametrize("result", ["<SimpleNamespace>", [1.0, "<ndarray>"], "x" * 200])
def test_a_handout_that_lost_its_result_is_left_to_the_grader(result):
    assert replay_first_format(result).draw_cases(0) == []
