"""The grader is killed, raced, starved of processor time, and run without privileges."""

import contextlib
import os
import random
import signal
import subprocess
import sys
import time

import psutil
import pytest
from grading import write_files
from lesson_files import ROOT
from td_notebooks import build_notebook_running

from autograder.demo.students import generate_notebook

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def finished(new_course, tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("finished"), random.Random(0)
    course = new_course.copy(root / "course")
    notebooks = {f"s{n}.ipynb": generate_notebook("05_td", rng, str(n)) for n in range(40)}
    course.submissions = write_files(root / "class", notebooks | {"pdf.ipynb": b"%PDF"})
    course.grade(course.submissions)
    return course


def start_grader(course, directory, temporary):
    command = [
        sys.executable,
        "-m",
        "autograder",
        "grade",
        "05_td",
        directory,
        "--course",
        course.root,
    ]
    temporary.mkdir(exist_ok=True)
    environment = os.environ | {"TMPDIR": str(temporary)}
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, text=True, process_group=0
    )


def read_gradebook_state(course):
    with course.gradebook() as gradebook:
        rows = sorted(
            (
                submission.student_id,
                row.name,
                repr(getattr(row, "auto_score", None)),
                str(getattr(row, "auto_comment", "")),
            )
            for submission in gradebook.assignment_submissions("05_td")
            for row in (*submission.notebooks[0].grades, *submission.notebooks[0].comments)
        )
    kept = [
        path for step in ("autograded", "submitted") for path in (course.root / step).rglob("*")
    ]
    files = {path.relative_to(course.root): path.read_bytes() for path in kept if path.is_file()}
    return rows, course.export_rows(), course.read_results(), files


def list_leftovers(temporary):
    for _ in range(100):
        everyone = psutil.process_iter(["cmdline"])
        left = [p for p in everyone if str(temporary) in " ".join(p.info["cmdline"] or ())]
        if not (left := [*left, *temporary.iterdir()]):
            break
        time.sleep(0.1)
    return left


@pytest.mark.parametrize("seed", range(3))
def test_killed_at_random_moments_it_ends_in_the_same_gradebook(finished, course, tmp_path, seed):
    rng, kills = random.Random(seed), 0
    for _ in range(8):
        with start_grader(course, finished.submissions, tmp_path / "tmp") as grader:
            with contextlib.suppress(subprocess.TimeoutExpired):
                grader.wait(rng.uniform(0.7, 1.9))
                continue
            rng.choice([os.kill, os.killpg])(
                grader.pid, rng.choice([signal.SIGKILL, signal.SIGINT])
            )
            kills += 1
    assert kills > 1
    course.grade(finished.submissions)
    assert read_gradebook_state(course) == read_gradebook_state(finished)
    assert not list_leftovers(tmp_path / "tmp")


def test_killing_random_workers_changes_no_score(finished, course, tmp_path):
    rng = random.Random(0)
    with start_grader(course, finished.submissions, tmp_path / "tmp") as grader:
        time.sleep(1.5)
        for _ in range(6):
            with contextlib.suppress(psutil.Error, IndexError):
                rng.choice(psutil.Process(grader.pid).children(recursive=True)).kill()
            time.sleep(0.4)
    right = finished.export_rows()
    assert all(
        row["score"] in ("", right[name]["score"]) for name, row in course.export_rows().items()
    )
    course.grade(finished.submissions)
    assert read_gradebook_state(course) == read_gradebook_state(finished)


def test_concurrent_graders_grade_each_submission_once(finished, course, tmp_path):
    graders = [start_grader(course, finished.submissions, tmp_path / "tmp") for _ in range(2)]
    output = sorted(grader.communicate()[0].split(", ")[1][:9] for grader in graders)
    assert output == ["0 graded ", "41 graded"]
    assert read_gradebook_state(course) == read_gradebook_state(finished)


def test_a_slow_answer_meets_its_limit_on_a_busy_machine(course, tmp_path):
    course.write_settings("[limits]\nseconds = 1")
    burn = "import time\nend = time.process_time() + 0.008\nwhile time.process_time() < end: pass"
    write_files(
        tmp_path / "class", {"slow.ipynb": build_notebook_running(burn)}
    )  # 0.6 s for each check
    one = {min(os.sched_getaffinity(0))}
    with contextlib.ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, one)
        for _ in range(3):
            stack.callback(
                subprocess.Popen(["sh", "-c", "while :; do :; done"], start_new_session=True).kill
            )
        start = time.monotonic()
        course.grade(tmp_path / "class")
    assert time.monotonic() - start > 4, "the machine was not busy"
    assert course.export_rows()["slow"]["score"] == "15"


@pytest.mark.skipif(os.geteuid() != 0, reason="the sandbox's tests already run without privileges")
def test_the_sandbox_holds_for_an_unprivileged_user():
    unshare_command = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    tests = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        ROOT / "tests" / "autograder" / "sandbox" / "test_sandbox.py",
    ]
    subprocess.run([*unshare_command, *tests, "-k", "not no_sandbox"], cwd=ROOT, check=True)
