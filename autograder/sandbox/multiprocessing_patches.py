"""Patch `multiprocessing` to work without sockets or /dev/shm, which all users share.

Semaphores use anonymous shared memory. Managers and named shared memory use files in the worker's
temporary directory, which Landlock denies to every other worker. The patches replace private
CPython attributes; tests/autograder/sandbox/test_multiprocessing_patches.py fails if those change.
"""

import ctypes
import mmap
import multiprocessing.heap
import multiprocessing.synchronize
import os
import shutil
import tempfile
from multiprocessing import connection, managers, shared_memory
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from autograder.sandbox.landlock import call_libc

_BaseConnection: Any = connection.Connection
_SemLock = multiprocessing.synchronize._multiprocessing.SemLock  # type: ignore[attr-defined]
_live_semaphores: list[object] = []  # never freed: CPython would call sem_close on them


def use_anonymous_semaphores() -> None:
    """Make new locks and shared arrays visible only to this process and its forks."""
    multiprocessing.synchronize._multiprocessing = SimpleNamespace(SemLock=_create_semaphore)  # type: ignore[attr-defined]
    multiprocessing.heap.Arena._dir_candidates = []  # type: ignore[attr-defined]


def use_temporary_directory() -> None:
    """Back managers and shared memory with temporary files, in this process and its forks."""
    managers.listener_client["pickle"] = FifoListener, connect_to_listener  # type: ignore[attr-defined]
    module: Any = shared_memory
    module._posixshmem = SimpleNamespace(
        shm_open=lambda name, flags, mode: os.open(_get_segment_path(name), flags, mode),
        shm_unlink=lambda name: _get_segment_path(name).unlink(),
    )
    # No tracker process is needed, since the directory is deleted with all that it holds.
    module.resource_tracker = SimpleNamespace(register=lambda *_: None, unregister=lambda *_: None)


class FifoConnection(_BaseConnection):  # type: ignore[misc]
    """A duplex connection over two FIFOs."""

    def __init__(self, read_descriptor: int, write_descriptor: int) -> None:
        super().__init__(read_descriptor)
        self._writer = _BaseConnection(write_descriptor, readable=False)

    def _send(self, data: bytes) -> None:
        self._writer._send(data)

    def _close(self) -> None:
        self._writer.close()
        super()._close()


class FifoListener:
    """`address` is a FIFO, to which each client writes the directory of its own two FIFOs."""

    def __init__(self, **_: object) -> None:
        self.address = os.path.join(tempfile.mkdtemp(), "listener")
        os.mkfifo(self.address)
        self._clients = os.fdopen(os.open(self.address, os.O_RDWR), "rb")

    def accept(self) -> FifoConnection:
        directory = Path(os.fsdecode(self._clients.readline().removesuffix(b"\n")))
        return FifoConnection(
            os.open(directory / "requests", os.O_RDONLY),
            os.open(directory / "replies", os.O_WRONLY),
        )

    def close(self) -> None:
        self._clients.close()


def connect_to_listener(address: str, authkey: bytes) -> FifoConnection:
    """Return a connection to the FifoListener at `address`, authenticated with `authkey`."""
    directory = Path(tempfile.mkdtemp())
    try:
        for name in ("requests", "replies"):
            os.mkfifo(directory / name)
        # With O_NONBLOCK, this raises OSError if the manager has exited.
        with os.fdopen(os.open(address, os.O_WRONLY | os.O_NONBLOCK), "wb") as listener:
            listener.write(bytes(directory) + b"\n")
        write_descriptor = os.open(directory / "requests", os.O_WRONLY)
        client = FifoConnection(os.open(directory / "replies", os.O_RDONLY), write_descriptor)
    finally:
        shutil.rmtree(directory)
    connection.answer_challenge(client, authkey)
    connection.deliver_challenge(client, authkey)
    return client


def _get_segment_path(name: str) -> Path:
    return Path(tempfile.gettempdir(), f"shm-{name.lstrip('/')}")


def _create_semaphore(kind: int, value: int, max_value: int, *_: object) -> Any:
    memory = mmap.mmap(-1, mmap.PAGESIZE)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    call_libc("sem_init", address, 1, value)  # pshared=1: shared between processes
    semaphore = _SemLock._rebuild(address, kind, max_value, None)
    _live_semaphores.append((memory, semaphore))
    return semaphore
