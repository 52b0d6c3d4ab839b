"""A feed that falls silent, as seen through a real Kafka and Mosquitto. Lateness is benchmarked."""

import json
import time
from datetime import datetime

import pytest
import pytest_asyncio

from stream_devig.messages import to_millis
from tests.bridge.harness import retained
from tests.brokers.mosquitto import Mosquitto
from tests.faults import feed
from tests.faults.processes import until
from tests.faults.rig import Rig, crc32
from tests.faults.verdict import compare

pytestmark = pytest.mark.asyncio(loop_scope="module")
both = pytest.mark.parametrize("match_id", ["current", "recorded"])
GRACE, TTL = 1000, 3000


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def rig(kafka, tmp_path_factory):
    """Two matches have had their last words, and the worker has said all that follows."""
    folder = tmp_path_factory.mktemp("silence")
    # With three partitions, murmur2 would put these keys elsewhere than CRC32 does.
    async with Rig(kafka, folder, partitions=3) as rig:
        rig.producer_options = {"partitioner": crc32}
        rig.set_lives(GRACE, TTL)
        rig.serving = await rig.worker().ready()
        with Mosquitto(folder) as rig.mosquitto:
            await rig.command("relay", "--mqtt-url", rig.mosquitto.url).ready()
            rig.sent_at = int(time.time() * 1000)
            rig.times = {"current": rig.sent_at, "recorded": feed.START_MS}
            rig.sent = [each for pair in rig.times.items() for each in feed.last_words(*pair)]
            await rig.produce(rig.sent)
            for match_id in rig.times:
                await rig.announced(match_id)
            await rig.caught_up()
            yield rig


async def messages(rig, topic, match_id):
    """Each with `after`, the match's time since its last update, and `waited`, the real time."""
    found = []
    for record in await rig.kafka.read(topic):
        if record.key == match_id.encode():
            message = json.loads(record.value)
            after = to_millis(datetime.fromisoformat(message["ts"])) - rig.times[match_id]
            found.append(message | {"after": after, "waited": record.timestamp - rig.sent_at})
    return found


@both
async def test_a_grace_raises_its_alert_and_expiry_clears_all_once(rig, match_id):
    alerts = await messages(rig, rig.settings.alerts_topic, match_id)
    assert sorted((each["after"], each["state"], each["kind"]) for each in alerts) == [
        (0, "raised", "bad_margin"),
        (GRACE, "raised", "fit_residual"),
        (TTL, "cleared", "bad_margin"),
        (TTL, "cleared", "fit_residual"),
    ]


@both
async def test_prices_give_way_to_a_projection_and_then_to_nothing(rig, match_id):
    snapshots = await messages(rig, rig.settings.snapshots_topic, match_id)
    assert [
        (each["after"], each["status"], bool(each["markets"]), bool(each["projection"]))
        for each in snapshots
        if each["after"]
    ] == [
        (GRACE, "priced", True, False),
        (TTL, "suspended", False, True),
        (2 * TTL, "suspended", False, False),
    ]


@both
async def test_nothing_is_announced_early_however_old_its_date(rig, match_id):
    for topic in (rig.settings.snapshots_topic, rig.settings.alerts_topic):
        assert all(each["waited"] >= each["after"] for each in await messages(rig, topic, match_id))


@both
async def test_mqtt_retains_the_withdrawal(rig, match_id):
    records = await rig.kafka.read(rig.settings.snapshots_topic)
    last = {record.key.decode(): record.value for record in records}[match_id]
    assert json.loads(last)["status"] == "suspended"

    async def is_retained():
        held = await retained(rig.mosquitto, "stream-devig")
        message = held.get(f"stream-devig/fair-prices/{match_id}")
        return message and message.payload == last

    await until(is_retained, "the last snapshot to be retained")


async def test_ticks_follow_their_match_and_do_not_count_as_a_feed(rig):
    records, worker = await rig.kafka.read(rig.settings.updates_topic), rig.serving
    ticks = [record for record in records if feed.is_tick(record.value)]
    assert 2 <= len(ticks) <= 6, "each of the six timers needs one tick at most"
    assert len({(record.key, record.partition) for record in records}) == 2
    assert await worker.metric("updates_total", outcome="tick") == len(ticks)
    assert await worker.metric("updates_total", outcome="accepted") == len(rig.sent)
    last_update = await worker.metric("last_update_timestamp_seconds")
    assert last_update < max(tick.timestamp for tick in ticks) / 1000
    for gauge in ("mixed_partitioners", "ticks_denied", "recoveries_total", "refusals_total"):
        assert await worker.metric(gauge) == 0


async def test_a_replay_of_the_topic_gives_the_same_output(rig):
    verdict = await compare(rig)
    assert verdict.clean, verdict
    assert verdict.alerts == 8


async def test_ingest_copies_the_topic_with_its_ticks(rig):
    source, copy = rig.settings.updates_topic, f"{rig.group}.copy"
    expected = sorted((each.key, each.value) for each in await rig.kafka.read(source))
    ingest = rig.command("ingest", f"kafka://{source}", "--updates-topic", copy)

    async def copied():
        return sorted((each.key, each.value) for each in await rig.kafka.read(copy)) == expected

    await until(copied, "the copy")
    await ingest.stop()
