"""handout.json is written in format 2, and format 1 still opens."""

import json

import pytest

import rlcourse as rl
from rlcourse.core.messages import Feedback
from rlcourse.course.workspace import handout

# As rlcourse 0.1 wrote it. Do not edit this sample.
FORMAT_1 = """{"format": 1, "assignment": "hw", "due": "2027-02-01", "solutions": false,
"notebooks": {"hw": {"cells": []}}, "exercises": {"double": {"parameters": ["x"],
"hints": ["Add x to itself."], "changes": [], "cases": [["", 0, {"x": 3.0}]],
"outcomes": [{"result": 6.0, "after": {}, "error": "", "printed": ""}],
"mistakes": [["it squares x", "Multiply by 2.",
[{"result": 9.0, "after": {}, "error": "", "printed": ""}]]]}}}"""


def test_format_1_opens_and_checks_its_private_exercise(tmp_path, monkeypatch):
    (tmp_path / "handout.json").write_text(FORMAT_1)
    monkeypatch.chdir(tmp_path)
    exercises = json.loads(FORMAT_1)["exercises"]
    expected = handout.Handout("hw", "2027-02-01", False, {"hw": {"cells": []}}, exercises)
    assert handout.read_handout(tmp_path) == expected
    rl.check(lambda x: x + x, "double")
    with pytest.raises(rl.CheckFailed, match="it squares x"):
        rl.check(lambda x: x * x, "double")


def test_a_new_handout_has_format_2_and_round_trips(tmp_path):
    content = handout.serialize_handout("hw", "", {}, {}, filenames=["data.csv"])
    assert json.loads(content)["format"] == 2
    (tmp_path / "handout.json").write_bytes(content)
    assert handout.read_handout(tmp_path).filenames == ["data.csv"]


def test_a_newer_format_is_not_reported_as_damaged(tmp_path):
    (tmp_path / "handout.json").write_text('{"format": 3, "new_field": 1}')
    with pytest.raises(Feedback, match="newer rlcourse"):
        handout.read_handout(tmp_path)
