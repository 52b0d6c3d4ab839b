"""Alerts and state depend on the log alone: not on batching, other matches or restarts."""

import functools
import itertools
import math
import os
import random
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stream_devig as sd
from stream_devig.engine.checkpoints.tables import Stored, _describe, columns
from stream_devig.errors import CheckpointError
from stream_devig.pricing.margins import METHODS
from stream_devig.simulator.feed import simulate
from stream_devig.simulator.scenario import Scenario
from tests.engine.builders import START, Story, book, shifted
from tests.oracle import WIDE_BOOK

seeds = st.integers(0, 2**32)


@functools.cache
def eventful_log():
    """A simulated day with many faults, delivered with repeats and out of order."""
    scenario = Scenario(matches=5, bookmakers=4, fault_rate=60, seed=3)
    log = [msgspec.json.encode(update) for update in simulate(scenario, 2500)]
    rng = random.Random(0)
    for _ in range(200):
        at = rng.randrange(len(log) - 40)
        log.insert(at + rng.randrange(40), log[at] if rng.random() < 0.5 else log.pop(at))
    return log


@functools.cache
def undisturbed():
    output = sd.Engine().process(eventful_log(), every_update=True)
    assert len({alert.kind for alert in output.alerts}) >= 3
    return output.alerts, {(s.match_id, s.seq): s for s in output.snapshots}


def cuts(seed):
    rng, log = random.Random(seed), eventful_log()
    edges = sorted(rng.sample(range(len(log)), rng.choice((1, 10, 300))))
    return [log[a:b] for a, b in itertools.pairwise([0, *edges, len(log)])]


@settings(max_examples=25)
@given(seeds, st.booleans())
def test_any_batching_and_any_restarts_give_the_same_output(seed, restart):
    engine, alerts, last = sd.Engine(), [], {}
    expected_alerts, expected = undisturbed()
    for batch in cuts(seed):
        output = engine.process(batch)
        alerts += output.alerts
        for snapshot in output.snapshots:
            assert snapshot == expected[snapshot.match_id, snapshot.seq]
            assert snapshot.seq > last.get(snapshot.match_id, 0)
            last[snapshot.match_id] = snapshot.seq
        if restart:
            saved, engine = [engine.checkpoint(match_id) for match_id in last], sd.Engine()
            for checkpoint in saved:
                engine.restore(checkpoint)
    assert alerts == expected_alerts
    assert last == dict(sorted(expected))


def test_a_match_alone_gives_what_it_gives_among_others():
    alerts, snapshots = undisturbed()
    match_id = alerts[0].match_id
    own = [line for line in eventful_log() if msgspec.json.decode(line)["match_id"] == match_id]
    output = sd.Engine().process(own, every_update=True)
    assert output.alerts == [alert for alert in alerts if alert.match_id == match_id]
    assert output.snapshots == [s for s in snapshots.values() if s.match_id == match_id]


def chaos(rng, count):
    """Well-formed updates that make no sense together."""
    books = [book((rng.uniform(0.1, 4), rng.uniform(0.1, 3), 0), WIDE_BOOK) for _ in range(3)]
    ts = START
    for _ in range(count):
        ts += rng.choice((0, 500, 500, 5000, 40_000, -3000) * 9 + (400_000, -400_000))
        update = {"match_id": "m", "ts": ts, "bookmaker": rng.choice([*"abcde"] * 3 + [None])}
        source = rng.choice(books[:1] * 6 + books)
        markets = [dict(m) for m in rng.sample(source, rng.randrange(len(source)))]
        for market in markets[: rng.choice((0, 0, 1, 5))]:
            wild = {name: 1 + rng.lognormvariate(0, 2) for name in market["odds"]}
            market |= rng.choice(
                [
                    {"odds": wild},
                    {"lay": wild},
                    {"suspended": True},
                    {"traded": True},
                    {"odds": dict([wild.popitem()])},
                    {"from_score": [rng.randrange(3), rng.randrange(3)]},
                    {"market": "correct_score", "line": None, "odds": {"1-0": 7, "other": 1.1}},
                ]
            )
        news = [
            {"replace": True},
            {"suspended": rng.random() < 0.3},
            {"standing": True},
            {"score": [rng.randrange(3), rng.randrange(3)]},
            {"phase": rng.choice(("live", "prematch"))},
            {"kickoff": ts + rng.randrange(-60_000, 60_000)},
            {"minute": rng.uniform(0, 100), "half": rng.choice((None, 1, 2))},
            {"red_cards": [rng.randrange(2), rng.randrange(2)]},
            {"phase": "ended"} if update["bookmaker"] and rng.random() < 0.2 else {},
            {"markets": []},
        ]
        yield update | {"markets": markets} | (rng.choice(news) if rng.random() < 0.25 else {})


