"""Start workers, confined or not, each in a scratch directory and with a minimal environment."""

import contextlib
import os
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from autograder.sandbox.scratch import (
    Scratch,
    ScratchLayout,
    build_home_variables,
    remove_directory,
)
from rlcourse.course.execution.limits import Limits
from rlcourse.course.execution.process import WORKER_ENVIRONMENT, Process, UnsandboxedProcess

# Worth importing once for all workers, and safe to fork.
SLOW_IMPORTS = ("matplotlib.pyplot", "networkx", "pandas", "scipy.stats", "seaborn", "sympy")
INHERITED_VARIABLES = (
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "SYSTEMROOT",
    "COMSPEC",
    "PATHEXT",
    "PATH",
)


@dataclass(frozen=True)
class SandboxConfig:
    """The paths and resources that a worker may use."""

    denied_paths: Sequence[str]  # unreadable, even inside an allowed directory
    readable_paths: Sequence[str]  # readable in addition to the libraries
    max_limits: Limits  # the highest limits of any step
    preload_modules: Sequence[str] = ()  # imported before the worker is forked
    layout: ScratchLayout = field(default_factory=ScratchLayout)

    def with_preloads(self, code: str) -> SandboxConfig:
        """Return a copy that preloads the SLOW_IMPORTS that `code` mentions."""
        return replace(
            self, preload_modules=[m for m in SLOW_IMPORTS if m.partition(".")[0] in code]
        )


class Launcher(ABC):
    directory: Path | None = None

    @abstractmethod
    def launch(self, scratch: Scratch, sandbox_config: SandboxConfig) -> Process: ...

    @contextlib.contextmanager
    def create_scratch(
        self, files: Mapping[str, bytes], layout: ScratchLayout
    ) -> Iterator[Scratch]:
        """Yield a scratch directory that holds `files` in `layout`, and delete it afterwards."""
        scratch_directory = Path(tempfile.mkdtemp(prefix="rlgrade-", dir=self.directory))
        try:
            yield Scratch(scratch_directory, files, layout)
        finally:
            remove_directory(scratch_directory)


def build_minimal_environment(scratch_directory: Path) -> dict[str, str]:
    """Return a worker's environment variables, with its home under `scratch_directory`."""
    inherited = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
    python_directory = os.path.dirname(sys.executable)
    return {
        **inherited,
        **WORKER_ENVIRONMENT,
        **build_home_variables(scratch_directory),
        "PATH": os.pathsep.join([python_directory, inherited.get("PATH", os.defpath)]),
        "PYTHONPATH": os.pathsep.join(path for path in sys.path if os.path.isabs(path)),
        "NBGRADER_EXECUTION": "autograde",
        "LANG": "C.UTF-8",
        "USER": "student",
    }


class UnconfinedLauncher(Launcher):
    """Starts a new interpreter for each worker. Limits apply, but access is not restricted."""

    def launch(self, scratch: Scratch, sandbox_config: SandboxConfig) -> Process:
        return _UnconfinedProcess(scratch)


class _UnconfinedProcess(UnsandboxedProcess):
    def __init__(self, scratch: Scratch) -> None:
        super().__init__(scratch.working_directory, build_minimal_environment(scratch.directory))
        self._scratch = scratch

    def find_violation(self, limits: Limits) -> str:
        return self._scratch.describe_exceeded_limit(limits)
