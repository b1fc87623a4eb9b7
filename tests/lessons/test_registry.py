"""Discovery of lesson packages and their exercises."""

import sys

import pytest

from rlcourse import lessons
from rlcourse.lessons import registry


@pytest.fixture
def add_lesson(tmp_path, monkeypatch):
    """Return a function that adds the package `extra`, with one exercise of the given name."""

    def write_package(exercise_name):
        (tmp_path / "extra/exercises").mkdir(parents=True)
        (tmp_path / "extra/__init__.py").write_text("NUMBER = 99")
        (tmp_path / "extra/exercises/__init__.py").touch()
        (tmp_path / "extra/exercises/rule.py").write_text(
            "from rlcourse.checks.exercise import Exercise\n"
            f"def {exercise_name}(): pass\n"
            f"EXERCISES = [Exercise(reference={exercise_name}, cases=lambda rng: [])]\n"
        )
        monkeypatch.setattr(lessons, "__path__", [*lessons.__path__, str(tmp_path)])

    yield write_package
    for module_name in ("extra", "extra.exercises", "extra.exercises.rule"):
        sys.modules.pop(f"rlcourse.lessons.{module_name}", None)
    vars(lessons).pop("extra", None)


def test_a_new_lesson_package_is_discovered(add_lesson):
    add_lesson("extra_rule")
    assert list(registry.discover_exercises()) == [*registry.EXERCISES, "extra_rule"]
    assert list(lessons.import_lesson_modules("exercises"))[-1] == "99_extra"
    assert "99_extra" not in lessons.import_lesson_modules("practice")


def test_a_duplicate_exercise_name_is_an_error(add_lesson):
    add_lesson("td0_update")
    with pytest.raises(ValueError, match=r"Two exercises are named 'td0_update'.*extra"):
        registry.discover_exercises()
