"""Gradescope's layout, a Dask cluster on loopback, and nbgrader's exchange."""

import importlib.metadata
import json
import os
import random
import shutil
import subprocess
import sys
import threading
import time
import zipfile

import distributed
import psutil
import pytest
from grading import write_files
from td_notebooks import CORRECT_ANSWER, WRONG_ANSWER, add_cells, build_td_notebook

from autograder.demo.students import generate_notebook

pytestmark = pytest.mark.slow


def test_gradescope(course, tmp_path):
    assert "15 autograder points" in course("gradescope", "--out", tmp_path / "a.zip").output
    root = tmp_path / "autograder"
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        archive.extractall(root / "source")
        assert archive.getinfo("run_autograder").external_attr >> 16 & 0o111
    shutil.copy(root / "source" / "run_autograder", root)
    # setup.sh runs as it is, in a new environment, but must not change this machine's packages.
    write_files(tmp_path / "bin", {"apt-get": b"#!/bin/sh\n"})
    (tmp_path / "bin" / "apt-get").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    subprocess.run(["bash", root / "source" / "setup.sh"], env=environment, check=True)

    def run_autograder(files):
        for directory in ("submission", "results"):
            shutil.rmtree(root / directory, ignore_errors=True)
        write_files(root / "submission", files)
        subprocess.run(["bash", "run_autograder"], cwd=root, check=True)
        return json.loads((root / "results" / "results.json").read_bytes())

    listing = "import importlib.metadata as m, sys; print(*sys.version_info[:2])\n"
    listing += "for d in m.distributions(): print(d.name, d.version)"
    python_version, *libraries = subprocess.check_output(
        [root / "environment" / "bin" / "python", "-I", "-c", listing], text=True
    ).splitlines()
    assert python_version == f"{sys.version_info.major} {sys.version_info.minor}"
    versions = dict(map(str.split, libraries))
    assert {"numpy", "numba", "gymnasium"} <= versions.keys()
    assert versions == {name: importlib.metadata.version(name) for name in versions}

    newer_syntax = "try: pass\nexcept KeyError, IndexError: pass\nrl.hint('td0_update')\n"
    assert (
        run_autograder({"td.ipynb": build_td_notebook(td0_update=newer_syntax + CORRECT_ANSWER)})[
            "score"
        ]
        == 15
    )
    results = run_autograder(
        {"td.ipynb": build_td_notebook(td0_update="from mine import td0_update")}
    )
    assert "imports mine" in "".join(test["output"] for test in results["tests"])

    peek = f"open('{root}/source/assignment.pickle', 'rb')"
    results = run_autograder(
        {"td (1).ipynb": build_td_notebook(add_cells(peek), td0_update=WRONG_ANSWER)}
    )
    assert results["score"] == sum(test["score"] for test in results["tests"]) == 13
    assert sum(test["max_score"] for test in results["tests"]) == 15
    (failed,) = [test for test in results["tests"] if test["status"] == "failed"]
    assert (failed["name"], failed["output_format"]) == ("td0_update", "text")
    assert "bootstraps from the terminal state" in failed["output"]
    assert "PermissionError" in results["output"]
    assert "is a PDF" in run_autograder({"td.pdf": b"%PDF"})["output"]


def test_a_cluster_gives_the_same_grades_though_a_worker_is_killed(course, tmp_path):
    rng, peek = random.Random(0), f"open('{course.root}/secret-seed.txt')"
    notebooks = {f"s{n:02}.ipynb": generate_notebook("05_td", rng, str(n)) for n in range(60)}
    write_files(tmp_path / "class", notebooks | {"peek.ipynb": build_td_notebook(add_cells(peek))})
    local = course.copy(tmp_path / "local")
    local.grade(tmp_path / "class")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **settings) as cluster:
        victim, done_by_then = psutil.Process(cluster.workers[0].pid), []

        def kill_worker():
            while len(done := list(course.root.glob("autograded/*"))) < 10:
                time.sleep(0.02)
            victim.kill()
            done_by_then.append(len(done))

        threading.Thread(target=kill_worker, daemon=True).start()
        course.grade(tmp_path / "class", "--scheduler", cluster.scheduler_address)
    assert 10 <= done_by_then[0] < 50
    assert course.export_rows() == local.export_rows()
    assert "PermissionError" in course.read_results()["peek"]["notes"][0]


def test_nbgraders_exchange_carries_the_release_and_the_feedback(course, tmp_path):
    (exchange := tmp_path / "exchange").mkdir()
    (home := tmp_path / "student").mkdir()

    def run_nbgrader(directory, *arguments):
        settings = [f"--Exchange.root={exchange}", f"--Exchange.cache={tmp_path / 'cache'}"]
        command = [sys.executable, "-m", "nbgrader", *arguments, "--course=rlcourse", *settings]
        subprocess.run(command, cwd=directory, check=True)

    course("release")
    run_nbgrader(course.root, "release_assignment", "05_td")
    run_nbgrader(home, "fetch_assignment", "05_td")
    write_files(home, {"05_td/td.ipynb": build_td_notebook(td0_update=WRONG_ANSWER)})
    run_nbgrader(home, "submit", "05_td")
    run_nbgrader(course.root, "collect", "05_td", "--update")
    course.grade()
    course("feedback")
    run_nbgrader(course.root, "release_feedback", "05_td")
    run_nbgrader(home, "fetch_feedback", "05_td")
    (page,) = home.glob("05_td/feedback/*/td.html")
    assert "13 of 20 points" in page.read_text(encoding="utf-8")
