"""The upgrade from format 1, which release 0.1.0 wrote. Its names and numbers are frozen here."""

import math
from typing import Any, Final

import msgspec
import numpy as np
from msgspec import Struct

from stream_devig.engine import state
from stream_devig.engine.checkpoints.tables import Stored, columns
from stream_devig.engine.flow import recall_form
from stream_devig.engine.staging import hashes
from stream_devig.engine.state import Book, Quote, Source
from stream_devig.engine.store import BLANK, Head, Held
from stream_devig.engine.workspace import Workspace
from stream_devig.messages import Alert, Phase
from stream_devig.pricing.markets import encode_score
from stream_devig.pricing.offers import EXCHANGE, NO_PRICE
from stream_devig.records import Array, Table, as_array

_Score = tuple[int, int]
_MOVE_ALERT: Final = 0
_KEPT_FLAGS: Final = (1 << 10) - 1  # from SUSPENDED to VOID
_WHOLE, _NEW = 1 << 17, 1 << 21
_DISPUTED, _CONTESTED = 1 << 18, 1 << 19
_MOVED_FLAGS: Final = {
    1 << 10: state.RESENT,
    1 << 11: state.DECIDED,
    1 << 12: state.HELD,
    1 << 13: NO_PRICE,
    1 << 14: state.MISFIT,
    1 << 15: state.OUTLIER,
    1 << 16: state.AGREED,
    _DISPUTED: state.DISPUTED,
    _CONTESTED: state.OUTLIER | state.DISPUTED,
}
_FAULTS: Final = np.array(
    [state.SOUND, state.MARGIN_FAULT, state.RESIDUAL_FAULT, state.MARKET_FAULT, state.STALE_FAULT]
)
_SAME_IN_QUOTES: Final = "code ts share gap target odds fair misfit margin jump key basis"
_SAME_IN_BOOKS: Final = (
    "first end feed results goals standing unsure was_out faulty suspended behind oldest_ts "
    "standing_ts sharpness seen_ts replaced_ts suspended_ts moved_ts changed"
)
_SAME_IN_FIT: Final = (
    "quotes feeds fitted_books fitted_quotes outliers model_ts rmse home_se away_se"
)


class _Leap(Struct):
    source: str | None
    reached: int
    dissent: int


class _Facts(Struct):
    match_id: str
    clock: int
    seq: int
    status: int
    touched: int
    bookmakers: dict[str, int]
    alerts: dict[int, Alert]
    alerts_raised: int
    phase: Phase
    phase_ts: int
    said_live: bool
    in_play: bool
    score: _Score | None
    score_ts: int
    reported: dict[str, _Score]
    suspended: bool
    suspended_ts: int
    minute: int | None
    home: str | None
    away: str | None
    competition: str | None
    kickoff: int
    leap: _Leap | None = None


class _Checkpoint(Struct):
    facts: _Facts
    tables: tuple[Stored, Stored, Stored] | None = None


_decode: Final = msgspec.msgpack.Decoder(_Checkpoint).decode


def upgrade(data: bytes, works: Table[Workspace]) -> tuple[Held, tuple[bytes, ...]]:
    """The match, and the bytes of its head, sources, books and quotes."""
    saved = _decode(data)
    facts, heads = saved.facts, as_array(BLANK).copy()
    head: Head = heads[0]
    names: list[str | None] = [*facts.bookmakers]
    held = Held(facts.match_id, facts.touched, 0, names, facts.home, facts.away, facts.competition)
    held.alerts = facts.alerts
    _take_facts(head, facts)
    if saved.tables is None:
        return held, (heads.tobytes(), b"", b"", b"")
    old_head, old_books, old_quotes = map(columns, saved.tables)
    _take_fit(heads, old_head[0], works)
    if _MOVE_ALERT in held.alerts:
        head.match.alerts_raised += 1
        head.fit.move.case.alert = head.match.alerts_raised
        head.fit.move.case.kind = state.SHARP_MOVE
        renumber = {_MOVE_ALERT: head.match.alerts_raised}
        held.alerts = {renumber.get(n, n): alert for n, alert in held.alerts.items()}
    sources = _sources(head, facts, old_books)
    tables = heads, sources, _books(head, old_books, old_quotes), _quotes(old_quotes)
    return held, tuple(table.tobytes() for table in tables)


