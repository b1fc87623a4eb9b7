"""The declaration of an exercise, and the diagnosis of a wrong answer to it."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlcourse.checks.cases import Case, Fresh
from rlcourse.checks.comparison import (
    IsClose,
    describe_mismatch,
    is_equal,
    is_rounded_to_integers,
    is_same_value,
    to_float_array,
)
from rlcourse.checks.probe import Outcome, get_error_type, probe_case, serialize_arguments
from rlcourse.checks.serialization import Serializer, iterate_leaves, serialize_value
from rlcourse.checks.tolerance import build_tolerances, is_approximately_equal, measure_sensitivity
from rlcourse.core.messages import get_signature

# Python's floats raise these where NumPy's give infinity or NaN.
ARITHMETIC_ERRORS = ("ZeroDivisionError", "OverflowError", "FloatingPointError")
MIN_WRONG_CASE_COUNT = 2  # to name a mistake from only the cases on which an answer did not raise

# Given the index of a case, an expected outcome and an actual one: do they agree?
type AgreementTest = Callable[[int, Outcome, Outcome], bool]


class DeclarationError(ValueError):
    """An exercise cannot judge any answer as it is declared."""


@dataclass(frozen=True)
class Mistake:
    """A known wrong answer, with the diagnosis that it gets."""

    cause: str  # completes "it …"
    advice: str  # leads to the fix without giving the code
    wrong: Callable[..., Any]  # implements the mistake as a function of a Case
    variants: Sequence[Callable[..., Any]] = ()  # other implementations of the same mistake


@dataclass(frozen=True)
class Fault:
    """The failing cases of a wrong answer, and its diagnosis."""

    failed: Sequence[int]  # indices of the failing cases; empty for a statistical failure
    evidence: str  # the expected and actual values in the first failing case
    cause: str = ""  # set only if a known mistake matches the answer on every case
    advice: str = ""


@dataclass(frozen=True, kw_only=True)
class Exercise:
    """An exercise whose answer must behave like its reference."""

    reference: Callable[..., Any]
    cases: Callable[[np.random.Generator], Iterable[Case]]  # smallest first
    mistakes: Sequence[Mistake] = ()
    hints: Sequence[str] = ()  # the idea, the formula, the NumPy
    changes: tuple[str, ...] = ()  # the arguments updated in place; then the result is ignored
    describe: Callable[[Case], str] = str
    is_update_rule: bool = False  # a lesson's rule that `rl.step_through` can show

    @property
    def name(self) -> str:
        return self.reference.__name__

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(get_signature(self.reference).parameters)})"

    def draw_cases(self, seed: int) -> list[Case]:
        """Return the cases that `seed` generates."""
        cases = list(self.cases(np.random.default_rng(seed)))
        for case in cases:
            case.changed_arguments = self.changes
        return cases

    def as_answer(self, mistake: Mistake) -> Callable[..., Any]:
        """Return `mistake` as a function with the exercise's parameters."""
        names = get_signature(self.reference).parameters
        return lambda *values: mistake.wrong(Case(**dict(zip(names, values, strict=True))))

    def expected(self, cases: Sequence[Case]) -> Sequence[Outcome]:
        """Return the reference's outcomes on `cases`.

        Raise DeclarationError if they cannot be compared.
        """
        serializer = Serializer()
        outcomes = [probe_case(self.reference, case, serializer=serializer) for case in cases]
        if serializer.errors:
            raise DeclarationError(
                f"{' and '.join(self.changes) or 'the result'} cannot be compared: "
                f"{serializer.errors[0]}. See docs/authors.md for the supported values."
            )
        for case, outcome in zip(cases, outcomes, strict=True):
            if outcome["error"]:
                raise DeclarationError(f"the reference raises {outcome['error']}, for {case}.")
            if invalid := [name for name in self.changes if name not in outcome["after"]]:
                raise DeclarationError(
                    f"changes={self.changes!r} must be a tuple of mutable arguments, and "
                    f"{invalid[0]!r} is not one."
                )
            self._drop_consumed_arguments(case, outcome)
        return outcomes

    def _drop_consumed_arguments(self, case: Case, outcome: Outcome) -> None:
        """An object that the reference advances, such as an environment, may end in any state."""
        for name in outcome["after"].keys() - set(self.changes):
            is_object = not isinstance(case.arguments[name], np.ndarray | list | dict | Fresh)
            if is_object and _is_modified(case, outcome, name):
                del outcome["after"][name]

    def imitated(self, mistake: Mistake, cases: Sequence[Case]) -> Iterable[Outcome]:
        """Return the outcomes of `mistake` on `cases`."""
        answer = self.as_answer(mistake)
        return (probe_case(answer, case) for case in cases)

    def get_sensitivity(self, cases: Sequence[Case], index: int, expected: Outcome) -> Any:
        """Return the sensitivity to rounding of `expected`, the outcome of `cases[index]`."""
        return measure_sensitivity(self.reference, cases[index], expected)

    def fault(self, cases: Sequence[Case], outcomes: Sequence[Outcome]) -> Fault | None:
        """Return the fault in `outcomes` on `cases`, or None. No outcome may be an error."""
        expected = self.expected(cases)
        tolerances = self._build_tolerances(cases, expected)
        differences = list(map(self.difference, expected, outcomes, tolerances, strict=True))
        failed = [i for i, difference in enumerate(differences) if difference]
        if not failed:
            return None
        situations = [case.situation for case in cases]  # the simplest situation is first
        failed.sort(key=lambda i: situations.index(situations[i]))
        cause, advice = (
            self._find_known_mistake(cases, outcomes, tolerances)
            or self._find_approximate_mistake(cases, expected, outcomes)
            or self._diagnose_generic_mistake(cases, expected, outcomes)
        )
        return Fault(failed, differences[failed[0]], cause, advice)

    def diagnose_errors(
        self, cases: Sequence[Case], outcomes: Sequence[Outcome]
    ) -> tuple[str, str] | None:
        """Return the cause and advice for `outcomes`, some of which are errors, or None."""
        expected = self.expected(cases)
        is_match = self._build_agreement_test(cases, expected)

        def is_error_match(index: int, imitated: Outcome, actual: Outcome) -> bool:
            if actual["error"] or imitated["error"]:
                return _is_same_error(imitated, actual)
            return is_match(index, imitated, actual)

        def is_result_match(index: int, imitated: Outcome, actual: Outcome) -> bool:
            return bool(actual["error"]) or (
                not imitated["error"] and is_match(index, imitated, actual)
            )

        if diagnosis := self._find_unique_mistake(cases, outcomes, is_error_match):
            return diagnosis
        is_explained = map(is_result_match, range(len(cases)), expected, outcomes, strict=True)
        if len(cases) - sum(is_explained) < MIN_WRONG_CASE_COUNT:
            return None
        return self._find_unique_mistake(cases, outcomes, is_result_match)

    def difference(self, expected: Outcome, actual: Outcome, is_close: IsClose) -> str:
        """Describe the first difference of `actual` from `expected` under `is_close`, if any."""
        if not self.changes and (description := self.result_difference(expected, actual, is_close)):
            return description
        for name in sorted(expected["after"], key=lambda name: name not in self.changes):
            values = expected["after"][name], actual["after"].get(name)
            if description := describe_mismatch(name, *values, is_close, ("after", name)):
                return (
                    description
                    if name in self.changes
                    else f"{name} must not change: {description}"
                )
        return ""

    def result_difference(self, expected: Outcome, actual: Outcome, is_close: IsClose) -> str:
        """Like `difference`, but compare only the returned values."""
        return describe_mismatch(
            "result", expected["result"], actual["result"], is_close, ("result",)
        )

    def _build_tolerances(
        self, cases: Sequence[Case], expected: Sequence[Outcome]
    ) -> list[IsClose]:
        return build_tolerances(
            cases, expected, lambda index: self.get_sensitivity(cases, index, expected[index])
        )

    def _build_agreement_test(
        self, cases: Sequence[Case], expected: Sequence[Outcome]
    ) -> AgreementTest:
        tolerances = self._build_tolerances(cases, expected)
        return lambda index, imitated, actual: (
            not self.difference(imitated, actual, tolerances[index])
        )

    def _find_unique_mistake(
        self, cases: Sequence[Case], outcomes: Sequence[Outcome], is_match: AgreementTest
    ) -> tuple[str, str] | None:
        """Return the cause and advice of the only mistake for which `is_match` always holds."""

        def is_match_on_all_cases(mistake: Mistake) -> bool:
            imitated = self.imitated(mistake, cases)
            return all(map(is_match, range(len(cases)), imitated, outcomes, strict=True))

        matches = [m for m in self.mistakes if any(map(is_match_on_all_cases, iterate_variants(m)))]
        return (matches[0].cause, matches[0].advice) if len(matches) == 1 else None

    def _find_known_mistake(
        self, cases: Sequence[Case], outcomes: Sequence[Outcome], tolerances: Sequence[IsClose]
    ) -> tuple[str, str] | None:
        def is_match(index: int, imitated: Outcome, actual: Outcome) -> bool:
            return not imitated["error"] and not self.difference(
                imitated, actual, tolerances[index]
            )

        return self._find_unique_mistake(cases, outcomes, is_match)

    def _find_approximate_mistake(
        self, cases: Sequence[Case], expected: Sequence[Outcome], outcomes: Sequence[Outcome]
    ) -> tuple[str, str] | None:
        """Find a known mistake that comes with a second, much smaller error."""
        tolerances = [is_approximately_equal] * len(cases)
        if not any(map(self.difference, expected, outcomes, tolerances, strict=True)):
            return None
        return self._find_known_mistake(cases, outcomes, tolerances)

    def _diagnose_generic_mistake(
        self, cases: Sequence[Case], expected: Sequence[Outcome], outcomes: Sequence[Outcome]
    ) -> tuple[str, str]:
        """Return the cause and advice for a mistake that is possible in any exercise."""

        def is_always_true(predicate: Callable[[Case, Outcome, Outcome], object]) -> bool:
            return all(map(predicate, cases, expected, outcomes, strict=False))

        def is_unmodified(name: str) -> bool:
            return is_always_true(lambda case, _, outcome: not _is_modified(case, outcome, name))

        def is_as_expected(name: str) -> bool:
            return is_always_true(
                lambda _, expected_outcome, outcome: (
                    name not in expected_outcome["after"]
                    or not describe_mismatch(
                        name, expected_outcome["after"][name], outcome["after"].get(name)
                    )
                )
            )

        for name, value in cases[0].arguments.items():
            if (
                not isinstance(value, Fresh)
                and name not in self.changes
                and not is_as_expected(name)
            ):
                return f"changes its argument {name}", "The caller still needs it as it was."
        if self.changes and all(map(is_unmodified, self.changes)):
            table = self.changes[0]
            if is_always_true(
                lambda _, expected_outcome, outcome: is_same_value(
                    expected_outcome["after"][table], outcome["result"]
                )
            ):
                return (
                    f"returns a new table, and leaves {table} as it was",
                    f"What the rule returns is ignored: assign into {table} itself, not a copy.",
                )
            return (
                f"never writes into {table}",
                f"Assign to an entry of {table}; a local name or a returned value is lost.",
            )
        if not self.changes and is_always_true(lambda _, __, outcome: outcome["result"] is None):
            return "returns nothing", "End the function with a return statement."
        is_correct = map(
            is_same_value,
            map(self._get_compared_value, expected),
            map(self._get_compared_value, outcomes),
            strict=False,
        )
        is_often_wrong = sum(is_correct) < 0.75 * len(cases)
        if is_often_wrong and is_always_true(
            lambda _, expected_outcome, outcome: is_rounded_to_integers(
                self._get_compared_value(expected_outcome), self._get_compared_value(outcome)
            )
        ):
            return (
                "cuts its numbers down to integers",
                "Look for int(), // or an array that was made with an integer dtype.",
            )
        for name in self.changes[:1]:
            if any(
                map(
                    functools.partial(_is_wrong_index_written, name),
                    cases,
                    expected,
                    outcomes,
                    strict=False,
                )
            ):
                return (
                    f"writes into the wrong entry of {name}",
                    "Check the indices, and that no loop or assignment has overwritten one.",
                )
        return "", ""

    def _get_compared_value(self, outcome: Outcome) -> Any:
        return outcome["after"].get(self.changes[0]) if self.changes else outcome["result"]


