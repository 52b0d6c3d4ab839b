import json

import pytest

from tests.feeds.support import HOUR, KICKOFF, MINUTE, Feed, iso, quoted

BEFORE, LIVE = KICKOFF - HOUR, KICKOFF + 30 * MINUTE
MONEYLINE = {"home": 2.1, "draw": 3.4, "away": 3.6}
TOTALS = [{"points": 2.5, "over": 1.9, "under": 1.95}]
SPREADS = [{"hdp": -0.25, "home": 1.85, "away": 2.0}]


def fixture(id, parent=None, live=0, unit="Regular"):
    return {
        "id": id,
        "parentId": parent,
        "starts": iso(KICKOFF),
        "home": "Reds",
        "away": "Blues",
        "liveStatus": live,
        "status": "H",
        "resultingUnit": unit,
    }


def fixtures(*events):
    return {"sportId": 29, "last": 1, "league": [{"id": 1, "name": "Youth", "events": events}]}


def period(ts, number=0, status=1, cutoff=KICKOFF + 3 * HOUR, **markets):
    times = {"cutoff": iso(cutoff), "totalUpdatedAt": iso(ts), "spreadUpdatedAt": iso(ts - HOUR)}
    return {"number": number, "status": status, **times, **(markets or {"moneyline": MONEYLINE})}


def event(id, *periods, score=(None, None)):
    return {"id": id, "homeScore": score[0], "awayScore": score[1], "periods": periods}


def odds(*events):
    return {"sportId": 29, "last": 5, "leagues": [{"id": 1, "events": events}]}


@pytest.fixture
def feed():
    feed = Feed("pinnacle")
    feed.send(
        fixtures(
            fixture(1),
            fixture(2, parent=1, live=1),
            fixture(3, parent=1, live=1, unit="Corners"),
            fixture(4, parent=1, live=1, unit="Bookings"),
            fixture(5, parent=1, live=1),
            fixture(9),
        )
    )
    return feed


def test_a_period_is_the_whole_book(feed):
    team = {"home": TOTALS[0], "away": {"points": 0.5, "over": 1.4, "under": 2.9}}
    whole = period(BEFORE, moneyline=MONEYLINE, spreads=SPREADS, totals=TOTALS, teamTotal=team)
    (update,) = feed.send(odds(event(1, whole, period(BEFORE, number=1))))
    assert (update.match_id, update.competition, update.phase) == ("1", "Youth", None)
    assert quoted([update]) == {
        ("1x2", None): MONEYLINE,
        ("handicap", -0.25): {"home": 1.85, "away": 2.0},
        ("total", 2.5): {"over": 1.9, "under": 1.95},
        ("home_total", 2.5): {"over": 1.9, "under": 1.95},
        ("away_total", 0.5): {"over": 1.4, "under": 2.9},
    }
    assert feed.skipped == {"other_period": 1}
    feed.send(odds(event(1, period(BEFORE + 1))))
    assert feed.snapshot("1").fit.markets == 1


def test_a_delta_of_another_period_leaves_the_match_alone(feed):
    feed.send(odds(event(1, period(BEFORE))))
    assert feed.send(odds(event(1, period(BEFORE + 1, number=1)))) == []
    assert feed.send({}) == feed.rejected == []


def test_every_open_period_is_current_as_of_the_newest_time(feed):
    updates = feed.send(odds(event(1, period(BEFORE - 20 * HOUR)), event(9, period(BEFORE))))
    assert [update.ts for update in updates] == [BEFORE, BEFORE]
    heartbeat, _ = feed.send(odds(event(9, period(BEFORE + MINUTE))))
    assert (heartbeat.match_id, heartbeat.standing, heartbeat.replace) == ("1", True, False)


@pytest.mark.parametrize("closed", [{"status": 2}, {"cutoff": BEFORE - MINUTE}])
def test_a_closed_period_is_suspended_though_it_has_prices(feed, closed):
    feed.send(odds(event(1, period(BEFORE - HOUR)), event(9, period(BEFORE))))
    feed.send(odds(event(1, period(BEFORE - HOUR, **closed))))
    assert feed.snapshot("1").status == "suspended"


def test_a_cutoff_passes_without_a_delta(feed):
    feed.send(odds(event(1, period(BEFORE, cutoff=BEFORE + MINUTE))))
    feed.send(odds(event(9, period(BEFORE + 2 * MINUTE))))
    assert feed.snapshot("1").status == "suspended"


def test_live_handicaps_cover_the_rest_of_the_match(feed):
    book = period(LIVE, spreads=SPREADS, totals=TOTALS)
    (update,) = feed.send(odds(event(2, book, score=(0, 2))))
    assert (update.match_id, update.phase, update.score) == ("1", "live", (0, 2))
    assert [(m.market, m.line, m.from_score) for m in update.markets] == [
        ("handicap", -0.25, (0, 2)),
        ("total", 2.5, None),
    ]


