"""Which quotes are at fault, and whether each fault is yet worth an alert."""

from typing import Final

from stream_devig.engine.coherence import HYSTERESIS
from stream_devig.engine.state import (
    AGREED,
    AHEAD,
    AT_ODDS,
    CLOSED,
    CONTESTED,
    DISPUTED,
    DUE,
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
    WHOLE,
)
from stream_devig.engine.workspace import grace
from stream_devig.jit import Record, Records, inline, inner
from stream_devig.pricing.offers import BAD_MARGIN, INCOMPLETE, TRADED

GROSS: Final = 1.25
"""Times its threshold, a fault is no passing disagreement, and gets no grace."""
_GROSS_MISFIT: Final = 1.75  # one market of a book can honestly lead the others by more
CONFIRMED: Final = 0.02
"""This near the other bookmakers a line is right, whatever its own book says."""
_SUSPICIOUS: Final = RESENT | BAD_MARGIN | AT_ODDS | INCOMPLETE


@inner
def judge(work: Record, head: Record, books: Records, quotes: Records, may_raise: bool) -> bool:
    """Set each quote's fault. True if an alert is due to be raised or cleared."""
    news, outliers, modelled = False, 0, 0
    for owner in range(head.books):
        modelled += books[owner].home > 0.0
    for owner in range(head.books):
        book = books[owner]
        unused = book.sharpness == 0.0 or work.paper
        if not (book.flags & _SUSPICIOUS or book.faulty or unused):
            continue
        book.faulty = False
        for index in range(book.first, book.end):
            quote = quotes[index]
            if not (quote.flags & _SUSPICIOUS or quote.fault or unused):
                continue
            outliers += (
                quote.flags & (MISFIT | OUTLIER | CONTESTED | BAD_MARGIN)
                and not quote.flags & SILENT
            )
            fault, at_once = SOUND, False
            if not head.suspended:
                behind = quote.ts < book.moved_ts > head.clock - grace(work, head)
                fault, at_once = _fault(work, quote, unused, modelled > 2, behind)
            if fault and not quote.fault:
                quote.since = head.clock
            quote.fault, book.faulty = fault, book.faulty or fault != SOUND
            if quote.alert:
                news = news or not fault
            elif fault and may_raise and (at_once or head.clock - quote.since >= grace(work, head)):
                quote.flags |= DUE
                news = True
    head.outliers = outliers
    return news


@inline
def _fault(
    work: Record, quote: Record, unused: bool, established: bool, left_behind: bool
) -> tuple[int, bool]:
    """The quote's fault, and whether it alerts at once."""
    flags = quote.flags
    if flags & (CLOSED | TRADED):
        return SOUND, False
    if flags & RESENT:
        return STALE_FAULT, True
    if flags & AHEAD and quote.alert:
        return quote.fault, False
    if flags & SILENT:
        return SOUND, False
    if flags & BAD_MARGIN:
        return MARGIN_FAULT, True

    threshold = work.off_market_threshold
    far = quote.gap > threshold * (HYSTERESIS if quote.alert else 1.0)
    gross = quote.gap > threshold * GROSS
    if flags & MISFIT and not (far and flags & AGREED):
        # In a book that fits nothing, every line is MISFIT, even those near enough.
        if 0.0 <= quote.gap < CONFIRMED and flags & AGREED:
            return SOUND, False
        if quote.misfit >= work.residual_threshold * HYSTERESIS:
            gross = gross or quote.misfit > work.residual_threshold * _GROSS_MISFIT
            # While a book is on the move, the lines that it has not reached yet are only behind.
            return RESIDUAL_FAULT, (gross or flags & WHOLE != 0) and not left_behind
    if flags & DISPUTED:
        # The second bookmaker to quote a match is usually followed by a third, which settles it.
        return MARKET_FAULT, flags & CONTESTED != 0 and established
    if quote.gap == UNJUDGED and quote.alert and quote.fault >= MARKET_FAULT:
        return quote.fault, False  # the others have gone quiet, which mends nothing
    if not far or not (flags & _SUSPICIOUS or unused or quote.alert):
        return SOUND, False
    if flags & AGREED:
        return STALE_FAULT, gross
    return MARKET_FAULT, gross or flags & WHOLE != 0
