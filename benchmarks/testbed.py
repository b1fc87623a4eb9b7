"""ε-greedy sample averages on the 10-armed testbed: 2,000 runs of 1,000 steps."""

from collections.abc import Iterator

import numpy as np

import rlcourse as rl
from benchmarks.timing import Row, compare_workloads

RUNS, STEPS, ARMS, EPSILON = 2000, 1000, 10, 0.1


def run_library() -> float:
    result = rl.bandits.epsilon_greedy(
        rl.envs.testbed(ARMS), epsilon=EPSILON, steps=STEPS, runs=RUNS
    )
    assert abs(result.mean_reward[-100:].mean() - 1.37) < 0.05
    return RUNS * STEPS


def run_numpy_baseline() -> float:
    """All runs at once. Tiny random first estimates break the ties, at no cost per step."""
    rng = np.random.default_rng(0)
    means, Q = rng.normal(size=(RUNS, ARMS)), 1e-12 * rng.random((RUNS, ARMS))
    best, row_offsets = means.argmax(axis=1), np.arange(RUNS) * ARMS
    flat_means, flat_Q, counts = means.ravel(), Q.ravel(), np.zeros(RUNS * ARMS)
    rewards, optimal = np.empty((STEPS, RUNS)), np.empty((STEPS, RUNS), dtype=bool)
    for t in range(STEPS):
        u = rng.random(RUNS)
        a = np.where(u < EPSILON, (u * (ARMS / EPSILON)).astype(int), Q.argmax(axis=1))
        i = row_offsets + a
        rewards[t], optimal[t] = flat_means[i] + rng.standard_normal(RUNS), a == best
        counts[i] = n = counts[i] + 1
        flat_Q[i] += (rewards[t] - flat_Q[i]) / n
    assert abs(rewards.mean(axis=1)[-100:].mean() - 1.37) < 0.05
    return RUNS * STEPS


def generate_rows() -> Iterator[Row]:
    yield compare_workloads(
        "10-armed testbed",
        run_library,
        {"NumPy, batched over runs": run_numpy_baseline},
        "ns/step",
        2,
    )
