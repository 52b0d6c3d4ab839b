"""Leaving out of the fit the lines that are far from the other bookmakers.

Whenever the outcome could differ, everyone is let back in and the question is put again. So no
bookmaker is locked out, and when the market follows a leader, so does the price.
"""

from stream_devig import policy
from stream_devig.engine.consensus.pooling import refit
from stream_devig.engine.consensus.sides import NEITHER, far_for, losing_side, take_sides
from stream_devig.engine.state import (
    DISPUTED,
    MISFIT,
    OUTLIER,
    UNUSABLE,
    Book,
    Segment,
    quotes_of,
)
from stream_devig.engine.workspace import Workspace
from stream_devig.jit import inline, inner


@inner
def settle(work: Workspace, segment: Segment) -> int:
    """Fit the consensus without its outliers, and return the solver's verdict."""
    verdict = refit(work, segment)
    if work.paper or _is_calm(work, segment):
        return verdict

    any_out, disputed = False, 0.0
    for quote in segment.quotes[: segment.fit.quotes]:
        any_out = any_out or quote.flags & OUTLIER != 0
        quote.flags &= ~(OUTLIER | DISPUTED)
    if any_out:
        verdict = refit(work, segment)
    for _ in range(policy.MOST_ROUNDS):
        accused, worst = _worst_quote(work, segment)
        if worst < 0:
            break
        take_sides(work, segment, accused, worst)
        losers = losing_side(work, segment)
        if losers == NEITHER:
            disputed = segment.quotes[worst].gap
            break
        for owner, book in enumerate(segment.books):
            for quote in segment.quotes[book.first : book.end * (work.side[owner] == losers)]:
                quote.flags |= OUTLIER
        verdict = refit(work, segment)

    changed = False
    for book in segment.books:
        changed = _readmit(work, segment, book) or changed
    if disputed:
        changed = _dispute(work, segment, disputed) or changed
    return refit(work, segment) if changed else verdict


@inner
def _is_calm(work: Workspace, segment: Segment) -> bool:
    """Whether nobody is out, or one book is, as far as ever from three or more that agree."""
    out = 0
    for owner, book in enumerate(segment.books):
        far, flags = False, 0
        if work.unsettled[owner] or book.flags & DISPUTED:
            for quote in quotes_of(segment, book):
                if not quote.flags & (UNUSABLE | MISFIT):
                    flags |= quote.flags
                    if quote.gap > far_for(work, book) and book.sharpness > 0.0:
                        if not quote.flags & OUTLIER:
                            return False
                        far = True
        if flags & DISPUTED or (
            flags & OUTLIER and (not far or book.seen_ts == segment.match.clock)
        ):
            return False
        out += far
        book.was_out = far
    return out == 0 or (out == 1 and segment.fit.fitted_books >= 4)


@inline
def _worst_quote(work: Workspace, segment: Segment) -> tuple[int, int]:
    found, worst = (-1, -1), 0.0
    for owner, book in enumerate(segment.books):
        for index in range(book.first, book.end):
            gap = segment.quotes[index].gap
            if work.weight_of[index] > 0.0 and gap > max(worst, far_for(work, book)):
                found, worst = (owner, index), gap
    return found


@inner
def _dispute(work: Workspace, segment: Segment, gap: float) -> bool:
    """Blend a small disagreement, and leave out both sides of a gross one. True if gross.

    The softest book's lines carry the alert.
    """
    books, softest = segment.books, -1
    gross = gap > policy.GROSS * work.off_market_threshold
    for owner, book in enumerate(books):
        book.blamed, far = False, 0
        for index in range(book.first, book.end if work.side[owner] else book.first):
            quote = segment.quotes[index]
            if work.weight_of[index] > 0.0 and quote.gap > far_for(work, book):
                far += 1
                quote.flags |= DISPUTED | OUTLIER * gross
                book.flags |= DISPUTED
        if gross and _is_whole_book(far, book.results + book.goals):
            for quote in quotes_of(segment, book):
                quote.flags |= OUTLIER
        if far and (softest < 0 or book.sharpness <= 1.001 * books[softest].sharpness):
            softest = owner
    books[softest].blamed = True
    return gross


@inline
def _is_whole_book(far: int, lines: int) -> bool:
    return far >= policy.MANY_LINES and far >= policy.WRONG_BOOK * lines


@inner
def _readmit(work: Workspace, segment: Segment, book: Book) -> bool:
    """Let a losing book's agreeing lines back in, unless the book is wrong as a whole."""
    limit, lines, far = far_for(work, book), 0, 0
    for quote in quotes_of(segment, book):
        if quote.flags & OUTLIER and not quote.flags & (UNUSABLE | MISFIT):
            lines += 1
            far += quote.gap > limit
    book.was_out = far > 0
    if _is_whole_book(far, lines):
        return False
    for quote in quotes_of(segment, book):
        if quote.gap <= limit or quote.flags & (UNUSABLE | MISFIT):
            quote.flags &= ~OUTLIER
    return far < lines
