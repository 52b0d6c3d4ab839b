"""What release 0.1.0 stored and published, as `record_release.py` recorded it."""

import gzip
from pathlib import Path

import msgspec
import pytest

import stream_devig as sd


class Part(msgspec.Struct):
    updates: list[dict]
    snapshots: list[sd.Snapshot]
    alerts: list[sd.Alert]


class Recorded(msgspec.Struct):
    before: Part
    checkpoint: bytes
    after: Part


STORIES = msgspec.msgpack.decode(
    gzip.decompress((Path(__file__).parent / "release-0.1.0.msgpack.gz").read_bytes()),
    type=dict[str, Recorded],
)
each_story = pytest.mark.parametrize("story", STORIES.values(), ids=STORIES)


def assert_same_snapshot(got, expected, within):
    facts = "seq ts valid_until status phase score minute home away competition kickoff"
    for name in facts.split():
        assert getattr(got, name) == getattr(expected, name), name
    for name in ("bookmakers", "markets", "outliers") if expected.fit else ():
        assert getattr(got.fit, name) == getattr(expected.fit, name), name
    for ours, theirs in zip(got.markets, expected.markets, strict=True):
        assert (ours.market, ours.line) == (theirs.market, theirs.line)
        assert ours.probability == pytest.approx(theirs.probability, abs=within)


def assert_plays(engine, part):
    output = engine.process(part.updates, every_update=True)
    for got, expected in zip(output.snapshots, part.snapshots, strict=True):
        # In play, the prior and the clock now have a small say.
        assert_same_snapshot(got, expected, 2e-3 if got.phase == "live" else 1e-5)
    for got, expected in zip(output.alerts, part.alerts, strict=True):
        assert (got.alert_id, got.state, got.ts) == (expected.alert_id, expected.state, expected.ts)
        assert got == expected or got.kind == "stale_line"


@each_story
def test_the_same_updates_give_the_same_output(story):
    engine = sd.Engine()
    assert_plays(engine, story.before)
    assert_plays(engine, story.after)


@each_story
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_checkpoint_of_format_1_opens_whole_and_carries_on(story, saved_again):
    engine = sd.Engine()
    assert engine.restore(story.checkpoint) == "m"
    if saved_again:
        engine.restore(engine.checkpoint("m"))
    assert_same_snapshot(engine.snapshot("m"), story.before.snapshots[-1], 0)
    assert_plays(engine, story.after)
