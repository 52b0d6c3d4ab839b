"""Whose word to take on the phase, score, cards, kick-off and minute.

An update with no bookmaker is always believed, and so is a bookmaker that fewer than two other
sources oppose. News that is to be expected, such as a goal in play, is believed at once and on
trial: `play.py` takes it back if several others carry on without it. Anything else waits for a
second source.
"""

from typing import Final

from stream_devig import policy
from stream_devig.engine.clocks import is_present
from stream_devig.engine.flow import (
    INTERVAL_MS,
    MINUTE_MS,
    first_half_began,
    half_of,
)
from stream_devig.engine.state import (
    CARDS,
    CLOCK,
    ENDED,
    KICKOFF,
    MINUTE,
    NEVER,
    OVERDUE,
    PHASE,
    PREMATCH,
    SAID_ENDED,
    SAID_LIVE,
    SAID_PREMATCH,
    SCORE,
    SCORED,
    UNSAID,
    Match,
    Segment,
    Source,
    count_dissenters,
    is_unreported,
)
from stream_devig.engine.workspace import Task, Workspace
from stream_devig.jit import inline, inner
from stream_devig.pricing.markets import decode_score, encode_score

NIL_NIL: Final = encode_score((0, 0))
_PLAY: Final = 1 << PHASE | 1 << SCORE | 1 << CARDS
_BELIEVED, _OLD, _OPPOSED = range(3)


@inner
def vet(
    work: Workspace, segment: Segment, task: Task, owner: int, ts: int
) -> tuple[bool, bool, int]:
    """Strike from the task what is not to be believed.

    Returns whether the source's word has changed, whether it is behind on the score, and a bit
    for each matter on which it is overruled.
    """
    match, source, says = segment.match, segment.sources[owner], task.says
    if task.minute >= 0.0:
        task.half = task.half or half_of(match, task.minute, ts)
        says[MINUTE] = ts - int(task.minute * MINUTE_MS) - (task.half - 1) * INTERVAL_MS
    _drop_stale(match, task, ts)
    changed, lagging, struck = False, False, 0
    for matter in range(CLOCK):
        value = says[matter]
        if value == UNSAID:
            continue
        verdict = _BELIEVED
        if source.name and not _is_same(matter, value, _held(match, matter)):
            verdict = _weigh(work, segment, owner, (matter, value), ts)
        overruled = source.overruled & ~(1 << matter) | (verdict == _OPPOSED) << matter
        changed = changed or value != source.said[matter] or overruled != source.overruled
        source.said[matter], source.overruled = value, overruled
        lagging = lagging or (verdict == _OLD and matter == SCORE)
        struck |= (verdict == _OPPOSED) << matter
        if verdict != _BELIEVED:
            says[matter] = UNSAID
    if source.overruled & 1 << PHASE and source.said[PHASE] == SAID_ENDED:
        says[SCORE] = UNSAID  # a result is no live score
    return changed, lagging, struck


@inner
def pardon(segment: Segment) -> None:
    """After a turn, whoever had said as much was only early."""
    for source in segment.sources:
        for matter in range(CARDS + 1):
            if source.said[matter] == _held(segment.match, matter):
                source.overruled &= ~(1 << matter)


@inline
def _drop_stale(match: Match, task: Task, ts: int) -> None:
    """What is older than the match's own word only fills gaps, and 0-0 means nothing early on."""
    says, is_over = task.says, match.play.stage == ENDED
    kickoff = says[KICKOFF] or match.kickoff
    early = match.play.stage == PREMATCH and not says[PHASE] and ts <= kickoff < NEVER
    if says[PHASE] == SAID_PREMATCH or (early and says[SCORE] == NIL_NIL):
        says[SCORE] = says[CARDS] = UNSAID
    if ts < (match.phase_ts if says[PHASE] == SAID_ENDED else match.score_ts):
        says[SCORE] = says[CARDS] = UNSAID
    if ts < match.phase_ts:
        says[PHASE] = UNSAID
    if is_over and says[PHASE] != SAID_ENDED:
        says[SCORE] = says[CARDS] = says[MINUTE] = UNSAID
    if ts < match.clock:
        says[KICKOFF] = says[KICKOFF] if match.kickoff == NEVER else UNSAID
        says[MINUTE] = says[MINUTE] if match.minute < 0 else UNSAID


