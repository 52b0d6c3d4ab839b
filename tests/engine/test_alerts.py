import random

import pytest

import stream_devig as sd
from tests.engine.builders import (
    LINES,
    MODEL,
    START,
    Story,
    book,
    named,
    nudged,
    only,
    shifted,
    swapped,
)
from tests.oracle import BOOK

HALF = (MODEL[0] * 0.45, MODEL[1] * 0.45, -0.08)


def total(points, line=2.5):
    return only(shifted(book(), "total", line, points), "total", line)


def test_a_wrong_line_is_named_priced_around_and_cleared_when_mended():
    story = Story()
    story.send(0, "acme", book())
    sound = story.price("total", 2.5)
    (raised,) = story.send(5, "acme", total(0.12))
    assert named([raised]) == [("raised", "fit_residual", "acme", "total", 2.5)]
    assert story.price("total", 2.5) == pytest.approx(sound, abs=0.002)
    assert (raised.selection, raised.quoted_odds) == ("under", total(0.12)[0]["odds"]["under"])
    assert raised.fair_odds == pytest.approx(1 / sound["under"], abs=0.01)
    assert raised.expected_value == pytest.approx(
        raised.quoted_odds / raised.fair_odds - 1, abs=1e-3
    )
    assert raised.deviation == pytest.approx(-0.12, abs=0.003)
    assert raised.message.startswith(
        "acme's total 2.5 is 12 points away from its own other markets"
    )

    assert story.send(6, "acme", total(0.13)) == []
    (cleared,) = story.send(7, "acme", total(0))
    assert (cleared.state, cleared.alert_id) == ("cleared", raised.alert_id)
    (again,) = story.send(7, "acme", total(0.12))
    assert again.alert_id != raised.alert_id


def test_expected_value_counts_pushes():
    lines = [*LINES, ("total", 3.0)]
    story = Story()
    (alert,) = story.send(0, "a", shifted(book(lines=lines), "total", 3.0, -0.15))
    value = sd.DixonColes(*MODEL).expected_value("total", "over", alert.quoted_odds, 3.0)
    assert alert.expected_value == pytest.approx(value, abs=0.01)
    assert alert.expected_value < 0.85 * (alert.quoted_odds / alert.fair_odds - 1)


def test_a_small_disagreement_alerts_when_its_grace_runs_out():
    story = Story()
    story.send(0, "a", book())
    story.send(10, "a", total(0.068))
    story.send(20, "a", only(book(), "btts"))
    story.send(39, minute=0)
    assert story.alerts == []
    (alert,) = story.send(51, minute=0)
    assert alert.ts.timestamp() * 1000 == START + 40_000
    assert named(story.alerts) == [("raised", "fit_residual", "a", "total", 2.5)]


def test_the_same_in_a_whole_book_alerts_at_once():
    assert len(Story().send(0, "a", shifted(book(), "total", 2.5, 0.068))) == 1
    story = Story().open_market(names="a")
    assert len(story.send(9, "a", shifted(book(), "total", 2.5, 0.068))) == 1


def test_a_bookmaker_moving_market_by_market_raises_nothing():
    story = Story().open_market()
    for second, market in enumerate(book((1.9, 0.95, -0.08)), 1):
        story.send(second, "a", [market])
    story.send(100, "b", book())
    assert story.alerts == []


def test_a_line_hovering_at_the_threshold_does_not_flap():
    story = Story()
    story.send(0, "a", shifted(book(), "total", 2.5, 0.07))
    for tick in range(1, 20):
        story.send(tick * 60, "a", total(0.052 if tick % 2 else 0.07))
    assert len(story.alerts) == 1


@pytest.mark.parametrize(
    ("markets", "kind", "line", "cause"),
    [
        (swapped(book(), "total", 3.5), "fit_residual", ("total", 3.5), "sides_swapped"),
        (swapped(book(), "1x2"), "fit_residual", ("1x2", None), "sides_swapped"),
        (
            [*book(), only(book(), "total", 1.5)[0] | {"line": 2.5}],
            "fit_residual",
            ("total", 2.5),
            "wrong_line",
        ),
        (book() + only(book(HALF), "btts"), "fit_residual", ("btts", None), "first_half"),
        (swapped(book(lines=BOOK), "1x2"), "off_market", ("1x2", None), "sides_swapped"),
        (
            [*book(), {"market": "btts", "odds": {"yes": 18.5, "no": 1.95}}],
            "bad_margin",
            ("btts", None),
            "typo",
        ),
        (
            [*book(), {"market": "1x2", "odds": {"home": 1.8, "draw": 1.37, "away": 4.4}}],
            "bad_margin",
            ("1x2", None),
            "typo",
        ),
    ],
)
def test_one_fault_makes_one_alert_that_names_its_cause(markets, kind, line, cause):
    story = Story().open_market()
    sound = story.price()
    story.send(1, "acme", markets)
    story.open_market(100)
    assert named(story.alerts) == [("raised", kind, "acme", *line)]
    assert story.alerts[0].cause == cause
    assert story.price() == pytest.approx(sound, abs=0.005)


def test_a_whole_wrong_book_is_one_alert_until_its_last_line_is_mended():
    story = Story().open_market()
    (alert,) = story.send(1, "acme", book(HALF))
    assert (alert.kind, alert.cause) == ("off_market", "first_half")
    for second, market in enumerate(book(), 2):
        story.send(second, "acme", [market])
    assert [alert.state for alert in story.alerts] == ["raised", "cleared"]


def test_two_wrong_lines_are_two_alerts():
    wide = book(lines=[*LINES, ("home_total", 1.5), ("away_total", 0.5)])
    alerts = Story().send(0, "a", swapped(swapped(wide, "total", 1.5), "total", 4.5))
    assert sorted(alert.line for alert in alerts) == [1.5, 4.5]


