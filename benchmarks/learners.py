"""Every learner with the lesson's model answer as its rule, against a Python loop around it."""

import functools
import inspect
import linecache
import sys
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import rlcourse as rl
from benchmarks import baselines
from benchmarks.timing import Row, Workload, compare_workloads, measure_seconds_per_unit
from rlcourse.core import arrays
from rlcourse.lessons.registry import EXERCISES

Entry = tuple[Any, str, Workload, Workload, int]  # learner, rule, workload, baseline, target

CLIFF, EPISODES, RUNS = rl.envs.cliff_walking(), 200, 500
WALK = rl.envs.gridworld(  # the 19-state walk, with its coin as a choice of two moves
    "X" + "." * 9 + "S" + "." * 9 + "G",
    moves={"left": (0, -1), "right": (0, 1)},
    rewards={"X": -1, "G": 1},
    step_reward=0,
    terminal="XG",
    gamma=0.99,
)
# The learner, its problem, the exercise that it takes, the baseline loop, and the target.
MDP_CASES: list[tuple[Any, rl.MDP, str, Callable[[baselines.Task, Any], None], int]] = [
    (
        rl.td.constant_alpha_mc,
        WALK,
        "constant_alpha_mc_update",
        baselines.run_constant_alpha_mc,
        200,
    ),
    (rl.td.td0, WALK, "td0_update", baselines.run_td0, 200),
    (rl.td.batch_mc, WALK, "constant_alpha_mc_update", baselines.run_batch_mc, 200),
    (rl.td.batch_td, WALK, "td0_update", baselines.run_batch_td, 200),
    (rl.td.sarsa, CLIFF, "sarsa_update", baselines.run_sarsa, 200),
    (rl.td.expected_sarsa, CLIFF, "expected_sarsa_update", baselines.run_expected_sarsa, 200),
    (rl.td.q_learning, CLIFF, "q_learning_update", baselines.run_q_learning, 200),
    (rl.td.double_q, CLIFF, "double_q_update", baselines.run_double_q, 200),
    (rl.td.dyna_q, CLIFF, "q_learning_update", baselines.run_dyna_q, 200),
    (rl.mc.first_visit, WALK, "first_visit_update", baselines.run_mc_prediction, 50),
    (rl.mc.every_visit, WALK, "every_visit_update", baselines.run_mc_prediction, 50),
    (rl.mc.q_prediction, WALK, "first_visit_q_update", baselines.run_mc_q_prediction, 50),
    (rl.mc.epsilon_soft, WALK, "first_visit_q_update", baselines.run_mc_control, 50),
    (rl.mc.exploring_starts, WALK, "first_visit_q_update", baselines.run_exploring_starts, 50),
    (
        rl.mc.importance_sampling,
        WALK,
        "weighted_sampling_update",
        baselines.run_importance_sampling,
        50,
    ),
    (
        rl.mc.off_policy_control,
        WALK,
        "off_policy_control_update",
        baselines.run_off_policy_control,
        50,
    ),
    (rl.nstep.td, WALK, "n_step_return", baselines.run_n_step_td, 50),
    (rl.nstep.sarsa, CLIFF, "n_step_sarsa_update", baselines.run_n_step_sarsa, 50),
    (rl.nstep.offline_lambda_return, WALK, "lambda_returns", baselines.run_lambda_return, 50),
    (rl.traces.td_lambda, WALK, "td_lambda_update", baselines.run_td_lambda, 50),
    (rl.traces.true_online_td, WALK, "true_online_td_update", baselines.run_true_online_td, 50),
    (rl.traces.sarsa_lambda, CLIFF, "sarsa_lambda_update", baselines.run_control_with_traces, 50),
    (rl.traces.watkins_q, CLIFF, "watkins_q_update", baselines.run_control_with_traces, 50),
]
TARGET = np.tile(baselines.TARGET, (WALK.n_states, 1))
OPTIONS: dict[Any, dict[str, Any]] = {  # what a learner takes, if that is not just α
    rl.td.batch_mc: {},
    rl.td.batch_td: {},
    rl.mc.exploring_starts: {"max_steps": baselines.MAX_STEPS},
    rl.mc.importance_sampling: {"target": TARGET},
}
BANDIT_CASES: list[tuple[Any, str, str, dict[str, float]]] = [
    (rl.bandits.epsilon_greedy, "update", "sample_average_update", {}),
    (rl.bandits.epsilon_greedy, "update", "constant_step_update", {"alpha": 0.1}),
    (rl.bandits.epsilon_greedy, "probs", "epsilon_greedy_probs", {}),
    (rl.bandits.contextual, "update", "contextual_update", {}),
    (rl.bandits.softmax, "probs", "softmax_probs", {"tau": 0.1}),
    (rl.bandits.ucb, "scores", "ucb_scores", {}),
    (rl.bandits.gradient, "update", "gradient_update", {}),
]


