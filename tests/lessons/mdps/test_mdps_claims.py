"""Lesson 2's statements about its figures and examples match their data."""

import functools
import itertools
import re

import lesson_files
import numpy as np
import pytest

import rlcourse as rl

after = functools.partial(lesson_files.get_cell_result, "02_mdps")
A, B = 1, 3

# Sutton and Barto's figures for the 5×5 gridworld.
RANDOM_VALUES = [
    [3.3, 8.8, 4.4, 5.3, 1.5],
    [1.5, 3.0, 2.3, 1.9, 0.5],
    [0.1, 0.7, 0.7, 0.4, -0.4],
    [-1.0, -0.4, -0.4, -0.6, -1.2],
    [-1.9, -1.3, -1.2, -1.4, -2.0],
]
OPTIMAL_VALUES = [
    [22.0, 24.4, 22.0, 19.4, 17.5],
    [19.8, 22.0, 19.8, 17.8, 16.0],
    [17.8, 19.8, 17.8, 16.0, 14.4],
    [16.0, 17.8, 16.0, 14.4, 13.0],
    [14.4, 16.0, 14.4, 13.0, 11.7],
]
OPTIMAL_ACTIONS = "E NESW W NESW W NE N NW W W" + " NE N NW NW NW" * 3


def get_caption(explorer, **values):
    for name, value in values.items():
        explorer.controls[name].value = value
    return explorer.caption


def test_worked_examples_match_the_text():
    variables = after("def greedy_policy")
    P, R = variables["robot_model"](0.8, 0.4, 2, 1, -3)
    legal, V, one_hot = variables["robot"].legal, np.array([10.0, 5.0]), np.eye(3)
    pi, Q = np.array([[1, 0, 0], [0, 0.5, 0.5]]), np.array([[10, 8, 0], [2, 4, 6]])
    expected_q, best = (
        [[10.1, 10, 0], [6.2, 5.5, 9]],
        variables["solve_bellman"](P, R, one_hot[[0, 2]], 0.9),
    )
    for actual, expected in [
        ((P[1, 0], R[1, 0]), [[0.6, 0.4], [-3, 2]]),
        (variables["discounted_returns"]([1, 1, 1], 0.9), [2.71, 1.9, 1]),
        (variables["discounted_returns"]([1, 2, 8], 0.5), [4, 6, 8]),
        (variables["q_from_v"](P, R, V, 0.9), expected_q),
        (variables["q_backup"](P, R, pi, Q, 0.9), expected_q),
        (variables["solve_bellman"](P, R, one_hot[[1, 0]], 0.9), [10, 6.875]),
        (variables["solve_bellman"](P, R, one_hot[[0, 1]], 0.9).round(2), [13.57, 10]),
        (variables["optimality_residual"](P, R, legal, V, 0.9), [0.1, 4]),
        (variables["optimality_residual"](P, R, legal, -V, 0.9), [3.9, 1.5]),
        (variables["greedy_policy"](P, R, legal, V, 0.9), [0, 2]),
        (variables["greedy_policy"](P, R, legal, -V, 0.9), [0, 1]),
        (best.round(2), [16.95, 15.25]),
        (variables["q_from_v"](P, R, best, 0.9)[1].round(1), [13.6, 14.7, 15.3]),
    ]:
        assert np.allclose(actual, expected), (actual, expected)


def test_transition_graph_has_seven_edges():
    assert len(after("transition_graph")["yours"].outcomes.probs) == 7


def test_previous_action_determines_arrival():
    variables = after("steps += ")
    assert variables["arrived"].mean() == pytest.approx(1 / 7, abs=0.02)
    assert np.array_equal(variables["arrived"], variables["before"] == "N")


def test_deterministic_memoryless_policy_arrives_from_at_most_four_cells():
    maze = rl.envs.sensor_maze()
    _, examples, observations = np.unique(
        rl.mdps.wall_readings(maze), return_index=True, return_inverse=True
    )
    arriving = [
        rl.mdps.arrival_chances(maze, np.array(actions)[observations], 11)[~maze.terminal].sum()
        for actions in itertools.product(*map(np.flatnonzero, maze.legal[examples]))
    ]
    assert max(arriving) == 4


def test_stochastic_policy_outperforms_deterministic_memoryless_policies():
    explorer = after("blind_robot").value
    assert re.search("from 4 of the 10.* 40%", get_caption(explorer, east=1, north=0))
    stochastic_caption = get_caption(explorer, east=0.5, north=0.5)
    assert "from 10 of the 10" in stochastic_caption
    assert "82%" in stochastic_caption
    for east, north in ((0.25, 0.5), (0.75, 0.5), (0.5, 0.25), (0.5, 0.75)):
        assert int(re.search(r"(\d+)%", get_caption(explorer, east=east, north=north))[1]) < 82


