"""Carrying older quotes forward to now, so that a bookmaker that is behind is no outlier."""

import math

from stream_devig import policy
from stream_devig.engine.consensus.pooling import pool
from stream_devig.engine.flow import expected, share_left
from stream_devig.engine.state import UNUSABLE, Book, Quote, Segment
from stream_devig.engine.workspace import Workspace
from stream_devig.jit import each, inline, inner
from stream_devig.pricing.markets import decode_score
from stream_devig.pricing.model import count_selections
from stream_devig.pricing.payoffs import Row, price_rows
from stream_devig.pricing.solver import place


@inner
def carry_forward(work: Workspace, segment: Segment) -> None:
    """Move each older quote's target by what the running clock has done to its line since."""
    match, solver, clock = segment.match, work.solver, segment.match.clock
    segment.fit.carried_ts, oldest = clock, 0
    for book in segment.books:
        for index in each(book.first, book.end):
            oldest = max(oldest, _age(book, segment.quotes[index], clock))
    if oldest < policy.CARRY_STEP:
        return
    left = share_left(work, match, clock)
    decay = math.log(left / share_left(work, match, clock - oldest)) / oldest
    pool(work, segment)
    solver.home_goals, solver.away_goals = decode_score(match.play.score)
    place(solver, expected(work, segment, match.play.score, match.play.cards))
    price_rows(solver, work.rows[: work.row_count])
    for book in segment.books:
        for index in each(book.first, book.end):
            quote = segment.quotes[index]
            age = _age(book, quote, clock)
            if age > 0:
                _shift(quote, work.rows[work.row_of[index]], decay * age)
                quote.carried += age


@inline
def _age(book: Book, quote: Quote, clock: int) -> int:
    # Where silence means unchanged, the bookmaker itself says that its quotes still hold.
    if book.standing or quote.flags & UNUSABLE:
        return 0
    return min(max(clock - quote.ts - quote.carried, 0), policy.LONGEST_CARRY - quote.carried)


@inline
def _shift(quote: Quote, row: Row, change: float) -> None:
    """`change` is in the log of both rates. A long shot can fall no further than to nothing."""
    for leg in range(row.legs):
        step = change * (row.slope[leg, 0] + row.slope[leg, 1])
        room = 0.5 * (quote.target[leg] if step < 0.0 else 1.0 - quote.target[leg])
        change *= room / abs(step) if abs(step) > room else 1.0
    for leg in range(row.legs):
        quote.target[leg] += change * (row.slope[leg, 0] + row.slope[leg, 1])
    if count_selections(quote.code) == 2:
        quote.target[1] = 1.0 - quote.target[0]
