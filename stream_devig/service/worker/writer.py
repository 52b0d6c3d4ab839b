"""One partition's transactional producer."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Mapping
from typing import Any, Final

from aiokafka import AIOKafkaProducer, errors
from aiokafka.producer import sender
from aiokafka.protocol.transaction import EndTxnRequest

from stream_devig.service.kafka import DEADLINE, connected
from stream_devig.service.worker.settings import Job
from stream_devig.service.worker.shard import Outgoing

_BATCH_BYTES: Final = 512 * 1024
# A dead writer holds readers up until it is fenced, so this matters only when no worker is left.
_TRANSACTION_TIMEOUT_MS: Final = 30_000
# A transaction must wait for the markers of the one before, which seldom take aiokafka's 20 ms.
sender.BACKOFF_OVERRIDE = 0.004


class CommitInDoubt(Exception):
    """A commit was sent and no answer came."""


def transactional_id(job: Job, partition: int) -> str:
    """The same in every worker. aiokafka cannot fence by group generation, so only this does."""
    return f"{job.checkpoints_topic}-{partition}"


@contextlib.asynccontextmanager
async def open_writer(job: Job, partition: int, counts: Mapping[str, int]) -> AsyncIterator[Writer]:
    """Fence the partition's last writer, ending any transaction it left open."""
    async with connected(
        AIOKafkaProducer,
        job.kafka,
        transactional_id=transactional_id(job, partition),
        transaction_timeout_ms=_TRANSACTION_TIMEOUT_MS,
        max_batch_size=_BATCH_BYTES,
        retry_backoff_ms=20,
    ) as producer:
        _never_resend_commits(producer.client)
        kafka = job.kafka
        topics = kafka.snapshots_topic, kafka.alerts_topic, kafka.rejected_topic
        targets = [(topic, partition % counts[topic]) for topic in (*topics, job.checkpoints_topic)]
        async with asyncio.timeout(DEADLINE):
            await producer.client.set_topics([topic for topic, _ in targets])
        yield Writer(producer, targets)


class Writer:
    """After any error it is of no further use, and nor is the state that fed it."""

    def __init__(self, producer: Any, targets: list[tuple[str, int]]) -> None:
        self._producer = producer
        self._targets = targets
        self._open = False

    async def send(self, outgoing: Outgoing) -> None:
        """Write inside the transaction, and wait until Kafka has every record."""
        producer, timestamp = self._producer, int(time.time() * 1000)
        if not self._open:
            await producer.begin_transaction()
            self._open = True
        lists = outgoing.snapshots, outgoing.alerts, outgoing.rejected, outgoing.changelog
        deliveries = []
        for (topic, partition), records in zip(self._targets, lists, strict=True):
            sent = 0
            while sent < len(records):
                batch = producer.create_batch()
                while sent < len(records):
                    key, value = records[sent]
                    if batch.append(key=key, value=value, timestamp=timestamp) is None:
                        break
                    sent += 1
                deliveries.append(await producer.send_batch(batch, topic, partition=partition))
        # aiokafka would commit a transaction in which a batch has failed.
        async with asyncio.timeout(DEADLINE):
            for delivery in deliveries:
                await delivery

    async def commit(self) -> None:
        async with asyncio.timeout(DEADLINE):
            await self._producer.commit_transaction()
        self._open = False


def _never_resend_commits(client: Any) -> None:
    """Make an unanswered commit fatal, where aiokafka would send it again.

    The first copy could still arrive later and commit half of the next transaction, since nothing
    in the request says which one it means. A new producer has a new epoch, which voids that copy.
    """
    send = client.send

    async def send_once(node_id: int, request: Any, **options: Any) -> Any:
        try:
            return await send(node_id, request, **options)
        except errors.KafkaError as error:
            if isinstance(request, EndTxnRequest):
                raise CommitInDoubt(str(error)) from error
            raise

    client.send = send_once
