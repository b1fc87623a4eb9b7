import numpy as np
import pytest

import rlcourse as rl
from rlcourse.bandits import rules
from rlcourse.widgets.bandits import PullArms, forgetting, two_policies, watch


def get_image(explorer):
    return explorer._repr_mimebundle_()["image/png"]


def test_each_button_pulls_its_own_arm_until_the_budget_is_spent():
    game = PullArms(budget=3, seed=0)
    for arm in (4, 0, 2):
        before = get_image(game)
        game.buttons[arm].click()
        assert game.caption.startswith(f"Arm {arm} paid")
        assert get_image(game) != before
    game.buttons[1].click()
    assert [arm for arm, _ in game.pulls] == [4, 0, 2]
    assert f"Total reward: {sum(r for _, r in game.pulls):.2f}. Pulls left: 0." in game.caption
    assert all(button.disabled for button in game.buttons)


def test_a_new_game_shuffles_the_arms_and_hides_their_means():
    game = PullArms(budget=1, seed=0)
    game.buttons[0].click()
    game.controls["true_means"].value = "shown"
    assert "Arm 2 is best" in game.caption
    game.restart.click()
    assert game.caption == "Total reward: 0.00. Pulls left: 1."
    assert not any(button.disabled for button in game.buttons)
    means, original = game.bandit.means[0], rl.envs.five_arms().means[0]
    assert sorted(means) == sorted(original)
    assert not np.array_equal(means, original)


@pytest.mark.parametrize(
    "create_explorer",
    [
        PullArms,
        lambda: watch(rules.epsilon_greedy_action, rules.sample_average_update),
        lambda: forgetting(rules.constant_step_update, rules.exponential_weights),
        lambda: two_policies(rules.epsilon_greedy_probs, rules.softmax_probs),
    ],
)
def test_every_control_changes_the_picture(create_explorer):
    explorer = create_explorer()
    for name, control in explorer.controls.items():
        before = get_image(explorer)
        control.value = control.options[-1] if hasattr(control, "options") else control.max
        assert get_image(explorer) != before, name


def test_the_static_image_is_an_example_until_the_game_begins():
    game = PullArms(seed=0)
    assert game._repr_mimebundle_()["text/plain"].startswith("An example game")
    assert game.pulls == []
    game.pull(0)
    assert game._repr_mimebundle_()["text/plain"] == game.caption
