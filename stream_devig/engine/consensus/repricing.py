"""After a change to a segment's quotes: refit, and say what the fit is worth."""

from typing import Final

import numpy as np

from stream_devig import policy
from stream_devig.engine.consensus.coherence import check_book
from stream_devig.engine.consensus.outliers import settle
from stream_devig.engine.consensus.weights import find_copies, weigh_book
from stream_devig.engine.flow import remember, set_prior
from stream_devig.engine.long_shots import is_near_certain
from stream_devig.engine.reports import RESIDUAL_BUCKETS
from stream_devig.engine.state import (
    AT_ODDS,
    DISPUTED,
    MISFIT,
    NO_QUOTES,
    OUTLIER,
    PRICED,
    SUSPECT,
    THIN_PRICED,
    UNMODELLED,
    UNUSABLE,
    Segment,
    put,
    quotes_of,
)
from stream_devig.engine.workspace import Workspace
from stream_devig.jit import inline, inner
from stream_devig.pricing.family import refine
from stream_devig.pricing.markets import is_sided, is_total
from stream_devig.pricing.solver import DETERMINED, FAILED, THIN, position

_BUCKETS: Final = np.array(RESIDUAL_BUCKETS)


@inner
def reprice(work: Workspace, segment: Segment) -> None:
    """Set the segment's status and, if that is fit to publish, its model."""
    fit = segment.fit
    put(work.start, set_prior(work, segment))
    for attempt in range(2):
        for owner, book in enumerate(segment.books):
            if book.changed:
                book.changed = False
                weigh_book(segment, owner)
                find_copies(segment, owner)
                check_book(work, segment, book)
        verdict = settle(work, segment)
        fit.status = _conclude(work, segment, verdict)
        if attempt or not _blamed_wrong_line(work, segment):
            work.failures += verdict == FAILED
            break
        put(work.start, set_prior(work, segment))

    work.fits += 1
    if fit.status <= THIN_PRICED:
        bucket = 0
        while bucket < len(_BUCKETS) and fit.rmse > _BUCKETS[bucket]:
            bucket += 1
        work.residual_counts[bucket] += 1
        work.residual_sum += fit.rmse


@inline
def _conclude(work: Workspace, segment: Segment, verdict: int) -> int:
    solver, fit = work.solver, segment.fit
    flags, vouched, doubted = 0, False, False
    for book in segment.books:
        vouched = vouched or (book.model.home > 0.0 and not book.unsure)
        doubted = doubted or book.unsure
        if book.flags & AT_ODDS:
            for quote in quotes_of(segment, book):
                flags |= 0 if quote.flags & UNUSABLE else quote.flags
    if verdict == FAILED:
        return SUSPECT
    spread = max(
        solver.home_spread / max(1.0, solver.home), solver.away_spread / max(1.0, solver.away)
    )
    if verdict < THIN or (spread > policy.VAGUE and not solver.pull[0]):
        if flags & MISFIT or (flags & OUTLIER and (flags & DISPUTED or not fit.fitted_quotes)):
            return SUSPECT
        return UNMODELLED if fit.fitted_quotes else NO_QUOTES
    # Lines on the result alone fit some model at some score, so these are for another score.
    if solver.pull[0] and not work.weight[1] and fit.rmse > policy.WORST_RMSE:
        fit.doubts_score = True
        return NO_QUOTES
    if max(solver.home, solver.away) > policy.MOST_GOALS:
        return SUSPECT
    if fit.rmse > (policy.PAPER_DISCARD_RMSE if work.paper else policy.WORST_RMSE):
        return SUSPECT
    if doubted and not vouched and not work.paper:
        return SUSPECT
    refine(solver, work.rows[: work.row_count], verdict == DETERMINED or solver.pull[0] > 0.0)
    remember(work, segment, position(solver), _shown(work))
    # A bookmaker errs once for each family of lines, however many lines it derives from that.
    noise = max(policy.NOISE, fit.rmse) * (work.scale / solver.mean_weight) ** 0.5
    fit.home_se, fit.away_se = noise * solver.home_spread, noise * solver.away_spread
    return PRICED if verdict == DETERMINED else THIN_PRICED


@inline
def _shown(work: Workspace) -> tuple[bool, bool]:
    """Whether the quotes, rather than the prior, have set the total and the supremacy."""
    total = supremacy = not work.solver.pull[0]
    for row in work.rows[: work.row_count if work.solver.pull[0] else 0]:
        if row.weight > 0.0 and not is_near_certain(row.code, row.target):
            total, supremacy = total or is_total(row.code), supremacy or is_sided(row.code)
    return total, supremacy


@inline
def _blamed_wrong_line(work: Workspace, segment: Segment) -> bool:
    """Whether the others confirm a line that its own book blamed, and refute one it did not."""
    found = False
    for book in segment.books:
        confirmed, refuted = False, False
        for quote in segment.quotes[book.first : book.end * book.was_out]:
            if not quote.flags & UNUSABLE:
                blamed = quote.flags & MISFIT != 0
                confirmed = confirmed or (blamed and 0.0 <= quote.gap < 2.0 * policy.CONFIRMED)
                refuted = refuted or (not blamed and quote.gap > work.outlier_threshold)
        book.changed = confirmed and refuted
        found = found or book.changed
    return found
