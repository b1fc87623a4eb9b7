"""Run a repaired notebook and score each test, for `rlcourse check` and the grader."""

import contextlib
import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rlcourse.checks.probe import get_error_type
from rlcourse.checks.verdict import Status, Verdict
from rlcourse.course.execution.limits import Limits
from rlcourse.course.execution.process import Process
from rlcourse.course.execution.protocol import Run, StepError, WorkerDiedError
from rlcourse.course.execution.session import Session
from rlcourse.course.grading.judge import Judge
from rlcourse.course.grading.scoring import Scorer
from rlcourse.course.notebook.cells import Role
from rlcourse.course.notebook.dependencies import DependencyGraph
from rlcourse.course.notebook.entry import Entry
from rlcourse.course.notebook.names import (
    Statement,
    find_bound_names,
    find_read_names,
    parse_statements,
)
from rlcourse.course.notebook.repair import RepairedNotebook
from rlcourse.course.notebook.template import Template

# In total, the cells that a student adds get this many times one cell's timeout. After that only
# their definitions run, with the same budget again.
ADDED_CELL_BUDGET_FACTOR = 12
MAX_CAUSES = 5  # listed for one test
# A statement that raises one of these may have succeeded in the student's kernel, with its state.
STATE_DEPENDENT_ERRORS = ("NameError", "AttributeError", "KeyError", "OSError", "CheckFailed")
CONSTANT_ASSIGNMENT = re.compile(r"\w+ *= *[-+.\d][-+.\w]* *(#.*)?")


@dataclass(frozen=True)
class CellLimits:
    """The default limits of a cell, and the overrides for particular cells."""

    usual: Limits = field(default_factory=Limits)
    special: Mapping[str, Limits] = field(default_factory=dict)  # by grade_id

    def get_limits(self, *grade_ids: str) -> Limits:
        """Return the override for the first of `grade_ids` that has one, or the default."""
        return next((self.special[name] for name in grade_ids if name in self.special), self.usual)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> CellLimits:
        """Return the instance for which `dataclasses.asdict` gave `fields`."""
        special = {grade_id: Limits(**limits) for grade_id, limits in fields["special"].items()}
        return cls(Limits(**fields["usual"]), special)


@dataclass
class NotebookResult:
    """The verdicts on one notebook, and the outputs and errors of its cells."""

    notes: list[str]
    marks: dict[str, Verdict] = field(default_factory=dict)  # by the test's grade_id
    outputs: dict[Entry, list[list[str]]] = field(default_factory=dict)
    errors: dict[Entry, str] = field(default_factory=dict)  # of cells that are not tests
    instructor_warnings: list[str] = field(default_factory=list)  # warnings for the instructor


def grade_notebook(
    template: Template,
    notebook: RepairedNotebook,
    launch: Callable[[], Process],
    judge: Judge,
    allowance: CellLimits,
) -> NotebookResult:
    """Run `notebook`, a version of `template`, and return its verdicts.

    `launch` starts a worker, `judge` judges calls of `rl.check`, and `allowance` limits each cell.
    An answer is scored at its test's position, or at the end if it is not defined by then.
    """
    with contextlib.closing(Session(launch)) as session:
        return _NotebookRun(template, notebook, session, judge, allowance).result


