"""In `rlcourse check`, deny the network and the files that the grader's sandbox would deny.

This is an audit hook, so it works on every system. It predicts the grader's verdict, and is no
protection. Only paths that the student's code spells out are denied, so that libraries still find
their fonts and caches.
"""

import errno
import json
import os
import site
import socket
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

POLICY_VARIABLE = "RLCOURSE_ACCESS_POLICY"  # the environment variable with the policy file's path
SYSTEM_DIRECTORIES = ("/dev", "/proc", "/sys", "/usr", "/bin", "/lib")
# On Windows, asyncio needs a loopback socket.
DENIED_FAMILIES = () if sys.platform == "win32" else (socket.AF_INET, socket.AF_INET6)
NAME_LOOKUP_EVENTS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")


@dataclass(frozen=True)
class AccessPolicy:
    string_literals: Sequence[str]  # of the student's own code
    readable_names: Sequence[str]  # the last component of each of the course's `readable` paths
    log_path: str  # gets a JSON line, [path, is_write], for each of the notebook's files

    def save(self, path: Path) -> None:
        """Write this policy to `path` as JSON."""
        path.write_text(json.dumps(asdict(self)), encoding="utf-8")


def install_access_hook() -> None:
    """Enforce the policy that POLICY_VARIABLE names, if it is set."""
    if policy_path := os.environ.get(POLICY_VARIABLE):
        policy = AccessPolicy(**json.loads(Path(policy_path).read_bytes()))
        sys.addaudithook(_AccessHook(policy))


class _AccessHook:
    def __init__(self, policy: AccessPolicy) -> None:
        self._directory, self._temporary_directory = Path.cwd(), Path(tempfile.gettempdir())
        self._home_directory = Path(os.path.expanduser("~"))
        self._readable_names = set(policy.readable_names)
        self._literal_names = {os.path.basename(text) for text in policy.string_literals}
        self._absolute_literals = tuple(
            text for text in policy.string_literals if os.path.isabs(text) and len(text) > 1
        )
        libraries = [sys.prefix, sys.base_prefix, site.getusersitepackages()]
        roots = [Path(__file__).parents[2], *map(Path, [*libraries, *SYSTEM_DIRECTORIES])]
        roots += [root.resolve() for root in roots]
        self._system_roots = [root for root in roots if not self._directory.is_relative_to(root)]
        self._logged: set[tuple[Path, bool]] = set()
        self._log_descriptor = os.open(policy.log_path, os.O_WRONLY | os.O_APPEND)

    def __call__(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" or event == "os.chdir":
            if not isinstance(arguments[0], int):
                is_write = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
                self._check_path(os.fsdecode(arguments[0]), is_write)
        elif event in NAME_LOOKUP_EVENTS:
            raise socket.gaierror(socket.EAI_FAIL, "The network is closed during grading")
        elif event == "socket.__new__" and arguments[1] in DENIED_FAMILIES:
            raise PermissionError(errno.EPERM, "The network is closed during grading")

    def _check_path(self, given_path: str, is_write: bool) -> None:
        path = Path(os.path.abspath(given_path))
        if any(map(path.is_relative_to, self._system_roots)):
            return
        is_inside = path.is_relative_to(self._directory)
        is_temporary = path.is_relative_to(self._temporary_directory)
        if not is_temporary and self._is_denied(given_path, path, is_write):
            reason = "The grader has only the files beside the notebook, by their relative paths"
            raise PermissionError(errno.EACCES, reason, given_path)
        if is_write or (is_inside and not is_temporary):
            self._log(path, is_write)

    def _is_denied(self, given_path: str, path: Path, is_write: bool) -> bool:
        if not is_write and not self._readable_names.isdisjoint(path.parts):
            return False
        is_hard_coded = given_path.startswith(self._absolute_literals)
        if path.is_relative_to(self._directory):
            # The import system reads a module beside the notebook by its absolute path.
            return is_hard_coded and path.suffix not in (".py", ".pyc")
        is_input = not is_write and (path, True) not in self._logged
        is_personal = not os.path.isabs(given_path) or path.is_relative_to(self._home_directory)
        return is_hard_coded or (is_input and is_personal and path.name in self._literal_names)

    def _log(self, path: Path, is_write: bool) -> None:
        if (path, is_write) not in self._logged:
            self._logged.add((path, is_write))
            os.write(self._log_descriptor, json.dumps([str(path), is_write]).encode() + b"\n")
