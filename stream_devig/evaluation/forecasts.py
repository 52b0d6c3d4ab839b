"""A user's 1X2 forecasts, from a CSV file, joined to the matches that they are of."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from typing import Final

import numpy as np
from msgspec import Struct

from stream_devig import limits
from stream_devig.errors import InputError
from stream_devig.evaluation.matches import Played
from stream_devig.feeds import quotes, sources, tables
from stream_devig.feeds.football_data import cells
from stream_devig.messages import to_datetime, to_millis
from stream_devig.records import Floats
from stream_devig.replay.summary import printable

SIDES: Final = ("home", "draw", "away")
_TITLES: Final = {
    **{
        form.format(name): side
        for side in SIDES
        for name in (side, side[0], side + "win")
        for form in ("{}", "p{}", "prob{}", "{}prob", "{}probability")
    },
    **dict.fromkeys(("matchid", "id"), "match_id"),
    **dict.fromkeys(("date", "kickoff"), "date"),
    **dict.fromkeys(("madeat", "ts", "timestamp", "createdat"), "made_at"),
    "hometeam": "home_team",
    "awayteam": "away_team",
}
_FIXTURE: Final = ("date", "home_team", "away_team")
_ROUNDING: Final = 0.021
_EPOCH: Final = re.compile(r"(\d{10})(\d{3})?(\.0+)?")
_SERIAL: Final = re.compile(r"(\d{5})[.,](\d*[1-9]\d*)")  # a spreadsheet's days and part of a day
_OFFSET: Final = re.compile(r":\d\d(\.\d+)? ?[+-]\d\d(:?\d\d)?$")


class Forecast(Struct, frozen=True):
    line: int
    match_id: str
    fixture: tuple[date, str, str] | None
    chances: tuple[float, float, float]
    made_from: int | None
    made_by: int | None
    """The earliest and the latest that it can have been made; they differ for a bare date."""


class Tally(Struct):
    """What became of the forecasts."""

    forecasts: int = 0
    unmatched: int = 0
    after_kickoff: int = 0
    undated: int = 0


def read_forecasts(path: str) -> list[Forecast]:
    """Raises `InputError`, naming the line, for anything that would have to be guessed."""
    name, payload = sources.display_name(path), bytearray()
    for chunk in sources.chunks(path):
        payload += chunk or b""
        if len(payload) > limits.VENDOR_RECORD_BYTES:
            raise InputError(f"{name} is over {limits.VENDOR_RECORD_BYTES} bytes long: split it")
    try:
        text = tables.to_text(bytes(payload))
    except InputError as error:
        raise InputError(f"{name} is {error}") from None
    delimiter = tables.find_delimiter(text, _is_header)
    if delimiter is None:
        raise InputError(
            f"{name} needs a CSV header with home, draw and away (the probabilities), and either "
            "match_id or date, home_team and away_team"
        )
    rows, titles = [], None
    for number, _, row in tables.rows(text, delimiter):
        if _is_header(row):
            titles = [_title(cell) for cell in row]
            if twice := [title for title in titles if title and titles.count(title) > 1]:
                raise InputError(f"{name}:{number}: two columns could be {twice[0]}: rename one")
        elif titles is not None:
            if any(row[len(titles) :]):
                raise InputError(f"{name}:{number}: more cells than the header: quote any commas")
            fields = defaultdict(str, zip(titles, row, strict=False))
            # A note, or a match that the model passed over, has none of the three.
            if any(fields[side].lower() not in ("", "na", "nan") for side in SIDES):
                rows.append((number, fields))
    order = cells.date_order(fields[key] for _, fields in rows for key in ("date", "made_at"))
    forecasts = []
    for number, fields in rows:
        try:
            forecasts.append(_forecast(number, fields, order))
        except InputError as error:
            raise InputError(printable(f"{name}:{number}: {error}")) from None
    if not forecasts:
        raise InputError(f"{name} has no forecasts below its header")
    return forecasts


def join(forecasts: Sequence[Forecast], matches: Sequence[Played]) -> tuple[Floats, Tally]:
    """Each match's last forecast before kick-off, or NaN."""
    by_id = {match.match_id: index for index, match in enumerate(matches)}
    by_teams: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, match in enumerate(matches):
        by_teams[_team(match.home or ""), _team(match.away or "")].append(index)

    def find(forecast: Forecast) -> int | None:
        if forecast.match_id in by_id or forecast.fixture is None:
            return by_id.get(forecast.match_id)
        day, home, away = forecast.fixture
        # A day either way, since the date may be in any time zone.
        near = [
            index
            for index in by_teams.get((home, away), ())
            if abs((to_datetime(matches[index].kickoff).date() - day).days) <= 1
        ]
        if len(near) > 1:
            raise InputError(
                f"the forecast on line {forecast.line} fits two matches: give match_id"
            )
        return near[0] if near else None

    tally = Tally(len(forecasts))
    latest: dict[int, Forecast] = {}
    for forecast in sorted(forecasts, key=lambda forecast: forecast.made_from or 0):
        if (found := find(forecast)) is None:
            tally.unmatched += 1
        elif (forecast.made_from or 0) > matches[found].kickoff:
            tally.after_kickoff += 1
        else:
            tally.undated += forecast.made_by is None or forecast.made_by > matches[found].kickoff
            other = latest.get(found)
            if (
                other
                and other.made_from == forecast.made_from
                and other.chances != forecast.chances
            ):
                raise InputError(
                    f"lines {other.line} and {forecast.line} forecast the same match differently: "
                    "remove one, or give each its own made_at"
                )
            latest[found] = forecast
    if tally.unmatched == tally.forecasts:
        example = printable(f"{matches[0].match_id} ({matches[0].home} v {matches[0].away})")
        raise InputError(f"no forecast is of a match in the odds, which have ids like {example}")
    chances = np.full((len(matches), 3), np.nan)
    for index, forecast in latest.items():
        chances[index] = forecast.chances
    return chances, tally


