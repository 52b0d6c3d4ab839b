import pytest

from tests.feeds.support import HOUR, KICKOFF, MINUTE, NOW, Feed, quoted

HEADER = "Div,Date,Time,HomeTeam,AwayTeam,FTHG,FTAG,B365H,B365D,B365A"
ROW = "T1,21/02/2025,15:00,Málaga Reds,Blues,2,1,2.1,3.4,3.6"
START = KICKOFF - 8 * 24 * HOUR


def read(*lines, encoding="utf-8", now=NOW):
    feed = Feed("football-data")
    feed.send("\r\n".join(lines).encode(encoding), now)
    return feed


def table(**cells):
    fields = {"Div": "T1", "Date": "21/02/25", "HomeTeam": "Reds", "AwayTeam": "Blues"} | cells
    return read(",".join(fields), ",".join(map(str, fields.values())))


def three(prefix, home=2.1):
    return {prefix + "H": home, prefix + "D": 3.4, prefix + "A": 3.6}


def test_early_odds_then_closing_odds_then_the_result():
    totals = {"P>2.5": 1.9, "P<2.5": 1.95, "PC>2.5": 2.0, "PC<2.5": 1.85}
    handicaps = {"AHh": -0.25, "PAHH": 1.8, "PAHA": 2.1, "AHCh": -0.5, "PCAHH": 2, "PCAHA": 1.9}
    feed = table(FTHG=2, FTAG=1, **three("PS"), **three("PSC", 2), **totals, **handicaps)
    early, closing, result = feed.updates
    assert [u.ts - START for u in feed.updates] == [-24 * HOUR, -MINUTE, 2 * HOUR]
    assert (early.match_id, early.bookmaker) == ("t1-2025-02-21-reds-blues", "pinnacle")
    assert list(quoted([early])) == [("1x2", None), ("total", 2.5), ("handicap", -0.25)]
    assert quoted([closing]) == {
        ("1x2", None): {"home": 2, "draw": 3.4, "away": 3.6},
        ("total", 2.5): {"over": 2, "under": 1.85},
        ("handicap", -0.5): {"home": 2, "away": 1.9},
    }
    assert (result.phase, result.score, result.home) == ("ended", (2, 1), "Reds")


def test_maxima_and_averages_are_not_bookmakers():
    prefixes = ["Max", "Avg", "MaxC", "AvgC", "BbMx", "BbAv"]
    feed = table(**{name: odds for p in prefixes for name, odds in three(p).items()})
    assert (feed.updates, feed.skipped) == ([], {"no_odds": 1})


def test_codes_that_look_like_one_another():
    feed = table(**three("VC"), **three("BF"), **three("BFD"), **three("NEW"), **three("VCC"))
    assert [(u.bookmaker, u.ts == START - MINUTE) for u in feed.updates] == [
        ("betvictor", False),
        ("betfair_sportsbook", False),
        ("betfred", False),
        ("new", False),
        ("betvictor", True),
    ]


def test_old_seasons_give_each_bookmaker_its_own_line():
    feed = table(GBAHH=1.7, GBAHA=2.1, GBAH=-0.25, LBAHH=2, LBAHA=1.8, LBAH=-0.5)
    assert [u.markets[0].line for u in feed.updates] == [-0.25, -0.5]


def test_the_extra_leagues_layout_in_summer_time():
    feed = read(
        "Country,League,Season,Date,Time,Home,Away,HG,AG,B365CH,B365CD,B36CA",
        "Utopia, First,2024,21/06/2024,11:00,Reds,Blues,0,0,2.1,3.4,3.6",
    )
    closing, result = feed.updates
    assert (closing.bookmaker, closing.competition) == ("bet365", "Utopia First")
    assert (result.score, result.kickoff) == ((0, 0), 1_718_964_000_000)


def test_a_future_fixture_is_stamped_now():
    now = START - 50 * HOUR
    (update,) = read(HEADER, ROW.replace("2,1,", ",,", 1), now=now).updates
    assert (update.ts, update.kickoff) == (now, START)


@pytest.mark.parametrize("junk", ["", "#", "0", "#REF!", "NA"])
def test_an_empty_price_drops_only_its_market(junk):
    feed = table(**three("B365", junk), **three("WH"))
    assert ([u.bookmaker for u in feed.updates], feed.rejected) == (["william_hill"], [])


