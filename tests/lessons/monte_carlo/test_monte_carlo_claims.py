"""What lesson 4's text says of each figure is true of the figure."""

import functools
import itertools
import re

import lesson_files
import numpy as np
import pytest

import rlcourse as rl

after = functools.partial(lesson_files.get_cell_result, "04_monte_carlo")
STICK, HIT = 0, 1


def reshape_hands(values):
    """[usable ace, sum − 12, dealer's card − 1, …]"""
    return values[:200].reshape(2, 10, 10, *values.shape[1:])


def read_caption_numbers(explorer, pattern, **controls):
    for name, value in controls.items():
        explorer.controls[name].value = value
    return np.array(re.findall(pattern, explorer.caption), dtype=float)


def test_worked_examples_match_the_rules():
    cell, array = after("def off_policy_control_update"), np.array
    states, rewards = array([0, 1, 0]), array([1.0, 2, 4])
    for rule, old, new in [
        ("first_visit_update", [[11.0, 0], [1, 0]], [[7, 4], [2, 1]]),
        ("every_visit_update", [[11.0, 0], [1, 0]], [[6, 4], [3, 1]]),
        ("every_visit_update", [[0.0, 0], [0, 0]], [[3.5, 4], [2, 1]]),
    ]:
        cell[rule](*(tables := array(old)), states, rewards, 0.5)
        assert tables.tolist() == new
    tables = array([[[11.0, 0]], [[1, 0]]])
    cell["first_visit_q_update"](*tables, 0 * states, states, rewards, 0.5)
    assert tables.tolist() == [[[7, 4]], [[2, 1]]]

    for samples, estimates in [
        ([[2, 4, 10, 6], [1, 0, 1, 0]], (3, 6)),
        ([[1, 4, 6], [0.6, 0.6, 3]], (7, 5)),
    ]:
        found = [cell[f"{kind}_estimate"](*array(samples)) for kind in ("ordinary", "weighted")]
        assert found == pytest.approx(estimates)
    policies = array([[[0.2, 0.8], [0.5, 0.5]], [[0.6, 0.4], [0.25, 0.75]]])
    assert cell["importance_ratio"]([0, 1], [1, 0], *policies) == pytest.approx(4)

    for last, Q, C in [
        (4, [[3, 0], [0, 4]], [[2, 0], [0, 1]]),
        (-4, [[0, 0], [0, -4]], [[0, 0], [0, 1]]),
    ]:
        tables, coin = np.zeros((2, 2, 2)), np.full((2, 2), 0.5)
        cell["off_policy_control_update"](*tables, [0, 1], [0, 1], [1, last], coin, 0.5)
        assert tables.tolist() == [Q, C]


def test_error_is_largest_with_usable_aces_and_falls_with_the_root_of_the_game_count():
    few, many, exact = map(reshape_hands, after('tables["Exact"]')["tables"].values())
    early, late = (np.sqrt(((V - exact) ** 2).mean(axis=(1, 2))) for V in (few, many))
    assert early[1] > 2 * early[0]
    assert early[0] / late[0] == pytest.approx(7, abs=1)
    assert late.max() < 0.06
    assert exact[:, :8].max() < 0 < exact[:, 8:].min()


def test_no_state_comes_up_twice_in_blackjack():
    game = rl.envs.blackjack()
    moves = game.P.sum(axis=1)[:210, :210]
    assert not np.linalg.matrix_power(moves, 210).any()


def test_the_visit_rules_disagree_even_without_discounting():
    explorer = after("widgets.mc.visits").value
    first, every = read_caption_numbers(
        explorer, r"V\(C\) = ([\d.]+), N\(C\) = (\d+)", episode=60, gamma=1.0
    )
    assert first[1] == 60
    assert every[1] == pytest.approx(3 * 60, rel=0.2)  # a walk visits C three times on average
    assert first[0] != every[0]


def test_every_visit_is_biased_but_consistent():
    first, every = (V.mean(axis=0) for V in after("machine = ")["estimates"].values())
    assert first == pytest.approx(10, abs=0.25)
    assert every[0] == pytest.approx(5.5, abs=0.15)
    assert every[-1] == pytest.approx(9.9, abs=0.05)


def test_error_and_work_do_not_grow_with_the_number_of_states():
    cell = after("web = ")
    assert np.mean(cell["errors"], axis=1) == pytest.approx(0.4, abs=0.07)
    assert np.mean(cell["work"], axis=1) == pytest.approx(4000, rel=0.02)
    assert np.count_nonzero(cell["web"].outcomes.probs < 1) == 400_000


