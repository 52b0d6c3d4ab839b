"""Taking in an update: finding its source, checking the limits, and storing its odds."""

from typing import Final

from stream_devig import limits
from stream_devig.engine.books import (
    count_new_lines,
    direct,
    forget_old,
    horizon,
    offers_of,
    store,
    survey,
)
from stream_devig.engine.goals import repeats_void_odds, shows_other_score, shows_turn
from stream_devig.engine.long_shots import cap_long_shots
from stream_devig.engine.play import (
    IS_NEUTRAL,
    believe_after_all,
    stance_of,
    try_turn,
)
from stream_devig.engine.state import (
    ENDED,
    HELD,
    NOBODY,
    PAUSED,
    RESENT,
    UNUSABLE,
    VOID,
    Segment,
    is_in_play,
    quotes_of,
)
from stream_devig.engine.store import segment_at
from stream_devig.engine.workspace import (
    JOINED,
    TOO_MANY_BOOKMAKERS,
    TOO_MANY_LINES,
    Task,
    Workspace,
    emit,
)
from stream_devig.jit import copy, inline, inner
from stream_devig.pricing.family import pair_groups
from stream_devig.pricing.markets import DOUBLE_CHANCE, MATCH_RESULT, encode
from stream_devig.pricing.offers import EXCHANGE
from stream_devig.pricing.targets import read_markets

_RESULT: Final = encode(MATCH_RESULT, 0)
_CHANCE: Final = encode(DOUBLE_CHANCE, 0)


@inner
def look_up(work: Workspace, segment: Segment, task: Task) -> tuple[int, int]:
    """The task's source, which is the next one if it is new, and how many lines it would add."""
    for owner, source in enumerate(segment.sources):
        if source.name == task.source:
            return owner, count_new_lines(segment, segment.books[owner], offers_of(work, task))
    if segment.match.play.stage == ENDED and not segment.match.sources:
        return NOBODY, 0
    return len(segment.sources), task.end - task.first


@inline
def is_within_limits(work: Workspace, segment: Segment, task: Task, owner: int, new: int) -> bool:
    """Past a limit on lines the offers are struck out, and any other news is still taken."""
    held = 0
    if owner < len(segment.books):
        held = len(quotes_of(segment, segment.books[owner]))
    elif task.source:
        bookmakers = 0
        for source in segment.sources:
            bookmakers += source.name != 0
        if bookmakers >= limits.BOOKMAKERS_PER_MATCH:
            emit(work, TOO_MANY_BOOKMAKERS, 0, 0)
            return False
    if (
        held + new > limits.LINES_PER_BOOKMAKER
        or segment.fit.quotes + new > limits.QUOTES_PER_MATCH
    ):
        emit(work, TOO_MANY_LINES, int(task.has_news), 0)
        task.end, task.replace = task.first, False
        return task.has_news
    return True


@inline
def join(work: Workspace, segment: Segment, task: Task, owner: int) -> bool:
    if owner < len(segment.sources):
        return False
    segment.match.sources += 1
    segment = segment_at(task.address)
    source, book = segment.sources[owner], segment.books[owner]
    copy(work.blank_source, source)
    copy(work.blank_book, book)
    source.name, source.weight = task.source, task.weight
    segment.fit.feeds += 1
    book.first = book.end = segment.fit.quotes
    book.feed, book.copies = segment.fit.feeds, 1
    emit(work, JOINED, 0, 0)
    return True


@inner
def take_odds(
    work: Workspace, segment: Segment, task: Task, owner: int, lagging: bool
) -> tuple[bool, bool]:
    """Returns whether anything changed, and whether some offer was older than its quote."""
    match, book, offers = segment.match, segment.books[owner], offers_of(work, task)
    read_markets(work.reader, offers)
    fresh, repriced, superseded = False, False, len(offers) > 0
    if task.ts > horizon(work, segment):
        fresh, repriced, superseded = survey(segment, book, offers, task.ts)
    heard = False
    if match.reporter not in (NOBODY, owner) and task.ts >= match.turn_ts:
        stance = stance_of(segment, task, owner, task.ts)
        if stance == IS_NEUTRAL:
            stance = shows_turn(work, segment, offers)
        # To dissent is to carry on quoting. After the end, stale odds often linger.
        if stance > 0 or (
            repriced if match.play.stage == ENDED else fresh and _is_open(work, task)
        ):
            heard = try_turn(work, segment, owner, stance, task.ts)
            lagging = lagging and match.reporter != NOBODY
    if fresh:
        if match.play.score:
            cap_long_shots(work, segment, offers)
        store(work, segment, owner, task, _marks(work, segment, task, owner, lagging))
        book.repriced_ts = match.clock if repriced else book.repriced_ts
        _pair_results(work, segment, owner)
        if book.held_since and not book.behind and not segment.sources[owner].overruled:
            believe_after_all(work, segment, book.held_score, task.ts)
    if not (task.source and (direct(work, segment, book, task) or fresh)):
        return heard, superseded
    if task.ts >= book.seen_ts:
        book.seen_ts, book.standing = task.ts, task.standing
    forget_old(work, segment, owner)
    return True, superseded


@inline
def _is_open(work: Workspace, task: Task) -> bool:
    is_open = False
    for offer in offers_of(work, task):
        is_open = is_open or not offer.flags & UNUSABLE
    return is_open and not (task.has_news and task.suspends > 0)


@inline
def _marks(work: Workspace, segment: Segment, task: Task, owner: int, lagging: bool) -> int:
    """The flags that all of the update's offers are stored with."""
    match, book, offers = segment.match, segment.books[owner], offers_of(work, task)
    pauses = task.has_news and task.suspends > 0
    marks = PAUSED if pauses or (book.suspended and task.ts < book.suspended_ts) else 0
    if task.ts < match.turn_ts:
        return marks | VOID
    if lagging:
        return marks | VOID | RESENT
    if not is_in_play(match.play):
        return marks
    if repeats_void_odds(work, segment, book, offers):
        return marks | RESENT
    return marks | HELD if shows_other_score(work, segment, book, offers) else marks


@inline
def _pair_results(work: Workspace, segment: Segment, owner: int) -> None:
    """A two-outcome method reads a 1X2 and a double chance, a book's first lines, as pairs."""
    quotes = quotes_of(segment, segment.books[owner])
    has_both = len(quotes) >= 2 and quotes[0].key == _RESULT and quotes[1].key == _CHANCE
    if has_both and not (quotes[0].flags | quotes[1].flags) & (UNUSABLE | EXCHANGE):
        pair_groups(work.reader, quotes[0], quotes[1])
