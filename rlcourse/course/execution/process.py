"""The parent's handle to a worker process."""

import contextlib
import os
import signal
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import psutil

from rlcourse.course.execution.limits import Limits

# One thread each keeps the limits fair, and a fixed hash seed makes a run repeatable.
WORKER_ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")},
    "MPLBACKEND": "module://rlcourse.course.execution.figures",
    "PIP_NO_INDEX": "1",
    "PIP_RETRIES": "0",
    "PYTHON_CPU_COUNT": "4",  # the default size of a pool, which must fit in `Limits.processes`
    "PYTHONBREAKPOINT": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "0",
}


class Process(ABC):
    """The worker `pid`, with the pipes for its `requests` and `replies`."""

    def __init__(self, pid: int, requests: IO[bytes], replies: IO[bytes]) -> None:
        self.handle = psutil.Process(pid)
        self.requests, self.replies = requests, replies

    @abstractmethod
    def kill(self) -> None:
        """Kill the process and its descendants."""

    def apply_limits(self, limits: Limits) -> None:  # noqa: B027
        """Enforce those of the next step's `limits` that the operating system can enforce."""

    def find_violation(self, limits: Limits) -> str:
        """Describe a violation of `limits` that the meter cannot detect, if there is one."""
        return ""

    def list_descendants(self) -> list[psutil.Process]:
        """Return the processes that the worker started, directly or indirectly."""
        with contextlib.suppress(psutil.Error):
            return self.handle.children(recursive=True)
        return []

    def is_killed_by_signal(self) -> bool:
        """Return whether SIGKILL ended the process, as the OOM killer does. Call before `kill`."""
        with contextlib.suppress(OSError):
            wait_status = Path(f"/proc/{self.handle.pid}/stat").read_bytes().split()[-1]
            return int(wait_status) == signal.SIGKILL
        return False

    def is_dead(self) -> bool:
        with contextlib.suppress(psutil.Error):
            return self.handle.status() == psutil.STATUS_ZOMBIE
        return True


class UnsandboxedProcess(Process):
    """A worker with no sandbox, which also runs on Windows and macOS.

    It starts in `working_directory`, with `environment` (default: this process's).
    """

    def __init__(
        self, working_directory: Path, environment: Mapping[str, str] = os.environ
    ) -> None:
        self._child = child = subprocess.Popen(
            [sys.executable, "-P", "-m", "rlcourse.course.execution.worker"],
            cwd=working_directory,
            env={**environment, **WORKER_ENVIRONMENT},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert child.stdin and child.stdout  # noqa: PT018
        child.stdout.readline()  # wait until it is ready
        super().__init__(child.pid, child.stdin, child.stdout)

    def kill(self) -> None:
        with contextlib.suppress(psutil.Error):
            self.handle.suspend()  # so that it starts no more processes
        for process in self.list_descendants():
            with contextlib.suppress(psutil.Error):
                process.kill()
        self._child.kill()
        self._child.wait()
