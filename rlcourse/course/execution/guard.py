"""Protect the names and library functions that tests use from changes by the student's code."""

import builtins
import contextlib
import math
import operator
import random
import sys
import unittest
from collections.abc import Collection, Iterator
from types import ModuleType
from typing import Any

import numpy as np
import numpy.testing

_ABSENT = object()


class Guard:
    """Tracks names in `namespace`, and the attributes of the modules that tests use."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._names: dict[str, Any] = {}
        self._guarded_objects: list[Any] = [builtins, math, random, unittest.TestCase]
        self._guarded_objects += [np, np.linalg, np.random, numpy.testing]
        self._imported_modules: list[ModuleType] = []  # by the instructor's cells
        self._recursion_limit = sys.getrecursionlimit()
        self.record_bindings(
            namespace.keys() & _builtins.keys() - {"_"}
        )  # IPython has its own `open`

    def record_bindings(self, names: Collection[str]) -> None:
        """Record the current values of `names`, which the instructor's code has just bound."""
        bound = {name: self._namespace[name] for name in names if name in self._namespace}
        self._names |= {name: value for name, value in bound.items() if not name.startswith("__")}
        modules = (value for value in bound.values() if isinstance(value, ModuleType))
        self._imported_modules += [
            m for m in modules if m not in self._guarded_objects + self._imported_modules
        ]
        self._attributes = [dict(vars(owner)) for owner in self._guarded_objects]
        self._attributes += map(_get_callables, self._imported_modules)

    def find_rebound_names(self) -> list[str]:
        """Undo patches to modules, and return the recorded or built-in names now rebound."""
        self._undo_patches()
        current = self._namespace
        changed = [
            name
            for name, original in self._names.items()
            if current.get(name, _ABSENT) is not original
        ]
        shadows = current.keys() & vars(builtins).keys() - self._names.keys()
        return sorted([*changed, *(name for name in shadows if not name.startswith("_"))])

    @contextlib.contextmanager
    def restore_names(self, names: Collection[str]) -> Iterator[None]:
        """Give `names` their recorded values for the duration of the context."""
        student_values = {
            n: self._namespace.get(n, _ABSENT)
            for n in names and self.find_rebound_names()
            if n in names
        }
        for name in student_values:
            self._bind(name, self._names.get(name, _ABSENT))
        yield
        for name, value in student_values.items():
            self._bind(name, value)

    def _bind(self, name: str, value: Any) -> None:
        if value is _ABSENT:
            self._namespace.pop(name, None)
        else:
            self._namespace[name] = value

    def _undo_patches(self) -> None:
        _builtins.update(self._attributes[0])  # first, since the lines below use them
        sys.setrecursionlimit(max(self._recursion_limit, sys.getrecursionlimit()))
        for owner, attributes in zip(
            self._guarded_objects + self._imported_modules, self._attributes, strict=True
        ):
            current = vars(owner)
            if current.get("__spec__") is not attributes.get("__spec__"):
                attributes |= _get_callables(owner)  # it has been reloaded
            if not all(
                map(operator.is_, map(current.get, attributes), attributes.values(), strict=False)
            ):
                for name, value in attributes.items():
                    if current.get(name, _ABSENT) is not value:
                        setattr(owner, name, value)


def _get_callables(module: ModuleType) -> dict[str, Any]:
    """Return the callables of `module`. A notebook may modify its other attributes."""
    attributes = vars(module).items()
    return {name: value for name, value in attributes if callable(value) or name == "__spec__"}


_builtins = vars(builtins)
