"""Reduce the CPU time that each grader process spends on imports and on exit."""

import atexit
import gc
import os
import sys


def reduce_startup_cost() -> None:
    """Tune imports and garbage collection. Call this before importing NumPy or nbgrader."""
    # jsonschema imports this optional module, which spends 0.7 s building an IRI grammar that
    # notebooks never use. A None entry makes the import raise ImportError, which jsonschema
    # handles. A lazy import filter is no substitute: it needs the process-wide mode "all".
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads busy-wait
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)
