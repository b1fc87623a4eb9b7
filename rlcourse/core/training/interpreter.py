"""Run a loop and a user's rules as plain Python, and report their errors and timeouts."""

import contextlib
import functools
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rlcourse.core.jit.rules import Rule
from rlcourse.core.messages import (
    Feedback,
    describe_error,
    get_function_name,
    quote_user_line,
    translate_stub_errors,
)
from rlcourse.core.timeout import TimeoutInterrupt, call_with_timeout

RULE_TIMEOUT_SECONDS = 10.0  # the limit for one call of a rule


def create_timeout_error(name: str, line: str) -> Feedback:
    """Return the error for a call of the rule `name` that was stopped on `line`."""
    return Feedback(
        f"✗ {name} did not return within {RULE_TIMEOUT_SECONDS:g} s. "
        f"Look for a loop that never ends{line and f', near {line}'}."
    )


class Interpreter:
    """Holds `loop` with its `functions` bound by name, and tracks which rule is running."""

    def __init__(self, loop: Callable[..., None], functions: Mapping[str, Any]) -> None:
        self.call_count = 0
        self.running_rule: str | None = None
        wrapped = {name: self._wrap_rule(f) for name, f in functions.items() if isinstance(f, Rule)}
        self.loop = functools.partial(loop, **{**functions, **wrapped})

    def _wrap_rule(self, rule: Rule) -> Callable[..., Any]:
        function, name, has_result = (
            rule.function,
            get_function_name(rule.function),
            rule.has_result,
        )

        def call_rule(*arguments: Any) -> Any:
            self.call_count += 1
            self.running_rule = name
            result = function(*arguments)
            if has_result and result is None:
                raise Feedback(f"✗ {name} returned nothing. End it with a return statement.")
            self.running_rule = None
            return result

        return call_rule

    def run[T](self, function: Callable[[], T], on_poll: Callable[[], object]) -> T:
        """Return `function()`, with output suppressed and a timeout on each call of a rule."""

        def read_progress() -> object:
            on_poll()
            return self.call_count if self.running_rule else object()

        try:
            with (
                open(os.devnull, "w", encoding="utf-8") as null_stream,
                contextlib.redirect_stdout(null_stream),
                np.errstate(all="ignore"),
                translate_stub_errors(),
            ):
                return call_with_timeout(RULE_TIMEOUT_SECONDS, function, read_progress)
        except TimeoutInterrupt as timeout:
            raise create_timeout_error(
                self.running_rule or "The rule", quote_user_line(timeout)
            ) from None
        except Exception as error:
            if self.running_rule and not isinstance(error, Feedback):
                # The error keeps its type, but a notebook shows it without the library's frames.
                lines = [f"✗ {self.running_rule} raised an error.", f"  {describe_error(error)}"]
                vars(error)["_render_traceback_"] = lambda: lines
            raise
