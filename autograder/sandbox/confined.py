"""Request confined workers from the template process, and supervise them."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import psutil

from autograder.sandbox.launcher import Launcher, SandboxConfig, build_minimal_environment
from autograder.sandbox.scratch import Scratch
from autograder.sandbox.syscalls import supervise_syscalls
from rlcourse.course.execution.limits import MB, Limits, describe_process_limit
from rlcourse.course.execution.process import Process
from rlcourse.course.execution.session import InfrastructureError

EXTRA_ADDRESS_SPACE_MB = 16_000  # libraries reserve more memory than they use


class ConfinedLauncher(Launcher):
    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="rlgrade-"))
        (self.directory / "home").mkdir()
        self._control, child_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
        # Only the template gets the cache, so that it need not search for fonts again.
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        with child_socket:
            self._template = subprocess.Popen(
                [sys.executable, "-P", "-m", "autograder.sandbox.template", str(self.directory)],
                env=build_minimal_environment(self.directory) | {"XDG_CACHE_HOME": cache},
                cwd="/",
                stdin=child_socket.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # survives Ctrl-C, to clean up
            )

    def launch(self, scratch: Scratch, sandbox_config: SandboxConfig) -> Process:
        request = {
            "scratch": str(scratch.directory),
            "working_directory": str(scratch.working_directory),
            "denied_paths": sandbox_config.denied_paths,
            "readable_paths": sandbox_config.readable_paths,
            "preload_modules": sandbox_config.preload_modules,
            "address_space": int(
                (sandbox_config.max_limits.memory_mb + EXTRA_ADDRESS_SPACE_MB) * MB
            ),
            "file_size": int((sandbox_config.max_limits.disk_mb + 1) * MB),
        }
        parent_socket, child_socket = socket.socketpair()
        with parent_socket:
            try:
                with child_socket:
                    socket.send_fds(
                        self._control, [json.dumps(request).encode()], [child_socket.fileno()]
                    )
                pid, listeners, _, _ = socket.recv_fds(parent_socket, 32, 1)
                return _ConfinedProcess(int(pid), parent_socket, self._control, listeners, scratch)
            except (OSError, ValueError) as error:
                self._control.close()
                self._start()
                raise InfrastructureError(f"the sandbox could not be set up ({error})") from error


class _ConfinedProcess(Process):
    def __init__(
        self,
        pid: int,
        channel: socket.socket,
        control: socket.socket,
        listeners: list[int],
        scratch: Scratch,
    ) -> None:
        super().__init__(pid, channel.makefile("wb"), channel.makefile("rb"))
        self._control, self._scratch, self._limits = control, scratch, Limits()
        self._has_forked = self._was_refused = False
        for listener in listeners:
            arguments = listener, pid, self._can_fork
            threading.Thread(target=supervise_syscalls, args=arguments, daemon=True).start()

    def apply_limits(self, limits: Limits) -> None:
        self._limits = limits

    def list_descendants(self) -> list[psutil.Process]:
        return super().list_descendants() if self._has_forked else []

    def find_violation(self, limits: Limits) -> str:
        if self._was_refused:
            return describe_process_limit(limits)
        unlinked = sum(
            _count_unlinked_bytes(p.pid) for p in (self.handle, *self.list_descendants())
        )
        return self._scratch.describe_exceeded_limit(limits, unlinked)

    def kill(self) -> None:
        with contextlib.suppress(OSError):  # a dead template has killed its worker
            self._control.send(b".")
            self._control.recv(1)

    def _can_fork(self) -> bool:
        self._has_forked = True
        self._was_refused = (
            self._was_refused or len(self.list_descendants()) >= self._limits.processes
        )
        return not self._was_refused


def _count_unlinked_bytes(pid: int) -> int:
    """The size of the files that a process has deleted but keeps open."""
    size = 0
    with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
        for descriptor in descriptors:
            file_status = descriptor.stat()
            size += 0 if file_status.st_nlink else file_status.st_size
    return size
