"""What a goal does to quotes: it voids earlier ones, and odds may show it before the score does."""

import math
from typing import Final

from stream_devig.engine.quotes import find, holds, is_unchanged
from stream_devig.engine.state import (
    AGREED,
    AHEAD,
    AT_ODDS,
    CLOSED,
    DECIDED,
    NEW,
    RESENT,
    THIN_PRICED,
    VOID,
    distance,
)
from stream_devig.jit import Record, Records, inline, inner
from stream_devig.pricing.markets import (
    OTHER_SCORE_CODE,
    SCORE_BASE,
)
from stream_devig.pricing.offers import BAD_MARGIN, INCOMPLETE, NO_PRICE, SUSPENDED
from stream_devig.pricing.payoffs import count_legs, is_decided, price_rows
from stream_devig.pricing.solver import place

_NO_TARGET: Final = SUSPENDED | INCOMPLETE | BAD_MARGIN | NO_PRICE
_UNAFFECTED: Final = 0.03  # a line that a goal moves by less may well be sent again as it was
_EXPLAINED: Final = 0.15  # a goal also changes the rates, so its prices are foreseen only roughly
_UNDER_WAY: Final = 600_000  # this long after the kick-off, no pre-match price holds
_CORROBORATED_WAIT: Final = 3  # times the grace


@inner
def begin_era(
    work: Record,
    head: Record,
    books: Records,
    quotes: Records,
    solver: Record,
    spare: Records,
    kept_from: int,
) -> None:
    """Void the quotes that were priced for the old score: as a rule, those before `kept_from`."""
    home, away = head.goals_before[0] - head.home_goals, head.goals_before[1] - head.away_goals
    was_blind = head.goals_before[0] < 0
    recent = kept_from - work.live_grace
    for owner in range(head.books):
        book = books[owner]
        for index in range(book.first, book.end):
            quote = quotes[index]
            kept = quote.ts >= kept_from
            foresaw = quote.flags & AHEAD != 0
            if (kept or foresaw) and head.after_goal and head.home and not was_blind:
                # Feeds' clocks differ, so the odds say more than their time does.
                row = spare[0]
                row.code, row.legs = quote.code, count_legs(quote.code)
                for leg in range(3):
                    row.target[leg] = quote.target[leg]
                miss = _worst_miss(head, solver, spare, 1, 0, 0)
                old_miss = _worst_miss(head, solver, spare, 1, home, away)
                kept = miss <= old_miss + _UNAFFECTED and (kept or miss <= _EXPLAINED)
            if head.in_play and quote.ts >= recent and not foresaw:
                # With no model to tell by, a leap just before a goal is taken to be that goal.
                leapt = quote.jump > work.off_market_threshold and book.moved_ts >= recent
                kept = kept or (leapt and (was_blind or head.after_goal) and not quote.fault)
                kept = kept or (was_blind and quote.flags & NEW != 0)
            quote.flags &= ~(AHEAD | AGREED | AT_ODDS | DECIDED)
            quote.flags |= 0 if kept else VOID
            quote.flags |= (
                DECIDED if is_decided(quote.code, head.home_goals, head.away_goals) else 0
            )
            quote.jump = 0.0
        book.changed, book.was_out, book.ahead_ts = True, False, 0


@inner
def is_behind(
    work: Record,
    head: Record,
    book: Record,
    quotes: Records,
    solver: Record,
    spare: Records,
    offers: Records,
    count: int,
) -> bool:
    """Whether the offers repeat void quotes that cannot still be right."""
    repeats, behind = 0, False
    for index in range(count):
        offer = offers[index]
        at = find(book, quotes, offer.key)
        if holds(book, quotes, at, offer.key):
            quote = quotes[at]
            if quote.flags & VOID and not offer.flags & SUSPENDED and is_unchanged(quote, offer):
                behind = behind or quote.flags & RESENT != 0
                repeats = _add_row(spare, repeats, offer)
    if not repeats or head.blind:
        return False
    if not head.after_goal and head.clock - head.era_ts > _UNDER_WAY:
        return True
    if not head.home:
        return bool(head.after_goal)
    if behind and head.status > THIN_PRICED:
        return True
    allowed = _UNAFFECTED if head.after_goal else work.off_market_threshold
    return bool(_worst_miss(head, solver, spare, repeats, 0, 0) > allowed)


