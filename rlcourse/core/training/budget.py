"""Divide the step limit for uncompiled rules among the experiments of a sweep."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass

from rlcourse.core.messages import deduplicate_notes, print_once


@dataclass
class _Budget:
    share_count: int = 1
    worst_shortfall: tuple[int, int] | None = None  # the finished and requested run counts


_current_budget: ContextVar[_Budget | None] = ContextVar("budget", default=None)


@contextlib.contextmanager
def split_budget(experiment_count: int) -> Iterator[None]:
    """Divide the limit among `experiment_count` experiments, and report unfinished runs once."""
    budget = _Budget(experiment_count * get_share_count())
    token = _current_budget.set(budget)
    try:
        with deduplicate_notes():
            yield
    finally:
        _current_budget.reset(token)
    if budget.worst_shortfall:
        print_once(_describe_shortfall(*budget.worst_shortfall))


def get_share_count() -> int:
    """Return the number of experiments that currently share the limit."""
    return (_current_budget.get() or _Budget()).share_count


def report_python_fallback(reason: str, finished_count: int, run_count: int) -> str:
    """Print and return a note that a rule ran as Python because of `reason`."""
    return report_shortfall(
        f"{reason}, so it ran as plain Python, which is far slower.", finished_count, run_count
    )


def report_shortfall(explanation: str, finished_count: int, run_count: int) -> str:
    """Print and return `explanation`, with the run counts if some runs were not finished."""
    note = (
        f"{explanation} {_describe_shortfall(finished_count, run_count)}"
        if finished_count < run_count
        else explanation
    )
    budget = _current_budget.get()
    if budget and finished_count < run_count:
        budget.worst_shortfall = min(
            budget.worst_shortfall or (finished_count, run_count), (finished_count, run_count)
        )
    print_once(explanation if budget else note)
    return note


def _describe_shortfall(finished_count: int, run_count: int) -> str:
    return f"You have {finished_count:,} of the {run_count:,} runs; all_runs=True waits for all."
