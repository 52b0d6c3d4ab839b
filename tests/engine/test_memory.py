"""In play the match's own past is the prior: quotes move what they determine, and no more."""

import math

import pytest

import stream_devig as sd
from tests.engine.builders import LINES, MODEL, START, Story, book, named, nudged

RESULT = [("1x2", None)]


def result(home, draw, away):
    return [{"market": "1x2", "odds": {"home": home, "draw": draw, "away": away}}]


def kicked_off(model=MODEL):
    story = Story()
    story.send(-60, "a", book(model), kickoff=START)
    return story


def at_minute(story, minute, markets, score, bookmaker="a"):
    second = 60 * (minute + 20 * (minute > 45))
    story.send(second, bookmaker, markets, score=score, minute=minute, replace=True)
    return sum(story.rates)


def test_a_lead_of_one_keeps_the_total_that_the_match_began_with():
    """The 1X2 alone, at the prior rho, would put about 0.8 goals in the last half hour."""
    odds = result(1.33, 4.2, 13)
    low, high = (
        at_minute(kicked_off((2 * g / 3, g / 3, -0.08)), 60, odds, [1, 0]) for g in (2.5, 3)
    )
    assert low == pytest.approx(0.4 * 2.5, rel=0.1)
    assert high == pytest.approx(0.4 * 3, rel=0.1)


def test_the_total_does_not_creep_however_often_a_1x2_is_sent():
    story, odds = kicked_off(), result(1.33, 4.2, 13)
    first = at_minute(story, 60, odds, [1, 0])
    for tick in range(1, 300):
        story.send(4800 + tick / 100, "a", odds)
    assert sum(story.rates) == pytest.approx(first, rel=0.02)


def test_a_total_quoted_in_play_is_remembered_and_runs_down_with_the_clock():
    story, busy = kicked_off(), (1.3, 0.8, -0.05)
    assert at_minute(story, 60, book(busy), [0, 0]) == pytest.approx(2.1, abs=0.01)
    later = at_minute(story, 75, book((0.78, 0.48, -0.05), RESULT, score=(2, 0)), [2, 0])
    assert (later, story.snapshot.status) == (pytest.approx(2.1 * 0.6, rel=0.1), "thin")


def test_a_total_alone_moves_the_total_and_leaves_the_teams_as_they_were():
    story = kicked_off()
    at_minute(story, 30, book((1.5, 0.9, -0.08), [("total", 2.5)]), [0, 0])
    home, away = story.rates
    assert (home + away, home / away) == pytest.approx((2.4, 1.7), abs=0.05)


def test_with_no_past_a_total_alone_does_not_say_who_is_stronger():
    story = Story()
    story.send(0, "a", book(lines=[("total", 2.5)]), score=[0, 0], minute=10)
    assert story.snapshot.status == "unmodelled"


@pytest.mark.parametrize(("minute", "share"), [(30, 0.73), (60, 0.4), (85, 0.125)])
def test_joining_late_starts_from_a_league_average(minute, share):
    assert at_minute(Story(), minute, result(1.01, 23, 81), [2, 0]) == pytest.approx(
        2.75 * share, rel=0.25
    )


def test_first_half_stoppage_is_not_the_second_half():
    def left(second, **news):
        story = kicked_off()
        story.send(second, "a", result(1.03, 17, 41), score=[2, 0], minute=53, **news)
        return sum(story.rates)

    assert left(53 * 60) == left(53 * 60, half=1) > 1.1 * left(73 * 60)
    assert left(73 * 60) == left(73 * 60, half=2)


def test_a_clock_that_stands_at_45_or_90_does_not_stop_the_match():
    story, odds = kicked_off(), result(1.01, 26, 81)
    totals = []
    for second, minute in ((2700, 45), (3000, 45), (3600, 45), (6600, 90), (6840, 90)):
        story.send(second, "a", odds, score=[3, 0], minute=minute)
        totals.append(sum(story.rates))
    assert totals[0] > totals[1] == pytest.approx(totals[2], rel=0.01)
    assert totals[4] < 0.7 * totals[3]


@pytest.mark.parametrize(
    "odds", [(1.02, 17, 301), (1.01, 21, 67), (1.03, 15, 51), (1.001, 51, 501)]
)
@pytest.mark.parametrize("lead", [2, 3, 5])
@pytest.mark.parametrize("minute", [60, 80, 89, 94])
@pytest.mark.parametrize("with_totals", [False, True])
def test_a_clamped_long_shot_is_no_misfit(odds, lead, minute, with_totals):
    left = {60: 0.4, 80: 0.18, 89: 0.09, 94: 0.04}[minute]
    model = (1.7 * left, left, 0)
    totals = book(model, [("total", lead + 0.5), ("total", lead + 1.5)], 0.04, (lead, 0))
    story = kicked_off()
    goals = at_minute(story, minute, result(*odds) + totals * with_totals, [lead, 0])
    assert story.alerts == []
    assert goals == pytest.approx(2.7 * left, rel=0.25)
    assert story.price()["home"] > 0.93
    assert min(story.rates) > 0.1 * goals


