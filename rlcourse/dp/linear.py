"""Solve the Bellman equation of a Markov chain, V = r + P V, where P includes the discount.

LU factorisation is fast for a banded matrix. A highly connected model causes fill-in, but there
an iterative method converges quickly.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy

from rlcourse.core.arrays import Indices, Table, Vector
from rlcourse.core.models.mdp import MDP
from rlcourse.dp.bellman import build_markov_chain
from rlcourse.dp.sweeps import Backups, allocate_chain, select_chain, sweep_bidirectionally

MAX_DIRECT_STATES = 500  # up to this many states, any model is factorised in milliseconds
MAX_DIRECT_GRID_STATES = (
    5000  # and up to this many any grid, while compiled sweeps are not worth loading
)
RESIDUAL_TOLERANCE = 1e-13  # the residual that iteration must reach, relative to the largest value

Operator = Callable[[Vector], Vector]


class ChainSolver:
    """Solves V = r + γ P_π V for one valid `policy`, and keeps a factorisation for the next r."""

    def __init__(self, mdp: MDP, policy: Table | Indices) -> None:
        self.mdp, self.policy = mdp, policy
        self.P, self.rewards = build_markov_chain(mdp, policy)
        self.P.data *= np.repeat(mdp.gamma * ~mdp.terminal, np.diff(self.P.indptr))
        self._solve_factorised: Operator | None = None

    def solve(self, r: Vector, guess: Vector | None = None) -> Vector:
        """Return V for the rewards `r`, to within rounding. A good `guess` saves time."""
        V = self._solve(r, np.zeros_like(r) if guess is None else guess)
        if not np.isfinite(V).all():
            raise np.linalg.LinAlgError("The values overflow float64. Scale the rewards down.")
        return np.where(self.mdp.terminal, 0.0, V)

    def _solve(self, r: Vector, guess: Vector) -> Vector:
        if self._solve_factorised is None:
            for max_steps in _generate_step_limits(self.P):
                if (V := _solve_iteratively(self.P, r, guess, max_steps)) is not None:
                    return V
            matrix = (scipy.sparse.eye_array(len(r)) - self.P).tocsc()
            try:
                self._solve_factorised = scipy.sparse.linalg.splu(matrix).solve
            except RuntimeError:
                raise np.linalg.LinAlgError(
                    f"With gamma = {self.mdp.gamma!r}, a policy's episodes are so long that its "
                    "Bellman equation is singular in float64. Use a lower gamma."
                ) from None
        return self._solve_factorised(r)


def _generate_step_limits(P: scipy.sparse.csr_array) -> Iterator[int]:
    """Yield the step limit of each iterative attempt on `P`: about the cost of factorising it."""
    S = P.shape[0]
    if S <= MAX_DIRECT_STATES:
        return
    side = S**0.5
    if not _is_banded(P, 2 * side):
        yield 20
        order = scipy.sparse.csgraph.reverse_cuthill_mckee(P)  # it may be a permuted grid
        if not _is_banded(P[order][:, order], 2 * side):
            yield 300
    elif S > MAX_DIRECT_GRID_STATES and not _is_banded(P, 20):  # a large grid, and not a chain
        yield int(side / 7)


def _is_banded(P: scipy.sparse.csr_array, width: float) -> bool:
    """Return whether at most `width` columns of `P` have entries over `width` off the diagonal."""
    distances = abs(np.repeat(np.arange(P.shape[0]), np.diff(P.indptr)) - P.indices)
    return bool(np.count_nonzero(np.bincount(P.indices[distances > width])) <= width)


def _solve_iteratively(
    P: scipy.sparse.csr_array, r: Vector, V: Vector, max_steps: int
) -> Vector | None:
    """Return the solution by iterative refinement of `V`, or None if the residual stalls.

    The change that backups make is 0 only at the solution, and is affine in a correction x:
    affine_residual(V + x) = affine_residual(V) + linear_residual(x).
    """
    affine_residual, linear_residual = _build_residual_operators(P, r)
    previous_residual = np.inf
    with np.errstate(all="ignore"):
        while True:
            tolerance = RESIDUAL_TOLERANCE / 10 * max(abs(V).max(), abs(r).max())
            V = V + _solve_bicgstab(linear_residual, -affine_residual(V), tolerance, max_steps)
            residual, max_value = abs(r + P @ V - V).max(), abs(V).max()
            if residual <= RESIDUAL_TOLERANCE * max_value < np.inf:
                return V
            if not residual < min(previous_residual / 10, 1e-6 * max_value):
                return None
            previous_residual = residual


def _build_residual_operators(P: scipy.sparse.csr_array, r: Vector) -> tuple[Operator, Operator]:
    """Return two functions that give the change that backups make to V: with `r`, and with r = 0.

    A large model uses in-place sweeps, which converge faster.
    """
    if len(r) <= MAX_DIRECT_GRID_STATES:
        return lambda V: r + P @ V - V, lambda V: P @ V - V
    rows = Backups.from_matrix(P, r, 1.0)
    chain = allocate_chain(rows, len(r))
    select_chain(rows, np.zeros(len(r), dtype=np.int64), chain, True)

    def compute_change(backups: Backups, V: Vector) -> Vector:
        V_next = V.copy()
        for _ in range(3 if P.nnz < 10 * len(r) else 1):  # a denser matrix needs fewer sweeps
            sweep_bidirectionally(backups, V_next)
        return np.subtract(V_next, V, out=V_next)

    return partial(compute_change, chain), partial(
        compute_change, chain._replace(rewards=np.zeros(len(r)))
    )


def _solve_bicgstab(A: Operator, b: Vector, tolerance: float, max_steps: int) -> Vector:
    """Return x with A(x) within `tolerance` of `b`, by at most `max_steps` steps of BiCGSTAB.

    SciPy's takes its dot products from BLAS, whose threads wait for each other on a busy machine.
    """

    def compute_dot(u: Vector, v: Vector) -> float:
        return np.einsum("i,i", u, v)

    x, residual, direction, rho = np.zeros_like(b), b.copy(), b, compute_dot(b, b)
    for _ in range(max_steps):
        v = A(direction)
        alpha = rho / compute_dot(b, v)
        if not np.isfinite(alpha):
            break
        x += alpha * direction
        residual -= alpha * v
        if abs(residual).max() <= tolerance:
            break
        t = A(residual)
        omega = compute_dot(t, residual) / compute_dot(t, t)
        x += omega * residual
        residual -= omega * t
        rho, previous_rho = compute_dot(b, residual), rho
        direction = residual + rho / previous_rho * alpha / omega * (direction - omega * v)
    return x
