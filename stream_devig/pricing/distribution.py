"""The Dixon-Coles distribution of the goals still to come, as tables of tail probabilities.

The correction is one number, k = rho * home * away * exp(-home - away), taken from 0-0 and 1-1
and added to 0-1 and 1-0. So any bet is a Poisson or Skellam tail plus a multiple of k.
"""

import math
from typing import Annotated, Final

import numpy as np

from stream_devig.jit import anywhere, inline, inner, unsigned
from stream_devig.records import Record, Table

MIN_RATE: Final = 1e-4
MAX_RATE: Final = 25.0
HOME_GOALS, AWAY_GOALS, TOTAL_GOALS, DIFFERENCE = range(4)

_NEGLIGIBLE: Final = 1e-15
_MOST_GOALS: Final = 126
_ZERO: Final = _MOST_GOALS + 2
_RECIPROCALS: Final = 1.0 / np.arange(1, _MOST_GOALS + 2)


class Distribution(Record):
    home: float
    away: float
    rho: float
    home_goals: int
    away_goals: int
    k: float
    k_per_rho: float
    # tail[v, _ZERO + n] is P(v >= n) with no correction, held for n from low[v] to high[v].
    low: Annotated[Table[int], 4]
    high: Annotated[Table[int], 4]
    tail: Annotated[Table[float], 4, 2 * _ZERO + 1]


@anywhere
def rho_range(home: float, away: float) -> tuple[float, float]:
    """The values of rho that leave no score a negative probability."""
    return -1.0 / max(home, away), min(1.0, 1.0 / (home * away))


@inner
def tabulate(model: Distribution) -> None:
    """Fill the tables for the model's rates and rho."""
    home, away, tail = model.home, model.away, model.tail
    no_home, no_away = math.exp(-home), math.exp(-away)
    model.k_per_rho = home * away * no_home * no_away
    model.k = model.rho * model.k_per_rho

    # The total has the longest tail, so its length serves all four tables.
    at_home, at_away, at_total, level = no_home, no_away, no_home * no_away, 0.0
    top = 0
    while True:
        tail[HOME_GOALS, _ZERO + top] = at_home
        tail[AWAY_GOALS, _ZERO + top] = at_away
        tail[TOTAL_GOALS, _ZERO + top] = at_total
        level += at_home * at_away
        if top == _MOST_GOALS or (at_total < _NEGLIGIBLE and top > home + away):
            break
        at_home *= home * _RECIPROCALS[top]
        at_away *= away * _RECIPROCALS[top]
        at_total *= (home + away) * _RECIPROCALS[top]
        top += 1

    # Skellam by Bessel's recurrence, inwards from each end, where it is stable; then scaled to
    # the draw. Starting tiny leaves room to grow when one rate is far below the other.
    up, above, down, below = 1e-280, 0.0, 1e-280, 0.0
    per_home, per_away = 1.0 / home, 1.0 / away
    for n in range(top, 0, -1):
        tail[DIFFERENCE, _ZERO + n] = up
        tail[DIFFERENCE, _ZERO - n] = down
        up, above = (n * per_home) * up + (away * per_home) * above, up
        down, below = (n * per_away) * down + (home * per_away) * below, down
    up, down = level / up, level / down

    sum_home = sum_away = sum_total = sum_difference = 0.0
    for n in range(top, 0, -1):
        sum_home += tail[HOME_GOALS, _ZERO + n]
        sum_away += tail[AWAY_GOALS, _ZERO + n]
        sum_total += tail[TOTAL_GOALS, _ZERO + n]
        sum_difference += tail[DIFFERENCE, _ZERO + n] * up
        tail[HOME_GOALS, _ZERO + n] = sum_home
        tail[AWAY_GOALS, _ZERO + n] = sum_away
        tail[TOTAL_GOALS, _ZERO + n] = sum_total
        tail[DIFFERENCE, _ZERO + n] = sum_difference
    sum_difference += level
    tail[DIFFERENCE, _ZERO] = sum_difference
    for n in range(1, top + 1):
        sum_difference += tail[DIFFERENCE, _ZERO - n] * down
        tail[DIFFERENCE, _ZERO - n] = sum_difference

    for variable in range(4):
        low = -top - 1 if variable == DIFFERENCE else 0
        model.low[variable], model.high[variable] = low, top + 1
        tail[variable, _ZERO + low], tail[variable, _ZERO + top + 1] = 1.0, 0.0


@inline
def uncorrected(model: Distribution, variable: int, n: int) -> float:
    """P(variable >= n) for independent Poisson goals."""
    held = min(max(n, model.low[variable]), model.high[variable])
    return model.tail[variable, unsigned(_ZERO + held)]


@inline
def at_least(model: Distribution, variable: int, n: int) -> tuple[float, float, float, float]:
    """P(variable >= n) uncorrected, its derivatives by the two rates, and its multiple of k."""
    here = uncorrected(model, variable, n)
    just_short = uncorrected(model, variable, n - 1) - here
    if variable == DIFFERENCE:
        just_there = here - uncorrected(model, variable, n + 1)
        return here, just_short, -just_there, float((n == 1) - (n == 0))
    if variable == TOTAL_GOALS:
        return here, just_short, just_short, float((n == 1) - (n == 2))
    if variable == HOME_GOALS:
        return here, just_short, 0.0, 0.0
    return here, 0.0, just_short, 0.0
