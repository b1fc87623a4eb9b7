"""Workers for `rlcourse check`, under the restrictions that the grader will apply."""

import ast
import contextlib
import importlib.util
import json
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from rlcourse.course.execution.access import POLICY_VARIABLE, AccessPolicy
from rlcourse.course.execution.limits import MB, Limits, describe_disk_limit
from rlcourse.course.execution.process import Process, UnsandboxedProcess
from rlcourse.course.notebook.names import parse_statements
from rlcourse.course.notebook.repair import RepairedNotebook
from rlcourse.course.notebook.template import Template
from rlcourse.course.workspace import handout, progress


class LocalLauncher:
    """Runs `notebook` in `directory`. The caller owns and deletes `temporary_directory`."""

    def __init__(
        self,
        directory: Path,
        temporary_directory: Path,
        template: Template,
        notebook: RepairedNotebook,
        readable_names: Sequence[str],
    ) -> None:
        self._directory, self._log_path = directory.resolve(), temporary_directory / "access.log"
        literals = _find_string_literals(entry.code for entry in notebook.entries)
        literals -= _find_string_literals(p.full for p in template.parts if p.cell.is_code)
        policy_path = temporary_directory / "policy.json"
        AccessPolicy(sorted(literals), readable_names, str(self._log_path)).save(policy_path)
        self._log_path.touch()
        self._environment = os.environ | {POLICY_VARIABLE: str(policy_path)}
        self._environment |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary_directory))
        self._log_offset = 0
        self._read_paths: set[Path] = set()  # read before any write
        self._written_paths: set[Path] = set()  # by the current worker

    def launch(self) -> Process:
        """Start and return a worker process with the access policy and the disk limit."""
        self._read_log()
        self._written_paths.clear()  # the grader also discards the files of a worker that it kills
        return _DiskLimitedProcess(self._directory, self._environment, self._count_written_bytes)

    def list_input_files(self) -> list[str]:
        """Return the existing files beside the notebook that it read, by relative path."""
        self._read_log()
        paths = (path for path in self._read_paths if path.is_file())
        names = {path.relative_to(self._directory).as_posix() for path in paths}
        return sorted(names - {handout.FILENAME, progress.FILENAME})

    def _count_written_bytes(self) -> int:
        self._read_log()
        byte_count = 0
        for path in self._written_paths:
            with contextlib.suppress(OSError):
                byte_count += path.stat().st_size
        return byte_count

    def _read_log(self) -> None:
        with self._log_path.open("rb") as log:
            log.seek(self._log_offset)
            lines = [line for line in log if line.endswith(b"\n")]
        self._log_offset += sum(map(len, lines))
        for name, is_write in map(json.loads, lines):
            if is_write:
                self._written_paths.add(Path(name))
                continue
            with contextlib.suppress(ValueError):  # it is not cached bytecode
                name = importlib.util.source_from_cache(name)
            if Path(name) not in self._written_paths:
                self._read_paths.add(Path(name))


class _DiskLimitedProcess(UnsandboxedProcess):
    def __init__(
        self, directory: Path, environment: dict[str, str], count_bytes: Callable[[], int]
    ) -> None:
        super().__init__(directory, environment)
        self._count_bytes = count_bytes

    def find_violation(self, limits: Limits) -> str:
        return describe_disk_limit(limits) if self._count_bytes() > limits.disk_mb * MB else ""


def _find_string_literals(sources: Iterable[str]) -> set[str]:
    literals: set[str] = set()
    for statement in (statement for source in sources for statement in parse_statements(source)):
        with (
            contextlib.suppress(SyntaxError, ValueError, RecursionError),
            warnings.catch_warnings(action="ignore"),
        ):
            nodes = ast.walk(ast.parse(statement.text))
            values = (node.value for node in nodes if isinstance(node, ast.Constant))
            literals.update(value for value in values if isinstance(value, str))
    return literals
