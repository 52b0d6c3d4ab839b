"""Whether one bookmaker's markets fit a single score distribution, and if not, which is wrong."""

import math
from typing import Final

from stream_devig.engine.gaps import NOISE
from stream_devig.engine.state import MISFIT, THIN_PRICED, UNUSABLE, distance
from stream_devig.engine.weights import sharpness
from stream_devig.jit import Record, Records, inline, inner
from stream_devig.pricing.offers import EXCHANGE, TRADED
from stream_devig.pricing.payoffs import count_legs, price_rows, selections_per_leg
from stream_devig.pricing.solver import FAILED, THIN, place, solve

HYSTERESIS: Final = 0.7
"""The share of its threshold below which a fault has ended."""

# A fit bends towards a wrong line, so one at the threshold may show only this share of it.
_VISIBLE: Final = 0.45
_SHOWN: Final = 0.65  # and the other lines must account for this share, not just the line itself
_TOLERANCE: Final = 1e-3  # far below any threshold, and loose enough to need one step
_MOST_DROPPED: Final = 4
_MOST_SUSPECTS: Final = 24
# Suspects are ranked by -2 log likelihood, from these.
_RHO_SPREAD: Final = 0.1
_PER_FREEDOM: Final = 8.0  # a wrong line must still have hit its particular value
_HINT: Final = 25.0  # for a line that has left the last consensus
_SWAP: Final = -50.0
_CLEAR_LEAD: Final = 3.0


@inner
def check_book(
    work: Record, head: Record, book: Record, quotes: Records, solver: Record, rows: Records
) -> None:
    """Fit the book alone, flag as MISFIT the lines that spoil the fit, and keep its model."""
    count, suspicious = 0, False
    for index in range(book.first, book.end):
        quote = quotes[index]
        if quote.flags & UNUSABLE or head.blind:
            quote.flags &= ~MISFIT
            continue
        row = rows[count]
        row.code, row.legs, row.weight = quote.code, count_legs(quote.code), 1.0
        if quote.flags & (EXCHANGE | TRADED):
            row.weight = min(1.0, sharpness(quote.margin))
        for leg in range(3):
            row.target[leg] = quote.target[leg]
        suspicious = suspicious or quote.flags & MISFIT != 0
        work.quote_of[count] = index
        count += 1

    solver.home, solver.away, solver.rho = book.home, book.away, book.rho
    if not book.home:
        solver.home, solver.away, solver.rho = head.home, head.away, head.rho
    solver.tolerance = _TOLERANCE
    verdict = solve(solver, rows, count, max(0.03, 2.0 * book.rmse))
    book.rmse, book.unsure = solver.rmse, False
    threshold = work.residual_threshold * (HYSTERESIS if suspicious else 1.0)
    if (
        count > 1
        and verdict != FAILED
        and _worst(rows, count) > _VISIBLE * threshold
        and _squares(rows, count) >= 2.0 * (_SHOWN * threshold) ** 2
    ):
        verdict = _drop_misfits(work, head, book, quotes, solver, rows, count, verdict)
    book.home = solver.home if verdict >= THIN else 0.0
    book.away, book.rho = solver.away, solver.rho

    for index in range(count):
        quote, row = quotes[work.quote_of[index]], rows[index]
        quote.flags &= ~MISFIT
        if row.weight == 0.0:
            quote.flags |= MISFIT
            quote.misfit, quote.stake = distance(quote, row), row.stake
            for leg in range(row.legs):
                quote.fair[leg] = row.fair[leg]


@inner
def _drop_misfits(
    work: Record,
    head: Record,
    book: Record,
    quotes: Records,
    solver: Record,
    rows: Records,
    count: int,
    verdict: int,
) -> int:
    """Take the weight off the likeliest wrong line until the rest agree. Returns their verdict."""
    model = (solver.home, solver.away, solver.rho)
    place(solver, head.home, head.away, head.rho)
    price_rows(solver, rows, count)
    for index in range(count):
        surprise = distance(rows[index], rows[index]) / work.off_market_threshold
        work.hint[index] = _HINT * min(1.0, surprise**2) if head.status <= THIN_PRICED else 0.0

    for dropped in range(_MOST_DROPPED + 1):
        place(solver, model[0], model[1], model[2])
        price_rows(solver, rows, count)
        worst, squares = _worst(rows, count), _squares(rows, count)
        if dropped == _MOST_DROPPED:
            break
        best, best_score, next_score = -1, math.inf, math.inf
        best_model, best_verdict, convincing = model, verdict, False
        bar, tried = worst * (0.1 if count <= _MOST_SUSPECTS else 0.6), 0
        for index in range(count):
            work.weight_of[index] = distance(rows[index], rows[index])
        for index in range(count):
            row = rows[index]
            if row.weight == 0.0 or work.weight_of[index] < bar or tried == _MOST_SUSPECTS:
                continue
            tried += 1
            weight, row.weight = row.weight, 0.0
            place(solver, model[0], model[1], model[2])
            found = solve(solver, rows, count, math.inf)
            price_rows(solver, rows, count)
            rest = _squares(rows, count)
            row.weight = weight
            score = rest / NOISE**2 + ((solver.rho - solver.rho_prior) / _RHO_SPREAD) ** 2
            score += _PER_FREEDOM * ((row.legs + 1) // 2) - work.hint[index]
            if found == FAILED:
                continue
            if rest < 0.25 * squares and _is_swapped(row):
                # Nothing is left to explain. Of two such lines, the plainer market is named.
                score = _SWAP + 0.01 * index - work.hint[index]
            # A rival that would give another price must be further behind than one that gives none.
            rival, rival_verdict = (
                (best_score, best_verdict) if score < best_score else (score, found)
            )
            next_score = min(next_score, rival - _CLEAR_LEAD * (2 if rival_verdict >= THIN else 1))
            if score < best_score:
                best, best_score, best_verdict = index, score, found
                best_model = (solver.home, solver.away, solver.rho)
                was_misfit = quotes[work.quote_of[index]].flags & MISFIT
                threshold = work.residual_threshold * (HYSTERESIS if was_misfit else 1.0)
                convincing = (
                    distance(row, row) * math.sqrt(weight) >= threshold
                    and squares - rest >= 2.0 * (_SHOWN * threshold) ** 2
                )
        if not convincing:
            break
        rows[best].weight = 0.0
        model, verdict = best_model, best_verdict
        book.unsure = book.unsure or next_score < best_score

    place(solver, model[0], model[1], model[2])
    price_rows(solver, rows, count)
    if _worst(rows, count) <= work.residual_threshold:
        return verdict
    for index in range(count):
        rows[index].weight = 0.0
    return FAILED


@inline
def _is_swapped(row: Record) -> bool:
    """Whether the row is far from fair, but near it with its sides exchanged."""
    if row.legs == 3:
        miss = max(abs(row.target[0] - row.fair[2]), abs(row.target[2] - row.fair[0]))
    else:
        miss = abs(row.target[0] + row.fair[0] - 1.0)
    return bool(miss < min(0.04, 0.3 * distance(row, row)))


@inline
def _worst(rows: Records, count: int) -> float:
    worst = 0.0
    for index in range(count):
        row = rows[index]
        worst = max(worst, row.weight * distance(row, row))
    return worst


@inline
def _squares(rows: Records, count: int) -> float:
    total = 0.0
    for index in range(count):
        row = rows[index]
        for leg in range(row.legs):
            miss = row.target[leg] - row.fair[leg]
            total += row.weight * selections_per_leg(row.code) * miss * miss
    return total
