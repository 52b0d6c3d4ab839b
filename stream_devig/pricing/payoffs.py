"""Each market's fair probabilities under the model, with their derivatives in closed form.

A row is one line. It has three legs if its market has three selections, and otherwise one: the
first selection, which the second mirrors. Where a bet can push, its probability is the
break-even one, win / (win + lose).
"""

from typing import Final

from stream_devig.jit import Record, Records, inline, inner, layout
from stream_devig.pricing.distribution import (
    AWAY_GOALS,
    DIFFERENCE,
    HOME_GOALS,
    TOTAL_GOALS,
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
    unpack,
)

ROW: Final = layout(
    code="i8",
    legs="i8",
    weight="f8",
    target=("f8", 3),
    fair=("f8", 3),
    slope=("f8", (3, 3)),  # of each leg, by the log of each rate and by rho
    stake="f8",  # the share of a stake that is not pushed
)

_Term = tuple[float, float, float, float]


@inline
def count_legs(code: int) -> int:
    return 3 if unpack(code)[0] <= EUROPEAN_HANDICAP else 1


@inline
def selections_per_leg(code: int) -> float:
    """A two-way line's one leg stands for both its selections in a sum of squares."""
    return 2.0 if EUROPEAN_HANDICAP < unpack(code)[0] < CORRECT_SCORE else 1.0


@inline
def is_decided(code: int, home_goals: int, away_goals: int) -> bool:
    """Whether one side of the line can no longer lose."""
    market, value = unpack(code)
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
def price_rows(model: Record, rows: Records, count: int) -> None:
    """Set `fair`, `slope` and `stake` of the first `count` rows, given the model's score."""
    tabulate(model)
    lead = model.home_goals - model.away_goals
    for index in range(count):
        row = rows[index]
        market, value = unpack(row.code)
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
def _corrected(model: Record, term: _Term) -> _Term:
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
def _put(row: Record, leg: int, term: _Term) -> None:
    row.fair[leg] = term[0]
    slope = row.slope
    slope[leg, 0], slope[leg, 1], slope[leg, 2] = term[1], term[2], term[3]


_SURE: Final = (1.0, 0.0, 0.0, 0.0)


@inline
def _three_way(model: Record, row: Record, level: int, double_chance: bool) -> None:
    home = _corrected(model, at_least(model, DIFFERENCE, level + 1))
    home_or_draw = _corrected(model, at_least(model, DIFFERENCE, level))
    draw = _mix(1.0, home_or_draw, -1.0, home)
    _put(row, 0, home_or_draw if double_chance else home)
    _put(row, 1, _mix(1.0, _SURE, -1.0, draw) if double_chance else draw)
    _put(row, 2, _mix(1.0, _SURE, -1.0, home if double_chance else home_or_draw))


@inline
def _asian(model: Record, row: Record, variable: int, quarters: int) -> None:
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
def _both_score(model: Record, row: Record) -> None:
    home = at_least(model, HOME_GOALS, 0 if model.home_goals else 1)
    away = at_least(model, AWAY_GOALS, 0 if model.away_goals else 1)
    _put_product(model, row, home, away, 0.0 if model.home_goals or model.away_goals else -1.0)


@inline
def _exact_score(model: Record, row: Record, score: int) -> None:
    h, a = score // SCORE_BASE - model.home_goals, score % SCORE_BASE - model.away_goals
    home = _mix(1.0, at_least(model, HOME_GOALS, h), -1.0, at_least(model, HOME_GOALS, h + 1))
    away = _mix(1.0, at_least(model, AWAY_GOALS, a), -1.0, at_least(model, AWAY_GOALS, a + 1))
    corrected = 0 <= h <= 1 and 0 <= a <= 1
    _put_product(model, row, home, away, (-1.0 if h == a else 1.0) if corrected else 0.0)


@inline
def _put_product(model: Record, row: Record, home: _Term, away: _Term, multiple: float) -> None:
    both = (home[0] * away[0], home[1] * away[0], home[0] * away[2], multiple)
    _put(row, 0, _corrected(model, both))
