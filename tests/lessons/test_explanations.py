"""The reasoning that is shown with each model answer."""

import math
import re

import pytest
from latex2mathml.converter import convert
from lesson_files import NOTEBOOKS_WITH_EXERCISES, ROOT, get_answer_cells, load_notebook

LESSON_PACKAGES = ROOT / "rlcourse" / "lessons"
WITHOUT_ARITHMETIC = {"exponential_weights", "greedy_policy", "evaluate_in_place", "iterate_policy"}
pytestmark = pytest.mark.parametrize("lesson", NOTEBOOKS_WITH_EXERCISES)


def read_sections(lesson):
    before, *parts = re.split(
        r"^#+ ", (LESSON_PACKAGES / lesson[3:] / "explanations.md").read_text("utf-8"), flags=re.M
    )
    assert not before
    return [part.split("\n", 1) for part in parts]


def evaluate_tex(tex):
    """None, unless the formula is plain arithmetic."""
    code = tex.replace(r"\times", "*").replace(r"\,", "").replace("^", "**").replace("e**", "E**")
    code = code.replace(r"\sqrt", "S").replace("{", "(").replace("}", ")")
    code = re.sub(r"(?<=\d)(?=[(S])", "*", code)
    if re.fullmatch(r"[\d.+\-*/() SE]+", code):
        return eval(code, {"S": math.sqrt, "E": math.e})


def test_each_exercise_has_exactly_one_section_in_the_lessons_order(lesson):
    cells = get_answer_cells(load_notebook(lesson))
    exercises = [name for name, cell in cells.items() if cell.cell_type == "code"]
    assert [name for name, _ in read_sections(lesson)] == exercises


def test_each_section_is_short_and_its_sums_are_right(lesson):
    for name, text in read_sections(lesson):
        assert 60 <= len(re.sub(r"\$.*?\$", "formula", text).split()) <= 130, name
        assert "**On paper.**" in text, name
        equation_count = 0
        for tex in re.findall(r"\$(.*?)\$", text):
            assert "\\" not in convert(tex), tex
            *sides, last = re.split(r"=|\\approx", tex)
            if sides and None not in (values := (evaluate_tex(sides[-1]), evaluate_tex(last))):
                decimals = len(last.strip().partition(".")[2]) if r"\approx" in tex else 9
                assert round(values[0], decimals) == round(values[1], decimals), (name, tex)
                equation_count += 1
        assert equation_count or name in WITHOUT_ARITHMETIC, name
