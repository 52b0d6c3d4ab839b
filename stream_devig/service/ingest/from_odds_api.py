"""Polling The Odds API, spending credits only where they can buy news."""

import asyncio
import math
import re
import time
from datetime import datetime
from typing import Final
from urllib.parse import quote

import aiohttp
import msgspec
from msgspec import Struct

from stream_devig import limits
from stream_devig.errors import InputError, Refused
from stream_devig.feeds import Item, Reader
from stream_devig.messages import Rejected
from stream_devig.service.daemon import Denied, Unavailable
from stream_devig.service.ingest.intake import Intake, read_message
from stream_devig.service.ingest.settings import OddsApiSettings
from stream_devig.service.settings import read_secret
from stream_devig.service.web_client import Reply, new_session, parse_url, request

_NAME: Final = "The Odds API"
_FEATURED: Final = ("h2h", "spreads", "totals")
"""The markets of the league endpoint. Any other takes a request for each match."""
_SPACING: Final = 0.05
"""Seconds between requests: the API allows 30 a second."""
_PER_MATCH_FROM: Final = 24 * 3600
_EARLIEST_END: Final = 105 * 60
_LATEST_END: Final = 3 * 3600
_RELIST: Final = 300.0
_ERROR_CODE: Final = re.compile(rb'"error_code"\s*:\s*"([A-Z_]{1,60})"')


class _Event(Struct):
    id: str
    commence_time: datetime
    completed: bool = False


class _League:
    def __init__(self, key: str) -> None:
        self.key = key
        self.kickoffs: dict[str, float] = {}
        self.ended: set[str] = set()
        self.listed_at = self.polled_at = self.swept_at = -math.inf

    def in_play(self, now: float) -> list[float]:
        """The kick-off times of matches that have started and are not known to be over."""
        return [at for at in self.kickoffs.values() if 0 <= now - at < _LATEST_END]

    def learn(self, events: list[_Event], now: float, whole: bool) -> None:
        listed = {event.id: event.commence_time.timestamp() for event in events}
        self.ended |= {event.id for event in events if event.completed}
        # A match in play leaves the list as it ends, and we still want its result.
        kept = {i: at for i, at in self.kickoffs.items() if not whole or at <= now}
        known = {i: at for i, at in (kept | listed).items() if now - at < _LATEST_END}
        if whole:
            self.ended &= listed.keys()
        self.kickoffs = {i: at for i, at in known.items() if i not in self.ended}