@inline
def _held(match: Match, matter: int) -> int:
    """The match's own word on a matter."""
    play = match.play
    if matter == PHASE:
        playing = SAID_ENDED if play.stage == ENDED else SAID_LIVE
        return SAID_PREMATCH if play.stage == PREMATCH else playing
    if matter == KICKOFF:
        return UNSAID if match.kickoff == NEVER else match.kickoff
    if matter == MINUTE:
        return first_half_began(match) if match.half_began else UNSAID
    if matter == SCORE:
        return UNSAID if is_unreported(play.stage) else play.score
    return max(play.cards, NIL_NIL)


@inline
def _is_same(matter: int, one: int, other: int) -> bool:
    return abs(one - other) <= (policy.SAME_MINUTE * MINUTE_MS if matter == MINUTE else 0)


@inner
def _weigh(work: Workspace, segment: Segment, owner: int, claim: tuple[int, int], ts: int) -> int:
    """A bookmaker's claim, as a matter and a value, that differs from the match's own word."""
    match, source = segment.match, segment.sources[owner]
    matter, value = claim
    held, last = _held(match, matter), source.said[matter]
    repeats, had_it = _is_same(matter, value, last), last != UNSAID and _is_same(matter, last, held)
    seconded, holders, present, holders_present = False, 0, 0, 0
    for index, other in enumerate(segment.sources):
        if index == owner:
            continue
        holds = held != UNSAID and _is_same(matter, other.said[matter], held)
        holders += holds and other.name != 0
        if _is_same(matter, other.said[matter], value):
            seconded = True
        elif is_present(work, other, match.clock):
            present, holders_present = present + 1, holders_present + holds

    goes_back = _goes_back(match, matter, value, held)
    if (matter in (SCORE, CARDS)) and held != UNSAID and not _is_overruled(source, matter):
        # A slow bookmaker repeats what it last knew. It may take back only its own goal.
        if goes_back and (repeats or (holders > 0 and not had_it)):
            return _OLD
        if repeats and ts - match.turn_ts < work.live_ttl:
            return _OLD
    if seconded and not repeats:
        return _BELIEVED
    # Whoever is being contradicted on the state of play gets no more benefit of the doubt.
    doubted = source.overruled & _PLAY != 0 or (
        match.reporter == owner and count_dissenters(segment) > 0
    )
    if (
        (doubted and matter <= CARDS)
        or _is_overruled(source, matter)
        or _is_untimely(match, claim, ts)
    ):
        opponents = present
    elif matter >= KICKOFF:
        opponents = holders_present if had_it or held == UNSAID else present
    else:
        opponents = holders_present if goes_back else 0
    return _OPPOSED if opponents >= policy.SEVERAL else _BELIEVED


@inline
def _is_overruled(source: Source, matter: int) -> bool:
    return source.overruled & 1 << matter != 0


@inline
def _goes_back(match: Match, matter: int, value: int, held: int) -> bool:
    if matter == PHASE:
        return value < held and match.play.stage != OVERDUE
    (home, away), (held_home, held_away) = decode_score(value), decode_score(held)
    return matter <= CARDS and home + away < held_home + held_away


@inline
def _is_untimely(match: Match, claim: tuple[int, int], ts: int) -> bool:
    """Whether the claim would start the match before its time, or after it was seen in play."""
    matter, value = claim
    if matter == MINUTE and not match.half_began:
        slack, playing = policy.SAME_MINUTE * MINUTE_MS, match.play.stage == SCORED
        return value + slack < match.kickoff < NEVER or (playing and value - slack > match.phase_ts)
    if match.play.stage != PREMATCH:
        return False
    return value < ts if matter == KICKOFF else ts < match.kickoff < NEVER
