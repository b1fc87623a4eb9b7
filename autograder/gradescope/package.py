"""`rlgrade gradescope`: the autograder zip. It holds rlcourse itself, and one assignment."""

import dataclasses
import pickle
import sysconfig

from autograder.config.assignment import Assignment
from autograder.gradescope import ASSIGNMENT_FILENAME
from autograder.gradescope.requirements import list_requirements
from autograder.sandbox.scratch import ScratchLayout
from autograder.storage import build_zip
from autograder.version import PACKAGE_DIRECTORIES
from rlcourse.course.catalog import list_lessons

EXCLUDED_DIRECTORIES = {"__pycache__", "editions"}
# The default base image, Ubuntu 22.04, has Python 3.10, on which Gradescope's own harness runs.
# So uv is installed apart from it, and downloads the course's Python.
SETUP_SCRIPT = """\
#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"
apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install -y ca-certificates libseccomp2 python3-venv
python3 -m venv ../bootstrap
../bootstrap/bin/python -m pip install "uv>=0.14" "pip>=26"
UV_PYTHON_INSTALL_DIR="$(dirname "$PWD")/python" \\
    ../bootstrap/bin/uv venv --no-project --python {python_version} ../environment
../bootstrap/bin/python -m pip --python ../environment install --requirement requirements.txt
../environment/bin/python -m compileall -q rlcourse autograder
"""
RUN_SCRIPT = """\
#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"
PYTHONPATH="$PWD/source" exec environment/bin/python -P -m autograder.gradescope.run "$PWD" {}
"""


def build_autograder_zip(assignment: Assignment, sandbox: bool) -> bytes:
    """Return the zip that grades `assignment`, with student code confined if `sandbox`."""
    files = {
        path.relative_to(package.parent).as_posix(): path.read_bytes()
        for package in PACKAGE_DIRECTORIES
        for path in package.rglob("*")
        if path.is_file() and EXCLUDED_DIRECTORIES.isdisjoint(path.relative_to(package).parts)
    }
    for lesson in list_lessons():
        files[f"rlcourse/editions/notebooks/{lesson.name}/{lesson.path.name}"] = (
            lesson.path.read_bytes()
        )
    sandbox_config = dataclasses.replace(
        assignment.sandbox_config, denied_paths=(), readable_paths=(), layout=ScratchLayout()
    )
    files |= {
        ASSIGNMENT_FILENAME: pickle.dumps(
            dataclasses.replace(assignment, sandbox_config=sandbox_config)
        ),
        "requirements.txt": "\n".join([*list_requirements(assignment), ""]).encode(),
        "setup.sh": SETUP_SCRIPT.format(python_version=sysconfig.get_python_version()).encode(),
        "run_autograder": RUN_SCRIPT.format("sandbox" if sandbox else "no-sandbox").encode(),
    }
    return build_zip(files, executable=["setup.sh", "run_autograder"])
