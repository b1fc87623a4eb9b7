"""How to choose among arms, and how to learn from a reward.

`q` holds an estimate for each arm. `epsilon` is the exploration rate ε, `tau` the temperature τ,
and `alpha` the step size α.
"""

import numpy as np
from numpy.random import Generator

from rlcourse.core.arrays import Table, Vector


def epsilon_greedy_probs(q: Vector, epsilon: float) -> Vector:
    """Each action gets ε/n, and the best ones share the remaining 1 − ε equally."""
    best = q == np.max(q)
    return epsilon / len(q) + (1 - epsilon) * best / best.sum()


def epsilon_greedy_action(q: Vector, epsilon: float, rng: Generator) -> int:
    """With probability ε any action, and otherwise any of the best."""
    if rng.random() < epsilon:
        return int(rng.integers(len(q)))
    q = np.asarray(q)
    (best,) = (q == q.max()).nonzero()
    return int(best[rng.integers(len(best))])


def softmax_probs(q: Vector, tau: float) -> Vector:
    """π(a) ∝ exp(q(a) / τ). Subtracting the maximum changes nothing, and prevents overflow."""
    weights = np.exp((np.asarray(q) - np.max(q)) / tau)
    return weights / weights.sum()


def ucb_scores(q: Vector, counts: Vector, t: int, c: float) -> Vector:
    """q(a) + c √(ln t / N(a)), and infinity for an arm that has not been tried."""
    scores = np.full(len(q), np.inf)
    log_t = np.log(t)
    for a in range(len(q)):
        if counts[a] > 0:
            scores[a] = q[a] + c * np.sqrt(log_t / counts[a])
    return scores


def sample_average_update(estimate: float, reward: float, k: int) -> float:
    """The mean of k rewards, from the mean of the first k − 1 and the k-th."""
    return estimate + (reward - estimate) / k


def constant_step_update(estimate: float, reward: float, alpha: float) -> float:
    """r̂ ← r̂ + α [r − r̂]"""
    return estimate + alpha * (reward - estimate)


def exponential_weights(k: int, alpha: float) -> Vector:
    """After k constant steps: (1 − α)^k for the first estimate, α (1 − α)^(k−i) for reward i."""
    weights = np.power(1.0 - alpha, k - np.arange(k + 1))
    weights[1:] *= alpha
    return weights


def contextual_update(Q: Table, N: Table, s: int, a: int, r: float) -> None:
    """Count the pull of arm a in context s, and keep Q(s,a) the mean of its rewards, in place."""
    N[s, a] += 1
    Q[s, a] += (r - Q[s, a]) / N[s, a]


def gradient_update(H: Vector, a: int, r: float, baseline: float, alpha: float) -> None:
    """H(b) ← H(b) + α (r − baseline) (1[b = a] − π(b)) for every b, where π is the softmax of H."""
    probs = softmax_probs(H, 1.0)
    for b in range(len(H)):
        H[b] += alpha * (r - baseline) * ((b == a) - probs[b])
