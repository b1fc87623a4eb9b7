import re
import subprocess
import sys
import time

import numpy as np
import pytest

import rlcourse as rl
from rlcourse.core.models.sampling import create_env_state
from rlcourse.core.training.episodes import EpisodeSettings, LearnerParameters
from rlcourse.mc import on_policy
from rlcourse.td import control, dyna, prediction
from rlcourse.traces import learners
from rlcourse.widgets import Playground
from rlcourse.widgets.playground import learner, run
from rlcourse.widgets.playground.algorithms import LIBRARY_ALGORITHMS
from rlcourse.widgets.playground.page import render_page

LOOPS = {
    "First-visit MC": on_policy.run_prediction_episode,
    "Every-visit MC": on_policy.run_prediction_episode,
    "Constant-α MC": prediction.run_constant_alpha_mc_episode,
    "MC control": on_policy.run_epsilon_soft_episode,
    "TD(0)": prediction.run_td0_episode,
    "Sarsa": control.run_sarsa_episode,
    "Expected Sarsa": control.run_expected_sarsa_episode,
    "Q-learning": control.run_q_learning_episode,
    "Dyna-Q": dyna.run_dyna_q_episode,
    "TD(λ)": learners.run_td_lambda_episode,
    "Replacing TD(λ)": learners.run_td_lambda_episode,
    "Sarsa(λ)": learners.run_control_episode,
    "Replacing Sarsa(λ)": learners.run_control_episode,
    "Watkins Q(λ)": learners.run_control_episode,
}
PLANNERS = ["Policy evaluation", "Policy iteration", "Value iteration"]


def render_html(playground):
    return render_page(playground.runs, playground.view)


def my_q(Q, s, a, r, s_next, done, alpha, gamma):
    Q[s, a] += alpha * (r + gamma * Q[s_next].max() - Q[s, a])


def test_every_algorithm_is_tested():
    assert {*LOOPS, *PLANNERS} == {algorithm.name for algorithm in LIBRARY_ALGORITHMS}


@pytest.mark.parametrize("name", LOOPS)
def test_a_learner_learns_what_the_librarys_loop_does(name, monkeypatch):
    monkeypatch.setattr(learner, "MAX_STEPS", 6)  # so that some episodes are cut short
    playground = Playground(grid=["S.G", "-C."], algorithm=name, slip=0.4, alpha=0.3, seed=4)
    mdp, (actual,) = playground.mdp, playground.step(2).run(40).runs
    world = create_env_state(mdp, 6, np.random.default_rng(4))
    tables = np.zeros((6 if name == "Dyna-Q" else 3, *actual.table.shape))
    parameters, trace_indices = (
        LearnerParameters(rl.policies.uniform(mdp), n=10, lam=0.8),
        np.zeros(14, dtype=int),
    )
    settings = EpisodeSettings(0.3, 0.1, parameters, np.zeros(4), trace_indices)
    lengths = [LOOPS[name](world, tables, actual.algorithm.reference, settings) for _ in range(40)]
    assert min(lengths) < max(lengths) == 6
    assert actual.steps == sum(lengths)
    np.testing.assert_allclose(actual.table, tables[0])
    assert "←" in render_html(playground.set(view="actions"))


@pytest.mark.parametrize("name", PLANNERS)
def test_a_planner_converges_to_the_books_values(name):
    playground = Playground(grid="corners", algorithm=name).run(1000)
    top_row = [0, -14, -20, -22] if name == "Policy evaluation" else [0, -1, -2, -3]
    assert playground.runs[0].converged
    np.testing.assert_allclose([playground.V[:4], playground.exact.V[:4]], [top_row] * 2, atol=1e-4)


def test_a_sweep_goes_state_by_state_from_the_old_values():
    playground = Playground(grid="corners", algorithm="Policy evaluation").run(1).step()
    assert playground.V[1:3].tolist() == [-1.75, -1]
    assert "0.25 × (−2) + 0.25 × (−2) + 0.25 × (−2) + 0.25 × (−1) = −1.75" in repr(playground)


def test_on_policy_methods_are_compared_with_the_best_exploring_policy():
    playground = Playground(grid="cliff", algorithm="Sarsa", epsilon=0.2)
    mdp, exact = playground.mdp, playground.exact
    values = rl.dp.evaluate(mdp, rl.policies.epsilon_greedy(mdp, exact.Q, 0.2))
    np.testing.assert_allclose(exact.Q, values.Q)
    assert exact.expected_return == pytest.approx(values.V[36])
    assert playground.set(epsilon=0).exact.V[36] == pytest.approx(-13)
    good = playground.set(algorithm="TD(0)", policy="good").exact
    assert good.V[36] == pytest.approx(-13)


