"""Many matches' plain markets as flat arrays, for one compiled loop over them all.

A plain market is a name, a line and odds for every selection. Nothing is judged here: a match
with anything else, or with a price that is no price, is left for `fit`, which knows the rules.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_devig.errors import InputError, Refused
from stream_devig.pricing.markets import CORRECT_SCORE, decode, describe, line_code
from stream_devig.records import Floats

NOT_PLAIN: Final = -1
"""A code that has no odds, and leaves its match for `fit`."""
_NO_PRICE: Final = -1.0
_COLUMN_FIELDS: Final = {"market", "line", "odds", "probability"}


class Table(NamedTuple):
    """Match `i` ends at `ends[i]` in `codes`. Each code's odds follow the last's; NaN is none."""

    ends: NDArray[np.int64]
    codes: NDArray[np.int64]
    odds: Floats
    markets_of: Callable[[int], Any]


class _Plans(dict[tuple[str, float | None], tuple[int, Callable[[Any], Any], int]]):
    """A line's code, what picks out its odds, and how many keys its market and odds have."""

    def __missing__(self, key: tuple[str, float | None]) -> tuple[int, Callable[[Any], Any], int]:
        code = line_code(*key)
        selections = describe(code)[2]
        if decode(code)[0] == CORRECT_SCORE:
            raise KeyError(key)
        plan = self[key] = code, itemgetter(*selections), len(selections) + 3 - (key[1] is None)
        return plan


def from_matches(matches: Sequence[Any]) -> Table:
    """Each match is a list of markets."""
    plans = _Plans()
    ends: list[int] = []
    codes: list[int] = []
    prices: list[Any] = []
    for match in matches:
        try:
            if type(match) is not list and type(match) is not tuple:
                raise TypeError  # it might be an iterator, which can be read only once
            for market in match:
                odds = market["odds"]
                code, pick, keys = plans[market["market"], market.get("line")]
                if len(market) + len(odds) != keys:
                    raise KeyError
                prices += pick(odds)
                codes.append(code)
        except LookupError, TypeError, AttributeError, Refused:
            codes.append(NOT_PLAIN)
        ends.append(len(codes))
    try:
        flat = np.fromiter(prices, np.float64, len(prices))
    except TypeError, ValueError, OverflowError:
        flat = np.array([p if isinstance(p, float) else _NO_PRICE for p in prices], np.float64)
    return Table(np.array(ends, np.int64), np.array(codes, np.int64), flat, matches.__getitem__)


def from_columns(markets: Sequence[Mapping[str, Any]]) -> Table:
    """Each market holds, for its line and each price, an array with one entry a match."""
    try:
        columns = [_read_column(market) for market in markets]
        arrays = [array for _, _, line, prices in columns for array in (line, *prices.values())]
        (size,) = np.broadcast_shapes((1,), *(array.shape for array in arrays))
    except Refused:
        raise
    except TypeError, ValueError, LookupError, AttributeError:
        raise InputError(
            "pass a list of markets for each match, or one list of markets whose `line` and "
            "`odds` are arrays of numbers, all of one length"
        ) from None

    def markets_of(index: int) -> list[dict[str, Any]]:
        found = []
        for name, field, lines, prices in columns:
            line, *row = (float(np.broadcast_to(a, size)[index]) for a in (lines, *prices.values()))
            quoted = {key: p for key, p in zip(prices, row, strict=True) if not math.isnan(p)}
            if quoted and not math.isnan(line):
                found.append({"market": name, "line": line, field: quoted})
        return found

    codes, odds = np.full((size, len(columns)), NOT_PLAIN), []
    for place, (name, field, lines, prices) in enumerate(columns):
        lined = markets[place].get("line") is not None
        usual = line_code(name, 1.0 if lined and _code(name, 1.0) != NOT_PLAIN else None)
        selections = describe(usual)[2]
        if decode(usual)[0] == CORRECT_SCORE or set(prices) != set(selections):
            continue
        distinct, which = np.unique(lines, return_inverse=True)
        found = np.array([_code(name, line) for line in distinct.tolist()], np.int64)[which]
        codes[:, place] = np.where(found == NOT_PLAIN, usual, found)
        unusable = np.where(np.isnan(lines), math.nan, _NO_PRICE)
        for selection in selections:
            with np.errstate(divide="ignore"):
                price = prices[selection] if field == "odds" else 1 / prices[selection]
            odds.append(np.broadcast_to(np.where(found == NOT_PLAIN, unusable, price), size))
    ends = np.arange(1, size + 1) * len(columns)
    return Table(ends, codes.ravel(), np.array(odds, np.float64).T.ravel(), markets_of)


def _read_column(market: Mapping[str, Any]) -> tuple[str, str, Floats, dict[str, Floats]]:
    if extra := market.keys() - _COLUMN_FIELDS:
        raise Refused("bad_field", f"{min(extra)!r} needs a list of markets for each match")
    field = "probability" if "probability" in market else "odds"
    prices = {key: np.asarray(price, np.float64) for key, price in market[field].items()}
    line = 0 if market.get("line") is None else market["line"]
    return market["market"].lower(), field, np.asarray(line, np.float64), prices


def _code(name: str, line: float) -> int:
    try:
        return line_code(name, line)
    except Refused:
        return NOT_PLAIN
