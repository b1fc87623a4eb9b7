"""The libraries for Gradescope, pinned to the versions that are installed here."""

import importlib.metadata
import re
from collections.abc import Iterable, Iterator

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from autograder.config.assignment import Assignment

# Students' code may use these wherever the course has them, though no notebook names them.
COMMON_MODULES = ("gymnasium", "networkx", "pandas", "seaborn", "sklearn", "sympy")
IMPORT_STATEMENT = re.compile(r"^[ \t]*(?:lazy +)?(?:from +(\w+)|import +([\w., ]+))", re.M)
GRADESCOPE_PLATFORM = {
    "os_name": "posix",
    "sys_platform": "linux",
    "platform_system": "Linux",
    "platform_machine": "x86_64",
}


def list_requirements(assignment: Assignment) -> list[str]:
    """Return requirements.txt's lines: for rlcourse, `assignment`'s imports and COMMON_MODULES."""
    providers = importlib.metadata.packages_distributions()
    modules = {*COMMON_MODULES, *_find_imported_modules(assignment)}
    names = {"rlcourse", *(name for module in modules for name in providers.get(module, ()))}
    pins = _pin_transitively(map(Requirement, names))
    return sorted(line for name, line in pins.items() if name != "rlcourse")  # it is in the zip


def _pin_transitively(roots: Iterable[Requirement]) -> dict[str, str]:
    pins: dict[str, str] = {}
    pending, visited = list(roots), set()
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        try:
            distribution = importlib.metadata.distribution(name)
        except importlib.metadata.PackageNotFoundError:  # only Linux needs it
            pins[name] = f"{name}{requirement.specifier}"
            continue
        pins[name] = f"{name}=={Version(distribution.version).public}"
        for extra in {"", *requirement.extras}:
            if (name, extra) not in visited:
                visited.add((name, extra))
                environment = GRADESCOPE_PLATFORM | {"extra": extra}
                dependencies = map(Requirement, distribution.requires or ())
                pending += (
                    d for d in dependencies if not d.marker or d.marker.evaluate(environment)
                )
    return pins


def _find_imported_modules(assignment: Assignment) -> Iterator[str]:
    """Yield the top-level modules that the notebooks, or the instructor's modules, import."""
    parts = (part for notebook in assignment.notebooks for part in notebook.template.parts)
    sources = [part.solved for part in parts if part.cell.is_code]
    files = {**assignment.files, **assignment.private_sources}
    sources += (data.decode(errors="replace") for n, data in files.items() if n.endswith(".py"))
    for source in sources:
        for from_module, imported in IMPORT_STATEMENT.findall(source):
            yield from re.findall(r"(?:^|,) *(\w+)", from_module or imported)
