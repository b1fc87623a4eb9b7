import random

import numpy as np

import rlcourse as rl


def move_estimate(table, entry, target, alpha):
    table[entry] = (1 - alpha) * table[entry] + alpha * target


def update_mc_returning_table(V, s, G, alpha):
    V[s] = V[s] + alpha * G - alpha * V[s]
    return V


def update_mc_vectorised(V, s, G, alpha):
    V += alpha * (G - V) * (np.arange(len(V)) == s)


def update_td0_branching(V, s, r, s_next, done, alpha, gamma):
    print("debugging", s, r)
    if done:
        V[s] += alpha * (r - V[s])
    else:
        V[s] += alpha * (r + gamma * V[s_next] - V[s])


def update_td0_with_other_names(values, state, reward, next_state, is_finished, step, discount):
    np.log(np.zeros(1))  # warns
    error = reward + discount * np.where(is_finished, 0, values[next_state]) - values[state]
    values[state] += step * error


def update_sarsa_chained(Q, s, a, r, s_next, a_next, done, alpha, gamma):
    Q[s][a] += alpha * (r + gamma * Q[s_next][a_next] * (not done) - Q[s][a])
    return Q


def update_sarsa_by_td0(Q, s, a, r, s_next, a_next, done, alpha, gamma):
    n = Q.shape[1]
    rl.td.td0_update(Q.reshape(-1), s * n + a, r, s_next * n + a_next, done, alpha, gamma)


def update_expected_sarsa_looping(Q, s, a, r, s_next, probs_next, done, alpha, gamma):
    total = 0
    for b, p in enumerate(probs_next):
        total += p * Q[s_next, b]
    move_estimate(Q, (s, a), r + (0 if done else gamma * total), alpha)


def update_expected_sarsa_average(Q, s, a, r, s_next, probs_next, done, alpha, gamma):
    value = np.average(Q[s_next], weights=probs_next)
    Q[s, a] -= alpha * (Q[s, a] - r - (1 - done) * gamma * value)


def update_q_looping(Q, s, a, r, s_next, done, alpha, gamma):
    best = -float("inf")
    for value in Q[s_next]:
        best = max(best, value)
    move_estimate(Q, (s, a), r if done else r + gamma * best, alpha)


def update_q_by_sarsa(Q, s, a, r, s_next, done, alpha, gamma):
    rl.td.sarsa_update(Q, s, a, r, s_next, np.argmax(Q[s_next, :]), done, alpha, gamma)


def update_double_q_listed(Q1, Q2, s, a, r, s_next, done, alpha, gamma):
    row = list(Q1[s_next])
    move_estimate(Q1, (s, a), r + gamma * Q2[s_next, row.index(max(row))] * (not done), alpha)


def update_double_q_sorted(Q1, Q2, s, a, r, s_next, done, alpha, gamma):
    target = r
    if not done:
        target += gamma * Q2[s_next][np.argsort(-Q1[s_next], kind="stable")[0]]
    Q1[s, a] += alpha * (target - Q1[s, a])


def choose_by_probabilities(q, epsilon, rng):
    return rng.choice(len(q), p=rl.bandits.epsilon_greedy_probs(q, epsilon))


def choose_by_the_random_module(q, epsilon, rng):
    generator = random.Random(int(rng.integers(2**32)))
    best = [a for a in range(len(q)) if q[a] == max(q)]
    return generator.choice(best) if generator.random() >= epsilon else generator.randrange(len(q))


def build_sarsa_loop(bug="", choose=rl.bandits.epsilon_greedy_action):
    def sarsa_loop(env, Q, episodes, alpha, epsilon, gamma, rng):
        table = Q.copy() if bug == "copy" else Q
        for _ in range(episodes):
            s, is_finished = env.reset()[0], False
            a = choose(table[s], epsilon, rng)
            while not is_finished:
                s_next, r, terminated, truncated, _ = env.step(a)
                is_finished = terminated or truncated or bug == "one step"
                a_next = choose(table[s_next], epsilon, rng)
                if truncated and bug in ("lazy", "hopeful"):
                    a_next = 0 if bug == "lazy" else table[s_next].argmax()
                target_action = {"greedy": table[s_next].argmax(), "same": a}.get(bug, a_next)
                done = {"limit": is_finished, "never done": False}.get(bug, terminated)
                if not {"last": is_finished, "terminated": terminated, "truncated": truncated}.get(
                    bug
                ):
                    g = 1 if bug == "gamma" else gamma
                    rl.td.sarsa_update(table, s, a, r, s_next, target_action, done, alpha, g)
                a = choose(table[s_next], epsilon, rng) if bug == "again" else a_next
                s = s if bug == "stuck" else s_next

    return sarsa_loop


