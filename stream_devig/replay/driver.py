"""Feeding items to the engine, and deciding when to take its output."""

import statistics
from collections import deque
from collections.abc import Iterable
from typing import Final

from stream_devig.engine.engine import Engine
from stream_devig.engine.reports import Receipt
from stream_devig.errors import Refused
from stream_devig.feeds.reader import Item, Record
from stream_devig.messages import Rejected, Update
from stream_devig.replay.outputs import Sink
from stream_devig.replay.summary import Summary

# Counts of items rather than sizes of reads, so that the same input gives the same output.
_EVICT_EVERY: Final = 4096
_SNAPSHOTS_EVERY: Final = 128 * _EVICT_EVERY
# The engine holds an evicted match's last snapshot until it is taken.
_EVICTED_HELD: Final = 2000
_WITNESSES: Final = 16
_UNREAD: Final = Refused("", "stands for an item that its reader has rejected")


class Replay:
    def __init__(
        self, engine: Engine, snapshots: Sink, alerts: Sink, rejected: Sink, every_update: bool
    ) -> None:
        self.summary = Summary()
        self._engine = engine
        self._snapshots, self._alerts, self._rejected = snapshots, alerts, rejected
        self._every_update = every_update
        self._items = self._evicted = 0
        self._latest: deque[str] = deque(maxlen=_WITNESSES)
        self._is_busy = self._is_interrupted = False

    def run(self, batches: Iterable[list[Item]]) -> None:
        """Stops early once nobody reads the output. What was read is written, come what may."""
        sinks = self._snapshots, self._alerts, self._rejected
        try:
            for batch in batches:
                self._is_busy = True
                self._apply_batch(batch)
                self._write_alerts()
                if not batch:
                    self._pass_time(caught_up=True)
                    self._write_snapshots()
                    for sink in sinks:
                        sink.flush()
                self._is_busy = False
                if self._is_interrupted:
                    raise KeyboardInterrupt
                if not any(sink.is_open for sink in sinks):
                    break
            else:
                self._is_busy = True
                self._pass_time(caught_up=True)
                self._write_alerts()
        finally:
            self._is_busy = True
            self._write_snapshots()
            stats = self._engine.take_stats()
            self.summary.solver_failures = stats.solver_failures
            self.summary.skipped["other_period"] += stats.other_period_markets

    def interrupt(self, *_: object) -> None:
        """A signal handler that never stops the engine halfway through an update."""
        self._is_interrupted = True
        if not self._is_busy:
            raise KeyboardInterrupt

    def _apply_batch(self, batch: list[Item]) -> None:
        start = 0
        while items := batch[start : start + _EVICT_EVERY - self._items % _EVICT_EVERY]:
            self._apply(items)
            start += len(items)
            self._items += len(items)
            if self._items % _EVICT_EVERY == 0:
                self._pass_time(caught_up=False)
                self._evicted += len(self._engine.evict(self._every_update, announce=True))
                if self._evicted >= _EVICTED_HELD or self._items % _SNAPSHOTS_EVERY == 0:
                    self._write_snapshots()

    def _apply(self, items: list[Item]) -> None:
        updates = [item.update if type(item) is Record else _UNREAD for item in items]
        self._latest.extend(u.match_id for u in updates[-_WITNESSES:] if isinstance(u, Update))
        self.summary.accepted += len(items)  # The rare other outcomes take theirs back.
        for index, receipt in self._engine.apply_all(updates, self._every_update).items():
            item = items[index]
            if isinstance(item, Record):
                self._account(item, receipt)
            else:
                self.summary.accepted -= 1
                self._reject(item)
        if self._every_update:
            self._write_snapshots()

    def _pass_time(self, caught_up: bool) -> None:
        """The feed's time is what its last few updates have reached, so no stray date sets it.

        While more are coming that means all of them, and otherwise the last one or most.
        """
        times = [*filter(None, map(self._engine.time_of, self._latest))] or [0]
        time = max(times[-1], statistics.median_low(times)) if caught_up else min(times)
        self._engine.pass_time(time, self._every_update)

    def _account(self, record: Record, receipt: Receipt) -> None:
        summary = self.summary
        summary.accepted -= receipt.outcome != "accepted"
        summary.ticks += receipt.outcome == "tick"
        summary.late += receipt.outcome == "late"
        summary.duplicate += receipt.outcome == "duplicate"
        if receipt.refusal is not None:
            self._reject(record.rejected(receipt.refusal, receipt.outcome != "refused"))

    def _reject(self, rejected: Rejected) -> None:
        self.summary.count(rejected)
        self._rejected.write([rejected])

    def _write_snapshots(self) -> None:
        snapshots = self._engine.take_snapshots()
        self._evicted = 0
        for snapshot in snapshots:
            self.summary.snapshots[snapshot.status] += 1
        self._snapshots.write(snapshots)

    def _write_alerts(self) -> None:
        alerts = self._engine.take_alerts()
        for alert in alerts:
            self.summary.alerts[alert.kind] += alert.state == "raised"
        self._alerts.write(alerts)
