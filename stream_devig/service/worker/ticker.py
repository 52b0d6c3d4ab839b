"""Writing ticks to the updates topic, so that silence is input like any other.

A tick is written outside the partition's transaction, where an open one would hold up every
reader of the topic. It may then be written twice or late, and either way it changes nothing. It
also lands behind any backlog, so it never overtakes an update that is already in Kafka.
"""

import asyncio
import time
from collections.abc import Mapping
from typing import Any, Final

import msgspec
import structlog
from aiokafka import TopicPartition, errors

from stream_devig import limits
from stream_devig.messages import Update, to_millis
from stream_devig.service.kafka import DEADLINE
from stream_devig.service.worker.metrics import WorkerMetrics
from stream_devig.service.worker.owner import Owner

_INTERVAL: Final = 0.2
_INTERVAL_DENIED: Final = 5.0
_encode: Final = msgspec.json.Encoder().encode

type Addressed = tuple[TopicPartition, Update]


class Ticker:
    def __init__(self, producer: Any, metrics: WorkerMetrics) -> None:
        self._producer, self._metrics = producer, metrics
        self._written: dict[TopicPartition, int] = {}
        """The offset of each partition's last tick. It gets no more until it has read that."""
        self._denied: list[Addressed] = []
        """A tick to try again, so that a grant is noticed even when none is due."""

    @property
    def interval(self) -> float:
        return _INTERVAL_DENIED if self._denied else _INTERVAL

    async def tick(self, owners: Mapping[TopicPartition, Owner]) -> None:
        now = int(time.time() * 1000)
        due = [
            (partition, tick)
            for partition, owner in owners.items()
            if owner.shard.offset > self._written.get(partition, -1)
            for tick in owner.shard.engine.ticks(now)
            # One that would be refused, for a feed whose clock is fast, would stay due for ever.
            if to_millis(tick.ts) <= now + limits.FUTURE_MS
        ]
        try:
            await self._write(due or self._denied)
        except errors.TopicAuthorizationFailedError:
            # Prices are still right without ticks, so stopping would be the greater harm.
            if not self._denied:
                self._denied = due[:1]
                advice = "grant Write on it, or expiry is announced only by a match's next update"
                structlog.get_logger().error("ticks_denied", topic=due[0][0].topic, advice=advice)
        else:
            self._denied = []
        self._metrics.ticks_denied.set(bool(self._denied))

    async def _write(self, ticks: list[Addressed]) -> None:
        async with asyncio.timeout(DEADLINE):
            deliveries = [
                await self._producer.send(topic, _encode(tick), tick.match_id.encode(), number)
                for (topic, number), tick in ticks
            ]
            for written in await asyncio.gather(*deliveries):
                self._written[written.topic_partition] = written.offset
