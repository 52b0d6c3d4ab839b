"""One input partition's engine, and what it owes Kafka. No I/O."""

import contextlib
import itertools
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Final

import msgspec
import structlog
from msgspec import Struct, field

from stream_devig.decoding import decode_update
from stream_devig.engine.engine import Engine
from stream_devig.engine.reports import Receipt
from stream_devig.errors import Refused
from stream_devig.messages import Alert, Rejected, Update
from stream_devig.service.worker.changelog import (
    Position,
    Record,
    Saved,
    fingerprint,
    position_record,
)
from stream_devig.service.worker.ledger import Ledger
from stream_devig.settings import Settings

_encode: Final = msgspec.json.Encoder().encode
_TURN: Final = 0.01
_BATCH: Final = 128
_OLDEST_ARRIVAL_MS: Final = 600_000
_ARRIVAL_STEP_MS: Final = 250
_END_OF_TIME: Final = 2**62
# Input stops at either of these until the output has been taken, which bounds memory.
MAX_UNSENT_UPDATES: Final = 50_000
MAX_UNSENT_REJECTED_BYTES: Final = 16 * 2**20


def one_turn(records: deque[Any]) -> Iterator[list[Any]]:
    """Take batches for as long as the event loop can wait, which also sends and keeps heartbeats.

    A count would not do, as an update of a huge, senseless match costs hundreds of normal ones.
    """
    end = time.perf_counter() + _TURN
    while records:
        yield [records.popleft() for _ in range(min(len(records), _BATCH))]
        if time.perf_counter() > end:
            return


class Outgoing(Struct):
    """Records for each topic."""

    snapshots: list[Record]
    alerts: list[Record]
    rejected: list[Record]
    changelog: list[Record] = []


class Tally(Struct):
    """What a transaction holds. It reaches the metrics only once that has committed."""

    outcomes: Counter[str] = field(default_factory=Counter)
    refusals: Counter[tuple[str, bool]] = field(default_factory=Counter)
    """By code, and whether only some markets were refused."""
    alerts: list[Alert] = []
    snapshots: int = 0


