"""Lesson 3's statements about its figures match the figures' data."""

import functools

import lesson_files
import numpy as np
import pytest

import rlcourse as rl
from rlcourse.dp.rules import solve_policy

after = functools.partial(lesson_files.get_cell_result, "03_dp")


def get_caption(explorer, **values):
    for name, value in values.items():
        explorer.controls[name].value = value
    return explorer.caption


def test_worked_examples_match_the_text():
    answers = after("def design_route")
    P = np.array([[[1, 0], [0.5, 0.5]], [[0, 1], [0.5, 0.5]]])
    R, legal, pi = 0 * P + [0, 4], np.ones((2, 2), bool), np.full((2, 2), 0.5)
    V, Q = np.array([2.0, 6.0]), np.array([[2.0, 0.0], [6.0, 3.0]])
    assert answers["evaluation_sweep"](P, R, pi, V, 0.5).tolist() == [2.5, 5.5]
    assert answers["improve_policy"](P, R, legal, [0, 0], V, 0.5).tolist() == [1, 0]
    assert answers["iterate_values"](P, R, legal, 0.5, 1.5).tolist() == [4.375, 7]
    assert answers["q_iteration_sweep"](P, R, legal, Q, 0.5).tolist() == [[1, 4], [7, 4]]
    answers["evaluate_in_place"](P, R, pi, V, 0.5, 1.0)
    assert V.tolist() == [2.5, 5.5625]
    recorder = rl.dp.Recorder(rl.MDP.from_arrays(P, R, 0.5))
    assert answers["iterate_policy"](P, R, legal, [0, 1], 0.5, recorder).tolist() == [1, 0]
    assert np.allclose(recorder.values, [[0, 8 / 3], [16 / 3, 8]])
    assert np.allclose(solve_policy(P, R, np.array([1, 0]), 0.5), [16 / 3, 8])


def test_sweep_widget_caption_reports_the_backup():
    explorer = after("widgets.dp.sweeps").value
    assert "is −1.75, and your function gives −1.75" in get_caption(explorer, sweep=2, state=1)
    assert "is −2.00, and your function gives −2.00" in get_caption(explorer, state=5)


def test_errors_nearly_reach_the_contraction_bound():
    errors = after("trail = [")["errors"]
    for gamma in (0.5, 0.9, 0.99):
        error_curve = np.array(errors[f"γ = {gamma}"][:30])
        ratio = error_curve / (error_curve[0] * gamma ** np.arange(30))
        assert 0.85 < ratio.min() <= ratio.max() <= 1 + 1e-6
    assert np.argmax(np.array(errors["γ = 0.9"]) < errors["γ = 0.9"][0] / 100) == 44
    rate = errors["γ = 0.99"][100] / errors["γ = 0.99"][99]
    assert np.log(0.01) / np.log(rate) == pytest.approx(460, abs=10)


def test_the_error_is_far_above_theta_and_in_place_saves_a_third():
    variables = after("Your error")
    assert np.all(
        (50 * variables["thetas"] < variables["missed"])
        & (variables["missed"] < 99 * variables["thetas"])
    )
    two_array_sweeps, in_place_sweeps = (
        np.argmax(np.array(deltas) < 1e-3) for deltas in variables["changes"].values()
    )
    assert in_place_sweeps / two_array_sweeps == pytest.approx(2 / 3, abs=0.03)


def test_one_improvement_raises_every_value_but_is_not_optimal():
    variables = after("Gain in value")
    assert np.sum(variables["before"] < 0) == 23
    assert np.all(variables["after"] > variables["before"])
    assert np.any(variables["after"] < rl.dp.solve(variables["grid"]).V - 1)


def test_figure_4_1_matches_the_textbook_and_is_optimal_from_sweep_3():
    variables = after("arrows = ")
    small, tables = variables["small"], variables["tables"]
    assert np.flatnonzero(tables[2] == -1.75).tolist() == [1, 4, 11, 14]
    assert tables[3][:4] == pytest.approx([0, -2.4375, -2.9375, -3])
    assert tables[10][:4] == pytest.approx([0, -6.1, -8.4, -9.0], abs=0.05)
    assert tables[500][:8] == pytest.approx([0, -14, -20, -22, -14, -18, -20, -20])
    optimal = rl.dp.solve(small).best_actions
    greedy = [rl.policies.best_actions(small, rl.dp.action_values(small, V)) for V in tables]
    assert [k for k, arrows in enumerate(greedy) if (arrows & ~optimal).any()] == [0, 1, 2]