def test_other_bookmakers_settle_which_of_two_markets_is_wrong():
    lines = [*BOOK, ("double_chance", None)]
    for wrong in ("1x2", "double_chance"):
        story = Story()
        story.send(0, "acme", swapped(book(lines=lines), wrong))
        assert story.snapshot.status == "suspect"
        story.open_market(1, names="ab", lines=lines)
        assert named(story.open_alerts) == [("raised", "fit_residual", "acme", wrong, None)]
        assert story.rates == pytest.approx(MODEL[:2], abs=0.04)


def test_a_double_chance_may_add_up_to_two():
    story = Story()
    story.send(0, "a", book(lines=[("1x2", None), ("double_chance", None)], margin=0.1))
    assert story.alerts == []
    odds = {"home_draw": 1.5, "home_away": 1.5, "draw_away": 2.2}
    story.send(1, "a", [{"market": "double_chance", "odds": odds}])
    assert named(story.alerts) == [("raised", "bad_margin", "a", "double_chance", None)]


def test_a_one_sided_quote_is_off_market_only_when_too_generous():
    story = Story().open_market()
    assert story.send(1, "d", [{"market": "total", "line": 2.5, "odds": {"over": 1.3}}]) == []
    story.send(2, "d", [{"market": "total", "line": 2.5, "odds": {"over": 3.2}}])
    assert named(story.alerts) == [("raised", "off_market", "d", "total", 2.5)]


def test_a_line_left_behind_is_stale_and_the_move_is_sharp():
    story = Story().open_market(names="abcd")
    for step in range(1, 5):
        moved = (MODEL[0] + 0.13 * step, MODEL[1] - 0.05 * step, MODEL[2])
        story.open_market(step * 20, model=moved)
    assert sorted((a.kind, a.bookmaker or "") for a in story.alerts) == [
        ("sharp_move", ""),
        ("stale_line", "d"),
    ]
    story.send(1000, "d", book(nudged(moved, 3)))
    assert story.open_alerts == []


def test_a_slow_drift_or_a_new_bookmaker_is_no_sharp_move():
    story = Story()
    for step in range(12):
        story.send(step * 200, "a", book((1.2 + 0.08 * step, 1.0, -0.08), margin=0.09))
    story.send(2300, "sharp", book((1.4, 1.0, -0.08), margin=0.02))
    assert "sharp_move" not in {alert.kind for alert in story.alerts}


def test_a_lone_books_swapped_1x2_shows_in_the_matchs_history():
    story = Story()
    story.send(0, "a", book(lines=BOOK))
    story.send(10, "a", swapped(book(lines=BOOK), "1x2"))
    story.send(20, "a", book(lines=BOOK))
    assert [(a.state, a.kind) for a in story.alerts] == [
        ("raised", "sharp_move"),
        ("cleared", "sharp_move"),
    ]


@pytest.mark.parametrize(
    "ending",
    [
        {"bookmaker": "a", "markets": [{"market": "total", "line": 2.5, "suspended": True}]},
        {"bookmaker": "a", "markets": only(book(), "1x2"), "replace": True},
        {"bookmaker": "a", "suspended": True},
        {"suspended": True},
        {"phase": "live", "score": [0, 0]},
        {"phase": "ended"},
        {"seconds": 7 * 3600},
    ],
)
def test_every_alert_is_cleared_in_the_end(ending):
    story = Story()
    story.send(0, "a", shifted(book(), "total", 2.5, 0.15))
    story.send(**{"seconds": 10} | ending)
    assert [alert.state for alert in story.alerts] == ["raised", "cleared"]


def test_an_alert_outlasts_the_others_going_quiet_but_not_a_mend():
    story = Story().open_market(names="ab", lines=BOOK)
    story.send(1, "acme", swapped(book(lines=BOOK), "1x2"))
    story.send(2, "a", suspended=True)
    story.send(2, "b", suspended=True)
    assert [(alert.state, alert.kind) for alert in story.alerts] == [("raised", "off_market")]
    story.send(3, "acme", book(lines=BOOK))
    assert "off_market" not in {alert.kind for alert in story.open_alerts}


@pytest.mark.parametrize(
    "other", [("handicap", -0.75), ("double_chance", None), ("draw_no_bet", None)]
)
def test_a_swapped_1x2_is_named_in_a_first_book_and_never_priced(other):
    story = Story()
    story.send(0, "a", swapped(book(lines=[*BOOK, other]), "1x2"))
    assert named(story.alerts) == [("raised", "fit_residual", "a", "1x2", None)]
    assert story.snapshot.model is None or story.rates == pytest.approx(MODEL[:2], abs=0.03)


@pytest.mark.parametrize("seed", range(10))
def test_a_book_may_move_seven_points_in_any_order(seed):
    lines = [*LINES, ("double_chance", None)]
    story = Story()
    story.send(0, "a", book(lines=lines))
    moved = book((1.92, 0.89, -0.08), lines)
    random.Random(seed).shuffle(moved)
    for tick, market in enumerate(moved):
        story.send(60 + tick / 20, "a", [market])
    assert {alert.kind for alert in story.alerts} <= {"sharp_move"}


def test_a_later_fault_in_the_same_book_has_its_own_alert():
    lines = [("1x2", None), ("total", 2.5)]
    story = Story().open_market()
    story.send(1, "x", book(lines=lines))
    story.send(5, "x", swapped(book(lines=lines[:1]), "1x2"))
    story.send(3600, "x", total(0.15))
    story.send(3700, "x", book(lines=lines[:1]))
    assert [(alert.state, alert.market) for alert in story.alerts] == [
        ("raised", "1x2"),
        ("raised", "total"),
        ("cleared", "1x2"),
    ]
