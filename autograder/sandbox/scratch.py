"""The scratch directory: the only one in which a worker may write."""

import contextlib
import itertools
import os
import shutil
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from rlcourse.course.execution.limits import MB, Limits, describe_disk_limit

WORK_DIRECTORY, HOME_DIRECTORY = "work", "home"
MAX_FILE_COUNT, MAX_DEPTH = 10_000, 40  # that a notebook may make


def build_home_variables(directory: Path) -> dict[str, str]:
    """Return the environment variables that put home and temporary files in `directory`."""
    home = str(directory / HOME_DIRECTORY)
    return dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), home)


@dataclass(frozen=True)
class ScratchLayout:
    """Paths relative to WORK_DIRECTORY, which represents the course root."""

    notebook_directory: str = ""
    links: Mapping[str, str] = field(default_factory=dict)  # symbolic links, and their targets


class Scratch:
    def __init__(self, directory: Path, files: Mapping[str, bytes], layout: ScratchLayout) -> None:
        self.directory, self._files, self._links = directory, files, layout.links
        self.working_directory = directory / WORK_DIRECTORY / layout.notebook_directory
        self._initial_bytes = sum(map(len, files.values()))
        self._populate()

    def reset(self) -> None:
        """Restore the initial files, or those of the last snapshot."""
        remove_directory(self.directory)
        self._populate()

    def save_snapshot(self, limits: Limits) -> None:
        """Make `reset` restore the current files, if they are within `limits`.

        No worker may be running.
        """
        if self.describe_exceeded_limit(limits):
            self.reset()
            return
        work = self.working_directory
        walk = os.walk(self.directory)  # not from `work`, which may have become a link
        paths = (Path(parent, name) for parent, _, names in walk for name in names)
        self._files = {
            str(path.relative_to(work)): path.read_bytes()
            for path in paths
            if path.is_relative_to(work)
            and stat.S_ISREG(path.lstat().st_mode)
            and os.access(path, os.R_OK)
        }

    def describe_exceeded_limit(self, limits: Limits, unlinked_bytes: int = 0) -> str:
        """Return which of `limits` is exceeded, as a phrase that completes "the cell …", or "".

        `unlinked_bytes` (default 0) is the size of deleted files that are still open.
        """
        size, count = unlinked_bytes - self._initial_bytes, -len(self._files)
        pending = [(str(self.directory), 0)]
        while pending:
            parent, depth = pending.pop()
            try:
                with os.scandir(parent) as listing:
                    for entry in itertools.islice(listing, MAX_FILE_COUNT - count + 1):
                        count += 1
                        size += entry.stat(follow_symlinks=False).st_size
                        if entry.is_dir(follow_symlinks=False):
                            pending.append((entry.path, depth + 1))
            except FileNotFoundError:
                continue
            except OSError:
                return "made a folder that cannot be read"
            if count > MAX_FILE_COUNT or depth > MAX_DEPTH:
                return (
                    f"made more than {MAX_FILE_COUNT:,} files, "
                    f"or folders more than {MAX_DEPTH} deep"
                )
        return describe_disk_limit(limits) if size > limits.disk_mb * MB else ""

    def _populate(self) -> None:
        for subdirectory in (self.working_directory, self.directory / HOME_DIRECTORY):
            subdirectory.mkdir(parents=True, exist_ok=True)
        for name, content in self._files.items():
            path = self.working_directory / name
            with contextlib.suppress(FileExistsError, NotADirectoryError, IsADirectoryError):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        # Last, so that no file is written through a link.
        for name, target in sorted(self._links.items()):
            link = self.directory / WORK_DIRECTORY / name
            with contextlib.suppress(FileExistsError, NotADirectoryError):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(target)


def remove_directory(directory: Path) -> None:
    """Delete `directory`, even if its subdirectories are unreadable or deeper than PATH_MAX."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(directory, ignore_errors=True)
    names = (f"moved-{os.getpid()}-{n}" for n in itertools.count())
    with contextlib.suppress(OSError):
        while entries := list(os.scandir(directory)):
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    os.unlink(entry)
                    continue
                os.chmod(entry, 0o700)
                for child in list(os.scandir(entry)):
                    if child.is_dir(follow_symlinks=False):
                        os.chmod(child, 0o700)
                    os.rename(child, directory / next(names))
                os.rmdir(entry)
        directory.rmdir()
