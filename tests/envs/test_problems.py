"""Each problem's exact values."""

import inspect

import exact_tables as exact
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from models import assert_mean_agrees
from numpy.testing import assert_allclose, assert_array_equal

import rlcourse as rl

MDP_FACTORIES = [
    factory
    for factory in map(rl.envs.__dict__.get, rl.envs.__all__)
    if inspect.signature(factory).return_annotation is rl.MDP and factory is not rl.envs.gridworld
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("factory", MDP_FACTORIES)
def test_sampling_planning_and_gymnasium_share_one_model(factory):
    mdp = factory(gamma=0.8)
    solution = rl.dp.solve(mdp)
    policy = rl.policies.epsilon_greedy(mdp, solution.Q, 0.5)
    returns = rl.td.td0(mdp, policy, episodes=2000, max_steps=80).returns[0]
    assert_mean_agrees(returns, mdp.start @ rl.dp.evaluate(mdp, policy).V, 1e-4)
    check_env(mdp.to_gymnasium(), skip_render_check=True)
    assert mdp.name in mdp._repr_html_()


def test_the_5x5_grid():
    grid = rl.envs.gridworld_5x5()
    assert_allclose(rl.dp.evaluate(grid).V, exact.GRID5_RANDOM.ravel(), atol=1e-6)
    for solution in (rl.dp.value_iteration(grid), rl.dp.policy_iteration(grid)):
        assert_allclose(solution.V, exact.GRID5_OPTIMAL.ravel(), atol=1e-6)
        best = ["".join(np.array(grid.actions)[row]) for row in solution.best_actions]
        assert " ".join(best) == "E NESW W NESW W NE N NW W W" + " NE N NW NW NW" * 3


def test_the_4x4_grid():
    grid = rl.envs.gridworld_4x4()
    sweeps, optimal = list(rl.dp.policy_evaluation.iterates(grid)), rl.dp.solve(grid)
    assert sweeps[1].V.tolist() == [0, *[-1] * 14, 0]
    assert sweeps[2].V[:8].tolist() == [0, -1.75, -2, -2, -1.75, -2, -2, -2]
    assert sweeps[3].V[:8].tolist() == [0, -2.4375, -2.9375, -3, -2.4375, -2.875, -3, -2.9375]
    assert_allclose(sweeps[10].V, exact.GRID4_SWEEP_10.ravel(), atol=1e-8)
    assert_allclose(rl.dp.evaluate(grid).V[:8], [0, -14, -20, -22, -14, -18, -20, -20])
    assert_allclose(optimal.V[:8], [0, -1, -2, -3, -1, -2, -3, -2])
    assert [np.all(s.best_actions <= optimal.best_actions) for s in sweeps].index(True) == 3
    in_place = list(rl.dp.policy_evaluation.iterates(grid, in_place=True))[1].V
    assert in_place[8:].tolist() == [
        -1.25,
        -1.6875,
        -1.84375,
        -1.8984375,
        -1.3125,
        -1.75,
        -1.8984375,
        0,
    ]


def test_the_recycling_robot():
    robot = rl.envs.recycling_robot()
    solution = rl.dp.solve(robot)
    Q = [[16.9491525424, 16.2542372881, -np.inf], [13.6440677966, 14.7288135593, 15.2542372881]]
    assert_allclose(solution.Q, Q, atol=1e-8)
    assert [robot.actions[a] for a in solution.policy] == ["search", "recharge"]


def test_the_counterexample():
    steps = rl.dp.policy_iteration.iterates(rl.envs.two_step_tree(), [0, 0, 0, 0])
    assert [
        (step.policy[:3].tolist(), step.V[:3].tolist(), step.Q[0].tolist()) for step in steps
    ] == [
        ([0, 0, 0], [5, 5, 0], [5, 0]),
        ([0, 0, 1], [5, 5, 10], [5, 10]),
        ([1, 0, 1], [10, 5, 10], [5, 10]),
    ]


@pytest.mark.parametrize("planner", [rl.dp.solve, rl.dp.value_iteration])
def test_the_gambler(planner):
    solution = planner(rl.envs.gambler(p_heads=0.4))
    values = [0.00206562477654, 0.16, 0.4, 0.403098437165, 0.504302923961, 0.64, 0.964332967227]
    assert_allclose(solution.V[[1, 25, 50, 51, 64, 75, 99]], values, atol=1e-8)
    stakes = [",".join(map(str, np.flatnonzero(row))) for row in solution.best_actions[1:100]]
    assert stakes == exact.GAMBLER_STAKES.split()


def test_the_car_rental():
    steps = list(rl.dp.policy_iteration.iterates(rl.envs.car_rental(), np.full(441, 5)))
    assert np.count_nonzero(np.diff([s.policy for s in steps], axis=0), axis=1).tolist() == [
        318,
        272,
        79,
        8,
    ]
    assert_allclose(steps[0].V[[0, -1]], [407.178962655, 611.403436279], atol=1e-5)
    assert_array_equal(steps[-1].policy - 5, exact.RENTAL_MOVES.ravel())
    assert_allclose(steps[-1].V, exact.RENTAL_VALUES.ravel(), atol=1e-5, rtol=0)


def test_blackjack():
    game = rl.envs.blackjack()
    best = rl.dp.solve(game)
    on_20, on_17 = (rl.dp.evaluate(game, rl.envs.blackjack_policy(n)).V for n in (20, 17))
    assert_allclose(best.V[:200], exact.BLACKJACK_OPTIMAL.ravel(), atol=1e-8)
    assert_allclose(on_20[:200], exact.BLACKJACK_STICK_ON_20.ravel(), atol=1e-8)
    assert_allclose(
        [best.V, on_20, on_17] @ game.start, [-0.0431131054135, -0.350111146088, -0.0758516600348]
    )
    assert (12 + best.policy[:200].reshape(2, 10, 10).argmin(axis=1)).tolist() == [
        [17, 13, 13, 12, 12, 12, 17, 17, 17, 17],
        [19, 18, 18, 18, 18, 18, 18, 18, 19, 19],
    ]
    gaps = abs(best.Q[:200, 0] - best.Q[:200, 1])
    assert (gaps.min(), game.states[gaps.argmin()]) == (
        pytest.approx(0.00247344425016),
        (12, False, 4),
    )


@pytest.mark.parametrize(
    ("mdp", "value"),
    [
        (rl.envs.cliff_walking(), -13),
        (rl.envs.windy_gridworld(), -15),
        (rl.envs.windy_gridworld(king_moves=True), -7),
        (rl.envs.windy_gridworld(king_moves=True, stay=True), -7),
        (rl.envs.dyna_maze(), 0.95**13),
        (rl.envs.maximization_bias(), 0),
        (rl.envs.infinite_variance(), 1),
    ],
    ids=repr,
)
def test_the_optimal_value_of_the_start(mdp, value):
    assert mdp.start @ rl.dp.solve(mdp).V == pytest.approx(value)


def test_the_random_walks():
    assert_allclose(rl.dp.evaluate(rl.envs.random_walk()).V[1:-1], np.arange(1, 6) / 6)
    V = rl.dp.evaluate(rl.envs.random_walk(19, left_reward=-1)).V
    assert_allclose(V[1:-1], np.arange(-9, 10) / 10, atol=1e-12)
