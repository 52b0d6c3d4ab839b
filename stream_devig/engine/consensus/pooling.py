"""One weighted fit across all bookmakers."""

import math
from typing import Final

from stream_devig import policy
from stream_devig.engine.consensus.gaps import measure_books
from stream_devig.engine.state import (
    AGREED,
    LEFT_OUT,
    SILENT,
    UNJUDGED,
    UNUSABLE,
    Segment,
    get,
    is_on_trial,
    lacks_score,
)
from stream_devig.engine.workspace import Workspace, life
from stream_devig.jit import each, inline, inner, unsigned
from stream_devig.pricing.family import is_half_line
from stream_devig.pricing.markets import BTTS, encode, is_sided
from stream_devig.pricing.payoffs import count_legs
from stream_devig.pricing.solver import ON_FAILURE, THIN, UNDETERMINED, solve

_BTTS: Final = encode(BTTS, 0)  # lower codes are on the result, and higher ones are totals


@inner
def pool(work: Workspace, segment: Segment) -> None:
    """Make a row for each quoted line, with the weighted mean of the quotes that are in the fit."""
    rows, slot, row_of, weight_of = work.rows, work.slot, work.row_of, work.weight_of
    for index in each(0, work.row_count):
        slot[unsigned(rows[index].code)] = 0
    # Each book has one share a family. Scaling a family by its usual number of lines then makes
    # a lone book's lines count equally.
    results, goals, with_results, with_goals = 0, 0, 0, 0
    for book in segment.books:
        results, with_results = results + book.results, with_results + (book.results > 0)
        goals, with_goals = goals + book.goals, with_goals + (book.goals > 0)
    result_scale, goal_scale = results / max(with_results, 1), goals / max(with_goals, 1)
    work.scale = (results + goals) / max(with_results + with_goals, 1)

    count, clock, paper = 0, segment.match.clock, work.paper
    work.weight[0] = work.weight[1] = 0.0
    for owner, book in enumerate(segment.books):
        copies, standing_ts = float(book.copies), book.standing_ts
        ageing = copies / (policy.HALF_WEIGHT_AGE * life(work, segment.match, book))
        # The model fits BTTS worst, and more bookmakers do not mend that. So BTTS never stands in
        # for the totals that a book lacks, and gives way when there are several books.
        btts_scale = min(goal_scale, float(book.goals)) / min(max(with_goals, 1), policy.BTTS_BOOKS)
        on_result, on_goals, has_totals = 0.0, 0.0, False
        for index in each(book.first, book.end):
            quote = segment.quotes[index]
            flags, code = quote.flags, unsigned(quote.code)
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
            row = rows[unsigned(row_of[index])]
            weight_of[index] = weight
            on_result += weight if code < _BTTS else 0.0
            on_goals += 0.0 if code < _BTTS else weight
            has_totals |= (code > _BTTS) & (weight > 0.0)
            row.weight += weight
            row.target[0] += weight * quote.target[0]
            row.target[1] += weight * quote.target[1]
            row.target[2] += weight * quote.target[2]
        work.book_weight[owner, 0], work.book_weight[owner, 1] = on_result, on_goals
        work.has_totals[owner] = has_totals
        work.weight[0] += on_result
        work.weight[1] += on_goals
    work.row_count, work.sided = count, False
    for row in rows[:count]:
        if row.weight > 0.0:
            work.sided = work.sided or is_sided(row.code)
            for leg in range(3):
                row.target[leg] /= row.weight


@inner
def refit(work: Workspace, segment: Segment) -> int:
    """Fit the quotes that are not left out, set every quote's gap, and return the verdict."""
    pool(work, segment)
    solver, verdict = work.solver, UNDETERMINED
    # Only quotes or the match's own past can say which team is the stronger, and the past says it
    # by way of the last turn.
    remembered = solver.prior.spread[0] > 0.0 and work.start.home > 0.0
    remembered = remembered and not is_on_trial(segment.match)
    if (work.sided or remembered) and not lacks_score(segment.match.play):
        solver.home, solver.away, solver.rho = get(work.start)
        solver.tolerance, solver.deadline = policy.TOLERANCE, solver.steps + policy.STEPS_A_FIT
        verdict = solve(solver, work.rows[: work.row_count], ON_FAILURE)
    if _bound_gaps(work, segment, verdict >= THIN):
        measure_books(work, segment, verdict >= THIN)
    return verdict


@inline
def _bound_gaps(work: Workspace, segment: Segment, modelled: bool) -> bool:
    """Sum up the fit, and settle the books that are plainly near it. True if any is not.

    Without a book the fit moves away from it, by no more than its share of the weight allows.
    """
    fit, quotes, row_of, weight_of = segment.fit, segment.quotes, work.row_of, work.weight_of
    close = policy.CLOSE * work.outlier_threshold
    far = policy.FAR * min(work.outlier_threshold, work.off_market_threshold)
    per_result, per_goals = 1.0 / (work.weight[0] + 1e-300), 1.0 / (work.weight[1] + 1e-300)
    fitted, fitted_books, squares, selections, any_unsettled = 0, 0, 0.0, 0.0, False
    for owner, book in enumerate(segment.books):
        share = max(work.book_weight[owner, 0] * per_result, work.book_weight[owner, 1] * per_goals)
        stretch = 1.0 / (1.0 - min(share, 0.999))
        before, flags, unsettled = fitted, 0, not modelled
        for index in each(book.first, book.end):
            quote, weight = quotes[index], weight_of[index]
            flags |= quote.flags
            if weight == 0.0:
                unsettled |= not quote.flags & SILENT
                continue
            fitted += 1
            row = work.rows[unsigned(row_of[index])]
            miss = quote.target[0] - row.fair[0]
            if row.legs == 3:
                second, third = quote.target[1] - row.fair[1], quote.target[2] - row.fair[2]
                squares += weight * (miss * miss + second * second + third * third)
                selections += 3.0 * weight
                miss = max(abs(miss), max(abs(second), abs(third)))
            else:
                squares += 2.0 * weight * miss * miss
                selections += 2.0 * weight
            bound = work.bound_of[index] = abs(miss) * stretch
            if bound < close and modelled and row.weight > 1.01 * weight:
                quote.flags |= AGREED
            unsettled |= bound >= far or not quote.flags & AGREED
        book.flags, work.unsettled[owner] = flags, unsettled
        fitted_books += fitted > before
        any_unsettled |= unsettled
        for index in each(book.first, book.first if unsettled else book.end):
            quotes[index].gap = work.bound_of[index] if weight_of[index] else UNJUDGED
    fit.fitted_quotes, fit.fitted_books = fitted, fitted_books
    fit.rmse = math.sqrt(squares / selections) if modelled else 0.0
    return any_unsettled
