"""Step through an episode with a learner's table beside the reference's."""

from collections.abc import Callable
from typing import Any

from rlcourse.checks.verdict import CheckFailed
from rlcourse.core.messages import get_function_name
from rlcourse.course.checking import find_exercise, is_update_rule
from rlcourse.widgets.stepping.comparison import compare_with_reference
from rlcourse.widgets.stepping.view import StepThrough


def step_through(rule: Callable[..., Any], name: str | None = None) -> StepThrough:
    """Apply `rule` and the library's rule to the same steps, and show their first difference.

    `name` is the exercise; it defaults to the function's name. Return a `StepThrough` widget.
    """
    if not callable(rule):
        raise CheckFailed("✗ rl.step_through needs the function itself, with no quotes or call.")
    exercise = find_exercise(name or get_function_name(rule))
    if not is_update_rule(exercise):
        raise CheckFailed(
            f"{exercise.name} is not an update rule, so work through its check's case on paper.\n"
            "  The lessons' rules whose names end in _update can be stepped through.\n"
            f"  For help: rl.hint({exercise.name})"
        )
    return StepThrough(exercise.name, compare_with_reference(exercise, rule))
