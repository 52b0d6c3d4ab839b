"""A feed sorted into matches: each one's result, and what was quoted before it kicked off."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import takewhile
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from stream_devig.feeds import Item, Record
from stream_devig.messages import Update, to_millis
from stream_devig.replay.summary import Summary

_OPENING_MS: Final = 3_600_000


class Played(Struct, gc=False):
    """A match with a result. `updates` are those before kick-off, in order of time."""

    match_id: str
    kickoff: int
    score: tuple[int, int]
    home: str | None
    away: str | None
    competition: str | None
    updates: list[Update]


class Coverage(Struct):
    """What was read, and what had to be left out."""

    matches: int = 0
    without_result: int = 0
    without_kickoff: int = 0
    """Matches whose start is unknown, so that every quote before the result counts."""
    without_quotes: int = 0
    suspect: int = 0
    scored: int = 0
    bets: int = 0
    updates_after_kickoff: int = 0
    refused_records: int = 0


def collect(
    items: Iterable[Item], bookmakers: Collection[str], coverage: Coverage, summary: Summary
) -> list[Played]:
    """The matches that have a result, earliest first. Any `bookmakers` are the only ones kept."""
    stories: dict[str, list[Update]] = defaultdict(list)
    for item in items:
        if isinstance(item, Record):
            stories[item.update.match_id].append(item.update)
            summary.accepted += 1
        else:
            summary.count(item)
    played = [match for s in stories.values() if (match := _played(s, bookmakers, coverage))]
    coverage.matches, coverage.without_result = len(stories), len(stories) - len(played)
    return sorted(played, key=lambda match: (match.kickoff, match.match_id))


def at_opening(match: Played) -> Played:
    """The match with only each line's first quote, from the first hour that it was quoted."""
    seen: set[object] = set()
    updates: list[Update] = []
    for update in match.updates:
        if updates and to_millis(update.ts) > to_millis(updates[0].ts) + _OPENING_MS:
            break
        markets = []
        for market in update.markets:
            key = update.bookmaker, market.market, market.line, market.period
            if market.odds and not market.suspended and key not in seen:
                seen.add(key)
                markets.append(market)
        if markets:
            updates.append(Update(update.match_id, update.ts, update.bookmaker, markets))
    return replace(match, updates=updates)


def _played(story: list[Update], bookmakers: Collection[str], coverage: Coverage) -> Played | None:
    story.sort(key=lambda update: update.ts)
    score = kickoff = home = away = competition = None
    for update in story:
        if update.phase == "ended" and update.score is not None:
            score = update.score
        kickoff = kickoff if update.kickoff is None else to_millis(update.kickoff)
        home, away = update.home or home, update.away or away
        competition = update.competition or competition
    if score is None:
        return None

    before = list(takewhile(_is_prematch, story))
    sign = story[len(before)]
    coverage.without_kickoff += kickoff is None and sign.phase == "ended"
    start = to_millis(sign.ts) if kickoff is None else min(kickoff, to_millis(sign.ts))
    before = [update for update in before if to_millis(update.ts) <= start]
    coverage.updates_after_kickoff += sum(bool(u.markets) for u in story[len(before) :])
    if bookmakers:
        before = [u for u in before if u.bookmaker is None or u.bookmaker in bookmakers]
    # Markets are suspended for the kick-off; the closing prices are those just before.
    while before and not _has_prices(before[-1]):
        before.pop()
    return Played(story[0].match_id, start, score, home, away, competition, before)


def _is_prematch(update: Update) -> bool:
    if update.phase is not None:
        return update.phase == "prematch"
    return update.score is None and not update.minute


def _has_prices(update: Update) -> bool:
    return not update.suspended and any(m.odds and not m.suspended for m in update.markets)
