"""One market's odds to the probabilities that a fit aims at, or to the reason there are none."""

from typing import Annotated

from stream_devig import limits, policy
from stream_devig.jit import inner
from stream_devig.pricing.margins import ADDITIVE, MULTIPLICATIVE, NAIVE, remove_margin
from stream_devig.pricing.markets import CORRECT_SCORE, OTHER_SCORE_CODE, count_winners, decode
from stream_devig.pricing.offers import (
    BAD_MARGIN,
    EXCHANGE,
    INCOMPLETE,
    NO_PRICE,
    SUSPENDED,
    TRADED,
    Offer,
)
from stream_devig.pricing.payoffs import count_legs
from stream_devig.records import Record, Table

_LOWEST_TICK, _HIGHEST_TICK = 1.01, 1000.0  # the ends of an exchange's ladder


class Reader(Record):
    method: int
    min_book: float
    max_book: float
    implied: Annotated[Table[float], limits.SCORES_PER_MARKET]
    fair: Annotated[Table[float], limits.SCORES_PER_MARKET]


@inner
def read_markets(reader: Reader, offers: Table[Offer]) -> None:
    """Read each market that is not suspended."""
    first = 0
    while first < len(offers):
        if not offers[first].flags & SUSPENDED:
            _read_market(reader, offers, first)
        first += offers[first].span


@inner
def _read_market(reader: Reader, offers: Table[Offer], first: int) -> None:
    """Set `target`, `margin` and the reading's flags on the market that starts at `first`.

    An incomplete market's targets are its bare inverse odds: it is never scaled to 1.
    """
    head = offers[first]
    market = decode(head.code)[0]
    scores = market == CORRECT_SCORE
    count = head.span if scores else max(count_legs(head.code), 2)
    winners = count_winners(head.code)
    complete = not scores or offers[first + count - 1].code == OTHER_SCORE_CODE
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
        two_sided = (
            two_sided and back <= lay and (lay < _HIGHEST_TICK or back > policy.EXCHANGE_LONG_SHOT)
        )
        placeholder = placeholder or (
            0.0 < back <= _LOWEST_TICK and not 0.0 < lay < policy.EXCHANGE_CERTAINTY
        )

    flags, margin, method = 0, book - 1.0, reader.method
    ceiling = reader.max_book * (2.0 if scores else 1.0)
    if not complete or count < 2:
        flags = INCOMPLETE
    elif head.flags & TRADED:
        flags = NO_PRICE if abs(margin) > policy.TRADED_SLACK else 0
        margin, method = abs(margin) + policy.TRADED_MARGIN, MULTIPLICATIVE
    elif book < reader.min_book - 1e-12:
        flags = BAD_MARGIN
    elif not head.flags & EXCHANGE:
        flags = BAD_MARGIN if book > ceiling else 0
    elif book > policy.WIDEST_EXCHANGE_BOOK or (placeholder and book > policy.TIGHT_EXCHANGE_BOOK):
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
    if not flags & INCOMPLETE and not remove_margin(method, implied[:count], winners, fair)[0]:
        flags |= NO_PRICE

    for i in range(count):
        offer, leg = offers[first + i * scores], i * (not scores)
        if leg == 0:
            offer.target[1] = offer.target[2] = 0.0  # the buffer is used again and again
        offer.target[leg] = fair[i]
        offer.margin = margin
        offer.flags = offer.flags & ~(INCOMPLETE | BAD_MARGIN | NO_PRICE) | flags
        if offer.code == OTHER_SCORE_CODE:
            offer.flags |= NO_PRICE  # it adds nothing to the scores that are listed
