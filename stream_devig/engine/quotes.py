"""Keeping each bookmaker's latest quotes: storing, replacing, suspending and expiring them."""

from typing import Final

from stream_devig.engine.state import (
    AGREED,
    AHEAD,
    DECIDED,
    EXPIRED,
    MISFIT,
    NEW,
    OUTLIER,
    PAUSED,
    REMAINDER,
    RESENT,
    SILENT,
    UNJUDGED,
    VOID,
    WITHDRAWN,
)
from stream_devig.engine.workspace import life
from stream_devig.jit import Record, Records, inline, inner
from stream_devig.pricing.markets import (
    FIRST_SCORE_CODE,
    HANDICAP,
    OTHER_SCORE_CODE,
    unpack,
)
from stream_devig.pricing.offers import EXCHANGE, SUSPENDED
from stream_devig.pricing.payoffs import count_legs, is_decided

_NOTICEABLE: Final = 0.02  # a change that counts as the bookmaker moving


@inline
def find(book: Record, quotes: Records, key: int) -> int:
    """Where the book's quote of this line is, or would go."""
    low, high = int(book.first), int(book.end)
    while low < high:
        middle = (low + high) // 2
        if quotes[middle].key < key:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def holds(book: Record, quotes: Records, index: int, key: int) -> bool:
    return bool(index < book.end and quotes[index].key == key)


@inline
def is_unchanged(quote: Record, offer: Record) -> bool:
    same = quote.basis == offer.basis
    for leg in range(3):
        same = same and quote.odds[leg] == offer.odds[leg]
    # Lay odds are not kept, but they show in the target.
    return bool(same and (quote.target[0] == offer.target[0] or not offer.flags & EXCHANGE))


@inline
def _held_since(book: Record, quotes: Records, at: int, key: int) -> int:
    """The time of the book's last word on the line that is, or would go, at `at`."""
    if (
        key >= FIRST_SCORE_CODE
        and book.end > book.first
        and quotes[book.end - 1].key >= FIRST_SCORE_CODE
    ):
        at = book.end - 1
    elif not holds(book, quotes, at, key):
        return int(book.replaced_ts)
    return int(max(quotes[at].ts, book.replaced_ts))


@inner
def survey(
    work: Record, head: Record, book: Record, quotes: Records, offers: Records, count: int, ts: int
) -> tuple[bool, int]:
    """Whether storing the offers would change anything, and how many new lines it would add."""
    fresh, new = False, 0
    for index in range(count if ts > _horizon(work, head) else 0):
        offer = offers[index]
        at = find(book, quotes, offer.key)
        since = _held_since(book, quotes, at, offer.key)
        if ts < since:
            continue
        if not holds(book, quotes, at, offer.key):
            fresh, new = True, new + 1
        elif ts > quotes[at].ts:
            fresh = True
        elif offer.flags & SUSPENDED:
            fresh = fresh or not quotes[at].flags & SUSPENDED
        else:
            closed = quotes[at].flags & (SUSPENDED | WITHDRAWN) != 0
            fresh = fresh or closed or not is_unchanged(quotes[at], offer)
    return fresh, new


@inner
def is_superseded(book: Record, quotes: Records, offers: Records, count: int, ts: int) -> bool:
    """Tells a late update from a duplicate, of those that change nothing."""
    same_time = True
    for index in range(count):
        key = offers[index].key
        same_time = same_time and ts == _held_since(book, quotes, find(book, quotes, key), key)
    return not same_time


@inner
def store(
    work: Record,
    head: Record,
    books: Records,
    quotes: Records,
    owner: int,
    offers: Records,
    count: int,
    ts: int,
    marks: int,
) -> None:
    """Write the offers that are not late into a book, each with the flags `marks`.

    RESENT among the marks is for void quotes that come again unchanged; without it they count
    as fresh.
    """
    book, next_market = books[owner], 0
    book.changed = True
    for index in range(count):
        offer = offers[index]
        starts_market = index == next_market
        next_market += offer.span * starts_market
        at = find(book, quotes, offer.key)
        if ts < _held_since(book, quotes, at, offer.key):
            continue
        if offer.key >= FIRST_SCORE_CODE and starts_market:
            _replace_scores(book, quotes, offers, index, ts)
        if not holds(book, quotes, at, offer.key):
            _insert(head, books, quotes, owner, at, offer.key, ts)
        if offer.flags & SUSPENDED:
            quotes[at].flags |= SUSPENDED
        else:
            _write(work, head, book, quotes[at], offer, marks)
        quotes[at].ts = ts


