"""One package per lesson, with its exercises, practice problems and explanations.

The package `td`, whose `NUMBER` is 5, belongs to the notebook directory `05_td`.
"""

import importlib
import importlib.util
import pkgutil
from types import ModuleType


def import_lesson_modules(module_name: str) -> dict[str, ModuleType]:
    """Import `module_name` from each lesson package that has it.

    Return the modules by lesson name, such as "05_td", in lesson order.
    """
    modules = {}
    for package in pkgutil.iter_modules(__path__):
        package_name = f"{__name__}.{package.name}"
        if package.ispkg and importlib.util.find_spec(f".{module_name}", package_name):
            lesson_name = f"{importlib.import_module(package_name).NUMBER:02}_{package.name}"
            modules[lesson_name] = importlib.import_module(f".{module_name}", package_name)
    return dict(sorted(modules.items()))
