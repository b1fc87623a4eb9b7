"""Messages for users: notes, source locations, and errors that are shown without a traceback."""

import contextlib
import functools
import inspect
import io
import linecache
import os
import re
import sys
import textwrap
import traceback
from annotationlib import Format
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from types import FunctionType
from typing import Any, TextIO

LINE_WIDTH = 88  # characters; a notebook's output is a little wider on a small laptop
PACKAGE_PREFIX = str(Path(__file__).parents[1]) + os.sep  # warnings name a frame outside it
CYTHON_SUFFIXES = (".pyx", ".pxd", ".pxi")


class Feedback(Exception):
    """An error that IPython shows as its message alone, without a traceback."""

    def _render_traceback_(self) -> list[str]:
        """Return wrapped lines, since JupyterLab breaks a long line in the middle of a word."""
        lines = [*str(self).splitlines(), *getattr(self, "__notes__", ())]
        return [part for line in lines for part in _wrap_line(line)]


def _wrap_line(line: str) -> list[str]:
    """Break `line` at spaces, but not inside `code` or beside an equals sign."""
    if len(line) <= LINE_WIDTH:
        return [line]
    protected = re.sub(r"`[^`]*`| = ", lambda match: match[0].replace(" ", "\0"), line)
    indent = " " * (len(line) - len(line.lstrip()) + 2)
    parts = textwrap.wrap(
        protected,
        LINE_WIDTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [part.replace("\0", " ") for part in parts]


class UnfinishedRule(Feedback, NotImplementedError):
    """An experiment was given a function that is still its exercise's stub."""


@contextlib.contextmanager
def translate_stub_errors() -> Iterator[None]:
    """Convert a stub's NotImplementedError to an UnfinishedRule that names its exercise."""
    try:
        yield
    except UnfinishedRule:
        raise
    except NotImplementedError as error:
        name = traceback.extract_tb(error.__traceback__)[-1].name
        raise UnfinishedRule(
            f"○ This needs {name}, which is not written yet. "
            "Finish its exercise, then run this cell again."
        ) from None


def get_note_stream() -> TextIO:
    """Return the stream for notes: stdout in a kernel, where nbgrader fails a cell for stderr."""
    return sys.stdout if _get_kernel_shell() else sys.stderr


def _get_kernel_shell() -> Any:
    """Return the IPython shell in a Jupyter kernel, and otherwise None."""
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    return shell if hasattr(shell, "kernel") else None


def print_flushed(text: str, file: TextIO | None = None) -> None:
    """Print `text` to `file` (default: stdout), with escapes for what it cannot encode."""
    file = file or sys.stdout
    if isinstance(file, io.TextIOWrapper):
        file.reconfigure(errors="backslashreplace")
    print(text, file=file, flush=True)


_printed_notes: ContextVar[set[str] | None] = ContextVar("printed_notes", default=None)


def print_once(note: str) -> None:
    """Print `note`, unless it repeats an earlier note's first sentence.

    Repeats are tracked within one notebook cell, or within `deduplicate_notes`.
    """
    printed, first_sentence = _printed_notes.get(), note.partition(". ")[0].rstrip(".")
    if shell := _get_kernel_shell():
        printed = _get_cell_notes(shell.execution_count)
    if printed is None or first_sentence not in printed:
        print_flushed(note, get_note_stream())
    if printed is not None:
        printed.add(first_sentence)


@functools.lru_cache(maxsize=1)
def _get_cell_notes(_: int) -> set[str]:
    return set()


@contextlib.contextmanager
def deduplicate_notes() -> Iterator[None]:
    """Within this context, `print_once` skips repeated notes outside a notebook too."""
    token = _printed_notes.set(set())
    try:
        yield
    finally:
        _printed_notes.reset(token)


def get_function_name(function: Callable[..., Any]) -> str:
    """Return the name of `function` for a message, even if it has no `__name__`."""
    return getattr(function, "__name__", "the function")


def get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return the parameters of `function`, whose annotations may name things that do not exist."""
    if inspect.isfunction(function) and inspect.isfunction(inner := inspect.unwrap(function)):
        # A copy without annotations: even Format.STRING runs their expressions.
        function = FunctionType(
            inner.__code__, {}, None, inner.__defaults__, inner.__closure__, inner.__kwdefaults__
        )
        vars(function).update(vars(inner))  # for any __signature__
    return inspect.signature(function, annotation_format=Format.STRING)


def quote_line(filename: str, line_number: int) -> str:
    """Return the text "line N" for `line_number`, with its source if `filename` is readable."""
    text = linecache.getline(filename, line_number).strip()
    return f"line {line_number} (`{text}`)" if text else f"line {line_number}"


def quote_user_line(error: BaseException) -> str:
    """Quote the last line of user code in the traceback of `error`, or return an empty string."""
    frames = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
    user_frames = [(filename, line) for filename, line in frames if not _is_library_file(filename)]
    # Libraries also generate code, such as a dataclass's __init__, which has no source.
    user_frames = [
        frame for frame in user_frames if frame[0] == user_frames[0][0] or linecache.getline(*frame)
    ]
    return quote_line(*user_frames[-1]) if user_frames else ""


@functools.lru_cache(maxsize=1024)  # a RecursionError has 1,000 frames in one file
def _is_library_file(filename: str) -> bool:
    """Return whether `filename` belongs to rlcourse, Python or an installed package."""
    path = Path(filename)
    return (
        filename.startswith("<frozen ")
        or path.suffix in CYTHON_SUFFIXES  # their paths are relative to the package's build
        or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        or filename.startswith(PACKAGE_PREFIX)
        or path.is_relative_to(Path(os.__file__).parent)
    )


def describe_error(error: BaseException) -> str:
    """Return the type, user source line and truncated message of `error`."""
    location = quote_user_line(error)
    return f"{type(error).__name__}{location and f' on {location}'}: {str(error)[:300]}"
