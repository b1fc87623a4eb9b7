"""Landlock: once confined, a process and its descendants can reach only the files named."""

import contextlib
import ctypes
import os
import stat
import struct
from collections.abc import Mapping

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # the same on every architecture

EXECUTE, WRITE_FILE, READ_FILE, LIST = 1, 2, 4, 8
MAKE_DEVICE = 1 << 6 | 1 << 11
TRUNCATE, IOCTL = 1 << 14, 1 << 15
READ = EXECUTE | READ_FILE | LIST
WRITE = (1 << 15) - 1 - MAKE_DEVICE
FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL

_libc = ctypes.CDLL(None, use_errno=True)


def get_abi_version() -> int:
    """Return the kernel's Landlock ABI version, or 0 if Landlock is unavailable."""
    return max(_libc.syscall(CREATE_RULESET, None, ctypes.c_size_t(0), 1), 0)


def restrict_filesystem(rights: Mapping[str, int]) -> None:
    """Allow only `rights`, a mask for each path and its contents. ABI 6 also confines signals."""
    abi = get_abi_version()
    supported = (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(abi, 16)) - 1
    handled = struct.pack("QQQ", supported, 0, 0b11 if abi >= 6 else 0)
    ruleset = call_libc("syscall", CREATE_RULESET, handled, len(handled), 0)
    for path, requested in rights.items():
        with contextlib.suppress(FileNotFoundError, PermissionError):
            descriptor = os.open(path, os.O_PATH)
            allowed = (
                requested
                & supported
                & (~0 if stat.S_ISDIR(os.fstat(descriptor).st_mode) else FILE_RIGHTS)
            )
            call_libc("syscall", ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, descriptor), 0)
            os.close(descriptor)
    call_libc("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def call_libc(function: str, *arguments: int | bytes) -> int:
    """Return the result of the libc `function` on `arguments`. Raise OSError if it is negative."""
    c_arguments = (ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)
    if (result := getattr(_libc, function)(*c_arguments)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), function)
    return result
