"""A match's state as the message that readers get."""

import math
from collections.abc import Iterable
from typing import Final

import numpy as np

from stream_devig.engine.consensus import pool
from stream_devig.engine.match import NEVER, Match
from stream_devig.engine.quotes import is_on_result
from stream_devig.engine.state import STATUSES, THIN_PRICED, UNMODELLED
from stream_devig.engine.workspace import Workspace, life
from stream_devig.errors import InputError
from stream_devig.jit import Floats, Record, Records, bind, compiled, inline, inner
from stream_devig.messages import FairMarket, FitQuality, Model, Snapshot, to_datetime
from stream_devig.pricing.markets import (
    CORRECT_SCORE,
    EUROPEAN_HANDICAP,
    HANDICAP,
    MOST_LINES,
    OTHER_SCORE_CODE,
    describe,
    line_code,
    pack,
    unpack,
)
from stream_devig.pricing.model import count_selections, price_selections
from stream_devig.pricing.payoffs import is_decided, price_rows
from stream_devig.pricing.solver import place

_LADDER: Final = -1  # on the board, the five handicaps around the fair one
_SMALLEST: Final = 1e-9  # keeps odds finite


def board_codes(board: Iterable[str]) -> Records:
    codes = []
    for entry in board:
        name, _, line = entry.partition(":")
        try:
            if name == "correct_score":
                raise ValueError("correct scores are published where someone quotes them")
            ladder = name == "handicap" and not line
            codes.append(_LADDER if ladder else line_code(name, float(line) if line else None))
        except ValueError as error:
            raise InputError(f"bad board entry {entry!r}: {error}") from None
    return np.array(codes, np.int64)


class Publisher:
    """Builds snapshots. It changes no state, so publishing more or fewer changes nothing."""

    __slots__ = ("_arrays", "_prices", "_tabulate")

    def __init__(self, space: Workspace, board: Records, example: Match) -> None:
        self._prices = np.zeros((MOST_LINES, 7))
        self._arrays = space.work, space.solver, space.rows, space.spare, board, self._prices
        self._tabulate = bind(_tabulate, *self._arrays, example.head, example.books, example.quotes)

    def snapshot(self, match: Match) -> Snapshot:
        model = fit = None
        markets: list[FairMarket] = []
        ts = valid_until = to_datetime(match.clock)
        if match.status <= UNMODELLED:
            count, expiry, rates, quality = self._tabulate(
                *self._arrays, match.head, match.books, match.quotes
            )
            markets = _markets(self._prices[:count].tolist())
            valid_until = to_datetime(expiry if match.in_play else min(expiry, match.kickoff))
            if match.status <= THIN_PRICED:
                model, fit = Model(*rates), FitQuality(*quality)
        return Snapshot(
            match.match_id,
            match.seq,
            ts,
            valid_until,
            STATUSES[match.status],
            "live" if match.in_play and match.phase != "ended" else match.phase,
            match.score,
            model,
            fit,
            markets,
            match.minute,
            match.home,
            match.away,
            match.competition,
            None if match.kickoff == NEVER else to_datetime(match.kickoff),
        )


class _Labels(dict[float, tuple[str, float | None, str, str, str]]):
    def __missing__(self, code: float) -> tuple[str, float | None, str, str, str]:
        name, line, selections = describe(int(code))
        first, second, third = (*selections, "", "")[:3]
        self[code] = name, line, first, second, third
        return self[code]


_labels: Final = _Labels()


def _markets(prices: list[list[float]]) -> list[FairMarket]:
    markets = []
    scores = None
    for code, p, q, r, x, y, z in prices:
        name, line, a, b, c = _labels[code]
        if c:
            markets.append(FairMarket(name, {a: p, b: q, c: r}, {a: x, b: y, c: z}, line))
        elif b:
            markets.append(FairMarket(name, {a: p, b: q}, {a: x, b: y}, line))
        else:
            if scores is None:
                markets.append(scores := FairMarket(name, {}, {}))
            scores.probability[a], scores.odds[a] = p, x
    return markets


