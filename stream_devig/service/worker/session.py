"""One membership of the consumer group. Any failure ends it, and nothing of it is reused."""

import asyncio
import contextlib
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from typing import Any, Final

import structlog
from aiokafka import (
    AIOKafkaConsumer,
    AIOKafkaProducer,
    ConsumerRebalanceListener,
    TopicPartition,
    errors,
)
from aiokafka.structs import OffsetAndMetadata

from stream_devig.messages import Status
from stream_devig.service.kafka import DEADLINE, connected
from stream_devig.service.worker.layout import prepare_topics, repartitioned
from stream_devig.service.worker.metrics import Health, WorkerMetrics
from stream_devig.service.worker.owner import Owner
from stream_devig.service.worker.settings import Job
from stream_devig.service.worker.takeover import OUR_OFFSETS, READER_OPTIONS
from stream_devig.service.worker.ticker import Ticker

_SLICE: Final = 500
"""Records taken at a time. With more than this still waiting, a partition is behind."""
_WATCH_INTERVAL: Final = 0.25
_REBALANCE_TIMEOUT: Final = 2 * DEADLINE
_STALL_TIMEOUT: Final = 3 * DEADLINE
_CLOSING_TIMEOUT: Final = 8.0


async def run_session(
    job: Job, metrics: WorkerMetrics, health: Health, stopping: Callable[[], bool]
) -> None:
    """Serve until `stopping`, then commit and leave the group."""
    counts = await prepare_topics(job)
    session_ms = int(job.worker.session_timeout * 1000)
    rebalance_ms = int(_REBALANCE_TIMEOUT * 1000)
    async with (
        connected(
            AIOKafkaConsumer,
            job.kafka,
            group_id=job.worker.group_id,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 4, 1000),
            rebalance_timeout_ms=rebalance_ms,
            # A request to join is answered only when the slowest member has joined too.
            request_timeout_ms=rebalance_ms + 5000,
            **READER_OPTIONS,
        ) as consumer,
        connected(AIOKafkaConsumer, job.kafka, metadata_max_age_ms=5000, **READER_OPTIONS) as probe,
    ):
        try:
            async with asyncio.TaskGroup() as tasks:
                session = Session(job, counts, metrics, health, consumer, probe, tasks)
                await session.serve(stopping)
        finally:
            metrics.lag.clear()
            metrics.partitions.set(0)
            metrics.ticks_denied.set(0)
            metrics.set_matches({})


