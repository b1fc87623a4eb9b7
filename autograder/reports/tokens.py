"""Split Python into tokens, whether or not it parses. Pygments takes ten times as long."""

import builtins
import keyword
import re

KEYWORDS = frozenset(keyword.kwlist)
# Not the exceptions, nor what site.py and IPython add to the module.
BUILTINS = frozenset(
    name
    for name, value in vars(builtins).items()
    if name.islower() and name[0] != "_" and getattr(value, "__module__", "") == "builtins"
)
# A string that is never closed runs to the end of the cell or the line, so nothing is read twice.
TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
    |(?P<string>[rRbBuUfF]{0,2}(?:
        (?P<triple>\"{3}|'{3})(?:\\.|.)*?(?:(?P=triple)|\Z)
        |"(?:\\.|[^"\\\n])*+"?
        |'(?:\\.|[^'\\\n])*+'?))
    |(?P<name>[^\W\d]\w*)
    |(?P<number>\.?\d(?:[eE][-+]\d|[\w.])*+)
    |(?P<sign>[=!:]=|<<|>>|\S)""",
    re.S | re.X,
)
