"""Score one test cell: judge its calls of `rl.check`, and run the rest of its code."""

from collections.abc import Mapping
from dataclasses import replace

from rlcourse.checks.probe import find_undefined_names, get_error_type
from rlcourse.checks.verdict import Status, Verdict, build_failure
from rlcourse.core import timeout
from rlcourse.course.execution.limits import Limits
from rlcourse.course.execution.protocol import ProbeReply, Run, RunReply, StepError
from rlcourse.course.execution.session import Session
from rlcourse.course.grading.judge import Judge, hide_cases
from rlcourse.course.notebook.entry import Entry
from rlcourse.course.notebook.names import find_bound_names, find_read_names
from rlcourse.course.notebook.template import Check, Part, Template


class Scorer:
    """Scores the tests of `template` in `session`. `errors` holds each failed cell's error."""

    def __init__(
        self, template: Template, session: Session, judge: Judge, errors: Mapping[Entry, str]
    ) -> None:
        self._template, self._session, self._judge, self._errors = template, session, judge, errors
        self.restored_names: set[str] = set()  # the instructor's names that the student rebound

    def score_test(self, test: Part, limits: Limits) -> Verdict:
        """Run `test` within `limits`, and return a verdict that has its score."""
        result = Verdict(Status.PASSED, "", score=test.cell.points)
        for check in test.checks:
            check_result = self._score_check(check, limits, test.cell.points)
            if check_result.status != Status.PASSED:
                return check_result
            result = result if check.hidden and result.message else check_result
        if test.checks and not test.code.strip():
            return result
        return self._run_plain_test(test, limits)

    def protect_request(self, request: Run, *, include_shared: bool = False) -> Run:
        """Return `request` as instructor code, which sees the instructor's values of its names.

        `Template.shared_names` keep the student's values, unless `include_shared` (default False).
        """
        answer_names = self._template.answer_names
        exempt = answer_names | (set() if include_shared else self._template.shared_names)
        restore, guarded = (
            find_read_names(request.source) - exempt,
            find_bound_names(request.source) - answer_names,
        )
        return replace(request, instructors=True, binds=guarded, restore=restore)

    def _score_check(self, check: Check, limits: Limits, points: float) -> Verdict:
        if not self._judge.has_cases(check):
            message = f"○ {check.function} is checked only when it is graded."
            return Verdict(Status.UNDECIDED, message, evidence=message)
        try:
            reply = self._probe_answer(check, limits)
            result = self._judge_reply(check, reply, limits)
        except StepError as error:
            return _build_crash_verdict(check.function, error)
        if result.status == Status.UNDECIDED:
            return result
        is_passed = result.status == Status.PASSED
        is_hidden = check.hidden and not is_passed and bool(reply["attempt"])
        result = replace(
            result,
            message=hide_cases(check, result) if is_hidden else result.message,
            evidence=result.message,
            score=float(points * is_passed),
            has_error=result.has_error or reply["raised"],
        )
        return _add_restrictions(result, reply)

    def _probe_answer(self, check: Check, limits: Limits) -> ProbeReply:
        reply = self._judge.probe_answer(self._session, check, limits)
        rebound_names = set(reply["rebound"]) - self._template.answer_names
        if rebound_names and reply["raised"]:
            retry = self._judge.probe_answer(self._session, check, limits, rebound_names)
            if retry["attempt"] and not retry["raised"]:
                reply = retry
                self.restored_names |= rebound_names
        return reply

    def _judge_reply(self, check: Check, reply: ProbeReply, limits: Limits) -> Verdict:
        if not (internal_error := reply["fault"]):
            if not reply["attempt"]:
                return self._build_undefined_verdict(check.function)
            try:
                return self._judge.get_verdict(check, reply["attempt"], limits)
            except StepError:
                raise
            except (Exception, timeout.TimeoutInterrupt) as error:
                internal_error = repr(error)
        message = f"{check.function} could not be judged, and is left to the instructor."
        evidence = f"{message} The check raised {internal_error:.300}."
        return Verdict(Status.UNDECIDED, message, evidence=evidence)

    def _build_undefined_verdict(self, name: str) -> Verdict:
        for entry, error in self._errors.items():
            if name in find_bound_names(entry.source) or (entry.part and name in entry.part.names):
                result = build_failure(f"{name} is not defined, because its cell failed.", error)
                result = replace(result, undefined_names=find_undefined_names(error))
                break
        else:
            advice = "Keep the name that the lesson gives, in a code cell."
            result = build_failure(f"{name} is not defined.", advice)
        return replace(result, is_incomplete=True, has_error=True)

    def _run_plain_test(self, test: Part, limits: Limits) -> Verdict:
        """As in nbgrader, an error scores 0, and a final numeric expression is partial credit."""
        request = self.protect_request(Run(test.code, limits))
        try:
            reply = self._session.run(request)
            strict_request = self.protect_request(request, include_shared=True)
            shared_names = set(strict_request.restore) - set(request.restore)
            if reply["error"] and shared_names & set(reply["rebound"]):
                request, reply = strict_request, self._session.run(strict_request)
        except StepError as error:
            return _build_crash_verdict(test.cell.grade_id, error)
        self.restored_names |= set(reply["rebound"]) & set(request.restore)
        result = replace(self._score_plain_test(test, reply), outputs=reply["outputs"])
        return _add_restrictions(result, reply)

    def _score_plain_test(self, test: Part, reply: RunReply) -> Verdict:
        name, points = test.cell.grade_id, test.cell.points
        if reply["error"] or reply["complained"]:
            return self._build_plain_failure(test, reply)
        score = reply.get("value", points)
        if not 0 <= score <= points:
            text = f"{name} gave {score:g} points out of {points:g}, and is left to the instructor."
            return Verdict(Status.UNDECIDED, text, evidence=text)
        if score == points:
            return Verdict(Status.PASSED, f"✓ {name} passes.", score=score)
        text = f"✗ {name} earns {score:g} of {points:g} points."
        return Verdict(Status.PARTIAL if score else Status.FAILED, text, score=score, evidence=text)

    def _build_plain_failure(self, test: Part, reply: RunReply) -> Verdict:
        name, error = test.cell.grade_id, reply["error"] or "It reported a failure on stderr."
        answer = self._template.answers.get(test)
        answer_errors = [
            f"Its answer cell failed: {text}"
            for entry, text in self._errors.items()
            if answer and entry.part is answer
        ][:1]
        evidence = build_failure(f"{name} fails.", error, *answer_errors).message
        error_type = get_error_type(reply["error"])
        is_unwritten = error_type == "NotImplementedError"
        if is_unwritten:
            message = f"○ The answer that {name} tests is not written yet."
        elif reply["error"] and reply["statement"].strip() in test.cell.source:
            message = evidence
        else:
            message = build_failure(f"{name} fails on a hidden test.", *answer_errors).message
        return Verdict(
            Status.UNWRITTEN if is_unwritten else Status.FAILED,
            message,
            score=0.0,
            evidence=evidence,
            has_error=bool(reply["error"]) and not is_unwritten and error_type != "AssertionError",
            is_incomplete=is_unwritten or error_type == "NameError",
            undefined_names=find_undefined_names(error, *answer_errors),
        )


def _build_crash_verdict(name: str, error: StepError) -> Verdict:
    result = build_failure(f"{name} {error}.")
    return replace(result, score=0.0, evidence=result.message, stopped=str(error))


def _add_restrictions(result: Verdict, reply: RunReply | ProbeReply) -> Verdict:
    """An instructor may raise a limit, so exceeding one is distinguished from a wrong answer."""
    return replace(result, stopped=reply["stopped"], restrictions=reply["restrictions"])
