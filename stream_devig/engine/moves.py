"""Whether the fair price has moved far and fast.

The current model is compared with two anchors, each a recent model. Only repricing counts: when
a bookmaker arrives or leaves, the anchors move along with the model.
"""

from typing import Final

from stream_devig.jit import Record, Records, inline, inner
from stream_devig.pricing.markets import MATCH_RESULT, TOTAL, pack
from stream_devig.pricing.payoffs import price_rows
from stream_devig.pricing.solver import Vector, place

_ORIGIN: Final = 2


@inner
def watch_price(
    work: Record, head: Record, solver: Record, spare: Records, before: Vector, modelled: bool
) -> bool:
    """`before` is the previous update's model, or zeros. True if a move opened or closed."""
    was_open = head.move_ts != 0
    if was_open and head.clock - head.move_ts > work.move_window:
        head.move_ts = 0
        return True
    if not modelled:
        return False
    anchors = head.anchors
    if not before[0]:
        _reset(head)
    elif not work.repriced:
        for which in range(3):
            anchors[which, 0] *= head.home / before[0]
            anchors[which, 1] *= head.away / before[1]
            anchors[which, 2] += head.rho - before[2]
    else:
        if head.clock - head.anchor_ts[1] > work.move_window // 2:
            _set(head, 0, (anchors[1, 0], anchors[1, 1], anchors[1, 2]))
            _set(head, 1, before)
            head.anchor_ts[0], head.anchor_ts[1] = head.anchor_ts[1], head.clock
        if was_open and _compare(head, solver, spare, _ORIGIN) < 0.5 * work.move_threshold:
            head.move_ts = 0
            _reset(head)
            return True
        for which in range(2):
            recent = head.clock - head.anchor_ts[which] <= work.move_window
            # No probability moves further than the rates do, which spares most of the pricing.
            reach = abs(anchors[which, 0] - head.home) + abs(anchors[which, 1] - head.away)
            reach += abs(anchors[which, 2] - head.rho)
            if not recent or reach < work.move_threshold:
                continue
            if _compare(head, solver, spare, which) >= work.move_threshold:
                if not was_open:
                    _set(head, _ORIGIN, (anchors[which, 0], anchors[which, 1], anchors[which, 2]))
                head.move_ts = head.clock
                _reset(head)
                return not was_open
    return False


@inline
def _set(head: Record, which: int, model: Vector) -> None:
    head.anchors[which, 0], head.anchors[which, 1], head.anchors[which, 2] = model


@inline
def _reset(head: Record) -> None:
    for which in range(2):
        _set(head, which, (head.home, head.away, head.rho))
        head.anchor_ts[which] = head.clock


@inner
def _compare(head: Record, solver: Record, rows: Records, which: int) -> float:
    """The largest change in the 1X2 or the main total since an anchor, noted in the head."""
    home, away = head.anchors[which, 0], head.anchors[which, 1]
    # In play, both rates falling in step is only the clock running down.
    decay = min(1.0, (head.home + head.away) / (home + away)) if head.in_play else 1.0
    goals = head.home_goals + head.away_goals + int((home + away) * decay)
    rows[0].code, rows[1].code = pack(MATCH_RESULT, 0), pack(TOTAL, 4 * goals + 2)
    place(solver, home * decay, away * decay, head.anchors[which, 2])
    price_rows(solver, rows, 2)
    then = (rows[0].fair[0], rows[0].fair[1], rows[0].fair[2], rows[1].fair[0])
    place(solver, head.home, head.away, head.rho)
    price_rows(solver, rows, 2)
    largest = 0.0
    for selection in range(4):
        row, leg = rows[selection // 3], selection % 3
        if abs(row.fair[leg] - then[selection]) > largest:
            largest = abs(row.fair[leg] - then[selection])
            head.move_code, head.move_leg = row.code, leg
            head.move_from, head.move_to = then[selection], row.fair[leg]
    return largest
