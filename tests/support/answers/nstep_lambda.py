import numpy as np

import rlcourse as rl


def compute_return_forwards(rewards, states, V, t, n, gamma):
    T, G = len(rewards), 0
    for k in range(t, min(t + n, T)):
        G += gamma ** (k - t) * rewards[k]
    if t + n < T:
        G += gamma**n * V[states[t + n]]
    return G


def compute_return_vectorised(rewards, states, V, t, n, gamma):
    window = rewards[t : t + n]
    G = np.sum(gamma ** np.arange(len(window)) * window)
    return G + (gamma**n * V[states[t + n]] if t + n < len(states) - 1 else 0)


def compute_return_recursive(rewards, states, V, t, n, gamma):
    if t == len(rewards):
        return 0.0
    if n == 0:
        return V[states[t]]
    return rewards[t] + gamma * compute_return_recursive(rewards, states, V, t + 1, n - 1, gamma)


def compute_return_from_td_errors(rewards, states, V, t, n, gamma):
    values = np.append(V[states[:-1]], 0)
    errors = (rewards + gamma * values[1:] - values[:-1])[t : t + n]
    return values[t] + sum(gamma**k * error for k, error in enumerate(errors))


def run_n_step_loop_online(V, episodes, n, alpha, gamma):
    for states, rewards in episodes:
        for now in range(len(rewards) + n - 1):
            if (t := now - n + 1) >= 0:
                G = compute_return_forwards(rewards, states, V, t, n, gamma)
                V[states[t]] = (1 - alpha) * V[states[t]] + alpha * G


def run_n_step_loop_by_the_library(V, episodes, n, alpha, gamma):
    for states, rewards in episodes:
        for t, s in enumerate(states[:-1]):
            G = rl.nstep.n_step_return(rewards, states, V, t, n, gamma)
            rl.td.constant_alpha_mc_update(V, s, G, alpha)
    return V


def run_n_step_loop_on_lists(V, episodes, n, alpha, gamma):
    values = list(V)
    for i in range(len(episodes)):
        states, rewards = list(episodes[i][0]), list(episodes[i][1])
        while rewards:
            G = compute_return_forwards(rewards, states, values, 0, n, gamma)
            s, _ = states.pop(0), rewards.pop(0)
            values[s] += alpha * (G - values[s])
    V[:] = values


def run_n_step_loop_without_the_flush(V, episodes, n, alpha, gamma):
    for states, rewards in episodes:
        for now in range(1, len(states)):
            if now >= n:
                G = compute_return_forwards(rewards, states, V, now - n, n, gamma)
                V[states[now - n]] += alpha * (G - V[states[now - n]])


def update_sarsa_forwards(Q, states, actions, rewards, done, alpha, gamma):
    n, G = len(rewards), 0
    for k in range(n):
        G += gamma**k * rewards[k]
    if not done:
        G += gamma**n * Q[states[n]][actions[n]]
    Q[states[0]][actions[0]] += alpha * (G - Q[states[0]][actions[0]])


def update_sarsa_by_dot(Q, states, actions, rewards, done, alpha, gamma):
    terms = np.append(rewards, Q[states[-1], actions[-1]] * (not done))
    first = states[0], actions[0]
    Q[first] = (1 - alpha) * Q[first] + alpha * np.dot(gamma ** np.arange(len(terms)), terms)
    return Q


def update_sarsa_by_generator(Q, states, actions, rewards, done, alpha, gamma):
    G = sum(gamma**k * r for k, r in enumerate(rewards))
    G += 0 if done else gamma ** len(rewards) * Q[states[-1], actions[-1]]
    Q[states[0], actions[0]] += alpha * (G - Q[states[0], actions[0]])


def compute_lambda_returns_by_definition(rewards, states, V, lam, gamma):
    T, result = len(rewards), []
    for t in range(T):
        G = lam ** (T - t - 1) * compute_return_forwards(rewards, states, V, t, T, gamma)
        for n in range(1, T - t):
            G += (
                (1 - lam)
                * lam ** (n - 1)
                * compute_return_forwards(rewards, states, V, t, n, gamma)
            )
        result.append(G)
    return result


