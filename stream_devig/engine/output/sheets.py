"""A snapshot's figures, written out by compiled code. Writing one changes no state."""

import math
from typing import Final

from stream_devig import policy
from stream_devig.engine.consensus.pooling import pool
from stream_devig.engine.flow import LATEST_END_MS, expected, first_half_began
from stream_devig.engine.state import (
    NEVER,
    NO_QUOTES,
    THIN_PRICED,
    UNMODELLED,
    Segment,
    get,
    is_in_play,
    is_unreported,
)
from stream_devig.engine.workspace import (
    OVERRULED,
    PRICE_ROOM,
    SNAPSHOT,
    Workspace,
    emit,
    life,
)
from stream_devig.jit import inline, inner
from stream_devig.pricing.algebra import Vector
from stream_devig.pricing.markets import (
    FIRST_SCORE_CODE,
    HANDICAP,
    MOST_LINES,
    OTHER_SCORE_CODE,
    count_winners,
    decode_score,
    encode,
    is_on_result,
)
from stream_devig.pricing.model import count_selections, price_selections
from stream_devig.pricing.payoffs import Row, count_legs, is_decided, price_rows
from stream_devig.pricing.solver import Solver, place, position
from stream_devig.records import Table

LADDER: Final = -1
"""On the board, the five handicaps around the fair one."""
_SMALLEST: Final = 1e-6  # seven digits of one less this still make odds above 1


@inline
def has_room_for_sheets(work: Workspace, lines: int) -> bool:
    """For a task's snapshots: of the prices that it ends, and of those that it brings."""
    prices = 3 * min(lines + work.board_size + 8, MOST_LINES)
    return work.price_count + prices <= PRICE_ROOM and work.sheet_count + 3 <= len(work.sheets)


@inner
def write_sheet(work: Workspace, segment: Segment, published: bool) -> None:
    match, fit, sheet = segment.match, segment.fit, work.sheets[work.sheet_count]
    sheet.seq, sheet.ts, sheet.valid_until = match.seq, match.clock, match.clock
    sheet.status, sheet.stage, sheet.score = fit.status, match.play.stage, match.play.score
    sheet.minute, sheet.kickoff, sheet.first = match.minute, match.kickoff, work.price_count
    sheet.cards, sheet.projected_until = match.play.cards, projection_end(work, segment)
    model = get(fit.model)
    if fit.status <= UNMODELLED:
        pool(work, segment)
        expiry = prices_end(work, segment)
        sheet.valid_until = expiry if is_in_play(match.play) else min(expiry, match.kickoff)
    if fit.status == UNMODELLED:
        _write_prices(work, work.spare[: _quoted_lines(work)])
    elif fit.status <= THIN_PRICED or sheet.projected_until:
        if sheet.projected_until:
            place(work.solver, expected(work, segment, match.play.score, match.play.cards))
            model = position(work.solver)
        _write_prices(work, work.spare[: _modelled_lines(work, segment, model)])
    sheet.end = work.price_count
    sheet.home, sheet.away = _round(model[0]), _round(model[1])
    sheet.rho = math.copysign(_round(abs(model[2])), model[2])
    sheet.bookmakers, sheet.markets = fit.fitted_books, fit.fitted_quotes
    sheet.rmse, sheet.outliers = round(fit.rmse * 1e6) / 1e6, fit.outliers
    sheet.home_se, sheet.away_se = round(fit.home_se * 1e5) / 1e5, round(fit.away_se * 1e5) / 1e5
    for owner, source in enumerate(segment.sources):
        if source.overruled:
            emit(work, OVERRULED, owner, source.overruled)
    emit(work, SNAPSHOT, work.sheet_count, int(published))
    work.sheet_count += 1


@inline
def projection_end(work: Workspace, segment: Segment) -> int:
    """Until when the match has a projection in place of prices, or 0 if it has none."""
    match, fit = segment.match, segment.fit
    known = match.play.score != 0 and not is_unreported(match.play.stage) and not fit.doubts_score
    if fit.status != NO_QUOTES or not (known and fit.model.home):
        return 0
    # It needs word that the score still holds and, with no clock to run it down by, a recent model.
    since = match.told_ts if first_half_began(match) else min(match.told_ts, fit.model_ts)
    end = since + policy.PROJECTION_LIVES * work.live_ttl
    if first_half_began(match):
        end = min(end, first_half_began(match) + LATEST_END_MS)
    return end if end > match.clock else 0


