"""Detect the exceptions that come from where a notebook runs, and not from a wrong answer.

A restriction is a limit, a denial by the sandbox, or a file or module that is absent. Its
description completes "the cell …".
"""

import errno
import glob
import os
import socket
import subprocess
import sys
from types import CodeType

CELL_FILENAME_PREFIX = "<ipython-input-"
MAX_RESTRICTIONS = 5  # reported for one step
MONITORING_TOOL_ID = 4  # one that sys.monitoring does not reserve

READABLE_HINT = (
    "grading reads only the assignment's files, those handed in, and the paths that "
    "rlgrade.toml lists as `readable`"
)
ERRNO_DESCRIPTIONS = {
    errno.EAGAIN: "was refused a process or another resource",
    errno.EFBIG: "wrote a file that is larger than the `disk_mb` limit",
    errno.EMFILE: "opened more files at once than are allowed",
    errno.ENOMEM: "ran out of memory",
    errno.ENOSPC: "ran out of disk space",
    **dict.fromkeys(
        (errno.EACCES, errno.EPERM, errno.ENOSYS, errno.ENOTSUP), "was refused a system call"
    ),
}


class RestrictionMonitor:
    """Sees each exception that reaches the notebook's code, even one that the code catches."""

    def __init__(self) -> None:
        self._descriptions: list[str] = []
        self._student_prefixes = (CELL_FILENAME_PREFIX, os.getcwd() + os.sep)
        # These return an empty listing for a directory that cannot be read.
        self._listing_filenames = (glob.__file__, os.walk.__code__.co_filename)
        sys.monitoring.use_tool_id(MONITORING_TOOL_ID, __name__)
        raise_event = sys.monitoring.events.RAISE
        sys.monitoring.register_callback(MONITORING_TOOL_ID, raise_event, self._handle_raise)
        sys.monitoring.set_events(MONITORING_TOOL_ID, raise_event)

    def add(self, description: str) -> None:
        if description not in self._descriptions and len(self._descriptions) < MAX_RESTRICTIONS:
            self._descriptions.append(description)

    def pop_all(self) -> list[str]:
        descriptions, self._descriptions = self._descriptions, []
        return descriptions

    def _handle_raise(self, code: CodeType, _offset: int, error: BaseException) -> None:
        if type(error) is RecursionError:  # it would be examined in each of 1,000 frames
            return
        filename = code.co_filename
        is_relevant = (
            filename.startswith(self._student_prefixes) and "site-packages" not in filename
        ) or (filename in self._listing_filenames and isinstance(error, PermissionError))
        if is_relevant and (description := describe_restriction(error)):
            self.add(description)


def describe_restriction(error: BaseException) -> str:
    """Return the restriction behind `error` or behind an exception that it wraps, or ""."""
    cause: BaseException | None = error
    for _ in range(10):  # a chain of causes can be cyclic
        if cause is None:
            break
        if description := _describe_exception(cause):
            return description
        cause = cause.__cause__ or cause.__context__
    return ""


def _describe_exception(error: BaseException) -> str:
    match error:
        case MemoryError():
            return "ran out of memory"
        case ModuleNotFoundError(name=str(name)):
            return f"imports {name:.100}, which is neither installed nor beside the notebook"
        case subprocess.CalledProcessError():
            return describe_failed_command(str(error.cmd), error.returncode)
        case OSError() if _is_network_error(error):
            return "could not use the network, which is closed during grading"
        case FileNotFoundError():
            detail = error.filename or error
            return f"could not find a file ({detail!s:.200}); {READABLE_HINT}"
        case PermissionError() if error.filename:
            return (
                f"was denied access to {error.filename!s:.200}; {READABLE_HINT}, "
                "and writes only beside the notebook"
            )
        case OSError() if error.errno in ERRNO_DESCRIPTIONS:
            return f"{ERRNO_DESCRIPTIONS[error.errno]} ({error.strerror!s:.100})"
        case Exception() if getattr(type(error), "__module__", "") == "sqlite3":
            if getattr(error, "sqlite_errorname", "") == "SQLITE_CANTOPEN":
                return f"could not open a database file; {READABLE_HINT}"
    return ""


def describe_failed_command(command: str, exit_code: int) -> str:
    return f"ran `{command:.200}`, which failed with exit status {exit_code}"


def _is_network_error(error: OSError) -> bool:
    """Was `error` raised by a name lookup or by the `socket` module?"""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_globals.get("__name__") != socket.__name__:
        entry = entry.tb_next
    return bool(entry) or isinstance(error, socket.gaierror | socket.herror)
