"""Plots of results. Each draws on `ax` (default: a new figure) and returns the axes."""

from rlcourse.plots.backups import backup_diagrams
from rlcourse.plots.display import show
from rlcourse.plots.graphs import transition_graph
from rlcourse.plots.grids import grid
from rlcourse.plots.lines import (
    bandit_curves,
    curves,
    learning_curves,
    parameter_study,
    state_values,
)
from rlcourse.plots.style import panels
from rlcourse.plots.tables import blackjack_policy, blackjack_values, heat_map, traces

__all__ = [
    "backup_diagrams",
    "bandit_curves",
    "blackjack_policy",
    "blackjack_values",
    "curves",
    "grid",
    "heat_map",
    "learning_curves",
    "panels",
    "parameter_study",
    "show",
    "state_values",
    "traces",
    "transition_graph",
]
