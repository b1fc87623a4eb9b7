"""A finite Markov decision process, validated at construction and immutable."""

import dataclasses
import html
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.sparse import csr_array

from rlcourse.core.arguments import require_memory, validate_count, validate_fraction
from rlcourse.core.arrays import Floats, Mask, Table, Vector
from rlcourse.core.models import parsing
from rlcourse.core.models.layout import Layout
from rlcourse.core.models.outcomes import Outcomes, build_outcomes
lazy from rlcourse.core.models.gymnasium_env import GymnasiumEnv  # Gymnasium is optional
lazy from rlcourse.core.models.gymnasium_table import read_table


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """A finite MDP, with states and actions numbered from 0. Create one with a `from_…` method."""

    outcomes: Outcomes
    gamma: float
    start: Vector  # the probability of starting in each state
    terminal: Mask  # [s]; a terminal state absorbs, with reward 0
    legal: Mask  # [s, a]: is a in A(s)?
    states: Sequence[Hashable]  # a label for each state
    actions: Sequence[Hashable]  # and for each action
    name: str = "MDP"
    layout: Layout | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", validate_fraction("gamma", self.gamma))
        for array in (*self.outcomes, self.start, self.terminal, self.legal):
            _freeze_array(array)

    @classmethod
    def from_outcomes(
        cls,
        states: int | Sequence[Hashable],
        actions: int | Sequence[Hashable],
        entries: tuple[ArrayLike, ArrayLike, ArrayLike, ArrayLike, ArrayLike],
        *,
        gamma: float,
        start: ArrayLike | None = None,
        terminal: ArrayLike | None = None,
        legal: ArrayLike | None = None,
        noise: ArrayLike | None = None,
        name: str = "MDP",
        layout: Layout | None = None,
    ) -> MDP:
        """Return an MDP with discount rate `gamma`, from a list of its outcomes.

        `entries` is five arrays that list each (s, a, s_next, probability, reward).

        `states` and `actions` are counts or labels. `start` is a state or a distribution, and by
        default any state that is not terminal. `terminal` is a mask or a list of states. `legal`
        is a mask [s, a]. `noise` is the standard deviation of each reward.

        By default no state is terminal, every action is legal, and there is no noise. `name`
        (default "MDP") and a gridworld's `layout` are for display.
        """
        states, actions = _parse_labels("states", states), _parse_labels("actions", actions)
        is_terminal = parsing.parse_terminal_mask(terminal, len(states))
        is_legal = parsing.parse_legal_mask(legal, is_terminal, len(actions))
        outcomes = build_outcomes(entries, noise, is_legal, is_terminal)
        start_probs = parsing.parse_start_distribution(start, is_terminal)
        return cls(
            outcomes, gamma, start_probs, is_terminal, is_legal, states, actions, name, layout
        )

    @classmethod
    def from_arrays(cls, P: Any, R: Any, gamma: float, **options: Any) -> MDP:
        """Return an MDP with discount rate `gamma`, from the arrays `P` and `R`.

        `P` is P[s, a, s′], or a SciPy sparse matrix with row s·A + a. `R` is R[s, a, s′] or
        R[s, a], and may be sparse too.

        The `options` are `start`, `terminal`, `legal` and `name`, as in `from_outcomes`. Without
        `terminal`, the absorbing states with reward 0 are terminal.
        """
        S, A, entries = parsing.parse_arrays(P, R)
        if options.get("terminal") is None:
            options["terminal"] = parsing.find_absorbing_states(S, entries)
        return cls.from_outcomes(S, A, entries, gamma=gamma, **options)

    @classmethod
    def from_function(
        cls,
        transitions: Callable[[Any, Any], Iterable[tuple[float, Any, float]]],
        actions: Sequence[Any] | Callable[[Any], Iterable[Any]],
        *,
        gamma: float,
        start: Any = None,
        terminal: Collection[Any] | Callable[[Any], bool] = (),
        states: Iterable[Any] | None = None,
        name: str = "MDP",
    ) -> MDP:
        """Return an MDP with discount rate `gamma`, from the function `transitions`.

        `transitions(state, action)` lists each (probability, next state, reward).

        States and actions are any hashable labels. `actions` is a list, or a function that gives
        A(s). `start` is a state or a dict of probabilities. `terminal` is a collection (by default
        empty) or a predicate. `states` defaults to those reachable from `start`, in the order
        found. `name` (default "MDP") is for display.
        """
        arguments = parsing.parse_transition_function(transitions, actions, start, terminal, states)
        return cls.from_outcomes(**arguments, gamma=gamma, name=name)

    @classmethod
    def from_gymnasium(cls, env: Any, gamma: float) -> MDP:
        """Return the MDP of the Gymnasium environment `env`, with discount rate `gamma`.

        `env` must have a transition table `P`, as the toy-text environments do.

        States keep their numbers. A time limit is not part of the model: use `max_steps`.
        A wrapper or an option whose effect `P` omits raises ValueError.
        """
        return cls.from_outcomes(**read_table(env), gamma=gamma)

    def to_gymnasium(self, max_steps: int | None = None) -> Any:
        """Return a `gymnasium.Env` that truncates episodes at `max_steps` (default: never)."""
        return GymnasiumEnv(self, max_steps)

    def with_start(self, start: ArrayLike) -> MDP:
        """Return a copy with another `start`: a state index, or a distribution."""
        return dataclasses.replace(
            self, start=parsing.parse_start_distribution(start, self.terminal)
        )

    def with_gamma(self, gamma: float) -> MDP:
        """Return a copy with the discount rate `gamma`."""
        return dataclasses.replace(self, gamma=gamma)

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    def describe_state(self, s: int | np.integer[Any]) -> str:
        """Return the index `s` as text, with the state's label or cell if it has one."""
        label = tuple(self.layout.cells[s].tolist()) if self.layout else self.states[int(s)]
        return f"{s}" if str(label) == str(s) else f"{s} ({str(label).strip('()')})"

    @cached_property
    def transition_matrix(self) -> csr_array:
        """P as a sparse matrix of shape (S·A, S), with row s·A + a."""
        offsets, next_states, probs, *_ = self.outcomes
        index_dtype = np.int32 if max(len(probs), self.legal.size) < 2**31 else np.int64
        shape = self.legal.size, self.n_states
        matrix = csr_array(
            (probs, next_states.astype(index_dtype), offsets.astype(index_dtype)), shape
        )
        if not matrix.has_canonical_format:
            matrix.data = probs.copy()
            matrix.sum_duplicates()
        _freeze_array(matrix.data)
        return matrix

    @cached_property
    def expected_reward(self) -> Table:
        """The mean reward [s, a]."""
        weights = self.outcomes.probs * self.outcomes.rewards
        totals = np.bincount(self.outcomes.rows, weights, self.legal.size)
        return _freeze_array(np.asarray(totals, float).reshape(self.legal.shape))

    @cached_property
    def P(self) -> Floats:
        """The dense table P[s, a, s′]. An illegal action's row is all 0."""
        return _freeze_array(self._to_dense(self.outcomes.probs))

    @cached_property
    def R(self) -> Floats:
        """The dense table of expected rewards R[s, a, s′]."""
        total = self._to_dense(self.outcomes.probs * self.outcomes.rewards)
        return _freeze_array(np.divide(total, self.P, out=total, where=self.P > 0))

    def _to_dense(self, weights: Floats) -> Floats:
        S, A = self.legal.shape
        require_memory(8 * S * A * S, f"A dense table for {S:,} states (see transition_matrix)")
        flat_indices = self.outcomes.rows * S + self.outcomes.next_states
        return np.asarray(np.bincount(flat_indices, weights, S * A * S), float).reshape(S, A, S)

    def _repr_html_(self) -> str:
        displayed_rows = np.flatnonzero((self.legal & ~self.terminal[:, None]).ravel())[:40]
        offsets, next_states, probs, rewards, _ = self.outcomes
        rows = [("State", "Action", "Probability → next state (reward)")]
        for row in displayed_rows:
            first, end = offsets[row : row + 2]
            results = [
                f"{probs[k]:.3g} → {self.states[next_states[k]]} ({rewards[k]:.4g})"
                for k in range(first, min(end, first + 4))
            ]
            s, a = divmod(row, self.n_actions)
            outcome_text = "; ".join(results) + "; …" * int(end > first + 4)
            rows.append((self.describe_state(s), str(self.actions[a]), outcome_text))
        table = "".join(
            "<tr>" + "".join(f"<td>{html.escape(cell)}</td>" for cell in row) + "</tr>"
            for row in rows + [("…", "", "")] * (len(displayed_rows) == 40)
        )
        summary = html.escape(repr(self)[1:-1])
        return f"<details><summary>{summary}</summary><table>{table}</table></details>"

    def __repr__(self) -> str:
        return (
            f"<{self.name}: {self.n_states:,} states ({self.terminal.sum():,} terminal), "
            f"{self.n_actions:,} action{'s' * (self.n_actions > 1)}, γ = {self.gamma:g}>"
        )


def require_mdp(mdp: object) -> None:
    """Raise TypeError unless `mdp` is an MDP."""
    if not isinstance(mdp, MDP):
        raise TypeError(
            f"mdp must be an rl.MDP, such as rl.envs.cliff_walking() or "
            f"rl.MDP.from_gymnasium(env, gamma), not {mdp!r:.80}."
        )


def _parse_labels(name: str, count_or_labels: Any) -> Sequence[Hashable]:
    labels = (
        tuple(count_or_labels)
        if hasattr(count_or_labels, "__len__")
        else range(validate_count(name, count_or_labels))
    )
    validate_count(f"The number of {name}", len(labels))
    return labels


def _freeze_array[Array: NDArray[Any]](array: Array) -> Array:
    array.flags.writeable = False
    return array
