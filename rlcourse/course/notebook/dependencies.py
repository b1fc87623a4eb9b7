"""Static dependencies between the statements of a notebook."""

import builtins
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from rlcourse.course.notebook.names import (
    Statement,
    find_bound_names,
    find_read_names,
    parse_statements,
)


class DependencyGraph:
    """Links each global name to the names that are read where it is bound or mutated."""

    def __init__(self, sources: Iterable[str]) -> None:
        self._inputs: dict[str, set[str]] = defaultdict(set)
        self._definitions = set(vars(builtins))  # functions, classes and modules
        all_statements = [statement for source in sources for statement in parse_statements(source)]
        self._definitions.update(*(s.binds for s in all_statements if s.defines))
        for statement in all_statements:
            for name in self._get_outputs(statement):
                self._inputs[name] |= statement.reads

    def can_affect(self, cell_source: str, test_source: str) -> bool:
        """Return whether running `cell_source` can change the result of `test_source`.

        A cell affects the names that it binds, and any variable that its calls can reach.
        """
        affected = find_bound_names(cell_source) | (
            self._expand(find_read_names(cell_source)) - self._definitions
        )
        return not affected.isdisjoint(self._expand(find_read_names(test_source) | {"*"}))

    def _get_outputs(self, statement: Statement) -> frozenset[str]:
        return statement.binds | (statement.alters - self._definitions)

    def _expand(self, names: Iterable[str]) -> set[str]:
        """Return `names` and all that they depend on, transitively."""
        reached, pending = set(), list(names)
        while pending:
            if (name := pending.pop()) not in reached:
                reached.add(name)
                pending += self._inputs.get(name, ())
        return reached


def compute_dependency_slice(
    required_names: Collection[str],
    executed: Iterable[Statement],
    skipped_cells: Mapping[int, Sequence[Statement]],
) -> dict[int, str]:
    """Return, for each of `skipped_cells`, the code on which `required_names` depend.

    Dependencies are followed transitively, also through the `executed` statements.
    """
    definitions: dict[str, list[Statement]] = defaultdict(list)
    for statement in executed:
        for name in statement.binds:
            definitions[name].append(statement)
    for cell in skipped_cells.values():
        variables = {
            name for statement in cell if not statement.defines for name in statement.binds
        }
        for statement in cell:
            for name in statement.binds | (statement.alters & variables):
                definitions[name].append(statement)
            if statement.text.startswith("sys.path"):  # any import may depend on it
                definitions["*"].append(statement)
    selected, names = set(), [*required_names, "*"]
    while names:
        for statement in definitions.pop(names.pop(), ()):
            selected.add(statement)
            names += statement.reads
    return {
        i: "\n".join(s.text for s in cell if s in selected) for i, cell in skipped_cells.items()
    }
