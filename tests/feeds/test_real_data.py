"""Every vendor's real files, through the engine."""

import functools

import pytest

import stream_devig as sd
from stream_devig.feeds import FeedSettings, Record, make_reader, read_files

SHARP = 1.06
SIDES = ("home", "draw", "away")
# The first message after each goal in which the match odds show it, and the score from then on.
GOALS = {1493559773: (1, 0), 1493562593: (1, 1), 1493563253: (2, 1), 1493563673: (2, 2)}


def read(format, *paths):
    items = list(read_files(paths, make_reader(FeedSettings(format=format))))
    assert [item for item in items if not isinstance(item, Record)] == []
    return [item.update for item in items]


def last_prices(updates):
    output = sd.Engine().process(updates)
    # A few rows have a handicap such as 1.28.
    assert [refusal for _, refusal in output.refusals if refusal.code != "bad_line"] == []
    return {s.match_id: s for s in output.snapshots if s.status != "ended"}


def gaps_from_sharpest(updates, snapshots):
    """Each priced match's distance from the lowest-margin 1X2 last taken, and that one's book."""
    best = {}
    for update in updates:
        for market in update.markets:
            if market.market == "1x2" and len(market.odds) == 3 and not market.lay:
                book = sum(1 / odds for odds in market.odds.values())
                if 1 <= book <= 1.15:
                    candidate = (-update.ts, book, [market.odds[side] for side in SIDES])
                    best[update.match_id] = min(best.get(update.match_id, candidate), candidate)
    gaps = {}
    for match_id, (_, book, odds) in best.items():
        if match_id in snapshots and snapshots[match_id].model:
            fair = next(m for m in snapshots[match_id].markets if m.market == "1x2").probability
            own = sd.devig(odds)
            gap = max(abs(fair[side] - p) for side, p in zip(SIDES, own, strict=True))
            gaps[match_id] = gap, book
    return gaps


@functools.cache
def season(path):
    updates = read("football-data", path)
    snapshots = last_prices(updates)
    with_odds = {update.match_id for update in updates if update.markets}
    priced = sum(snapshot.model is not None for snapshot in snapshots.values())
    return len(with_odds), priced, gaps_from_sharpest(updates, snapshots)


def test_season_files_are_priced(data):
    for path in sorted((data / "football-data").rglob("*.csv")):
        with_odds, priced, _ = season(path)
        assert priced >= 0.99 * with_odds > 0, path


def test_season_prices_are_close_to_the_sharpest_bookmakers(data):
    paths = (data / "football-data").rglob("*.csv")
    gaps = {match: gap for path in paths for match, gap in season(path)[2].items()}
    assert len(gaps) > 20_000
    assert {match: gap for match, (gap, book) in gaps.items() if gap > 0.04 and book < SHARP} == {}
    # In the oldest seasons no bookmaker is sharp, and the least dear is at times the odd one out.
    assert sum(gap > 0.04 for gap, _ in gaps.values()) < len(gaps) / 1000


@pytest.mark.parametrize(
    ("format", "pattern", "statuses"),
    [
        ("api-football", "*17_books.json", ["priced"]),
        ("api-football", "*envelope.json", ["thin"]),
        ("the-odds-api", "*.json", ["priced", "unmodelled"]),
        ("pinnacle", "*.json", ["priced", "suspended"]),
    ],
)
def test_vendors_responses(data, format, pattern, statuses):
    updates = read(format, *sorted((data / format).glob(pattern)))
    snapshots = last_prices(updates)
    assert sorted(snapshot.status for snapshot in snapshots.values()) == statuses
    assert all(gap < 0.04 for gap, _ in gaps_from_sharpest(updates, snapshots).values())


def test_the_betfair_stream_is_priced_between_back_and_lay(data):
    updates = read("betfair", *(data / "betfair").glob("stream*"))
    snapshots = last_prices(updates)
    results = {u.match_id: m for u in updates for m in u.markets if m.market == "1x2"}
    tight = {
        match_id: market
        for match_id, market in results.items()
        if snapshots[match_id].ts < snapshots[match_id].kickoff
        and market.lay
        and sum(1 / odds for odds in market.odds.values()) < 1.1
    }
    assert len(tight) > 20
    for match_id, market in tight.items():
        fair = next(m for m in snapshots[match_id].markets if m.market == "1x2").probability
        for side, lay in market.lay.items():
            assert 1 / lay - 0.02 < fair[side] < 1 / market.odds[side] + 0.02


def test_the_betfair_match_shows_no_wrong_score_or_pre_goal_price_in_play(data):
    updates = read("betfair", *(data / "betfair").glob("basic*"))
    snapshots = sd.Engine().process(updates, every_update=True).snapshots
    assert [s.status for s in snapshots if s.phase == "prematch"][-1] == "priced"
    assert (snapshots[-1].status, snapshots[-1].score) == ("ended", (2, 2))
    live = [s for s in snapshots if s.phase == "live"]
    assert sum(s.model is not None for s in live) >= 0.85 * len(live)
    shown = 0
    for snapshot in live:
        scores = [score for ts, score in GOALS.items() if ts <= snapshot.ts.timestamp() + 1]
        home, away = scores[-1] if scores else (0, 0)
        if snapshot.model:
            assert (snapshot.score, snapshot.score_source) == ((home, away), "inferred")
        for market in snapshot.markets:
            if market.market == "1x2":
                shown += 1
                # Whoever led had at least this chance, and far less when level.
                assert (market.probability["home"] > 0.2) == (home > away), snapshot.ts
    assert shown > 50
