"""Read a Gymnasium environment's transition table `P`, and verify that `step` follows it."""

import collections
import copy
import math
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
import scipy
from gymnasium import wrappers
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from rlcourse.core.arrays import Vector

# Within an episode, these pass on actions, observations, rewards and termination unchanged.
TRANSPARENT_WRAPPERS = (
    gymnasium.Wrapper,
    wrappers.Autoreset,
    wrappers.HumanRendering,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.TimeLimit,
)
# Their `step` samples from P[self.s][a], and their `reset` from initial_state_distrib.
TABULAR_ENVIRONMENTS = (CliffWalkingEnv, FrozenLakeEnv, TaxiEnv)
SAMPLE_STEPS, SAMPLE_EPISODE_STEPS = 20_000, 200
SIGNIFICANCE = 1e-12  # of each comparison of a frequency with its probability

type Outcome = tuple[int, float, bool]  # next state, reward, terminated


def read_table(env: Any) -> dict[str, Any]:
    """Return the arguments of `MDP.from_outcomes` for the Gymnasium environment `env`.

    Gymnasium flags transitions, not states, as final, and its goal states do not absorb. A state is
    terminal here if episodes only ever enter it by a final transition. Any other final transition
    leads to one extra terminal state, numbered last.
    """
    owner = find_table_owner(env)
    S, A = get_space_sizes(owner)
    entries = [(s, a, *o) for s in range(S) for a in range(A) for o in owner.P[s][a] if o[0] != 0]
    s, a, p, s_next, r, is_final = map(np.array, zip(*entries, strict=True))
    is_final = is_final.astype(bool)
    start = find_start_distribution(owner)
    if start is None:
        raise ValueError(f"{env} has no initial_state_distrib, which says where episodes start.")
    require_matching_steps(owner, np.asarray(start))

    nonfinal_graph = scipy.sparse.csr_array(
        (p[~is_final], (s[~is_final], s_next[~is_final])), shape=(S, S)
    )
    distances = scipy.sparse.csgraph.dijkstra(
        nonfinal_graph, indices=np.flatnonzero(start), min_only=True
    )
    terminal = np.isin(np.arange(S), s_next[is_final]) & np.isinf(distances)
    if (ambiguous := is_final & ~terminal[s_next]).any():
        s_next[ambiguous] = S
        start, terminal = np.append(start, 0), np.append(terminal, True)
    return {
        "states": len(terminal),
        "actions": A,
        "entries": (s, a, s_next, p, r),
        "start": start,
        "terminal": terminal,
        "name": getattr(getattr(env, "spec", None), "id", type(owner).__name__),
    }


def find_table_owner(env: Any) -> Any:
    """Return the outermost layer of `env` that has a table `P`, if no layer above it interferes."""
    layers = list(_iterate_layers(env))
    owner = next((layer for layer in layers if hasattr(layer, "P")), None)
    if owner is None:
        raise ValueError(
            f"{env} has no transition table P, so it has no exact model. FrozenLake, "
            "CliffWalking and Taxi have one; for blackjack, use rl.envs.blackjack()."
        )
    for layer in layers[: layers.index(owner)]:
        if not _has_methods_of(layer, TRANSPARENT_WRAPPERS):
            raise ValueError(
                f"The wrapper {type(layer).__name__} can change rewards, observations, actions or "
                "termination, which the table P beneath it omits. Give the wrapper its own P, or "
                "pass env.unwrapped for the model without wrappers."
            )
    base = layers[-1]
    if isinstance(base, TaxiEnv) and base.fickle_passenger and base.fickle_probability > 0:
        raise ValueError(
            "With fickle_passenger=True, Taxi changes the destination by a hidden state that its "
            "table P omits. Use fickle_passenger=False."
        )
    return owner


def get_space_sizes(env: Any) -> tuple[int, int]:
    """Return the number of states and of actions."""
    for name in ("observation_space", "action_space"):
        space = getattr(env, name)
        if not hasattr(space, "n") or getattr(space, "start", 0) != 0:
            raise ValueError(f"{name} is {space}; it must be Discrete, and start at 0.")
    return int(env.observation_space.n), int(env.action_space.n)


