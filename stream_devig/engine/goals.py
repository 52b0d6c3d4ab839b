"""What a turn of play does to quotes: it voids earlier ones, and odds may show a goal first."""

import math
from typing import Final

from stream_devig import policy
from stream_devig.engine.books import find, holds, is_unchanged
from stream_devig.engine.flow import expected, is_fitted_at
from stream_devig.engine.state import (
    AGREED,
    AT_ODDS,
    CLOSED,
    DECIDED,
    HELD,
    NEVER,
    NO_QUOTES,
    PREMATCH,
    RESENT,
    UNUSABLE,
    VOID,
    Book,
    Match,
    Quote,
    Segment,
    count_dissenters,
    lacks_score,
    quotes_of,
)
from stream_devig.engine.workspace import Workspace
from stream_devig.jit import copy, inline, inner
from stream_devig.pricing.markets import decode_score, encode_score, is_on_result, is_total
from stream_devig.pricing.offers import SUSPENDED, Offer
from stream_devig.pricing.payoffs import Row, aim, is_decided, miss_of, price_rows
from stream_devig.pricing.solver import place
from stream_devig.records import Table

_ONE_GOAL: Final = ((1, 0), (0, 1), (-1, 0), (0, -1))


@inline
def is_after_incident(match: Match) -> bool:
    """Whether the last turn was a goal or a red card, and not just the start or a first score."""
    play, before = match.play, match.before
    scored = decode_score(play.score) != decode_score(before.score) and not lacks_score(before)
    return scored or play.cards != before.cards


@inner
def void_quotes(work: Workspace, segment: Segment, ts: int) -> None:
    """Void the quotes that were priced before the turn at `ts`."""
    match = segment.match
    first_score = lacks_score(match.before) and match.play.cards == match.before.cards
    # A first score is news of a goal only if it is not 0-0, and perhaps not even then.
    keeps_all = first_score and decode_score(match.play.score) == (0, 0)
    match.previous_turn_ts = match.turn_ts
    match.turn_ts = match.turn_ts if first_score else ts
    for book in segment.books:
        for quote in quotes_of(segment, book):
            if not (keeps_all or _outlives(work, segment, book, quote, ts)):
                quote.flags |= VOID
    _start_afresh(segment)


@inline
def _outlives(work: Workspace, segment: Segment, book: Book, quote: Quote, ts: int) -> bool:
    match, later, held = segment.match, quote.ts > ts, quote.flags & HELD != 0
    incident, first_score = is_after_incident(match), lacks_score(match.before)
    if (later or held) and incident and match.play.score and segment.fit.model.home:
        # Feeds' clocks differ, so the odds say more than their time does.
        aim(work.spare[0], quote.code, quote.target)
        miss, gain = _fit_of_turn(work, segment, work.spare[:1])
        return gain >= -policy.UNAFFECTED and (later or miss <= policy.EXPLAINED)
    recent = ts - work.live_grace
    if later or quote.ts <= recent:
        return later
    # A leap just before a goal is taken to be that goal.
    leapt = quote.jump > work.off_market_threshold and book.moved_ts > recent
    leapt = leapt and (incident or first_score) and not quote.case.kind
    return leapt or (first_score and quote.is_new)


@inner
def restore_quotes(segment: Segment) -> None:
    """The last turn is undone: what was priced for it is void, and what it voided holds."""
    match = segment.match
    differs = is_after_incident(match)
    for quote in segment.quotes[: segment.fit.quotes]:
        if quote.flags & (VOID | HELD):
            quote.flags &= ~(VOID | RESENT) if quote.ts >= match.previous_turn_ts else ~RESENT
        elif differs:
            quote.flags |= VOID
    match.turn_ts = 0 if match.play.stage == PREMATCH else match.previous_turn_ts
    copy(match.play, match.before)
    _start_afresh(segment)


@inner
def keep_held_quotes(segment: Segment, void_others: bool) -> None:
    """Whatever the score now is, the odds that leapt are for it, and the others may not be."""
    for quote in segment.quotes[: segment.fit.quotes]:
        if void_others and not quote.flags & HELD:
            quote.flags |= VOID
    _start_afresh(segment)


