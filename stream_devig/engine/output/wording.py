"""An alert's figures and sentence, with the likely cause where the numbers show one."""

import hashlib
import math
from typing import Final, get_args

from stream_devig import policy
from stream_devig.engine.state import DISPUTED, PREMATCH, RESENT, SHARP_MOVE, UNJUDGED, get
from stream_devig.engine.store import Held
from stream_devig.engine.workspace import Finding
from stream_devig.messages import Alert, AlertKind, Cause, to_datetime
from stream_devig.pricing.distribution import MAX_RATE, MIN_RATE, rho_range
from stream_devig.pricing.markets import HANDICAPS, TOTALS, decode, decode_score, describe, encode
from stream_devig.pricing.model import DixonColes
from stream_devig.records import as_array
from stream_devig.settings import Settings

CLEARED_BECAUSE: Final = (
    "the line is mended",
    "play has overtaken the quote",
    "the line is withdrawn",
    "the quote has expired",
    "the match is suspended",
    "the move is over",
)
"""By the reasons in `lifecycle`."""
_KINDS: Final[tuple[AlertKind, ...]] = get_args(AlertKind)


def build_alert(held: Held, settings: Settings, finding: Finding, ts: int) -> Alert:
    explain = _explain_move if finding.kind == SHARP_MOVE else _explain_fault
    alert = explain(held, settings, finding, ts)
    identity = f"{held.match_id}\n{finding.seq}\n{alert.kind}\n{alert.bookmaker}\n"
    identity += f"{alert.market}\n{alert.line}\n{alert.selection}"
    alert.alert_id = hashlib.blake2b(identity.encode(errors="replace"), digest_size=8).hexdigest()
    return alert


def _explain_fault(held: Held, settings: Settings, finding: Finding, ts: int) -> Alert:
    quote, lines, kind = finding.quote, finding.lines, _KINDS[finding.kind - 1]
    bookmaker, flags = held.bookmakers[finding.source], quote.flags
    market, line, names = describe(quote.key)
    odds = as_array(quote.odds)[: len(names)].tolist()
    target = as_array(quote.target)[: len(names)].tolist()
    fair, stake = _reference(finding, kind, names)

    # Name the bet to take or to protect: the one that the quote is most generous to.
    quoted = [leg for leg, price in enumerate(odds) if price]
    if fair and kind == "bad_margin":
        leg = max(quoted, key=lambda leg: abs(1 / odds[leg] - fair[leg]))
    else:
        leg = max(quoted, key=lambda leg: fair[leg] - target[leg] if fair else odds[leg])
    title = f"{bookmaker}'s {_title(market, line)}"
    cause, hint = _cause(finding, target, fair) if fair else (None, "")
    deviation = target[leg] - fair[leg] if fair else 0.0
    points = max(abs(target[i] - fair[i]) for i in quoted) * 100 if fair else 0.0
    threshold = settings.off_market_threshold

    if kind == "bad_margin":
        deviation = float(quote.margin)
        threshold = (settings.min_book if deviation < 0 else settings.max_book) - 1
        book = (1 + deviation) * (2 if market == "double_chance" else 1)
        what = f"{title} adds up to {book:.1%}, {'too little' if deviation < 0 else 'too much'}"
        # One price is to blame if the others still carry a margin, of a likely size.
        margins = [1 / odds[i] - fair[i] for i in quoted if i != leg] if fair else []
        one_price = all(
            policy.LIKELY_MARGIN[0] < margin < policy.LIKELY_MARGIN[1] for margin in margins
        )
        cause, hint = ("typo", "A price may be mistyped.") if one_price else (None, "")
    elif flags & RESENT:
        event = _last_turn(finding)
        what = f"{title} is still open at its price from before {event}"
        cause, hint, threshold = "stale", "", 0.0
    elif kind == "stale_line":
        what = f"{title} has not followed the other bookmakers, now {points:.0f} points away"
        cause, hint = "stale", ""
    elif kind == "fit_residual":
        what = f"{title} is {points:.0f} points away from its own other markets"
        threshold = settings.residual_threshold
        if finding.unsure:
            hint = f"{hint} The fault may instead be in a related market.".strip()
    elif flags & DISPUTED:
        what = f"{title} is {points:.0f} points away from the only other view; either may be wrong"
    else:
        what = f"{title} is {points:.0f} points away from the other bookmakers"
    if lines > 1:
        more = f"{lines - 1} more of its lines {'is' if lines == 2 else 'are'} out too."
        if lines >= policy.MANY_LINES and cause is None:
            cause, hint = "whole_book", "Check that these are this match's odds."
        hint = f"{more} {hint}"

    fair_odds = value = None
    bet = f"{names[leg]} is {odds[leg]:g}"
    if fair and fair[leg] > 1e-6:
        fair_odds = round(1 / fair[leg], 4)
        bet += f" against a fair {fair_odds:.2f}"
        if not math.isnan(stake):
            value = round(stake * (odds[leg] * fair[leg] - 1), 4)
            bet += f" ({value:+.0%} expected value)"
    return Alert(
        alert_id="",
        state="raised",
        kind=kind,
        match_id=held.match_id,
        ts=to_datetime(ts),
        bookmaker=bookmaker,
        market=market,
        line=line,
        selection=names[leg],
        quoted_odds=odds[leg],
        fair_odds=fair_odds,
        expected_value=value,
        deviation=round(deviation, 4),
        threshold=round(threshold, 6),
        message=f"{what}: {bet}. {hint}".strip(),
        from_score=decode_score(quote.basis) if quote.basis else None,
        cause=cause,
        home=held.home,
        away=held.away,
    )


