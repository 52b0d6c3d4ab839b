"""Updates written into a batch's tasks, with their text reduced to numbers."""

import hashlib
import struct
from operator import attrgetter
from typing import Final

import numpy as np

from stream_devig.engine.state import SAID_ENDED, SAID_LIVE, SAID_PREMATCH, UNSAID
from stream_devig.engine.store import Held
from stream_devig.engine.workspace import APPLY, BATCH, BATCH_OFFERS, Task, Workspace
from stream_devig.errors import Refused
from stream_devig.messages import Update, to_millis
from stream_devig.pricing.markets import encode_score
from stream_devig.pricing.offers import Offers
from stream_devig.records import as_array
from stream_devig.settings import Settings

FROM_MARGIN: Final = -1.0
"""The weight of a bookmaker that the settings do not name."""

_SIZE: Final = Task.layout.itemsize
_HEADER: Final = struct.Struct("=3qd3ib3?")
_write_header: Final = _HEADER.pack_into
_write_news: Final = struct.Struct("=2b6xd8q").pack_into
_NEWS: Final = _HEADER.size
_PHASES: Final = {None: UNSAID, "prematch": SAID_PREMATCH, "live": SAID_LIVE, "ended": SAID_ENDED}
_SUSPENDS: Final = {None: 0, True: 1, False: -1}
_news_of: Final = attrgetter(
    "phase", "score", "suspended", "minute", "kickoff", "red_cards", "home", "away", "competition"
)
_NO_NEWS: Final = _news_of(Update("", 0))
_NAMES_CACHED: Final = 50_000


class _Hashes(dict[str | None, int]):
    """Text as a number that is the same in every process, and 0 only for None."""

    def __missing__(self, text: str | None) -> int:
        if text is None:
            return 0
        if len(self) >= _NAMES_CACHED:
            self.clear()
        digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
        self[text] = number = int.from_bytes(digest, signed=True) | 1
        return number


hashes: Final = _Hashes({None: 0})


class Stage:
    """The batch being filled: each task's match, and each update's index and self."""

    __slots__ = ("_buffer", "_end", "_table", "_weights", "items", "offers")

    def __init__(self, work: Workspace, settings: Settings) -> None:
        self._table = as_array(work.tasks)
        self._buffer = self._table.view(np.uint8).data
        self._weights = {name.casefold(): w for name, w in settings.bookmaker_weights.items()}
        self._end = 0
        self.offers = Offers(work.offers)
        self.items: list[tuple[Held, Update | None, int]] = []

    def weight_of(self, bookmaker: str | None) -> float:
        return self._weights.get((bookmaker or "").casefold(), FROM_MARGIN)

    def read_markets(self, update: Update) -> tuple[int, Refused | None]:
        """The end of the update's offers, or 0 if it has none; and why any were left out."""
        if update.bookmaker is None:
            return 0, Refused("missing_bookmaker", "markets need a bookmaker")
        end = self.offers.load(update.markets, self._end)
        return end if end > self._end else 0, self.offers.refusal

    def add(self, held: Held, update: Update, index: int, end: int) -> bool:
        """Add an update whose markets have just been read. True if the batch is now full."""
        items, first, ts = self.items, self._end, update.ts
        at, self._end = len(items) * _SIZE, end or first
        has_news = _news_of(update) != _NO_NEWS
        _write_header(
            self._buffer,
            at,
            held.address,
            ts if type(ts) is int else to_millis(ts),
            hashes[update.bookmaker],
            self.weight_of(update.bookmaker) if self._weights else FROM_MARGIN,
            first,
            self._end,
            held.slot,
            APPLY,
            update.replace,
            update.standing,
            has_news,
        )
        if has_news:
            _write_news(
                self._buffer,
                at + _NEWS,
                _SUSPENDS[update.suspended],
                update.half or 0,
                -1.0 if update.minute is None else update.minute,
                _PHASES[update.phase],
                0 if update.score is None else encode_score(update.score),
                0 if update.red_cards is None else encode_score(update.red_cards),
                0 if update.kickoff is None else to_millis(update.kickoff),
                0,
                hashes[update.home],
                hashes[update.away],
                hashes[update.competition],
            )
        items.append((held, update, index))
        return len(items) == BATCH or end > BATCH_OFFERS

    def ask(self, held: Held, action: int, ts: int = 0) -> bool:
        """Add a task that is no update. True if the batch is now full."""
        at = len(self.items) * _SIZE
        _write_header(
            self._buffer, at, held.address, ts, 0, 0, 0, 0, held.slot, action, False, False, False
        )
        self.items.append((held, None, -1))
        return len(self.items) == BATCH

    def readdress(self, old: int, new: int) -> None:
        """A match has moved to another block."""
        addresses = self._table["address"][: len(self.items)]
        addresses[addresses == old] = new

    def clear(self) -> None:
        self.items.clear()
        self._end = 0
