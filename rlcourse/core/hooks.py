"""Callbacks by which the core reports to the layers above it, without importing them."""

from collections.abc import Callable
from typing import Any

# Each is called with every rule that a user passes to an experiment, before the experiment runs.
rule_observers: list[Callable[[Callable[..., Any]], None]] = []
# Each returns whether a rule is an answer to an exercise, and fails its check.
failure_detectors: list[Callable[[Callable[..., Any]], bool]] = []


def report_rules(*rules: Callable[..., Any]) -> None:
    """Notify each of `rule_observers` that an experiment is about to call `rules`."""
    for rule in rules:
        for observer in rule_observers:
            observer(rule)


def is_failing_answer(rule: Callable[..., Any]) -> bool:
    """Return whether any of `failure_detectors` reports that `rule` fails its exercise's check."""
    return any(detect(rule) for detect in failure_detectors)