@inner
def is_ahead(
    work: Record,
    head: Record,
    book: Record,
    quotes: Records,
    solver: Record,
    spare: Records,
    offers: Records,
    count: int,
) -> bool:
    """Whether the offers are priced for a score one goal away from the known one."""
    lines, counts_later_goal = 0, False
    for index in range(count):
        offer = offers[index]
        home_goals, away_goals = divmod(max(offer.basis - 1, 0), SCORE_BASE)
        counts_later_goal |= home_goals > head.home_goals or away_goals > head.away_goals
        at = find(book, quotes, offer.key)
        # A line that was wrong before is no sign of a goal.
        known_wrong = holds(book, quotes, at, offer.key) and (
            quotes[at].fault != 0 or quotes[at].flags & AT_ODDS != 0
        )
        if not known_wrong and not is_decided(offer.code, head.home_goals, head.away_goals):
            lines = _add_row(spare, lines, offer)
    if not lines:
        return bool(book.ahead_ts > 0)
    miss = _worst_miss(head, solver, spare, lines, 0, 0)
    surprising = counts_later_goal or miss > work.off_market_threshold
    if not surprising and not book.ahead_ts:
        return False

    # Sides swapped can look like a goal for the outsider, but mirror the price more exactly.
    swapped, explained, behind = 0.0, math.inf, False
    for index in range(lines):
        row = spare[index]
        mirrored = row.fair[2] if row.legs == 3 else 1.0 - row.fair[0]
        swapped = max(swapped, abs(row.target[0] - mirrored))
        if row.legs == 3:
            swapped = max(swapped, abs(row.target[1] - row.fair[1]))
    for home, away in ((1, 0), (0, 1), (-1, 0), (0, -1)):
        if head.home_goals + home >= 0 and head.away_goals + away >= 0:
            rival = _worst_miss(head, solver, spare, lines, home, away)
            if rival < explained - 0.01 or (rival < explained and home + away < 0):
                explained, behind = rival, home + away < 0
    if book.ahead_ts > 0:
        ahead = explained <= min(_EXPLAINED, miss + _UNAFFECTED)
    else:
        ahead = explained <= min(_EXPLAINED, 0.6 * miss) and swapped > min(explained, 0.015)
    if not ahead and not counts_later_goal:
        _release(book, quotes)
        return False
    if not book.ahead_ts:
        book.ahead_ts, book.ahead_lines, book.behind = head.clock, 0, behind
    book.ahead_lines += lines
    return True


@inner
def await_score(work: Record, head: Record, books: Records, quotes: Records) -> bool:
    """Give up on goals that were not reported in time. True if one is likely to be on its way."""
    ahead, quoting, priced_elsewhere = 0, 0, False
    for owner in range(head.books):
        priced_elsewhere |= books[owner].home > 0.0 and not books[owner].ahead_ts
        ahead += books[owner].ahead_ts > 0
        quoting += books[owner].results + books[owner].goals > 0 or books[owner].ahead_ts > 0
    likely = False
    for owner in range(head.books if ahead else 0):
        book = books[owner]
        if book.ahead_ts > 0:
            corroborated = ahead > 1 or book.ahead_lines > 2
            wait = work.live_grace * (_CORROBORATED_WAIT if corroborated else 1)
            # With nobody else to go by, odds for the score before must never become the price.
            alone = book.behind and not priced_elsewhere
            if head.clock - book.ahead_ts >= wait and not alone:
                _release(book, quotes)
            else:
                likely = likely or ahead > 1 or quoting <= 2
    return likely


@inline
def _release(book: Record, quotes: Records) -> None:
    book.ahead_ts, book.changed = 0, True
    for index in range(book.first, book.end):
        quotes[index].flags &= ~AHEAD


@inline
def _add_row(spare: Records, count: int, offer: Record) -> int:
    if offer.flags & (CLOSED | _NO_TARGET) or offer.code == OTHER_SCORE_CODE:
        return count
    row = spare[count]
    row.code, row.legs = offer.code, count_legs(offer.code)
    for leg in range(3):
        row.target[leg] = offer.target[leg]
    return count + 1


@inner
def _price_at_score(
    head: Record, solver: Record, rows: Records, count: int, more_home: int, more_away: int
) -> None:
    solver.home_goals, solver.away_goals = head.home_goals + more_home, head.away_goals + more_away
    place(solver, head.home, head.away, head.rho)
    price_rows(solver, rows, count)
    solver.home_goals, solver.away_goals = head.home_goals, head.away_goals


@inner
def _worst_miss(
    head: Record, solver: Record, rows: Records, count: int, more_home: int, more_away: int
) -> float:
    """How far the rows' targets are from the last model, with these goals added to the score."""
    _price_at_score(head, solver, rows, count, more_home, more_away)
    worst = 0.0
    for index in range(count):
        worst = max(worst, distance(rows[index], rows[index]))
    return worst
