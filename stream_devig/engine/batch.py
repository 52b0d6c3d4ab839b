"""The compiled loop: each task of a batch, from its offers to its events."""

from typing import Final

from stream_devig import policy
from stream_devig.engine.ageing import carry_forward
from stream_devig.engine.books import (
    expire,
)
from stream_devig.engine.claims import vet
from stream_devig.engine.clocks import advance, believable, hear, keep_time
from stream_devig.engine.consensus.repricing import reprice
from stream_devig.engine.goals import await_score
from stream_devig.engine.intake import is_within_limits, join, look_up, take_odds
from stream_devig.engine.lifecycle import drop_cases
from stream_devig.engine.output.sheets import has_room_for_sheets, write_sheet
from stream_devig.engine.play import (
    describe,
    follow,
    follow_odds,
    may_turn,
)
from stream_devig.engine.rules.faults import judge
from stream_devig.engine.rules.moves import watch_price
from stream_devig.engine.state import (
    CLOCK,
    ENDED,
    FINISHED,
    NO_QUOTES,
    NOBODY,
    PHASE,
    SAID_ENDED,
    SCORE,
    THIN_PRICED,
    UNMODELLED,
    Segment,
    count_dissenters,
    get,
    is_in_play,
    is_on_trial,
    is_unreported,
)
from stream_devig.engine.store import Block, block_at, prefetch_start, prefetch_tables, segment_at
from stream_devig.engine.timers import Timer, arm, earliest_due, next_due
from stream_devig.engine.workspace import (
    APPLY,
    CHANGED,
    DUPLICATE,
    EVENT_ROOM,
    LATE,
    OVER,
    PUBLISH,
    RESTARTED,
    REVIEW,
    SET_ASIDE,
    STRODE,
    Task,
    Workspace,
    emit,
)
from stream_devig.jit import compiled, copy, inline, inner
from stream_devig.pricing.algebra import NO_VECTOR
from stream_devig.records import Table

_TIES: Final = 1000  # `seq` is the match's time in milliseconds, times this, plus a tie count


@compiled
def run_batch(
    works: Table[Workspace], timers: Table[Timer], first: int, end: int
) -> tuple[int, int, int, int]:
    """Do the tasks from `first`, and stop early if the output is full or a block is too small.

    Returns the next task and the number of events; then the sources and quotes that the next
    task's block needs room for, or zeros.
    """
    work, index = works[0], first
    work.event_count = work.sheet_count = work.price_count = work.finding_count = 0
    while index < end:
        prefetch_start(work.tasks[min(index + 2, end - 1)].address)
        prefetch_tables(work.tasks[min(index + 1, end - 1)].address)
        task, work.task = work.tasks[index], index
        block, segment, timer = block_at(task.address), segment_at(task.address), timers[task.slot]
        if not _has_room_for_output(work, segment, task):
            break
        owner, new_lines = look_up(work, segment, task)
        passed = believable(work, segment, owner, task.ts) if task.action == APPLY else task.ts
        if task.action >= PUBLISH:
            _snapshot(work, task, task.action == PUBLISH)
        elif _is_due(work, segment, task, timer, passed):
            _pass_time(work, block, task, timer)
            continue
        elif task.action == APPLY:
            if _restart_if_lapsed(work, block, task, passed):
                continue
            sources, quotes = max(owner + 1, len(segment.sources)), segment.fit.quotes + new_lines
            if sources > block.source_room or quotes > block.quote_room:
                return index, work.event_count, sources, quotes
            status = segment.fit.status
            if _apply(work, block, task, owner, new_lines):
                block.head.match.arrived = work.now
                _announce(work, block, task, timer, status)
        index += 1
    return index, work.event_count, 0, 0


@inline
def _has_room_for_output(work: Workspace, segment: Segment, task: Task) -> bool:
    lines = segment.fit.quotes + task.end - task.first
    events = work.event_count + lines + 4 * len(segment.sources) + 16
    return events <= EVENT_ROOM and has_room_for_sheets(work, lines)


@inline
def _is_due(work: Workspace, segment: Segment, task: Task, timer: Timer, passed: int) -> bool:
    if task.action == REVIEW or timer.due + policy.TIMER_SLACK <= passed:
        segment.match.arrived = segment.match.arrived or work.now
        arm(timer, segment, next_due(work, segment))
    return timer.due + policy.TIMER_SLACK <= passed


@inner
def _pass_time(work: Workspace, block: Block, task: Task, timer: Timer) -> None:
    """A timer goes off: the match is brought up to its due time."""
    segment, match, status = segment_at(task.address), block.head.match, block.head.fit.status
    if block.unpublished and status <= UNMODELLED:
        _snapshot(work, task, True)
    # By the time that was due, so that one timer's slack is not added to the next one's.
    match.arrived = min(match.arrived + timer.due - match.clock, work.now)
    match.clock, match.seq = timer.due, max(match.seq + 1, timer.due * _TIES)
    follow(work, segment, work.blank_task, NOBODY, match.clock)
    work.repriced = False
    _price_and_judge(work, segment, NOBODY)
    _announce(work, block, task, timer, status)


@inner
def _announce(work: Workspace, block: Block, task: Task, timer: Timer, status: int) -> None:
    """After a change to a match that had this status."""
    segment = segment_at(task.address)
    work.by_status[status] -= 1
    work.by_status[segment.fit.status] += 1
    arm(timer, segment, earliest_due(work, segment))
    if work.every_update:
        _snapshot(work, task, True)
    elif not block.unpublished:
        emit(work, CHANGED, 0, 0)
        block.unpublished = True


