"""Assign each file of a download to a student, by its path."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from autograder.errors import CourseError
from autograder.submissions.archives import Item
from autograder.submissions.downloads import BRIGHTSPACE_INDEX, parse_lms_download
from autograder.submissions.upload import NO_OWNER_REASON, WORK_FILENAME, Download, build_student_id

EXTENSIONS = re.compile(r"(\.(ipynb|json|txt|zip|pdf|html?|py|docx?|rar|7z|tar|t?gz))+$", re.I)
COPY_SUFFIX = re.compile(r"( ?\(\d+\)|-Copy\d+| - Copy| copy( \d+)?)$")
# Names that a system has generated for an attempt: a directory per student has none of these.
GENERATED_NAME = re.compile(
    r"^\d+-\d+ - |assignsubmission|(?<!\d)20\d\d([-_.])[01]\d\1[0-3]\d(?!\d)"
    r"|(?<!\d)[0-3]?\d([-_.])[0-3]?\d\2(?:20)\d\d(?!\d)"
    r"|(?<!\d)20\d{6}[T_ -]\d{4}|[^\W\d]{3}\.? \d\d?, \d{4}|\d\d? [^\W\d]{3,}\.?,? 20\d\d\b"
    r"|(?<![^\W_])(submission|attempt|upload)[ _#-]*\d",
    re.I,
)
GENERATED_SUBDIRECTORY = re.compile(
    r"/((attempt|revision|version|submission)[ _#-]*\d+( - [^/]*)?|submission attachment[^/]*)/",
    re.I,
)


@dataclass(frozen=True)
class LayoutContext:
    """The course's names, which distinguish a student's directory from an assignment's."""

    assignment: str
    notebooks: Collection[str]  # their names, without .ipynb
    other_assignments: Collection[str]  # the course's other assignments
    canvas_ids: Collection[str] = ()  # from the roster and from earlier downloads

    def is_assignment_filename(self, filename: str) -> bool:
        """Return whether `filename` is named after the assignment or one of its notebooks."""
        stem = re.sub(r"-\d+$", "", _get_stem(filename)).lower()
        return stem in {name.lower() for name in (*self.notebooks, self.assignment)}


def assign_owners(
    items: Sequence[Item], context: LayoutContext, title: str, is_zip: bool
) -> Download:
    """Return `items` grouped by student, or raise Problem if the layout is not recognised.

    `title` is the name of the directory or, if `is_zip`, of the zip that holds the items.
    """
    items = [item for item in items if not _is_nested_directory(item)]
    while True:
        if download := parse_lms_download(items, context.canvas_ids):
            return download
        if not (wrapper := _find_wrapper_directory(items, context, title, is_zip)):
            return _parse_plain_layout(items, context, title)
        items, title = [i.with_path(i.path.removeprefix(wrapper + "/")) for i in items], wrapper


def _is_nested_directory(item: Item) -> bool:
    """Only a student's top directory is needed as an item, since it may be empty."""
    return item.path.endswith("/") and item.path.count("/") > 2 and not item.fault


def _find_wrapper_directory(
    items: Sequence[Item], context: LayoutContext, title: str, is_zip: bool
) -> str:
    """Return the single top directory that holds every submission, or "" if there is none."""
    top_names = {item.path.partition("/")[0] for item in items if not item.is_outside}
    if len(top_names) != 1 or any("/" not in item.path for item in items):
        return ""
    (top,) = top_names
    inside = [item.with_path(item.path.removeprefix(top + "/")) for item in items]
    children = {item.path.partition("/")[0] for item in inside} - {""}
    if (
        not children
        or any(map(context.is_assignment_filename, children))
        or children & set(context.other_assignments)
    ):
        return ""
    named = top.lower() in (title.lower(), "submitted", "submissions", context.assignment.lower())
    paths = [item.path for item in inside if re.search(r"\.(ipynb|zip)", item.path, re.I)]
    students = {path.partition("/")[0] for path in paths if is_zip or "/" in path}
    return top if named or parse_lms_download(inside) or len(students) > 1 else ""


def _parse_plain_layout(items: Sequence[Item], context: LayoutContext, title: str) -> Download:
    download = Download()
    top_names = {item.path.partition("/")[0] for item in items}
    top_files = {item.path for item in items if "/" not in item.path}
    named = {
        name
        for name in top_files
        if ".ipynb" in name.lower() and not context.is_assignment_filename(name)
    }
    has_nested_notebook = any(
        ".ipynb" in item.path.lower() for item in items if item.path not in top_files
    )
    if any(
        ".ipynb" in name and context.is_assignment_filename(name) for name in top_files
    ) and not (named or has_nested_notebook):
        download.students[build_student_id(title)].items = list(
            items
        )  # the directory is one student's
        return download
    _require_plain_layout(items, title)
    owners = (top_names - top_files) | {
        _get_stem(name) for name in top_files if WORK_FILENAME.search(name)
    }
    for item in items:
        top, slash, rest = item.path.partition("/")
        if top in ("", "..") or (item.is_outside and top.endswith(":")):
            download.skip_item(item, item.fault)
        elif item.path == BRIGHTSPACE_INDEX:
            download.skipped[item.path] = NO_OWNER_REASON
        elif GENERATED_NAME.search(top):
            if not item.path.endswith("/"):
                download.skip_item(item, NO_OWNER_REASON)
        elif slash:
            download.students[build_student_id(top)].items.append(item.with_path(rest))
        elif _get_stem(top) in owners and not context.is_assignment_filename(top):
            download.students[build_student_id(_get_stem(top))].items.append(item)
        else:
            download.skip_item(item, NO_OWNER_REASON)
    _keep_this_assignment(download, context)
    return download


def _require_plain_layout(items: Sequence[Item], title: str) -> None:
    """Refuse an unknown system's download, whose names stand for attempts and not for students."""
    paths = [
        item.path for item in items if WORK_FILENAME.search(item.path) and item.path[-1:] != "/"
    ]
    paths = [path for path in paths if path != BRIGHTSPACE_INDEX]
    generated = {
        path.partition("/")[0]: path
        for path in paths
        if GENERATED_NAME.search(path.partition("/")[0]) or GENERATED_SUBDIRECTORY.search(path)
    }
    if generated and 2 * len(generated) >= len({path.partition("/")[0] for path in paths}):
        raise CourseError(
            f"The layout of {title} is not recognised, so nothing was collected. It has names "
            f"such as {min(generated.values())!r}. Pass a download from Canvas, Moodle, Blackboard "
            "or Brightspace, arrange the files as <student>/<notebook>, or pass one student's "
            "files with --student."
        )


def _keep_this_assignment(download: Download, context: LayoutContext) -> None:
    """In nbgrader's layout, <student>/<assignment>/, drop the other assignments' files."""
    prefix = context.assignment + "/"
    is_nbgrader_layout = any(
        i.path.startswith(prefix) for h in download.students.values() for i in h.items
    )
    for student, upload in list(download.students.items()) if is_nbgrader_layout else ():
        files = [item for item in upload.items if item.path]
        upload.items = [
            i for i in files if i.path.partition("/")[0] not in context.other_assignments
        ]
        if files and not upload.items:
            del download.students[student]
            download.skipped[student + "/"] = "it holds only other assignments"
        elif all(item.path.startswith(prefix) for item in upload.items):
            upload.items = [i.with_path(i.path.removeprefix(prefix)) for i in upload.items]


def _get_stem(filename: str) -> str:
    stem = EXTENSIONS.sub("", filename)
    return COPY_SUFFIX.sub("", EXTENSIONS.sub("", COPY_SUFFIX.sub("", stem)))
