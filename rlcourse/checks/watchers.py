"""Arguments that detect an infinite loop in an answer, and make it terminate.

The argument's `log` then shows the cause. The timeout still stops a loop that uses neither.
"""

import collections
import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from rlcourse.core.arrays import Indices, Mask, Vector


class Tolerance(np.float64):
    """θ, which compares as greater than any Δ once the Δs stall or diverge."""

    MAX_REPEAT_COUNT = 40  # of one value; a Δ that converges changes much sooner
    DIVERGENCE_THRESHOLD = 1e9

    def __init__(self, theta: float) -> None:
        self.log: dict[str, Any] = {"comparisons": 0, "last": None, "endless": False}
        self._theta = float(theta)
        self._repeat_counts: collections.defaultdict[str, int] = collections.defaultdict(int)

    def _is_above(self, change: Any, or_equals: bool) -> Any:
        theta, log = self._theta, self.log
        if isinstance(change, (float, numbers.Real)) and not log["endless"]:
            log["last"] = delta = float(change)
            log["comparisons"] += delta != math.inf  # that is how a while loop starts
            if not delta < theta:
                self._repeat_counts[key := f"{delta:.3e}"] += 1
                has_diverged = (
                    self.DIVERGENCE_THRESHOLD < delta < math.inf and log["comparisons"] > 1
                )
                log["endless"] = has_diverged or self._repeat_counts[key] > self.MAX_REPEAT_COUNT
        is_above = theta >= change if or_equals else theta > change
        return is_above | np.True_ if log["endless"] else np.bool_(is_above)

    # A subclass's reflected operator has priority, so these handle `delta < theta` and the like.
    def __gt__(self, change: Any) -> Any:
        return self._is_above(change, or_equals=False)

    def __ge__(self, change: Any) -> Any:
        return self._is_above(change, or_equals=True)

    def __lt__(self, change: Any) -> Any:
        return ~self._is_above(change, or_equals=True)

    def __le__(self, change: Any) -> Any:
        return ~self._is_above(change, or_equals=False)


class EndlessLoop(Exception):
    """Raised in an answer that keeps calling an Evaluator after its values became constant."""


class Evaluator:
    """The argument `evaluate(policy)`. Its `log` lists the policies that it received.

    After its call limit it repeats one table of values, perturbed so that no two states tie. An
    answer that was cycling between policies then finds its policy stable.
    """

    MAX_CALLS = 40  # policy iteration needs at most 12 on any case, and may call 3 times per round

    def __init__(self, solve: Callable[[Indices], Vector], legal: Mask) -> None:
        self._solve, (self._state_count, self._action_count) = solve, legal.shape
        self._values: Vector = np.full(self._state_count, np.nan)
        self.log: list[list[int]] = []

    def __call__(self, policy: Any) -> Vector:
        actions = np.asarray(policy)
        if actions.shape != (self._state_count,) or not all(map(self._is_action, actions.tolist())):
            raise ValueError(
                f"evaluate needs an action from 0 to {self._action_count - 1} for each of the "
                f"{self._state_count} states; it got {actions.tolist()}"
            )
        self.log.append(actions.astype(int).tolist())
        if len(self.log) > self.MAX_CALLS + 5:
            raise EndlessLoop(
                f"{len(self.log)} evaluations, and no end. Stop exactly when an improvement "
                "changes no action: is the test the right way round, and is any flag set afresh "
                "in each round? Otherwise go on from the improved policy, and let ties keep the "
                "current action."
            )
        V = self._solve(np.array(self.log[: self.MAX_CALLS][-1]))
        # Equally good policies get the very same values, or rounding errors would decide whether
        # a plain argmax stops.
        if not abs(V - self._values).max() <= 1e-11:
            self._values = V
        return self._values + 1e-3 * np.arange(self._state_count) * (len(self.log) > self.MAX_CALLS)

    def _is_action(self, entry: object) -> bool:
        return entry in range(self._action_count)