def compute_lambda_returns_from_td_errors(rewards, states, V, lam, gamma):
    values = V[states]
    values[-1] = 0
    errors = rewards + gamma * values[1:] - values[:-1]
    for t in range(len(errors) - 1, 0, -1):
        errors[t - 1] += gamma * lam * errors[t]
    return values[:-1] + errors


def compute_lambda_returns_reversed(rewards, states, V, lam, gamma):
    future, result = 0.0, []
    for t in reversed(range(len(rewards))):
        result.append(rewards[t] + gamma * future)
        future = lam * result[-1] + (1 - lam) * V[states[t]]
    return result[::-1]


def update_td_entry_by_entry(V, e, s, r, s_next, done, alpha, gamma, lam):
    delta = r - V[s]
    if not done:
        delta += gamma * V[s_next]
    for x in range(len(V)):
        e[x] = gamma * lam * e[x] + (x == s)
        V[x] += alpha * delta * e[x]


def update_td_by_slices(V, e, s, r, s_next, done, alpha, gamma, lam):
    e[:] = e * lam * gamma + np.eye(len(V))[s]
    V[:] = V + e * (r + gamma * V[s_next] * (1 - done) - V[s]) * alpha
    return V, e


def update_td_by_the_change_of_td0(V, e, s, r, s_next, done, alpha, gamma, lam):
    moved = V.copy()
    rl.td.td0_update(moved, s, r, s_next, done, alpha, gamma)
    e *= gamma * lam
    e[s] += 1
    V += (moved[s] - V[s]) * e


def update_replacing_entry_by_entry(V, e, s, r, s_next, done, alpha, gamma, lam):
    delta = r + (0 if done else gamma * V[s_next]) - V[s]
    for x in range(len(V)):
        e[x] = 1 if x == s else gamma * lam * e[x]
        V[x] += alpha * delta * e[x]


def update_replacing_by_where(V, e, s, r, s_next, done, alpha, gamma, lam):
    e[:] = np.where(np.arange(len(e)) == s, 1, gamma * lam * e)
    V += alpha * (r + gamma * V[s_next] * (not done) - V[s]) * e


def update_replacing_by_accumulating(V, e, s, r, s_next, done, alpha, gamma, lam):
    e[s] = 0
    rl.traces.td_lambda_update(V, e, s, r, s_next, done, alpha, gamma, lam)


def build_trace_loop(rule=update_td_entry_by_entry, clears_traces=True):
    def run_loop(V, episodes, alpha, gamma, lam):
        e = np.zeros_like(V)
        for states, rewards in episodes:
            for s, r, s_next in zip(states, rewards, states[1:], strict=False):
                rule(V, e, s, r, s_next, s_next == states[-1], alpha, gamma, lam)
            if clears_traces:
                e.fill(0)

    return run_loop


def run_trace_loop_without_an_array(V, episodes, alpha, gamma, lam):
    for states, rewards in episodes:
        for t, r in enumerate(rewards):
            delta = r + gamma * V[states[t + 1]] * (t + 1 < len(rewards)) - V[states[t]]
            for k in range(t + 1):
                V[states[k]] += alpha * delta * (gamma * lam) ** (t - k)


def update_sarsa_entry_by_entry(Q, e, s, a, r, s_next, a_next, done, alpha, gamma, lam):
    delta = r + gamma * Q[s_next][a_next] * (not done) - Q[s][a]
    for x in range(Q.shape[0]):
        for b in range(Q.shape[1]):
            e[x, b] = gamma * lam * e[x, b] + (x == s and b == a)
            Q[x, b] += alpha * delta * e[x, b]


