"""Whose prices count, and how much."""

import pytest

import stream_devig as sd
from stream_devig import policy
from tests.engine.builders import LINES, MODEL, Story, book, named, nudged, only, swapped
from tests.oracle import WIDE_BOOK

LOW, HIGH = (1.6, 1.0, -0.08), (1.75, 1.0, -0.08)
MOVED = (2.3, 0.8, -0.08)
MAIN = [("1x2", None), ("total", 2.5), ("handicap", -0.5)]


def pull(story):
    """How far the fair price is from LOW towards HIGH."""
    return (story.rates[0] - LOW[0]) / (HIGH[0] - LOW[0])


def test_the_sharper_bookmaker_counts_for_more_unless_told_otherwise():
    def run(**settings):
        story = Story(**settings)
        story.send(0, "sharp", book(LOW, margin=0.02))
        story.send(0, "soft", book(HIGH, margin=0.08))
        return pull(story)

    assert run() < 0.25
    assert run(bookmaker_weights={"sharp": 1, "soft": 1}) == pytest.approx(0.5, abs=0.1)
    assert run(bookmaker_weights={"sharp": 0}) == pytest.approx(1, abs=0.1)


def test_an_older_quote_counts_for_less():
    story = Story()
    story.send(0, "a", book(LOW))
    story.send(3 * 3600, "b", book(HIGH))
    assert pull(story) == pytest.approx(0.8, abs=0.08)


def test_thirty_alternate_lines_do_not_outvote_three_sharp_ones():
    lines = [("total", q / 4) for q in range(4, 19)] + [("handicap", q / 4) for q in range(-9, 6)]
    story = Story()
    story.send(0, "sharp", book(LOW, MAIN, margin=0.025))
    story.send(0, "soft", book(HIGH, lines, margin=0.05))
    assert pull(story) < 0.33


def test_copies_of_one_feed_count_once():
    def run(copies):
        story = Story()
        story.send(0, "own", book(LOW))
        for number in range(copies):
            story.send(0, f"skin{number}", book(HIGH))
        return story

    assert pull(run(6)) == pytest.approx(pull(run(1)), abs=1e-3)
    assert run(6).snapshot.fit.lambda_home_se == pytest.approx(
        run(1).snapshot.fit.lambda_home_se, rel=0.1
    )


def test_copies_of_a_wrong_feed_do_not_outvote_two_bookmakers():
    story = Story().open_market(names="ab")
    for number in range(5):
        story.send(1, f"skin{number}", book(MOVED))
    assert story.rates == pytest.approx(MODEL[:2], abs=0.03)
    assert {alert.bookmaker for alert in story.open_alerts} == {f"skin{n}" for n in range(5)}


def test_more_bookmakers_narrow_the_standard_error():
    one, four = (Story().open_market(names=names).snapshot.fit for names in ("a", "abcd"))
    assert 0.01 < one.lambda_home_se < 0.1
    assert four.lambda_home_se < 0.8 * one.lambda_home_se


def exchange(model, spread, lines=MAIN):
    backs, lays = book(model, lines, spread), book(model, lines, -spread)
    return [back | {"lay": lay["odds"]} for back, lay in zip(backs, lays, strict=True)]


def test_an_exchange_is_read_between_back_and_lay_and_weighed_by_its_spread():
    story = Story()
    story.send(0, "exchange", exchange(LOW, 0.1))
    assert story.rates == pytest.approx(LOW[:2], abs=1e-4)

    def run(spread):
        story = Story()
        story.send(0, "exchange", exchange(LOW, spread))
        story.send(0, "a", book(HIGH, MAIN))
        assert story.alerts == []
        return pull(story)

    assert run(0.01) < 0.2 < 0.75 < run(0.15) < run(0.3) == pytest.approx(1, abs=0.1)


def test_an_exchanges_placeholders_stay_out_without_an_alert():
    story = Story()
    empty = {"odds": {"over": 1.01, "under": 5}, "lay": {"over": 1000, "under": 1000}}
    story.send(0, "exchange", [{"market": "total", "line": 2.5, **empty}])
    assert (story.snapshot.status, story.alerts) == ("suspended", [])


