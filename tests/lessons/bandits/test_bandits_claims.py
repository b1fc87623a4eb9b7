"""Lesson 1's statements about its figures match the figures' data."""

import functools
import re

import lesson_files
import numpy as np
import pytest
from scipy.stats import norm

import rlcourse as rl

after = functools.partial(lesson_files.get_cell_result, "01_bandits")

# Three standard errors of a mean over 2,000 bandits, and the text's rounding.
REWARD_TOLERANCE, FRACTION_TOLERANCE = 0.05, 0.035


def compute_final_means(results):
    """Return the mean rewards and the fractions of optimal pulls over the last 100 steps."""
    return np.transpose([(r.rewards[:, -100:].mean(), r.optimal[:, -100:].mean()) for r in results])


def parse_numbers(text):
    return [float(x) for x in re.findall(r"-?\d+(?:\.\d+)?", text)]


def test_small_samples_often_misrank_two_arms():
    variables = after("The worse arm looks better")
    assert sorted(variables["five_arms"].means[0])[-2:] == [0.9, 1.3]
    misranked = (variables["worse"] > variables["better"]).mean(axis=0)
    exact = norm.cdf(-0.4 * np.sqrt(np.array([1, 10]) / 2))
    assert exact == pytest.approx([2 / 5, 1 / 5], abs=0.02)
    assert misranked[[0, 9]] == pytest.approx(exact, abs=0.05)
    assert misranked[-1] < 0.02
    assert variables["better"][:, 24].std() / variables["better"][:, 99].std() == pytest.approx(
        2, abs=0.25
    )


def test_one_pull_of_each_arm_often_misses_the_best():
    result = after("violinplot")["one"]
    samples = np.array([result.rewards[result.actions == a][:1500] for a in range(10)])
    assert np.mean(samples.argmax(axis=0) == result.means.argmax()) < 0.6


def test_epsilon_greedy_outperforms_greedy_on_the_same_bandits():
    results = list(after("for epsilon in (0, 0.01, 0.1)")["results"].values())
    rewards, fractions = compute_final_means(results)
    assert rewards == pytest.approx([1.036, 1.3, 1.368], abs=REWARD_TOLERANCE)
    assert fractions == pytest.approx([0.36, 0.6, 0.796], abs=FRACTION_TOLERANCE)
    assert rewards[1] < rewards[2]
    assert results[1].optimal[:, 700:800].mean() < fractions[1] - 0.02
    for result in results:
        assert result.rewards.shape == (2000, 1000)
        assert np.array_equal(result.means, results[0].means)
    assert results[0].means.max(axis=1).mean() == pytest.approx(1.5388, abs=0.04)


def test_best_arm_has_most_pulls_and_below_average_error():
    variables = after("five_arms.pull")
    errors = abs(variables["q"] - variables["five_arms"].means[0])
    assert variables["counts"][2] > 1500
    assert errors[2] < errors.mean()


def test_exploration_corrects_suboptimal_greedy_runs():
    controls, best = (explorer := after("bandits.watch").value).controls, {}
    controls["step"].value = 150
    for controls["run"].value in range(1, 5):
        best[controls["run"].value] = parse_numbers(explorer.caption)[-1]
    controls["run"].value = min(best, key=best.get)
    assert min(best.values()) <= 2
    controls["epsilon"].value = 0.3
    final_count, controls["step"].value = parse_numbers(explorer.caption)[-1], 100
    assert final_count - parse_numbers(explorer.caption)[-1] > 25  # most of the last 50 pulls
    controls["epsilon"].value, controls["step"].value = 1, 150
    assert parse_numbers(explorer.caption)[-1] < 45


def test_constant_step_outperforms_sample_average_under_drift():
    variables = after("drifting_testbed")
    rewards, fractions = compute_final_means([variables["constant"], variables["average"]])
    assert fractions == pytest.approx([0.75, 0.45], abs=0.05)
    assert rewards[0] > rewards[1] + 0.2 > variables["average"].rewards[:, :1000].mean() + 0.5
    assert variables["average"].optimal[:, 0].all()


def test_the_weights_give_the_same_estimate_as_the_updates():
    explorer, observed = after("bandits.forgetting").value, {}
    explorer.controls["pulls"].value = 70
    for alpha in (0.01, 0.1, 1.0):
        explorer.controls["alpha"].value = alpha
        updates, weighted, _, recent, _, initial = parse_numbers(explorer.caption)
        assert updates == weighted
        observed[alpha] = updates, recent, initial
    assert observed[0.01][0] < 2 < 3 < observed[0.1][0]
    assert (observed[0.01][2], observed[0.1][1], observed[1.0][1]) == (49, 65, 100)


