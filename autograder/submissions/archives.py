"""List the files of a directory or a zip, and read them within size limits."""

import contextlib
import functools
import io
import os
import re
import stat
import time
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from autograder.errors import SubmissionRefusedError

# For one submission, with its zips unpacked. A lesson with every figure drawn is under 5 MB.
MAX_TOTAL_BYTES, MAX_FILE_COUNT, MAX_ZIP_DEPTH = 250_000_000, 5_000, 3
MAX_NAME_BYTES, MAX_PATH_BYTES = 240, 600  # bytes
IGNORED_NAMES = {
    "__MACOSX",
    "__pycache__",
    "Thumbs.db",
    "desktop.ini",
    "site-packages",
    "node_modules",
}
# Moodle's directory for a user with one name may start with a dot, in place of the other name.
HIDDEN_NAME = re.compile(r"\._|\.[^.](?!.*_assignsubmission_)")


@dataclass(frozen=True, slots=True)
class Item:
    """A file or an empty directory whose content is read on demand."""

    path: str  # with forward slashes; that of an empty directory ends with one
    size: int = 0
    read: Callable[[], bytes] = bytes
    fault: str = ""  # why it must not be read
    date: tuple[int, ...] = ()  # year to second, with no zone, as a zip has it
    checksum: int | None = None  # a zip's CRC-32
    is_outside: bool = False  # `path` is absolute, or has a ".." component

    def with_path(self, path: str) -> Item:
        return replace(self, path=path)


def is_ignored(path: str) -> bool:
    """Return whether `path` is a checkpoint, resource fork, environment or other hidden file."""
    return any(part in IGNORED_NAMES or HIDDEN_NAME.match(part) for part in path.split("/"))


def list_directory_items(directory: Path) -> Iterator[Item]:
    """Yield the items under `directory`. Symlinks, which could reach solutions, get a fault."""
    directories = [(directory, "")]
    while directories:
        parent, prefix = directories.pop()
        try:
            entries = [entry for entry in os.scandir(parent) if not is_ignored(entry.name)]
        except OSError as error:
            yield Item(prefix, fault=f"cannot be read ({error.strerror})")
            continue
        if prefix and (not entries or any(entry.name == "pyvenv.cfg" for entry in entries)):
            yield Item(prefix)
            continue
        for entry in entries:
            path, file_path = prefix + entry.name, Path(entry.path)
            if entry.is_symlink():
                yield Item(path, fault="is a link, and links are not followed")
            elif entry.is_dir():
                directories.append((file_path, path + "/"))
            elif entry.is_file():
                yield build_file_item(path, file_path)


def build_file_item(path: str, file_path: Path) -> Item:
    """Return the file at `file_path` as an item called `path`.

    The item has a date only if the modification time predates the file, as it does after unzipping.
    """
    status = file_path.stat()
    is_preserved = 0 < status.st_mtime < status.st_ctime - 2
    date = time.localtime(status.st_mtime)[:6] if is_preserved else ()
    return Item(path, status.st_size, file_path.read_bytes, date=date)


def list_zip_items(archive: zipfile.ZipFile) -> Iterator[Item]:
    """Yield the members of `archive`, with a `fault` for each that must not be read."""
    for member in archive.infolist():
        path = re.sub(r"(?<=/)(\./|/)+|^(\./)+", "", _decode_name(member).replace("\\", "/"))
        if ".." in path.split("/") or re.match(r"/|[A-Za-z]:", path):
            yield Item(path, fault="points outside the submission", is_outside=True)
        elif not path or is_ignored(path):
            continue
        elif stat.S_ISLNK(member.external_attr >> 16):
            yield Item(path, fault="is a link, and links are not followed")
        elif member.flag_bits & 1:
            yield Item(path, fault="is protected by a password")
        elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            yield Item(path, fault="is compressed by an unusual method; zip it in the ordinary way")
        else:
            read = functools.partial(_read_member, archive, member)
            yield Item(path, member.file_size, read, date=member.date_time, checksum=member.CRC)


