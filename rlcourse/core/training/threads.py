"""Run jobs on a pool of threads, while the calling thread stays interruptible."""

import os
import queue
import threading
from collections.abc import Callable, Sequence

from rlcourse.core.arguments import validate_count

POLL_SECONDS = 0.1


def resolve_thread_count(threads: int | None) -> int:
    """Return `threads` or, if it is None, NUMBA_NUM_THREADS or else the process's CPU count."""
    if threads is not None:
        return validate_count("threads", threads)
    return validate_count(
        "NUMBA_NUM_THREADS", int(os.getenv("NUMBA_NUM_THREADS") or os.process_cpu_count() or 1)
    )


def run_jobs[T](
    jobs: Sequence[Callable[[], T]], threads: int, on_poll: Callable[[], None]
) -> list[T]:
    """Return the jobs' results as they finish, and call `on_poll` every POLL_SECONDS meanwhile.

    Machine code ignores Ctrl-C, so the calling thread only waits. The workers are daemons:
    a job that never returns cannot keep the process alive.
    """
    pending_jobs, results = iter(list(jobs)), []
    outcomes: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()
    cancelled = threading.Event()

    def run_worker() -> None:
        try:
            while not cancelled.is_set() and (job := next(pending_jobs, None)):
                results.append(job())
            outcomes.put(None)
        except Exception as error:
            outcomes.put(error)

    try:
        worker_count = min(threads, len(jobs))
        for _ in range(worker_count):
            threading.Thread(target=run_worker, daemon=True).start()
        while worker_count:
            try:
                if error := outcomes.get(timeout=POLL_SECONDS):
                    raise error
                worker_count -= 1
            except queue.Empty:
                on_poll()
    finally:
        cancelled.set()
    return results
