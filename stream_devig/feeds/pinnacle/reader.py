"""Joining Pinnacle's events into matches, and replacing their markets period by period."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final

import msgspec

from stream_devig import limits
from stream_devig.errors import Refused
from stream_devig.feeds import quotes
from stream_devig.feeds.pinnacle.responses import (
    OFFLINE,
    ONLINE,
    Event,
    League,
    Period,
    Total,
    decode,
    decode_event,
    decode_id,
)
from stream_devig.feeds.quotes import DAY_MS, MINUTE_MS, Price, Recent
from stream_devig.feeds.reader import Reader, as_refusal
from stream_devig.messages import Market, Score, Update, to_millis

_BOOKMAKER: Final = "pinnacle"
_SOCCER: Final = 29
_MATCH, _SECOND_HALF = 0, 2
_LIVE_EVENT: Final = 1
_HEARTBEAT_MS: Final = MINUTE_MS // 2
_FORGET_MS: Final = 3 * DAY_MS
_UNIT_IN_NAME: Final = re.compile(r"\((corners|bookings)\)", re.IGNORECASE)


@dataclass(slots=True)
class _Fixture:
    match_id: str
    starts: int
    event: Event
    league: str | None
    skip_reason: str | None


@dataclass(slots=True)
class _Offer:
    """One event's full-time period, and the state of play that it was quoted in."""

    markets: list[Market]
    cutoff: int
    is_live: bool
    score: Score | None
    cards: Score | None


@dataclass(slots=True)
class _Match:
    fixture: _Fixture
    offers: dict[int, _Offer] = field(default_factory=dict)
    is_live: bool = False
    score: Score | None = None
    cards: Score | None = None
    sent_at: int = 0


class PinnacleReader(Reader):
    name = "pinnacle"
    stateful = True

    def start(self) -> None:
        self._fixtures: Recent[int, _Fixture] = Recent()
        self._matches: dict[str, _Match] = {}
        self._cursor = self._ts = 0

    def gap(self) -> None:
        self._matches.clear()

    def refused(self, payload: bytes) -> None:
        # What a lost delta changed is not sent again, so silence no longer means unchanged.
        if b'"periods"' in payload:
            self.gap()

    def parse(self, payload: bytes, now_ms: int) -> Iterator[Update | Refused]:
        if payload.strip() in (b"", b"{}"):  # A delta with no changes.
            return
        response = decode(payload)
        if response.league is None and response.leagues is None:
            if response.code or response.message:
                answer = f"{response.code} {response.message}"
                raise Refused("vendor_error", f"Pinnacle answered: {answer:.300}")
            raise Refused("bad_field", "no leagues: expected Pinnacle's /fixtures or /odds")
        faults: list[Refused] = []
        if response.sport_id not in (_SOCCER, None):
            self.skipped["other_sport"] += 1
        elif response.leagues is None:
            self._read_fixtures(response.league or [], faults)
        elif events := [event for league in response.leagues for event in _events(league, faults)]:
            if not self._fixtures:
                raise Refused(
                    "no_fixture", "only fixtures tell goals from corners: give /fixtures first"
                )
            yield from self._read_odds(events, response.last, now_ms)
        yield from faults

    def _read_fixtures(self, leagues: list[League], faults: list[Refused]) -> None:
        for league in leagues:
            for event in _events(league, faults):
                if event.periods:  # It could not be read.
                    continue
                unit = event.resulting_unit
                if unit is None:
                    named = _UNIT_IN_NAME.search(event.home or "")
                    unit = named[1] if named else "Regular"
                self._fixtures[event.id] = _Fixture(
                    str(event.parent_id or event.id),
                    to_millis(event.starts or 0),
                    event,
                    league.name,
                    None if unit.lower() == "regular" else quotes.skip_reason(unit),
                )
        self._fixtures.prune(lambda fixture: fixture.starts < self._ts - _FORGET_MS)

    def _read_odds(self, events: list[Event], cursor: int, now_ms: int) -> Iterator[Update]:
        ts = _newest_time(events, now_ms)
        if cursor >= self._cursor:
            # Going offline changes no time in the period, and must not look older than its prices.
            ts = max(ts, self._ts)
        ts = ts or now_ms
        # Every price is read before any is kept, as a wrong odds format refuses the response.
        read = [
            (event, fixture, self._offer(event, fixture, ts))
            for event in events
            if (fixture := self._fixture(event))
        ]
        self._cursor, self._ts = cursor, ts
        changed = {self._keep(event, fixture, offer, ts) for event, fixture, offer in read}
        for match_id, match in list(self._matches.items()):
            if self._expire(match, ts) or match_id in changed:
                yield _whole_book(match, ts)
            elif ts - match.sent_at >= _HEARTBEAT_MS:
                match.sent_at = ts
                yield Update(match_id, ts, _BOOKMAKER, standing=True)
            if not match.offers:
                del self._matches[match_id]

    def _fixture(self, event: Event) -> _Fixture | None:
        fixture = self._fixtures.get(event.id)
        if reason := fixture.skip_reason if fixture else "no_fixture":
            self.skipped[reason] += 1
            return None
        return fixture

    def _offer(self, event: Event, fixture: _Fixture, ts: int) -> _Offer | None:
        period = next((period for period in event.periods if period.number == _MATCH), None)
        if others := len(event.periods) - (period is not None):
            self.skipped["other_period"] += others
        if period is None:
            return None
        score = _score(period) or _score(event)
        # A live event is offered, at 0-0, some minutes before it starts.
        has_started = ts >= fixture.starts or score not in (None, (0, 0))
        is_live = has_started and (fixture.event.live_status == _LIVE_EVENT or score is not None)
        play = (score, _red_cards(event)) if is_live else (None, None)
        offer = _Offer([], to_millis(period.cutoff or 0), is_live, *play)
        if period.status != ONLINE or offer.cutoff <= ts:
            self.skipped["offline"] += 1
            return offer
        for name, line, prices in _lines(period):
            is_rest_of_match = is_live and name == "handicap"
            if is_rest_of_match and score is None:
                self.skipped["live_handicap"] += 1
            elif odds := quotes.decimal_odds(prices, self.odds_format):
                basis = score if is_rest_of_match else None
                offer.markets.append(Market(name, odds, line, from_score=basis))
        return offer

    def _keep(self, event: Event, fixture: _Fixture, offer: _Offer | None, ts: int) -> str | None:
        """Take in one event, and return its match's id if that changed anything."""
        match = self._matches.get(fixture.match_id)
        if offer is None:
            is_normal_time = all(period.number <= _SECOND_HALF for period in event.periods)
            if not (match and match.is_live and is_normal_time):
                return None
            before = match.score, match.cards
            match.score, match.cards = _score(event) or before[0], _red_cards(event) or before[1]
            return None if (match.score, match.cards) == before else fixture.match_id
        match = self._matches.setdefault(fixture.match_id, _Match(fixture))
        match.offers[event.id] = offer
        if offer.is_live or not match.is_live:
            match.fixture = fixture
        # An event that has closed keeps its last score while another carries on.
        if offer.is_live and (offer.cutoff > ts or match.score is None):
            match.is_live, match.score = True, offer.score or match.score
            match.cards = offer.cards or match.cards
        return fixture.match_id

    def _expire(self, match: _Match, ts: int) -> bool:
        """Drop what has closed, or predates the last turn of play. True if anything did."""
        count = len(match.offers)
        match.offers = {
            event_id: offer
            for event_id, offer in match.offers.items()
            if offer.cutoff > ts
            and offer.markets
            and offer.is_live == match.is_live
            and offer.score in (None, match.score)
            and offer.cards in (None, match.cards)
            and (fixture := self._fixtures.get(event_id))
            and fixture.match_id == match.fixture.match_id
        }
        return len(match.offers) < count