@inline
def _modelled_lines(work: Workspace, segment: Segment, model: Vector) -> int:
    """List in the spare rows the board and every quoted line, priced by the model."""
    solver, lines, count = work.solver, work.spare, 0
    solver.home_goals, solver.away_goals = decode_score(segment.match.play.score)
    place(solver, model)
    for code in work.board[: work.board_size]:
        if code == LADDER:
            middle = _fair_handicap(solver, lines[count : count + 5])
            for quarters in range(middle - 2, middle + 3):
                count = _list(lines, count, encode(HANDICAP, quarters))
        elif not is_decided(code, solver.home_goals, solver.away_goals):
            count = _list(lines, count, code)
    if segment.fit.status <= THIN_PRICED:
        for row in work.rows[: work.row_count]:
            if row.code != OTHER_SCORE_CODE:
                count = _list(lines, count, row.code)
    if count and lines[count - 1].code >= FIRST_SCORE_CODE:
        count = _list(lines, count, OTHER_SCORE_CODE)
    price_selections(solver, lines[:count])
    return count


@inline
def _quoted_lines(work: Workspace) -> int:
    """List in the spare rows the quoted lines, each at the mean of its quotes."""
    lines, count, listed = work.spare, 0, 0.0
    for row in work.rows[: work.row_count]:
        if row.weight > 0.0:
            count = _list(lines, count, row.code)
            listed += row.target[0] if row.code >= FIRST_SCORE_CODE else 0.0
    for line in lines[:count]:
        target, total = work.rows[work.slot[line.code] - 1].target, 0.0
        for leg in range(3):
            total += target[leg]
        # A method may leave a margin in, and different lists of scores can add up to over 1.
        scale = (
            max(listed, 1.0) if line.code >= FIRST_SCORE_CODE else total / count_winners(line.code)
        )
        for leg in range(3):
            line.fair[leg] = target[leg] / scale
    if listed:
        count = _list(lines, count, OTHER_SCORE_CODE)
        lines[count - 1].fair[0] = 1.0 - listed
    return count


@inner
def _write_prices(work: Workspace, lines: Table[Row]) -> None:
    prices = work.prices
    for line in lines:
        at = work.price_count
        prices[at, 0] = line.code
        for leg in range(count_selections(line.code)):
            fair = min(max(line.fair[leg], _SMALLEST), 1.0 - _SMALLEST)
            prices[at, 1 + leg], prices[at, 4 + leg] = _round(fair), _round(1.0 / fair)
        work.price_count += 1


@inline
def _list(rows: Table[Row], count: int, code: int) -> int:
    """Insert a code in order, unless it is there."""
    at = count
    while at and rows[at - 1].code > code:
        at -= 1
    if at and rows[at - 1].code == code:
        return count
    for index in range(count, at, -1):
        rows[index].code = rows[index - 1].code
    rows[at].code = code
    return count + 1


@inner
def _fair_handicap(solver: Solver, rows: Table[Row]) -> int:
    """The line nearest to evens, in quarters."""
    guess = round(4.0 * (solver.away + solver.away_goals - solver.home - solver.home_goals))
    for index in range(5):
        rows[index].code = encode(HANDICAP, guess + index - 2)
    price_rows(solver, rows)
    best = 2
    for index in range(5):
        if abs(rows[index].fair[0] - 0.5) < abs(rows[best].fair[0] - 0.5):
            best = index
    return int(guess + best - 2)


@inner
def prices_end(work: Workspace, segment: Segment) -> int:
    """When, with no further update, too few of the pooled quotes would be left for the prices."""
    lasts = work.expiry_of
    for index in range(work.row_count):
        lasts[index] = 0
    three_way, on_result, on_goals = 0, 0, 0
    for book in segment.books:
        for index in range(book.first, book.end):
            if work.weight_of[index] > 0.0:
                quote = segment.quotes[index]
                expiry = max(quote.ts, book.standing_ts) + life(work, segment.match, book)
                lasts[work.row_of[index]] = max(lasts[work.row_of[index]], expiry)
                if count_legs(quote.code) == 3:
                    three_way = max(three_way, expiry)
                elif is_on_result(quote.code):
                    on_result = max(on_result, expiry)
                else:
                    on_goals = max(on_goals, expiry)
    first_line = NEVER
    for index in range(work.row_count):
        first_line = min(first_line, lasts[index] or NEVER)
    if segment.fit.status == UNMODELLED:
        return first_line
    return max(first_line, three_way, min(on_result, on_goals))


@inline
def _round(value: float) -> float:
    """To seven significant digits, for a value that is not negative."""
    scale = 1e6
    while value * scale < 1e6 and scale < 1e16:
        scale *= 10.0
    while value * scale >= 1e7 and scale > 1.0:
        scale /= 10.0
    return math.floor(value * scale + 0.5) / scale
