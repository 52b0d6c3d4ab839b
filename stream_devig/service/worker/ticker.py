"""Writing ticks to the updates topic, so that silence is input like any other.

A tick is written outside the partition's transaction, where an open one would hold up every
reader of the topic. It may then be written twice or late, and either way it changes nothing.
"""

import asyncio
import time
from collections.abc import Mapping
from typing import Any, Final

import msgspec
import structlog
from aiokafka import TopicPartition, errors

from stream_devig.service.kafka import DEADLINE
from stream_devig.service.worker.metrics import WorkerMetrics
from stream_devig.service.worker.owner import Owner

INTERVAL: Final = 0.2
_RESEND_MS: Final = 5000
_RETRY_DENIED: Final = 60.0
_encode: Final = msgspec.json.Encoder().encode


class Ticker:
    def __init__(self, producer: Any, metrics: WorkerMetrics) -> None:
        self._producer, self._metrics = producer, metrics
        self._sent: dict[bytes, int] = {}
        self._denied_at = -_RETRY_DENIED

    async def tick(self, owners: Mapping[TopicPartition, Owner]) -> None:
        """A partition with a backlog gets none, since its matches' next updates may be in it."""
        if time.monotonic() - self._denied_at < _RETRY_DENIED:
            return
        now = int(time.time() * 1000)
        self._sent = {value: at for value, at in self._sent.items() if now - at < _RESEND_MS}
        due = [
            (partition, tick.match_id.encode(), value)
            for partition, owner in owners.items()
            if not owner.behind
            for tick in owner.shard.engine.ticks(now)
            if (value := _encode(tick)) not in self._sent
        ]
        if not due:
            return
        try:
            async with asyncio.timeout(DEADLINE):
                deliveries = [
                    await self._producer.send(topic, value, key, number)
                    for (topic, number), key, value in due
                ]
                await asyncio.gather(*deliveries)
        except errors.TopicAuthorizationFailedError:
            # Prices are still right without ticks, so stopping would be the greater harm.
            self._denied_at = time.monotonic()
            self._metrics.ticks_denied.set(1)
            advice = "grant Write on it, or expiry is announced only by a match's next update"
            structlog.get_logger().error("ticks_denied", topic=due[0][0].topic, advice=advice)
        else:
            self._metrics.ticks_denied.set(0)
            self._sent |= {value: now for _, _, value in due}
