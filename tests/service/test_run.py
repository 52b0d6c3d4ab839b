"""`stream-devig run` as a user starts it, against a real broker."""

import asyncio
import gzip
import json
import os
import signal
import socket
import subprocess

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions
from aiokafka.protocol.admin import CreateAclsRequest

from stream_devig.service.topics import TopicError, ensure_topics
from stream_devig.service.worker.layout import prepare_topics
from stream_devig.service.worker.settings import Job, WorkerSettings
from stream_devig.settings import Settings
from tests.brokers.kafka import PASSWORD, POWERLESS_USER, USER, free_port
from tests.faults import feed
from tests.faults.processes import until
from tests.faults.rig import Rig
from tests.faults.verdict import compare


@pytest.fixture
async def rig(kafka, tmp_path):
    async with Rig(kafka, tmp_path) as rig:
        yield rig


async def test_real_odds_through_ingest_and_run_equal_replay(rig, data):
    source = data / "recordings" / "closing-many-books.jsonl.gz"
    rig.environment["STREAM_DEVIG_RETENTION"] = str(Settings().retention)
    worker = rig.worker()
    assert await rig.command("ingest", source).exited() == 0
    await rig.caught_up()

    with gzip.open(source) as lines:
        match_ids = [json.loads(line)["match_id"] for line in lines]
    assert await worker.updates_read() == len(match_ids)
    alerts = await rig.kafka.read(rig.settings.alerts_topic)
    assert await worker.metric("alerts_total") == len(alerts)
    snapshots = await worker.metric("snapshots_total")
    await worker.stop()

    verdict = await compare(rig, source)
    assert verdict.clean, verdict
    assert verdict.alerts == len(alerts) > 100
    assert verdict.compared == snapshots
    assert verdict.priced > 0.95 * len(set(match_ids))
    assert not worker.events("recovering")


async def test_real_matches_in_play_through_ingest_and_run_equal_replay(rig, data):
    source = data / "recordings" / "in-play.jsonl.gz"
    rig.environment["STREAM_DEVIG_RETENTION"] = str(Settings().retention)
    worker = rig.worker()
    assert await rig.command("ingest", source).exited() == 0
    await rig.caught_up()
    assert await worker.metric("solver_failures_total") == 0
    await worker.stop()

    verdict = await compare(rig, source)
    assert verdict.clean, verdict
    snapshots = await rig.kafka.read(rig.settings.snapshots_topic)
    assert "suspect" not in {json.loads(record.value)["status"] for record in snapshots}


async def test_an_updates_topic_created_again_is_not_skipped_into(rig):
    topic = rig.settings.updates_topic

    async def send(first, count):
        times = range(feed.START_MS + first, feed.START_MS + first + count)
        await rig.kafka.produce(topic, [feed.update("m", ts, "a", feed.book(3)) for ts in times])

    async def deleted():
        return not await rig.kafka.partitions(topic)

    await send(0, 10)
    worker = rig.worker()
    await rig.caught_up()
    await worker.stop()
    async with rig.kafka.client(AIOKafkaAdminClient) as admin:
        await admin.delete_topics([topic])
    await until(deleted, "the topic to go")
    await ensure_topics(rig.settings)
    await send(10, 30)

    worker = rig.worker()
    assert await worker.exited() == 1
    assert "created again" in worker.log
    worker = await rig.worker("--accept-data-loss").ready()
    await rig.caught_up()
    assert await worker.metric("updates_total") == 30
    await worker.stop()
    await rig.worker().ready()


