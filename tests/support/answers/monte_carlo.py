import math

import numpy as np

import rlcourse as rl


def update_first_visit_backwards(V, N, states, rewards, gamma):
    G = 0
    for t in reversed(range(len(states))):
        G = gamma * G + rewards[t]
        if states[t] not in states[:t]:
            N[states[t]] += 1
            V[states[t]] += (G - V[states[t]]) / N[states[t]]


def update_first_visit_vectorised(V, N, states, rewards, gamma):
    seen, first = np.unique(states, return_index=True)
    N[seen] += 1
    V[seen] += (rl.mc.discounted_returns(rewards, gamma)[first] - V[seen]) / N[seen]
    return V, N


def update_first_visit_by_totals(V, N, states, rewards, gamma):
    for s in set(states):
        t = list(states).index(s)
        G = sum(gamma**k * r for k, r in enumerate(rewards[t:]))
        print(s, G)
        V[s] = (V[s] * N[s] + G) / (N[s] + 1)
        N[s] += 1


def update_first_visit_by_overwriting(V, N, states, rewards, gamma):
    G, earliest = 0.0, {}
    for s, r in zip(states[::-1], rewards[::-1], strict=True):
        G = earliest[s] = r + gamma * G
    for s, G in earliest.items():
        N[s] += 1
        V[s] = rl.bandits.sample_average_update(V[s], G, N[s])


def update_every_visit_backwards(V, N, states, rewards, gamma):
    G = 0
    for t in range(len(states) - 1, -1, -1):
        G = gamma * G + rewards[t]
        N[states[t]] += 1
        V[states[t]] += (G - V[states[t]]) / N[states[t]]


def update_every_visit_by_bincount(V, N, states, rewards, gamma):
    totals = V * N + np.bincount(states, rl.mc.discounted_returns(rewards, gamma), len(V))
    np.add.at(N, states, 1)
    V[states] = totals[states] / N[states]


def update_every_visit_by_first_visits(V, N, states, rewards, gamma):
    for t, G in enumerate(rl.mc.discounted_returns(rewards, gamma)):
        rl.mc.first_visit_update(V, N, states[t : t + 1], np.array([G]), gamma)


def update_q_backwards(Q, N, states, actions, rewards, gamma):
    G, pairs = 0, list(zip(states, actions, strict=True))
    for t in range(len(pairs) - 1, -1, -1):
        G = rewards[t] + gamma * G
        if pairs[t] not in pairs[:t]:
            N[pairs[t]] += 1
            Q[pairs[t]] += (G - Q[pairs[t]]) / N[pairs[t]]


def update_q_with_a_mask(Q, N, states, actions, rewards, gamma):
    is_unvisited = np.ones(Q.shape, dtype=bool)
    for s, a, G in zip(states, actions, rl.mc.discounted_returns(rewards, gamma), strict=True):
        if is_unvisited[s][a]:
            is_unvisited[s][a] = False
            Q[s][a] = (N[s][a] * Q[s][a] + G) / (N[s][a] + 1)
            N[s][a] += 1
    return Q


def update_q_flattened(Q, N, states, actions, rewards, gamma):
    pairs = states * Q.shape[1] + actions
    rl.mc.first_visit_update(Q.reshape(-1), N.reshape(-1), pairs, rewards, gamma)


def compute_ratio_stopping_early(states, actions, target, behaviour):
    numerator = denominator = 1
    for s, a in zip(states, actions, strict=True):
        if target[s][a] == 0:
            return 0
        numerator, denominator = numerator * target[s][a], denominator * behaviour[s][a]
    return numerator / denominator


def estimate_ordinary_running(returns, ratios):
    mean = 0
    for n, (G, ratio) in enumerate(zip(returns, ratios, strict=True), 1):
        mean += (ratio * G - mean) / n
    return mean


def estimate_weighted_running(returns, ratios):
    mean = total = 0
    for G, ratio in zip(returns, ratios, strict=True):
        if ratio:
            total += ratio
            mean += ratio / total * (G - mean)
    return mean


def update_off_policy_by_totals(Q, C, states, actions, rewards, behaviour, gamma):
    returns, W = rl.mc.discounted_returns(rewards, gamma), 1
    for s, a, G in list(zip(states, actions, returns, strict=True))[::-1]:
        Q[s, a] = (C[s, a] * Q[s, a] + W * G) / (C[s, a] + W)
        C[s, a] += W
        if Q[s].argmax() != a:
            return Q
        W = W * (1 / behaviour[s, a])
    return Q


