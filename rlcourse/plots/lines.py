"""Curves over episodes, states or parameters. Each is a mean over runs, with its spread."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from rlcourse.bandits.results import Pulls
from rlcourse.core.arguments import reject_unknown_options, validate_count
from rlcourse.core.arrays import Floats
from rlcourse.core.models.mdp import MDP
from rlcourse.core.training.results import Learning
from rlcourse.core.training.sweeps import Study
from rlcourse.plots.style import (
    COLOURS,
    FOREGROUND_COLOUR,
    LINE_STYLES,
    get_colour,
    get_or_create_axes,
    label_axes,
    set_log_scale,
)

MAX_POINTS = 2000  # more than a figure can show
BAND_CAPTIONS = {
    "runs": "bands: middle half of {:,} runs",
    "mean": "bands: 95% interval, mean of {:,} runs",
}
PARAMETER_SYMBOLS = {"alpha": "α", "epsilon": "ε", "gamma": "γ", "lam": "λ", "tau": "τ"}


class Look(TypedDict, total=False):
    """The keyword arguments that every plot of curves takes.

    The defaults are no smoothing, linear axes with automatic limits, and a new figure. `spread`
    defaults to "mean" for bandits and parameter studies, and otherwise to "runs".
    """

    exact: Mapping[str, float]  # known levels, drawn as dashed lines
    spread: Literal["runs", "mean"] | None  # how runs differ, or how uncertain their mean is
    smooth: int  # average each run over this many neighbouring points
    ylim: tuple[float, float]
    log: Literal["", "x", "y", "xy"]  # which axes are logarithmic
    title: str
    ax: Axes | None


def curves(
    series: Mapping[str, ArrayLike],
    xlabel: str,
    ylabel: str,
    x: ArrayLike | Mapping[str, ArrayLike] | None = None,
    **options: Unpack[Look],
) -> Axes:
    """Draw each named array [run, point] or [point] in `series`, and return the axes.

    `xlabel` and `ylabel` label the axes. `x` is one array, or one for each name; the default is 1,
    2, … `options` are those of `Look`.
    """
    reject_unknown_options("A plot", options, Look)
    if options.get("spread") not in (*BAND_CAPTIONS, None):
        raise ValueError(f"spread is {options['spread']!r}; it must be 'runs', 'mean' or None.")
    if not isinstance(options.get("exact", {}), Mapping):
        raise TypeError("exact must name its levels, as in exact={'optimal': -13}.")
    ax, spread, run_counts = (
        get_or_create_axes(options.get("ax")),
        options.get("spread", "runs"),
        [],
    )
    for i, (name, values) in enumerate(series.items()):
        ys = np.atleast_2d(np.asarray(values))
        x_values = x[name] if isinstance(x, Mapping) else x
        xs = np.arange(1, ys.shape[1] + 1) if x_values is None else np.asarray(x_values)
        if ys.ndim != 2 or xs.shape != ys.shape[1:]:
            raise ValueError(f"{name!r} has shape {ys.shape}; it must be (runs, {len(xs)}).")
        xs, ys = _smooth_and_downsample(
            xs, ys, validate_count("smooth", options.get("smooth", 1)), options.get("log", "")
        )
        dash, marker = (
            LINE_STYLES[i // len(COLOURS) % len(LINE_STYLES)],
            "o" if len(xs) <= 25 else "",
        )
        with np.errstate(all="ignore"):  # a run that diverged leaves a gap
            ax.plot(xs, ys.mean(axis=0), dash, color=get_colour(i), marker=marker, ms=4, label=name)
            if spread and len(ys) > 1:
                ax.fill_between(
                    xs, *_compute_band(ys, spread), color=get_colour(i), alpha=0.16, linewidth=0
                )
                run_counts.append(len(ys))
    for i, (name, level) in enumerate(options.get("exact", {}).items()):
        ax.axhline(
            level,
            linestyle=LINE_STYLES[1 + i % 3],
            color=FOREGROUND_COLOUR,
            linewidth=1,
            label=name,
        )
    label_axes(ax, xlabel, ylabel, options.get("title", ""))
    for axis in options.get("log", ""):
        set_log_scale(ax, axis)
    ax.set(ylim=options.get("ylim"))
    legend_title = BAND_CAPTIONS[spread].format(min(run_counts)) if spread and run_counts else None
    legend_options: dict[str, Any] = (
        {"loc": "upper left", "bbox_to_anchor": (1, 1)} if len(series) > 5 else {}
    )
    ax.legend(title=legend_title, fontsize="small", title_fontsize="x-small", **legend_options)
    return ax


def learning_curves(
    results: Learning | Sequence[Learning] | Mapping[str, Learning],
    what: Literal["returns", "lengths", "errors"] | None = None,
    **options: Unpack[Look],
) -> Axes:
    """Draw a curve over episodes for each of `results`, and return the axes.

    `what` is "returns", "lengths" or "errors". The default is the errors if they were recorded, and
    otherwise the returns. `options` are those of `Look`.
    """
    named = _index_by_name(results)
    what = what or ("errors" if all(r.errors is not None for r in named.values()) else "returns")
    series = {
        name + _format_status_suffix(result): getattr(result, what)
        for name, result in named.items()
    }
    if any(values is None for values in series.values()):
        raise ValueError("No errors were recorded; give the learner truth=, the exact values.")
    if what == "errors":
        x = {name: np.arange(values.shape[1]) for name, values in series.items()}
        return curves(series, "Episodes played", "RMS error (reward)", x, **options)
    ylabel = {"returns": "Return (reward per episode)", "lengths": "Length (steps per episode)"}
    return curves(series, "Episode", ylabel[what], **options)


def bandit_curves(
    results: Pulls | Sequence[Pulls] | Mapping[str, Pulls],
    what: Literal["rewards", "optimal", "regret"] = "rewards",
    **options: Unpack[Look],
) -> Axes:
    """Draw a curve over steps for each of `results`, and return the axes.

    `what` is "rewards" (the default), "optimal" for how often a best arm is pulled, or "regret" for
    the cumulative regret. `options` are those of `Look`.
    """
    ylabel = {
        "rewards": "Reward per step",
        "optimal": "Best arm pulled (%)",
        "regret": "Regret (reward)",
    }
    series = {name: getattr(result, what) for name, result in _index_by_name(results).items()}
    if what == "optimal":
        series = {name: np.uint8(100) * pulled for name, pulled in series.items()}
    return curves(series, "Step", ylabel[what], **(Look(spread="mean") | options))


def state_values(
    mdp: MDP,
    estimates: Mapping[str, ArrayLike],
    truth: ArrayLike | None = None,
    **options: Unpack[Look],
) -> Axes:
    """Draw `estimates`, each V[s] or V[run, s], over the non-terminal states of `mdp`.

    `truth`, if given, is drawn as a dashed line. `options` are those of `Look`. Return the axes.
    """
    states = np.flatnonzero(~mdp.terminal)
    for name, V in estimates.items():
        if np.shape(V)[-1:] != (mdp.n_states,):
            raise ValueError(f"{name!r} has shape {np.shape(V)}; there are {mdp.n_states} states.")
    series = {name: np.asarray(V)[..., states] for name, V in estimates.items()}
    ax = get_or_create_axes(options.get("ax"))
    if truth is not None:
        ax.plot(
            states,
            np.asarray(truth)[states],
            "--",
            color=FOREGROUND_COLOUR,
            linewidth=1,
            label="exact",
        )
    curves(series, "State", "Value (reward)", states, **(options | {"ax": ax}))
    if len(states) <= 25:
        ax.set_xticks(states, [str(mdp.states[s]) for s in states.tolist()])
    return ax


def parameter_study(
    studies: Study | Sequence[Study] | Mapping[str, Study],
    ylabel: str = "Score",
    **options: Unpack[Look],
) -> Axes:
    """Draw the score of `studies` against their last parameter, and return the axes.

    Each combination of the other parameters gets a curve. `ylabel` defaults to "Score", and
    `options` are those of `Look`.
    """
    named = _index_by_name(studies)
    series, x, xlabels = {}, {}, []
    for title, study in named.items():
        *others, last = study.grid
        xlabels.append(PARAMETER_SYMBOLS.get(last, last))
        for index in np.ndindex(study.scores.shape[:-2]):
            parts = [
                f"{PARAMETER_SYMBOLS.get(p, p)} = {study.grid[p][i]}"
                for p, i in zip(others, index, strict=True)
            ]
            name = ", ".join([title] * (len(named) > 1 or not parts) + parts)
            name += " (diverges)" * bool(study.diverged[index].any())
            values = study.grid[last]
            if all(isinstance(value, int | float) for value in values):
                x[name], order = sorted(values), np.argsort(values)
            else:
                x[name], order = (
                    [getattr(v, "__name__", str(v))[:12] for v in values],
                    np.arange(len(values)),
                )
                x[name] = [f"{i + 1}: {text}" for i, text in enumerate(x[name])]
            series[name] = study.scores[index][order].T
    defaults = Look(spread="mean")
    if any(study.diverged.any() for study in named.values()):  # scale the y axis to the rest
        means = np.concatenate([study.mean.ravel() for study in named.values()])
        y_limit = 3 * np.nanquantile(abs(means), 0.25)
        defaults["ylim"] = (
            max(-y_limit, min(0, np.nanmin(means))),
            min(y_limit, max(0, np.nanmax(means))),
        )
    return curves(series, " or ".join(dict.fromkeys(xlabels)), ylabel, x, **(defaults | options))


def _index_by_name(results: Any) -> dict[str, Any]:
    """Return `results` (one result, a list or a dict) as a dict keyed by legend label."""
    if isinstance(results, Mapping):
        return dict(results)
    results = results if isinstance(results, Sequence) else [results]
    names = [result.name for result in results]
    unique = [f"{n} ({i + 1})" if names.count(n) > 1 else n for i, n in enumerate(names)]
    return dict(zip(unique, results, strict=True))


def _format_status_suffix(result: Learning) -> str:
    """Return a legend suffix that reports divergence or truncation in `result`, or ""."""
    if result.diverged.any():
        return " (diverged)"
    truncated_fraction = result.truncated.mean()
    return f" ({truncated_fraction:.0%} cut short)" if truncated_fraction >= 0.005 else ""


def _smooth_and_downsample(xs: Floats, ys: Floats, window: int, log: str) -> tuple[Floats, Floats]:
    """Return the trailing mean of `ys` over `window` points, at no more than MAX_POINTS of `xs`."""
    n = len(xs)
    spacing = np.geomspace if "x" in log else np.linspace
    ends = np.arange(1, n + 1)
    if n > MAX_POINTS:
        ends = np.unique(spacing(1, n, MAX_POINTS).round().astype(int))
    if window == 1:
        return xs[ends - 1], ys[:, ends - 1] if n > MAX_POINTS else ys
    starts, means = np.maximum(ends - window, 0), np.empty((len(ys), len(ends)))
    block_size = 1 + 100_000 // max(n, 1)  # runs at a time, so that their sums fit in the cache
    for i in range(0, len(ys), block_size):
        totals = np.pad(np.cumsum(ys[i : i + block_size], axis=1), ((0, 0), (1, 0)))
        means[i : i + block_size] = (totals[:, ends] - totals[:, starts]) / (ends - starts)
    return xs[ends - 1], means


def _compute_band(ys: Floats, spread: str) -> Floats:
    if spread == "runs":
        points = np.array(ys.T, dtype=float, order="C")
        points.sort()  # much faster than the partitioning in `quantile`
        return np.quantile(points, [0.25, 0.75], axis=1, overwrite_input=True)
    margin = 1.96 * ys.std(axis=0, ddof=1) / np.sqrt(len(ys))
    return ys.mean(axis=0) + np.outer([-1, 1], margin)
