"""What the board holds, all of it bounded, and what has changed since it last told its readers."""

from collections import OrderedDict, deque
from datetime import datetime
from typing import Final

import msgspec
from msgspec import Struct

from stream_devig.board.history import History
from stream_devig.board.quotes import Quotes
from stream_devig.board.settings import QuoteLives
from stream_devig.board.vitals import Reading, Vitals
from stream_devig.messages import Alert, Phase, Snapshot, Status

MOST_MATCHES: Final = 10_000
MOST_ENDED: Final = 200
MOST_OPEN_ALERTS: Final = 20_000
_CLEARED_KEPT: Final = 20
_MOST_ALERT_NEWS: Final = 5_000
_SIDES: Final = ("home", "draw", "away")


class Total(Struct, gc=False):
    line: float
    odds: dict[str, float]


class Row(Struct, gc=False):
    """A match as the list shows it: its fair 1X2, and the total that is nearest to even."""

    match_id: str
    ts: datetime
    valid_until: datetime
    status: Status
    phase: Phase
    score: tuple[int, int] | None
    minute: int | None
    home: str | None
    away: str | None
    competition: str | None
    kickoff: datetime | None
    result: dict[str, float] | None
    total: Total | None


class Entry(Struct):
    seq: int
    row: Row
    snapshot: bytes
    """As published. It takes a quarter of the memory of the decoded message."""
    history: History


class News(Struct):
    """One server-sent event. With `reset`, it replaces all that came before."""

    reset: bool
    matches: list[Row]
    removed: list[str]
    alerts: list[Alert]
    vitals: Reading


class Board:
    def __init__(self, source: str, lives: QuoteLives | None = None) -> None:
        self.vitals = Vitals(source)
        self.warm = False
        """Whether pricing is compiled. Until then a call to it would stall every reader."""
        self.current = True
        """False while an older snapshot may be standing in for a match's latest."""
        self.quotes = Quotes(lives or QuoteLives())
        self.matches: OrderedDict[str, Entry] = OrderedDict()
        self.open_alerts: OrderedDict[str, Alert] = OrderedDict()
        self._ended: OrderedDict[str, None] = OrderedDict()
        self._cleared: deque[Alert] = deque(maxlen=_CLEARED_KEPT)
        self._changed: set[str] = set()
        self._alert_news: list[Alert] = []
        self._reset = False

    def add_snapshot(self, snapshot: Snapshot, encoded: bytes | None = None) -> None:
        match_id = snapshot.match_id
        old = self.matches.get(match_id)
        if old and snapshot.seq < old.seq:
            return
        row = _summarise(snapshot)
        history = old.history if old else History()
        history.add(snapshot, [1 / row.result[side] for side in _SIDES] if row.result else None)
        encoded = encoded or msgspec.json.encode(snapshot)
        self.matches[match_id] = Entry(snapshot.seq, row, encoded, history)
        self.matches.move_to_end(match_id)
        self._changed.add(match_id)
        if snapshot.markets:
            self.vitals.newest = max(self.vitals.newest or snapshot.ts, snapshot.ts)
        self._ended.pop(match_id, None)
        if snapshot.status == "ended":
            self._ended[match_id] = None
        if len(self._ended) > MOST_ENDED:
            self.remove(next(iter(self._ended)))
        if len(self.matches) > MOST_MATCHES:
            self.remove(next(iter(self._ended or self.matches)))

    def remove(self, match_id: str) -> None:
        self._ended.pop(match_id, None)
        if self.matches.pop(match_id, None):
            self._changed.add(match_id)

    def add_alert(self, alert: Alert) -> None:
        if alert.state == "raised":
            self.open_alerts[alert.alert_id] = alert
        elif self.open_alerts.pop(alert.alert_id, None):
            self._cleared.append(alert)
        else:
            return
        if len(self.open_alerts) > MOST_OPEN_ALERTS:
            self.open_alerts.popitem(last=False)
            self._reset = True
        self._reset |= len(self._alert_news) >= _MOST_ALERT_NEWS
        if not self._reset:
            self._alert_news.append(alert)

    def clear(self) -> None:
        """Forget the workers' output, before reading it again."""
        for held in (self.matches, self.open_alerts, self._ended, self._cleared):
            held.clear()
        self._reset = True

    def everything(self) -> News:
        rows = [entry.row for entry in self.matches.values()]
        alerts = [*self._cleared, *self.open_alerts.values()]
        return News(True, rows, [], alerts, self.vitals.read())

    def take_news(self) -> News:
        changed, alerts, reset = self._changed, self._alert_news, self._reset
        self._changed, self._alert_news, self._reset = set(), [], False
        if reset:
            return self.everything()
        rows = [self.matches[match_id].row for match_id in changed if match_id in self.matches]
        removed = [match_id for match_id in changed if match_id not in self.matches]
        return News(False, rows, removed, alerts, self.vitals.read())


def _summarise(snapshot: Snapshot) -> Row:
    result, total, lean = None, None, 1.0
    for market in snapshot.markets:
        if market.market == "1x2" and all(market.odds.get(side) for side in _SIDES):
            result = market.odds
        elif market.market == "total" and market.line and len(market.odds) == 2:
            # Half lines come first: they cannot push, and everyone reads them.
            distance = abs(market.probability.get("over", 0) - 0.5) + (market.line % 1 != 0.5) / 4
            if distance < lean:
                total, lean = Total(market.line, market.odds), distance
    return Row(
        snapshot.match_id,
        snapshot.ts,
        snapshot.valid_until,
        snapshot.status,
        snapshot.phase,
        snapshot.score,
        snapshot.minute,
        snapshot.home,
        snapshot.away,
        snapshot.competition,
        snapshot.kickoff,
        result,
        total,
    )
