"""Installed far from the checkout, the commands work."""

import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest
from grading import Course, write_files
from lesson_files import (
    LESSONS,
    NOTEBOOKS,
    ROOT,
    build_solved_notebook,
    load_notebook,
    save_notebook,
)
from nbgrader.api import Grade

from autograder.demo.downloads import build_canvas_download, build_moodle_download

pytestmark = pytest.mark.slow


def run_command(*command, cwd, expected=0, **variables):
    env = os.environ | variables
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == expected, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    """A repository of the working tree's files, committed or not."""
    target = tmp_path / "clone"
    for name in run_command("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for command in (("init",), ("add", "."), (*identity, "commit", "-m", "Copy")):
        run_command("git", *command, cwd=target)
    return target


def assert_commands_work(bin_directory, home):
    rlcourse = bin_directory / "rlcourse"
    run_command(rlcourse, "start", "my course", cwd=home)
    assert "unwritten" in run_command(rlcourse, "check", "my course", cwd=home, expected=1)
    for lesson in LESSONS:
        save_notebook(
            build_solved_notebook(lesson), next((home / "my course" / lesson).glob("*.ipynb"))
        )
    assert "15/15" in run_command(rlcourse, "check", "my course", cwd=home)


def run_instructors_guide(bin_directory, directory, lms):
    """With 300 students. Where the guide has a person mark written answers, they get 1 each."""
    guide = (ROOT / "docs" / "instructors.md").read_text(encoding="utf-8")
    for line in "".join(re.findall(r"(?s)```sh\n(.*?)```", guide)).splitlines():
        program, *words = shlex.split(line)
        if program == "cd":
            directory /= words[0]
            write_files(
                directory, dict(zip(["submissions.zip", "grades.csv"], lms(300), strict=True))
            )
        elif words[0] == "mark":
            with Course(directory).gradebook() as gradebook:
                for grade in gradebook.db.query(Grade).filter_by(auto_score=None):
                    if grade.name.startswith("explain"):
                        grade.manual_score, grade.needs_manual_grade = 1, False
                gradebook.db.commit()
        else:
            run_command(bin_directory / program, *words, cwd=directory, PATH=os.defpath)

    before, after = (
        list(csv.reader((directory / name).read_text(encoding="utf-8").splitlines()))
        for name in ("grades.csv", "upload.csv")
    )
    column = -1 if lms is build_canvas_download else 3
    with Course(directory).gradebook() as gradebook:
        scores = {row["student"][-4:]: row["score"] for row in gradebook.submission_dicts("05_td")}
    left = [
        "1001",
        "1002",
        "1003",
        *["1012"] * (lms is build_canvas_download),
    ]  # see autograder.demo.downloads
    for old in before[-300:]:
        number = old[1] if lms is build_canvas_download else old[0][-4:]
        old[column] = old[column] if number in left else f"{5 * scores[number]:g}"
    assert after == before
    with zipfile.ZipFile(directory / "reports" / "05_td-feedback.zip") as feedback:
        assert len(feedback.namelist()) == 299
    assert "of 297" in (directory / "reports" / "05_td-report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install(clone, tmp_path, source):
    run_command(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    python = tmp_path / "env" / "bin" / "python"
    if source == "wheel":
        run_command(sys.executable, "-m", "build", cwd=clone)  # by way of the source distribution
    package = next(clone.glob("dist/*.whl")) if source == "wheel" else f"git+{clone.as_uri()}"
    run_command(
        python,
        "-m",
        "pip",
        "install",
        "--no-compile",
        "-c",
        ROOT / "requirements.lock",
        package,
        cwd=tmp_path,
    )
    shutil.rmtree(clone)
    assert_commands_work(python.parent, tmp_path)
    run_instructors_guide(
        python.parent,
        tmp_path,
        build_canvas_download if source == "wheel" else build_moodle_download,
    )
    assert len(list(tmp_path.glob("env/**/rlcourse/editions/solutions/*/*.ipynb"))) == len(
        NOTEBOOKS
    )


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_the_conda_environment_runs_and_grades_the_lessons(clone, tmp_path):
    prefix = tmp_path / "conda"
    run_command("micromamba", "create", "-y", "-p", prefix, "-f", "environment.yml", cwd=clone)
    assert_commands_work(prefix / "bin", tmp_path)
    path = {"PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    for lesson in NOTEBOOKS:
        notebook = load_notebook(lesson, "solutions")
        for cell in notebook.cells:
            cell.metadata.pop("tags", None)  # run the experiments too
        run_command(
            "jupyter",
            "execute",
            save_notebook(notebook, tmp_path / "all.ipynb"),
            cwd=tmp_path,
            **path,
        )
    save_notebook(
        build_solved_notebook("05_td"), clone / "submitted" / "solved" / "05_td" / "td.ipynb"
    )
    for command in ("generate_assignment", "autograde", "generate_feedback"):
        run_command("nbgrader", command, "05_td", "--force", cwd=clone, **path)
    run_command("nbgrader", "export", cwd=clone, **path)
    assert "27 graded in this run" in run_command(
        "rlgrade", "demo", "--students=28", cwd=tmp_path, **path
    )
    assert ",15.0,20.0" in (clone / "grades.csv").read_text()