@pytest.mark.parametrize(
    ("lines", "encoding"),
    [
        ([HEADER, ROW], "utf-8-sig"),
        ([HEADER, ROW], "cp1252"),
        ([HEADER, ROW.replace("á", "a\u0301").replace(" ", "\xa0")], "utf-8"),
        ([HEADER, ROW.replace("Málaga Reds", '"Málaga\nReds"')], "utf-8"),
        ([",".join(line.split(",")[::-1]) for line in (HEADER, ROW)], "utf-8"),
        ([HEADER.replace(",", "\t"), ROW.replace(",", "\t")], "utf-16"),
        ([HEADER.replace(",", ";"), ROW.replace(",", ";").replace(".", ",")], "cp1252"),
        (["Season 2024/25,,", "", HEADER.lower() + ",,", ",,,", ROW + ",,,,", "", "End"], "utf-8"),
        ([HEADER, ROW.replace("2.1", '"2,1"').replace(",2,1,", ",2.0, 1 ,")], "utf-8"),
        *(
            ([HEADER, ROW.replace("21/02/2025", day)], "utf-8")
            for day in (
                *("21.2.25", "2/21/2025", "2025-02-21", "2025-02-21 00:00:00", "21-Feb-25"),
                *('"Friday, February 21st, 2025"', "45709", "2025-02-21T00:00:00"),
            )
        ),
        *(([HEADER, ROW.replace("15:00", t)], "utf-8") for t in ("3:00:00 PM", "0.625", "")),
    ],
)
def test_a_file_saved_again_reads_the_same(lines, encoding):
    feed = read(*lines, encoding=encoding)
    assert (feed.updates, feed.rejected) == (read(HEADER, ROW).updates, [])
    assert feed.updates[0].home == "Málaga Reds"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("21/02/2025", "1/2/2025", "day or its month first"),
        ("21/02/2025", "31/02/2025", "cannot read the date"),
        ("15:00", "teatime", "cannot read the time"),
        ("2.1", "02. Jan", "B365H holds '02. Jan'"),
        ("2.1", "2,1", "more cells than the header"),
        ("Blues", "", "both teams"),
    ],
)
def test_a_doubtful_row_names_its_line_and_the_cause(old, new, cause):
    feed = read(HEADER, ROW.replace(old, new))
    (rejected,) = feed.rejected
    assert cause in rejected.reason
    assert (rejected.position, quoted(feed.updates)) == ("test:2", {})


def test_files_joined_end_to_end():
    feed = read(HEADER, ROW, "\ufeffDiv,Date,HT,AT,WHH,WHD,WHA", "T1,22/02/25,Greens,Golds,2,3,4")
    assert [u.bookmaker for u in feed.updates] == ["bet365", None, "william_hill"]


def test_an_empty_exchange_market_is_no_quote():
    empty = {"BFE>2.5": 1.01, "BFE<2.5": 1.25, "B365>2.5": 1.01, "B365<2.5": 1.25}
    feed = table(**three("BFE"), **empty)
    books = {update.bookmaker: list(quoted([update])) for update in feed.updates}
    assert books == {"betfair": [("1x2", None)], "bet365": [("total", 2.5)]}
    assert feed.skipped == {"illiquid": 1}


@pytest.mark.parametrize(
    ("cell", "lines"),
    [("-0.5,-1", [-0.75]), ("0,0.5", [0.25]), ("1/1.5", [1.25]), ("-0,5", [-0.5]), ("0,-1", [])],
)
def test_a_quarter_line_written_as_its_halves(cell, lines):
    feed = table(GBAHH=1.7, GBAHA=2.1, GBAH=f'"{cell}"')
    assert [line for _, line in quoted(feed.updates)] == lines
    assert len(feed.rejected) == (not lines)


def test_three_columns_under_one_title():
    (update,) = read("Date,HomeTeam,AwayTeam,LB,LB,LB", "21/02/05,Reds,Blues,2,3,4").updates
    assert update.bookmaker == "ladbrokes"
    assert update.markets[0].odds == {"home": 2, "draw": 3, "away": 4}


@pytest.mark.parametrize("bom", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("damage", [b"\xc3x", b"\x81"])
def test_one_damaged_name_leaves_the_other_rows_alone(bom, damage):
    row = ROW.replace("á", "a").encode()
    feed = Feed("football-data")
    feed.send(b"\n".join([bom + HEADER.encode(), row, row.replace(b"lu", damage)]))
    assert (len(feed.updates), feed.rejected) == (4, [])
    assert feed.updates[0].match_id == "t1-2025-02-21-malaga-reds-blues"


def test_a_bad_cell_refuses_its_row_only_in_part():
    feed = table(**three("B365", "02. Jan"), **three("WH"))
    assert [rejected.partial for rejected in feed.rejected] == [True]


@pytest.mark.parametrize(("home", "cards"), [(1, (1, 0)), ("", None), ("n/a", None)])
def test_the_result_has_the_red_cards_where_they_can_be_read(home, cards):
    feed = table(FTHG=2, FTAG=1, HR=home, AR=0, **three("PS"))
    assert (feed.updates[-1].score, feed.updates[-1].red_cards) == ((2, 1), cards)