def _title(cell: str) -> str:
    return _TITLES.get(re.sub(r"[\W_]", "", cell.lower()), "")


def _is_header(row: list[str]) -> bool:
    titles = set(map(_title, row))
    return titles >= {*SIDES} and ("match_id" in titles or titles >= {*_FIXTURE})


def _team(name: str) -> str:
    """A name without its case, accents or punctuation."""
    letters = unicodedata.normalize("NFKD", name)
    return quotes.slug("".join(c for c in letters if not unicodedata.combining(c)), "-")


def _forecast(number: int, fields: dict[str, str], order: cells.DateOrder) -> Forecast:
    fixture = None
    if all(fields[key] for key in _FIXTURE):
        day = to_datetime(_span(fields["date"], order)[0]).date()
        fixture = day, _team(fields["home_team"]), _team(fields["away_team"])
    elif not fields["match_id"]:
        raise InputError("the row needs a match_id, or a date and both teams")
    made = _span(fields["made_at"], order) if fields["made_at"] else (None, None)
    return Forecast(number, fields["match_id"], fixture, _chances(fields), *made)


def _chances(fields: dict[str, str]) -> tuple[float, float, float]:
    values = []
    for side in SIDES:
        try:
            value = cells.number(fields[side].removesuffix("%").strip())
        except ValueError:
            value = None
        if value is None or value < 0:
            raise InputError(f"{side} must be a probability, not {fields[side]!r:.40}")
        values.append(value)
    total = sum(values)
    if min(abs(total - 1), abs(total / 100 - 1)) > _ROUNDING:
        raise InputError(f"home, draw and away sum to {total:g}: give probabilities or percentages")
    return values[0] / total, values[1] / total, values[2] / total


def _span(cell: str, order: cells.DateOrder) -> tuple[int, int]:
    """The first and last moment that a cell can mean. With no offset, it is UTC."""
    if epoch := _EPOCH.fullmatch(cell):
        return (millis := int(epoch[1] + (epoch[2] or "000"))), millis
    if _OFFSET.search(cell):
        try:
            return (millis := to_millis(datetime.fromisoformat(cell))), millis
        except ValueError:
            raise InputError(f"cannot read {cell!r:.40}: write 2024-08-16T19:45+01:00") from None
    serial = _SERIAL.fullmatch(cell)
    parts = (serial[1], f"0.{serial[2]}") if serial else (cell.removesuffix(" UTC"), "")
    day, clock = cells.kickoff(*parts, order)
    first, last = (datetime.combine(day, clock or edge, UTC) for edge in (time.min, time.max))
    return to_millis(first), to_millis(last)
