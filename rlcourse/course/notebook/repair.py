"""Rebuild a notebook from the student's cells, in their order, and the instructor's originals."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rlcourse.course.notebook.cells import Cell, Role, normalize_whitespace
from rlcourse.course.notebook.dependencies import compute_dependency_slice
from rlcourse.course.notebook.entry import Entry
from rlcourse.course.notebook.matching import (
    MIN_SIMILARITY,
    Matching,
    compute_word_similarity,
    is_blank,
)
from rlcourse.course.notebook.names import (
    Statement,
    find_bound_names,
    find_read_names,
    parse_statements,
)
from rlcourse.course.notebook.stubs import remove_answered_stubs
from rlcourse.course.notebook.template import Part, Template

EXPERIMENT_CALL = re.compile(
    r"\brl\.(plots|widgets|sweep)\b|\brl\.\w+\.\w+\([^)]{0,500}\b(runs|episodes)="
)
MIN_DISTINCTIVE_LENGTH = (
    15  # characters; a shorter line, such as `$$`, does not identify its author
)


@dataclass
class RepairedNotebook:
    """A repaired notebook, and a note for each kind of repair."""

    entries: list[Entry]
    notes: list[str]
    has_unmatched_text: bool  # the student has written something that may answer any question


def repair_notebook(template: Template, cells: Sequence[Cell]) -> RepairedNotebook:
    """Return the student's `cells` with each part of `template` restored in its position."""
    return _Repair(template, cells).result


