"""The state of play, and the turns that it takes.

| stage | meaning |
| --- | --- |
| PREMATCH | |
| OVERDUE | Past the kick-off, with no word of play. Any score is inferred. |
| UNSCORED | Said to be live, with no score. The same holds. |
| PRESUMED | Live only because someone gave a score of 0-0. |
| SCORED | Live, with a score. |
| ENDED | |

`_NEXT` has every move between them. A turn is a move into or out of play, or a change of score or
cards. One made on a lone bookmaker's word is on trial until a second source bears it out.
"""

from typing import Final

import numpy as np

from stream_devig import policy
from stream_devig.engine.claims import NIL_NIL, pardon
from stream_devig.engine.flow import (
    anchor_in_time,
    backdate_cards,
    first_half_began,
    set_match_clock,
)
from stream_devig.engine.goals import keep_held_quotes, restore_quotes, void_quotes
from stream_devig.engine.inference import infer_score
from stream_devig.engine.state import (
    CARDS,
    ENDED,
    KICKOFF,
    MINUTE,
    NEVER,
    NOBODY,
    OVERDUE,
    PHASE,
    PREMATCH,
    PRESUMED,
    SAID_ENDED,
    SAID_LIVE,
    SAID_PREMATCH,
    SCORE,
    SCORED,
    UNSAID,
    UNSCORED,
    Match,
    Play,
    Segment,
    count_dissenters,
    is_in_play,
    is_unreported,
)
from stream_devig.engine.workspace import NAMED, Task, Workspace, emit
from stream_devig.jit import copy, inline, inner
from stream_devig.pricing.markets import decode_score

# The news that moves a match. The first four are what an update can say of the phase.
_BARE_NIL_NIL, _A_SCORE, _KICKOFF_PASSED, _KICKOFF_AHEAD = range(SAID_ENDED + 1, SAID_ENDED + 5)
# fmt: off
_NEXT: Final = np.array([
    # nothing  prematch  live      ended  bare 0-0  score   passed    ahead
    (PREMATCH, PREMATCH, UNSCORED, ENDED, PRESUMED, SCORED, OVERDUE,  PREMATCH),
    (OVERDUE,  OVERDUE,  UNSCORED, ENDED, PRESUMED, SCORED, OVERDUE,  PREMATCH),
    (UNSCORED, PREMATCH, UNSCORED, ENDED, SCORED,   SCORED, UNSCORED, UNSCORED),
    (PRESUMED, PREMATCH, SCORED,   ENDED, PRESUMED, SCORED, PRESUMED, PRESUMED),
    (SCORED,   SCORED,   SCORED,   ENDED, SCORED,   SCORED, SCORED,   SCORED),
    (ENDED,    ENDED,    ENDED,    ENDED, ENDED,    ENDED,  ENDED,    ENDED),
])
# fmt: on

DISSENTS, IS_NEUTRAL, BEARS_OUT = -1, 0, 1
_State = tuple[int, int, int]
"""A stage, a score and cards."""


@inline
def may_turn(match: Match, task: Task) -> bool:
    """Whether the task could end the present prices, if all that it says is believed."""
    if _after(match, _state(match.play), task, task.ts) != _state(match.play):
        return True
    return task.has_news and task.suspends > 0


@inline
def _state(play: Play) -> _State:
    return play.stage, play.score, play.cards


@inner
def _after(match: Match, state: _State, task: Task, ts: int) -> _State:
    stage, score, cards = state
    inferred = score if is_unreported(stage) else 0
    score -= inferred
    if task.has_news:
        phase, told = task.says[PHASE], task.says[SCORE]
        news = phase
        if told and phase != SAID_ENDED:
            news = _BARE_NIL_NIL if told == NIL_NIL and phase == UNSAID else _A_SCORE
        stage, score, cards = _NEXT[stage, news], told or score, task.says[CARDS] or cards
    stage = _by_the_clock(match, stage, ts)
    # No cards and none known are the same to the model, so telling them apart would void quotes.
    cards = cards if cards > NIL_NIL and stage > PREMATCH else 0
    return stage, score if stage >= PRESUMED else inferred * is_unreported(stage), cards


@inline
def _by_the_clock(match: Match, stage: int, ts: int) -> int:
    passed = max(ts, match.clock) > match.kickoff
    return int(_NEXT[stage, _KICKOFF_PASSED if passed else _KICKOFF_AHEAD])


@inner
def describe(work: Workspace, segment: Segment, task: Task, ts: int) -> bool:
    """Take the names, kick-off, minute and suspension. True if any changed."""
    match, says, renamed = segment.match, task.says, 0
    for index in range(3):
        name = task.names[index]
        if name and name != match.names[index] and (ts >= match.clock or not match.names[index]):
            match.names[index] = name
            renamed |= 1 << index
    if renamed:
        emit(work, NAMED, renamed, ts)
    before = _described(match)
    was_timed = first_half_began(match) != 0
    match.kickoff = says[KICKOFF] or match.kickoff
    if says[MINUTE]:
        set_match_clock(match, task.minute, task.half, ts)
        match.told_ts = max(match.told_ts, ts)
    if not was_timed and first_half_began(match):
        anchor_in_time(work, segment)
    if task.suspends and not task.source and ts >= match.suspended_ts:
        match.suspended, match.suspended_ts = task.suspends > 0, ts
    return renamed != 0 or _described(match) != before


@inline
def _described(match: Match) -> tuple[int, int, int, bool, int]:
    return match.kickoff, match.half_began, match.told_ts, match.suspended, match.suspended_ts


