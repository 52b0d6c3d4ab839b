"""Keeping each bookmaker's latest quotes: storing, replacing, suspending and expiring them."""

from stream_devig import policy
from stream_devig.engine.state import (
    AGREED,
    DECIDED,
    EXPIRED,
    HELD,
    MISFIT,
    OUTLIER,
    PAUSED,
    RESENT,
    SILENT,
    UNJUDGED,
    VOID,
    WITHDRAWN,
    Book,
    Quote,
    Segment,
    quotes_of,
)
from stream_devig.engine.workspace import Task, Workspace, life
from stream_devig.jit import copy, inline, inner, pasted
from stream_devig.pricing.markets import FIRST_SCORE_CODE, decode_score
from stream_devig.pricing.offers import SUSPENDED, Offer
from stream_devig.pricing.payoffs import count_legs, is_decided
from stream_devig.records import Table


@pasted
def offers_of(work: Workspace, task: Task) -> Table[Offer]:
    return work.offers[task.first : task.end]


@inline
def find(segment: Segment, book: Book, key: int) -> int:
    """Where the book's quote of this line is, or would go."""
    low, high = int(book.first), int(book.end)
    while low < high:
        middle = (low + high) // 2
        if segment.quotes[middle].key < key:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def holds(segment: Segment, book: Book, index: int, key: int) -> bool:
    return index < book.end and segment.quotes[index].key == key


@inline
def _lay_book(offer: Offer) -> float:
    total = 0.0
    for lay in offer.lay:
        total += 1.0 / lay if lay else 0.0
    return total


@inline
def is_unchanged(quote: Quote, offer: Offer) -> bool:
    same = quote.basis == offer.basis and abs(quote.lay_book - _lay_book(offer)) < 1e-6
    for leg in range(3):
        same = same and quote.odds[leg] == offer.odds[leg]
    return same


@inline
def _last_word(segment: Segment, book: Book, at: int, key: int) -> int:
    """The time of the book's last word on the line that is, or would go, at `at`."""
    quotes = segment.quotes
    if book.end > book.first and min(key, quotes[book.end - 1].key) >= FIRST_SCORE_CODE:
        at = book.end - 1
    elif not holds(segment, book, at, key):
        return book.replaced_ts
    return max(quotes[at].ts, book.replaced_ts)


@inner
def count_new_lines(segment: Segment, book: Book, offers: Table[Offer]) -> int:
    new = 0
    for offer in offers:
        new += not holds(segment, book, find(segment, book, offer.key), offer.key)
    return new


@inner
def survey(segment: Segment, book: Book, offers: Table[Offer], ts: int) -> tuple[bool, bool, bool]:
    """Whether any offer would change its quote, any has other odds, and any is superseded."""
    fresh, repriced, superseded = False, False, False
    for offer in offers:
        at = find(segment, book, offer.key)
        if ts < _last_word(segment, book, at, offer.key):
            superseded = True
            continue
        is_open = not offer.flags & SUSPENDED
        if not holds(segment, book, at, offer.key):
            fresh, repriced = True, repriced or is_open
            continue
        quote = segment.quotes[at]
        differs = is_open and not is_unchanged(quote, offer)
        closed = quote.flags & (SUSPENDED | WITHDRAWN if is_open else SUSPENDED) != 0
        fresh = fresh or differs or ts > quote.ts or closed == is_open
        repriced = repriced or differs
    return fresh, repriced, superseded


@inner
def store(work: Workspace, segment: Segment, owner: int, task: Task, marks: int) -> None:
    """Write the offers that are not late into a book, each with the flags `marks`.

    RESENT among the marks is for void quotes that come again unchanged; without it they count
    as fresh.
    """
    book, offers, next_market = segment.books[owner], offers_of(work, task), 0
    most = len(offers) > 1 and len(offers) >= policy.WHOLE_BOOK * (book.results + book.goals)
    is_whole = task.replace or book.first == book.end or most
    book.changed = True
    for index, offer in enumerate(offers):
        starts_market = index == next_market
        next_market += offer.span * starts_market
        at = find(segment, book, offer.key)
        if task.ts < _last_word(segment, book, at, offer.key):
            continue
        if offer.key >= FIRST_SCORE_CODE and starts_market:
            _replace_scores(segment, book, offers[index:next_market], task.ts)
        if not holds(segment, book, at, offer.key):
            _insert(work, segment, owner, at, offer.key)
        quote = segment.quotes[at]
        if offer.flags & SUSPENDED:
            quote.flags |= SUSPENDED
        else:
            moved = _write(work, segment, quote, offer, marks | _lapsed(work, segment, book, quote))
            book.moved_ts = segment.match.clock if moved else book.moved_ts
            quote.in_whole_book = is_whole
        quote.ts = task.ts


@inline
def _lapsed(work: Workspace, segment: Segment, book: Book, quote: Quote) -> int:
    age = segment.match.clock - max(quote.ts, book.standing_ts)
    return EXPIRED if age >= life(work, segment.match, book) else 0


