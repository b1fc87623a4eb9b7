"""Call an answer on cases, and serialize its results and side effects."""

import builtins
import contextlib
import dis
import enum
import functools
import io
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from types import CodeType
from typing import Any, NotRequired, TypedDict

import numpy as np

from rlcourse.checks.cases import IMMUTABLE_TYPES, Case, Fresh
from rlcourse.checks.serialization import MAX_VALUE_COUNT, Serializer
from rlcourse.core import timeout
from rlcourse.core.messages import describe_error, get_signature, quote_user_line

TIMEOUT_SECONDS = 5.0  # for all of an exercise's cases; a correct answer needs under 0.1 s
MAX_PRINTED_LENGTH = 600  # characters kept of what an answer prints
DEFAULT_OUTPUT_LIMIT = 20e6  # characters that one call may print


class Obstacle(enum.StrEnum):
    """Why an attempt ended before its last case."""

    UNWRITTEN = "unwritten"  # it raises NotImplementedError, and reads no argument
    PLACEHOLDER = "stub"  # it reads an argument, but still raises NotImplementedError
    WRONG_SIGNATURE = "signature"
    USES_REFERENCE = "reference"
    TIMEOUT = "endless"
    OUTPUT_LIMIT = "flood"


class TooMuchOutput(BaseException):
    """Raised in code that exceeds its output limit. `except Exception` does not catch it."""


class Outcome(TypedDict):
    """The serialized effects of one call. A handout stores these keys."""

    result: Any
    after: dict[str, Any]  # each mutable argument, after the call
    error: str
    printed: str


class Attempt(TypedDict):
    """An answer's outcome on each case, up to any obstacle that ended the calls."""

    outcomes: list[Outcome]
    unused: list[str]  # parameters that the code never reads
    obstacle: NotRequired[Obstacle]
    detail: NotRequired[str]


def get_error_type(error: str) -> str:
    """Return the exception's class name from `error`, which `describe_error` formatted, or ""."""
    return re.split(r"\W", error, maxsplit=1)[0]


def find_undefined_names(*errors: str) -> frozenset[str]:
    """Return the names that Python's NameError reports in `errors`, which are stored as text."""
    return frozenset(re.findall(r"name '(\w+)' is not defined", "\n".join(errors)))


def probe_case(
    function: Callable[..., Any],
    case: Case,
    output_limit: float = DEFAULT_OUTPUT_LIMIT,
    serializer: Serializer | None = None,
) -> Outcome:
    """Call `function` on a copy of `case`, with no timeout, and return the outcome.

    Printing more than `output_limit` characters (default 20 million) raises TooMuchOutput. Calls
    that share a `serializer` (default: a new one) share its size limit.
    """
    arguments = case.fresh_arguments()
    result, error, printed = None, "", _TruncatedOutput(output_limit)
    streams, sys.stdout, sys.stderr = (sys.stdout, sys.stderr), printed, printed
    try:
        results = [function(*arguments.values()) for _ in range(case.repeats or 1)]
        result = results if case.repeats else results[0]
    except NotImplementedError:
        raise
    except (Exception, SystemExit) as exception:
        error = describe_error(exception)
    finally:
        sys.stdout, sys.stderr = streams
    serializer = serializer or Serializer()
    after = serialize_arguments(case, arguments, serializer)
    result = serializer.serialize(result, is_read_only=bool(case.changed_arguments))
    return Outcome(result=result, after=after, error=error, printed=printed.getvalue())


def serialize_arguments(
    case: Case, arguments: dict[str, Any], serializer: Serializer
) -> dict[str, Any]:
    """Serialize the mutable values among `arguments`. A `Fresh` one is represented by its log."""
    after, changed = {}, case.changed_arguments
    for name, value in arguments.items():
        if isinstance(case.arguments[name], Fresh):
            if (log := getattr(value, "log", None)) is not None:
                after[name] = serializer.serialize(log)
        elif not isinstance(value, IMMUTABLE_TYPES):
            is_read_only = changed is not None and name not in changed
            after[name] = serializer.serialize(value, is_argument=True, is_read_only=is_read_only)
    return after


