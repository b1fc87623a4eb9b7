"""Baselines: the Python loops that a student would write around each rule."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import rlcourse as rl

Rule = Callable[..., Any]
ALPHA, EPSILON, LAM, N = 0.1, 0.1, 0.8, 4
TARGET = 0.4, 0.6  # the policy that importance sampling learns about, in every state
MAX_STEPS = 100  # with exploring starts, since a greedy policy may cycle


class Task:
    """A problem with deterministic transitions, stored as lists."""

    def __init__(self, mdp: rl.MDP, episodes: int) -> None:
        self.S, self.A, self.gamma, self.episodes = mdp.n_states, mdp.n_actions, mdp.gamma, episodes
        self.start, self.terminal = int(mdp.start.argmax()), mdp.terminal.tolist()
        self.next_states, self.reward = mdp.P.argmax(axis=2).tolist(), mdp.expected_reward.tolist()
        self.rng, self.steps = np.random.default_rng(0), 0

    def step(self, s: int, a: int) -> tuple[float, int, bool]:
        self.steps += 1
        return self.reward[s][a], self.next_states[s][a], self.terminal[self.next_states[s][a]]

    def select_action(self, Q: Any, s: int) -> int:
        """ε-greedy on Q, or uniformly random without it."""
        if Q is None or self.rng.random() < EPSILON:
            return int(self.rng.integers(self.A))
        return int(self.rng.choice(np.flatnonzero(Q[s] == Q[s].max())))

    def play_episode(self, Q: Any = None) -> Iterator[tuple[int, int, float, int, int, bool]]:
        """One episode's (s, a, r, s′, a′, done)."""
        s, a, done = self.start, self.select_action(Q, self.start), False
        while not done:
            r, s_next, done = self.step(s, a)
            a_next = self.select_action(Q, s_next)
            yield s, a, r, s_next, a_next, done
            s, a = s_next, a_next

    def generate_episodes(self, Q: Any = None) -> Iterator[tuple[Any, Any, Any]]:
        """Each episode's states (with the last), actions and rewards."""
        for _ in range(self.episodes):
            states, actions, rewards, next_states, *_ = zip(*self.play_episode(Q), strict=True)
            yield np.array([*states, next_states[-1]]), np.array(actions), np.array(rewards)

    def generate_transitions(self, Q: Any = None, e: Any = None) -> Iterator[Any]:
        for _ in range(self.episodes):
            if e is not None:
                e[:] = 0
            yield from self.play_episode(Q)

    def allocate_tables(self, count: int, per_action: bool = False) -> Any:
        return np.zeros((count, self.S, self.A) if per_action else (count, self.S))


def run_constant_alpha_mc(task: Task, rule: Rule) -> None:
    (V,) = task.allocate_tables(1)
    for _ in range(task.episodes):
        G = 0.0
        for s, _, r, *_ in reversed(list(task.play_episode())):
            G = r + task.gamma * G
            rule(V, s, G, ALPHA)


def run_td0(task: Task, rule: Rule) -> None:
    (V,) = task.allocate_tables(1)
    for s, _, r, s_next, _, done in task.generate_transitions():
        rule(V, s, r, s_next, done, ALPHA, task.gamma)


def run_batch_mc(task: Task, rule: Rule) -> None:
    """A running mean, which is where replaying the batch would settle."""
    (V,), visits = task.allocate_tables(1), [0] * task.S
    for _ in range(task.episodes):
        G = 0.0
        for s, _, r, *_ in reversed(list(task.play_episode())):
            G = r + task.gamma * G
            visits[s] += 1
            rule(V, s, G, 1 / visits[s])


def run_batch_td(task: Task, rule: Rule) -> None:
    """Replay the batch until V settles. Equal steps are replayed once, with a larger α."""
    (V,), visits, batch = (
        task.allocate_tables(1),
        [0] * task.S,
        Counter[tuple[int, float, int, bool]](),
    )
    for _ in range(task.episodes):
        for s, _, r, s_next, _, done in task.play_episode():
            visits[s] += 1
            batch[s, r, s_next, done] += 1
        V_previous = np.inf
        while np.abs(V - V_previous).max() > 1e-4:
            V_previous = V.copy()
            for step, count in batch.items():
                rule(V, *step, count / visits[step[0]], task.gamma)


