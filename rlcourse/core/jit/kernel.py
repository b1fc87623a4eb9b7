"""Decorators that control how a library function is compiled."""

import functools
from collections.abc import Callable
from typing import Any, cast

lazy from rlcourse.core.jit.compiler import compile_loop, report_compilation


def mark_allocating[F: Callable[..., Any]](helper: F) -> F:
    """Mark `helper`, which a loop calls, as creating arrays or receiving them from a rule."""
    vars(helper)["allocates"] = True
    return helper


def compile_kernel[F: Callable[..., Any]](function: F) -> F:
    """Return `function`, which must create no arrays, wrapped to compile at its first call."""
    dispatcher = None

    @functools.wraps(function)
    def call_compiled(*arguments: Any) -> Any:
        nonlocal dispatcher
        if dispatcher:
            return dispatcher(*arguments)
        dispatcher = compile_loop(function)
        with report_compilation():
            return dispatcher(*arguments)

    return cast(F, call_compiled)
