"""The engine: updates in, snapshots and alerts out.

Alerts and state are a pure function of the updates and the settings. Each match runs on its own
event time, and batching decides only which intermediate snapshots are taken.

Python stages a batch of updates, compiled code works through it and leaves events, and Python
turns those into messages.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Final

import msgspec

from stream_devig import policy
from stream_devig.decoding import check_time, convert_update, decode_update
from stream_devig.engine import checkpoints
from stream_devig.engine.batch import run_batch
from stream_devig.engine.events import Outbox
from stream_devig.engine.output.snapshots import board_codes
from stream_devig.engine.reports import ACCEPTED, TICKED, Output, Receipt, Stats, failed
from stream_devig.engine.roster import Roster
from stream_devig.engine.staging import Stage
from stream_devig.engine.state import FINISHED, NEVER, NO_QUOTES, STATUSES, Segment
from stream_devig.engine.store import Held
from stream_devig.engine.workspace import PEEK, PUBLISH, REVIEW, TICK, new_workspace, take_stats
from stream_devig.errors import InputError, Refused
from stream_devig.jit import bind
from stream_devig.messages import LATEST_TIME, Alert, Snapshot, Status, Update, to_millis
from stream_devig.pricing.model import DixonColes
from stream_devig.records import as_array
from stream_devig.settings import Settings, make_settings

_FIRST_SOURCES: Final = 4


class Engine:
    """Keeps every match's markets, and refits and judges a match on each of its updates.

    Use `process` for a batch, or `apply` or `apply_all` and the `take_` methods for finer control.
    An engine belongs to one thread at a time.
    """

    def __init__(self, settings: Settings | None = None, **changes: Any) -> None:
        """Keyword arguments override `settings`."""
        self.settings = make_settings(settings, **changes)
        self._works = new_workspace(self.settings, board_codes(self.settings.board))
        self._work = work = self._works[0]
        self._by_status = as_array(work.by_status)
        self._roster = Roster(work.retention)
        self._matches = self._roster.matches
        self._stage = Stage(work, self.settings)
        self._outbox = Outbox(work, self.settings, self._stage, self._roster)
        self._limited = True
        self._run_batch: Callable[..., tuple[int, int, int, int]] | None = None

    def process(
        self,
        updates: Iterable[Update | Mapping[str, Any] | bytes | str],
        every_update: bool = False,
    ) -> Output:
        """Apply a batch of updates, as objects, dicts or JSON; then evict and take the output."""
        if isinstance(updates, Update | Mapping | bytes | str):
            raise InputError("process takes a list of updates: write process([update])")
        receipts = self.apply_all(map(_as_update, updates), every_update)
        refusals = [(index, each.refusal) for index, each in receipts.items() if each.refusal]
        self.evict()
        return Output(self.take_snapshots(), self.take_alerts(), refusals)

    def apply(self, update: Update) -> Receipt:
        """Refit and judge the update's match. Bad input is a receipt, never an exception."""
        return self.apply_all((update,)).get(0, ACCEPTED)

    def apply_all(
        self, updates: Iterable[Update | Refused], every_update: bool = False
    ) -> dict[int, Receipt]:
        """What `apply` does for each, faster. Returns by index the receipts other than ACCEPTED.

        A `Refused` stands for a record that could not be read. `every_update` leaves a snapshot of
        each accepted update.
        """
        receipts = self._outbox.receipts = {}
        with self._batch(every_update):
            self._stage_all(updates, receipts)
        return dict(sorted(receipts.items())) if len(receipts) > 1 else receipts

    def pass_time(self, ts: int, every_update: bool = False) -> None:
        """Act on the quotes that have expired and the graces that have run out by `ts`."""
        self._ask(self._roster.due("due", ts), TICK, ts, every_update)

    def time_of(self, match_id: str) -> int:
        """How far a match's updates have brought its clock, or 0 for an unknown one."""
        held = self._matches.get(match_id)
        return held.block.head.match.heard_ts if held else 0

    def set_time(self, now: int) -> None:
        """Say when the updates that follow arrive, in epoch milliseconds. Only `ticks` uses it."""
        self._work.now = now

    def ticks(self, now: int) -> list[Update]:
        """The ticks for the matches that silence has changed by now, to be logged and applied."""
        self.set_time(now)
        self._ask(self._roster.due("wake", now), REVIEW)
        ticks = []
        for held in self._roster.due("wake", now):
            timer = self._roster.timers[held.slot]
            ts = timer.due + policy.TIMER_SLACK + now - timer.wake
            ticks.append(Update(held.match_id, ts, tick=True))
        return ticks

    def take_alerts(self) -> list[Alert]:
        """Alerts raised or cleared since the last call, in order."""
        alerts, self._outbox.alerts = self._outbox.alerts, []
        return alerts

    def take_snapshots(self) -> list[Snapshot]:
        """The latest snapshot of each match changed since the last call.

        A match's last prices before a goal, a suspension, a change of phase or its eviction
        come too, ahead of the later snapshots.
        """
        self._publish_all()
        snapshots, self._outbox.snapshots = self._outbox.snapshots, []
        return snapshots

    def discard_output(self) -> None:
        """Forget pending alerts, snapshots and stats, as after replaying what was published."""
        for held in self._outbox.unpublished.values():
            held.block.unpublished = False
        self._outbox.unpublished, self._outbox.snapshots, self._outbox.alerts = {}, [], []
        self.take_stats()

    def evict(self, every_update: bool = False, announce: bool = False) -> list[str]:
        """Forget matches silent for the retention, clear their alerts and return their ids.

        With `announce`, their time passes first, as if by `pass_time`.
        """
        evicted = {held.match_id: held for held in self._roster.silent()}
        capacity = self.settings.max_matches
        crowded = len(self._matches) - len(evicted) > capacity * policy.CROWDED
        if crowded and self._by_status[FINISHED] > capacity * policy.WORTH_A_SWEEP:
            ended = (
                held for held in self._matches.values() if held.block.head.fit.status == FINISHED
            )
            evicted |= {held.match_id: held for held in ended}
        if evicted:
            self._ask(evicted.values() if announce else (), TICK, NEVER - 1, every_update)
            self._ask(
                (h for h in evicted.values() if h.match_id in self._outbox.unpublished), PUBLISH
            )
        for held in evicted.values():
            ts = held.block.head.match.heard_ts + self._work.retention if held.alerts else 0
            self._outbox.clear_all(held, ts, "the match has gone quiet")
            self._remove(held)
        return list(evicted)

    @property
    def feed_time(self) -> tuple[int, int]:
        """What `evict` goes by. Store it with the input position, and set it before `restore`."""
        return self._roster.watermark, self._roster.elapsed

    @feed_time.setter
    def feed_time(self, time: tuple[int, int]) -> None:
        self._roster.watermark, self._roster.elapsed = time
        self._work.feed_ts = time[0]

    def snapshot(self, match_id: str) -> Snapshot:
        """The current snapshot of a match. Raises `KeyError` for an unknown one."""
        self._stage.ask(self._matches[match_id], PEEK)
        self._run()
        return self._outbox.snapshots.pop()

    def view(self, match_id: str) -> tuple[Segment, list[str | None]]:
        """A match's own records and its sources' names, to read before the next update.

        Their layout may change in any release.
        """
        held = self._matches[match_id]
        return held.view(), held.bookmakers

    def checkpoint(self, match_id: str) -> bytes:
        """A match's whole state, versioned."""
        return checkpoints.dump(self._matches[match_id])

    def restore(self, checkpoint: bytes) -> str:
        """Take up a checkpoint and return its match's id. Raises `CheckpointError`."""
        held = checkpoints.load(checkpoint, self._works)
        segment = held.view()
        weights = [self._stage.weight_of(name) for name in held.bookmakers]
        if weights != as_array(segment.sources)["weight"].tolist():
            as_array(segment.sources)["weight"], as_array(segment.books)["changed"] = weights, True
        if held.match_id in self._matches:
            self._remove(self._matches[held.match_id])
        self._roster.add(held)
        self._by_status[segment.fit.status] += 1
        return held.match_id

    @contextlib.contextmanager
    def replaying(self) -> Iterator[None]:
        """Lift `max_matches`: restored matches may be later ones than a replayed update met."""
        self._limited = False
        try:
            yield
        finally:
            self._limited = True

    def take_stats(self) -> Stats:
        offers = self._stage.offers
        skipped, offers.other_periods = offers.other_periods, 0
        return take_stats(self._work, skipped)

    def count_by_status(self) -> dict[Status, int]:
        """Held matches by the status of their last snapshot. Costs nothing per match."""
        return dict(zip(STATUSES, self._by_status.tolist(), strict=True))

    def warm_up(self) -> None:
        """Compile or load the solver now, so that no update waits for it."""
        self._compile()
        DixonColes(1, 1).price("1x2")  # alerts are explained with it

    def __len__(self) -> int:
        return len(self._matches)

    def __contains__(self, match_id: object) -> bool:
        return match_id in self._matches

    def _compile(self) -> Callable[..., tuple[int, int, int, int]]:
        self._run_batch = self._run_batch or bind(run_batch, self._works, self._roster.timers, 0, 0)
        return self._run_batch

    def _stage_all(self, updates: Iterable[Update | Refused], receipts: dict[int, Receipt]) -> None:
        stage, matches, capacity = self._stage, self._matches, self.settings.max_matches
        for index, update in enumerate(updates):
            if isinstance(update, Refused):
                receipts[index] = Receipt("refused", update)
                continue
            held = matches.get(update.match_id)
            if update.tick:
                receipts[index] = TICKED
                if held is not None and stage.ask(held, TICK, to_millis(update.ts)):
                    self._run()
                continue
            if held is None and len(matches) >= capacity:
                self._run()  # the staged updates may end some
            try:
                end, refusal = stage.read_markets(update) if update.markets else (0, None)
                if refusal is not None:
                    if not (end or _has_other_news(update)):
                        raise refusal
                    receipts[index] = Receipt("accepted", refusal)
                is_full = stage.add(held or self._admit(update), update, index, end)
            except Exception as error:
                receipts[index] = failed(error)
                continue
            if is_full:
                self._run()

    def _run(self) -> None:
        """Work through the staged tasks."""
        run, items, done = self._run_batch or self._compile(), self._stage.items, 0
        try:
            while done < len(items):
                done, events, sources, quotes = run(
                    self._works, self._roster.timers, done, len(items)
                )
                if events:
                    self._outbox.take(events)
                if sources:
                    held = items[done][0]
                    old = held.address
                    held.grow(sources, quotes)
                    self._stage.readdress(old, held.address)
        finally:
            self._outbox.tidy()
            self._stage.clear()

    def _admit(self, update: Update) -> Held:
        capacity = self.settings.max_matches
        if self._limited and len(self._matches) - self._by_status[FINISHED] >= capacity:
            raise Refused("too_many_matches", f"past the limit of {capacity} live matches")
        held = Held(update.match_id, self._roster.elapsed)
        self._roster.add(held)
        held.house(_FIRST_SOURCES, 3 * min(len(update.markets), 16) + 4)
        self._by_status[NO_QUOTES] += 1
        return held

    def _remove(self, held: Held) -> None:
        self._roster.remove(held)
        self._outbox.unpublished.pop(held.match_id, None)
        self._by_status[held.block.head.fit.status] -= 1

    def _publish_all(self) -> None:
        if self._outbox.unpublished:
            self._ask(list(self._outbox.unpublished.values()), PUBLISH)

    def _ask(self, matches: Iterable[Held], action: int, ts: int = 0, every: bool = False) -> None:
        with self._batch(every):
            for held in matches:
                if self._stage.ask(held, action, ts):
                    self._run()

    @contextlib.contextmanager
    def _batch(self, every_update: bool) -> Iterator[None]:
        """Whatever is staged in the block has run by its end."""
        if every_update:
            self._publish_all()
            self._work.every_update = True
        try:
            yield
        finally:
            self._run()
            if every_update:
                self._work.every_update = False


def _as_update(update: Update | Mapping[str, Any] | bytes | str) -> Update | Refused:
    try:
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
    except Refused as refused:
        return refused
    return checked


def _has_other_news(update: Update) -> bool:
    news = update.phase, update.score, update.suspended, update.minute, update.red_cards
    return any(field is not None for field in news)
