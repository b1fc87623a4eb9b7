import functools

import numpy as np
import pytest

import rlcourse as rl

CLIFF = rl.envs.cliff_walking()


@pytest.mark.parametrize(
    ("options", "error", "pattern"),
    [
        ({"alpha": 0}, ValueError, "alpha is 0; it must be above 0"),
        ({"alpha": 1.5}, ValueError, "alpha is 1.5; it must be from 0 to 1"),
        ({"alpha": "0.1"}, ValueError, "alpha is '0.1'"),
        ({"alpha": lambda k: k / 100 + 0.5}, ValueError, r"alpha\[499\] is 5.49"),
        ({"epsilon": np.nan}, ValueError, "epsilon is nan"),
        ({"epsilon": [0.1, 0.2]}, ValueError, r"epsilon has shape \(2,\)"),
        ({"runs": 0}, ValueError, "runs is 0"),
        ({"episodes": 2.5}, ValueError, "episodes is 2.5"),
        ({"seed": -1}, ValueError, "seed is -1"),
        ({"threads": 0}, ValueError, "threads is 0"),
        ({"initial": np.zeros(3)}, ValueError, "initial has shape"),
        ({"truth": np.zeros(48)}, ValueError, "truth has shape"),
        ({"episode": 5}, TypeError, "no option 'episode'"),
        ({"runs": 10**6, "episodes": 10**6}, MemoryError, "runs=1,000,000 × episodes=1,000,000"),
        ({"max_steps": 10**13}, MemoryError, "max_steps"),
    ],
)
def test_bad_arguments_are_named(options, error, pattern):
    with pytest.raises(error, match=pattern):
        rl.td.sarsa(CLIFF, **options)


def test_a_schedule_may_be_a_function_or_an_array():
    one = rl.td.sarsa(CLIFF, epsilon=lambda k: 1 / (k + 1), episodes=50)
    other = rl.td.sarsa(CLIFF, epsilon=1 / np.arange(1, 51), episodes=50)
    np.testing.assert_array_equal(one.Q, other.Q)


def test_history_errors_and_returns_describe_the_same_run():
    corridor = rl.envs.gridworld("S..G", moves={"E": (0, 1)}, gamma=0.5)
    result = rl.td.td0(corridor, alpha=1, episodes=3, history=True, truth=[-1.75, -1.5, -1, 0])
    assert result.history[0].tolist() == [
        [0, 0, 0, 0],
        [-1, -1, -1, 0],
        [-1.5, -1.5, -1, 0],
        [-1.75, -1.5, -1, 0],
    ]
    assert result.errors[0, 2:] == pytest.approx([0.25 / 3**0.5, 0])
    assert result.returns.tolist() == [[-1.75] * 3]
    assert result.lengths.tolist() == [[3] * 3]


def test_divergence_is_announced():
    def update_divergently(Q, s, a, r, s_next, done, alpha, gamma):
        Q[s, a] = 3 * Q[s, a] + 1

    with pytest.warns(RuntimeWarning, match="diverged in 2 of 2 runs"):
        result = rl.td.q_learning(CLIFF, update=update_divergently, episodes=3, runs=2)
    assert "diverged" in repr(result)


def test_a_sweep_equals_its_separate_calls():
    study = rl.sweep(rl.td.sarsa, CLIFF, {"epsilon": [0.01, 0.4], "alpha": [0.1, 0.2, 0.5]}, runs=4)
    assert study.scores.shape == (2, 3, 4)
    separate = rl.td.sarsa(CLIFF, epsilon=0.4, alpha=0.2, runs=4)
    np.testing.assert_array_equal(study.scores[1, 1], separate.returns.mean(axis=1))
    assert study.best() == {"epsilon": 0.01, "alpha": 0.5}
    with pytest.raises(ValueError, match=r"grid\['alpha'\] is 0.1"):
        rl.sweep(rl.td.sarsa, CLIFF, {"alpha": 0.1})


def test_a_sweep_explains_a_slow_rule_once(capsys):
    rule = functools.partial(rl.td.sarsa_update)
    rl.sweep(rl.td.sarsa, CLIFF, {"alpha": [0.1, 0.2, 0.3]}, update=rule, episodes=1)
    assert capsys.readouterr().err.count("plain Python") == 1


@pytest.mark.parametrize(("steps", "runs"), [(120, 4), (2, 1)])
def test_a_sweep_shares_the_steps_of_a_slow_rule(monkeypatch, capsys, steps, runs):
    monkeypatch.setattr("rlcourse.core.training.experiment.PYTHON_STEP_LIMIT", steps)
    rule, grid = functools.partial(rl.td.sarsa_update), {"alpha": [0.1, 0.2, 0.3]}
    options = {"episodes": 2, "max_steps": 5, "runs": 20}  # 10 steps a run
    study = rl.sweep(rl.td.sarsa, CLIFF, grid, update=rule, **options)
    stderr = capsys.readouterr().err
    assert (stderr.count("plain Python"), stderr.count("You have")) == (1, 1)
    assert f"{runs} of the 20 runs" in stderr
    complete = rl.sweep(rl.td.sarsa, CLIFF, grid, update=rule, all_runs=True, **options)
    assert complete.scores.shape == (3, 20)
    np.testing.assert_array_equal(study.scores, complete.scores[:, :runs])
    assert rl.td.sarsa(CLIFF, update=rule, **options).runs == max(1, steps // 10)
