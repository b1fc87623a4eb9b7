"""Tabular reinforcement learning: lessons, checked exercises and a fast reference library.

Each name is imported when it is first used, so that `import rlcourse as rl` is instant.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from rlcourse.core import hooks
lazy from rlcourse.checks.verdict import CheckFailed
lazy from rlcourse.core.models import policies
lazy from rlcourse.core.models.environment import Environment
lazy from rlcourse.core.models.episodes import rollout
lazy from rlcourse.core.models.mdp import MDP
lazy from rlcourse.core.training.sweeps import sweep
lazy from rlcourse.course.checking import check, find_check_result, hint
lazy from rlcourse.course.monitor_scope import record_rule, require
lazy from rlcourse.course.practice import practice
lazy from rlcourse.course.solutions import solution
lazy from rlcourse.course.workspace.status import status
lazy from rlcourse.widgets.stepping import step_through

if TYPE_CHECKING:  # Only for type checkers and editors. An unlisted subpackage has type Any.
    from rlcourse import bandits, dp, envs, mc, mdps, nstep, plots, td, traces, widgets  # noqa: F401

_INTERNAL_PACKAGES = {"checks", "core", "course", "lessons"}
# Every other subpackage is public, so a new topic needs no registration.
_PUBLIC_PACKAGES = [
    name
    for name in os.listdir(__path__[0])
    if name not in _INTERNAL_PACKAGES and os.path.isfile(f"{__path__[0]}/{name}/__init__.py")
]

__all__ = [
    "MDP",
    "CheckFailed",
    "Environment",
    "check",
    "hint",
    "policies",
    "practice",
    "require",
    "rollout",
    "solution",
    "status",
    "step_through",
    "sweep",
]
__all__ += _PUBLIC_PACKAGES
__all__.sort(key=lambda name: (not name.isupper(), name))

# The lambdas defer the imports until an experiment is given a rule.
hooks.rule_observers.append(lambda rule: record_rule(rule))
hooks.failure_detectors.append(lambda rule: find_check_result(rule) is False)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC_PACKAGES:
        raise AttributeError(f"rlcourse has no {name!r}; it has {', '.join(__all__)}.")
    return importlib.import_module(f"rlcourse.{name}")


def __dir__() -> list[str]:
    return __all__
