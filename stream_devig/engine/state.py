"""A match's state, as the records that compiled code works on.

A match has a `Source` for everyone who has sent news of it, and a segment for each thing that is
counted; so far that is full-time goals. A segment has a `Fit`, a `Book` for each source, and a
`Quote` for each book's line. Quotes are sorted by book and then by line.

Checkpoints store these fields by name, and the constants below by value. Times are epoch
milliseconds on the match's clock.
"""

from typing import Annotated, Final, NamedTuple

from stream_devig import policy
from stream_devig.jit import anywhere, inline, pasted
from stream_devig.messages import Status
from stream_devig.pricing.algebra import Vector
from stream_devig.pricing.offers import BAD_MARGIN, INCOMPLETE, NO_PRICE, SUSPENDED
from stream_devig.records import Float32, Int8, Int16, Int32, Record, Table, Triple

NEVER: Final = 2**62
NOBODY: Final = -1

STATUSES: Final[tuple[Status, ...]] = (
    "priced",
    "thin",
    "unmodelled",
    "suspect",
    "suspended",
    "ended",
)
PRICED, THIN_PRICED, UNMODELLED, SUSPECT, NO_QUOTES, FINISHED = range(len(STATUSES))

# The stages of play, which `play.py` describes.
PREMATCH, OVERDUE, UNSCORED, PRESUMED, SCORED, ENDED = range(6)
# What a source can be wrong about, in the order of `messages.Matter`.
PHASE, SCORE, CARDS, KICKOFF, MINUTE, CLOCK = range(6)
# What it can say of the phase. For every matter, 0 is saying nothing.
UNSAID, SAID_PREMATCH, SAID_LIVE, SAID_ENDED = range(4)
# What an alert is for, in the order of `messages.AlertKind`.
SOUND, RESIDUAL_FAULT, MARKET_FAULT, MARGIN_FAULT, STALE_FAULT, SHARP_MOVE = range(6)

# A quote's flags continue those of its offer. First, why it may not hold:
PAUSED: Final = 1 << 6  # its whole bookmaker is suspended
WITHDRAWN: Final = 1 << 7
EXPIRED: Final = 1 << 8
VOID: Final = 1 << 9  # priced before the kick-off, or the last goal or red card
DECIDED: Final = 1 << 10
HELD: Final = 1 << 11  # priced for another score than the known one
# Then, how it was judged:
RESENT: Final = 1 << 12  # still offered at its price from before the last turn
MISFIT: Final = 1 << 13  # at odds with its own book
OUTLIER: Final = 1 << 14  # at odds with the other books, and out of the fit
DISPUTED: Final = 1 << 15  # at odds with other books, and nothing says who is right
AGREED: Final = 1 << 16  # was close to the other books at some time since its last change

CLOSED: Final = SUSPENDED | PAUSED | WITHDRAWN | EXPIRED
SILENT: Final = CLOSED | VOID | DECIDED | HELD
"""Says nothing about the match as it stands."""
UNUSABLE: Final = SILENT | INCOMPLETE | BAD_MARGIN | NO_PRICE
AT_ODDS: Final = MISFIT | OUTLIER | DISPUTED
LEFT_OUT: Final = UNUSABLE | MISFIT | OUTLIER

UNJUDGED: Final = -1.0


class Model(Record):
    """Dixon-Coles parameters. There is no model while `home` is 0."""

    home: float
    away: float
    rho: float


class Case(Record):
    """Something that a rule has found, on its way through `lifecycle`."""

    since: int
    alert: Int32
    """The number of the open alert that covers it, or 0."""
    kind: Int8


class Quote(Record):
    """Two cache lines. Every update reads the first line of each quote, and seldom the second."""

    flags: Int32
    code: Int32
    ts: int
    share: Float32
    """Its weight in the consensus, before age and copies."""
    gap: Float32
    """Its distance from the other books, or UNJUDGED."""
    target: Triple
    case: Case

    odds: Triple
    fair: Annotated[Table[Float32], 3]
    """What it should have been. Kept only while it is at odds."""
    misfit: Float32
    """Its distance from its own book."""
    margin: Float32
    jump: Float32
    """The size of its last change."""
    lay_book: Float32
    """The sum of its inverse lay odds, which shows when they change."""
    carried: Int32
    """How long after `ts` its target stands, having been carried forward by the clock."""
    key: Int32
    basis: Int16
    in_whole_book: bool
    is_new: bool
    """Its line had no open quote before, and it has not been sent again."""


class Book(Record):
    first: Int32
    end: Int32
    flags: Int32
    """Of all its quotes together, as of the last fit."""
    feed: Int32
    """Equal for books that copy one another."""
    copies: Int16
    results: Int16
    """Usable lines on the goal difference."""
    goals: Int16
    """Other usable lines."""
    changed: bool
    """Its own markets need checking again."""
    standing: bool
    unsure: bool
    """A line is left out, but another might as well be the wrong one."""
    was_out: bool
    blamed: bool
    """It carries the alert for a dispute."""
    faulty: bool
    suspended: bool
    behind: bool
    """Its held quotes are for the play before the last turn."""
    held_score: Int16
    """The score that they are for."""
    held_lines: Int16
    held_since: int
    oldest_ts: int
    """None of its unexpired quotes is older."""
    standing_ts: int
    sharpness: float
    model: Model
    """Of its own lines alone."""
    seen_ts: int
    replaced_ts: int
    suspended_ts: int
    repriced_ts: int
    """When any of its odds last changed."""
    moved_ts: int
    """When one last changed noticeably."""


