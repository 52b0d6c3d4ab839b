"""Each market's fair probabilities under the model, with their derivatives in closed form.

A row is one line. It has three legs if its market has three selections, and otherwise one: the
first selection, which the second mirrors. Where a bet can push, its probability is the
break-even one, win / (win + lose).
"""

from typing import Annotated, Final

from stream_devig.jit import inline, inner
from stream_devig.pricing.algebra import Vector
from stream_devig.pricing.distribution import (
    AWAY_GOALS,
    DIFFERENCE,
    HOME_GOALS,
    TOTAL_GOALS,
    Distribution,
    at_least,
    tabulate,
)
from stream_devig.pricing.markets import (
    AWAY_TOTAL,
    BTTS,
    CORRECT_SCORE,
    DOUBLE_CHANCE,
    EUROPEAN_HANDICAP,
    HANDICAP,
    HOME_TOTAL,
    OTHER_SCORE,
    SCORE_BASE,
    TOTAL,
    decode,
)
from stream_devig.records import Record, Table, Triple


class Row(Record):
    code: int
    legs: int
    weight: float
    target: Triple
    fair: Triple
    slope: Annotated[Table[float], 3, 3]
    """Of each leg, by the log of each rate and by rho."""
    stake: float
    """The share of a stake that is not pushed."""


_Term = tuple[float, float, float, float]


@inline
def count_legs(code: int) -> int:
    return 3 if decode(code)[0] <= EUROPEAN_HANDICAP else 1


@inline
def aim(row: Row, code: int, target: Table[float]) -> None:
    """Make the row this line, with these probabilities to fit and a weight of 1."""
    row.code, row.legs, row.weight = code, count_legs(code), 1.0
    row.target[0], row.target[1], row.target[2] = target[0], target[1], target[2]


@inline
def miss_of(row: Row) -> float:
    """How far the row's worst leg is from fair."""
    worst = 0.0
    for leg in range(row.legs):
        worst = max(worst, abs(row.target[leg] - row.fair[leg]))
    return worst


@inline
def slope_of(row: Row, leg: int) -> Vector:
    slope = row.slope
    return slope[leg, 0], slope[leg, 1], slope[leg, 2]


@inline
def selections_per_leg(code: int) -> float:
    """A two-way line's one leg stands for both its selections in a sum of squares."""
    return 2.0 if EUROPEAN_HANDICAP < decode(code)[0] < CORRECT_SCORE else 1.0


@inline
def is_decided(code: int, home_goals: int, away_goals: int) -> bool:
    """Whether one side of the line can no longer lose."""
    market, value = decode(code)
    if market == TOTAL:
        return value <= 4 * (home_goals + away_goals)
    if market == HOME_TOTAL:
        return value <= 4 * home_goals
    if market == AWAY_TOTAL:
        return value <= 4 * away_goals
    if market == BTTS:
        return home_goals > 0 and away_goals > 0
    if market == CORRECT_SCORE and value != OTHER_SCORE:
        return value // SCORE_BASE < home_goals or value % SCORE_BASE < away_goals
    return False


