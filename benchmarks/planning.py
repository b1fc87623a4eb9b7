"""Solve a slippery grid with random rewards, at γ = 0.99, to an error of 1e-6; and others."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import psutil
import scipy
lazy from quantecon.markov import DiscreteDP

import rlcourse as rl
from benchmarks.timing import Row, Workload, compare_workloads

TOL = 1e-6


def build_slippery_grid(side: int) -> rl.MDP:
    rewards = np.random.default_rng(0).normal(size=(side, side))
    return rl.envs.gridworld(["." * side] * side, step_reward=rewards, slip=0.2, gamma=0.99)


def generate_rows() -> Iterator[Row]:
    mdp = build_slippery_grid(300)
    exact = rl.dp.solve(mdp, 1e-10).V
    pairs = np.divmod(np.arange(mdp.legal.size), 4)
    P = scipy.sparse.csr_matrix(mdp.transition_matrix, copy=True)
    P.indices, P.indptr = P.indices.astype(np.int32), P.indptr.astype(np.int32)
    problem = DiscreteDP(mdp.expected_reward.flatten(), P, mdp.gamma, *pairs)

    def build_library_workload(planner: Any) -> Workload:
        def run() -> float:
            solution = planner(mdp, TOL)
            assert abs(solution.V - exact).max() <= TOL
            assert len(solution.policy)
            return 1

        return run

    def build_quantecon_workload(method: str, **options: Any) -> Workload:
        def run() -> float:
            # Its value is within epsilon / 2.
            result = problem.solve(method, epsilon=2 * TOL, max_iter=10_000, **options)
            assert abs(result.v - exact).max() <= TOL
            return 1

        return run

    baselines = {
        f"QuantEcon, modified policy iteration (k = {k})": build_quantecon_workload("mpi", k=k)
        for k in (20, 50, 100)
    }
    baselines |= {
        "QuantEcon, value iteration": build_quantecon_workload("vi"),
        "QuantEcon, policy iteration": build_quantecon_workload("pi"),
    }
    yield compare_workloads(
        "`solve`, 90,000 states", build_library_workload(rl.dp.solve), baselines, "ms", 2
    )
    value_iteration_baseline = {
        name: baseline for name, baseline in baselines.items() if "value iteration" in name
    }
    yield compare_workloads(
        "Value iteration, 90,000 states",
        build_library_workload(rl.dp.value_iteration),
        value_iteration_baseline,
        "ms",
        2,
    )


def measure_scaling() -> Iterator[str]:
    """A row for each size, from a process of its own."""
    for side in (100, 316, 1000):
        process, peak = (
            psutil.Popen([sys.executable, "-m", __name__, str(side)], stdout=subprocess.PIPE),
            0,
        )
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.002)
        yield f"| {side**2:,} | {process.stdout.read().decode().strip()} | {peak / 1e9:.2f} GB |"


def build_random_sparse_mdp(S: int, A: int, gamma: float) -> rl.MDP:
    rng, n = np.random.default_rng(0), 3 * S * A
    entries = rng.dirichlet(np.ones(3), S * A).ravel(), rng.integers(S, size=n), range(0, n + 1, 3)
    return rl.MDP.from_arrays(scipy.sparse.csr_array(entries), rng.random((S, A)), gamma)


def build_long_chain(S: int, gamma: float) -> rl.MDP:
    """Go left or right, and the other way three times in ten. Each state has a random reward."""
    s, a = np.arange(S)[:, None, None], np.arange(2)[:, None]
    s_next = np.clip(s + (2 * a - 1) * [1, -1], 0, S - 1)
    r = np.random.default_rng(0).normal(size=s.shape)
    return rl.MDP.from_outcomes(S, 2, (s, a, s_next, [0.7, 0.3], r), gamma=gamma)


def measure_large_inputs() -> Iterator[str]:
    """One warm timing of each planner on each kind of large problem."""
    rng = np.random.default_rng(0)
    P, R = rng.dirichlet(np.ones(1000), (1000, 10)), rng.random((1000, 10, 1000))
    far_goal = ["G" + "." * 315] + ["." * 316] * 315
    problems: dict[str, Callable[[], rl.MDP]] = {
        "316×316 grid, γ = 0.99": lambda: build_slippery_grid(316),
        "200×200 grid, γ = 0.9999": lambda: build_slippery_grid(200).with_gamma(0.9999),
        "316×316 grid with one goal, γ = 1": lambda: rl.envs.gridworld(far_goal, slip=0.2),
        "Chain of 100,000, γ = 0.9999": lambda: build_long_chain(100_000, 0.9999),
        "Random walk of 100,000, γ = 1": lambda: rl.envs.random_walk(100_000),
        "Random sparse, 100,000 × 4, γ = 0.9999": lambda: build_random_sparse_mdp(
            100_000, 4, 0.9999
        ),
        "Random sparse, 1,000 × 1,000, γ = 0.99": lambda: build_random_sparse_mdp(1000, 1000, 0.99),
        "Random dense, 1,000 × 10, γ = 0.99": lambda: rl.MDP.from_arrays(P, R, 0.99),
        "`car_rental(40)`": lambda: rl.envs.car_rental(40),
    }
    rl.dp.solve(build_slippery_grid(30))  # load the compiled sweeps
    for name, build in problems.items():
        timestamps = [time.perf_counter()]
        mdp = build()
        assert mdp.transition_matrix.nnz
        timestamps.append(time.perf_counter())
        for planner in (rl.dp.evaluate, rl.dp.solve, rl.dp.policy_iteration):
            assert planner(mdp).converged
            timestamps.append(time.perf_counter())
        yield f"| {name} | " + " | ".join(f"{t:.2f} s" for t in np.diff(timestamps)) + " |"


def _measure_grid(side: int) -> None:
    rl.dp.solve(build_slippery_grid(30))  # load the compiled sweeps
    start = time.perf_counter()
    mdp = build_slippery_grid(side)
    built = time.perf_counter()
    assert len(rl.dp.solve(mdp, TOL).policy)
    solved = time.perf_counter()
    timestamps = [
        time.perf_counter() for _ in rl.dp.value_iteration.iterates(mdp, max_iterations=30)
    ]
    sweep = np.median(np.diff(timestamps)) / mdp.n_states
    print(f"{built - start:.2f} s | {solved - built:.2f} s | {sweep * 1e9:.1f} ns")


if __name__ == "__main__":
    _measure_grid(int(sys.argv[1]))
