"""Keeping one source's fast clock from expiring everyone else's quotes.

A time far ahead looks just like the end of a silence. It is doubted at once only if several other
sources were in full flow, and otherwise when they carry on from where the match was. The source
then has a skew: its times are moved back by that much, and its odds are judged but not fitted. It
is believed again when the others reach its time, when it returns to theirs, or when they are gone.
"""

from stream_devig import policy
from stream_devig.engine.state import (
    CLOCK,
    NOBODY,
    OVERDUE,
    PREMATCH,
    Match,
    Segment,
    Source,
    quotes_of,
)
from stream_devig.engine.workspace import Workspace
from stream_devig.jit import inline, inner


@inline
def is_present(work: Workspace, source: Source, now: int) -> bool:
    """Whether the source has been heard about as lately as is usual for it."""
    usual = max(work.live_grace, policy.MISSED_UPDATES * source.pace)
    return now - source.heard_at <= (usual if source.pace else work.live_ttl)


@inline
def hear(match: Match, source: Source, owner: int, ts: int) -> None:
    """Note an accepted update, once the match's clock has taken it in."""
    if ts > source.latest:
        if source.latest:
            source.pace = max(ts - source.latest, int(policy.PACE_MEMORY * source.pace))
        source.latest = ts
    source.heard_at = match.clock
    if owner != match.leader:
        match.runner_up_ts = max(match.runner_up_ts, ts)


@inline
def advance(match: Match, owner: int, ts: int) -> bool:
    if ts <= match.heard_ts:
        return False
    if owner != match.leader:
        match.leader, match.runner_up_ts = owner, match.heard_ts
    match.heard_ts, match.clock = ts, max(match.clock, ts)
    return True


@inline
def _life_at(work: Workspace, match: Match, ts: int) -> int:
    return (
        work.prematch_ttl if match.play.stage == PREMATCH and ts <= match.kickoff else work.live_ttl
    )


@inner
def keep_time(work: Workspace, segment: Segment, owner: int, said: int) -> tuple[int, bool]:
    """An update's time on the match's clock, and whether judging it changed anything."""
    match, source = segment.match, segment.sources[owner]
    changed, seconded = False, False
    # Timers took a pause in the feed for a silence, and it has carried on from where it was.
    paused = match.clock - max(said, match.heard_ts) > work.live_ttl // 2
    if paused and said > source.latest:
        _rewind(segment, max(said, match.heard_ts))
    if match.skewed:
        changed, seconded = _review_skews(work, segment, owner, said)
    changed = changed or (paused and said > source.latest)
    ts = said - source.skew
    if source.name and not seconded and leaves_others_behind(work, segment, owner, ts):
        _set_back(
            segment, owner, said, match.runner_up_ts if owner == match.leader else match.heard_ts
        )
        return said - source.skew, True
    if ts > source.latest:
        late = match.heard_ts - max(ts, match.runner_up_ts) >= _life_at(work, match, match.clock)
        # Odds from before a real kick-off or goal are only late, whoever reported it.
        turned = match.play.stage != OVERDUE and match.reporter != match.leader
        if late and not (turned and ts < match.turn_ts):
            source.dead_on_arrival = min(source.dead_on_arrival + 1, policy.CLOCK_DISSENT)
            if _others_carry_on(work, segment, owner):
                segment.sources[match.leader].overruled |= 1 << CLOCK
                _set_back(segment, match.leader, match.heard_ts, max(ts, match.runner_up_ts))
            return ts, True
        changed = changed or source.dead_on_arrival > 0
        source.dead_on_arrival = 0
    return ts, changed


@inline
def believable(work: Workspace, segment: Segment, owner: int, said: int) -> int:
    """How far an update shows that time has passed, before it is taken in."""
    known = NOBODY < owner < len(segment.sources)
    ts = said - (segment.sources[owner].skew if known else 0)
    named = not known or segment.sources[owner].name != 0
    return 0 if named and leaves_others_behind(work, segment, owner, ts) else ts


@inner
def leaves_others_behind(work: Workspace, segment: Segment, owner: int, ts: int) -> bool:
    """Whether a bookmaker's time would expire several sources that were in full flow."""
    match = segment.match
    others_ts = match.runner_up_ts if owner == match.leader else match.heard_ts
    life = _life_at(work, match, ts)
    if ts - others_ts < life or ts <= match.clock:
        return False
    flowing = 0
    for index, source in enumerate(segment.sources):
        overdue = 0 < policy.MISSED_UPDATES * source.pace < ts - source.latest
        lately = match.clock - source.heard_at < life // 2 and is_present(work, source, match.clock)
        flowing += index != owner and source.pace <= work.live_ttl and overdue and lately
    return flowing >= policy.SEVERAL


