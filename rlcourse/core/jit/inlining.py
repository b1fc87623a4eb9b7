"""Prepare one of the library's loops for Numba, together with the helpers that it calls.

Numba compiles a call only if the callee is marked as compilable. We mark copies, in a copy of
the globals, so the originals stay plain Python.
"""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from numba.extending import register_jitable


@functools.cache
def mark_inlined(function: Callable[..., Any]) -> Any:
    """Return a copy of `function` that Numba compiles into its caller, with all that it calls.

    Only calls by a plain global name are followed. Only a `@mark_allocating` function may create
    arrays: the others omit Numba's reference counting (`_nrt`), which would dominate a step's time.
    """
    assert isinstance(function, FunctionType)
    scope: dict[str, Any] = {"__name__": function.__module__}
    for name in function.__code__.co_names:
        if name in function.__globals__:
            value = function.__globals__[name]
            is_helper = isinstance(value, FunctionType) and value.__module__.startswith("rlcourse.")
            scope[name] = mark_inlined(value) if is_helper else value
    copy = FunctionType(function.__code__, scope, None, function.__defaults__)
    return register_jitable(forceinline=True, _nrt=hasattr(function, "allocates"))(copy)
