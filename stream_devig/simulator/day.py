"""The match day: everything that happens, in order of time. Times are in milliseconds."""

import heapq
import itertools
import math
import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Final, get_args

from stream_devig.messages import Update
from stream_devig.simulator import names
from stream_devig.simulator.bookmakers import make_bookmakers
from stream_devig.simulator.desk import LIVE_ROUND, PREMATCH_ROUND, Desk, Move
from stream_devig.simulator.faults import Fault, Kind
from stream_devig.simulator.match import LENGTH, MINUTE, Match
from stream_devig.simulator.planting import find_fault
from stream_devig.simulator.scenario import Scenario

# The first few matches are timed to give any feed's first minute a kick-off, goals and a result.
_OPENING_KICKOFFS: Final = (45_000, -30 * MINUTE, 50_000 - LENGTH, -75 * MINUTE, -21 * MINUTE)
_OPENING_GOALS: Final = {1: 15_000, 3: 35_000, 4: -4 * MINUTE}
_SHOWPIECE: Final = 4  # After a lead-in, this match opens with a recent goal and a fresh fault.
_FIRST_FAULT: Final = 6_000
_LATE_SCOREBOARDS: Final = 0.1
_NEWS: Final = 0.22
_HOUR: Final = 60 * MINUTE
_PLANTING_TRIES: Final = 20

Event = tuple[Update, Match, Fault | None]
Happening = Callable[[float], Event | None]


class Fixture:
    """A match with its desks and its scoreboard, which can lag behind the true score."""

    def __init__(self, match: Match, desks: list[Desk]) -> None:
        self.match = match
        self.desks = desks
        self.scoreboard = match.score
        self.sleeper: Desk | None = None
        """The desk that will miss the next goal."""


