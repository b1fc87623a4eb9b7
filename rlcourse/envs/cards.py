"""Blackjack with an infinite deck."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from rlcourse.core.arrays import Indices
from rlcourse.core.models.mdp import MDP

CARD_PROBS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}  # 1 is the ace
STICK, HIT = 0, 1
NATURAL, END = "natural", "end"

Hand = tuple[int, bool]  # the sum, and whether it counts an ace as 11


def blackjack(gamma: float = 1.0) -> MDP:
    """Return blackjack with discount rate `gamma` (default 1).

    Action 0 sticks and 1 hits. A win pays 1 and a loss −1. The dealer sticks on any 17.

    A state's label is (sum, usable ace, dealer's card), with 1 for the dealer's ace; the player
    always hits below 12. `V[:200].reshape(2, 10, 10)` is indexed [usable, sum − 12, card − 1].
    States 200 to 209 are a natural, 21 in two cards, which ends the game at once: it wins unless
    the dealer has one too. State 210 is terminal.
    """
    hands = [(total, usable) for usable in (False, True) for total in range(12, 22)]
    states = [(*hand, card) for hand in [*hands, (NATURAL, True)] for card in CARD_PROBS]
    start_probs: dict[Any, float] = defaultdict(float)
    for first, second, dealer_card in itertools.product(CARD_PROBS, repeat=3):
        hand = _add_card(_add_card((0, False), first), second)
        for final_hand, p in (
            {(NATURAL, True): 1.0} if hand[0] == 21 else _compute_final_hands(hand, 12)
        ).items():
            start_probs[(*final_hand, dealer_card)] += (
                CARD_PROBS[first] * CARD_PROBS[second] * CARD_PROBS[dealer_card] * p
            )
    return MDP.from_function(
        _generate_transitions,
        ("stick", "hit"),
        states=[*states, END],
        start=start_probs,
        terminal=[END],
        gamma=gamma,
        name="Blackjack",
    )


def blackjack_policy(stick_from: int = 20) -> Indices:
    """Return one action per state: stick on `stick_from` (default 20) or more, or else hit."""
    sums = np.tile(np.repeat(np.arange(12, 22), 10), 2)
    return np.concatenate([np.where(sums >= stick_from, STICK, HIT), np.full(11, STICK)])


def _generate_transitions(state: Any, action: str) -> Iterator[tuple[float, Any, float]]:
    total, usable, dealer_card = state
    if total == NATURAL:
        dealer_natural_prob = {1: CARD_PROBS[10], 10: CARD_PROBS[1]}.get(dealer_card, 0.0)
        yield from ((dealer_natural_prob, END, 0), (1 - dealer_natural_prob, END, 1))
    elif action == "hit":
        for card, p in CARD_PROBS.items():
            hand = _add_card((total, usable), card)
            yield (p, END, -1) if hand[0] > 21 else (p, (*hand, dealer_card), 0)
    else:
        for (dealer, _), p in _compute_final_hands(_add_card((0, False), dealer_card), 17).items():
            yield p, END, 1 if dealer > 21 else np.sign(total - dealer)


def _add_card(hand: Hand, card: int) -> Hand:
    total, usable = hand[0] + card, hand[1]
    if card == 1 and total <= 11:
        return total + 10, True
    return (total - 10, False) if usable and total > 21 else (total, usable)


@functools.cache
def _compute_final_hands(hand: Hand, min_total: int) -> dict[Any, float]:
    """Return the distribution of `hand` after drawing until its sum is at least `min_total`."""
    if hand[0] >= min_total:
        return {hand: 1.0}
    hand_probs: dict[Any, float] = {}
    for card, p in CARD_PROBS.items():
        for result, q in _compute_final_hands(_add_card(hand, card), min_total).items():
            hand_probs[result] = hand_probs.get(result, 0.0) + p * q
    return hand_probs
