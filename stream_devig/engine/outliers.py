"""When bookmakers disagree, which of them to leave out of the fit.

Whenever the outcome could differ, everyone is let back in and the question is put again. So no
bookmaker is locked out, and when the market follows a leader, so does the price.
"""

import math
from typing import Final

from stream_devig.engine.coherence import HYSTERESIS
from stream_devig.engine.consensus import refit
from stream_devig.engine.faults import GROSS
from stream_devig.engine.quotes import is_on_result
from stream_devig.engine.state import CONTESTED, DISPUTED, LEFT_OUT, MISFIT, OUTLIER, UNUSABLE
from stream_devig.engine.workspace import grace
from stream_devig.jit import Record, Records, inline, inner
from stream_devig.pricing.payoffs import price_rows
from stream_devig.pricing.solver import Vector, place

_MOST_ROUNDS: Final = 6
_WHOLE_BOOK: Final = 0.3  # with this share of its lines out, a book's other lines are suspect too
_MUCH_SHARPER: Final = 2.0
_LOUDEST_VOTE: Final = 1.8  # so that no single bookmaker outvotes two
_MOVER_BONUS: Final = 1.4  # those who have not moved may only be slow
_WILD_JUMP: Final = 0.25
_LEADER_WAIT: Final = 4  # times the grace

_ABSTAINS, _FOR, _AGAINST = 0, 1, 2


@inner
def settle(
    work: Record,
    head: Record,
    books: Records,
    quotes: Records,
    solver: Record,
    rows: Records,
    spare: Records,
    start: Vector,
) -> int:
    """Fit the consensus without its outliers, and return the solver's verdict."""
    verdict = refit(work, head, books, quotes, solver, rows, start)
    if work.paper or _is_calm(work, head, books, quotes):
        return verdict

    any_out = False
    for index in range(head.quotes):
        any_out = any_out or quotes[index].flags & (OUTLIER | CONTESTED) != 0
        quotes[index].flags &= ~(OUTLIER | DISPUTED | CONTESTED)
    if any_out:
        verdict = refit(work, head, books, quotes, solver, rows, start)
    changed = False
    for _ in range(_MOST_ROUNDS):
        owner, worst = _worst_quote(work, head, books, quotes)
        if worst < 0:
            break
        model = (solver.home, solver.away, solver.rho)
        _take_sides(work, head, books, quotes, solver, rows, spare, owner, worst)
        solver.home, solver.away, solver.rho = model
        losers = _losing_side(work, head, books, quotes)
        if losers == _ABSTAINS:
            changed = _dispute(work, head, books, quotes, quotes[worst].gap)
            break
        for loser in range(head.books):
            if work.side[loser] == losers:
                for index in range(books[loser].first, books[loser].end):
                    quotes[index].flags |= OUTLIER
        verdict = refit(work, head, books, quotes, solver, rows, start)

    for owner in range(head.books):
        changed = _readmit(work, books[owner], quotes) or changed
    return refit(work, head, books, quotes, solver, rows, start) if changed else verdict


@inline
def _limit(work: Record, book: Record) -> float:
    return work.outlier_threshold * (HYSTERESIS if book.was_out else 1.0)  # type: ignore[no-any-return]


@inner
def _is_calm(work: Record, head: Record, books: Records, quotes: Records) -> bool:
    """Whether nobody is out, or one book is, as far as ever from three or more that agree."""
    out = 0
    for owner in range(head.books):
        book = books[owner]
        limit, far, flags = _limit(work, book), False, 0
        doubtful = work.unsettled[owner] or book.flags & (DISPUTED | CONTESTED)
        for index in range(book.first, book.end if doubtful else book.first):
            quote = quotes[index]
            if not quote.flags & (UNUSABLE | MISFIT):
                flags |= quote.flags
                if quote.gap > limit and book.sharpness > 0.0:
                    if not quote.flags & OUTLIER:
                        return False
                    far = True
        if flags & (DISPUTED | CONTESTED) or (
            flags & OUTLIER and (not far or book.seen_ts == head.clock)
        ):
            return False
        out += far
        book.was_out = far
    return out == 0 or bool(out == 1 and head.fitted_books >= 4)


