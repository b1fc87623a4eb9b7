"""What the playground's text says will happen, with the notebook's own playgrounds."""

import functools
import re

import lesson_files
import numpy as np
import pytest

import rlcourse as rl

after = functools.partial(lesson_files.get_cell_result, "07_playground")
N, E, S, W = range(4)


def get_start_value(playground, table):
    return table[playground.mdp.start.argmax()]


def compute_greedy_route(playground, Q):
    episode = rl.rollout(playground.mdp, Q.argmax(axis=1), max_steps=50)
    assert episode.terminated
    return playground.board.layout.cells[episode.states].tolist()


def test_values_propagate_one_cell_per_sweep():
    playground = after('versus="Policy iteration"').value.run(5)
    assert playground.runs[1].converged
    assert get_start_value(playground, playground.run(8).V) == 0
    assert get_start_value(playground, playground.run(1).V) == pytest.approx(0.95**13)


def test_the_bonus_wins_at_both_ends_of_gamma():
    playground = after('"temptation"').value
    for gamma, action in ((0.3, W), (0.8, E), (0.99, W)):
        q = get_start_value(playground, playground.set(gamma=gamma).exact.Q)
        assert q.argmax() == action
        assert q.max() == pytest.approx(max(gamma / (1 - gamma), 20 * gamma**4))
    assert "for ever" in playground.set(gamma=1).exact.unavailable_reason


def test_a_little_slip_closes_the_bridge():
    playground = after('"bridge"').value
    short, long = playground.set(slip=0.03).exact.Q, playground.set(slip=0.04).exact.Q
    assert [get_start_value(playground, Q).argmax() for Q in (short, long)] == [E, N]
    playground.set(slip=0)
    assert (
        len(compute_greedy_route(playground, long))
        == len(compute_greedy_route(playground, short)) + 6
    )


def test_q_learning_and_expected_sarsa_converge_to_different_cliff_routes():
    playground = after('versus="Expected Sarsa"').value.run(500)
    q_learning, sarsa = playground.runs
    assert np.mean(q_learning.returns[100:]) == pytest.approx(-50, abs=6)
    assert np.mean(sarsa.returns[100:]) == pytest.approx(-21, abs=1)
    assert len(compute_greedy_route(playground, q_learning.Q)) - 1 == 13
    assert [2, 5] not in compute_greedy_route(playground, sarsa.exact.Q)

    gaps = abs(playground.board.layout.to_grid(q_learning.V - q_learning.exact.V))
    assert gaps[2].max() < 1e-6 < 0.5 < gaps[0].max()
    playground.set(epsilon=0)
    np.testing.assert_allclose(sarsa.exact.Q, q_learning.exact.Q)
    del playground.runs[1]
    playground.set(epsilon=1).run(60)
    assert q_learning.error < 0.01
    assert np.mean(q_learning.returns[-60:]) < -1000


def test_traces_share_the_first_reward_among_all_that_was_tried():
    plain, traced = after("Replacing Sarsa").value.run().runs
    assert plain.path == traced.path
    assert np.count_nonzero(plain.Q) == 1
    T, expected = traced.steps, np.zeros_like(traced.Q)
    for t in range(T):
        expected[traced.path[t], traced.world.actions[t]] = 0.5 * 10 * (0.95 * 0.9) ** (T - 1 - t)
    np.testing.assert_allclose(traced.Q, expected)


def test_dyna_needs_fewer_steps_and_finds_its_way_round_a_new_wall():
    playground = after('algorithm="Dyna-Q"').value.run(20)
    dyna, plain = playground.runs
    assert round(plain.steps / dyna.steps) == 5
    assert [0, 2] in compute_greedy_route(playground, dyna.Q)
    del playground.runs[1]
    assert [4, 2] in compute_greedy_route(playground, playground.paint("wall", (0, 2)).run(20).Q)


def test_the_example_rule_is_recognised():
    playground = after("def wary").value.run(2)
    assert playground.chosen == ["wary as Q-learning", "Q-learning"]
    assert not playground.runs[0].failure


def test_the_closing_example_leaves_a_route_to_the_goal():
    source = (lesson_files.ROOT / "solutions/07_playground/playground.md").read_text(
        encoding="utf-8"
    )
    playground = rl.widgets.Playground()
    exec(re.findall(r"```python\n(.*?)```", source, re.S)[-1], {"playground": playground})
    assert compute_greedy_route(playground, playground.exact.Q)[-1] == [0, 7]
