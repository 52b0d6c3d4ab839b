"""A match's state, as the arrays that compiled code works on.

A match is one HEAD, a BOOK for each bookmaker, and a QUOTE for each bookmaker's line. Quotes are
kept sorted by book and then by line, so each book owns the range from `first` to `end`.

Checkpoints store these fields by name, and the flags by value.
"""

from typing import Any, Final

import numpy as np

from stream_devig.jit import CACHE_LINE, Record, Records, inline, layout
from stream_devig.messages import AlertKind, Status
from stream_devig.pricing.offers import BAD_MARGIN, INCOMPLETE, NO_PRICE, SUSPENDED

# A quote's flags continue those of the offer that it came from.
PAUSED: Final = 1 << 6  # its whole bookmaker is suspended
WITHDRAWN: Final = 1 << 7
EXPIRED: Final = 1 << 8
VOID: Final = 1 << 9  # priced before the kick-off or the last goal
RESENT: Final = 1 << 10  # void, yet offered again unchanged
DECIDED: Final = 1 << 11
AHEAD: Final = 1 << 12  # priced for a goal that the score does not show yet
REMAINDER: Final = 1 << 13  # a correct score's `other`, which adds nothing to the listed ones
MISFIT: Final = 1 << 14  # at odds with its own book
OUTLIER: Final = 1 << 15  # at odds with the other books
AGREED: Final = 1 << 16  # was close to the other books at some time since its last change
WHOLE: Final = 1 << 17  # came in a bookmaker's first or whole book
DISPUTED: Final = 1 << 18  # at odds with one other book, and nothing says which is right
CONTESTED: Final = 1 << 19  # on either side of a gross dispute
DUE: Final = 1 << 20  # its fault should now be reported
NEW: Final = 1 << 21  # its line had no open quote before, and it has not been sent again

CLOSED: Final = SUSPENDED | PAUSED | WITHDRAWN | EXPIRED
SILENT: Final = CLOSED | VOID | DECIDED | AHEAD
"""Says nothing about the match as it stands."""
UNUSABLE: Final = SILENT | INCOMPLETE | BAD_MARGIN | NO_PRICE | REMAINDER
AT_ODDS: Final = MISFIT | OUTLIER | DISPUTED | CONTESTED
LEFT_OUT: Final = UNUSABLE | MISFIT | OUTLIER | CONTESTED

UNJUDGED: Final = -1.0

# Two cache lines. Every update reads the first line of each quote, and seldom the second.
QUOTE: Final = layout(
    flags="i4",
    code="i4",
    ts="i8",
    share="f4",  # its weight in the consensus, before age and copies
    gap="f4",  # its distance from the other books, or UNJUDGED
    target=("f8", 3),
    alert="i4",  # the number of the open alert that covers it, or 0
    fault="i2",
    basis="i2",
    key="i4",
    margin="f4",
    odds=("f8", 3),
    since="i8",  # when the fault was first seen
    jump="f4",  # the size of its last change
    stake="f4",
    fair=("f4", 3),  # what it should have been; kept only while it is at odds
    misfit="f4",  # its distance from its own book
    padding="i8",
)

BOOK: Final = layout(
    first="i4",
    end="i4",
    feed="i4",  # equal for books that copy one another
    changed="?",  # its own markets need checking again
    standing="?",
    unsure="?",  # a line is left out, but another might as well be the wrong one
    was_out="?",
    results="i4",  # usable lines on the goal difference
    goals="i4",  # other usable lines
    flags="i4",  # of all its quotes together, as of the last fit
    faulty="?",
    oldest_ts="i8",  # none of its unexpired quotes is older
    override="f8",  # a weight from the settings, or negative
    sharpness="f8",
    copies="f8",
    home="f8",  # its own model, or 0
    away="f8",
    rho="f8",
    rmse="f8",
    seen_ts="i8",
    standing_ts="i8",
    replaced_ts="i8",
    suspended_ts="i8",
    suspended="?",
    moved_ts="i8",
    ahead_ts="i8",  # since when it has priced an unreported goal, or 0
    behind="?",  # that goal is one taken back: it prices the score before the last
    ahead_lines="i8",
)

HEAD: Final = layout(
    books="i4",
    quotes="i4",
    feeds="i4",
    status="i4",
    clock="i8",
    era_ts="i8",  # the kick-off or last change of score; earlier quotes are void
    in_play="?",
    blind="?",  # in play with no score known
    after_goal="?",
    suspended="?",
    home_goals="i4",
    away_goals="i4",
    goals_before=("i4", 2),  # the score of the era before, or -1 if it was not known
    home="f8",  # the last model found, or 0; it outlives the quotes, as a starting point
    away="f8",
    rho="f8",
    model_ts="i8",
    usual_rmse="f8",
    rmse="f8",
    home_se="f8",
    away_se="f8",
    fitted_books="i4",
    fitted_quotes="i4",
    outliers="i4",
    anchors=("f8", (3, 3)),  # two recent models, and the one that an open move started from
    anchor_ts=("i8", 2),
    move_ts="i8",  # 0 unless a move is open
    move_code="i4",
    move_leg="i4",
    move_from="f8",
    move_to="f8",
)

STATUSES: Final[tuple[Status, ...]] = (
    "priced",
    "thin",
    "unmodelled",
    "suspect",
    "suspended",
    "ended",
)
PRICED, THIN_PRICED, UNMODELLED, SUSPECT, NO_QUOTES, ENDED = range(len(STATUSES))

FAULTS: Final[dict[int, AlertKind]] = {
    1: "bad_margin",
    2: "fit_residual",
    3: "off_market",
    4: "stale_line",
}
SOUND, MARGIN_FAULT, RESIDUAL_FAULT, MARKET_FAULT, STALE_FAULT = range(5)


def allocate(dtype: np.dtype[Any], size: int, contents: bytes | Records = b"") -> Records:
    """An array that starts on a cache line, and begins with `contents`."""
    memory = np.zeros(size * dtype.itemsize + CACHE_LINE, np.uint8)
    start = -memory.__array_interface__["data"][0] % CACHE_LINE
    # Through bytes, since NumPy copies records field by field.
    raw = (
        np.frombuffer(contents, np.uint8)
        if isinstance(contents, bytes)
        else contents.view(np.uint8)
    )
    memory[start : start + len(raw)] = raw
    return np.ndarray(size, dtype, memory, start)


@inline
def distance(quote: Record, row: Record) -> float:
    """How far the quote's worst selection is from the row's fair probability."""
    worst = 0.0
    for leg in range(row.legs):
        worst = max(worst, abs(quote.target[leg] - row.fair[leg]))
    return worst