@inner
def follow(work: Workspace, segment: Segment, task: Task, owner: int, ts: int) -> bool:
    """Take the phase, score and cards, and the passing of the kick-off. True if any changed."""
    match, play = segment.match, segment.match.play
    changed = task.has_news and task.says[SCORE] != UNSAID and ts > match.score_ts
    if changed:
        match.score_ts, match.told_ts = ts, max(match.told_ts, ts)
    state = _after(match, _state(play), task, ts)
    if state == _state(play):
        return changed
    stage, score, cards = state
    match.told_ts = max(match.told_ts, ts) if cards != play.cards else match.told_ts
    said_so = max(stage, play.stage) > OVERDUE
    if said_so and (min(stage, play.stage) <= OVERDUE or stage == ENDED):
        match.phase_ts = ts
        match.suspended = match.suspended and ts <= match.suspended_ts
    same_phase = (stage == PREMATCH, stage == ENDED) == (
        play.stage == PREMATCH,
        play.stage == ENDED,
    )
    if (same_phase and (score, cards) == (play.score, play.cards)) or play.stage == ENDED:
        play.stage, play.score, play.cards = state
        return True

    if cards != play.cards:
        backdate_cards(work, segment, cards)
    _turn(segment, state)
    match.reporter = owner if said_so and task.source else NOBODY
    # A match that was priced until just now, and has no goals yet, has just kicked off.
    just_priced = segment.fit.model.home > 0 and ts - segment.fit.model_ts < policy.KICKOFF_SEEN
    kicks_off = match.before.stage == PREMATCH and is_in_play(play) and score <= NIL_NIL
    if kicks_off and just_priced and not first_half_began(match):
        match.half_began, match.half = ts, 1
    if stage == PREMATCH:
        restore_quotes(segment)
        match.reporter = NOBODY
    elif stage != ENDED:
        void_quotes(work, segment, ts if said_so else match.kickoff)
    return True


@inline
def _turn(segment: Segment, state: _State) -> None:
    match, play = segment.match, segment.match.play
    copy(play, match.before)
    play.stage, play.score, play.cards = state
    segment.fit.move.last_ts = segment.fit.form_from = 0
    for source in segment.sources:
        source.dissents = False
    pardon(segment)


@inner
def stance_of(segment: Segment, task: Task, owner: int, ts: int) -> int:
    """What a source's own words make of the turn that is on trial."""
    match, play, before = segment.match, segment.match.play, segment.match.before
    said = segment.sources[owner].said
    if play.stage == ENDED:
        return BEARS_OUT if said[PHASE] == SAID_ENDED else DISSENTS
    if play.cards != before.cards and play.score == before.score:
        return BEARS_OUT if max(said[CARDS], NIL_NIL) == max(play.cards, NIL_NIL) else IS_NEUTRAL
    if said[SCORE] and play.stage >= PRESUMED:
        return BEARS_OUT if said[SCORE] == play.score else DISSENTS
    if before.stage != PREMATCH:
        return IS_NEUTRAL
    if said[PHASE] == SAID_LIVE:
        return BEARS_OUT if play.score <= NIL_NIL else IS_NEUTRAL
    says_prematch = task.has_news and task.says[PHASE] == SAID_PREMATCH
    return DISSENTS if says_prematch or ts < match.kickoff < NEVER else IS_NEUTRAL


@inner
def follow_odds(work: Workspace, segment: Segment, from_held: bool) -> None:
    """With no reported score, take the one that the odds show, and drop it when they stop."""
    play, score = segment.match.play, infer_score(work, segment, from_held)
    if score < 0 or score == play.score:
        return
    resumes = decode_score(score) == decode_score(segment.fit.play.score) and not play.score
    _turn(segment, (play.stage, score, play.cards))
    if score and not resumes:
        void_quotes(work, segment, segment.match.clock - work.live_grace)
    else:
        keep_held_quotes(segment, from_held)


@inner
def believe_after_all(work: Workspace, segment: Segment, score: int, ts: int) -> None:
    """Odds have shown a goal. If a source was overruled for reporting it, that source was right."""
    for source in segment.sources:
        if source.overruled & 1 << SCORE and source.said[SCORE] == score:
            _turn(segment, (SCORED, score, segment.match.play.cards))
            void_quotes(work, segment, ts)
            return


@inner
def try_turn(work: Workspace, segment: Segment, owner: int, stance: int, ts: int) -> bool:
    """Hear a source on the turn that is on trial, and take it back if several carry on.

    True if that changed anything.
    """
    match, play, source = segment.match, segment.match.play, segment.sources[owner]
    if stance == BEARS_OUT:
        match.reporter = NOBODY
    changed = stance == BEARS_OUT or (stance == DISSENTS and not source.dissents)
    source.dissents = source.dissents or stance == DISSENTS
    if stance != DISSENTS or count_dissenters(segment) < policy.SEVERAL:
        return changed
    # Slow bookmakers look just the same at first. They get longer if the reporter backs its word.
    is_end = play.stage == ENDED
    backed = is_end or segment.fit.model_ts >= match.turn_ts
    wait = work.live_grace * (policy.CORROBORATED_WAIT if backed else 1)
    if ts - (match.phase_ts if is_end else match.turn_ts) < wait:
        return changed

    stage, score, cards = _state(match.before)
    reporter = segment.sources[match.reporter]
    reporter.overruled |= (is_end or stage == PREMATCH) << PHASE | (cards != play.cards) << CARDS
    reporter.overruled |= (score != play.score) << SCORE
    for matter in range(CARDS + 1):
        reporter.overruled &= ~((reporter.said[matter] == UNSAID) << matter)
    if source.said[SCORE] and source.said[PHASE] != SAID_PREMATCH and not is_end:
        stage, score = SCORED, source.said[SCORE]
    _turn(segment, (_by_the_clock(match, stage, ts), score, cards))
    match.reporter = NOBODY
    if not is_end:
        restore_quotes(segment)
    return True
