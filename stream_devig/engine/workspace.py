"""The context of compiled code: the settings, the batch, its events, and scratch space."""

import mmap
from typing import Annotated, Final, cast

import numpy as np

from stream_devig import limits
from stream_devig.engine.reports import RESIDUAL_BUCKETS, Stats
from stream_devig.engine.state import (
    CLOCK,
    STATUSES,
    Book,
    Match,
    Model,
    Play,
    Quote,
    Source,
    is_in_play,
)
from stream_devig.engine.store import BLANK, Head
from stream_devig.jit import inline
from stream_devig.pricing.dynamics import Flow, new_flow
from stream_devig.pricing.family import LOSSES, WEIGHTINGS
from stream_devig.pricing.margins import method_code
from stream_devig.pricing.markets import CODES, MOST_LINES
from stream_devig.pricing.offers import MOST_OFFERS, Offer
from stream_devig.pricing.payoffs import Row
from stream_devig.pricing.solver import Solver
from stream_devig.pricing.targets import Reader
from stream_devig.records import Int8, Int16, Int32, Record, Table
from stream_devig.settings import Settings

BATCH: Final = 512
"""Tasks in a batch: enough to spread the cost of a call, and few enough to stay in the cache."""
BATCH_OFFERS: Final = 4 * BATCH
MOST_SOURCES: Final = limits.BOOKMAKERS_PER_MATCH + 1
EVENT_ROOM: Final = limits.QUOTES_PER_MATCH + MOST_OFFERS + 8 * BATCH
PRICE_ROOM: Final = 6 * MOST_LINES

APPLY, TICK, REVIEW, PUBLISH, PEEK = range(5)
"""What a task asks for. REVIEW sets a timer exactly. PEEK is a snapshot that is not published."""
(
    # What became of an update, if it was not simply accepted:
    LATE,
    DUPLICATE,
    TOO_MANY_BOOKMAKERS,
    TOO_MANY_LINES,  # value: whether the rest of it was accepted
    SET_ASIDE,  # value: a bit for each matter
    # What Python must note of the match:
    JOINED,
    NAMED,  # value: a bit for each name
    STRODE,
    CHANGED,  # for the first time since its last snapshot
    OVER,  # value: whether for good
    RESTARTED,
    # Output:
    OVERRULED,  # of the snapshot that follows. value: the source; ts: a bit for each matter
    SNAPSHOT,  # value: its sheet; ts: whether it counts as published
    RAISED,  # value: its finding
    CLEARED,  # value: the alert's number, times 8, plus the reason
) = range(15)


class Task(Record):
    """One update, less its text. `staging.py` packs these fields by position."""

    address: int
    ts: int
    source: int
    weight: float
    first: Int32
    """Its offers are from here to `end`."""
    end: Int32
    slot: Int32
    """Of its match's timer."""
    action: Int8
    replace: bool
    standing: bool
    has_news: bool
    """Without it, the fields below are left over from another task."""
    suspends: Int8
    """1 suspends, -1 resumes."""
    half: Int8
    minute: float
    """Or -1."""
    says: Annotated[Table[int], CLOCK]
    names: Annotated[Table[int], 3]


class Event(Record):
    kind: int
    task: int
    value: int
    ts: int


class Sheet(Record):
    """A snapshot's figures. `output/snapshots.py` unpacks these fields by position."""

    seq: int
    ts: int
    valid_until: int
    status: int
    stage: int
    score: int
    minute: int
    kickoff: int
    cards: int
    projected_until: int
    """Or 0 if the prices and the model are no projection."""
    first: int
    """Its prices are from here to `end`."""
    end: int
    home: float
    away: float
    rho: float
    rmse: float
    bookmakers: int
    markets: int
    outliers: int
    home_se: float
    away_se: float


class Finding(Record):
    """An alert's figures."""

    number: int
    seq: int
    kind: int
    source: int
    lines: int
    """How many markets it covers."""
    unsure: bool
    play: Play
    before: Play
    model: Model
    """What the match is expected to be priced at."""
    quote: Quote
    """For a move: the line, with its probabilities before as `target` and after as `odds`."""


