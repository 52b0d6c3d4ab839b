"""An alert's figures and sentence, with the likely cause where the numbers show one."""

import math
from typing import Final

from stream_devig.engine.match import Match
from stream_devig.engine.state import DISPUTED, RESENT, UNJUDGED
from stream_devig.jit import Record
from stream_devig.messages import Alert, AlertKind, Cause, to_datetime
from stream_devig.pricing.distribution import MIN_RATE, rho_range
from stream_devig.pricing.markets import HANDICAPS, SCORE_BASE, TOTALS, decode, describe, encode
from stream_devig.pricing.model import DixonColes
from stream_devig.settings import Settings

_FIRST_HALF: Final = 0.45  # its share of the goals
_EXPLAINS: Final = 0.035  # a cause must bring the quote this near, and three times nearer


def explain_fault(
    match: Match, settings: Settings, bookmaker: str, kind: AlertKind, quote: Record, lines: int
) -> Alert:
    market, line, names = describe(int(quote["key"]))
    code, flags = int(quote["code"]), int(quote["flags"])
    odds = quote["odds"][: len(names)].tolist()
    target = quote["target"][: len(names)].tolist()
    fair, stake = _reference(match, kind, quote, names)

    # Name the bet to take or to protect: the one that the quote is most generous to.
    quoted = [leg for leg, price in enumerate(odds) if price]
    if fair and kind == "bad_margin":
        leg = max(quoted, key=lambda leg: abs(1 / odds[leg] - fair[leg]))
    else:
        leg = max(quoted, key=lambda leg: fair[leg] - target[leg] if fair else odds[leg])
    title = f"{bookmaker}'s {_title(market, line)}"
    cause, hint = _cause(match, code, target, fair, lines) if fair else (None, "")
    deviation = target[leg] - fair[leg] if fair else 0.0
    points = max(abs(target[i] - fair[i]) for i in quoted) * 100 if fair else 0.0
    threshold = settings.off_market_threshold

    if kind == "bad_margin":
        deviation = float(quote["margin"])
        threshold = (settings.min_book if deviation < 0 else settings.max_book) - 1
        book = (1 + deviation) * (2 if market == "double_chance" else 1)
        what = f"{title} adds up to {book:.1%}, {'too little' if deviation < 0 else 'too much'}"
        # One price is to blame if the others still carry a margin, of a likely size.
        margins = [1 / odds[i] - fair[i] for i in quoted if i != leg] if fair else []
        one_price = all(-0.005 < margin < 0.1 for margin in margins)
        cause, hint = ("typo", "A price may be mistyped.") if one_price else (None, "")
    elif flags & RESENT:
        event = "the score changed" if match.head[0]["after_goal"] else "the kick-off"
        what = f"{title} is open and unchanged since before {event}"
        cause, hint, threshold = "stale", "", 0.0
    elif kind == "stale_line":
        what = f"{title} has not followed the other bookmakers, now {points:.0f} points away"
        cause, hint = "stale", ""
    elif kind == "fit_residual":
        what = f"{title} is {points:.0f} points away from its own other markets"
        threshold = settings.residual_threshold
        if match.books[match.bookmakers[bookmaker]]["unsure"]:
            hint = f"{hint} The fault may instead be in a related market.".strip()
    elif flags & DISPUTED:
        what = f"{title} is {points:.0f} points away from the only other view; either may be wrong"
    else:
        what = f"{title} is {points:.0f} points away from the other bookmakers"
    if lines > 1:
        more = f"{lines - 1} more of its lines {'is' if lines == 2 else 'are'} out too."
        if lines > 2 and cause is None:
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
        match_id=match.match_id,
        ts=to_datetime(match.clock),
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
        from_score=divmod(int(quote["basis"]) - 1, SCORE_BASE) if quote["basis"] else None,
        cause=cause,
        home=match.home,
        away=match.away,
    )


def explain_move(match: Match, settings: Settings) -> Alert:
    """Here `quoted_odds` are the fair odds before the move, which a slow bookmaker still offers."""
    head = match.head[0]
    market, line, names = describe(int(head["move_code"]))
    leg, before, after = int(head["move_leg"]), float(head["move_from"]), float(head["move_to"])
    if len(names) == 2 and after < before:
        leg, before, after = 1, 1 - before, 1 - after
    before, after = max(before, 1e-6), max(after, 1e-6)
    return Alert(
        alert_id="",
        state="raised",
        kind="sharp_move",
        match_id=match.match_id,
        ts=to_datetime(match.clock),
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
            f"Look for {'a red card or a penalty' if match.in_play else 'team news'}."
        ),
        home=match.home,
        away=match.away,
    )


def _reference(
    match: Match, kind: AlertKind, quote: Record, names: tuple[str, ...]
) -> tuple[list[float], float]:
    """The fair probabilities that the quote was judged by, if any, and the stake not pushed."""
    code = int(quote["code"])
    judged = quote["gap"] != UNJUDGED and not quote["flags"] & RESENT
    if kind == "fit_residual" or quote["flags"] & DISPUTED or (judged and kind != "bad_margin"):
        fair = [min(max(p, 0.0), 1.0) for p in quote["fair"][: len(names)].tolist()]
        if len(names) == 2:
            fair[1] = 1 - fair[0]
        stake = float(quote["stake"])
        can_push = len(names) == 2 and decode(code)[1] % 4 != 2 and names[0] != "yes"
        return fair, stake if can_push else 1.0
    model = _last_model(match, 1.0)
    if model is None or names == ("other",):
        return [], math.nan
    return model.settle(code, match.score or (0, 0))


def _last_model(match: Match, share: float) -> DixonColes | None:
    head = match.head[0]
    if not head["home"] or head["blind"]:
        return None
    home, away = (max(float(head[side]) * share, MIN_RATE) for side in ("home", "away"))
    lowest, highest = rho_range(home, away)
    return DixonColes(home, away, min(max(float(head["rho"]), lowest), highest))


def _cause(
    match: Match, code: int, target: list[float], fair: list[float], lines: int
) -> tuple[Cause | None, str]:
    """The slip that best turns the fair probabilities into the quoted ones."""
    if len(target) < 2 or not all(target):
        return None, ""
    slips: list[tuple[list[float], Cause, str]] = [
        (fair[::-1], "sides_swapped", "Its sides look swapped.")
    ]
    score = match.score or (0, 0)
    market, value = decode(code)
    if (model := _last_model(match, 1.0)) and market in HANDICAPS + TOTALS:
        for other in (value - 4, value + 4, value - 8, value + 8, -value):
            if other != value and (other > 0 or market in HANDICAPS):
                hint = f"These look like the odds for line {other / 4:g}."
                slips.append((model.settle(encode(market, other), score)[0], "wrong_line", hint))
    if not match.in_play and (half := _last_model(match, _FIRST_HALF)):
        slips.append(
            (half.settle(code, score)[0], "first_half", "These look like first-half odds.")
        )

    def miss(prices: list[float]) -> float:
        return max(abs(a - b) for a, b in zip(target, prices, strict=True))

    prices, cause, hint = min(slips, key=lambda slip: miss(slip[0]))
    # A book that is out as a whole resembles some slip or other by chance.
    near = _EXPLAINS / 2 if lines > 2 and cause != "first_half" else _EXPLAINS
    return (cause, hint) if miss(prices) <= min(near, miss(fair) / 3) else (None, "")


def _title(market: str, line: float | None) -> str:
    name = {"1x2": "1X2", "btts": "BTTS"}.get(market, market.replace("_", " "))
    if line is None:
        return name
    return f"{name} {line:+g}" if "handicap" in market and line else f"{name} {line:g}"
