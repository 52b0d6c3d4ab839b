"""Reading a whole topic from where we last stopped.

Partitions are assigned by hand and the group only stores positions. So a restart resumes at
once, and a reader that waits an hour for its sink is not thrown out of a group.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, Final

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from stream_devig.errors import StreamDevigError
from stream_devig.service.daemon import Daemon, Link, Unavailable
from stream_devig.service.kafka import DEADLINE, DENIED, KafkaUnreachable, connected, denied
from stream_devig.service.settings import KafkaSettings

Fetched = dict[Any, list[Any]]
"""aiokafka's records, by partition."""

_IDLE_COMMIT_SECONDS: Final = 5.0
_POLL_MS: Final = 500
_BATCH: Final = 10_000


class FollowerMetrics:
    def __init__(self, daemon: Daemon, name: str) -> None:
        self.lag = daemon.registry.gauge(
            f"{name}_lag", "Offsets from a link's stored position to its topic's end.", "link"
        )
        self.expired = daemon.registry.counter(
            f"{name}_expired", "Offsets that Kafka deleted before they were read.", "link"
        )


class Follower:
    """One consumer's view of the topic. Whatever is fetched counts as done at `commit`."""

    def __init__(self, consumer: Any, topic: str, link: Link, metrics: FollowerMetrics) -> None:
        self._consumer, self._topic, self._link = consumer, topic, link
        self._lag = metrics.lag.labels(link.name)
        self._expired = metrics.expired.labels(link.name)
        self._partitions: list[Any] = []
        self._committed: dict[Any, int] = {}
        self._committed_at = 0.0

    async def start(self, backlog: float) -> None:
        consumer = self._consumer
        metadata = await consumer._client.fetch_all_metadata()
        numbers = metadata.partitions_for_topic(self._topic)
        if not numbers:
            raise _NoTopic(f"Kafka has no topic {self._topic} that this user may read")
        self._partitions = [TopicPartition(self._topic, number) for number in sorted(numbers)]
        consumer.assign(self._partitions)
        firsts = await consumer.beginning_offsets(self._partitions)
        ends = await consumer.end_offsets(self._partitions)
        starts = await self._offsets_ago(backlog)
        for partition in self._partitions:
            stored, first = await consumer.committed(partition), firsts[partition]
            # Past the end, the topic is not the one that we read: it was replaced or cut short.
            if stored is None or stored > ends[partition]:
                continue
            if stored < first:
                self._link.log.error("records_expired", topic=self._topic, offsets=first - stored)
                self._expired.inc(first - stored)
            starts[partition] = max(stored, first)
        self._seek(starts)
        await self.commit()

    async def fetch(self, max_records: int = _BATCH) -> Fetched:
        """The next records, or none after half a second."""
        fetched: Fetched = await self._consumer.getmany(
            timeout_ms=_POLL_MS, max_records=max_records
        )
        return fetched

    async def backlog(self) -> AsyncIterator[Fetched]:
        """The next records, and then the rest of what Kafka held at that moment."""
        yield (fetched := await self.fetch())
        if fetched:
            stable = self._consumer.last_stable_offset
            async for more in self._until({at: stable(at) or 0 for at in self._partitions}):
                yield more

    async def history(self, seconds: float) -> AsyncIterator[Fetched]:
        """The records of the last `seconds` that are done already, to rebuild state from."""
        done, starts = dict(self._committed), await self._offsets_ago(seconds)
        self._seek({at: min(starts[at], done[at]) for at in done})
        async for fetched in self._until(done):
            yield {at: [r for r in rs if r.offset < done[at]] for at, rs in fetched.items()}
        self._seek(done)

    async def reaches_origin(self, seconds: float) -> bool:
        """Whether that much history starts at the first record ever written."""
        starts = await self._offsets_ago(seconds)
        return not any(min(starts[at], done) for at, done in self._committed.items())

    async def go_back(self, seconds: float) -> None:
        """Count the records of the last `seconds` as not done."""
        starts = await self._offsets_ago(seconds)
        self._seek({at: min(starts[at], done) for at, done in self._committed.items()})
        await self.commit()

    async def commit(self) -> None:
        """Store the position. When idle this is repeated, which finds out a dead broker."""
        consumer = self._consumer
        async with asyncio.timeout(DEADLINE):
            positions = {at: await consumer.position(at) for at in self._partitions}
            is_due = time.monotonic() - self._committed_at > _IDLE_COMMIT_SECONDS
            if is_due or positions != self._committed:
                await consumer.commit(positions)
                self._committed, self._committed_at = positions, time.monotonic()
        if len(consumer.partitions_for_topic(self._topic) or ()) > len(positions):
            raise Unavailable(f"{self._topic} has new partitions")

    async def watch_lag(self) -> None:
        """Asks Kafka, since a reader that is waiting for its sink learns nothing by fetching."""
        while True:
            try:
                ends = await self._consumer.end_offsets(self._partitions)
                self._lag.set(sum(max(0, ends[at] - done) for at, done in self._committed.items()))
            except errors.KafkaError, TimeoutError:
                pass
            await asyncio.sleep(2)

    async def _until(self, ends: Mapping[Any, int]) -> AsyncIterator[Fetched]:
        # Markers and compaction leave gaps, so this goes by position and not by record.
        consumer, last, moved_at = self._consumer, None, time.monotonic()
        while True:
            positions = {at: await consumer.position(at) for at in ends}
            behind = [at for at, end in ends.items() if positions[at] < end]
            if not behind:
                return
            if positions != last:
                last, moved_at = positions, time.monotonic()
            elif time.monotonic() - moved_at > 3 * DEADLINE:
                raise TimeoutError
            consumer.pause(*ends.keys() - behind)
            yield await consumer.getmany(timeout_ms=20, max_records=_BATCH)
            consumer.resume(*ends)

    async def _offsets_ago(self, seconds: float) -> dict[Any, int]:
        since = int(max(0, time.time() - seconds) * 1000)
        async with asyncio.timeout(2 * DEADLINE):
            if not since:
                return dict(await self._consumer.beginning_offsets(self._partitions))
            ends = await self._consumer.end_offsets(self._partitions)
            found = await self._consumer.offsets_for_times(dict.fromkeys(self._partitions, since))
        return {at: found[at].offset if found[at] else ends[at] for at in self._partitions}

    def _seek(self, offsets: Mapping[Any, int]) -> None:
        for partition, offset in offsets.items():
            self._consumer.seek(partition, offset)


