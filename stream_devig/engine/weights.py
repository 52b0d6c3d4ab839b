"""How much each quote counts: its bookmaker's sharpness, shared among its lines and its copies."""

from typing import Final

import numpy as np

from stream_devig.engine.quotes import is_on_result
from stream_devig.engine.state import UNUSABLE
from stream_devig.jit import Record, Records, inline, inner
from stream_devig.pricing.markets import CORRECT_SCORE, unpack
from stream_devig.pricing.offers import EXCHANGE, TRADED

_SAME_PRICE: Final = 0.001
_SCORES_PER_LINE: Final = 8.0  # one correct score says far less than a two-way line does


@inline
def sharpness(margin: float) -> float:
    """The weight of a squared residual, which is 1 at a margin of 5%."""
    return (0.07 / (0.02 + max(margin, 0.0))) ** 2


@inner
def weigh_book(book: Record, quotes: Records) -> None:
    """Split the book's weight within each family of lines, so that more lines buy no more say."""
    results, goals, scores, margin = 0, 0, 0, 0.0
    for index in range(book.first, book.end):
        quote = quotes[index]
        if not quote.flags & UNUSABLE:
            if unpack(quote.code)[0] == CORRECT_SCORE:
                scores += 1
                continue
            margin += quote.margin
            results += is_on_result(quote.code)
            goals += not is_on_result(quote.code)
    # The mean margin, since a single line's may be low only through a typo.
    book.sharpness = sharpness(margin / (results + goals) if results + goals else 0.1)
    if book.override >= 0.0:
        book.sharpness = book.override
    book.results, book.goals = results, goals + (scores > 0)
    for index in range(book.first, book.end):
        quote = quotes[index]
        if not quote.flags & UNUSABLE:
            weight = book.sharpness
            if quote.flags & (EXCHANGE | TRADED):
                # An exchange's spread varies from line to line, and says how well each is known.
                weight = sharpness(quote.margin)
                if book.override >= 0.0:
                    weight = book.override * min(1.0, weight)
            if unpack(quote.code)[0] == CORRECT_SCORE:
                weight *= min(1.0, _SCORES_PER_LINE / scores)
            quote.share = weight / (book.results if is_on_result(quote.code) else book.goals)


@inner
def find_copies(head: Record, books: Records, quotes: Records, owner: int) -> None:
    """Join the book to the feed of another with the same prices, or give it one of its own."""
    book = books[owner]
    before, feed = np.int64(book.feed), np.int64(0)
    for other in range(head.books):
        if other != owner and _is_copy(book, books[other], quotes):
            feed = books[other].feed
            if feed == before:
                return
    if not feed:
        if book.copies == 1.0:
            return
        head.feeds += 1
        feed = head.feeds
    book.feed = feed
    for one in range(head.books):
        if np.int64(books[one].feed) in (feed, before):
            books[one].copies = 0.0
            for other in range(head.books):
                books[one].copies += books[other].feed == books[one].feed


@inline
def _is_copy(one: Record, other: Record, quotes: Records) -> bool:
    """Three lines in four must match, since a copy takes a moment to follow."""
    same, same_prices, different = 0, 0, 0
    i, j = one.first, other.first
    while i < one.end and j < other.end and different <= 2 + same:
        a, b = quotes[i], quotes[j]
        i, j = i + (a.key <= b.key), j + (b.key <= a.key)
        if a.key == b.key and not (a.flags | b.flags) & UNUSABLE:
            alike = abs(a.margin - b.margin) <= 2.0 * _SAME_PRICE
            for leg in range(3):
                alike = alike and abs(a.target[leg] - b.target[leg]) <= _SAME_PRICE
            same, different = same + alike, different + (not alike)
            same_prices += alike * (1 + (a.target[1] > 0.0) + (a.target[2] > 0.0))
    allowance = 1 if one.feed == other.feed else 3
    return bool(same_prices >= 3 and same >= allowance * different)