def run_attempt(
    function: Any,
    reference: Callable[..., Any] | None,
    cases: Sequence[Case],
    *,
    seconds: float | None = None,
    clock: Callable[[], float] | None = None,
    output_limit: float = DEFAULT_OUTPUT_LIMIT,
) -> Attempt:
    """Call the untrusted `function` on `cases`, and return the attempt.

    A call of `reference`, unless that is None, is an obstacle. So is exceeding `seconds` (default
    TIMEOUT_SECONDS) on `clock` (default: active time), or printing more than `output_limit`
    characters (default 20 million) in one call.
    """
    record = Attempt(outcomes=[], unused=[])
    function = getattr(function, "py_func", function)  # Numba's machine code has no bounds checks
    try:
        get_signature(function).bind(*cases[0].arguments)
    except (TypeError, ValueError) as error:
        return record | {"obstacle": Obstacle.WRONG_SIGNATURE, "detail": str(error)}
    if reference and getattr(function, "__code__", None) is reference.__code__:
        return record | {"obstacle": Obstacle.USES_REFERENCE}
    record["unused"] = _find_unused_parameters(function, list(cases[0].arguments))

    def probe_all() -> None:
        serializer = Serializer(MAX_VALUE_COUNT * 5 // 4)  # 25% above the reference's limit
        for case in cases:
            record["outcomes"].append(probe_case(function, case, output_limit, serializer))

    with _intercept_calls(reference) as calls, _suppress_interaction():
        try:
            timeout.call_with_timeout(seconds or TIMEOUT_SECONDS, probe_all, clock=clock)
        except NotImplementedError as error:
            reads_arguments = len(record["unused"]) < len(cases[0].arguments)
            obstacle = Obstacle.PLACEHOLDER if reads_arguments else Obstacle.UNWRITTEN
            record |= {"obstacle": obstacle, "detail": quote_user_line(error)}
        except timeout.TimeoutInterrupt as error:
            record |= {"obstacle": Obstacle.TIMEOUT, "detail": quote_user_line(error)}
        except TooMuchOutput as error:
            record |= {"obstacle": Obstacle.OUTPUT_LIMIT, "detail": quote_user_line(error)}
    return record | {"obstacle": Obstacle.USES_REFERENCE} if calls else record


class _TruncatedOutput(io.StringIO):
    """Keeps the first MAX_PRINTED_LENGTH characters, and raises TooMuchOutput after `limit`."""

    def __init__(self, limit: float) -> None:
        super().__init__()
        self._remaining_length = limit

    def write(self, text: str) -> int:
        self._remaining_length -= len(text)
        if self._remaining_length < 0:
            raise TooMuchOutput
        super().write(text[: MAX_PRINTED_LENGTH - self.tell()])
        return len(text)


def _find_unused_parameters(function: Any, names: list[str]) -> list[str]:
    code = getattr(function, "__code__", None)
    if code is None or code.co_argcount < len(names):
        return []
    read_names = _find_read_locals(code)
    return [
        name
        for name, parameter in zip(names, code.co_varnames, strict=False)
        if parameter not in read_names
    ]


@functools.lru_cache(maxsize=1)  # the hidden cases come right after the visible ones
def _find_read_locals(code: CodeType) -> set[str]:
    names = set(code.co_cellvars)
    for instruction in dis.get_instructions(code):
        if "LOAD_FAST" in instruction.opname:
            names.update(
                instruction.argval
                if isinstance(instruction.argval, tuple)
                else [instruction.argval]
            )
    return names


@contextlib.contextmanager
def _intercept_calls(function: Any) -> Iterator[list[bool]]:
    """Yield a list that gets an item whenever `function` is called, under any name.

    Its code object is replaced meanwhile. A trace function would make every answer twice as slow.
    """
    calls: list[bool] = []
    if function is None:
        yield calls
        return
    original = function.__code__, function.__kwdefaults__
    function.__code__, function.__kwdefaults__ = _record_call.__code__, {"_calls": calls}
    try:
        yield calls
    finally:
        function.__code__, function.__kwdefaults__ = original


def _record_call(*_: Any, _calls: list[bool], **__: Any) -> None:
    _calls.append(True)
    raise NotImplementedError  # this ends the attempt


@contextlib.contextmanager
def _suppress_interaction() -> Iterator[None]:
    """Suppress warnings, which nbgrader would score as a failure, and make `input` raise."""

    def reject_input(prompt: object = "", /) -> str:
        raise RuntimeError("a check cannot answer input()")

    original, builtins.input = builtins.input, reject_input
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    finally:
        builtins.input = original