def test_delayed_reward_return_is_positive_only_for_high_gamma():
    returns = after("rewards[19]")["returns"].values()
    assert [G[0] > 0 for G in returns] == [True, True, False, False]
    assert {G[-1] for G in returns} == {10}


def test_returns_are_spread_around_the_value_and_lower_after_an_early_rescue():
    variables = after("ax.hist")
    samples = variables["samples"]
    assert (samples.min(), samples.max()) == pytest.approx((7, 17), abs=0.6)
    assert samples.mean() == pytest.approx(variables["exact"], abs=0.1)
    assert round(variables["exact"]) == 13
    rescued = np.array([-3 in run.rewards[:10] for run in variables["runs"]])
    assert samples[rescued].mean() < samples[~rescued].mean() - 2


def test_waiting_has_highest_reward_and_recharging_highest_value():
    variables = after("Action on a low battery")
    assert variables["robot"].expected_reward[1] == pytest.approx([-1, 1, 0])
    assert variables["Q"][1].argmax() == 2
    assert (variables["Q"][1, 2], variables["Q"][1].mean(), variables["V"][1]) == pytest.approx(
        (11.69, 10.75, 10.75), abs=0.005
    )


def test_random_policy_values_match_the_textbook():
    assert after("Value of the random policy")["V"].reshape(5, 5).round(1).tolist() == RANDOM_VALUES


@pytest.mark.parametrize(
    ("row", "column", "term"), [(0, 1, "W: 10 + 0.9 × −1.35"), (4, 4, "S: −1 + 0.9 × −1.98")]
)
def test_mean_action_value_equals_the_state_value(row, column, term):
    text = get_caption(after("look_ahead").value, row=row, column=column)
    mean, value = re.search(r"bars is (\S+), and V is (\S+)\.$", text).groups()
    assert term in text
    assert mean == value
    assert float(value.replace("−", "-")) == pytest.approx(RANDOM_VALUES[row][column], abs=0.05)


def test_action_values_in_state_a_are_equal():
    variables = after("Value of the random policy")
    grid = variables["grid"]
    assert (
        variables["q_from_v"](grid.P, grid.R, variables["V"], 0.9)[A].round(1).tolist() == [8.8] * 4
    )


def test_backups_converge_monotonically_from_both_sides():
    rising, falling = after("Backups")["paths"].values()
    assert (rising, falling) == (sorted(rising), sorted(falling, reverse=True))
    assert (rising[-1], falling[-1]) == pytest.approx((11.69, 11.69), abs=0.1)


def test_policy_order_is_partial_with_a_maximum():
    variables = after("mixed = ")
    points = [line.get_xydata()[0] for line in variables.figures[0].axes[0].lines]
    searching, _, best, _, waiting, _ = points
    assert (searching > waiting).tolist() == [True, False]
    assert np.round([searching, waiting], 1).tolist() == [[13.4, 9.8], [10, 10]]
    assert np.all(best >= np.array(points + variables["mixed"]))


def test_only_optimal_values_have_zero_residual_everywhere():
    random, planned = after("candidates = ")["residuals"].values()
    assert np.flatnonzero(random < 1e-9).tolist() == [A, B]
    assert random[[A, B]] == pytest.approx(0, abs=1e-9)
    assert random.argmax() == A + 5
    assert planned == pytest.approx(0, abs=1e-7)


def test_optimal_values_and_actions_match_the_textbook():
    variables = after("Every optimal action")
    assert variables["V"].reshape(5, 5).round(1).tolist() == OPTIMAL_VALUES
    assert variables["V"][A] == pytest.approx(10 / (1 - 0.9**5))
    assert (
        " ".join("".join(itertools.compress("NESW", row)) for row in variables["best"])
        == OPTIMAL_ACTIONS
    )


def test_optimal_route_switches_from_b_to_a_above_gamma_0_8():
    explorer = after("mdps.discount").value
    for gamma in (0.3, 0.8, 0.85, 0.99):
        assert ("walks on to A" in get_caption(explorer, gamma=gamma)) == (gamma > 0.8)


def test_the_robot_waits_on_the_last_two_steps():
    variables = after("backward_induction")
    assert variables["plan"].policy[:, 1].tolist() == [2, 2, 2, 2, 1, 1]
    assert variables["Q"][:, 1].argmax(axis=1).tolist() == [2, 2, 2, 2, 1, 1]


def test_greedy_policy_improves_every_state_but_is_suboptimal_in_two_columns():
    variables = after("V_random = ")
    assert np.all(variables["V"] > variables["V_random"])
    is_suboptimal = rl.dp.solve(variables["grid"]).V - variables["V"] > 1e-6
    assert is_suboptimal.tolist() == [False, False, False, True, True] * 5
    for s in np.flatnonzero(is_suboptimal):
        visited = rl.rollout(
            variables["grid"].with_start(s), variables["policy"], max_steps=20
        ).states
        assert (A in visited, B in visited) == (False, True)
