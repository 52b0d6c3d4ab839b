import json

import pytest

from stream_devig.feeds import FeedSettings, make_reader, read_files
from tests.feeds.support import HOUR, KICKOFF, MINUTE, SECOND, Feed, iso, quoted

BEFORE, LIVE = KICKOFF - HOUR, KICKOFF + 10 * MINUTE
HOME, AWAY, DRAW = 11, 22, 58805
SIDES = (HOME, AWAY, DRAW)
RESULT = ("1x2", None)


def definition(kind="MATCH_ODDS", runners=SIDES, winner=None, **fields):
    runners = [runner if isinstance(runner, dict) else {"id": runner} for runner in runners]
    runners = [
        runner | {"sortPriority": n, "status": "WINNER" if runner["id"] == winner else "ACTIVE"}
        for n, runner in enumerate(runners, 1)
    ]
    return {
        "eventId": "500",
        "eventTypeId": "1",
        "marketType": kind,
        "marketTime": iso(KICKOFF),
        "status": "OPEN",
        "regulators": ["MR_INT"],
        "runners": runners[::-1],
    } | fields


def ladders(ids=SIDES, prices=(2.1, 3.8, 3.5)):
    return [
        {
            "id": id,
            "atb": [[1.01, 900], [price, 50], [1.02, 5]],
            "atl": [[50, 9], [price + 0.1, 50]],
        }
        for id, price in zip(ids, prices, strict=True)
    ]


def trades(*prices, ids=SIDES):
    return [{"id": id, "ltp": price} for id, price in zip(ids, prices, strict=True) if price]


def change(rc=None, define=None, id="1.1", **fields):
    return {"id": id, "marketDefinition": define, "rc": rc} | fields


def message(ts, *changes, **fields):
    return {"op": "mcm", "pt": ts, "mc": changes} | fields


def image(ts=BEFORE, **fields):
    return message(ts, change(ladders(), definition(**fields), img=True), id=1, ct="SUB_IMAGE")


@pytest.fixture
def feed():
    return Feed("betfair")


def test_an_image_gives_the_best_back_and_lay(feed):
    (update,) = feed.send(image())
    assert (update.match_id, update.bookmaker, update.kickoff) == ("500", "betfair", KICKOFF)
    (market,) = update.markets
    assert market.odds == {"home": 2.1, "away": 3.8, "draw": 3.5}
    assert market.lay == pytest.approx({"home": 2.2, "away": 3.9, "draw": 3.6})


def test_deltas_merge_and_an_image_discards(feed):
    feed.send(image())
    deleted = feed.send(message(BEFORE + 1, change([{"id": HOME, "atb": [[2.1, 0], [2.06, 8]]}])))
    assert quoted(deleted)[RESULT] == {"home": 2.06, "away": 3.8, "draw": 3.5}
    unseen = [{"id": HOME, "atb": [[1.5, 80], [2.18, 0.02]], "ltp": 2.2}]
    assert feed.send(message(BEFORE + 2, change(unseen))) == []
    again = feed.send(message(BEFORE + 3, change(ladders(prices=(2, 4, 3.5)), img=True)))
    assert quoted(again)[RESULT] == {"home": 2, "away": 4, "draw": 3.5}


@pytest.mark.parametrize(("back", "lay"), [("batb", "batl"), ("bdatb", "bdatl")])
def test_ladders_by_level(feed, back, lay):
    rc = [{"id": id, back: [[1, 2.8, 9], [0, 2.9, 9]], lay: [[0, 3.1, 9]]} for id in SIDES]
    feed.send(message(BEFORE, change(rc, definition(), img=True)))
    shifted = [{"id": HOME, back: [[0, 2.8, 9], [1, 0, 0]], lay: []}]
    (update,) = feed.send(message(BEFORE + 1, change(shifted)))
    assert (update.markets[0].odds["home"], update.markets[0].lay["home"]) == (2.8, 3.1)


def test_a_crossed_ladder_is_withheld(feed):
    feed.send(image())
    crossed = feed.send(message(BEFORE + 1, change([{"id": DRAW, "atb": [[5.3, 20]]}])))
    assert quoted(crossed) == {RESULT: None}


def test_one_message_covers_many_matches(feed):
    changes = [change(ladders(), definition(eventId=id), id=f"1.{id}") for id in ("7", "8")]
    assert [update.match_id for update in feed.send(message(BEFORE, *changes))] == ["7", "8"]