class OddsApiSource:
    def __init__(
        self, leagues: list[str], settings: OddsApiSettings, reader: Reader, intake: Intake
    ) -> None:
        self._leagues = [_League(key) for key in dict.fromkeys(leagues)]
        self._settings, self._reader, self._intake = settings, reader, intake
        self._url = parse_url(settings.odds_api_url, "--odds-api-url")
        self._key = _read_key(settings)
        self._link = intake.daemon.link("the-odds-api")
        self._credits = intake.daemon.registry.gauge(
            "ingest_odds_api_credits", "Credits left with The Odds API."
        )
        self._credits.set(math.nan)
        self._remaining = math.inf
        self._featured = [name for name in settings.odds_api_markets if name in _FEATURED]
        self._per_match = [name for name in settings.odds_api_markets if name not in _FEATURED]
        books, regions = settings.odds_api_bookmakers, settings.odds_api_regions
        self._where = {"bookmakers": ",".join(books)} if books else {"regions": ",".join(regions)}
        self._regions = math.ceil(len(books) / 10) or len(regions)

    async def run(self) -> None:
        async with new_session() as session:
            while True:
                failure = None
                for league in self._leagues:
                    try:
                        await self._visit(session, league)
                    except Unavailable as error:
                        failure = error
                        # An error of one league's must not starve the rest; a 429 is everyone's.
                        if isinstance(error, _SlowDown):
                            break
                if failure:
                    await self._link.back_off(failure)
                else:
                    self._link.works()
                    await asyncio.sleep(min(1, self._settings.odds_api_live_interval / 4))

    async def _visit(self, session: aiohttp.ClientSession, league: _League) -> None:
        settings, now = self._settings, time.time()
        relist = min(_RELIST, settings.odds_api_interval)
        # Listing is free, and its answer also says when credits are back.
        if now - league.listed_at >= relist:
            league.learn(_events(await self._get(session, league, "events", 0)), now, whole=True)
            league.listed_at = now
        playing = league.in_play(now)
        interval = settings.odds_api_live_interval if playing else settings.odds_api_interval
        if not league.kickoffs or now - league.polled_at < interval:
            return
        remaining = self._remaining
        try:
            await self._poll(session, league, playing, now)
            league.polled_at = now
        finally:
            # Half a poll was paid for: trying again at once would pay for it again and again.
            if self._remaining < remaining:
                league.polled_at = now
        self._report(league, remaining - self._remaining, interval)

    async def _poll(
        self, session: aiohttp.ClientSession, league: _League, playing: list[float], now: float
    ) -> None:
        if playing:
            # Results are listed only with `daysFrom`, which doubles the cost.
            days = {"daysFrom": "1"} if now - min(playing) > _EARLIEST_END else {}
            scores = await self._get(session, league, "scores", 1 + len(days), **days)
            await self._send(scores, league, "scores")
            league.learn(_events(scores), now, whole=False)
        if self._featured and league.kickoffs:
            await self._odds(session, league, "odds", self._featured)
        for event, kickoff in league.kickoffs.items() if self._per_match else ():
            # In play, the other matches keep to the slower pace.
            is_due = kickoff <= now or now - league.swept_at >= self._settings.odds_api_interval
            if is_due and kickoff - now < _PER_MATCH_FROM:
                path = f"events/{quote(event, safe='')}/odds"
                await self._odds(session, league, path, self._per_match)
        if now - league.swept_at >= self._settings.odds_api_interval:
            league.swept_at = now

    async def _odds(
        self, session: aiohttp.ClientSession, league: _League, path: str, markets: list[str]
    ) -> None:
        query = {"markets": ",".join(markets), "oddsFormat": "decimal", **self._where}
        body = await self._get(session, league, path, len(markets) * self._regions, **query)
        await self._send(body, league, path)

    async def _send(self, body: bytes, league: _League, path: str) -> None:
        position, now_ms = f"the-odds-api:{league.key}/{path}", time.time_ns() // 1_000_000
        with self._intake.daemon.finishing():
            items = read_message(self._reader, body, now_ms, position)
            await self._intake.send([self._censor(item, body) for item in items], self._reader)

    def _censor(self, item: Item, body: bytes) -> Item:
        """A proxy's error page may quote the request, and goes to the rejected topic."""
        if not isinstance(item, Rejected):
            return item
        refusal = Refused(item.code, item.reason.replace(self._key, "[key]"))
        return Rejected.of(refusal, item.position, body.replace(self._key.encode(), b"[key]"))

    async def _get(
        self, session: aiohttp.ClientSession, league: _League, path: str, cost: int, **query: str
    ) -> bytes:
        if cost and self._remaining - cost < self._settings.odds_api_reserve:
            raise Unavailable(
                f"{_NAME} has {self._remaining:g} credits left, too few for a poll above "
                "--odds-api-reserve: polling resumes when the quota is renewed"
            )
        url = self._url.joinpath("v4", "sports", league.key, path, encoded=True)
        query |= {"apiKey": self._key, "dateFormat": "iso"}
        for attempt in range(3):
            await asyncio.sleep(_SPACING)
            reply = await request(
                session, _NAME, "GET", url, limits.VENDOR_RECORD_BYTES, params=query
            )
            if reply.status != 429 or attempt == 2 or _error_code(reply) == "OUT_OF_USAGE_CREDITS":
                break
            await self._link.back_off(_SlowDown(f"{_NAME} asks us to slow down", reply.retry_after))
        self._note_credits(reply, cost)
        if reply.status == 404 and path.startswith("events/"):
            return b"[]"  # The match has just ended.
        if reply.status != 200:
            raise self._failure(reply, league)
        return reply.body

    def _note_credits(self, reply: Reply, cost: int) -> None:
        try:
            self._remaining = float(reply.headers["x-requests-remaining"])
        except KeyError, ValueError:
            self._remaining -= cost if reply.status == 200 else 0
        if _error_code(reply) == "OUT_OF_USAGE_CREDITS":
            self._remaining = 0
        if math.isfinite(self._remaining):
            self._credits.set(self._remaining)

    def _failure(self, reply: Reply, league: _League) -> Unavailable:
        code = _error_code(reply)
        said = f"{_NAME} answered {reply.status} {code}".rstrip()
        if code == "OUT_OF_USAGE_CREDITS":
            return Unavailable(f"{said}: polling resumes when the quota is renewed")
        if reply.status == 429:
            return _SlowDown(said, reply.retry_after)
        if reply.status in (401, 403):
            return Denied(f"{said}: check STREAM_DEVIG_ODDS_API_KEY or --odds-api-key-file")
        if reply.status == 404:
            return Denied(f"{said}: check that {league.key} is one of its sport keys")
        if reply.status in (400, 422):
            return Denied(f"{said}: check --odds-api-markets, -regions and -bookmakers")
        return Unavailable(said, reply.retry_after)

    def _report(self, league: _League, cost: float, interval: float) -> None:
        if 0 < cost < math.inf:
            hours = round(self._remaining / cost * interval / 3600, 1)
            self._link.log.info(
                "polled", league=league.key, cost=cost, left=self._remaining, hours_at_pace=hours
            )


class _SlowDown(Unavailable):
    """A 429."""


def _read_key(settings: OddsApiSettings) -> str:
    key = (read_secret("odds_api_key", settings.odds_api_key_file) or "").strip()
    if not key:
        raise InputError(f"{_NAME} needs your key: set STREAM_DEVIG_ODDS_API_KEY")
    return key


def _events(body: bytes) -> list[_Event]:
    try:
        return msgspec.json.decode(body, type=list[_Event])
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        raise Unavailable(f"{_NAME} sent no list of events: check --odds-api-url") from None


def _error_code(reply: Reply) -> str:
    found = _ERROR_CODE.search(reply.body) if reply.status != 200 else None
    return found[1].decode() if found else ""
