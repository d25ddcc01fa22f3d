"""Blackjack with an infinite deck, after Sutton and Barto's example 5.1, as a finite MDP."""

from collections import defaultdict
from functools import cache
from itertools import product

import numpy as np

from tdbook._core import checks
from tdbook.envs.mdp import FiniteMDP
from tdbook.envs.outcomes import Outcome

STICK = 0
HIT = 1
CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}
HANDS = list(product(range(12, 22), (False, True), CARDS))  # total, usable ace, dealer's card


def _draw(total: int, usable_ace: bool, card: int) -> tuple[int, bool]:
    hard = total - 10 * usable_ace + card
    soft = (usable_ace or card == 1) and hard <= 11
    return hard + 10 * soft, soft


@cache
def _dealer_totals(total: int, usable_ace: bool) -> dict[int, float]:
    """The dealer draws to 17. A bust counts as 0."""
    if total >= 17:
        return {total if total <= 21 else 0: 1.0}
    chances: dict[int, float] = defaultdict(float)
    for card, p in CARDS.items():
        for final, chance in _dealer_totals(*_draw(total, usable_ace, card)).items():
            chances[final] += p * chance
    return chances


def blackjack(player: int = 13, usable_ace: bool = True, dealer: int = 2) -> FiniteMDP:
    """Blackjack from one hand. Action 0 sticks and 1 hits; a win pays 1 and a loss -1.

    The deck is infinite, and the dealer draws to 17. There are no naturals: 21 counts the same
    however many cards make it, so a dealt 21 draws with a dealer who reaches 21. These are the
    rules of ``gymnasium.make("Blackjack-v1", sab=False)``.
    """
    checks.choice("usable_ace", usable_ace, (True, False))
    state_of = {hand: state for state, hand in enumerate(HANDS)}
    if (player, usable_ace, dealer) not in state_of:
        raise ValueError("player must be 12 to 21, and dealer 1 (an ace) to 10")
    outcomes = []
    for (total, ace, shown), state in state_of.items():
        for final, chance in _dealer_totals(*_draw(0, False, shown)).items():
            outcomes.append(Outcome(state, STICK, chance, state, np.sign(total - final), True))
        for card, chance in CARDS.items():
            hand = (*_draw(total, ace, card), shown)
            bust = hand[0] > 21
            outcomes.append(Outcome(state, HIT, chance, state_of.get(hand, state), -bust, bust))
    return FiniteMDP(outcomes, start=state_of[player, usable_ace, dealer])


def stick_on(total: int) -> np.ndarray:
    """The blackjack policy that hits until its hand is worth `total`."""
    checks.count("total", total)
    return np.array([STICK if hand[0] >= total else HIT for hand in HANDS])
