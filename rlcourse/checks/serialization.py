"""Convert what an answer produced to numbers, strings, lists and dicts, which cross processes."""

import dataclasses
import enum
import hashlib
import numbers
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Set, ValuesView
from decimal import Decimal
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from rlcourse.core.models.environment import Environment

MAX_VALUE_COUNT = 2_000_000  # over all cases of one check; a worker's reply must stay under 30 MB
MAX_KEY_COUNT = 200_000  # in one dict; the same limit applies to a worker's reply
MAX_DEPTH = 100
MIN_HASHED_SIZE = 10_000  # entries from which an array that must not change is only hashed

# A string key that matches is quoted, so that "1" differs from 1 and ".x" from the attribute x.
AMBIGUOUS_KEY = re.compile(r"""[-\d.<('"]|(True|False|None|inf|nan)$""")

type KeyPath = tuple[int | str, ...]  # indices and keys that lead into serialized data


class Serializer:
    """Serializes values, up to `max_value_count` numbers in total.

    An object becomes a dict from ".name" to each attribute. A value that cannot be serialized
    becomes a placeholder such as "<generator>", and `errors` gets the reason.
    """

    def __init__(self, max_value_count: int = MAX_VALUE_COUNT) -> None:
        self.errors: list[str] = []
        self._remaining_count = max_value_count
        self._ancestor_ids: list[int] = []
        self._is_argument = self._is_read_only = False

    def serialize(
        self, value: Any, *, is_argument: bool = False, is_read_only: bool = False
    ) -> Any:
        """Serialize `value`. If `is_read_only`, the result need only show that it was modified."""
        self._is_argument, self._is_read_only = is_argument, is_read_only
        return self._convert(value)

    def _convert(self, value: Any) -> Any:
        self._remaining_count -= 1
        if value is None or type(value) in (bool, float):
            return value
        if isinstance(value, int | np.integer) and -(2**63) <= (integer := int(value)) < 2**63:
            return integer
        if id(value) in self._ancestor_ids:
            return f"<cycle to depth {self._ancestor_ids.index(id(value))}>"
        self._ancestor_ids.append(id(value))
        try:
            if len(self._ancestor_ids) > MAX_DEPTH:
                raise _LimitError(f"it is nested more than {MAX_DEPTH} levels deep")
            return self._convert_by_type(value)
        except _LimitError as error:
            self.errors.append(str(error))
        except Exception:  # also from the value's own methods
            if not self._is_read_only:
                self.errors.append(f"a value of type {type(value).__name__} has no comparable data")
        finally:
            self._ancestor_ids.pop()
        return f"<{type(value).__name__}>"

    def _convert_by_type(self, value: Any) -> Any:
        match value:
            case np.ndarray() | np.generic():
                return self._convert_array(value)
            case list() | tuple() | range() | deque() | ValuesView():
                self._require_capacity(len(value))
                return [self._convert(item) for item in value]
            case Mapping():
                return self._convert_mapping(value)
            case str() | bytes():
                self._require_capacity(len(value) // 2)
                self._remaining_count -= len(value) // 2
                return str(value)
            case enum.Enum():
                return value.name
            case numbers.Real() | Decimal():
                return float(value)
            case complex():
                return {".real": value.real, ".imag": value.imag}
            case Set():
                items = self._convert(list(value))
                is_numeric = all(isinstance(item, int | float) for item in items)
                return sorted(items, key=float if is_numeric else repr)
            case Environment():  # the rest of its state is a generator and uninitialised buffers
                return self._convert(value.episodes)
            case object(__array__=_, to_dict=to_dict):  # pandas, whose labels are data too
                return self._convert(to_dict())
            case object(__array__=_):
                return self._convert_array(np.asarray(value))
            case object(toarray=to_array, tocoo=to_coo, shape=shape):  # SciPy's sparse arrays
                if self._is_read_only:
                    return self._convert([shape, to_coo().data])
                self._require_capacity(int(np.prod(shape)))
                return self._convert_array(to_array())
        return {f".{name}": self._convert(item) for name, item in _get_attributes(value).items()}

    def _convert_array(self, array: Any) -> Any:
        is_numeric = array.dtype.kind in "biuf"
        if is_numeric and self._is_read_only and array.size >= MIN_HASHED_SIZE:
            digest = hashlib.sha256(array.tobytes()).hexdigest()[:16]
            return f"<array of shape {array.shape} with hash {digest}>"
        self._require_capacity(array.size)
        if not is_numeric:
            return self._convert(array.tolist())
        self._remaining_count -= array.size
        return (array.astype(float) if array.itemsize > 8 else array).tolist()

    def _convert_mapping(self, mapping: Mapping[Any, Any]) -> dict[str, Any]:
        if len(mapping) > MAX_KEY_COUNT:
            raise _LimitError(f"a dict has more than {MAX_KEY_COUNT:,} keys")
        self._require_capacity(2 * len(mapping))
        items = {_format_key(key): self._convert(item) for key, item in mapping.items()}
        self._remaining_count -= sum(len(key) // 8 + 1 for key in items)
        if self._is_argument and isinstance(mapping, defaultdict) and mapping.default_factory:
            default = self._convert(mapping.default_factory())  # a mere lookup inserts one
            return {key: item for key, item in items.items() if item != default}
        return items

    def _require_capacity(self, value_count: int) -> None:
        if value_count > self._remaining_count:
            raise _LimitError(f"the cases produce more than {MAX_VALUE_COUNT:,} numbers in total")


class _LimitError(Exception):
    """A value is too large or too deeply nested."""


def serialize_value(value: Any) -> Any:
    """Return `value` as numbers, strings, lists and dicts, within the default limits."""
    return Serializer().serialize(value)


def _get_attributes(value: Any) -> dict[str, Any]:
    """Return an object's state, or raise TypeError if its attributes do not hold it."""
    kind: Any = type(value)
    is_record = isinstance(value, SimpleNamespace) or dataclasses.is_dataclass(kind)
    state: Any = object.__getstate__(value)
    attributes = {
        name: item
        for part in (state if isinstance(state, tuple) else [state])  # __dict__ and __slots__
        for name, item in (part or {}).items()
        if not isinstance(getattr(kind, name, None), cached_property)
    }
    if not is_record and (kind.__new__ is not object.__new__ or not attributes):
        raise TypeError(kind)
    return attributes


def _format_key(key: Any) -> str:
    if isinstance(key, str) and not AMBIGUOUS_KEY.match(key):
        return str(key)
    return repr(_normalize_key(key))


def _normalize_key(key: Any) -> Any:
    """Give equal keys, such as 1, 1.0 and np.int64(1), one representation."""
    match key:
        case tuple():
            return tuple(map(_normalize_key, key))
        case np.generic():
            return _normalize_key(key.item())
        case float() if key.is_integer():
            return int(key)
        case None | int() | float() | str():
            return key
    serializer = Serializer()
    data = serializer.serialize(key)
    if serializer.errors:
        raise TypeError(type(key))
    return data


def get_item(data: Any, path: KeyPath) -> Any:
    """Return the part of serialized `data` at `path`, or None if there is none."""
    try:
        for key in path:
            data = data[key]
    except LookupError, TypeError:
        return None
    return data


def iterate_leaves(data: Any) -> Iterator[Any]:
    """Yield each number, string and None in serialized `data`."""
    if isinstance(data, list | dict):
        for item in data.values() if isinstance(data, dict) else data:
            yield from iterate_leaves(item)
    else:
        yield data
