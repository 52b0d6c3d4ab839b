"""Whether a user's forecasts know anything that the closing line does not."""

from collections.abc import Sequence
from typing import Final, Literal

import numpy as np
from msgspec import Struct

from stream_devig.errors import InputError
from stream_devig.evaluation.bootstrap import Bootstrap, Estimate
from stream_devig.evaluation.forecasts import SIDES, Tally
from stream_devig.evaluation.lines import Lines
from stream_devig.evaluation.matches import Played
from stream_devig.evaluation.scoring import brier
from stream_devig.messages import to_datetime
from stream_devig.pricing.bulk import Ints
from stream_devig.records import Floats

FEWEST_MATCHES: Final = 100
_FEWEST_IN_SEASON: Final = 30
_SEASON_STARTS: Final = 7
_MOVED: Final = 1e-4


class Outcome(Struct):
    """Means over the matches, of one outcome's probabilities."""

    probability_clv: Estimate
    """Model less close. It measures the model's bias, not its skill."""
    market_drift: Estimate
    """Open less close: what a copy of the opening line would show as `probability_clv`."""
    incremental_clv: Estimate
    """Model less open."""
    brier_gap: Estimate
    """The model's Brier score less the closing line's."""
    sign_stable: bool | None
    """Whether `probability_clv` keeps its sign whichever season is left out."""
    verdict: Literal["edge_candidate", "clv_only_brier_fail", "null_result"]


class Season(Struct):
    matches: int
    probability_clv: dict[str, float]
    brier_gap: float


class Check(Struct):
    name: str
    status: Literal["pass", "fail", "unknown"]
    finding: str


class Audit(Struct):
    verdict: Literal["edge_candidate", "reject", "inconclusive"]
    checks: list[Check]
    tally: Tally
    matches: int
    brier_gap: Estimate
    price_clv: Estimate
    """Opening odds times the fair closing probability, less 1, on the bets the model would take."""
    bets: int
    outcomes: dict[str, Outcome]
    seasons: dict[str, Season]


def audit(
    chances: Floats, tally: Tally, matches: Sequence[Played], opening: Lines, closing: Lines
) -> Audit:
    """`chances` are home, draw and away for each match, or NaN."""
    close = closing.results(closing.joint)
    used = np.flatnonzero(np.isfinite(chances[:, 0] + close[:, 0]))
    if not len(used):
        raise InputError(
            f"no forecast can be audited: of {tally.forecasts:,}, {tally.after_kickoff:,} are "
            "dated after kick-off and the rest are of matches with no closing 1X2"
        )
    model, close, won = chances[used], close[used], closing.results(closing.won)[used]
    start = opening.results(opening.joint)[used]
    odds = 1 / opening.results(opening.pool(opening.of_quotes("naive")))[used]
    if not (abs(start - close) > _MOVED).any():  # the feed has closing odds alone
        start, odds = np.full_like(start, np.nan), np.full_like(odds, np.nan)
    bootstrap = Bootstrap(len(used))

    def mean(values: Floats) -> Estimate:
        known = np.isfinite(values)
        return Estimate.of(bootstrap.mean(np.nonzero(known)[0], values[known]))

    bias, gaps = model - close, brier(model, won) - brier(close, won)
    days = [to_datetime(matches[index].kickoff) for index in used.tolist()]
    years = np.array([day.year - (day.month < _SEASON_STARTS) for day in days])
    outcomes = {}
    for leg, side in enumerate(SIDES):
        clv, gap = mean(bias[:, leg]), mean(gaps[:, leg])
        outcomes[side] = Outcome(
            probability_clv=clv,
            market_drift=mean((start - close)[:, leg]),
            incremental_clv=mean((model - start)[:, leg]),
            brier_gap=gap,
            sign_stable=_keeps_sign(bias[:, leg], years),
            verdict="null_result"
            if not clv.low > 0
            else ("edge_candidate" if gap.high < 0 else "clv_only_brier_fail"),
        )
    seasons = {
        f"{year}-{(year + 1) % 100:02}": Season(
            int((years == year).sum()),
            dict(zip(SIDES, bias[years == year].mean(axis=0).tolist(), strict=True)),
            float(gaps[years == year].mean()),
        )
        for year in np.unique(years).tolist()
    }
    taken = model * odds > 1
    gap, value = mean(gaps), mean(np.where(taken, odds * close - 1, np.nan))
    checks = _checks(tally, gap, value, _keeps_sign(gaps.mean(axis=1), years))
    failed = any(check.status == "fail" for check in checks)
    few = len(used) < FEWEST_MATCHES and not tally.after_kickoff
    return Audit(
        verdict="inconclusive" if few else ("reject" if failed else "edge_candidate"),
        checks=checks,
        tally=tally,
        matches=len(used),
        brier_gap=gap,
        price_clv=value,
        bets=int(taken.sum()),
        outcomes=outcomes,
        seasons=seasons,
    )


def _keeps_sign(values: Floats, years: Ints) -> bool | None:
    """Whether the mean has one sign whichever season is left out; None with a single season."""
    seasons, counts = np.unique(years, return_counts=True)
    seasons = seasons[counts >= _FEWEST_IN_SEASON]
    if len(seasons) < 2:
        return None
    return len({values[years != year].mean() > 0 for year in seasons}) == 1


def _checks(tally: Tally, gap: Estimate, value: Estimate, stable: bool | None) -> list[Check]:
    if tally.after_kickoff:
        timing = Check("timing", "fail", f"{tally.after_kickoff:,} dated after kick-off, left out")
    elif tally.undated:
        timing = Check("timing", "unknown", f"{tally.undated:,} with no made_at time to check")
    else:
        timing = Check("timing", "pass", "every forecast was made before kick-off")

    if gap.high < 0:
        gate = Check("Brier gate", "pass", "more accurate than the closing line")
    else:
        how = "less accurate" if gap.low > 0 else "not shown to be more accurate"
        gate = Check("Brier gate", "fail", f"{how} than the closing line")

    if np.isnan(value.value):
        price = Check("price CLV", "unknown", "no opening odds, or none that it would have taken")
    else:
        finding = f"its bets at opening odds were worth {value.value:+.1%} at the close"
        price = Check("price CLV", "pass" if value.low > 0 else "fail", finding)

    if stable is None:
        seasons = Check("stability", "unknown", "fewer than two seasons")
    elif stable:
        seasons = Check("stability", "pass", "the Brier gap keeps its sign without any one season")
    else:
        seasons = Check("stability", "fail", "leaving out one season flips the Brier gap")
    return [timing, gate, price, seasons]
