"""Lesson 4's widgets."""

import functools
from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure

from rlcourse import dp, mc, plots
from rlcourse.core.arrays import Floats, Table, Vector
from rlcourse.core.models.episodes import rollout
from rlcourse.core.training.results import Control
from rlcourse.envs import blackjack, random_walk
from rlcourse.envs.cards import HIT, STICK
from rlcourse.plots.style import FOREGROUND_COLOUR, get_colour, label_axes
from rlcourse.widgets.explorer import Explorer

Rule = Callable[..., object]
Estimate = Callable[[Vector, Vector], float]

FACES = np.arange(1.0, 7.0)
LOADED_PROBS = np.array([0.1, 0.1, 0.1, 0.1, 0.1, 0.5])


def visits(first_visit_update: Rule, every_visit_update: Rule, seed: int = 0) -> Explorer:
    """Return an Explorer of `first_visit_update` and `every_visit_update` on 60 random walks.

    `seed` (default 0) selects the walks, which both rules share.
    """
    walk = random_walk()
    episodes = [rollout(walk, seed=seed * 60 + i) for i in range(60)]
    rules = {"First visit": first_visit_update, "Every visit": every_visit_update}
    centre = int(walk.start.argmax())

    @functools.cache
    def compute_history(name: str, gamma: float) -> Floats:
        """[episode, 0] is V after that episode, and [episode, 1] is N."""
        V, N = np.zeros((2, walk.n_states))
        frames = []
        for episode in episodes:
            rules[name](V, N, episode.states[:-1].copy(), episode.rewards.copy(), gamma)
            frames.append([V.copy(), N.copy()])
        return np.array(frames)

    def draw_figure(figure: Figure, episode: int, gamma: float) -> str:
        path, current_tables = (
            episodes[episode - 1],
            {n: compute_history(n, gamma)[episode - 1] for n in rules},
        )
        first = np.unique(path.states[:-1], return_index=True)[1]
        later = np.setdiff1d(range(len(path)), first)
        figure.subplots_adjust(left=0.12)
        left, right = figure.subplots(1, 2)
        left.plot(path.states, color="#999999", marker="s", markevery=[-1])
        left.plot(first, path.states[first], "o", color=get_colour(0), ms=9, label="first visits")
        left.plot(later, path.states[later], "D", color=get_colour(1), label="later visits")
        left.set_yticks(range(walk.n_states), map(str, walk.states))
        left.set_ylim(-0.4, 7.4)
        left.locator_params(axis="x", integer=True)
        left.legend(loc="upper left", ncols=2, fontsize="small")
        label_axes(left, "Time (steps)", "State", f"Episode {episode}")

        exact = dp.evaluate(walk.with_gamma(gamma)).V
        series = {name: V for name, (V, _) in current_tables.items()}
        plots.state_values(walk, series, exact, ylim=(-0.05, 1.05), title="Estimates", ax=right)
        right.lines[1].set(markersize=10, fillstyle="none")  # visible where the curves overlap
        returns = mc.discounted_returns(path.rewards, gamma)[path.states[:-1] == centre]
        sentences = [
            f"{name}: V(C) = {V[centre]:.2f}, N(C) = {N[centre]:g}."
            for name, (V, N) in current_tables.items()
        ]
        returns_text = ", ".join(f"{G:.2f}" for G in returns)
        return f"Returns from C in this episode: {returns_text}. {' '.join(sentences)}"

    return Explorer(
        draw_figure,
        size=(9, 3.6),
        start={"gamma": 0.9},
        answers=list(rules.values()),
        episode=range(1, len(episodes) + 1),
        gamma=(0.5, 0.7, 0.9, 1.0),
    )


