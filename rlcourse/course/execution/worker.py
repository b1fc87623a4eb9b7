"""The process in which a notebook runs. It only executes code; its parent decides verdicts."""

import multiprocessing.context
import os
import random
import signal
import sys
import threading
import time
from pickle import load, loads
from typing import IO, Any

import numpy as np

from rlcourse.checks.probe import Obstacle, run_attempt
from rlcourse.core.messages import describe_error
from rlcourse.course.execution.access import install_access_hook
from rlcourse.course.execution.guard import Guard
from rlcourse.course.execution.limits import MB, describe_output_limit, describe_timeout
from rlcourse.course.execution.protocol import (
    Probe,
    ProbeReply,
    Run,
    RunReply,
    is_exhaustion_error,
    pack_message,
)
from rlcourse.course.execution.restrictions import RestrictionMonitor, describe_restriction
from rlcourse.course.execution.shell import Shell, make_shell


def serve_requests(shell: Shell, requests: IO[bytes], replies: IO[bytes]) -> None:
    """Execute each message from `requests` in `shell` and write to `replies`, until EOF."""
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null_descriptor, descriptor)
    sys.path.insert(0, "")  # as in Jupyter, modules beside the notebook can be imported
    use_fork_start_method()
    random.seed(0)  # the same notebook always gets the same grade
    np.random.seed(0)  # noqa: NPY002
    shell.restrictions = RestrictionMonitor()
    guard, pid = Guard(shell.user_ns), os.getpid()
    while True:
        try:
            nonce, request = load(requests)
        except EOFError:
            return
        if isinstance(request, Run):
            reply: RunReply | ProbeReply = _run_cell(shell, guard, request)
        else:
            reply = _probe_answer(shell, guard, request)
        reply["restrictions"] = shell.restrictions.pop_all()
        if sys.platform != "win32":
            signal.alarm(0)  # a pending alarm would fire in a later step
        if os.getpid() != pid:  # the notebook forked, and this is the child
            os._exit(0)
        packed = nonce + pack_message(reply)
        replies.write(len(packed).to_bytes(4) + packed)
        replies.flush()


def use_fork_start_method() -> None:
    """On Linux, make every `multiprocessing` start method fork. Elsewhere forking is unsafe.

    The sandbox denies the socket that a fork server needs, and a spawned interpreter cannot import
    the functions that a notebook defines. Each context keeps its name, because `concurrent.futures`
    accepts `max_tasks_per_child` only for a context that is not named "fork".
    """
    if sys.platform == "linux":
        context: Any = multiprocessing.context
        context._default_context._default_context = multiprocessing.get_context("fork")
        for process_class in (context.SpawnProcess, context.ForkServerProcess):
            process_class._Popen = staticmethod(context.ForkProcess._Popen)
            process_class._after_fork = staticmethod(context.ForkProcess._after_fork)


def _run_cell(shell: Shell, guard: Guard, request: Run) -> RunReply:
    if not request.instructors and not request.binds:
        return shell.run(request)
    rebound = guard.find_rebound_names()
    with guard.restore_names(request.restore):
        reply = shell.run(request)
        guard.record_bindings(request.binds)
    return reply | {"rebound": rebound}


def _probe_answer(shell: Shell, guard: Guard, request: Probe) -> ProbeReply:
    limits, thread_count = request.limits, threading.active_count()
    reply = ProbeReply(
        attempt=b"",
        raised=False,
        stopped="",
        restrictions=[],
        fault="",
        spent=False,
        rebound=guard.find_rebound_names(),
    )
    if request.name not in shell.user_ns:
        return reply
    try:
        function = eval(request.name, shell.user_ns)  # a lookup by name resolves a lazy import
    except Exception as error:
        if description := describe_restriction(error):
            shell.restrictions.add(description)
        return reply
    try:
        cases, reference = loads(request.cases)
        with guard.restore_names(request.restore):
            record = run_attempt(
                function,
                reference,
                cases,
                seconds=limits.seconds,
                clock=time.process_time,
                output_limit=limits.output_mb * MB,
            )
        reply["attempt"] = pack_message(record)
    except Exception as error:
        return reply | {"fault": describe_error(error), "spent": True}
    errors = [outcome["error"] for outcome in record["outcomes"] if outcome["error"]]
    limit_descriptions = {
        Obstacle.TIMEOUT: describe_timeout(limits.seconds),
        Obstacle.OUTPUT_LIMIT: describe_output_limit(limits),
    }
    stopped = limit_descriptions.get(record["obstacle"], "") if "obstacle" in record else ""
    spent = (
        bool(stopped)
        or any(map(is_exhaustion_error, errors))
        or threading.active_count() > thread_count
    )
    return reply | {"raised": bool(errors), "stopped": stopped, "spent": spent}


if __name__ == "__main__":
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    worker_shell = make_shell()
    install_access_hook()
    os.write(pipes[1].fileno(), b"\n")
    serve_requests(worker_shell, *pipes)
    os._exit(0)  # without waiting for the notebook's threads
