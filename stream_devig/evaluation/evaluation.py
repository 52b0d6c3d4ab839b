"""The whole evaluation of a feed with results."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from stream_devig.errors import InputError
from stream_devig.evaluation import poisson
from stream_devig.evaluation.audit import Audit, audit
from stream_devig.evaluation.bookmakers import BookmakerScores, rps_by_bookmaker, score_bookmakers
from stream_devig.evaluation.books import play
from stream_devig.evaluation.bootstrap import Bootstrap
from stream_devig.evaluation.forecasts import Forecast, Tally, join
from stream_devig.evaluation.lines import Lines
from stream_devig.evaluation.matches import Coverage, Played, at_opening, collect
from stream_devig.evaluation.methods import MethodScores, score_methods
from stream_devig.evaluation.scoring import Bets
from stream_devig.evaluation.suggestions import Suggestion, suggest
from stream_devig.feeds import Item
from stream_devig.records import Floats
from stream_devig.replay.summary import Summary
from stream_devig.settings import Settings


class Evaluation(Struct):
    coverage: Coverage
    quotes: str
    settings: Settings
    methods: dict[str, MethodScores]
    bookmakers: dict[str, BookmakerScores]
    suggestion: Suggestion | None
    audit: Audit | None


def evaluate(
    items: Iterable[Item],
    settings: Settings,
    summary: Summary,
    *,
    quotes: Literal["closing", "opening"] = "closing",
    bookmakers: Collection[str] = (),
    forecasts: Sequence[Forecast] | Literal["poisson"] | None = None,
) -> Evaluation:
    """Refused input is counted in `summary`. Raises `InputError` if nothing can be scored."""
    coverage = Coverage()
    matches = collect(items, bookmakers, coverage, summary)
    if failure := summary.failure():
        raise InputError(failure)
    if not matches:
        raise InputError(
            f"none of the {coverage.matches:,} matches has a result: each needs an update with "
            '"phase": "ended" and a "score"'
        )
    early = [at_opening(match) for match in matches]
    closing = opening = Lines(play(matches, settings, summary))
    if any(map(_has_moved, early, matches, strict=True)):
        opening = Lines(play(early, settings))
    chosen, lines = (matches, closing) if quotes == "closing" else (early, opening)
    if missing := sorted(set(bookmakers) - set(closing.books.names)):
        raise InputError(
            f"{missing[0]!r} quoted nothing before kick-off: run without --only-bookmakers to "
            "list the names"
        )

    bets = Bets(lines.match, lines.won, lines.stake, lines.trusted)
    coverage.suspect = int(lines.books.suspect.sum())
    coverage.scored, coverage.bets = len(np.unique(bets.match)), len(bets)
    coverage.without_quotes = len(matches) - coverage.scored - coverage.suspect
    coverage.refused_records = summary.refused.total() + summary.partly_refused.total()
    if not len(bets):
        raise InputError(
            f"nothing to score: of {len(matches):,} matches with a result, {coverage.suspect:,} "
            "fit no model and the rest have no complete full-time market from before kick-off"
        )
    findings = None
    if forecasts is not None:
        findings = audit(*_chances(forecasts, matches), matches, opening, closing)

    bootstrap = Bootstrap(len(matches))
    by_bookmaker = score_bookmakers(lines, bootstrap)
    if opening is not lines:
        for name, scores in rps_by_bookmaker(opening).items():
            if name in by_bookmaker:
                by_bookmaker[name].opening_rps = scores
    methods, suggestion = score_methods(lines, bets, bootstrap), suggest(chosen, lines, settings)
    return Evaluation(coverage, quotes, settings, methods, by_bookmaker, suggestion, findings)


def _has_moved(early: Played, match: Played) -> bool:
    return [u.markets for u in early.updates] != [u.markets for u in match.updates]


def _chances(
    forecasts: Sequence[Forecast] | Literal["poisson"], matches: Sequence[Played]
) -> tuple[Floats, Tally]:
    if not isinstance(forecasts, str):
        return join(forecasts, matches)
    chances = poisson.forecast(matches)
    if not (count := int(np.isfinite(chances[:, 0]).sum())):
        raise InputError("the poisson example needs named teams with five earlier results each")
    return chances, Tally(count)
