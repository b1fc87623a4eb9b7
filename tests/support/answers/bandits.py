"""Student-style answers to the exercises of the bandits lesson."""

import math
import random

import numpy as np

import rlcourse as rl


def update_average_from_total(estimate, reward, k):
    return (estimate * (k - 1) + reward) / k


def update_average_branching(old, new, count):
    if count == 1:
        return new
    old += 1 / count * (new - old)
    return old


def update_average_by_constant_step(estimate, reward, k):
    print("k is", k)
    return np.float64(rl.bandits.constant_step_update(estimate, reward, 1 / k))


def update_average_by_power(estimate, reward, k):
    return estimate + k**-1 * (reward - estimate)


def update_estimate_blending(estimate, reward, alpha):
    return (1 - alpha) * estimate + alpha * reward


def update_estimate_by_error(estimate, reward, alpha):
    error = estimate - reward
    estimate -= alpha * error
    return estimate


def update_estimate_by_average(estimate, reward, alpha):
    return np.average(np.array([estimate, reward]), weights=np.array([1 - alpha, alpha]))


def compute_weights_listed(k, alpha):
    return [(1 - alpha) ** k] + [alpha * (1 - alpha) ** (k - i) for i in range(1, k + 1)]


def compute_weights_fading(k, alpha):
    weights = np.ones(1)
    for _ in range(k):
        weights = np.append(weights * (1 - alpha), alpha)
    return weights


def compute_weights_by_remainder(k, alpha):
    rewards = (alpha * np.power(1 - alpha, np.arange(k)))[::-1]
    return (1 - rewards.sum(), *rewards)


def compute_probs_indexed(q, epsilon):
    probs = np.full(len(q), epsilon / len(q))
    best = np.where(q == np.max(q))[0]
    probs[best] += (1 - epsilon) / len(best)
    return probs


def compute_probs_listed(q, epsilon):
    maximum = max(q)
    tie_count = list(q).count(maximum)
    return [
        epsilon / len(q) + ((1 - epsilon) / tie_count if value == maximum else 0) for value in q
    ]


def compute_probs_nearly_tied(q, epsilon):
    best = np.isclose(q, q.max()).astype(float)
    return epsilon * np.ones_like(q) / q.size + (1 - epsilon) * best / np.sum(best)


def compute_probs_masked(q, epsilon):
    probs = np.ones(q.shape[0]) * epsilon / q.shape[0]
    best = q == q.max()
    probs[best] += (1 - epsilon) / np.count_nonzero(best)
    return probs


def select_action_from_probs(q, epsilon, rng):
    return rng.choice(len(q), p=rl.bandits.epsilon_greedy_probs(q, epsilon))


def select_action_by_shuffling(q, epsilon, rng):
    order = rng.permutation(len(q))
    return order[np.argmax(q[order])] if rng.uniform() > epsilon else order[0]


def select_action_by_inversion(q, epsilon, rng):
    return int(np.searchsorted(np.cumsum(compute_probs_indexed(q, epsilon))[:-1], rng.random()))


def select_action_by_standard_library(q, epsilon, rng):
    return random.Random(rng.random()).choices(range(len(q)), compute_probs_listed(q, epsilon))[0]


def compute_softmax_scaled_first(q, tau):
    z = q / tau
    z -= z.max()
    return np.exp(z) / np.sum(np.exp(z))


def compute_softmax_listed(q, tau):
    weights = [math.exp((value - max(q)) / tau) for value in q]
    return [weight / sum(weights) for weight in weights]


def compute_softmax_by_logarithms(q, tau):
    return np.exp(q / tau - np.logaddexp.reduce(q / tau))


def compute_softmax_by_differences(q, tau):
    return 1 / np.exp((q[None, :] - q[:, None]) / tau).sum(
        axis=1
    )  # correct despite an overflow warning


def update_context_by_average(Q, N, s, a, r):
    N[s, a] += 1
    Q[s, a] = rl.bandits.sample_average_update(Q[s, a], r, N[s, a])


def update_context_counting_last(Q, N, s, a, r):
    Q[s][a] = (Q[s][a] * N[s][a] + r) / (N[s][a] + 1)
    N[s][a] = N[s][a] + 1
    return Q, N


def update_context_by_rows(Q, N, s, a, r):
    q, counts = Q[s], N[s]
    counts[a] += 1
    q[a] = update_average_from_total(q[a], r, int(counts[a]))


def compute_ucb_where(q, counts, t, c):
    return np.where(counts == 0, np.inf, q + c * np.sqrt(np.log(t) / counts))


def compute_ucb_listed(q, counts, t, c):
    return [
        q[a] + c * math.sqrt(math.log(t) / counts[a]) if counts[a] else math.inf
        for a in range(len(q))
    ]