class _NoTopic(Unavailable):
    """A slip of the user's at the start, and an outage later."""


async def follow(
    kafka: KafkaSettings,
    topic: str,
    group: str,
    backlog: float,
    link: Link,
    metrics: FollowerMetrics,
    work: Callable[[Follower], Awaitable[None]],
) -> None:
    """Run `work` for ever, starting it again from the stored position after any outage.

    With no stored position, reading starts `backlog` seconds ago.
    """
    has_started = False
    while True:
        try:
            async with connected(
                AIOKafkaConsumer,
                kafka,
                group_id=group,
                enable_auto_commit=False,
                isolation_level="read_committed",
                auto_offset_reset="none",
                fetch_max_wait_ms=100,
                metadata_max_age_ms=30_000,
            ) as consumer:
                follower = Follower(consumer, topic, link, metrics)
                async with asyncio.timeout(3 * DEADLINE):
                    await follower.start(backlog)
                has_started = True
                watching = asyncio.create_task(follower.watch_lag())
                try:
                    await work(follower)
                finally:
                    watching.cancel()
        except DENIED as error:
            raise denied(error) from None
        except (errors.KafkaError, TimeoutError) as error:
            await link.back_off(Unavailable(f"cannot read {topic} from Kafka ({error!r})"))
        except Unavailable as error:
            if isinstance(error, _NoTopic) and not has_started:
                raise StreamDevigError(f"{error}: check its name") from None
            await link.back_off(error)
        except KafkaUnreachable as error:
            await link.back_off(Unavailable(str(error)))
