"""After a change to a match's quotes: refit, say what the fit is worth, and judge."""

from typing import Final

import numpy as np

from stream_devig.engine.coherence import check_book
from stream_devig.engine.faults import CONFIRMED, judge
from stream_devig.engine.gaps import NOISE
from stream_devig.engine.goals import await_score
from stream_devig.engine.moves import watch_price
from stream_devig.engine.outliers import settle
from stream_devig.engine.quotes import (
    expire,
)
from stream_devig.engine.reports import RESIDUAL_BUCKETS
from stream_devig.engine.state import (
    AT_ODDS,
    CONTESTED,
    MISFIT,
    NO_QUOTES,
    OUTLIER,
    PRICED,
    SUSPECT,
    THIN_PRICED,
    UNMODELLED,
    UNUSABLE,
)
from stream_devig.engine.weights import find_copies, weigh_book
from stream_devig.jit import (
    Record,
    Records,
    inline,
    inner,
)
from stream_devig.pricing.family import DISCARD_RMSE, refine
from stream_devig.pricing.solver import DETERMINED, FAILED, NO_VECTOR, THIN

STATUS: Final = 7
FAULT_NEWS, MOVE_NEWS = 8, 16
NEEDS_RESCUE: Final = -1

_BUCKETS: Final = np.array(RESIDUAL_BUCKETS)
_MOST_GOALS: Final = 15.0  # only a wrong price, such as a draw at 33 for 3.3, needs more
_WORST_RMSE: Final = 0.05
_VAGUE: Final = 75.0  # the rounding of odds alone, 0.4 points, would move a rate by 0.3


@inline
def reprice(
    work: Record,
    head: Record,
    books: Records,
    quotes: Records,
    solver: Record,
    rows: Records,
    spare: Records,
    start: tuple[float, float, float],
    may_raise: bool,
    rescued: bool,
) -> int:
    """Returns the match's status, with any news above it, or NEEDS_RESCUE."""
    goal_coming = head.in_play and await_score(work, head, books, quotes)
    before = (head.home, head.away, head.rho) if head.status <= THIN_PRICED else NO_VECTOR
    for owner in range(head.books):
        expire(work, head, books[owner], quotes)
    status = NO_QUOTES
    for attempt in range(2):
        for owner in range(head.books):
            book = books[owner]
            if book.changed:
                book.changed = False
                weigh_book(book, quotes)
                find_copies(head, books, quotes, owner)
                check_book(work, head, book, quotes, solver, spare)
        verdict = settle(work, head, books, quotes, solver, rows, spare, start)
        if verdict == FAILED and not rescued:
            return NEEDS_RESCUE
        status = head.status = _conclude(work, head, books, quotes, solver, rows, verdict)
        if attempt or not _blamed_wrong_line(work, head, books, quotes):
            work.failures += verdict == FAILED
            break

    work.fits += 1
    if status <= THIN_PRICED:
        bucket = 0
        while bucket < len(_BUCKETS) and head.rmse > _BUCKETS[bucket]:
            bucket += 1
        work.residual_counts[bucket] += 1
        work.residual_sum += head.rmse
    if head.suspended or goal_coming:
        status = head.status = NO_QUOTES
    faults = judge(work, head, books, quotes, may_raise)
    moved = watch_price(work, head, solver, spare, before, status <= THIN_PRICED)
    return status | (FAULT_NEWS if faults else 0) | (MOVE_NEWS if moved else 0)


@inner
def _conclude(
    work: Record,
    head: Record,
    books: Records,
    quotes: Records,
    solver: Record,
    rows: Records,
    verdict: int,
) -> int:
    """The status that the fit deserves. A model that is fit to publish goes into the head."""
    flags, vouched, doubted = 0, False, False
    for owner in range(head.books):
        book = books[owner]
        vouched, doubted = vouched or (book.home and not book.unsure), doubted or book.unsure
        for index in range(book.first, book.end if book.flags & AT_ODDS else book.first):
            flags |= 0 if quotes[index].flags & UNUSABLE else quotes[index].flags
    if verdict == FAILED:
        return SUSPECT
    spread = max(
        solver.home_spread / max(1.0, solver.home), solver.away_spread / max(1.0, solver.away)
    )
    if verdict < THIN or spread > _VAGUE:
        if flags & (MISFIT | CONTESTED) or (flags & OUTLIER and not head.fitted_quotes):
            return SUSPECT
        return UNMODELLED if head.fitted_quotes else NO_QUOTES
    if max(solver.home, solver.away) > _MOST_GOALS:
        return SUSPECT
    if head.rmse > (DISCARD_RMSE if work.paper else _WORST_RMSE):
        return SUSPECT
    if doubted and not vouched and not work.paper:
        return SUSPECT
    refine(solver, rows, work.rows, verdict == DETERMINED)
    head.home, head.away, head.rho = solver.home, solver.away, solver.rho
    head.model_ts, head.usual_rmse = head.clock, 2.0 * solver.rmse
    # A bookmaker errs once for each family of lines, however many lines it derives from that.
    noise = max(NOISE, head.rmse) * (work.scale / solver.mean_weight) ** 0.5
    head.home_se, head.away_se = noise * solver.home_spread, noise * solver.away_spread
    return PRICED if verdict == DETERMINED else THIN_PRICED


@inner
def _blamed_wrong_line(work: Record, head: Record, books: Records, quotes: Records) -> bool:
    """Whether the others confirm a line that its own book blamed, and refute one it did not."""
    found = False
    for owner in range(head.books):
        book = books[owner]
        confirmed, refuted = False, False
        for index in range(book.first, book.end if book.was_out else book.first):
            quote = quotes[index]
            if not quote.flags & UNUSABLE:
                blamed = quote.flags & MISFIT != 0
                confirmed = confirmed or (blamed and 0.0 <= quote.gap < 2.0 * CONFIRMED)
                refuted = refuted or (not blamed and quote.gap > work.outlier_threshold)
        book.changed = confirmed and refuted
        found = found or book.changed
    return found
