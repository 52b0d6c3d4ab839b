"""When a match would next change with no further update.

A timer goes off when time has passed its due time by a moment, and acts as of the due time. Time
passes by the match's next update, or by a tick. So a tick brings early what that update would
have brought anyway, and the same log always gives the same output.
"""

from stream_devig import policy
from stream_devig.engine.consensus.pooling import pool
from stream_devig.engine.goals import hold_ends
from stream_devig.engine.output.sheets import prices_end, projection_end
from stream_devig.engine.state import (
    AT_ODDS,
    CLOSED,
    ENDED,
    HELD,
    NEVER,
    PREMATCH,
    SUSPECT,
    UNMODELLED,
    Segment,
    quotes_of,
)
from stream_devig.engine.workspace import Workspace, grace, life
from stream_devig.jit import inline, inner
from stream_devig.records import Record


class Timer(Record):
    due: int
    """On the match's clock. Nothing is due sooner, and `next_due` says whether anything is then."""
    wake: int
    """The same by the clock of whoever feeds the engine."""


@inline
def arm(timer: Timer, segment: Segment, due: int) -> None:
    """Recorded odds last as long from their arrival as they would have from their own time."""
    match = segment.match
    timer.due, timer.wake = due, NEVER
    if due < NEVER:
        wake = match.arrived + due - match.clock
        timer.wake = (min(wake, due) if due > match.arrived else wake) + policy.TIMER_SLACK


@inline
def earliest_due(work: Workspace, segment: Segment) -> int:
    """A time before which nothing is due, found without reading any quote."""
    due = _next_of_match(work, segment)
    for book in segment.books:
        expiry = book.oldest_ts + life(work, segment.match, book)
        due = min(due, segment.match.clock if book.faulty or book.held_since else expiry)
    return due


@inner
def next_due(work: Workspace, segment: Segment) -> int:
    match, fit = segment.match, segment.fit
    if match.play.stage == ENDED:
        return NEVER
    due = _next_of_match(work, segment)
    if fit.status <= UNMODELLED:
        pool(work, segment)
        due = min(due, prices_end(work, segment))
    for book in segment.books:
        if book.held_since and hold_ends(work, segment, book) > match.clock:
            due = min(due, hold_ends(work, segment, book))
        for quote in quotes_of(segment, book):
            case = quote.case
            if case.kind and not case.alert:
                due = min(due, case.since + grace(work, match))
            # Other quotes expire unannounced, for as long as enough are left.
            matters = case.kind or quote.flags & (HELD | AT_ODDS) or fit.status == SUSPECT
            if matters and not quote.flags & CLOSED:
                due = min(due, max(quote.ts, book.standing_ts) + life(work, match, book))
    # By then the match may have been evicted, which must not show.
    return max(due, match.clock + 1) if due <= match.heard_ts + work.retention else NEVER


@inline
def _next_of_match(work: Workspace, segment: Segment) -> int:
    match, fit = segment.match, segment.fit
    due = projection_end(work, segment) or NEVER
    if match.play.stage == PREMATCH and fit.quotes and match.kickoff < NEVER:
        due = match.kickoff + 1
    if fit.move.last_ts:
        due = min(due, fit.move.last_ts + work.move_window + 1)
    return due
