"""A significance test for the number of successes in independent trials."""

import math
from collections.abc import Sequence

FALSE_POSITIVE_RATE = 1e-8  # per comparison; an exercise makes at most a hundred
# Cases that are judged by frequencies are drawn from this seed, whatever the check's own. Some
# wrong answer always lies at the edge of what a sample detects, and must not pass on some seeds.
SAMPLING_SEED = 0


def is_implausible(observed: float, probabilities: Sequence[float]) -> bool:
    """Return whether `observed` successes are too many or too few for `probabilities`.

    By Bernstein's inequality, a correct answer fails with probability below FALSE_POSITIVE_RATE.
    """
    variance = sum(p * (1 - p) for p in probabilities)
    log_term = math.log(2 / FALSE_POSITIVE_RATE)
    margin = (
        log_term / 3 + math.sqrt((log_term / 3) ** 2 + 2 * log_term * variance)
        if variance
        else 1e-9
    )
    return abs(observed - sum(probabilities)) > margin