@functools.cache
def load_rules() -> dict[str, Any]:
    namespace: dict[str, Any] = vars(arrays) | {"np": np, "rl": rl, "__name__": "__main__"}
    codes = {name: rl.solution(name).code for name in EXERCISES}
    # No lesson asks for this rule, so a copy of the library's stands for a student's.
    codes["weighted_sampling_update"] = inspect.getsource(rl.mc.weighted_sampling_update)
    for name, code in codes.items():
        linecache.cache[f"<{name}>"] = (len(code), None, code.splitlines(True), f"<{name}>")
        exec(compile(code, f"<{name}>", "exec"), namespace)
    return namespace


def generate_rows(name_filter: str = "") -> Iterator[Row]:
    """Yield a row for each comparison whose learner or rule has `name_filter` in its name."""
    entries = *_generate_mdp_entries(), _build_sampling_entry(), *_generate_bandit_entries()
    for learner, name, workload, baseline, target in entries:
        description = f"`{learner.__module__.split('.')[1]}.{learner.__name__}` with `{name}`"
        if name_filter in description:
            yield compare_workloads(
                description, workload, {"the usual Python loop": baseline}, "ns/step", target
            )


def _generate_mdp_entries() -> Iterator[Entry]:
    for learner, mdp, name, loop, target in MDP_CASES:
        default_options = (
            {} if learner.__module__.startswith("rlcourse.mc") else {"alpha": baselines.ALPHA}
        )
        options = OPTIONS.get(learner, default_options)
        experiment = functools.partial(learner, mdp, episodes=EPISODES, runs=RUNS, **options)
        workload = _build_workload(experiment, update=load_rules()[name])
        yield (learner, name, workload, _build_baseline(loop, mdp, name), target)


def _build_sampling_entry() -> Entry:
    """The result has no episode lengths, so use the walk's expected length of 10² steps."""
    learner, name = rl.mc.sample_returns, "importance_ratio"

    def run_workload() -> float:
        samples = learner(WALK, TARGET, ratio=load_rules()[name], episodes=EPISODES, runs=RUNS)
        return samples.returns.size * 10**2

    return (
        learner,
        name,
        run_workload,
        _build_baseline(baselines.run_sample_returns, WALK, name),
        50,
    )


def _generate_bandit_entries() -> Iterator[Entry]:
    for learner, keyword, name, options in BANDIT_CASES:
        experiment = functools.partial(learner, rl.envs.testbed(), steps=1000, runs=2000, **options)

        def run_baseline(name: str = name) -> float:
            baselines.run_bandit(name, load_rules()[name], 5000)
            return 5000

        workload = _build_workload(experiment, **{keyword: load_rules()[name]})
        yield (learner, name, workload, run_baseline, 200)


def _build_baseline(
    loop: Callable[[baselines.Task, Any], None], mdp: rl.MDP, name: str
) -> Workload:
    def run() -> float:
        loop(task := baselines.Task(mdp, EPISODES), load_rules()[name])
        return task.steps

    return run


def _build_workload(experiment: Callable[..., Any], **rule: Any) -> Workload:
    def run() -> float:
        result = experiment(**rule)
        assert not result.note, result.note
        return int(result.lengths.sum()) if hasattr(result, "lengths") else result.rewards.size

    return run


def measure_run_scaling() -> Iterator[str]:
    for runs in (1000, 10_000):
        learn = functools.partial(rl.td.q_learning, CLIFF, runs=runs)
        (run := _build_workload(learn, update=load_rules()["q_learning_update"]))()
        seconds = measure_seconds_per_unit(run) * run()
        tracemalloc.start()
        run()
        yield f"| {runs:,} | {seconds:.2f} s | {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB |"
        tracemalloc.stop()


def measure_trace_scaling() -> Iterator[str]:
    """Sarsa(λ) with a student's rule, at γλ = 0.72, on open grids with a goal in the corner."""
    for side in (10, 32, 100, 316):
        grid = rl.envs.gridworld(
            ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"], gamma=0.9
        )
        learn = functools.partial(rl.traces.sarsa_lambda, grid, episodes=20, runs=8)
        (run := _build_workload(learn, update=load_rules()["sarsa_lambda_update"]))()
        yield f"| {side**2:,} | {measure_seconds_per_unit(run) * 1e9:,.0f} ns |"


if __name__ == "__main__":
    for row in generate_rows(*sys.argv[1:]):
        print(row, flush=True)
