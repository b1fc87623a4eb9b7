"""Student-style answers to the exercises of the dp lesson."""

import itertools

import numpy as np

import rlcourse as rl


def compute_q_by_loops(P, R, V, gamma, s, a):
    return sum(P[s, a, n] * (R[s, a, n] + gamma * V[n]) for n in range(len(V)))


def compute_q_by_products(P, R, V, gamma):
    return np.einsum("san,san->sa", P, R) + gamma * (P @ V)


def sweep_by_loops(P, R, pi, V, gamma):
    S, A = pi.shape
    return [
        sum(pi[s, a] * compute_q_by_loops(P, R, V, gamma, s, a) for a in range(A)) for s in range(S)
    ]


def sweep_by_chain(P, R, pi, V, gamma):
    chain = np.einsum("sa,san->sn", pi, P)
    return (np.einsum("sa,san,san->s", pi, P, R) + gamma * chain @ V).astype(np.float32)


# Correct stopping conditions on the changes of one sweep.
STOPPING_RULES = [
    lambda change, gamma, theta: max(abs(change)) <= theta,
    lambda change, gamma, theta: not theta < float(np.max(np.abs(change))),
    lambda change, gamma, theta: abs(change).sum() < theta,
    lambda change, gamma, theta: np.linalg.norm(change) < theta,
    lambda change, gamma, theta: np.all(abs(change) < theta),
    lambda change, gamma, theta: all(abs(x) < theta for x in change),
    lambda change, gamma, theta: sum(abs(x) >= theta for x in change) == 0,
    lambda change, gamma, theta: np.allclose(change, 0, atol=theta),
    lambda change, gamma, theta: abs(change).max() < theta * max(1 - gamma, 0.01) / 2,
    lambda change, gamma, theta: gamma * abs(change).max() < theta,
]


def build_evaluation_answer(should_stop):
    def run_sweeps(P, R, pi, V, gamma, theta):
        while True:
            old = V.copy()
            for s in range(len(V)):
                V[s] = pi[s] @ compute_q_by_products(P, R, V, gamma)[s]
            if should_stop(V - old, gamma, theta):
                return V

    return run_sweeps


def evaluate_by_loops(P, R, pi, V, gamma, theta):
    delta, sweep_count = float("inf"), 0
    while delta > theta:
        delta, sweep_count = 0, sweep_count + 1
        for s in range(len(V)):
            v = sum(p * compute_q_by_loops(P, R, V, gamma, s, a) for a, p in enumerate(pi[s]))
            delta, V[s] = max(delta, abs(v - V[s])), v
    print(sweep_count)
    return sweep_count


def improve_by_loops(P, R, legal, policy, V, gamma):
    new = list(policy)
    for s in range(len(V)):
        for a in reversed(np.flatnonzero(legal[s])):
            if (
                compute_q_by_loops(P, R, V, gamma, s, a)
                > compute_q_by_loops(P, R, V, gamma, s, new[s]) + 1e-9
            ):
                new[s] = a
    return new


def improve_at_random(P, R, legal, policy, V, gamma):
    Q = compute_q_by_products(P, R, V, gamma)
    Q[~legal] = np.nan
    best = np.isclose(Q, np.nanmax(Q, axis=1, keepdims=True), rtol=0, atol=1e-9)
    choose = np.random.default_rng().choice
    return tuple(a if best[s, a] else choose(np.flatnonzero(best[s])) for s, a in enumerate(policy))


def improve_by_bonus(P, R, legal, policy, V, gamma):
    Q = rl.dp.q_from_v(P, R, V, gamma) - 1e9 * ~legal
    return np.argmax(Q + 1e-9 * np.eye(legal.shape[1])[policy], axis=1)


def iterate_policy_with_a_flag(P, R, legal, policy, gamma, evaluate):
    stable = False
    while not stable:
        new = improve_by_loops(P, R, legal, policy, evaluate(policy), gamma)
        stable, policy = list(policy) == new, new
    return policy


def iterate_policy_by_argmax(P, R, legal, policy, gamma, evaluate):
    old = None
    while old is None or (old != policy).any():
        Q = np.where(legal, compute_q_by_products(P, R, evaluate(policy), gamma), -np.inf)
        old, policy = policy, Q.argmax(axis=1)
    return policy


def iterate_policy_until_values_converge(P, R, legal, policy, gamma, evaluate):
    for _ in range(1000):
        new = rl.dp.improve_policy(P, R, legal, policy, evaluate(policy), gamma)
        if np.allclose(evaluate(new), evaluate(policy)):
            return new
        policy = new