def run_sarsa(task: Task, rule: Rule) -> None:
    (Q,) = task.allocate_tables(1, True)
    for s, a, r, s_next, a_next, done in task.generate_transitions(Q):
        rule(Q, s, a, r, s_next, a_next, done, ALPHA, task.gamma)


def run_expected_sarsa(task: Task, rule: Rule) -> None:
    (Q,) = task.allocate_tables(1, True)
    for s, a, r, s_next, _, done in task.generate_transitions(Q):
        probs = rl.bandits.epsilon_greedy_probs(Q[s_next], EPSILON)
        rule(Q, s, a, r, s_next, probs, done, ALPHA, task.gamma)


def run_q_learning(task: Task, rule: Rule) -> None:
    (Q,) = task.allocate_tables(1, True)
    for s, a, r, s_next, _, done in task.generate_transitions(Q):
        rule(Q, s, a, r, s_next, done, ALPHA, task.gamma)


def run_double_q(task: Task, rule: Rule) -> None:
    Q, Q1, Q2 = task.allocate_tables(3, True)
    for s, a, r, s_next, _, done in task.generate_transitions(Q):
        Q_updated, Q_other = (Q1, Q2) if task.rng.random() < 0.5 else (Q2, Q1)
        rule(Q_updated, Q_other, s, a, r, s_next, done, ALPHA, task.gamma)
        Q[s, a] = Q1[s, a] + Q2[s, a]


def run_dyna_q(task: Task, rule: Rule) -> None:
    (Q,), model, visited_pairs = task.allocate_tables(1, True), {}, []
    for s, a, r, s_next, _, done in task.generate_transitions(Q):
        rule(Q, s, a, r, s_next, done, ALPHA, task.gamma)
        if (s, a) not in model:
            visited_pairs.append((s, a))
        model[s, a] = r, s_next, done
        for i in task.rng.integers(len(visited_pairs), size=10):
            rule(Q, *visited_pairs[i], *model[visited_pairs[i]], ALPHA, task.gamma)


def run_mc_prediction(task: Task, rule: Rule) -> None:
    V, counts = task.allocate_tables(2)
    for states, _, rewards in task.generate_episodes():
        rule(V, counts, states[:-1], rewards, task.gamma)


def run_mc_q_prediction(task: Task, rule: Rule) -> None:
    Q, counts = task.allocate_tables(2, True)
    for states, actions, rewards in task.generate_episodes():
        rule(Q, counts, states[:-1], actions, rewards, task.gamma)


def run_mc_control(task: Task, rule: Rule) -> None:
    Q, counts = task.allocate_tables(2, True)
    for states, actions, rewards in task.generate_episodes(Q):
        rule(Q, counts, states[:-1], actions, rewards, task.gamma)


def run_exploring_starts(task: Task, rule: Rule) -> None:
    (Q, counts), starts = (
        task.allocate_tables(2, True),
        np.flatnonzero(np.logical_not(task.terminal)),
    )
    for _ in range(task.episodes):
        s, a, steps = int(task.rng.choice(starts)), task.select_action(None, 0), []
        for _ in range(MAX_STEPS):
            r, s_next, done = task.step(s, a)
            steps.append((s, a, r))
            if done:
                break
            s, a = s_next, int(task.rng.choice(np.flatnonzero(Q[s_next] == Q[s_next].max())))
        rule(Q, counts, *map(np.array, zip(*steps, strict=True)), task.gamma)


def run_importance_sampling(task: Task, rule: Rule) -> None:
    V, weights = task.allocate_tables(2)
    for _ in range(task.episodes):
        G, ratio, first = 0.0, 1.0, {}
        for s, a, r, *_ in reversed(list(task.play_episode())):
            G, ratio = r + task.gamma * G, ratio * TARGET[a] * task.A
            first[s] = s, G, ratio
        rule(V, weights, *map(np.array, zip(*first.values(), strict=True)))