def update_sarsa_by_td_lambda(Q, e, s, a, r, s_next, a_next, done, alpha, gamma, lam):
    A = Q.shape[1]
    step = s * A + a, r, s_next * A + a_next, done
    rl.traces.td_lambda_update(Q.ravel(), e.ravel(), *step, alpha, gamma, lam)


def update_sarsa_by_slices(Q, e, s, a, r, s_next, a_next, done, alpha, gamma, lam):
    e[:] = lam * gamma * e
    e[s][a] = e[s][a] + 1
    target = r if done else r + gamma * Q[s_next, a_next]
    Q[:, :] = Q + alpha * (target - Q[s, a]) * e


def update_watkins_by_sarsa(Q, e, s, a, r, s_next, a_next, done, alpha, gamma, lam):
    best = np.argmax(Q[s_next])
    keeps = done or Q[s_next, a_next] == Q[s_next, best]
    rl.traces.sarsa_lambda_update(Q, e, s, a, r, s_next, best, done, alpha, gamma, lam)
    e *= keeps


def update_watkins_with_tolerance(Q, e, s, a, r, s_next, a_next, done, alpha, gamma, lam):
    greedy = np.isclose(Q[s_next, a_next], np.max(Q[s_next]))
    update_sarsa_by_slices(Q, e, s, a, r, s_next, Q[s_next].argmax(), done, alpha, gamma, lam)
    if not (greedy or done):
        e.fill(0)


def update_watkins_by_membership(Q, e, s, a, r, s_next, a_next, done, alpha, gamma, lam):
    best = np.flatnonzero(Q[s_next] == Q[s_next].max())
    update_sarsa_entry_by_entry(Q, e, s, a, r, s_next, best[-1], done, alpha, gamma, lam)
    if not done and a_next not in best:
        e[:, :] = 0


def update_true_online_with_features(V, e, s, r, s_next, v_old, done, alpha, gamma, lam):
    x = np.eye(len(V))[s]
    v = V @ x
    delta = r + gamma * V[s_next] * (not done) - v
    e[:] = gamma * lam * e + (1 - alpha * gamma * lam * (e @ x)) * x
    V += alpha * (delta + v - v_old) * e - alpha * (v - v_old) * x


def update_true_online_from_v_old(V, e, s, r, s_next, v_old, done, alpha, gamma, lam):
    target = r if done else r + gamma * V[s_next]
    e *= gamma * lam
    e[s] += 1 - alpha * e[s]
    V[s] += alpha * (v_old - V[s])
    V += alpha * (target - v_old) * e


def update_true_online_entry_by_entry(V, e, s, r, s_next, v_old, done, alpha, gamma, lam):
    delta, drift = r + (0 if done else gamma * V[s_next]) - V[s], V[s] - v_old
    e[s] *= 1 - alpha
    for x in range(len(V)):
        e[x] = gamma * lam * e[x] + (x == s)
        V[x] += alpha * (delta + drift) * e[x] - alpha * drift * (x == s)


def update_td_rebinding(V, e, s, r, s_next, done, alpha, gamma, lam):
    e = gamma * lam * e
    e[s] += 1
    V += alpha * (r + gamma * V[s_next] * (not done) - V[s]) * e


def update_td_with_the_error_in_the_loop(V, e, s, r, s_next, done, alpha, gamma, lam):
    e *= gamma * lam
    e[s] += 1
    for x in range(len(V)):
        V[x] += alpha * (r + gamma * V[s_next] * (not done) - V[s]) * e[x]


def update_td_ignoring_done(V, e, s, r, s_next, done, alpha, gamma, lam):
    update_td_by_slices(V, e, s, r, s_next, False, alpha, gamma, lam)


def compute_lambda_returns_without_the_tail(rewards, states, V, lam, gamma):
    def sum_weighted_returns(t):
        ns = range(1, len(rewards) - t + 1)
        return sum(
            lam ** (n - 1) * compute_return_forwards(rewards, states, V, t, n, gamma) for n in ns
        )

    return [(1 - lam) * sum_weighted_returns(t) for t in range(len(rewards))]


