"""Matches played through the engine, and what it holds of each afterwards, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, get_args

import numpy as np

from stream_devig.engine.engine import Engine
from stream_devig.engine.state import SUSPECT, THIN_PRICED, UNUSABLE, Book, Fit, Quote
from stream_devig.evaluation.matches import Played
from stream_devig.feeds.reader import Record
from stream_devig.messages import AlertKind
from stream_devig.pricing.bulk import Ints
from stream_devig.pricing.markets import FIRST_SCORE_CODE
from stream_devig.records import Array, Floats, as_array, as_bytes
from stream_devig.replay.summary import Summary
from stream_devig.settings import Settings

KINDS: Final[tuple[AlertKind, ...]] = get_args(AlertKind)
_MATCHES_HELD: Final = 2000


@dataclass
class Books:
    """A book is one bookmaker's quotes on one match. Unusable quotes and exact scores are out."""

    names: list[str]
    # For each match:
    scores: Ints
    models: Floats
    """The joint fit, or NaN."""
    suspect: Array
    # For each book:
    match: Ints
    bookmaker: Ints
    """An index into `names`."""
    own_models: Floats
    weight: Floats
    alerts: Array
    """Whether it raised each of `KINDS`."""
    # For each quote:
    book: Ints
    quotes: Array


def play(matches: Sequence[Played], settings: Settings, summary: Summary | None = None) -> Books:
    """Apply each match's updates. Refusals are counted in `summary`."""
    names: dict[str, int] = {}
    bookmaker: list[int] = []
    raised: list[tuple[int, int]] = []
    counts: list[int] = []
    fits, books, quotes = bytearray(), bytearray(), bytearray()
    for first in range(0, len(matches), _MATCHES_HELD):
        some = matches[first : first + _MATCHES_HELD]
        engine = Engine(settings, max_matches=_MATCHES_HELD)
        updates = [update for match in some for update in match.updates]
        for index, receipt in engine.apply_all(updates).items():
            if receipt.refusal is not None and summary is not None:
                record = Record(updates[index], b"", f"match {updates[index].match_id}")
                summary.count(record.rejected(receipt.refusal, receipt.outcome != "refused"))
        book_of: dict[tuple[str, str | None], int] = {}
        for match in some:
            if match.match_id not in engine:
                fits += bytes(Fit.layout.itemsize)
                counts.append(0)
                continue
            segment, sources = engine.view(match.match_id)
            held = as_array(segment.books)
            if None in sources:
                held = held[[name is not None for name in sources]]
            for name in filter(None, sources):
                book_of[match.match_id, name] = len(bookmaker)
                bookmaker.append(names.setdefault(name, len(names)))
            counts.append(len(held))
            fits += as_bytes(segment.fit)
            books += as_bytes(held)
            quotes += as_bytes(segment.quotes)
        for alert in engine.take_alerts():
            if alert.state == "raised" and (alert.match_id, alert.bookmaker) in book_of:
                raised.append((book_of[alert.match_id, alert.bookmaker], KINDS.index(alert.kind)))

    head, book = np.frombuffer(fits, Fit.layout), np.frombuffer(books, Book.layout)
    quote = np.frombuffer(quotes, Quote.layout)
    usable = (quote["flags"] & UNUSABLE == 0) & (quote["code"] < FIRST_SCORE_CODE)
    alerts = np.zeros((len(book), len(KINDS)), bool)
    alerts[tuple(np.array(raised, np.int64).reshape(-1, 2).T)] = True
    return Books(
        names=list(names),
        scores=np.array([match.score for match in matches], np.int64).reshape(-1, 2),
        models=_models(head, head["status"] <= THIN_PRICED),
        suspect=head["status"] == SUSPECT,
        match=np.repeat(np.arange(len(head)), counts),
        bookmaker=np.array(bookmaker, np.int64),
        own_models=_models(book, True),
        weight=book["sharpness"].copy(),
        alerts=alerts,
        book=np.repeat(np.arange(len(book)), book["end"] - book["first"])[usable],
        quotes=quote[usable],
    )


def _models(records: Array, valid: Array | bool) -> Floats:
    models = np.column_stack([records["model"][name] for name in ("home", "away", "rho")])
    models[~(valid & (models[:, 0] > 0))] = np.nan
    return models
