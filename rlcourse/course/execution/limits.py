"""The resource limits of one step (a cell or a check), and the meter that enforces them."""

import contextlib
import time
from dataclasses import dataclass

import psutil

MB = 10**6
GRACE_SECONDS = 1.0  # for a worker to detect its own timeout, and report the line
CPU_WAIT_DIVISOR = 20  # time spent waiting for a CPU counts at 5% towards `seconds`


@dataclass(frozen=True)
class Limits:
    seconds: float = 10.0  # computing or sleeping; see CPU_WAIT_DIVISOR
    memory_mb: float = 2000.0
    output_mb: float = 20.0
    disk_mb: float = 200.0
    processes: int = 32
    threads: int = 256


class Meter:
    """Measures a process and its descendants, from the start of a step."""

    def __init__(self, process: psutil.Process, limits: Limits) -> None:
        self._process, self._limits = process, limits
        self._cpu_seconds_by_pid: dict[int, float] = {}
        self._last_sample_time = time.monotonic()
        self.spent_seconds = 0.0

    def find_violation(self, list_descendants: list[psutil.Process]) -> str:
        """Describe the limit that the process and `descendants` exceed, or return "".

        The description completes "the cell …", as do those of the functions below.
        """
        limits, cpu_seconds, memory_bytes, threads, is_runnable = self._limits, 0.0, 0, 0, False
        for process in (self._process, *list_descendants):
            with contextlib.suppress(psutil.Error), process.oneshot():
                total_seconds = sum(process.cpu_times()[:2])
                cpu_seconds += total_seconds - self._cpu_seconds_by_pid.get(
                    process.pid, total_seconds
                )
                self._cpu_seconds_by_pid[process.pid] = total_seconds
                memory_bytes += (
                    process.memory_info().rss
                    if process is self._process
                    else _get_proportional_memory(process)
                )
                threads += process.num_threads()
                is_runnable |= process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        now = time.monotonic()
        elapsed_seconds = min(now - self._last_sample_time, 0.25)  # more means a suspension
        self.spent_seconds += max(
            cpu_seconds, elapsed_seconds / CPU_WAIT_DIVISOR if is_runnable else elapsed_seconds
        )
        self._last_sample_time = now
        if memory_bytes > limits.memory_mb * MB:
            return f"used more than {limits.memory_mb:g} MB of memory"
        if len(list_descendants) > limits.processes:
            return describe_process_limit(limits)
        if threads > limits.threads:
            return f"started more than {limits.threads} threads"
        is_overdue = self.spent_seconds > limits.seconds + GRACE_SECONDS
        return describe_timeout(limits.seconds) if is_overdue else ""


def _get_proportional_memory(process: psutil.Process) -> int:
    """Return the bytes that `process` uses, without counting shared pages twice."""
    memory_info = process.memory_full_info()
    return getattr(memory_info, "pss", memory_info.uss)


def describe_timeout(seconds: float) -> str:
    return f"was still running after {seconds:g} s"


def describe_output_limit(limits: Limits) -> str:
    return f"printed more than {limits.output_mb:g} MB"


def describe_disk_limit(limits: Limits) -> str:
    return f"wrote more than {limits.disk_mb:g} MB"


def describe_process_limit(limits: Limits) -> str:
    return f"started more than {limits.processes} processes"
