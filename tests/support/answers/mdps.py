"""Student-style answers to the exercises of the mdps lesson."""

import itertools

import numpy as np

import rlcourse as rl


def build_robot_by_rows(stay_high, stay_low, r_search, r_wait, r_rescue):
    P, R = np.zeros((2, 3, 2)), np.zeros((2, 3, 2))
    P[0, 0], P[1, 0] = [stay_high, 1 - stay_high], [1 - stay_low, stay_low]
    P[:, 1], P[1, 2, 0] = np.eye(2), 1
    R[:, 0], R[:, 1], R[1, 0, 0] = r_search, r_wait, r_rescue
    return P, R


def build_robot_as_lists(a, b, search, wait, rescue):
    P = [[[a, 1 - a], [1, 0], [0, 0]], [[1 - b, b], [0, 1], [1, 0]]]
    R = [[[search, search], [wait, 99], [-np.inf, None]], [[rescue, search], [-5, wait], [0, 7]]]
    return [P, R]


def build_robot_from_outcomes(stay_high, stay_low, r_search, r_wait, r_rescue):
    P, R = np.zeros((2, 3, 2), np.float32), np.full((2, 3, 2), np.nan)
    for *entry, p, r in [
        (0, 0, 0, stay_high, r_search),
        (0, 0, 1, 1 - stay_high, r_search),
        (0, 1, 0, 1, r_wait),
        (1, 0, 1, stay_low, r_search),
        (1, 0, 0, 1 - stay_low, r_rescue),
        (1, 1, 1, 1, r_wait),
        (1, 2, 0, 1, 0),
    ]:
        if p > 0:
            P[*entry], R[*entry] = p, r
    return np.stack([P, R])


def build_robot_from_the_environment(*numbers):
    robot = rl.envs.recycling_robot(*numbers)
    return robot.P, robot.R


def compute_returns_by_definition(rewards, gamma):
    return [sum(gamma**k * r for k, r in enumerate(rewards[t:])) for t in range(len(rewards))]


def compute_returns_accumulated(rewards, gamma):
    return tuple(itertools.accumulate(rewards[::-1], lambda G, r: r + gamma * G))[::-1]


def compute_returns_by_matrix(rewards, gamma):
    t = np.arange(len(rewards))
    return np.triu(gamma ** (t - t[:, None])) @ rewards  # warns when gamma is 0


def compute_returns_in_a_copy(rewards, gamma):
    G = np.array(rewards, dtype=float)
    for t in range(len(G) - 2, -1, -1):
        G[t] += gamma * G[t + 1]
    return G


def compute_q_by_loops(P, R, V, gamma):
    Q = np.zeros(P.shape[:2])
    for s, a, t in np.ndindex(P.shape):
        Q[s, a] += P[s, a, t] * (R[s, a, t] + gamma * V[t])
    return Q


def compute_q_by_products(P, R, V, gamma):
    return np.einsum("sat,sat->sa", P, R) + gamma * P @ V


def compute_q_as_lists(P, R, V, gamma):
    print(P.shape)
    return [[p @ (r + gamma * V) for p, r in zip(P[s], R[s], strict=True)] for s in range(len(V))]


def solve_by_inverse(P, R, pi, gamma):
    chain, r = np.einsum("sa,sat->st", pi, P), np.einsum("sa,sat,sat->s", pi, P, R)
    return np.linalg.inv(np.identity(len(r)) - gamma * chain) @ r


def solve_by_loops(P, R, pi, gamma):
    M, b = -np.eye(len(P)), np.zeros(len(P))
    for s, a, t in np.ndindex(P.shape):
        M[s, t] += gamma * pi[s, a] * P[s, a, t]
        b[s] -= pi[s, a] * P[s, a, t] * R[s, a, t]
    return np.linalg.lstsq(M, b)[0].tolist()


def solve_by_sweeps(P, R, pi, gamma):
    V, old = np.zeros(len(P)), np.inf
    while abs(V - old).max() > 1e-9:
        V, old = (pi * rl.mdps.q_from_v(P, R, V, gamma)).sum(axis=1), V
    return V


def compute_backup_by_loops(P, R, pi, Q, gamma):
    new = np.zeros_like(Q)
    for s, a, t in np.ndindex(P.shape):
        new[s, a] += P[s, a, t] * (R[s, a, t] + gamma * np.dot(pi[t], Q[t]))
    return new


def compute_backup_by_einsum(P, R, pi, Q, gamma):
    return (P * R).sum(-1) + gamma * np.einsum("sat,tb,tb->sa", P, pi, Q)


def compute_backup_by_helper(P, R, pi, Q, gamma):
    return compute_q_as_lists(P, R, np.diag(pi @ Q.T), gamma)


def compute_residual_by_rows(P, R, legal, V, gamma):
    Q = compute_q_by_loops(P, R, V, gamma)
    return [max(Q[s][legal[s]]) - V[s] for s in range(len(V))]


def compute_residual_by_nan(P, R, legal, V, gamma):
    Q = rl.mdps.q_from_v(P, R, V, gamma)
    Q[~legal] = np.nan
    return np.nanmax(Q - V[:, None], axis=1)


def compute_residual_by_penalty(P, R, legal, V, gamma):
    return (compute_q_by_products(P, R, V, gamma) - 1e9 * (P.sum(axis=2) == 0)).max(axis=1) - V


def select_greedy_last(P, R, legal, V, gamma):
    Q = compute_q_by_loops(P, R, V, gamma)
    return [max((Q[s, a], a) for a in np.flatnonzero(legal[s]))[1] for s in range(len(V))]