class Day:
    def __init__(self, scenario: Scenario, name: str, start: int, opening: int, endless: bool):
        """Matches are named after `name`. An `endless` day replaces each one that ends."""
        self.pace = 1.0
        self._scenario, self._name, self._endless = scenario, name, endless
        # A string, since the generator would take the seeds 1 and -1 alike.
        self._rng = rng = random.Random(f"day {scenario.seed}")
        self._bookmakers = make_bookmakers(scenario, rng)
        self._teams = names.fixtures(rng)
        self._numbers, self._order = itertools.count(1), itertools.count()
        self._queue: list[tuple[float, int, Desk | Happening]] = []
        self._kinds: list[Kind] = []
        self._fixtures: list[Fixture] = []
        scripted = 0 < scenario.in_play < 1
        for index in range(scenario.matches):
            if scripted and index < len(_OPENING_KICKOFFS):
                kickoff = opening + _OPENING_KICKOFFS[index]
            elif rng.random() < scenario.in_play:
                kickoff = start - rng.randrange(LENGTH - 2 * MINUTE)
            else:
                kickoff = start + rng.randrange(2 * MINUTE, 45 * MINUTE)
            fixture = self._add_fixture(start, kickoff)
            if scripted and index in _OPENING_GOALS and opening + _OPENING_GOALS[index] > start:
                goal = partial(self._incident, fixture, index % 2, 1)
                self._at(opening + _OPENING_GOALS[index], goal)
                if index == _SHOWPIECE and scenario.fault_rate:
                    self._at(opening - 1_000, partial(self._plant, [fixture], ["sides_swapped"]))
        if scenario.fault_rate:
            self._at(start + _FIRST_FAULT, self._plant_in_turn)
            if opening > start:
                self._at(opening + _FIRST_FAULT, partial(self._plant, self._fixtures, ["typo"]))

    def __iter__(self) -> Iterator[Event]:
        queue, order = self._queue, self._order
        while self._fixtures:
            now, _, actor = heapq.heappop(queue)
            if not isinstance(actor, Desk):
                if event := actor(now):
                    yield event
            elif actor.due == now:  # Otherwise its plans have changed since.
                update = actor.act(now, self.pace)
                heapq.heappush(queue, (actor.due, next(order), actor))
                if update:
                    yield update, actor.match, actor.shown

    def spread(self, updates: int, now: int) -> None:
        """Quicken the ticks if the day would be over in fewer than `updates` more."""
        expected = 0.0
        per_round = sum(bookmaker.ticks_per_round for bookmaker in self._bookmakers)
        for fixture in self._fixtures:
            kickoff = max(fixture.match.kickoff, now)
            rounds = (kickoff - now) / PREMATCH_ROUND
            expected += per_round * (rounds + (fixture.match.whistle - kickoff) / LIVE_ROUND)
        # A few are kept back, so that the last result gets in.
        spare = updates - len(self._fixtures) - 4 * len(self._bookmakers)
        self.pace = min(max(expected, 1) / max(spare, 1), 1)

    def _at(self, time: float, actor: Desk | Happening) -> None:
        heapq.heappush(self._queue, (time, next(self._order), actor))

    def _direct(self, desk: Desk, move: Move, time: float) -> None:
        desk.move, desk.due = move, time
        self._at(time, desk)

    def _add_fixture(self, now: int, kickoff: int) -> Fixture:
        rng = self._rng
        match = Match(f"{self._name}-{next(self._numbers):04}", kickoff, rng)
        incidents = match.draw_incidents(rng)
        for time, side, count in incidents:
            if time <= now:
                match.take(side, count)
        fixture = Fixture(match, [Desk(match, bookmaker, rng) for bookmaker in self._bookmakers])
        self._fixtures.append(fixture)
        self._at(now, partial(self._announce, fixture))
        for time, side, count in incidents:
            if time > now:
                self._at(time, partial(self._incident, fixture, side, count))
        self._at(max(kickoff, now + rng.uniform(0, MINUTE)), partial(self._clock, fixture))
        self._at(match.whistle, partial(self._end, fixture))
        return fixture

    def _announce(self, fixture: Fixture, now: float) -> Event:
        match = fixture.match
        update = Update(match.match_id, int(now), kickoff=match.kickoff)
        update.home, update.away, update.competition = next(self._teams)
        if now >= match.kickoff:
            match.phase = "live"
            update.score, update.minute = match.score, match.minute(now)
            update.half, update.red_cards = match.half(now), match.red_cards
        update.phase = match.phase
        for desk in fixture.desks:
            self._direct(desk, "book", now + self._rng.uniform(1, 1500))
        return update, match, None

    def _clock(self, fixture: Fixture, now: float) -> Event | None:
        """Kick off, and from then on send the minute."""
        match = fixture.match
        if match.phase == "ended":
            return None
        if match.phase == "prematch":
            match.phase = "live"
            self._reopen(fixture.desks, now, 2_000, 8_000)
        self._at(now + MINUTE - (now - match.kickoff) % MINUTE, partial(self._clock, fixture))
        return self._scoreboard(fixture, now)

    def _scoreboard(self, fixture: Fixture, now: float) -> Event:
        match = fixture.match
        update = Update(match.match_id, int(now), phase=match.phase, score=fixture.scoreboard)
        update.minute, update.half = match.minute(now), match.half(now)
        update.red_cards = match.red_cards
        return update, match, None

    def _reopen(self, desks: list[Desk], now: float, soonest: float, latest: float) -> None:
        for desk in desks:
            desk.end_fault(now)
            desk.reopen = now + desk.bookmaker.delay + self._rng.uniform(soonest, latest)
            self._direct(desk, "suspend", now + desk.bookmaker.delay / 2)

    def _incident(self, fixture: Fixture, side: int, count: int, now: float) -> Event | None:
        match, sleeper, rng = fixture.match, fixture.sleeper, self._rng
        match.take(side, count)
        if sleeper and sleeper.quotes and not sleeper.fault and count > 0:
            name, end = sleeper.bookmaker.name, now + rng.uniform(50_000, 90_000)
            sleeper.fault = Fault("stale", match.match_id, name, None, int(now), int(end))
            fixture.sleeper = None
        else:
            sleeper = None
        awake = [desk for desk in fixture.desks if desk is not sleeper]
        self._reopen(awake, now, 8_000, 25_000)
        if awake and count and self._scenario.noise_scale and rng.random() < _LATE_SCOREBOARDS:
            self._at(min(desk.reopen for desk in awake) + 2_000, partial(self._score, fixture))
            return None
        return self._score(fixture, now)

    def _score(self, fixture: Fixture, now: float) -> Event | None:
        if fixture.match.phase == "ended":
            return None
        fixture.scoreboard = fixture.match.score
        return self._scoreboard(fixture, now)

    def _end(self, fixture: Fixture, now: float) -> Event:
        fixture.match.phase, fixture.scoreboard = "ended", fixture.match.score
        for desk in fixture.desks:
            desk.end_fault(now)
            desk.due = math.inf
        self._fixtures.remove(fixture)
        if self._endless:
            self._add_fixture(int(now), int(now) + self._rng.randrange(5 * MINUTE, 90 * MINUTE))
        return self._scoreboard(fixture, now)

    def _plant_in_turn(self, now: float) -> Event | None:
        per_hour = self._scenario.fault_rate * len(self._fixtures)
        self._at(now + self._rng.expovariate(per_hour / _HOUR), self._plant_in_turn)
        return self._plant(self._fixtures, self._kinds, now)

    def _plant(self, fixtures: list[Fixture], kinds: list[Kind], now: float) -> Event | None:
        """Use up `kinds`, and then all kinds in turn, until one fits a match with no fault."""
        rng = self._rng
        for _ in get_args(Kind):
            kinds[:] = kinds or get_args(Kind)
            kind = kinds.pop(0)
            for fixture in rng.choices(fixtures, k=_PLANTING_TRIES):
                match, desk = fixture.match, rng.choice(fixture.desks)
                if any(each.fault or each.move != "tick" for each in fixture.desks):
                    continue
                if kind == "stale" and match.phase == "live" and not fixture.sleeper:
                    fixture.sleeper = desk
                    return None
                if kind == "team_news" and now < match.kickoff - MINUTE and not match.news:
                    return self._break_news(fixture, now)
                if fault := find_fault(kind, desk, now, rng):
                    desk.fault = fault
                    self._direct(desk, "book", now)
                    return None
        return None

    def _break_news(self, fixture: Fixture, now: float) -> Event:
        """Move the true rates at a stroke. The quickest bookmakers follow first."""
        match = fixture.match
        home, away, _ = match.rates(now)
        match.news = math.copysign(_NEWS, away - home)
        for desk in fixture.desks:
            self._direct(desk, "book", now + 1 + 5 * desk.bookmaker.delay)
        news = Fault("team_news", match.match_id, None, None, int(now), int(now))
        return Update(match.match_id, int(now), phase="prematch"), match, news