@pytest.mark.parametrize("name", [name for name in LOOPS if "MC" not in name])
def test_the_arithmetic_that_is_shown_is_right(name):
    playground = Playground(grid=["S.-", "..G"], algorithm=name, epsilon=0.5)
    for _ in range(25):
        lines = " ".join(playground.step().runs[0].describe_last_update())
        sums = re.findall(r"= ([−\d(][−+×\d.()e ]*) = (−?\d[\d.e−]*\d|−?\d)", lines)
        assert len(sums) == 2, lines
        for left, right in sums:
            difference = f"{left} - ({right})".replace("−", "-").replace("×", "*")
            assert abs(eval(difference)) < 0.02, lines


@pytest.mark.parametrize(
    ("preset", "make"),
    [("cliff", "cliff_walking"), ("maze", "dyna_maze"), ("corners", "gridworld_4x4")],
)
def test_the_presets_are_the_courses_problems(preset, make):
    actual, expected = Playground(grid=preset).mdp, getattr(rl.envs, make)()
    for part in ("P", "R", "start", "gamma"):
        np.testing.assert_array_equal(getattr(actual, part), getattr(expected, part))


def test_painting_keeps_what_each_cell_has_learnt():
    playground = Playground(grid=["..S.G", "....."], algorithm="Dyna-Q").run(5)
    before = playground.board.layout.to_grid(playground.V)
    playground.paint("wall", (0, 0)).paint("start", (1, 0), (1, 1)).paint("pit", (1, 4))
    assert playground.drawing == "#...G\n.S..X"
    before[0, 0], before[1, 4] = np.nan, 0
    np.testing.assert_array_equal(playground.board.layout.to_grid(playground.V), before)
    assert playground.set(epsilon=1).run(60).runs[0].error < 1e-3
    assert Playground(grid=playground.drawing).resize(1, 6).drawing == "#...G."


def test_reset_repeats_the_run():
    playground = Playground().run(3)
    first = playground.Q
    assert not playground.reset().Q.any()
    np.testing.assert_array_equal(playground.run(3).Q, first)


@pytest.mark.parametrize(
    ("grid", "remark"),
    [
        ("S.#G", "No episode can end"),
        ("S", "No goal can be reached"),
        ("S+.G", "collect reward for ever"),
        (".C.G", "a cliff ends the episode"),
        (".#.G", "There is no start"),
    ],
)
@pytest.mark.parametrize("name", ["Sarsa(λ)", "First-visit MC", *PLANNERS[1:]])
def test_odd_grids_without_discounting(grid, remark, name):
    playground = Playground(grid=grid, gamma=1, algorithm="Q-learning", versus=name)
    page_html = render_html(playground.step(5) if name == "Sarsa(λ)" else playground.run(1))
    assert remark in page_html
    assert not re.search(r"\b(nan|inf)\b", page_html)


def test_a_nonterminating_state_does_not_affect_other_values():
    exact = Playground(grid="S.G#.", gamma=1).exact
    np.testing.assert_allclose(exact.V, [9, 10, 0, np.nan])


def test_rules_are_recognised_by_name_or_parameters():
    def my_sarsa(table, x, u, reward, y, v, end, step, discount): ...
    def mine(Q, e, s, a, r, s_next, a_next, done, alpha, gamma, lam): ...
    def my_watkins(Q, e, s, a, r, s_next, a_next, done, alpha, gamma, lam): ...
    def td0_update(V, s, r, s2, end, alpha, gamma): ...

    assert list(Playground(my_q, my_sarsa, mine, my_watkins, td0_update).algorithms)[:6] == [
        "my_q as Q-learning",
        "my_q as Dyna-Q",
        "my_sarsa as Sarsa",
        "mine as Sarsa(λ)",
        "my_watkins as Watkins Q(λ)",
        "td0_update as TD(0)",
    ]
    for algorithm in LIBRARY_ALGORITHMS:
        playground = Playground(algorithm.reference, grid="SG").run(2)
        assert playground.runs[0].algorithm.reference is algorithm.reference
        assert not playground.runs[0].failure


