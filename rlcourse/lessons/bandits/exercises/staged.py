"""A diagnosis in two stages: on the basic cases first, and then on all cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Fault
from rlcourse.checks.probe import Outcome


@dataclass(frozen=True)
class MistakeDetector:
    """A mistake with too many implementations to list. `matches(case, outcome)` detects it."""

    cause: str
    advice: str
    matches: Callable[[Case, Outcome], bool]


@dataclass(frozen=True, kw_only=True)
class StagedExercise(Exercise):
    """An exercise whose basic cases, those in the first case's situation, are diagnosed first.

    A wrong formula often comes with a second error, in tie-breaking or overflow. The combination
    matches no known mistake, but the basic cases still identify the wrong formula.
    """

    # Reported if no mistake is identified and it matches on every case.
    fallback_detector: MistakeDetector | None = None

    def fault(self, cases: Sequence[Case], outcomes: Sequence[Outcome]) -> Fault | None:
        if (fault := super().fault(cases, outcomes)) is None:
            return None
        basic_indices = [i for i, case in enumerate(cases) if case.situation == cases[0].situation]
        if basic_fault := super().fault(
            [cases[i] for i in basic_indices], [outcomes[i] for i in basic_indices]
        ):
            fault = replace(fault, cause=basic_fault.cause, advice=basic_fault.advice)
        detector = self.fallback_detector
        if (
            not fault.cause
            and detector
            and all(map(detector.matches, cases, outcomes, strict=False))
        ):
            return replace(fault, cause=detector.cause, advice=detector.advice)
        return fault
