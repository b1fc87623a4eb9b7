"""Feedback, the class report and similarity."""

import html
import re
import zipfile
from html.parser import HTMLParser

import pytest
from grading import build_zip, run_rlgrade, write_files
from lesson_files import LESSONS, find_cell, load_notebook
from td_notebooks import (
    TD0_BODY,
    TD0_SIGNATURE,
    WRONG_ANSWER,
    add_cells,
    build_blank_notebook,
    build_td_notebook,
)

from autograder.config import source
from autograder.config.course import Course
from autograder.demo.downloads import COPIED_ANSWER
from autograder.demo.students import ALTERNATIVE_SOLUTIONS
from autograder.reports.html import highlight_code, render_markdown
from autograder.reports.question_context import find_question_contexts
from autograder.reports.similarity.compare import compare_submissions
from autograder.reports.student_work import StudentWork

HTML_INJECTION = "<script>alert(1)</script><img src=x onerror=alert(1)>"
MODEL = find_cell(load_notebook("05_td", "solutions"), "explain_cliff").source.partition(
    "**Rubric"
)[0]
LOOP, OTHER_LOOP = ALTERNATIVE_SOLUTIONS["sarsa_loop"]
NO_TERMINAL_CHECK = (
    "def q_learning_update(Q, s, a, r, s_next, done, alpha, gamma):\n"
    "    Q[s, a] += alpha * (r + gamma * Q[s_next].max() - Q[s, a])"
)
VISIBLE = (
    "from rlcourse.lessons.registry import EXERCISES\n"
    "seen = [c.alpha for c in EXERCISES['td0_update'].draw_cases(0)]\n"
)
CLASS = {
    "twice": build_td_notebook(
        td0_update=WRONG_ANSWER + "# by Twice", q_learning_update=NO_TERMINAL_CHECK, sarsa_loop=LOOP
    ),
    "once": build_td_notebook(
        q_learning_update=NO_TERMINAL_CHECK, sarsa_loop=LOOP, explain_cliff=MODEL
    ),
    "tricky": build_td_notebook(
        td0_update=f"{TD0_SIGNATURE}    raise ValueError('{HTML_INJECTION}')",
        explain_cliff=HTML_INJECTION,
        sarsa_loop=LOOP,
    ),
    "hidden": build_td_notebook(
        td0_update=VISIBLE
        + f"{TD0_SIGNATURE}    assert alpha in seen, f'saw {{alpha}}'\n{TD0_BODY}",
        sarsa_loop=LOOP,
    ),
    "lender": build_td_notebook(sarsa_loop=COPIED_ANSWER),
    "borrower": build_td_notebook(
        add_cells(COPIED_ANSWER.replace("pick", "choose").replace("now", "s")), sarsa_loop=""
    ),
    "copier": build_td_notebook(),
    "own": build_td_notebook(sarsa_loop=OTHER_LOOP),
    "blank": build_blank_notebook(),
}


@pytest.fixture(scope="module")
def graded(new_course, tmp_path_factory):
    root = tmp_path_factory.mktemp("pages")
    course = new_course.copy(root / "course")
    files = {f"{name}_{n}_9{n}_td.ipynb": nb for n, (name, nb) in enumerate(CLASS.items())}
    files["Ana <b>_77_assignsubmission_file/td.pdf"] = b"%PDF"
    write_files(
        root, {"moodle.zip": build_zip(dict([files.popitem()])), "canvas.zip": build_zip(files)}
    )
    course.grade(root / "moodle.zip")
    course.grade(root / "canvas.zip")
    course.mark("tricky_2", "explain_cliff", 1, f"Not an answer. {HTML_INJECTION}")
    course.output = {name: course(name).output for name in ("feedback", "report", "similarity")}
    with zipfile.ZipFile(course.root / "reports" / "05_td-feedback.zip") as archive:
        course.pages = {name: archive.read(name).decode() for name in archive.namelist()}
    for name in ("report", "similarity"):
        course.pages[name] = (course.root / "reports" / f"05_td-{name}.html").read_text()
    return course


def extract_text(page):
    return " ".join(html.unescape(re.sub(r"(?s)<style>.*</style>|<[^>]*>", "", page)).split())


def test_the_zip_uses_the_filenames_that_each_lms_imports(graded):
    assert {"once_1_91_feedback.html", "Ana <b>_77_assignsubmission_file_feedback.html"} < set(
        graded.pages
    )
    kept = graded.root / "feedback" / "once_1" / "05_td" / "td.html"
    assert kept.read_text() == graded.pages["once_1_91_feedback.html"]