def test_policy_iteration_is_monotonic_and_evaluates_eight_policies():
    values = np.array(after("Your final policy")["record"].values)
    assert len(values) == 8
    assert np.diff(values, axis=0).min() > -1e-9
    assert values[-1].max() == pytest.approx(10 / (1 - 0.9**5))


def test_the_counterexample_first_changes_the_unvisited_state():
    explorer = after("widgets.dp.counterexample").value
    assert [get_caption(explorer, step=step).split(": ")[1] for step in range(6)] == [
        "from the start this policy plays LL, worth 5.",
        "“after R” switches to R, which is worth 10 against 0.",
        "from the start this policy plays LL, worth 5.",
        "“start” switches to R, which is worth 10 against 5.",
        "from the start this policy plays RR, worth 10.",
        "no action changes, so the policy is stable.",
    ]
    for first in ("RLL", "LRL"):
        assert "stable" in get_caption(explorer, first_policy=first)


def test_the_greedy_policy_is_optimal_before_the_values_are():
    rough = after("its policy loses")["rough"]
    assert min(rough[9.5]) > 3
    assert rough[1] == pytest.approx((20, 0), rel=0.06, abs=1e-9)


def test_truncated_evaluation_does_least_work_at_ten_sweeps():
    variables = after("modified_policy_iteration")
    assert variables["sweeps"][variables["work"].argmin()] == 10
    assert variables["rounds"][0] == 74
    assert set(variables["rounds"][variables["sweeps"] >= 10]) <= {8, 9, 10}
    for plan in variables["plans"]:
        assert abs(plan.V - rl.dp.solve(variables["maze"]).V).max() < 1e-4


def test_values_propagate_to_the_maze_start_in_sweep_14():
    variables = after("def spread")
    ties = [np.ptp(Q[variables["dyna"].start.argmax()]) == 0 for Q in variables["Qs"]]
    assert ties == [True] * 14 + [False] * 3


def test_each_playground_control_changes_the_optimal_route():
    explorer = after("widgets.dp.playground").value
    assert "crosses the bridge to G. The start is worth 6.56" in explorer.caption
    assert "near exit" in get_caption(explorer, gamma=0.4)
    assert "detour" in get_caption(explorer, gamma=0.9, noise=0.2)
    assert "never leaves" in get_caption(explorer, noise=0, step_reward=2)


def test_designs_produce_their_routes_and_stay_has_the_highest_value():
    variables = after("worth[route]")
    assert max(variables["worth"], key=variables["worth"].get) == "stay"
    plans = [
        rl.dp.solve(rl.dp.crossroads(*variables["design_route"](r))) for r in variables["routes"]
    ]
    paths = [rl.rollout(rl.dp.crossroads(), plan.policy, max_steps=30) for plan in plans]
    assert list(map(len, paths)) == [3, 5, 11, 30]


def test_noise_free_model_predicts_8_but_earns_a_negative_return():
    variables = after("Planned for no noise")
    informed, naive = map(np.array, variables["earned"].values())
    assert variables["model"].start @ variables["V"] == pytest.approx(10 * 0.95**4)
    assert variables["noises"][np.argmax(naive < 0)] == pytest.approx(0.3)
    assert informed.min() > 3


def test_figure_4_2_takes_four_improvements():
    recorder = after("car_rental")["record"]
    assert np.count_nonzero(np.diff(recorder.policies, axis=0), axis=1).tolist() == [
        318,
        272,
        79,
        8,
    ]
    moves = recorder.policies[-1].reshape(21, 21) - 5
    assert (moves[20, 0], moves[0, 20], moves.min()) == (5, -4, -4)
    assert np.sum(moves > 0) > 2 * np.sum(moves < 0)
    assert recorder.values[-1][[0, -1]] == pytest.approx([421.414063, 636.989607])


def test_figure_4_3_has_tied_stakes_and_bold_play_is_optimal():
    variables = after("envs.gambler")
    best, capital = variables["best"], np.arange(1, 100)
    assert variables["V"][[25, 50, 75]] == pytest.approx([0.16, 0.4, 0.64])
    assert np.sum(best.sum(axis=1) > 1) == 72
    assert best[capital - 1, np.minimum(capital, 100 - capital)].all()
    assert best.argmax(axis=1)[[24, 49, 74]].tolist() == [25, 50, 25]


def test_recorder_interrupts_an_infinite_loop():
    recorder = rl.dp.Recorder(rl.envs.two_step_tree())
    for _ in range(recorder.MOST_CALLS):
        recorder([0, 0, 0, 0])
    assert len(recorder.policies) == 1
    with pytest.raises(RuntimeError, match="has not stopped"):
        recorder([0, 0, 0, 0])