def _take_facts(head: Head, facts: _Facts) -> None:
    match = head.match
    for name in ("clock", "seq", "alerts_raised", "phase_ts", "score_ts", "kickoff"):
        setattr(match, name, getattr(facts, name))
    match.suspended, match.suspended_ts = facts.suspended, facts.suspended_ts
    match.heard_ts, match.told_ts = facts.clock, facts.score_ts
    match.runner_up_ts, match.sources = facts.clock, len(facts.bookmakers)
    for index, text in enumerate((facts.home, facts.away, facts.competition)):
        match.names[index] = hashes[text]
    if facts.phase == "ended":
        match.play.stage = state.ENDED
    elif facts.score is not None:
        presumed = facts.score == (0, 0) and not facts.said_live
        match.play.stage = state.PRESUMED if presumed else state.SCORED
    elif facts.in_play:
        match.play.stage = state.UNSCORED if facts.phase == "live" else state.OVERDUE
    match.play.score = encode_score(facts.score) if facts.score else 0
    if facts.minute is not None:
        # The minute's own time was not kept, so it is taken to be current.
        match.minute, match.half = facts.minute, 1 + (facts.minute > 45)
        match.half_began = facts.clock - 60_000 * facts.minute
    head.fit.status = facts.status


def _take_fit(heads: Table[Head], old: Any, works: Table[Workspace]) -> None:
    match, fit = heads[0].match, heads[0].fit
    for name in _SAME_IN_FIT.split():
        setattr(fit, name, old[name])
    match.turn_ts = match.previous_turn_ts = old["era_ts"]
    score = match.play.score
    if old["after_goal"]:
        match.before.stage = state.SCORED
        match.before.score = encode_score(tuple(np.maximum(old["goals_before"], 0)))
    elif old["goals_before"][0] < 0:
        match.before.stage = state.UNSCORED
    state.put(fit.model, (old["home"], old["away"], old["rho"]))
    for anchor, values in zip(fit.move.anchors, old["anchors"], strict=True):
        state.put(anchor, tuple(values))
    fit.move.anchor_ts[0], fit.move.anchor_ts[1] = old["anchor_ts"]
    fit.move.last_ts = fit.move.case.since = old["move_ts"]
    # On going live, format 1 scaled the pre-match rates by the clock and set `model_ts` to 0.
    fit.play = match.play if fit.model_ts >= match.turn_ts or not score else match.before
    if fit.model.home and math.isfinite(fit.model.home + fit.model.away):
        recall_form(works, heads)


def _sources(head: Head, facts: _Facts, old_books: Array) -> Array:
    sources = Source.table(len(facts.bookmakers))
    for source, name, book in zip(sources, facts.bookmakers, old_books, strict=True):
        source.name, source.weight = hashes[name], book["override"]
        source.latest = source.heard_at = book["seen_ts"]
        if name in facts.reported:
            source.said[state.SCORE] = encode_score(facts.reported[name])
    if facts.leap and facts.leap.source in facts.bookmakers and facts.leap.reached < facts.clock:
        head.match.leader = facts.bookmakers[facts.leap.source]
        head.match.runner_up_ts = facts.leap.reached
    return as_array(sources)


def _books(head: Head, old: Array, old_quotes: Array) -> Array:
    books = as_array(Book.table(len(old)))
    for name in _SAME_IN_BOOKS.split():
        books[name] = old[name]
    for name in ("home", "away", "rho"):
        books["model"][name] = old[name]
    books["held_since"], books["held_lines"] = old["ahead_ts"], np.minimum(old["ahead_lines"], 3)
    books["flags"] = _flags(old["flags"])
    for book in books:
        book.blamed = (old_quotes["flags"][book.first : book.end] & _DISPUTED).any()
        # A book that had never quoted had no feed, and whoever copied it got no share.
        if not book.feed:
            head.fit.feeds += 1
            book.feed = head.fit.feeds
    books["copies"] = (books["feed"][:, None] == books["feed"]).sum(axis=1)
    return books


def _quotes(old: Array) -> Array:
    quotes = as_array(Quote.table(len(old)))
    for name in _SAME_IN_QUOTES.split():
        quotes[name] = old[name]
    quotes["flags"] = _flags(old["flags"])
    quotes["in_whole_book"], quotes["is_new"] = old["flags"] & _WHOLE, old["flags"] & _NEW
    quotes["lay_book"] = np.where(old["flags"] & EXCHANGE, 1.0, 0.0)  # lay odds were not kept
    case = quotes["case"]
    case["since"], case["alert"], case["kind"] = old["since"], old["alert"], _FAULTS[old["fault"]]
    return quotes


def _flags(old: Array) -> Array:
    flags: Array = old & _KEPT_FLAGS
    for was, now in _MOVED_FLAGS.items():
        flags |= np.where(old & was, now, 0).astype(flags.dtype)
    return flags
