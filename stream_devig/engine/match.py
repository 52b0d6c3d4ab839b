"""One match: its arrays, and what the feeds have said about its phase and score.

| from | to | on | quotes |
| --- | --- | --- | --- |
| pre-match | blind | `live`, or a time past kick-off, with no score | voided |
| pre-match | live | a score | voided |
| blind | live | a score | recent ones kept |
| blind | pre-match | a later kick-off, or `prematch` | kept |
| live | pre-match | `prematch`, if only a score of 0-0 made it live | kept |
| live | live | a different score | voided |
| any | ended | `ended`, which is final | dropped |
"""

import sys
from typing import Final

import numpy as np
from msgspec import Struct, field

from stream_devig.engine.state import BOOK, HEAD, NO_QUOTES, QUOTE, WITHDRAWN, allocate
from stream_devig.jit import Records
from stream_devig.messages import Alert, Phase, Update, to_millis

NEVER: Final = 2**62
MOVE_ALERT: Final = 0
"""The number of a `sharp_move` alert. Those on quotes count from 1."""
NO_BOOKS: Final = np.zeros(0, BOOK)
NO_QUOTES_HELD: Final = np.zeros(0, QUOTE)


class Leap(Struct, gc=False):
    """One source has moved a live match's clock far on, and no other has confirmed it."""

    source: str | None
    reached: int
    """How far the other sources have got."""
    dissent: int = 0


class Facts(Struct, gc=False):
    """Everything about a match that is not in its arrays. Checkpoints store it by field name."""

    match_id: str
    clock: int = 0
    seq: int = 0
    status: int = NO_QUOTES
    touched: int = 0
    """The feed's elapsed time at the last update."""
    bookmakers: dict[str, int] = {}
    alerts: dict[int, Alert] = {}
    alerts_raised: int = 0
    phase: Phase = "prematch"
    phase_ts: int = 0
    said_live: bool = False
    in_play: bool = False
    score: tuple[int, int] | None = None
    score_ts: int = 0
    goal_ts: int = 0
    reported: dict[str, tuple[int, int]] = {}
    """The score that each bookmaker last gave."""
    suspended: bool = False
    suspended_ts: int = 0
    minute: int | None = None
    home: str | None = None
    away: str | None = None
    competition: str | None = None
    kickoff: int = NEVER
    leap: Leap | None = None


def _new_head() -> Records:
    head = np.zeros(1, HEAD)
    head["status"] = NO_QUOTES
    return head


