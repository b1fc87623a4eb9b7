import pickle
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import scipy
from hypothesis import given
from models import build_random_mdp, seeds

import rlcourse as rl
from rlcourse.core.models import parsing

P, R = np.full((4, 2, 4), 0.25), np.ones((4, 2))


def copy_with_entry(array, index, value):
    array = array.astype(float)
    array[index] = value
    return array


@given(seeds)
def test_dense_sparse_and_function_forms_agree(seed):
    mdp = build_random_mdp(seed)
    options = {"terminal": mdp.terminal, "legal": mdp.legal}
    sparse = rl.MDP.from_arrays(
        scipy.sparse.csr_matrix(mdp.P.reshape(18, 6)), mdp.expected_reward, 0.9, **options
    )
    function = rl.MDP.from_function(
        lambda s, a: zip(mdp.P[s, a], range(6), mdp.R[s, a], strict=True),
        lambda s: np.flatnonzero(mdp.legal[s]),
        states=range(6),
        terminal=[5],
        gamma=0.9,
    )
    for other in (sparse, function, pickle.loads(pickle.dumps(mdp))):
        np.testing.assert_allclose(rl.dp.solve(other).V, rl.dp.solve(mdp).V, atol=1e-12)


def test_a_model_is_immutable():
    given = P.copy()
    mdp = rl.MDP.from_arrays(given, R, 0.9)
    given[:] = 0
    assert mdp.P.sum() == 8
    for array in (mdp.P, mdp.R, mdp.start, mdp.legal, mdp.outcomes.probs, mdp.expected_reward):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(AttributeError):
        mdp.gamma = 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"P": copy_with_entry(P, (3, 1, 0), 0.15)},
            r"P\[3, 1\] sums to 0.9; each legal action's row",
        ),
        ({"P": copy_with_entry(P, (1, 0, 2), np.nan)}, r"P\[1, 0, 2\] is nan"),
        ({"P": copy_with_entry(P, (1, 0), [-0.5, 1, 0.5, 0])}, r"P\[1, 0, 0\] is -0.5"),
        ({"R": copy_with_entry(R, (2, 1), np.nan)}, r"R\[2, 1.* is nan"),
        ({"P": P.transpose(1, 0, 2)}, r"P has shape \(2, 4, 4\)"),
        ({"P": [[[1]], [[1, 0]]]}, "P must be a rectangular array"),
        ({"P": scipy.sparse.eye_array(7, 4)}, r"must have shape \(S·A, S\)"),
        ({"R": np.ones(4)}, r"R has shape \(4,\)"),
        ({"gamma": -0.1}, "gamma is -0.1"),
        ({"legal": copy_with_entry(R, 2, 0)}, "State 2 has no legal action"),
        ({"start": 4}, "start is 4"),
        ({"start": [0.5, 0, 0, 0]}, "start sums to 0.5"),
        ({"terminal": [9]}, "terminal must be"),
        ({"terminal": [0, 0, 0, 1]}, "a mask or a list"),
    ],
)
def test_invalid_arrays_raise_a_specific_error(arguments, message):
    with pytest.raises(ValueError, match=message):
        rl.MDP.from_arrays(**({"P": P, "R": R, "gamma": 0.9} | arguments))


@pytest.mark.parametrize(
    ("transitions", "actions", "message"),
    [
        (
            lambda s, a: [(0.5, s, 0)],
            ["go"],
            r"transitions\(0, 'go'\): the probabilities sum to 0.5",
        ),
        (lambda s, a: (s, 0), ["go"], r"a list of \(probability, next state, reward\)"),
        (lambda s, a: [(1, s, np.nan)], ["go"], "a reward is nan"),
        (lambda s, a: [(1, [s], 0)], ["go"], "unhashable"),
        (lambda s, a: [(1, s + 1, 0)], lambda s: ["go"] * (s < 2), "State 2 has no action"),
        (lambda s, a: [(1, s + 1, 0)], ["go"], "over 100 states can be reached"),
    ],
)
def test_an_invalid_transition_function_raises_a_specific_error(
    transitions, actions, message, monkeypatch
):
    monkeypatch.setattr(parsing, "MAX_STATES", 100)
    with pytest.raises(ValueError, match=message):
        rl.MDP.from_function(transitions, actions, start=0, gamma=0.9)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([2, 2], "2 is illegal in state 0"),
        ([0, 3], r"policy\[1\] is 3"),
        ([[0.5, 0.4, 0], [1, 0, 0]], r"policy\[0\] sums to 0.9"),
        ([0, 0, 0], "policy has shape"),
    ],
)
def test_an_invalid_policy_raises_a_specific_error(policy, message):
    with pytest.raises(ValueError, match=message):
        rl.dp.evaluate(rl.envs.recycling_robot(), policy)