def test_live_with_no_score_has_no_handicaps_and_no_model(feed):
    feed.send(odds(event(2, period(LIVE, moneyline=MONEYLINE, spreads=SPREADS))))
    assert list(quoted(feed.updates)) == [("1x2", None)]
    assert feed.snapshot("1").status == "unmodelled"


def test_corners_and_bookings_give_neither_prices_nor_a_score(feed):
    others = [event(id, period(LIVE), score=(4, 70)) for id in (3, 4, 404)]
    assert feed.send(odds(*others)) == []
    assert feed.skipped == {"corners": 1, "cards": 1, "no_fixture": 1}


def test_one_match_over_several_events(feed):
    prematch = event(1, period(BEFORE, cutoff=KICKOFF))
    first, second = period(LIVE, totals=TOTALS), period(LIVE + 1, spreads=SPREADS)
    feed.send(odds(event(2, first, score=(0, 0)), prematch))
    updates = feed.send(odds(event(5, second, score=(0, 0)), prematch))
    assert list(quoted(updates)) == [("total", 2.5), ("handicap", -0.25)]
    after_goal = feed.send(odds(event(5, period(LIVE + 2, spreads=SPREADS), score=(1, 0))))
    assert list(quoted(after_goal)) == [("handicap", -0.25)]


def test_a_goal_told_by_another_period_withdraws_the_book(feed):
    feed.send(odds(event(2, period(LIVE), score=(0, 0))))
    (update,) = feed.send(odds(event(2, period(LIVE + 1, number=1), score=(1, 0))))
    assert (update.score, update.replace, update.markets) == ((1, 0), True, [])


def test_a_replaced_parent_loses_its_prices(feed):
    feed.send(odds(event(2, period(LIVE), score=(0, 0))))
    feed.send(fixtures(fixture(2, parent=20, live=1)))
    old, new = feed.send(odds(event(2, period(LIVE + 1), score=(0, 0))))
    assert (old.match_id, old.markets, new.match_id) == ("1", [], "20")


def test_after_a_gap_earlier_prices_are_not_kept_alive(feed):
    feed.send(odds(event(1, period(BEFORE))))
    feed.reader.gap()
    assert [u.match_id for u in feed.send(odds(event(9, period(BEFORE + MINUTE))))] == ["9"]


def test_american_odds_need_their_option(feed):
    response = odds(event(1, period(BEFORE, moneyline={"home": -200, "draw": 300, "away": 500})))
    assert feed.send(response) == []
    assert "--odds-format american" in feed.rejected[0].reason
    american = Feed("pinnacle", odds_format="american")
    american.send(fixtures(fixture(1)))
    assert quoted(american.send(response))["1x2", None] == {"home": 1.5, "draw": 4, "away": 6}


def test_odds_before_fixtures_say_what_is_missing():
    feed = Feed("pinnacle")
    feed.send(odds(event(1, period(BEFORE))))
    assert "/fixtures first" in feed.rejected[0].reason


def test_an_unreadable_event_is_withdrawn_and_costs_no_other(feed):
    feed.send(odds(event(1, period(BEFORE))))
    broken = period(BEFORE + 1, totals=[{"points": None}])
    feed.send(odds(event(1, broken), event(9, period(BEFORE + 1))))
    assert [feed.snapshot(id).status for id in "19"] == ["suspended", "thin"]
    (rejected,) = feed.rejected
    assert rejected.reason.startswith("event 1: ")


def test_an_unreadable_fixture_costs_no_other(feed):
    feed.send(fixtures(fixture(20, unit="Corners") | {"starts": "soon"}, fixture(21)))
    updates = feed.send(odds(event(20, period(BEFORE)), event(21, period(BEFORE))))
    assert ([update.match_id for update in updates], len(feed.rejected)) == (["21"], 1)


def test_after_a_lost_delta_old_prices_are_not_kept_current(feed):
    feed.send(odds(event(1, period(BEFORE))))
    feed.send(json.dumps(odds(event(1, period(BEFORE + 1, status=2)))).encode()[:-20])
    updates = feed.send(odds(event(9, period(BEFORE + MINUTE))))
    assert [update.match_id for update in updates] == ["9"]


def test_a_red_card_is_passed_on_and_withdraws_the_prices_from_before_it(feed):
    feed.send(odds(event(2, period(LIVE), score=(0, 0)) | {"homeRedCards": 0, "awayRedCards": 0}))
    carded = event(2, period(LIVE + 1, number=1), score=(0, 0))
    (update,) = feed.send(odds(carded | {"homeRedCards": 0, "awayRedCards": 1}))
    assert (update.red_cards, list(update.markets)) == ((0, 1), [])
    assert feed.snapshot("1").projection is not None
