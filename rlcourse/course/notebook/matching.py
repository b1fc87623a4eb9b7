"""Find the instructor's cells in a student's notebook: by label, by content and by position."""

import bisect
import functools
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from rlcourse.course.notebook.cells import Cell
from rlcourse.course.notebook.names import find_bound_names, parse_statements
from rlcourse.course.notebook.template import Part, Template

MIN_SIMILARITY = 0.6  # of two texts that count as versions of one cell


def compute_word_similarity(text: str, other: str) -> float:
    """Return the Jaccard similarity of the words in `text` and `other`."""
    words, other_words = _get_words(text[:20_000]), _get_words(other[:20_000])
    return len(words & other_words) / max(len(words | other_words), 1)


def is_blank(cell: Cell, part: Part) -> bool:
    """Return whether the answer `cell` is empty, or unchanged from its `part`."""
    return cell.words in ("", part.cell.words)


class Matching:
    """Maps the student's `cells` to the parts of `template`.

    `parts[i]` is the part of which cell i is a version or a copy, or None. `chosen[part]` is the
    index of the one cell that represents a part. The anchors are the longest subsequence of those
    that is still in the instructor's order, and they determine the positions of all other parts.
    """

    def __init__(self, template: Template, cells: Sequence[Cell]) -> None:
        self.cells = cells
        self._order = {part: i for i, part in enumerate(template.parts)}
        self.parts: list[Part | None] = [None] * len(cells)
        self._match_on(lambda cell: cell.grade_id)
        self._match_on(lambda cell: cell.id and (cell.id, cell.is_code), require_similarity=True)
        self._match_on(lambda cell: cell.source and (cell.words, cell.is_code))
        self._match_answers(template.duplicate_answer_names)
        self._match_answers_in_text()
        self._match_edited()

        self.copies: dict[Part, list[int]] = defaultdict(list)
        for i, part in enumerate(self.parts):
            if part:
                self.copies[part].append(i)
        unique_matches = sorted(
            (indices[0], self._order[p]) for p, indices in self.copies.items() if len(indices) == 1
        )
        anchors = _find_longest_increasing_subsequence(unique_matches)
        self._anchor_indices = [-1, *(index for index, _ in anchors), len(cells)]
        self._anchor_orders = [order for _, order in anchors]
        self.chosen = {
            part: self._choose_copy(part, indices) for part, indices in self.copies.items()
        }

    def get_gap(self, part: Part) -> range:
        """Return the indices of the student's cells between the anchors around `part`."""
        order = self._order[part]
        before = bisect.bisect_left(self._anchor_orders, order)
        after = bisect.bisect_right(self._anchor_orders, order) + 1
        return range(self._anchor_indices[before] + 1, self._anchor_indices[after])

    def _choose_copy(self, part: Part, indices: list[int]) -> int:
        if len(indices) == 1:
            return indices[0]
        gap = self.get_gap(part)

        def rank_copy(i: int) -> tuple[bool, ...]:
            cell = self.cells[i]
            is_written = part.is_answer_cell and not is_blank(cell, part)
            return cell.is_code == part.cell.is_code, i in gap, is_written

        # Of several definitions the last counts, as it does when the notebook runs.
        return max(reversed(indices) if part.names else indices, key=rank_copy)

    def _list_unmatched_cells(self) -> list[tuple[int, Cell]]:
        return [(i, cell) for i, cell in enumerate(self.cells) if not self.parts[i]]

    def _match_on(self, key: Callable[[Cell], Hashable], require_similarity: bool = False) -> None:
        """Match cells by `key`. Ignore a key that several parts share, such as a placeholder."""
        owners = defaultdict(list)
        for part in self._order:
            owners[key(part.cell)].append(part)
        for i, cell in self._list_unmatched_cells():
            if (cell_key := key(cell)) and len(owners[cell_key]) == 1:
                (part,) = owners[cell_key]
                # An id derived from a position can belong to another cell in another edition.
                is_unreliable = require_similarity and not part.cell.grade_id
                if (
                    not is_unreliable
                    or compute_word_similarity(cell.source, part.cell.source) >= MIN_SIMILARITY
                ):
                    self.parts[i] = part

    def _match_answers(self, ambiguous: frozenset[str]) -> None:
        owners = {name: part for part in self._order for name in part.names - ambiguous}
        matched_parts = set(self.parts)
        for i, cell in self._list_unmatched_cells():
            if cell.is_code:
                parts = {
                    owners[name] for name in find_bound_names(cell.source) & owners.keys()
                } - matched_parts
                self.parts[i] = min(parts, key=self._order.__getitem__, default=None)

    def _match_answers_in_text(self) -> None:
        """Match answer cells that were converted to Markdown, which takes one keystroke."""
        matched_parts = set(self.parts)
        for part in (part for part in self._order if part.names and part not in matched_parts):
            for i, cell in self._list_unmatched_cells():
                is_python = "def " in cell.source and not cell.is_code
                if is_python and any(
                    s.defines and s.binds & part.names for s in parse_statements(cell.source)
                ):
                    self.parts[i] = part

    def _match_edited(self) -> None:
        matched_parts = set(self.parts)
        unmatched_parts = [
            part for part in self._order if part not in matched_parts and not part.is_answer_cell
        ]
        for i, cell in self._list_unmatched_cells():
            scores = {
                part: max(
                    compute_word_similarity(cell.source, part.cell.source),
                    _score_containment(cell, part),
                )
                for part in unmatched_parts
                if part.cell.is_code == cell.is_code
            }
            if scores and scores[best := max(scores, key=scores.__getitem__)] >= MIN_SIMILARITY:
                self.parts[i] = best


def _score_containment(cell: Cell, part: Part) -> float:
    """Return a similarity for a `cell` that contains `part`, such as a question and its answer."""
    if len(part.cell.source) <= 20 or part.cell.source not in cell.source:
        return 0.0
    return (
        1.0 if cell.source.startswith(part.cell.source) else MIN_SIMILARITY
    )  # first of merged cells


@functools.lru_cache(maxsize=512)
def _get_words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text))


def _find_longest_increasing_subsequence(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the longest subsequence of `pairs` whose second items increase."""
    ends: list[int] = []  # for each length, the pair that ends the best run so far
    previous: list[int | None] = []
    for i, (_, value) in enumerate(pairs):
        length = bisect.bisect_left(ends, value, key=lambda end: pairs[end][1])
        previous.append(ends[length - 1] if length else None)
        ends[length : length + 1] = [i]
    subsequence, index = [], ends[-1] if ends else None
    while index is not None:
        subsequence.append(pairs[index])
        index = previous[index]
    return subsequence[::-1]