def test_suspension_kills_the_ladders_until_the_market_reopens(feed):
    feed.send(image())
    feed.send(message(BEFORE + 1, change(define=definition(status="SUSPENDED"))))
    assert feed.snapshot("500").status == "suspended"
    feed.send(message(BEFORE + 2, change(define=definition())))
    assert feed.snapshot("500").status == "thin"


def test_silence_means_unchanged_while_heartbeats_come(feed):
    feed.send(image(KICKOFF - 30 * HOUR))
    for hours in range(29, 0, -1):
        feed.send({"op": "mcm", "pt": KICKOFF - hours * HOUR, "ct": "HEARTBEAT"})
    snapshot = feed.snapshot("500")
    assert (snapshot.status, iso(BEFORE)) == ("thin", iso(snapshot.ts.timestamp() * 1000))
    assert feed.send({"op": "mcm", "pt": KICKOFF - 1, "ct": "HEARTBEAT", "status": 503}) == []


def test_a_new_subscription_stops_vouching_for_the_old_one(feed):
    feed.send(image())
    assert feed.send(message(BEFORE + 10 * MINUTE, id=2, ct="SUB_IMAGE")) == []


def test_joining_mid_stream_gives_no_price_before_an_image(feed):
    assert feed.send(message(BEFORE, change(ladders()), id=1)) == []
    assert feed.skipped == {"no_definition": 1}
    assert quoted(feed.send(message(BEFORE + 1, change(ladders(), definition()), id=1))) == {}
    assert RESULT in quoted(feed.send(message(BEFORE + 2, change(ladders(), img=True), id=1)))


@pytest.mark.parametrize(
    "lose", [lambda feed: feed.reader.gap(), lambda feed: feed.send(b'{"op":"mcm","mc":[{"id"')]
)
def test_a_lost_delta_withdraws_the_prices(feed, lose):
    feed.send(image())
    lose(feed)
    feed.send(message(BEFORE + 1, change(ladders())))
    assert feed.snapshot("500").status == "suspended"


def test_a_restarted_reader_keeps_none_of_the_last_ones_prices_alive(feed):
    feed.send(image())
    restarted = Feed("betfair")
    restarted.reader.gap()
    total = change(ladders((1, 2), (1.9, 2)), definition("OVER_UNDER_25", (1, 2)), "1.2", img=True)
    restarted.send(message(BEFORE + 1, total, id=1))  # Read again from history, and not sent.
    feed.updates += restarted.send(message(BEFORE + 10 * MINUTE, id=1, ct="HEARTBEAT"))
    assert [market.market for market in feed.snapshot("500").markets] == ["total"]


@pytest.mark.parametrize("order", [1, -1])
def test_of_regional_copies_only_the_international_is_read(feed, order):
    thin = change(ladders(prices=(1.3, 12, 6)), definition(regulators=["MR_ESP"]), id="1.2")
    for first in [thin, change(ladders(), definition())][::order]:
        feed.send(message(BEFORE, first))
    assert feed.send(message(BEFORE + 1, change(ladders(prices=(1.4, 9, 5)), id="1.2"))) == []
    assert quoted(feed.updates)[RESULT]["home"] == 2.1
    assert feed.skipped == {"duplicate_market": 1}


def test_asian_handicap_pairs_opposite_lines_and_the_level_one(feed):
    runners = [{"id": HOME, "hc": -0.75}, {"id": AWAY, "hc": 0.75}, {"id": HOME}, {"id": AWAY}]
    rc = [
        runner | {"atb": [[price, 9]], "atl": [[price + 0.1, 9]]}
        for runner, price in zip(runners, (2.37, 1.63, 1.5, 2.8), strict=True)
    ]
    (update,) = feed.send(
        message(LIVE, change(rc, definition("ASIAN_HANDICAP", runners, inPlay=True)))
    )
    assert quoted([update]) == {
        ("handicap", -0.75): {"home": 2.37, "away": 1.63},
        ("handicap", 0): {"home": 1.5, "away": 2.8},
    }
    assert [market.from_score for market in update.markets] == [None, None]


