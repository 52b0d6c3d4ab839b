"""Feeding a board from Kafka. It joins no group and writes nothing, so no worker waits for it."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine
from typing import Any, Final

import msgspec
import structlog
from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient

from stream_devig.board import prices
from stream_devig.board.server import in_thread
from stream_devig.board.state import MOST_MATCHES, Board
from stream_devig.decoding import decode_update
from stream_devig.errors import Refused, StreamDevigError
from stream_devig.messages import Alert, Snapshot, to_millis
from stream_devig.service.kafka import DENIED, connected, denied
from stream_devig.service.metrics import Registry
from stream_devig.service.settings import KafkaSettings

INPUT_BACKLOG: Final = 200_000
"""Updates read back at the start, and the most that the board falls behind before it skips."""
_RETRY_SECONDS: Final = 1.0
_CHECK_SECONDS: Final = 2.0
_ANSWER_SECONDS: Final = 5.0
_POLL: Final = {"timeout_ms": 100, "max_records": 2_000}
_CONSUMER: Final = {
    "isolation_level": "read_committed",
    "auto_offset_reset": "earliest",
    # A broker answers one request at a time, so an idle fetch holds up whatever follows it.
    "fetch_max_wait_ms": 50,
    "max_partition_fetch_bytes": 4 * 2**20,
}
_LOST: Final = "The board has lost Kafka: these prices are not current. Trying again…"

_decode_snapshot: Final = msgspec.json.Decoder(Snapshot).decode
_decode_alert: Final = msgspec.json.Decoder(Alert).decode
log: Final = structlog.get_logger()


class Tail:
    def __init__(self, board: Board, kafka: KafkaSettings, registry: Registry) -> None:
        self._board, self._kafka = board, kafka
        board.current = False
        self._unreadable = registry.counter(
            "board_unreadable_records", "Records in the output topics that could not be decoded."
        )
        self._skipped = registry.counter(
            "board_skipped_updates", "Updates whose quotes went unseen, to keep up."
        )
        self._awaited: dict[str, tuple[int, int]] = {}
        """By match, an update not yet priced: its `ts`, and when it entered Kafka."""

    async def check_connection(self) -> None:
        """Raise what is wrong with the settings now, rather than retry them for ever."""
        async with connected(AIOKafkaAdminClient, self._kafka):
            pass

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_trying(self._follow_output, self._lose_output))
            tasks.create_task(self._keep_trying(self._follow_input, self._lose_input))
            await in_thread(prices.warm_up)
            self._board.warm = True

    async def _keep_trying(
        self, follow: Callable[[], Coroutine[Any, Any, None]], lose: Callable[[str], None]
    ) -> None:
        while True:
            try:
                await follow()
            except DENIED as error:
                lose(str(denied(error)))
            except (StreamDevigError, errors.KafkaError, OSError) as error:
                lose(str(error) or "Kafka did not answer in time")
            await asyncio.sleep(_RETRY_SECONDS)

    def _lose_output(self, cause: str) -> None:
        if not self._board.vitals.fault:
            log.warning("output_lost", cause=cause)
        self._board.vitals.fault, self._board.current = _LOST, False

    def _lose_input(self, cause: str) -> None:
        if self._board.vitals.updates is not None:
            log.warning("input_lost", cause=cause)
        self._board.vitals.updates = None

    async def _partitions(self, *topics: str) -> list[TopicPartition]:
        """Every partition of the topics, once they all exist."""
        async with connected(AIOKafkaAdminClient, self._kafka) as admin:
            while True:
                async with asyncio.timeout(_ANSWER_SECONDS):
                    # Asking by name could make the broker create them, with the wrong settings.
                    described = await admin.describe_topics()
                counts = {topic["topic"]: len(topic["partitions"]) for topic in described}
                if all(map(counts.get, topics)):
                    return [TopicPartition(t, n) for t in topics for n in range(counts[t])]
                await asyncio.sleep(_RETRY_SECONDS)

    async def _follow_output(self) -> None:
        board, vitals, kafka = self._board, self._board.vitals, self._kafka
        vitals.notice = (
            f"Waiting for the topics {kafka.snapshots_topic} and {kafka.alerts_topic}: start "
            "`stream-devig run`, which creates them, and check that this user may read them."
        )
        partitions = await self._partitions(kafka.snapshots_topic, kafka.alerts_topic)
        async with connected(AIOKafkaConsumer, kafka, **_CONSUMER) as consumer:
            consumer.assign(partitions)
            ends = await _end_offsets(consumer)
            # After an outage the topics may not be those that were read before it.
            board.clear()
            vitals.fault, vitals.notice = None, "Catching up with the workers' output…"
            latest: dict[bytes | None, bytes | None] = {}
            next_showing, next_check = 0.0, time.monotonic() + _CHECK_SECONDS
            while True:
                for partition, records in (await consumer.getmany(**_POLL)).items():
                    if partition.topic == kafka.alerts_topic:
                        self._show_alerts(records)
                    else:
                        latest.update((record.key, record.value) for record in records)
                # A busy match's snapshots overwrite each other unread, so that decoding takes
                # a fifth of a core at most, however many workers there are.
                if (began := time.monotonic()) >= next_showing or len(latest) > MOST_MATCHES:
                    spent = time.thread_time()
                    self._show_snapshots(latest)
                    next_showing = began + 5 * (time.thread_time() - spent)
                    if not board.current and await _has_reached(consumer, ends):
                        board.current, vitals.notice = True, None
                        log.info("caught_up", matches=len(board.matches))
                if began >= next_check:
                    await _end_offsets(consumer)
                    next_check = time.monotonic() + _CHECK_SECONDS
                await asyncio.sleep(0)

    def _show_alerts(self, records: list[Any]) -> None:
        for record in records:
            try:
                self._board.add_alert(_decode_alert(record.value or b""))
            except ValueError, RecursionError:
                self._unreadable.inc()

    def _show_snapshots(self, latest: dict[bytes | None, bytes | None]) -> None:
        now = time.time()
        for key, value in latest.items():
            if value is None:
                self._board.remove((key or b"").decode(errors="replace"))
                continue
            try:
                snapshot = _decode_snapshot(value)
                ts = to_millis(snapshot.ts)
                self._board.add_snapshot(snapshot, value)
            except ValueError, TypeError, RecursionError:
                self._unreadable.inc()
                continue
            awaited = self._awaited.get(snapshot.match_id)
            if awaited and ts >= awaited[0]:
                del self._awaited[snapshot.match_id]
                self._board.vitals.latencies.append(max(now - awaited[1] / 1000, 0))
        latest.clear()

    async def _follow_input(self) -> None:
        partitions = await self._partitions(self._kafka.updates_topic)
        backlog, vitals = INPUT_BACKLOG // len(partitions), self._board.vitals
        async with connected(AIOKafkaConsumer, self._kafka, **_CONSUMER) as consumer:
            consumer.assign(partitions)
            began_at = ends = await _end_offsets(consumer)
            for partition, end in ends.items():
                consumer.seek(partition, max(end - backlog, 0))
            vitals.updates, next_check = 0, time.monotonic() + _CHECK_SECONDS
            while True:
                for partition, records in (await consumer.getmany(**_POLL)).items():
                    for record in records:
                        is_new = record.offset >= began_at[partition]
                        vitals.updates += self._show_update(record, is_new) and is_new
                if time.monotonic() >= next_check:
                    for partition, end in (await _end_offsets(consumer)).items():
                        if (behind := end - await consumer.position(partition)) > backlog:
                            consumer.seek(partition, end)
                            vitals.updates += behind
                            self._skipped.inc(behind)
                    next_check = time.monotonic() + _CHECK_SECONDS
                await asyncio.sleep(0)

    def _show_update(self, record: Any, is_new: bool) -> bool:
        """False for a worker's tick, which must not make a dead feed look alive."""
        with contextlib.suppress(Refused):  # The workers report these.
            sent_at = record.timestamp if record.timestamp >= 0 else int(time.time() * 1000)
            update = decode_update(record.value or b"", sent_at)
            if update.tick:
                return False
            self._board.quotes.add(update)
            if is_new and update.match_id not in self._awaited:
                entry, ts = self._board.matches.get(update.match_id), to_millis(update.ts)
                if entry is None or ts > to_millis(entry.row.ts):
                    if len(self._awaited) >= MOST_MATCHES:
                        self._awaited.clear()
                    self._awaited[update.match_id] = (ts, sent_at)
        return True


async def _end_offsets(consumer: Any) -> dict[TopicPartition, int]:
    """Doubles as a check of the connection, since a consumer retries in silence."""
    async with asyncio.timeout(_ANSWER_SECONDS):
        return dict(await consumer.end_offsets(list(consumer.assignment())))


async def _has_reached(consumer: Any, ends: dict[TopicPartition, int]) -> bool:
    async with asyncio.timeout(_ANSWER_SECONDS):
        return all([await consumer.position(each) >= end for each, end in ends.items()])
