"""One watchdog thread enforces every timeout of a process."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rlcourse.core import timeout


def run_busy_loop(seconds=30):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass
    return "finished"


def test_only_the_work_that_is_overdue_is_stopped():
    with ThreadPoolExecutor(2) as threads:
        overdue = threads.submit(timeout.call_with_timeout, 0.01, run_busy_loop)
        within_limit = threads.submit(timeout.call_with_timeout, 30, lambda: run_busy_loop(0.2))
    assert isinstance(overdue.exception(), timeout.TimeoutInterrupt)
    assert within_limit.result() == "finished"


def test_an_expired_timeout_does_not_interrupt_later_code():
    with pytest.raises(timeout.TimeoutInterrupt):
        timeout.call_with_timeout(0.01, run_busy_loop)
    assert run_busy_loop(3 * timeout.POLL_SECONDS) == "finished"


def test_progress_restarts_the_clock():
    assert (
        timeout.call_with_timeout(
            0.01, lambda: run_busy_loop(3 * timeout.POLL_SECONDS), time.monotonic
        )
        == "finished"
    )


def test_many_deadlines_start_no_more_threads():
    timeout.call_with_timeout(1, int)
    before = set(threading.enumerate())
    assert all(
        timeout.call_with_timeout(1, lambda: set(threading.enumerate()) <= before)
        for _ in range(50)
    )


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGURG")
@pytest.mark.parametrize("block", [time.sleep, threading.Event().wait])
def test_a_blocking_call_is_interrupted(block):
    finished = []
    with pytest.raises(timeout.TimeoutInterrupt):
        timeout.call_with_timeout(0.01, lambda: finished.append(block(30)))
    assert not finished


def test_time_in_the_run_queue_is_not_counted(monkeypatch):
    monkeypatch.setattr(timeout, "_read_scheduler_times", lambda _: (0.0, time.monotonic()))
    assert (
        timeout.call_with_timeout(0.01, lambda: run_busy_loop(5 * timeout.POLL_SECONDS))
        == "finished"
    )


@pytest.mark.parametrize(
    "function", [run_busy_loop, lambda: [time.sleep(0.01) for _ in range(3000)]]
)
def test_work_is_stopped_without_scheduler_statistics(function, monkeypatch):
    def raise_file_not_found(_):
        raise FileNotFoundError

    monkeypatch.setattr(timeout, "_read_scheduler_times", raise_file_not_found)
    with pytest.raises(timeout.TimeoutInterrupt):
        timeout.call_with_timeout(0.01, function)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs sched_setaffinity")
def test_cpu_contention_does_not_cause_a_timeout():
    def use_cpu():
        end = time.thread_time() + 0.3
        while time.thread_time() < end:
            pass
        return "finished"

    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [max(cpus)])
    command = [sys.executable, "-S", "-c", "while True: pass"]
    processes = [subprocess.Popen(command) for _ in range(8)]
    try:
        assert timeout.call_with_timeout(1, use_cpu) == "finished"
    finally:
        os.sched_setaffinity(0, cpus)
        for process in processes:
            process.kill()
            process.wait()
