"""Between the quotes: the last model, carried forward by the clock, the score and the cards."""

import pytest

import stream_devig as sd
from tests.engine.builders import LINES, START, Story, book, named

AT_60 = (0.7, 0.4, -0.05)
HOUR = 80 * 60  # the second at which the match clock reads 60


def in_play(names="abc", **settings):
    story = Story(**settings)
    story.send(HOUR, kickoff=START, score=[0, 0], minute=60)
    return story.open_market(HOUR, names, AT_60)


def projected(snapshot, market="1x2", line=None):
    found = [m for m in snapshot.projection.markets if (m.market, m.line) == (market, line)]
    return found[0].probability if found else None


def rates(projection):
    return projection.model.lambda_home, projection.model.lambda_away


def test_the_update_that_brings_a_goal_publishes_a_projection_and_no_price():
    story = in_play()
    assert story.snapshot.projection is None
    home, away = story.rates
    story.send(HOUR + 5, score=[1, 0])
    snapshot = story.snapshots[-1]
    assert (snapshot.status, snapshot.model, snapshot.markets) == ("suspended", None, [])
    assert projected(snapshot, "total", 0.5) is None
    assert projected(snapshot)["home"] == pytest.approx(0.8, abs=0.04)
    after = rates(snapshot.projection)
    assert sum(after) == pytest.approx(home + away, rel=0.01)
    assert after[1] / after[0] > 1.1 * away / home  # the trailing side chases


def test_a_projection_is_the_price_of_its_own_model():
    story = in_play()
    story.send(HOUR + 5, score=[0, 1])
    projection = story.snapshot.projection
    model = sd.DixonColes(*rates(projection), projection.model.rho)
    for market in projection.markets:
        fair = model.price(market.market, line=market.line, score=(0, 1)).probability
        assert market.probability == pytest.approx(fair, abs=1e-5)


def test_it_runs_down_with_the_clock_for_as_long_as_the_score_feed_lasts():
    story, left = in_play(), []
    for minute in range(62, 96):
        story.send(HOUR + 60 * (minute - 60), score=[0, 0], minute=minute)
        left.append(sum(rates(story.snapshot.projection)))
    assert left == sorted(set(left), reverse=True)
    assert 0.05 < left[-1] < 0.15  # stoppage time has goals too
    assert story.wait(HOUR + 35 * 60 + 119) == []
    (last,) = story.wait(HOUR + 35 * 60 + 121)
    assert (last.status, last.projection) == ("suspended", None)


def test_the_interval_costs_no_goals():
    story = Story()
    story.send(-60, "a", book(), kickoff=START)
    story.send(60 * 44, score=[0, 0], minute=44)
    left = []
    for second, minute, half in [(48, 45, 1), (56, 45, 1), (65, 45, 2)]:
        story.send(60 * second, score=[0, 0], minute=minute, half=half)
        left.append(sum(rates(story.snapshot.projection)))
    assert left == pytest.approx([left[0]] * 3, rel=1e-3)


def test_a_usable_quote_ends_it():
    story = in_play()
    story.send(HOUR + 5, score=[1, 0])
    story.send(HOUR + 20, "a", book((0.65, 0.45, 0.05), score=(1, 0)))
    assert (story.snapshot.status, story.snapshot.projection) == ("priced", None)


def test_there_is_none_without_a_model_or_without_a_reported_score():
    story = Story()
    story.send(HOUR, score=[1, 0], minute=60)
    assert story.snapshot.projection is None
    story = Story()
    story.send(-60, "a", book(), kickoff=START)
    story.send(600, phase="live", minute=10)
    assert story.snapshot.projection is None


def test_a_red_card_voids_the_quotes_and_moves_both_rates():
    story = in_play()
    home, away = story.rates
    story.send(HOUR + 5, red_cards=[1, 0])
    snapshot = story.snapshot
    assert (snapshot.status, snapshot.red_cards) == ("suspended", (1, 0))
    after = rates(snapshot.projection)
    assert after[0] < 0.75 * home
    assert after[1] > 1.5 * away
    story.open_market(HOUR + 20, model=(*after, -0.05))
    assert (story.snapshot.status, story.alerts) == ("priced", [])


def test_the_same_move_with_no_red_card_is_sharp():
    story = in_play()
    for second in (20, 25):
        story.open_market(HOUR + second, model=(0.45, 0.72, -0.05))
    assert "sharp_move" in [alert.kind for alert in story.alerts]


def test_odds_left_open_after_a_red_card_are_stale_against_the_projection():
    story = in_play("a")
    story.send(HOUR + 5, red_cards=[1, 0])
    (alert,) = story.send(HOUR + 8, "a", book(AT_60))
    assert (alert.kind, alert.bookmaker) == ("stale_line", "a")
    fair = projected(story.snapshot, alert.market, alert.line)[alert.selection]
    assert alert.fair_odds == pytest.approx(1 / fair, rel=0.01)