@pytest.mark.parametrize(
    ("kind", "ids", "line", "selections"),
    [
        ("OVER_UNDER_25", (47972, 47973), ("total", 2.5), "under over"),
        ("TEAM_B_OVER_UNDER_05", (1, 2), ("away_total", 0.5), "under over"),
        ("BOTH_TEAMS_TO_SCORE", (110503, 30246), ("btts", None), "no yes"),
        ("DRAW_NO_BET", (HOME, AWAY), ("draw_no_bet", None), "home away"),
        ("TEAM_A_1", (1, 2, 3), ("european_handicap", 1), "home away draw"),
        ("TEAM_B_2", (1, 2, 3), ("european_handicap", -2), "away home draw"),
        ("CORRECT_SCORE", (4, 10, 14), ("correct_score", None), "0-1 3-0 2-3"),
        (
            "DOUBLE_CHANCE",
            (6384646, 6384647, 6384648),
            ("double_chance", None),
            "home_draw draw_away home_away",
        ),
    ],
)
def test_runners_without_names(feed, kind, ids, line, selections):
    prices = (1.5, 2.5, 3.5)[: len(ids)]
    updates = feed.send(message(BEFORE, change(ladders(ids, prices), definition(kind, ids))))
    assert quoted(updates) == {line: dict(zip(selections.split(), prices, strict=True))}


def test_the_other_scores_are_one_selection(feed):
    ids = (1, 9063254, 9063255, 9063256)
    market = change(ladders(ids, (9, 10, 20, 20)), definition("CORRECT_SCORE", ids))
    odds = quoted(feed.send(message(BEFORE, market)))["correct_score", None]
    assert odds == pytest.approx({"0-0": 9, "other": 5})


def test_what_is_not_full_time_goals_is_counted(feed):
    kinds = ["OVER_UNDER_85_CORNR", "OVER_UNDER_45_CARDS", "HALF_TIME_SCORE", "TOTAL_GOALS", None]
    changes = [change(ladders((1, 2), (2, 2)), definition(k, (1, 2)), id=str(k)) for k in kinds]
    tennis = change(ladders(), definition(eventTypeId="2", eventId="9"))
    assert feed.send(message(BEFORE, *changes, tennis)) == []
    assert feed.skipped == {
        "corners": 1,
        "cards": 1,
        "other_period": 1,
        "other_market": 2,
        "other_sport": 1,
    }


def test_a_match_that_has_just_turned_in_play_is_inferred_to_be_nil_nil(feed):
    feed.send(image())
    feed.send(message(KICKOFF - SECOND, change(define=definition(inPlay=True))))
    snapshot = feed.snapshot("500")
    assert (snapshot.phase, snapshot.status) == ("live", "thin")
    assert (snapshot.score, snapshot.score_source) == ((0, 0), "inferred")


def test_last_traded_prices_serve_where_there_are_no_ladders(feed):
    (update,) = feed.send(message(BEFORE, change(trades(2.2, 3.9, 3.5), definition())))
    assert (update.markets[0].traded, update.markets[0].lay) == (True, None)


def test_trades_from_before_and_after_an_unmarked_goal_are_never_mixed(feed):
    feed.send(message(LIVE, change(trades(2.2, 3.9, 3.5), definition(inPlay=True))))
    total = definition("OVER_UNDER_25", (1, 2), inPlay=True)
    feed.send(message(LIVE + 1, change(trades(1.9, 2.1, ids=(1, 2)), total, id="1.2")))
    goal = feed.send(message(LIVE + MINUTE, change(trades(1.4, None, None))))
    assert quoted(goal) == {RESULT: None, ("total", 2.5): None}
    assert feed.send(message(LIVE + 2 * MINUTE, change(trades(1.41, None, 5)))) == []
    (update,) = feed.send(message(LIVE + 3 * MINUTE, change(trades(None, 11, None))))
    assert quoted([update]) == {RESULT: {"home": 1.41, "away": 11, "draw": 5}}
    assert not update.standing


def test_the_result_comes_from_the_correct_score(feed):
    feed.send(image(LIVE, inPlay=True))
    early = definition("OVER_UNDER_05", (1, 2), winner=2, status="CLOSED", inPlay=True)
    assert feed.send(message(LIVE + 1, change(define=early, id="1.2"))) == []
    settled = definition("CORRECT_SCORE", (1, 6), winner=6, status="CLOSED", inPlay=True)
    (update,) = feed.send(message(LIVE + HOUR, change(define=settled, id="1.3")))
    assert (update.phase, update.score) == ("ended", (2, 1))


def test_a_matchs_files_are_merged_by_time(tmp_path):
    total = definition("OVER_UNDER_25", (1, 2))
    files = {
        "1.1": [image(), message(BEFORE + 9, change(ladders(prices=(2.14, 3.8, 3.5))))],
        "1.2": [message(BEFORE + 5, change(ladders((1, 2), (1.9, 2)), total, id="1.2"))],
    }
    for name, messages in files.items():
        (tmp_path / name).write_text("\n".join(map(json.dumps, messages)))
    items = read_files([tmp_path], make_reader(FeedSettings(format="betfair")))
    assert [item.update.ts - BEFORE for item in items] == [0, 5, 9]