class Session(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self,
        job: Job,
        counts: Mapping[str, int],
        metrics: WorkerMetrics,
        health: Health,
        consumer: Any,
        probe: Any,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._job = job
        self._counts = counts
        self._metrics = metrics
        self._health = health
        self._consumer = consumer
        self._probe = probe
        self._tasks = tasks
        self._owners: dict[TopicPartition, Owner] = {}
        self._running: dict[TopicPartition, asyncio.Task[None]] = {}
        self._unfed: dict[TopicPartition, deque[Any]] = {}
        self._joining_since: float | None = time.monotonic()
        self._moved: dict[TopicPartition, tuple[int, float]] = {}
        self._reported: dict[TopicPartition, int] = {}
        self._leaving = False

    async def serve(self, stopping: Callable[[], bool]) -> None:
        self._health.report("joining the group")
        self._consumer.subscribe([self._job.kafka.updates_topic], listener=self)
        loops = [*map(self._tasks.create_task, (self._poll(), self._watch(), self._tick()))]
        try:
            while not stopping():  # noqa: ASYNC110 - set by a signal handler, outside any loop
                await asyncio.sleep(0.05)
        finally:
            self._leaving = True
        self._health.report("stopping")
        for task in loops:
            task.cancel()
        async with asyncio.timeout(_CLOSING_TIMEOUT):
            await asyncio.gather(*(owner.save_all() for owner in self._serving().values()))
            await self._report_offsets()
        for task in self._running.values():
            task.cancel()

    async def on_partitions_revoked(self, _: Any) -> None:
        """Commit, but keep the state: most partitions come straight back.

        If another worker has one in between, it fences our producer, and our next write fails.
        """
        self._joining_since = self._joining_since or time.monotonic()
        self._unfed.clear()
        if not self._leaving:
            await asyncio.gather(*(owner.flush() for owner in self._serving().values()))

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        """Must not wait, as there are no heartbeats meanwhile."""
        if self._leaving:
            return
        for partition in self._owners.keys() - assigned:
            del self._owners[partition]
            self._running.pop(partition).cancel()
        for partition in assigned:
            if partition not in self._owners:
                self._start(partition)
            self._position(partition)
        self._joining_since = None
        self._moved.clear()
        self._reported.clear()
        self._metrics.lag.clear()
        numbers = sorted(partition.partition for partition in assigned)
        structlog.get_logger().info("assigned", partitions=numbers)

    def _start(self, partition: TopicPartition) -> None:
        owner = Owner(self._job, partition.partition, self._counts, self._metrics)
        self._owners[partition] = owner
        self._running[partition] = self._tasks.create_task(
            owner.run(on_serving=lambda: self._position(partition))
        )

    def _position(self, partition: TopicPartition) -> None:
        if partition not in self._consumer.assignment():
            return
        owner = self._owners[partition]
        # Even a paused partition needs some position, or the consumer goes looking for one.
        self._consumer.seek(partition, owner.shard.offset if owner.serving else 0)
        (self._consumer.resume if owner.serving else self._consumer.pause)(partition)

    def _serving(self) -> dict[TopicPartition, Owner]:
        return {partition: owner for partition, owner in self._owners.items() if owner.serving}

    async def _poll(self) -> None:
        consumer, unfed = self._consumer, self._unfed
        while True:
            if not unfed:
                batches = await consumer.getmany(timeout_ms=1000, max_records=_SLICE)
            elif others := self._owners.keys() - unfed.keys():
                batches = await consumer.getmany(*others, max_records=_SLICE)
            else:
                batches = {}
            unfed.update((partition, deque(records)) for partition, records in batches.items())
            owners = [self._owners[partition] for partition in unfed]
            for owner, (partition, records) in zip(owners, list(unfed.items()), strict=True):
                waiting = consumer.last_stable_offset(partition) - records[-1].offset
                owner.feed(records, behind=waiting > _SLICE)
                if not records:
                    del unfed[partition]
            for owner in owners:
                if owner.shard.full:
                    await owner.room()
            await asyncio.sleep(0)

    async def _tick(self) -> None:
        async with connected(AIOKafkaProducer, self._job.kafka, acks="all") as producer:
            ticker = Ticker(producer, self._metrics)
            while True:
                await asyncio.sleep(ticker.interval)
                if self._joining_since is None:
                    await ticker.tick(self._serving())

    async def _watch(self) -> None:
        """Notice what aiokafka would wait out for ever, through a connection of its own."""
        topic = self._job.kafka.updates_topic
        partitions = [TopicPartition(topic, number) for number in range(self._counts[topic])]
        while True:
            async with asyncio.timeout(DEADLINE):
                ends = await self._probe.end_offsets(list(self._owners) or partitions[:1])
            if len(self._probe.partitions_for_topic(topic) or ()) > len(partitions):
                raise repartitioned(self._job, len(partitions))
            if self._joining_since is None:
                await self._check_progress(ends)
                restoring = len(self._serving()) < len(self._owners)
                self._health.report("restoring state" if restoring else None)
                await self._report_offsets()
            elif time.monotonic() - self._joining_since < 2 * _REBALANCE_TIMEOUT:
                self._health.report("joining the group")
            else:
                raise TimeoutError(
                    "the group did not settle. With fewer than three brokers, check their "
                    "offsets.topic.replication.factor"
                )
            self._measure()
            await asyncio.sleep(_WATCH_INTERVAL)

    async def _check_progress(self, ends: Mapping[TopicPartition, int]) -> None:
        now = time.monotonic()
        for partition, owner in self._serving().items():
            if partition not in ends or partition not in self._consumer.assignment():
                continue
            if partition not in self._unfed:
                owner.tend(await self._consumer.position(partition))
            self._metrics.lag.labels(partition.partition).set(
                max(0, ends[partition] - owner.committed)
            )
            offset, moved_at = self._moved.get(partition, (-1, now))
            if offset != owner.shard.offset or offset >= ends[partition]:
                self._moved[partition] = owner.shard.offset, now
            elif now - moved_at > _STALL_TIMEOUT:
                raise TimeoutError(
                    f"partition {partition.partition} has input that is not arriving"
                )

    async def _report_offsets(self) -> None:
        """Group offsets are for lag monitors. The position that counts is in the changelog."""
        offsets = {partition: owner.committed for partition, owner in self._serving().items()}
        if offsets and offsets != self._reported:
            marked = {key: OffsetAndMetadata(value, OUR_OFFSETS) for key, value in offsets.items()}
            # During a rebalance these can wait.
            with contextlib.suppress(errors.CommitFailedError, errors.IllegalStateError):
                async with asyncio.timeout(_REBALANCE_TIMEOUT):
                    await self._consumer.commit(marked)
                self._reported = offsets

    def _measure(self) -> None:
        serving = self._serving().values()
        by_status = Counter[Status]()
        for owner in serving:
            by_status.update(owner.shard.engine.count_by_status())
            self._metrics.add_stats(owner.shard.engine.take_stats())
        self._metrics.set_matches(by_status)
        self._metrics.partitions.set(len(serving))
        self._metrics.mixed.set(any(owner.partitioners.mixed for owner in serving))
