"""`devig`: margin removal on odds as users hold them, one market or an array of them."""

import math
from collections.abc import Iterator, Mapping, ValuesView
from numbers import Integral
from typing import Any, Final, overload

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from stream_devig import limits
from stream_devig.errors import InputError, Refused
from stream_devig.jit import compiled
from stream_devig.odds_formats import ODDS_FORMATS, OddsFormat, WrongOddsFormat, to_decimal
from stream_devig.pricing.margins import METHODS, TWO_OUTCOME, method_code, remove_margin
from stream_devig.records import Floats

_MAX_ODDS: Final = limits.ODDS
_AMERICAN: Final = 100.0  # no American price is nearer 0 than this


class Devigged(Struct, frozen=True):
    """Probabilities and the margin that was removed. For a batch, each number is an array."""

    probabilities: Any
    method: str
    parameter: Any
    """Shin's z, the power's k and so on; NaN for a method that has none."""
    overround: Any
    """How far the inverse odds sum above a fair book's, as a share of it."""
    hold: Any
    """The share of stakes that a balanced book keeps."""


@overload
def devig[Key](
    odds: Mapping[Key, float | str],
    method: str = ...,
    *,
    odds_format: OddsFormat = ...,
    winners: int = ...,
) -> dict[Key, float]: ...
@overload
def devig(
    odds: ArrayLike, method: str = ..., *, odds_format: OddsFormat = ..., winners: int = ...
) -> Floats: ...
def devig(
    odds: Any, method: str = "shin", *, odds_format: OddsFormat = "decimal", winners: int = 1
) -> Any:
    """Probabilities of a complete market's outcomes, `winners` of which win.

    A 2-D array is one market a row, and a row with no valid answer is NaN. One market with none
    raises `InputError`. A mapping gives a dict; anything else, an array of the same shape.
    """
    return _devig(odds, method, odds_format, winners)[0]


def devig_details(
    odds: Any, method: str = "shin", *, odds_format: OddsFormat = "decimal", winners: int = 1
) -> Devigged:
    """`devig`, with the method's parameter, the overround and the hold."""
    fair, notes = _devig(odds, method, odds_format, winners)
    parameter, book = notes.tolist() if notes.ndim == 1 else notes.T
    return Devigged(fair, METHODS[method_code(method)], parameter, book - 1, 1 - 1 / book)


def _devig(odds: Any, method: str, odds_format: OddsFormat, winners: int) -> tuple[Any, Floats]:
    if type(odds) is not list:
        if isinstance(odds, Mapping):
            fair, notes = _devig(list(odds.values()), method, odds_format, winners)
            if fair.ndim > 1:
                raise InputError("a mapping holds one market: pass a batch as a 2-D array")
            return dict(zip(odds, fair.tolist(), strict=True)), notes
        if isinstance(odds, Iterator | ValuesView):
            odds = list(odds)
    if not isinstance(method, str):
        raise InputError(f"method is a name, such as 'shin', not {method!r:.40}")
    code = method_code(method)
    implied = _decimal(odds, odds_format)
    count = implied.shape[-1] if 1 <= implied.ndim <= 2 else 0
    if count < 2:
        raise InputError("pass the odds of two or more outcomes, or a 2-D array of such markets")
    if not ((type(winners) is int or isinstance(winners, Integral)) and 1 <= winners < count):
        raise InputError(f"winners must be a whole number from 1 to {count - 1}, not {winners!r}")
    if code >= TWO_OUTCOME and count > 2:
        raise InputError(f"{METHODS[code]} is for two outcomes, not {count}: use shin or power")

    fair = np.empty(implied.shape)
    if implied.ndim == 1:
        notes = np.empty(2)
        if not _devig_rows((code, count, int(winners)), implied, fair, notes):
            _check_prices(odds, odds_format)
            raise InputError(
                f"{METHODS[code]} has no valid answer for these odds: it would give a probability "
                "outside 0 to 1. Try power or odds_ratio"
            )
        return fair, notes
    notes = np.empty((len(fair), 2))
    if not _devig_rows((code, count, int(winners)), implied.ravel(), fair.ravel(), notes.ravel()):
        # With no good row at all, a wrong format is the caller's mistake and not the data's.
        for row in np.asarray(odds, object)[:100]:
            try:
                _check_prices(row, odds_format)
            except WrongOddsFormat:
                raise
            except Refused:
                continue
    return fair, notes


def _decimal(odds: Any, odds_format: OddsFormat) -> Floats:
    """A fresh array of decimal odds, NaN for what is no price."""
    if odds_format == "decimal":
        try:
            if isinstance(odds, np.ma.MaskedArray):
                odds = np.ma.filled(odds.astype(float), math.nan)
            return np.array(odds, np.float64, order="C")
        except ValueError, TypeError, OverflowError:
            pass
    elif odds_format not in ODDS_FORMATS:
        raise InputError(f"unknown odds format {odds_format!r}: use {', '.join(ODDS_FORMATS)}")
    try:
        cells = np.asarray(odds, object)
        prices = cells.ravel().tolist()
        if any(isinstance(price, tuple) for price in set(prices)):
            raise TypeError
    except ValueError, TypeError:
        raise InputError("every market of a batch needs the same number of outcomes") from None
    decimal = dict.fromkeys(prices, math.nan)
    for price in decimal:
        try:
            decimal[price] = to_decimal(price, odds_format)
        except Refused:
            continue
    return np.fromiter(map(decimal.get, prices), np.float64, len(prices)).reshape(cells.shape)


def _check_prices(odds: Any, odds_format: OddsFormat) -> None:
    """Raise the reason, if there is one, why one market's prices cannot be used."""
    prices = np.asarray(odds, object).tolist()
    try:
        decimal = [to_decimal(price, odds_format) for price in prices]
        for price, value in zip(prices, decimal, strict=True):
            if not 1 < value <= _MAX_ODDS:
                limit = f"decimal odds are above 1 and at most {_MAX_ODDS:.0f}"
                raise Refused("bad_odds", f"{price} is not a price: {limit}")
        if min(decimal) >= _AMERICAN and sum(1 / value for value in decimal) < 0.5:
            if odds_format != "decimal":
                raise Refused("bad_odds", "these odds are too long to be a complete market")
            raise WrongOddsFormat(prices[0], odds_format, "american")
    except WrongOddsFormat as error:
        error.reason = error.reason.replace("american", "American")
        error.reason += f": pass odds_format={error.likely!r}"
        raise


@compiled
def _devig_rows(recipe: tuple[int, int, int], implied: Floats, fair: Floats, notes: Floats) -> int:
    """Count the rows with an answer. `implied` comes as odds; `notes` gets parameter and book."""
    (method, count, winners), answered = recipe, 0
    for row in range(len(implied) // count):
        first, book, shortest = row * count, 0.0, math.inf
        for i in range(first, first + count):
            shortest = min(shortest, implied[i])
            implied[i] = 1.0 / implied[i] if 1.0 < implied[i] <= _MAX_ODDS else math.nan
            book += implied[i]
        valid, parameter = False, math.nan
        if book >= (0.5 if shortest >= _AMERICAN else 0.0):
            valid, parameter = remove_margin(
                method, implied[first : first + count], winners, fair[first:]
            )
        if not valid:
            parameter = math.nan
            for i in range(first, first + count):
                fair[i] = math.nan
        notes[2 * row], notes[2 * row + 1] = parameter, book / winners
        answered += valid
    return answered
