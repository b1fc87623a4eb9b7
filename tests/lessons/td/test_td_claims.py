"""What lesson 5's text says of each figure is true of the figure."""

import functools

import lesson_files
import numpy as np
import pytest

import rlcourse as rl

after = functools.partial(lesson_files.get_cell_result, "05_td")


def average_final_returns(result):
    return result.returns[:, -100:].mean()


def test_monte_carlo_is_right_on_average_but_noisy():
    V = after("stages = {")["mc"].V[:, 1:6]
    assert V.mean(axis=0) == pytest.approx(np.arange(1, 6) / 6, abs=0.02)
    assert V[:, 2].std() > 0.15


def test_the_walk_widget_moves_one_state_by_td_and_waits_by_monte_carlo():
    explorer = after("walk_steps").value
    for explorer.controls["step"].value in range(1, 12):
        monte_carlo, td = explorer.caption.split("Monte Carlo")[1].split("TD(0)")
        assert td.count(" to ") <= 1
        assert ("nothing" in monte_carlo) != (" end," in explorer.caption)


def test_td_ends_below_monte_carlo_and_larger_steps_settle_higher():
    cell = after('title="TD(0)"')
    mc, td = ([r.errors[:, -1].mean() for r in cell[name].values()] for name in ("mc", "td"))
    assert td == sorted(td)
    assert max(td) < min(mc)
    assert (min(mc), min(td)) == pytest.approx((0.08, 0.035), abs=0.004)


def test_sarsa_detours_and_one_run_in_six_never_arrives():
    cell = after("a typical run")
    assert len(cell["shortest"]) == 13
    assert len(cell["routes"][cell["run"]]) == 17
    assert np.mean([not route.terminated for route in cell["routes"]]) == pytest.approx(
        1 / 6, abs=0.03
    )


def test_the_loop_shortens_its_episodes():
    lengths = np.array(after("Your loop")["lengths"])
    assert lengths[:, 0].mean() > 200
    assert np.median(lengths[:, 90:]) == pytest.approx(20, abs=2)


def test_expected_sarsa_reaches_the_limit_and_sarsa_stays_below():
    cell = after("best possible with")
    assert average_final_returns(cell["expected"]) == pytest.approx(-20.7, abs=0.3)
    assert average_final_returns(cell["sarsa"]) == pytest.approx(-27, abs=0.8)


def test_q_learning_earns_what_the_optimal_route_earns_under_exploration():
    cell = after("optimal route with")
    cliff = cell["cliff"]
    exploring = rl.policies.epsilon_greedy(cliff, rl.dp.solve(cliff).Q, 0.1)
    assert rl.dp.evaluate(cliff, exploring).V[36] == pytest.approx(-50.8000476668)
    assert cell["q"].returns.shape == (1000, 500)
    assert (
        average_final_returns(cell["q"]),
        average_final_returns(cell["sarsa"]),
    ) == pytest.approx((-50, -27), abs=1)


def test_the_replay_shows_both_learners_on_their_usual_routes():
    controls, steps = (explorer := after("widgets.td.replay").value).controls, {}
    controls["step"].value = 60
    for controls["learner"].value in ("Q-learning", "Sarsa"):
        for controls["attempt"].value in range(1, 6):
            assert "at the goal" in explorer.caption
            count = int(explorer.caption.split("Steps: ")[1].split(".")[0])
            steps.setdefault(controls["learner"].value, []).append(count)
    assert (min(steps["Q-learning"]), min(steps["Sarsa"])) == (13, 17)


def test_the_gap_closes_without_exploration():
    explorer = after("def compare").value
    explorer.controls["epsilon"].value = 0
    assert explorer.caption.endswith("-13 for Sarsa and -13 for Q-learning.")


def test_only_sarsa_collapses_at_a_step_of_one():
    cell = after("rl.sweep")
    sarsa, q, expected = (study.mean for study in cell["studies"])
    assert sarsa[-1] < -300
    assert q == pytest.approx(-51, abs=1.5)
    assert expected == pytest.approx(-21, abs=1.5)
    early = [line.get_ydata() for line in cell.figures[0].axes[0].lines]
    assert np.all(early[2] > np.maximum(early[0], early[1]))
    assert np.all(np.diff(early[2]) > 0)


def test_goal_reward_propagates_about_one_cell_per_episode():
    q = after("maze = ")["q"]
    known = (q.history[0].max(axis=2) > 0).sum(axis=1)
    assert known[1] == 1
    assert 8 <= known[10] <= 13
    assert q.lengths[0, 0] >= 200


def test_batch_estimates_differ_on_the_eight_episode_example():
    assert after("V_mc, V_td").printed.splitlines() == [
        "Monte Carlo: V(A) = 0.00, V(B) = 0.75",
        "TD(0):       V(A) = 0.75, V(B) = 0.75",
    ]


def test_batch_td_has_less_error_than_batch_monte_carlo():
    mc, td = (line.get_ydata() for line in after("batch_td").figures[0].axes[0].lines)
    assert np.all(td[2:] < mc[2:])
    assert (mc[-1], td[-1]) == pytest.approx((0.056, 0.037), abs=0.002)


def test_sarsa_finds_the_shortest_route_of_the_windy_grid():
    cell = after("windy = ")
    assert min(map(len, cell["routes"])) == 15
    assert np.mean([route.terminated for route in cell["routes"]]) == pytest.approx(0.5, abs=0.12)
    assert cell["sarsa"].lengths[:, :160].sum(axis=1).mean() == pytest.approx(8000, rel=0.02)
    assert not cell["sarsa"].truncated.any()


def test_double_q_avoids_maximization_bias():
    q, double = ((r.first_actions == 0).mean(axis=0) for r in after("trap, LEFT")["results"])
    assert q[19] > 0.9
    assert q[-1] == pytest.approx(0.12, abs=0.01)
    assert double.max() < 0.52
    assert double[-1] < 0.07