def test_saying_that_there_are_no_red_cards_is_no_news():
    story = in_play()
    story.send(HOUR + 5, red_cards=[0, 0])
    assert story.snapshot.status == "priced"


def test_an_older_quote_is_carried_forward_before_it_is_pooled():
    """In the last minutes, 50 s takes a tenth of the goals to come."""
    late, lines = 60 * 109, [line for line in LINES if line[0] != "btts"]

    def at(second):
        story = Story()
        story.send(late, kickoff=START, score=[0, 0], minute=89)
        story.send(late, "slow", book((0.15, 0.1, 0), lines))
        story.send(late + second, score=[0, 0])
        return story

    story = at(50)
    carried = sum(story.rates)
    assert 0.85 * 0.25 < carried < 0.95 * 0.25
    story.send(late + 50, "quick", book((*story.rates, story.snapshot.model.rho), lines))
    assert sum(story.rates) == pytest.approx(carried, rel=0.005)
    assert (story.snapshot.fit.outliers, named(story.alerts)) == (0, [])


def test_the_constants_are_a_setting():
    def after_a_card(**flow):
        story = in_play(flow=flow)
        story.send(HOUR + 1, red_cards=[0, 1])
        return rates(story.snapshot.projection)

    assert after_a_card(red_card=0, red_card_total=0) == pytest.approx(in_play().rates, rel=0.01)
    with pytest.raises(sd.InputError, match="flow has no 'red'"):
        after_a_card(red=1)
    with pytest.raises(sd.InputError, match="must fall"):
        after_a_card(left_30=0.9)


def test_odds_for_the_old_score_sent_with_the_new_one_are_stale_and_never_the_price():
    story = in_play("a")
    story.send(HOUR + 5, "a", book((0.69, 0.39, -0.05), LINES[:1]), score=[0, 1], replace=True)
    (snapshot,) = story.wait(HOUR + 50)
    assert (snapshot.status, projected(snapshot)["away"] > 0.5) == ("suspended", True)
    story.send(HOUR + 60, "a", book((0.72, 0.36, 0.05), LINES[:1], score=(0, 1)), replace=True)
    assert [(a.state, a.kind) for a in story.alerts] == [
        ("raised", "stale_line"),
        ("cleared", "stale_line"),
    ]


def test_a_red_card_reported_after_the_odds_have_shown_it_counts_once():
    story, carded = in_play(), (0.45, 0.72, -0.05)
    for second in range(5, 45, 5):
        story.open_market(HOUR + second, model=carded)
    story.send(HOUR + 45, red_cards=[1, 0])
    earlier = len(story.alerts)
    assert rates(story.snapshot.projection) == pytest.approx(carded[:2], rel=0.03)
    story.open_market(HOUR + 50, model=carded)
    assert (story.snapshot.status, story.alerts[earlier:]) == ("priced", [])


def test_a_red_card_alone_shows_that_the_score_feed_is_alive():
    story = in_play()
    story.send(HOUR + 600, red_cards=[0, 1])
    assert story.snapshots[-1].projection is not None


def test_what_may_be_extra_time_has_no_projection():
    story = in_play()
    story.send(HOUR + 39 * 60, score=[1, 1], minute=99)
    assert story.snapshot.projection is not None
    story.send(HOUR + 55 * 60, score=[2, 1], minute=105)
    assert story.snapshot.projection is None


@pytest.mark.parametrize(("names", "reported"), [("abc", 60), ("abc", 170), ("a", 300)])
def test_a_goal_that_the_whole_market_shows_is_waited_for(names, reported):
    """Beside several bookmakers the score feed is late, and beside the one it is silent."""
    story, model = in_play(names), (0.62, 0.44, 0.05)
    for second in range(10, reported, 10):
        story.open_market(HOUR + second, names, model, score=(1, 0))
        if len(names) > 1:
            story.send(HOUR + second, score=[0, 0])
        assert (story.snapshot.status, story.snapshot.projection) == ("suspended", None)
    story.send(HOUR + reported, score=[1, 0])
    assert (story.snapshot.status, story.alerts) == ("priced", [])


def test_one_bookmakers_stray_red_card_gives_no_price():
    story = in_play()
    story.send(HOUR + 5, "z", red_cards=[1, 0])
    home = in_play().price()["home"]
    for second in range(6, 60, 3):
        for name in "abc":
            story.send(HOUR + second, name, book(AT_60))
            assert (story.price() or {"home": home})["home"] == pytest.approx(home, abs=0.02)
    assert (story.snapshot.status, story.snapshot.red_cards) == ("priced", None)


@pytest.mark.parametrize(("second", "minute"), [(600, 85), (1800, 2)])
def test_a_first_minute_that_the_others_play_rules_out_is_overruled(second, minute):
    story = Story()
    for elapsed in range(10, second + 1, 10):
        for name in "abc":
            story.send(elapsed, name, book(), kickoff=START, phase="live", score=[0, 0])
    story.send(second + 1, "z", minute=minute)
    assert (story.snapshot.minute, story.snapshot.overruled[0].bookmaker) == (None, "z")