def blackjack_control(update: Rule, epsilon: float = 0.2, seed: int = 0) -> Explorer:
    """Return an Explorer of Monte Carlo control on blackjack, by method and episode count.

    `update` has the signature of `first_visit_q_update`. `epsilon` (default 0.2) applies to the
    ε-soft method, and `seed` (default 0) to both methods.
    """
    game = blackjack()
    best = dp.solve(game)
    methods: dict[str, Callable[..., Control]] = {
        "Exploring starts": mc.exploring_starts,
        "ε-soft": functools.partial(mc.epsilon_soft, epsilon=epsilon),
    }

    @functools.cache
    def train_agent(method: str, games: int) -> Table:
        """With one seed, a longer run begins with the games of a shorter one."""
        return methods[method](game, update=update, episodes=games, seed=seed).Q[0]

    def draw_figure(figure: Figure, method: str, games: int) -> str:
        Q = train_agent(method, games)
        policy, hit_advantage = Q.argmax(axis=1), Q[:, HIT] - Q[:, STICK]
        is_suboptimal = (policy != best.policy)[:200].reshape(2, 10, 10)
        figure.subplots_adjust(left=0.07, right=0.92)
        axes = figure.subplots(1, 2)
        for usable, ax in enumerate(axes):
            plots.blackjack_values(hit_advantage, bool(usable), scale="", ax=ax)
            ax.images[0].set(cmap="PuOr", clim=(-1, 1))
            rows, columns = np.nonzero(is_suboptimal[usable])
            ax.plot(columns, rows, "X", color="black", markeredgecolor="white", markersize=8)
        scale = "Q(hit) − Q(stick) (reward)"
        figure.colorbar(axes[0].images[0], ax=axes, label=scale, fraction=0.06, pad=0.02)
        regret = game.start @ (best.V - dp.evaluate(game, policy).V)
        return (
            f"{method} after {games:,} games. The greedy action is "
            f"wrong in {is_suboptimal[0].sum()} hands "
            f"without a usable ace and {is_suboptimal[1].sum()} with one, "
            f"and loses {regret:.4f} per game."
        )

    game_counts = (100, 300, 1_000, 3_000, 10_000, 30_000, 100_000, 300_000)
    return Explorer(
        draw_figure, size=(9, 3.6), start={"games": 1_000}, method=list(methods), games=game_counts
    )


def loaded_die(ordinary_estimate: Estimate, weighted_estimate: Estimate, seed: int = 0) -> Explorer:
    """Return an Explorer of 1,000 importance-sampling estimates of a loaded die's mean.

    It compares `ordinary_estimate` with `weighted_estimate`. `seed` (default 0) seeds the rolls.
    """
    estimators = {"Ordinary": ordinary_estimate, "Weighted": weighted_estimate}
    exact, edges = LOADED_PROBS @ FACES, np.arange(-0.125, 12.2, 0.25)

    def draw_figure(figure: Figure, chance_of_six: float, rolls: int) -> str:
        source = np.append(np.full(5, (1 - chance_of_six) / 5), chance_of_six)
        face_indices = np.random.default_rng(seed).choice(6, (1000, rolls), p=source)
        samples = list(
            zip(FACES[face_indices], LOADED_PROBS[face_indices] / source[face_indices], strict=True)
        )
        left, right = figure.subplots(1, 2, width_ratios=(2, 3))
        left.bar(FACES - 0.2, LOADED_PROBS, 0.4, color=FOREGROUND_COLOUR, label="target d")
        left.bar(FACES + 0.2, source, 0.4, color=get_colour(2), hatch="//", label="source d′")
        left.set(xticks=FACES, ylim=(0, 1))
        label_axes(left, "Face", "Probability")
        sentences = []
        for i, (name, estimator) in enumerate(estimators.items()):
            estimates = np.array([estimator(*sample) for sample in samples], dtype=float)
            counts, _ = np.histogram(np.minimum(estimates, 12), edges)
            right.stairs(counts / 10, edges, color=get_colour(i), fill=True, alpha=0.55, label=name)
            error = np.sqrt(np.mean((estimates - exact) ** 2))
            sentences.append(f"{name}: mean {estimates.mean():.2f}, RMS error {error:.2f}.")
        right.axvline(
            exact, color=FOREGROUND_COLOUR, linestyle="--", linewidth=1, label=f"exact: {exact:g}"
        )
        right.set_xticks(range(0, 13, 2), [*map(str, range(0, 12, 2)), "12+"])
        label_axes(right, "Estimate (pips)", "Experiments (%)")
        for ax, corner in ((left, "upper left"), (right, "upper right")):
            ax.legend(loc=corner, fontsize="small")
        return " ".join([*sentences, *["No weight can stand in for a six."] * (chance_of_six == 0)])

    return Explorer(
        draw_figure,
        size=(9, 3.6),
        start={"chance_of_six": 0.17, "rolls": 3},
        answers=list(estimators.values()),
        chance_of_six=(0.0, 0.02, 0.05, 0.17, 0.3, 0.5, 0.7, 0.9),
        rolls=(1, 3, 10, 30, 100, 300),
    )