class Match(Facts, gc=False):
    head: Records = field(default_factory=_new_head)
    books: Records = field(default_factory=lambda: NO_BOOKS)
    quotes: Records = field(default_factory=lambda: NO_QUOTES_HELD)

    def add_bookmaker(self, name: str, weight: float) -> int:
        index = self.bookmakers[sys.intern(name)] = len(self.bookmakers)
        if index == len(self.books):
            self.books = allocate(BOOK, index + 4 + index // 4, self.books)
        head, book = self.head[0], self.books[index]
        book["first"] = book["end"] = head["quotes"]
        book["override"] = weight
        head["books"] = index + 1
        return index

    def make_room(self, more: int) -> None:
        self.quotes = allocate(QUOTE, len(self.quotes) * 5 // 4 + max(2 * more, 8), self.quotes)

    def describe(self, update: Update, ts: int) -> bool:
        """Take the descriptive fields. A late update only fills gaps. True if any changed."""
        before = self.home, self.away, self.competition, self.kickoff, self.minute
        current = ts >= self.clock
        if update.home is not None and (current or self.home is None):
            self.home = update.home
        if update.away is not None and (current or self.away is None):
            self.away = update.away
        if update.competition is not None and (current or self.competition is None):
            self.competition = update.competition
        if update.kickoff is not None and (current or self.kickoff == NEVER):
            self.kickoff = to_millis(update.kickoff)
        if update.minute is not None and (current or self.minute is None):
            self.minute = update.minute
        return before != (self.home, self.away, self.competition, self.kickoff, self.minute)

    def is_lagging(self, update: Update, ts: int, patience: int) -> bool:
        """Whether a bookmaker's differing score is only old, not news.

        It can take back a goal that it reported, and an update with no bookmaker can take back any.
        """
        if update.bookmaker is None or update.score is None or self.score is None:
            return False
        last = self.reported.get(update.bookmaker)
        if self.score in (update.score, last):
            return False
        if sum(update.score) >= sum(self.score):
            return update.score == last and ts - self.goal_ts < patience
        return update.score == last or self.score in self.reported.values()

    def rewind(self, ts: int, margin: int) -> None:
        """Go back to `ts`, and drop what a source with a wrong clock said after it."""
        self.clock = self.head[0]["clock"] = ts
        self.score_ts, self.suspended_ts = min(self.score_ts, ts), min(self.suspended_ts, ts)
        self.quotes["flags"][self.quotes["ts"] > ts + margin] |= WITHDRAWN
        self.books["changed"] = True
        for array in (self.head, self.books, self.quotes):
            for name in array.dtype.names or ():
                if name.endswith("_ts") or name in ("ts", "since"):
                    array[name] = np.minimum(array[name], ts)

    def follow(self, update: Update, ts: int, lagging: bool) -> tuple[bool, int]:
        """Take the phase, score and suspension.

        Returns whether anything changed, and the time from which quotes still hold (0 for all).
        """
        before = phase, in_play, score, _ = self.phase, self.in_play, self.score, self.suspended
        heard = self.score_ts, self.suspended_ts, self.said_live, self.reported.copy()
        if update.score is not None and update.phase != "prematch" and ts >= self.score_ts:
            early = not self.in_play and not update.phase and ts <= self.kickoff < NEVER
            if not (lagging or (early and not any(update.score))):
                self.score, self.score_ts = update.score, ts
                if update.bookmaker is not None:
                    self.reported[update.bookmaker] = update.score
        elif update.phase == "prematch" and self.score == (0, 0) and not self.said_live:
            self.score = None
        self.said_live = self.said_live or update.phase == "live"
        if self.score is not None:
            self.phase = "live"
        elif update.phase is not None and ts >= self.phase_ts:
            self.phase = update.phase
        if self.phase != phase:
            self.phase_ts = ts
            self.suspended = self.suspended and ts < self.suspended_ts
        if update.suspended is not None and update.bookmaker is None and ts >= self.suspended_ts:
            self.suspended, self.suspended_ts = update.suspended, ts
        self.in_play = self.phase == "live" or max(ts, self.clock) > self.kickoff
        if before == (self.phase, self.in_play, self.score, self.suspended):
            return heard != (self.score_ts, self.suspended_ts, self.said_live, self.reported), 0

        head = self.head[0]
        head["in_play"], head["suspended"] = self.in_play, self.suspended
        head["blind"] = self.in_play and self.score is None
        head["home_goals"], head["away_goals"] = self.score or (0, 0)
        if (self.in_play, self.score) == (in_play, score):
            return True, 0
        head["move_ts"] = 0
        head["after_goal"] = score is not None or any(self.score or ())
        head["goals_before"] = score or ((-1, -1) if in_play else (0, 0))
        if not self.in_play:
            head["era_ts"] = 0
            return True, 1
        if in_play and score is None:
            # The first score is news of a goal only if it is not 0-0, and perhaps not even then.
            head["after_goal"] = False
            return True, ts + 1 if any(self.score or ()) else 1
        if not in_play:
            head["model_ts"] = 0
            minute = max(ts - self.kickoff, 0) / 60_000 if self.minute is None else self.minute
            left = max(1 - minute / 95, 0.02)
            head["home"], head["away"] = head["home"] * left, head["away"] * left
        self.goal_ts = head["era_ts"] = ts if self.phase == "live" else self.kickoff
        return True, self.goal_ts + 1

    def may_end(self, update: Update, ts: int) -> bool:
        """Whether `ended` is news: of the end itself, or of a corrected result."""
        known = self.phase == "ended" and update.score in (None, self.score)
        return ts >= self.phase_ts and not known

    def end(self, update: Update, ts: int) -> None:
        self.phase, self.phase_ts = "ended", ts
        self.score = update.score or self.score
        self.bookmakers, self.reported = {}, {}
        self.head, self.books, self.quotes = _ENDED_HEAD, NO_BOOKS, NO_QUOTES_HELD


_ENDED_HEAD: Final = _new_head()
