"""Lesson 2's references agree with the sparse planners, and the maze is as it is drawn."""

import numpy as np
import pytest

import rlcourse as rl
from rlcourse.lessons.registry import EXERCISES

PROBLEMS = [rl.envs.recycling_robot(), rl.envs.gridworld_5x5(), rl.envs.sensor_maze(gamma=0.9)]
parametrize_mdp = pytest.mark.parametrize("mdp", PROBLEMS, ids=lambda mdp: mdp.name)


@parametrize_mdp
def test_a_policys_values_solve_both_of_its_equations(mdp):
    pi, exact = rl.policies.uniform(mdp), rl.dp.evaluate(mdp)
    Q = np.where(mdp.legal, exact.Q, 0)
    assert rl.mdps.solve_bellman(mdp.P, mdp.R, pi, mdp.gamma) == pytest.approx(exact.V)
    assert rl.mdps.q_backup(mdp.P, mdp.R, pi, Q, mdp.gamma) == pytest.approx(Q)


@parametrize_mdp
def test_optimal_values_have_no_residual_and_an_optimal_greedy_policy(mdp):
    V = rl.dp.policy_iteration(mdp).V
    arguments = mdp.P, mdp.R, mdp.legal, V, mdp.gamma
    assert rl.mdps.optimality_residual(*arguments) == pytest.approx(0, abs=1e-9)
    assert np.allclose(rl.dp.evaluate(mdp, rl.mdps.greedy_policy(*arguments)).V, V)


def test_the_robots_arrays_are_those_of_its_environment():
    parameters = 0.7, 0.2, 5.0, 1.5, -4.0
    P, R = rl.mdps.robot_model(*parameters)
    robot = rl.envs.recycling_robot(*parameters)
    assert np.allclose(P, robot.P)
    assert np.allclose(R, robot.R)


def test_the_mazes_illegal_moves_are_its_walls():
    readings = " ".join(rl.mdps.wall_readings(rl.envs.sensor_maze()))
    assert readings == "NW NS N NS NE EW EW EW ESW goal ESW"


def test_arrival_chances_count_the_paths_of_a_random_walk():
    walk = rl.envs.random_walk()
    probs = [rl.mdps.arrival_chances(walk, None, steps)[3] for steps in (0, 2, 3, 5)]
    assert probs == pytest.approx([0, 0, 2 / 8, 2 / 8 + 6 / 32])


@pytest.mark.parametrize("name", ["robot_model", "greedy_policy"])
@pytest.mark.parametrize(
    "result",
    ["ab", 3, [], [[], []], [1, [2]], [None, 0], [0.5, np.nan], [-1, 9], {"P": 1, "R": 2}, [0, 0]],
    ids=str,
)
def test_a_malformed_result_gets_a_verdict(name, result):
    with pytest.raises(rl.CheckFailed, match=f"✗ {name}"):
        rl.check(lambda *arguments: result, name)


@pytest.mark.parametrize(
    ("name", "cause", "evidence"),
    [
        ("robot_model", "pays r_search for a rescue", "low, search → high: expected R[1, 0, 0]"),
        ("greedy_policy", "includes illegal actions", "takes action 2, which is illegal"),
        ("greedy_policy", "does not discount", "action 2, worth 1.0; action 1 is worth 1.5"),
    ],
)
def test_the_evidence_uses_state_and_action_labels(name, cause, evidence):
    exercise = EXERCISES[name]
    (mistake,) = (m for m in exercise.mistakes if m.cause == cause)
    with pytest.raises(rl.CheckFailed) as failure:
        rl.check(exercise.as_answer(mistake), name)
    assert evidence in str(failure.value)
