"""Which quotes are at fault, and which of them are one fault and so share an alert."""

from typing import Final

from stream_devig import policy
from stream_devig.engine.lifecycle import (
    DUE,
    LINE_MENDED,
    LINE_WITHDRAWN,
    MATCH_SUSPENDED,
    MENDED,
    OVERTAKEN,
    QUOTE_EXPIRED,
    clear_alert,
    observe,
    raise_alert,
)
from stream_devig.engine.state import (
    AGREED,
    AT_ODDS,
    CLOCK,
    CLOSED,
    DISPUTED,
    EXPIRED,
    HELD,
    MARGIN_FAULT,
    MARKET_FAULT,
    MISFIT,
    OUTLIER,
    RESENT,
    RESIDUAL_FAULT,
    SILENT,
    SOUND,
    STALE_FAULT,
    UNJUDGED,
    Book,
    Quote,
    Segment,
    is_on_trial,
    quotes_of,
)
from stream_devig.engine.workspace import Workspace, grace
from stream_devig.jit import copy, inline, inner
from stream_devig.pricing.markets import FIRST_SCORE_CODE
from stream_devig.pricing.offers import BAD_MARGIN, INCOMPLETE, TRADED
from stream_devig.records import Table

_SUSPICIOUS: Final = RESENT | BAD_MARGIN | AT_ODDS | INCOMPLETE


@inner
def judge(work: Workspace, segment: Segment) -> None:
    """Find each quote's fault, and raise and clear the alerts that follow."""
    match, outliers = segment.match, 0
    for owner, book in enumerate(segment.books):
        unused = book.sharpness == 0.0 or work.paper
        if not (book.flags & _SUSPICIOUS or book.faulty or unused):
            continue
        # A clock that is only doubted may yet be right, and its odds with it.
        source = segment.sources[owner]
        in_doubt = source.skew != 0 and not source.overruled & 1 << CLOCK
        book.faulty, any_due, any_mended = False, False, False
        for index, quote in enumerate(quotes_of(segment, book)):
            work.due[index] = False
            if not (quote.flags & _SUSPICIOUS or quote.case.kind or unused):
                continue
            outliers += quote.flags & (MISFIT | OUTLIER | BAD_MARGIN) and not quote.flags & SILENT
            kind, urgent = (SOUND, False) if match.suspended else _fault(work, segment, book, quote)
            state = observe(
                quote.case, kind, match.clock, 0 if urgent and not in_doubt else grace(work, match)
            )
            work.due[index] = state == DUE
            book.faulty = book.faulty or kind != SOUND
            any_due, any_mended = any_due or work.due[index], any_mended or state == MENDED
        if any_mended:
            _clear_mended(work, segment, quotes_of(segment, book))
        if any_due:
            _raise_due(work, segment, owner)
    segment.fit.outliers = outliers


@inline
def _fault(work: Workspace, segment: Segment, book: Book, quote: Quote) -> tuple[int, bool]:
    """The quote's fault, and whether it is urgent, and so gets no grace."""
    match, flags, case = segment.match, quote.flags, quote.case
    if flags & (CLOSED | TRADED):
        return SOUND, False
    if flags & RESENT:
        return SOUND if is_on_trial(match) and not case.alert else STALE_FAULT, True
    if flags & HELD and case.alert:
        return case.kind, False
    if flags & SILENT:
        return SOUND, False
    if flags & BAD_MARGIN:
        return MARGIN_FAULT, True

    threshold = work.off_market_threshold
    far = quote.gap > threshold * (policy.HYSTERESIS if case.alert else 1.0)
    gross = quote.gap > threshold * policy.GROSS
    if flags & MISFIT and not (far and flags & AGREED):
        # In a book that fits nothing, every line is MISFIT, even those near enough.
        if 0.0 <= quote.gap < policy.CONFIRMED and flags & AGREED:
            return SOUND, False
        if quote.misfit >= work.residual_threshold * policy.HYSTERESIS:
            gross = gross or quote.misfit > work.residual_threshold * policy.GROSS_MISFIT
            # While a book is on the move, the lines that it has not reached yet are only behind.
            behind = quote.ts < book.moved_ts > match.clock - grace(work, match)
            return RESIDUAL_FAULT, (gross or quote.in_whole_book) and not behind
    if flags & DISPUTED:
        # The second bookmaker to quote a match is usually followed by a third, which settles it.
        urgent = flags & OUTLIER != 0 and _count_modelled(segment) > 2
        return MARKET_FAULT if book.blamed and (far or flags & OUTLIER) else SOUND, urgent
    if quote.gap == UNJUDGED and case.alert and _is_off_market(case.kind):
        return case.kind, False  # the others have gone quiet, which mends nothing
    if not far or not (flags & _SUSPICIOUS or book.sharpness == 0.0 or work.paper or case.alert):
        return SOUND, False
    if flags & AGREED:
        return STALE_FAULT, gross
    return MARKET_FAULT, gross or quote.in_whole_book


