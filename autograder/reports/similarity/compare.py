"""Rank pairs of students by their shared rare n-grams, and find copies of the solutions."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from autograder.config.assignment import Assignment, build_cell_key
from autograder.reports.similarity.copies import Copy, PublishedSolution, list_solution_sources
from autograder.reports.similarity.ngrams import CODE_NGRAM_LENGTH, tokenize_code
from autograder.reports.student_work import StudentWork

MIN_SHARED_NGRAMS = 3 * CODE_NGRAM_LENGTH  # one bug in common yields CODE_NGRAM_LENGTH n-grams
MAX_PAIRS = 50


class Pair(NamedTuple):
    students: tuple[str, str]
    shared_count: int  # rare n-grams
    shared_fraction: float  # of the rare n-grams of the student who has fewer
    evidence: dict[str, list[tuple[str, list[int]]]]  # each one's cells, with the shared lines


@dataclass
class Findings:
    student_count: int
    max_holders: int  # an n-gram that more students have is not rare
    pairs: list[Pair]
    omitted_pair_count: int
    copies: dict[str, list[Copy]]  # the strongest evidence first
    match_counts: Counter[str]  # students for each question


def compare_submissions(assignment: Assignment, works: Mapping[str, StudentWork]) -> Findings:
    """Return the similar pairs and copied solutions in `works`, by student, for `assignment`."""
    parts = {
        build_cell_key(notebook.name, part.cell.grade_id or str(number)): part
        for notebook in assignment.notebooks
        for number, part in enumerate(notebook.template.parts)
    }
    lines = (line for part in parts.values() for line in part.cell.source.split("\n"))
    template_lines = frozenset(map(str.strip, lines))
    published_by_key = {
        name: PublishedSolution(part, template_lines)
        for name, part in parts.items()
        if part.is_answer_cell
    }
    published = [source for part in parts.values() for source in list_solution_sources(part)]
    # Also without the notebook's lines left out, since a student may have retyped them.
    solution_ngrams = {
        ngram
        for s in published
        for g in (template_lines, frozenset())
        for ngram in tokenize_code(s, g).ngrams
    }
    ngram_arrays, copies = [], {}
    for student, work in works.items():
        ngrams = {
            ngram for cell in work.code for ngram in tokenize_code(cell, template_lines).ngrams
        } - solution_ngrams
        ngram_arrays.append(np.fromiter(ngrams, np.int64, len(ngrams)))
        candidates = (
            model.detect_copy(work.answers.get(name, ""))
            for name, model in published_by_key.items()
        )
        if student_copies := [copy for copy in candidates if copy]:
            copies[student] = student_copies

    students, max_holders = list(works), max(3, min(len(works) // 5, 12))
    ranked, pairs = _rank_pairs(ngram_arrays, max_holders), []
    for first, second, count, share in ranked[:MAX_PAIRS]:
        shared = set(np.intersect1d(ngram_arrays[first], ngram_arrays[second]).tolist())
        both = students[first], students[second]
        evidence = {
            s: list(_find_shared_lines(works[s], shared, template_lines))[:10] for s in both
        }
        pairs.append(Pair(both, count, share, evidence))

    match_counts = Counter(
        copy.question for student_copies in copies.values() for copy in student_copies
    )
    order = sorted(
        copies, key=lambda s: -sum(c.weight / match_counts[c.question] for c in copies[s])
    )
    omitted_pair_count = len(ranked) - len(pairs)
    return Findings(
        len(works),
        max_holders,
        pairs,
        omitted_pair_count,
        {s: copies[s] for s in order},
        match_counts,
    )


def _rank_pairs(
    ngram_arrays: Sequence[NDArray[np.int64]], max_holders: int
) -> list[tuple[int, int, int, float]]:
    """Rank pairs by shared n-grams, weighted by rarity. Dropping common ones keeps it sparse."""
    rows = np.repeat(np.arange(len(ngram_arrays)), [len(ngrams) for ngrams in ngram_arrays])
    _, columns, holder_counts = np.unique(
        np.concatenate(ngram_arrays), return_inverse=True, return_counts=True
    )
    is_rare = holder_counts[columns] <= max_holders
    rows, columns = rows[is_rare], columns[is_rare]
    incidence = sparse.csr_array(
        (np.ones(len(rows)), (rows, columns)), (len(ngram_arrays), len(holder_counts))
    )
    counts, sizes = sparse.triu(incidence @ incidence.T, k=1).tocoo(), incidence.sum(axis=1)
    is_significant = counts.data >= MIN_SHARED_NGRAMS
    first_indices, second_indices, shared = (
        counts.row[is_significant],
        counts.col[is_significant],
        counts.data[is_significant],
    )
    weights = incidence[first_indices].multiply(incidence[second_indices]) @ (
        1 / np.maximum(holder_counts - 1, 1)
    )
    shares = shared / np.minimum(sizes[first_indices], sizes[second_indices])
    order = np.lexsort((second_indices, first_indices, -weights.round(9)))
    return [
        (first_indices[index], second_indices[index], int(shared[index]), shares[index])
        for index in order
    ]


def _find_shared_lines(
    work: StudentWork, shared: set[int], template_lines: frozenset[str]
) -> Iterator[tuple[str, list[int]]]:
    for cell in work.code:
        if lines := tokenize_code(cell, template_lines).find_lines(shared):
            yield cell, lines
