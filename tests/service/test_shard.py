"""A partition's crashes and takeovers, with lists in place of Kafka."""

import base64
import itertools
import json
import random
import sys
import time
import zlib
from collections import Counter, deque, namedtuple
from datetime import datetime

import msgspec
import pytest
from aiokafka.partitioner import DefaultPartitioner
from hypothesis import given
from hypothesis import strategies as st

from stream_devig import limits, policy
from stream_devig.engine.staging import Stage
from stream_devig.errors import CheckpointError
from stream_devig.messages import to_millis
from stream_devig.service.worker import ledger
from stream_devig.service.worker.changelog import Changelog, Position, Saved, match_record
from stream_devig.service.worker.partitioners import PartitionerWatch
from stream_devig.service.worker.shard import Shard, one_turn
from stream_devig.settings import make_settings
from tests.faults import feed

Record = namedtuple("Record", "offset timestamp key value")
NOW = 1_700_000_000_000
SETTINGS = make_settings(retention=120)
BRIEF = make_settings(prematch_ttl=60)


class Partition:
    """What is committed survives `take_over`, and nothing else does."""

    def __init__(self, pairs, partitions=2, settings=SETTINGS):
        self.log = [Record(offset, NOW, *pair) for offset, pair in enumerate(pairs)]
        self.fresh = Position(0, 0, topic="in", partitions=partitions)
        self.changelog, self.alerts, self.snapshots, self.rejected = {}, [], [], []
        self.clock = 0.0
        self.take_over(settings)

    def take_over(self, settings=SETTINGS):
        changelog = Changelog()
        for key, value in self.changelog.items():
            changelog.add(key, value)
        position, saved = changelog.open()
        position = position or self.fresh
        self.shard = Shard(settings, 0, position, saved)
        for each in saved.values():
            self.shard.restore(each)
        self.shard.replay(self.log[position.replay_from :], saved)
        return position

    @property
    def done(self):
        return self.shard.offset == len(self.log)

    def consume(self, count=10**9):
        if not self.done:
            self.shard.consume(self.log[self.shard.offset :][:count])
        return self

    def commit(self, closing=False):
        outgoing, self.tally = self.shard.take_commit(self.clock, closing)
        self.changelog |= outgoing.changelog
        self.snapshots += [value for _, value in outgoing.snapshots]
        self.alerts += [json.loads(value) for _, value in outgoing.alerts]
        self.rejected += [json.loads(value) for _, value in outgoing.rejected]
        return self


def some_input(seed, count):
    return list(itertools.islice(feed.records(seed, matches=8, fault_rate=0.03), count))


@pytest.mark.parametrize("window", [20, 300, 10**6])
@pytest.mark.parametrize("seed", range(3))
def test_crashes_change_nothing(seed, window, monkeypatch):
    monkeypatch.setattr(ledger, "MIN_WINDOW", window)
    monkeypatch.setattr(ledger, "WINDOW_PER_MATCH", 0)
    pairs = some_input(seed, 3000) + feed.clock("clock", feed.START_MS + 10**6)
    calm, crashing, rng = Partition(pairs), Partition(pairs), random.Random(seed)
    while not calm.done:
        count = rng.randrange(1, 150) if calm.shard.offset < 3000 else 1
        if calm.shard.offset < 3000 and rng.random() < 0.4:
            crashing.consume(rng.randrange(1, 100)).take_over()
        calm.consume(count).commit()
        crashing.consume(count).commit()

    def by_match(alerts):
        return sorted(alerts, key=lambda alert: alert["match_id"])

    assert len(calm.alerts) > 20
    assert by_match(crashing.alerts) == by_match(calm.alerts)
    assert sorted(crashing.snapshots) == sorted(calm.snapshots)
    assert crashing.rejected == calm.rejected


def test_an_evicted_match_is_cleared_once_and_stays_gone():
    keeper = [feed.update("busy", NOW + s * 1000, "alpha", feed.book(3)) for s in range(400)]
    partition = Partition([keeper[0], feed.arbitrage("quiet", NOW), *keeper[1:]])
    while not partition.done:
        partition.consume(5).commit()
    assert partition.take_over().replay_from == 0
    assert "quiet" not in partition.shard.engine
    partition.commit()
    states = [alert["state"] for alert in partition.alerts if alert["kind"] == "bad_margin"]
    assert states == ["raised", "cleared"]

    partition.commit(closing=True)
    assert partition.changelog[b"match:quiet"] is None
    assert partition.take_over().checkpoints == 1


