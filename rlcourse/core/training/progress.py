"""Progress counters: an array in which a loop reports its progress and reads a stop flag."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np
from tqdm import tqdm

from rlcourse.core.arrays import Indices, allocate_padded
from rlcourse.core.messages import get_note_stream
from rlcourse.core.training import budget

TICKS, STEPS, STOP = 0, 1, 2  # indices; a tick is an episode, or a bandit's step


def allocate_counters() -> Indices:
    return allocate_padded((3,), np.int64)


def record_tick(counters: Indices, steps: int) -> bool:
    """Add one tick of `steps` steps to `counters`, and return whether the loop must stop."""
    counters[TICKS] += 1
    counters[STEPS] += steps
    return counters[STOP] != 0


@contextlib.contextmanager
def open_progress_bar(
    counter_arrays: list[Indices], total_ticks: int, step_limit: int | None = None
) -> Iterator[Callable[[], None]]:
    """Yield a function that redraws a bar, which appears after a second.

    The bar is full at `total_ticks` or `step_limit`, summed over `counter_arrays`. On exit, as
    after Ctrl-C, every stop flag is set.
    """
    bar_format = "Running {percentage:3.0f}% |{bar:30}| {remaining} left"
    is_nested = (
        budget.get_share_count() > 1
    )  # a sweep has its own bar, and Jupyter cannot redraw two
    with tqdm(
        total=1.0,
        file=get_note_stream(),
        delay=1,
        leave=False,
        bar_format=bar_format,
        disable=is_nested,
    ) as bar:

        def show_progress() -> None:
            total = np.sum(counter_arrays, axis=0)
            completed_fraction = max(
                total[TICKS] / total_ticks, total[STEPS] / step_limit if step_limit else 0
            )
            bar.update(min(completed_fraction, 0.999) - bar.n)

        try:
            yield show_progress
        finally:
            for counters in counter_arrays:
                counters[STOP] = 1
