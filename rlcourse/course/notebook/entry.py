"""A cell of a repaired notebook."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rlcourse.course.notebook.template import Part


@dataclass(eq=False)
class Entry:
    source: str
    is_code: bool
    part: Part | None = None  # the instructor's cell that it corresponds to
    is_from_student: bool = True
    code: str = ""  # the code that is executed for it
    number: int = 0  # its position in the student's notebook, from 1; 0 if it was not there
    added: str | None = None  # what the student added, if it is an edited cell of the instructor's
    blank: bool = False  # an answer cell with no answer
    attachments: Mapping[str, Any] = field(default_factory=dict)
