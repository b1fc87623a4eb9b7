"""Batch updating: after each episode, learn from all episodes so far until nothing changes."""

from collections.abc import Hashable, Sequence
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from rlcourse.core.arguments import validate_fraction
from rlcourse.core.arrays import Floats, Table, Vector
from rlcourse.core.models.mdp import MDP
from rlcourse.core.models.policies import as_table
from rlcourse.core.models.sampling import (
    EnvState,
    as_unsigned_index,
    sample_episode,
    sample_start_state,
)
from rlcourse.core.training.episodes import EpisodeSettings, LearnerParameters, Update
from rlcourse.core.training.results import Prediction
from rlcourse.core.training.tabular import Learner, Options, train_prediction
from rlcourse.dp.evaluation import evaluate
from rlcourse.mc.rules import discounted_returns
from rlcourse.td.rules import constant_alpha_mc_update, td0_update

MAX_STATE_COUNT = 1000  # batch TD keeps a count for each pair of states


def batch_mc(
    mdp: MDP,
    policy: ArrayLike | None = None,
    *,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Prediction:
    """Batch Monte Carlo: each state's mean return, the fixed point of constant-α MC on a batch.

    Return a `Prediction` of V for `policy` (default: uniformly random) on `mdp`. `update` replaces
    `constant_alpha_mc_update`, and `options` are the shared `Options`.
    """
    learner = Learner("Batch MC", run_batch_mc_episode, constant_alpha_mc_update, zero_tables=1)
    return train_prediction(
        learner, mdp, update, parameters=LearnerParameters(pi=as_table(mdp, policy)), **options
    )


def run_batch_mc_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    V, visits = tables[0], tables[1]
    T = sample_episode(env, settings.parameters.pi, sample_start_state(env))
    G = float(V[env.states[T]])  # 0, unless the episode was truncated
    for t in range(T - 1, -1, -1):
        s, G = int(env.states[t]), float(env.rewards[t]) + env.gamma * G
        visits[s] += 1
        update(V, s, G, 1 / float(visits[s]))
    return T


def batch_td(
    mdp: MDP,
    policy: ArrayLike | None = None,
    *,
    update: Update | None = None,
    **options: Unpack[Options],
) -> Prediction:
    """Batch TD(0): the exact values of the maximum-likelihood model of the episodes so far.

    Return a `Prediction` of V for `policy` (default: uniformly random) on `mdp`. `mdp` may have up
    to 1,000 states. `update` replaces `td0_update`, and `options` are the shared `Options`.
    """
    pi = as_table(mdp, policy)
    if mdp.n_states > MAX_STATE_COUNT:
        raise ValueError(
            f"mdp has {mdp.n_states:,} states; batch TD takes up to {MAX_STATE_COUNT:,}."
        )
    learner = Learner(
        "Batch TD", run_batch_td_episode, td0_update, zero_tables=1 + 3 * mdp.n_states
    )
    return train_prediction(learner, mdp, update, parameters=LearnerParameters(pi=pi), **options)


def run_batch_td_episode(
    env: EnvState, tables: Floats, update: Update, settings: EpisodeSettings
) -> int:
    """Move V to the fixed point at which the updates over the whole batch sum to zero.

    Replaying the batch converges slowly. Each update is linear in V, so we measure its slopes
    and solve the linear system.
    """
    V, total, S = tables[0], tables[1], tables.shape[1]
    pair_tables = tables[2:]  # three tables of [s, s_next]
    counts, rewards, slopes = pair_tables[:S], pair_tables[S : 2 * S], pair_tables[2 * S :]
    T = sample_episode(env, settings.parameters.pi, sample_start_state(env))
    for t in range(T):
        s, s_next = int(env.states[t]), int(env.states[t + 1])
        counts[s, s_next] += 1
        rewards[s, s_next] += (env.rewards[t] - rewards[s, s_next]) / counts[s, s_next]
    for s in range(S):
        total[s] = _sum_updates(env, V, update, s, counts[s], rewards[s], slopes[s])
    _solve_in_place(slopes, total)
    for s in range(S):
        V[s] -= total[s]
    return T


def _sum_updates(
    env: EnvState,
    V: Vector,
    update: Update,
    s: int,
    counts: Vector,
    rewards: Vector,
    slopes: Vector,
) -> float:
    """Return the summed update of the steps from `s`. Write its slope in each V(x) to `slopes`."""
    total, diagonal_slope = 0.0, -1e-12  # keeps undetermined values unchanged
    for s_next in range(len(V)):
        n, slopes[s_next] = counts[s_next], 0
        if n > 0:
            step = s, float(rewards[s_next]), s_next, bool(env.terminal[s_next]), env.gamma
            change = _measure_update(V, update, s, 0.0, *step)
            total += n * change
            diagonal_slope += n * (_measure_update(V, update, s, 1.0, *step) - change)
            slopes[s_next] = n * (_measure_update(V, update, s_next, 1.0, *step) - change)
    slopes[s] = diagonal_slope
    return total


def _solve_in_place(A: Table, b: Vector) -> None:
    """b ← A⁻¹ b by Gaussian elimination, which overwrites A. Diagonal dominance avoids pivoting.

    `np.linalg.solve` would take seconds to compile, and could not skip the many zeros.
    """
    for k in range(len(b)):
        if A[k, k] == 0:  # this unknown is undetermined, so make it 0
            A[k, k] = np.inf
        for i in range(k + 1, len(b)):
            if A[i, k]:
                factor = A[i, k] / A[k, k]
                b[i] -= factor * b[k]
                for j in range(k + 1, len(b)):
                    A[i, as_unsigned_index(j)] -= factor * A[k, as_unsigned_index(j)]
    for k in range(len(b) - 1, -1, -1):
        for j in range(k + 1, len(b)):
            b[k] -= A[k, j] * b[j]
        b[k] /= A[k, k]


def _measure_update(
    V: Vector,
    update: Update,
    x: int,
    perturbation: float,
    s: int,
    r: float,
    s_next: int,
    done: bool,
    gamma: float,
) -> float:
    """Return what `update` adds to V(s), with α = 1, if V(x) is higher by `perturbation`."""
    original_x, original_s = V[x], V[s]
    V[x] += perturbation
    before = V[s]
    update(V, s, r, s_next, done, 1.0, gamma)
    change = V[s] - before
    V[x], V[s] = original_x, original_s
    return change


Experience = Sequence[Sequence[tuple[Hashable, float]]]  # episodes of (state, the reward after it)


def fit_mc(episodes: Experience, gamma: float = 1.0) -> dict[Hashable, float]:
    """Return batch MC's value for each state, with discount `gamma` (1).

    Each of `episodes` is a list of (state, next reward).
    """
    returns: dict[Hashable, list[float]] = {}
    for episode in episodes:
        episode_returns = discounted_returns(
            np.array([r for _, r in episode]), validate_fraction("gamma", gamma)
        )
        for (s, _), G in zip(episode, episode_returns, strict=True):
            returns.setdefault(s, []).append(G)
    return {s: float(np.mean(samples)) for s, samples in returns.items()}


def fit_td(episodes: Experience, gamma: float = 1.0) -> dict[Hashable, float]:
    """Return batch TD's value for each state. `episodes` and `gamma` are as in `fit_mc`."""
    end = object()
    steps: dict[Hashable, list[tuple[Hashable, float]]] = {}
    for episode in episodes:
        for (s, r), (s_next, _) in zip(episode, [*episode[1:], (end, 0)], strict=False):
            steps.setdefault(s, []).append((s_next, r))
    model = MDP.from_function(
        lambda s, _: [(1 / len(steps[s]), s_next, r) for s_next, r in steps[s]],
        ["step"],
        states=[*steps, end],
        terminal=[end],
        gamma=gamma,
    )
    return dict(zip(steps, evaluate(model).V.tolist(), strict=False))
