"""Each quote's distance from the other bookmakers, so that none is judged against itself."""

import math

from stream_devig import policy
from stream_devig.engine.state import AGREED, MISFIT, SILENT, UNJUDGED, Quote, Segment
from stream_devig.engine.workspace import Workspace
from stream_devig.jit import each, inline
from stream_devig.pricing.algebra import (
    NO_MATRIX,
    NO_VECTOR,
    Symmetric,
    Vector,
    add_leg,
    dot,
    invert,
    times,
)
from stream_devig.pricing.markets import is_on_result, is_total
from stream_devig.pricing.offers import EXCHANGE, INCOMPLETE, NO_PRICE, TRADED
from stream_devig.pricing.payoffs import Row, selections_per_leg, slope_of
from stream_devig.pricing.solver import Solver
from stream_devig.records import Table

_Equations = tuple[Symmetric, Vector]


@inline
def has_vote(work: Workspace, owner: int, code: int) -> bool:
    """Whether a book's lines in the fit give it a say on this one. A 1X2 has none on totals."""
    if is_total(code):
        return work.has_totals[owner]
    return work.book_weight[owner, int(not is_on_result(code))] > 0.0


@inline
def measure_books(work: Workspace, segment: Segment, modelled: bool) -> None:
    """Set the gaps of each unsettled book, from a fit of the other books alone."""
    joint, with_totals, with_goals = (NO_MATRIX, NO_VECTOR), 0, 0
    for row in work.rows[: work.row_count if modelled else 0]:
        joint = _add_line(joint, row, row.target, row.weight)
    for owner in range(len(segment.books)):
        with_totals += int(work.has_totals[owner])
        with_goals += int(work.book_weight[owner, 1] > 0.0)
    for owner, book in enumerate(segment.books):
        if not work.unsettled[owner]:
            continue
        rest, rest_weight, others = (
            joint,
            work.weight[0] + work.weight[1],
            segment.fit.fitted_quotes + 0,
        )
        for index in each(book.first, book.end):
            weight = work.weight_of[index]
            if weight > 0.0:
                rest_weight, others = rest_weight - weight, others - 1
                row = work.rows[work.row_of[index]]
                rest = _add_line(rest, row, segment.quotes[index].target, -weight)
        view = NO_MATRIX, NO_VECTOR
        if others and modelled:
            view = _without(work.solver, rest, rest_weight / others)
        for index in each(book.first, book.end):
            quote = segment.quotes[index]
            if not others or quote.flags & (SILENT | NO_PRICE):
                _leave_unjudged(quote)
                continue
            voters = with_totals if is_total(quote.code) else with_goals
            informed = is_on_result(quote.code) or voters > int(has_vote(work, owner, quote.code))
            row, weight = work.rows[work.row_of[index]], work.weight_of[index]
            _measure(work, quote, row, weight, view if informed else (NO_MATRIX, NO_VECTOR))


@inline
def _leave_unjudged(quote: Quote) -> None:
    # New odds come with a gap of 0, which ends their alert though nobody can judge them.
    if quote.gap != 0.0 or not quote.case.alert:
        quote.gap = UNJUDGED


@inline
def _add_line(equations: _Equations, row: Row, target: Table[float], weight: float) -> _Equations:
    h, g = equations
    weight *= selections_per_leg(row.code)
    for leg in range(row.legs):
        h, g = add_leg(h, g, slope_of(row, leg), weight, target[leg] - row.fair[leg])
    return h, g


@inline
def _without(solver: Solver, equations: _Equations, unit: float) -> _Equations:
    """The other books' own fit, as its covariance and one Gauss-Newton step from the joint fit.

    Weak priors keep it defined when they do not determine the model; the covariance then says so.
    """
    h, g = equations
    rates, rho = 1e-5 * unit, unit * (policy.NOISE / policy.RHO_SPREAD) ** 2
    c = invert((h[0] + rates, h[1], h[2], h[3] + rates, h[4], h[5] + rho))
    shift = times(c, (g[0], g[1], g[2] + rho * (solver.prior.rho - solver.rho)))
    unit *= policy.NOISE**2
    return (c[0] * unit, c[1] * unit, c[2] * unit, c[3] * unit, c[4] * unit, c[5] * unit), shift


@inline
def _measure(work: Workspace, quote: Quote, row: Row, weight: float, view: _Equations) -> None:
    """Set the quote's gap from the others' model or, if nearer, from their quotes of its line."""
    covariance, shift = view
    close = policy.CLOSE * work.outlier_threshold
    gap, fair = math.inf, NO_VECTOR
    if covariance[0] > 0.0:
        first = row.fair[0] + dot(slope_of(row, 0), shift)
        fair = (first, 1.0 - first, 0.0)
        if row.legs == 3:
            second = row.fair[1] + dot(slope_of(row, 1), shift)
            fair = (first, second, row.fair[2] + dot(slope_of(row, 2), shift))
        gap = _gap(quote, row, fair)
        if gap < close and quote.flags & AGREED:
            quote.gap = gap
            return
        doubt = 0.0
        for leg in range(row.legs):
            slope = slope_of(row, leg)
            doubt = max(doubt, math.sqrt(max(dot(slope, times(covariance, slope)), 0.0)))
        if doubt > policy.WELL_KNOWN:
            gap -= policy.BENEFIT_OF_DOUBT * (doubt - policy.WELL_KNOWN)
            gap = gap if gap > work.outlier_threshold and doubt < policy.UNKNOWN else math.inf
    rest = row.weight - weight
    if rest > 1e-9 * row.weight:
        mean = (
            (row.weight * row.target[0] - weight * quote.target[0]) / rest,
            (row.weight * row.target[1] - weight * quote.target[1]) / rest,
            (row.weight * row.target[2] - weight * quote.target[2]) / rest,
        )
        direct = _gap(quote, row, mean)
        if gap == math.inf or direct < close:
            gap, fair = direct, mean
    if gap == math.inf:
        _leave_unjudged(quote)
        return
    quote.gap = gap
    if gap < close:
        quote.flags |= AGREED
    elif not quote.flags & MISFIT or quote.flags & AGREED:
        quote.fair[0], quote.fair[1], quote.fair[2] = fair


@inline
def _gap(quote: Quote, row: Row, fair: Vector) -> float:
    target = quote.target
    if quote.flags & INCOMPLETE:
        # Its margin is unknown, so only a price that is too generous proves anything.
        gap = fair[0] - target[0] if target[0] else 0.0
        gap = max(gap, fair[1] - target[1] if target[1] else 0.0)
        return max(gap, fair[2] - target[2] if target[2] else 0.0, 0.0)
    gap = abs(target[0] - fair[0])
    if row.legs == 3:
        gap = max(gap, abs(target[1] - fair[1]), abs(target[2] - fair[2]))
    if quote.flags & (EXCHANGE | TRADED):
        gap = max(gap - 0.5 * quote.margin, 0.0)
    return gap