@pytest.mark.parametrize(
    "changes",
    [
        {"min_book": 0.5, "residual_threshold": 0.9, "off_market_threshold": 0.9},
        {"max_book": 1.01, "residual_threshold": 0.005, "off_market_threshold": 0.005},
    ],
)
def test_changed_settings_pair_every_raise_with_one_clear(changes):
    partition = Partition(some_input(1, 1500) + feed.clock("clock", feed.START_MS + 10**6))
    for _ in range(10):
        partition.consume(70).commit()
    for changed in (
        make_settings(SETTINGS, **changes),
        SETTINGS,
        make_settings(SETTINGS, **changes),
    ):
        partition.take_over(changed)
        partition.consume(70).commit()
    while not partition.done:
        partition.consume(70).commit()

    histories = {}
    for alert in partition.alerts:
        if alert["match_id"] != "clock":
            histories.setdefault(alert["alert_id"], []).append(alert["state"])
    assert len(histories) > 10
    assert {tuple(states) for states in histories.values()} == {("raised", "cleared")}


def test_a_match_refused_for_want_of_room_is_not_let_in_by_replay():
    pairs = [feed.update(name, NOW, "alpha", feed.book(3)) for name in ("first", "second")]
    partition = Partition(pairs, settings=make_settings(SETTINGS, max_matches=1)).consume().commit()
    assert [each["code"] for each in partition.rejected] == ["too_many_matches"]
    partition.take_over()
    assert "first" in partition.shard.engine
    assert "second" not in partition.shard.engine


def test_an_accepted_match_is_not_refused_by_replay_for_want_of_room():
    def opens(name):
        return feed.update(name, NOW, "alpha", feed.book(3))

    ends = b"second", json.dumps({"match_id": "second", "ts": NOW, "phase": "ended"}).encode()
    pairs = [*map(opens, map(str, range(39))), opens("second"), ends, opens("third")]
    partition = Partition(pairs, settings=make_settings(SETTINGS, max_matches=40)).consume()
    partition.shard.ledger.urgent.update([*map(str, range(39)), "third"])
    partition.commit().take_over()
    assert partition.shard.engine.snapshot("second").status == "ended"


def test_a_quiet_match_is_saved_within_a_minute():
    partition = Partition([feed.update("m", NOW, "alpha", feed.book(3))]).consume().commit()
    assert not partition.shard.ledger.overdue(59)
    assert partition.shard.ledger.overdue(61)
    partition.clock = 61
    partition.commit()
    assert not partition.shard.ledger.overdue(1000)
    assert partition.take_over().replay_from == 1
    assert partition.shard.engine.snapshot("m").status == "priced"


@pytest.mark.parametrize("ts", [NOW, feed.START_MS], ids=["current", "recorded"])
@pytest.mark.parametrize("saved", [False, True], ids=["replayed", "saved"])
def test_a_takeover_keeps_a_pending_timer(ts, saved, monkeypatch):
    partition = Partition([feed.update("m", ts, "alpha", feed.book(3))], settings=BRIEF)
    partition.shard.engine.set_time(NOW)
    partition.consume().commit(closing=saved)
    monkeypatch.setattr(time, "time", lambda: NOW / 1000 + 30)
    partition.take_over(BRIEF)
    assert not partition.shard.engine.ticks(NOW + 60_000)
    assert len(partition.shard.engine.ticks(NOW + 60_000 + policy.TIMER_SLACK)) == 1


@pytest.mark.parametrize("ts", [NOW, feed.START_MS], ids=["current", "recorded"])
def test_timers_in_quick_succession_do_not_delay_each_other(ts):
    margin = feed.book(5, margin=0.9)[:1]
    pairs = [feed.update("m", ts + 50 * n, f"book-{n}", margin) for n in range(20)]
    partition, delays = Partition(pairs, settings=BRIEF), []
    partition.shard.engine.set_time(NOW + 1000)
    partition.consume().commit()
    for now in range(NOW + 1000, NOW + 90_000, 200):
        for tick in partition.shard.engine.ticks(now):
            partition.log.append(Record(len(partition.log), now, b"m", msgspec.json.encode(tick)))
        partition.alerts.clear()
        for alert in partition.consume().commit().alerts:
            delays.append(now - NOW - (to_millis(datetime.fromisoformat(alert["ts"])) - ts))
    assert len(delays) == len(pairs)
    assert policy.TIMER_SLACK <= min(delays) <= max(delays) <= policy.TIMER_SLACK + 250


def test_replay_stays_within_the_window(monkeypatch):
    monkeypatch.setattr(ledger, "MIN_WINDOW", 2 * 500)
    partition = Partition(some_input(2, 3000))
    while not partition.done:
        partition.consume(100).commit()
    assert 0 < 3000 - partition.take_over().replay_from <= 500


