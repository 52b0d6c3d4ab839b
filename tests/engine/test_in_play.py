from datetime import timedelta

import pytest

import stream_devig as sd
from tests.engine.builders import START, Story, book, named, nudged, only, shifted, swapped

LEFT = (1.0, 0.7, -0.05)
LINES = [("1x2", None), ("btts", None), *(("total", line) for line in (1.5, 2.5, 3.5))]


def live(names="abc", score=(0, 0)):
    story = Story()
    story.send(0, phase="live", score=score, minute=40)
    return story.open_market(1, names, LEFT, LINES, score)


def priced_for(score, number=0):
    return book(nudged(LEFT, number), LINES, score=score)


def test_the_rates_are_of_the_goals_to_come_and_decided_markets_leave():
    story = Story()
    markets = book(LEFT, [("1x2", None), ("total", 3.5), ("total", 4.5)], 0, (2, 1))
    story.send(0, "a", markets, phase="live", score=[2, 1])
    assert story.rates == pytest.approx(LEFT[:2], abs=1e-4)
    lines = {(m.market, m.line) for m in story.snapshot.markets if "total" in m.market}
    assert lines == {
        ("total", 3.5),
        ("total", 4.5),
        ("home_total", 2.5),
        ("away_total", 1.5),
        ("away_total", 2.5),
    }
    assert story.price("btts") is None
    assert story.snapshot.valid_until - story.snapshot.ts == timedelta(seconds=60)


def test_going_live_and_each_goal_void_earlier_quotes_without_an_alert():
    story = Story().open_market()
    story.send(10, phase="live", score=[0, 0])
    assert story.snapshot.status == "suspended"
    story.open_market(11, model=LEFT, lines=LINES)
    story.send(20, score=[1, 0])
    story.send(19, "d", priced_for((0, 0)))
    assert (story.snapshot.status, story.snapshot.markets) == ("suspended", [])
    story.send(25, "a", priced_for((1, 0)))
    story.send(50, "a", priced_for((1, 0)))
    assert story.rates == pytest.approx(LEFT[:2], abs=0.03)
    assert (story.snapshot.fit.bookmakers, story.alerts) == (1, [])


def test_a_voided_book_sent_again_unchanged_is_one_stale_line():
    story = live()
    story.send(10, score=[1, 0])
    (alert,) = story.send(12, "a", priced_for((0, 0)))
    assert named([alert]) == [("raised", "stale_line", "a", "1x2", None)]
    assert (alert.selection, story.snapshot.status) == ("home", "suspended")
    assert alert.expected_value > 0.5
    assert story.send(13, "a", priced_for((0, 0))) == []
    story.send(15, "a", priced_for((1, 0)))
    assert (story.open_alerts, story.snapshot.status) == ([], "priced")


def test_a_decided_line_left_open_is_stale():
    story = live()
    story.send(2, "a", book(LEFT, [("total", 0.5)]))
    story.send(10, score=[1, 0])
    (alert,) = story.send(12, "a", book(LEFT, [("total", 0.5)]))
    assert (alert.kind, alert.selection, alert.fair_odds) == ("stale_line", "over", 1)


@pytest.mark.parametrize(("minute", "stale"), [(0, False), (60, True)])
def test_prematch_odds_still_hold_at_the_kickoff_but_not_later(minute, stale):
    story = Story().open_market(names="a")
    story.send(10, phase="live", score=[0, 0], minute=minute)
    story.open_market(11, names="a")
    assert story.snapshot.status == ("suspended" if stale else "priced")
    assert [alert.kind for alert in story.alerts] == ["stale_line"] * stale


def test_a_disallowed_goal_brings_the_old_prices_back():
    story = live()
    before = story.price()
    story.send(10, score=[1, 0])
    story.send(12, "a", priced_for((1, 0)))
    story.send(30, score=[0, 0])
    assert story.snapshot.status == "suspended"
    story.open_market(31, model=LEFT, lines=LINES)
    assert story.price() == pytest.approx(before, abs=1e-4)
    assert story.alerts == []


@pytest.mark.parametrize("one_by_one", [False, True])
@pytest.mark.parametrize("names", ["a", "abc", "abcde"])
def test_odds_a_moment_before_their_score_raise_nothing_and_then_count(names, one_by_one):
    story = live(names)
    before = story.price()
    markets = priced_for((0, 1))
    for batch in [[market] for market in markets] if one_by_one else [markets]:
        story.send(10, "a", batch)
        assert story.price() in (None, pytest.approx(before, abs=0.01))
    story.send(12, score=[0, 1])
    true = sd.DixonColes(*LEFT).price("1x2", score=(0, 1)).probability
    assert story.price() == pytest.approx(true, abs=0.01)
    story.send(14, "a", markets)
    assert story.alerts == []


