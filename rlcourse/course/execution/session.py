"""Run cells and probe answers in a worker, and restart the worker after it is killed."""

import contextlib
import dataclasses
import pickle
import queue
import secrets
import threading
import time
from collections.abc import Callable

from rlcourse.course.execution.limits import MB, Limits, Meter
from rlcourse.course.execution.process import Process
from rlcourse.course.execution.protocol import (
    INVALID_REPLY_MESSAGE,
    MAX_REPLY_BYTES,
    Probe,
    ProbeReply,
    Run,
    RunReply,
    StepError,
    WorkerDiedError,
    is_exhaustion_error,
    unpack_message,
)

POLL_SECONDS = 0.03  # between samples of the meter
EXITED_MESSAGE = "ended Python itself"
KILLED_MESSAGE = "was killed by the system, which usually means that the machine ran out of memory"


class InfrastructureError(Exception):
    """A failure that the current step did not cause, so it must not cost points."""


class Session:
    """`launch` starts a worker. After a crash, a new one replays the completed requests."""

    def __init__(self, launch: Callable[[], Process]) -> None:
        self._launch = launch
        self._history: list[Run] = []
        self._connection: _Connection | None = None
        self._last_sample_time = time.monotonic()
        self.last_step_seconds = 0.0  # as the meter counts them

    def run(self, request: Run) -> RunReply:
        """Run the cell in `request` and return the reply. Raise StepError if it crashes."""
        reply = self._exchange_with_retry(request, RunReply)
        if reply["stopped"] or is_exhaustion_error(reply["error"]):
            request = dataclasses.replace(request, statements=reply["finished"])
            self.close()
        self._history.append(request)
        return reply

    def probe(self, request: Probe) -> ProbeReply:
        """Call the answer in `request` and return the reply. Raise StepError if it crashes."""
        reply = self._exchange_with_retry(request, ProbeReply)
        if reply["spent"]:
            self.close()
        return reply

    def close(self) -> None:
        """Kill the current worker, if there is one."""
        connection, self._connection = self._connection, None
        if connection:
            connection.process.kill()
            connection.requests.put(None)

    def _get_connection(self) -> _Connection:
        if self._connection is None:
            self._connection = _Connection(self._launch())
            try:
                self._exchange(Run("", Limits()), RunReply)
                for past_request in self._history:
                    replay_limits = dataclasses.replace(
                        past_request.limits, seconds=3 * past_request.limits.seconds
                    )
                    self._exchange(
                        dataclasses.replace(past_request, limits=replay_limits), RunReply
                    )
            except StepError as error:
                raise InfrastructureError(f"a cell that was being replayed {error}") from None
        assert self._connection is not None
        return self._connection

    def _exchange_with_retry[T](self, request: Run | Probe, schema: type[T]) -> T:
        with contextlib.suppress(WorkerDiedError):
            return self._exchange(request, schema)
        # The system, or something that an earlier step left running, may have killed it.
        return self._exchange(request, schema)

    def _exchange[T](self, request: Run | Probe, schema: type[T]) -> T:
        connection, nonce = self._get_connection(), secrets.token_bytes(8)
        connection.process.apply_limits(request.limits)
        connection.requests.put(pickle.dumps((nonce, request)))
        try:
            return _parse_reply(self._wait_for_reply(connection, request.limits), nonce, schema)
        except BaseException:
            self.close()
            raise

    def _wait_for_reply(self, connection: _Connection, limits: Limits) -> bytes:
        process, meter, reply = connection.process, Meter(connection.process.handle, limits), None
        start, self.last_step_seconds = time.monotonic(), 0.0
        while reply is None:
            with contextlib.suppress(queue.Empty):
                reply = connection.replies.get(timeout=POLL_SECONDS)
            # Files outlast a step, so every step is checked: a later one must not get the blame.
            violation, now = process.find_violation(limits), time.monotonic()
            # Quick steps are metered less often, since they cannot use many resources.
            if now - start > POLL_SECONDS / 2 or now - self._last_sample_time > 5 * POLL_SECONDS:
                self._last_sample_time = now
                violation = violation or meter.find_violation(process.list_descendants())
                self.last_step_seconds = meter.spent_seconds
            if violation:
                raise StepError(violation)
            if reply is None and process.is_dead():
                reply = b""
        if not reply:
            raise WorkerDiedError(
                KILLED_MESSAGE if process.is_killed_by_signal() else EXITED_MESSAGE
            )
        return reply


class _Connection:
    """Reads and writes the pipes in a thread, so that a blocked worker cannot block the meter."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self.requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self.replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._relay_messages, daemon=True).start()

    def _relay_messages(self) -> None:
        with (
            contextlib.suppress(OSError),
            self.process.requests as request_pipe,
            self.process.replies as reply_pipe,
        ):
            for request in iter(self.requests.get, None):
                request_pipe.write(request)
                request_pipe.flush()
                self.replies.put(
                    reply_pipe.read(min(int.from_bytes(reply_pipe.read(4)), MAX_REPLY_BYTES))
                )
        self.replies.put(b"")


def _parse_reply[T](reply: bytes, nonce: bytes, schema: type[T]) -> T:
    if not reply.startswith(nonce):
        raise StepError(INVALID_REPLY_MESSAGE)
    if len(reply) >= MAX_REPLY_BYTES:
        raise StepError(f"gave more than {MAX_REPLY_BYTES // MB} MB of results")
    return unpack_message(reply.removeprefix(nonce), schema)
