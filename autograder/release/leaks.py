"""Find solutions, hidden tests and rubrics that a release would expose."""

from collections.abc import Collection, Iterator

from autograder.config.assignment import Assignment

PRIVATE_MARKERS = (
    "BEGIN SOLUTION",
    "BEGIN HIDDEN TESTS",
    "BEGIN MARK SCHEME",
    "**Rubric.**",
    "**Model answer.**",
)


def find_leaks(assignment: Assignment, private_names: Collection[str]) -> Iterator[str]:
    """Yield a message for each leak in `assignment`; `private_names` are the private exercises."""
    for notebook in assignment.notebooks:
        for number, part in enumerate(notebook.template.parts, 1):
            location = f"{notebook.name}.ipynb, cell {number}"
            for marker in (marker for marker in PRIVATE_MARKERS if marker in part.cell.source):
                yield f"{location}: students would see {marker}."
    for name, content in assignment.files.items():
        is_private_source = content in assignment.private_sources.values()
        if is_private_source or (
            name.endswith(".py") and any(f"def {n}(".encode() in content for n in private_names)
        ):
            yield f"{name} would give students a private exercise's reference."
        elif b"### BEGIN SOLUTION" in content:
            yield f"{name} holds solutions, and would be handed out. Move it out of the source."
