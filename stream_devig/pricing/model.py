"""The Dixon-Coles model as a value that prices any market."""

import math
from collections.abc import Iterable, Sequence, Sized
from numbers import Real
from typing import Final

import numpy as np
from msgspec import Struct, structs

from stream_devig import limits
from stream_devig.errors import InputError
from stream_devig.jit import compiled, inline, inner
from stream_devig.messages import FairMarket
from stream_devig.pricing.algebra import Vector
from stream_devig.pricing.distribution import MAX_RATE, MIN_RATE, Distribution, rho_range
from stream_devig.pricing.markets import (
    CORRECT_SCORE,
    FIRST_SCORE_CODE,
    OTHER_SCORE,
    SCORE_BASE,
    decode,
    describe,
    line_code,
    restate,
    score_code,
)
from stream_devig.pricing.payoffs import Row, count_legs, price_rows
from stream_devig.pricing.solver import place
from stream_devig.records import Array, Floats, Table, as_array

_GOALS: Final = range(limits.GOALS + 1)
_USUAL_SCORES: Final = 6  # a correct-score market lists up to this many more goals a side


class DixonColes(Struct, frozen=True):
    """Goals as two Poisson counts, with rho adjusting 0-0, 1-0, 0-1 and 1-1.

    In play the rates are of the goals still to come; pass the `score` when pricing.
    """

    lambda_home: float
    lambda_away: float
    rho: float = 0.0

    def __post_init__(self) -> None:
        if not all(isinstance(value, float | Real) for value in structs.astuple(self)):
            raise InputError(f"the rates and rho are numbers, not {structs.astuple(self)}")
        for rate in (self.lambda_home, self.lambda_away):
            if not MIN_RATE <= rate <= MAX_RATE:
                raise InputError(f"a rate of {rate} is outside {MIN_RATE} to {MAX_RATE:g} goals")
        lowest, highest = rho_range(self.lambda_home, self.lambda_away)
        # The slack admits a fitted rho that was rounded for a snapshot while on its bound.
        if not lowest * (1 + 1e-5) <= self.rho <= highest * (1 + 1e-5):
            raise InputError(
                f"rho of {self.rho} gives a score a negative probability: "
                f"at these rates it is at least {lowest:.6g} and at most {highest:.6g}"
            )

    def price(
        self,
        market: str,
        line: float | None = None,
        *,
        score: tuple[int, int] = (0, 0),
        from_score: tuple[int, int] | None = None,
        selections: Iterable[str] | None = None,
    ) -> FairMarket:
        """Fair odds of one market. A selection that cannot win has infinite odds.

        `selections` lists a correct-score market's scores; `other` is whatever they leave.
        """
        code = _code(market, line, from_score)
        if decode(code)[0] != CORRECT_SCORE:
            probability = dict(zip(describe(code)[2], self.settle(code, score)[0], strict=True))
            name, line = describe(line_code(market, line))[:2]
        else:
            more = range(_USUAL_SCORES + 1)
            usual = (f"{score[0] + h}-{score[1] + a}" for h in more for a in more)
            scores = {*map(score_code, selections or usual)} - {score_code("other")}
            codes = [*sorted(scores), score_code("other")]
            fair = _price(self, _rows(codes), score)[:, 0].tolist()
            probability = {describe(c)[2][0]: p for c, p in zip(codes, fair, strict=True)}
            name, line = "correct_score", None
        odds = {key: 1 / p if p else math.inf for key, p in probability.items()}
        return FairMarket(name, probability, odds, line)

    def expected_value(
        self,
        market: str,
        selection: str,
        odds: float,
        line: float | None = None,
        *,
        score: tuple[int, int] = (0, 0),
        from_score: tuple[int, int] | None = None,
    ) -> float:
        """The mean profit of one unit staked at `odds`, with pushed stakes returned."""
        code = _code(market, line, from_score)
        if decode(code)[0] == CORRECT_SCORE:
            code, leg = score_code(selection), 0
            if decode(code)[1] == OTHER_SCORE:
                raise InputError("`other` depends on the scores listed: use price(selections=...)")
        elif selection in describe(code)[2]:
            leg = describe(code)[2].index(selection)
        else:
            raise InputError(f"{market} has no selection {selection!r}")
        fair, stake = self.settle(code, score)
        return stake * (odds * fair[leg] - 1)

    def settle(self, code: int, score: tuple[int, int]) -> tuple[list[float], float]:
        """A coded line's probabilities, and the share of a stake that is not pushed."""
        rows = _rows([code])
        fair = _price(self, rows, score)[0, : len(describe(code)[2])]
        return fair.tolist(), float(rows[0].stake)

    def grid(self, max_goals: int = 15) -> Floats:
        """The probability of each score up to `max_goals` a side, indexed [home, away]."""
        if not 0 <= max_goals <= limits.GOALS:
            raise InputError(f"max_goals must be from 0 to {limits.GOALS}")
        goals = np.arange(max_goals + 1)
        codes = FIRST_SCORE_CODE + (SCORE_BASE * goals[:, None] + goals).ravel()
        return _price(self, _rows(codes), (0, 0))[:, 0].reshape(len(goals), -1).copy()