@pytest.mark.parametrize("position", range(3))
def test_another_matchs_odds_do_not_move_the_price_whenever_they_come(position):
    story = Story()
    for number in range(3):
        story.send(
            number, f"b{number}", book(MOVED if number == position else nudged(MODEL, number))
        )
    assert story.rates == pytest.approx(MODEL[:2], abs=0.03)
    assert [(a.kind, a.bookmaker) for a in story.alerts] == [("off_market", f"b{position}")]


def test_two_equal_bookmakers_far_apart_get_no_price_and_in_time_one_alert():
    story = Story()
    story.send(0, "a", book(MODEL))
    story.send(1, "b", book(MOVED))
    assert (story.snapshot.status, story.snapshot.markets, story.alerts) == ("suspect", [], [])
    (alert,) = story.send(60, "a", book(MODEL))
    assert "either may be wrong" in alert.message


def test_of_two_bookmakers_the_much_sharper_is_believed():
    story = Story()
    story.send(0, "soft", book(MOVED, margin=0.08))
    story.send(1, "sharp", book(MODEL, margin=0.025))
    assert story.rates == pytest.approx(MODEL[:2], abs=0.03)
    assert [alert.bookmaker for alert in story.alerts] == ["soft"]


def test_of_two_bookmakers_the_one_that_jumps_is_doubted():
    story = Story().open_market(names="ab", lines=[("1x2", None)])
    before = story.price()
    story.send(5, "a", swapped(only(book(), "1x2"), "1x2"))
    assert story.price() == pytest.approx(before, abs=0.01)
    assert named(story.alerts) == [("raised", "off_market", "a", "1x2", None)]


def sharp_and_three_soft():
    story = Story().open_market()
    story.send(0, "sharp", book(margin=0.02))
    story.send(100, "sharp", book(MOVED, margin=0.02))
    assert story.rates == pytest.approx(MODEL[:2], abs=0.03)
    return story


def test_a_sharp_bookmakers_move_is_followed_once_another_joins_it():
    story = sharp_and_three_soft()
    story.send(105, "a", book(nudged(MOVED, 1)))
    assert story.rates == pytest.approx(MOVED[:2], abs=0.05)
    assert {(a.kind, a.bookmaker) for a in story.open_alerts} == {
        ("stale_line", "b"),
        ("stale_line", "c"),
        ("sharp_move", None),
    }
    story.open_market(500, model=MOVED)
    assert (story.open_alerts, story.snapshot.fit.bookmakers) == ([], 4)


def test_a_sharp_bookmaker_that_keeps_to_its_move_leads_silent_ones():
    story = sharp_and_three_soft()
    story.send(300, "sharp", book(MOVED, margin=0.02))
    assert story.rates == pytest.approx(MOVED[:2], abs=0.05)


def test_a_small_move_by_a_sharp_bookmaker_is_followed_at_once():
    story = Story().open_market(model=LOW)
    story.send(1, "sharp", book(HIGH, margin=0.02))
    assert pull(story) > 0.5
    assert story.alerts == []


def test_bookmakers_are_compared_even_with_no_model():
    story = Story().open_market(lines=[("total", 1.5)])
    story.send(1, "d", swapped(book(lines=[("total", 1.5)]), "total", 1.5))
    assert named(story.alerts) == [("raised", "off_market", "d", "total", 1.5)]
    assert story.price("total", 1.5)["over"] == pytest.approx(0.76, abs=0.01)


