"""Detect state that a rule keeps outside its arguments, which carries over between runs."""

import contextlib
import functools
import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

from rlcourse.core.jit.translation.source import walk_code
from rlcourse.core.messages import get_function_name, get_signature

_LIBRARIES = {"rlcourse", "numba", "numpy", "scipy", *sys.stdlib_module_names}


def hash_shared_state(rule: Callable[..., Any]) -> dict[tuple[int, str], bytes]:
    """Return a digest of each variable that `rule` can reach, by its owner's ID and its name."""
    digests = {}
    for owner, name, value in _find_variables(rule, set()):
        # An MDP is immutable, but fills caches. What cannot be pickled is not compared.
        if not type(value).__module__.startswith("rlcourse."):
            with contextlib.suppress(Exception):
                digests[id(owner), name] = hashlib.sha256(pickle.dumps(value)).digest()
    return digests


def describe_changes(rule: Callable[..., Any], before: dict[tuple[int, str], bytes]) -> str:
    """Return a sentence that names the variables which differ from `before`, if there are any."""
    changes = hash_shared_state(rule).items() - before.items()
    if not (names := " and ".join(sorted({name for (_, name), _ in changes}))):
        return ""
    return (
        f"{get_function_name(rule)} changes {names}, which carries over between runs "
        "and experiments. "
        "If that affects the updates, the runs are not independent: "
        "use runs=1, and reset it before each experiment."
    )


def _find_variables(value: Any, visited: set[int]) -> Iterator[tuple[Any, str, Any]]:
    if id(value) not in visited:
        visited.add(id(value))
        for name, item in _list_variables(value).items():
            if callable(item):
                yield from _find_variables(item, visited)
            elif not isinstance(item, ModuleType):
                yield value, name, item


def _list_variables(value: Any) -> dict[str, Any]:
    match value:
        case functools.partial():
            bound = get_signature(value.func).bind_partial(*value.args, **value.keywords)
            return {"func": value.func, **bound.arguments}
        case MethodType():
            return {"func": value.__func__, **getattr(value.__self__, "__dict__", {})}
        case _ if (getattr(value, "__module__", None) or "").partition(".")[0] in _LIBRARIES:
            return {}
        case FunctionType():
            code = value.__code__
            names = {name for part in walk_code(code) for name in part.co_names}
            variables = {name: value.__globals__[name] for name in names & value.__globals__.keys()}
            for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
                with contextlib.suppress(ValueError):  # The variable is not assigned.
                    variables[name] = cell.cell_contents
            parameters = code.co_varnames[: code.co_argcount]
            variables.update(zip(parameters[::-1], (value.__defaults__ or ())[::-1], strict=False))
            return variables | (value.__kwdefaults__ or {}) | vars(value)
    return {"call": type(value).__call__, **getattr(value, "__dict__", {})}
