"""The messages between a session and its worker.

Requests are pickled, since the worker trusts them. Replies are length-prefixed MessagePack, and are
validated against their TypedDict before use.
"""

import contextlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any, NotRequired, TypedDict

import msgpack
import msgspec

from rlcourse.checks.probe import Attempt, get_error_type
from rlcourse.checks.serialization import MAX_KEY_COUNT
from rlcourse.course.execution.limits import Limits

MAX_REPLY_BYTES = 30_000_000  # bytes; a correct answer's is under 1 MB
# After one of these errors, a worker is not used again.
EXHAUSTION_ERRORS = ("MemoryError", "OSError", "BlockingIOError")
INVALID_REPLY_MESSAGE = "interfered with the program that runs the notebook"


class StepError(Exception):
    """The step's own code made the worker unusable. The message completes "the cell …"."""


class WorkerDiedError(StepError):
    """The worker process ended during the step, and not because it exceeded a limit."""


@dataclass(frozen=True)
class Run:
    """A request to run a cell."""

    source: str
    limits: Limits
    instructors: bool = False  # instructor code, in which no error is skipped
    binds: Collection[str] = ()  # names that are guarded from here on
    restore: Collection[str] = ()  # names that have the instructor's values meanwhile
    excused: Collection[str] = ()  # names that are undefined only because a cell was skipped
    statements: int | None = None  # stop after this many


@dataclass(frozen=True)
class Probe:
    """A request to call the function `name` on cases."""

    name: str
    cases: bytes  # pickled: the inputs, and the reference to intercept if it is public
    limits: Limits
    restore: Collection[str] = ()


class Reply(TypedDict):
    """The keys of every reply."""

    stopped: str  # the limit that ended the step, completing "it …"; or ""
    restrictions: list[str]  # see `rlcourse.course.execution.restrictions`
    rebound: list[str]  # the instructor's names and built-ins that now have other values


class RunReply(Reply):
    """The reply to a `Run` request."""

    # Each output is a kind (stdout, stderr, text or png) and its content.
    outputs: list[Annotated[list[str], msgspec.Meta(min_length=2, max_length=2)]]
    error: str  # the exception that ended the cell, starting with its type; or ""
    statement: str  # the code that raised it
    finished: int  # the number of statements before that one
    passed_over: list[str]  # errors caused by the grading environment, which did not end the cell
    complained: bool  # the cell's own statements wrote to stderr
    value: NotRequired[float]  # of a final expression that is a number


class ProbeReply(Reply):
    """The reply to a `Probe` request."""

    attempt: bytes  # packed separately, as the verdict cache's key; empty if the name is undefined
    raised: bool  # the answer raised an exception on some case
    fault: str  # an exception in the code that calls the answer; then there is no attempt
    spent: bool  # the worker may lack a resource that later steps need


def is_exhaustion_error(error: str) -> bool:
    """Return whether the formatted exception `error` may have left the worker unusable."""
    return get_error_type(error) in EXHAUSTION_ERRORS


def pack_message(data: Any) -> bytes:
    """Return `data` as MessagePack. Lone surrogates in strings are replaced."""
    return msgpack.packb(data, unicode_errors="replace")


def unpack_message[T](packed: bytes, schema: type[T]) -> T:
    """Return the untrusted MessagePack `packed` as a `schema`, or raise StepError."""
    # msgpack decodes, because msgspec's decoder has no limits on maps and extension types.
    with contextlib.suppress(ValueError, TypeError, msgpack.UnpackException, msgspec.DecodeError):
        data = msgpack.unpackb(packed, max_ext_len=0, max_map_len=MAX_KEY_COUNT)
        message = msgspec.convert(data, schema, builtin_types=[bytes])
        if isinstance(data.get("value", 0.0), float):  # msgspec also accepts an int
            return message
    raise StepError(INVALID_REPLY_MESSAGE)


def unpack_attempt(packed: bytes, case_count: int) -> Attempt:
    """Like `unpack`, but an attempt with no obstacle must have `case_count` outcomes."""
    attempt = unpack_message(packed, Attempt)
    if "obstacle" not in attempt and len(attempt["outcomes"]) != case_count:
        raise StepError(INVALID_REPLY_MESSAGE)
    return attempt
