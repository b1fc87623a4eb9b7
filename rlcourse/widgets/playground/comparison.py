"""Compare each call of the user's rule with the library's rule, and count the differences."""

from dataclasses import dataclass

import numpy as np

from rlcourse.core.arrays import Floats, Mask
from rlcourse.widgets.playground import formatting
from rlcourse.widgets.playground.board import Board

RELATIVE_TOLERANCE = 1e-6  # of an entry; float32 arithmetic needs this much
ROUNDING_TOLERANCE = 1e-12  # relative to the table's largest entry


def find_differences(actual: Floats, expected: Floats) -> Mask:
    """Return a mask of where `actual` and `expected` differ beyond rounding, or are NaN."""
    magnitudes = abs(expected)
    tolerances = RELATIVE_TOLERANCE * magnitudes + ROUNDING_TOLERANCE * magnitudes.max()
    return ~(abs(actual - expected) <= tolerances)


def describe_difference(board: Board, actual: Floats, expected: Floats) -> str:
    """Describe the largest difference of `actual` from `expected` on `board`, or return ""."""
    differences = find_differences(actual, expected)
    if not differences.any():
        return ""
    errors = np.where(differences, abs(actual - expected), 0)
    s, *action = index = np.unravel_index(errors.argmax(), errors.shape)
    entry = f"Q(s,{board.mdp.actions[int(action[0])]})" if action else "V(s)"
    actual_text, expected_text = formatting.format_distinct(actual[index], expected[index])
    return (
        f"at s = {formatting.format_cell(board.layout.cells[s])} it made {entry} {actual_text}, "
        f"and the library's rule {expected_text}"
    )


@dataclass
class Comparison:
    """Call counts for one run. A single update, such as a terminal one, can match by chance."""

    call_count: int = 0
    difference_count: int = 0
    latest_difference: str = ""

    def record_call(self, step: int, difference: str) -> None:
        """Count a call made in `step`. `difference` is "" if it agreed with the library's rule."""
        self.call_count += 1
        if difference:
            self.difference_count += 1
            self.latest_difference = f"in step {step:,}: {difference}"

    def describe_calls(self) -> list[str]:
        """Return a line that summarizes the counts, or no lines before the first call."""
        if not self.call_count:
            return []
        calls = f"{self.call_count:,} call{'s' * (self.call_count != 1)}"
        if not self.difference_count:
            return [f"Your rule did the same. It has matched the library's in {calls} so far."]
        return [
            f"Your rule differs from the library's in {self.difference_count:,} of {calls} "
            f"so far, most recently {self.latest_difference}."
        ]
