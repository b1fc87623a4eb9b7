"""Stop Python code that runs for too long: on any system, and in any thread."""

import contextlib
import ctypes
import functools
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

POLL_SECONDS = 0.05  # between the watchdog's checks
MAX_POLL_SECONDS = 1.0  # a longer interval means that the process was suspended
UNMEASURED_WAIT_WEIGHT = 1 / 6  # for wall time, where sleeping and waiting for a CPU look alike


class TimeoutInterrupt(BaseException):
    """Raised in the timed-out code. Like KeyboardInterrupt, it bypasses `except Exception`."""


def call_with_timeout[T](
    seconds: float,
    function: Callable[[], T],
    read_progress: Callable[[], object] = tuple,
    clock: Callable[[], float] | None = None,
) -> T:
    """Return `function()`, or raise TimeoutInterrupt after `seconds`.

    The default `clock` counts computing and sleeping, but not waiting for a CPU. The watchdog
    thread polls `read_progress`, and restarts the timeout whenever its value changes.

    A computation inside one call into C is not interrupted. A blocking call, such as `time.sleep`,
    is interrupted in the main thread, except on Windows.
    """
    thread_id, raise_lock = threading.get_ident(), threading.Lock()
    read_clock = clock or ActiveTimeClock(threading.get_native_id())
    last_progress, start_time, is_running = read_progress(), clock() if clock else 0.0, True
    is_interruptible = install_wakeup_handler()

    def check_deadline() -> bool:
        nonlocal last_progress, start_time
        if not is_running:
            return False
        now = read_clock()
        if (progress := read_progress()) != last_progress:
            last_progress, start_time = progress, now
        if now - start_time > seconds:
            with raise_lock:
                if is_running:  # again at every check, in case a bare `except:` swallows it
                    raise_in_thread(thread_id, TimeoutInterrupt, is_interruptible)
        return is_running

    try:
        _start_watchdog(os.getpid()).put(check_deadline)
        return function()
    finally:
        is_running = False
        with raise_lock:  # a pending TimeoutInterrupt is raised here, and not in the caller
            pass


class ActiveTimeClock:
    """Seconds for which a thread has computed or slept since the first call.

    Only the watchdog calls it, so a function that returns before the first check has no overhead.
    """

    def __init__(self, native_thread_id: int) -> None:
        self._native_thread_id = native_thread_id
        self._previous_sample: tuple[float, float, float | None] | None = None
        self._cpu_seconds = self._unqueued_seconds = 0.0

    def __call__(self) -> float:
        wall, cpu, queued = sample = self._read_sample()
        previous_wall, previous_cpu, previous_queued = self._previous_sample or sample
        self._previous_sample = sample
        elapsed = wall - previous_wall
        if queued is None or previous_queued is None:
            elapsed *= UNMEASURED_WAIT_WEIGHT
        else:
            elapsed -= queued - previous_queued
        self._unqueued_seconds += min(elapsed, MAX_POLL_SECONDS)
        self._cpu_seconds += cpu - previous_cpu
        return max(self._cpu_seconds, self._unqueued_seconds)

    def _read_sample(self) -> tuple[float, float, float | None]:
        """Return the wall time, the CPU time and, on Linux, the time spent waiting for a CPU."""
        try:
            cpu, queued = _read_scheduler_times(self._native_thread_id)
            # The thread also waits while the watchdog is preempted with the GIL.
            queued += _read_scheduler_times(threading.get_native_id())[1]
        except OSError:
            return time.monotonic(), time.process_time(), None
        return time.monotonic(), cpu, queued


def _read_scheduler_times(native_thread_id: int) -> tuple[float, float]:
    """Return a thread's seconds on a CPU and in the run queue."""
    cpu_ns, queued_ns, _ = Path(f"/proc/self/task/{native_thread_id}/schedstat").read_text().split()
    return int(cpu_ns) / 1e9, int(queued_ns) / 1e9


def install_wakeup_handler() -> bool:
    """Return whether SIGURG, which is ignored by default, interrupts this thread's system calls."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        return False
    if signal.getsignal(signal.SIGURG) == signal.SIG_DFL:
        signal.signal(signal.SIGURG, _handle_wakeup)
    return signal.getsignal(signal.SIGURG) is _handle_wakeup


def _handle_wakeup(*_: object) -> None:
    """Run bytecode, so that Python raises a pending TimeoutInterrupt instead of retrying."""


def raise_in_thread(thread_id: int, error: type[BaseException], is_interruptible: bool) -> None:
    """Raise `error` in thread `thread_id` and, if `is_interruptible`, end its blocking call."""
    exception = ctypes.py_object(error)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread_id), exception)
    if is_interruptible:
        with contextlib.suppress(OSError):  # a sandbox may deny signals; it has its own timeout
            signal.pthread_kill(thread_id, signal.SIGURG)


@functools.cache
def _start_watchdog(pid: int) -> queue.SimpleQueue[Callable[[], bool]]:
    """Return the queue of the process's watchdog thread, which is shared to save start-up time.

    The thread calls each function in the queue at every poll, until that returns False.
    """
    checks: queue.SimpleQueue[Callable[[], bool]] = queue.SimpleQueue()

    def run_watchdog() -> None:
        while True:
            checks.put(checks.get())  # blocks while the queue is empty
            time.sleep(POLL_SECONDS)
            for _ in range(checks.qsize()):
                if (check_deadline := checks.get())():
                    checks.put(check_deadline)
                del check_deadline  # it may reference an experiment's arrays

    threading.Thread(target=run_watchdog, name="deadlines", daemon=True).start()
    return checks
