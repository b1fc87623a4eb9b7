"""The result of grading one submission, which the gradebook stores as JSON."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

from autograder.errors import CourseError
from rlcourse.core.storage import check_format_version

FORMAT_VERSION = 1


class Basis(NamedTuple):
    """Fingerprints of the inputs from which a result was computed."""

    submission: str
    assignment: str
    checks: str


NO_BASIS = Basis("", "", "")  # it matches no submission


@dataclass
class Score:
    """One cell's points, and the reason for any that were lost."""

    points: float | None  # None if it needs a manual mark
    status: str  # the verdict's status, or "written" for an answer that awaits marking
    message: str = ""  # for the student
    evidence: str = ""  # for the instructor
    cause: str = ""
    stopped: str = ""  # the limit that it exceeded, completing "it …"
    restriction_summary: str = ""  # the other limits and denials that may have cost the points


@dataclass
class Result:
    problem: str = ""  # why nothing could be graded
    is_grader_error: bool = False  # then the next run tries again
    scores: dict[str, Score] = field(default_factory=dict)  # by notebook/grade_id
    comments: dict[str, str] = field(default_factory=dict)  # by notebook/grade_id of the answer
    answers: dict[str, str] = field(default_factory=dict)  # fingerprint of each scored answer
    notes: list[str] = field(default_factory=list)  # the repairs
    instructor_warnings: list[str] = field(default_factory=list)  # warnings for the instructor

    def to_json(self) -> str:
        """Return the stored form. Its keys belong to the format, and never follow a rename."""
        scores = {
            name: {
                "points": score.points,
                "status": score.status,
                "message": score.message,
                "evidence": score.evidence,
                "cause": score.cause,
                "stopped": score.stopped,
                "restriction_summary": score.restriction_summary,
            }
            for name, score in self.scores.items()
        }
        return json.dumps(
            {
                "format": FORMAT_VERSION,
                "problem": self.problem,
                "is_our_fault": self.is_grader_error,
                "scores": scores,
                "comments": self.comments,
                "answers": self.answers,
                "notes": self.notes,
                "doubts": self.instructor_warnings,
            }
        )

    @classmethod
    def from_json(cls, text: str) -> Result:
        """Return the result that `to_json` stored as `text`, in this or an earlier release."""
        stored = json.loads(text)
        check_format_version(stored["format"], FORMAT_VERSION, "The gradebook", CourseError)
        scores = {
            name: Score(
                points=score["points"],
                status=score["status"],
                message=score["message"],
                evidence=score["evidence"],
                cause=score["cause"],
                stopped=score["stopped"],
                restriction_summary=score.get("restriction_summary", ""),  # not in early results
            )
            for name, score in stored["scores"].items()
        }
        return cls(
            problem=stored["problem"],
            is_grader_error=stored["is_our_fault"],
            scores=scores,
            comments=stored["comments"],
            answers=stored["answers"],
            notes=stored["notes"],
            instructor_warnings=stored["doubts"],
        )
