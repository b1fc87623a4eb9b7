"""Array type aliases, annotated with their number of axes, and array allocation."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

Vector = Annotated[Floats, 1]  # V[s], rewards[t]
Table = Annotated[Floats, 2]  # Q[s, a], pi[s, a]
Indices = Annotated[Ints, 1]  # states[t], actions[t]

type ArrayLayout = tuple[tuple[int, ...], DTypeLike]  # (shape, dtype)


def allocate_padded(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return zeros of `shape` and `dtype`, padded to prevent false sharing between threads."""
    return np.zeros(math.prod(shape) + 32, dtype)[16:-16].reshape(shape)


def allocate_contiguous(*layouts: ArrayLayout) -> list[NDArray[Any]]:
    """Return an uninitialised array for each of `layouts`, all in one block of memory.

    NumPy asks for huge pages only for large blocks. Touching many small pages for the first time
    can take a tenth of an experiment.
    """
    sizes = [math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in layouts]
    starts = np.cumsum([0, *(64 * math.ceil(size / 64) for size in sizes)])
    block = np.empty(starts[-1], dtype=np.uint8)
    return [
        block[start : start + size].view(dtype).reshape(shape)
        for start, size, (shape, dtype) in zip(starts, sizes, layouts, strict=False)
    ]
