"""Bookmaker weights and alert thresholds, fitted on earlier matches and scored on later ones."""

import json
import math
from collections.abc import Sequence
from typing import Any, Final

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict
from scipy.optimize import minimize

from stream_devig.evaluation.books import play
from stream_devig.evaluation.bootstrap import Bootstrap, Estimate
from stream_devig.evaluation.lines import Lines
from stream_devig.evaluation.matches import Played
from stream_devig.evaluation.scoring import Bets, log_loss
from stream_devig.pricing.bulk import Ints, price_lines
from stream_devig.records import Array, Floats
from stream_devig.settings import Settings, make_settings

FEWEST_MATCHES: Final = 300
_EARLIER_SHARE: Final = 2 / 3
_FEWEST_BOOKS: Final = 100
_OBSERVATIONS_A_MATCH: Final = 2.0  # however many bets, there are only two goal counts
_PRIOR_SPREAD: Final = 1.0  # of a log weight, around that from the bookmaker's margin
_FALSE_ALARMS: Final = 0.001
_THRESHOLDS: Final = (0.03, 0.15)
_FEWEST_LINES: Final = 4  # fewer fit their own model almost exactly
_SHOWN: Final = 0.65  # the share of a line's error that is left once the fit has bent towards it


class Suggestion(Struct):
    """The figures are of the later matches, under the current and the suggested settings."""

    settings: dict[str, Any]
    earlier_matches: int
    later_matches: int
    log_loss_gap: Estimate
    """Suggested less current."""
    alert_rate: tuple[float, float]
    """The share of bookmakers' books that raised an alert."""
    suspect: tuple[int, int]


def suggest(matches: Sequence[Played], lines: Lines, settings: Settings) -> Suggestion | None:
    """`lines` are of `matches` under `settings`. None if there are too few to learn from."""
    quoted = np.unique(lines.match)
    if len(quoted) < FEWEST_MATCHES:
        return None
    split = int(quoted[int(len(quoted) * _EARLIER_SHARE)])
    earlier = (lines.match < split)[lines.line_of]
    changes: dict[str, Any] = _thresholds(lines, earlier, settings)
    if weights := _weights(lines, earlier & lines.trusted[lines.line_of]):
        changes["bookmaker_weights"] = settings.bookmaker_weights | weights
    if not changes:
        return None

    before, after = lines.books, play(matches[split:], make_settings(settings, **changes))
    prices = lines.under(np.vstack([before.models[:split], after.models]))
    modelled = np.isfinite(prices[:, 0]) & np.isfinite(before.models[lines.match, 0])
    bets = Bets(lines.match - split, lines.won, lines.stake, (lines.match >= split) & modelled)
    gaps = log_loss(bets.take(prices), bets.won) - log_loss(bets.take(lines.joint), bets.won)
    alerts = before.alerts[before.match >= split], after.alerts
    return Suggestion(
        settings=changes,
        earlier_matches=int((quoted < split).sum()),
        later_matches=int((quoted >= split).sum()),
        log_loss_gap=Estimate.of(Bootstrap(len(after.models)).mean(bets.match, gaps, bets.weight)),
        alert_rate=(float(alerts[0].any(axis=1).mean()), float(alerts[1].any(axis=1).mean())),
        suspect=(int(before.suspect[split:].sum()), int(after.suspect.sum())),
    )


def as_toml(suggestion: Suggestion, settings: Settings) -> str:
    """A settings file with the suggestions, and the other settings that they were fitted under."""
    defaults, gap = asdict(Settings()), suggestion.log_loss_gap
    values = {k: v for k, v in asdict(settings).items() if v != defaults[k]} | suggestion.settings
    if settings.preset != "default":
        values["method"] = settings.method  # or the preset's own would be taken
    weights = values.pop("bookmaker_weights", {})
    lines = [
        f"# Fitted on {suggestion.earlier_matches} matches. On {suggestion.later_matches} later "
        f"ones, log-loss changed by {gap.value:+.6f} ({gap.low:+.6f} to {gap.high:+.6f}).",
        *(f"{name} = {_literal(value)}" for name, value in values.items()),
    ]
    if weights:
        lines += ["", "[bookmaker_weights]"]
        lines += (f"{_literal(name)} = {weight}" for name, weight in weights.items())
    return "\n".join(lines) + "\n"


