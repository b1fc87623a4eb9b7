"""Keep a stub from overwriting an answer that is defined in another cell."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from rlcourse.course.notebook.cells import normalize_whitespace
from rlcourse.course.notebook.entry import Entry
from rlcourse.course.notebook.matching import Matching
from rlcourse.course.notebook.names import parse_statements
from rlcourse.course.notebook.template import Part, Template


def remove_answered_stubs(
    template: Template, matching: Matching, entries: list[Entry]
) -> Iterator[Part | int]:
    """Remove from the code of `entries` each stub whose answer is in another cell.

    Yield the stub's part of `template`, or else its cell index. `matching` locates the parts.
    """
    parts = {p.cell.words: p for p in template.parts if p.names}
    student_entries = [entry for entry in entries if entry.is_from_student and entry.is_code]
    unedited = {
        entry: part
        for entry in student_entries
        if (part := parts.get(normalize_whitespace(entry.code)))
    }
    writers: dict[str, list[Entry]] = defaultdict(list)
    for entry in student_entries:
        if entry in unedited or (entry.part and entry.source == entry.part.cell.source):
            continue
        for name in {n for s in parse_statements(entry.source) if not s.is_stub for n in s.binds}:
            writers[name].append(entry)
    for entry in student_entries:
        if part := unedited.get(entry):
            if not _is_answered(template, matching, part.names, entry, writers):
                continue
            entry.code, entry.blank = "", False
            yield part
        elif "NotImplementedError" in entry.code and not entry.code.startswith("%%"):
            all_statements = parse_statements(entry.code)
            retained = [
                s
                for s in all_statements
                if not (s.is_stub and _is_answered(template, matching, s.binds, entry, writers))
            ]
            if len(retained) < len(all_statements):
                entry.code = "\n".join(statement.text for statement in retained)
                yield entry.part or entry.number - 1


def _is_answered(
    template: Template,
    matching: Matching,
    names: frozenset[str],
    stub: Entry,
    writers: Mapping[str, list[Entry]],
) -> bool:
    """An answer to one exercise does not count for another that requires the same name."""
    if stub.part and names & template.duplicate_answer_names:
        gap = matching.get_gap(stub.part)
        return all(any(not e.part and e.number - 1 in gap for e in writers[n]) for n in names)
    return names <= template.answer_names and all(writers[name] for name in names)