@inline
def _write(work: Workspace, segment: Segment, quote: Quote, offer: Offer, marks: int) -> bool:
    """EXPIRED among the marks is of the old quote. True if the bookmaker has moved."""
    flags = offer.flags | quote.flags & (MISFIT | OUTLIER) | marks & ~(RESENT | EXPIRED)
    home, away = decode_score(segment.match.play.score)
    flags |= DECIDED if is_decided(offer.code, home, away) else 0
    jump, quote.is_new = 0.0, False
    if is_unchanged(quote, offer):
        if quote.flags & VOID and marks & RESENT:
            flags |= VOID | RESENT
        elif not quote.flags & VOID:
            flags = flags & ~HELD | quote.flags & (AGREED | HELD)
    else:
        quote.is_new = (quote.flags & SILENT & ~(SUSPENDED | PAUSED)) | (marks & EXPIRED) != 0
        for leg in range(0 if quote.is_new else count_legs(offer.code)):
            jump = max(jump, abs(offer.target[leg] - quote.target[leg]))
        work.repriced = work.repriced or not quote.is_new
        quote.jump, quote.gap, quote.lay_book = jump, 0.0, _lay_book(offer)
        quote.code, quote.basis = offer.code, offer.basis
    quote.flags, quote.margin, quote.carried = flags, offer.margin, 0
    for leg in range(3):
        quote.odds[leg], quote.target[leg] = offer.odds[leg], offer.target[leg]
    return jump > policy.NOTICEABLE_MOVE


@inner
def _replace_scores(segment: Segment, book: Book, scores: Table[Offer], ts: int) -> None:
    """A correct-score market is replaced or suspended as a whole, though held score by score."""
    suspended = scores[0].flags & SUSPENDED
    for quote in segment.quotes[find(segment, book, FIRST_SCORE_CODE) : book.end]:
        if suspended or not _is_offered(scores, quote.key):
            quote.flags |= SUSPENDED if suspended else WITHDRAWN
            quote.ts = ts


@inline
def _is_offered(offers: Table[Offer], key: int) -> bool:
    index = 0
    while index < len(offers) and offers[index].key != key:
        index += 1
    return index < len(offers)


@inner
def _insert(work: Workspace, segment: Segment, owner: int, at: int, key: int) -> None:
    quotes = segment.quotes
    for index in range(segment.fit.quotes, at, -1):
        copy(quotes[index - 1], quotes[index])
    _resize(segment, owner, 1)
    quote = quotes[at]
    copy(work.blank_quote, quote)
    quote.key = quote.code = key
    quote.flags, quote.gap = WITHDRAWN, UNJUDGED


@inline
def _resize(segment: Segment, owner: int, change: int) -> None:
    segment.fit.quotes += change
    segment.books[owner].end += change
    for later in segment.books[owner + 1 :]:
        later.first += change
        later.end += change


@inner
def direct(work: Workspace, segment: Segment, book: Book, task: Task) -> bool:
    """Do what the update asks of its bookmaker's other quotes. True if that changed anything."""
    changed = task.replace and _withdraw_others(segment, book, offers_of(work, task), task.ts)
    if task.has_news and task.suspends and _pause(segment, book, task.ts, task.suspends > 0):
        changed = True
    if task.standing and task.ts > book.standing_ts:
        book.standing_ts, book.oldest_ts, changed = task.ts, 0, True
    return changed


@inline
def _withdraw_others(segment: Segment, book: Book, offers: Table[Offer], ts: int) -> bool:
    """Withdraw what the offers leave out, unless it is newer."""
    if ts < book.replaced_ts:
        return False
    changed, book.replaced_ts = ts > book.replaced_ts, ts
    for quote in quotes_of(segment, book):
        if quote.flags & WITHDRAWN or quote.ts > ts:
            continue
        if quote.ts < ts or not _is_offered(offers, quote.key):
            quote.flags |= WITHDRAWN
            book.changed = changed = True
    return changed


@inline
def _pause(segment: Segment, book: Book, ts: int, paused: bool) -> bool:
    if ts < book.suspended_ts:
        return False
    changed = book.suspended != paused or ts > book.suspended_ts
    book.suspended, book.suspended_ts = paused, ts
    for quote in quotes_of(segment, book):
        flags = quote.flags | PAUSED if paused and quote.ts <= ts else quote.flags & ~PAUSED
        changed = changed or flags != quote.flags
        quote.flags = flags
    book.changed = book.changed or changed
    return changed


@inline
def horizon(work: Workspace, segment: Segment) -> int:
    """Quotes from this time or before are too old to matter, even as a guard against late ones."""
    return segment.match.clock - max(work.prematch_ttl, work.live_ttl, work.standing_ttl)


@inner
def forget_old(work: Workspace, segment: Segment, owner: int) -> None:
    book, quotes, oldest = segment.books[owner], segment.quotes, horizon(work, segment)
    gone = WITHDRAWN if book.standing else WITHDRAWN | EXPIRED
    kept = book.first
    for index in range(book.first, book.end):
        quote = quotes[index]
        if quote.ts >= oldest or not quote.flags & gone or quote.case.alert:
            if kept != index:
                copy(quote, quotes[kept])
            kept += 1
    dropped = book.end - kept
    if dropped:
        for index in range(book.end, segment.fit.quotes):
            copy(quotes[index], quotes[index - dropped])
        _resize(segment, owner, -dropped)


@inline
def expire(work: Workspace, segment: Segment, book: Book) -> None:
    clock = segment.match.clock
    oldest_valid = clock - life(work, segment.match, book) + 1
    if book.oldest_ts >= oldest_valid and not book.changed:
        return
    book.oldest_ts = clock
    for quote in quotes_of(segment, book):
        ts = max(quote.ts, book.standing_ts)
        if ts >= oldest_valid:
            book.oldest_ts = min(book.oldest_ts, ts)
        if (quote.flags & EXPIRED == 0) != (ts >= oldest_valid):
            quote.flags ^= EXPIRED
            book.changed = True