@compiled
def _tabulate(
    works: Records,
    solvers: Records,
    rows: Records,
    spare: Records,
    board: Records,
    prices: Floats,
    heads: Records,
    books: Records,
    quotes: Records,
) -> tuple[int, int, tuple[float, float, float], tuple[float, int, int, int, float, float]]:
    """Fill `prices` with a code, probabilities and odds for each line to publish."""
    work, solver, head = works[0], solvers[0], heads[0]
    pool(work, head, books, quotes, rows)
    modelled = head.status <= THIN_PRICED
    count = 0
    if modelled:
        solver.home_goals, solver.away_goals = head.home_goals, head.away_goals
        place(solver, head.home, head.away, head.rho)
        for code in board:
            if code == _LADDER:
                middle = _fair_handicap(solver, spare[count:])
                for quarters in range(middle - 2, middle + 3):
                    count = _list(spare, count, pack(HANDICAP, quarters))
            elif not is_decided(code, head.home_goals, head.away_goals):
                count = _list(spare, count, code)
    for index in range(work.rows):
        if rows[index].code != OTHER_SCORE_CODE and (modelled or rows[index].weight > 0.0):
            count = _list(spare, count, rows[index].code)
    if count and unpack(spare[count - 1].code)[0] == CORRECT_SCORE:
        count = _list(spare, count, OTHER_SCORE_CODE)

    if modelled:
        price_selections(solver, spare, count)
    listed = 0.0  # quoted correct scores, which different lists can take past 1
    for index in range(0 if modelled else work.rows):
        if rows[index].code != OTHER_SCORE_CODE and unpack(rows[index].code)[0] == CORRECT_SCORE:
            listed += rows[index].target[0]
    for index in range(count):
        row = spare[index]
        prices[index, 0] = row.code
        for leg in range(count_selections(row.code)):
            if modelled:
                fair = row.fair[leg]
            elif row.code == OTHER_SCORE_CODE:
                fair = 1.0 - listed
            else:
                fair = rows[work.slot[row.code] - 1].target[leg]
                fair /= max(listed, 1.0) if unpack(row.code)[0] == CORRECT_SCORE else 1.0
            fair = max(fair, _SMALLEST)
            prices[index, 1 + leg], prices[index, 4 + leg] = _round(fair), _round(1.0 / fair)

    rates = _round(head.home), _round(head.away), math.copysign(_round(abs(head.rho)), head.rho)
    counts = int(head.fitted_books), int(head.fitted_quotes), int(head.outliers)
    errors = round(head.home_se * 1e5) / 1e5, round(head.away_se * 1e5) / 1e5
    expiry = _expiry(work, head, books, quotes, spare, modelled)
    return count, expiry, rates, (round(head.rmse * 1e6) / 1e6, *counts, *errors)


@inline
def _list(rows: Records, count: int, code: int) -> int:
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
def _fair_handicap(solver: Record, rows: Records) -> int:
    """The line nearest to evens, in quarters."""
    guess = round(4.0 * (solver.away + solver.away_goals - solver.home - solver.home_goals))
    for index in range(5):
        rows[index].code = pack(HANDICAP, guess + index - 2)
    price_rows(solver, rows, 5)
    best = 2
    for index in range(5):
        if abs(rows[index].fair[0] - 0.5) < abs(rows[best].fair[0] - 0.5):
            best = index
    return int(guess + best - 2)


@inner
def _expiry(
    work: Record, head: Record, books: Records, quotes: Records, spare: Records, modelled: bool
) -> int:
    """When, with no further update, too few quotes would be left for what is published."""
    for index in range(work.rows):
        spare[index].legs = 0
    three_way, on_result, on_goals = 0, 0, 0
    for owner in range(head.books):
        book = books[owner]
        for index in range(book.first, book.end):
            if work.weight_of[index] > 0.0:
                quote, line = quotes[index], spare[work.row_of[index]]
                expiry = max(quote.ts, book.standing_ts) + life(work, head, book)
                line.legs = max(line.legs, expiry)
                if unpack(quote.code)[0] <= EUROPEAN_HANDICAP:
                    three_way = max(three_way, expiry)
                elif is_on_result(quote.code):
                    on_result = max(on_result, expiry)
                else:
                    on_goals = max(on_goals, expiry)
    first_line = NEVER
    for index in range(work.rows):
        first_line = min(first_line, spare[index].legs or NEVER)
    return max(first_line, three_way, min(on_result, on_goals)) if modelled else first_line


@inline
def _round(value: float) -> float:
    """To seven significant digits, for a value that is not negative."""
    scale = 1e6
    while value * scale < 1e6 and scale < 1e16:
        scale *= 10.0
    while value * scale >= 1e7 and scale > 1.0:
        scale /= 10.0
    return math.floor(value * scale + 0.5) / scale
