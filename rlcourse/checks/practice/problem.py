"""A practice problem: its rendering, and the check of an answer."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rlcourse.checks.practice.display import Block, render_html, render_text
from rlcourse.checks.practice.formatting import format_equation, format_list
from rlcourse.core.arrays import Floats
from rlcourse.core.messages import Feedback


class InvalidAnswerError(Feedback, ValueError):
    """The value is not the number, or the list of numbers, that the problem asks for."""


@dataclass(frozen=True, repr=False)
class Solution:
    lines: Sequence[str]

    def __repr__(self) -> str:
        return "\n".join(self.lines)

    def _repr_html_(self) -> str:
        return render_html(self.lines)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Problem:
    title: str
    question: Sequence[Block]
    asked: Sequence[str]  # the name of each number in the answer
    answer: float | Floats
    steps: Sequence[str]
    slips: Mapping[str, ArrayLike]  # words that complete "you …", and the answer that results
    exact: bool = True  # False if the steps themselves must be rounded
    call: str = ""  # the call that reproduces this problem

    @property
    def solution(self) -> Solution:
        """The solution steps, with the problem's numbers substituted."""
        results = (
            format_equation(name, "", x) for name, x in zip(self.asked, self._expected, strict=True)
        )
        return Solution([*self.steps, f"Answer: {', '.join(results)}"])

    def check(self, value: ArrayLike) -> None:
        """Print whether `value` is correct. It may be rounded to two or more significant digits."""
        actual = self._parse_answer(value)
        is_correct = self._match_rounded(actual, self._expected)
        if is_correct.all():
            is_rounded = self.exact and not np.allclose(actual, self._expected)
            print(
                "✓ Right."
                + (f" Before rounding it is {format_list(self._expected)}." if is_rounded else "")
            )
            return
        print("✗ That is not right.")
        causes = [
            cause
            for cause, wrong_answer in self.slips.items()
            if self._match_rounded(actual, wrong_answer).all()
        ]
        for i, cause in enumerate(causes):
            print(f"  {'Or' if i else 'Likely cause'}: you {cause}")
        if is_correct.any():
            wrong_names = ", ".join(np.array(self.asked)[~is_correct])
            print(f"  Look again at {wrong_names}; the rest is right.")
        if not causes:
            print(f"  For the worked steps: {self.call}.solution")

    def is_fair(self) -> bool:
        """Return whether every step is exact and no mistake's result is a rounded answer."""
        is_exact = not self.exact or "≈" not in str(self.solution)
        slips = (np.ravel(wrong_answer) for wrong_answer in self.slips.values())
        return is_exact and not any(
            self._match_rounded(wrong_answer, self._expected).all()
            and not np.allclose(wrong_answer, self._expected)
            for wrong_answer in slips
        )

    @property
    def _expected(self) -> Floats:
        return np.ravel(self.answer)

    def _match_rounded(self, actual: Floats, expected: ArrayLike) -> Any:
        """Return, for each number in `actual`, whether it is a rounding of `expected`."""
        tolerance = np.array([_compute_rounding_tolerance(x) for x in actual]) + 1e-9
        return np.isclose(
            actual, np.ravel(expected), rtol=0 if self.exact else 0.01, atol=tolerance
        )

    def _parse_answer(self, value: Any) -> Floats:
        try:
            actual = np.array(value, dtype=float).ravel()
        except TypeError, ValueError, OverflowError:
            actual = np.array([])
        if len(actual) != len(self.asked) or not np.isfinite(actual).all():
            description = (
                "one number" if len(self.asked) == 1 else f"a list of {len(self.asked)} numbers"
            )
            raise InvalidAnswerError(
                f"check needs {description}, {self._answer_template}; it got {value!r:.80}."
            )
        return actual

    @property
    def _answer_template(self) -> str:
        return self.asked[0] if len(self.asked) == 1 else f"[{', '.join(self.asked)}]"

    @property
    def _commands(self) -> dict[str, str]:
        placeholder = "..." if len(self.asked) == 1 else f"[{', '.join(['...'] * len(self.asked))}]"
        return {
            "This problem again": f"p = {self.call}",
            "Check your answer": f"{self.call}.check({placeholder})",
        }

    def __repr__(self) -> str:
        commands = self._commands | {"The worked answer": f"{self.call}.solution"}
        footer = "\n".join(f"{label}: {code}" for label, code in commands.items())
        return f"Practice: {self.title}\n\n{render_text(self.question)}\n\n{footer}"

    def _repr_html_(self) -> str:
        commands = (
            f"{label}: <code>{html.escape(code)}</code>" for label, code in self._commands.items()
        )
        return (
            f"<div><p><strong>Practice: {html.escape(self.title)}</strong></p>"
            f"{render_html(self.question)}<p>{'<br>'.join(commands)}</p>"
            f"<details><summary>The worked answer</summary>{self.solution._repr_html_()}</details>"
            "</div>"
        )


def _compute_rounding_tolerance(x: float) -> float:
    """Return the largest rounding error of `x`, read with at least two significant digits."""
    decimals = len(np.format_float_positional(x, precision=6).partition(".")[2].rstrip("0"))
    min_decimals = 0 if abs(x) >= 10 else 1 if abs(x) >= 1 else 2
    return 0.5 * 10.0 ** -max(decimals, min_decimals)