@inline
def _worst_quote(work: Record, head: Record, books: Records, quotes: Records) -> tuple[int, int]:
    found, worst = (-1, -1), 0.0
    for owner in range(head.books):
        book = books[owner]
        for index in range(book.first, book.end):
            gap = quotes[index].gap
            if work.weight_of[index] > 0.0 and gap > max(worst, _limit(work, book)):
                found, worst = (owner, index), gap
    return found


@inner
def _take_sides(
    work: Record,
    head: Record,
    books: Records,
    quotes: Records,
    solver: Record,
    rows: Records,
    spare: Records,
    accused: int,
    worst: int,
) -> None:
    """Ask each book about the worst quote's line: by its own quote, or else by its own model."""
    quote, row = quotes[worst], rows[work.row_of[worst]]
    leg = 0
    for other in range(row.legs):
        if abs(quote.target[other] - quote.fair[other]) > abs(quote.target[leg] - quote.fair[leg]):
            leg = other
    spare[0].code = quote.code
    for owner in range(head.books):
        book = books[owner]
        opinion, informed = math.nan, False
        for index in range(book.first, book.end):
            if work.weight_of[index] > 0.0:
                informed = informed or is_on_result(quotes[index].code) == is_on_result(quote.code)
                if quotes[index].code == quote.code:
                    opinion = quotes[index].target[leg]
        if math.isnan(opinion) and informed and book.home:
            place(solver, book.home, book.away, book.rho)
            price_rows(solver, spare, 1)
            opinion = spare[0].fair[leg]
        work.side[owner] = _ABSTAINS
        if not math.isnan(opinion):
            nearer = abs(opinion - quote.target[leg]) < abs(opinion - quote.fair[leg])
            work.side[owner] = _FOR if nearer else _AGAINST
    work.side[accused] = _FOR


@inner
def _tally(
    work: Record, head: Record, books: Records, quotes: Records, side: int
) -> tuple[float, float, float, float, float, float, float, float, float]:
    feeds = votes = members = sharpest = jump = misfits = was_out = seen = moved = 0.0
    for owner in range(head.books):
        book = books[owner]
        if work.side[owner] != side:
            continue
        copies = 0
        for other in range(head.books):
            copies += work.side[other] == side and books[other].feed == book.feed
        vote = min(max(math.sqrt(book.sharpness), 1.0), _LOUDEST_VOTE) / copies
        moved_lately = book.moved_ts and head.clock - book.moved_ts < work.move_window
        votes += vote * (_MOVER_BONUS if moved_lately else 1.0)
        feeds, members = feeds + 1.0 / copies, members + 1.0
        sharpest, was_out = max(sharpest, book.sharpness), max(was_out, book.was_out)
        seen, moved = max(seen, book.seen_ts), max(moved, book.moved_ts)
        for index in range(book.first, book.end):
            quote = quotes[index]
            misfits = max(misfits, quote.flags & MISFIT != 0)
            if not quote.flags & LEFT_OUT and quote.gap > _limit(work, book):
                jump = max(jump, quote.jump)
    return feeds, votes, members, sharpest, jump, misfits, was_out, seen, moved


_FEEDS, _VOTES, _MEMBERS, _SHARPEST, _JUMP, _MISFITS, _WAS_OUT, _SEEN, _MOVED = range(9)


