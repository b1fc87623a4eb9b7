"""A five-state corridor MDP, and the rule calls that its episodes generate."""

import inspect
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rlcourse.checks.exercise import Exercise
from rlcourse.core.arrays import Floats
from rlcourse.core.models.episodes import Episode, rollout
from rlcourse.envs.gridworld import gridworld
from rlcourse.mc.rules import discounted_returns

STATE_COUNT, TERMINAL_STATE, ACTIONS = 5, 4, ("left", "right")
SETTINGS = {"alpha": 0.5, "gamma": 0.9, "lam": 0.8}
POLICY = np.tile([0.25, 0.75], (STATE_COUNT, 1))
MAX_EPISODE_LENGTH, WINDOW_LENGTH, EPISODE_COUNT = 9, 2, 4

CORRIDOR = gridworld(
    "S...G",
    moves={"left": (0, -1), "right": (0, 1)},
    step_reward=np.array([[-2.0, 1, -1, 2, 5]]),
)


class Call(NamedTuple):
    description: str
    arguments: dict[str, Any]  # all but the tables; a rule takes those that it has parameters for
    s: int | None = None
    is_pull: bool = False


def get_parameter_names(exercise: Exercise) -> list[str]:
    """Return the parameter names of `exercise.reference`."""
    return list(inspect.signature(exercise.reference).parameters)


def create_initial_tables(names: list[str], rng: np.random.Generator) -> dict[str, Floats]:
    """Return initial tables for the parameters `names`, with estimates drawn from `rng`.

    The terminal state's estimate is random too, which exposes a rule that assumes it is 0.
    """
    shapes = {"V": (STATE_COUNT,), "H": (len(ACTIONS),), "estimate": ()}
    shape = shapes.get(names[0], (STATE_COUNT, len(ACTIONS)))
    estimates = [name for name in names if name in ("V", "Q", "Q1", "Q2", "H", "estimate")]
    tables = {name: np.array(rng.integers(-3, 7, shape), float) for name in estimates}
    return tables | {name: np.zeros(shape) for name in names if name in ("e", "N", "C")}


def generate_calls(names: list[str], rng: np.random.Generator) -> Iterator[Call]:
    """Return the calls of a rule with the parameters `names`, from episodes seeded by `rng`.

    A per-step or n-step rule gets one episode, and a per-episode rule gets EPISODE_COUNT.
    """
    episodes = (rollout(CORRIDOR, POLICY, seed=int(rng.integers(2**32))) for _ in itertools.count())
    short_episodes = (episode for episode in episodes if len(episode) <= MAX_EPISODE_LENGTH)
    if "states" not in names:
        return _generate_step_calls(next(short_episodes), is_pull=not {"s_next", "G"} & set(names))
    if "done" in names:
        return _generate_window_calls(next(short_episodes))
    return map(_build_episode_call, itertools.islice(short_episodes, EPISODE_COUNT))


def _generate_step_calls(episode: Episode, is_pull: bool) -> Iterator[Call]:
    states, actions = episode.states.tolist(), [*episode.actions.tolist(), 0]
    returns = discounted_returns(episode.rewards, SETTINGS["gamma"]).tolist()
    for t, (r, G) in enumerate(zip(episode.rewards.tolist(), returns, strict=True)):
        s, a, s_next, done = states[t], actions[t], states[t + 1], t + 1 == len(episode)
        description = (
            f"From state {s} the agent goes {ACTIONS[a]} to state {s_next}, and gets {r:g}."
        )
        description += " The episode ends." * done
        arguments = {
            "s": s,
            "a": a,
            "r": r,
            "s_next": s_next,
            "a_next": actions[t + 1],
            "done": done,
        }
        arguments |= {
            "G": G,
            "probs_next": POLICY[s_next],
            "reward": r,
            "k": t + 1,
            "baseline": 0.5,
        }
        yield Call(f"Pull {t + 1} pays {r:g}." if is_pull else description, arguments, s, is_pull)


def _generate_window_calls(episode: Episode) -> Iterator[Call]:
    actions = np.append(episode.actions, 0)
    for t in range(len(episode)):
        end = min(t + WINDOW_LENGTH, len(episode))
        arguments = {"states": episode.states[t : end + 1], "actions": actions[t : end + 1]}
        arguments |= {"rewards": episode.rewards[t:end]}
        description = f"The window passes through states {_format_route(arguments['states'])}."
        done = end == len(episode)
        yield Call(
            description + " The episode ends." * done,
            arguments | {"done": done},
            int(episode.states[t]),
        )


def _build_episode_call(episode: Episode) -> Call:
    arguments = {
        "states": episode.states[:-1],
        "actions": episode.actions,
        "rewards": episode.rewards,
    }
    description = f"An episode passes through states {_format_route(episode.states)}."
    return Call(description, arguments | {"behaviour": POLICY})


def _format_route(states: Any) -> str:
    return " → ".join(map(str, states))
