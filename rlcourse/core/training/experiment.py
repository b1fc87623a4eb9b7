"""The training driver that every learner uses: options, seeds, records and the runs themselves.

Runs execute in parallel as machine code, or one after another as Python if a rule needs that.
"""

import functools
import itertools
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rlcourse.core.arguments import reject_unknown_options, require_memory, validate_count
from rlcourse.core.arrays import ArrayLayout, Indices, Mask, allocate_contiguous
from rlcourse.core.hooks import is_failing_answer, report_rules
from rlcourse.core.messages import PACKAGE_PREFIX, get_function_name, print_once
from rlcourse.core.training import budget
from rlcourse.core.training.progress import STEPS, TICKS, allocate_counters, open_progress_bar
from rlcourse.core.training.threads import POLL_SECONDS, resolve_thread_count, run_jobs

# These import Numba, which is slow. Checks use the topic packages without it.
lazy from rlcourse.core.jit.machine_code import MachineCode
lazy from rlcourse.core.jit.rules import NotCompilable, Rule
lazy from rlcourse.core.jit.translation.runtime import RuleTimeout, run_clock
lazy from rlcourse.core.training import interpreter, shared_state

MAX_BLOCK_COUNT = (
    32  # each block of runs has its own random stream, so threads cannot change a result
)
PYTHON_STEP_LIMIT = 300_000  # no new run starts as Python after this many steps as Python
OVERDUE_SECONDS = 5.0  # after this, no new block starts for an answer that fails its check

type Arguments = dict[str, Any]  # by the name of the loop's parameter
type Functions = Mapping[str, Callable[..., Any] | Rule]


class Experiment:
    """Independent runs of the learner `name`, each of `tick_count` episodes or steps.

    `options` may have only the fields of the TypedDict `option_type`. This class reads `runs`,
    `seed`, `threads`, `all_runs`, and the option `tick_name`, whose default is `default_ticks`.
    """

    def __init__(
        self,
        name: str,
        options: Mapping[str, Any],
        option_type: type,
        tick_name: str = "episodes",
        default_ticks: int = 500,
    ) -> None:
        reject_unknown_options(name, options, option_type)
        self.name, self.tick_name = name, tick_name
        self.tick_count = validate_count(tick_name, options.get(tick_name, default_ticks))
        self.run_count = validate_count("runs", options.get("runs", 1))
        seed = options.get("seed", 0)
        self.seed = None if seed is None else validate_count("seed", seed, 0)
        self.thread_count = resolve_thread_count(options.get("threads"))
        self.step_limit = (
            None
            if options.get("all_runs")
            else max(1, PYTHON_STEP_LIMIT // budget.get_share_count())
        )

    def allocate_record(
        self, layouts: Mapping[str, ArrayLayout], extra_bytes: int = 0, detail: str = ""
    ) -> dict[str, Any]:
        """Return an uninitialised array for each of `layouts`, or raise MemoryError.

        `extra_bytes` is what else each run needs. `detail` extends the error's description.
        """
        size = sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in layouts.values())
        request = f"Recording runs={self.run_count:,} × {self.tick_name}={self.tick_count:,}"
        require_memory(size + self.run_count * extra_bytes, request + detail)
        return dict(zip(layouts, allocate_contiguous(*layouts.values()), strict=True))

    def run[Record: NamedTuple](
        self,
        loop: Callable[..., None],
        functions: Functions,
        create_arguments: Callable[[np.random.Generator], Arguments],
        record: Record,
    ) -> tuple[Record, str]:
        """Call `loop` on blocks of runs. Return the finished runs of `record`, and a note.

        `loop` receives by name: `first_run`, `last_run`, `progress_counters`, `record`, the
        `functions`, and the result of `create_arguments(rng)`, which is called for each block.
        Only `rng` may carry state between runs. All blocks write to `record`, whose arrays have
        the run as their first axis. The note says why the experiment was slow or incomplete.
        """
        runner = _Runner(
            self, loop, functions, lambda rng: create_arguments(rng) | {"record": record}
        )
        finished_count, note = runner.run()
        return record._make(array[:finished_count] for array in record), note

    def warn_if_diverged(self, diverged: Mask, advice: str = "") -> None:
        """Issue a RuntimeWarning that ends with `advice`, if `diverged` is true for any run."""
        if diverged.any():
            message = f"{self.name} diverged in {diverged.sum():,} of {len(diverged):,} runs."
            warnings.warn(
                f"{message} {advice}".strip(), RuntimeWarning, skip_file_prefixes=(PACKAGE_PREFIX,)
            )


@dataclass
class _Block:
    runs: range
    seed: np.random.SeedSequence
    progress_counters: Indices = field(default_factory=allocate_counters)
    has_failed: bool = False  # whether one of its runs must be repeated as Python
    is_skipped: bool = False