def reuse_known_files(items: Iterable[Item], known: Mapping[str, bytes]) -> Iterator[Item]:
    """Yield `items`, skipping the decompression of each whose content is in `known`."""
    for item in items:
        content = known.get(item.path, b"")
        is_zipped = item.checksum is not None and 0 < item.size == len(content)
        if is_zipped and item.checksum == zlib.crc32(content):
            item = replace(item, read=functools.partial(bytes, content))
        yield item


def read_items(
    items: Iterable[Item], existing_files: Mapping[str, bytes] | None = None
) -> dict[str, bytes]:
    """Return the contents of `items` by path.

    Raise Refused before reading if an item has a fault or a limit is exceeded. `existing_files`
    (default none) count towards the limits.
    """
    items, existing_files = list(items), existing_files or {}
    for item in items:
        name = os.fsencode(item.path)
        if len(name) > MAX_PATH_BYTES or max(map(len, name.split(b"/"))) > MAX_NAME_BYTES:
            raise SubmissionRefusedError(f"the name {item.path[:60]}… is too long")
        if item.fault:
            raise SubmissionRefusedError(f"{item.path} {item.fault}")
    items = [item for item in items if item.path and not item.path.endswith("/")]
    if len(items) + len(existing_files) > MAX_FILE_COUNT:
        raise SubmissionRefusedError(f"it is too large (over {MAX_FILE_COUNT:,} files)")
    if sum(item.size for item in items) + sum(map(len, existing_files.values())) > MAX_TOTAL_BYTES:
        raise SubmissionRefusedError(
            f"it is too large (over {MAX_TOTAL_BYTES // 10**6} MB when unpacked)"
        )
    files: dict[str, bytes] = {}
    used_paths = {directory.lower() for item in items for directory in _list_parents(item.path)}
    for item in items:
        path = item.path
        while path.lower() in used_paths:  # a zip can hold two files of one name
            path = "{} (another){}".format(*os.path.splitext(path))
            if len(path) > MAX_NAME_BYTES:
                raise SubmissionRefusedError(f"it holds too many files called {item.path}")
        used_paths.add(path.lower())
        try:
            files[path] = item.read()
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise SubmissionRefusedError(f"{item.path} is damaged in its zip ({error})") from None
        except OSError as error:
            raise SubmissionRefusedError(f"{item.path} cannot be read ({error.strerror})") from None
    return files


def unpack_nested_zips(files: Mapping[str, bytes], keep: Collection[str]) -> dict[str, bytes]:
    """Return `files` with each zip replaced by a directory, except the filenames in `keep`."""
    unpacked_files, new_files = dict(files), files
    for depth in range(MAX_ZIP_DEPTH + 1):
        zips = {name: data for name, data in new_files.items() if _is_zip(name, data, keep)}
        if zips and depth == MAX_ZIP_DEPTH:
            raise SubmissionRefusedError(f"it has zips inside zips, more than {MAX_ZIP_DEPTH} deep")
        new_files = {}
        for name, content in zips.items():
            if content.count(b"PK\x01\x02") > 20 * MAX_FILE_COUNT:
                raise SubmissionRefusedError(f"it is too large (over {MAX_FILE_COUNT:,} files)")
            with (
                contextlib.suppress(zipfile.BadZipFile, ValueError, NotImplementedError),
                zipfile.ZipFile(io.BytesIO(content)) as archive,
            ):
                inner = {
                    f"{name}/{p}": data
                    for p, data in read_items(list_zip_items(archive), unpacked_files).items()
                }
                unpacked_files |= inner
                new_files |= inner
                unpacked_files[name] = b""
    return {name: data for name, data in unpacked_files.items() if data or files.get(name) == b""}


def _is_zip(name: str, content: bytes, keep: Collection[str]) -> bool:
    has_zip_name = name.lower().endswith((".zip", ".ipynb")) or "." not in name
    return has_zip_name and content.startswith(b"PK") and name.rpartition("/")[2] not in keep


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        return file.read(member.file_size + 1)  # bounded, even if the header's size is false


def _decode_name(member: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without setting the UTF-8 flag."""
    if not member.flag_bits & 0x800:
        with contextlib.suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def _list_parents(path: str) -> list[str]:
    return [path[:index] for index, character in enumerate(path) if character == "/"]
