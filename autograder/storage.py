"""Hash and zip sets of files."""

import hashlib
import io
import zipfile
from collections.abc import Mapping, Sequence


def hash_files(files: Mapping[str, bytes]) -> str:
    """Return the SHA-256 of the names and contents of `files`."""
    parts = [(name, hashlib.sha256(files[name]).hexdigest()) for name in sorted(files)]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def build_zip(files: Mapping[str, bytes], executable: Sequence[str] = ()) -> bytes:
    """Return a reproducible zip of `files`, with mode 755 for the names in `executable`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(files.items()):
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100755 if name in executable else 0o100644) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