@inline
def _apply(work: Workspace, block: Block, task: Task, owner: int, new_lines: int) -> bool:
    """One update, stage by stage. True if it is accepted; otherwise nothing has changed."""
    match, fit, segment = block.head.match, block.head.fit, segment_at(task.address)
    if match.play.stage == ENDED and not match.sources:
        return _correct_result(work, segment, task)
    if not is_within_limits(work, segment, task, owner, new_lines):
        return False
    if block.unpublished and fit.status <= UNMODELLED and may_turn(match, task):
        _snapshot(work, task, True)

    # 1. Who is speaking, and when.
    changed = join(work, segment, task, owner)
    segment, clock = segment_at(task.address), match.heard_ts
    source, work.repriced = segment.sources[owner], False
    task.ts, retimed = keep_time(work, segment, owner, task.ts)
    late = task.ts < match.clock
    # 2. What it says of the match.
    lagging, struck = False, 0
    if task.has_news:
        reworded, lagging, struck = vet(work, segment, task, owner, task.ts)
        changed |= describe(work, segment, task, task.ts) | reworded
    changed |= follow(work, segment, task, owner, task.ts)
    changed |= advance(match, owner, task.ts) | retimed
    # 3. Its odds.
    stored, superseded = take_odds(work, segment, task, owner, lagging)
    if not (changed or stored):
        emit(work, LATE if superseded or (late and task.first == task.end) else DUPLICATE, 0, 0)
        return False
    hear(match, source, owner, task.ts)
    _count(work, segment, clock)
    if struck or source.overruled & 1 << CLOCK:
        emit(work, SET_ASIDE, struck | source.overruled & 1 << CLOCK, 0)
    if match.play.stage == ENDED:
        _finish(work, segment)
    else:
        _price_and_judge(work, segment, owner if stored else NOBODY)
    return True


@inner
def _price_and_judge(work: Workspace, segment: Segment, quoting: int) -> None:
    """The stages after any change. `quoting` is the bookmaker whose odds have just come."""
    match, fit = segment.match, segment.fit
    # 4. The score, and which quotes are for it.
    fit.doubts_score = False
    for book in segment.books:
        expire(work, segment, book)
    goal_coming = is_in_play(match.play) and await_score(work, segment)
    if is_unreported(match.play.stage) and quoting != NOBODY:
        moved = segment.books[quoting].moved_ts == match.clock
        if goal_coming or moved or match.clock - fit.inferred_ts >= policy.INFERENCE_STEP:
            follow_odds(work, segment, goal_coming)
            goal_coming = await_score(work, segment)
    stale = quoting != NOBODY and segment.books[quoting].seen_ts < fit.carried_ts
    if (
        match.play.score
        and fit.model.home
        and (stale or match.clock - fit.carried_ts >= policy.CARRY_STEP)
    ):
        carry_forward(work, segment)
    # 5. The fit.
    before = get(fit.model) if fit.status <= THIN_PRICED else NO_VECTOR
    reprice(work, segment)
    fit.doubts_score = fit.doubts_score or count_dissenters(segment) >= policy.SEVERAL
    if match.suspended or goal_coming or fit.doubts_score:
        fit.status = NO_QUOTES
    # 6. The rules.
    judge(work, segment)
    watch_price(work, segment, before)


@inner
def _snapshot(work: Workspace, task: Task, published: bool) -> None:
    write_sheet(work, segment_at(task.address), published)
    if published:
        block_at(task.address).unpublished = False


@inline
def _restart_if_lapsed(work: Workspace, block: Block, task: Task, passed: int) -> bool:
    """After the retention a match starts afresh, just as if it had been evicted."""
    head, match = block.head, block.head.match
    # While the feed is still at the match's time, it is this date that is odd.
    ts = passed if work.feed_ts - match.heard_ts <= work.retention else task.ts
    if ts - match.heard_ts <= work.retention or not match.seq:
        return False
    if block.unpublished:
        _snapshot(work, task, True)
    emit(work, RESTARTED, 0, match.heard_ts + work.retention)
    work.by_status[head.fit.status] -= 1
    copy(work.blank, head)
    work.by_status[head.fit.status] += 1
    return True


@inline
def _count(work: Workspace, segment: Segment, heard_ts: int) -> None:
    """Number an accepted update, and say when the match's clock makes a stride."""
    match, stride = segment.match, work.retention // policy.STRIDES + 1
    match.seq = max(match.seq + 1, match.clock * _TIES)
    if match.heard_ts // stride != heard_ts // stride or not heard_ts:
        emit(work, STRODE, 0, match.heard_ts)
        work.feed_ts = match.heard_ts


@inner
def _finish(work: Workspace, segment: Segment) -> None:
    """The quotes are kept only while several sources could yet show that the match goes on."""
    match = segment.match
    for_good = not is_on_trial(match)
    drop_cases(segment)
    segment.fit.status = FINISHED
    if for_good:
        match.sources = match.skewed = segment.fit.quotes = 0
        match.reporter = match.leader = NOBODY
    emit(work, OVER, int(for_good), match.clock)


@inner
def _correct_result(work: Workspace, segment: Segment, task: Task) -> bool:
    match, clock, score = segment.match, segment.match.clock, segment.match.play.score
    ends = task.has_news and task.says[PHASE] == SAID_ENDED
    if not ends or task.ts < match.phase_ts or (task.says[SCORE] or score) == score:
        emit(work, DUPLICATE if ends and task.ts == match.phase_ts else LATE, 0, 0)
        return False
    describe(work, segment, task, task.ts)
    match.play.score, match.phase_ts = task.says[SCORE], task.ts
    match.clock = match.heard_ts = max(clock, task.ts)
    _count(work, segment, clock)
    return True