def _is_wrong_index_written(name: str, case: Case, expected: Outcome, actual: Outcome) -> bool:
    """Return whether the answer modified only entries that the reference did not."""
    before = to_float_array(serialize_value(case.arguments[name]))
    correct, after = (to_float_array(outcome["after"].get(name)) for outcome in (expected, actual))
    if before is None or correct is None or after is None:
        return False
    if not before.shape == correct.shape == after.shape:
        return False
    is_expected_change, is_actual_change = correct != before, after != before
    return bool(
        is_expected_change.any()
        and is_actual_change.any()
        and not (is_expected_change & is_actual_change).any()
    )


def iterate_variants(mistake: Mistake) -> Iterator[Mistake]:
    """Yield `mistake` once for each of its implementations."""
    yield mistake
    for variant in mistake.variants:
        yield replace(mistake, wrong=variant)


def _is_same_error(imitated: Outcome, actual: Outcome) -> bool:
    if imitated["error"] or get_error_type(actual["error"]) not in ARITHMETIC_ERRORS:
        return get_error_type(imitated["error"]) == get_error_type(actual["error"])
    values = iterate_leaves([imitated["result"], imitated["after"]])
    return any(isinstance(value, float) and not math.isfinite(value) for value in values)


def _is_modified(case: Case, outcome: Outcome, name: str) -> bool:
    before = serialize_arguments(case, {name: case.arguments[name]}, Serializer())
    return bool(describe_mismatch(name, before.get(name), outcome["after"].get(name), is_equal))