def test_keys_that_could_split_a_match_are_refused():
    _, value = feed.update("m", NOW, "alpha", feed.book(3))
    pairs = [(b"other", value), (b"\xff", value), (None, value), (b"", value), (b"m", None)]
    partition = Partition(pairs).consume().commit()
    codes = [each["code"] for each in partition.rejected]
    assert codes == ["wrong_key", "wrong_key", "no_key", "no_key", "no_value"]
    assert partition.rejected[2]["position"] == "in:0:2"
    assert base64.b64decode(partition.rejected[2]["payload"]) == value
    assert len(partition.shard.engine) == 0

    alone = Partition([(None, value)], partitions=1).consume().commit()
    assert (alone.rejected, len(alone.snapshots)) == ([], 1)


def test_a_bad_market_is_reported_and_the_rest_are_priced():
    bad = json.dumps({"market": "total", "line": 4.5, "odds": {"over": 0.2, "under": 1.1}})
    partition = Partition([feed.update("m", NOW, "alpha", [*feed.book(3), bad])]).consume().commit()
    assert [each["partial"] for each in partition.rejected] == [True]
    assert json.loads(partition.snapshots[0])["status"] == "priced"
    assert +partition.tally.outcomes == Counter(accepted=1)


def test_a_bug_in_the_engine_costs_one_record(monkeypatch):
    add = Stage.add
    monkeypatch.setattr(
        Stage,
        "add",
        lambda stage, held, *rest: 1 / 0 if held.match_id == "a" else add(stage, held, *rest),
    )
    partition = Partition([feed.update(name, NOW, "alpha", feed.book(3)) for name in "ab"])
    partition.consume().commit()
    assert [each["code"] for each in partition.rejected] == ["internal_error"]
    assert len(partition.snapshots) == 1


@given(st.lists(st.tuples(st.none() | st.binary(max_size=4), st.none() | st.binary()), min_size=1))
def test_any_bytes_are_accounted_for(pairs):
    partition = Partition(pairs).consume().commit()
    assert partition.tally.outcomes["refused"] == len(partition.rejected) == len(pairs)


@pytest.mark.parametrize("junk", [b'{"match_id":', b'{"match_id":"m","ts":7000000000000}'])
def test_a_refusal_keeps_no_batch_alive(junk):
    partition = Partition([feed.update("m", NOW, "alpha", feed.book(3)), (b"m", junk)])
    before = [*map(sys.getrefcount, partition.log)]
    partition.consume().commit()
    assert len(partition.rejected) == 1
    assert [*map(sys.getrefcount, partition.log)] == before


def test_large_refusals_stop_the_input_until_they_are_sent():
    partition = Partition([(b"m", b"x" * limits.RECORD_BYTES)] * 60).consume()
    assert partition.shard.full
    assert not partition.commit().shard.full
    assert all(each["truncated"] for each in partition.rejected)


def test_a_turn_ends_however_slow_the_records(monkeypatch):
    monkeypatch.setattr(time, "perf_counter", itertools.count().__next__)
    records = deque(range(1000))
    (batch,) = one_turn(records)
    assert 0 < len(batch) < 1000
    assert [*batch, *records] == list(range(1000))


def test_version_1_of_the_changelog_still_opens():
    changelog = Changelog()
    position = '{"offset":9,"replay_from":4,"feed_time":[1,2],"checkpoints":1,"version":1}'
    changelog.add(b"position", position.encode())
    changelog.add(b"match:gone", bytes.fromhex("010000000000000007"))
    changelog.add(b"match:held", bytes.fromhex("010000000000000008 0300000030616263"))
    position, saved = changelog.open()
    assert position == Position(9, 4, (1, 2), 1)
    assert saved["gone"] == Saved(7, b"")
    assert (saved["held"].offset, saved["held"].checkpoint()) == (8, b"abc")


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        (b"position", msgspec.json.encode({"version": 2}), "later release"),
        (b"match:m", b"\x02" + match_record("m", 0, b"x")[1][1:], "later release"),
        (b"position", b"{", "damaged"),
        (b"match:m", b"\x01", "damaged"),
        (None, b"hello", "something else"),
    ],
)
def test_a_changelog_that_cannot_be_trusted_is_refused(key, value, cause):
    changelog = Changelog()
    changelog.add(key, value)
    with pytest.raises(CheckpointError, match=cause):
        changelog.open()


def test_only_a_mix_of_partitioners_raises_the_alarm():
    keys, numbers = [b"match-%d" % n for n in range(300)], list(range(6))
    java = [key for key in keys if DefaultPartitioner()(key, numbers, numbers) == 2]
    librdkafka = [key for key in keys if zlib.crc32(key) % 6 == 2]
    for seen, mixed in (
        (java, False),
        (librdkafka, False),
        (keys, False),
        (java + librdkafka, True),
    ):
        watch = PartitionerWatch(2, 6)
        for key in seen:
            watch.see(key)
        assert watch.mixed == mixed