def test_odds_that_no_model_gives_at_this_score_are_for_another():
    story = kicked_off()
    for minute in (88, 89, 90):
        story.send(60 * minute + 1200, "a", result(4, 1.28, 26), score=[1, 0], minute=minute)
        assert (story.snapshot.status, story.snapshot.markets) == ("suspended", [])


def test_odds_minutes_ahead_of_their_goal_are_not_counted_twice():
    story = kicked_off()
    at_minute(story, 20, book((1.4, 0.8, -0.08), RESULT), [0, 0])
    for minute, score in ((21, [0, 0]), (22, [0, 0]), (23, None), (24, None)):
        if score is None:
            story.send(60 * minute, score=[0, 1])
        odds = book((1.4 - minute / 1000, 0.75, 0), RESULT, score=(0, 1))
        story.send(60 * minute + 1, "a", odds)
    assert story.rates == pytest.approx((1.38, 0.75), abs=0.1)


@pytest.mark.parametrize("live", [False, True])
def test_bookmakers_with_no_total_have_no_vote_on_totals(live):
    story, news = Story(), {"score": [0, 0], "minute": 2} if live else {}
    for number, name in enumerate("abc"):
        story.send(number, name, result(3.6 - number / 20, 2.35 + number / 50, 2.8), **news)
    total = {"market": "total", "line": 2.5, "odds": {"over": 2.2, "under": 1.65}}
    story.send(3, "d", [*result(3.5, 2.45, 2.7), total])
    story.send(40, "a", result(3.65, 2.35, 2.8))
    assert 1 / story.price("total", 2.5)["under"] == pytest.approx(1.74, abs=0.03)
    assert story.alerts == []


def test_a_wrong_handicap_ladder_does_not_take_the_only_totals_out_with_the_1x2():
    story = Story()
    story.send(0, "a", book(margin=0.09))
    story.send(0, "ladder", book((1.2, 1.4, 0), [("handicap", -0.5), ("handicap", -1)], 0.03))
    over = story.price("total", 2.5)
    assert over is None or over["over"] == pytest.approx(0.506, abs=0.02)


def test_of_two_totals_at_odds_the_main_line_is_believed():
    lines = [("1x2", None), ("total", 2.5), ("handicap", -0.5)]
    story = Story()
    story.send(0, "a", book(lines=lines) + book((1.4, 0.8, -0.08), [("total", 2.75)]))
    assert story.rates == pytest.approx(MODEL[:2], abs=0.01)
    assert named(story.alerts) == [("raised", "fit_residual", "a", "total", 2.75)]


def test_copying_a_bookmaker_that_began_with_no_odds_prices_soundly():
    story = Story()
    story.send(0, "quiet", home="Alpha")
    story.send(1, "b", book(nudged(MODEL, 2)))
    for second, name in enumerate(("quiet", "copy", "quiet"), 2):
        story.send(second, name, book())
    assert story.snapshot.status == "priced"
    assert story.rates == pytest.approx(MODEL[:2], abs=0.02)


def test_a_weight_applies_whatever_the_case_of_the_name():
    story = Story(bookmaker_weights={"ACME": 0})
    story.send(0, "Acme", book((1.8, 1.0, -0.08)))
    story.send(0, "b", book(lines=LINES))
    assert story.rates == pytest.approx(MODEL[:2], abs=0.02)
    assert story.snapshot.fit.bookmakers == 1


def test_a_method_that_is_asked_for_outranks_the_presets():
    assert sd.Engine(preset="paper").settings.method == "knowles"
    assert sd.Engine(sd.Settings(), preset="paper").settings.method == "knowles"
    assert sd.Engine(sd.Settings(preset="paper")).settings.method == "knowles"
    asked = sd.Engine(preset="paper", method="shin").settings
    assert asked.method == sd.Engine(asked).settings.method == "shin"


def test_a_senseless_book_costs_a_bounded_number_of_steps():
    markets = [
        {"market": market, "line": q / 4, "odds": dict(zip(sides, odds, strict=True))}
        for market, sides in (("total", ("over", "under")), ("handicap", ("home", "away")))
        for q in range(1, 200)
        for odds in [(1.9 + math.sin(q * q) / 2, 1 / (1.05 - 1 / (1.9 + math.sin(q * q) / 2)))]
    ]
    story = Story()
    story.send(0, "a", markets)
    assert story.snapshot.model is None
    assert story.engine.take_stats().solver_steps < 1000
