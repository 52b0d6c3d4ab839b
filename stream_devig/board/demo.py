"""Feeding a board from an engine in the same process: a simulated day, or files."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import Final

import structlog

from stream_devig.board import prices
from stream_devig.board.server import in_thread
from stream_devig.board.settings import QuoteLives
from stream_devig.board.state import Board
from stream_devig.engine.engine import Engine
from stream_devig.errors import InputError
from stream_devig.feeds import Item, Record
from stream_devig.messages import Rejected, Update, to_millis
from stream_devig.service.metrics import Metrics
from stream_devig.settings import Settings
from stream_devig.simulator.feed import simulate
from stream_devig.simulator.scenario import Scenario

_TICK_SECONDS: Final = 0.05
_BATCH: Final = 500
# The day begins a while ago, so that the charts and the alert feed have something to show.
_LEAD_IN_MS: Final = 600_000
_LEAD_IN_BOOKS: Final = 600  # a larger day would take too long to catch up
_LEAD_IN_STEP_MS: Final = 5_000
_WARMING_UP: Final = "Warming up. The first start compiles the solver, which takes a little while."
_REFUSALS_LOGGED: Final = 10
_WITNESSES: Final = 16

log: Final = structlog.get_logger()


class Demo:
    def __init__(self, settings: Settings, source: str) -> None:
        lives = {name: getattr(settings, name) for name in QuoteLives.__struct_fields__}
        self.board = Board(source, QuoteLives(**lives))
        self.board.vitals.notice = _WARMING_UP
        self.metrics = Metrics()
        self._engine = Engine(settings)
        self._outcomes: Counter[str] = Counter()
        self._refusals: list[Rejected] = []
        self._latest_times: deque[int] = deque(maxlen=_WITNESSES)

    async def play_day(self, scenario: Scenario) -> None:
        """An endless simulated day, in real time."""
        await self._warm_up()
        vitals = self.board.vitals
        lead_in = _LEAD_IN_MS if scenario.matches * scenario.bookmakers <= _LEAD_IN_BOOKS else 0
        caught_up: float = vitals.now()
        feed = simulate(scenario, start=vitals.now() - lead_in, lead_in=lead_in)
        update = next(feed)
        while True:
            due = to_millis(update.ts)
            batch: list[Update] = []
            await asyncio.sleep(due / 1000 - time.time())
            until = min(max(time.time() * 1000, due), due + _LEAD_IN_STEP_MS)
            is_past = due < caught_up
            if is_past:
                # The page's clock runs with the lead-in, or every price would show as expired.
                caught_up, vitals.replay_time = time.time() * 1000, due
            elif vitals.updates is None:
                vitals.updates, vitals.replay_time = 0, None
            while to_millis(update.ts) <= until and len(batch) < _BATCH:
                batch.append(update)
                update = next(feed)
            self._publish(batch, since=None if is_past else due / 1000)

    async def play_files(self, batches: Iterator[list[Item]], rate: float) -> None:
        """Files at `rate` updates a second, by their own clock. Then the last prices stay up."""
        await self._warm_up()
        vitals, size = self.board.vitals, min(max(int(rate * _TICK_SECONDS), 1), _BATCH)
        vitals.updates = 0
        while (items := await in_thread(lambda: next(batches, None))) is not None:
            for start in range(0, len(items), size):
                began, some = time.time(), items[start : start + size]
                self._publish(some, since=began)
                await asyncio.sleep(began + len(some) / rate - time.time())
        refused, total = self._outcomes["refused"], self._outcomes.total()
        first = f" The first: {self._refusals[0].reason}" if self._refusals else ""
        if not self._outcomes["accepted"]:
            raise InputError(f"nothing to show: {refused:,} of {total:,} records refused.{first}")
        vitals.notice = f"The replay is over: {total:,} records, {refused:,} refused.{first}"
        log.info("replay_over", **self._outcomes)
        await asyncio.Event().wait()

    async def _warm_up(self) -> None:
        await in_thread(self._engine.warm_up)
        await in_thread(prices.warm_up)
        self.board.warm, self.board.vitals.notice = True, None

    def _publish(self, items: Sequence[Update | Item], since: float | None) -> None:
        """Price a batch and show it. `since` is when it was due, unless it is of the lead-in."""
        board, engine, metrics = self.board, self._engine, self.metrics
        outcomes = Counter(map(self._apply, items))
        # As in `replay`, only a time that the last few updates all reach: one date may be stray.
        engine.pass_time(min(self._latest_times, default=0))
        engine.evict()
        snapshots, alerts = engine.take_snapshots(), engine.take_alerts()
        for snapshot in snapshots:
            board.add_snapshot(snapshot)
        for alert in alerts:
            board.add_alert(alert)
        self._outcomes += outcomes
        if board.vitals.updates is not None:
            board.vitals.updates += len(items)
        if since is not None:
            latency = max(time.time() - since, 0)
            board.vitals.latencies.append(latency)
            metrics.publish_latency.observe(latency)
        metrics.count_updates(outcomes)
        metrics.snapshots.inc(len(snapshots))
        metrics.count_alerts(alerts)
        metrics.add_stats(engine.take_stats())
        metrics.set_matches(engine.count_by_status())

    def _apply(self, item: Update | Item) -> str:
        if isinstance(item, Rejected):
            self._refuse(item)
            return "refused"
        update = item.update if isinstance(item, Record) else item
        receipt = self._engine.apply(update)
        if receipt.refusal:
            record = item if isinstance(item, Record) else Record(update, b"", "simulator")
            self._refuse(record.rejected(receipt.refusal, receipt.outcome != "refused"))
        if receipt.outcome == "accepted":
            self.board.quotes.add(update)
            self._latest_times.append(to_millis(update.ts))
            if isinstance(item, Record):
                self.board.vitals.replay_time = to_millis(update.ts)
        return receipt.outcome

    def _refuse(self, rejected: Rejected) -> None:
        self.metrics.count_refusals(rejected.code, rejected.partial)
        if len(self._refusals) < _REFUSALS_LOGGED:
            self._refusals.append(rejected)
            log.warning("refused", position=rejected.position, reason=rejected.reason)
