"""Run a cell as IPython would, a statement at a time.

IPython supplies the namespace, magics and displays. Its `run_cell` is not used, because a notebook
can hook into that, and so change what a later test means.
"""

import __future__

import ast
import asyncio
import contextlib
import dis
import inspect
import linecache
import numbers
import re
import subprocess
import sys
import time
from builtins import compile, eval
from collections.abc import Iterator
from types import CodeType
from typing import Any

from IPython.core.error import UsageError
from IPython.core.inputtransformer2 import TransformerManager
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from rlcourse.checks.probe import TooMuchOutput
from rlcourse.core import timeout
from rlcourse.core.messages import Feedback, describe_error, quote_line, quote_user_line
from rlcourse.course.execution.limits import MB, describe_output_limit, describe_timeout
from rlcourse.course.execution.outputs import Outputs
from rlcourse.course.execution.protocol import Run, RunReply
from rlcourse.course.execution.restrictions import (
    CELL_FILENAME_PREFIX,
    RestrictionMonitor,
    describe_failed_command,
)

INSTALL_COMMAND = re.compile(r"\b(pip3?|conda|(micro)?mamba|apt|apt-get)\b.*\b(un)?install\b")
# Errors that code can raise here although it ran on the student's computer, or in Colab.
ENVIRONMENT_ERRORS = (ImportError, UsageError, FileNotFoundError, PermissionError, ConnectionError)
ENVIRONMENT_ERROR_NAMES = ("CalledProcessError", "URLError", "gaierror")