@inner
def _start_afresh(segment: Segment) -> None:
    home, away = decode_score(segment.match.play.score)
    for quote in segment.quotes[: segment.fit.quotes]:
        _let_go(quote)
        quote.flags &= ~(AGREED | AT_ODDS | DECIDED)
        quote.flags |= DECIDED if is_decided(quote.code, home, away) else 0
        quote.jump = 0.0
    for book in segment.books:
        book.changed, book.was_out, book.held_since = True, False, 0
    segment.fit.status = NO_QUOTES


@inner
def repeats_void_odds(work: Workspace, segment: Segment, book: Book, offers: Table[Offer]) -> bool:
    """Whether the offers repeat void quotes that cannot still be right."""
    match, count = segment.match, 0
    for offer in offers[: len(offers) if book.flags & VOID or book.changed else 0]:
        at = find(segment, book, offer.key)
        if holds(segment, book, at, offer.key):
            quote = segment.quotes[at]
            if quote.flags & VOID and not offer.flags & SUSPENDED and is_unchanged(quote, offer):
                count = _add_row(work, count, offer)
    if not count or not match.play.score:
        return False
    incident = is_after_incident(match)
    if not segment.fit.model.home:
        return incident
    miss, gain = _fit_of_turn(work, segment, work.spare[:count])
    return gain < -policy.UNAFFECTED if incident else miss > work.off_market_threshold


@inner
def shows_turn(work: Workspace, segment: Segment, offers: Table[Offer]) -> int:
    """1 if the offers are plainly priced for the last turn, -1 if for the play before, else 0."""
    count = 0
    for offer in offers:
        count = _add_row(work, count, offer)
    if not (count and segment.match.play.score and segment.fit.model.home):
        return 0
    gain = _fit_of_turn(work, segment, work.spare[:count])[1]
    return int(gain > policy.UNAFFECTED) - int(gain < -policy.UNAFFECTED)


@inner
def shows_other_score(work: Workspace, segment: Segment, book: Book, offers: Table[Offer]) -> bool:
    """Whether the offers are priced for the play before its last turn, or for one goal away."""
    match, fit, play = segment.match, segment.fit, segment.match.play
    if not (play.score and fit.model.home):
        return False
    (home, away), count, counts_later_goal = decode_score(play.score), 0, False
    for offer in offers:
        from_home, from_away = decode_score(offer.basis)
        counts_later_goal = counts_later_goal or from_home > home or from_away > away
        at = find(segment, book, offer.key)
        # A line that was wrong before is no sign of a goal, nor is one that names the score.
        known_wrong = holds(segment, book, at, offer.key) and _is_wrong(segment.quotes[at])
        if not (known_wrong or offer.basis == play.score or is_decided(offer.code, home, away)):
            count = _add_row(work, count, offer)
    if not count:
        return book.held_since > 0
    rows = work.spare[:count]
    miss = _miss_at(work, segment, rows, play.score, play.cards)
    if not (counts_later_goal or miss > work.off_market_threshold or book.held_since):
        return False

    before = match.before
    explained, behind, shown = math.inf, is_after_incident(match), int(before.score)
    if behind:
        explained = _miss_at(work, segment, rows, before.score, before.cards)
    for more_home, more_away in _ONE_GOAL:
        if home + more_home >= 0 and away + more_away >= 0:
            score = encode_score((home + more_home, away + more_away))
            rival = _miss_at(work, segment, rows, score, play.cards)
            # A slow bookmaker is likelier than a second goal that leaves the same margin.
            if rival < explained - policy.UNAFFECTED * behind:
                explained, behind, shown = rival, False, score
    if book.held_since:
        # A line that a goal hardly moves says nothing, unless it is all that was held.
        held = explained <= min(policy.EXPLAINED, miss + policy.UNAFFECTED)
        held = held and (miss > work.off_market_threshold or count < _count_held(segment, book))
    else:
        held = explained <= min(policy.EXPLAINED, policy.GOAL_EXPLAINS * miss)
    if not held and not counts_later_goal:
        _release(segment, book)
        return False
    if not book.held_since:
        book.held_since, book.held_lines = match.clock, 0
        book.behind, book.held_score = behind, shown
    book.held_lines = min(book.held_lines + count, policy.CORROBORATING_LINES)
    return True


