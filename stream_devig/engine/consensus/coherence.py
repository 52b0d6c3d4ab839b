"""Whether one bookmaker's markets fit a single score distribution, and if not, which is wrong."""

import math

from stream_devig import policy
from stream_devig.engine.consensus.weights import sharpness
from stream_devig.engine.state import (
    MISFIT,
    THIN_PRICED,
    UNUSABLE,
    Book,
    Segment,
    get,
    lacks_score,
    put,
)
from stream_devig.engine.workspace import Workspace
from stream_devig.jit import inline, inner
from stream_devig.pricing.algebra import Vector
from stream_devig.pricing.markets import decode
from stream_devig.pricing.offers import EXCHANGE, TRADED
from stream_devig.pricing.payoffs import Row, aim, miss_of, price_rows, selections_per_leg
from stream_devig.pricing.solver import FAILED, ON_FAILURE, THIN, place, position, solve
from stream_devig.records import Table


@inner
def check_book(work: Workspace, segment: Segment, book: Book) -> None:
    """Fit the book alone, flag as MISFIT the lines that spoil the fit, and keep its model."""
    solver, count, suspicious = work.solver, 0, False
    for index in range(book.first, book.end):
        quote = segment.quotes[index]
        if quote.flags & UNUSABLE or lacks_score(segment.match.play):
            quote.flags &= ~MISFIT
            continue
        aim(work.spare[count], quote.code, quote.target)
        if quote.flags & (EXCHANGE | TRADED):
            work.spare[count].weight = min(1.0, sharpness(quote.margin))
        suspicious = suspicious or quote.flags & MISFIT != 0
        work.quote_of[count] = index
        count += 1

    rows = work.spare[:count]
    solver.home, solver.away, solver.rho = get(book.model if book.model.home else work.start)
    solver.tolerance, solver.deadline = policy.BOOK_TOLERANCE, solver.steps + policy.STEPS_A_BOOK
    verdict = solve(solver, rows, ON_FAILURE)
    book.unsure = False
    threshold = work.residual_threshold * (policy.HYSTERESIS if suspicious else 1.0)
    shown = _squares(rows) >= 2.0 * (policy.SHOWN_MISFIT * threshold) ** 2
    if count > 1 and verdict != FAILED and shown:
        verdict = _drop_misfits(work, segment, book, rows, verdict)
    put(book.model, (solver.home if verdict >= THIN else 0.0, solver.away, solver.rho))

    for index, row in enumerate(rows):
        quote = segment.quotes[work.quote_of[index]]
        quote.flags &= ~MISFIT
        if row.weight == 0.0:
            quote.flags |= MISFIT
            quote.misfit = miss_of(row)
            for leg in range(row.legs):
                quote.fair[leg] = row.fair[leg]


@inner
def _drop_misfits(
    work: Workspace, segment: Segment, book: Book, rows: Table[Row], verdict: int
) -> int:
    """Take the weight off the likeliest wrong line until the rest agree. Returns their verdict."""
    solver, model = work.solver, position(work.solver)
    place(solver, get(work.start))
    price_rows(solver, rows)
    for index, row in enumerate(rows):
        surprise = min(1.0, miss_of(row) / work.off_market_threshold) ** 2
        work.hint[index] = policy.LEFT_CONSENSUS * surprise * (segment.fit.status <= THIN_PRICED)
        work.hint[index] -= policy.MAIN_LINE * _is_main_line(rows, index)

    for _ in range(policy.MOST_MISFITS):
        best, better_model, better_verdict, unsure = _likeliest_wrong(work, segment, rows, model)
        if best < 0:
            break
        rows[best].weight = 0.0
        model, verdict, book.unsure = better_model, better_verdict, book.unsure or unsure

    place(solver, model)
    price_rows(solver, rows)
    if _worst(rows) <= work.residual_threshold:
        return verdict
    for row in rows:
        row.weight = 0.0
    return FAILED


