"""Each row as a short story: early odds, closing odds, then the result."""

from collections.abc import Callable, Iterator
from datetime import datetime, time
from typing import Final
from zoneinfo import ZoneInfo

from stream_devig import limits
from stream_devig.errors import Refused
from stream_devig.feeds import quotes, tables
from stream_devig.feeds.football_data import cells
from stream_devig.feeds.football_data.columns import (
    EXCHANGE,
    Columns,
    MarketColumns,
    find_columns,
    is_header,
)
from stream_devig.feeds.framing import Framer, WholeFile
from stream_devig.feeds.quotes import DAY_MS, HOUR_MS, MINUTE_MS
from stream_devig.feeds.reader import Item, Reader
from stream_devig.messages import Market, Rejected, Score, Update, to_millis

_UK: Final = ZoneInfo("Europe/London")
_USUAL_KICKOFF: Final = time(15)
# The files do not say when odds were taken. A day ahead, early odds have expired by the close,
# so a bookmaker with no closing odds does not drag on those that have them.
_EARLY_MS: Final = -DAY_MS
_CLOSING_MS: Final = -MINUTE_MS
_RESULT_MS: Final = 2 * HOUR_MS
_FEWEST_CELLS: Final = 3


class FootballDataReader(Reader):
    name = "football-data"
    always_decimal = True

    def framer(self) -> Framer:
        return WholeFile(self.max_bytes)

    def read(self, payload: bytes, now_ms: int, source: str = "", line: int = 0) -> list[Item]:
        """A payload is a table with its header. Each item has its own row as payload."""
        try:
            rows = self._rows(payload)
        except Refused as refusal:
            return [self.item(refusal, payload, now_ms, source, line)]
        order = cells.date_order(columns.cell(row, "DATE") for columns, _, _, row in rows)
        items = []
        for columns, number, text, row in rows:
            try:
                parts = list(self._match(columns, row, order, now_ms))
            except Refused as refusal:
                parts = [refusal]
            raw = text.encode(errors="replace")
            items += [self.item(part, raw, now_ms, source, number) for part in parts]
            if len(parts) > 1 and isinstance(items[-1], Rejected):
                items[-1].partial = True
        return items

    def _rows(self, payload: bytes) -> list[tuple[Columns, int, str, list[str]]]:
        self.check_size(payload)
        text = tables.to_text(payload)
        delimiter = tables.find_delimiter(text, is_header)
        if delimiter is None:
            raise Refused(
                "bad_field", "no header with Date, HomeTeam and AwayTeam: is this a season file?"
            )
        rows, columns = [], None
        for number, line, row in tables.rows(text, delimiter):
            if is_header(row):  # Files joined end to end change layout on the way.
                columns = find_columns(row)
            elif columns is not None:
                row += [""] * (len(columns.titles) - len(row))
                rows.append((columns, number, line, row))
        return rows

    def _match(
        self, columns: Columns, row: list[str], order: cells.DateOrder, now_ms: int
    ) -> Iterator[Update | Refused]:
        home, away = columns.cell(row, "HOMETEAM"), columns.cell(row, "AWAYTEAM")
        if not (home or away) and sum(map(bool, row)) < _FEWEST_CELLS:
            self.skipped["not_a_match"] += 1
            return
        if not (home and away):
            raise Refused("bad_field", "the row does not name both teams")
        if any(row[len(columns.titles) :]):
            raise Refused(
                "bad_field", "the row has more cells than the header: quote any that hold a comma"
            )
        day, clock = cells.kickoff(columns.cell(row, "DATE"), columns.cell(row, "TIME"), order)
        kickoff = to_millis(datetime.combine(day, clock or _USUAL_KICKOFF, _UK))
        league = columns.cell(row, "DIV") or " ".join(
            filter(None, (columns.cell(row, "COUNTRY"), columns.cell(row, "LEAGUE")))
        )
        match_id = quotes.slug(f"{league} {day} {home} {away}", "-")
        if len(f"{league} {day} {home} {away}") > limits.TEXT_LENGTH:
            raise Refused("bad_field", f"the names are over {limits.TEXT_LENGTH} characters long")

        def update(ts: int, bookmaker: str | None, markets: list[Market]) -> Update:
            return Update(
                match_id,
                min(ts, now_ms),
                bookmaker,
                markets,
                replace=bookmaker is not None,
                home=home,
                away=away,
                competition=league or None,
                kickoff=kickoff,
            )

        unreadable: list[int] = []
        has_odds = False
        # A fixture's odds are the latest there are, as of reading them.
        early = now_ms if now_ms < kickoff else kickoff + _EARLY_MS
        for ts, books in ((early, columns.early), (kickoff + _CLOSING_MS, columns.closing)):
            for bookmaker, wanted in books.items():
                markets = _markets(wanted, row, unreadable)
                if bookmaker == EXCHANGE:
                    markets = self._liquid(markets)
                if markets:
                    has_odds = True
                    yield update(ts, bookmaker, markets)
        if not has_odds:
            self.skipped["no_odds"] += 1
        if score := _pair(columns, row, ("FTHG", "FTAG"), unreadable):
            result = update(kickoff + _RESULT_MS, None, [])
            result.phase, result.score = "ended", score
            result.red_cards = _pair(columns, row, ("HR", "AR"), [])
            yield result
        if unreadable:
            title, cell = columns.titles[unreadable[0]], row[unreadable[0]]
            yield Refused(
                "bad_cell",
                f"{title:.40} holds {cell!r:.40}, which is no use there; the row's other numbers "
                "were read. If a spreadsheet rewrote it, download the file again",
            )

    def _liquid(self, markets: list[Market]) -> list[Market]:
        """The files have only the exchange's back side, which means little in an empty market."""
        liquid = [market for market in markets if not quotes.is_illiquid(market.odds)]
        if len(liquid) < len(markets):
            self.skipped["illiquid"] += len(markets) - len(liquid)
        return liquid


def _markets(wanted: list[MarketColumns], row: list[str], unreadable: list[int]) -> list[Market]:
    markets = []
    for columns in wanted:
        odds = {}
        for selection, column in columns.selections:
            price = _number(row, column, unreadable) if row[column] else None
            if price is not None and price > 1:  # The site writes 0 for no price.
                odds[selection] = price
        if len(odds) < len(columns.selections):
            continue
        line = columns.line
        if columns.line_column is not None:
            line = _number(row, columns.line_column, unreadable, cells.handicap)
            if line is None:
                continue
        markets.append(Market(columns.market, odds, line))
    return markets


def _pair(
    columns: Columns, row: list[str], titles: tuple[str, str], unreadable: list[int]
) -> Score | None:
    goals = []
    for column in map(columns.index.get, titles):
        if column is None or (count := _number(row, column, unreadable)) is None:
            return None
        if count not in range(limits.GOALS + 1):
            unreadable.append(column)
            return None
        goals.append(int(count))
    return goals[0], goals[1]


def _number(
    row: list[str],
    column: int,
    unreadable: list[int],
    read: Callable[[str], float | None] = cells.number,
) -> float | None:
    try:
        return read(row[column])
    except ValueError:
        unreadable.append(column)
        return None
