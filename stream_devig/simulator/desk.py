"""One bookmaker's trading of one match: when it speaks, and what it quotes."""

import math
import random
from typing import Final, Literal

from stream_devig.messages import Market, Update
from stream_devig.simulator.bookmakers import Bookmaker
from stream_devig.simulator.faults import Fault, faulty_odds
from stream_devig.simulator.lines import Line, choose_lines, fair_chances
from stream_devig.simulator.match import Match, Rates

# Milliseconds to go once through all of a book's markets.
PREMATCH_ROUND: Final = 90_000
LIVE_ROUND: Final = 18_000
_LONGEST_SHOT: Final = 0.025

Move = Literal["tick", "book", "suspend"]


class Desk:
    def __init__(self, match: Match, bookmaker: Bookmaker, rng: random.Random) -> None:
        self.match = match
        self.bookmaker = bookmaker
        self.due = math.inf
        self.move: Move = "book"
        self.reopen = 0.0
        """When to quote again after the move `suspend`."""
        self.fault: Fault | None = None
        self.shown: Fault | None = None
        """The fault that the last update showed."""
        self.quotes: dict[Line, Market] = {}
        self._rng = rng
        self._opinion = [rng.lognormvariate(0, bookmaker.opinion) for _ in "ha"]
        self._chosen: tuple[Line, ...] = ()
        self._turn: list[Line] = []
        self._suspended = False

    def act(self, now: float, pace: float) -> Update | None:
        """Make the move that is due and set the next. `pace` scales the wait for a tick."""
        self.shown = None
        if self.move == "suspend":
            self.move, self.due = "book", self.reopen
            self.quotes, self._suspended = {}, True
            return Update(self.match.match_id, int(now), self.bookmaker.name, suspended=True)
        if self.fault and now >= self.fault.end:
            self.fault, self.move = None, "book"
        by_market = self.move == "tick" and not self.bookmaker.whole_book
        rates = self.rates(now)
        update = self._tick(now, rates) if by_market else None
        update = update or self._book(now, rates)
        wait: float = LIVE_ROUND if self.match.phase == "live" else PREMATCH_ROUND
        wait *= pace * (0.6 + 0.8 * self._rng.random())
        self.due = now + wait / self.bookmaker.ticks_per_round
        if self.fault:
            self.due = min(self.due, self.fault.end)
        self.move = "tick"
        return update

    def rates(self, now: float) -> Rates:
        """The truth as this bookmaker sees it: late, and a little off."""
        home, away, rho = self.match.rates(now - self.bookmaker.delay)
        return home * self._opinion[0], away * self._opinion[1], rho

    def end_fault(self, now: float) -> None:
        if self.fault:
            self.fault.end, self.fault = int(now), None

    def _tick(self, now: float, rates: Rates) -> Update | None:
        """The next market in turn, or None if the lines on offer have to change."""
        if not self._turn:
            if not self.quotes or self._lines(rates) != self._chosen:
                return None
            self._turn = list(self.quotes)
        line = self._turn.pop()
        market = self._quote(line, rates, *fair_chances((line,), rates, self.match.score))
        if market is None:
            return None
        self.quotes[line] = market
        return Update(self.match.match_id, int(now), self.bookmaker.name, (market,))

    def _book(self, now: float, rates: Rates) -> Update | None:
        had_quotes = bool(self.quotes)
        self._chosen, self._turn = self._lines(rates), []
        fair = zip(self._chosen, fair_chances(self._chosen, rates, self.match.score), strict=True)
        self.quotes = {
            line: quote for line, chances in fair if (quote := self._quote(line, rates, chances))
        }
        if not self.quotes and not had_quotes:
            return None
        markets = list(self.quotes.values())
        update = Update(self.match.match_id, int(now), self.bookmaker.name, markets, replace=True)
        if self._suspended:
            update.suspended = self._suspended = False
        return update

    def _lines(self, rates: Rates) -> tuple[Line, ...]:
        # A faulty line stays where it is until it is mended.
        return self._chosen if self.fault else choose_lines(self.bookmaker, rates, self.match.score)

    def _quote(self, line: Line, rates: Rates, chances: list[float]) -> Market | None:
        """None for a market too one-sided to offer."""
        bookmaker, fault, score = self.bookmaker, self.fault, self.match.score
        if fault and fault.line in (line, None):
            self.shown = fault
            if fault.kind == "stale" or line not in self.quotes:
                return self.quotes.get(line)
            odds = faulty_odds(fault, bookmaker, line, rates, score)
            return Market(line.market, odds, line.line, from_score=line.from_score)
        if max(chances) > 1 - _LONGEST_SHOT - bookmaker.margin / 2:
            return None
        odds = bookmaker.back(line.market, chances)
        lay = bookmaker.lay(odds, chances) if bookmaker.exchange else None
        return Market(line.market, odds, line.line, lay=lay, from_score=line.from_score)
