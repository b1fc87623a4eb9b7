"""Turn the objects that a rule refers to, such as globals and defaults, into translated values."""

import inspect
import random
from types import ModuleType
from typing import Any

import numpy as np

from rlcourse.core.jit.translation.containers import create_tuple
from rlcourse.core.jit.translation.emitter import Emitter
from rlcourse.core.jit.translation.scalars import INTEGER_LIMIT, create_literal
from rlcourse.core.jit.translation.values import (
    RANKS,
    Array,
    Scalar,
    SharedArray,
    Static,
    Unsupported,
    Value,
)

_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)


def load_object(out: Emitter, name: str, obj: Any) -> Value:
    """Return a value for `obj` as it is now. No translated rule can change it."""
    is_random = obj is random or obj is np.random
    if is_random or isinstance(getattr(obj, "__self__", obj), _GENERATORS):
        raise Unsupported("it draws random numbers that `seed` does not control")
    if type(obj) in RANKS:
        return create_literal(obj)
    if type(obj) is tuple and len(obj) <= 100:
        return create_tuple(out, [load_object(out, name, item) for item in obj])
    if type(obj) is np.ndarray and obj.ndim in (1, 2) and obj.dtype.type in RANKS:
        if obj.dtype.kind == "i" and (abs(obj.astype(float)) >= INTEGER_LIMIT).any():
            raise Unsupported(f"{name} has an integer that is too large")
        origins = frozenset([SharedArray(name)])
        array = Array(
            Scalar.from_classes(obj.dtype.type), tuple(n == 1 for n in obj.shape), origins
        )
        return Value(out.add_constant(np.array(obj, obj.dtype.type, order="C")), array)
    return Value("None", Static(obj))


def load_attribute(out: Emitter, owner: Any, name: str) -> Value:
    """Read a stored attribute. A property could run any code, so it is unsupported."""
    try:
        attribute = getattr(owner, name) if _has_constant_attributes(owner) else None
        if attribute is None:
            attribute = inspect.getattr_static(owner, name)
            if attribute is not getattr(owner, name):
                raise Unsupported
    except AttributeError:
        raise Unsupported(f"it has no attribute {name}") from None
    return load_object(out, name, attribute)


def _has_constant_attributes(owner: Any) -> bool:
    return isinstance(owner, ModuleType | np.ufunc | np.dtype | tuple)