def select_greedy_at_random(P, R, legal, V, gamma):
    Q = np.where(legal, compute_q_by_products(P, R, V, gamma), -np.inf)
    policy = np.zeros(len(V))
    for s, q in enumerate(Q):
        policy[s] = np.random.default_rng(s).choice(np.flatnonzero(np.isclose(q, q.max())))
    return policy


def select_greedy_masked(P, R, legal, V, gamma):
    return np.ma.array(rl.mdps.q_from_v(P, R, V, gamma), mask=~legal).argmax(axis=1)


RIGHT = {
    "robot_model": [
        build_robot_by_rows,
        build_robot_as_lists,
        build_robot_from_outcomes,
        build_robot_from_the_environment,
    ],
    "discounted_returns": [
        compute_returns_by_definition,
        compute_returns_accumulated,
        compute_returns_by_matrix,
        compute_returns_in_a_copy,
    ],
    "q_from_v": [compute_q_by_loops, compute_q_by_products, compute_q_as_lists],
    "solve_bellman": [solve_by_inverse, solve_by_loops, solve_by_sweeps],
    "q_backup": [compute_backup_by_loops, compute_backup_by_einsum, compute_backup_by_helper],
    "optimality_residual": [
        compute_residual_by_rows,
        compute_residual_by_nan,
        compute_residual_by_penalty,
    ],
    "greedy_policy": [select_greedy_last, select_greedy_at_random, select_greedy_masked],
}


def build_robot_without_rescue_penalty(stay_high, stay_low, r_search, r_wait, r_rescue):
    return build_robot_from_outcomes(stay_high, stay_low, r_search, r_wait, r_search)


def compute_returns_in_zeros_like(rewards, gamma):
    G = np.zeros_like(rewards)
    G[-1] = rewards[-1]
    for t in range(len(G) - 2, -1, -1):
        G[t] = rewards[t] + gamma * G[t + 1]
    return G


def select_greedy_then_masking_P(P, R, legal, V, gamma):
    policy = select_greedy_last(P, R, legal, V, gamma)
    P[~legal] = np.nan
    return policy


def compute_returns_by_guarded_division(rewards, gamma):
    if gamma == 0:
        return rewards.astype(float)
    powers = gamma ** np.arange(len(rewards))
    return np.cumsum((powers * rewards)[::-1])[::-1] / powers


def compute_q_skipping_zero_values(P, R, V, gamma):
    Q = compute_q_by_loops(P, R, V, gamma)
    Q[V == 0] = 0
    return Q


def compute_backup_into_a_copy(P, R, pi, Q, gamma):
    new = Q.copy()
    for s, a in zip(*np.nonzero(P.sum(axis=2)), strict=True):
        new[s, a] = P[s, a] @ (R[s, a] + gamma * (pi * Q).sum(axis=1))
    return new


def build_greedy_answer(mask):
    return lambda P, R, legal, V, gamma: mask(compute_q_by_loops(P, R, V, gamma), legal).argmax(
        axis=1
    )


def select_greedy_by_index(P, R, legal, V, gamma):
    Q = compute_q_by_loops(P, R, V, gamma)
    return [list(Q[s]).index(max(Q[s][legal[s]])) for s in range(len(V))]


def compute_residual_with_a_small_penalty(P, R, legal, V, gamma):
    return np.where(legal, compute_q_by_loops(P, R, V, gamma), -999).max(axis=1) - V


# Student-style mistakes, whose tie-breaking and rewards where P is 0 differ from the checks'.
# The key "" marks an answer that must fail without a named cause.
WRONG = {
    "robot_model": {
        "pays r_search for a rescue": build_robot_without_rescue_penalty,
        "returns R before P": lambda *numbers: build_robot_by_rows(*numbers)[::-1],
    },
    "discounted_returns": {
        "stores the returns in an array of integers": compute_returns_in_zeros_like,
        "divides by a power of γ that has been rounded to 0": compute_returns_by_guarded_division,
    },
    "q_from_v": {
        "takes a state whose value is 0 for a terminal one": compute_q_skipping_zero_values
    },
    "q_backup": {"keeps the old entry of an illegal action": compute_backup_into_a_copy},
    "optimality_residual": {"": compute_residual_with_a_small_penalty},
    "greedy_policy": {
        "": build_greedy_answer(lambda Q, legal: np.where(legal, Q.round(2), -np.inf)),
        "hides illegal actions behind a number that is not low enough": build_greedy_answer(
            lambda Q, legal: np.where(legal, Q, -9999)
        ),
        "takes every action that is worth 0 for illegal": build_greedy_answer(
            lambda Q, legal: np.where(Q == 0, -np.inf, Q)
        ),
        "lets an illegal action tie with the worst legal one": build_greedy_answer(
            lambda Q, legal: np.where(legal, Q, Q.min())
        ),
        "finds the best state for each action": build_greedy_answer(
            lambda Q, legal: np.where(legal, Q, -np.inf).T
        ),
        "looks for the best value among the illegal actions too": select_greedy_by_index,
        "does not discount": lambda P, R, legal, V, _: select_greedy_last(P, R, legal, V, 1),
        "includes illegal actions": lambda P, R, legal, *rest: select_greedy_last(
            P, R, legal | True, *rest
        ),
        "discounts the reward too": lambda P, R, legal, V, gamma: select_greedy_last(
            P, gamma * R, legal, V, gamma
        ),
        "changes its argument P": select_greedy_then_masking_P,
    },
}