class _Repair:
    def __init__(self, template: Template, cells: Sequence[Cell]) -> None:
        self._template, self._cells = template, cells
        self._matching = Matching(template, cells)
        self._repairs: dict[str, list[str]] = defaultdict(list)
        self._skipped_statements: dict[Entry, list[Statement]] = {}
        self._has_experiments = any(part.cell.skipped for part in template.parts)
        self._has_ambiguous_text = False  # it is unclear which question some text answers
        self._entries_by_index = {
            i: entry
            for i in range(len(cells))
            if (entry := self._build_student_entry(i)) is not None
        }
        self._inserted: dict[int, list[Entry]] = defaultdict(list)  # before the cell at each index
        self._insert_parts()
        entries = [
            entry
            for i in range(len(cells) + 1)
            for entry in (*self._inserted[i], *filter(None, [self._entries_by_index.get(i)]))
        ]
        for stub in remove_answered_stubs(template, self._matching, entries):
            self._record_repair("Answered in another cell", stub)
        self._restore_dependencies(entries)
        notes = [
            f"{description}: {', '.join(subject)}."
            for description, subject in self._repairs.items()
        ]
        has_unmatched_text = self._has_ambiguous_text or any(
            not entry.part and not entry.is_code for entry in entries
        )
        self.result = RepairedNotebook(entries, notes, has_unmatched_text)

    def _record_repair(self, description: str, subject: Part | int) -> None:
        name = f"cell {subject + 1}" if isinstance(subject, int) else subject.cell.grade_id
        if name and name not in self._repairs[description] and len(self._repairs[description]) < 50:
            self._repairs[description].append(name)

    def _build_student_entry(self, i: int) -> Entry | None:
        """Return an entry for what the student wrote in cell `i`, or None."""
        cell, part = self._cells[i], self._matching.parts[i]
        entry = Entry(cell.source, cell.is_code, number=i + 1, attachments=cell.attachments)
        is_chosen = part is not None and self._matching.chosen[part] == i
        if part and part.cell.grade_id and not cell.grade_id and is_chosen:
            self._record_repair("Found without their metadata", part)
        if part and part.cell.grade_id and not is_chosen:
            self._record_repair("Copied cells were taken in the order in which they stand", part)
        if part and is_chosen and (part.is_answer_cell or (part.is_editable_code and cell.is_code)):
            if cell.is_code != part.cell.is_code:
                self._record_repair("The cell type was changed back", part)
            entry.part, entry.is_code = part, part.cell.is_code
        elif part and not part.is_answer_cell and not part.is_editable_code:
            return self._extract_additions(entry, part)
        elif not cell.source.strip():
            return None
        elif not part and cell.is_code and self._is_experiment(cell):
            self._skipped_statements[entry] = list(parse_statements(cell.source))
            return entry
        elif not cell.is_code and self._is_instructor_text(cell.source):
            return None  # a placeholder, or prose that was repeated, split or merged
        entry.code = entry.source if entry.is_code else ""
        return entry

    @functools.cached_property
    def _instructor_lines(self) -> set[str]:
        """The lines of placeholders, and of text cells that may have been split or merged."""
        intact_sources = {cell.source for cell in self._cells}
        texts = (part for part in self._template.parts if not part.cell.is_code)
        edited_texts = (
            p.cell.source for p in texts if p.is_answer_cell or p.cell.source not in intact_sources
        )
        return {line.strip() for text in edited_texts for line in text.split("\n")} | {""}

    def _is_instructor_text(self, text: str) -> bool:
        known = (line.strip() in self._instructor_lines for line in text.split("\n"))
        return normalize_whitespace(text) in self._template.texts or all(known)

    def _is_experiment(self, cell: Cell) -> bool:
        if find_bound_names(cell.source) & self._template.answer_names:
            return False
        return cell.skipped or self._contains_experiment(cell.source)

    def _contains_experiment(self, code: str) -> bool:
        return self._has_experiments and bool(EXPERIMENT_CALL.search(code))

    def _extract_additions(self, entry: Entry, part: Part) -> Entry | None:
        """Return the student's additions to an instructor's cell, which is restored separately."""
        if entry.source == part.cell.source or not entry.source.strip():
            return None
        if not entry.is_code or not part.cell.is_code:
            if self._is_instructor_text(entry.source):
                return None
            entry.source = _extract_added_lines(
                entry.source, part.cell.source, self._instructor_lines
            )
            entry.code = entry.source if entry.is_code else ""
            return entry if entry.source else None
        self._record_repair("Edited cells were put back as they were", part)
        originals = {statement.text for statement in parse_statements(part.cell.source)}
        reserved_names = frozenset() if part.cell.skipped else find_bound_names(part.full)
        added = (s for s in parse_statements(entry.source) if s.text not in originals)
        additions = [
            s
            for s in added
            if not s.binds & reserved_names or (s.defines and s.binds - reserved_names)
        ]
        if part.cell.skipped:
            entry.part = part if self._matching.chosen[part] == entry.number - 1 else None
        self._skipped_statements[entry], entry.added = (
            additions,
            "\n".join(statement.text for statement in additions),
        )
        return entry

    def _insert_parts(self) -> None:
        """Find each answer, and insert every other part where it belongs."""
        part_indices = {entry.part: i for i, entry in self._entries_by_index.items() if entry.part}
        min_index = 0  # the instructor's cells keep their order
        for part in self._template.parts:
            if part.is_answer_cell:
                self._gather_answer(part, part_indices)
            if part in part_indices:
                continue
            index = min_index = max(min_index, self._find_insertion_index(part, part_indices))
            answer = self._template.answers.get(part)
            if answer and answer in part_indices:
                index = max(index, part_indices[answer] + 1)
            entry = Entry(part.full, part.cell.is_code, part, False, blank=part.is_answer_cell)
            entry.attachments = part.cell.attachments
            entry.number = self._matching.chosen.get(part, -1) + 1
            if part.cell.is_code and part.cell.skipped and part.cell.role != Role.TEST:
                self._skipped_statements[entry] = list(parse_statements(part.full))
            elif part.cell.is_code and not part.is_answer_cell:
                entry.code = part.code
            self._inserted[index].append(entry)

    def _find_insertion_index(self, part: Part, part_indices: dict[Part, int]) -> int:
        gap, original_index = self._matching.get_gap(part), self._matching.chosen.get(part)
        if original_index is None:
            self._record_repair("Missing cells were put back", part)
        elif original_index not in gap:
            self._record_repair("Moved cells were put back", part)
        if part.cell.role != Role.TEST:
            return (
                original_index
                if original_index is not None and original_index in gap
                else gap.start
            )
        answer = self._template.answers.get(part)
        after = part_indices.get(answer, -1) if answer else -1
        # After whatever the student added to the test's own cell.
        return (
            original_index + 1
            if original_index is not None and original_index in gap and original_index > after
            else gap.stop
        )

    def _gather_answer(self, part: Part, part_indices: dict[Part, int]) -> None:
        """Merge adjacent text into the answer to `part`, or use an adjacent cell as the answer."""
        gap = self._matching.get_gap(part)
        # A reply may have been typed into the question's own cell, just before the gap.
        indices = range(max(gap.start - 1, 0), gap.stop) if not part.cell.is_code else gap
        if not part.cell.is_code:
            self._has_ambiguous_text |= any(self._can_contain_prose(i) for i in indices)
        adjacent = [
            i for i in indices if i in self._entries_by_index and not self._entries_by_index[i].part
        ]
        adjacent = [
            i for i in adjacent if self._entries_by_index[i] not in self._skipped_statements
        ]
        same_type = [i for i in adjacent if self._entries_by_index[i].is_code == part.cell.is_code]
        if not part.cell.is_code and same_type and self._has_shared_gap(part):
            self._has_ambiguous_text, same_type = True, same_type[: part not in part_indices]
            adjacent = same_type[:]
        if part not in part_indices and same_type:
            self._record_repair("Found by their place", part)
            part_indices[part] = same_type.pop(0)
            self._entries_by_index[part_indices[part]].part = part
        if part not in part_indices:
            return
        entry = self._entries_by_index[part_indices[part]]
        entry.blank = is_blank(Cell(entry.source, entry.is_code), part)
        if not part.cell.is_code and same_type:
            self._record_repair("Text beside these was taken as part of the answer", part)
            texts = {i: self._entries_by_index.pop(i) for i in same_type} | (
                {} if entry.blank else {part_indices[part]: entry}
            )
            entry.attachments = {k: v for e in texts.values() for k, v in e.attachments.items()}
            entry.source, entry.blank = "\n\n".join(texts[i].source for i in sorted(texts)), False
        elif part.cell.role == Role.MANUAL_ANSWER and any(
            not self._entries_by_index[i].part for i in adjacent
        ):
            entry.blank = False  # in a cell of another type; the marker will see it there

    def _has_shared_gap(self, part: Part) -> bool:
        """Does a later written answer, with no cell of its own, belong among the same cells?"""
        parts, matching = self._template.parts, self._matching
        later = (
            p for p in parts[parts.index(part) + 1 :] if p.is_answer_cell and not p.cell.is_code
        )
        stop = matching.get_gap(part).stop
        return any(p not in matching.chosen and matching.get_gap(p).stop == stop for p in later)

    def _can_contain_prose(self, i: int) -> bool:
        """A written answer may be typed into a code cell, as it is or as a comment."""
        entry = self._entries_by_index.get(i)
        if not entry or not entry.is_code:
            return False
        return not entry.part or entry.source.count("#") > entry.part.solved.count("#")

    def _restore_dependencies(self, entries: list[Entry]) -> None:
        for entry in entries:
            is_answer = entry.is_from_student and (
                not entry.part or entry.part.cell.role == Role.ANSWER
            )
            if is_answer and self._contains_experiment(entry.code):
                self._skipped_statements[entry], entry.code = list(parse_statements(entry.code)), ""
        executed = [s for entry in entries for s in parse_statements(entry.code)]
        defined_names = frozenset().union(*(statement.binds for statement in executed))
        graded = [
            e for e in entries if e.part and e.part.cell.role in (Role.TEST, Role.MANUAL_ANSWER)
        ]
        required_names = frozenset().union(
            *(find_read_names(entry.source) for entry in graded if entry.is_code)
        )
        skipped_cells = {
            i: [
                s
                for s in self._skipped_statements[entry]
                if entry.is_from_student or not s.binds & defined_names
            ]
            for i, entry in enumerate(entries)
            if entry in self._skipped_statements
        }
        for i, code in compute_dependency_slice(required_names, executed, skipped_cells).items():
            entries[i].code = code
            if code and entries[i].is_from_student:
                self._record_repair(
                    "Definitions that answers need were taken from", entries[i].number - 1
                )


def _extract_added_lines(text: str, original: str, instructor_lines: set[str]) -> str:
    """Return the lines of `text` that are not from `original` or an earlier version of it."""
    originals = [line for line in original.split("\n") if line.strip()]
    changed = [line for line in originals if line not in text]
    added = []
    for line in text.split("\n")[:2000]:
        if len(line) >= MIN_DISTINCTIVE_LENGTH and line.strip() in instructor_lines:
            continue
        if len(line) >= MIN_DISTINCTIVE_LENGTH and any(old.startswith(line) for old in changed):
            continue  # the instructor has added to this line since
        start = max((old for old in originals if line.startswith(old)), key=len, default="")
        if start or not any(
            compute_word_similarity(line, old) >= MIN_SIMILARITY for old in changed
        ):
            added.append(line.removeprefix(start))
    return "\n".join(added).strip()
