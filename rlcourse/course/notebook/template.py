"""The instructor's notebook, with which a student's is matched."""

import ast
import collections
import functools
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rlcourse.course.notebook.cells import Cell, Role
from rlcourse.course.notebook.names import find_bound_names, find_read_names, parse_statements

COPY_NUMBER = re.compile(r"( ?\(\d+\)|-(Copy)?\d+)+$")  # as browsers, Canvas and Jupyter add it


class Check(NamedTuple):
    """One call of `rl.check` in a test cell."""

    function: str
    exercise: str
    seed: int
    hidden: bool


@dataclass(frozen=True, eq=False)
class Part:
    """One of the instructor's cells."""

    cell: Cell  # as it is handed out
    full: str  # with its hidden tests
    solved: str  # with its model answer or marking scheme

    @property
    def is_answer_cell(self) -> bool:
        return self.cell.role in (Role.ANSWER, Role.MANUAL_ANSWER)

    @property
    def is_editable_code(self) -> bool:
        """Whether this is ungraded code that runs with the student's edits."""
        return self.cell.is_code and not self.cell.role and not self.cell.skipped

    @functools.cached_property
    def names(self) -> frozenset[str]:
        """What a student's answer here must define: as the stub does, or else the solution."""
        if not (self.is_answer_cell and self.cell.is_code):
            return frozenset()
        for source in (self.cell.source, self.solved):
            non_imports = [s for s in parse_statements(source) if not s.is_import]
            if result := frozenset().union(*(statement.binds for statement in non_imports)):
                return result
        return frozenset()

    @functools.cached_property
    def checks(self) -> list[Check]:
        """The calls of `rl.check`, which are judged outside the student's process."""
        calls = (_as_check(s.text, self.cell.source) for s in parse_statements(self.full))
        return list(filter(None, calls)) if self.cell.role == Role.TEST else []

    @functools.cached_property
    def code(self) -> str:
        """The code that runs in the worker: all but the calls of `rl.check`."""
        if not self.checks:
            return self.full
        return "\n".join(s.text for s in parse_statements(self.full) if not _as_check(s.text, ""))


@dataclass(frozen=True, eq=False)
class Template:
    name: str
    parts: Sequence[Part]

    @classmethod
    def from_student_cells(cls, name: str, cells: Sequence[Cell]) -> Template:
        """Return the template `name` for the student edition's `cells`, which hide nothing."""
        return cls(name, [Part(cell, cell.source, cell.source) for cell in cells])

    @functools.cached_property
    def tests(self) -> list[Part]:
        return [part for part in self.parts if part.cell.role == Role.TEST]

    @functools.cached_property
    def features(self) -> set[tuple[str, str]]:
        return extract_features(part.cell for part in self.parts)

    @functools.cached_property
    def texts(self) -> set[str]:
        return {part.cell.words for part in self.parts}

    @functools.cached_property
    def duplicate_answer_names(self) -> frozenset[str]:
        """Names that more than one answer defines, such as `result`."""
        counts = collections.Counter(name for part in self.parts for name in part.names)
        return frozenset(name for name, count in counts.items() if count > 1)

    @functools.cached_property
    def answer_names(self) -> frozenset[str]:
        answers = [part for part in self.parts if part.is_answer_cell and part.cell.is_code]
        return frozenset().union(*(find_bound_names(part.solved) | part.names for part in answers))

    @functools.cached_property
    def shared_names(self) -> frozenset[str]:
        """Data that a student may rebind: a table to clean, or an editable cell's setting."""
        code = [part for part in self.parts if part.cell.is_code]
        used = frozenset().union(
            *(find_read_names(part.solved) for part in code if part.is_answer_cell)
        )
        used = used.union(*(find_bound_names(part.full) for part in code if part.is_editable_code))
        provided = [s for part in code for s in parse_statements(part.full) if not s.defines]
        return used & frozenset().union(*(statement.binds for statement in provided))

    @functools.cached_property
    def answers(self) -> dict[Part, Part | None]:
        """The answer cell that each test is about: by name, or else the nearest above it."""
        return {test: self._find_answer(test) for test in self.tests}

    def _find_answer(self, test: Part) -> Part | None:
        above = [part for part in self.parts[: self.parts.index(test)] if part.is_answer_cell]
        named = [p for p in above if any(check.function in p.names for check in test.checks)]
        return next((part for part in reversed(named or above) if part.cell.is_code), None)


def extract_features(cells: Iterable[Cell]) -> set[tuple[str, str]]:
    """Return the texts, labels and names that identify `cells`, even with no metadata."""
    result = set()
    for cell in cells:
        result |= {("text", cell.words[:1000]), ("label", cell.grade_id)}
        result |= (
            {("name", name) for name in find_bound_names(cell.source)} if cell.is_code else set()
        )
    return {feature for feature in result if feature[1]}


def match_templates(
    filename: str, notebook_features: set[tuple[str, str]], templates: Sequence[Template]
) -> list[Template]:
    """Return the `templates` that best fit `notebook_features`; several if they tie.

    A `filename` that is a template's, with or without a copy number, decides, unless the file has
    nothing that is unique to that template and is more similar to another.
    """
    similarities = {t: compute_similarity(notebook_features, t.features) for t in templates}
    best = [t for t in templates if similarities[t] == max(similarities.values())]
    stem = filename.removesuffix(".ipynb")
    named = [t for t in templates if t.name == stem] or [
        t for t in templates if t.name.casefold() == COPY_NUMBER.sub("", stem).casefold()
    ]
    for template in named[:1]:
        template_features, best_features = template.features, best[0].features
        is_as_complete = len(notebook_features & template_features) * len(best_features) >= len(
            notebook_features & best_features
        ) * len(template_features)
        if contains_work(notebook_features, template) and (
            notebook_features & (template_features - best_features) or is_as_complete
        ):
            return [template]
    return best


def compute_similarity(
    notebook_features: set[tuple[str, str]], expected: set[tuple[str, str]]
) -> float:
    """Return the cosine similarity of `notebook_features` and `expected`."""
    return len(notebook_features & expected) / math.sqrt(
        len(notebook_features) * len(expected) or 1
    )


def contains_work(notebook_features: set[tuple[str, str]], template: Template) -> bool:
    """Return whether `notebook_features` has an answer to `template`, or over a third of it."""
    answers = {("name", name) for part in template.parts for name in part.names}
    answers |= {("label", part.cell.grade_id) for part in template.parts if part.is_answer_cell}
    return (
        bool(notebook_features & answers)
        or len(notebook_features & template.features) > len(template.features) / 3
    )


def _as_check(text: str, visible: str) -> Check | None:
    if not text.startswith(("rl.check(", "rlcourse.check(")):
        return None
    try:
        call = ast.parse(text, mode="eval").body
        assert isinstance(call, ast.Call)
        function, *named = call.args
        assert isinstance(function, ast.Name)
        keywords = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        exercise = ast.literal_eval(named[0]) if named else keywords.get("name") or function.id
    except AssertionError, SyntaxError, ValueError:
        return None
    return Check(function.id, exercise, keywords.get("seed", 0), hidden=text not in visible)