@inline
def _others_carry_on(work: Workspace, segment: Segment, owner: int) -> bool:
    """Several must, or one that was there before the leader. A single late poll is not enough."""
    sources, updates, longest = 0, 0, 0
    for index, source in enumerate(segment.sources):
        if source.dead_on_arrival and (
            index == owner or is_present(work, source, segment.match.clock)
        ):
            sources, updates = sources + 1, updates + source.dead_on_arrival
            longest = max(longest, source.dead_on_arrival)
    enough = sources >= policy.SEVERAL or owner < segment.match.leader
    return enough and updates >= policy.CLOCK_DISSENT and longest > 1


@inner
def _review_skews(work: Workspace, segment: Segment, owner: int, said: int) -> tuple[bool, bool]:
    """Whether any skew changed, and whether this update bears out a source that had one."""
    match, speaker = segment.match, segment.sources[owner]
    changed, seconded, company = False, False, False
    ts = said - speaker.skew
    now = ts if ts - match.clock < _life_at(work, match, ts) else match.clock
    for index, source in enumerate(segment.sources):
        if index == owner:
            continue
        own_time = source.latest + source.skew
        if not source.skew:
            company = company or is_present(work, source, now)
        elif said > own_time - _life_at(work, match, own_time) // 2:
            _believe(segment, index, min(own_time, said))
            changed = seconded = True
        elif said > speaker.latest and not source.overruled & 1 << CLOCK:
            source.overruled |= 1 << CLOCK
            changed = True
    if speaker.skew:
        lead = said - match.clock
        if lead < _life_at(work, match, said) // 2 or not company or seconded:
            _believe(segment, owner, min(speaker.latest + speaker.skew, max(said, speaker.latest)))
            return True, True
        if said > speaker.latest + speaker.skew:
            speaker.skew, changed = min(speaker.skew, lead), True
    return changed, seconded


@inner
def _believe(segment: Segment, owner: int, ts: int) -> None:
    """Drop a source's skew, and move its last update's quotes on to `ts`."""
    source, book = segment.sources[owner], segment.books[owner]
    for quote in quotes_of(segment, book):
        if quote.ts == source.latest:
            quote.ts = ts
    source.skew, source.latest, book.changed = 0, ts, True
    source.overruled &= ~(1 << CLOCK)
    segment.match.skewed -= 1


@inner
def _set_back(segment: Segment, owner: int, reached: int, ts: int) -> None:
    """Give a source that has reached one time the skew that puts it at `ts`, and the match too."""
    match, fast = segment.match, segment.sources[owner]
    match.skewed += not fast.skew
    fast.skew = reached - ts
    match.runner_up_ts = ts
    _rewind(segment, ts)


@inner
def _rewind(segment: Segment, ts: int) -> None:
    match, fit, move = segment.match, segment.fit, segment.fit.move
    match.clock, match.heard_ts, match.told_ts = ts, min(match.heard_ts, ts), min(match.told_ts, ts)
    match.turn_ts, match.phase_ts = min(match.turn_ts, ts), min(match.phase_ts, ts)
    match.score_ts, match.suspended_ts = min(match.score_ts, ts), min(match.suspended_ts, ts)
    fit.model_ts, fit.form_from = min(fit.model_ts, ts), 0
    fit.carried_ts = fit.inferred_ts = 0
    move.last_ts = min(move.last_ts, ts)
    move.anchor_ts[0], move.anchor_ts[1] = min(move.anchor_ts[0], ts), min(move.anchor_ts[1], ts)
    for source in segment.sources:
        source.latest, source.heard_at = min(source.latest, ts), min(source.heard_at, ts)
        source.dead_on_arrival = 0
    for book in segment.books:
        book.seen_ts, book.moved_ts = min(book.seen_ts, ts), min(book.moved_ts, ts)
        book.standing_ts, book.replaced_ts = min(book.standing_ts, ts), min(book.replaced_ts, ts)
        book.suspended_ts, book.held_since = min(book.suspended_ts, ts), min(book.held_since, ts)
        book.repriced_ts, book.changed = min(book.repriced_ts, ts), True
    for quote in segment.quotes[: fit.quotes]:
        quote.ts, quote.case.since = min(quote.ts, ts), min(quote.case.since, ts)
