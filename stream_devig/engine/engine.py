"""The engine: updates in, snapshots and alerts out.

Alerts and state are a pure function of the updates and the settings. Each match runs on its own
event time, and batching decides only which intermediate snapshots are taken.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Final

import msgspec

from stream_devig import limits
from stream_devig.decoding import check_time, convert_update, decode_update
from stream_devig.engine import checkpoints
from stream_devig.engine.alerts import clear_all, review_faults, review_move
from stream_devig.engine.clocks import LEAP, check_clock
from stream_devig.engine.match import Match
from stream_devig.engine.reports import ACCEPTED, Output, Receipt, Stats
from stream_devig.engine.repricing import FAULT_NEWS, MOVE_NEWS, NEEDS_RESCUE, STATUS
from stream_devig.engine.roster import Roster
from stream_devig.engine.snapshots import Publisher, board_codes
from stream_devig.engine.state import ENDED, STATUSES, UNMODELLED
from stream_devig.engine.step import (
    DUPLICATE,
    LAGGING,
    NEEDS_ROOM,
    NEWS,
    PAUSE,
    REPLACE,
    RESCUED,
    RESUME,
    SCORED,
    STANDING,
    TOO_MANY_LINES,
    step,
)
from stream_devig.engine.workspace import Workspace
from stream_devig.errors import InputError, Refused
from stream_devig.jit import bind
from stream_devig.messages import LATEST_TIME, Alert, Snapshot, Status, Update, to_millis
from stream_devig.pricing.model import DixonColes
from stream_devig.pricing.rescue import rescue
from stream_devig.settings import Settings, make_settings

_FROM_MARGIN: Final = -1.0


class Engine:
    """Keeps every match's markets, and refits and judges a match on each of its updates.

    Use `process` for a batch, or `apply` and the `take_` methods for finer control. An engine
    belongs to one thread at a time.
    """

    def __init__(self, settings: Settings | None = None, **changes: Any) -> None:
        """Keyword arguments override `settings`."""
        self.settings = make_settings(settings, **changes)
        self._space = space = Workspace(self.settings)
        self._arrays = (
            space.work,
            space.reader,
            space.solver,
            space.offers.array,
            space.rows,
            space.spare,
        )
        self._board = board_codes(self.settings.board)
        self._retention = round(self.settings.retention * 1000)
        self._roster = Roster(self._retention, self.settings.max_matches)
        self._matches = self._roster.matches
        self._limited = True
        self._unpublished: dict[str, Match] = {}
        self._snapshots: list[Snapshot] = []
        self._alerts: list[Alert] = []
        self._step: Callable[..., int] = functools.partial(step, *self._arrays)
        self._publisher: Publisher | None = None

    def process(
        self,
        updates: Iterable[Update | Mapping[str, Any] | bytes | str],
        every_update: bool = False,
    ) -> Output:
        """Apply a batch of updates, as objects, dicts or JSON; then evict and take the output."""
        if isinstance(updates, Update | Mapping | bytes | str):
            raise InputError("process takes a list of updates: write process([update])")
        refusals = []
        for index, update in enumerate(updates):
            try:
                refusal = self.apply(_as_update(update)).refusal
            except Refused as refused:
                refusal = refused
            if refusal is not None:
                refusals.append((index, refusal))
            if every_update:
                self._publish_all()
        self.evict()
        return Output(self.take_snapshots(), self.take_alerts(), refusals)

    def apply(self, update: Update) -> Receipt:
        """Refit and judge the update's match. Bad input is a receipt, never an exception."""
        ts, count, refusal = update.ts, 0, None
        if not isinstance(ts, int):
            ts = to_millis(ts)
        match = self._matches.get(update.match_id)
        if match is not None and ts - match.clock > self._retention:
            expired, match = match, None
        else:
            expired = None
        if update.markets:
            if update.bookmaker is None:
                refusal = Refused("missing_bookmaker", "markets need a bookmaker")
            else:
                offers = self._space.offers
                count, refusal = offers.load(update.markets), offers.refusal
            if refusal is not None and not count and not _has_other_news(update):
                return Receipt("refused", refusal)

        asked = 0
        if match is None:
            if expired is not None:
                self._forget(expired)
            elif self._limited and self._roster.is_full():
                return _refused("too_many_matches", f"{self.settings.max_matches} live matches")
            match, asked = self._admit(Match(update.match_id, touched=self._roster.elapsed)), NEWS
        if update.phase == "ended" or match.status == ENDED:
            return self._end(match, update, ts, refusal)

        if match.in_play and (match.leap is not None or ts - match.clock > LEAP):
            try:
                asked |= NEWS * check_clock(match, update, ts)
            except Refused as refused:
                return Receipt("refused", refused)

        owner = -1
        if update.bookmaker is not None:
            owner = match.bookmakers.get(update.bookmaker, -1)
            if owner < 0:
                if len(match.bookmakers) >= limits.BOOKMAKERS_PER_MATCH:
                    return _refused(
                        "too_many_bookmakers", f"{limits.BOOKMAKERS_PER_MATCH} bookmakers a match"
                    )
                weight = self.settings.bookmaker_weights.get(update.bookmaker, _FROM_MARGIN)
                owner, asked = match.add_bookmaker(update.bookmaker, weight), NEWS
            if update.replace or update.standing or update.suspended is not None:
                asked |= REPLACE * update.replace | STANDING * update.standing
                asked |= {None: 0, True: PAUSE, False: RESUME}[update.suspended]
        kept_from = 0
        if (
            update.phase is not None
            or update.score is not None
            or update.suspended is not None
            or update.minute is not None
            or update.kickoff is not None
            or (update.home is not None and update.home != match.home)
            or (update.away is not None and update.away != match.away)
            or (update.competition is not None and update.competition != match.competition)
            or (ts > match.kickoff and not match.in_play)
        ):
            news, kept_from = self._follow(match, update, ts)
            asked |= news

        result = self._step(
            match.head, match.books, match.quotes, ts, owner, count, asked, kept_from
        )
        if result < 0:
            result, too_many = self._retry(match, result, ts, owner, count, asked, kept_from)
            refusal = too_many or refusal
            if result < 0:
                outcome = "duplicate" if result == DUPLICATE else "late"
                return Receipt("refused" if too_many else outcome, refusal)  # type: ignore[arg-type]
        self._roster.record(match, ts, result & STATUS)
        self._unpublished[match.match_id] = match
        if result & FAULT_NEWS:
            self._alerts += review_faults(match, self.settings)
        if result & MOVE_NEWS or kept_from:
            self._alerts += review_move(match, self.settings)
        return ACCEPTED if refusal is None else Receipt("accepted", refusal)

    def take_alerts(self) -> list[Alert]:
        """Alerts raised or cleared since the last call, in order."""
        alerts, self._alerts = self._alerts, []
        return alerts

    def take_snapshots(self) -> list[Snapshot]:
        """The latest snapshot of each match changed since the last call.

        A match's last prices before a goal, a suspension, a change of phase or its eviction
        come too, ahead of the later snapshots.
        """
        self._publish_all()
        snapshots, self._snapshots = self._snapshots, []
        return snapshots

    def discard_output(self) -> None:
        """Forget pending alerts, snapshots and stats, as after replaying what was published."""
        self._unpublished, self._snapshots, self._alerts = {}, [], []
        self.take_stats()

    def evict(self) -> list[str]:
        """Forget matches silent for the retention, clear their alerts and return their ids."""
        evicted = self._roster.evictable()
        for match in evicted:
            self._forget(match)
        return [match.match_id for match in evicted]

    @property
    def feed_time(self) -> tuple[int, int]:
        """What `evict` goes by. Store it with the input position, and set it before `restore`."""
        return self._roster.watermark, self._roster.elapsed

    @feed_time.setter
    def feed_time(self, time: tuple[int, int]) -> None:
        self._roster.watermark, self._roster.elapsed = time

    def snapshot(self, match_id: str) -> Snapshot:
        """The current snapshot of a match. Raises `KeyError` for an unknown one."""
        return (self._publisher or self._compile()).snapshot(self._matches[match_id])

    def held(self, match_id: str) -> Match:
        """A match's own state, for `evaluate` to read. Its layout may change in any release."""
        return self._matches[match_id]

    def checkpoint(self, match_id: str) -> bytes:
        """A match's whole state, versioned."""
        return checkpoints.dump(self._matches[match_id])

    def restore(self, checkpoint: bytes) -> str:
        """Take up a checkpoint and return its match's id. Raises `CheckpointError`."""
        match = checkpoints.load(checkpoint)
        weights = self.settings.bookmaker_weights
        overrides = [weights.get(name, _FROM_MARGIN) for name in match.bookmakers]
        if overrides != match.books["override"].tolist():
            match.books["override"], match.books["changed"] = overrides, True
        if (held := self._matches.get(match.match_id)) is not None:
            self._roster.remove(held)
            self._unpublished.pop(match.match_id, None)
        return self._admit(match).match_id

    @contextlib.contextmanager
    def replaying(self) -> Iterator[None]:
        """Lift `max_matches`: restored matches may be later ones than a replayed update met."""
        self._limited = False
        try:
            yield
        finally:
            self._limited = True

    def take_stats(self) -> Stats:
        return self._space.take_stats()

    def count_by_status(self) -> dict[Status, int]:
        """Held matches by the status of their last snapshot. Costs nothing per match."""
        return dict(zip(STATUSES, self._roster.by_status, strict=True))

    def warm_up(self) -> None:
        """Compile or load the solver now, so that no update waits for it."""
        self._compile()
        DixonColes(1, 1).price("1x2")  # alerts are explained with it

    def __len__(self) -> int:
        return len(self._matches)

    def __contains__(self, match_id: object) -> bool:
        return match_id in self._matches

    def _compile(self) -> Publisher:
        if self._publisher is None:
            blank = Match("")
            bound = bind(step, *self._arrays, blank.head, blank.books, blank.quotes, *[0] * 5)
            self._step = functools.partial(bound, *self._arrays)
            self._publisher = Publisher(self._space, self._board, blank)
        return self._publisher

    def _admit(self, match: Match) -> Match:
        self._compile()
        self._roster.add(match)
        return match

    def _follow(self, match: Match, update: Update, ts: int) -> tuple[int, int]:
        """Take the update's news of the match. Returns what to ask of `step`, and `kept_from`."""
        turning = (
            update.suspended
            or update.phase not in (None, match.phase)
            or update.score not in (None, match.score)
            or (ts > match.kickoff and not match.in_play)
        )
        if turning:
            self._publish_last_prices(match)
        lagging = match.is_lagging(update, ts, round(self.settings.live_ttl * 1000))
        described = match.describe(update, ts)
        changed, kept_from = match.follow(update, ts, lagging)
        asked = NEWS * (described or changed) | LAGGING * lagging | SCORED * bool(kept_from)
        return asked, kept_from

    def _retry(
        self, match: Match, result: int, ts: int, owner: int, count: int, asked: int, kept_from: int
    ) -> tuple[int, Refused | None]:
        """Do what compiled code cannot, and step again."""
        refusal, space = None, self._space
        while result in (NEEDS_ROOM, TOO_MANY_LINES, NEEDS_RESCUE):
            if result == NEEDS_ROOM:
                match.make_room(count)
            elif result == TOO_MANY_LINES:
                refusal = Refused(
                    "too_many_lines",
                    f"past the limit of {limits.LINES_PER_BOOKMAKER} lines a bookmaker, or "
                    f"{limits.QUOTES_PER_MATCH} quotes a match",
                )
                if not asked & NEWS:
                    break
                count, asked = 0, asked & ~REPLACE
            else:
                space.rescues += 1
                start = rescue(space.solver, space.rows, int(space.work[0]["rows"])) or (0, 0, 0)
                space.solver["home"], space.solver["away"], space.solver["rho"] = start
                asked |= RESCUED
            arrays = match.head, match.books, match.quotes
            result = self._step(*arrays, ts, owner, count, asked, kept_from)
        return result, refusal

    def _end(self, match: Match, update: Update, ts: int, refusal: Refused | None) -> Receipt:
        if update.phase != "ended" or not match.may_end(update, ts):
            repeated = update.phase == "ended" and ts == match.phase_ts
            return Receipt("duplicate" if repeated else "late", refusal)
        self._publish_last_prices(match)
        match.describe(update, ts)
        match.end(update, ts)
        self._roster.record(match, ts, ENDED)
        self._unpublished[match.match_id] = match
        self._alerts += clear_all(match, match.clock, "the match is over")
        return ACCEPTED if refusal is None else Receipt("accepted", refusal)

    def _forget(self, match: Match) -> None:
        if self._unpublished.pop(match.match_id, None) is not None:
            self._snapshots.append(self.snapshot(match.match_id))
        self._alerts += clear_all(match, match.clock + self._retention, "the match has gone quiet")
        self._roster.remove(match)

    def _publish_last_prices(self, match: Match) -> None:
        if match.status <= UNMODELLED and self._unpublished.pop(match.match_id, None) is not None:
            self._snapshots.append(self.snapshot(match.match_id))

    def _publish_all(self) -> None:
        if self._unpublished:
            self._snapshots += map(self._compile().snapshot, self._unpublished.values())
            self._unpublished.clear()


def _as_update(update: Update | Mapping[str, Any] | bytes | str) -> Update:
    if isinstance(update, bytes):
        return decode_update(update, LATEST_TIME)
    if isinstance(update, str):
        return decode_update(update.encode(errors="replace"), LATEST_TIME)
    fields: object = update
    if isinstance(update, Update):
        fields = msgspec.structs.asdict(update)  # built by hand, it has had no checks either
    elif type(update) is not dict and isinstance(update, Mapping):
        fields = dict(update)
    checked = convert_update(fields)
    check_time(checked, LATEST_TIME)
    return checked


def _has_other_news(update: Update) -> bool:
    news = update.phase, update.score, update.suspended, update.minute
    return any(field is not None for field in news)


def _refused(code: str, limit: str) -> Receipt:
    return Receipt("refused", Refused(code, f"past the limit of {limit}"))