def build_iteration_answer(should_stop):
    def run_sweeps(P, R, legal, gamma, theta):
        V = np.zeros(len(legal))
        while True:
            new = np.max(
                compute_q_by_products(P, R, V, gamma), axis=1, where=legal, initial=-np.inf
            )
            if should_stop(new - V, gamma, theta):
                return new
            V = new

    return run_sweeps


def iterate_values_in_place_backwards(P, R, legal, gamma, theta):
    V, delta = [0] * len(P), 1e12
    while delta >= theta:
        delta = 0
        for s in reversed(range(len(V))):
            v = max(compute_q_by_loops(P, R, V, gamma, s, a) for a in np.flatnonzero(legal[s]))
            delta, V[s] = max(delta, abs(v - V[s])), v
    return V


def iterate_values_before_the_last_sweep(P, R, legal, gamma, theta):
    V = np.zeros(len(P))
    while True:
        new = np.where(legal, rl.dp.q_from_v(P, R, V, gamma), -1e30).max(axis=1)
        if np.abs(new - V).max() < theta:
            return V
        V = new


def sweep_q_by_loops(P, R, legal, Q, gamma):
    V, new = [Q[s][legal[s]].max() for s in range(len(Q))], np.full(Q.shape, np.nan)
    for s, a in np.argwhere(legal):
        new[s, a] = compute_q_by_loops(P, R, V, gamma, s, a)
    return new


def sweep_q_masked(P, R, legal, Q, gamma):
    V = np.ma.array(Q, mask=~legal).max(axis=1).data
    return np.where(legal, compute_q_by_products(P, R, V, gamma), -np.inf)


def sweep_q_returning_a_mask(P, R, legal, Q, gamma):
    return np.ma.array(sweep_q_masked(P, R, legal, Q, gamma), mask=~legal)


def choose_parameters_by_branches(route):
    if route == "near":
        return [0.9, 0.5, -2]
    if route == "stay":
        return 0.99, 0.2, 1
    return np.array([0.95, 0.4 if route == "detour" else 0.05, 0])


def choose_parameters_by_search(route):
    choices = itertools.product((0.99, 0.2), (0, 0.5), (0, 1))
    return next(choice for choice in choices if rl.dp.optimal_routes(*choice) == [route])


def choose_parameters_near_thresholds(route):
    """2γ² = 10γ⁴ at γ = 0.447, and c / (1 − γ) = 10 at c = 0.1."""
    thresholds = {"near": (0.44, 0, 0), "bridge": (0.45, 0, 0), "stay": (0.99, 0, 0.11)}
    return thresholds.get(route, (0.98, 0.2, -0.01))


RIGHT = {
    "evaluation_sweep": [
        sweep_by_loops,
        sweep_by_chain,
        lambda P, R, pi, V, g: (pi * rl.dp.q_from_v(P, R, V, g)).sum(1),
    ],
    "evaluate_in_place": [evaluate_by_loops, *map(build_evaluation_answer, STOPPING_RULES)],
    "improve_policy": [improve_by_loops, improve_at_random, improve_by_bonus],
    "iterate_policy": [
        iterate_policy_with_a_flag,
        iterate_policy_by_argmax,
        iterate_policy_until_values_converge,
    ],
    "iterate_values": [
        iterate_values_in_place_backwards,
        iterate_values_before_the_last_sweep,
        *map(build_iteration_answer, STOPPING_RULES),
    ],
    "q_iteration_sweep": [
        sweep_q_by_loops,
        sweep_q_masked,
        sweep_q_returning_a_mask,
        lambda P, R, legal, Q, g: compute_q_by_products(
            P, R, (Q - 1e9 * ~legal).max(axis=1), g
        ).tolist(),
    ],
    "design_route": [
        choose_parameters_by_branches,
        choose_parameters_by_search,
        choose_parameters_near_thresholds,
    ],
}

EQUIVALENT = {
    "evaluate_in_place": {
        "if delta <= theta:": "Δ = θ is within the contract too",
        "delta = -1.0": "the first absolute change replaces it",
    },
    "improve_policy": {
        "return np.where(gain >= TIE, Q.argmax(axis=1), policy)": "only a gain of just 1e-9 differs"
    },
    "iterate_policy": {
        f"improved = improve_policy(P, R, legal, {a}, evaluate(policy), gamma)": (
            "ties always go the same way, so it still ends, with an optimal policy"
        )
        for a in (0, 1)
    },
    "iterate_values": {"if abs(new - V).max() <= theta:": "Δ = θ is within the contract too"},
    "design_route": {
        f"return {{'near': (0.3, 0.0, {near}), 'bridge': (0.9, 0.0, {bridge}), "
        "'detour': (0.99, 0.3, 0.0), 'stay': (0.9, 0.0, 2.0)}[route]": "another choice that works"
        for near, bridge in [(-1.0, 0.0), (0.0, -1.0)]
    },
}