def update_replacing_by_clipping(V, e, s, r, s_next, done, alpha, gamma, lam):
    delta = r + (0 if done else gamma * V[s_next]) - V[s]
    e *= gamma * lam
    e[s] += 1
    e[:] = np.minimum(e, 1)
    V += alpha * delta * e


def update_td_with_a_shortcut(V, e, s, r, s_next, done, alpha, gamma, lam):
    if r + (0 if done else gamma * V[s_next]) != V[s]:
        update_td_by_slices(V, e, s, r, s_next, done, alpha, gamma, lam)


def update_true_online_treating_zero_as_unset(V, e, s, r, s_next, v_old, done, alpha, gamma, lam):
    update_true_online_from_v_old(V, e, s, r, s_next, v_old or V[s], done, alpha, gamma, lam)


def build_lambda_returns(steps):
    def lambda_returns(rewards, states, V, lam, gamma):
        R = np.zeros(len(rewards))
        R[-1] = rewards[-1]
        for t in steps(len(rewards)):
            R[t] = rewards[t] + gamma * ((1 - lam) * V[states[t + 1]] + lam * R[t + 1])
        return R

    return lambda_returns


RIGHT = {
    "n_step_return": [
        compute_return_forwards,
        compute_return_vectorised,
        compute_return_recursive,
        compute_return_from_td_errors,
    ],
    "n_step_td_loop": [
        run_n_step_loop_online,
        run_n_step_loop_by_the_library,
        run_n_step_loop_on_lists,
    ],
    "n_step_sarsa_update": [update_sarsa_forwards, update_sarsa_by_dot, update_sarsa_by_generator],
    "lambda_returns": [
        compute_lambda_returns_by_definition,
        compute_lambda_returns_from_td_errors,
        compute_lambda_returns_reversed,
    ],
    "td_lambda_update": [
        update_td_entry_by_entry,
        update_td_by_slices,
        update_td_by_the_change_of_td0,
    ],
    "td_lambda_loop": [
        build_trace_loop(),
        build_trace_loop(rl.traces.td_lambda_update),
        run_trace_loop_without_an_array,
    ],
    "replacing_td_lambda_update": [
        update_replacing_entry_by_entry,
        update_replacing_by_where,
        update_replacing_by_accumulating,
        update_replacing_by_clipping,
    ],
    "sarsa_lambda_update": [
        update_sarsa_entry_by_entry,
        update_sarsa_by_td_lambda,
        update_sarsa_by_slices,
    ],
    "watkins_q_update": [
        update_watkins_by_sarsa,
        update_watkins_with_tolerance,
        update_watkins_by_membership,
    ],
    "true_online_td_update": [
        update_true_online_with_features,
        update_true_online_from_v_old,
        update_true_online_entry_by_entry,
    ],
}

# The exercises declare these mistakes too. These are independent implementations.
WRONG = {
    "n_step_td_loop": {
        "never makes the last n − 1 updates of an episode": run_n_step_loop_without_the_flush
    },
    "lambda_returns": {
        "loses the weight of the tail": compute_lambda_returns_without_the_tail,
        "goes through the episode forwards": build_lambda_returns(lambda T: range(T - 1)),
        "never fills in the first step's λ-return": build_lambda_returns(
            lambda T: range(T - 2, 0, -1)
        ),
    },
    "true_online_td_update": {
        "takes a v_old of 0 to mean that there is none": update_true_online_treating_zero_as_unset
    },
    "td_lambda_update": {
        "works on a copy of the traces": update_td_rebinding,
        "works the TD error out afresh for each entry": update_td_with_the_error_in_the_loop,
        "bootstraps from the terminal state": update_td_ignoring_done,
        "uses a replacing trace": update_replacing_by_where,
        "does nothing when δ is 0": update_td_with_a_shortcut,
    },
    "td_lambda_loop": {
        "does not clear the traces between episodes": build_trace_loop(clears_traces=False)
    },
}
