"""The processes in which submissions are graded."""

import contextlib
import itertools
import multiprocessing
import multiprocessing.connection
import os
import pickle
import signal
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    wait,
)
from typing import TYPE_CHECKING, Any, Self

import psutil

from autograder.startup import reduce_startup_cost
from rlcourse.course.execution.limits import MB, Limits

if TYPE_CHECKING:
    from autograder.config.assignment import Assignment
    from autograder.jobs.job import JobResult
    from autograder.jobs.worker import JobInput

MAX_JOBS = 16  # the single process that records results cannot keep up with more


def get_default_job_count() -> int:
    """Return one job per usable CPU, capped by memory and by MAX_JOBS."""
    cpu_count = os.process_cpu_count()
    jobs_in_memory = int(psutil.virtual_memory().total / (Limits.memory_mb * MB))
    return max(min(cpu_count or 1, jobs_in_memory, MAX_JOBS), 1)


class Pool:
    """`jobs` grading processes, which start at once and initialize in the background."""

    def __init__(self, jobs: int, sandbox: bool) -> None:
        self.jobs, self._sandbox = jobs, sandbox
        self._executor = self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in multiprocessing.active_children():
            if process not in self._unrelated_children:
                _kill_worker(process.pid or 0, self._sandbox)
        self._executor.shutdown(cancel_futures=True)

    def grade(
        self, assignment: Assignment, inputs: Iterable[JobInput]
    ) -> Iterator[tuple[JobInput, JobResult]]:
        """Yield each of `inputs` with its result for `assignment`, in order of completion.

        At most two inputs per process are in memory at a time.
        """
        from autograder.jobs.worker import build_error_result

        pickled_assignment, pending = pickle.dumps(assignment), iter(inputs)
        running: dict[Future[JobResult], JobInput] = {}
        while True:
            for job_input in itertools.islice(pending, 2 * self.jobs - len(running)):
                running[self._submit(pickled_assignment, job_input)] = job_input
            if not running:
                return
            done = wait(running, return_when=FIRST_COMPLETED).done
            if not any(self._is_worker_failure(future.exception()) for future in done):
                yield from ((running.pop(future), future.result()) for future in done)
                continue
            # A dead worker fails every running job. Retry serially to isolate the cause.
            interrupted, running = list(running.values()), {}
            self._restart()
            for job_input in interrupted:
                if self._is_worker_failure(
                    (future := self._submit(pickled_assignment, job_input)).exception()
                ):
                    self._restart()
                    yield job_input, build_error_result(assignment, "its process was killed, twice")
                else:
                    yield job_input, future.result()

    def _start(self) -> Executor:
        self._unrelated_children = multiprocessing.active_children()
        context = multiprocessing.get_context("spawn")
        executor = ProcessPoolExecutor(self.jobs, context, _initialize_worker, (self._sandbox,))
        for _ in range(self.jobs):
            executor.submit(int)
        return executor

    def _is_worker_failure(self, error: BaseException | None) -> bool:
        return isinstance(error, BrokenExecutor)

    def _restart(self) -> None:
        self._executor.shutdown()
        self._executor = self._start()

    def _submit(self, pickled_assignment: bytes, job_input: JobInput) -> Future[JobResult]:
        from autograder.jobs.worker import run_grading_job

        try:
            return self._executor.submit(
                run_grading_job, pickled_assignment, job_input, self._sandbox
            )
        except BrokenExecutor as error:
            broken: Future[Any] = Future()
            broken.set_exception(error)
            return broken


def _initialize_worker(sandbox: bool) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # the parent handles Ctrl-C
    threading.Thread(target=_exit_with_parent, args=[sandbox], daemon=True).start()
    reduce_startup_cost()
    from autograder.jobs.worker import start_launcher

    start_launcher(sandbox)


def _exit_with_parent(sandbox: bool) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    multiprocessing.connection.wait([parent.sentinel])
    _kill_worker(os.getpid(), sandbox)


def _kill_worker(pid: int, sandbox: bool) -> None:
    """Kill a grading process. With `sandbox`, its template process then cleans up."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        for target in [*([] if sandbox else process.children(recursive=True)), process]:
            with contextlib.suppress(psutil.Error):
                target.kill()
