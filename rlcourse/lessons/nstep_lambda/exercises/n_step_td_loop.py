"""Lesson 6: n-step TD as a whole loop, over recorded episodes."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from rlcourse.checks.builders import Formula, override_arguments
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Mistake
from rlcourse.core.arrays import Indices, Vector
from rlcourse.lessons.nstep_lambda.exercises.episodes import (
    TIME_ORDER_ADVICE,
    UNPACK_HINT,
    build_loop_exercise,
    build_loop_mistakes,
)
from rlcourse.nstep import n_step_return, n_step_td_loop


def _build_loop(
    time_steps: Callable[[Indices, int, int], Iterable[int]] = lambda states, T, n: range(T),
    index: Callable[[Indices, int], Any] = lambda states, t: states[t],
    table: Callable[[Vector], Vector] = lambda V: V,
    error: Callable[[float, float], float] = lambda target, old: target - old,
) -> Formula:
    """Build n-step TD over `time_steps`. Targets read `table(V)`, evaluated once per episode."""

    def run_loop(c: Case) -> None:
        for states, rewards in c.episodes:
            source = table(c.V)
            for t in time_steps(states, len(rewards), c.n):
                target = n_step_return(rewards, states, source, t, c.n, c.gamma)
                c.V[index(states, t)] += c.alpha * error(target, c.V[index(states, t)])

    return run_loop


_LAST_STEPS_ADVICE = "Every step gets an update. Near the end, its window is simply shorter than n."

_MISTAKES = [
    Mistake(
        "never makes the last n − 1 updates of an episode",
        _LAST_STEPS_ADVICE,
        _build_loop(lambda states, T, n: range(T - n + 1)),
    ),
    Mistake(
        "never makes the last n updates of an episode",
        _LAST_STEPS_ADVICE,
        _build_loop(lambda states, T, n: range(T - n)),
    ),
    Mistake(
        "skips the last step of an episode",
        "There is one update per reward.",
        _build_loop(lambda states, T, n: range(T - 1)),
    ),
    Mistake(
        "skips the first step of an episode",
        "Time begins at 0.",
        _build_loop(lambda states, T, n: range(1, T)),
    ),
    Mistake(
        "updates the terminal state too",
        "There is one update per reward, and states is one entry longer than rewards.",
        _build_loop(lambda states, T, n: range(T + 1)),
    ),
    Mistake(
        "updates only every n-th step",
        "The windows overlap: one opens at every step.",
        _build_loop(lambda states, T, n: range(0, T, n)),
    ),
    Mistake(
        "updates only the first visit to each state",
        "Every visit gets an update.",
        _build_loop(lambda states, T, n: [t for t in range(T) if states[t] not in states[:t]]),
    ),
    Mistake(
        "goes through each episode backwards",
        TIME_ORDER_ADVICE,
        _build_loop(lambda states, T, n: reversed(range(T))),
    ),
    Mistake(
        "takes its targets from V as it was when the episode began",
        "Work out each target just before its update, from V as it is then.",
        _build_loop(table=np.copy),
    ),
    Mistake(
        "looks V up by time instead of by state",
        "V has an entry per state. Ask states where the agent was at that time.",
        _build_loop(index=lambda states, t: t),
    ),
    Mistake(
        "updates the state after the one that the window opens in",
        "The n-step return from time t is the target for s_t itself.",
        _build_loop(index=lambda states, t: states[t + 1]),
    ),
    Mistake(
        "does not subtract the old estimate",
        "The step is α times the error: how far the target is from the present estimate.",
        _build_loop(error=lambda target, old: target),
    ),
    Mistake(
        "has the error the wrong way round",
        "A target above the estimate must raise it.",
        _build_loop(error=lambda target, old: old - target),
    ),
    Mistake(
        "jumps all the way to the target",
        "Move only the fraction α of the way.",
        override_arguments(_build_loop(), alpha=lambda _: 1.0),
    ),
    Mistake(
        "looks one step ahead, whatever n is",
        "Pass n on to the n-step return.",
        override_arguments(_build_loop(), n=lambda _: 1),
    ),
    *build_loop_mistakes(_build_loop()),
]


EXERCISES = (
    build_loop_exercise(
        n_step_td_loop,
        _MISTAKES,
        "The episodes are recorded, so nothing has to wait. Count the steps that get an "
        "update, rather than the moments at which the agent would make them.",
        "For each t from 0 to T − 1, find the n-step return from the present V, and move "
        "V(s_t) the fraction α of the way to it.",
        f"{UNPACK_HINT} `len(rewards)` is T, and `states[t]` is the entry of V to change.",
    ),
)
