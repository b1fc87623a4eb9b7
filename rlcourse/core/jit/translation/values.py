"""The static types of a rule's values, and how two types merge where control flow joins."""

import enum
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Unsupported(Exception):
    """The translator cannot guarantee Python's result. The optional message gives the reason."""

    location = ("", 0)  # the file and line number in the user's code


class Rank(enum.IntEnum):
    """A scalar's machine representation. Each rank holds every value of the lower ones."""

    BOOL = 0
    INT = 1
    FLOAT = 2

    @property
    def numpy_class(self) -> type:
        return (np.bool_, np.int64, np.float64)[self]

    @property
    def dtype_code(self) -> str:
        return ("np.bool_", "np.int64", "np.float64")[self]


RANKS: dict[type, Rank] = {
    cls: rank for rank in Rank for cls in ((bool, int, float)[rank], rank.numpy_class)
}


@dataclass(frozen=True)
class Scalar:
    """A number that has one of `classes` in Python. With no classes, it is not inferred yet."""

    classes: frozenset[type]
    constant: int | None = None  # the value of an integer or boolean, if it is known
    is_array: bool = False  # may it be a zero-dimensional array, which `+=` changes in place?

    @classmethod
    def from_classes(cls, *classes: type) -> Scalar:
        return cls(frozenset(classes))

    @property
    def rank(self) -> Rank:
        return max((RANKS[cls] for cls in self.classes), default=Rank.INT)

    @property
    def has_one_rank(self) -> bool:
        return len({RANKS[cls] for cls in self.classes}) <= 1

    def to_numpy(self) -> Scalar:
        return Scalar(frozenset(RANKS[cls].numpy_class for cls in self.classes))


UNKNOWN, BOOL, INT, FLOAT = (
    Scalar.from_classes(),
    Scalar.from_classes(bool),
    Scalar.from_classes(int),
    Scalar.from_classes(float),
)


class SharedArray(NamedTuple):
    """The origin of a global, default or closure array, which outlives the call."""

    name: str


@dataclass(frozen=True)
class Array:
    element: Scalar
    unit_axes: tuple[bool, ...]  # for each axis, whether its length is known to be 1
    origins: frozenset[Hashable]  # the parameters and allocations whose memory it may share

    @property
    def ndim(self) -> int:
        return len(self.unit_axes)


@dataclass(frozen=True, eq=False)
class Elementwise:
    """An array expression that is not evaluated yet, so that it can share a loop with others."""

    element: Scalar
    shape: tuple[str, ...]
    compute_element: Callable[[tuple[str, ...]], Value]
    arrays: tuple[Value, ...]  # the arrays that it reads
    write_count: int  # the length of `Emitter.writes` at its creation


@dataclass(eq=False)
class TypeVariable:
    """A type that grows from one pass over the rule to the next, until it is stable."""

    type: Type = UNKNOWN


@dataclass(frozen=True)
class Tuple:
    items: tuple[Type, ...]


@dataclass(frozen=True)
class List:
    element: TypeVariable


@dataclass(frozen=True)
class Set:
    key: TypeVariable


@dataclass(frozen=True)
class Dict:
    key: TypeVariable
    value: TypeVariable


@dataclass(frozen=True)
class Range:
    """Represented as the tuple (start, length, step)."""


@dataclass(frozen=True, eq=False)
class Iterator:
    """Items that can be consumed once, by the expression or loop that receives them."""

    length: str  # evaluated before each item, because a list can grow meanwhile
    get_item: Callable[[str], Value]
    is_evaluated: bool = False  # a generator, whose items were computed ahead of their use


@dataclass(frozen=True, eq=False)
class Static:
    """An object that is known at translation: None, a string, a module, a function or a class."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


@dataclass(frozen=True)
class Closure:
    """A nested function, represented as the tuple of the variables that it reads."""

    definition: Any
    names: tuple[str, ...]
    captured: Tuple


@dataclass(frozen=True)
class Opaque:
    """A value that supports no operation: formatted text, or the merge of unrelated types."""


type Type = (
    Scalar
    | Array
    | Elementwise
    | Tuple
    | List
    | Set
    | Dict
    | Range
    | Iterator
    | Static
    | Closure
    | Opaque
)


class Value(NamedTuple):
    """A name or literal in the generated code, and its type."""

    code: str
    type: Any


CONTAINER = frozenset([List])  # the origins of every list, set and dictionary
NONE, OPAQUE = Value("None", Static(None)), Value("None", Opaque())


def merge_types(a: Type, b: Type, widen: Callable[[TypeVariable, Type], None]) -> Type:
    """Return a type that holds every value of `a` and `b`. `widen` extends a type variable."""
    if a == b or b == UNKNOWN:
        return a
    match a, b:
        case _ if a == UNKNOWN:
            return b
        case Scalar(), Scalar():
            return Scalar(a.classes | b.classes, is_array=a.is_array or b.is_array)
        case Array(), Array() if (a.element.rank, a.ndim) == (b.element.rank, b.ndim):
            unit_axes = tuple(map(min, a.unit_axes, b.unit_axes, strict=True))
            element = Scalar(a.element.classes | b.element.classes)
            return Array(element, unit_axes, a.origins | b.origins)
        case Tuple(), Tuple() if len(a.items) == len(b.items):
            pairs = zip(a.items, b.items, strict=True)
            return Tuple(tuple(merge_types(x, y, widen) for x, y in pairs))
        case List(), List():
            widen(a.element, b.element.type)
            widen(b.element, a.element.type)
            return a
    return Opaque()


def describe_layout(value_type: Type) -> str:
    """Return an identifier that differs between types with different machine representations."""
    match value_type:
        case Scalar():
            return value_type.rank.name
        case Array():
            return f"array{value_type.ndim}{value_type.element.rank.name}"
        case Tuple(items) | Closure(captured=Tuple(items)):
            return f"tuple{len(items)}{''.join(map(describe_layout, items))}"
        case List(variable) | Set(variable):
            return type(value_type).__name__ + describe_layout(variable.type)
        case Dict(key, value):
            return f"dict{describe_layout(key.type)}{describe_layout(value.type)}"
        case Range():
            return "range"
    return "none"