def test_a_score_stamped_before_odds_that_overtook_it_keeps_them():
    story = live("a")
    story.send(10, "a", priced_for((1, 0)))
    story.send(9, score=[1, 0])
    assert story.rates == pytest.approx(LEFT[:2], abs=0.03)


def test_two_books_ahead_of_the_score_withhold_the_price():
    story = live("abcde")
    story.send(10, "a", priced_for((1, 0)))
    story.send(10, "b", priced_for((1, 0), 1))
    assert story.snapshot.status == "suspended"


def test_a_goal_that_never_comes_was_a_fault():
    story = live("abcd")
    story.send(10, "a", only(priced_for((1, 0)), "total", 2.5))
    assert story.alerts == []
    story.send(21, "b", priced_for((0, 0), 1))
    assert [(a.bookmaker, a.market, a.line) for a in story.alerts] == [("a", "total", 2.5)]


def test_swapped_sides_are_not_taken_for_a_goal():
    story = live()
    (alert,) = story.send(5, "a", swapped(only(priced_for((0, 0)), "1x2"), "1x2"))
    assert alert.cause == "sides_swapped"


def test_a_slow_bookmakers_old_score_is_no_correction():
    story = Story()
    for name in "ab":
        story.send(0, name, priced_for((0, 0)), phase="live", score=[0, 0])
    story.send(10, "a", priced_for((1, 0)), score=[1, 0])
    story.send(11, "b", priced_for((0, 0), 2), score=[0, 0])
    assert (story.snapshot.score, story.snapshot.fit.bookmakers) == ((1, 0), 1)


def test_a_handicap_from_the_score_is_restated_but_alerts_name_it_as_quoted():
    rest = [m | {"from_score": [1, 0]} for m in book(LEFT, [("handicap", -0.5)], 0)]
    story = Story()
    story.send(0, "a", rest + book(LEFT, [("total", 2.5)], 0, (1, 0)), score=[1, 0])
    assert story.rates == pytest.approx(LEFT[:2], abs=0.01)
    assert 1 / story.price("handicap", -1.5)["home"] == pytest.approx(rest[0]["odds"]["home"], 1e-4)
    story.open_market(1, "bc", LEFT, LINES, (1, 0))
    (alert,) = story.send(2, "a", shifted(rest, "handicap", -0.5, -0.15))
    assert (alert.line, alert.from_score) == (-0.5, (1, 0))


@pytest.mark.parametrize("news", [{"phase": "live"}, {"kickoff": START + 5000}])
def test_in_play_with_no_score_is_never_priced_as_nil_nil(news):
    story = Story().open_market()
    story.send(1, **news)
    story.send(10, "a", priced_for((2, 0)))
    assert (story.snapshot.status, story.snapshot.model) == ("unmodelled", None)
    assert story.price()["home"] > 0.9
    story.send(11, score=[2, 0])
    assert story.rates == pytest.approx(LEFT[:2], abs=0.1)
    assert story.alerts == []


def test_a_kickoff_put_back_makes_the_match_prematch_again():
    story = Story()
    story.send(10, "a", book(), kickoff=START)
    story.send(20, kickoff=START + 900_000)
    assert (story.snapshot.status, story.snapshot.phase) == ("priced", "prematch")


def test_live_quotes_expire_in_a_minute_unless_they_are_standing():
    for standing, status in ((False, "suspended"), (True, "priced")):
        story = Story()
        story.send(0, "a", priced_for((0, 0)), score=[0, 0], standing=standing)
        story.send(500, "a", standing=standing)
        story.send(1000)
        assert story.snapshot.status == status
        story.send(1100)
        assert (story.snapshot.status, story.alerts) == ("suspended", [])


def test_the_clock_running_down_raises_nothing():
    story = Story()
    for second in range(0, 900, 20):
        left = (1 - second / 910) / 5
        model = (1.7 * left, 1.1 * left, 0)
        story.send(second, "abc"[second % 3], book(model, LINES, 0.02), score=[0, 0])
        assert story.snapshot.status in ("priced", "thin")
    assert story.alerts == []


