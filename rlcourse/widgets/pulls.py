"""The five-armed bandit game, and the plot of a history of pulls."""

import functools
from collections.abc import Sequence
from typing import Any

import ipywidgets
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rlcourse.core.arguments import validate_count
from rlcourse.core.arrays import Vector
from rlcourse.core.models.bandit import Bandit
from rlcourse.envs import bandit, five_arms
from rlcourse.plots.style import FOREGROUND_COLOUR, get_colour, label_axes
from rlcourse.widgets.explorer import Explorer, create_button

Pull = tuple[int, float]  # (arm, reward)


class PullArms(Explorer):
    """A five-armed bandit with a button per arm, and `budget` pulls per game (default 30).

    `seed` seeds the rewards and the arm order of each new game; the default, None, is random.
    """

    def __init__(self, budget: int = 30, seed: int | None = None) -> None:
        self.budget, self.bandit = validate_count("budget", budget), five_arms()
        self.pulls: list[Pull] = []
        self._rng = np.random.default_rng(seed)
        self.buttons = [
            create_button(f"Pull arm {arm}", functools.partial(self.pull, arm), "8em")
            for arm in range(self.bandit.n_arms)
        ]
        self.restart = create_button("New game", self.new_game, "8em")
        super().__init__(self._draw_game, true_means=["hidden", "shown"])
        self.widget.children = (
            ipywidgets.HBox([*self.buttons, self.restart]),
            *self.widget.children,
        )

    def pull(self, arm: int) -> None:
        """Pull `arm` and redraw, unless the budget is exhausted."""
        if len(self.pulls) < self.budget:  # quick clicks can arrive before the buttons are disabled
            self.pulls.append((arm, self.bandit.pull(arm, self._rng)))
            self.redraw()

    def new_game(self) -> None:
        """Shuffle the arms, clear the pulls and hide the true means."""
        self.bandit, self.pulls = bandit(self._rng.permutation(self.bandit.means[0])), []
        self.controls["true_means"].value = "hidden"
        self.redraw()

    def redraw(self) -> None:
        for button in self.buttons:
            button.disabled = len(self.pulls) == self.budget
        super().redraw()

    def _draw_game(self, figure: Figure, true_means: str) -> str:
        return _draw_game(figure, self.bandit, self.pulls, self.budget, true_means == "shown")

    def _draw_example(self, figure: Figure, true_means: str) -> str:
        """Draw an example game on shuffled arms: two pulls of each arm, then greedy pulls."""
        rng = np.random.default_rng(0)
        arms, pulls = bandit(rng.permutation(self.bandit.means[0])), list[Pull]()
        for t in range(self.budget):
            is_exploring = t < 2 * arms.n_arms
            arm = (
                t % arms.n_arms
                if is_exploring
                else int(_compute_averages(pulls, arms.n_arms).argmax())
            )
            pulls.append((arm, arms.pull(arm, rng)))
        _draw_game(figure, arms, pulls, self.budget, true_means == "shown")
        figure.axes[1].set_title("The choices in an example game")
        return (
            "An example game: the player tries each arm twice, and then pulls the one with the "
            "best average. Run this cell in JupyterLab to play your own."
        )

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """Before the first pull, use an example game as the static image."""
        example = {} if self.pulls else self._render(self._draw_example)[1]
        return super()._repr_mimebundle_(**options) | example


def _compute_averages(pulls: Sequence[Pull], n_arms: int) -> Vector:
    rewards_by_arm = [[r for a, r in pulls if a == arm] for arm in range(n_arms)]
    return np.array([np.mean(rewards) if rewards else np.nan for rewards in rewards_by_arm])


def _draw_game(
    figure: Figure, arms: Bandit, pulls: list[Pull], budget: int, show_means: bool
) -> str:
    means = arms.means[0]
    draw_pulls(
        figure, pulls, budget, _compute_averages(pulls, len(means)), means if show_means else None
    )
    if not pulls:
        figure.axes[1].text(
            budget / 2, 2, "Pull an arm to begin", ha="center", color=FOREGROUND_COLOUR
        )
    total, remaining = sum(r for _, r in pulls), budget - len(pulls)
    sentences = [
        *(f"Arm {arm} paid {r:.2f}." for arm, r in pulls[-1:]),
        f"Total reward: {total:.2f}. Pulls left: {remaining}.",
    ]
    if show_means:
        sentences.append(
            f"Arm {means.argmax()} is best. Pulling it every time would have earned "
            f"{means.max() * len(pulls):.1f} so far, on average."
        )
    elif not remaining:
        sentences.append("Which arm do you think is best? Show the true means to find out.")
    return " ".join(sentences)


def draw_pulls(
    figure: Figure, pulls: Sequence[Pull], budget: int, estimates: Vector, means: Vector | None
) -> None:
    """Plot `pulls` on `figure`: rewards by arm on the left, and arms over time on the right.

    `budget` is the length of the time axis. `estimates` and `means` are drawn as lines; `means` may
    be None.
    """
    left, right = figure.subplots(1, 2)
    arms, rewards = np.reshape(pulls, (-1, 2)).T
    positions, colours = np.arange(len(estimates)), [get_colour(int(arm)) for arm in arms]
    sizes = np.where(np.arange(len(pulls)) == len(pulls) - 1, 70, 14)  # the newest is large
    left.scatter(arms, rewards, sizes, colours, alpha=0.6, linewidths=0)
    left.hlines(
        estimates,
        positions - 0.3,
        positions + 0.3,
        FOREGROUND_COLOUR,
        linewidth=2,
        label="estimate",
    )
    if means is not None:
        left.hlines(
            means, positions - 0.45, positions + 0.45, FOREGROUND_COLOUR, ":", label="true mean"
        )
    left.set(xticks=positions, xlim=(-0.6, len(positions) - 0.4))
    left.set_ylim(rewards.min(initial=-3) - 0.5, rewards.max(initial=3.5) + 1.5)
    left.legend(loc="upper left", fontsize="small", ncols=2)
    label_axes(left, "Arm", "Reward", "What each arm has paid")
    right.scatter(np.arange(1, len(pulls) + 1), arms, sizes, colours, linewidths=0)
    right.set(
        yticks=positions, xlim=(-0.02 * budget, 1.03 * budget), ylim=(-0.5, len(positions) - 0.5)
    )
    right.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    label_axes(right, "Pull", "Arm", "The choices")
