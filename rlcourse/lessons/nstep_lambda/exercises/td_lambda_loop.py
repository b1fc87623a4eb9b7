"""Lesson 6: TD(λ) as a whole loop, over recorded episodes."""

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
from rlcourse.traces import replacing_td_lambda_update, td_lambda_loop, td_lambda_update


def _build_loop(
    should_reset: Callable[[int], bool] = lambda t: t == 0,
    initial_trace: float = 0.0,
    time_steps: Callable[[int], Iterable[int]] = range,
    done: Callable[[Case, Indices, Vector, int], bool] = lambda c, s, r, t: t == len(r) - 1,
    source_state: Callable[[Indices, int], Any] = lambda states, t: states[t],
    rule: Callable[..., None] = td_lambda_update,
) -> Formula:
    """Build TD(λ) over `time_steps`. Traces are set to `initial_trace` when `should_reset`."""

    def run_loop(c: Case) -> None:
        e = np.zeros(len(c.V))
        for states, rewards in c.episodes:
            for i, t in enumerate(time_steps(len(rewards))):
                if should_reset(i):
                    e[:] = initial_trace
                step = (
                    source_state(states, t),
                    rewards[t],
                    states[t + 1],
                    done(c, states, rewards, t),
                )
                rule(c.V, e, *step, c.alpha, c.gamma, c.lam)

    return run_loop


_DONE_ADVICE = "done is True on the last step of an episode only."
_MISTAKES = [
    Mistake(
        "does not clear the traces between episodes",
        "The states of one episode did nothing to bring about the rewards of the next.",
        _build_loop(should_reset=lambda t: False),
    ),
    Mistake(
        "keeps no traces from one step to the next",
        "Make the traces once per episode, and hand the same array to every step of it.",
        _build_loop(should_reset=lambda t: True),
    ),
    Mistake(
        "starts the traces at 1",
        "No state is eligible before it has been visited.",
        _build_loop(initial_trace=1.0),
    ),
    Mistake(
        "bootstraps from the terminal state",
        "done must be True on the last step, whose index is one less than the number of rewards.",
        _build_loop(done=lambda c, s, r, t: False),
    ),
    Mistake(
        "takes every step for the last", _DONE_ADVICE, _build_loop(done=lambda c, s, r, t: True)
    ),
    Mistake(
        "has the test of done the wrong way round",
        _DONE_ADVICE,
        _build_loop(done=lambda c, s, r, t: t < len(r) - 1),
    ),
    Mistake(
        "takes the highest-numbered state for the terminal one",
        "Any state may be the terminal one. done is True on the last step of an episode.",
        _build_loop(done=lambda c, s, r, t: s[t + 1] == len(c.V) - 1),
    ),
    Mistake(
        "takes any reward for the end of the episode",
        "Rewards may come at any step, or at none. done is True on the last step only.",
        _build_loop(done=lambda c, s, r, t: r[t] != 0),
    ),
    Mistake(
        "skips the last step of an episode",
        "There is one update per reward.",
        _build_loop(time_steps=lambda T: range(T - 1)),
    ),
    Mistake(
        "goes through each episode backwards",
        TIME_ORDER_ADVICE,
        _build_loop(time_steps=lambda T: range(T)[::-1]),
    ),
    Mistake(
        "never moves s on",
        "Step t leads from states[t] to the state after it.",
        _build_loop(source_state=lambda states, t: states[0]),
    ),
    Mistake(
        "uses replacing traces",
        "Here a trace gains 1 at each visit, on top of what it had.",
        _build_loop(rule=replacing_td_lambda_update),
    ),
    Mistake(
        "swaps gamma and lam",
        "The traces fade by their product, but only γ is in the TD error. Check the order.",
        override_arguments(_build_loop(), gamma=lambda c: c.lam, lam=lambda c: c.gamma),
    ),
    *build_loop_mistakes(_build_loop()),
]


EXERCISES = (
    build_loop_exercise(
        td_lambda_loop,
        _MISTAKES,
        "The rule does the learning. The loop owns the traces, and tells the rule when a "
        "step is the last.",
        "Each episode begins with e = 0. Step t goes from s_t to s_{t+1} with reward "
        "r_{t+1}, and is done if t = T − 1.",
        f"{UNPACK_HINT} `np.zeros(len(V))` makes a trace for each state.",
    ),
)