async def test_bad_records_are_reported_and_stall_nothing(rig):
    key, good = feed.update("m", feed.START_MS, "alpha", feed.book(3))
    future = good.replace(str(feed.START_MS).encode(), b"7000000000000")
    bad = [(key, b"\xff{"), (key, None), (None, good), (b"n", good), (key, future)]
    bad += [(key, b"[" * 900_000), (key, b" " * 1_500_000)]
    await rig.kafka.produce(rig.settings.updates_topic, [*bad, (key, good)], max_request_size=2**21)
    # A feed's own transactions: what it aborts is not input, and its markers are not lag.
    async with rig.kafka.client(AIOKafkaProducer, transactional_id=rig.group) as producer:
        await producer.begin_transaction()
        await producer.send_and_wait(rig.settings.updates_topic, *feed.arbitrage("x", 1)[::-1])
        await producer.abort_transaction()
    worker = rig.worker()
    await rig.caught_up()

    rejected = [json.loads(r.value) for r in await rig.kafka.read(rig.settings.rejected_topic)]
    codes = "future_timestamp malformed_json no_key no_value too_deep too_large wrong_key"
    assert sorted(each["code"] for each in rejected) == codes.split()
    assert [each.key for each in await rig.kafka.read(rig.settings.snapshots_topic)] == [key]
    assert await worker.metric("updates_total", outcome="refused") == len(bad)
    assert await worker.metric("refusals_total", reason="wrong_key", scope="record") == 1
    assert await worker.metric("updates_total") == len(bad) + 1

    async def settled():
        return await worker.metric("matches") == 1 and await worker.metric("lag_records") == 0

    await until(settled, "the gauges")
    _, text = await worker.get("/metrics")
    promtool = ["promtool", "check", "metrics"]
    check = await asyncio.to_thread(subprocess.run, promtool, input=text.encode())
    assert check.returncode == 0
    assert worker.events("input_refused")
    assert worker.events("serving")[0]["url"].startswith("http://127.0.0.1:")


async def test_a_clean_stop_leaves_state_that_needs_no_input(rig):
    worker = rig.worker()
    await rig.send(3000)
    await rig.caught_up()
    await worker.stop()
    rig.deleted_input = await rig.kafka.read(rig.settings.updates_topic)
    await rig.delete_records(await rig.kafka.end_offsets(rig.settings.updates_topic))
    await rig.send(1000)
    rig.worker()
    verdict = await rig.verdict()
    assert verdict.clean, verdict


async def test_several_workers_behind_one_port(rig):
    pool = await rig.worker("--workers", "2").ready()

    async def sharing():
        return [await pool.metric("partitions", worker=str(n)) for n in range(2)] == [1, 1]

    async with rig.under_load():
        await until(sharing, "each worker to serve a partition")
        os.kill(pool.events("worker_started")[0]["pid"], signal.SIGKILL)
        await pool.logged("replacing_worker")
        await until(sharing, "the replacement to serve its partition")
    verdict = await rig.verdict()
    assert verdict.clean, verdict
    for event in pool.events("worker_started"):
        with pytest.raises(ProcessLookupError):
            os.kill(event["pid"], 0)


async def test_more_partitions_stop_every_worker_with_advice(rig):
    pool = await rig.worker("--workers", "2").ready()
    async with rig.kafka.client(AIOKafkaAdminClient) as admin:
        await admin.create_partitions({rig.settings.updates_topic: NewPartitions(3)})
    assert await pool.exited() == 1
    assert "Send the feed to a new topic" in pool.log
    assert "Traceback" not in pool.log


async def test_tls_and_a_login_work_and_the_password_shows_nowhere(local_kafka, tmp_path):
    async with Rig(local_kafka, tmp_path) as rig:
        options = ["--bootstrap-servers", local_kafka.address("sasl"), "--log-level", "debug"]
        options += ["--kafka-ca-file", local_kafka.certificates.ca, "--kafka-username", USER]
        options += ["--kafka-sasl-mechanism", "PLAIN"]
        worker = rig.worker(*options, STREAM_DEVIG_KAFKA_PASSWORD=PASSWORD)
        refused = rig.worker(*options, STREAM_DEVIG_KAFKA_PASSWORD=PASSWORD[:-1])
        await rig.send(300)
        await rig.caught_up()
        assert await worker.metric("snapshots_total") > 0
        _, metrics = await worker.get("/metrics")
        await worker.stop()
        assert await refused.exited() == 1
    assert "refused the login" in refused.log
    assert "Ignoring" not in worker.log
    assert PASSWORD[:-1] not in worker.log + refused.log + metrics


