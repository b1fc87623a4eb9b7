"""`python -m benchmarks` prints every table. Name parts, such as `planning`, to run only those."""

import importlib
import sys
from collections.abc import Iterable

COMPARISONS = ("cliff", "testbed", "planning", "learners", "starting", "grading")
TABLES = [
    ("planning", "measure_scaling", "States | Build | `solve` | A sweep, per state | Peak memory"),
    (
        "planning",
        "measure_large_inputs",
        "Problem | Build | `evaluate` | `solve` | `policy_iteration`",
    ),
    ("learners", "measure_run_scaling", "Runs | Cliff Q-learning | Peak memory"),
    ("learners", "measure_trace_scaling", "States | A step of Sarsa(λ)"),
    (
        "grading",
        "measure_scaling",
        "Submissions | `grade` | Peak memory | `grade` again | `export` | `feedback` | `report` "
        "| `similarity`",
    ),
    ("starting", "measure_latencies", "Wait | Warm | After a fresh install"),
    (
        "lessons",
        "generate_rows",
        "Lesson | All cells | Slowest cell | Slowest check | Slowest redraw",
    ),
]


def print_table(header: str, sources: Iterable[tuple[str, str]]) -> None:
    if selected := [(part, name) for part, name in sources if part in sys.argv or not sys.argv[1:]]:
        print(f"| {header} |\n{'|---' * (header.count('|') + 1)}|")
        for part, name in selected:
            for row in getattr(importlib.import_module(f"benchmarks.{part}"), name)():
                print(row, flush=True)
        print()


print_table(
    "Work | Against | rlcourse | Peer | Ratio | Target",
    ((part, "generate_rows") for part in COMPARISONS),
)
for part, name, header in TABLES:
    print_table(header, [(part, name)])