@inline
def _write(
    work: Record, head: Record, book: Record, quote: Record, offer: Record, marks: int
) -> None:
    flags = offer.flags | (quote.flags & (MISFIT | OUTLIER)) | (marks & ~RESENT)
    if offer.code == OTHER_SCORE_CODE:
        flags |= REMAINDER
    if is_decided(offer.code, head.home_goals, head.away_goals):
        flags |= DECIDED
    if is_unchanged(quote, offer):
        if quote.flags & VOID and marks & RESENT:
            flags |= VOID | RESENT
        elif not quote.flags & VOID:
            flags = flags & ~AHEAD | quote.flags & (AGREED | AHEAD)
        quote.flags = flags
        return

    jump = 0.0
    age = head.clock - max(quote.ts, book.standing_ts)
    if quote.flags & SILENT & ~(SUSPENDED | PAUSED) or age >= life(work, head, book):
        flags |= NEW
    else:
        work.repriced = True
        for leg in range(count_legs(offer.code)):
            jump = max(jump, abs(offer.target[leg] - quote.target[leg]))
        if jump > _NOTICEABLE:
            book.moved_ts = head.clock
    quote.flags, quote.jump, quote.gap = flags, jump, 0.0
    quote.code, quote.basis, quote.margin = offer.code, offer.basis, offer.margin
    for leg in range(3):
        quote.odds[leg], quote.target[leg] = offer.odds[leg], offer.target[leg]


@inner
def _replace_scores(book: Record, quotes: Records, offers: Records, start: int, ts: int) -> None:
    """A correct-score market is replaced or suspended as a whole, though held score by score."""
    suspended = offers[start].flags & SUSPENDED
    for index in range(find(book, quotes, FIRST_SCORE_CODE), book.end):
        quote = quotes[index]
        if suspended or not _is_offered(offers, start, start + offers[start].span, quote.key):
            quote.flags |= SUSPENDED if suspended else WITHDRAWN
            quote.ts = ts


@inline
def _is_offered(offers: Records, start: int, end: int, key: int) -> bool:
    while start < end and offers[start].key != key:
        start += 1
    return start < end


@inner
def _insert(
    head: Record, books: Records, quotes: Records, owner: int, at: int, key: int, ts: int
) -> None:
    for index in range(head.quotes, at, -1):
        quotes[index] = quotes[index - 1]
    _resize(head, books, owner, 1)
    quote = quotes[at]
    quote.key = quote.code = key
    quote.flags, quote.gap, quote.ts = WITHDRAWN, UNJUDGED, ts
    quote.since = quote.alert = quote.fault = quote.basis = 0
    quote.share = quote.margin = quote.jump = quote.stake = quote.misfit = 0.0
    for leg in range(3):
        quote.odds[leg] = quote.target[leg] = quote.fair[leg] = 0.0


@inline
def _resize(head: Record, books: Records, owner: int, change: int) -> None:
    head.quotes += change
    books[owner].end += change
    for later in range(owner + 1, head.books):
        books[later].first += change
        books[later].end += change


@inner
def withdraw_others(book: Record, quotes: Records, offers: Records, count: int, ts: int) -> bool:
    """Withdraw what the offers leave out, unless it is newer. True if anything changed."""
    if ts < book.replaced_ts:
        return False
    changed, book.replaced_ts = ts > book.replaced_ts, ts
    for index in range(book.first, book.end):
        quote = quotes[index]
        if quote.flags & WITHDRAWN or quote.ts > ts:
            continue
        if quote.ts < ts or not _is_offered(offers, 0, count, quote.key):
            quote.flags |= WITHDRAWN
            book.changed = changed = True
    return bool(changed)


@inner
def pause(book: Record, quotes: Records, ts: int, paused: bool) -> bool:
    """Suspend or resume a bookmaker. True if anything changed."""
    if ts < book.suspended_ts:
        return False
    changed = book.suspended != paused or ts > book.suspended_ts
    book.suspended, book.suspended_ts = paused, ts
    for index in range(book.first, book.end):
        quote = quotes[index]
        flags = quote.flags | PAUSED if paused and quote.ts <= ts else quote.flags & ~PAUSED
        changed = changed or flags != quote.flags
        quote.flags = flags
    book.changed = book.changed or changed
    return bool(changed)


@inline
def _horizon(work: Record, head: Record) -> int:
    return int(head.clock - max(work.prematch_ttl, max(work.live_ttl, work.standing_ttl)))


@inner
def forget_old(work: Record, head: Record, books: Records, quotes: Records, owner: int) -> None:
    """Drop a book's quotes that are too old to matter, even as a guard against late ones."""
    book = books[owner]
    horizon = _horizon(work, head)
    for index in range(book.end - 1, book.first - 1, -1):
        quote = quotes[index]
        if quote.ts < horizon and quote.flags & (EXPIRED | WITHDRAWN) and not quote.alert:
            if book.standing and not quote.flags & WITHDRAWN:
                continue
            for later in range(index + 1, head.quotes):
                quotes[later - 1] = quotes[later]
            _resize(head, books, owner, -1)


@inline
def expire(work: Record, head: Record, book: Record, quotes: Records) -> None:
    oldest_valid = head.clock - life(work, head, book) + 1
    if book.oldest_ts >= oldest_valid and not book.changed:
        return
    book.oldest_ts = head.clock
    for index in range(book.first, book.end):
        quote = quotes[index]
        ts = max(quote.ts, book.standing_ts)
        if ts >= oldest_valid:
            book.oldest_ts = min(book.oldest_ts, ts)
        if (quote.flags & EXPIRED == 0) != (ts >= oldest_valid):
            quote.flags ^= EXPIRED
            book.changed = True


@inline
def is_on_result(code: int) -> bool:
    """Lines fall in two families: on the goal difference, and on the number of goals."""
    return unpack(code)[0] <= HANDICAP
