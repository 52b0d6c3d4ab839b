"""Everything that the match view shows of one match."""

from collections import defaultdict
from datetime import datetime
from typing import Final

from msgspec import Struct

from stream_devig.board import prices
from stream_devig.board.history import Point
from stream_devig.board.quotes import LineKey, Quote
from stream_devig.board.state import Board
from stream_devig.errors import InputError
from stream_devig.messages import Alert, Snapshot, to_datetime, to_millis
from stream_devig.pricing.model import DixonColes

_GRID_GOALS: Final = 5


class BookmakerQuote(Struct):
    bookmaker: str
    ts: datetime
    odds: dict[str, float]
    expected_value: dict[str, float]
    suspended: bool
    faulty: list[str]
    """The selections under alert."""


class Line(Struct):
    market: str
    line: float | None
    from_score: tuple[int, int] | None
    fair: dict[str, float]
    quotes: list[BookmakerQuote]


class Detail(Struct):
    snapshot: Snapshot
    alerts: list[Alert]
    history: list[Point]
    grid: list[list[float]] | None
    """The chances of the goals still to come, as [home][away]."""
    lines: list[Line]


def describe_match(board: Board, snapshot: Snapshot) -> Detail:
    match_id, now = snapshot.match_id, board.vitals.now()
    alerts = [alert for alert in board.open_alerts.values() if alert.match_id == match_id]
    quoted: defaultdict[LineKey, dict[str, Quote]] = defaultdict(dict)
    for key, bookmaker, quote in board.quotes.current(match_id, now, snapshot.phase == "live"):
        quoted[key][bookmaker] = quote
    faulty: dict[tuple[LineKey, str], list[str]] = {}
    for alert in alerts:
        if alert.bookmaker is not None:
            key = (alert.market, alert.line, alert.from_score)
            # The quote itself may be from before the board began to read.
            as_alerted = Quote(to_millis(alert.ts), {alert.selection: alert.quoted_odds})
            quote = quoted[key].setdefault(alert.bookmaker, as_alerted)
            marked = faulty.setdefault((key, alert.bookmaker), [])
            marked += [alert.selection] if alert.market == "correct_score" else quote.odds

    model = prices.usable_model(snapshot, now) if board.warm else None
    lines = []
    for key, quotes in quoted.items():
        fair = _fair_odds(snapshot, now, key, quotes) if board.warm else {}
        stake = _stake_at_risk(model, snapshot, key, next(iter(fair))) if model and fair else None
        shown = [
            BookmakerQuote(
                bookmaker,
                to_datetime(quote.ts),
                quote.odds,
                {
                    name: round(stake * (odds / fair[name] - 1), 4)
                    for name, odds in quote.odds.items()
                    if stake is not None and name in fair
                },
                quote.suspended,
                faulty.get((key, bookmaker), []),
            )
            for bookmaker, quote in quotes.items()
        ]
        lines.append(Line(*key, fair, shown))
    grid = model.grid(_GRID_GOALS).round(5).tolist() if model else None
    return Detail(snapshot, alerts, board.matches[match_id].history.points(), grid, lines)


def _fair_odds(
    snapshot: Snapshot, now: int, key: LineKey, quotes: dict[str, Quote]
) -> dict[str, float]:
    selections = list({name for quote in quotes.values() for name in quote.odds})
    try:
        odds = prices.price(snapshot, now, key, selections).odds
    except prices.Withheld, InputError:
        return {}
    # What `other` covers differs from one bookmaker to the next.
    return {name: price for name, price in odds.items() if name != "other"}


def _stake_at_risk(model: DixonColes, snapshot: Snapshot, key: LineKey, selection: str) -> float:
    """The share of a stake that is not pushed, which is what a bet that paid nothing would lose."""
    market, line, from_score = key
    score = snapshot.score or (0, 0)
    return -model.expected_value(market, selection, 0, line, score=score, from_score=from_score)
