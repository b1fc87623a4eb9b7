"""What users have stored in format 1 must open in every later release. Never edit these samples."""

import json

import pytest

from autograder.config.settings import Settings
from autograder.errors import CourseError
from autograder.gradebook.result import Result
from autograder.submissions.receipt import Receipt
from rlcourse.checks.recorded import deserialize_exercise
from rlcourse.course.workspace import handout, progress

RESULT = """{"format": 1, "problem": "", "is_our_fault": false, "scores": {"td/check_f": {
"points": 0.0, "status": "failed", "message": "m", "evidence": "e", "cause": "c", "stopped": ""}},
"comments": {"td/f": "m"}, "answers": {"td/check_f": "ab"}, "notes": ["n"], "doubts": ["d"]}"""
RECEIPT = """{"format": 1, "lms": "canvas", "lms_id": "7", "name": "doe", "label": "doe_LATE_7_9_",
"late": true, "time": "", "attempt": 9, "order": ["td.ipynb"], "replaces": "", "refused": ""}"""
HANDOUT = """{"format": 1, "assignment": "hw", "due": "", "solutions": false, "notebooks": {},
"exercises": {"f": {"parameters": ["x"], "hints": [], "changes": [], "mistakes": [],
"cases": [["", 0, {"x": ["array", "float64", [2], [1.0, 2.0]]}]],
"outcomes": [{"result": 3.0, "after": {"x": [1.0, 2.0]}, "error": "", "printed": ""}]}}}"""
SETTINGS = """format = 1
timezone = "UTC"
[assignments.hw]
due = 2027-02-01
drop = ["f"]
points = { g = 3 }
late_penalty_per_day = 10
"""


def test_format_1(tmp_path):
    files = {".rlgrade.json": RECEIPT, "handout.json": HANDOUT, "rlgrade.toml": SETTINGS}
    for name, text in (files | {"progress.json": '{"format": 1, "passed": {"f": true}}'}).items():
        (tmp_path / name).write_text(text)
    assert Result.from_json(RESULT).scores["td/check_f"].cause == "c"
    assert (Receipt.read(tmp_path).late, Receipt.read(tmp_path).order) == (True, ["td.ipynb"])
    assert (
        deserialize_exercise("f", handout.read_handout(tmp_path).exercises["f"])
        .draw_cases(0)[0]
        .x.sum()
        == 3
    )
    assert Settings(tmp_path).get_question_overrides("hw") == (["f"], {"g": 3})
    assert Settings(tmp_path).get_deadline("hw").due.isoformat() == "2027-02-01T23:59:00+00:00"
    assert progress.read_progress(tmp_path) == {"f": True}


def test_a_result_with_no_restriction_summary_opens_whole():
    result = Result.from_json(RESULT)
    assert result.scores["td/check_f"].restriction_summary == ""
    expected = json.loads(RESULT)
    expected["scores"]["td/check_f"]["restriction_summary"] = ""
    assert json.loads(result.to_json()) == expected


def test_the_keys_of_a_format_2_receipt():
    assert set(json.loads(Receipt().to_bytes())) == {
        *("format", "lms", "lms_id", "name", "label", "late", "time", "attempt", "order"),
        *("refused", "downloaded", "alternative_id", "content", "sequence", "pinned", "repeated"),
        *("is_manual", "uploads", "is_dated_by_upload", "worksheet_times"),
    }


def test_a_newer_format_is_refused():
    with pytest.raises(CourseError, match="newer rlcourse"):
        Result.from_json('{"format": 2}')