def find_start_distribution(env: Any) -> Any:
    """Return the outermost `initial_state_distrib`, or None if there is none."""
    found = (getattr(layer, "initial_state_distrib", None) for layer in _iterate_layers(env))
    return next((start for start in found if start is not None), None)


def require_matching_steps(env: Any, start: Vector) -> None:
    """Raise ValueError if sampled episodes of a copy of `env` contradict `env.P` or `start`.

    Gymnasium's own tabular environments need no sampling, and a bare table allows none.
    """
    table = env.P
    if not isinstance(env, gymnasium.Env) or _has_methods_of(env, TABULAR_ENVIRONMENTS):
        return
    name = type(env).__name__
    try:
        start_counts, outcome_counts = _sample_steps(copy.deepcopy(env))
    except Exception as error:
        raise ValueError(
            f"{name}'s table P cannot be verified: running a copy of it raised {error!r}."
        ) from error
    for s, count in start_counts.items():
        probability = start[s] if 0 <= s < len(start) else 0.0
        if _is_implausible(count, start_counts.total(), probability):
            raise ValueError(
                f"{name} started in state {s} in {count:,} of {start_counts.total():,} episodes, "
                f"but initial_state_distrib gives that probability {probability:.3g}."
            )
    for (s, a), counts in outcome_counts.items():
        for (s_next, r, terminated), count in counts.items():
            probability = sum(
                p
                for p, listed_state, listed_reward, listed_end in table[s][a]
                if (listed_state, bool(listed_end)) == (s_next, terminated)
                and math.isclose(listed_reward, r, rel_tol=1e-6)
            )
            if _is_implausible(count, counts.total(), probability):
                raise ValueError(
                    f"In state {s}, action {a} of {name} gave state {s_next}, reward {r:g} and "
                    f"terminated={terminated} in {count:,} of {counts.total():,} steps, but "
                    f"P[{s}][{a}] gives that probability {probability:.3g}. P must describe step()."
                )


def _sample_steps(
    env: Any,
) -> tuple[collections.Counter[int], dict[tuple[int, int], collections.Counter[Outcome]]]:
    """Return how often each start, and each outcome of each (s, a), occurs under random actions."""
    start_counts = collections.Counter[int]()
    outcome_counts = collections.defaultdict[tuple[int, int], collections.Counter[Outcome]](
        collections.Counter
    )
    base, rng, step_count = env.unwrapped, np.random.default_rng(0), 0
    base.render_mode = None
    env.reset(seed=0)
    # Random actions seldom reach a distant state, so where the state can be set, episodes resume
    # from the one that has been tried least.
    can_set_state = isinstance(base, TABULAR_ENVIRONMENTS)
    visit_counts = collections.Counter[int]()
    while step_count < SAMPLE_STEPS:
        s = int(env.reset()[0])
        start_counts[s] += 1
        if can_set_state and visit_counts and s == base.s and start_counts.total() % 2:
            s = base.s = min(visit_counts, key=visit_counts.__getitem__)
        for a in rng.integers(env.action_space.n, size=SAMPLE_EPISODE_STEPS).tolist():
            s_next, r, terminated, truncated, _ = env.step(a)
            outcome_counts[s, a][int(s_next), float(r), bool(terminated)] += 1
            visit_counts[s] += 1
            s, step_count = int(s_next), step_count + 1
            if terminated or truncated:
                break
    return start_counts, outcome_counts


def _is_implausible(count: int, total: int, probability: float) -> bool:
    """Return whether `count` or more successes in `total` trials contradict `probability`."""
    return bool(scipy.special.bdtrc(count - 1, total, min(probability, 1.0)) < SIGNIFICANCE)


def _iterate_layers(env: Any) -> Iterator[Any]:
    """Yield each wrapper from the outermost inwards, and then the base environment."""
    yield env
    while isinstance(env, gymnasium.Wrapper):
        yield (env := env.env)


def _has_methods_of(env: Any, classes: tuple[Any, ...]) -> bool:
    """Return whether the `step` and `reset` of `env` are those of one of `classes`."""
    methods = [getattr(method, "__func__", None) for method in (env.step, env.reset)]
    return any(methods == [known.step, known.reset] for known in classes)
