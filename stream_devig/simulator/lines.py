"""Which lines a bookmaker offers, and their true chances."""

import functools
from typing import NamedTuple

from stream_devig.pricing.markets import SELECTIONS, describe, line_code, restate
from stream_devig.pricing.model import DixonColes, PriceList
from stream_devig.simulator.bookmakers import Bookmaker
from stream_devig.simulator.match import Rates


class Line(NamedTuple):
    market: str
    line: float | None = None
    from_score: tuple[int, int] | None = None


def choose_lines(bookmaker: Bookmaker, rates: Rates, score: tuple[int, int]) -> tuple[Line, ...]:
    """1X2, the most even total and handicap, and the bookmaker's extras."""
    home, away, _ = rates
    if bookmaker.asian:
        total = sum(score) + max(round((home + away - 0.15) * 4) / 4, 0.5)
        handicap = Line("handicap", round((away - home) * 3.6) / 4, score if any(score) else None)
    else:
        total = sum(score) + int(home + away) + 0.5
        handicap = Line("handicap", score[1] - score[0] + (away - home) // 1 + 0.5)
    extras = {
        "total": total + 1,
        "home_total": score[0] + int(home) + 0.5,
        "away_total": score[1] + int(away) + 0.5,
    }
    return (
        Line("1x2"),
        Line("total", total),
        handicap,
        *(Line(market, extras.get(market)) for market in bookmaker.extras),
    )


def fair_chances(
    lines: tuple[Line, ...], rates: Rates, score: tuple[int, int]
) -> list[list[float]]:
    """For each line, the break-even probability of each selection."""
    rows: list[list[float]] = _price_list(lines).probabilities(DixonColes(*rates), score).tolist()
    for line, row in zip(lines, rows, strict=True):
        del row[len(SELECTIONS[line.market]) :]
    return rows


@functools.lru_cache(maxsize=8192)
def _price_list(lines: tuple[Line, ...]) -> PriceList:
    codes = (restate(line_code(market, line), score or (0, 0)) for market, line, score in lines)
    return PriceList(describe(code)[:2] for code in codes)
