"""Figures with controls, for what a still picture cannot show. Each lesson has a module."""

from typing import NoReturn

from rlcourse.widgets import bandits, dp, mc, mdps, nstep, td
from rlcourse.widgets.explorer import Explorer
lazy from rlcourse.widgets.playground import Playground

__all__ = ["Explorer", "Playground", "bandits", "dp", "mc", "mdps", "nstep", "td"]


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"rlcourse.widgets has no {name!r}; it has {', '.join(__all__)}.")


def __dir__() -> list[str]:
    return __all__
