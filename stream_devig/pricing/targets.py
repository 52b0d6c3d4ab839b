"""One market's odds to the probabilities that a fit aims at, or to the reason there are none."""

from typing import Final

import numpy as np

from stream_devig import limits
from stream_devig.jit import Record, Records, inner, layout
from stream_devig.pricing.margins import ADDITIVE, MULTIPLICATIVE, NAIVE, method_code, remove_margin
from stream_devig.pricing.markets import CORRECT_SCORE, DOUBLE_CHANCE, OTHER_SCORE, unpack
from stream_devig.pricing.offers import (
    BAD_MARGIN,
    EXCHANGE,
    INCOMPLETE,
    NO_PRICE,
    SUSPENDED,
    TRADED,
)
from stream_devig.pricing.payoffs import count_legs

_WIDEST_EXCHANGE: Final = 1.25
_LOWEST_TICK, _HIGHEST_TICK = 1.01, 1000.0
_TRADED_MARGIN: Final = (
    0.05  # last trades come from different moments, so trust them as a soft book
)
_TRADED_SLACK: Final = 0.1

READER: Final = layout(
    method="i8",
    min_book="f8",
    max_book="f8",
    implied=("f8", limits.SCORES_PER_MARKET),
    fair=("f8", limits.SCORES_PER_MARKET),
)


def new_reader(method: str, min_book: float, max_book: float) -> Records:
    reader = np.zeros(1, READER)
    reader["method"], reader["min_book"], reader["max_book"] = (
        method_code(method),
        min_book,
        max_book,
    )
    return reader


@inner
def read_markets(reader: Record, offers: Records, count: int) -> None:
    """Read each market among the first `count` offers, unless it is suspended."""
    first = 0
    while first < count:
        if not offers[first].flags & SUSPENDED:
            _read_market(reader, offers, first)
        first += offers[first].span


@inner
def _read_market(reader: Record, offers: Records, first: int) -> None:
    """Set `target`, `margin` and the reading's flags on the market that starts at `first`.

    An incomplete market's targets are its bare inverse odds: it is never scaled to 1.
    """
    head = offers[first]
    market = unpack(head.code)[0]
    scores = market == CORRECT_SCORE
    count = head.span if scores else max(count_legs(head.code), 2)
    winners = 2 if market == DOUBLE_CHANCE else 1
    complete = not scores or unpack(offers[first + count - 1].code)[1] == OTHER_SCORE
    implied, fair = reader.implied, reader.fair
    # A correct score's selections run across offers; any other market's, across one offer's legs.

    book, lay_book, two_sided, placeholder = 0.0, 0.0, True, False
    for i in range(count):
        offer, leg = offers[first + i * scores], i * (not scores)
        back, lay = offer.odds[leg], offer.lay[leg]
        implied[i] = fair[i] = 1.0 / back if back else 0.0
        book += implied[i] / winners
        lay_book += 1.0 / (lay * winners) if lay else 0.0
        complete = complete and back > 0.0
        two_sided = two_sided and back <= lay and (lay < _HIGHEST_TICK or back > 20.0)
        placeholder = placeholder or (0.0 < back <= _LOWEST_TICK and not 0.0 < lay < 1.1)

    flags, margin, method = 0, book - 1.0, reader.method
    ceiling = reader.max_book * (2.0 if scores else 1.0)
    if not complete or count < 2:
        flags = INCOMPLETE
    elif head.flags & TRADED:
        flags = NO_PRICE if abs(margin) > _TRADED_SLACK else 0
        margin, method = abs(margin) + _TRADED_MARGIN, MULTIPLICATIVE
    elif book < reader.min_book - 1e-12:
        flags = BAD_MARGIN
    elif not head.flags & EXCHANGE:
        flags = BAD_MARGIN if book > ceiling else 0
    elif book > _WIDEST_EXCHANGE or (placeholder and book > 1.03):
        flags = NO_PRICE
    elif two_sided:
        # The same share of the way from back to lay for all, so that each stays within its spread.
        inwards = min(max(margin, 0.0) / max(book - lay_book, 1e-12), 1.0)
        for i in range(count):
            offer, leg = offers[first + i * scores], i * (not scores)
            implied[i] -= inwards * (implied[i] - 1.0 / offer.lay[leg])
        method = MULTIPLICATIVE
    if method == NAIVE and count == 2:
        method = ADDITIVE  # a two-way line has one target: the one nearest both inverse odds
    if not flags & INCOMPLETE and not remove_margin(method, implied, count, winners, fair)[0]:
        flags |= NO_PRICE

    for i in range(count):
        offer, leg = offers[first + i * scores], i * (not scores)
        if leg == 0:
            offer.target[1] = offer.target[2] = 0.0  # the buffer is used again and again
        offer.target[leg] = fair[i]
        offer.margin = margin
        offer.flags = offer.flags & ~(INCOMPLETE | BAD_MARGIN | NO_PRICE) | flags
