"""Faults planted in the feed, and the odds they lead to."""

import random
from typing import Final, Literal

from msgspec import Struct

from stream_devig.simulator.bookmakers import Bookmaker
from stream_devig.simulator.lines import Line, fair_chances
from stream_devig.simulator.match import Rates, draw_rates

Kind = Literal[
    "sides_swapped",
    "wrong_line",
    "typo",
    "other_match",
    "first_half",
    "underround",
    "stale",
    "team_news",
]
_FIRST_HALF_SHARE: Final = 0.45
_UNDERROUND: Final = 0.94


class Fault(Struct):
    """What is wrong, where and when. `team_news` is a real move, which every bookmaker follows."""

    kind: Kind
    match_id: str
    bookmaker: str | None
    line: Line | None
    """None for a whole book."""
    start: int
    end: int
    """When it is to be mended; brought forward if a goal or the whistle comes first."""
    size: float = 0.0
    """The largest error in a selection's inverse odds when planted; 0 where not measured."""


def faulty_odds(
    fault: Fault, bookmaker: Bookmaker, line: Line, rates: Rates, score: tuple[int, int]
) -> dict[str, float]:
    """What the bookmaker shows for `line` while the fault lasts."""
    home, away, rho = rates
    if fault.kind == "wrong_line" and line.line is not None:
        line = line._replace(line=line.line + 1)
    elif fault.kind == "first_half":
        rates = (home * _FIRST_HALF_SHARE, away * _FIRST_HALF_SHARE, rho)
    elif fault.kind == "other_match":
        rates = draw_rates(random.Random(fault.start))
    (chances,) = fair_chances((line,), rates, score)
    odds = bookmaker.back(line.market, chances[::-1] if fault.kind == "sides_swapped" else chances)
    if fault.kind == "typo":
        favourite = min(odds, key=odds.__getitem__)
        odds[favourite] = round(odds[favourite] + 1, 3)
    elif fault.kind == "underround":
        lift = sum(1 / price for price in odds.values()) / _UNDERROUND
        odds = {selection: round(price * lift, 3) for selection, price in odds.items()}
    return odds
