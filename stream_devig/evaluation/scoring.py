"""Scoring rules. As in the paper, each selection is one bet that either wins or loses."""

from typing import Final

import numpy as np

from stream_devig.pricing.bulk import Ints
from stream_devig.records import Array, Floats

_SURE: Final = 1e-9


def log_loss(fair: Floats, won: Floats) -> Floats:
    return -np.log(np.maximum(np.where(won > 0, fair, 1 - fair), _SURE))


def brier(fair: Floats, won: Floats) -> Floats:
    return (fair - won) ** 2


def rps(fair: Floats, won: Floats) -> Floats:
    """The ranked probability score of each row of home, draw and away."""
    score: Floats = (np.cumsum(fair - won, axis=1)[:, :2] ** 2).mean(axis=1)
    return score


class Bets:
    """The selections of the chosen lines, in flat arrays.

    A bet weighs as much as the share of its stake that was not pushed, which keeps the rules
    proper for the break-even probability of a whole or quarter line.
    """

    def __init__(self, match: Ints, won: Floats, stake: Floats, chosen: Array) -> None:
        self._cells = np.isfinite(won) & (chosen & (stake > 0))[:, None]
        self.row = np.nonzero(self._cells)[0]
        self.match, self.weight, self.won = match[self.row], stake[self.row], self.take(won)

    def __len__(self) -> int:
        return len(self.row)

    def take(self, table: Floats) -> Floats:
        """The bets' entries in a table with a row for each line."""
        return table[self._cells]
