"""Imports point one way, between modules and between packages."""

import ast
import collections
import graphlib

from lesson_files import ROOT

PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("rlcourse", "autograder")
    for path in (ROOT / package).rglob("*.py")
}


def find_imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in PATHS else node.module for name in names)


# `rlcourse` itself only exports names, lazily.
IMPORTS = {name: set(find_imports(path)) for name, path in PATHS.items() if name != "rlcourse"}


def get_package(module):
    depth = 3 if module.startswith(("rlcourse.core.", "rlcourse.course.")) else 2
    return ".".join(module.split(".")[:depth])


def test_no_modules_or_packages_form_a_cycle():
    for get_node in (str, get_package):
        graph = collections.defaultdict(set)
        for module, imported in IMPORTS.items():
            graph[get_node(module)] |= set(map(get_node, imported)) - {get_node(module)}
        assert len(list(graphlib.TopologicalSorter(graph).static_order())) > 50


def list_importers(library):
    return {
        get_package(module)
        for module, imported in IMPORTS.items()
        if any(name.partition(".")[0] == library for name in imported)
    }


def test_only_the_jit_package_imports_numba():
    assert list_importers("numba") == {"rlcourse.core.jit"}


def test_the_library_does_not_import_the_grader():
    assert {name.partition(".")[0] for name in list_importers("autograder")} == {"autograder"}
