"""Start-up latency: a lesson's first cell, `--help`, and a first experiment."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.timing import ROUNDS, Row
from rlcourse.course.catalog import list_graded_lessons

BASELINE_IMPORTS = "import numpy, matplotlib.pyplot, ipywidgets"
# As in a kernel, IPython is there already.
TIMING_SCRIPT = (
    "import IPython, sys, time; t = time.perf_counter(); exec(sys.argv[1]); "
    "print(time.perf_counter() - t)"
)
EXPERIMENTS = {
    "bandits.epsilon_greedy": "rl.envs.testbed()",
    "dp.value_iteration": "rl.envs.gridworld_5x5()",
    "mc.epsilon_soft": "rl.envs.blackjack()",
    "td.q_learning": "rl.envs.cliff_walking()",
    "traces.sarsa_lambda": "rl.envs.dyna_maze()",
}


def generate_rows() -> Iterator[Row]:
    cells = {x.name: next(c.source for c in x.cells if c.is_code) for x in list_graded_lessons()}
    rounds = [
        {code: _time_cell(code) for code in (BASELINE_IMPORTS, *cells.values())}
        for _ in range(ROUNDS)
    ]
    best = {code: min(times[code] for times in rounds) for code in rounds[0]}
    slowest = max(cells, key=lambda name: best[cells[name]])
    yield Row(
        f"The slowest first cell (`{slowest}`)",
        "importing NumPy, pyplot and ipywidgets",
        *("ms", best[cells[slowest]], best[BASELINE_IMPORTS], round(1 / 1.5, 2)),
    )


def measure_latencies() -> Iterator[str]:
    for name, module in [("rlcourse", "rlcourse"), ("rlgrade", "autograder")]:
        seconds = min(_time_command(module, "--help") for _ in range(ROUNDS))
        yield f"| `{name} --help` | {seconds:.2f} s | |"
    for learner, problem in EXPERIMENTS.items():
        with tempfile.TemporaryDirectory() as cache:
            code = f"import rlcourse as rl; rl.{learner}({problem})"
            cold, warm = (_time_cell(code, NUMBA_CACHE_DIR=cache) for _ in range(2))
        yield f"| The first `rl.{learner}` in a process | {warm:.2f} s | {cold:.1f} s |"


def _time_cell(code: str, **variables: str) -> float:
    command = [sys.executable, "-c", TIMING_SCRIPT, code]
    process = subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)
    return float(process.stdout.split()[-1])


def _time_command(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", *arguments], capture_output=True, check=True)
    return time.perf_counter() - start
