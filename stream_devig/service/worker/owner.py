"""One assigned partition, from its takeover to its last commit."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, Final

import structlog

from stream_devig.service.worker.layout import repartitioned
from stream_devig.service.worker.metrics import WorkerMetrics
from stream_devig.service.worker.partitioners import PartitionerWatch
from stream_devig.service.worker.settings import Job
from stream_devig.service.worker.shard import Shard, one_turn
from stream_devig.service.worker.takeover import Takeover
from stream_devig.service.worker.writer import Writer, open_writer

# A snapshot costs several updates. Behind, each match gets one a transaction, and those are longer.
_COMMIT_INTERVAL_BEHIND: Final = 1.0
_WARNING_INTERVAL: Final = 60.0


class Owner:
    """Input is applied as it comes, even during a write. Its output waits for the next one."""

    shard: Shard
    """Set once `serving`."""

    def __init__(
        self, job: Job, partition: int, counts: Mapping[str, int], metrics: WorkerMetrics
    ) -> None:
        self.serving = False
        self.committed = 0
        self.partitioners = PartitionerWatch(partition, counts[job.kafka.updates_topic])
        self._job = job
        self._partition = partition
        self._counts = counts
        self._metrics = metrics
        self._log = structlog.get_logger().bind(partition=partition)
        self._wake, self._progress = asyncio.Event(), asyncio.Event()
        self._due_since: float | None = None
        """When the first change came that no commit has taken yet."""
        self._behind = self._hurry = self._closing = self._committing = False
        # Record times, in epoch milliseconds, of the oldest input still waiting for each step.
        self._oldest_unsent: int | None = None
        self._oldest_uncommitted: int | None = None
        self._warned_at: dict[str, float] = {}

    async def run(self, on_serving: Callable[[], None]) -> None:
        """Serve until cancelled."""
        started, partitions = time.monotonic(), self._counts[self._job.kafka.updates_topic]
        if self._partition >= partitions:
            raise repartitioned(self._job, partitions)
        async with open_writer(self._job, self._partition, self._counts) as writer:
            takeover = Takeover(self._job, self._partition, partitions, self._metrics)
            self.shard = shard = await takeover.run()
            # Committing at once pins the position, and publishes what changed settings brought.
            await self._commit(writer)
            self.serving = True
            seconds = time.monotonic() - started
            self._metrics.takeover.observe(seconds)
            self._log.info(
                "taken_over",
                offset=shard.offset,
                matches=len(shard.engine),
                seconds=round(seconds, 3),
            )
            on_serving()
            while True:
                await self._step(writer)

    def feed(self, records: deque[Any], behind: bool) -> None:
        """Take as many of the records as one turn allows."""
        first = records[0]
        self.shard.engine.set_time(int(time.time() * 1000))
        for batch in one_turn(records):
            self.shard.consume(batch)
        self._behind = behind
        if self._due_since is None and first.key:
            self.partitioners.see(first.key)
        self._oldest_unsent = self._oldest_unsent or first.timestamp
        self._oldest_uncommitted = self._oldest_uncommitted or first.timestamp
        self._schedule_commit()

    def tend(self, position: int) -> None:
        """Keep an idle partition's stored state fresh, given where its consumer stands."""
        # Transaction markers move the position, and can expire like any other input.
        if position > self.shard.offset or self.shard.ledger.overdue(time.monotonic()):
            self.shard.offset = max(position, self.shard.offset)
            self._schedule_commit()

    async def room(self) -> None:
        """Wait until the output has drained enough for more input."""
        await self._until(lambda: not self.shard.full)

    async def flush(self) -> None:
        """Commit all that has been fed."""
        self._hurry = True
        self._wake.set()
        await self._until(lambda: self._due_since is None and not self._committing)
        self._hurry = False

    async def save_all(self) -> None:
        """Checkpoint every match, so that the next owner needs no replay."""
        self._closing = True
        while self.shard.ledger.unsaved:
            self._schedule_commit()
            await self.flush()
        await self.flush()

    def _schedule_commit(self) -> None:
        self._due_since = self._due_since or time.monotonic()
        self._wake.set()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._progress.clear()
            await self._progress.wait()

    async def _step(self, writer: Writer) -> None:
        self._wake.clear()
        if self._due_since is None:
            await self._wake.wait()
            return
        interval = self._job.worker.commit_interval
        if self._behind:
            interval = max(interval, _COMMIT_INTERVAL_BEHIND)
        left = self._due_since + interval - time.monotonic()
        if left <= 0 or self._hurry or self.shard.full:
            await self._commit(writer)
        elif self._oldest_unsent and not self._behind:
            oldest, self._oldest_unsent = self._oldest_unsent, None
            await writer.send(self.shard.take_output())
            self._metrics.publish_latency.observe(_seconds_since(oldest))
        else:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await self._wake.wait()

    async def _commit(self, writer: Writer) -> None:
        # 1. Cut: nothing is fed between these lines, so output, state and offset agree.
        outgoing, tally = self.shard.take_commit(time.monotonic(), self._closing)
        offset, unsent, oldest = self.shard.offset, self._oldest_unsent, self._oldest_uncommitted
        self._due_since = self._oldest_unsent = self._oldest_uncommitted = None
        self._committing = True
        self._progress.set()
        # 2. Write, and commit only if every batch was taken.
        await writer.send(outgoing)
        if unsent:
            self._metrics.publish_latency.observe(_seconds_since(unsent))
        await writer.commit()
        # 3. Only now has any of it happened.
        self.committed, self._committing = offset, False
        self._progress.set()
        if oldest:
            self._metrics.commit_latency.observe(_seconds_since(oldest))
        self._metrics.count_commit(tally)
        self._metrics.checkpoint_bytes.inc(sum(len(each or b"") for _, each in outgoing.changelog))
        for code, _ in tally.refusals:
            self._warn("input_refused", code, see=self._job.kafka.rejected_topic)
        if self.partitioners.mixed:
            advice = "a match may be split: give librdkafka producers partitioner=murmur2_random"
            self._warn("mixed_partitioners", "murmur2 and crc32", advice=advice)

    def _warn(self, event: str, cause: str, **fields: str) -> None:
        now, last = time.monotonic(), self._warned_at.get(cause)
        if last is None or now - last > _WARNING_INTERVAL:
            self._warned_at[cause] = now
            self._log.warning(event, cause=cause, **fields)


def _seconds_since(epoch_ms: int) -> float:
    return max(0.0, time.time() - epoch_ms / 1000)
