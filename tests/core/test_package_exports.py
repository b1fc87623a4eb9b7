"""`import rlcourse` is lazy, and discovers the public subpackages."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rlcourse as rl

PACKAGE = Path(rl.__file__).parent


def run_python(code, directory=None):
    return subprocess.check_output([sys.executable, "-c", code], cwd=directory, text=True).strip()


def test_the_import_loads_no_other_library():
    assert run_python("import sys, rlcourse; print('numpy' in sys.modules)") == "False"


def test_a_topic_package_does_not_load_numba():
    code = "import sys, rlcourse as rl; rl.bandits, rl.mc, rl.traces; print('numba' in sys.modules)"
    assert run_python(code) == "False"


def test_only_the_jit_package_imports_numba():
    pattern = re.compile(r"^\s*(lazy )?(import|from) numba\b", re.MULTILINE)
    importers = [path for path in PACKAGE.rglob("*.py") if pattern.search(path.read_text())]
    assert importers
    assert all(path.is_relative_to(PACKAGE / "core" / "jit") for path in importers)


def test_a_new_topic_is_exported_without_registration(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "rlcourse", ignore=lambda *_: ["__pycache__"])
    (copy / "new_topic").mkdir()
    (copy / "new_topic" / "__init__.py").write_text("VALUE = 7")
    code = "import rlcourse as rl; print('new_topic' in rl.__all__, rl.new_topic.VALUE)"
    assert run_python(code, tmp_path) == "True 7"


def test_every_exported_name_resolves():
    assert dir(rl) == sorted(rl.__all__)
    assert {"MDP", "check", "td"} <= set(rl.__all__)
    assert "core" not in rl.__all__
    for name in rl.__all__:
        assert getattr(rl, name).__name__.rpartition(".")[2] == name


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(AttributeError, match=r"no 'sarsa'; it has MDP, CheckFailed, .*, td, "):
        _ = rl.sarsa
