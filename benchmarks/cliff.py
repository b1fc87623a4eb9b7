"""Q-learning on the cliff, with α = 0.5, ε = 0.1 and ties broken at random."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import rlcourse as rl
from benchmarks.timing import Row, Workload, compare_workloads
from rlcourse.core.arrays import Table

CLIFF = rl.envs.cliff_walking()
NEXT_STATES, REWARDS = CLIFF.P.argmax(axis=2), CLIFF.expected_reward
START, GOAL, ALPHA, EPSILON = 36, 47, 0.5, 0.1
RUNS, STEPS = 1000, 10_300  # 500 episodes take about this many steps


def apply_student_rule(
    Q: Table, s: int, a: int, r: float, s_next: int, done: bool, alpha: float, gamma: float
) -> None:
    target = r if done else r + gamma * np.max(Q[s_next])
    Q[s, a] += alpha * (target - Q[s, a])


def build_library_workload(update: Any = None) -> Workload:
    def run() -> float:
        result = rl.td.q_learning(CLIFF, update=update, episodes=500, runs=RUNS)
        return int(result.lengths.sum())

    return run


def run_python_loop() -> float:
    """The loop that a student would write around the same function."""
    rng, steps = np.random.default_rng(0), 0
    successors, rewards = NEXT_STATES.tolist(), REWARDS.tolist()
    for _ in range(5):
        Q = np.zeros((48, 4))
        for _ in range(500):
            s, done = START, False
            while not done:
                if rng.random() < EPSILON:
                    a = int(rng.integers(4))
                else:
                    a = int(rng.choice(np.flatnonzero(Q[s] == Q[s].max())))
                s_next, done = successors[s][a], successors[s][a] == GOAL
                apply_student_rule(Q, s, a, rewards[s][a], s_next, done, ALPHA, 1.0)
                s, steps = s_next, steps + 1
    return steps


def build_jax_workload(unroll: int, whole_rows: bool) -> Workload:
    """`scan` over steps, restarting at the goal, and `vmap` over runs, in single precision."""
    successors, rewards = jnp.asarray(NEXT_STATES), jnp.asarray(REWARDS, jnp.float32)

    def step(carry: tuple[Any, Any], u: Any) -> tuple[tuple[Any, Any], Any]:
        Q, s = carry
        q = Q[s]
        best = q == q.max()
        below = jnp.cumsum(EPSILON / 4 + (1 - EPSILON) * best / best.sum()) < u
        a = jnp.minimum(below.sum(), 3)
        s_next, r = successors[s, a], rewards[s, a]
        target = r + Q[s_next].max()  # the goal's row stays 0
        if whole_rows:
            Q = Q.at[s].set(jnp.where(jnp.arange(4) == a, q + ALPHA * (target - q), q))
        else:
            Q = Q.at[s, a].add(ALPHA * (target - q[a]), mode="promise_in_bounds")
        return (Q, jnp.where(s_next == GOAL, START, s_next)), r

    def train_agent(key: Any) -> Any:
        draws = jax.random.uniform(key, (STEPS,))  # ahead of the loop, which is far faster
        return jax.lax.scan(step, (jnp.zeros((48, 4)), START), draws, unroll=unroll)[0][0]

    batch, keys = jax.jit(jax.vmap(train_agent)), jax.random.split(jax.random.key(0), RUNS)

    def run() -> float:
        Q = np.asarray(batch(keys))
        assert abs(Q[:, START].max(axis=1).mean() + 13) < 0.01, "the baseline must learn"
        return RUNS * STEPS

    return run


def generate_rows() -> Iterator[Row]:
    python_baseline = {"the usual Python loop around it": run_python_loop}
    yield compare_workloads(
        "Cliff Q-learning, a student's rule",
        build_library_workload(apply_student_rule),
        python_baseline,
        "ns/step",
        200,
    )
    baselines = {
        f"JAX `vmap` + `scan` (unroll {unroll}{', whole rows' * whole_rows})": build_jax_workload(
            unroll, whole_rows
        )
        for unroll in (1, 4)
        for whole_rows in (False, True)
    }
    yield compare_workloads(
        "Cliff Q-learning, 1,000 runs", build_library_workload(), baselines, "ns/step", 3
    )
