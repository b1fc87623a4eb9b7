"""Compare two implementations: after a warm-up, alternately, and by the minimum time of each."""

import time
from collections.abc import Callable
from typing import NamedTuple

ROUNDS = 5

Workload = Callable[[], float]  # runs once, and returns the number of work units


class Row(NamedTuple):
    description: str
    baseline_name: str
    unit: str
    seconds: float  # per unit of work
    baseline_seconds: float
    target: float

    def __str__(self) -> str:
        scale = {"ns/step": 1e9, "s": 1}.get(self.unit, 1e3)
        times = " | ".join(
            f"{t * scale:,.1f} {self.unit}" for t in (self.seconds, self.baseline_seconds)
        )
        ratio = self.baseline_seconds / self.seconds
        ratios = f"{ratio:,.{int(ratio < 100)}f}× | {self.target:g}×"
        return f"| {self.description} | {self.baseline_name} | {times} | {ratios} |"


def measure_seconds_per_unit(workload: Workload) -> float:
    """Return the minimum time per unit of work over three runs of `workload`."""
    time.sleep(0.1)  # lets the previous workload's worker threads stop spinning
    times = []
    for _ in range(3):  # consecutively, since the first after a pause can be slower
        start = time.perf_counter()
        units = workload()
        times.append((time.perf_counter() - start) / units)
    return min(times)


def compare_workloads(
    description: str, subject: Workload, baselines: dict[str, Workload], unit: str, target: float
) -> Row:
    """Return a table row that compares `subject` with the fastest of `baselines`.

    `unit` is the display unit, and `target` is the required speed-up.
    """
    for workload in (subject, *baselines.values()):
        workload()
    name = min(baselines, key=lambda name: measure_seconds_per_unit(baselines[name]))
    rounds = [
        (measure_seconds_per_unit(subject), measure_seconds_per_unit(baselines[name]))
        for _ in range(ROUNDS)
    ]
    return Row(
        description, name, unit, min(r[0] for r in rounds), min(r[1] for r in rounds), target
    )
