"""Markets as users write them, checked and laid out in an array for compiled code."""

import functools
import struct
from collections.abc import Iterable
from typing import Any, Final

import numpy as np

from stream_devig import limits
from stream_devig.decoding import UnreadableMarket
from stream_devig.errors import Refused
from stream_devig.messages import FULL_TIME, Market
from stream_devig.pricing.markets import (
    FIRST_SCORE_CODE,
    describe,
    encode_score,
    line_code,
    restate,
    score_code,
)
from stream_devig.records import Int16, Int32, Record, Table, Triple, as_array

# Flags of an offer. The last three are set by `targets.read_markets`.
SUSPENDED, TRADED, EXCHANGE, INCOMPLETE, BAD_MARGIN, NO_PRICE = (1 << bit for bit in range(6))


class Offer(Record):
    key: Int32
    """The line as quoted."""
    code: Int32
    """The same, counted from 0-0."""
    basis: Int32
    """The encoded `from_score` that it was quoted from, or 0."""
    flags: Int16
    span: Int16
    """Offers in this market: 1, except for a correct score, which has one a selection."""
    odds: Triple
    """0 where not quoted."""
    lay: Triple
    target: Triple
    margin: float


_write: Final = struct.Struct("=3i2h6d").pack_into
_SIZE: Final = Offer.layout.itemsize
_MAX_ODDS: Final = limits.ODDS
MOST_OFFERS: Final = limits.MARKETS_PER_UPDATE + limits.SCORES_PER_MARKET
"""Of one update."""
_MOST_REASONS: Final = 5


class Offers:
    """Writes updates' full-time markets into a table."""

    __slots__ = ("_buffer", "other_periods", "refusal")

    def __init__(self, table: Table[Offer]) -> None:
        self._buffer = as_array(table).view(np.uint8).data
        self.other_periods = 0
        """A running count of the markets left out for their period."""
        self.refusal: Refused | None = None
        """Why some markets of the last `load` were left out."""

    def load(self, markets: Iterable[Market], start: int) -> int:
        """Write from `start`, which must leave room for MOST_OFFERS, and return the end."""
        count, buffer = start, self._buffer
        refusals: tuple[Refused, ...] = ()
        for market in markets:
            try:
                if market.period != FULL_TIME and not is_full_time(market.period):
                    self.other_periods += 1
                    continue
                if type(market) is UnreadableMarket:
                    raise Refused("bad_field", f"unreadable market: {market.reason}")
                if count - start >= limits.MARKETS_PER_UPDATE:
                    raise _too_many()
                key, selections = _line(market.market, market.line)
                code, basis = key, 0
                if market.from_score is not None:
                    code = restate(key, market.from_score)
                    basis = encode_score(market.from_score)
                flags = TRADED if market.traded else 0
                x = y = z = 0.0
                if market.suspended:
                    flags, a, b, c = SUSPENDED, 0.0, 0.0, 0.0
                elif code == FIRST_SCORE_CODE:
                    count += self._load_scores(market, count, flags)
                    continue
                else:
                    a, b, c = _read(market, market.odds, selections)
                    if market.lay:
                        flags |= EXCHANGE
                        x, y, z = _read(market, market.lay, selections)
                    elif not market.odds:
                        raise _no_odds(market)
                _write(buffer, count * _SIZE, key, code, basis, flags, 1, a, b, c, x, y, z)
                count += 1
            except Refused as refusal:
                refusals = (*refusals[:_MOST_REASONS], refusal)
        self.refusal = _joined(refusals) if refusals else None
        return count

    def _load_scores(self, market: Market, start: int, flags: int) -> int:
        if len(market.odds) > limits.SCORES_PER_MARKET:
            raise Refused(
                "too_many_markets", f"correct_score has over {limits.SCORES_PER_MARKET} selections"
            )
        back, lay = (
            {score_code(score): _checked(market, score, odds) for score, odds in side.items()}
            for side in (market.odds, market.lay or {})
        )
        if not back:
            raise _no_odds(market)
        if len(back) < len(market.odds):
            raise Refused("bad_selection", "correct_score names one score twice")
        flags |= EXCHANGE if lay else 0
        for index, code in enumerate(sorted(back), start):
            prices = back[code], 0.0, 0.0, lay.get(code, 0.0), 0.0, 0.0
            _write(self._buffer, index * _SIZE, code, code, 0, flags, len(back), *prices)
        return len(back)


@functools.lru_cache(maxsize=4096)
def _line(name: str, line: float | None) -> tuple[int, tuple[Any, ...]]:
    """The line's code and three selections, padded with a key that no odds can have."""
    code = line_code(name, line)
    return code, (*describe(code)[2], None, None)[:3]


def _read(market: Market, odds: dict[str, float], names: tuple[Any, ...]) -> tuple[float, ...]:
    """The odds in the order of `names`, with 0 for a selection that is not quoted."""
    first, second, third = names
    a, b, c = odds.get(first, 0.0), odds.get(second, 0.0), odds.get(third, 0.0)
    if a > 1.0 and b > 1.0 and len(odds) == (3 if c > 1.0 else 2) and a + b + c <= _MAX_ODDS:
        return a, b, c
    tidy: dict[str, float] = {}
    for selection, price in odds.items():
        name = selection.strip().lower()
        if name not in names or name in tidy:
            raise Refused(
                "bad_selection",
                f"{_title(market)} has {selection[:40]!r}: "
                f"its selections are {', '.join(filter(None, names))}, once each",
            )
        tidy[name] = _checked(market, selection, price)
    return tuple(tidy.get(name, 0.0) for name in names)


def _checked(market: Market, selection: str, odds: float) -> float:
    if 1.0 < odds <= _MAX_ODDS:
        return odds
    advice = f"decimal odds are above 1 and at most {_MAX_ODDS:.0f}"
    if odds <= -100:
        advice = "these look like American odds, and decimal ones are expected"
    raise Refused("bad_odds", f"{_title(market)} has {selection[:40]!r} at {odds:g}: {advice}")


def is_full_time(period: str) -> bool:
    return "".join(filter(str.isalpha, period)).lower() in ("fulltime", "ft")


def _title(market: Market) -> str:
    return market.market if market.line is None else f"{market.market} {market.line:g}"


def _no_odds(market: Market) -> Refused:
    return Refused("bad_odds", f"{_title(market)} has no odds: to withdraw it, set suspended")


def _too_many() -> Refused:
    return Refused("too_many_markets", f"over {limits.MARKETS_PER_UPDATE} lines in an update")


def _joined(refusals: tuple[Refused, ...]) -> Refused:
    reasons = [refusal.reason for refusal in refusals[:_MOST_REASONS]]
    more = "; and more" if len(refusals) > _MOST_REASONS else ""
    return Refused(refusals[0].code, "; ".join(dict.fromkeys(reasons)) + more)