class PriceList:
    """Fixed (market, line) pairs, to price under many models. Not for sharing between threads."""

    def __init__(self, markets: Iterable[tuple[str, float | None]]) -> None:
        self._rows = _rows([line_code(market, line) for market, line in markets])

    def probabilities(self, model: DixonColes, score: tuple[int, int] = (0, 0)) -> Floats:
        """A row for each market, in the order of its selections; two-way rows end in 0."""
        return _price(model, self._rows, score)


def _code(market: str, line: float | None, from_score: tuple[int, int] | None) -> int:
    if not isinstance(market, str) or not isinstance(line, Real | None):
        raise InputError(f"a market is a name and a line is a number, not {market!r} and {line!r}")
    code = line_code(market, line)
    return code if from_score is None else restate(code, check_score(from_score))


def check_score(score: tuple[int, int]) -> tuple[int, int]:
    pair = isinstance(score, Sized) and len(score) == 2
    if not (pair and score[0] in _GOALS and score[1] in _GOALS):
        raise InputError(f"a score is two whole numbers from 0 to {limits.GOALS}, not {score}")
    return int(score[0]), int(score[1])


def _rows(codes: Sequence[int] | Array) -> Table[Row]:
    rows = Row.table(len(codes))
    as_array(rows)["code"] = codes
    return rows


def _price(model: DixonColes, rows: Table[Row], score: tuple[int, int]) -> Floats:
    out = np.zeros((len(rows), 3))
    rates = float(model.lambda_home), float(model.lambda_away), float(model.rho)
    _price_at(Distribution.table(1), rows, rates, check_score(score), out)
    return out


@compiled
def _price_at(
    scratch: Table[Distribution],
    rows: Table[Row],
    rates: Vector,
    score: tuple[int, int],
    out: Floats,
) -> None:
    model = scratch[0]
    model.home_goals, model.away_goals = score
    place(model, rates)
    price_selections(model, rows)
    for index in range(len(rows)):
        for leg in range(count_selections(rows[index].code)):
            out[index, leg] = rows[index].fair[leg]


@inline
def count_selections(code: int) -> int:
    return 1 if decode(code)[0] == CORRECT_SCORE else max(count_legs(code), 2)


@inner
def price_selections(model: Distribution, rows: Table[Row]) -> None:
    """Price the rows for publishing: both sides of a two-way line, and `other` after its scores."""
    price_rows(model, rows)
    listed = 0.0
    for row in rows:
        fair = row.fair
        market, value = decode(row.code)
        if market == CORRECT_SCORE:
            if value == OTHER_SCORE:
                fair[0] = 1.0 - listed
            listed += fair[0]
        elif count_legs(row.code) == 1:
            fair[1] = 1.0 - fair[0]
        for leg in range(3):
            fair[leg] = min(max(fair[leg], 0.0), 1.0)