def _explain_move(held: Held, settings: Settings, finding: Finding, ts: int) -> Alert:
    """Here `quoted_odds` are the fair odds before the move, which a slow bookmaker still offers."""
    quote, in_play = finding.quote, finding.play.stage != PREMATCH
    market, line, names = describe(quote.key)
    legs = range(3 if len(names) == 3 else 1)
    leg = max(legs, key=lambda leg: abs(quote.odds[leg] - quote.target[leg]))
    before, after = float(quote.target[leg]), float(quote.odds[leg])
    if len(names) == 2 and after < before:
        leg, before, after = 1, 1 - before, 1 - after
    before, after = max(before, 1e-6), max(after, 1e-6)
    return Alert(
        alert_id="",
        state="raised",
        kind="sharp_move",
        match_id=held.match_id,
        ts=to_datetime(ts),
        bookmaker=None,
        market=market,
        line=line,
        selection=names[leg],
        quoted_odds=round(1 / before, 4),
        fair_odds=round(1 / after, 4),
        expected_value=round(after / before - 1, 4),
        deviation=round(after - before, 4),
        threshold=settings.move_threshold,
        message=(
            f"The fair {_title(market, line)} has moved {abs(after - before) * 100:.0f} points "
            f"with no goal: {names[leg]} went from {1 / before:.2f} to {1 / after:.2f}. "
            f"Look for {'a red card or a penalty' if in_play else 'team news'}."
        ),
        home=held.home,
        away=held.away,
    )


def _last_turn(finding: Finding) -> str:
    play, before = finding.play, finding.before
    if decode_score(play.score) != decode_score(before.score):
        return "the score changed"
    return "the kick-off" if play.cards == before.cards else "a red card"


def _reference(
    finding: Finding, kind: AlertKind, names: tuple[str, ...]
) -> tuple[list[float], float]:
    """The fair probabilities that the quote was judged by, if any, and the stake not pushed."""
    quote, model = finding.quote, _model(finding, 1.0)
    fair: list[float] = []
    stake = math.nan
    if model is not None and names != ("other",):
        fair, stake = model.settle(quote.code, decode_score(finding.play.score))
    judged = quote.gap != UNJUDGED and not quote.flags & RESENT
    if kind == "fit_residual" or quote.flags & DISPUTED or (judged and kind != "bad_margin"):
        fair = [min(max(p, 0.0), 1.0) for p in as_array(quote.fair)[: len(names)].tolist()]
        if len(names) == 2:
            fair[1] = 1 - fair[0]
        can_push = len(names) == 2 and decode(quote.code)[1] % 4 != 2 and names[0] != "yes"
        stake = stake if can_push else 1.0
    return fair, stake


def _model(finding: Finding, share: float) -> DixonColes | None:
    *rates, rho = map(float, get(finding.model))
    if not rates[0]:
        return None
    home, away = (min(max(rate * share, MIN_RATE), MAX_RATE) for rate in rates)
    lowest, highest = rho_range(home, away)
    return DixonColes(home, away, min(max(rho, lowest), highest))


def _cause(finding: Finding, target: list[float], fair: list[float]) -> tuple[Cause | None, str]:
    """The slip that best turns the fair probabilities into the quoted ones."""
    if len(target) < 2 or not all(target):
        return None, ""
    slips: list[tuple[list[float], Cause, str]] = [
        (fair[::-1], "sides_swapped", "Its sides look swapped.")
    ]
    code, score = finding.quote.code, decode_score(finding.play.score)
    market, value = decode(code)
    if (model := _model(finding, 1.0)) and market in HANDICAPS + TOTALS:
        for other in (value - 4, value + 4, value - 8, value + 8, -value):
            if other != value and (other > 0 or market in HANDICAPS):
                hint = f"These look like the odds for line {other / 4:g}."
                slips.append((model.settle(encode(market, other), score)[0], "wrong_line", hint))
    if finding.play.stage == PREMATCH and (half := _model(finding, policy.FIRST_HALF_SHARE)):
        slips.append(
            (half.settle(code, score)[0], "first_half", "These look like first-half odds.")
        )

    def miss(prices: list[float]) -> float:
        return max(abs(a - b) for a, b in zip(target, prices, strict=True))

    prices, cause, hint = min(slips, key=lambda slip: miss(slip[0]))
    # A book that is out as a whole resembles some slip or other by chance.
    whole = finding.lines >= policy.MANY_LINES and cause != "first_half"
    near = policy.CAUSE_MISS / (2 if whole else 1)
    return (
        (cause, hint) if miss(prices) <= min(near, policy.CAUSE_GAIN * miss(fair)) else (None, "")
    )


def _title(market: str, line: float | None) -> str:
    name = {"1x2": "1X2", "btts": "BTTS"}.get(market, market.replace("_", " "))
    if line is None:
        return name
    return f"{name} {line:+g}" if "handicap" in market and line else f"{name} {line:g}"
