"""Identify the installed version of the checks and the grader."""

import functools
import hashlib
from pathlib import Path

import rlcourse

PACKAGE_DIRECTORIES = (Path(rlcourse.__file__).parent, Path(__file__).parent)


@functools.cache
def compute_code_fingerprint() -> str:
    """Return the SHA-256 hex digest of all Python source in rlcourse and autograder."""
    code = (
        path.read_bytes()
        for directory in PACKAGE_DIRECTORIES
        for path in sorted(directory.rglob("*.py"))
    )
    return hashlib.sha256(b"".join(code)).hexdigest()