@inner
def _losing_side(work: Record, head: Record, books: Records, quotes: Records) -> int:
    """The first kind of evidence that tells the two sides apart decides. 0 if none does."""
    a, b = _tally(work, head, books, quotes, _FOR), _tally(work, head, books, quotes, _AGAINST)
    if not b[_FEEDS]:
        return _FOR
    alone = _lean(a[_FEEDS] < 1.5, b[_FEEDS] < 1.5)
    was_out = _lean(a[_WAS_OUT] > 0.0, b[_WAS_OUT] > 0.0)
    if max(a[_FEEDS], b[_FEEDS]) < 1.5:
        # Copies are one vote, but a price that they hold is not overturned by a single newcomer.
        single = _lean(a[_MEMBERS] < 1.5, b[_MEMBERS] < 1.5)
        alone = single if was_out in (single, _ABSTAINS) else _ABSTAINS
    softer = _lean(
        b[_SHARPEST] >= _MUCH_SHARPER * a[_SHARPEST], a[_SHARPEST] >= _MUCH_SHARPER * b[_SHARPEST]
    )
    if alone:
        # A much sharper book that has kept to its move, with no word from the others since, leads.
        lone, rest = (a, b) if alone == _FOR else (b, a)
        leads = (
            softer == _FOR + _AGAINST - alone
            and rest[_SEEN] < lone[_MOVED] <= lone[_SEEN] - _LEADER_WAIT * grace(work, head)
            and lone[_JUMP] < _WILD_JUMP
            and not lone[_MISFITS]
        )
        return softer if leads else alone
    jumped = _lean(a[_JUMP] > work.outlier_threshold, b[_JUMP] > work.outlier_threshold)
    if a[_FEEDS] >= 1.5:
        outvoted = _lean(b[_VOTES] > 1.1 * a[_VOTES], a[_VOTES] > 1.1 * b[_VOTES])
        return outvoted or was_out or softer
    return (
        _lean(a[_MISFITS] > 0.0, b[_MISFITS] > 0.0)
        or _lean(a[_JUMP] > _WILD_JUMP, b[_JUMP] > _WILD_JUMP)
        or softer
        or _lean(a[_MEMBERS] < b[_MEMBERS], b[_MEMBERS] < a[_MEMBERS])
        or was_out
        or jumped
    )


@inline
def _lean(against_for: bool, against_against: bool) -> int:
    """The side that some evidence tells against, if it is one side only."""
    return _ABSTAINS if against_for == against_against else _FOR if against_for else _AGAINST


@inner
def _dispute(work: Record, head: Record, books: Records, quotes: Records, gap: float) -> bool:
    """Blend a small disagreement, and leave out both sides of a gross one. True if gross.

    The softest book's lines carry the alert.
    """
    gross, softest = gap > GROSS * work.off_market_threshold, -1
    for owner in range(head.books):
        book, far = books[owner], 0
        for index in range(book.first, book.end if work.side[owner] else book.first):
            if work.weight_of[index] > 0.0 and quotes[index].gap > _limit(work, book):
                far += 1
                quotes[index].flags |= CONTESTED if gross else 0
        if gross and _is_whole_book(far, book.results + book.goals):
            for index in range(book.first, book.end):
                quotes[index].flags |= CONTESTED
        if far and (softest < 0 or book.sharpness <= 1.001 * books[softest].sharpness):
            softest = owner
    book = books[softest]
    book.flags |= DISPUTED
    for index in range(book.first, book.end):
        if work.weight_of[index] > 0.0 and quotes[index].gap > work.off_market_threshold * (
            HYSTERESIS if quotes[index].alert else 1.0
        ):
            quotes[index].flags |= DISPUTED
    return bool(gross)


@inline
def _is_whole_book(far: int, lines: int) -> bool:
    return far > 2 and far >= _WHOLE_BOOK * lines


@inner
def _readmit(work: Record, book: Record, quotes: Records) -> bool:
    """Let a losing book's agreeing lines back in, unless the book is wrong as a whole."""
    limit, lines, far = _limit(work, book), 0, 0
    for index in range(book.first, book.end):
        quote = quotes[index]
        if quote.flags & OUTLIER and not quote.flags & (UNUSABLE | MISFIT):
            lines += 1
            far += quote.gap > limit
    book.was_out = far > 0
    if _is_whole_book(far, lines):
        return False
    for index in range(book.first, book.end):
        if quotes[index].gap <= limit or quotes[index].flags & (UNUSABLE | MISFIT):
            quotes[index].flags &= ~OUTLIER
    return far < lines