@inner
def price_rows(model: Distribution, rows: Table[Row]) -> None:
    """Set each row's `fair`, `slope` and `stake`, given the model's score."""
    tabulate(model)
    lead = model.home_goals - model.away_goals
    for row in rows:
        market, value = decode(row.code)
        row.stake = 1.0
        if market <= EUROPEAN_HANDICAP:
            _three_way(model, row, -lead - value // 4, market == DOUBLE_CHANCE)
        elif market == BTTS:
            _both_score(model, row)
        elif market == CORRECT_SCORE:
            _exact_score(model, row, value)
        else:
            if market <= HANDICAP:
                variable, quarters = DIFFERENCE, -value - 4 * lead
            elif market == TOTAL:
                variable, quarters = TOTAL_GOALS, value - 4 * (model.home_goals + model.away_goals)
            elif market == HOME_TOTAL:
                variable, quarters = HOME_GOALS, value - 4 * model.home_goals
            else:
                variable, quarters = AWAY_GOALS, value - 4 * model.away_goals
            _asian(model, row, variable, quarters)


@inline
def _corrected(model: Distribution, term: _Term) -> _Term:
    """Add the multiple of k, and restate the derivatives by log rates and rho."""
    value, by_home, by_away, multiple = term
    k = multiple * model.k
    return (
        value + k,
        by_home * model.home + k * (1.0 - model.home),
        by_away * model.away + k * (1.0 - model.away),
        multiple * model.k_per_rho,
    )


@inline
def _mix(a: float, x: _Term, b: float, y: _Term) -> _Term:
    return a * x[0] + b * y[0], a * x[1] + b * y[1], a * x[2] + b * y[2], a * x[3] + b * y[3]


@inline
def _put(row: Row, leg: int, term: _Term) -> None:
    row.fair[leg] = term[0]
    slope = row.slope
    slope[leg, 0], slope[leg, 1], slope[leg, 2] = term[1], term[2], term[3]


_SURE: Final = (1.0, 0.0, 0.0, 0.0)


@inline
def _three_way(model: Distribution, row: Row, level: int, double_chance: bool) -> None:
    home = _corrected(model, at_least(model, DIFFERENCE, level + 1))
    home_or_draw = _corrected(model, at_least(model, DIFFERENCE, level))
    draw = _mix(1.0, home_or_draw, -1.0, home)
    _put(row, 0, home_or_draw if double_chance else home)
    _put(row, 1, _mix(1.0, _SURE, -1.0, draw) if double_chance else draw)
    _put(row, 2, _mix(1.0, _SURE, -1.0, home if double_chance else home_or_draw))


@inline
def _asian(model: Distribution, row: Row, variable: int, quarters: int) -> None:
    """A bet that `variable` exceeds `quarters` / 4. A quarter line is half on each neighbour."""
    whole, part = quarters // 4, quarters % 4
    win = _corrected(model, at_least(model, variable, whole + 1))
    if part != 2:
        beside = _corrected(model, at_least(model, variable, whole + 2 if part == 3 else whole))
        not_lose = win
        if part == 0:
            not_lose = beside
        elif part == 1:
            not_lose = _mix(0.5, win, 0.5, beside)
        else:
            win = _mix(0.5, win, 0.5, beside)
        stake = max(win[0] + 1.0 - not_lose[0], 1e-300)
        fair = win[0] / stake
        change = _mix((1.0 - fair) / stake, win, fair / stake, not_lose)
        win = (fair, change[1], change[2], change[3])
        row.stake = stake
    _put(row, 0, win)


@inline
def _both_score(model: Distribution, row: Row) -> None:
    home = at_least(model, HOME_GOALS, 0 if model.home_goals else 1)
    away = at_least(model, AWAY_GOALS, 0 if model.away_goals else 1)
    _put_product(model, row, home, away, 0.0 if model.home_goals or model.away_goals else -1.0)


@inline
def _exact_score(model: Distribution, row: Row, score: int) -> None:
    h, a = score // SCORE_BASE - model.home_goals, score % SCORE_BASE - model.away_goals
    home = _mix(1.0, at_least(model, HOME_GOALS, h), -1.0, at_least(model, HOME_GOALS, h + 1))
    away = _mix(1.0, at_least(model, AWAY_GOALS, a), -1.0, at_least(model, AWAY_GOALS, a + 1))
    corrected = 0 <= h <= 1 and 0 <= a <= 1
    _put_product(model, row, home, away, (-1.0 if h == a else 1.0) if corrected else 0.0)


@inline
def _put_product(model: Distribution, row: Row, home: _Term, away: _Term, multiple: float) -> None:
    both = (home[0] * away[0], home[1] * away[0], home[0] * away[2], multiple)
    _put(row, 0, _corrected(model, both))
