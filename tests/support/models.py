"""Random MDPs without special structure, and a statistical comparison with published values."""

import numpy as np
from hypothesis import strategies as st

import rlcourse as rl

seeds = st.integers(0, 2**32)


def build_random_mdp(seed, S=6, A=3, gamma=0.9, episodic=True, masked=True):
    rng = np.random.default_rng(seed)
    P = rng.dirichlet(np.ones(S) / 2, size=(S, A))
    if episodic:
        P[:, :, -1] += 0.15
        P /= P.sum(axis=2, keepdims=True)
    legal = rng.random((S, A)) < (0.7 if masked else 2)
    legal[np.arange(S), rng.integers(A, size=S)] = True
    R = rng.normal(size=(S, A, S))
    return rl.MDP.from_arrays(P, R, gamma, terminal=[S - 1] if episodic else [], legal=legal)


def assert_mean_agrees(samples, published, standard_error):
    """Assert that the mean of `samples` is within four combined standard errors of `published`."""
    samples = np.asarray(samples, dtype=float)
    error = np.hypot(standard_error, samples.std(ddof=1) / np.sqrt(len(samples)))
    assert abs(samples.mean() - published) < 4 * error, (samples.mean(), published, error)
