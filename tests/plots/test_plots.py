"""The plots display the data that they are given."""

import itertools

import numpy as np
import pytest
from matplotlib.quiver import Quiver

import rlcourse as rl
from rlcourse.plots.display import build_mime_bundle


def test_a_curve_is_the_mean_and_its_band_the_interquartile_range():
    runs = np.arange(5)[:, None] + np.array([0.0, 10.0, 20.0])
    ax = rl.plots.curves({"a": runs}, "x", "y", smooth=2)
    assert ax.lines[0].get_ydata().tolist() == [2, 7, 17]
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {1, 3, 6, 8, 16, 18}


def test_downsampling_keeps_the_endpoints():
    xs = rl.plots.curves({"a": np.arange(10**6)}, "x", "y", log="x").lines[0].get_xdata()
    assert len(xs) <= 2000
    assert (xs[0], xs[-1]) == (1, 10**6)


def test_the_legend_reports_truncation():
    result = rl.td.sarsa(rl.envs.cliff_walking(), episodes=3, max_steps=5)
    assert rl.plots.learning_curves(result).lines[0].get_label() == "Sarsa (100% cut short)"


def test_a_grid_shows_each_value_and_each_tied_action():
    grid = rl.envs.gridworld_5x5()
    solution = rl.dp.solve(grid)
    ax = rl.plots.grid(grid, solution.V, solution.best_actions)
    assert [text.get_text() for text in ax.texts[:5]] == ["22.0", "24.4", "22.0", "19.4", "17.5"]
    (arrows,) = (artist for artist in ax.collections if isinstance(artist, Quiver))
    assert arrows.N == 45
    assert (arrows.U[0] > 0, arrows.V[0]) == (True, 0)  # east, from the top left corner


def test_a_blackjack_policy_marks_its_mistakes():
    ax = rl.plots.blackjack_policy(rl.envs.blackjack_policy(20), exact=rl.envs.blackjack_policy(19))
    assert ax.collections[0].get_offsets().tolist() == [[card, 7] for card in range(10)]


def test_a_graph_labels_every_outcome():
    labels = {
        text.get_text() for text in rl.plots.transition_graph(rl.envs.recycling_robot()).texts
    }
    assert {"high", "recharge", "p = 0.6, r = −3", "r = 0"} <= labels
    with pytest.raises(ValueError, match="too many for a graph"):
        rl.plots.transition_graph(rl.envs.blackjack())


def test_alt_text_is_escaped():
    page = build_mime_bundle(rl.plots.traces(np.eye(3)).figure, 'a "<script>"')["text/html"]
    assert 'alt="a &quot;&lt;script&gt;&quot;"' in page


@pytest.mark.filterwarnings("ignore:.*diverged")
def test_a_study_stays_readable_where_some_points_diverge():
    walk = rl.envs.random_walk(19, left_reward=-1)
    grid = {"lam": [0, 1], "alpha": [1.0, 0.1, 0.2]}
    study = rl.sweep(
        rl.traces.td_lambda, walk, grid, episodes=10, runs=9, truth=np.linspace(-1, 1, 21)
    )
    ax = rl.plots.parameter_study(study)
    assert [line.get_label() for line in ax.lines] == ["λ = 0", "λ = 1 (diverges)"]
    assert list(ax.lines[0].get_xdata()) == [0.1, 0.2, 1.0]
    assert ax.get_ylim()[1] < 2


def test_a_grid_with_many_marks_shows_each_in_its_cell():
    ax = rl.plots.grid(rl.envs.gridworld(["$" * 40] * 4 + ["$" * 39 + "G"], rewards={"$": 1}))
    coins, goal = (marks.get_offsets().tolist() for marks in ax.collections)
    assert (len(coins), goal) == (199, [[39, 4]])
    ax.figure.canvas.draw()


def test_the_labels_of_a_crowded_graph_do_not_overlap():
    P = np.random.default_rng(0).dirichlet(np.ones(3), (3, 2))
    ax = rl.plots.transition_graph(rl.MDP.from_arrays(P, np.ones((3, 2)), 0.9))
    ax.figure.canvas.draw()
    boxes = [text.get_bbox_patch() for text in ax.texts if text.get_text().strip()]
    outlines = [box.get_path().transformed(box.get_transform()) for box in boxes]
    assert len(outlines) == 3 + 6 + 18
    assert not any(a.intersects_path(b) for a, b in itertools.combinations(outlines, 2))


def test_smoothing_treats_every_run_of_a_large_result_alike():
    runs = np.arange(300)[:, None] + np.arange(1000.0)
    mean = rl.plots.curves({"a": runs}, "x", "y", smooth=3).lines[0].get_ydata()
    np.testing.assert_allclose(mean[2:], 149.5 + np.arange(1, 999))