class Source(Record):
    """A bookmaker, or the updates that name none."""

    name: int
    """A hash, or 0 for no bookmaker."""
    weight: float
    """From the settings, or negative."""
    latest: int
    heard_at: int
    """The match's clock when it was last heard, which is ahead of `latest` if it lags."""
    pace: int
    """The longest of its recent silences, or 0 before its second update."""
    skew: int
    """How far its own times are ahead of the match's."""
    said: Annotated[Table[int], CLOCK]
    """Its last word on each matter."""
    overruled: Int8
    """A bit for each matter."""
    dead_on_arrival: Int8
    """Its run of updates that had expired when they came."""
    dissents: bool


class Play(Record):
    stage: Int16
    score: Int16
    """Encoded, or 0 if it is not known. While nobody has reported one, it is inferred."""
    cards: Int16


class Match(Record):
    clock: int
    heard_ts: int
    """The latest update's time. Only a timer takes the clock past it."""
    arrived: int
    """When the clock last moved, by the clock of whoever feeds the engine."""
    seq: int
    sources: Int32
    alerts_raised: Int32
    leader: Int16
    """The source that has set the clock."""
    skewed: Int16
    """How many sources have a skew."""
    reporter: Int16
    """The bookmaker on whose word alone the play last turned, or NOBODY."""
    suspended: bool
    runner_up_ts: int
    """How far the sources other than the leader have got."""
    kickoff: int
    play: Play
    before: Play
    """The play before its last turn."""
    turn_ts: int
    """Quotes from before this are void."""
    previous_turn_ts: int
    phase_ts: int
    score_ts: int
    told_ts: int
    """When the score, the minute or a card was last reported."""
    suspended_ts: int
    minute: Int16
    """As last reported, or -1."""
    half: Int16
    half_began: int
    """When this half's match clock would have read 0, or 0 with no reading."""
    names: Annotated[Table[int], 3]
    """Hashes of the teams and the competition."""


class Move(Record):
    """The recent fair prices that a sharp move is measured from."""

    anchors: Annotated[Table[Model], 3]
    """Two recent models, and the one that an open move started from."""
    anchor_ts: Annotated[Table[int], 2]
    last_ts: int
    """When the price last moved far, or 0 if no move is open."""
    case: Case


class Fit(Record):
    status: Int32
    quotes: Int32
    feeds: Int32
    fitted_books: Int32
    fitted_quotes: Int32
    outliers: Int32
    model: Model
    """The last one found. It outlives the quotes."""
    model_ts: int
    play: Play
    """What that model was fitted at."""
    left: float
    """The share of the match's goals that were then still to come."""
    total: float
    """With `supremacy`, the teams' form: the log total that they would have at a kick-off."""
    supremacy: float
    knows_total: bool
    form_from: int
    """Odds before this time may be for a goal or a card that is still to be reported."""
    doubts_score: bool
    """The odds are for another score than the known one."""
    unseen: float
    """The share of a match's goals that could have come unnoticed since the score was clear."""
    leaps: int
    """How often the 1X2 has leapt since then."""
    last_result: Triple
    """The 1X2 when the score was last looked for, or zeros."""
    inferred_ts: int
    rmse: float
    home_se: float
    away_se: float
    carried_ts: int
    move: Move


class Segment(NamedTuple):
    """One segment's records, with those of its match."""

    match: Match
    sources: Table[Source]
    fit: Fit
    books: Table[Book]
    quotes: Table[Quote]
    """With room to spare: `fit.quotes` are in use."""


@pasted
def quotes_of(segment: Segment, book: Book) -> Table[Quote]:
    return segment.quotes[book.first : book.end]


@anywhere
def get(model: Model) -> Vector:
    return model.home, model.away, model.rho


@anywhere
def put(model: Model, values: Vector) -> None:
    model.home, model.away, model.rho = values


@inline
def is_in_play(play: Play) -> bool:
    return PREMATCH < play.stage < ENDED


@anywhere
def is_unreported(stage: int) -> bool:
    """Whether the match is in play, and nobody has given its score."""
    return stage in (OVERDUE, UNSCORED)


@inline
def lacks_score(play: Play) -> bool:
    return is_in_play(play) and not play.score


@inline
def is_on_trial(match: Match) -> bool:
    """Whether several sources could yet show that the last turn of play was a mistake."""
    return match.reporter != NOBODY and match.sources > policy.SEVERAL


@inline
def count_dissenters(segment: Segment) -> int:
    dissenters = 0
    if segment.match.reporter != NOBODY:
        for source in segment.sources:
            dissenters += source.dissents
    return dissenters
