"""What a confined worker may read: Python, its libraries and the system's programs."""

import os
import site
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import rlcourse
from autograder.sandbox.landlock import LIST, READ, READ_FILE, TRUNCATE, WRITE_FILE
from rlcourse.course.catalog import EDITIONS_DIRECTORY

PREFIX_ENTRIES = (
    "bin",
    "sbin",
    "lib",
    "lib32",
    "lib64",
    "libexec",
    "include",
    "share",
    "pyvenv.cfg",
)
SYSTEM_PATHS = (
    *("/dev/random", "/dev/urandom", "/dev/zero"),
    *("/etc/fonts", "/etc/ld.so.cache", "/etc/localtime", "/etc/mime.types", "/etc/os-release"),
    *("/etc/matplotlibrc", "/etc/ssl/certs", "/etc/ssl/openssl.cnf"),
    *("/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu", "/sys/fs/cgroup"),
)


def build_access_rules(
    denied_paths: Iterable[str], readable_paths: Iterable[str]
) -> dict[str, int]:
    """Return Landlock rights by path, for the libraries, system files and `readable_paths`.

    `denied_paths` stay unreadable even if they are inside an allowed directory.
    """
    package = Path(rlcourse.__file__).resolve().parent
    prefixes = {"/", "/usr", "/usr/local", sys.prefix, sys.base_prefix}
    libraries = [*site.getsitepackages(), *(p for p in sys.path if p.endswith("-packages"))]
    # Not all of sys.path: an editable install puts a whole checkout there.
    roots: list[str | Path] = [
        *SYSTEM_PATHS,
        *(Path(p, name) for p in prefixes for name in PREFIX_ENTRIES),
        *libraries,
        package,
        *readable_paths,
    ]
    denied = [
        Path(path).resolve() for path in (*denied_paths, str(EDITIONS_DIRECTORY / "solutions"))
    ]
    importable = {package, *(Path(path).resolve() for path in sys.path)}

    def iter_rules(directory: Path) -> Iterator[tuple[str, int]]:
        if not any(path.is_relative_to(directory) for path in denied):
            yield str(directory), READ
        elif directory not in denied:
            if directory in importable:
                yield str(directory), LIST  # Python lists a directory to import from it
            for child in directory.iterdir():
                yield from () if child.is_symlink() else iter_rules(child)

    allowed = {Path(root).resolve() for root in roots if os.path.exists(root)}
    rules = dict(rule for root in sorted(allowed) for rule in iter_rules(root))
    return rules | {os.devnull: READ_FILE | WRITE_FILE | TRUNCATE}
