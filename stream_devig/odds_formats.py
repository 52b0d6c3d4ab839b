"""Decimal, American and fractional odds."""

import math
import re
from typing import Final, Literal, get_args

from stream_devig.errors import InputError, Refused

OddsFormat = Literal["decimal", "american", "fractional"]
ODDS_FORMATS: Final[tuple[OddsFormat, ...]] = get_args(OddsFormat)

_FRACTION: Final = re.compile(r"\s*(\d{1,9}(?:\.\d{1,9})?)\s*[/-]\s*(\d{1,9}(?:\.\d{1,9})?)\s*")
_EVENS: Final = frozenset({"ev", "evs", "even", "evens"})


class WrongOddsFormat(Refused):
    """A price that is written in another format than the stated one."""

    def __init__(self, price: object, stated: OddsFormat, likely: OddsFormat) -> None:
        super().__init__("wrong_odds_format", f"the price {price} looks {likely}, not {stated}")
        self.likely = likely


def to_decimal(price: float | str, odds_format: OddsFormat = "decimal") -> float:
    """Decimal odds of a price such as 2.5, "+150" or "3/2".

    Raises `WrongOddsFormat` for a price of another format, and `Refused` for no price at all.
    Whether the decimal odds are above 1 is the caller's business.
    """
    if odds_format not in ODDS_FORMATS:
        raise InputError(f"unknown odds format {odds_format!r}: use {', '.join(ODDS_FORMATS)}")
    if isinstance(price, str):
        if price.strip().lower() in _EVENS:
            return 2.0
        if (fraction := _FRACTION.fullmatch(price)) and float(fraction[2]):
            if odds_format != "fractional":
                raise WrongOddsFormat(price, odds_format, "fractional")
            return 1 + float(fraction[1]) / float(fraction[2])
    number = _number(price)
    if odds_format == "american":
        if abs(number) >= 100:
            return 1 + (number / 100 if number > 0 else -100 / number)
        if number > 1:
            raise WrongOddsFormat(price, odds_format, "decimal")
        raise Refused("bad_odds", f"{price} is not an American price: none lies within ±100")
    if number <= -100 or (isinstance(price, str) and "+" in price[:1] and number >= 100):
        raise WrongOddsFormat(price, odds_format, "american")
    if odds_format == "fractional":
        # A bare 3 could be 3/1 or decimal, and the two are a whole stake apart.
        raise WrongOddsFormat(price, odds_format, "decimal")
    return number


def _number(price: float | str) -> float:
    try:
        number = math.nan if isinstance(price, bool) else float(price)
    except ValueError, TypeError, OverflowError:
        number = math.nan
    if not math.isfinite(number):
        raise Refused("bad_odds", f"{price!r:.40} is not a price")
    return number
