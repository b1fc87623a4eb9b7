"""A private exercise as a handout stores it: the visible cases and their outcomes, but no code."""

import inspect
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from rlcourse.checks.cases import Case
from rlcourse.checks.comparison import IsClose
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.checks.probe import Outcome, serialize_arguments
from rlcourse.checks.serialization import MIN_HASHED_SIZE, Serializer, iterate_leaves
from rlcourse.core.messages import get_signature

# For an exercise that is checked only when it is graded.
EMPTY_RECORDING: dict[str, Any] = {"cases": [], "outcomes": [], "mistakes": []}
CONTAINER_TYPES = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


@dataclass(frozen=True, kw_only=True)
class RecordedExercise(Exercise):
    """An exercise whose reference and mistakes are replaced by their stored outcomes."""

    outcomes: Sequence[Outcome]
    imitations: Mapping[str, Sequence[Outcome]]  # by the mistake's cause
    sensitivities: Sequence[Any]  # for each case; empty in a migrated record

    def expected(self, cases: Sequence[Case]) -> Sequence[Outcome]:
        return self.outcomes

    def imitated(self, mistake: Mistake, cases: Sequence[Case]) -> Iterable[Outcome]:
        return self.imitations[mistake.cause]

    def get_sensitivity(self, cases: Sequence[Case], index: int, expected: Outcome) -> Any:
        return self.sensitivities[index] if self.sensitivities else None

    def difference(self, expected: Outcome, actual: Outcome, is_close: IsClose) -> str:
        if not self.sensitivities:
            expected, actual = _strip_key_types(expected), _strip_key_types(actual)
        return super().difference(expected, actual, is_close)


def serialize_exercise(exercise: Exercise) -> dict[str, Any]:
    """Return `exercise` as JSON data. One that needs code to judge it keeps only its hints."""
    cases = exercise.draw_cases(0)
    metadata = {
        "parameters": list(get_signature(exercise.reference).parameters),
        "hints": list(exercise.hints),
        "changes": list(exercise.changes),
        "recording": EMPTY_RECORDING,
    }
    if type(exercise) is not Exercise:
        return metadata
    outcomes = exercise.expected(cases)
    try:
        inputs = [
            [c.situation, c.repeats, {k: _pack_value(v) for k, v in c.arguments.items()}]
            for c in cases
        ]
    except TypeError, RecursionError:
        return metadata
    mistakes = [[m.cause, m.advice, list(exercise.imitated(m, cases))] for m in exercise.mistakes]
    sensitivities = [exercise.get_sensitivity(cases, *item) for item in enumerate(outcomes)]
    recording = {"cases": inputs, "outcomes": outcomes, "mistakes": mistakes}
    return metadata | {"recording": recording | {"sensitivities": sensitivities}}


def deserialize_exercise(name: str, data: Mapping[str, Any]) -> RecordedExercise:
    """Return the exercise `name` from `data`, which `serialize_exercise` produced."""

    def reference() -> None:
        raise NotImplementedError

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(p, kind) for p in data["parameters"]])
    reference.__name__, reference.__module__ = name, "private"
    vars(reference)["__signature__"] = signature
    recording = data.get("recording") or _migrate_recording(data)
    cases = _unpack_cases(recording["cases"])
    mistakes = recording["mistakes"]
    return RecordedExercise(
        reference=reference,
        cases=lambda _: cases,
        mistakes=[Mistake(cause, advice, reference) for cause, advice, _ in mistakes],
        hints=data["hints"],
        changes=tuple(data["changes"]),
        outcomes=recording["outcomes"],
        imitations={cause: outcomes for cause, _, outcomes in mistakes},
        sensitivities=recording.get("sensitivities", ()),
    )