@inner
def await_score(work: Workspace, segment: Segment) -> bool:
    """End the holds that have run out. True if the rest make a goal likely to be on its way."""
    match, fit = segment.match, segment.fit
    holding, quoting = _count_holding(segment)
    likely = ahead = False
    for book in segment.books[: len(segment.books) if holding else 0]:
        if not book.held_since:
            continue
        overdue = match.clock >= hold_ends(work, segment, book)
        # With nobody else to go by, odds for the play before must never become the price.
        stale = book.behind and not is_fitted_at(fit, match.play.score, match.play.cards)
        if overdue and not stale:
            _release(segment, book)
            fit.form_from = match.clock + policy.LATE_SCORE
            continue
        likely = likely or holding > 1 or quoting <= 2
        ahead = ahead or not book.behind
        for quote in quotes_of(segment, book):
            quote.flags |= RESENT if overdue and quote.flags & HELD else 0
    fit.doubts_score = likely and ahead
    return likely


@inner
def hold_ends(work: Workspace, segment: Segment, book: Book) -> int:
    """The more of the market that shows a goal, the longer its report is waited for."""
    holding, quoting = _count_holding(segment)
    if book.behind and count_dissenters(segment) >= policy.SEVERAL:
        return NEVER  # the turn itself is about to be taken back
    corroborated = book.held_lines >= policy.CORROBORATING_LINES or holding > 1
    end = book.held_since + work.live_grace * (policy.CORROBORATED_WAIT if corroborated else 1)
    if book.behind or holding < quoting:
        return end
    if holding >= policy.SEVERAL:
        end = max(end, book.held_since + policy.LATE_SCORE)
    # Only a goal moves the result and the totals together, so it takes a new report to deny it.
    on_result = on_totals = False
    for quote in quotes_of(segment, book):
        if quote.flags & (HELD | CLOSED) == HELD:
            on_result = on_result or is_on_result(quote.code)
            on_totals = on_totals or is_total(quote.code)
    return NEVER if on_result and on_totals and segment.match.told_ts < end else end


@inline
def _count_holding(segment: Segment) -> tuple[int, int]:
    """The books whose odds are held, and all those that quote."""
    holding = quoting = 0
    for book in segment.books:
        holding += book.held_since > 0
        quoting += book.results + book.goals > 0 or book.held_since > 0
    return holding, quoting


@inline
def _is_wrong(quote: Quote) -> bool:
    """In itself, and not for being late after a turn."""
    return (quote.case.kind != 0 and not quote.flags & RESENT) or quote.flags & AT_ODDS != 0


@inline
def _count_held(segment: Segment, book: Book) -> int:
    held = 0
    for quote in quotes_of(segment, book):
        held += quote.flags & (HELD | CLOSED) == HELD
    return held


@inline
def _release(segment: Segment, book: Book) -> None:
    book.held_since, book.changed = 0, True
    for quote in quotes_of(segment, book):
        _let_go(quote)


@inline
def _let_go(quote: Quote) -> None:
    quote.flags &= ~HELD if quote.flags & VOID else ~(HELD | RESENT)


@inline
def _add_row(work: Workspace, count: int, offer: Offer) -> int:
    if offer.flags & UNUSABLE:
        return count
    aim(work.spare[count], offer.code, offer.target)
    return count + 1


@inner
def _fit_of_turn(work: Workspace, segment: Segment, rows: Table[Row]) -> tuple[float, float]:
    """How far the rows are from the present play, and how much further from the play before."""
    play, before = segment.match.play, segment.match.before
    miss = _miss_at(work, segment, rows, play.score, play.cards)
    return miss, _miss_at(work, segment, rows, before.score, before.cards) - miss


@inner
def _miss_at(work: Workspace, segment: Segment, rows: Table[Row], score: int, cards: int) -> float:
    """How far the rows' targets are from the prices to expect at this score and these cards."""
    work.solver.home_goals, work.solver.away_goals = decode_score(score)
    place(work.solver, expected(work, segment, score, cards))
    price_rows(work.solver, rows)
    worst = 0.0
    for row in rows:
        worst = max(worst, miss_of(row))
    return worst
