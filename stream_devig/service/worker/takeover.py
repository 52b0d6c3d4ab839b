"""Rebuilding a partition's state from Kafka: its checkpoints, then a silent replay of its input."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from typing import Any, Final

import msgspec
import structlog
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from stream_devig.errors import CheckpointError, StreamDevigError
from stream_devig.service.kafka import DEADLINE, connected
from stream_devig.service.topics import TopicError
from stream_devig.service.worker.changelog import Changelog, Position, Saved, fingerprint
from stream_devig.service.worker.layout import repartitioned
from stream_devig.service.worker.metrics import WorkerMetrics
from stream_devig.service.worker.settings import Job
from stream_devig.service.worker.shard import Shard, one_turn

OUR_OFFSETS: Final = "stream-devig"
"""Marks the group offsets that a worker commits, as opposed to those an operator sets."""
READER_OPTIONS: Final = {
    "isolation_level": "read_committed",
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    # A broker gets one fetch at a time, so a long poll on quiet partitions delays busy ones.
    "fetch_max_wait_ms": 50,
    "retry_backoff_ms": 20,
}


class DataLost(StreamDevigError):
    """Input or state that the partition needs is no longer in Kafka."""


class Superseded(Exception):
    """Another worker took the partition while we were reading its state."""


class Takeover:
    """Run only after fencing the partition's last writer."""

    def __init__(self, job: Job, partition: int, partitions: int, metrics: WorkerMetrics) -> None:
        self._job = job
        self._metrics = metrics
        self._partitions = partitions
        self._input = TopicPartition(job.kafka.updates_topic, partition)
        self._state = TopicPartition(job.checkpoints_topic, partition)
        self._lost = False

    async def run(self) -> Shard:
        kafka, both = self._job.kafka, [self._input, self._state]
        options = READER_OPTIONS | {"max_partition_fetch_bytes": 4 * 2**20, "fetch_max_wait_ms": 5}
        async with (
            connected(AIOKafkaConsumer, kafka, **options) as reader,
            # The end that a committed reader sees can trail the last commit.
            connected(AIOKafkaConsumer, kafka, retry_backoff_ms=20) as uncommitted,
        ):
            starts = await uncommitted.beginning_offsets(both)
            ends = await uncommitted.end_offsets(both)
            changelog = Changelog()
            async for records in _read(reader, self._state, starts[self._state], ends[self._state]):
                for record in records:
                    changelog.add(record.key, record.value)
                await asyncio.sleep(0)
            # Only a newer owner could have written since, and we may have read half of that.
            if (await uncommitted.end_offsets([self._state]))[self._state] != ends[self._state]:
                raise Superseded(f"another worker has taken partition {self._input.partition}")
            try:
                position, saved = changelog.open()
                position = await self._check_state(position, saved, starts[self._input])
                position = await self._check_input(
                    reader, position, starts[self._input], ends[self._input]
                )
                return await self._rebuild(reader, position, saved)
            except CheckpointError as error:
                raise CheckpointError(
                    f"cannot read partition {self._state.partition} of {self._state.topic}: "
                    f"{error}. Run the release that wrote it, or begin again under a new "
                    "--group-id and --checkpoints-topic"
                ) from None

    async def _rebuild(self, reader: Any, position: Position, saved: dict[str, Saved]) -> Shard:
        shard = Shard(self._job.engine, self._input.partition, position, saved)
        # The engine evicts in the order that it last heard of each match.
        for count, each in enumerate(sorted(saved.values(), key=lambda each: each.offset)):
            shard.restore(each)
            if count % 100 == 0:
                await asyncio.sleep(0)
        shard.replay([], saved)
        async for records in _read(reader, self._input, position.replay_from, position.offset):
            waiting = deque(records)
            while waiting:
                for batch in one_turn(waiting):
                    shard.replay(batch, saved)
                await asyncio.sleep(0)
        if self._lost:
            shard.ledger.urgent.update(saved)
        return shard

    async def _check_state(
        self, position: Position | None, saved: dict[str, Saved], first_input: int
    ) -> Position:
        topic, where = (
            self._input.topic,
            f"partition {self._state.partition} of {self._state.topic}",
        )
        if position is None:
            committed = await self._group_offset()
            if saved or committed.metadata == OUR_OFFSETS:
                self._lose(f"{where} has lost the state of group {self._job.worker.group_id}")
            offset = committed.offset if committed.offset >= 0 else first_input
            return Position(offset, offset, topic=topic, partitions=self._partitions)
        if position.topic != topic:
            raise TopicError(
                f"{where} holds state for {position.topic}, not {topic}: "
                "give another --checkpoints-topic"
            )
        if position.partitions != self._partitions:
            raise repartitioned(self._job, position.partitions)
        found = sum(1 for each in saved.values() if each.compressed)
        if found < position.checkpoints:
            self._lose(f"{where} has only {found} of its {position.checkpoints} checkpoints")
        return position

    async def _check_input(self, reader: Any, position: Position, start: int, end: int) -> Position:
        where = f"partition {self._input.partition} of {self._input.topic}"
        if position.offset > end or not await self._still_holds(reader, position.last_read, start):
            self._lose(
                f"{where} no longer holds what was read up to offset {position.offset}: "
                "it has been cut short or created again"
            )
            return msgspec.structs.replace(
                position, offset=start, replay_from=start, last_read=None
            )
        if position.replay_from < start:
            self._lose(
                f"offsets {position.replay_from} to {start - 1} of {where} expired while they were "
                "still needed. Raise that topic's retention.ms"
            )
            self._metrics.skipped.inc(start - position.replay_from)
            offset = max(position.offset, start)
            return msgspec.structs.replace(position, offset=offset, replay_from=start)
        return position

    async def _still_holds(
        self, reader: Any, last_read: tuple[int, int] | None, start: int
    ) -> bool:
        """A new topic of the old name can have grown past our offset, so its end proves nothing."""
        if last_read is None or last_read[0] < start:
            return True
        batches = _read(reader, self._input, last_read[0], last_read[0] + 1)
        return last_read in [fingerprint(records[0]) async for records in batches]

    def _lose(self, what: str) -> None:
        if not self._job.worker.accept_data_loss:
            raise DataLost(
                f"{what}. To go on with what is left, run once with --accept-data-loss: "
                "alerts may then be missed or repeated"
            )
        structlog.get_logger().warning("data_loss_accepted", detail=what)
        self._lost = True

    async def _group_offset(self) -> Any:
        async with connected(AIOKafkaAdminClient, self._job.kafka) as admin:
            group = self._job.worker.group_id
            offsets = await admin.list_consumer_group_offsets(group, partitions=[self._input])
        return offsets[self._input]


async def _read(
    reader: Any, partition: TopicPartition, start: int, end: int
) -> AsyncIterator[list[Any]]:
    """Go by the reader's position, as markers and compaction leave offsets with no record."""
    if start >= end:
        return
    reader.assign([partition])
    reader.seek(partition, start)
    position, moved_at = start, time.monotonic()
    while position < end:
        for records in (await reader.getmany(timeout_ms=10, max_records=1000)).values():
            yield records
        before, position = position, await reader.position(partition)
        if position > before:
            moved_at = time.monotonic()
        elif time.monotonic() - moved_at > DEADLINE:
            raise TimeoutError(f"reading {partition.topic} stalled at offset {position} of {end}")
