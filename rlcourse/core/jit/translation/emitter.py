"""Accumulate the generated statements: temporaries, guards and conversions."""

import ast
import contextlib
import itertools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from rlcourse.core.jit.translation.values import (
    OPAQUE,
    UNKNOWN,
    Opaque,
    Rank,
    Scalar,
    Tuple,
    Type,
    TypeVariable,
    Unsupported,
    Value,
    describe_layout,
    merge_types,
)

# A statement, statements to splice in, or a compound statement's header and body.
type Block = list[str | Block | tuple[str, Block]]


@dataclass
class Inference:
    """What earlier passes have learnt about a rule. Translation repeats until it is stable."""

    type_variables: dict[Hashable, TypeVariable] = field(default_factory=dict)
    flags: set[Hashable] = field(default_factory=set)
    has_changed: bool = False

    def set_flag(self, flag: Hashable) -> None:
        self.has_changed |= flag not in self.flags
        self.flags.add(flag)

    def merge(self, a: Type, b: Type) -> Type:
        return merge_types(a, b, self.widen)

    def widen(self, variable: TypeVariable, value_type: Type) -> None:
        merged = self.merge(variable.type, value_type)
        self.has_changed |= merged != variable.type
        variable.type = merged


class Emitter:
    """The state of one pass over a rule. Without `has_guards`, the code is trusted."""

    def __init__(self, inference: Inference, rule_name: str, has_guards: bool) -> None:
        self.inference, self.rule_name, self.has_guards = inference, rule_name, has_guards
        self.block: Block = []
        self.constants: dict[str, Any] = {}  # globals of the generated code
        self.location = ("", 0)  # the user's line that is being translated
        self.locations: dict[tuple[str, int], int] = {}  # a guard raises with the index of its line
        self.function_key: Hashable = None
        self.node: ast.AST | None = None
        self.writes: list[frozenset[Hashable]] = []  # the origins that each write may change
        self.allocates = False
        self.array_nodes: set[ast.expr] = set()
        self._counter = itertools.count()

    def create_name(self, prefix: str = "t") -> str:
        return f"_{prefix}{next(self._counter)}"

    def emit(self, statement: str) -> None:
        self.block.append(statement)

    def assign(self, code: str, value_type: Type) -> Value:
        """Evaluate `code` into a new temporary."""
        name = self.create_name()
        self.emit(f"{name} = {code}")
        return Value(name, value_type)

    def emit_guard(self, condition: str) -> None:
        """Leave the run to Python unless `condition` holds."""
        if self.has_guards and condition not in ("True", "(True)"):
            self.emit(f"if not ({condition}): {self.format_failure()}")

    def format_failure(self, exception: str = "GuardFailure") -> str:
        index = self.locations.setdefault(self.location, len(self.locations))
        return f"raise {exception}({self.rule_name!r}, {index})"

    def add_constant(self, value: Any) -> str:
        name = self.create_name("constant")
        self.constants[name] = value
        return name

    def reserve_block(self) -> Block:
        """Return a block at the current position, to be filled later."""
        block: Block = []
        self.block.append(block)
        return block

    @contextlib.contextmanager
    def redirect(self, block: Block) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    def emit_block(self, header: str) -> contextlib.AbstractContextManager[None]:
        """Emit into the body of a compound statement, such as `if x`."""
        body: Block = []
        self.block.append((header, body))
        return self.redirect(body)

    @contextlib.contextmanager
    def emit_range_loop(self, length: str) -> Iterator[str]:
        """Emit into a loop, and yield the name of its index."""
        index = self.create_name("i")
        with self.emit_block(f"for {index} in range({length})"):
            yield index

    def get_type_variable(self, label: Hashable) -> TypeVariable:
        """Return the variable that the current expression has in every pass."""
        key = self.function_key, self.node, label
        return self.inference.type_variables.setdefault(key, TypeVariable())

    def convert(self, value: Value, target: Type) -> str:
        """Return code for `value` in the representation of `target`, which holds its type."""
        match target:
            case Opaque():
                return OPAQUE.code
            case _ if describe_layout(value.type) == describe_layout(target):
                return value.code
            case Scalar():
                return cast_scalar(value, target.rank)
            case Tuple(items) if value.type != UNKNOWN:
                parts = map(self.convert, unpack_tuple(value), items, strict=True)
                return format_tuple(list(parts))
        return value.code  # Only a pass that is not the last one gets here.


def cast_scalar(value: Value, rank: Rank) -> str:
    if not isinstance(value.type, Scalar):
        raise Unsupported
    if value.type.rank == rank:
        return value.code
    return f"({value.code} != 0)" if rank == Rank.BOOL else f"{rank.dtype_code}({value.code})"


def format_tuple(codes: list[str] | tuple[str, ...]) -> str:
    return f"({''.join(f'{code}, ' for code in codes)})"


def unpack_tuple(value: Value) -> list[Value]:
    return [Value(f"{value.code}[{i}]", item) for i, item in enumerate(value.type.items)]


def render_block(block: Block, depth: int = 0) -> Iterator[str]:
    for item in block:
        match item:
            case str():
                yield "    " * depth + item
            case list():
                yield from render_block(item, depth)
            case header, body:
                yield f"{'    ' * depth}{header}:"
                yield from list(render_block(body, depth + 1)) or ["    " * (depth + 1) + "pass"]