@inner
def _likeliest_wrong(
    work: Workspace, segment: Segment, rows: Table[Row], model: Vector
) -> tuple[int, Vector, int, bool]:
    """The row to drop or -1, the model and verdict without it, and whether a rival is as likely.

    Suspects are tried from the furthest out, and ranked by -2 log likelihood.
    """
    solver, miss = work.solver, work.weight_of
    place(solver, model)
    price_rows(solver, rows)
    squares = _squares(rows)
    for index, row in enumerate(rows):
        miss[index] = miss_of(row) if row.weight else -1.0
    best, best_score, next_score = -1, math.inf, math.inf
    best_model, best_verdict, convincing = model, FAILED, False
    for _ in range(policy.MOST_SUSPECTS):
        index = 0
        for other in range(len(rows)):
            index = other if miss[other] > miss[index] else index
        if miss[index] < 0.0 or solver.steps >= solver.deadline:
            break
        row, miss[index] = rows[index], -1.0
        weight, row.weight = row.weight, 0.0
        place(solver, model)
        verdict = solve(solver, rows, math.inf)
        price_rows(solver, rows)
        rest = _squares(rows)
        row.weight = weight
        if verdict == FAILED:
            continue
        score = rest / policy.NOISE**2 + ((solver.rho - solver.prior.rho) / policy.RHO_SPREAD) ** 2
        score += policy.PER_FREEDOM * ((row.legs + 1) // 2)
        if rest < policy.SWAP_REST * squares and _is_swapped(row):
            # Nothing is left to explain. Of two such lines, the plainer market is named.
            score = -policy.SWAPPED + 0.01 * index
        score -= work.hint[index]
        # A rival that would give another price must be further behind than one that gives none.
        rival, rival_verdict = (
            (best_score, best_verdict) if score < best_score else (score, verdict)
        )
        next_score = min(next_score, rival - policy.CLEAR_LEAD * (1 + (rival_verdict >= THIN)))
        if score < best_score:
            best, best_score, best_verdict, best_model = index, score, verdict, position(solver)
            was_misfit = segment.quotes[work.quote_of[index]].flags & MISFIT
            threshold = work.residual_threshold * (policy.HYSTERESIS if was_misfit else 1.0)
            convincing = (
                miss_of(row) * math.sqrt(weight) >= threshold
                and squares - rest >= 2.0 * (policy.SHOWN_MISFIT * threshold) ** 2
            )
    return best if convincing else -1, best_model, best_verdict, next_score < best_score


@inline
def _is_main_line(rows: Table[Row], index: int) -> bool:
    """Whether the row is the nearer to evens of a market's only two lines: the one that is watched.

    With more lines, the others show which is wrong.
    """
    row, lines, nearer = rows[index], 0, 0
    for other in rows[max(index - 2, 0) : index + 3]:
        if other.legs == 1 and decode(other.code)[0] == decode(row.code)[0]:
            lines += 1
            nearer += abs(other.target[0] - 0.5) > abs(row.target[0] - 0.5)
    return lines == 2 and nearer == 1


@inline
def _is_swapped(row: Row) -> bool:
    """Whether the row is far from fair, but near it with its sides exchanged."""
    if row.legs == 3:
        miss = max(abs(row.target[0] - row.fair[2]), abs(row.target[2] - row.fair[0]))
    else:
        miss = abs(row.target[0] + row.fair[0] - 1.0)
    return miss < min(policy.SWAP_MISS, policy.SWAP_GAIN * miss_of(row))


@inline
def _worst(rows: Table[Row]) -> float:
    worst = 0.0
    for row in rows:
        worst = max(worst, row.weight * miss_of(row))
    return worst


@inline
def _squares(rows: Table[Row]) -> float:
    total = 0.0
    for row in rows:
        for leg in range(row.legs):
            miss = row.target[leg] - row.fair[leg]
            total += row.weight * selections_per_leg(row.code) * miss * miss
    return total
