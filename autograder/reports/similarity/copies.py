"""Find the answers that match the published solutions."""

import inspect
from collections.abc import Iterable
from typing import NamedTuple

from autograder.reports.similarity.ngrams import hash_text_ngrams, tokenize_code
from rlcourse.course.notebook.template import Part
from rlcourse.lessons.registry import EXERCISES

MIN_SOLUTION_NGRAMS = 20  # about three consecutive lines
CODE_COPY_THRESHOLD = 0.9  # the fraction of a solution's n-grams that a copy contains
TEXT_COPY_THRESHOLD = 0.3  # the same for a model written answer, which nobody repeats by chance


class Copy(NamedTuple):
    question: str
    description: str
    weight: float


def list_solution_sources(part: Part) -> list[str]:
    """Return the model answer of `part` and the library's reference, if `part` is code."""
    library = [EXERCISES[name].reference for name in sorted(part.names) if name in EXERCISES]
    return [part.solved, *map(inspect.getsource, library)] if part.cell.is_code else []


class PublishedSolution:
    """The n-grams of one question's solutions. Comments count only if there is no code."""

    def __init__(self, part: Part, template_lines: frozenset[str]) -> None:
        self.part, self.template_lines = part, template_lines
        codes = [tokenize_code(source, template_lines) for source in list_solution_sources(part)]
        self.exact = _drop_short_solutions(
            code.exact.ngrams or code.comments.ngrams for code in codes
        )
        self.renamed = _drop_short_solutions(code.renamed.ngrams for code in codes)
        self.wording = _drop_short_solutions(
            [hash_text_ngrams(part.solved.partition("**Rubric.**")[0])]
        )

    def detect_copy(self, answer: str) -> Copy | None:
        """Return how `answer` matches this solution, or None if it does not."""
        title = self.part.cell.grade_id
        if not self.part.cell.is_code:
            if (
                overlap := _compute_max_overlap(self.wording, hash_text_ngrams(answer))
            ) >= TEXT_COPY_THRESHOLD:
                return Copy(title, f"has {overlap:.0%} of the model answer's wording", 4 * overlap)
        elif self.exact:
            code = tokenize_code(answer, self.template_lines)
            if (
                _compute_max_overlap(self.exact, code.exact.ngrams + code.comments.ngrams)
                >= CODE_COPY_THRESHOLD
            ):
                return Copy(title, "word for word", 2)
            if _compute_max_overlap(self.renamed, code.renamed.ngrams) >= CODE_COPY_THRESHOLD:
                return Copy(title, "but for its names", 1)
        return None


def _drop_short_solutions(ngram_lists: Iterable[list[int]]) -> list[set[int]]:
    return [ngrams for ngrams in map(set, ngram_lists) if len(ngrams) >= MIN_SOLUTION_NGRAMS]


def _compute_max_overlap(solution_ngrams: list[set[int]], answer: list[int]) -> float:
    """Return the largest fraction of any solution's n-grams that `answer` contains."""
    return max(
        (len(ngrams.intersection(answer)) / len(ngrams) for ngrams in solution_ngrams), default=0.0
    )