def test_feedback_has_points_diagnosis_and_comments(graded):
    assert "11 of 20 points so far" in extract_text(graded.pages["twice_0_90_feedback.html"])
    assert "it bootstraps from the terminal state" in extract_text(
        graded.pages["twice_0_90_feedback.html"]
    )
    assert f"From the marker Not an answer. {HTML_INJECTION}" in extract_text(
        graded.pages["tricky_2_92_feedback.html"]
    )
    assert "td.pdf is a PDF" in extract_text(
        graded.pages["Ana <b>_77_assignsubmission_file_feedback.html"]
    )
    assert "def choose" in extract_text(graded.pages["borrower_5_95_feedback.html"])


def test_feedback_shows_nothing_hidden(graded):
    secret = (graded.root / "secret-seed.txt").read_text().strip()
    for name in ("blank_8_98_feedback.html", "hidden_3_93_feedback.html", "report"):
        for hidden in ("seed=", secret, "Rubric", "Model answer", "saw 0."):
            assert hidden not in extract_text(graded.pages[name])
    assert "target = r if done" not in extract_text(graded.pages["blank_8_98_feedback.html"])
    assert "saw 0." in graded("show", "hidden_3").output


def test_no_page_holds_a_script_or_needs_another_file(graded):
    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert tag not in ("script", "img", "link", "iframe")
            for name, value in attributes:
                assert not name.startswith("on")
                assert name != "href" or value == "#" or f'id="{value[1:]}"' in page

    for page in graded.pages.values():
        Reader().feed(page)


@pytest.mark.parametrize(
    "text",
    [
        HTML_INJECTION,
        f"x = '''a\n{HTML_INJECTION}",
        f"'{HTML_INJECTION}\\\n'&lt; # {HTML_INJECTION}",
        "a<1>2&3\n\n'\\",
        "'\\" * 9999,
    ],
    ids=range(5),
)
def test_highlighting_keeps_broken_code_as_it_is(text):
    shown = re.sub(r'</?(span|mark|div|pre)( class="\w+")?>', "", highlight_code(text, [2]))
    assert "<" not in shown
    assert html.unescape(shown) == text + "\n"


def test_the_report_counts_students_and_leads_to_where_the_idea_is_taught(graded):
    report = extract_text(graded.pages["report"])
    assert "9 graded, 1 could not be graded" in report
    assert "2 of 9 Bootstraps from the terminal state" in report
    assert "Reteach: 2. Learning a guess from a guess: TD(0)." in report
    assert "td0_update (1), q_learning_update (2)" in report
    assert "1: Raises ValueError" in report
    assert "4 of 9passed every exercise" in report
    assert "13 / 15median, code only" in report
    assert not re.search("twice|tricky", report, re.I)


@pytest.mark.parametrize("lesson", LESSONS)
def test_every_question_has_a_context_in_the_lesson(new_course, lesson):
    for context in find_question_contexts(
        source.load_assignment(Course(new_course.root), lesson)
    ).values():
        assert context.heading.startswith(("Exercise", "Written question"))
        assert context.heading in context.text
        shown = re.sub(r"(?s)<code>.*?</code>", "", render_markdown(context.text))
        assert not re.search(r"\$|\\[a-z]|&lt;/?(details|summary)", shown), context.heading


def test_similarity_finds_the_pair_and_the_copies_and_nobody_else(graded):
    pairs, copies = graded.output["similarity"].split("Students with answers")
    assert re.findall(r"  (\w+ and \w+)", pairs) == ["borrower_5 and lender_4"]
    assert set(re.findall(r"  (\w+): (\w+)", copies)) == {
        ("copier_6", "sarsa_loop"),
        ("once_1", "explain_cliff"),
    }
    assert graded.export_rows()["borrower_5"]["score"] == "15"


def test_independent_students_with_the_same_two_bugs_are_not_paired(new_course):
    assignment = source.load_assignment(Course(new_course.root), "05_td")
    solved = find_cell(load_notebook("05_td", "solutions"), "sarsa_loop").source
    buggy_answer = solved.replace("terminated, alpha", "terminated or truncated, alpha")
    buggy_answer = buggy_answer.replace("(Q[s], epsilon", "(Q[s][:], epsilon")
    assert (
        compare_submissions(
            assignment, {name: StudentWork(code=[buggy_answer]) for name in "ab"}
        ).pairs
        == []
    )


def test_pages_are_not_made_from_stale_results(graded, tmp_path):
    course = graded.copy(tmp_path / "course")
    course.write_settings("[assignments.05_td]\npoints = { td0_update = 9 }")
    for command in ("feedback", "report", "similarity"):
        assert "Run rlgrade grade" in course(command, fails=True).output


def test_the_demo_labels_its_class_and_refuses_a_nonempty_directory(tmp_path):
    output = run_rlgrade("demo", tmp_path / "demo", "--students", 12).output
    assert "synthetic010_1010 and synthetic011_1011" in output
    assert "synthetic006_1006: td0_update was stopped: it printed more than 20 MB" in output
    assert "made up by" in (tmp_path / "demo/reports/05_td-report.html").read_text(encoding="utf-8")
    assert "is not empty" in run_rlgrade("demo", tmp_path, fails=True).output