def run_sample_returns(task: Task, rule: Rule) -> None:
    target, behaviour = np.tile(TARGET, (task.S, 1)), np.full((task.S, task.A), 1 / task.A)
    samples = []
    for states, actions, rewards in task.generate_episodes():
        G = rewards @ task.gamma ** np.arange(len(rewards))
        samples.append((G, rule(states[:-1], actions, target, behaviour)))


def run_off_policy_control(task: Task, rule: Rule) -> None:
    (Q, C), behaviour = task.allocate_tables(2, True), np.full((task.S, task.A), 1 / task.A)
    for states, actions, rewards in task.generate_episodes():
        rule(Q, C, states[:-1], actions, rewards, behaviour, task.gamma)


def run_n_step_td(task: Task, rule: Rule) -> None:
    (V,) = task.allocate_tables(1)
    for states, _, rewards in task.generate_episodes():
        for t, s in enumerate(states[:-1]):
            V[s] += ALPHA * (rule(rewards, states, V, t, N, task.gamma) - V[s])


def run_n_step_sarsa(task: Task, rule: Rule) -> None:
    (Q,) = task.allocate_tables(1, True)
    for _ in range(task.episodes):
        steps = []
        for step in task.play_episode(Q):
            steps.append(step)
            *_, s_next, a_next, done = step
            while len(steps) == N or (done and steps):
                states, actions, rewards, *_ = zip(*steps, strict=True)
                window = np.array([*states, s_next]), np.array([*actions, a_next])
                rule(Q, *window, np.array(rewards), done, ALPHA, task.gamma)
                steps.pop(0)


def run_lambda_return(task: Task, rule: Rule) -> None:
    (V,) = task.allocate_tables(1)
    for states, _, rewards in task.generate_episodes():
        for s, target in zip(states, rule(rewards, states, V, LAM, task.gamma), strict=False):
            V[s] += ALPHA * (target - V[s])


def run_td_lambda(task: Task, rule: Rule) -> None:
    V, e = task.allocate_tables(2)
    for s, _, r, s_next, _, done in task.generate_transitions(e=e):
        rule(V, e, s, r, s_next, done, ALPHA, task.gamma, LAM)


def run_true_online_td(task: Task, rule: Rule) -> None:
    (V, e), v_old = task.allocate_tables(2), 0.0
    for s, _, r, s_next, _, done in task.generate_transitions(e=e):
        v_next = V[task.start if done else s_next]
        rule(V, e, s, r, s_next, v_old, done, ALPHA, task.gamma, LAM)
        v_old = v_next


def run_control_with_traces(task: Task, rule: Rule) -> None:
    Q, e = task.allocate_tables(2, True)
    for s, a, r, s_next, a_next, done in task.generate_transitions(Q, e):
        rule(Q, e, s, a, r, s_next, a_next, done, ALPHA, task.gamma, LAM)


def run_bandit(name: str, rule: Rule, pulls: int) -> None:
    """Ten arms. The parts that are not the student's rule are as the lesson has them."""
    rng = np.random.default_rng(0)
    means, Q, counts = rng.normal(size=10), np.zeros((1, 10)), np.zeros((1, 10))
    q, n, baseline = Q[0], counts[0], 0.0
    for t in range(1, pulls + 1):
        if name.endswith("_probs"):
            a = rng.choice(10, p=rule(q, EPSILON))
        elif name == "gradient_update":
            a = rng.choice(10, p=rl.bandits.softmax_probs(q, 1.0))
        else:
            scores = rule(q, n, t, 2.0) if name == "ucb_scores" else q
            explores = scores is q and rng.random() < EPSILON
            a = int(
                rng.integers(10) if explores else rng.choice(np.flatnonzero(scores == scores.max()))
            )
        r = rng.normal(means[a])
        if name == "contextual_update":
            rule(Q, counts, 0, a, r)
        elif name == "gradient_update":
            rule(q, a, r, baseline, ALPHA)
            baseline += (r - baseline) / t
        elif name == "constant_step_update":
            q[a] = rule(q[a], r, ALPHA)
        else:
            n[a] += 1
            q[a] = rule(q[a], r, n[a]) if name.endswith("_update") else q[a] + (r - q[a]) / n[a]