def compute_ucb_patched(q, counts, t, c):
    scores = q + c * (np.log(t) / np.maximum(counts, 1)) ** 0.5
    scores[counts == 0] = float("inf")
    return scores


def update_preferences_one_hot(H, a, r, baseline, alpha):
    H += alpha * (r - baseline) * (np.eye(len(H))[a] - rl.bandits.softmax_probs(H, 1))
    return H


def update_preferences_branching(H, a, r, baseline, alpha):
    pi = np.exp(H) / np.exp(H).sum()
    for b in range(len(H)):
        if b == a:
            H[b] += alpha * (r - baseline) * (1 - pi[b])
        else:
            H[b] -= alpha * (r - baseline) * pi[b]


def update_preferences_assigned(H, a, r, baseline, alpha):
    direction = -compute_softmax_scaled_first(H, 1.0)
    direction[a] += 1
    H[:] = H + alpha * (r - baseline) * direction


def select_action_after_reseeding(q, epsilon, rng):
    return select_action_by_shuffling(q, epsilon, np.random.default_rng(42))


def select_action_after_sorting(q, epsilon, rng):
    q.sort()
    return select_action_by_shuffling(q, epsilon, rng)


def compute_probs_breaking_ties(q, epsilon):
    best = np.flatnonzero(q == q.max())
    probs = np.full(len(q), epsilon / len(q))
    probs[best[len(best) // 2]] += 1 - epsilon
    return probs


def compute_softmax_multiplying_unshifted(q, tau):
    return np.exp(q * tau) / np.exp(q * tau).sum()


def compute_ucb_with_padded_counts(q, counts, t, c):
    return q + c * np.sqrt(np.log(t) / (counts + 1e-5))


def select_action_ignoring_rng(q, epsilon, rng):
    return random.choices(range(len(q)), compute_probs_listed(q, epsilon))[0]


def compute_softmax_with_a_floor(q, tau):
    return compute_softmax_scaled_first(q, max(tau, 1e-3))


def transform_result(transform):
    return lambda q, epsilon, rng: transform(q, select_action_by_shuffling(q, epsilon, rng))


RIGHT = {
    "sample_average_update": [
        update_average_from_total,
        update_average_branching,
        update_average_by_constant_step,
        update_average_by_power,
    ],
    "constant_step_update": [
        update_estimate_blending,
        update_estimate_by_error,
        update_estimate_by_average,
    ],
    "exponential_weights": [
        compute_weights_listed,
        compute_weights_fading,
        compute_weights_by_remainder,
    ],
    "epsilon_greedy_probs": [
        compute_probs_indexed,
        compute_probs_listed,
        compute_probs_nearly_tied,
        compute_probs_masked,
    ],
    "epsilon_greedy_action": [
        select_action_from_probs,
        select_action_by_shuffling,
        select_action_by_inversion,
        select_action_by_standard_library,
    ],
    "softmax_probs": [
        compute_softmax_scaled_first,
        compute_softmax_listed,
        compute_softmax_by_logarithms,
        compute_softmax_by_differences,
    ],
    "contextual_update": [
        update_context_by_average,
        update_context_counting_last,
        update_context_by_rows,
    ],
    "ucb_scores": [compute_ucb_where, compute_ucb_listed, compute_ucb_patched],
    "gradient_update": [
        update_preferences_one_hot,
        update_preferences_branching,
        update_preferences_assigned,
    ],
}

WRONG = {
    "epsilon_greedy_probs": {
        "picks one of the tied best actions for the whole greedy share": compute_probs_breaking_ties
    },
    "softmax_probs": {
        "multiplies by τ": compute_softmax_multiplying_unshifted,
        "changes the formula when τ is tiny": compute_softmax_with_a_floor,
    },
    "ucb_scores": {"does not put the untried arms first": compute_ucb_with_padded_counts},
    "epsilon_greedy_action": {
        "reseeds on each call": select_action_after_reseeding,
        "draws from something other than rng": select_action_ignoring_rng,
        "changes its argument q": select_action_after_sorting,
        "returns nothing": transform_result(lambda q, a: None),
        "returns an array instead of one action": transform_result(lambda q, a: np.array([a])),
        "returns an estimate instead of an action": transform_result(lambda q, a: q[a]),
        "returns a float": transform_result(lambda q, a: float(a)),
        "draws an action beyond the last": transform_result(lambda q, a: a + 1),
    },
}

EQUIVALENT = {
    "epsilon_greedy_action": {
        "if rng.random() <= epsilon:": "the two are equal with probability 2⁻⁵³",
        "without q = np.asarray(q)": "every case gives an array; a student's loop may pass a list",
    },
}