def test_a_book_that_fits_nothing_is_suspect():
    story = Story()
    story.send(
        0, "a", only(book(), "1x2") + book((0.4, 0.3, 0), LINES[2:6]) + book((3, 3, 0), LINES[1:2])
    )
    assert (story.snapshot.status, story.snapshot.markets) == ("suspect", [])
    assert 1 <= len(story.alerts) <= 2


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "power"}, {"preset": "paper"}, {"loss": "absolute"}, {"weighting": "inverse"}],
)
def test_one_book_gives_the_librarys_fit(options):
    markets = book(lines=WIDE_BOOK[:9], margin=0.06) + book(HIGH, WIDE_BOOK[9:], margin=0.03)
    story = Story(**options)
    story.send(0, "a", markets)
    model = sd.fit(markets, **options).model
    assert story.rates == pytest.approx((model.lambda_home, model.lambda_away), abs=2e-4)


def test_the_papers_preset_discards_a_match_that_the_default_mends():
    for preset, status in (("default", "priced"), ("paper", "suspect")):
        story = Story(preset=preset)
        story.send(0, "a", swapped(book(), "total", 3.5))
        assert story.snapshot.status == status
        assert named(story.alerts) == [("raised", "fit_residual", "a", "total", 3.5)]


def test_a_failed_fit_is_never_published_and_its_work_is_bounded():
    story = Story()
    story.send(0, "a", book(margin=0))
    story.engine.take_stats()
    # Checked input always has a minimum, so the failure has to be put there.
    story.engine.view("m")[0].quotes[0].target[0] = float("nan")
    story.send(1)
    stats = story.engine.take_stats()
    assert (story.snapshot.status, story.snapshot.markets) == ("suspect", [])
    assert stats.solver_failures == 1
    assert stats.solver_steps <= policy.STEPS_A_FIT + 2 * policy.STEPS_A_DESCENT


def test_a_line_in_dispute_is_left_out_where_the_rest_still_give_a_price():
    story = Story().open_market(names="abc", lines=[("1x2", None)])
    markets = book(lines=[("1x2", None), ("total", 1.5)])
    story.send(1, "d", only(markets, "total", 1.5))
    story.send(1, "e", only(swapped(markets, "total", 1.5), "total", 1.5))
    assert story.snapshot.status == "thin"
    assert story.rates == pytest.approx(MODEL[:2], abs=0.1)
    assert [(alert.market, alert.line) for alert in story.alerts] == [("total", 1.5)]


def test_one_far_lay_price_keeps_every_fair_price_within_its_spread():
    back, lay = {"home": 1.7, "draw": 4.4, "away": 5.0}, {"home": 9, "draw": 900, "away": 5.6}
    story = Story()
    story.send(0, "exchange", [{"market": "1x2", "odds": back, "lay": lay}])
    assert all(back[name] <= 1 / p <= lay[name] for name, p in story.price().items())


def test_one_sharp_newcomer_does_not_overturn_a_price_that_copies_hold():
    story = Story()
    for name in "abcde":
        story.send(0, name, only(book(margin=0.08), "1x2"))
    before = story.price()
    story.send(1, "sharp", swapped(only(book(margin=0.02), "1x2"), "1x2"))
    assert story.price() == pytest.approx(before, abs=1e-4)
    assert [alert.bookmaker for alert in story.alerts] == ["sharp"]


def test_nor_do_copies_overturn_a_sharp_bookmaker():
    story = Story()
    story.send(0, "sharp", book(margin=0.02))
    for name in "abcde":
        story.send(1, name, book(MOVED, margin=0.08))
    assert story.rates == pytest.approx(MODEL[:2], abs=0.03)


def test_odds_that_need_absurd_rates_are_suspect():
    story = Story()
    story.send(0, "a", [{"market": "1x2", "odds": {"home": 2.5, "draw": 33, "away": 1.7}}])
    assert story.snapshot.model is None


def test_rates_that_the_rounding_of_odds_would_decide_are_withheld():
    """Two neighbouring handicaps, rounded, fit 8.0 and 2.2 as well as the true 4.2 and 0.35."""
    markets = book((4.2, 0.35, -0.07), [("handicap", -0.5), ("handicap", -0.75)])
    for market in markets:
        market["odds"] = {name: max(round(odds, 2), 1.01) for name, odds in market["odds"].items()}
    story = Story()
    story.send(0, "a", markets)
    assert story.snapshot.status == "unmodelled"