async def test_the_documented_rights_are_needed_and_enough(local_kafka, tmp_path):
    topic, group, transaction = 2, 3, 5
    literal, prefixed = 3, 4
    read, write, create, describe_configs = 3, 4, 5, 10

    async def allow(kind, name, pattern, *operations):
        async with local_kafka.client(AIOKafkaAdminClient) as admin:
            for operation in operations:
                who = f"User:{POWERLESS_USER}", "*"
                await admin._send_request(
                    CreateAclsRequest(kind, name, pattern, *who, operation, 3)
                )

    async with Rig(local_kafka, tmp_path) as rig:
        names = rig.settings
        await allow(group, rig.group, literal, read)
        await allow(topic, rig.group, prefixed, create, describe_configs)
        await allow(topic, names.updates_topic, literal, read)
        await allow(topic, rig.checkpoints_topic, literal, read, write)
        for name in (names.snapshots_topic, names.alerts_topic, names.rejected_topic):
            await allow(topic, name, literal, write)
        options = ["--bootstrap-servers", local_kafka.address("sasl")]
        options += ["--kafka-ca-file", local_kafka.certificates.ca]
        options += ["--kafka-username", POWERLESS_USER, "--kafka-sasl-mechanism", "PLAIN"]
        worker = rig.worker(*options, STREAM_DEVIG_KAFKA_PASSWORD=PASSWORD)
        assert await worker.exited() == 1
        assert "TransactionalIdAuthorizationFailed" in worker.log
        assert "grant this user" in worker.log

        # Without Write on the updates topic, all works but the announcing of silence.
        await allow(transaction, rig.checkpoints_topic, prefixed, write)
        rig.set_lives(grace_ms=100, ttl_ms=200)
        worker = rig.worker(*options, STREAM_DEVIG_KAFKA_PASSWORD=PASSWORD)
        await rig.produce(feed.last_words("silent", feed.START_MS))
        assert (await worker.logged("ticks_denied"))["topic"] == names.updates_topic
        await rig.send(2000)
        await rig.caught_up()
        assert await worker.metric("alerts_total") > 1
        assert await worker.metric("ticks_denied") == 1
        assert await worker.metric("updates_total", outcome="tick") == 0
        assert await worker.is_ready()

        await allow(topic, names.updates_topic, literal, write)
        await rig.announced("silent")
        assert await worker.metric("ticks_denied") == 0
        assert len(worker.events("ticks_denied")) == 1
        assert not worker.events("recovering")


async def test_mistakes_at_start_say_what_to_do(rig):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        attempts = {
            "make broker": rig.worker("--bootstrap-servers", f"127.0.0.1:{free_port()}"),
            "choose another --port": rig.worker("--port", taken.getsockname()[1]),
            "its own topic": rig.worker("--alerts-topic", rig.settings.updates_topic),
        }
        for advice, worker in attempts.items():
            assert await worker.exited() == 1
            assert advice in worker.log
            assert "Traceback" not in worker.log


@pytest.mark.parametrize(
    ("topic", "changes", "advice"),
    [
        ("updates_topic", {"cleanup_policy": "compact"}, "cleanup.policy=delete"),
        ("alerts_topic", {"cleanup_policy": "compact"}, "cleanup.policy=delete"),
        ("rejected_topic", {"max_message_bytes": 1000}, "max.message.bytes"),
        ("checkpoints", {"cleanup_policy": "compact,delete"}, "cleanup.policy=compact"),
    ],
)
async def test_topics_that_would_lose_data_are_refused(rig, topic, changes, advice):
    job = Job(Settings(), rig.settings, WorkerSettings(group_id=rig.group))
    await prepare_topics(job)
    await rig.configure(getattr(rig.settings, topic, job.checkpoints_topic), **changes)
    with pytest.raises(TopicError, match=f"--add-config {advice}"):
        await prepare_topics(job)


async def test_new_topics_follow_the_updates_topic(kafka):
    settings = kafka.settings(partitions=3)
    await ensure_topics(settings, settings.updates_topic)
    settings = kafka.settings(partitions=5, updates_topic=settings.updates_topic)
    assert set((await prepare_topics(Job(Settings(), settings, WorkerSettings()))).values()) == {3}
