"""Detect whether this system supports the sandbox."""

import sys


def get_unavailable_reason() -> str:
    """Return why the sandbox is unavailable and how to fix that, or "" if it is available."""
    if sys.platform != "linux":
        return (
            "The sandbox needs Linux. Grade on a Linux machine, in a Linux virtual machine or "
            "container, or on Windows in WSL 2."
        )
    from autograder.sandbox import landlock

    if not landlock.get_abi_version():
        return (
            "The sandbox needs Landlock, which is in Linux 5.13 and later. Update the kernel, or "
            "add landlock to its lsm= boot option; in a container, update the container engine."
        )
    try:
        import pyseccomp  # noqa: F401
    except ImportError, RuntimeError:
        return "The sandbox needs libseccomp. Install it: for example, apt install libseccomp2."
    return ""
