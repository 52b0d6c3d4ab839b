"""Each quote's distance from the other bookmakers, so that none is judged against itself."""

import math
from typing import Final

from stream_devig.engine.state import (
    AGREED,
    MISFIT,
    REMAINDER,
    SILENT,
    UNJUDGED,
)
from stream_devig.jit import Record, Records, each, inline
from stream_devig.pricing.offers import EXCHANGE, INCOMPLETE, NO_PRICE, TRADED
from stream_devig.pricing.payoffs import selections_per_leg
from stream_devig.pricing.solver import (
    NO_MATRIX,
    NO_VECTOR,
    Symmetric,
    Vector,
    add_leg,
    dot,
    invert,
    slope_of,
    times,
)

NOISE: Final = 0.01
"""The error in one sound bookmaker's probability."""
CLOSE: Final = 0.5
"""Nearer than this share of the outlier threshold, a quote agrees with the others."""
_RHO_SPREAD: Final = 0.08
_WELL_KNOWN: Final = 0.02  # doubt about the others' price beyond this counts in a quote's favour
_UNKNOWN: Final = 0.1


@inline
def measure_books(
    work: Record,
    head: Record,
    books: Records,
    quotes: Records,
    solver: Record,
    rows: Records,
    modelled: bool,
) -> None:
    """Set the gaps of each unsettled book, from a fit of the other books alone."""
    h, g = NO_MATRIX, NO_VECTOR
    for index in range(work.rows if modelled else 0):
        h, g = _add_line(h, g, rows[index], rows[index].target, rows[index].weight)
    for owner in range(head.books):
        if not work.unsettled[owner]:
            continue
        book = books[owner]
        others_h, others_g = h, g
        others_weight, others = work.weight[0] + work.weight[1], int(head.fitted_quotes)
        for index in each(book.first, book.end):
            weight = work.weight_of[index]
            if weight > 0.0:
                others_weight, others = others_weight - weight, others - 1
                row, target = rows[work.row_of[index]], quotes[index].target
                others_h, others_g = _add_line(others_h, others_g, row, target, -weight)
        covariance, shift = NO_MATRIX, NO_VECTOR
        if others and modelled:
            covariance, shift = _without(solver, others_h, others_g, others_weight / others)
        for index in each(book.first, book.end):
            quote = quotes[index]
            if others and not quote.flags & (SILENT | REMAINDER | NO_PRICE):
                row = rows[work.row_of[index]]
                _measure(work, quote, row, work.weight_of[index], covariance, shift)
            else:
                _leave_unjudged(quote)


@inline
def _leave_unjudged(quote: Record) -> None:
    # New odds come with a gap of 0, which ends their alert though nobody can judge them.
    if quote.gap != 0.0 or not quote.alert:
        quote.gap = UNJUDGED


@inline
def _add_line(
    h: Symmetric, g: Vector, row: Record, target: Record, weight: float
) -> tuple[Symmetric, Vector]:
    weight *= selections_per_leg(row.code)
    for leg in range(row.legs):
        h, g = add_leg(h, g, slope_of(row, leg), weight, target[leg] - row.fair[leg])
    return h, g


@inline
def _without(solver: Record, h: Symmetric, g: Vector, unit: float) -> tuple[Symmetric, Vector]:
    """The other books' own fit, as one Gauss-Newton step from the joint one, and its covariance.

    Weak priors keep it defined when they do not determine the model; the covariance then says so.
    """
    rates, rho = 1e-5 * unit, unit * (NOISE / _RHO_SPREAD) ** 2
    c = invert((h[0] + rates, h[1], h[2], h[3] + rates, h[4], h[5] + rho))
    shift = times(c, (g[0], g[1], g[2] + rho * (solver.rho_prior - solver.rho)))
    unit *= NOISE**2
    return (c[0] * unit, c[1] * unit, c[2] * unit, c[3] * unit, c[4] * unit, c[5] * unit), shift


@inline
def _measure(
    work: Record, quote: Record, row: Record, weight: float, covariance: Symmetric, shift: Vector
) -> None:
    """Set the quote's gap from the others' model or, if nearer, from their quotes of its line."""
    close = CLOSE * work.outlier_threshold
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
        if doubt > _WELL_KNOWN:
            gap -= 2.5 * (doubt - _WELL_KNOWN)
            gap = gap if gap > work.outlier_threshold and doubt < _UNKNOWN else math.inf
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
        quote.stake = row.stake if covariance[0] > 0.0 else math.nan


@inline
def _gap(quote: Record, row: Record, fair: Vector) -> float:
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
