"""A feed, topics and workers of one test's own, and the comparison with an undisturbed replay."""

import asyncio
import contextlib
import itertools
import json
import random
import signal
import zlib

from aiokafka import AIOKafkaProducer, errors
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from stream_devig.service.kafka import KafkaUnreachable
from stream_devig.service.topics import describe_topics, ensure_topics
from tests.faults import feed
from tests.faults.processes import Process, until
from tests.faults.verdict import compare

OUTAGE = (errors.KafkaError, KafkaUnreachable, TimeoutError)


def crc32(key, partitions, _):
    """librdkafka's partitioner."""
    return zlib.crc32(key) % len(partitions)


class Rig:
    """Use with `async with`, which ends every process that it started."""

    def __init__(self, kafka, folder, seed=0, sabotage="", **settings):
        self.kafka, self.folder = kafka, folder
        self.settings = kafka.settings(**settings)
        self.group = self.settings.alerts_topic.partition(".")[0]
        self.checkpoints_topic = f"{self.settings.updates_topic}.{self.group}.checkpoints"
        self.environment = kafka.environment(self.settings) | {
            "STREAM_DEVIG_GROUP_ID": self.group,
            "STREAM_DEVIG_PORT": "0",
            "STREAM_DEVIG_RETENTION": str(feed.RETENTION),
            # A broker of someone else's may not allow less than 6.
            "STREAM_DEVIG_SESSION_TIMEOUT": "3" if hasattr(kafka, "process") else "6",
            "SABOTAGE": sabotage,
        }
        self.random = random.Random(seed)
        self.records = feed.records(seed)
        self.producer_options = {}
        self.faults = 0
        self.deleted_input = []
        """Records that the workers read, and that are no longer in the topic."""
        self._processes = []

    async def __aenter__(self):
        self.folder.mkdir(exist_ok=True)
        await ensure_topics(self.settings, self.settings.updates_topic)
        return self

    async def __aexit__(self, *_):
        for process in self._processes:
            process.kill()

    def set_lives(self, grace_ms, ttl_ms):
        """For matches in play, in the commands started from now on."""
        self.environment["STREAM_DEVIG_LIVE_GRACE"] = str(grace_ms / 1000)
        self.environment["STREAM_DEVIG_LIVE_TTL"] = str(ttl_ms / 1000)

    def command(self, *arguments, module="stream_devig", **environment):
        log = self.folder / f"{len(self._processes)}-{arguments[0]}.log"
        self._processes.append(Process(arguments, self.environment | environment, log, module))
        return self._processes[-1]

    def worker(self, *options, **environment):
        """`run` as users have it."""
        return self.command("run", *options, **environment)

    def wired_worker(self, *options, **environment):
        """`run` with tripwires."""
        wires = self.folder / f"{len(self._processes)}-wires"
        wires.mkdir()
        environment["TRIPWIRES"] = str(wires)
        worker = self.command("run", *options, module="tests.faults.tripwires", **environment)
        worker.wires = wires
        return worker

    async def trip(self, worker, point, how=signal.SIGKILL):
        """Have a wired worker killed or frozen at a point, and wait until it has been."""
        (worker.wires / "new").write_text(how.name)
        (worker.wires / "new").rename(worker.wires / point)
        await until(lambda: not (worker.wires / point).exists(), f"a worker to reach {point}")
        if how == signal.SIGKILL:
            await worker.exited()
        self.faults += 1

    def kill(self, process):
        assert process.alive, process.log
        process.kill()
        self.faults += 1

    async def send(self, count):
        await self.produce(itertools.islice(self.records, count))

    async def produce(self, records):
        await self.kafka.produce(self.settings.updates_topic, records, **self.producer_options)

    @contextlib.asynccontextmanager
    async def under_load(self, rate=1000):
        """Feed the topic during the block. What an outage loses on the way in is not input."""
        running = True

        async def keep_sending():
            topic, options = self.settings.updates_topic, self.producer_options
            while running:
                with contextlib.suppress(*OUTAGE):
                    async with self.kafka.client(
                        AIOKafkaProducer, enable_idempotence=True, **options
                    ) as producer:
                        while running:
                            batch = itertools.islice(self.records, rate // 20)
                            async with asyncio.timeout(60):
                                sent = [await producer.send(topic, v, k) for k, v in batch]
                                await asyncio.gather(asyncio.sleep(0.05), *sent)
                await asyncio.sleep(0.2)

        task = asyncio.create_task(keep_sending())
        try:
            yield
            running = False
            await task
        finally:
            task.cancel()

    async def committed(self):
        async with self.kafka.client(AIOKafkaAdminClient) as admin:
            offsets = await admin.list_consumer_group_offsets(self.group)
        return {partition: each.offset for partition, each in offsets.items()}

    async def caught_up(self, patience=120):
        """Wait until all that has been sent so far is committed. Most faults would be hangs."""
        ends = await self.kafka.end_offsets(self.settings.updates_topic)

        async def done():
            with contextlib.suppress(*OUTAGE):
                committed = await self.committed()
                return all(committed.get(partition, 0) >= end for partition, end in ends.items())

        await until(done, f"the workers to catch up (logs in {self.folder})", patience)

    async def announced(self, match_id):
        """Wait until a silent match's last snapshot has neither prices nor a projection."""

        async def done():
            records = await self.kafka.read(self.settings.snapshots_topic)
            values = [record.value for record in records if record.key == match_id.encode()]
            last = json.loads(values[-1]) if values else {}
            return last.get("status") == "suspended" and not last["projection"]

        await until(done, f"the silence of {match_id} to be announced (logs in {self.folder})")

    async def configure(self, topic, **changes):
        """Change a topic's configuration, writing its dots as underscores."""
        changes = {name.replace("_", "."): str(value) for name, value in changes.items()}
        current = (await describe_topics(self.settings, topic))[topic]
        kept = {name: current[name] for name in ("cleanup.policy", "max.message.bytes")}
        resource = ConfigResource(ConfigResourceType.TOPIC, topic, kept | changes)
        async with self.kafka.client(AIOKafkaAdminClient) as admin:
            await admin.alter_configs([resource])

        async def applied():
            return changes.items() <= (await describe_topics(self.settings, topic))[topic].items()

        await until(applied, f"{topic} to take {changes}")

    async def delete_records(self, offsets):
        async with self.kafka.client(AIOKafkaAdminClient) as admin:
            await admin.delete_records({key: RecordsToDelete(at) for key, at in offsets.items()})

    async def verdict(self):
        """Let the workers finish, stop them, and compare what they committed with `replay`."""
        # When an eviction is made depends on batching, so leave none pending.
        ts = feed.time_of(next(self.records)[1])
        for number in range(self.settings.partitions):
            await self.produce((*pair, number) for pair in feed.clock(f"clock-{number}", ts))
        await self.caught_up()
        await asyncio.gather(*(each.stop() for each in self._processes if each.alive))
        return await compare(self)
