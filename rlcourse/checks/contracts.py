"""Exercises with many correct results, which are judged by a contract, not by the reference."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rlcourse.checks.cases import Case
from rlcourse.checks.comparison import describe_mismatch, to_float_array
from rlcourse.checks.exercise import AgreementTest, Exercise, Fault
from rlcourse.checks.probe import Outcome


@dataclasses.dataclass(frozen=True, kw_only=True)
class ContractExercise(Exercise):
    breach: Callable[[Case, Outcome], str]  # describes a violation of the contract, or ""
    alike: Callable[[Case, Outcome, Outcome], bool]  # whether a mistake matches an answer

    def fault(self, cases: Sequence[Case], outcomes: Sequence[Outcome]) -> Fault | None:
        violations = [
            self.breach(case, outcome) or self._describe_modified_argument(case, outcome)
            for case, outcome in zip(cases, outcomes, strict=True)
        ]
        failed = [i for i, violation in enumerate(violations) if violation]
        if not failed:
            return None
        return Fault(failed, violations[failed[0]], *self.diagnose(cases, outcomes))

    def diagnose(self, cases: Sequence[Case], outcomes: Sequence[Outcome]) -> tuple[str, str]:
        """Return the cause and advice for `outcomes` on `cases`, or two empty strings."""
        is_match = self._build_agreement_test(cases, ())
        diagnosis = self._find_unique_mistake(cases, outcomes, is_match)
        return diagnosis or self._diagnose_generic_mistake(cases, self.expected(cases), outcomes)

    def _build_agreement_test(
        self, cases: Sequence[Case], expected: Sequence[Outcome]
    ) -> AgreementTest:
        return lambda index, *outcomes: self.alike(cases[index], *outcomes)

    def _describe_modified_argument(self, case: Case, outcome: Outcome) -> str:
        for name, before in case.arguments.items():
            is_read_only = isinstance(before, np.ndarray) and name not in self.changes
            if is_read_only and (
                change := describe_mismatch(name, before.tolist(), outcome["after"].get(name))
            ):
                return f"{name} must not change: {change}"
        return ""


def describe_shape_error(name: str, value: Any, shape: tuple[int, ...]) -> str:
    """Describe how `value`, called `name`, is not a numeric array of `shape`, if so."""
    array = to_float_array(value)
    if array is not None and array.shape == shape:
        return ""
    description = f"{value!r:.200}" if array is None else f"shape {array.shape}"
    return f"expected {name} to be one array of numbers, of shape {shape}; got {description}"
