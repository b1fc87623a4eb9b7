"""Hints that are revealed one at a time."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass

TITLES = ("the idea", "the formula", "the NumPy")


@dataclass(frozen=True, repr=False)
class Hints:
    """The hints for the exercise `name`, which a notebook displays as collapsed sections."""

    name: str
    steps: Sequence[str]
    has_solution: bool = False

    def _list_sections(self) -> list[tuple[str, str]]:
        has_standard_titles = len(self.steps) == len(TITLES)
        hints = [
            (
                f"Hint {i + 1} for {self.name}" + (f": {TITLES[i]}" if has_standard_titles else ""),
                step,
            )
            for i, step in enumerate(self.steps or ["There are none for this exercise."])
        ]
        solution_hint = (
            f'Run `rl.solution("{self.name}")` for a worked solution. Then write it yourself.'
        )
        return [*hints, ("Still stuck?", solution_hint)] if self.has_solution else hints

    def __repr__(self) -> str:
        return "\n".join(f"{title}\n  {text}" for title, text in self._list_sections())

    def _repr_html_(self) -> str:
        """Nest each hint in the previous one's <details>, which needs no widgets."""
        markup = ""
        for title, text in reversed(self._list_sections()):
            text = re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(text))
            markup = (
                f"<details><summary>{html.escape(title)}</summary><p>{text}</p>{markup}</details>"
            )
        return markup