def test_a_wrong_line_that_resembles_a_goal_is_excused_only_once():
    story = live("abcd")
    for second in range(5, 200, 5):
        story.open_market(second, "bcd", LEFT, LINES)
        for market in priced_for((0, 0), second % 3):
            wrong = only(priced_for((1, 0), second % 3), "total", 2.5)[0]
            story.send(second, "a", [wrong if market.get("line") == 2.5 else market])
    assert named(story.alerts) == [("raised", "fit_residual", "a", "total", 2.5)]


def test_odds_ahead_of_the_score_are_known_though_everyone_is_suspended():
    story = live()
    for name in "abc":
        story.send(5, name, suspended=True)
    story.send(25, "a", priced_for((1, 0)), replace=True, suspended=False)
    assert story.snapshot.status == "suspended"
    story.send(27, score=[1, 0])
    assert (story.snapshot.status, story.alerts) == ("priced", [])


def test_fresh_odds_for_the_old_score_are_not_priced():
    story = live()
    story.send(10, score=[1, 0])
    story.send(11, "a", priced_for((0, 0), 5))
    assert story.snapshot.status == "suspended"


def test_old_odds_stamped_just_after_a_goal_are_void_too():
    story = live("a")
    story.send(21, "a", priced_for((0, 0)))
    story.send(20, score=[1, 0])
    assert story.snapshot.status == "suspended"


def test_a_lone_book_that_keeps_to_the_old_score_is_never_priced():
    story = live("a")
    story.send(10, score=[1, 0])
    for tick in range(1, 20):
        story.send(10 * tick + 1, "a", priced_for((0, 0), 1 + tick % 2))
        assert story.snapshot.status == "suspended"


def test_a_first_score_that_is_a_goal_voids_quotes_that_have_not_moved():
    story = Story()
    for second in (0, 30):
        story.send(second, "a", priced_for((0, 0), second / 30), phase="live")
    story.send(35, score=[1, 0])
    assert story.snapshot.status == "suspended"


def test_the_kickoff_stands_in_for_the_minute():
    story = Story()
    story.send(0, "a", book(), kickoff=START + 1000)
    story.send(3600, phase="live", score=[0, 0])
    story.send(3601, "a", book())
    assert (story.snapshot.status, len(story.alerts)) == ("suspended", 1)


@pytest.mark.parametrize(("standing", "second"), [(False, 20), (True, 200)])
def test_early_odds_count_though_the_goal_changed_the_rates(standing, second):
    story = Story()
    story.send(0, "a", priced_for((0, 0)), score=[0, 0], standing=standing)
    after = book((0.78, 0.9, -0.05), LINES, score=(1, 0))
    story.send(second, "a", after, standing=standing)
    story.send(second + 1, score=[1, 0])
    story.send(second + 3, "a", after, standing=standing)
    assert story.rates == pytest.approx((0.78, 0.9), abs=0.02)
    assert story.alerts == []


@pytest.mark.parametrize(
    ("reports", "score"),
    [
        ([("a", 1), (None, 0)], (0, 0)),
        ([(None, 1), ("a", 1), ("a", 0)], (0, 0)),
        ([(None, 1), ("new", 0)], (0, 0)),
        ([(None, 1), ("a", 1), ("new", 0)], (1, 0)),
        ([("a", 0), (None, 1), ("a", 0)], (1, 0)),
    ],
)
def test_who_can_take_a_goal_back(reports, score):
    story = live()
    for minute, (source, goals) in enumerate(reports, 1):
        story.send(minute * 70, source, score=[goals, 0])
    assert story.snapshot.score == score


def test_nil_nil_before_the_match_can_be_taken_back():
    story = Story()
    story.send(0, score=[0, 0])
    story.send(1, "a", book(), phase="prematch")
    assert (story.snapshot.phase, story.snapshot.status) == ("prematch", "priced")


def test_a_source_with_a_fast_clock_does_not_freeze_the_match():
    story = live()
    story.send(3000, "fast", priced_for((0, 0), 4))
    seq = story.snapshot.seq
    story.send(10, score=[1, 0])
    story.send(11, minute=41)
    story.open_market(12, model=LEFT, lines=LINES, score=(1, 0))
    story.send(3020, "fast", priced_for((1, 0), 4))
    assert [refusal.code for refusal in story.refusals] == ["future_timestamp"]
    assert (story.snapshot.fit.bookmakers, story.snapshot.seq) == (3, seq + 6)
    assert story.snapshot.valid_until.timestamp() * 1000 == START + 72_000
