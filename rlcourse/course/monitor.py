"""Track the learner's functions behind one figure: their timeouts, errors and check results."""

import contextlib
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

import numpy as np

from rlcourse.core import timeout
from rlcourse.core.messages import Feedback, describe_error, get_function_name, quote_user_line
lazy from rlcourse.checks.verdict import CheckFailed
lazy from rlcourse.course.checking import find_check_result

type Answer = Callable[..., Any]

TIMEOUT_SECONDS = 10.0  # for one call, as in an experiment
ENTRIES_PER_TIMEOUT = 100_000  # the timeout grows in proportion for a larger array argument
POLL_SECONDS = 0.1


class AnswerTimeout(BaseException):
    """Raised inside a call that exceeds its timeout. `except Exception` does not catch it."""


class AnswerMonitor:
    """The learner's functions that one cell or widget has used."""

    def __init__(self) -> None:
        self._answers: dict[str, Answer] = {}
        self._timed_code: set[CodeType] = set()
        self._results: dict[str, bool | None] = {}

    def add_answer(self, answer: Answer, *, timed: bool) -> None:
        """Record `answer`, in place of any earlier function of its name.

        `timed` subjects its calls to `enforce_timeout`. An experiment times its own rules.
        """
        name = get_function_name(answer)
        if self._answers.get(name) is not answer:
            self._answers[name] = answer
            self._results.pop(name, None)
        if timed and (code := _get_code(answer)):
            self._timed_code.add(code)

    def copy(self) -> AnswerMonitor:
        """Return a monitor of the same functions, without the cached check results."""
        duplicate = AnswerMonitor()
        duplicate._answers, duplicate._timed_code = dict(self._answers), set(self._timed_code)
        return duplicate

    def describe_failures(self) -> str:
        """Return the warning for a figure drawn from these functions, or "" if none fails."""
        return " ".join(
            f"✗ Drawn from {name}, which fails its check: run rl.check({name})."
            for name in self._answers
            if self._get_check_result(name) is False
        )

    @contextlib.contextmanager
    def enforce_timeout(self) -> Iterator[None]:
        """Raise AnswerTimeout in any call of a timed function that this thread does not finish.

        A second thread samples this thread's stack, so the functions need no wrapper, and a cell
        can call them by their own names.
        """
        finished = threading.Event()
        thread_ids = threading.get_ident(), threading.get_native_id()
        arguments = *thread_ids, timeout.install_wakeup_handler(), finished
        poller = threading.Thread(target=self._poll, args=arguments, daemon=True)
        poller.start()
        try:
            yield
        finally:
            finished.set()
            poller.join()

    def explain_error(self, error: BaseException) -> BaseException:
        """Return the exception to show for `error`.

        If one of the functions raised it or fails its check, IPython shows a few lines that name
        the function, without a traceback. A timeout becomes a Feedback; other types are kept.
        """
        if isinstance(error, CheckFailed | NotImplementedError):
            return error
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        names = {_get_code(answer): name for name, answer in self._answers.items()}
        calls = [frame for frame in frames if frame.f_code in names]
        running = list(dict.fromkeys(names[call.f_code] for call in calls))
        if isinstance(error, AnswerTimeout) and calls:
            error = Feedback(
                f"✗ {running[0]} did not return within {_compute_timeout(calls[0]):.3g} s.\n"
                f"  Look for a loop that never ends; it was stopped on {quote_user_line(error)}."
            )
        suspects = running or [n for n in self._answers if self._get_check_result(n) is False]
        if not suspects:
            return error
        if render := getattr(error, "_render_traceback_", None):
            lines = render()
        else:
            headline = (
                f"{running[0]} raised an error"
                if running
                else f"The code that uses {' and '.join(suspects)} raised an error"
            )
            lines = Feedback(f"✗ {headline}.\n  {describe_error(error)}")._render_traceback_()
        # An error in a widget is explained again by the cell that made the widget.
        advice = [
            self._get_advice(name)
            for name in suspects
            if not any(f"rl.check({name})" in line for line in lines)
        ]
        for note in filter(None, advice):
            error.add_note(note)
            lines += Feedback(note)._render_traceback_()
        vars(error)["_render_traceback_"] = lambda: list(lines)
        return error

    def _get_advice(self, name: str) -> str:
        return {
            False: f"  {name} fails its check. For the diagnosis, run rl.check({name}).",
            True: f"  rl.check({name}) passes, but this input is not among its cases.",
            None: "",
        }[self._get_check_result(name)]

    def _get_check_result(self, name: str) -> bool | None:
        if name not in self._results:
            self._results[name] = find_check_result(self._answers[name])
        return self._results[name]

    def _poll(
        self, thread_id: int, native_id: int, is_interruptible: bool, finished: threading.Event
    ) -> None:
        read_clock = timeout.ActiveTimeClock(native_id)
        current_call, expiry = None, 0.0
        while not finished.wait(POLL_SECONDS):
            now, call = read_clock(), self._find_outermost_call(thread_id)
            if call and call is not current_call:
                expiry = now + _compute_timeout(call)
            elif call and now > expiry:  # again at each poll, in case a bare `except:` swallows it
                timeout.raise_in_thread(thread_id, AnswerTimeout, is_interruptible)
            current_call = call

    def _find_outermost_call(self, thread_id: int) -> FrameType | None:
        frame, outermost = sys._current_frames().get(thread_id), None
        while frame:
            if frame.f_code in self._timed_code:
                outermost = frame
            frame = frame.f_back
        return outermost


def _compute_timeout(call: FrameType) -> float:
    """Return the seconds allowed for `call`: correct Python loops are slow on a large model."""
    code, variables = call.f_code, call.f_locals
    arguments = (variables.get(name) for name in code.co_varnames[: code.co_argcount])
    size = max((x.size for x in arguments if isinstance(x, np.ndarray)), default=0)
    return TIMEOUT_SECONDS * max(1, size / ENTRIES_PER_TIMEOUT)


def _get_code(answer: Answer) -> CodeType | None:
    """Return the code of the function that a call of `answer` enters first."""
    function = getattr(answer, "func", answer)  # of a functools.partial
    return getattr(function, "__code__", None)
