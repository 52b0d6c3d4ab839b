"""One weighted fit across all bookmakers."""

import math
from typing import Final

import numpy as np

from stream_devig.engine.gaps import CLOSE, measure_books
from stream_devig.engine.state import (
    AGREED,
    LEFT_OUT,
    SILENT,
    UNJUDGED,
    UNUSABLE,
)
from stream_devig.engine.workspace import life
from stream_devig.jit import Record, Records, each, inner
from stream_devig.pricing.family import is_half_line
from stream_devig.pricing.markets import BTTS, encode, is_sided
from stream_devig.pricing.payoffs import count_legs
from stream_devig.pricing.solver import (
    THIN,
    UNDETERMINED,
    Vector,
    solve,
)

_HALVINGS: Final = 6.0  # a quote's weight is halved after a sixth of its life
_FAR: Final = 0.65  # nearer than this share of a threshold, no fault begins or lasts
_BTTS: Final = encode(BTTS, 0)  # lower codes are on the result, and this and higher on goals
# A last step this small is taken without pricing again, which leaves an error of about 1e-6.
_TOLERANCE: Final = 1e-4


@inner
def pool(work: Record, head: Record, books: Records, quotes: Records, rows: Records) -> None:
    """Make a row for each quoted line, with the weighted mean of the quotes that are in the fit."""
    slot, row_of, weight_of = work.slot, work.row_of, work.weight_of
    for index in range(work.rows):
        slot[rows[index].code] = 0
    # Each book has one share a family. Scaling a family by its usual number of lines then makes
    # a lone book's lines count equally.
    results, goals, with_results, with_goals = 0, 0, 0, 0
    for owner in range(head.books):
        book = books[owner]
        results, with_results = results + book.results, with_results + (book.results > 0)
        goals, with_goals = goals + book.goals, with_goals + (book.goals > 0)
    result_scale, goal_scale = results / max(with_results, 1), goals / max(with_goals, 1)
    work.scale = (results + goals) / max(with_results + with_goals, 1)

    count, clock, paper = 0, head.clock, work.paper
    work.weight[0] = work.weight[1] = 0.0
    for owner in range(head.books):
        book = books[owner]
        copies, standing_ts = book.copies, book.standing_ts
        ageing = copies * _HALVINGS / life(work, head, book)
        # The model fits BTTS worst, and more bookmakers do not mend that. So BTTS never stands in
        # for the totals that a book lacks, and gives way when there are several books.
        btts_scale = min(goal_scale, float(book.goals)) / min(max(with_goals, 1), 3)
        on_result, on_goals = 0.0, 0.0
        for index in each(book.first, book.end):
            quote = quotes[index]
            flags, code = quote.flags, np.uint32(quote.code)
            weight_of[index] = 0.0
            if flags & SILENT:
                continue
            if not slot[code]:
                row = rows[count]
                row.code, row.legs, row.weight = code, count_legs(quote.code), 0.0
                row.target[0] = row.target[1] = row.target[2] = 0.0
                count += 1
                slot[code] = count
            row_of[index] = slot[code] - 1
            if paper:
                used = not flags & UNUSABLE and quote.share > 0 and is_half_line(quote.code)
                weight = 1.0 if used else 0.0
            elif flags & LEFT_OUT:
                continue
            else:
                scale = (
                    result_scale if code < _BTTS else btts_scale if code == _BTTS else goal_scale
                )
                age = clock - max(quote.ts, standing_ts)
                weight = quote.share * scale / (copies + age * ageing)
            row = rows[row_of[index]]
            weight_of[index] = weight
            on_result += weight if code < _BTTS else 0.0
            on_goals += 0.0 if code < _BTTS else weight
            row.weight += weight
            row.target[0] += weight * quote.target[0]
            row.target[1] += weight * quote.target[1]
            row.target[2] += weight * quote.target[2]
        work.book_weight[owner, 0], work.book_weight[owner, 1] = on_result, on_goals
        work.weight[0] += on_result
        work.weight[1] += on_goals
    work.rows, work.sided = count, False
    for index in range(count):
        row = rows[index]
        if row.weight > 0.0:
            work.sided = work.sided or is_sided(row.code)
            for leg in range(3):
                row.target[leg] /= row.weight


@inner
def refit(
    work: Record,
    head: Record,
    books: Records,
    quotes: Records,
    solver: Record,
    rows: Records,
    start: Vector,
) -> int:
    """Fit the quotes that are not left out, set every quote's gap, and return the verdict."""
    pool(work, head, books, quotes, rows)
    verdict = UNDETERMINED
    if work.sided and not head.blind:
        solver.home, solver.away, solver.rho = start
        solver.tolerance = _TOLERANCE
        verdict = solve(solver, rows, work.rows, max(0.03, head.usual_rmse))
    modelled = verdict >= THIN

    # Without a book the fit moves away from it, by no more than its share of the weight allows.
    # Most books are near enough for that bound to settle the matter.
    row_of, weight_of = work.row_of, work.weight_of
    close, far = (
        CLOSE * work.outlier_threshold,
        _FAR * min(work.outlier_threshold, work.off_market_threshold),
    )
    fitted, fitted_books, squares, selections, any_unsettled = 0, 0, 0.0, 0.0, False
    for owner in range(head.books):
        book = books[owner]
        share = max(
            work.book_weight[owner, 0] / (work.weight[0] + 1e-300),
            work.book_weight[owner, 1] / (work.weight[1] + 1e-300),
        )
        stretch = 1.0 / (1.0 - min(share, 0.999))
        before, flags, unsettled = fitted, 0, not modelled
        for index in each(book.first, book.end):
            quote, weight = quotes[index], weight_of[index]
            flags |= quote.flags
            if weight == 0.0:
                unsettled |= not quote.flags & SILENT
                continue
            fitted += 1
            row = rows[row_of[index]]
            miss = quote.target[0] - row.fair[0]
            if row.legs == 3:
                second, third = quote.target[1] - row.fair[1], quote.target[2] - row.fair[2]
                squares += weight * (miss * miss + second * second + third * third)
                selections += 3.0 * weight
                miss = max(abs(miss), max(abs(second), abs(third)))
            else:
                squares += 2.0 * weight * miss * miss
                selections += 2.0 * weight
            bound = abs(miss) * stretch
            work.bound_of[index] = bound
            if bound < close and modelled and row.weight > 1.01 * weight:
                quote.flags |= AGREED
            unsettled |= bound >= far or not quote.flags & AGREED
        book.flags, work.unsettled[owner] = flags, unsettled
        fitted_books += fitted > before
        any_unsettled |= unsettled
        for index in each(book.first, book.first if unsettled else book.end):
            quotes[index].gap = work.bound_of[index] if weight_of[index] else UNJUDGED
    head.fitted_quotes, head.fitted_books = fitted, fitted_books
    head.rmse = math.sqrt(squares / selections) if modelled else 0.0
    if any_unsettled:
        measure_books(work, head, books, quotes, solver, rows, modelled)
    return verdict
