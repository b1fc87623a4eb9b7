"""The context of a question in its lesson: its heading, its section and the preceding text."""

import re
from dataclasses import dataclass

from autograder.config.assignment import Assignment, Question
from autograder.config.tailoring import HEADING
from rlcourse.course.notebook.template import Part

SECTION = re.compile(r"^#{1,2} +(.+)$", re.M)
QUIZ = re.compile(r"(?:\*\*Question\.\*\*.*?)?<details>.*?</details>\s*", re.S)


@dataclass(frozen=True)
class QuestionContext:
    heading: str  # "Exercise 2: TD(0)"
    section: str  # "2. Learning a guess from a guess"
    text: str  # Markdown: from the section's start, or the question before, to the answer cell
    answer: Part | None


def find_question_contexts(assignment: Assignment) -> dict[str, QuestionContext]:
    """Return the context of each question of `assignment`, by question key."""
    return {question.key: _find_context(assignment, question) for question in assignment.questions}


def _find_context(assignment: Assignment, question: Question) -> QuestionContext:
    template = next(n.template for n in assignment.notebooks if n.name == question.notebook)
    answer = question.part if question.part.is_answer_cell else template.answers.get(question.part)
    preceding_cells = [
        part.cell for part in template.parts[: template.parts.index(answer or question.part)]
    ]
    texts = [cell.source for cell in preceding_cells if not cell.is_code and cell.role != "marked"]
    headings = HEADING.findall(texts[-1]) if texts and not preceding_cells[-1].is_code else []
    joined_text = "\n\n".join(texts)
    start = next(reversed(list(SECTION.finditer(joined_text))), None)
    text = joined_text[start.end() :] if start else texts[-1] if texts else ""
    # Leave out the section's quizzes, and its other exercises.
    text = QUIZ.sub("", text)
    *earlier, question_text = re.split(r"(?m)^(?=#{3,} )", text)
    kept_pieces = [piece for piece in earlier if not HEADING.match(piece)]
    section = start[1] if start else f"{question.notebook}.ipynb"
    if (
        not section[0].isdigit() and kept_pieces and kept_pieces[-1].startswith("#")
    ):  # a topic of its own
        section, _, body = kept_pieces[-1].lstrip("# ").partition("\n")
        kept_pieces = [body]
    return QuestionContext(
        heading=headings[-1][0].strip("# ") if headings else question.title,
        section=section,
        text=re.sub(
            r"\[([^\]]+)\]\([^)]*\)", r"\1", "".join([*kept_pieces, question_text])
        ).strip(),
        answer=answer,
    )
