"""Matches played through the engine, and what it holds of each afterwards, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, get_args

import numpy as np

from stream_devig.engine.engine import Engine
from stream_devig.engine.state import BOOK, HEAD, QUOTE, SUSPECT, THIN_PRICED, UNUSABLE
from stream_devig.evaluation.matches import Played
from stream_devig.feeds.reader import Record
from stream_devig.jit import Floats, Records
from stream_devig.messages import AlertKind
from stream_devig.pricing.bulk import Ints
from stream_devig.pricing.markets import (
    FIRST_SCORE_CODE,
)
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
    suspect: Records
    # For each book:
    match: Ints
    bookmaker: Ints
    """An index into `names`."""
    own_models: Floats
    weight: Floats
    alerts: Records
    """Whether it raised each of `KINDS`."""
    # For each quote:
    book: Ints
    quotes: Records


def play(matches: Sequence[Played], settings: Settings, summary: Summary | None = None) -> Books:
    """Apply each match's updates. Refusals are counted in `summary`."""
    names: dict[str, int] = {}
    bookmaker: list[int] = []
    raised: list[tuple[int, int]] = []
    heads, books, quotes = bytearray(), bytearray(), bytearray()
    blank = np.zeros(1, HEAD).tobytes()
    for index, match in enumerate(matches):
        if index % _MATCHES_HELD == 0:
            engine = Engine(settings, max_matches=_MATCHES_HELD)
        for update in match.updates:
            receipt = engine.apply(update)
            if receipt.refusal is not None and summary is not None:
                record = Record(update, b"", f"match {match.match_id}")
                summary.count(record.rejected(receipt.refusal, receipt.outcome != "refused"))
        if match.match_id not in engine:
            heads += blank
            continue
        held = engine.held(match.match_id)
        for alert in engine.take_alerts():
            if alert.state == "raised" and alert.bookmaker in held.bookmakers:
                owner = len(bookmaker) + held.bookmakers[alert.bookmaker]
                raised.append((owner, KINDS.index(alert.kind)))
        bookmaker += (names.setdefault(name, len(names)) for name in held.bookmakers)
        heads += held.head.tobytes()
        books += held.books[: len(held.bookmakers)].tobytes()
        quotes += held.quotes[: held.head["quotes"].item()].tobytes()

    head, book = np.frombuffer(heads, HEAD), np.frombuffer(books, BOOK)
    quote = np.frombuffer(quotes, QUOTE)
    usable = (quote["flags"] & UNUSABLE == 0) & (quote["code"] < FIRST_SCORE_CODE)
    alerts = np.zeros((len(book), len(KINDS)), bool)
    alerts[tuple(np.array(raised, np.int64).reshape(-1, 2).T)] = True
    return Books(
        names=list(names),
        scores=np.array([match.score for match in matches], np.int64).reshape(-1, 2),
        models=_models(head, head["status"] <= THIN_PRICED),
        suspect=head["status"] == SUSPECT,
        match=np.repeat(np.arange(len(head)), head["books"]),
        bookmaker=np.array(bookmaker, np.int64),
        own_models=_models(book, True),
        weight=book["sharpness"].copy(),
        alerts=alerts,
        book=np.repeat(np.arange(len(book)), book["end"] - book["first"])[usable],
        quotes=quote[usable],
    )


def _models(records: Records, valid: Records | bool) -> Floats:
    models = np.column_stack([records["home"], records["away"], records["rho"]])
    models[~(valid & (records["home"] > 0))] = np.nan
    return models
