"""Atomic writes and the format version check, for every file that the project stores."""

import contextlib
import os
import stat
from pathlib import Path


def check_format_version(
    version: object, latest_version: int, source: Path | str, error_type: type[Exception]
) -> None:
    """Check the format `version` that was read from `source`.

    Raise `error_type` if it is above `latest_version`, and ValueError if it is no version number.
    """
    if not isinstance(version, int) or version < 1:
        raise ValueError(f"format must be a positive integer, not {version!r}")
    if version > latest_version:
        raise error_type(f"{source} is from a newer rlcourse. Upgrade to read it.")


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Replace the file at `path` with `content`, so that no reader sees a partial file.

    A new file gets `mode` (default 0o666) less the umask. An existing file keeps its mode, and a
    symlink keeps its target.
    """
    status = None
    with contextlib.suppress(FileNotFoundError):
        status = path.stat()
    if status and not stat.S_ISREG(status.st_mode):  # such as a pipe, which must not be replaced
        path.write_bytes(content)
        return
    if path.is_symlink():
        path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name[:50]}.{os.getpid()}.partial")
    mode = stat.S_IMODE(status.st_mode) if status else mode
    try:
        with open(temporary, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if status:
                with contextlib.suppress(PermissionError):  # the group bits are for this group
                    if status.st_gid != temporary.stat().st_gid:
                        os.chown(temporary, -1, status.st_gid)
                    temporary.chmod(mode)  # `os.open` has applied the umask
            file.write(content)
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
