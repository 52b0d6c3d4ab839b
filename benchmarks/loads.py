"""Loads for the speed benchmarks, as JSON lines: every book once, then the updates to time."""

import gzip
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from stream_devig.messages import Market, Update
from stream_devig.pricing.markets import SELECTIONS
from stream_devig.pricing.model import DixonColes, PriceList

START_MS = 1_750_000_000_000
STANDARD_LINES = [
    ("1x2", None),
    ("double_chance", None),
    ("draw_no_bet", None),
    ("btts", None),
    *(("total", line) for line in (1.5, 2.25, 2.5, 3.0, 3.5)),
    *(("handicap", line) for line in (-0.75, -0.5, 0.25)),
    ("home_total", 1.5),
    ("away_total", 0.5),
]
HOT_LINES = [
    *STANDARD_LINES[:4],
    *(("total", quarters / 4) for quarters in range(3, 21)),
    *(("handicap", quarters / 4) for quarters in range(-9, 9)),
    *((f"{side}_total", quarters / 4) for side in ("home", "away") for quarters in range(2, 10)),
    *(("european_handicap", line) for line in (-2.0, -1.0, 1.0, 2.0)),
]

_encode = msgspec.json.Encoder().encode


@dataclass
class Load:
    """Each record is (match_id, JSON)."""

    opening: list[tuple[str, bytes]]
    ticks: list[tuple[str, bytes]]


def standard(
    updates: int,
    *,
    matches: int = 2000,
    bookmakers: int = 10,
    lines: list[tuple[str, float | None]] = STANDARD_LINES,
    whole_books: bool = False,
    in_play: bool = False,
    seed: int = 1,
) -> Load:
    """Drifting matches, with each tick a new price from a random bookmaker on a random line.

    In play the ticks span 40 seconds, so that no quote expires and thins the work.
    """
    rng = np.random.default_rng(seed)
    prices = PriceList(lines)
    rates = np.log(rng.uniform((0.9, 0.7), (2.2, 1.6), (matches, 2)))
    opinions = rng.normal(0, 0.02, (matches, bookmakers, 2))
    margins = np.linspace(0.025, 0.08, bookmakers)
    drift = 0.04 / np.sqrt(max(updates / matches, 1))

    def update(ts: int, match: int, book: int, chosen: range) -> tuple[str, bytes]:
        home, away = np.exp(rates[match] + opinions[match, book] + rng.normal(0, 0.008, 2))
        table = prices.probabilities(DixonColes(home, away, -0.07))
        markets = []
        for index in chosen:
            name, line = lines[index]
            names = SELECTIONS[name]
            implied = table[index, : len(names)] + margins[book] / len(names)
            odds = np.maximum(np.round(1 / implied, 2), 1.01).tolist()
            markets.append(Market(name, dict(zip(names, odds, strict=True)), line))
        return f"match-{match}", _encode(Update(f"match-{match}", ts, f"book-{book}", markets))

    everything = range(len(lines))
    opening = []
    for match in range(matches):
        if in_play:
            kickoff = Update(f"match-{match}", START_MS - 1, phase="live", score=(0, 0))
            opening.append((kickoff.match_id, _encode(kickoff)))
        opening += [update(START_MS, match, book, everything) for book in range(bookmakers)]
    span = 40_000 if in_play else 10 * updates
    ticks = []
    draws = rng.integers(0, (matches, bookmakers, len(lines)), (updates, 3)).tolist()
    for tick, (match, book, line) in enumerate(draws):
        rates[match] += rng.normal(0, drift, 2)
        chosen = everything if whole_books else range(line, line + 1)
        ticks.append(update(START_MS + 1 + tick * span // updates, match, book, chosen))
    return Load(opening, ticks)


def real_books(updates: int, *, matches: int = 2000, seed: int = 1) -> Load:
    """Real closing books, faults and all; each tick nudges one of their markets."""
    books: list[Update] = []
    seen: set[str] = set()
    for book in recorded("closing-many-books"):
        seen.add(book.match_id)
        if len(seen) > matches:
            break
        if book.markets:
            books.append(Update(book.match_id, START_MS, book.bookmaker, book.markets))
    rng = np.random.default_rng(seed)
    ticks = []
    for tick in range(updates):
        book = books[rng.integers(len(books))]
        market = book.markets[rng.integers(len(book.markets))]
        odds = {
            name: max(round(1 + (price - 1) * rng.lognormal(0, 0.01), 3), 1.01)
            for name, price in market.odds.items()
        }
        moved = [msgspec.structs.replace(market, odds=odds)]
        update = Update(book.match_id, START_MS + 1 + 10 * tick, book.bookmaker, moved)
        ticks.append((book.match_id, _encode(update)))
    return Load([(book.match_id, _encode(book)) for book in books], ticks)


def recording(name: str, updates: int) -> Load:
    """A real recording as it is, played under new ids until it is this long."""
    once, lines = list(recorded(name)), []
    for copy in range(-(-updates // len(once))):
        renamed = (msgspec.structs.replace(u, match_id=f"{u.match_id}-{copy}") for u in once)
        lines += [(update.match_id, _encode(update)) for update in renamed]
    return Load(lines[:1], lines[1:])


def recorded(name: str) -> Iterator[Update]:
    """The updates of one of the real recordings."""
    if "STREAM_DEVIG_DATA" not in os.environ:
        raise SystemExit("set STREAM_DEVIG_DATA to the folder of real odds")
    path = Path(os.environ["STREAM_DEVIG_DATA"], "recordings", f"{name}.jsonl.gz")
    with gzip.open(path) as lines:
        yield from map(msgspec.json.Decoder(Update).decode, lines)
