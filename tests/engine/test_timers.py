"""Silence is announced: by ticks, which bring early what the next update would have brought."""

import random

import msgspec
import pytest

import stream_devig as sd
from stream_devig.messages import to_millis
from tests.engine.builders import MODEL, START, Story, book, named, nudged, only, shifted, swapped
from tests.engine.test_determinism import eventful_log

HOURS_6 = 6 * 3600


def seconds(message):
    return (to_millis(message.ts) - START) / 1000


def test_expiry_brings_one_snapshot_dated_when_the_prices_said_they_would_end():
    story = Story().open_market()
    last = story.snapshot
    assert story.wait(HOURS_6 - 1) == []
    (snapshot,) = story.wait(HOURS_6 + 100)
    assert (snapshot.status, snapshot.markets, snapshot.ts) == ("suspended", [], last.valid_until)
    assert snapshot.seq > last.seq
    assert story.wait(2 * HOURS_6) == []


def test_the_kickoff_ends_prematch_prices():
    story = Story()
    story.send(-600, "a", book(), kickoff=START)
    (snapshot,) = story.wait(1)
    assert (snapshot.phase, snapshot.status) == ("live", "suspended")


def test_an_alert_clears_when_its_quote_expires():
    story = Story().open_market()
    story.send(10, "d", swapped(book(), "total", 1.5))
    story.wait(HOURS_6 + 9)
    assert len(story.open_alerts) == 1
    story.wait(HOURS_6 + 11)
    assert (story.open_alerts, seconds(story.alerts[-1])) == ([], HOURS_6 + 10)


def test_a_grace_runs_out_with_no_further_update():
    story = Story().open_market()
    story.send(10, "a", only(shifted(book(), "total", 2.5, 0.095), "total", 2.5))
    story.wait(39)
    assert story.alerts == []
    story.wait(41)
    assert named(story.alerts) == [("raised", "fit_residual", "a", "total", 2.5)]
    assert seconds(story.alerts[0]) == 40


def test_a_sharp_move_clears_after_a_still_window():
    story = Story().open_market(names="a")
    story.send(10, "a", book((2.2, 0.8, -0.08)))
    story.wait(311)
    assert [(a.state, a.kind) for a in story.alerts] == [
        ("raised", "sharp_move"),
        ("cleared", "sharp_move"),
    ]


@pytest.mark.parametrize("age", [0, 400 * 86_400_000])
def test_recorded_odds_last_as_long_from_their_arrival_as_fresh_ones(age):
    story, now = Story(), START + age
    story.engine.set_time(now)
    story.send(0, "a", book(), score=[0, 0], minute=1)
    assert story.engine.ticks(now + 59_000) == []
    (tick,) = story.engine.ticks(now + 61_000)
    assert story.engine.apply(tick).outcome == "tick"
    assert (story.snapshot.status, seconds(story.snapshot)) == ("suspended", 60)


def test_a_recording_that_paused_carries_on_from_where_it_was():
    story = Story()
    story.send(0, "a", book(), score=[0, 0], minute=1)
    expired = story.wait(1000)[-1]
    story.send(5, "a", book(nudged(MODEL, 1)), score=[0, 0])
    assert (story.snapshot.status, story.snapshot.seq > expired.seq) == ("priced", True)


def test_a_tick_that_is_late_repeated_or_for_no_known_match_changes_nothing():
    story = Story().open_market(100)
    before = story.engine.checkpoint("m")
    ticks = [{"match_id": name, "ts": START + ts, "tick": True} for name in "mx" for ts in (0, 0)]
    output = story.engine.process(ticks)
    assert (output.snapshots, output.alerts, output.refusals) == ([], [], [])
    assert (story.engine.checkpoint("m"), len(story.engine)) == (before, 1)


def test_a_restored_match_keeps_its_timer():
    story, later = Story().open_market(), Story()
    later.engine.restore(story.engine.checkpoint("m"))
    assert later.wait(HOURS_6 + 1) == story.wait(HOURS_6 + 1) != []


@pytest.mark.parametrize("seed", range(3))
def test_ticks_between_the_updates_change_no_alert(seed):
    updates = [msgspec.json.decode(line, type=sd.Update) for line in eventful_log()]
    updates.sort(key=lambda update: to_millis(update.ts))
    rng, alerts = random.Random(seed), []
    for share in (0, 0.2):
        engine = sd.Engine()
        for update in updates:
            if rng.random() < share:
                engine.pass_time(to_millis(update.ts))
            engine.apply(update)
        engine.pass_time(to_millis(updates[-1].ts))
        alerts.append(sorted(engine.take_alerts(), key=lambda alert: alert.match_id))
    assert alerts[0] == alerts[1] != []