class Workspace(Record):
    # The settings, with times in milliseconds:
    prematch_ttl: int
    live_ttl: int
    standing_ttl: int
    retention: int
    move_window: int
    prematch_grace: int
    live_grace: int
    residual_threshold: float
    off_market_threshold: float
    outlier_threshold: float
    move_threshold: float
    rho_prior: float
    paper: bool
    every_update: bool
    board_size: int
    flow: Flow
    blank: Head
    blank_task: Task
    blank_source: Source
    blank_book: Book
    blank_quote: Quote

    now: int
    """The time by the clock of whoever feeds the engine, if they have one."""
    feed_ts: int
    """The clock of the last match to make a stride."""

    # Running counts:
    fits: int
    failures: int
    residual_counts: Annotated[Table[int], len(RESIDUAL_BUCKETS) + 1]
    residual_sum: float
    by_status: Annotated[Table[int], len(STATUSES)]

    # How much of each output table is filled:
    event_count: int
    sheet_count: int
    price_count: int
    finding_count: int

    # About the task in hand:
    task: int
    start: Model
    """The last model, carried forward to now."""
    repriced: bool
    """It changed the odds of an open quote."""
    sided: bool
    """Some row tells the teams apart."""
    row_count: int
    weight: Annotated[Table[float], 2]
    """In the fit, on the result and on goals."""
    scale: float
    """The weight of one bookmaker at a 5% margin, on one family of lines."""
    solver: Solver
    reader: Reader
    book_weight: Annotated[Table[float], MOST_SOURCES, 2]
    has_totals: Annotated[Table[bool], MOST_SOURCES]
    unsettled: Annotated[Table[bool], MOST_SOURCES]
    """The book may have a quote that is far from the others."""
    side: Annotated[Table[Int8], MOST_SOURCES]
    quote_of: Annotated[Table[Int32], limits.LINES_PER_BOOKMAKER]
    hint: Annotated[Table[float], limits.LINES_PER_BOOKMAKER]
    due: Annotated[Table[bool], limits.LINES_PER_BOOKMAKER]
    slot: Annotated[Table[Int16], CODES]
    """1 + the row of each line, or 0."""
    expiry_of: Annotated[Table[int], MOST_LINES]
    row_of: Annotated[Table[Int32], limits.QUOTES_PER_MATCH]
    weight_of: Annotated[Table[float], limits.QUOTES_PER_MATCH]
    bound_of: Annotated[Table[float], limits.QUOTES_PER_MATCH]
    rows: Annotated[Table[Row], MOST_LINES]
    """The consensus: one row for each line that anyone quotes."""
    spare: Annotated[Table[Row], MOST_LINES]
    board: Annotated[Table[int], MOST_LINES]

    # The batch:
    tasks: Annotated[Table[Task], BATCH]
    offers: Annotated[Table[Offer], BATCH_OFFERS + MOST_OFFERS]
    events: Annotated[Table[Event], EVENT_ROOM]
    sheets: Annotated[Table[Sheet], 2 * BATCH]
    prices: Annotated[Table[float], PRICE_ROOM, 7]
    """A line's code, three probabilities and three odds."""
    findings: Annotated[Table[Finding], EVENT_ROOM]


def new_workspace(settings: Settings, board: list[int]) -> Table[Workspace]:
    # Most of it is room for the worst case, which a fresh mapping never has to touch.
    memory = mmap.mmap(-1, Workspace.layout.itemsize, access=mmap.ACCESS_COPY)
    table = cast(Table[Workspace], np.frombuffer(memory, Workspace.layout))
    work = table[0]
    for name, kind in Workspace.__annotations__.items():
        if kind in (int, float) and hasattr(settings, name):
            value = getattr(settings, name)
            setattr(work, name, round(value * 1000) if kind is int else value)
    work.flow = new_flow(settings.flow)[0]
    work.paper, work.blank = settings.preset == "paper", BLANK[0]
    work.reader.method = method_code(settings.method)
    work.reader.min_book, work.reader.max_book = settings.min_book, settings.max_book
    work.solver.weighting = WEIGHTINGS.index(settings.weighting)
    work.solver.loss = LOSSES.index(settings.loss)
    work.board_size = len(board)
    for index, code in enumerate(board):
        work.board[index] = code
    return table


def take_stats(work: Workspace, other_period_markets: int) -> Stats:
    solver = work.solver
    stats = Stats(
        fits=work.fits,
        solver_steps=solver.steps,
        solver_restarts=solver.restarts,
        solver_rescues=solver.rescues,
        solver_failures=work.failures,
        other_period_markets=other_period_markets,
        residual_counts=list(map(int, work.residual_counts)),
        residual_sum=float(work.residual_sum),
    )
    work.fits = work.failures = solver.steps = solver.restarts = solver.rescues = 0
    work.residual_sum = 0.0
    for bucket in range(len(work.residual_counts)):
        work.residual_counts[bucket] = 0
    return stats


@inline
def emit(work: Workspace, kind: int, value: int, ts: int) -> None:
    event = work.events[work.event_count]
    event.kind, event.task, event.value, event.ts = kind, work.task, value, ts
    work.event_count += 1


@inline
def life(work: Workspace, match: Match, book: Book) -> int:
    """How long a quote of this book stays valid."""
    live = work.standing_ttl if book.standing else work.live_ttl
    return live if is_in_play(match.play) else work.prematch_ttl


@inline
def grace(work: Workspace, match: Match) -> int:
    return work.live_grace if is_in_play(match.play) else work.prematch_grace
