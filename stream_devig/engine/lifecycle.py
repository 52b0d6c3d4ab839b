"""An alert's life, which every rule shares.

    sound --found--> pending --grace over, or urgent--> due --raised--> open --not found--> sound

A rule tells `observe` what is true of a case now. Several cases can share one alert, which is
cleared when the last of them is sound.
"""

from stream_devig.engine.flow import expected
from stream_devig.engine.state import SOUND, Case, Segment, lacks_score, put
from stream_devig.engine.workspace import CLEARED, RAISED, Finding, Workspace, emit
from stream_devig.jit import copy, inline, inner
from stream_devig.pricing.algebra import NO_VECTOR

QUIET, PENDING, DUE, OPEN, MENDED = range(5)
"""Where a case stands. MENDED: it is sound again, and still has its alert."""
LINE_MENDED, OVERTAKEN, LINE_WITHDRAWN, QUOTE_EXPIRED, MATCH_SUSPENDED, MOVE_OVER = range(6)
"""Why an alert is cleared."""


@inline
def observe(case: Case, kind: int, now: int, wait: int) -> int:
    """Note what a rule has found, which is due once it has lasted for `wait`."""
    if kind != SOUND and case.kind == SOUND:
        case.since = now
    case.kind = kind
    if case.alert:
        return OPEN if kind != SOUND else MENDED
    if kind == SOUND:
        return QUIET
    return DUE if now - case.since >= wait else PENDING


@inner
def raise_alert(work: Workspace, segment: Segment, kind: int) -> Finding:
    """Open an alert. The rule gives its cases the finding's number, and fills in the rest."""
    match, finding = segment.match, work.findings[work.finding_count]
    emit(work, RAISED, work.finding_count, match.clock)
    work.finding_count += 1
    match.alerts_raised += 1
    finding.number, finding.seq, finding.kind = match.alerts_raised, match.seq, kind
    copy(match.play, finding.play)
    copy(match.before, finding.before)
    model = expected(work, segment, match.play.score, match.play.cards)
    put(finding.model, NO_VECTOR if lacks_score(match.play) else model)
    return finding


@inline
def clear_alert(work: Workspace, segment: Segment, number: int, reason: int) -> None:
    emit(work, CLEARED, 8 * number + reason, segment.match.clock)


@inner
def drop_cases(segment: Segment) -> None:
    """Forget every case, when Python clears all of a match's alerts."""
    for quote in segment.quotes[: segment.fit.quotes]:
        quote.case.kind = quote.case.alert = 0
    segment.fit.move.case.kind = segment.fit.move.case.alert = 0
