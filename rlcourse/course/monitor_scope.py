"""Select the AnswerMonitor in force: a widget's, the running cell's, or a script's."""

import contextlib
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, TextIO

from rlcourse.core.messages import translate_stub_errors
from rlcourse.course.monitor import Answer, AnswerMonitor, AnswerTimeout
lazy from rlcourse.course.checking import raise_unless_passed

OUTPUT_LIMIT = 10_000  # characters that one redraw of a widget may print

_widget_monitor: ContextVar[AnswerMonitor | None] = ContextVar("widget_monitor", default=None)
_cell_monitor: AnswerMonitor | None = None
_script_monitor = AnswerMonitor()  # outside a cell: the functions used since the last figure


def require(*answers: Answer) -> None:
    """Check `answers` like `check`, but print nothing if all pass.

    Use it in a cell that calls them directly. For the rest of the cell, each call of them has a
    timeout, and their errors are shown without a traceback.
    """
    raise_unless_passed(*answers)
    if monitor := _widget_monitor.get() or _get_cell_monitor():
        for answer in answers:
            monitor.add_answer(answer, timed=True)


def record_rule(rule: Answer) -> None:
    """Record that the next figure depends on `rule`, which an experiment is about to call."""
    monitor = _widget_monitor.get() or _get_cell_monitor() or _script_monitor
    monitor.add_answer(rule, timed=False)


def take_figure_warning() -> str:
    """Return the warning for the figure that is about to be shown, or "" if it needs none."""
    global _script_monitor
    if monitor := _widget_monitor.get() or _get_cell_monitor():
        return monitor.describe_failures()
    monitor, _script_monitor = _script_monitor, AnswerMonitor()
    return monitor.describe_failures()


def create_widget_monitor(*answers: Answer) -> AnswerMonitor:
    """Return a monitor of `answers`, and of the functions that the running cell has used."""
    monitor = _cell_monitor.copy() if _cell_monitor else AnswerMonitor()
    for answer in answers:
        monitor.add_answer(answer, timed=True)
    return monitor


@contextlib.contextmanager
def monitor_widget(monitor: AnswerMonitor) -> Iterator[None]:
    """Apply `monitor` to one redraw of a widget."""
    token = _widget_monitor.set(monitor)
    try:
        with (
            contextlib.redirect_stdout(_TruncatingStream(sys.stdout)),
            monitor.enforce_timeout(),
            translate_stub_errors(),
        ):
            yield
    except (Exception, AnswerTimeout) as error:
        if (explained := monitor.explain_error(error)) is error:
            raise
        raise explained from None
    finally:
        _widget_monitor.reset(token)


def _get_cell_monitor() -> AnswerMonitor | None:
    """Return the monitor of the IPython cell that is running, and start it on first use."""
    global _cell_monitor
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    if not _cell_monitor and shell and shell.displayhook.exec_result is not None:
        _cell_monitor = _start_cell_monitor(shell)
    return _cell_monitor


def _start_cell_monitor(shell: Any) -> AnswerMonitor:
    """Return a new monitor that handles `shell`'s timeouts and errors until the cell ends."""
    monitor, cleanup = AnswerMonitor(), contextlib.ExitStack()
    previous_handler = shell.custom_exceptions, shell.CustomTB

    def show_error(_: Any, __: Any, error: BaseException, tb: Any, **___: Any) -> None:
        explained = monitor.explain_error(error)
        shell.showtraceback((type(explained), explained, tb), running_compiled_code=True)

    def stop_monitor(_: Any) -> None:
        global _cell_monitor
        _cell_monitor = None
        shell.custom_exceptions, shell.CustomTB = previous_handler
        shell.events.unregister("post_run_cell", stop_monitor)
        cleanup.close()

    shell.events.register("post_run_cell", stop_monitor)
    shell.set_custom_exc((Exception, AnswerTimeout), show_error)
    cleanup.enter_context(monitor.enforce_timeout())
    return monitor


class _TruncatingStream:
    """Passes on the first OUTPUT_LIMIT characters, so that a `print` in a loop cannot flood."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._remaining = stream, OUTPUT_LIMIT

    def write(self, text: str) -> int:
        if self._remaining > 0:
            self._stream.write(text[: self._remaining])
            self._remaining -= len(text)
            if self._remaining <= 0:
                self._stream.write("\n… further output is omitted.\n")
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
