"""A function's bytecode as a graph: its loops, and where its branches join."""

import dis
from types import CodeType

_NO_SUCCESSOR = {"RETURN_VALUE", "RAISE_VARARGS", "RERAISE", "JUMP_BACKWARD"}


class ControlFlow:
    """Positions are indices into `instructions`. Exception handlers are unreachable."""

    def __init__(self, code: CodeType) -> None:
        self.instructions = list(dis.get_instructions(code))
        indices = {step.offset: index for index, step in enumerate(self.instructions)}
        self.targets = {
            index: indices[step.jump_target]
            for index, step in enumerate(self.instructions)
            if step.jump_target is not None
        }
        self.loop_ends = {  # by the position of the loop's first instruction
            target: index
            for index, target in self.targets.items()
            if self.instructions[index].opname == "JUMP_BACKWARD"
        }

    def get_opname(self, index: int) -> str:
        return self.instructions[min(index, len(self.instructions) - 1)].opname

    def skip_prefix(self, index: int) -> int:
        """Return the position of the instruction that a jump to `index` executes."""
        while self.get_opname(index) == "EXTENDED_ARG":
            index += 1
        return index

    def find_join(self, starts: set[int], stop: int, after: int = -1) -> int:
        """Return the first position beyond `after` that every path from `starts` passes.

        Paths that return or go back to a loop's start do not count. The result is at most `stop`.
        """
        frontier = set(starts)
        while frontier and (index := min(frontier)) < stop:
            if len(frontier) == 1 and index > after:
                return index
            frontier.remove(index)
            opname = self.get_opname(index)
            if opname not in _NO_SUCCESSOR:
                frontier.update([self.targets[index]] if index in self.targets else [])
                frontier.update([] if opname == "JUMP_FORWARD" else [index + 1])
        return stop