class _Runner:
    """One execution of an experiment. Its methods return the finished run count and a note."""

    def __init__(
        self,
        experiment: Experiment,
        loop: Callable[..., None],
        functions: Functions,
        create_arguments: Callable[[np.random.Generator], Arguments],
    ) -> None:
        self.experiment, self.loop, self.functions = experiment, loop, functions
        self.create_arguments = create_arguments
        self.run_count = runs = experiment.run_count
        self.total_ticks = runs * experiment.tick_count
        edges = np.linspace(0, runs, min(runs, MAX_BLOCK_COUNT) + 1).astype(int).tolist()
        spans = itertools.starmap(range, itertools.pairwise(edges))
        seeds = np.random.SeedSequence(experiment.seed).spawn(len(edges) - 1)
        self.blocks = list(map(_Block, spans, seeds, strict=True))
        self.python_counters = allocate_counters()
        self.user_rules = {
            name: rule
            for name, rule in functions.items()
            if isinstance(rule, Rule) and not rule.is_reference
        }

    def run(self) -> tuple[int, str]:
        report_rules(*(rule.function for rule in self.user_rules.values()))
        try:
            compiled_rules = {name: rule.compile() for name, rule in self.user_rules.items()}
        except NotCompilable as error:
            reason = str(error)
        else:
            example = _add_run_arguments(
                self.create_arguments(np.random.default_rng(0)), range(0), allocate_counters()
            )
            return self._run_compiled(
                MachineCode(self.loop, self.functions, compiled_rules, example)
            )
        return self._run_in_python(reason)

    def _run_compiled(self, machine_code: MachineCode) -> tuple[int, str]:
        failing_names, poll_counter = list[str](), itertools.count(1)

        def run_block(block: _Block) -> None:
            block.is_skipped = bool(failing_names)
            if not block.is_skipped:
                arguments = self.create_arguments(np.random.default_rng(block.seed))
                block.has_failed = not _try_runs(machine_code, block, block.runs, arguments)

        def poll_progress() -> None:
            show_progress()
            # A wrong rule can run every episode to max_steps, a thousand times the usual work.
            is_overdue = next(poll_counter) == round(OVERDUE_SECONDS / POLL_SECONDS)
            if is_overdue and self.experiment.step_limit:
                rules = (rule.function for rule in self.user_rules.values())
                failing_names.extend(map(get_function_name, filter(is_failing_answer, rules)))

        counters = [self.python_counters, *(block.progress_counters for block in self.blocks)]
        with open_progress_bar(counters, self.total_ticks) as show_progress:
            jobs = [functools.partial(run_block, block) for block in self.blocks]
            _run_with_clock(jobs, self.experiment.thread_count, poll_progress)
            finished = list(itertools.takewhile(lambda block: not block.is_skipped, self.blocks))
            failed = [block for block in finished if block.has_failed]
            repeated_count = self._repeat_blocks(failed, machine_code, show_progress)
        run_count = min(repeated_count, finished[-1].runs.stop)
        if failed:
            return run_count, budget.report_python_fallback(
                machine_code.failure_reason, run_count, self.run_count
            )
        if run_count < self.run_count:
            reason = f"{failing_names[0]} fails its check, so this slow experiment was cut short."
            return run_count, budget.report_shortfall(reason, run_count, self.run_count)
        return run_count, ""

    def _repeat_blocks(
        self, blocks: list[_Block], machine_code: MachineCode, show_progress: Callable[[], None]
    ) -> int:
        """Repeat each run, in Python where machine code fails. Return the finished run count."""
        python = interpreter.Interpreter(self.loop, self.functions)
        for block in blocks:
            rng, block.progress_counters[TICKS] = np.random.default_rng(block.seed), 0
            for run in block.runs:
                rng_state, runs = rng.bit_generator.state, range(run, run + 1)
                arguments = self.create_arguments(rng)
                job = functools.partial(_try_runs, machine_code, block, runs, arguments)
                if _run_with_clock([job], 1, show_progress) == [True]:
                    continue
                if self._is_over_budget():
                    return run
                rng.bit_generator.state = rng_state
                arguments = self.create_arguments(rng)
                arguments = _add_run_arguments(arguments, runs, self.python_counters)
                python.run(functools.partial(python.loop, **arguments), show_progress)
        return self.run_count

    def _run_in_python(self, reason: str) -> tuple[int, str]:
        """Use the same loop and random streams as machine code, one run after another."""
        python = interpreter.Interpreter(self.loop, self.functions)
        rules = [rule.function for rule in self.user_rules.values()]
        digests = [(rule, shared_state.hash_shared_state(rule)) for rule in rules]

        def run_blocks() -> int:
            for block in self.blocks:
                arguments = self.create_arguments(np.random.default_rng(block.seed))
                for run in block.runs:
                    if self._is_over_budget():
                        return run
                    runs = range(run, run + 1)
                    python.loop(**_add_run_arguments(arguments, runs, self.python_counters))
            return self.run_count

        step_limit = self.experiment.step_limit
        with open_progress_bar(
            [self.python_counters], self.total_ticks, step_limit
        ) as show_progress:
            run_count = python.run(run_blocks, show_progress)
        notes = [budget.report_python_fallback(reason, run_count, self.run_count)]
        for note in filter(None, itertools.starmap(shared_state.describe_changes, digests)):
            print_once(note)
            notes.append(note)
        return run_count, " ".join(notes)

    def _is_over_budget(self) -> bool:
        step_limit = self.experiment.step_limit
        return step_limit is not None and self.python_counters[STEPS] >= step_limit


def _add_run_arguments(arguments: Arguments, runs: range, counters: Indices) -> Arguments:
    return dict(arguments, first_run=runs.start, last_run=runs.stop, progress_counters=counters)


def _try_runs(machine_code: MachineCode, block: _Block, runs: range, arguments: Arguments) -> bool:
    try:
        return machine_code.try_call(_add_run_arguments(arguments, runs, block.progress_counters))
    except RuleTimeout as timeout:
        raise interpreter.create_timeout_error(*machine_code.locate_error(timeout)) from None


def _run_with_clock[T](
    jobs: Sequence[Callable[[], T]], threads: int, on_poll: Callable[[], None]
) -> list[T]:
    """Run `jobs` while advancing the clock by which compiled rules detect a timeout."""
    with run_clock(interpreter.RULE_TIMEOUT_SECONDS) as advance_clock:

        def poll_clock() -> None:
            advance_clock(POLL_SECONDS)
            on_poll()

        return run_jobs(jobs, threads, poll_clock)