def _events(league: League, faults: list[Refused]) -> Iterator[Event]:
    """An event that cannot be read comes as offline, since its last prices may have changed."""
    for raw in league.events:
        try:
            yield decode_event(raw)
        except msgspec.ValidationError as error:
            event_id, refusal = decode_id(raw).id, as_refusal(error)
            faults.append(Refused(refusal.code, f"event {event_id}: {refusal}"))
            yield Event(event_id, periods=[Period(_MATCH, OFFLINE)])


def _whole_book(match: _Match, ts: int) -> Update:
    match.sent_at = ts
    fixture = match.fixture
    return Update(
        fixture.match_id,
        ts,
        _BOOKMAKER,
        [market for offer in match.offers.values() for market in offer.markets],
        replace=True,
        standing=True,
        phase="live" if match.is_live else None,
        score=match.score,
        red_cards=match.cards,
        home=fixture.event.home,
        away=fixture.event.away,
        competition=fixture.league,
        kickoff=fixture.starts or None,
    )


def _newest_time(events: list[Event], now_ms: int) -> int:
    times = {
        time
        for event in events
        for period in event.periods
        for time in (
            period.moneyline_updated_at,
            period.spread_updated_at,
            period.total_updated_at,
            period.team_total_updated_at,
            period.settled_at,
        )
    }
    newest = max((to_millis(time) for time in times if time), default=0)
    if newest > now_ms + limits.FUTURE_MS:
        raise Refused("future_timestamp", "a price is dated over an hour in the future")
    return newest


def _score(source: Event | Period) -> Score | None:
    return _pair(source.home_score, source.away_score)


def _red_cards(event: Event) -> Score | None:
    """Extra time is a period of its own, with its own count."""
    periods = [period for period in event.periods if period.number == _MATCH]
    sources: list[Event | Period] = [*periods, event]
    pairs = (_pair(source.home_red_cards, source.away_red_cards) for source in sources)
    return next(filter(None, pairs), None)


def _pair(home: float | None, away: float | None) -> Score | None:
    if home is None or away is None or max(home, away) > limits.GOALS:
        return None
    return int(home), int(away)


def _lines(period: Period) -> Iterator[tuple[str, float | None, dict[str, Price]]]:
    if (line := period.moneyline) and line.draw is not None:
        yield "1x2", None, {"home": line.home, "draw": line.draw, "away": line.away}
    for spread in period.spreads or ():
        yield "handicap", spread.hdp, {"home": spread.home, "away": spread.away}
    teams = period.team_total
    for name, totals in (
        ("total", period.totals),
        ("home_total", teams.home if teams else None),
        ("away_total", teams.away if teams else None),
    ):
        for total in [totals] if isinstance(totals, Total) else totals or ():
            yield name, total.points, {"over": total.over, "under": total.under}