@inline
def _count_modelled(segment: Segment) -> int:
    modelled = 0
    for book in segment.books:
        modelled += book.model.home > 0.0
    return modelled


@inline
def _is_off_market(kind: int) -> bool:
    return kind in (MARKET_FAULT, STALE_FAULT)


@inner
def _clear_mended(work: Workspace, segment: Segment, quotes: Table[Quote]) -> None:
    for quote in quotes:
        number = quote.case.alert
        if number and quote.case.kind == SOUND:
            quote.case.alert, shared = 0, False
            for other in quotes:
                shared = shared or other.case.alert == number
            if not shared:
                clear_alert(work, segment, number, _why_mended(segment, quote))


@inline
def _why_mended(segment: Segment, quote: Quote) -> int:
    if segment.match.suspended:
        return MATCH_SUSPENDED
    if quote.flags & CLOSED:
        return QUOTE_EXPIRED if quote.flags & EXPIRED else LINE_WITHDRAWN
    return OVERTAKEN if quote.flags & SILENT else LINE_MENDED


@inner
def _raise_due(work: Workspace, segment: Segment, owner: int) -> None:
    """Cover a book's due quotes, and the others that have the same cause, with alerts."""
    book = segment.books[owner]
    quotes, cause = quotes_of(segment, book), work.quote_of
    _sort_by_cause(work, quotes)
    for first in range(len(quotes)):
        if not work.due[first]:
            continue
        number = _alert_to_join(work, segment, quotes, cause[first])
        worst, markets, last_market = first, 0, -1
        for index, quote in enumerate(quotes):
            if cause[index] == cause[first] and not quote.case.alert:
                markets, last_market = markets + (_market(quote) != last_market), _market(quote)
                if work.due[index] and _gravity(quote) > _gravity(quotes[worst]):
                    worst = index
        if not number:
            finding = raise_alert(work, segment, quotes[worst].case.kind)
            finding.source, finding.lines, finding.unsure = owner, markets, book.unsure
            copy(quotes[worst], finding.quote)
            number = finding.number
        for index, quote in enumerate(quotes):
            if cause[index] == cause[first]:
                quote.case.alert, work.due[index] = quote.case.alert or number, False


@inline
def _sort_by_cause(work: Workspace, quotes: Table[Quote]) -> None:
    """Give the quotes that are one fault the same number, and sound ones -1."""
    for margin in (False, True):
        markets, last_market = 0, -1
        for quote in quotes:
            if quote.case.kind and (quote.case.kind == MARGIN_FAULT) == margin:
                markets, last_market = markets + (_market(quote) != last_market), _market(quote)
        for index, quote in enumerate(quotes):
            if quote.case.kind == SOUND:
                work.quote_of[index] = -1
            elif (quote.case.kind == MARGIN_FAULT) == margin:
                # Lines that agree with their own book but not with the market are one opinion.
                shared = _is_off_market(quote.case.kind) or markets >= policy.MANY_LINES
                work.quote_of[index] = 2 * (0 if shared else _market(quote)) + margin


@inline
def _alert_to_join(work: Workspace, segment: Segment, quotes: Table[Quote], cause: int) -> int:
    """The cause's open alert, unless the due quotes leapt long after it: that is a new fault."""
    newest = -1
    for index, quote in enumerate(quotes):
        covered = work.quote_of[index] == cause and quote.case.alert
        if covered and (newest < 0 or quote.case.since > quotes[newest].case.since):
            newest = index
    if newest < 0:
        return 0
    later = quotes[newest].case.since + policy.SEPARATE_FAULT * grace(work, segment.match)
    for index, quote in enumerate(quotes):
        leapt = work.due[index] and quote.jump > work.outlier_threshold and quote.case.since > later
        if leapt and work.quote_of[index] == cause and _market(quote) != _market(quotes[newest]):
            return 0
    return quotes[newest].case.alert


@inline
def _market(quote: Quote) -> int:
    return min(quote.key, FIRST_SCORE_CODE)


@inline
def _gravity(quote: Quote) -> float:
    return 0.0 if quote.flags & RESENT else quote.gap if quote.gap > 0.0 else quote.misfit
