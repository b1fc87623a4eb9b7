"""Lesson 5: the whole Sarsa loop."""

import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from rlcourse.checks.cases import Case, draw_rng_argument
from rlcourse.checks.exercise import Mistake
from rlcourse.checks.frequencies import SAMPLING_SEED
from rlcourse.checks.loops import LoopExercise, Replay, Step, draw_env_argument, draw_random_mdp
from rlcourse.core.arrays import Table
from rlcourse.core.models.mdp import MDP
from rlcourse.td.loop import sarsa_loop

Updates = list[tuple[int, int, float]]


def _draw_case(
    rng: np.random.Generator,
    mdp: MDP,
    episodes: int,
    epsilon: float,
    max_steps: int,
    Q: Table | None = None,
) -> Case:
    S, A = mdp.legal.shape
    is_small = S == 3
    if Q is None:
        Q = rng.permutation(S * A).reshape(S, A) - 2.0 if is_small else rng.normal(0, 3, (S, A))
    return Case(
        env=draw_env_argument(rng, mdp, max_steps),
        Q=Q,
        episodes=episodes,
        alpha=0.5 if is_small else rng.uniform(0.1, 0.9),
        epsilon=epsilon,
        gamma=0.9 if is_small else rng.uniform(0.5, 1),
        rng=draw_rng_argument(rng),
    )


def _generate_cases(rng: np.random.Generator) -> Iterator[Case]:
    draw_case = functools.partial(_draw_case, rng)
    for termination_prob, max_steps in [
        (1, 5),
        (0, 1),
        (0, 2),
        (0.5, 3),
    ] * 3:  # small enough to compute by hand
        yield draw_case(draw_random_mdp(rng, 3, 2, termination_prob), 1, 0.3, max_steps)
    for epsilon in [0.0, 0.3, 1.0] * 2:  # states are revisited
        yield draw_case(draw_random_mdp(rng, 5, 3, 0.3), 3, epsilon, 4)
    yield from _draw_sampling_cases(SAMPLING_SEED)


@functools.cache
def _draw_sampling_cases(seed: int) -> list[Case]:
    """Draw cases with enough action choices to measure the exploration rate."""
    rng = np.random.default_rng(seed)
    draw_case = functools.partial(_draw_case, rng)
    continuing_task, episodic_task = (
        draw_random_mdp(rng, 500, 3, 0),
        draw_random_mdp(rng, 300, 3, 0.15),
    )
    partial_ties = rng.permuted(np.tile([1.0, 1.0, -2.0], (500, 1)), axis=1)
    return [
        draw_case(draw_random_mdp(rng, 400, 3, 0.02), 4, 0.0, 60),
        draw_case(continuing_task, 20, 0.0, 1),
        draw_case(draw_random_mdp(rng, 1000, 3, 0.05), 25, 0.0, 12, np.zeros((1000, 3))),
        draw_case(continuing_task, 1, 0.0, 130, partial_ties),
        draw_case(continuing_task, 2, 0.3, 350),
        # Few steps each, so that a later update seldom hides an earlier one.
        *(draw_case(episodic_task, 25, 1.0, 2) for _ in range(10)),
        # Many episodes show a decay of ε, and many actions make a greedy choice detectable.
        draw_case(draw_random_mdp(rng, 40, 10, 1), 500, 1.0, 1),
    ]


def _build_replay(next_values: Callable[[Table, Step], Iterable[float]]) -> Replay:
    """Build a replay that may bootstrap from any of `next_values`, or from 0 at termination."""

    def replay(c: Case, Q: Table, step: Step) -> Updates:
        values = [0.0] if step.terminated else next_values(Q, step)
        return [(step.s, step.a, step.r + c.gamma * value) for value in values]

    return replay


def _get_next_action_values(Q: Table, step: Step) -> Iterable[float]:
    """Return Q(s′, a′). After truncation a′ is not observed, so return the whole row."""
    return Q[step.s_next] if step.a_next is None else [Q[step.s_next, step.a_next]]


_replay_sarsa = _build_replay(_get_next_action_values)


def _skip_updates(is_skipped: Callable[[Step], bool]) -> Replay:
    return lambda c, Q, step: (
        [(step.s, step.a, Q[step.s, step.a])] if is_skipped(step) else _replay_sarsa(c, Q, step)
    )


def _describe_case(c: Case) -> str:
    shown = {name: value for name, value in c.arguments.items() if name != "Q" or len(value) <= 5}
    return str(Case(**shown))


EXERCISES = (
    LoopExercise(
        reference=sarsa_loop,
        cases=_generate_cases,
        changes=("Q",),
        describe=_describe_case,
        replay=_replay_sarsa,
        is_sampling_case=lambda c: len(c.Q) > 5,
        mistakes=[
            Mistake(
                "takes a time limit for the end of the task",
                "truncated ends the loop, but the future still had value: only terminated is done.",
                _build_replay(
                    lambda Q, step: (
                        [0.0] if step.a_next is None else _get_next_action_values(Q, step)
                    )
                ),
            ),
            Mistake(
                "bootstraps from the terminal state",
                "When step() returns terminated, the target is just r.",
                lambda c, Q, step: _replay_sarsa(c, Q, step._replace(terminated=False)),
            ),
            Mistake(
                "skips the update on the last step of an episode",
                "Update first, and only then leave the loop.",
                _skip_updates(lambda step: step.a_next is None),
            ),
            Mistake(
                "skips the update when an episode terminates",
                "The last reward counts too: update first, and only then leave the loop.",
                _skip_updates(lambda step: step.terminated),
            ),
            Mistake(
                "skips the update when time runs out",
                "That step is as real as any other: update first, and only then leave the loop.",
                _skip_updates(lambda step: step.a_next is None and not step.terminated),
            ),
            Mistake(
                "never moves s on",
                "At the end of each step, s_next becomes the present state.",
                lambda c, Q, step: _replay_sarsa(c, Q, step._replace(s=step.s_first)),
            ),
            Mistake(
                "does not discount",
                "Pass gamma on to the update.",
                lambda c, Q, step: _replay_sarsa(Case(gamma=1.0), Q, step),
            ),
            Mistake(
                "bootstraps from the best next action, as Q-learning does",
                "Sarsa uses the action that it goes on to take, even an exploratory one.",
                _build_replay(lambda Q, step: [Q[step.s_next].max()]),
            ),
            Mistake(
                "uses the action just taken in the target",
                "Choose a_next in s_next before the update, and bootstrap from that.",
                _build_replay(lambda Q, step: [Q[step.s_next, step.a]]),
            ),
            Mistake(
                "bootstraps from one action and then takes another",
                "Choose a_next once, use it in the update, and carry it over as the next step's a.",
                _build_replay(lambda Q, step: Q[step.s_next]),
            ),
        ],
        hints=(
            "Sarsa is always one action ahead: it chooses the first before the inner loop begins, "
            "and each later one before the update that uses it.",
            "Each pass takes a, chooses a′ in s′, updates with done = terminated, moves s and a "
            "on, and stops if the episode terminated or was truncated.",
            "`s, _ = env.reset()` and `s_next, r, terminated, truncated, _ = env.step(a)`. "
            "`epsilon_greedy_action` wants one row of the table: `Q[s]`.",
        ),
    ),
)
