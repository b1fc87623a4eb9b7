"""The settings in nbgrader_config.py that change scores: each is honoured, or refused by name."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from nbgrader.converters import Autograde, GenerateAssignment
from nbgrader.plugins import LateSubmissionPlugin
from nbgrader.preprocessors import (
    AssignLatePenalties,
    Execute,
    IgnorePattern,
    LimitOutput,
    OverwriteCells,
    OverwriteKernelspec,
    SaveAutoGrades,
)
from traitlets import TraitError
from traitlets.utils.importstring import import_item

from autograder.config.course import CONFIG_FILENAME, Course
from autograder.errors import CourseError
from autograder.stock import RestoreCells, RunEveryGradedCell

HOOKS = "pre_convert_hook", "post_convert_hook"
# rlgrade behaves as these do by default, and cannot follow another value.
FIXED_SETTINGS = {
    Execute: (
        *("enabled", "extra_arguments", "timeout_func", "skip_cells_with_tag"),
        *("force_raise_errors", "error_on_timeout", "kernel_name"),
        *("on_notebook_start", "on_notebook_complete", "on_cell_start", "on_cell_execute"),
        *("on_cell_complete", "on_cell_error"),
    ),
    OverwriteCells: ("enabled",),
    SaveAutoGrades: ("enabled",),
}
EQUIVALENT_VALUES = {"kernel_name": ("python", "python3")}
# Adding or removing these changes no score that rlgrade gives, or is honoured.
OPTIONAL_PREPROCESSORS = {
    *(AssignLatePenalties, IgnorePattern, LimitOutput, OverwriteKernelspec),
    RunEveryGradedCell,
}


def check_nbgrader_settings(course: Course) -> None:
    """Raise CourseError if a setting of `course` makes nbgrader's scores differ from ours."""
    with _add_course_import_path(course):
        names = set(_list_unsupported_settings(course))
    if names := names - set(course.settings.get_ignored_nbgrader_settings()):
        raise CourseError(
            f"{CONFIG_FILENAME} sets {', '.join(sorted(names))}, which can change scores and "
            "which rlgrade cannot follow. Remove each, or grade without it by putting "
            f"ignored_nbgrader_settings = {sorted(names)} at the top of rlgrade.toml."
        )


def load_late_plugin(course: Course) -> Any:
    """Return the late submission plugin that `nbgrader autograde` would apply, or None."""
    with _add_course_import_path(course):
        converter = Autograde(config=course.config)
        if AssignLatePenalties not in _get_classes(converter.autograde_preprocessors):
            return None
        preprocessor = AssignLatePenalties(parent=converter)
        preprocessor.init_plugin()
    plugin = preprocessor.plugin_inst
    is_default = type(plugin) is LateSubmissionPlugin and plugin.penalty_method == "none"
    return plugin if preprocessor.enabled and not is_default else None


def get_excluded_students(course: Course) -> set[str]:
    """Return the IDs in the `student_id_exclude` setting of `course`."""
    return set(filter(None, course.layout.student_id_exclude.split(",")))


def _list_unsupported_settings(course: Course) -> Iterator[str]:
    autograde, generate = Autograde(config=course.config), GenerateAssignment(config=course.config)
    for converter, name in [
        (autograde, "sanitize_preprocessors"),
        (autograde, "autograde_preprocessors"),
        (generate, "preprocessors"),
    ]:
        default = _get_classes(getattr(type(converter), name).default())
        if (_get_classes(getattr(converter, name)) ^ default) - OPTIONAL_PREPROCESSORS:
            yield f"{type(converter).__name__}.{name}"
    yield from (f"Autograde.{hook}" for hook in HOOKS if getattr(autograde, hook))
    for preprocessor, names in FIXED_SETTINGS.items():
        configured, default = preprocessor(parent=autograde), preprocessor()
        for name in names:
            accepted = getattr(default, name), *EQUIVALENT_VALUES.get(name, ())
            if getattr(configured, name) not in accepted:
                yield f"{preprocessor.__name__}.{name}"
    if course.layout.notebook_id != "*":
        yield "CourseDirectory.notebook_id"


def _get_classes(preprocessors: list[Any]) -> set[Any]:
    classes = (import_item(entry) if isinstance(entry, str) else entry for entry in preprocessors)
    return {OverwriteCells if entry is RestoreCells else entry for entry in classes}


@contextlib.contextmanager
def _add_course_import_path(course: Course) -> Iterator[None]:
    """nbgrader imports a class that a setting names from the course directory too."""
    sys.path.append(str(course.directory))
    try:
        yield
    except (TraitError, ImportError) as error:
        raise CourseError(
            f"{CONFIG_FILENAME} has a setting that cannot be used: {error}"
        ) from error
    finally:
        sys.path.remove(str(course.directory))
