"""Points lost to a limit or to the sandbox are listed in the summary, with the reason."""

import socket

import pytest
from grading import write_files
from td_notebooks import (
    CORRECT_ANSWER,
    TD0_BODY,
    TD0_SIGNATURE,
    WRONG_ANSWER,
    add_cells,
    build_notebook_running,
    build_td_notebook,
    get_stub,
)

HELPER = "def get_scale():\n    return 1"
USES_HELPER = TD0_SIGNATURE + "    alpha *= get_scale()\n" + TD0_BODY
USES_CONSTANT = TD0_SIGNATURE + "    alpha *= SCALE\n" + TD0_BODY


def build_before_helper(source):
    return build_td_notebook(add_cells(f"{source}\n{HELPER}"), td0_update=USES_HELPER)


def build_before_constant(*sources):
    return build_td_notebook(add_cells(*sources), td0_update=USES_CONSTANT)


def build_listed_cases(outside_path, port):
    """Return each student's notebook, and the text that their line of the summary must contain."""
    read_outside = f"float(open({str(outside_path)!r}).read())"
    connect = f"__import__('socket').create_connection(('127.0.0.1', {port}))"
    return {
        "sleep": (build_before_helper("import time\ntime.sleep(99)"), "still running after 1 s"),
        "loop": (build_before_helper("while True: pass"), "still running after 1 s"),
        "memory": (build_before_helper("x = np.ones(10**8)"), "more than 400 MB of memory"),
        "allocation": (build_before_helper("x = np.ones(10**13)"), "ran out of memory"),
        "output": (build_before_helper("while True: print('x' * 10**5)"), "printed more than 20"),
        "processes": (
            build_before_helper("import multiprocessing\nmultiprocessing.Pool(9)"),
            "more than 4 processes",
        ),
        "disk": (
            build_before_helper("open('x', 'wb').write(bytes(10**7))"),
            ("wrote more than 2 MB", "`disk_mb`"),
        ),
        "killed": (
            build_before_helper("import signal\nsignal.raise_signal(signal.SIGKILL)"),
            "killed by the system",
        ),
        "stale value": (
            build_before_constant("SCALE = 0", "while SCALE < 1: pass\nSCALE = 1"),
            "still running",
        ),
        "mutation through a call": (
            build_before_constant(
                "SCALE = np.zeros(())\ndef fill():\n    while True: pass\n    SCALE[()] = 1",
                "fill()",
            ),
            "still running",
        ),
        "below its stub": (
            build_td_notebook(
                td0_update=f"{get_stub('td0_update')}\nwhile True: pass\n{CORRECT_ANSWER}"
            ),
            "still running",
        ),
        "file in a cell": (build_before_constant(f"SCALE = {read_outside}"), "denied access to"),
        "file in an answer": (
            build_notebook_running(read_outside),
            f"denied access to {outside_path}",
        ),
        "caught": (
            build_before_constant(f"try: SCALE = {read_outside}\nexcept OSError: SCALE = 0"),
            "denied access to",
        ),
        "glob": (
            build_before_constant(f"import glob\nSCALE = len(glob.glob('{outside_path}*'))"),
            f"denied access to {outside_path.parent}",
        ),
        "file not handed in": (build_notebook_running("np.loadtxt('scale.txt')"), "scale.txt"),
        "module not handed in": (
            build_td_notebook(add_cells("from mine import get_scale"), td0_update=USES_HELPER),
            "imports mine",
        ),
        "lazy import": (
            build_td_notebook(td0_update="lazy from mine import td0_update"),
            "imports mine",
        ),
        "network in an answer": (build_notebook_running(connect), "network"),
        "network in a cell": (
            build_before_constant(
                f"import urllib.request as r\nSCALE = r.urlopen('http://127.0.0.1:{port}').status"
            ),
            "network",
        ),
        "system call": (build_notebook_running("import os; os.setsid()"), "system"),
        "shell": (
            build_before_constant(f"!cp {outside_path} copy", "SCALE = np.loadtxt('copy')"),
            "could not find a file",
        ),
    }


UNLISTED = {
    "wrong": build_td_notebook(td0_update=WRONG_ANSWER),
    "raises": build_notebook_running("1 / 0"),
    "right despite a limit": build_td_notebook(add_cells("while True: print('x' * 10**5)")),
    "wrong beside an unrelated limit": build_td_notebook(
        add_cells("while True: print(np.ones(1), td0_update, 'x' * 10**5)", after=""),
        td0_update=WRONG_ANSWER,
    ),
    "wrong in colab": build_td_notebook(
        add_cells("from google.colab import drive\ndrive.mount('x')"), td0_update=WRONG_ANSWER
    ),
}


@pytest.fixture(scope="module")
def graded(new_course, tmp_path_factory):
    root = tmp_path_factory.mktemp("restrictions")
    course = new_course.copy(root / "course")
    course.write_settings("[limits]\nseconds = 1\nmemory_mb = 400\ndisk_mb = 2\nprocesses = 4")
    outside_path = write_files(root / "outside", {"scale.txt": b"1"}) / "scale.txt"
    with socket.create_server(("127.0.0.1", 0)) as server:
        course.cases = build_listed_cases(outside_path, server.getsockname()[1])
        notebooks = {student: case[0] for student, case in course.cases.items()} | UNLISTED
        files = {f"{student}.ipynb": notebook for student, notebook in notebooks.items()}
        course.summary = course.grade(write_files(root / "class", files))
    course.rows = course.export_rows()
    return course


def get_summary_lines(course, student):
    return [line for line in course.summary.splitlines() if line.startswith(f"  {student}: ")]


def test_each_student_who_lost_points_to_a_restriction_is_listed_with_it(graded):
    for student, (_, expected) in graded.cases.items():
        assert graded.rows[student]["td0_update"] == "0", student
        text = "\n".join(get_summary_lines(graded, student))
        alternatives = [expected] if isinstance(expected, str) else expected
        assert "td0_update" in text, student
        assert any(alternative in text for alternative in alternatives), text


@pytest.mark.parametrize("student", UNLISTED)
def test_a_student_who_lost_nothing_to_a_restriction_is_not_listed(graded, student):
    assert graded.rows[student]["score"] == ("15" if student.startswith("right") else "13")
    assert get_summary_lines(graded, student) == []


def test_feedback_names_the_cause_and_the_retained_definitions(graded):
    result = graded.read_results()["sleep"]
    assert "still running after 1 s" in result["scores"]["td/check_td0_update"]["message"]
    assert [note.partition("; ")[2] for note in result["notes"]] == [
        "these of its definitions were kept: time."
    ]


def test_a_manual_score_settles_the_listing(graded):
    graded.mark("caught", "check_td0_update", 2)
    summary = graded.grade()
    assert "  caught: " not in summary
    assert "  glob: " in summary
