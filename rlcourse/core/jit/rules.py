"""Compile a user's rule, or say why that cannot be done."""

import functools
import hashlib
import math
import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from types import FunctionType, NoneType
from typing import Any, NamedTuple

import numba
import numba.typed
import numpy as np
from numba.extending import register_jitable

from rlcourse.core.arrays import Indices, Table, Vector
from rlcourse.core.jit.translation import runtime
from rlcourse.core.jit.translation.program import (
    ENTRY_POINT,
    Translation,
    get_annotations,
    translate_rule,
)
from rlcourse.core.jit.translation.values import Unsupported
from rlcourse.core.messages import get_function_name, get_signature, quote_line

_NUMBA_TYPES: dict[Any, Any] = {
    Table: numba.float64[:, ::1],
    Vector: numba.float64[::1],
    Indices: numba.int64[::1],
    float: numba.float64,
    int: numba.int64,
    bool: numba.boolean,
    NoneType: numba.void,
}
_CACHE_SIZE = 128  # compiled rules cached in a process
_dispatchers: dict[Hashable, Any] = {}  # None where Numba has failed


class NotCompilable(Exception):
    """The message says why a rule must run as plain Python."""


class CompiledRule(NamedTuple):
    dispatcher: Any
    locations: tuple[tuple[str, int], ...]  # the file and line of each guard


@dataclass(frozen=True)
class Rule:
    """The rule that a loop calls: `user_function` or, if that is None, `reference`."""

    reference: Callable[..., Any]
    user_function: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        if self.user_function is None:
            return
        parameters = get_signature(self.reference).parameters
        expected = f"{self.reference.__name__}({', '.join(parameters)})"
        if not callable(self.user_function):
            raise TypeError(
                f"A rule must be a function like {expected}, not {self.user_function!r}."
            )
        name, signature = get_function_name(self.user_function), get_signature(self.function)
        try:
            signature.bind(*parameters)
        except TypeError as error:
            raise TypeError(f"{name} cannot stand for {expected}: {error}.") from None
        user_parameters = list(signature.parameters)
        if user_parameters != list(parameters) and sorted(user_parameters) == sorted(parameters):
            raise TypeError(f"{name} must have its parameters in order: {expected}.")

    @property
    def is_reference(self) -> bool:
        return self.user_function is None or self.user_function is self.reference

    @property
    def function(self) -> Callable[..., Any]:
        """The plain Python function, unwrapped if the user has applied Numba to it."""
        return getattr(self.user_function, "py_func", self.user_function or self.reference)

    @property
    def has_result(self) -> bool:
        return get_annotations(self.reference)[-1] is not NoneType

    @property
    def signature(self) -> Any:
        *parameters, result = map(_NUMBA_TYPES.__getitem__, get_annotations(self.reference))
        return result(*parameters)

    def translate(self) -> Translation:
        """Return the function in the subset that Numba compiles, or raise NotCompilable."""
        name = get_function_name(self.function)
        if not isinstance(self.function, FunctionType):
            raise NotCompilable(f"{name} is not a plain function")
        try:
            return translate_rule(self.function, self.reference)
        except Unsupported as error:
            reason = f": {error}" if error.args else ""
            line = quote_line(*error.location)
            raise NotCompilable(f"{name} cannot be compiled because of {line}{reason}") from None

    def compile(self) -> CompiledRule:
        """Return the user's function as machine code with guards, or raise NotCompilable."""
        translation = self.translate()
        key = (
            self.reference,
            translation.source,
            *map(_hash_constant, translation.constants.values()),
        )
        if key not in _dispatchers:
            if len(_dispatchers) >= _CACHE_SIZE:
                del _dispatchers[next(iter(_dispatchers))]
            _dispatchers[key] = _compile_translation(translation, self.signature)
        if _dispatchers[key] is None:
            code = self.function.__code__
            line = quote_line(code.co_filename, code.co_firstlineno)
            raise NotCompilable(f"Numba cannot compile the function on {line}")
        return CompiledRule(_dispatchers[key], translation.locations)


@functools.cache
def inline_reference(reference: FunctionType) -> Any:
    """Return the library's own rule, without guards, for Numba to compile into a loop."""
    translation = translate_rule(reference, reference, has_guards=False)
    function = _define_functions(translation, register_jitable)
    function.__module__, function.__name__ = reference.__module__, reference.__name__
    return function


def _define_functions(translation: Translation, jit: Callable[..., Any]) -> Any:
    """Run the generated source, apply `jit` to each function, and return the entry point."""
    scope = vars(runtime) | translation.constants | {"math": math, "Dict": numba.typed.Dict}
    exec(compile(translation.source, "<translated rule>", "exec"), scope)
    options = {"forceinline": True, "error_model": "numpy", "_nrt": translation.allocates}
    for name in translation.function_names:
        scope[name] = jit(**options)(scope[name])
    return scope[ENTRY_POINT]


def _compile_translation(translation: Translation, signature: Any) -> Any:
    dispatcher = _define_functions(translation, numba.njit)
    try:
        with warnings.catch_warnings(action="ignore"):
            dispatcher.compile(signature)
    except Exception:  # Numba's failures have no common base class.
        return None
    dispatcher.disable_compile()
    return dispatcher


def _hash_constant(constant: Any) -> Hashable:
    if isinstance(constant, np.ndarray):
        return constant.dtype, constant.shape, hashlib.sha256(constant.tobytes()).digest()
    return constant