def test_a_terminal_label_that_matches_nothing_is_refused():
    with pytest.raises(ValueError, match="terminal must be a list of states, and 1 is not"):
        rl.MDP.from_function(
            lambda s, a: [(1, (1, 0), 1)], 1, start=(0, 0), terminal=(1, 0), gamma=1
        )


def test_a_dense_table_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="dense table for 250,000 states"):
        _ = rl.envs.gridworld(["." * 500] * 500, gamma=0.9).P


def test_labels_are_escaped_in_html():
    mdp = rl.MDP.from_function(lambda s, a: [(1, s, 0)], ["<b>"], start="<script>", gamma=0.5)
    assert "<script>" not in mdp._repr_html_()
    assert "&lt;b&gt;" in mdp._repr_html_()


@pytest.mark.parametrize(
    ("name", "states", "starts", "discounted", "undiscounted"),
    [
        ("FrozenLake-v1", 16, 1, 0.542025932, 0.823529411741),
        ("CliffWalking-v1", 48, 1, -12.2478977001, -13),
        ("Taxi-v4", 500, 300, 6.32746431492, 7.93),
    ],
)
def test_models_from_gymnasium(name, states, starts, discounted, undiscounted):
    mdp = rl.MDP.from_gymnasium(gymnasium.make(name), gamma=0.99)
    assert (mdp.n_states, np.count_nonzero(mdp.start)) == (states, starts)
    assert mdp.start @ rl.dp.solve(mdp).V == pytest.approx(discounted, abs=1e-7)
    for solution in (
        rl.dp.solve(mdp.with_gamma(1)),
        rl.dp.value_iteration(mdp.with_gamma(1), 1e-10),
    ):
        assert mdp.start @ solution.V == pytest.approx(undiscounted, abs=1e-7)


def test_frozen_lake_within_its_time_limit():
    lake = rl.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"), gamma=1)
    assert rl.dp.backward_induction(lake, 100).V[0, 0] == pytest.approx(0.744190287829)


def test_final_and_nonfinal_entries_to_a_state_add_a_terminal_state():
    table = {0: {0: [(0.5, 0, 1.0, False), (0.5, 0, 3.0, True)]}}
    one = SimpleNamespace(n=1)
    env = SimpleNamespace(
        P=table, observation_space=one, action_space=one, initial_state_distrib=[1]
    )
    assert rl.dp.solve(rl.MDP.from_gymnasium(env, 1)).V.tolist() == pytest.approx([4, 0])
    with pytest.raises(ValueError, match="no transition table"):
        rl.MDP.from_gymnasium(gymnasium.make("CartPole-v1"), 1)


def test_to_gymnasium_masks_actions_and_truncates():
    env = rl.envs.recycling_robot().to_gymnasium(max_steps=2)
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 1, 0]
    s, r, terminated, truncated, info = env.step(2)  # recharge is illegal, so it waits
    assert (s, r, terminated, truncated, info["action"]) == (0, 1, False, False, 1)
    assert env.step(1)[2:4] == (False, True)


@pytest.mark.parametrize("is_sparse_P", [False, True])
@pytest.mark.parametrize(
    "to_sparse", [scipy.sparse.csr_array, scipy.sparse.coo_matrix, scipy.sparse.lil_array]
)
def test_rewards_may_be_sparse(to_sparse, is_sparse_P):
    rng = np.random.default_rng(0)
    probs = rng.dirichlet(np.ones(4), (4, 2))
    rewards = rng.normal(size=probs.shape) * (probs > 0.2)
    expected = (probs * rewards).sum(axis=2)
    given_P = to_sparse(probs.reshape(8, 4)) if is_sparse_P else probs
    flat = rewards.reshape(8, 4)
    for given_R in (to_sparse(flat), to_sparse(expected), scipy.sparse.coo_array(rewards), flat):
        mdp = rl.MDP.from_arrays(given_P, given_R, 0.9)
        np.testing.assert_allclose(mdp.expected_reward, expected)
