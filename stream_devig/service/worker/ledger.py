"""Which matches to checkpoint, and when.

The input topic is the write-ahead log, so a changed match need not be saved at once: whoever takes
over replays it from `replay_from`. Replay must then end in the committed state, which takes two
rules. A match whose alerts changed is saved in the same transaction, so replay owes no alert. And
an evicted match leaves a marker until replay can no longer reach its updates and revive it.
"""

from collections import deque
from collections.abc import Mapping
from itertools import islice, takewhile
from typing import Final

from stream_devig.engine.engine import Engine
from stream_devig.service.worker.changelog import Record, Saved, match_record, tombstone

MAX_AGE: Final = 60.0
"""Seconds that a change may stay unsaved. The input's retention must be well above this."""
# Records that a takeover may have to replay, the first shared among all partitions. A checkpoint
# costs about six updates, so these trade the time of a takeover against throughput.
MIN_WINDOW: Final = 150_000
WINDOW_PER_MATCH: Final = 15
# Matches that changed together fall due together. Spreading them out keeps latency even.
_MIN_QUOTA: Final = 32
_UPDATES_PER_CHECKPOINT: Final = 8
_CLOSING_QUOTA: Final = 2000


class Ledger:
    def __init__(self, saved: Mapping[str, Saved], offset: int, partitions: int) -> None:
        self.unsaved: dict[str, int] = {}
        """The offset of each match's oldest change since its checkpoint, oldest first."""
        self.urgent: set[str] = set()
        """Matches to save in the next transaction, or to mark if they are not held."""
        self.stored = {match_id for match_id, each in saved.items() if each.compressed}
        self._markers = {
            match_id: each.offset
            for match_id, each in sorted(saved.items(), key=lambda item: item[1].offset)
            if not each.compressed
        }
        self._min_window = MIN_WINDOW // partitions
        self._committed = offset
        self._commits: deque[tuple[float, int]] = deque()
        self._aged = 0

    def replay_from(self, offset: int) -> int:
        return next(iter(self.unsaved.values()), offset)

    def overdue(self, now: float) -> bool:
        """Whether a change has waited too long, as happens when the feed falls silent."""
        while self._commits and self._commits[0][0] <= now - MAX_AGE:
            _, self._aged = self._commits.popleft()
        return self.replay_from(self._aged) < self._aged

    def take(self, engine: Engine, offset: int, now: float, closing: bool) -> list[Record]:
        """The changelog records for a transaction that ends at input `offset`."""
        self._commits.append((now, offset))
        self.overdue(now)
        window = max(self._min_window, WINDOW_PER_MATCH * len(engine))
        horizon = offset if closing else max(offset - window, self._aged)
        quota = max(
            _CLOSING_QUOTA if closing else _MIN_QUOTA,
            (offset - self._committed) // _UPDATES_PER_CHECKPOINT,
        )
        self._committed = offset
        self.urgent.update(islice(_older(self.unsaved, horizon), quota))

        records = []
        for match_id in self.urgent:
            self.unsaved.pop(match_id, None)
            self._markers.pop(match_id, None)
            if match_id in engine:
                self.stored.add(match_id)
                records.append(match_record(match_id, offset, engine.checkpoint(match_id)))
            else:
                self.stored.discard(match_id)
                self._markers[match_id] = offset
                records.append(match_record(match_id, offset, None))
        self.urgent.clear()

        for match_id in list(_older(self._markers, self.replay_from(offset) + 1)):
            del self._markers[match_id]
            records.append(tombstone(match_id))
        return records


def _older(offsets: dict[str, int], limit: int) -> takewhile[str]:
    return takewhile(lambda match_id: offsets[match_id] < limit, offsets)