def run_sarsa_on_a_copy(env, Q, episodes, alpha, epsilon, gamma, rng):
    Q_copy = Q.copy()
    for _ in range(episodes):
        s, _ = env.reset()
        a = choose_by_probabilities(Q_copy[s], epsilon, rng)
        while True:
            s2, r, terminated, truncated, _ = env.step(a)
            if terminated:
                Q_copy[s, a] += alpha * (r - Q_copy[s, a])
                break
            a2 = choose_by_probabilities(Q_copy[s2], epsilon, rng)
            Q_copy[s, a] += alpha * (r + gamma * Q_copy[s2, a2] - Q_copy[s, a])
            if truncated:
                break
            s, a = s2, a2
    Q[:] = Q_copy
    return Q


def build_loop_with_policy(exploit=None, explore=None, exploration_prob=lambda epsilon: epsilon):
    def choose_action(q, epsilon, rng):
        best = np.flatnonzero(q == q.max())
        if rng.random() < exploration_prob(epsilon):
            return rng.choice(explore(len(q), best) if explore else len(q))
        return best[0] if exploit == "first" else rng.choice(best)

    return build_sarsa_loop(choose=choose_action)


RIGHT = {
    "constant_alpha_mc_update": [
        update_mc_returning_table,
        update_mc_vectorised,
        lambda V, s, G, alpha: move_estimate(V, s, G, alpha),
    ],
    "td0_update": [
        update_td0_branching,
        update_td0_with_other_names,
        lambda V, s, r, n, done, alpha, gamma: rl.td.constant_alpha_mc_update(
            V, s, r + gamma * V[n] * (1 - done), alpha
        ),
    ],
    "sarsa_update": [
        update_sarsa_chained,
        update_sarsa_by_td0,
        lambda Q, s, a, r, n, b, done, alpha, g: move_estimate(
            Q, (s, a), r + g * Q[n, b] * (not done), alpha
        ),
    ],
    "expected_sarsa_update": [
        update_expected_sarsa_looping,
        update_expected_sarsa_average,
        lambda Q, s, a, r, n, p, done, alpha, g: move_estimate(
            Q, (s, a), r if done else r + g * sum(p * Q[n]), alpha
        ),
    ],
    "q_learning_update": [
        update_q_looping,
        update_q_by_sarsa,
        lambda Q, s, a, r, n, done, alpha, g: move_estimate(
            Q, (s, a), r + g * Q.max(axis=1)[n] * (not done), alpha
        ),
    ],
    "double_q_update": [
        update_double_q_listed,
        update_double_q_sorted,
        lambda Q1, Q2, s, a, r, n, done, alpha, g: move_estimate(
            Q1, (s, a), r if done else r + g * Q2[n, Q1[n].argmax()], alpha
        ),
    ],
    "sarsa_loop": [
        build_sarsa_loop(),
        build_sarsa_loop(choose=choose_by_the_random_module),
        run_sarsa_on_a_copy,
    ],
}

WRONG = {
    "sarsa_loop": {
        "takes a time limit for the end of the task": build_sarsa_loop("limit"),
        "bootstraps from the terminal state": build_sarsa_loop("never done"),
        "skips the update on the last step of an episode": build_sarsa_loop("last"),
        "skips the update when an episode terminates": build_sarsa_loop("terminated"),
        "skips the update when time runs out": build_sarsa_loop("truncated"),
        "never moves s on": build_sarsa_loop("stuck"),
        "does not discount": build_sarsa_loop("gamma"),
        "bootstraps from the best next action, as Q-learning does": build_sarsa_loop("greedy"),
        "uses the action just taken in the target": build_sarsa_loop("same"),
        "bootstraps from one action and then takes another": build_sarsa_loop("again"),
        "never writes into Q": build_sarsa_loop("copy"),
        "leaves an episode before its end": build_sarsa_loop("one step"),
        "never explores": build_loop_with_policy(exploration_prob=lambda epsilon: 0),
        "takes the first best action, and never explores": build_loop_with_policy(
            "first", exploration_prob=lambda _: 0
        ),
        "ignores Q when it chooses": build_loop_with_policy(exploration_prob=lambda epsilon: 1),
        "swaps ε and 1 − ε": build_loop_with_policy(exploration_prob=lambda epsilon: 1 - epsilon),
        "always takes the first of tied best actions": build_loop_with_policy("first"),
        "leaves the best action out when it explores": build_loop_with_policy(
            explore=lambda n, best: np.setdiff1d(range(n), best) if len(best) < n else n
        ),
        "never explores the last action": build_loop_with_policy(explore=lambda n, best: n - 1),
    }
}
