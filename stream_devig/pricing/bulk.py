"""Pricing and settling lines of many matches at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_devig.jit import compiled
from stream_devig.pricing.distribution import MIN_RATE, Distribution
from stream_devig.pricing.model import count_selections, price_selections
from stream_devig.pricing.payoffs import Row
from stream_devig.pricing.solver import place
from stream_devig.records import Floats, Table

Ints = NDArray[np.integer[Any]]


def price_lines(models: Floats, scores: Ints, owners: Ints, codes: Ints) -> tuple[Floats, Floats]:
    """Each line's three probabilities, and the share of a stake on it that is not pushed.

    Line `i` is of the match whose model and score are at `owners[i]`; a match's lines are best
    kept together. Absent selections are NaN, as is all of a line whose model is.
    """
    out = np.full((len(codes), 4), np.nan)
    scores, owners, codes = (np.array(a, np.int64, order="C") for a in (scores, owners, codes))
    rates = np.array(models, np.float64, order="C")
    _price_lines(Distribution.table(1), Row.table(256), (rates, scores), (owners, codes), out)
    return out[:, :3], out[:, 3]


def settle_lines(scores: Ints, owners: Ints, codes: Ints) -> tuple[Floats, Floats]:
    """Which selections won, as 1 or 0, and the share of the stake that was not pushed.

    A result is a price with no goals to come, so the rules of settlement are not written again.
    """
    over = np.tile((MIN_RATE, MIN_RATE, 0.0), (len(scores), 1))
    won, stake = price_lines(over, scores, owners, codes)
    return won.round(), (2 * stake).round() / 2


@compiled
def _price_lines(
    scratch: Table[Distribution],
    rows: Table[Row],
    matches: tuple[Floats, Ints],
    lines: tuple[Ints, Ints],
    out: Floats,
) -> None:
    (models, scores), (owners, codes) = matches, lines
    model, first = scratch[0], 0
    while first < len(codes):
        match, count = owners[first], 0
        while count < len(rows) and first + count < len(codes) and owners[first + count] == match:
            rows[count].code = codes[first + count]
            count += 1
        if models[match, 0] > 0.0:
            model.home_goals, model.away_goals = scores[match, 0], scores[match, 1]
            place(model, (models[match, 0], models[match, 1], models[match, 2]))
            price_selections(model, rows[:count])
            for index in range(count):
                row = rows[index]
                for leg in range(count_selections(row.code)):
                    out[first + index, leg] = row.fair[leg]
                out[first + index, 3] = row.stake
        first += count