class Shard:
    """To take over: `restore` each saved match, `replay` up to `start.offset`, then `consume`."""

    def __init__(
        self, settings: Settings, partition: int, start: Position, saved: Mapping[str, Saved]
    ) -> None:
        self.engine = Engine(settings)
        self.engine.feed_time = start.feed_time
        self.offset = start.offset
        self.ledger = Ledger(saved, start.offset, start.partitions)
        self._partition = partition
        self._start = start
        self._last_read = start.last_read
        self._alerts: list[Alert] = []
        self._rejected: list[Record] = []
        self._tally = Tally()
        self._unsent_updates = self._unsent_bytes = 0

    @property
    def full(self) -> bool:
        return (
            self._unsent_updates >= MAX_UNSENT_UPDATES
            or self._unsent_bytes >= MAX_UNSENT_REJECTED_BYTES
        )

    def restore(self, saved: Saved) -> None:
        if saved.compressed:
            self.engine.restore(saved.checkpoint())

    def replay(self, records: Iterable[Any], saved: Mapping[str, Saved]) -> None:
        """Apply input whose output is already committed, less what the checkpoints cover."""
        now = int(time.time() * 1000)

        def arrival(record: Any) -> int:
            # A producer may stamp a record with its recorded odds' old date.
            recent = now - _OLDEST_ARRIVAL_MS < record.timestamp < now
            return int(record.timestamp - record.timestamp % _ARRIVAL_STEP_MS if recent else now)

        committed = (record for record in records if record.offset < self._start.offset)
        for arrived, some in itertools.groupby(committed, arrival):
            updates, offsets = [], []
            for record in some:
                if isinstance(update := self._decode(record), Update):
                    covered = saved.get(update.match_id)
                    if covered is None or covered.offset <= record.offset:
                        updates.append(update)
                        offsets.append(record.offset)
            self.engine.set_time(arrived)
            with self.engine.replaying():
                self._apply(updates, offsets)
        # Committed alerts are all in the checkpoints. Any alert here is therefore news, such as
        # changed settings bring, and must be published.
        self._collect_alerts()
        self.engine.discard_output()
        self.engine.feed_time = self._start.feed_time

    def consume(self, records: Sequence[Any]) -> None:
        """Apply new input: one or more Kafka records, in order."""
        offsets = [record.offset for record in records]
        receipts = self._apply([*map(self._decode, records)], offsets)
        self._tally.outcomes["accepted"] += len(records) - len(receipts)
        for index, receipt in receipts.items():
            self._tally.outcomes[receipt.outcome] += 1
            if receipt.refusal:
                self._reject(records[index], receipt.refusal, partial=receipt.outcome != "refused")
                self._keep_from_replay(records[index], receipt.refusal.code)
        self.offset, self._last_read = offsets[-1] + 1, fingerprint(records[-1])
        self._unsent_updates += len(records)
        self.ledger.urgent.update(self.engine.evict(announce=True))

    def take_output(self) -> Outgoing:
        """What may be sent now, inside the open transaction."""
        self._collect_alerts()
        snapshots = self.engine.take_snapshots()
        outgoing = Outgoing(
            [(snapshot.match_id.encode(), _encode(snapshot)) for snapshot in snapshots],
            [(alert.match_id.encode(), _encode(alert)) for alert in self._alerts],
            self._rejected,
        )
        self._tally.snapshots += len(snapshots)
        self._tally.alerts += self._alerts
        self._alerts, self._rejected = [], []
        self._unsent_updates = self._unsent_bytes = 0
        return outgoing

    def take_commit(self, now: float, closing: bool = False) -> tuple[Outgoing, Tally]:
        """All that the open transaction still lacks. `closing` saves matches that could wait."""
        outgoing = self.take_output()
        outgoing.changelog = self.ledger.take(self.engine, self.offset, now, closing)
        position = msgspec.structs.replace(
            self._start,
            offset=self.offset,
            replay_from=self.ledger.replay_from(self.offset),
            feed_time=self.engine.feed_time,
            checkpoints=len(self.ledger.stored),
            last_read=self._last_read,
        )
        outgoing.changelog.append(position_record(position))
        tally, self._tally = self._tally, Tally()
        return outgoing, tally

    def _decode(self, record: Any) -> Update | Refused:
        if record.value is None:
            return Refused("no_value", "the record's value is null: send an update as JSON")
        # Kafka's own default refuses a record from the future, but allows one with no time.
        now_ms = record.timestamp if record.timestamp >= 0 else int(time.time() * 1000)
        try:
            update = decode_update(record.value, now_ms)
        except Refused as refused:
            # A copy, since the tracebacks would keep the whole batch until a full collection.
            return Refused(refused.code, refused.reason)
        # Any partitioner keeps equal keys together. Nothing else keeps a match on one worker.
        if record.key != update.match_id.encode():
            if record.key:
                return Refused(
                    "wrong_key", "the record's key is not its match_id: use that, as plain UTF-8"
                )
            if self._start.partitions > 1:
                return Refused(
                    "no_key",
                    "the record has no key: use its match_id, or send it with stream-devig ingest",
                )
        return update

    def _apply(self, updates: Sequence[Update | Refused], offsets: list[int]) -> dict[int, Receipt]:
        receipts, unsaved = self.engine.apply_all(updates), self.ledger.unsaved
        for index, update in enumerate(updates):
            if isinstance(update, Refused):
                continue
            if index not in receipts or update.match_id in self.engine:
                unsaved.setdefault(update.match_id, offsets[index])
        for index, receipt in receipts.items():
            update, refusal = updates[index], receipt.refusal
            if refusal and refusal.code == "internal_error" and isinstance(update, Update):
                # Stopping would stall the partition for good, as every restart meets this record.
                where = self._where(offsets[index])
                structlog.get_logger().error(
                    "engine_failed", position=where, exc_info=refusal.__cause__
                )
                self.ledger.urgent.add(update.match_id)
        return receipts

    def _keep_from_replay(self, record: Any, code: str) -> None:
        """Replay holds fewer matches and has a later clock, so it might accept what we did not."""
        if code == "too_many_matches" or (code == "future_timestamp" and record.timestamp < 0):
            with contextlib.suppress(Refused):
                self.ledger.urgent.add(decode_update(record.value, _END_OF_TIME).match_id)

    def _reject(self, record: Any, refused: Refused, partial: bool) -> None:
        rejected = Rejected.of(refused, self._where(record.offset), record.value or b"", partial)
        value = _encode(rejected)
        self._rejected.append((record.key and record.key[:1024], value))
        self._unsent_bytes += len(value)
        self._tally.refusals[refused.code, partial] += 1

    def _collect_alerts(self) -> None:
        if alerts := self.engine.take_alerts():
            self._alerts += alerts
            self.ledger.urgent.update(alert.match_id for alert in alerts)

    def _where(self, offset: int) -> str:
        return f"{self._start.topic}:{self._partition}:{offset}"
