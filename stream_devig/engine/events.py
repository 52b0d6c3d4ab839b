"""A batch's events, turned into receipts, snapshots and alerts, in the order that they happened."""

import sys
from typing import Final, get_args

import numpy as np
from msgspec import structs

from stream_devig import limits
from stream_devig.engine import workspace
from stream_devig.engine.output.snapshots import build_snapshot
from stream_devig.engine.output.wording import CLEARED_BECAUSE, build_alert
from stream_devig.engine.reports import Receipt, failed
from stream_devig.engine.roster import Roster
from stream_devig.engine.staging import Stage
from stream_devig.engine.state import CLOCK
from stream_devig.engine.store import Held
from stream_devig.engine.workspace import CHANGED, JOINED, NAMED, SNAPSHOT, STRODE, Workspace
from stream_devig.errors import Refused
from stream_devig.messages import Alert, Matter, Overruled, Snapshot, Update, to_datetime
from stream_devig.records import as_array
from stream_devig.settings import Settings

_MATTERS: Final[tuple[Matter, ...]] = get_args(Matter)
_NAMES: Final = ("home", "away", "competition")
_TOO_MANY_BOOKMAKERS: Final = f"past the limit of {limits.BOOKMAKERS_PER_MATCH} bookmakers a match"
_TOO_MANY_LINES: Final = (
    f"past the limit of {limits.LINES_PER_BOOKMAKER} lines a bookmaker, or "
    f"{limits.QUOTES_PER_MATCH} quotes a match"
)


class Outbox:
    def __init__(self, work: Workspace, settings: Settings, stage: Stage, roster: Roster) -> None:
        self.receipts: dict[int, Receipt] = {}
        self.snapshots: list[Snapshot] = []
        self.alerts: list[Alert] = []
        self.unpublished: dict[str, Held] = {}
        self._work, self._settings, self._stage, self._roster = work, settings, stage, roster
        self._events = as_array(work.events).view(np.int64).reshape(-1, 4)
        self._sheets, self._prices = as_array(work.sheets), as_array(work.prices)
        self._overruled: list[Overruled] = []
        self._ended: list[Held] = []

    def take(self, count: int) -> None:
        items = self._stage.items
        for kind, task, value, ts in self._events[:count].tolist():
            held, update, index = items[task]
            try:
                if kind == CHANGED:
                    self.unpublished[held.match_id] = held
                elif kind == STRODE:
                    self._roster.record(held, ts)
                elif kind == SNAPSHOT:
                    self._add_snapshot(held, value, published=ts)
                elif kind == workspace.OVERRULED:
                    self._overruled.append(Overruled(held.bookmakers[value], _matters(ts)))
                elif update is not None and kind <= NAMED:
                    self._note(held, update, index, kind, value)
                else:
                    self._follow(held, kind, value, ts)
            except Exception as error:
                if update is None:
                    raise
                self.receipts[index] = failed(error)

    def tidy(self) -> None:
        """After a batch, give back the memory of the matches that it has ended."""
        while self._ended:
            self._ended.pop().shrink()

    def clear_all(self, held: Held, ts: int, why: str) -> None:
        for number in list(held.alerts):
            self._clear(held, number, ts, why)

    def _add_snapshot(self, held: Held, sheet: int, published: bool) -> None:
        snapshot = build_snapshot(held, self._sheets.item(sheet), self._prices)
        if self._overruled:
            snapshot.overruled, self._overruled = self._overruled, []
        self.snapshots.append(snapshot)
        if published:
            self.unpublished.pop(held.match_id, None)

    def _note(self, held: Held, update: Update, index: int, kind: int, value: int) -> None:
        """An event about the update itself."""
        if kind == JOINED:
            held.bookmakers.append(update.bookmaker and sys.intern(update.bookmaker))
        elif kind == NAMED:
            for bit, name in enumerate(_NAMES):
                if value >> bit & 1:
                    setattr(held, name, getattr(update, name))
        elif kind == workspace.TOO_MANY_BOOKMAKERS:
            refusal = Refused("too_many_bookmakers", _TOO_MANY_BOOKMAKERS)
            self.receipts[index] = Receipt("refused", refusal)
        elif kind == workspace.TOO_MANY_LINES:
            refusal = Refused("too_many_lines", _TOO_MANY_LINES)
            self.receipts[index] = Receipt("accepted" if value else "refused", refusal)
        else:
            earlier = self.receipts[index].refusal if index in self.receipts else None
            if kind == workspace.SET_ASIDE:
                self.receipts[index] = Receipt("accepted", _set_aside(update, value, earlier))
            else:
                outcome: Final = "late" if kind == workspace.LATE else "duplicate"
                self.receipts[index] = Receipt(outcome, earlier)

    def _follow(self, held: Held, kind: int, value: int, ts: int) -> None:
        """An event about the match's alerts, or its end."""
        if kind == workspace.RAISED:
            finding = self._work.findings[value]
            alert = held.alerts[finding.number] = build_alert(held, self._settings, finding, ts)
            self.alerts.append(structs.replace(alert))
        elif kind == workspace.CLEARED:
            self._clear(held, value // 8, ts, CLEARED_BECAUSE[value % 8])
        elif kind == workspace.OVER:
            self.clear_all(held, ts, "the match is over")
            if value:
                held.bookmakers = []
                self._ended.append(held)
        else:
            self.clear_all(held, ts, "the match has gone quiet")
            held.bookmakers, held.home, held.away, held.competition = [], None, None, None

    def _clear(self, held: Held, number: int, ts: int, why: str) -> None:
        raised = held.alerts.pop(number)
        message = f"Cleared, {why}: {raised.message}"
        self.alerts.append(
            structs.replace(raised, state="cleared", ts=to_datetime(ts), message=message)
        )


def _matters(bits: int) -> list[Matter]:
    return [matter for bit, matter in enumerate(_MATTERS) if bits >> bit & 1]


def _set_aside(update: Update, bits: int, earlier: Refused | None) -> Refused:
    source = update.bookmaker or "the source with no bookmaker"
    reason = (
        f"{source} is overruled on {' and '.join(_matters(bits))}: "
        "several other sources of this match carry on as before"
    )
    if earlier is not None:
        return Refused(earlier.code, f"{earlier.reason}; {reason}")
    return Refused("future_timestamp" if bits >> CLOCK else "overruled", reason)