class Shell(InteractiveShell):
    outputs = Outputs(0, "")
    restrictions: RestrictionMonitor  # set by the worker, in its own directory

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._skipped_names: set[str] = set()
        self._cell_count = 0
        self._flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        self._loop = asyncio.Runner()  # it creates the event loop on first use
        self._reported_error: BaseException | None = None
        self._translate_magics = TransformerManager().transform_cell
        self.system = self._run_shell_command  # type: ignore[method-assign]
        self.display_pub.publish = lambda data, *_, **__: self.outputs.add_data(data)  # type: ignore[method-assign]
        for installer in ("pip", "conda", "mamba", "micromamba", "uv"):
            self.register_magic_function(lambda _: None, magic_name=installer)

    def warm_up(self) -> None:
        """Trigger IPython's lazy initialization once, so that forked workers need not."""
        self.transform_cell("x = 1")
        self.display_formatter.format(1)  # type: ignore[union-attr]

    def run(self, request: Run) -> RunReply:
        """Run the cell in `request` within its limits, and return the reply."""
        self._cell_count += 1
        # Numba caches a function that has no file only if its cell is named as IPython's are.
        filename, limits = f"{CELL_FILENAME_PREFIX}{self._cell_count}>", request.limits
        self.outputs = outputs = Outputs(limits.output_mb * MB, filename)
        self._skipped_names.update(request.excused)
        reply = RunReply(
            outputs=outputs.items,
            error="",
            statement="",
            finished=0,
            stopped="",
            restrictions=[],
            passed_over=[],
            complained=False,
            rebound=[],
        )
        sys.stdout, sys.stderr = outputs.stream("stdout"), outputs.stream("stderr")
        try:
            timeout.call_with_timeout(
                limits.seconds,
                lambda: self._run_statements(request, filename, reply),
                clock=time.process_time,
            )
        except SyntaxError as error:
            text = f" (`{error.text.strip()[:200]}`)" if error.text else ""
            location = quote_line("", error.lineno or 1) + text
            reply["error"] = f"{type(error).__name__} on {location}: {error.msg}"
        except timeout.TimeoutInterrupt as error:
            reply["stopped"] = describe_timeout(limits.seconds)
            reply["error"] = f"OutOfTime on {quote_user_line(error)}: it {reply['stopped']}"
        except TooMuchOutput:
            reply["stopped"] = describe_output_limit(limits)
            reply["error"] = f"TooMuchOutput: it {reply['stopped']}"
        except BaseException as error:
            reply["error"] = describe_error(error)
        return reply | {"complained": outputs.has_own_stderr}

    def _run_statements(self, request: Run, filename: str, reply: RunReply) -> None:
        (source, tree), value = self._parse(request, filename), None
        lines = source.splitlines(keepends=True)
        linecache.cache[filename] = (len(source), None, lines, filename)
        if source.strip():
            self.history_manager.store_inputs(self.execution_count, source, request.source)  # type: ignore[union-attr]
            self.execution_count += 1
        steps = list(self._compile_statements(tree.body[: request.statements], filename))
        has_await = any(code.co_flags & inspect.CO_COROUTINE for _, code in steps)
        try:
            for node, code in steps:
                reply["statement"] = "".join(lines[node.lineno - 1 : node.end_lineno])[:2000]
                try:
                    value = self._evaluate(code, has_await)
                except Exception as error:
                    if request.instructors or not self._is_environment_error(error):
                        raise
                    value = None
                    reply["passed_over"].append(describe_error(error))
                    stores = (op for op in dis.get_instructions(code) if op.opname == "STORE_NAME")
                    self._skipped_names.update(op.argval for op in stores)
                reply["finished"] += 1
            if value is not None and not source.rstrip().endswith(";"):
                with contextlib.suppress(Exception):
                    self.displayhook.update_user_ns(value)  # `_`, `_7` and `Out`
                    if isinstance(value, numbers.Real) and not isinstance(value, bool):
                        reply["value"] = float(value)
                    self.outputs.add_data(self.display_formatter.format(value)[0])  # type: ignore[union-attr]
        finally:
            if (pyplot := sys.modules.get("matplotlib.pyplot")) and pyplot.get_fignums():
                with contextlib.suppress(Exception):
                    pyplot.show()
                pyplot.close("all")

    def _parse(self, request: Run, filename: str) -> tuple[str, ast.Module]:
        """Return the cell's Python source and AST. IPython's slow transform runs only if needed."""
        source, flags = request.source, self._flags | ast.PyCF_ONLY_AST
        if "\n" in source.strip():  # a lone line, such as `ls`, may be a magic without its %
            with contextlib.suppress(SyntaxError):
                return source, compile(source, filename, "exec", flags)
        # A student's `pip install x` needs IPython's automagic. A test must not depend on it.
        source = (self._translate_magics if request.instructors else self.transform_cell)(source)
        return source, compile(source, filename, "exec", flags)

    def _compile_statements(
        self, statements: list[ast.stmt], filename: str
    ) -> Iterator[tuple[ast.stmt, CodeType]]:
        """Yield each of `statements` with its code. An expression's code returns its value."""
        for node in statements:
            if isinstance(node, ast.Expr):
                code = compile(ast.Expression(node.value), filename, "eval", self._flags)
            else:
                code = compile(ast.Module([node], []), filename, "exec", self._flags)
            self._flags |= code.co_flags & __future__.annotations.compiler_flag
            yield node, code

    def _evaluate(self, code: CodeType, in_loop: bool) -> Any:
        async def evaluate_async() -> Any:
            value = eval(code, self.user_ns)
            return await value if code.co_flags & inspect.CO_COROUTINE else value

        self._reported_error = None
        value = self._loop.run(evaluate_async()) if in_loop else eval(code, self.user_ns)
        if self._reported_error:
            raise self._reported_error
        return value

    def _is_environment_error(self, error: Exception) -> bool:
        if isinstance(error, NameError):
            return error.name in self._skipped_names
        if isinstance(error, Feedback):  # only the student has the handout's private exercises
            return isinstance(error, LookupError)
        return (
            isinstance(error, ENVIRONMENT_ERRORS) or type(error).__name__ in ENVIRONMENT_ERROR_NAMES
        )

    def _run_shell_command(self, command: str) -> None:
        if not INSTALL_COMMAND.search(command):
            with subprocess.Popen(
                self.var_expand(command, depth=1),
                shell=True,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            ) as child:
                while child.stdout and (text := child.stdout.read(8192)):
                    sys.stdout.write(text)
            self.user_ns["_exit_code"] = child.returncode
            if child.returncode:
                self.restrictions.add(describe_failed_command(command, child.returncode))

    def showtraceback(self, *_: Any, **__: Any) -> None:
        """Magics such as %%capture and %run report an error in this way, and do not raise it."""
        self._reported_error = sys.exception()

    showsyntaxerror = showtraceback

    def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
        return None, "agg"  # whatever `%matplotlib` asks for, there is no screen

    def ask_exit(self) -> None:
        raise SystemExit("exit() was called")


def make_shell() -> Shell:
    """Return this process's shell, with IPython's history database disabled."""
    return Shell.instance(config=Config({"HistoryManager": {"enabled": False}}))
