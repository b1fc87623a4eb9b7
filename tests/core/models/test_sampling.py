"""Sampling never returns an impossible outcome, and is the same through both adapters."""

from types import SimpleNamespace

import numpy as np
import pytest

import rlcourse as rl
from rlcourse.core.models.sampling import create_env_state, sample_index, sample_transition


@pytest.mark.parametrize(("u", "expected"), [(0.0, 1), (0.5, 3), (1 - 1e-12, 3)])
def test_zero_probabilities_are_skipped_when_the_sum_is_below_one(u, expected):
    probs = np.array([0, 0.5, 0, 0.5 - 1e-9, 0, 0])
    assert sample_index(probs, 0, 6, SimpleNamespace(random=lambda: u)) == expected


def test_equal_outcome_and_pair_counts_do_not_imply_determinism():
    P = np.array([[[0.5, 0.5], [0, 0]], [[1, 0], [0, 1]]])
    mdp = rl.MDP.from_arrays(P, np.zeros((2, 2)), gamma=0.9, legal=P.any(axis=2))
    env_state = create_env_state(mdp, 1, np.random.default_rng(0))
    assert {sample_transition(env_state, 0, 0, 0)[1] for _ in range(30)} == {0, 1}


@pytest.mark.parametrize("seed", range(5))
def test_both_adapters_give_the_same_episode_for_the_same_seed(seed):
    mdp = rl.envs.random_walk()
    episodes = []
    for env in (rl.Environment(mdp, max_steps=6), mdp.to_gymnasium(max_steps=6)):
        transitions = [(env.reset(seed=seed)[0], 0.0, False, False)]
        while not any(transitions[-1][2:]):
            transitions.append(env.step(0)[:4])
        episodes.append(transitions)
    assert episodes[0] == episodes[1]
    assert 4 <= len(episodes[0]) <= 7
