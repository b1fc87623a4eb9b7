"""Answers as students write them, in one module per lesson package. Each may define:

RIGHT       exercise → at least three differently written correct answers
WRONG       exercise → {cause: answer}, in addition to the exercise's own `mistakes`
EQUIVALENT  exercise → {a mutant's changed line: why it behaves as the reference does}
"""

import importlib
import pkgutil

_MODULES = [
    importlib.import_module(f"{__name__}.{module.name}")
    for module in pkgutil.iter_modules(__path__)
]
RIGHT, WRONG, EQUIVALENT = (
    {name: value for module in _MODULES for name, value in getattr(module, table_name, {}).items()}
    for table_name in ("RIGHT", "WRONG", "EQUIVALENT")
)
