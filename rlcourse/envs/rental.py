"""Jack's car rental."""

import itertools

import numpy as np
import scipy

from rlcourse.core.arguments import require_memory, validate_count, validate_number
from rlcourse.core.arrays import Table, Vector
from rlcourse.core.models.mdp import MDP


def car_rental(
    max_cars: int = 20,
    max_move: int = 5,
    requests: tuple[float, float] = (3, 4),
    returns: tuple[float, float] = (3, 2),
    price: float = 10.0,
    move_cost: float = 2.0,
    gamma: float = 0.9,
) -> MDP:
    """Return the problem of moving cars between two sites overnight.

    A site holds `max_cars` (default 20), and at most `max_move` (5) move in a night, at `move_cost`
    (2) each. A rental pays `price` (10). `requests` (3, 4) and `returns` (3, 2) are the sites'
    daily Poisson means. `gamma` (0.9) is the discount rate.

    The state is the cars at each site at the end of a day, so V reshapes to [site 1, site 2].
    Action a moves `a − max_move` cars from site 1 to site 2; only cars that are there can move,
    and any over `max_cars` are lost. A returned car can be rented from the next day.
    """
    n, move_limit = (
        validate_count("max_cars", max_cars) + 1,
        validate_count("max_move", max_move, 0),
    )
    require_memory(60 * n**4 * (2 * move_limit + 1), f"A car rental with max_cars={max_cars}")
    (P1, rented1), (P2, rented2) = (
        _compute_site_model(
            n,
            validate_number("requests", request_rate, 0),
            validate_number("returns", return_rate, 0),
        )
        for request_rate, return_rate in zip(requests, returns, strict=True)
    )
    cars1, cars2 = np.divmod(np.arange(n * n)[:, None], n)
    moves = np.arange(-move_limit, move_limit + 1)
    morning1, morning2 = np.clip(cars1 - moves, 0, n - 1), np.clip(cars2 + moves, 0, n - 1)
    P = P1[morning1][..., :, None] * P2[morning2][..., None, :]
    R = rented1[morning1][..., :, None] + rented2[morning2][..., None, :]
    R *= price  # in place, because the table is large
    R -= move_cost * abs(moves)[:, None, None]
    shape = n * n, len(moves), n * n
    return MDP.from_outcomes(
        list(itertools.product(range(n), repeat=2)),
        moves.tolist(),
        (*np.indices(shape, sparse=True), P.reshape(shape), R.reshape(shape)),  # type: ignore[arg-type]
        gamma=gamma,
        legal=(moves <= cars1) & (-moves <= cars2),
        name="Car rental",
    )


def _compute_site_model(n: int, requests: float, returns: float) -> tuple[Table, Table]:
    """Return the probability and the mean number rented, both by [morning cars, evening cars]."""
    P, rented = np.zeros((n, n)), np.zeros((n, n))
    for morning in range(n):
        for rented_count, p in enumerate(_compute_capped_poisson(requests, morning)):
            remaining = morning - rented_count
            joint = p * _compute_capped_poisson(returns, n - 1 - remaining)
            P[morning, remaining:] += joint
            rented[morning, remaining:] += joint * rented_count
    return P, np.divide(rented, P, out=rented, where=P > 0)


def _compute_capped_poisson(mean: float, cap: int) -> Vector:
    """Return the distribution of min(X, `cap`) for X ~ Poisson(`mean`)."""
    k = np.arange(cap)
    head_probs = np.exp(scipy.special.xlogy(k, mean) - mean - scipy.special.gammaln(k + 1))
    return np.append(head_probs, scipy.special.pdtrc(cap - 1, mean) if cap else 1.0)
