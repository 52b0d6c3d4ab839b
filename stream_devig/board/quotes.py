"""Bookmakers' own quotes, which snapshots do not carry. They are for showing, never for pricing."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Final

from msgspec import Struct

from stream_devig import limits
from stream_devig.board.settings import QuoteLives
from stream_devig.errors import Refused
from stream_devig.messages import Market, Update, to_millis
from stream_devig.pricing.markets import SELECTIONS, describe, line_code, restate, score_code
from stream_devig.pricing.offers import is_full_time

MOST_PRICES: Final = 600_000
"""Over all matches, at about 200 bytes each. The match longest silent is forgotten first."""
_PRICES_PER_ENTRY: Final = 3

LineKey = tuple[str, float | None, tuple[int, int] | None]
"""Market, line and `from_score`, as the bookmaker quoted them."""


class Quote(Struct, gc=False):
    ts: int
    odds: dict[str, float]
    suspended: bool = False


class _Book(Struct):
    quotes: dict[LineKey, Quote] = {}
    ts: int = 0
    standing: int = 0
    suspended: int = 0
    """Quotes up to this time are suspended."""


class _Match(Struct):
    books: dict[str, _Book] = {}
    ts: int = 0
    """Of the last news of the phase or score."""
    voided: int = 0
    live: bool = False
    score: tuple[int, int] = (0, 0)
    cards: tuple[int, int] = (0, 0)
    size: int = _PRICES_PER_ENTRY


class Quotes:
    def __init__(self, lives: QuoteLives, most_prices: int = MOST_PRICES) -> None:
        self._lives, self._most_prices = lives, most_prices
        self._matches: OrderedDict[str, _Match] = OrderedDict()
        self._size = 0

    def add(self, update: Update) -> None:
        match = self._matches.pop(update.match_id, None)
        self._size -= match.size if match else 0
        if update.phase == "ended":
            return
        match, ts = match or _Match(), to_millis(update.ts)
        if (update.phase or update.score or update.red_cards) and ts >= match.ts:
            live = update.phase == "live" if update.phase else match.live
            score, cards = update.score or match.score, update.red_cards or match.cards
            if (live, score, cards) != (match.live, match.score, match.cards):
                match = _Match(voided=ts, live=live, score=score, cards=cards)
            match.ts = ts
        if update.bookmaker and ts >= match.voided:
            _add_book(match, update.bookmaker, update, ts)
        self._matches[update.match_id] = match
        self._size += match.size
        while self._size > self._most_prices:
            self._size -= self._matches.popitem(last=False)[1].size

    def current(self, match_id: str, now: int, live: bool) -> Iterator[tuple[LineKey, str, Quote]]:
        """A match's unexpired quotes, each with its line and bookmaker."""
        lives = self._lives
        life, standing_life = (
            (lives.live_ttl, lives.standing_ttl) if live else (lives.prematch_ttl,) * 2
        )
        for bookmaker, book in self._matches.get(match_id, _Match()).books.items():
            stands = now <= book.standing + standing_life * 1000
            for key, quote in book.quotes.items():
                if quote.odds and (stands or now <= quote.ts + life * 1000):
                    suspended = quote.suspended or quote.ts <= book.suspended
                    yield key, bookmaker, Quote(quote.ts, quote.odds, suspended)


def _add_book(match: _Match, bookmaker: str, update: Update, ts: int) -> None:
    book = match.books.get(bookmaker)
    if book is None:
        book = match.books[bookmaker] = _Book()
        match.size += _PRICES_PER_ENTRY
    if ts >= book.ts:
        book.ts, book.standing = ts, ts if update.standing else book.standing
        if update.suspended is not None:
            book.suspended = ts if update.suspended else 0
        if update.replace:
            match.size -= sum(len(quote.odds) + 1 for quote in book.quotes.values())
            book.quotes.clear()
    for market in update.markets:
        try:
            key, odds = _read(market)
        except Refused:
            continue
        if old := book.quotes.get(key):
            if old.ts > ts:
                continue
            match.size -= len(old.odds) + 1
            odds = odds or old.odds
        book.quotes[key] = Quote(ts, odds, market.suspended)
        match.size += len(odds) + 1


def _read(market: Market) -> tuple[LineKey, dict[str, float]]:
    """A full-time market's line and odds, under their proper names. Raises `Refused`."""
    if not is_full_time(market.period):
        raise Refused("other_period", "not on full time")
    code = line_code(market.market, market.line)
    if market.from_score:
        restate(code, market.from_score)
    name, line, _ = describe(code)
    given = {selection.strip().lower(): odds for selection, odds in market.odds.items()}
    if name == "correct_score":
        odds = {describe(score_code(score))[2][0]: price for score, price in given.items()}
    else:
        odds = {selection: given[selection] for selection in SELECTIONS[name] if selection in given}
    if len(odds) < len(given) or not all(1 < price <= limits.ODDS for price in odds.values()):
        raise Refused("bad_odds", "the workers refuse these odds")
    return (name, line, market.from_score), odds
