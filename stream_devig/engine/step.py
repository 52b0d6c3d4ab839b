"""One update, from its offers to the match's new model, status and faults, in one compiled call."""

from typing import Final

from stream_devig import limits
from stream_devig.engine.goals import begin_era, is_ahead, is_behind
from stream_devig.engine.quotes import (
    forget_old,
    is_superseded,
    pause,
    store,
    survey,
    withdraw_others,
)
from stream_devig.engine.repricing import reprice
from stream_devig.engine.state import (
    AHEAD,
    NO_QUOTES,
    PAUSED,
    RESENT,
    UNUSABLE,
    VOID,
    WHOLE,
)
from stream_devig.engine.workspace import life
from stream_devig.jit import (
    CACHE_LINE,
    Record,
    Records,
    compiled,
    inline,
    prefetch,
)
from stream_devig.pricing.family import pair_groups
from stream_devig.pricing.markets import DOUBLE_CHANCE, MATCH_RESULT, encode
from stream_devig.pricing.offers import EXCHANGE
from stream_devig.pricing.targets import read_markets

# What the caller asks for, and tells.
REPLACE, PAUSE, RESUME, STANDING = 1, 2, 4, 8
LAGGING: Final = 16  # the offers came with an old score
SCORED: Final = 32  # or with a new one
NEWS: Final = 64  # the update has already changed something
RESCUED: Final = 128  # the same update again, with a better start in the solver

# Outcomes besides those of `reprice`.
LATE, DUPLICATE, NEEDS_ROOM, TOO_MANY_LINES = range(-2, -6, -1)

_MOST_LINES: Final = limits.LINES_PER_BOOKMAKER
_MOST_QUOTES: Final = limits.QUOTES_PER_MATCH
_RESULT: Final = encode(MATCH_RESULT, 0)
_CHANCE: Final = encode(DOUBLE_CHANCE, 0)


@compiled
def step(
    works: Records,
    readers: Records,
    solvers: Records,
    offers: Records,
    rows: Records,
    spare: Records,
    heads: Records,
    books: Records,
    quotes: Records,
    ts: int,
    owner: int,
    count: int,
    asked: int,
    kept_from: int,
) -> int:
    """Apply `count` offers from book `owner` (-1 for none). `kept_from`, if not 0, begins an era.

    After any negative outcome but NEEDS_RESCUE, nothing has changed.
    """
    work, solver, head = works[0], solvers[0], heads[0]
    prefetch(books, CACHE_LINE)
    prefetch(quotes[: head.quotes], quotes.itemsize)
    solver.home_goals, solver.away_goals = head.home_goals, head.away_goals
    start = (solver.home, solver.away, solver.rho)
    if not asked & RESCUED:
        start = (head.home, head.away, head.rho)
        fresh, late = False, ts < head.clock
        if count:
            book = books[owner]
            read_markets(readers[0], offers, count)
            fresh, new = survey(work, head, book, quotes, offers, count, ts)
            if book.end - book.first + new > _MOST_LINES or head.quotes + new > _MOST_QUOTES:
                return TOO_MANY_LINES
            if head.quotes + new > len(quotes):
                return NEEDS_ROOM
            late = not fresh and is_superseded(book, quotes, offers, count, ts)
        news = fresh or asked & NEWS != 0 or ts > head.clock
        head.clock, work.repriced = max(head.clock, ts), False
        if kept_from:
            begin_era(work, head, books, quotes, solver, spare, kept_from)
            head.status = NO_QUOTES
        if owner >= 0:
            book = books[owner]
            if fresh:
                marks = _marks(work, head, book, quotes, solver, spare, offers, count, ts, asked)
                store(work, head, books, quotes, owner, offers, count, ts, marks)
                _pair_results(readers[0], book, quotes)
            if _direct(book, quotes, offers, count, ts, asked) or fresh:
                news = True
                if ts >= book.seen_ts:
                    book.seen_ts, book.standing = ts, asked & STANDING != 0
                forget_old(work, head, books, quotes, owner)
        if not news:
            return LATE if late else DUPLICATE
    return reprice(
        work, head, books, quotes, solver, rows, spare, start, count > 0, asked & RESCUED != 0
    )


@inline
def _marks(
    work: Record,
    head: Record,
    book: Record,
    quotes: Records,
    solver: Record,
    spare: Records,
    offers: Records,
    count: int,
    ts: int,
    asked: int,
) -> int:
    """The flags that all of the update's offers are stored with."""
    lines = book.results + book.goals
    whole = asked & REPLACE or book.first == book.end or (count > 1 and 4 * count >= 3 * lines)
    marks = WHOLE if whole else 0
    if asked & PAUSE or (book.suspended and ts < book.suspended_ts):
        marks |= PAUSED
    if ts < head.era_ts:
        return marks | VOID
    if asked & LAGGING:
        return marks | VOID | RESENT
    if not head.in_play:
        return marks
    if is_behind(work, head, book, quotes, solver, spare, offers, count):
        return marks | RESENT
    # Odds can be checked against the score only with a recent model.
    recent = ts - head.model_ts < 2 * life(work, head, book) or book.ahead_ts > 0
    foreseeable = recent and head.home > 0.0 and not (head.blind or asked & SCORED)
    if foreseeable and is_ahead(work, head, book, quotes, solver, spare, offers, count):
        return marks | AHEAD
    return marks


@inline
def _direct(
    book: Record, quotes: Records, offers: Records, count: int, ts: int, asked: int
) -> bool:
    """Do what the update asks of its bookmaker's other quotes. True if that changed anything."""
    changed = asked & REPLACE != 0 and withdraw_others(book, quotes, offers, count, ts)
    if asked & (PAUSE | RESUME) and pause(book, quotes, ts, asked & PAUSE != 0):
        changed = True
    if asked & STANDING and ts > book.standing_ts:
        book.standing_ts, book.oldest_ts, changed = ts, 0, True
    return changed


@inline
def _pair_results(reader: Record, book: Record, quotes: Records) -> None:
    """A two-outcome method reads a 1X2 and a double chance, a book's first lines, as pairs."""
    if book.end - book.first >= 2:
        result, chance = quotes[book.first], quotes[book.first + 1]
        usable = not (result.flags | chance.flags) & (UNUSABLE | EXCHANGE)
        if usable and result.key == _RESULT and chance.key == _CHANCE:
            pair_groups(reader, result, chance)