def test_a_deterministic_policy_leaves_half_of_q_unknown():
    cell = after("UNSEEN = ")
    dealt, explored = (ax for ax in cell.figures[0].axes if ax.images)
    assert dealt.get_title().endswith(": 200 of 400 pairs unseen")
    assert explored.get_title().endswith(": 0 of 400 pairs unseen")
    assert dealt.images[0].get_array().mask.all(axis=1).tolist() == [True] * 8 + [False] * 2
    on_19 = reshape_hands(cell["Q"])[0, 7]
    assert np.sum(on_19[:, STICK] > 0) >= 8
    assert on_19[:, HIT].mean() == pytest.approx(-0.73, abs=0.03)


def test_exploring_starts_errs_only_where_it_hardly_matters():
    cell = after("learned = rl.mc.exploring_starts")
    initial, learned, optimal = map(float, re.findall(r"-0\.\d+", cell.printed))
    assert (initial, optimal) == (-0.3501, -0.0431)
    assert 0 < optimal - learned < 0.001
    gaps = np.ptp(cell["best"].Q, axis=1)[:200][(cell["policy"] != cell["best"].policy)[:200]]
    assert 1 <= len(gaps) <= 6
    assert gaps.max() < 0.06


def test_sticking_and_hitting_on_16_differ_by_less_than_the_noise():
    game = rl.envs.blackjack()
    s = game.states.index((16, False, 10))
    Q = rl.dp.solve(game).Q[s]
    assert Q.round(3).tolist() == [-0.576, -0.569]
    # A return is ±1 unless the game is drawn, which is rare.
    assert np.sum(1 - Q**2) / (Q[HIT] - Q[STICK]) ** 2 == pytest.approx(30_000, rel=0.1)


def test_soft_control_reaches_the_best_soft_policy_and_no_further():
    cell = after("def worth")
    improving = [float(x) for x in re.findall(r"-0\.\d+", cell.printed)]
    assert improving == sorted(improving)
    assert improving[0] == pytest.approx(-0.36, abs=0.005)
    optimal, soft = cell["levels"].values()
    assert (optimal, soft) == pytest.approx((-0.043, -0.103), abs=0.0005)
    playing, greedy = cell["earned"].values()
    assert playing.max() <= soft
    assert playing[:, -1].mean() == pytest.approx(soft, abs=0.001)
    assert greedy[:, -1].mean() == pytest.approx(optimal, abs=0.004)


def test_the_best_soft_policy_sticks_too_soon():
    cell = after("def worth")
    soft, best = cell["soft"].argmax(axis=1)[:200], rl.dp.solve(cell["blackjack"]).policy[:200]
    assert 1 <= np.sum(soft != best) <= 10
    assert np.all(soft[soft != best] == STICK)


def test_the_soft_learner_is_slower_on_usable_aces():
    explorer = after("widgets.mc.blackjack_control").value

    def count_policy_errors(method):
        pattern = r"in (\d+) hands.* and (\d+) with"
        game_counts = (100, 10_000, 100_000, 300_000)
        return np.vstack(
            [read_caption_numbers(explorer, pattern, method=method, games=n) for n in game_counts]
        )

    starts, soft = count_policy_errors("Exploring starts"), count_policy_errors("ε-soft")
    assert np.all(np.diff(starts.sum(axis=1)) < 0)
    assert np.all(np.diff(soft.sum(axis=1)) < 0)
    assert np.all(soft[1:, 1] > starts[1:, 1])


def test_loaded_die_estimates_have_the_stated_bias_and_error():
    explorer = after("widgets.mc.loaded_die").value

    def read_estimates(chance, rolls):
        """The means, and then the errors, of the ordinary and the weighted estimate."""
        pattern = r"mean (\d+\.\d+), RMS error (\d+\.\d+)"
        return read_caption_numbers(explorer, pattern, chance_of_six=chance, rolls=rolls).T

    assert read_estimates(0.17, 1)[0] == pytest.approx([4.5, 3.5], abs=0.2)
    assert read_estimates(0.17, 300)[0] == pytest.approx([4.5, 4.5], abs=0.03)
    ordinary, weighted = fair = read_estimates(0.17, 30)[1]
    assert weighted < ordinary / 2
    assert np.all(read_estimates(0.02, 30)[1] > 2 * fair)
    assert read_estimates(0.0, 300)[0] == pytest.approx([1.5, 3], abs=0.02)
    assert np.ptp(read_estimates(0.5, 30), axis=1).tolist() == [0, 0]
    ordinary, weighted = read_estimates(0.7, 30)[1]
    assert ordinary < weighted


