import functools
import os
import signal
import sys
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest
from grading import Course, run_rlgrade
from hypothesis import settings

matplotlib.use("agg")
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
# nbgrader starts alembic from PATH.
os.environ["PATH"] = str(Path(sys.executable).parent) + os.pathsep + os.environ["PATH"]
# A shell starts a background job with SIGINT ignored, and several tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep tests on one worker if they share a run of a lesson, or a module's compiled loops."""
    for item in items:
        lesson = getattr(item, "callspec", None) and item.callspec.params.get("lesson")
        claims = getattr(item.module, "after", None)
        group = lesson or (
            claims.args[0] if isinstance(claims, functools.partial) else item.path.stem
        )
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def new_course(tmp_path_factory):
    """A freshly initialized course, shared by the session. Copy it before modifying it."""
    root = tmp_path_factory.mktemp("initial") / "course"
    run_rlgrade("init", root)
    return Course(root)


@pytest.fixture
def course(new_course, tmp_path):
    return new_course.copy(tmp_path / "my course é")
