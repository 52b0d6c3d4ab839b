"""Whether the fair price has moved far and fast.

The current model is compared with two anchors, each a recent model. Only repricing counts: when
a bookmaker arrives or leaves, the anchors move along with the model.
"""

from typing import Final

from stream_devig import policy
from stream_devig.engine.lifecycle import DUE, MENDED, MOVE_OVER, clear_alert, observe, raise_alert
from stream_devig.engine.state import (
    SHARP_MOVE,
    SOUND,
    THIN_PRICED,
    Segment,
    get,
    is_in_play,
    put,
)
from stream_devig.engine.workspace import Workspace
from stream_devig.jit import copy, inline, inner
from stream_devig.pricing.algebra import Vector
from stream_devig.pricing.markets import MATCH_RESULT, TOTAL, encode
from stream_devig.pricing.payoffs import aim, miss_of, price_rows
from stream_devig.pricing.solver import place

_ORIGIN: Final = 2


@inner
def watch_price(work: Workspace, segment: Segment, before: Vector) -> None:
    """`before` is the previous update's model, or zeros if it had none or the play has turned."""
    move, clock = segment.fit.move, segment.match.clock
    if move.last_ts and clock - move.last_ts > work.move_window:
        move.last_ts = 0
    elif segment.fit.status <= THIN_PRICED:
        _track(work, segment, before)
    state = observe(move.case, SHARP_MOVE if move.last_ts else SOUND, clock, 0)
    if state == MENDED:
        clear_alert(work, segment, move.case.alert, MOVE_OVER)
        move.case.alert = 0
    elif state == DUE:
        finding = raise_alert(work, segment, SHARP_MOVE)
        move.case.alert = finding.number
        _compare(work, segment, _ORIGIN)
        row = work.spare[int(miss_of(work.spare[1]) > miss_of(work.spare[0]))]
        finding.quote.key = row.code
        for leg in range(3):
            finding.quote.target[leg], finding.quote.odds[leg] = row.target[leg], row.fair[leg]


@inline
def _track(work: Workspace, segment: Segment, before: Vector) -> None:
    move, model, clock = segment.fit.move, segment.fit.model, segment.match.clock
    anchors = move.anchors
    if not before[0]:
        _reset(segment)
    elif not work.repriced:
        for anchor in anchors:
            anchor.home *= model.home / before[0]
            anchor.away *= model.away / before[1]
            anchor.rho += model.rho - before[2]
    else:
        if clock - move.anchor_ts[1] > work.move_window // 2:
            copy(anchors[1], anchors[0])
            put(anchors[1], before)
            move.anchor_ts[0], move.anchor_ts[1] = move.anchor_ts[1], clock
        came_back = policy.MOVE_UNDONE * work.move_threshold
        if move.last_ts and _compare(work, segment, _ORIGIN) < came_back:
            move.last_ts = 0
            _reset(segment)
            return
        for which in range(2):
            anchor, recent = anchors[which], clock - move.anchor_ts[which] <= work.move_window
            # No probability moves further than the rates do, which spares most of the pricing.
            reach = abs(anchor.home - model.home) + abs(anchor.away - model.away)
            if not recent or reach + abs(anchor.rho - model.rho) < work.move_threshold:
                continue
            if _compare(work, segment, which) >= work.move_threshold:
                if not move.last_ts:
                    copy(anchor, anchors[_ORIGIN])
                move.last_ts = clock
                _reset(segment)
                return


@inline
def _reset(segment: Segment) -> None:
    move = segment.fit.move
    for which in range(2):
        copy(segment.fit.model, move.anchors[which])
        move.anchor_ts[which] = segment.match.clock


@inner
def _compare(work: Workspace, segment: Segment, which: int) -> float:
    """The largest change in the 1X2 or the main total since an anchor, left in two spare rows."""
    solver, model, rows = work.solver, segment.fit.model, work.spare[:2]
    home, away, rho = get(segment.fit.move.anchors[which])
    # In play, both rates falling in step is only the clock running down.
    decay = 1.0
    if is_in_play(segment.match.play):
        decay = min(1.0, (model.home + model.away) / (home + away))
    goals = solver.home_goals + solver.away_goals + int((home + away) * decay)
    rows[0].code, rows[1].code = encode(MATCH_RESULT, 0), encode(TOTAL, 4 * goals + 2)
    place(solver, (home * decay, away * decay, rho))
    price_rows(solver, rows)
    for row in rows:
        aim(row, row.code, row.fair)
    place(solver, get(model))
    price_rows(solver, rows)
    return max(miss_of(rows[0]), miss_of(rows[1]))
