"""A case is one set of arguments for an exercise."""

import copy
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

IMMUTABLE_TYPES = (int, float, complex, str, bytes, np.generic, type(None))


@dataclass(frozen=True)
class Fresh:
    """An argument that `make` builds for each call, such as a generator or an environment.

    `make` is pickled for the worker process, so it cannot be a lambda.
    """

    make: Callable[[], Any]


def draw_rng_argument(rng: np.random.Generator) -> Fresh:
    """Return a random generator argument whose seed is drawn from `rng`."""
    seed = int(rng.integers(2**63))
    return Fresh(functools.partial(np.random.default_rng, seed))


class Case:
    """Arguments, in the order of the exercise's parameters and readable as attributes.

    `situation` completes "the answer is wrong …", as in "when the episode ends". To judge an
    answer that draws at random, `repeats` calls it that often and lists the results.
    """

    # The exercise's `changes`, set when its cases are drawn. With None, any argument may change.
    changed_arguments: tuple[str, ...] | None = None

    def __init__(self, situation: str = "", repeats: int = 0, /, **arguments: Any) -> None:
        self.situation = situation
        self.repeats = repeats
        self.arguments = arguments

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["arguments"][name]
        except KeyError:
            raise AttributeError(name) from None

    def fresh(self) -> Case:
        """Return a deep copy of this case, which an answer may modify."""
        return self.with_arguments(self.fresh_arguments())

    def with_arguments(self, arguments: dict[str, Any]) -> Case:
        """Return a case with the same settings as this one, and `arguments`."""
        case = Case(self.situation, self.repeats, **arguments)
        case.changed_arguments = self.changed_arguments
        return case

    def fresh_arguments(self) -> dict[str, Any]:
        """Return deep copies of the arguments, so that no call affects another."""
        arguments = self.arguments.copy()
        for name, value in self.arguments.items():
            if type(value) is np.ndarray and not value.dtype.hasobject:
                arguments[name] = value.copy("K")
            elif isinstance(value, Fresh):
                arguments[name] = value.make()
            elif not isinstance(value, IMMUTABLE_TYPES):
                arguments[name] = copy.deepcopy(value)
        return arguments

    def __str__(self) -> str:
        items = {name: v for name, v in self.arguments.items() if not isinstance(v, Fresh)}
        return ", ".join(f"{name} = {format_value(value)}" for name, value in items.items())


def format_value(value: Any) -> str:
    """Return `value` as a Python literal, with 8 significant digits and at most 12 items."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        items = [*map(format_value, value[:12]), *["…"] * (len(value) > 12)]
        return f"[{', '.join(items)}]"
    if isinstance(value, np.random.Generator) or repr(value) == object.__repr__(value):
        return f"<{type(value).__name__}>"  # without its address, which differs between runs
    return repr(float(f"{value:.8g}") if isinstance(value, float) else value)[:200]
