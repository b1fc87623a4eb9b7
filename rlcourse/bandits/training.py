"""The loop of every bandit learner: observe a context, choose an arm, pull it, learn."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.random import Generator

from rlcourse.bandits.results import Pulls
from rlcourse.core.arguments import Schedule, expand_schedule, to_finite_array
from rlcourse.core.arrays import Floats, Indices, Ints, Mask, Table, Vector, allocate_padded
from rlcourse.core.models.bandit import Bandit, sample_reward
from rlcourse.core.training.experiment import Experiment
from rlcourse.core.training.progress import record_tick
lazy from rlcourse.core.jit.rules import Rule

Function = Callable[..., Any]


class Options(TypedDict, total=False):
    """The keyword arguments that every bandit learner takes. The defaults are in parentheses."""

    steps: int  # in each run (1,000)
    runs: int  # independent repetitions (1)
    seed: int | None  # (0); None draws a fresh one
    initial: Any  # the initial estimates: a number, or one per arm (0). A high one is optimistic.
    use_context: bool  # False keeps one set of estimates for all contexts (True)
    threads: int | None  # (one per core)
    all_runs: bool  # finish every run even if a rule cannot be compiled (False)


class Agent(NamedTuple):
    Q: Table  # [context, arm]
    N: Table  # [context, arm]: the pulls so far
    pull_counts: Indices  # [context]
    baseline: Vector  # [context]: the mean of the rewards so far
    scratch: Vector  # [arm]
    legal_arms: Mask  # [arm]: all true
    rng: Generator


class Strategy(NamedTuple):
    """How a learner chooses an arm or learns: `function(agent, rule, …)` calls the rule."""

    function: Function
    reference: Function
    user_rule: Function | None
    parameter_name: str  # of its ε, τ, c or α
    parameter_values: Schedule
    validate: Callable[[str, Any], float]

    def expand_parameter(self, steps: int) -> Vector:
        return expand_schedule(self.parameter_name, self.parameter_values, steps, self.validate)


class _RunConfig(NamedTuple):
    means: Floats  # [run, context, arm], before any drift
    noise: float
    drift: float
    clicks: bool
    use_context: bool
    initial: Vector
    exploration: Vector  # ε, τ or c, at each step
    alphas: Vector


class _Record(NamedTuple):
    rewards: Floats
    actions: Ints
    gaps: Floats
    Q: Floats
    counts: Floats
    means: Floats


def run_steps(
    first_run: int,
    last_run: int,
    progress_counters: Indices,
    choose_arm: Function,
    choice_rule: Function,
    apply_update: Function,
    update: Function,
    agent: Agent,
    means: Table,
    best_means: Vector,
    config: _RunConfig,
    record: _Record,
) -> None:
    """Execute the runs from `first_run` up to `last_run`, and write them to `record`."""
    rng, context_count = agent.rng, len(means)
    for run in range(first_run, last_run):
        _reset_agent(agent, config.initial)
        _set_means(means, config.means[run], 0.0, best_means, rng)
        for t in range(len(config.alphas)):
            context = int(rng.random() * context_count) if context_count > 1 else 0
            s = context if config.use_context else 0
            a = choose_arm(agent, choice_rule, s, float(config.exploration[t]))
            r = sample_reward(float(means[context, a]), config.noise, config.clicks, rng)
            apply_update(agent, update, s, a, r, float(config.alphas[t]))
            agent.pull_counts[s] += 1
            record.rewards[run, t], record.actions[run, t] = r, a
            record.gaps[run, t] = best_means[context] - means[context, a]
            if config.drift:
                _set_means(means, means, config.drift, best_means, rng)
            if record_tick(progress_counters, 1):
                return
        for s, a in np.ndindex(means.shape):
            record.Q[run, s, a], record.counts[run, s, a] = agent.Q[s, a], agent.N[s, a]
            record.means[run, s, a] = means[s, a]


def _reset_agent(agent: Agent, initial: Vector) -> None:
    for s, a in np.ndindex(agent.Q.shape):
        agent.Q[s, a], agent.N[s, a], agent.pull_counts[s], agent.baseline[s] = initial[a], 0, 0, 0


def _set_means(
    means: Table, origin: Table, deviation: float, best_means: Vector, rng: Generator
) -> None:
    """Set `means` to `origin` plus Gaussian noise, and `best_means` to each context's maximum."""
    for s in range(len(means)):
        best_means[s] = -np.inf
        for a in range(means.shape[1]):
            means[s, a] = origin[s, a] + deviation * rng.standard_normal()
            best_means[s] = max(best_means[s], means[s, a])


def train_agent(
    name: str, bandit: Bandit, choice: Strategy, learning: Strategy, options: Options
) -> Pulls:
    """Return the result of the learner `name`, made of `choice` and `learning`, on `bandit`."""
    experiment = Experiment(name, options, Options, tick_name="steps", default_ticks=1000)
    if not isinstance(bandit, Bandit):
        raise TypeError(f"bandit must be one such as rl.envs.testbed(), not {bandit!r:.80}.")
    runs, steps = experiment.run_count, experiment.tick_count
    C, A = shape = bandit.means.shape
    arrays = experiment.allocate_record(
        {
            "rewards": ((runs, steps), float),
            "actions": ((runs, steps), np.int32),
            "gaps": ((runs, steps), float),
            "Q": ((runs, C, A), float),
            "counts": ((runs, C, A), float),
            "means": ((runs, C, A), float),
        },
        extra_bytes=bandit.means.nbytes,  # for `config.means`
    )
    initial = options.get("initial", 0.0)
    config = _RunConfig(
        # The means depend on the seed alone, so that different learners get the same problems.
        means=np.random.default_rng(experiment.seed).normal(
            bandit.means, bandit.spread, (runs, C, A)
        ),
        noise=bandit.noise,
        drift=bandit.drift,
        clicks=bool(bandit.clicks),
        use_context=bool(options.get("use_context", True)),
        initial=to_finite_array("initial", initial, (A,) if np.ndim(initial) else ()) * np.ones(A),
        exploration=choice.expand_parameter(steps),
        alphas=learning.expand_parameter(steps),
    )

    def create_arguments(rng: Generator) -> dict[str, Any]:
        agent = Agent(
            Q=allocate_padded(shape),
            N=allocate_padded(shape),
            pull_counts=allocate_padded((C,), np.int64),
            baseline=allocate_padded((C,)),
            scratch=allocate_padded((A,)),
            legal_arms=np.ones(A, bool),
            rng=rng,
        )
        return {
            "agent": agent,
            "means": allocate_padded(shape),
            "best_means": allocate_padded((C,)),
            "config": config,
        }

    functions: dict[str, Any] = {
        "choose_arm": choice.function,
        "choice_rule": Rule(choice.reference, choice.user_rule),
        "apply_update": learning.function,
        "update": Rule(learning.reference, learning.user_rule),
    }
    record, note = experiment.run(run_steps, functions, create_arguments, _Record(**arrays))
    if C == 1:
        record = record._replace(
            Q=record.Q[:, 0], counts=record.counts[:, 0], means=record.means[:, 0]
        )
    result = Pulls(name, bandit, note=note, **record._asdict())
    experiment.warn_if_diverged(result.diverged)
    return result
