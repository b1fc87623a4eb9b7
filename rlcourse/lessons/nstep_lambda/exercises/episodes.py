"""Random episodes for the cases of lesson 6, and the code that its two loop exercises share."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from rlcourse.checks.builders import Formula, override_arguments, restrict_cases
from rlcourse.checks.cases import Case, format_value
from rlcourse.checks.exercise import Exercise, Mistake
from rlcourse.core.arrays import Floats, Indices, Vector

TIME_ORDER_ADVICE = "Go through each episode in order of time, as the agent did."
UNPACK_HINT = "`for states, rewards in episodes:` unpacks each pair."
SMALL_VALUES = [-8.0, -6, -4, -2, 2, 4, 6, 8, 10, 12, 16, 20]  # distinct, and none of them 0


def draw_table(rng: np.random.Generator, is_small: bool, *shape: int) -> Floats:
    """Draw from `rng` a table of `shape` with no zero entry, in integers if `is_small`."""
    return rng.choice(SMALL_VALUES, shape, replace=False) if is_small else rng.normal(0, 5, shape)


def draw_episode(
    rng: np.random.Generator, is_small: bool, S: int, T: int, end: int | None = None
) -> tuple[Indices, Vector]:
    """Draw from `rng` the states and rewards of `T` steps among `S` states.

    `end` is the terminal state, random by default. States repeat unless `is_small`.
    """
    end = int(rng.integers(S)) if end is None else end
    visited = rng.permutation(np.delete(np.arange(S), end))[:4]
    states = np.append(rng.choice(visited, T, replace=not is_small), end)
    small_rewards = np.array([-2.0, 1.0, 2.0, 3.0, 4.0])
    rewards = rng.choice(small_rewards, T, replace=False) if is_small else rng.normal(0, 3, T)
    rewards[4::3] = 0  # a long episode has steps with reward 0
    return states, rewards


def _generate_loop_cases(rng: np.random.Generator) -> Iterator[Case]:
    def draw_case(is_small: bool, lengths: list[int], n: int, lam: float) -> Case:
        S = 5 if is_small else max(lengths) + 2  # so that V[t], a common mistake, raises no error
        end = int(rng.integers(S))
        episodes = tuple(draw_episode(rng, is_small, S, T, end) for T in lengths)
        values = {"V": draw_table(rng, is_small, S), "episodes": episodes, "n": n, "lam": lam}
        values["alpha"] = 0.25 if is_small else rng.uniform(0.05, 0.4)
        values["gamma"] = 0.5 if is_small else rng.uniform(0.6, 0.99)
        situation = "on a single episode" if len(lengths) == 1 else "on several episodes"
        return Case(situation, **values)

    for lengths, n in [([1], 1), ([2], 1), ([2], 2), ([3], 2), ([1, 1], 1), ([2, 2], 3)]:
        yield draw_case(True, lengths, n, 0.8)
    for lengths in ([9], [5, 7], [8, 1, 6]):
        for n, lam in [(1, 0.0), (2, 0.4), (3, 0.9), (20, 1.0)]:
            yield draw_case(False, lengths, n, lam)


def _describe_loop_case(c: Case) -> str:
    lines = [str(Case(**{k: v for k, v in c.arguments.items() if k != "episodes"}))]
    lines += [
        f"episode {i}: states = {format_value(states)}, rewards = {format_value(rewards)}"
        for i, (states, rewards) in enumerate(c.episodes, 1)
    ]
    return "\n".join(lines)


def build_loop_mistakes(loop: Formula) -> list[Mistake]:
    """Return the mistakes of any loop over recorded episodes, given the correct `loop`."""

    def zero_entries(index: Formula) -> Formula:
        def run_loop(c: Case) -> None:
            c.V[index(c)] = 0
            loop(c)

        return run_loop

    return [
        Mistake(
            "starts from a table of zeros",
            "Carry on from the values that V holds.",
            zero_entries(lambda c: slice(None)),
        ),
        Mistake(
            "writes 0 into V for the terminal state",
            "Leave that entry as it is. A target that reaches the end does not read it.",
            zero_entries(lambda c: c.episodes[0][0][-1]),
        ),
        Mistake(
            "stops after the first episode",
            "Look for a return or a break inside the loop over episodes.",
            override_arguments(loop, episodes=lambda c: c.episodes[:1]),
        ),
        Mistake(
            "learns from the last episode only",
            "Check the indentation: the loop over steps belongs inside the loop over episodes.",
            override_arguments(loop, episodes=lambda c: c.episodes[-1:]),
        ),
        Mistake(
            "does not discount", "Pass gamma on.", override_arguments(loop, gamma=lambda _: 1.0)
        ),
        Mistake(
            "swaps alpha and gamma",
            "α is the step size and γ the discount. Check the order of the arguments.",
            override_arguments(loop, alpha=lambda c: c.gamma, gamma=lambda c: c.alpha),
        ),
    ]


def build_loop_exercise(
    reference: Callable[..., None], mistakes: Sequence[Mistake], *hints: str
) -> Exercise:
    """Return the exercise for the loop `reference`, with its `mistakes` and `hints`."""
    return Exercise(
        reference=reference,
        cases=restrict_cases(reference, _generate_loop_cases),
        changes=("V",),
        describe=_describe_loop_case,
        mistakes=mistakes,
        hints=hints,
    )
