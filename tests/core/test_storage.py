"""Atomic writes and the format version check."""

import pytest

from rlcourse.core.storage import check_format_version, write_atomically


def test_a_failed_write_leaves_only_the_original_file(tmp_path):
    write_atomically(path := tmp_path / "file", b"original")
    with pytest.raises(TypeError):
        write_atomically(path, "not bytes")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"original"]


@pytest.mark.parametrize(
    ("version", "error_type"), [(3, LookupError), (0, ValueError), ("1", ValueError)]
)
def test_only_versions_up_to_the_latest_are_accepted(version, error_type):
    for supported_version in (1, 2):
        check_format_version(supported_version, 2, "file", LookupError)
    with pytest.raises(error_type):
        check_format_version(version, 2, "file", LookupError)
