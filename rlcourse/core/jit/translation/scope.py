"""The local variables at one point of a function, and how they merge where branches join."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from rlcourse.core.jit.translation.emitter import Block, Emitter
from rlcourse.core.jit.translation.values import (
    Elementwise,
    Iterator,
    Rank,
    Scalar,
    Type,
    Unsupported,
    Value,
    describe_layout,
)


class Variable(NamedTuple):
    type: Type
    is_assigned: bool = True  # on every path to this point


type Variables = dict[str, Variable]


class Jump(NamedTuple):
    """The end of a branch: its variables, and a block in which to convert them."""

    variables: Variables
    block: Block


class Scope:
    def __init__(self, out: Emitter, local_names: Iterable[str]) -> None:
        self.out, self.key, self._prefix = out, out.function_key, out.create_name("scope")
        self.variables: Variables = {}
        self.is_reachable = True
        for name in sorted(filter(self._is_tracked, local_names)):
            out.emit(f"{self._prefix}_{name}_is_assigned = False")
            for rank in Rank:
                out.emit(f"{self._prefix}_{name}_{rank.name} = {rank.dtype_code}(0)")

    def _format_variable(self, name: str, variable_type: Type) -> str:
        """Numba needs one type for each name, so a variable has one for each representation."""
        layout = describe_layout(variable_type)
        return "None" if layout == "none" else f"{self._prefix}_{name}_{layout}"

    def _get_flag(self, name: str) -> Hashable:
        return self.key, name

    def _is_tracked(self, name: str) -> bool:
        """Does machine code record whether `name` is assigned?"""
        return self._get_flag(name) in self.out.inference.flags

    def read(self, name: str) -> Value:
        variable = self.variables.get(name)
        if variable is None:
            raise Unsupported(f"{name} may not be assigned yet")
        if not variable.is_assigned:
            if not isinstance(variable.type, Scalar):
                raise Unsupported(f"{name} may not be assigned yet")
            self.out.inference.set_flag(self._get_flag(name))
            self.out.emit_guard(f"{self._prefix}_{name}_is_assigned")
        return Value(self._format_variable(name, variable.type), variable.type)

    def write(self, name: str, value: Value) -> None:
        if isinstance(value.type, Iterator | Elementwise):
            raise Unsupported
        if (code := self._format_variable(name, value.type)) != "None":
            self.out.emit(f"{code} = {value.code}")
        if self._is_tracked(name):
            self.out.emit(f"{self._prefix}_{name}_is_assigned = True")
        self.variables[name] = Variable(value.type)

    def start_branch(self, variables: Variables) -> None:
        self.variables, self.is_reachable = dict(variables), True

    def finish_branch(self) -> list[Jump]:
        """Return the jump from here, or none if this point is unreachable."""
        jumps = [Jump(self.variables, self.out.reserve_block())] if self.is_reachable else []
        self.is_reachable = False
        return jumps

    def merge_variables(self, branches: list[Variables]) -> Variables:
        merged: Variables = {}
        for name in dict.fromkeys(name for variables in branches for name in variables):
            found = [variables[name] for variables in branches if name in variables]
            variable_type = found[0].type
            for variable in found[1:]:
                variable_type = self.out.inference.merge(variable_type, variable.type)
            is_assigned = len(found) == len(branches) and all(v.is_assigned for v in found)
            merged[name] = Variable(variable_type, is_assigned)
        return merged

    def convert_variables(self, jumps: list[Jump], merged: Variables) -> None:
        for variables, block in jumps:
            for name, variable in variables.items():
                source = Value(self._format_variable(name, variable.type), variable.type)
                target = self._format_variable(name, merged[name].type)
                is_readable = merged[name].is_assigned or self._is_tracked(name)
                if is_readable and target not in ("None", source.code):
                    block.append(f"{target} = {self.out.convert(source, merged[name].type)}")

    def join(self, jumps: list[Jump]) -> None:
        """Continue at the point that all `jumps` lead to."""
        self.variables = self.merge_variables([jump.variables for jump in jumps])
        self.convert_variables(jumps, self.variables)
        self.is_reachable = bool(jumps)