class _NotebookRun:
    def __init__(
        self,
        template: Template,
        notebook: RepairedNotebook,
        session: Session,
        judge: Judge,
        allowance: CellLimits,
    ) -> None:
        self._template, self._session, self._allowance = template, session, allowance
        self.result = result = NotebookResult(list(notebook.notes))
        self._scorer = Scorer(template, session, judge, result.errors)
        self._skipped_names: set[str] = set()
        self._added_cell_seconds = 0.0
        self._restrictions: dict[Entry, list[str]] = {}  # each completes "the cell …"
        tests = {}
        for i, entry in enumerate(notebook.entries):
            if entry.part and entry.part.cell.role == Role.TEST:
                tests[i] = entry
                self._store_verdict(entry, self._score_test(entry))
            elif entry.is_code:
                self._run_cell(entry)
        for i, entry in tests.items():
            self._rescore_test(
                entry, [e for e in notebook.entries[i:] if e.is_from_student and e.code]
            )
        self._explain_lost_points(notebook, tests.values())
        if restored := sorted(self._scorer.restored_names):
            result.notes.append(f"Names were given back their meaning: {', '.join(restored)}.")

    def _get_limits(self, entry: Entry) -> Limits:
        if not (part := entry.part):
            return self._allowance.usual
        answer = self._template.answers.get(part)
        return self._allowance.get_limits(
            part.cell.grade_id, answer.cell.grade_id if answer else ""
        )

    def _score_test(self, entry: Entry) -> Verdict:
        assert entry.part
        return self._scorer.score_test(entry.part, self._get_limits(entry))

    def _store_verdict(self, entry: Entry, verdict: Verdict) -> None:
        assert entry.part
        self.result.marks[entry.part.cell.grade_id] = verdict
        self.result.outputs[entry] = list(verdict.outputs)

    def _run_cell(self, entry: Entry) -> None:
        if entry.code != entry.source:
            self._skipped_names |= find_bound_names(entry.source) - find_bound_names(entry.code)
        if not entry.code.strip():
            return
        code, is_added = entry.code, not entry.part
        budget_seconds = ADDED_CELL_BUDGET_FACTOR * self._allowance.usual.seconds
        if is_added and (used_budget_count := self._added_cell_seconds // budget_seconds):
            self.result.instructor_warnings[:] = [
                "The added cells took too long in all, and some were cut."
            ]
            self._restrictions[entry] = [
                f"was not run in full, because the added cells had used their {budget_seconds:g} s"
            ]
            code = "\n".join(
                s.text for s in parse_statements(code) if s.defines and used_budget_count == 1
            )
        request = Run(code, self._get_limits(entry), excused=frozenset(self._skipped_names))
        if entry.part and entry.part.cell.role == Role.LOCKED:
            request = self._scorer.protect_request(request)
        elif entry.part and entry.part.is_editable_code and code == entry.part.full:
            guarded = find_bound_names(code) - self._template.answer_names
            request = dataclasses.replace(request, binds=guarded)
        restrictions = self._restrictions.setdefault(entry, [])
        retained: Iterable[Statement] = ()
        try:
            reply = self._session.run(request)
        except StepError as error:
            self.result.errors[entry] = f"it {error}"
            restrictions.append(str(error))
            if not isinstance(
                error, WorkerDiedError
            ):  # the student's own computer had no such limit
                retained = itertools.takewhile(_is_inert, parse_statements(code))
        else:
            self.result.outputs[entry] = reply["outputs"]
            restrictions += filter(None, [*reply["restrictions"], reply["stopped"]])
            if reply["error"]:
                self.result.errors[entry] = reply["error"]
            if get_error_type(reply["error"]) in STATE_DEPENDENT_ERRORS:
                retained = filter(_is_inert, parse_statements(code)[reply["finished"] + 1 :])
            if reply["passed_over"]:
                self.result.notes.append(
                    f"Cell {entry.number} went on after a line that cannot work here: "
                    f"{reply['passed_over'][0][:500].rstrip('.')}."
                )
        self._added_cell_seconds += is_added * self._session.last_step_seconds
        self._run_definitions(entry, list(retained))

    def _run_definitions(self, entry: Entry, retained: list[Statement]) -> None:
        """Run the `retained` statements of a failed cell, so that its definitions are not lost."""
        if entry.is_from_student and any(statement.defines for statement in retained):
            with contextlib.suppress(StepError):
                source = "\n".join(statement.text for statement in retained)
                reply = self._session.run(Run(source, self._get_limits(entry)))
                self._restrictions[entry] += reply["restrictions"]
                if not reply["error"] and not reply["passed_over"]:
                    names = ", ".join(sorted(find_bound_names(source)))
                    self.result.notes.append(
                        f"Cell {entry.number} failed; these of its definitions were kept: "
                        f"{names:.300}."
                    )

    def _explain_lost_points(self, notebook: RepairedNotebook, tests: Iterable[Entry]) -> None:
        """Add to each failed test's verdict the restrictions that may have caused the failure."""
        restricted = {
            entry: descriptions
            for entry, descriptions in self._restrictions.items()
            if descriptions
        }
        graph = DependencyGraph(e.source for e in notebook.entries if restricted and e.is_code)
        for test in tests:
            assert test.part
            verdict = self.result.marks[test.part.cell.grade_id]
            if verdict.status == Status.PASSED:
                continue
            related = [e for e in restricted if graph.can_affect(e.source, test.source)]
            if (
                verdict.has_error
            ):  # the cause can be a file or a setting, which no name links to a cell
                related += [entry for entry in restricted if entry not in related]
            causes = [
                f"{_get_cell_label(entry)} {description}."
                for entry in related
                for description in dict.fromkeys(restricted[entry])
            ][:MAX_CAUSES]
            own_causes = [f"The test or its answer {text}." for text in verdict.restrictions]
            explained = dataclasses.replace(
                verdict,
                message=_append_causes(
                    verdict.message, causes
                ),  # `own_causes` may quote hidden cases
                evidence=_append_causes(verdict.evidence, [*own_causes, *causes]),
                restriction_summary=" ".join([*own_causes, *causes]),
            )
            self._store_verdict(test, explained)

    def _rescore_test(self, entry: Entry, later_entries: list[Entry]) -> None:
        """Score a failed test again, if `later_entries` may define a name that it needs."""
        assert entry.part
        first_verdict = self.result.marks[entry.part.cell.grade_id]
        if first_verdict.status == Status.PASSED:
            return
        answer = self._template.answers.get(entry.part)
        later_answer_names = (
            e.part.names for e in later_entries if e.part and e.part is not answer
        )
        tested_names = find_read_names(entry.source) - find_bound_names(entry.source)
        if (
            frozenset().union(*later_answer_names)
            & tested_names
            & self._template.duplicate_answer_names
        ):
            return  # by the end, the name holds the answer to another exercise
        later_names = frozenset().union(*(find_bound_names(cell.code) for cell in later_entries))
        redefined_names = later_names & find_read_names(entry.source) & self._template.answer_names
        missing_helper_names = later_names & first_verdict.undefined_names
        if not (
            redefined_names
            or missing_helper_names
            or (first_verdict.is_incomplete and later_entries)
        ):
            return
        if not entry.part.checks and not (redefined_names or missing_helper_names):
            return  # a plain test may change things, so it is not run twice for nothing
        second_verdict = self._score_test(entry)
        if first_verdict.is_incomplete or missing_helper_names:
            if second_verdict.status == Status.PASSED or not second_verdict.is_incomplete:
                self._store_verdict(entry, second_verdict)
                note = f"{entry.part.cell.grade_id} was run at the end, after what it needs."
                self.result.notes.append(note)
        elif second_verdict.status == Status.PASSED:
            note = (
                f"{', '.join(sorted(redefined_names))} is wrong where its test stands. "
                "A version further down passes, but does not count."
            )
            self.result.instructor_warnings.append(note)
            message = f"{first_verdict.message}\n  {note}"
            self._store_verdict(entry, dataclasses.replace(first_verdict, message=message))


def _get_cell_label(entry: Entry) -> str:
    """A cell that the student's notebook lacks has no number."""
    if entry.number:
        return f"Cell {entry.number}"
    grade_id = entry.part and entry.part.cell.grade_id
    return f"The cell {grade_id}" if grade_id else "A cell of the assignment"


def _append_causes(text: str, causes: list[str]) -> str:
    return "\n  ".join([text, *(f"Possible cause: {cause}" for cause in causes)])


def _is_inert(statement: Statement) -> bool:
    """Return whether `statement` is a definition, or the assignment of a numeric constant."""
    return statement.defines or bool(CONSTANT_ASSIGNMENT.fullmatch(statement.text))
