"""Random MDPs of any size, and their values to 60 digits by code that shares none with rl.dp."""

import decimal

import numpy as np
import scipy

import rlcourse as rl

STRUCTURES = ("chain", "grid", "random", "dense")
REWARD_KINDS = ("mixed", "costs", "goal", "idle")
to_decimal = np.frompyfunc(decimal.Decimal, 1, 1)


def build_mdp(seed, state_count, structure, reward_kind, gamma, reward_unit):
    """Return an MDP with 3 actions. The last state is terminal, unless gamma < 1 and by chance."""
    rng, side = np.random.default_rng(seed), int(state_count**0.5)
    shape = state_count, 3, 12 if structure == "dense" else 2
    s, a = np.arange(state_count)[:, None, None], np.arange(3)[:, None]
    if structure == "chain":
        s_next = s + rng.choice([-1, 1, 2], shape)
    elif structure == "grid":
        s_next = s + rng.choice([-side, -1, 1, side], shape)
    elif structure == "dense" and state_count > 1000:  # the reference must factorise it
        s_next = s + rng.integers(-side, side, shape)
    else:
        s_next = rng.integers(state_count, size=shape)
    probs = rng.dirichlet(np.ones(shape[2]), shape[:2])
    is_episodic = gamma == 1 or reward_kind == "goal" or rng.random() < 0.3
    end_probs = is_episodic * 10 ** rng.uniform(-7, -1) * rng.uniform(0.5, 1, (*shape[:2], 1))
    probs = np.concatenate([probs * (1 - end_probs), end_probs], axis=2)
    s_next = np.concatenate(
        [s_next % (state_count - 1), np.full(end_probs.shape, state_count - 1)], axis=2
    )
    rewards = rng.normal(size=end_probs.shape) * np.ones(probs.shape)
    if reward_kind == "goal":
        rewards[:, :, :-1] = 0
    elif reward_kind != "mixed":
        rewards = -0.1 - abs(rewards)
    if reward_kind == "idle":  # action 0 waits, at no cost
        s_next[:, 0], rewards[:, 0] = s[:, 0], 0
    return rl.MDP.from_outcomes(
        state_count,
        3,
        (s, a, s_next, probs, rewards * reward_unit),
        gamma=gamma,
        terminal=[state_count - 1] if is_episodic else None,
    )


def compute_exact_values(mdp, pi, optimal):
    """Return V^pi, or V* by policy iteration from `pi`, as Decimals with a residual below 1e-45.

    With gamma = 1, each row of P is normalised exactly, and `pi` must terminate.
    """
    P, (S, A) = mdp.transition_matrix, mdp.legal.shape
    with decimal.localcontext(prec=80):
        probs, rewards = to_decimal(P.data), to_decimal(mdp.expected_reward)
        if mdp.gamma == 1:
            probs /= np.repeat(np.add.reduceat(probs, P.indptr[:-1]), np.diff(P.indptr))
        weights, V = probs * decimal.Decimal(mdp.gamma), to_decimal(np.zeros(S))
        tolerance = abs(rewards).max() * decimal.Decimal("1e-45")
        while True:
            mixing = scipy.sparse.csr_array(
                (pi.ravel() * np.repeat(~mdp.terminal, A), np.arange(S * A), np.arange(S + 1) * A)
            )
            matrix = scipy.sparse.eye_array(S) - mdp.gamma * mixing @ P
            factors, exact_pi = scipy.sparse.linalg.splu(matrix.tocsc()), to_decimal(pi)
            for _ in range(60):
                next_values = np.add.reduceat(weights * V[P.indices], P.indptr[:-1])
                advantages = rewards + next_values.reshape(S, A) - V[:, None]
                residuals = (exact_pi * advantages).sum(axis=1)
                if abs(residuals).max() <= tolerance:
                    break
                V = V + to_decimal(factors.solve(residuals.astype(float)) * ~mdp.terminal)
            else:
                raise AssertionError("The reference solution did not converge.")
            can_improve = advantages.max(axis=1) > tolerance * 10**15
            if not (optimal and can_improve.any()):
                return V
            pi = np.where(can_improve[:, None], np.eye(A)[advantages.argmax(axis=1)], pi)


def compute_error(V, exact_values):
    return float(abs(to_decimal(V) - exact_values).max())
