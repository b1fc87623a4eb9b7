"""What lesson 6's text says of each figure is true of the figure."""

import functools
import re
import statistics

import lesson_files
import numpy as np
import pytest

import rlcourse as rl

after = functools.partial(lesson_files.get_cell_result, "06_nstep_lambda")

N_STEP, OFFLINE = 'plot_race(study, "n-step', 'plot_race(study, "Offline'
ACCUMULATING, REPLACING = '"TD(λ), accumulating"', '"TD(λ), replacing"'
TRUE_ONLINE = 'plot_race(study, "True online'


def find_curve_minima(snippet):
    """Each curve's name, with its best step size and its error there."""
    curves = {line.get_label(): line.get_data() for line in after(snippet).figures[0].axes[0].lines}
    return {name: (x[np.argmin(y)], np.min(y)) for name, (x, y) in curves.items()}


def parse_numbers(caption):
    return [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", caption)]


def to_float_arrays(*lists):
    return [np.array(values, dtype=float) for values in lists]


def test_the_returns_worked_on_paper():
    cell, states = after("def lambda_returns"), np.arange(4)
    rewards, V = to_float_arrays([2, 4, 8], [1, 6, 12, 99])
    found = [
        [cell["n_step_return"](rewards, states, V, t, n, 0.5) for n in (1, 2, 3)] for t in (0, 1)
    ]
    assert found == [[5, 7, 6], [10, 8, 8]]
    assert cell["lambda_returns"](rewards, states, V, 0.5, 0.5).tolist() == [5.75, 9, 8]
    assert cell["lambda_returns"](rewards, states, V, 0.25, 0.5).tolist() == [5.4375, 9.5, 8]
    for done, expected in [(False, 4), (True, 3.5)]:
        (Q,) = to_float_arrays([[0, 3], [0, 0], [4, 8]])
        cell["n_step_sarsa_update"](Q, [0, 1, 2], [1, 1, 0], [2, 4], done, 0.5, 0.5)
        assert Q[0, 1] == expected


def test_the_loops_worked_on_paper():
    cell, V = after("def td_lambda_loop"), np.zeros(4)
    cell["n_step_td_loop"](V, [([0, 1, 2, 3], [0, 0, 8])], 2, 0.5, 0.5)
    assert V.tolist() == [0, 2, 4, 0]
    V = np.zeros(3)
    cell["td_lambda_loop"](V, [([0, 1, 2], [0, 4]), ([1, 2], [4])], 0.5, 1, 0.5)
    assert V.tolist() == [1, 3, 0]
    V = np.zeros(4)
    cell["td_lambda_loop"](V, [([0, 1, 2, 3], [0, 0, 1])], 0.5, 1, 0.5)
    assert V.tolist() == [0.125, 0.25, 0.5, 0]


PAIRS = [[1, 2], [4, 8]], [[2, 0], [0, 0]]


@pytest.mark.parametrize(
    ("name", "before", "step", "expected"),
    [
        ("td_lambda", ([1, 2, 4], [2, 0, 0]), (1, 4, 2), ([2, 4, 4], [0.5, 1, 0])),
        ("replacing_td_lambda", ([1, 2, 4], [1, 1, 0]), (1, 4, 2), ([1.5, 4, 4], [0.25, 1, 0])),
        ("true_online_td", ([1, 2, 4], [2, 2, 0]), (1, 2, 2, 0), ([2, 3.5, 4], [0.5, 1.25, 0])),
        ("sarsa_lambda", PAIRS, (0, 1, 4, 1, 0), ([[2, 4], [4, 8]], [[0.5, 1], [0, 0]])),
        ("watkins_q", PAIRS, (0, 1, 4, 1, 0), ([[2.5, 5], [4, 8]], [[0, 0], [0, 0]])),
        ("watkins_q", PAIRS, (0, 1, 4, 1, 1), ([[2.5, 5], [4, 8]], [[0.5, 1], [0, 0]])),
    ],
)
def test_the_traces_worked_on_paper(name, before, step, expected):
    table, e = to_float_arrays(*before)
    after(TRUE_ONLINE)[f"{name}_update"](table, e, *step, False, 0.5, 0.5, 0.5)
    assert (table.tolist(), e.tolist()) == expected


def test_longer_targets_trade_bias_for_noise():
    cell = after("visits = ")
    bias, noise = cell["errors"].values()
    assert len(cell["targets"]) == 1000
    assert cell["walk"].states[15] == "O"
    assert bias[0] == pytest.approx(0.25, abs=0.01)
    assert bias[-1] < 0.05
    assert np.all(np.diff(noise) > 0)
    assert (noise[0], noise[-1]) == pytest.approx((0.05, np.sqrt(0.75)), abs=0.03)


def test_ten_walks_with_each_n_and_each_lambda():
    by_n, by_lam = after("for n in (1, 4, 512)")["tables"], after("(0, 0.8, 0.97)")["tables"]

    def compute_rms_distance(V, other):
        return np.sqrt(np.mean((V - other)[1:20] ** 2))

    errors = {n: compute_rms_distance(V, np.linspace(-1, 1, 21)) for n, V in by_n.items()}
    assert abs(by_n[1][7:14]).max() < 0.07
    assert errors[4] < min(errors[1], errors[512]) * 0.75
    assert by_lam[0] == pytest.approx(by_n[1])
    assert compute_rms_distance(by_lam[0.8], by_n[4]) < 0.15
    assert by_lam[0.97].max() > 1.05
    assert abs(by_n[512]).max() <= 1


@pytest.mark.parametrize(
    ("snippet", "best_curve", "lowest"),
    [
        (N_STEP, "n = 4", 0.26),
        (OFFLINE, "λ = 0.8", 0.26),
        (ACCUMULATING, "λ = 0.8", 0.26),
        (REPLACING, "λ = 0.8", 0.247),
        (TRUE_ONLINE, "λ = 0.8", 0.25),
    ],
)
def test_intermediate_depth_is_best_and_deeper_targets_need_smaller_steps(
    snippet, best_curve, lowest
):
    best = find_curve_minima(snippet)
    assert min(best, key=lambda name: best[name][1]) == best_curve
    assert best[best_curve][1] == pytest.approx(lowest, abs=0.005)
    alphas = [alpha for alpha, _ in best.values()]
    assert alphas == sorted(alphas, reverse=True)


def test_one_step_and_complete_returns_have_larger_errors():
    best = find_curve_minima(N_STEP)
    assert (best["n = 1"][1], best["n = 512"][1]) == pytest.approx((0.34, 0.48), abs=0.007)
    assert find_curve_minima(ACCUMULATING)["λ = 1"][1] == pytest.approx(0.5, abs=0.015)


def test_waiting_for_the_end_costs_the_one_step_target_a_little():
    assert (
        0.01 < find_curve_minima(OFFLINE)["λ = 0"][1] - find_curve_minima(N_STEP)["n = 1"][1] < 0.04
    )


def test_a_function_that_cannot_be_compiled_races_with_few_runs(monkeypatch):
    def update_uncompilable(V, e, s, r, s_next, done, alpha, gamma, lam):
        V[s] += alpha * (statistics.fmean([r]) - V[s])

    cell = after(ACCUMULATING)
    assert cell["common"]["runs"] == 100
    monkeypatch.setattr("rlcourse.core.training.experiment.PYTHON_STEP_LIMIT", 2)
    common = cell["race_settings"](update_uncompilable)
    study = rl.sweep(rl.traces.td_lambda, cell["walk"], {"alpha": [0.1, 0.2]}, **common)
    assert study.scores.shape == (2, 1)


def test_one_episode_strengthens_n_pairs():
    cell = after("pairs above 0")
    assert cell["Q"].any(axis=1).sum() == 8
    assert len(cell["route"]) == 23
    assert [ax.get_title() for ax in cell.figures[0].axes[1:]] == [
        "n = 1; pairs above 0: 1",
        "n = 10; pairs above 0: 10",
    ]


def test_the_complete_return_takes_the_weight_of_the_tail():
    controls = (explorer := after("return_weights").value).controls
    for controls["steps_left"].value in (2, 20, 10):
        lam, T, first, last, total = parse_numbers(explorer.caption)
        assert (first, last, total) == pytest.approx((1 - lam, lam ** (T - 1), 1), abs=0.005)


def test_traces_accumulate_and_no_value_changes_before_the_goal():
    controls = (explorer := after("fading_traces").value).controls
    controls["step"].value = 22
    *_, traced, valued = parse_numbers(explorer.caption)
    assert traced > 10
    assert valued == 0
    controls["step"].value = 23
    *_, largest, traced, valued = parse_numbers(explorer.caption)
    assert largest > 1
    assert traced == valued


def test_the_forward_and_backward_views_agree_offline():
    cell = after("forward, backward, e")
    assert len(set(cell["w"].states)) < len(cell["w"]) / 2
    assert abs(cell["forward"]).max() > 0.1
    assert cell["forward"] == pytest.approx(cell["backward"], abs=1e-14)


def test_only_accumulating_traces_diverge():
    cell = after(ACCUMULATING)
    assert all(study.mean[-1] > 0.55 for study in list(cell["studies"].values())[2:])
    with pytest.warns(RuntimeWarning, match="diverged"):
        rl.traces.td_lambda(cell["walk"], lam=0.99, alpha=0.5, **cell["common"])
    for snippet in (OFFLINE, REPLACING, TRUE_ONLINE):
        assert after(snippet)["study"].scores.max() < 1.2


def test_only_accumulating_traces_pass_one():
    cell = after("kinds = ")
    accumulating, replacing = (ax.images[0].get_array() for ax in cell.figures[0].axes[:2])
    assert accumulating.shape == (19, 70)
    assert accumulating.max() > 4
    assert replacing.max() == 1


def test_replacing_traces_are_less_sensitive_to_lambda():
    replacing, accumulating = find_curve_minima(REPLACING), find_curve_minima(ACCUMULATING)
    lowest = replacing["λ = 0.8"][1]
    assert lowest < min(0.25, find_curve_minima(N_STEP)["n = 4"][1], accumulating["λ = 0.8"][1])
    assert replacing["λ = 1"][1] < accumulating["λ = 1"][1] - 0.1


def test_sarsa_lambda_learns_the_maze_from_one_episode():
    one, four, traced = (r.lengths.mean(axis=0) for r in after("4-step Sarsa")["results"].values())
    assert (one[0], four[0], traced[0]) == pytest.approx((900, 900, 900), rel=0.15)
    assert traced[1:] == pytest.approx(21.5, abs=2)
    assert np.argmax(four < 23) + 1 == pytest.approx(15, abs=3)
    assert np.argmax(one < 23) + 1 == pytest.approx(28, abs=2)
    assert one[-5:].mean() < traced[-5:].mean() - 1


@pytest.mark.parametrize(
    ("depth", "width", "name", "bias", "variance", "cost"),
    [
        (4, 1, "Monte Carlo", 0, 4 * 2 / 3, 4),
        (1, 3, "Dynamic programming", -1.5, 0, 3),
        (4, 3, "Exhaustive search", 0, 0, 120),
        (2, 2, "A mixture", -1, 1 / 6 + 1 / 12, 6),
        (1, 1, "TD(0)", -1.5, 2 / 3, 1),
    ],
)
def test_depth_removes_bias_and_width_removes_noise(depth, width, name, bias, variance, cost):
    explorer = after("unified_view").value
    explorer.controls["depth"].value, explorer.controls["width"].value = depth, width
    assert explorer.caption.startswith(name)
    assert parse_numbers(explorer.caption)[-3:] == pytest.approx(
        [bias, variance**0.5, cost], abs=0.005
    )


def test_watkins_nears_the_optimal_value_sooner():
    cell = after("rl.traces.watkins_q(")
    q, watkins, sarsa = (r.history[:, 1:, cell["start"]].max(axis=-1) for r in cell["results"])
    assert rl.dp.solve(cell["maze"]).V[cell["start"]] == pytest.approx(0.95**13)
    assert 0.47 < watkins[:, -1].mean() < q[:, -1].mean() < 0.95**13
    routes = [[len(rl.rollout(cell["maze"], pi)) for pi in r.policy] for r in cell["results"][:2]]
    assert 14 < np.mean(routes[0]) < np.mean(routes[1]) < 16
    assert sarsa[:, -1].mean() == pytest.approx(0.2, abs=0.02)
    soon, late = (np.argmax(values.mean(axis=0) > 0.4) for values in (watkins, q))
    assert soon / late == pytest.approx(2 / 3, abs=0.1)


def test_true_online_td_is_slightly_better_than_the_offline_lambda_return():
    online, offline = find_curve_minima(TRUE_ONLINE), find_curve_minima(OFFLINE)
    gains = [offline[name][1] - online[name][1] for name in online]
    assert min(gains) > -1e-9
    assert 0.005 < max(gains) < 0.03


def test_planning_saves_episodes():
    lengths = [r.lengths.mean(axis=0) for r in after("dyna_q")["results"].values()]
    none, few, many = (np.argmax(curve < 20) + 1 for curve in lengths)
    assert none == pytest.approx(28, abs=2)
    assert few == pytest.approx(6, abs=1)
    assert many == 3
    assert lengths[2][-10:].mean() == pytest.approx(17, abs=0.5)
