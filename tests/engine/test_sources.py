"""No single source breaks a price: not by its clock, nor by its word on the match."""

import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_devig.messages import Overruled
from tests.engine.builders import MODEL, START, Story, book, nudged

LINES = [("1x2", None), ("total", 2.5), ("total", 3.5)]
LEFT, WRONG = (1.3, 0.8, -0.05), (0.5, 2.2, -0.05)
KICKOFF = START + 3_000_000
HOUR = 3600


class Market(Story):
    """Five bookmakers that take turns to quote, one a second."""

    def __init__(self, live, says_all=True, **settings):
        super().__init__(**settings)
        self.live, self.says_all, self.second, self.score = live, says_all, 0, (0, 0)
        if live and not says_all:
            self.send(0, phase="live", score=[0, 0], minute=20)

    def odds(self, number=0, score=None):
        model = nudged(LEFT if self.live else MODEL, number + self.second % 3 / 10)
        return book(model, LINES, score=score or self.score)

    def carry_on(self, seconds, names="abcde"):
        for _ in range(seconds):
            self.second += 1
            number = self.second % len(names)
            news = {} if self.live else {"kickoff": KICKOFF}
            if self.live and self.says_all:
                news = {"phase": "live", "score": self.score, "minute": 20 + self.second // 60}
            self.send(self.second, names[number], self.odds(number), **news)
        return self

    def is_sound(self, snapshot, home):
        facts = ("live", self.score) if self.live else ("prematch", None)
        return (
            (snapshot.phase, snapshot.score, snapshot.status) == (*facts, "priced")
            and abs(snapshot.markets[0].probability["home"] - home) < 0.015
            and (not self.live or snapshot.ts.timestamp() <= START / 1000 + self.second + 5)
        )


STRAYS = {
    "score": {"score": [1, 0]},
    "far score": {"phase": "live", "score": [0, 3]},
    "phase": {"phase": "live"},
    "end": {"phase": "ended"},
    "result": {"phase": "ended", "score": [2, 2]},
    "kickoff": {"kickoff": START - 600_000},
    "cards": {"red_cards": [1, 0], "score": [0, 0], "phase": "live"},
}


@pytest.mark.parametrize("stray", STRAYS)
@pytest.mark.parametrize("source", ["x", "a"])
def test_before_the_match_a_stray_word_never_shows(stray, source):
    market = Market(live=False).carry_on(20)
    home = market.price()["home"]
    market.send(20.5, source, **STRAYS[stray])
    assert market.snapshot.overruled[0].bookmaker == source
    market.carry_on(30)
    assert all(market.is_sound(snapshot, home) for snapshot in market.snapshots[19:])
    assert market.alerts == []
    ((code, reason),) = [(refusal.code, refusal.reason) for refusal in market.refusals]
    assert (code, reason.split()[0]) == ("overruled", source)


@pytest.mark.parametrize("stray", ["score", "far score", "end", "result", "cards"])
@pytest.mark.parametrize("says_all", [False, True])
@pytest.mark.parametrize("repeated", [False, True])
def test_in_play_a_stray_word_is_taken_back_when_several_carry_on(stray, says_all, repeated):
    market = Market(live=True, says_all=says_all).carry_on(20)
    home = market.price()["home"]
    for turn in range(12):
        if repeated or not turn:
            market.send(market.second + 0.5, "x", **STRAYS[stray])
        market.carry_on(10)
    assert all(market.is_sound(snapshot, home) for snapshot in market.snapshots[-85:])
    assert all(market.is_sound(each, home) for each in market.snapshots[20:] if each.markets)
    assert [each.bookmaker for each in market.snapshot.overruled] == ["x"]
    assert market.alerts == []


@pytest.mark.parametrize("says_all", [False, True])
@pytest.mark.parametrize("lag", [0, 6])
def test_the_first_bookmaker_with_a_real_goal_is_believed_at_once(says_all, lag):
    market = Market(live=True, says_all=says_all).carry_on(20)
    market.send(20.5, "a", market.odds(score=(1, 0)), score=[1, 0])
    assert (market.snapshot.score, market.snapshot.status) == ((1, 0), "priced")
    market.carry_on(lag, "bcde")
    market.score = (1, 0)
    market.carry_on(60)
    assert {snapshot.score for snapshot in market.snapshots[21 + (not says_all) :]} == {(1, 0)}
    assert (market.snapshot.overruled, market.snapshot.fit.bookmakers) == (None, 5)
    assert (market.refusals, market.open_alerts) == ([], [])


def test_a_goal_that_was_taken_back_comes_again_when_a_second_source_has_it():
    market = Market(live=True).carry_on(20)
    market.send(20.5, "x", score=[1, 0])
    market.carry_on(20)
    assert market.snapshot.overruled == [Overruled("x", ["score"])]
    market.score = (1, 0)
    market.carry_on(5)
    assert (market.snapshot.score, market.snapshot.status) == ((1, 0), "priced")
    assert market.snapshot.overruled is None


def test_a_goal_that_was_taken_back_comes_again_when_the_odds_show_it():
    market = Market(live=True, says_all=False).carry_on(20)
    market.send(20.5, "x", score=[1, 0])
    assert market.carry_on(20).snapshot.score == (0, 0)
    market.score = (1, 0)
    market.carry_on(1)
    assert (market.snapshot.score, market.snapshot.status) == ((1, 0), "priced")


def test_one_bookmaker_cannot_take_back_a_goal_that_several_have_but_two_can():
    market = Market(live=True)
    market.score = (1, 0)
    market.carry_on(20).send(20.5, "a", score=[0, 0])
    assert market.snapshot.score == (1, 0)
    market.send(21, "b", score=[0, 0])
    assert market.snapshot.score == (0, 0)


def test_an_end_that_nobody_contradicts_stands_and_lingering_odds_do_not_undo_it():
    market = Market(live=True).carry_on(20)
    market.send(21, "a", phase="ended", score=[0, 0])
    last = market.odds()
    for second in range(22, 200, 5):
        market.send(second, "bcde"[second % 4], last)
    assert market.snapshot.status == "ended"


def test_a_first_source_with_the_wrong_score_gives_way_to_those_that_follow():
    market = Market(live=True)
    market.send(0, "x", market.odds(score=(3, 0)), phase="live", score=[3, 0])
    market.score = (1, 0)
    market.carry_on(40)
    assert (market.snapshot.score, market.snapshot.status) == ((1, 0), "priced")


@pytest.mark.parametrize("stray", ["score", "end", "kickoff"])
def test_a_matchs_only_source_is_believed(stray):
    market = Market(live=False).carry_on(20, "a")
    market.send(21, "a", **STRAYS[stray])
    assert (market.snapshot.phase != "prematch", market.refusals) == (True, [])


def test_an_overruled_source_is_believed_once_the_others_have_gone():
    market = Market(live=False).carry_on(20)
    for second in (21, 200, 210):
        market.send(second, "x", phase="live", score=[1, 0])
    assert (market.snapshot.score, market.snapshot.overruled) == ((1, 0), None)


def test_a_stray_minute_does_not_move_the_clock():
    market = Market(live=True).carry_on(20)
    market.send(21, "x", minute=85)
    assert (market.snapshot.minute, market.snapshot.overruled) == (20, [Overruled("x", ["minute"])])


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("ahead", [58, 90, 600, 3540, 400 * 24 * HOUR])
@pytest.mark.parametrize("source", ["x", "a"])
@pytest.mark.parametrize("repeated", [False, True])
def test_a_fast_clock_with_wrong_odds_breaks_no_price(live, ahead, source, repeated):
    market = Market(live).carry_on(20)
    home = market.price()["home"]
    for turn in range(10):
        if repeated or not turn:
            market.send(market.second + ahead, source, book(nudged(WRONG, turn), LINES))
        market.carry_on(10, "bcde" if repeated else "abcde")
    for snapshot in market.snapshots[19:]:
        assert snapshot.phase == ("live" if live else "prematch")
        assert snapshot.markets[0].probability["home"] == pytest.approx(home, abs=0.015)
    assert {alert.bookmaker for alert in market.alerts} == {source}


def test_a_fast_clock_that_comes_first_gives_way():
    market = Market(live=True)
    market.send(900, "x", book(WRONG, LINES), phase="live", score=[0, 0])
    market.carry_on(20)
    assert market.snapshot.ts.timestamp() * 1000 == START + 20_000
    assert market.snapshot.fit.bookmakers == 5


@pytest.mark.parametrize("names", ["ab", "aa"])
def test_after_a_real_silence_the_second_update_brings_the_new_time(names):
    market = Market(live=True).carry_on(20)
    for second, name in zip((200, 220), names, strict=True):
        market.send(second, name, market.odds())
    assert market.snapshot.ts.timestamp() * 1000 == START + 220_000
    assert (market.snapshot.fit.bookmakers, market.snapshot.overruled) == (len({*names}), None)
    assert (market.alerts, market.refusals) == ([], [])


def test_one_slow_clock_does_not_hold_the_others_back():
    market = Market(live=True).carry_on(5)
    for _ in range(10):
        market.carry_on(10).send(market.second - 600, "slow", market.odds())
    assert market.snapshot.ts.timestamp() * 1000 == START + market.second * 1000
    assert market.refusals == []


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.booleans(), st.booleans())
def test_whatever_one_source_says_the_price_is_sound_soon_after(seed, live, says_all):
    rng, market = random.Random(seed), Market(live, says_all).carry_on(20)
    home = market.price()["home"]
    for _ in range(rng.randrange(1, 5)):
        ahead = rng.choice((0.5, 0.5, 70, 3000))
        odds = rng.choice((None, book(WRONG, LINES), market.odds(score=(1, 0))))
        market.send(market.second + ahead, "x", odds, **rng.choice([{}, *STRAYS.values()]))
        market.carry_on(rng.randrange(1, 40))
    market.carry_on(45)
    assert market.is_sound(market.snapshot, home)
    assert {alert.bookmaker for alert in market.alerts} <= {"x"}


@pytest.mark.parametrize("when", [0, 3])
@pytest.mark.parametrize("every", [None, 1])
def test_a_future_date_does_not_stop_eviction(when, every):
    story, odds = Story(retention=HOUR), book(lines=LINES)
    for step in range(60):
        if step == when or (every and step > when):
            story.send(400 * 24 * HOUR + step, "a", odds, match_id="far")
        story.send(step * 300, "a", odds, match_id=f"m{step}")
    kept = [step for step in range(60) if f"m{step}" in story.engine]
    assert kept == list(range(kept[0], 60))
    assert 12 <= len(kept) <= 16


def test_seasons_read_one_after_another_are_each_evicted():
    story, odds = Story(), book(lines=LINES)
    for league, week in itertools.product("abc", range(38)):
        story.send(week * 7 * 24 * HOUR, "a", odds, match_id=f"{league}{week}")
    assert len(story.engine) < 15
