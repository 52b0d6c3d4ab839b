"""What the vendors' readers share: gathering prices into markets, and remembering events."""

import functools
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Annotated, Any, Final

import msgspec
from msgspec import Meta

from stream_devig.errors import Refused
from stream_devig.messages import Market
from stream_devig.odds_formats import OddsFormat, WrongOddsFormat, to_decimal

SECOND_MS: Final = 1000
MINUTE_MS: Final = 60 * SECOND_MS
HOUR_MS: Final = 60 * MINUTE_MS
DAY_MS: Final = 24 * HOUR_MS

Price = float | str | None
Id = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Moment = Annotated[datetime, Meta(tz=True)]
Line = tuple[str, float | None]
"""A market's name and line."""

_FEWEST_TO_PRUNE: Final = 256
_WIDEST_BACK_BOOK: Final = 1.1
_NOT_WORDS: Final = re.compile(r"[\W_]+")
_PROPS: Final = {
    "corners": re.compile(r"corne?r", re.IGNORECASE),
    "cards": re.compile(r"card|booking|yellow|sending", re.IGNORECASE),
    "other_period": re.compile(r"half|halves|_h[12]$|\bmin|ht/ft", re.IGNORECASE),
}


def decoder[Value](kind: type[Value]) -> Callable[[bytes | msgspec.Raw], Value]:
    """A JSON decoder that takes numbers in strings."""
    return msgspec.json.Decoder(kind, strict=False).decode


def decimal_odds(
    prices: Mapping[str, Price], odds_format: OddsFormat, is_lay: bool = False
) -> dict[str, float]:
    """One market's usable decimal odds. Vendors mark a closed selection with 1, 0 or nothing."""
    odds = {}
    for selection, price in prices.items():
        if price is None:
            continue
        if type(price) is not float or odds_format != "decimal" or price < 0:
            try:
                price = to_decimal(price, odds_format)
            except WrongOddsFormat:
                raise
            except Refused:
                continue
        if price > 1:
            odds[selection] = price
    # No two-way or three-way market has only long shots, but American underdogs look like it.
    # So do an empty exchange market's lay side, and what is left when the favourite has closed.
    if odds_format == "decimal" and 1 < len(odds) <= 3 and min(odds.values()) >= 100:
        is_whole = len(odds) == len(prices) and (len(odds) == 3 or "draw" not in odds)
        if is_whole and not is_lay and not any(selection[:1].isdigit() for selection in odds):
            raise WrongOddsFormat(min(odds.values()), "decimal", "american")
    return odds


def is_illiquid(back: Mapping[str, float]) -> bool:
    """Whether an exchange's back prices are so short that they are only offers nobody takes."""
    return sum(1 / price for price in back.values()) > _WIDEST_BACK_BOOK


def withdrawn(line: Line) -> Market:
    return Market(line[0], line=line[1], suspended=True)


@functools.lru_cache(maxsize=1024)
def skip_reason(market_name: str) -> str:
    """Why a market that is not on full-time goals is left out."""
    for reason, pattern in _PROPS.items():
        if pattern.search(market_name):
            return reason
    return "other_market"


def slug(name: str, separator: str) -> str:
    return _NOT_WORDS.sub(separator, name.lower()).strip(separator)


class Recent[Key, Value](dict[Key, Value]):
    """A dict that an endless stream cannot fill."""

    _prune_at = _FEWEST_TO_PRUNE

    def prune(self, is_old: Callable[[Any], bool]) -> None:
        """Drop old values, but only each time the size has doubled, so that it costs little."""
        if len(self) >= self._prune_at:
            for key in [key for key, value in self.items() if is_old(value)]:
                del self[key]
            self._prune_at = max(_FEWEST_TO_PRUNE, 2 * len(self))
