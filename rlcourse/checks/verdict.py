"""Convert an attempt into a verdict, whose message is the student's diagnosis."""

import enum
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlcourse.checks.cases import Case
from rlcourse.checks.error_causes import find_error_cause
from rlcourse.checks.exercise import Exercise, Fault
from rlcourse.checks.probe import (
    TIMEOUT_SECONDS,
    Attempt,
    Obstacle,
    find_undefined_names,
    run_attempt,
)
from rlcourse.core.messages import Feedback


class CheckFailed(Feedback, AssertionError):
    """An answer is wrong, or not written yet. The message is the diagnosis."""


class Status(enum.StrEnum):
    """The result of a check or a test. The gradebook stores these values."""

    PASSED = "passed"
    PARTIAL = "partly"
    FAILED = "failed"
    UNWRITTEN = "unwritten"
    UNDECIDED = "undecided"  # the grader or the test may be at fault


@dataclass(frozen=True)
class Verdict:
    """The result of one check or one test cell."""

    status: Status
    message: str  # for the student; it reveals no hidden case
    cause: str = ""  # the known mistake, if the answer behaves like one
    advice: str = ""  # how to fix `cause`
    has_mismatch: bool = False  # every call returned, but some value is not the expected one
    has_error: bool = False  # the answer raised an exception or is undefined
    is_incomplete: bool = False  # the answer is undefined, or raises NotImplementedError
    undefined_names: frozenset[str] = frozenset()  # from the NameErrors that it reports

    # `rlcourse.course.grading` sets the remaining fields.
    score: float | None = None  # None if the status is UNDECIDED
    evidence: str = ""  # for the instructor: the message, including hidden cases
    outputs: Sequence[list[str]] = ()  # of the test cell, each as [kind, content]
    stopped: str = ""  # the limit that was exceeded, completing "it …"
    restrictions: Sequence[str] = ()  # other limits and denials, in the same form
    restriction_summary: str = ""  # for the instructor: each restriction that may have cost points


@np.errstate(all="ignore")  # an answer's NaN or infinity is for the verdict to report
def judge_attempt(
    exercise: Exercise, cases: Sequence[Case], attempt: Attempt, seconds: float = TIMEOUT_SECONDS
) -> Verdict:
    """Return the verdict on `attempt`, an answer's outcomes on the `cases` of `exercise`.

    `seconds` (default TIMEOUT_SECONDS) is the timeout that the attempt had, for the message.
    """
    if "obstacle" in attempt:
        return _build_obstacle_verdict(exercise, cases, attempt, seconds)
    name, outcomes = exercise.name, attempt["outcomes"]
    if errors := [i for i, outcome in enumerate(outcomes) if outcome["error"]]:
        first_error = outcomes[errors[0]]
        diagnosis = exercise.diagnose_errors(cases, outcomes) or find_error_cause(first_error)
        fault = Fault(errors, first_error["error"], *diagnosis or ())
        error_free_situations = {case.situation for case in cases} - {
            cases[i].situation for i in errors
        }
        headline = (
            f"raises an error {cases[errors[0]].situation if error_free_situations else ''}".strip()
        )
    elif result_fault := exercise.fault(cases, outcomes):
        fault, headline = result_fault, _format_headline(cases, result_fault.failed)
    else:
        return Verdict(Status.PASSED, f"✓ {name} is right on all {len(cases)} cases.")

    lines = []
    if fault.cause:
        lines.append(format_cause(fault.cause, fault.advice))
    elif attempt["unused"] and not errors:
        lines.append(f"It never uses its argument {' or '.join(attempt['unused'])}.")
    lines += [exercise.describe(cases[i]) for i in fault.failed[:1]]
    lines.append(fault.evidence)
    if fault.failed and (printed := outcomes[fault.failed[0]]["printed"].rstrip()):
        lines += ["In this case it printed:", textwrap.indent(printed, "  ")]
    return replace(
        build_failure(f"{name} {headline}.", *lines),
        cause=fault.cause,
        advice=fault.advice,
        has_mismatch=not errors,
        has_error=bool(errors),
        undefined_names=find_undefined_names(fault.evidence),
    )


def judge_answer(
    exercise: Exercise,
    answer: Callable[..., Any],
    cases: Sequence[Case],
    *,
    allow_reference: bool = False,
) -> Verdict:
    """Call `answer` on `cases` in this process, within the default limits, and return the verdict.

    An answer that calls `exercise.reference` fails, unless `allow_reference` (default False).
    """
    reference = None if allow_reference else exercise.reference
    return judge_attempt(exercise, cases, run_attempt(answer, reference, cases))


def format_cause(cause: str, advice: str) -> str:
    """Return the line of a message that gives `cause` and its `advice`."""
    return f"Likely cause: it {cause}. {advice}"


def build_failure(headline: str, *lines: str) -> Verdict:
    """Return a failed verdict whose message is `headline`, followed by the non-empty `lines`."""
    body = [textwrap.indent(line, "  ") for line in lines if line]
    return Verdict(Status.FAILED, "\n".join([f"✗ {headline}", *body]))


def _format_headline(cases: Sequence[Case], failed: Sequence[int]) -> str:
    wrong = [cases[i].situation for i in failed]
    right = [case.situation for case in cases if case.situation not in wrong]
    if wrong and right and wrong[0] and right[0]:
        return f"is right {right[0]}, and wrong {wrong[0]}"
    return f"is wrong on {len(failed)} of {len(cases)} cases" if failed else "is not right yet"


def _build_obstacle_verdict(
    exercise: Exercise, cases: Sequence[Case], attempt: Attempt, seconds: float
) -> Verdict:
    name, detail = exercise.name, attempt.get("detail", "")
    match attempt["obstacle"]:
        case Obstacle.UNWRITTEN:
            message = f"○ {name} is not written yet. For help: rl.hint({name})"
            return Verdict(Status.UNWRITTEN, message, is_incomplete=True)
        case Obstacle.PLACEHOLDER:
            advice = f"Delete {detail or 'the raise statement'}, and run the cell again."
            result = build_failure(f"{name} still reaches its placeholder.", advice)
            return replace(result, is_incomplete=True)
        case Obstacle.WRONG_SIGNATURE:
            return build_failure(f"{name} cannot be called as {exercise.signature}.", detail)
        case Obstacle.USES_REFERENCE:
            return build_failure(
                f"{name} uses the library's own {name}.",
                "That is the answer that it is compared with, so write the steps yourself.",
            )
        case Obstacle.OUTPUT_LIMIT:
            return build_failure(
                f"{name} printed so much that it was stopped{detail and f', on {detail}'}.",
                "Look for a loop that never ends, or take the print out.",
            )
        case Obstacle.TIMEOUT:
            return build_failure(
                f"{name} was still running after {seconds:g} s.",
                f"Look for a loop that never ends{detail and f'; it was stopped on {detail}'}.",
                *map(exercise.describe, cases[len(attempt["outcomes"]) :][:1]),
            )