def test_the_weighted_estimate_is_better_at_first_and_both_converge():
    cell = after("(13, True, 2)")
    assert cell["exact"] == pytest.approx(-0.277204191825)
    assert cell["ratios"].shape == (100, 10_000)
    assert {0, 16, 32} <= set(np.unique(cell["ratios"]))
    ordinary, weighted = (np.mean(errors, axis=0) for errors in cell["errors"].values())
    early, late = cell["games"] <= 10, cell["games"] >= 100
    assert np.all(ordinary[early] > 3 * weighted[early])
    assert weighted[0] < 0.7 * weighted[early][-1]
    assert np.mean(cell["ratios"][:, 0] == 0) > 0.5
    assert ordinary[late] == pytest.approx(weighted[late], rel=0.25)
    assert (ordinary[-1], weighted[-1]) == pytest.approx((0.001, 0.001), rel=0.25)


def test_off_policy_control_ends_with_the_smaller_loss():
    off, on = (lost.mean(axis=0) for lost in after("from coin tosses")["lost"].values())
    assert np.all(np.diff([off, on]) < 0)
    assert off[-1] < 0.001
    assert on[-1] == pytest.approx(0.003, abs=0.0005)


def test_long_corridors_leave_no_usable_episode():
    cell = after("corridor = ")
    unusable_percent = dict(zip(cell["lengths"], np.mean(cell["blind"], axis=1), strict=True))
    assert list(unusable_percent.values()) == pytest.approx(cell["shares"]["Exact"], abs=7)
    assert unusable_percent[6] == 0
    assert unusable_percent[10] == pytest.approx(40, abs=7)
    assert unusable_percent[14] > 90
    assert set(np.unique(cell["samples"].ratios)) == {0, 2**16}


@pytest.mark.parametrize("snippet", ["def worth", "from coin tosses", "corridor = "])
def test_a_figure_survives_experiments_that_finish_different_numbers_of_runs(snippet, monkeypatch):
    """As they do when a rule cannot be compiled: the longer the run, the fewer there are."""

    def limit_runs(experiment):
        run_counts = itertools.count(10, -1)
        return lambda *args, **options: experiment(
            *args, **options | {"episodes": 20, "runs": max(next(run_counts), 1)}
        )

    for name in ("epsilon_soft", "off_policy_control", "sample_returns"):
        monkeypatch.setattr(rl.mc, name, limit_runs(getattr(rl.mc, name)))
    notebook = lesson_files.load_notebook("04_monte_carlo", "solutions")
    notebook.cells = [
        cell
        for cell in notebook.cells
        if snippet in cell.source or "skip-execution" not in cell.metadata.get("tags", [])
    ]
    (cell,) = (cell for cell in lesson_files.run_cells(notebook) if snippet in cell.source)
    assert cell.error is None
    assert cell.figures


def test_monte_carlo_learns_the_windy_grid_slower_than_sarsa():
    mc, sarsa = after("windy = ")["results"].values()
    assert mc.truncated[:, :20].mean() > 0.5
    assert mc.lengths[:, -10:].mean() == pytest.approx(100, rel=0.25)
    assert sarsa.lengths[:, -10:].mean() == pytest.approx(20, abs=4)


def test_ten_million_episodes_do_not_settle_the_ordinary_estimate():
    cell = after("always_left = ")
    assert cell["ends"][-1] == 10_000_000
    assert len(cell["runs"]) == 10
    assert np.median(cell["runs"][:, -1]) == pytest.approx(0.88, abs=0.04)
    assert np.diff(cell["runs"][:, cell["ends"] > 1000]).max() > 0.5


def test_the_weighted_estimate_is_exact_after_one_usable_episode():
    cell = after("few = ")
    shares = [int(share) for share in re.findall(r"(\d+)%", cell.printed)]
    assert shares == pytest.approx([9.1, 61.4, 100], abs=3)
    assert np.mean(np.argmax(cell["few"].ratios > 0, axis=1) + 1) == pytest.approx(11, abs=1)
