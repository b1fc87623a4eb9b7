"""What an instructor needs in order to declare an exercise of their own."""

from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise, Mistake

__all__ = ["Case", "Exercise", "Mistake"]
