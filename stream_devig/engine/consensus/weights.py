"""How much each quote counts: its bookmaker's sharpness, shared among its lines and its copies."""

from stream_devig import policy
from stream_devig.engine.state import UNUSABLE, Book, Segment, quotes_of
from stream_devig.jit import inline, inner
from stream_devig.pricing.markets import FIRST_SCORE_CODE, is_on_result
from stream_devig.pricing.offers import EXCHANGE, TRADED


@inline
def sharpness(margin: float) -> float:
    """The weight of a squared residual, which is 1 at the usual margin."""
    floor = policy.MARGIN_FLOOR
    return ((floor + policy.USUAL_MARGIN) / (floor + max(margin, 0.0))) ** 2


@inner
def weigh_book(segment: Segment, owner: int) -> None:
    """Split the book's weight within each family of lines, so that more lines buy no more say."""
    book, source = segment.books[owner], segment.sources[owner]
    results, goals, scores, margin = 0, 0, 0, 0.0
    for quote in quotes_of(segment, book):
        if quote.flags & UNUSABLE:
            continue
        if quote.code >= FIRST_SCORE_CODE:
            scores += 1
        else:
            margin += quote.margin
            results += is_on_result(quote.code)
            goals += not is_on_result(quote.code)
    override = 0.0 if source.skew else source.weight
    # The mean margin, since a single line's may be low only through a typo.
    margin = margin / (results + goals) if results + goals else policy.CORRECT_SCORE_MARGIN
    book.sharpness = sharpness(margin) if override < 0.0 else override
    book.results, book.goals = results, goals + (scores > 0)
    for quote in quotes_of(segment, book):
        if not quote.flags & UNUSABLE:
            weight = book.sharpness
            if quote.flags & (EXCHANGE | TRADED):
                # An exchange's spread varies from line to line, and says how well each is known.
                weight = sharpness(quote.margin)
                if override >= 0.0:
                    weight = override * min(1.0, weight)
            if quote.code >= FIRST_SCORE_CODE:
                weight *= min(1.0, policy.SCORES_PER_LINE / scores)
            quote.share = weight / (book.results if is_on_result(quote.code) else book.goals)


@inner
def find_copies(segment: Segment, owner: int) -> None:
    """Join the book to the feed of another with the same prices, or give it one of its own."""
    book = segment.books[owner]
    before, feed = int(book.feed), 0
    for index, other in enumerate(segment.books):
        if index != owner and _is_copy(segment, book, other):
            feed = int(other.feed)
            if feed == before:
                return
    if not feed:
        if book.copies == 1:
            return
        segment.fit.feeds += 1
        feed = int(segment.fit.feeds)
    book.feed, joined, left = feed, 0, 0
    for other in segment.books:
        joined, left = joined + (other.feed == feed), left + (other.feed == before)
    for other in segment.books:
        other.copies = (
            joined if other.feed == feed else left if other.feed == before else other.copies
        )


@inline
def _is_copy(segment: Segment, one: Book, other: Book) -> bool:
    """Most lines must match, but not all, since a copy takes a moment to follow."""
    same, same_prices, different = 0, 0, 0
    i, j = one.first, other.first
    while i < one.end and j < other.end and different <= 2 + same:
        a, b = segment.quotes[i], segment.quotes[j]
        i, j = i + (a.key <= b.key), j + (b.key <= a.key)
        if a.key == b.key and not (a.flags | b.flags) & UNUSABLE:
            alike = abs(a.margin - b.margin) <= 2.0 * policy.SAME_PRICE
            for leg in range(3):
                alike = alike and abs(a.target[leg] - b.target[leg]) <= policy.SAME_PRICE
            same, different = same + alike, different + (not alike)
            same_prices += alike * (1 + int(a.target[1] > 0.0) + int(a.target[2] > 0.0))
    allowance = 1 if one.feed == other.feed else policy.COPY_RATIO
    return same_prices >= 3 and same >= allowance * different