def test_optimistic_values_start_worse_spike_and_end_better():
    variables = after("realist")
    optimist, realist = (variables[name].optimal.mean(axis=0) for name in ("optimist", "realist"))
    assert optimist[49] < realist[49]
    assert np.all(optimist[199:] > realist[199:])
    assert optimist[:100].argmax() == 10
    assert (
        np.all(np.sort(variables["optimist"].actions[:, :10]) == np.arange(10), axis=1).mean()
        > 0.99
    )
    assert compute_final_means([variables["optimist"], variables["realist"]])[1] == pytest.approx(
        [0.86, 0.76], abs=FRACTION_TOLERANCE
    )


def test_epsilon_greedy_is_discontinuous_and_softmax_is_continuous():
    explorer, observed = after("bandits.two_policies").value, []
    for explorer.controls["estimate"].value in (0.99, 1.01):
        observed.append(np.reshape(parse_numbers(explorer.caption), (2, 6))[:, 1:])
    epsilon_greedy_change, softmax_change = abs(observed[1] - observed[0]).max(axis=1)
    assert epsilon_greedy_change == pytest.approx(0.8)
    assert softmax_change < 0.021
    assert observed[0][1, 3] == 0


def test_intermediate_temperature_earns_more_with_fewer_optimal_pulls():
    rewards, fractions = compute_final_means(after("for tau in")["results"].values())
    assert rewards[:3] == pytest.approx([1.045, 1.441, 0.811], abs=REWARD_TOLERANCE)
    assert rewards[1] > rewards[3]
    assert fractions[1] < fractions[3]


def test_only_contextual_agent_selects_the_best_ad_per_page():
    variables = after("use_context=False")
    assert variables["ads"].means.max(axis=1).tolist() == [0.3] * 3
    assert variables["ads"].means.mean(axis=0).max() == pytest.approx(0.18)
    assert variables["shown"].argmax(axis=1).tolist() == [3, 0, 1, 2]
    assert compute_final_means([variables["seeing"], variables["blind"]])[0] == pytest.approx(
        [0.28, 0.17], abs=0.006
    )


def test_myopic_agent_is_suboptimal_with_exact_estimates():
    variables = after("always the quiet ad")
    assert np.array_equal(variables["Q"], variables["pay"])
    assert variables["rewards"][:, :5].mean() > 0.7
    assert variables["rewards"][:, 100:].mean() == pytest.approx(0.525, abs=0.01)


def test_ucb_spikes_at_step_eleven_and_ends_ahead():
    variables = after("UCB, c = 2")
    curve = variables["ucb"].mean_reward
    assert curve[:10].mean() == pytest.approx(0, abs=0.03)
    assert curve[10] == pytest.approx(1.1, abs=0.08)
    assert curve[11:16].max() < curve[10] - 0.1
    assert compute_final_means([variables["ucb"], variables["simple"]])[0] == pytest.approx(
        [1.486, 1.368], abs=REWARD_TOLERANCE
    )


def test_the_baseline_matters_only_when_the_rewards_are_shifted():
    variables = after("testbed(mean=4)")
    assert compute_final_means(variables["results"].values())[1] == pytest.approx(
        [0.85, 0.71, 0.49, 0.28], abs=FRACTION_TOLERANCE
    )
    common = variables["common"] | {"runs": 1000}
    centred = [
        rl.bandits.gradient(variables["testbed"], baseline=b, **common) for b in (True, False)
    ]
    assert np.ptp(compute_final_means(centred)[1]) < 0.07


def test_parameter_curves_are_unimodal_and_ucb_peaks_highest():
    studies = list(after("def study")["studies"].values())
    assert sum(study.scores.size for study in studies) * 1000 == 52_000_000
    for study in studies:
        assert np.all(np.diff(np.sign(np.diff(study.mean))) <= 0)
        assert 0 < study.mean.argmax() < len(study.mean) - 1
    epsilon, gradient, ucb, optimistic = (study.mean.max() for study in studies)
    assert epsilon < gradient < optimistic < ucb
    assert epsilon > studies[2].mean.min()
