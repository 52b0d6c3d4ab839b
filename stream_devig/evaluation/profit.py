"""The paper's profit simulation: does a method expect the profit that really came?

The paper stakes 1 / odds on every bet. On a complete market that always returns 1, whatever the
method, so here only each market's favourite is backed. Bets on one match are dependent, so a
trial draws each match's score from the joint fit. A single-market method has no scores to draw:
it takes the same trials, moved to its own expected profit.
"""

from typing import Final

import numpy as np
from msgspec import Struct
from scipy.sparse import csr_array

from stream_devig.evaluation.lines import Lines
from stream_devig.pricing.bulk import price_lines, settle_lines
from stream_devig.pricing.markets import (
    FIRST_SCORE_CODE,
    SCORE_BASE,
)
from stream_devig.records import Floats

_TRIALS: Final = 1000
_MATCHES_AT_ONCE: Final = 2000
_SCORES: Final = np.array([(home, away) for home in range(12) for away in range(12)])


class Profit(Struct):
    """In stakes' units. `low` and `high` bound 95% of the trials."""

    actual: float
    expected: float
    low: float
    high: float
    bias: float
    mse: float


class Simulation:
    def __init__(self, lines: Lines, inverse_odds: Floats) -> None:
        rows = np.flatnonzero(np.isfinite(lines.books.models[lines.match, 0]))
        self._backed = rows, np.nan_to_num(inverse_odds[rows]).argmax(axis=1)
        self._cost, self._stake = inverse_odds[self._backed], lines.stake[rows]
        self._actual = self._total(lines.won)
        self._luck = self._draw(lines)

    def profit(self, fair: Floats) -> Profit | None:
        if not len(self._cost):
            return None
        expected = self._total(fair)
        trials = expected + self._luck
        low, high = np.quantile(trials, (0.025, 0.975)).tolist()
        mse = float(np.mean((trials - self._actual) ** 2))
        return Profit(self._actual, expected, low, high, expected - self._actual, mse)

    def _total(self, chances: Floats) -> float:
        return float(self._stake @ (chances[self._backed] - self._cost))

    def _draw(self, lines: Lines) -> Floats:
        """Each trial's profit, less the mean of all."""
        rows, legs = self._backed
        matches, owner = np.unique(lines.match[rows], return_inverse=True)
        codes, kind = np.unique(lines.code[rows], return_inverse=True)
        cells = len(_SCORES)
        every_score = np.repeat(np.arange(cells), len(codes))
        won, stake = settle_lines(_SCORES, every_score, np.tile(codes, cells))
        returns = np.nan_to_num(won * stake[:, None]).reshape(cells, -1).T
        staked = stake.reshape(cells, -1).T
        size = len(matches)
        backed = csr_array((np.ones(len(rows)), (owner, 3 * kind + legs)), (size, len(returns)))
        costs = csr_array((self._cost, (owner, kind)), (size, len(staked)))
        exact = FIRST_SCORE_CODE + SCORE_BASE * _SCORES[:, 0] + _SCORES[:, 1]

        random, totals = np.random.default_rng(0), np.zeros(_TRIALS)
        for first in range(0, size, _MATCHES_AT_ONCE):
            some = slice(first, min(first + _MATCHES_AT_ONCE, size))
            models = lines.books.models[matches[some]]
            level, owners = np.zeros((len(models), 2), int), np.arange(len(models)).repeat(cells)
            grids = price_lines(models, level, owners, np.tile(exact, len(models)))[0][:, 0]
            grids = grids.reshape(-1, cells) + 1e-300
            counts = random.multinomial(_TRIALS, grids / grids.sum(axis=1, keepdims=True))
            profits = backed[some] @ returns - costs[some] @ staked
            drawn = np.repeat(profits.ravel(), counts.ravel()).reshape(-1, _TRIALS)
            totals += random.permuted(drawn, axis=1).sum(axis=0)
        return totals - float(totals.mean())