@settings(max_examples=300)
@given(seeds, st.sampled_from(METHODS), st.sampled_from(["default"] * 3 + ["paper"]))
def test_whatever_comes_prices_are_coherent_and_alerts_pair_up(seed, method, preset):
    ending = {"match_id": "m", "ts": START * 2, "phase": "ended"}
    log = [*chaos(random.Random(seed), 120), ending]
    output = sd.Engine(method=method, preset=preset).process(log, every_update=True)
    assert "internal_error" not in [refusal.code for _, refusal in output.refusals]
    for snapshot in output.snapshots:
        assert bool(snapshot.markets) == (snapshot.status in ("priced", "thin", "unmodelled"))
        assert snapshot.valid_until >= snapshot.ts
        assert not snapshot.fit or all(map(math.isfinite, msgspec.structs.astuple(snapshot.fit)))
        for market in snapshot.markets:
            assert all(1 < odds < math.inf for odds in market.odds.values())
            winners = 2 if market.market == "double_chance" else 1
            assert abs(sum(market.probability.values()) - winners) < 1e-5
    raised = [alert.alert_id for alert in output.alerts if alert.state == "raised"]
    cleared = [alert.alert_id for alert in output.alerts if alert.state == "cleared"]
    assert sorted(set(raised)) == sorted(raised) == sorted(cleared)
    assert (
        msgspec.json.decode(msgspec.json.encode(output.alerts), type=list[sd.Alert])
        == output.alerts
    )


@settings(max_examples=25)
@given(seeds)
def test_state_is_all_in_the_checkpoint_and_only_accepted_updates_change_it(seed):
    rng = random.Random(seed)
    log, noise = list(chaos(rng, 80)), [u | {"match_id": "n"} for u in chaos(rng, 160)]
    log = [update for index, first in enumerate(log) for update in (first, log[index // 4 * 4])]
    alone, engine = sd.Engine(), sd.Engine()
    for update, other in zip(log, noise, strict=True):
        saved = engine.checkpoint("m") if "m" in engine else None
        engine.process([other])
        if saved:
            engine.restore(saved)
        got, expected = engine.process([update]), alone.process([update])
        assert (got.snapshots, got.alerts) == (expected.snapshots, expected.alerts)
        assert got.snapshots or not saved or engine.checkpoint("m") == saved


def test_the_interpreter_gives_what_compiled_code_gives():
    log = eventful_log()[:1200] + [
        msgspec.json.encode(update | {"match_id": f"chaos-{seed}"})
        for seed in range(4)
        for update in chaos(random.Random(seed), 100)
    ]
    replay = [sys.executable, "-m", "stream_devig", "replay", "-", "--every-update"]

    def run(**environment):
        done = subprocess.run(
            [*replay, "--snapshots", "-", "--alerts", "-"],
            input=b"\n".join(log),
            env=os.environ | environment,
            capture_output=True,
            check=True,
        )
        assert b"Warning" not in done.stderr
        return [msgspec.json.decode(line) for line in done.stdout.splitlines()]

    for ours, theirs in zip(run(NUMBA_DISABLE_JIT="1"), run(), strict=True):
        for name in ("seq", "status", "alert_id", "state"):
            assert ours.get(name) == theirs.get(name)
        assert (ours.get("model") or {}) == pytest.approx(
            theirs.get("model") or {}, rel=1e-3, abs=1e-4
        )


def faulty_story():
    story = Story().open_market()
    story.send(1, "a", shifted(book(), "total", 2.5, 0.15), home="Alpha", away="Beta")
    return story


def test_a_checkpoint_of_format_1_opens_whole():
    story, restored = faulty_story(), Story()
    restored.engine.restore((Path(__file__).parent / "checkpoint-1.msgpack").read_bytes())
    assert (restored.snapshot.seq, restored.snapshot.home) == (story.snapshot.seq, "Alpha")
    assert restored.rates == pytest.approx(story.rates, abs=1e-3)
    (cleared,) = restored.send(2, "a", book())
    assert (cleared.alert_id, restored.snapshot.fit.markets) == (story.alerts[0].alert_id, 24)


def test_a_checkpoint_with_another_layout_is_read_by_field_name():
    story = faulty_story()
    saved = msgspec.msgpack.decode(story.engine.checkpoint("m"))
    for table in saved["tables"]:
        old = columns(Stored(*table))
        fields = [(name, old.dtype[name]) for name in reversed(old.dtype.names)]
        moved = np.zeros(len(old), [("dropped_since", "f8"), *fields])
        for name, _ in fields:
            moved[name] = old[name]
        table[:] = _describe(moved.dtype), moved.tobytes()
    restored = Story()
    restored.engine.restore(msgspec.msgpack.encode(saved))
    assert restored.send(2, "a", book()) == story.send(2, "a", book())
    assert restored.snapshot == story.snapshot


def test_damaged_and_newer_checkpoints_are_refused():
    good = faulty_story().engine.checkpoint("m")
    for damaged in (b"", good[:-9], good[:100]):
        with pytest.raises(CheckpointError, match="damaged"):
            sd.Engine().restore(damaged)
    with pytest.raises(CheckpointError, match="upgrade"):
        sd.Engine().restore(msgspec.msgpack.encode({"version": 99}))


def test_new_thresholds_clear_what_is_no_longer_a_fault():
    lenient = Story(residual_threshold=0.5, off_market_threshold=0.5, outlier_threshold=0.5)
    lenient.engine.restore(faulty_story().engine.checkpoint("m"))
    assert [alert.state for alert in lenient.send(2, "b", book())] == ["cleared"]
