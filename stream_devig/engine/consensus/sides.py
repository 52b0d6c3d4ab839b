"""When bookmakers split over a line, the side that is likelier to be wrong loses.

A feed's trust is minus the log of its chance of being wrong. Independent feeds must all be wrong
together, so a side's trust is the sum of its feeds'.
"""

import math

from stream_devig import policy
from stream_devig.engine.consensus.gaps import has_vote
from stream_devig.engine.state import LEFT_OUT, MISFIT, Book, Segment, get, quotes_of
from stream_devig.engine.workspace import Workspace, grace
from stream_devig.jit import inline, inner
from stream_devig.pricing.payoffs import price_rows
from stream_devig.pricing.solver import place, position

NEITHER, WITH_LINE, AGAINST_LINE = range(3)


@inline
def far_for(work: Workspace, book: Book) -> float:
    """The gap beyond which this book's line is an outlier."""
    return work.outlier_threshold * (policy.HYSTERESIS if book.was_out else 1.0)


@inner
def take_sides(work: Workspace, segment: Segment, accused: int, worst: int) -> None:
    """Ask each book about the worst quote's line: by its own quote, or else by its own model."""
    quote, solver, rows, leg = segment.quotes[worst], work.solver, work.spare[:1], 0
    for other in range(work.rows[work.row_of[worst]].legs):
        if abs(quote.target[other] - quote.fair[other]) > abs(quote.target[leg] - quote.fair[leg]):
            leg = other
    model, rows[0].code = position(solver), quote.code
    for owner, book in enumerate(segment.books):
        work.side[owner] = NEITHER
        if not has_vote(work, owner, quote.code):
            continue
        # One with no model of its own is still part of the fit that the line is far from.
        opinion = float(quote.fair[leg])
        if book.model.home:
            place(solver, get(book.model))
            price_rows(solver, rows)
            opinion = rows[0].fair[leg]
        for index in range(book.first, book.end):
            if work.weight_of[index] > 0.0 and segment.quotes[index].code == quote.code:
                opinion = segment.quotes[index].target[leg]
        nearer = abs(opinion - quote.target[leg]) < abs(opinion - quote.fair[leg])
        work.side[owner] = WITH_LINE if nearer else AGAINST_LINE
    work.side[accused] = WITH_LINE
    solver.home, solver.away, solver.rho = model


@inner
def losing_side(work: Workspace, segment: Segment) -> int:
    """NEITHER if one is about as likely to be wrong as the other."""
    with_line, against = _trust(work, segment, WITH_LINE), _trust(work, segment, AGAINST_LINE)
    if not against:
        return WITH_LINE
    if abs(with_line - against) < policy.TRUST_TIE:
        return NEITHER
    return WITH_LINE if with_line < against else AGAINST_LINE


@inner
def _trust(work: Workspace, segment: Segment, side: int) -> float:
    leads = _leads_since(work, segment, side) > 0
    led_since, total = _leads_since(work, segment, WITH_LINE + AGAINST_LINE - side), 0.0
    was_out = False
    for owner, book in enumerate(segment.books):
        was_out = was_out or (book.was_out and work.side[owner] == side)
    for owner, book in enumerate(segment.books):
        if work.side[owner] != side:
            continue
        copies = _copies_on_side(work, segment, owner)
        trust = policy.TRUST + min(max(math.log(book.sharpness), -1.0), policy.MOST_FOR_SHARPNESS)
        trust += policy.TRUST_COPIED * (copies > 1) - policy.DOUBT_MISFIT * (
            book.flags & MISFIT != 0
        )
        if not leads:
            jump = min(_jump(work, segment, book) / policy.WILD_JUMP, 1.0)
            trust -= policy.DOUBT_JUMP * jump + policy.DOUBT_WAS_OUT * (
                was_out if copies > 1 else book.was_out
            )
        if led_since and not _has_moved(work, segment, book):
            silent = book.seen_ts < led_since <= segment.match.clock - _leader_wait(work, segment)
            trust *= 0.0 if silent else policy.TRUST_SLOW
        total += max(trust, 1e-3) / copies
    return total


@inner
def _leads_since(work: Workspace, segment: Segment, side: int) -> int:
    """When the side made a move that is likelier news than a slip, or 0.

    It takes several feeds, or a much sharper book that has kept to it with no word from the rest.
    """
    movers, since, sharpest, rival, rival_ts = 0.0, 0, 0.0, 0.0, 0
    for owner, book in enumerate(segment.books):
        if work.side[owner] == side:
            if book.flags & MISFIT or _jump(work, segment, book) >= policy.WILD_JUMP:
                continue
            movers += _has_moved(work, segment, book) / _copies_on_side(work, segment, owner)
            since = max(since, book.moved_ts)
            if book.moved_ts <= book.seen_ts - _leader_wait(work, segment):
                sharpest = max(sharpest, book.sharpness)
        elif work.side[owner] != NEITHER:
            rival, rival_ts = max(rival, book.sharpness), max(rival_ts, book.seen_ts)
    alone = sharpest >= policy.MUCH_SHARPER * rival and rival_ts < since
    return since if movers > policy.SEVERAL - 0.5 or alone else 0


@inline
def _leader_wait(work: Workspace, segment: Segment) -> int:
    return policy.LEADER_WAIT * grace(work, segment.match)


@inline
def _has_moved(work: Workspace, segment: Segment, book: Book) -> bool:
    return book.moved_ts > 0 and segment.match.clock - book.moved_ts < work.move_window


@inline
def _copies_on_side(work: Workspace, segment: Segment, owner: int) -> int:
    book, copies = segment.books[owner], 0
    if book.copies == 1:
        return 1
    for index, other in enumerate(segment.books):
        copies += int(other.feed == book.feed and work.side[index] == work.side[owner])
    return copies


@inline
def _jump(work: Workspace, segment: Segment, book: Book) -> float:
    """The largest last change among the book's far lines."""
    jump = 0.0
    for quote in quotes_of(segment, book):
        if not quote.flags & LEFT_OUT and quote.gap > far_for(work, book):
            jump = max(jump, quote.jump)
    return jump
