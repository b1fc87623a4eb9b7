import re

import pytest
from lesson_files import ROOT

from rlcourse.course.catalog import list_graded_lessons

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_link_targets_exist(page):
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.S)), {"__name__": "__main__"})
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / link).exists(), link


def test_the_map_of_the_lectures_lists_each_lessons_exercises_and_points():
    parts = (ROOT / "docs" / "lectures.md").read_text(encoding="utf-8").split("\n## Lesson ")[1:]
    for lesson, part in zip(list_graded_lessons(), parts, strict=True):
        points = sum(test.points for test in lesson.tests.values())
        assert f"`{lesson.name}` ({points:g} autograded points" in part
        assert set(re.findall(r"`([a-z]\w+)`", part)) == set(lesson.tests)
