"""The matches that an engine holds, and when each may be forgotten.

Eviction goes by the feed's time: how far the matches' clocks have run on, with each leap capped.
A date more than the retention away, in either direction, is followed as a second timeline, and the
first is remembered. So one wrong date neither evicts other matches nor stops their eviction.
"""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Literal, cast

import numpy as np

from stream_devig import policy
from stream_devig.engine.state import NEVER
from stream_devig.engine.store import Held
from stream_devig.engine.timers import Timer
from stream_devig.records import Table, as_array


class Roster:
    def __init__(self, retention: int) -> None:
        self._retention = retention
        self.matches: OrderedDict[str, Held] = OrderedDict()  # the longest silent first
        self.watermark = self.elapsed = 0
        self._other = self._left_at = 0
        self.timers = Timer.table(0)
        self._by_slot: list[Held | None] = []
        self._free: list[int] = []

    def add(self, held: Held) -> None:
        """Its timer starts as due, so that the first look at it sets it."""
        if not self._free:
            size = len(self._by_slot)
            more = as_array(Timer.table(max(size, 64)))
            more["due"] = more["wake"] = NEVER
            self.timers = cast(
                Table[Timer], np.append(as_array(self.timers), more).view(Timer.layout)
            )
            self._by_slot += [None] * len(more)
            self._free += reversed(range(size, len(self._by_slot)))
        held.slot = self._free.pop()
        self.matches[held.match_id] = self._by_slot[held.slot] = held
        as_array(self.timers)[held.slot] = 0, 0

    def remove(self, held: Held) -> None:
        del self.matches[held.match_id]
        self._by_slot[held.slot] = None
        as_array(self.timers)[held.slot] = NEVER, NEVER
        self._free.append(held.slot)

    def due(self, column: Literal["due", "wake"], time: int) -> list[Held]:
        """The matches whose timers may have gone off by then, soonest first."""
        times = as_array(self.timers)[column]
        slots = np.flatnonzero(times <= time)
        slots = slots[np.argsort(times[slots], kind="stable")]
        return [held for slot in slots.tolist() if (held := self._by_slot[slot])]

    def record(self, held: Held, clock: int) -> None:
        """A match's clock has made a stride."""
        retention = self._retention
        if abs(clock - self.watermark) > retention:
            known = abs(clock - self._other) <= retention
            arrival = self._other if known else clock - retention * (clock > self.watermark)
            self._other, self.watermark, self._left_at = self.watermark, arrival, self.elapsed
        if clock > self.watermark:
            self.elapsed += min(clock - self.watermark, retention // policy.LEAPS_A_RETENTION)
            self.watermark = clock
        held.clock, held.touched = clock, self.elapsed
        self.matches.move_to_end(held.match_id)

    def silent(self) -> Iterator[Held]:
        """The matches that have been silent for the retention."""
        # The extra leap lets a late update find its match, so that eviction does not show.
        patience = self._retention + self._retention // policy.LEAPS_A_RETENTION
        timelines = [self.watermark]
        if self.elapsed - self._left_at <= patience:
            timelines.append(self._other)
        for held in self.matches.values():
            recent = any(abs(time - held.clock) <= patience for time in timelines)
            if recent or self.elapsed - held.touched <= patience:
                break
            yield held