def _migrate_recording(data: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a record of rlcourse 0.1. One that lost a compared value keeps no cases."""
    changes = data["changes"]

    def migrate_outcome(case: Case, outcome: Outcome) -> Outcome:
        case.changed_arguments = tuple(changes)
        hashed = {
            name: value
            for name, value in case.arguments.items()
            if name not in changes and _has_large_array(value)
        }
        return outcome | {
            "after": outcome["after"] | serialize_arguments(case, hashed, Serializer())
        }

    def migrate_outcomes(outcomes: Sequence[Outcome]) -> list[Outcome]:
        return list(map(migrate_outcome, cases, outcomes, strict=True))

    cases = _unpack_cases(data["cases"])
    for outcome in data["outcomes"]:
        compared = [outcome["after"].get(name, "<missing>") for name in changes]
        for value in iterate_leaves(compared or outcome["result"]):
            if isinstance(value, str) and re.fullmatch(r"<\w+>|(?s:.{200})", value):
                return EMPTY_RECORDING  # a placeholder, or a truncated string
    # The mistakes ran first, and on shallow copies, so they corrupted any nested argument.
    changed_values = [case.arguments[name] for case in cases for name in changes]
    if data["mistakes"] and any(map(_is_nested, changed_values)):
        return EMPTY_RECORDING
    return {
        "cases": data["cases"],
        "outcomes": migrate_outcomes(data["outcomes"]),
        "mistakes": [[*texts, migrate_outcomes(outcomes)] for *texts, outcomes in data["mistakes"]],
    }


def _list_items(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else []


def _has_large_array(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.size >= MIN_HASHED_SIZE
    return any(map(_has_large_array, _list_items(value)))


def _is_nested(value: Any) -> bool:
    return any(isinstance(item, np.ndarray | list | dict) for item in _list_items(value))


def _strip_key_types(data: Any) -> Any:
    """Write keys as rlcourse 0.1 did, where "1", 1, 1.0 and np.int64(1) are not told apart."""
    if isinstance(data, dict):
        type_markers = r"np\.\w+\(([^()]*)\)|^'(.*)'$"
        return {
            re.sub(r"\.0\b", "", re.sub(type_markers, r"\1\2", key)): _strip_key_types(item)
            for key, item in data.items()
        }
    return list(map(_strip_key_types, data)) if isinstance(data, list) else data


def _unpack_cases(packed_cases: Sequence[Any]) -> list[Case]:
    return [
        Case(situation, repeats, **{k: _unpack_value(v) for k, v in arguments.items()})
        for situation, repeats, arguments in packed_cases
    ]


def _pack_value(value: Any) -> Any:
    """Return `value` as JSON that preserves arrays, tuples and keys, or raise TypeError."""
    match value:
        case np.ndarray() | np.generic() if value.dtype.kind in "biuf":
            kind = "array" if isinstance(value, np.ndarray) else "scalar"
            return [kind, value.dtype.name, value.shape, value.tolist()]
        case _ if type(value) in CONTAINER_TYPES.values():  # a subclass would lose its behaviour
            return [type(value).__name__, *map(_pack_value, value)]
        case dict() if type(value) is dict:
            return ["dict", *map(_pack_value, value.items())]
        case SimpleNamespace():
            return ["namespace", _pack_value(vars(value))]
        case np.random.Generator(bit_generator=np.random.PCG64(state=state)):
            return ["generator", state]
        case None | bool() | int() | float() | str():
            return value
    raise TypeError


def _unpack_value(value: Any) -> Any:
    match value:
        case ["array" | "scalar" as kind, dtype, shape, numbers]:
            array = np.array(numbers, dtype).reshape(shape)
            return array if kind == "array" else array[()]
        case ["namespace", attributes]:
            return SimpleNamespace(_unpack_value(attributes))
        case ["generator", state]:
            rng = np.random.default_rng(0)
            rng.bit_generator.state = state
            return rng
        case ["dict", *items]:
            return dict(map(_unpack_value, items))
        case [kind, *items]:
            return CONTAINER_TYPES[kind](map(_unpack_value, items))
    return value
