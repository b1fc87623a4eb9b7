"""Find an assignment's notebooks among a student's files, by their names and content."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from autograder.config.assignment import Assignment
from rlcourse.course.notebook.cells import (
    Cell,
    MalformedNotebookError,
    NoExercisesError,
    UnreadableNotebookError,
    parse_cells,
)
from rlcourse.course.notebook.repair import RepairedNotebook, repair_notebook
from rlcourse.course.notebook.template import (
    Template,
    compute_similarity,
    contains_work,
    extract_features,
    match_templates,
)

MAX_NOTEBOOK_COUNT = 100


@dataclass
class NotebookSelection:
    """The file that was selected for each notebook, and the candidates that were rejected."""

    paths: dict[str, str] = field(default_factory=dict)  # by notebook name
    notebooks: dict[str, RepairedNotebook] = field(default_factory=dict)
    unusable: dict[str, str] = field(default_factory=dict)  # the reason, by path
    unrelated: set[str] = field(default_factory=set)  # the valid notebooks among `unusable`
    instructor_warnings: list[str] = field(default_factory=list)

    @property
    def damaged(self) -> dict[str, str]:
        """The unusable files, without the valid notebooks of other assignments."""
        return {
            path: reason for path, reason in self.unusable.items() if path not in self.unrelated
        }


def select_notebooks(
    assignment: Assignment, files: Mapping[str, bytes], order: Sequence[str]
) -> NotebookSelection:
    """Return the best of `files` for each notebook of `assignment`.

    `order` lists the paths from the earliest upload, and is empty if the LMS gives no order.
    """
    choice = NotebookSelection()
    versions: dict[Template, dict[str, list[Cell]]] = {}
    candidates = [path for path in sorted(files) if _is_notebook_candidate(path, files[path])]
    for path in sorted(candidates, key=lambda path: path.count("/"))[:MAX_NOTEBOOK_COUNT]:
        try:
            cells = parse_cells(files[path])
            versions.setdefault(_find_template(assignment, path, cells), {})[path] = cells
        except UnreadableNotebookError as reason:
            choice.unusable[path] = str(reason)
            if isinstance(reason, NoExercisesError):
                choice.unrelated.add(path)
    if len(candidates) > MAX_NOTEBOOK_COUNT:
        choice.instructor_warnings.append(
            f"Only {MAX_NOTEBOOK_COUNT} of {len(candidates)} notebooks were read."
        )
    for template, found in versions.items():
        repaired = {path: repair_notebook(template, cells) for path, cells in found.items()}
        best = max(repaired, key=lambda path: _rank_notebook(path, repaired[path], order))
        if choice.damaged and not _list_student_sources(repaired[best]):
            continue  # a blank copy must not turn damaged work into a 0
        choice.paths[template.name], choice.notebooks[template.name] = best, repaired[best]
        sources = {path: _list_student_sources(notebook) for path, notebook in repaired.items()}
        alternatives = [path for path in sources if sources[path] not in ([], sources[best])]
        if alternatives:
            choice.instructor_warnings.append(
                f"{best} was graded, and not {', '.join(alternatives)}, which differs."
            )
    return choice


def describe_missing_notebook(choice: NotebookSelection, files: Mapping[str, bytes]) -> str:
    """Return why `choice` has no notebook among `files`, completing "not graded: …"."""
    reasons = dict(choice.unusable)
    for path in [] if reasons else sorted(files, key=lambda path: -len(files[path]))[:3]:
        try:
            parse_cells(files[path][:1000])
        except MalformedNotebookError:  # the truncation may be the cause
            reasons[path] = "it is not a notebook"
        except UnreadableNotebookError as reason:
            reasons[path] = str(reason)
    messages = [
        re.sub(r"^it\b", path.replace("\\", r"\\"), reason) for path, reason in reasons.items()
    ]
    return "; ".join(messages[:3]) or "it holds no files"


def get_supporting_files(choice: NotebookSelection, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the `files` that `choice` did not select, by path relative to its notebooks."""
    found: dict[str, bytes] = {}
    for directory in sorted({posixpath.dirname(path) for path in choice.paths.values()}):
        prefix = directory and directory + "/"
        found |= {
            path.removeprefix(prefix): content
            for path, content in files.items()
            if path.startswith(prefix) and len(content) and path not in choice.paths.values()
        }
    return found


def _is_notebook_candidate(path: str, content: bytes) -> bool:
    name = posixpath.basename(path).lower()
    by_name = re.search(r"\.ipynb(\.json|\.txt)?$", name) is not None
    return by_name or (b"{" in content[:20] and b'"cell_type"' in content)


def _find_template(assignment: Assignment, path: str, cells: Sequence[Cell]) -> Template:
    cell_features = extract_features(cells)
    templates = [notebook.template for notebook in assignment.notebooks]
    best, *tied = match_templates(posixpath.basename(path), cell_features, templates)
    shared = len(cell_features & best.features)
    # One assignment may derive from another, so a higher similarity to that one is not enough.
    answers = {("name", name) for part in best.parts for name in part.names}
    is_match = (
        shared > 0.75 * len(best.features) or 2 * len(cell_features & answers) >= len(answers) > 0
    )
    if not is_match:
        others = {name: extract_features(other) for name, other in assignment.others.items()}
        similarities = {
            name: compute_similarity(cell_features, other) for name, other in others.items()
        }
        most_similar = max(similarities, key=similarities.__getitem__, default=None)
        if most_similar and similarities[most_similar] > compute_similarity(
            cell_features, best.features
        ):
            raise NoExercisesError(f"it is another assignment's notebook ({most_similar})")
    if not contains_work(cell_features, best):
        raise NoExercisesError("it holds none of this assignment's exercises")
    if tied:
        names = " or ".join(f"{template.name}.ipynb" for template in (best, *tied))
        raise UnreadableNotebookError(
            f"it could be {names}; give it its name, and pass it with --student"
        )
    return best


def _list_student_sources(notebook: RepairedNotebook) -> list[str]:
    entries = (entry for entry in notebook.entries if entry.is_from_student and not entry.blank)
    return [e.source for e in entries if not (e.part and e.source == e.part.cell.source)]


def _rank_notebook(
    path: str, notebook: RepairedNotebook, order: Sequence[str]
) -> tuple[object, ...]:
    """Return a sort key: has work, upload order, answer count, copy number, shorter path."""
    upload = max(
        (i for i, name in enumerate(order) if f"{path}/".startswith(f"{name}/")), default=0
    )
    answers = sum(not e.blank for e in notebook.entries if e.part and e.part.is_answer_cell)
    copy = re.search(r"(\d+)\)?\.ipynb", posixpath.basename(path))
    return (
        bool(_list_student_sources(notebook)),
        upload,
        answers,
        int(copy[1]) if copy else 0,
        -len(path),
    )