def update_off_policy_until_no_weight(Q, C, states, actions, rewards, behaviour, gamma):
    G, W, t = 0, 1, len(states) - 1
    while t >= 0 and W > 0:
        pair = states[t], actions[t]
        G = gamma * G + rewards[t]
        C[pair] += W
        Q[pair] += (G - Q[pair]) * W / C[pair]
        W *= (pair[1] == np.argmax(Q[pair[0]])) / behaviour[pair]
        t -= 1


def update_off_policy_with_a_policy(Q, C, states, actions, rewards, behaviour, gamma):
    W = 1.0
    for t in reversed(range(len(states))):
        s, a = states[t], actions[t]
        G = np.sum(rewards[t:] * gamma ** np.arange(len(states) - t))
        C[s, a] += W
        Q[s, a] += W / C[s, a] * (G - Q[s, a])
        greedy = np.eye(Q.shape[1])[Q.argmax(axis=1)]
        W *= rl.mc.importance_ratio([s], [a], greedy, behaviour)
        if W == 0:
            break


def update_first_visit_treating_zero_as_unset(V, N, states, rewards, gamma):
    for t, G in enumerate(rl.mc.discounted_returns(rewards, gamma)):
        if (s := states[t]) not in states[:t]:
            N[s] += 1
            V[s] = G if V[s] == 0 else V[s] + (G - V[s]) / N[s]


def update_q_numbered_by_states(Q, N, states, actions, rewards, gamma):
    keys = states * len(Q) + actions
    for t, G in enumerate(rl.mc.discounted_returns(rewards, gamma)):
        if keys[t] not in keys[:t]:
            pair = states[t], actions[t]
            N[pair] += 1
            Q[pair] += (G - Q[pair]) / N[pair]


RIGHT = {
    "first_visit_update": [
        update_first_visit_backwards,
        update_first_visit_vectorised,
        update_first_visit_by_totals,
        update_first_visit_by_overwriting,
    ],
    "every_visit_update": [
        update_every_visit_backwards,
        update_every_visit_by_bincount,
        update_every_visit_by_first_visits,
    ],
    "first_visit_q_update": [update_q_backwards, update_q_with_a_mask, update_q_flattened],
    "importance_ratio": [
        compute_ratio_stopping_early,
        lambda s, a, pi, b: np.prod(pi[s, a] / b[s, a]),
        lambda s, a, pi, b: (pi / b)[s, a].prod(),
        lambda s, a, pi, b: np.exp(np.sum(np.log(pi[s, a]) - np.log(b[s, a]))),
        lambda s, a, pi, b: math.prod(pi[x] / b[x] for x in zip(s, a, strict=True)),
    ],
    "ordinary_estimate": [
        estimate_ordinary_running,
        lambda returns, ratios: np.mean(returns * ratios),
        lambda returns, ratios: sum(returns * ratios) / ratios.size,
    ],
    "weighted_estimate": [
        estimate_weighted_running,
        lambda returns, ratios: np.average(returns, weights=ratios) if ratios.any() else 0,
        lambda returns, ratios: np.nan_to_num(returns @ ratios / ratios.sum()),
        lambda returns, ratios: returns @ ratios / (ratios.sum() or 1),
    ],
    "off_policy_control_update": [
        update_off_policy_by_totals,
        update_off_policy_until_no_weight,
        update_off_policy_with_a_policy,
    ],
}

WRONG = {
    "first_visit_update": {
        "takes an estimate of 0 to mean that there were no returns yet": (
            update_first_visit_treating_zero_as_unset
        )
    },
    "first_visit_q_update": {
        "numbers the pairs as if each row were as long as the number of states": (
            update_q_numbered_by_states
        )
    },
    "weighted_estimate": {
        "treats a tiny total as if it were 0": lambda returns, ratios: (
            returns @ ratios / (ratios.sum() + 1e-12)
        )
    },
}

SAME_LENGTH = "states and actions have the same length"
EQUIVALENT = {
    "first_visit_q_update": {"for t in range(len(actions)):": SAME_LENGTH},
    "importance_ratio": {"for t in range(len(states)):": SAME_LENGTH},
    "off_policy_control_update": {"for t in range(len(actions) - 1, -1, -1):": SAME_LENGTH},
}
