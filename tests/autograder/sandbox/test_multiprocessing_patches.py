"""The private CPython APIs that `multiprocessing_patches` replaces still exist and take effect."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")

# Assigning to an attribute that CPython has renamed raises no error, so each case checks the
# effect of a patch. The patches are process-wide, so the cases run in a subprocess.
SETUP = """
import multiprocessing, os, stat, tempfile
from multiprocessing import resource_tracker, shared_memory
from pathlib import Path
from autograder.sandbox import multiprocessing_patches
multiprocessing_patches.use_anonymous_semaphores()
multiprocessing_patches.use_temporary_directory()
context = multiprocessing.get_context("fork")
"""
CASES = {
    "synchronize._multiprocessing and SemLock._rebuild": """
semaphore = context.Semaphore(0)
context.Process(target=semaphore.release).start()
assert semaphore.acquire(timeout=30)
assert "/dev/shm" not in Path("/proc/self/maps").read_text()
""",
    "heap.Arena._dir_candidates": """
value = context.RawValue("d", 1.5)
assert tempfile.gettempdir() in Path("/proc/self/maps").read_text()
""",
    "managers.listener_client and Connection._send": """
with context.Manager() as manager:
    assert stat.S_ISFIFO(os.stat(manager.address).st_mode)
    assert manager.list([1, 2])[:] == [1, 2]
""",
    "shared_memory._posixshmem and shared_memory.resource_tracker": """
segment = shared_memory.SharedMemory(create=True, size=8)
filenames = os.listdir(tempfile.gettempdir())
segment.unlink()
assert filenames == [f"shm-{segment.name}"]
assert resource_tracker._resource_tracker._pid is None
""",
}


@pytest.mark.parametrize("private_api", CASES)
def test_patch_of_private_api_takes_effect(private_api, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-c", SETUP + CASES[private_api]]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert result.returncode == 0, (
        f"multiprocessing's {private_api} changed in Python {sys.version.split()[0]}. "
        f"Update autograder/sandbox/multiprocessing_patches.py.\n{result.stderr}"
    )
