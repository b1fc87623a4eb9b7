"""The process that forks workers: `python -m autograder.sandbox.template DIRECTORY`.

It starts with a minimal environment, and receives only paths, limits and module names. When its
parent exits, even by SIGKILL, it kills the worker and removes DIRECTORY.
"""

import contextlib
import functools
import gc
import importlib
import json
import os
import resource
import signal
import socket
import struct
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

from autograder.sandbox import files, landlock, multiprocessing_patches, scratch
from autograder.sandbox.landlock import call_libc
from autograder.sandbox.syscalls import SeccompFilter
from rlcourse.course.execution.shell import Shell, make_shell
from rlcourse.course.execution.worker import serve_requests

PRELOADED_MODULES = (
    "rlcourse.lessons.registry",
    "rlcourse.envs",
    "rlcourse.bandits",
    "rlcourse.mdps",
)
SET_PDEATHSIG, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVS = 1, 36, 38
CAP_DAC_READ_SEARCH = 1 << 2
MAX_OPEN_FILES = 1024  # Linux's usual soft limit, under which `rlcourse check` runs

_get_access_rules = functools.cache(files.build_access_rules)


def main(directory: Path) -> None:
    control = socket.socket(fileno=os.dup(0))
    call_libc("prctl", SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    gc.set_threshold(20_000)
    for module in PRELOADED_MODULES:
        importlib.import_module(module)
    shell, seccomp_filter = make_shell(), SeccompFilter(landlock.get_abi_version())
    shell.warm_up()
    multiprocessing_patches.use_anonymous_semaphores()
    multiprocessing_patches.use_temporary_directory()
    while (message := socket.recv_fds(control, 1 << 16, 1))[0]:
        request, (channel,) = json.loads(message[0]), message[1]
        for module in request["preload_modules"]:
            with contextlib.suppress(ImportError):
                importlib.import_module(module)
        rights = _get_access_rules(
            (*request["denied_paths"], str(directory.parent)), tuple(request["readable_paths"])
        )
        gc.freeze()  # or each worker's collections would copy every page
        if (worker := os.fork()) == 0:
            try:
                _run_worker(socket.socket(fileno=channel), shell, seccomp_filter, rights, request)
            except BaseException:
                traceback.print_exc()
            os._exit(0)
        os.close(channel)
        try:
            control.recv(1)  # a stop request, or EOF when the parent exits
        finally:
            _kill_worker(worker)
        control.send(b".")


def _run_worker(
    channel: socket.socket,
    shell: Shell,
    seccomp_filter: SeccompFilter,
    rights: dict[str, int],
    request: Any,
) -> None:
    os.setsid()  # seccomp keeps descendants in this group, so one killpg ends them all
    call_libc("prctl", SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    call_libc("prctl", SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that orphans are still counted
    _close_inherited_descriptors(keep=channel.fileno())
    scratch_directory = Path(request["scratch"])
    os.chdir(request["working_directory"])
    os.environ.pop("XDG_CACHE_HOME", None)
    os.environ.update(scratch.build_home_variables(scratch_directory))
    tempfile.tempdir = None
    Path("/proc/self/oom_score_adj").write_text("1000")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_NOFILE, (MAX_OPEN_FILES, MAX_OPEN_FILES))
    for limit, request_key in [
        (resource.RLIMIT_AS, "address_space"),
        (resource.RLIMIT_FSIZE, "file_size"),
    ]:
        with contextlib.suppress(ValueError):  # it is lower already
            resource.setrlimit(limit, (request[request_key], request[request_key]))
    # Root keeps only the right to read libraries that another user has installed.
    capabilities = CAP_DAC_READ_SEARCH if _read_capabilities() & CAP_DAC_READ_SEARCH else 0
    call_libc(
        "capset",
        struct.pack("Ii", 0x20080522, 0),
        struct.pack("6I", capabilities, capabilities, 0, 0, 0, 0),
    )
    call_libc("prctl", SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    landlock.restrict_filesystem(
        rights | {str(scratch_directory): landlock.WRITE, "/proc/self": landlock.READ}
    )
    seccomp_filter.load(lambda listener: _send_pid(channel, listener))
    serve_requests(shell, channel.makefile("rb"), channel.makefile("wb"))


def _close_inherited_descriptors(keep: int) -> None:
    """`os.closerange` makes one system call per number if Python was built without close_range."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor > 2 and descriptor != keep:
            with contextlib.suppress(OSError):  # the listing's own descriptor is already closed
                os.close(descriptor)


def _read_capabilities() -> int:
    return int(Path("/proc/self/status").read_text().partition("CapPrm:")[2].split()[0], 16)


def _send_pid(channel: socket.socket, listener: list[int]) -> None:
    socket.send_fds(channel, [str(os.getpid()).encode()], listener)


def _kill_worker(worker: int) -> None:
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError):
            kill(worker, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()


if __name__ == "__main__":
    try:
        with contextlib.suppress(ConnectionError):
            main(Path(sys.argv[1]))
    finally:
        scratch.remove_directory(Path(sys.argv[1]))
    os._exit(0)
