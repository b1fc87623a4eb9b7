"""What the playground shows stays true, and a learner's work is kept, as conditions change."""

import re

import numpy as np
import pytest

import rlcourse as rl
from rlcourse.widgets import Playground
from rlcourse.widgets.playground import learner
from rlcourse.widgets.playground.algorithms import LIBRARY_ALGORITHMS
from rlcourse.widgets.playground.page import render_page

GRID = ["S.-.", "..CG"]
CHANGES = [
    {"gamma": 0.5},
    {"gamma": 1},
    {"slip": 0.2},
    {"rewards": {"goal": 3}},
    {"policy": "good"},
    {"epsilon": 0.6},
    {"alpha": 0.1},
    {"lam": 0.0},
    {"planning_steps": 0},
]


@pytest.mark.parametrize("algorithm", LIBRARY_ALGORITHMS, ids=lambda algorithm: algorithm.name)
def test_every_setting_can_change_in_mid_run(algorithm, monkeypatch):
    monkeypatch.setattr(learner, "MAX_STEPS", 12)

    def call_reference(*arguments):
        return algorithm.reference(*arguments)

    call_reference.__name__ = algorithm.reference.__name__
    name = f"{call_reference.__name__} as {algorithm.name}"
    playground = Playground(call_reference, grid=GRID, algorithm=name, versus=algorithm.name)
    user_run, run = playground.runs
    for change in CHANGES:
        table, text = playground.run(1).step(3).runs[1].table.copy(), repr(playground)
        playground.set(**change)
        np.testing.assert_array_equal(run.table, table)
        used_names = algorithm.get_setting_names(playground.settings.policy)
        if change.keys() & {"gamma", "slip", "rewards", *used_names}:
            assert not re.search("←|converged|Recent returns", repr(playground))
        else:
            assert repr(playground) == text
        assert not re.search(r"\b(nan|inf)\b", render_page(playground.step().runs, "actions"))
        assert not run.failure
    np.testing.assert_array_equal(user_run.table, run.table)
    assert user_run.comparison.difference_count == 0 < user_run.comparison.call_count
    assert "remembered" not in repr(playground)
    if algorithm.is_planner:
        assert playground.run(1000).runs[1].converged
        assert run.error < 1e-4


@pytest.mark.parametrize("change", [{"gamma": 0.8}, {"slip": 0.1}, {"alpha": 0.2}])
@pytest.mark.parametrize("step_count", [6, 100])
def test_policy_iteration_keeps_its_policy(change, step_count):
    playground = Playground(grid="maze", algorithm="Policy iteration").step(step_count)
    (run,) = playground.runs
    arrows = run.arrows
    np.testing.assert_array_equal(playground.set(**change).runs[0].arrows, arrows)
    values = rl.dp.evaluate(playground.mdp, arrows.argmax(axis=1))
    np.testing.assert_allclose(playground.step().V, values.V)


def test_policy_iteration_recovers_from_a_wall_across_its_route():
    playground = Playground(grid=["S.G", "..."], gamma=1, algorithm="Policy iteration").run(9)
    assert "turned towards an end" in repr(playground.paint("wall", (0, 1)).step())
    assert playground.run(9).V[0] == 7


@pytest.mark.parametrize("change", [{"policy": "random"}, {"epsilon": 0.8}])
def test_a_sweep_uses_the_current_policy(change):
    playground = Playground(algorithm="Policy evaluation", policy="good").run(2).step(5)
    V, mdp = playground.V, playground.mdp
    pi = rl.policies.epsilon_greedy(mdp, rl.dp.solve(mdp).Q, change.get("epsilon", 1))
    np.testing.assert_allclose(playground.set(**change).run().V, rl.dp.bellman_operator(mdp, V, pi))


def test_a_wrong_planning_rule_is_not_called_converged():
    def improve_policy(P, R, legal, policy, V, gamma):
        return rl.dp.q_from_v(P, R, V, gamma).argmin(axis=1)

    def evaluation_sweep(P, R, pi, V, gamma):
        return rl.dp.evaluation_sweep(P, R, pi, V, gamma / 2)

    for rule in (improve_policy, evaluation_sweep):
        text = repr(Playground(rule, grid=GRID).run(100))
        assert "stuck short of the exact solution" in text
        assert "Your rule differs" in text
        assert not re.search("argmax|converged", text)


def test_another_way_to_break_ties_is_no_difference():
    def improve_policy(P, R, legal, policy, V, gamma):
        return rl.dp.q_from_v(P, R, V, gamma).round(9).argmax(axis=1)

    text = repr(Playground(improve_policy, grid="corners").run(20))
    assert "converged" in text
    assert "Your rule did the same." in text


def test_sweeps_that_postpone_a_cost_for_ever_are_not_called_converged():
    rewards = {"floor": 0, "goal": -1}
    playground = Playground(grid="S.G", rewards=rewards, gamma=1, algorithm="Value iteration")
    assert "stuck short" in repr(playground.run(5))


def test_a_rule_that_agrees_only_on_the_last_step_is_reported():
    def update_towards_mean(Q, s, a, r, s_next, done, alpha, gamma):
        Q[s, a] += alpha * ((r if done else r + gamma * Q[s_next].mean()) - Q[s, a])

    def update_without_decay(V, e, s, r, s_next, done, alpha, gamma, lam):
        e[s] += 1
        V += alpha * ((r if done else r + gamma * V[s_next]) - V[s]) * e

    for rule in (update_towards_mean, update_without_decay):
        text = repr(Playground(rule, grid=GRID, alpha=0.01).run())
        assert "Your rule differs from the library's in" in text
        assert "did the same" not in text


def test_painted_grids_survive_a_change_of_grid():
    playground = Playground()
    grid_input = playground.controls.inputs["grid"]
    first = playground.paint("pit", (0, 0)).set(rewards={"pit": -3}, gamma=0.5).board
    grid_input.value = "cliff"
    grid_input.value = "your own"
    assert playground.board == first
    grid_input.value = "maze"
    second = playground.set(rewards={"goal": 7}).board
    for name, board in (("earlier 1", first), ("your own", second)):
        grid_input.value = name
        assert (playground.board, grid_input.value) == (board, name)


def test_cropped_cells_come_back():
    playground = Playground(grid=["..#G", "S.-."]).resize(1, 1)
    assert playground.resize(2, 5).drawing == "..#G.\nS.-.."
    assert playground.resize(1, 4).paint("start", (0, 0)).resize(2, 4).drawing == "S.#G\n..-."


def test_the_drawing_holds_the_whole_problem():
    playground = Playground(grid="maze", rewards={"mud": -0.1}, gamma=0.999, slip=1 / 3)
    for grid in (playground.drawing, playground.drawing.splitlines()):
        assert Playground(grid=grid).board == playground.board
    with pytest.raises(ValueError, match="sets goal to 'ten'"):
        Playground(grid="SG\ngoal = ten")


def test_a_setting_is_shown_in_full():
    assert "0.99999 ×" in repr(Playground(gamma=0.99999).step())


def test_an_error_appears_above_the_picture_until_the_next_change():
    playground = Playground()
    controls = playground.controls
    controls.inputs["seed"].value = -1
    assert "seed is -1" in controls.message.value
    children = controls.widget.children
    assert children.index(controls.message) < children.index(controls.canvas)
    playground.set(seed=1)
    assert not controls.message.value
    assert all(button.description and button.tooltip for button in controls.buttons.values())
