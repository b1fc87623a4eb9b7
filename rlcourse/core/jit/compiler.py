"""Compile the library's loops, and cache their machine code on disk."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core import event

from rlcourse.core.jit.inlining import mark_inlined
from rlcourse.core.messages import print_once

_NEVER_COMPILED = {"checks", "course", "lessons", "plots", "widgets"}


def get_parameter_names(function: Callable[..., Any]) -> tuple[str, ...]:
    """Return the names of the positional parameters of `function`."""
    return function.__code__.co_varnames[: function.__code__.co_argcount]


def _build_wrapper(loop: Callable[..., Any], inlined: dict[str, Any]) -> FunctionType:
    """Return a function that calls `loop` with `inlined`, and takes its other parameters.

    Numba needs one parameter per argument, so the wrapper is generated from source.
    """
    scope = {"__name__": __name__, "_loop": mark_inlined(loop), **inlined}
    names = get_parameter_names(loop)
    parameters = ", ".join(name for name in names if name not in inlined)
    source = f"def _wrapper({parameters}): return _loop({', '.join(names)})"
    exec(compile(source, __file__, "exec"), scope)
    return scope["_wrapper"]


@functools.cache
def compile_loop(loop: Callable[..., Any], /, **inlined: Any) -> Any:
    """Return `loop` as a Numba dispatcher, whose machine code releases the GIL.

    `inlined` binds some parameters to functions that are compiled into the loop. The dispatcher
    takes the other parameters, in their order.
    """
    wrapper = _build_wrapper(loop, inlined)
    # Numba names its cache file for the function, and would miss an edit in another module.
    parts = {name: f"{f.__module__}.{f.__name__}" for name, f in {"": loop, **inlined}.items()}
    key = hashlib.sha256(repr((parts, _hash_package_source())).encode()).hexdigest()[:16]
    wrapper.__qualname__ = f"{loop.__name__}_{key}"
    dispatcher = numba.njit(wrapper, nogil=True, _nrt=False)
    with contextlib.suppress(RuntimeError):  # no cache directory is writable
        dispatcher.enable_caching()
    return dispatcher


def report_compilation() -> contextlib.AbstractContextManager[Any]:
    """Return a context in which the process's first compilation prints a note about the delay."""
    return event.install_listener("numba:compile", _CompilationListener())


@functools.cache
def _hash_package_source() -> str:
    package = Path(__file__).parents[2]
    sources = package.glob("*/**/*.py")
    files = sorted(f for f in sources if f.relative_to(package).parts[0] not in _NEVER_COMPILED)
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _CompilationListener(event.Listener):  # type: ignore[misc]
    has_reported = False

    def on_start(self, _: Any) -> None:
        if not _CompilationListener.has_reported:
            _CompilationListener.has_reported = True
            print_once("Compiling: the first use of each algorithm takes a second or two, once.")

    def on_end(self, _: Any) -> None:
        pass
