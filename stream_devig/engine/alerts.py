"""Raising and clearing alerts, so that one fault makes one alert and each is cleared once.

An alert covers one or more quotes of one bookmaker, and stays open while any of them is at fault.
"""

import hashlib
from collections import defaultdict
from typing import Final

import numpy as np
from msgspec import structs

from stream_devig.engine.explain import explain_fault, explain_move
from stream_devig.engine.match import MOVE_ALERT, Match
from stream_devig.engine.state import (
    CLOSED,
    DUE,
    EXPIRED,
    FAULTS,
    MARGIN_FAULT,
    MARKET_FAULT,
    RESENT,
    SILENT,
)
from stream_devig.jit import Record
from stream_devig.messages import Alert, to_datetime
from stream_devig.pricing.markets import (
    FIRST_SCORE_CODE,
    MATCH_RESULT,
    encode,
)
from stream_devig.settings import Settings

_MANY: Final = 3  # this many wrong markets in one book have one cause


def review_faults(match: Match, settings: Settings) -> list[Alert]:
    """Clear the alerts whose quotes are all sound again, then raise those that are due."""
    quotes = match.quotes[: match.head[0]["quotes"]]
    ends = match.books["end"][: len(match.bookmakers)]
    involved = np.flatnonzero(quotes["fault"] | quotes["alert"])
    faulty: dict[int, list[Record]] = defaultdict(list)
    ended: dict[int, str] = {}
    for index, owner in zip(involved, np.searchsorted(ends, involved, "right"), strict=True):
        quote = quotes[index]
        if quote["fault"]:
            faulty[owner].append(quote)
        else:
            ended[int(quote["alert"])] = _why_ended(match, quote["flags"])
            quote["alert"] = 0
    covering = set(quotes["alert"][involved].tolist())
    alerts = [clear(match, n, match.clock, why) for n, why in ended.items() if n not in covering]

    names = list(match.bookmakers)
    for owner, wrong in faulty.items():
        for group in _by_cause(wrong):
            due = [quote for quote in group if quote["flags"] & DUE]
            if not due:
                continue
            number = _alert_to_join(match, settings, group, due)
            if not number:
                group = [quote for quote in group if not quote["alert"]]
                number = match.alerts_raised + 1
                worst = max(due, key=_gravity)
                lines = len(set(map(_market_of, group)))
                kind = FAULTS[worst["fault"]]
                alert = explain_fault(match, settings, names[owner], kind, worst, lines)
                alerts.append(_raise(match, number, alert))
            for quote in group:
                quote["alert"] = quote["alert"] or number
                quote["flags"] &= ~DUE
    return alerts


def review_move(match: Match, settings: Settings) -> list[Alert]:
    moving = bool(match.head[0]["move_ts"])
    if moving == (MOVE_ALERT in match.alerts):
        return []
    if moving:
        return [_raise(match, MOVE_ALERT, explain_move(match, settings))]
    return [clear(match, MOVE_ALERT, match.clock, "the move is over")]


def clear_all(match: Match, ts: int, why: str) -> list[Alert]:
    return [clear(match, number, ts, why) for number in list(match.alerts)]


def clear(match: Match, number: int, ts: int, why: str) -> Alert:
    raised = match.alerts.pop(number)
    message = f"Cleared, {why}: {raised.message}"
    return structs.replace(raised, state="cleared", ts=to_datetime(ts), message=message)


def _raise(match: Match, number: int, alert: Alert) -> Alert:
    match.alerts_raised += 1
    identity = f"{match.match_id}\n{match.seq}\n{alert.kind}\n{alert.bookmaker}\n"
    identity += f"{alert.market}\n{alert.line}\n{alert.selection}"
    alert.alert_id = hashlib.blake2b(identity.encode(errors="replace"), digest_size=8).hexdigest()
    match.alerts[number] = structs.replace(alert)
    return alert


def _alert_to_join(match: Match, settings: Settings, group: list[Record], due: list[Record]) -> int:
    """The group's open alert, unless the due quotes leapt long after it: that is a new fault."""
    covered = max((q for q in group if q["alert"]), key=lambda quote: quote["since"], default=None)
    if covered is None:
        return 0
    grace = 1000 * (settings.live_grace if match.in_play else settings.prematch_grace)
    separate = any(
        quote["jump"] > settings.outlier_threshold
        and quote["since"] - covered["since"] > 2 * grace
        and _market_of(quote) != _market_of(covered)
        for quote in due
    )
    return 0 if separate else int(covered["alert"])


def _by_cause(wrong: list[Record]) -> list[list[Record]]:
    """Group one book's faulty quotes by the alert that should cover them."""
    markets: dict[bool, set[int]] = defaultdict(set)
    for quote in wrong:
        markets[quote["fault"] == MARGIN_FAULT].add(_market_of(quote))
    groups: dict[tuple[bool, int], list[Record]] = defaultdict(list)
    for quote in wrong:
        margin = quote["fault"] == MARGIN_FAULT
        # Lines that agree with their own book but not with the market are one opinion.
        shared = quote["fault"] >= MARKET_FAULT or len(markets[margin]) >= _MANY
        groups[margin, 0 if shared else _market_of(quote)].append(quote)
    return list(groups.values())


def _market_of(quote: Record) -> int:
    return min(int(quote["key"]), FIRST_SCORE_CODE)


def _gravity(quote: Record) -> tuple[float, int]:
    """Ranks a group's quotes. Among lines about as wrong, traders know the main markets best."""
    size = max(quote["gap"], 0) or quote["misfit"]
    if quote["flags"] & RESENT:
        size = 0
    return size * (1.15 if quote["key"] == encode(MATCH_RESULT, 0) else 1), -quote["key"]


def _why_ended(match: Match, flags: int) -> str:
    if match.suspended:
        return "the match is suspended"
    if flags & EXPIRED:
        return "the quote has expired"
    if flags & CLOSED:
        return "the line is withdrawn"
    return "play has overtaken the quote" if flags & SILENT else "the line is mended"
