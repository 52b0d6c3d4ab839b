"""`board` against real Kafka."""

import asyncio
import contextlib
from types import SimpleNamespace

import msgspec
from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient

from stream_devig.board import tail
from stream_devig.board.server import showing
from stream_devig.board.settings import PageSettings
from stream_devig.board.state import Board
from stream_devig.messages import Update, to_datetime
from stream_devig.service.metrics import Registry
from stream_devig.service.settings import KafkaSettings
from stream_devig.service.topics import ensure_topics
from tests.board.builders import alert, command, get, now, quote, snapshot, start, total, until
from tests.brokers.kafka import free_port


def keyed(*messages):
    return [(each.match_id.encode(), msgspec.json.encode(each)) for each in messages]


def ids(rows):
    return {row["match_id"] for row in rows}


@contextlib.asynccontextmanager
async def following(settings):
    board, registry = Board("Kafka"), Registry()
    running = asyncio.create_task(tail.Tail(board, settings, registry).run())
    try:
        async with showing(board, registry, PageSettings(port=0)) as url:
            yield board, url
    finally:
        running.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await running


async def groups(kafka):
    async with kafka.client(AIOKafkaAdminClient) as admin:
        return set(await admin.list_consumer_groups())


async def test_the_board_shows_what_is_committed_and_joins_no_group(kafka):
    settings, groups_before = kafka.settings(), await groups(kafka)
    await ensure_topics(settings)
    snapshots = settings.snapshots_topic
    junk = [(b"junk", b"\xff{"), (b"gone", None)]
    await kafka.produce(snapshots, keyed(snapshot("m"), snapshot("gone")) + junk)
    alerts = [alert("old"), alert("open"), alert("old", state="cleared")]
    await kafka.produce(settings.alerts_topic, keyed(*alerts))
    await kafka.produce(settings.updates_topic, junk + keyed(quote(total(), bookmaker="sound")))
    async with kafka.client(AIOKafkaProducer, transactional_id=snapshots) as producer:
        await producer.begin_transaction()
        for key, value in keyed(snapshot("aborted")):
            await producer.send_and_wait(snapshots, value, key)
        await producer.abort_transaction()

    async with command("board", environment=kafka.environment(settings)) as url:
        await until(f"{url}/readyz", bool)
        assert ids((await get(f"{url}/api/matches"))[1]) == {"m"}
        assert [each["alert_id"] for each in (await get(f"{url}/api/alerts"))[1]] == ["open"]
        assert "unreadable_records_total 1.0" in (await get(f"{url}/metrics"))[1]
        await until(f"{url}/api/matches/m/detail", lambda d: len(d["lines"][0]["quotes"]) == 2)
        await kafka.produce(snapshots, keyed(snapshot("m", status="suspended")))
        await until(f"{url}/api/matches/m", lambda latest: latest["status"] == "suspended")
        assert await groups(kafka) <= groups_before


async def test_it_waits_for_the_topics_and_then_measures_the_feed(kafka):
    settings = kafka.settings()
    async with following(settings) as (board, url):
        await until(f"{url}/healthz", lambda _: board.vitals.notice)
        assert "stream-devig run" in (await get(f"{url}/readyz"))[1]
        assert not await kafka.partitions(settings.snapshots_topic)
        await ensure_topics(settings)
        await until(f"{url}/readyz", lambda _: board.vitals.updates == 0)
        ts = now()
        tick = Update("m", ts + 60_000, tick=True)
        await kafka.produce(settings.updates_topic, keyed(tick, quote(total(), ts=ts)))
        await until(f"{url}/readyz", lambda _: list(board.quotes.current("m", ts, live=False)))
        assert board.vitals.updates == 1
        await kafka.produce(settings.snapshots_topic, keyed(snapshot(ts=ts)))
        await until(f"{url}/api/matches", bool)
        assert 0 < board.vitals.read().latency_seconds <= (now() + 1 - ts) / 1000
        # An announcement of silence leaves the feed as old as it was.
        expired = snapshot(ts=ts + 60_000, status="suspended")
        await kafka.produce(settings.snapshots_topic, keyed(expired))
        await until(f"{url}/api/matches/m", lambda latest: latest["status"] == "suspended")
        assert board.vitals.newest == to_datetime(ts)


def test_a_record_with_no_time_of_its_own_shows_its_quotes(monkeypatch):
    board, shown = Board("Kafka"), []
    monkeypatch.setattr(board, "quotes", SimpleNamespace(add=shown.append))
    record = SimpleNamespace(value=msgspec.json.encode(quote(total())), timestamp=-1)
    tail.Tail(board, KafkaSettings(), Registry())._show_update(record, is_new=True)
    assert len(shown) == 1


async def test_a_lost_broker_withholds_prices_until_it_is_back(local_kafka, monkeypatch):
    monkeypatch.setattr(tail, "_CHECK_SECONDS", 0.1)
    ports, writers = local_kafka.ports, set()

    async def pipe(reader, writer):
        writers.add(writer)
        with contextlib.suppress(ConnectionError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        from_broker, to_broker = await asyncio.open_connection("127.0.0.1", ports["behind_proxy"])
        await asyncio.gather(pipe(reader, to_broker), pipe(from_broker, writer))

    @contextlib.asynccontextmanager
    async def link():
        server = await asyncio.start_server(relay, "127.0.0.1", ports["proxy"])
        try:
            yield
        finally:
            server.close()
            for writer in writers:
                writer.close()

    direct = local_kafka.settings()
    await ensure_topics(direct)
    await local_kafka.produce(direct.snapshots_topic, keyed(snapshot("m")))
    proxied = msgspec.structs.replace(direct, bootstrap_servers=local_kafka.address("proxy"))
    async with following(proxied) as (board, url):
        async with link():
            await until(f"{url}/api/matches/m/price", bool, market="1x2")
        await until(f"{url}/healthz", lambda _: board.vitals.fault)
        assert (await get(f"{url}/api/matches/m/price", market="1x2"))[0] == 503
        await local_kafka.produce(direct.snapshots_topic, keyed(snapshot("meanwhile")))
        async with link():
            await until(f"{url}/readyz", bool)
            assert ids((await get(f"{url}/api/matches"))[1]) == {"m", "meanwhile"}


async def test_with_no_broker_it_says_what_to_do():
    process = await start("board", "--bootstrap-servers", f"127.0.0.1:{free_port()}")
    _, errors = await process.communicate()
    assert process.returncode == 1
    assert b"--bootstrap-servers" in errors
    assert b"Traceback" not in errors