def test_a_user_rule_is_run_and_compared():
    def skip_update(Q, s, a, r, s_next, done, alpha, gamma):
        print("<b>here</b>")

    playground = Playground(my_q, skip_update, versus="Q-learning").run(3)
    np.testing.assert_array_equal(playground.Q, playground.runs[1].Q)
    assert "Your rule did the same." in repr(playground)
    page_html = render_html(playground.set(algorithm=skip_update).step())
    assert "Yours differs: it made Q(s,a) 0." in page_html
    assert "printed: &lt;b&gt;here" in page_html


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("raise NotImplementedError()", "○ This needs rule, which is not written yet."),
        ("Q[s, a] = 7; raise KeyError('<i>')", "✗ rule raised KeyError on line 2"),
        ("raise SystemExit", "✗ rule raised SystemExit"),
        ("Q[s, a] = float('nan')", "diverged: a value became nan in step 1."),
        ("Q -= 1e13", "diverged: a value became -1e+13"),
        ("while True: pass", "✗ rule did not return within 0.1 s."),
    ],
)
def test_a_broken_rule_stops_its_own_run_and_says_why(body, line, monkeypatch):
    if "while" in body:
        monkeypatch.setattr(run, "TIMEOUT_SECONDS", 0.1)
    names = {}
    exec(f"def rule(Q, s, a, r, s_next, done, alpha, gamma):\n    {body}", names)
    playground = Playground(names["rule"], versus="Sarsa").run(2)
    assert line in repr(playground)
    assert "<i>" not in render_html(playground)
    assert not playground.Q.any()
    assert [each.episodes for each in playground.runs] == [0, 2]


def test_a_planners_rule_must_return_its_table():
    def evaluation_sweep(P, R, pi, V, gamma): ...
    def improve_policy(P, R, legal, policy, V, gamma):
        return policy + 9

    playground = Playground(evaluation_sweep, improve_policy, grid="SG", versus=improve_policy)
    first, second = playground.run().runs
    assert "must return an array of numbers with shape (2,), not None" in first.failure
    assert "the actions are from 0 to 3" in second.failure


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: p.set(alpha=0), "alpha is 0; it must be above 0"),
        (lambda p: p.set(gamma=2, alpha=0.1), "gamma is 2"),
        (lambda p: p.set(lambda_=1), "The option is 'lambda_'"),
        (lambda p: p.set(grid="clif"), "grid is 'clif'; it must be one of 'rooms'"),
        (lambda p: p.set(grid="S?G"), "The drawing has '?'"),
        (lambda p: p.set(grid="GX"), "one cell to stand on"),
        (lambda p: p.set(grid="maze", algorithm="PPO"), "algorithm is 'PPO'"),
        (lambda p: p.set(versus=my_q), "not given first"),
        (lambda p: p.set(rewards={"lava": 1}), "A key of rewards is 'lava'"),
        (lambda p: p.paint("wall", (0, 0), (9, 9)), "(9, 9) is off the grid"),
        (lambda p: p.paint("wall", 1, 2), "A cell is a pair"),
        (lambda p: p.resize(13, 2), "up to 12 rows"),
        (lambda p: p.run(-1), "episodes is -1"),
        (lambda p: Playground("maze"), "grid='maze'"),
        (lambda p: Playground(lambda x: x), "cannot tell what <lambda>(x) is for"),
        (lambda p: Playground(lambda V, s, alpha, G: 0), "in order: constant_alpha_mc_update"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, message):
    playground = Playground(grid="S.G")
    before = playground.board, playground.settings, playground.chosen
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        call(playground)
    assert (playground.board, playground.settings, playground.chosen) == before


def test_controls_and_methods_agree_and_a_slow_rule_can_be_paused():
    def update_slowly(Q, s, a, r, s_next, done, alpha, gamma):
        time.sleep(0.06)

    playground = Playground(update_slowly)
    controls = playground.controls
    controls.inputs["alpha"].value = 0.25
    controls.inputs["alpha"].value = 0
    assert "must be above 0" in controls.message.value
    assert playground.settings.alpha == controls.inputs["alpha"].value == 0.25
    playground.set(grid="cliff")
    assert (controls.inputs["gamma"].value, controls.inputs["columns"].value) == (1, 12)
    controls.buttons["× 100"].click()
    assert (playground.runs[0].steps, controls.buttons["Play"].description) == (1, "Pause")
    controls.buttons["Play"].click()
    assert not controls.canvas.playing


def test_the_static_image_has_text_alternatives():
    bundle = Playground(grid="cliff")._repr_mimebundle_()
    assert "<svg" not in bundle["text/html"]
    assert 'alt="Exact: the optimal policy. The start&#x27;s value is −13."' in bundle["text/html"]
    assert "SCCCCCCCCCCG" in bundle["text/plain"]


@pytest.mark.slow
def test_it_loads_only_when_asked_for_and_needs_no_compiler():
    code = """if True:
        import sys, rlcourse as rl
        rl.widgets.Explorer
        assert not {"anywidget", "rlcourse.widgets.playground"} & set(sys.modules)
        playground = rl.widgets.Playground().resize(12, 16)
        for name in playground.algorithms:
            playground.set(algorithm=name).run()._repr_mimebundle_()
        assert "numba" not in sys.modules
    """
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