def _literal(value: object) -> str:
    # TOML writes numbers, strings and arrays as JSON does, but for one more control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _weights(lines: Lines, chosen: Array) -> dict[str, float]:
    """The weights whose mean of the quotes has the least log-loss, shrunk to the current ones."""
    books = lines.books
    chosen = chosen & (books.weight[books.book] > 0)
    chosen &= np.bincount(lines.line_of, chosen)[lines.line_of] > 1
    shared = np.unique(books.book[chosen])
    counts = np.bincount(books.bookmaker[shared], minlength=len(books.names))
    if (counts >= _FEWEST_BOOKS).sum() < 2:
        return {}
    logs = np.bincount(books.bookmaker[shared], np.log(books.weight[shared]), len(counts))
    prior = logs / np.maximum(counts, 1)

    line = lines.line_of
    bets = Bets(lines.match[line], lines.won[line], lines.stake[line], chosen)
    owner, fair = lines.bookmaker[bets.row], bets.take(lines.targets)
    cells = bets.take(3.0 * line[:, None] + np.arange(3))
    _, first, pooled = np.unique(cells, return_index=True, return_inverse=True)
    won, match, stake = bets.won[first], bets.match[first], bets.weight[first]
    stake = _OBSERVATIONS_A_MATCH * stake / np.bincount(match, stake)[match]

    def cost(log_weights: Floats) -> tuple[float, Floats]:
        weights = np.exp(log_weights)[owner]
        total = np.bincount(pooled, weights)
        mean = np.bincount(pooled, weights * fair) / total
        pull = stake * (mean - won) / (mean * (1 - mean) * total)
        slope = np.bincount(owner, pull[pooled] * weights * (fair - mean[pooled]), len(prior))
        away = (log_weights - prior) / _PRIOR_SPREAD
        return float(stake @ log_loss(mean, won) + away @ away / 2), slope + away / _PRIOR_SPREAD

    bounds = [(math.log(0.01), math.log(100))] * len(prior)
    found = np.exp(minimize(cost, prior, jac=True, method="L-BFGS-B", bounds=bounds).x)
    order = sorted(np.flatnonzero(counts >= _FEWEST_BOOKS), key=lambda index: -found[index])
    return {books.names[index]: float(f"{found[index]:.2g}") for index in order}


def _thresholds(lines: Lines, chosen: Array, settings: Settings) -> dict[str, float]:
    books, quotes = lines.books, lines.quotes
    level = np.zeros((len(books.match), 2), np.int64)
    own = price_lines(books.own_models, level, books.book, quotes["code"])[0]
    misfit = np.nan_to_num(abs(own - lines.targets)).max(axis=1) / _SHOWN
    tested = np.isfinite(own[:, 0]) & (np.bincount(books.book)[books.book] >= _FEWEST_LINES)
    judged = chosen & (quotes["gap"] >= 0)
    found = {}
    if residual := _tail(books.book[chosen & tested], misfit[chosen & tested]):
        found["residual_threshold"] = residual
    if distance := _tail(books.book[judged], quotes["gap"][judged]):
        share = settings.outlier_threshold / settings.off_market_threshold
        found["off_market_threshold"] = distance
        found["outlier_threshold"] = min(max(round(distance * share, 3), 0.001), 1.0)
    return found


def _tail(book: Ints, distances: Floats) -> float | None:
    """What a sound book's worst line passes only `_FALSE_ALARMS` of the time.

    The far tail is where the real faults are, so it is not read off but extended, as an
    exponential, from the median and the 90th percentile.
    """
    distinct, which = np.unique(book, return_inverse=True)
    if len(distinct) < _FEWEST_BOOKS:
        return None
    worst = np.zeros(len(distinct))
    np.maximum.at(worst, which, distances)
    median, high = np.quantile(worst, (0.5, 0.9)).tolist()
    threshold = high + (high - median) * math.log(0.1 / _FALSE_ALARMS) / math.log(5)
    return round(float(np.clip(threshold, *_THRESHOLDS)), 3)
