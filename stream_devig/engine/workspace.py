"""The settings, counters and scratch arrays that all of an engine's matches share."""

from typing import Final

import numpy as np

from stream_devig import limits
from stream_devig.engine.reports import RESIDUAL_BUCKETS, Stats
from stream_devig.jit import Record, inline, layout
from stream_devig.pricing.family import LOSSES, WEIGHTINGS
from stream_devig.pricing.markets import CODES, MOST_LINES
from stream_devig.pricing.offers import Offers
from stream_devig.pricing.payoffs import ROW
from stream_devig.pricing.solver import new_solver
from stream_devig.pricing.targets import new_reader
from stream_devig.settings import Settings

_DURATIONS: Final = (
    "prematch_ttl",
    "live_ttl",
    "standing_ttl",
    "move_window",
    "prematch_grace",
    "live_grace",
)
_THRESHOLDS: Final = (
    "residual_threshold",
    "off_market_threshold",
    "outlier_threshold",
    "move_threshold",
)

WORK: Final = layout(
    **dict.fromkeys(_DURATIONS, "i8"),  # in milliseconds
    **dict.fromkeys(_THRESHOLDS, "f8"),
    paper="?",
    fits="i8",
    failures="i8",
    residual_counts=("i8", len(RESIDUAL_BUCKETS) + 1),
    residual_sum="f8",
    # About the update in hand:
    repriced="?",  # it changed the odds of an open quote
    sided="?",  # some row tells the teams apart
    rows="i8",
    weight=("f8", 2),  # in the fit, on the result and on goals
    book_weight=("f8", (limits.BOOKMAKERS_PER_MATCH, 2)),
    scale="f8",  # the weight of one bookmaker at a 5% margin, on one family of lines
    slot=("i2", CODES),  # 1 + the row of each line, or 0
    row_of=("u4", limits.QUOTES_PER_MATCH),
    weight_of=("f8", limits.QUOTES_PER_MATCH),
    bound_of=("f8", limits.QUOTES_PER_MATCH),
    unsettled=("i1", limits.BOOKMAKERS_PER_MATCH),  # may have a quote far from the others
    quote_of=("i4", limits.LINES_PER_BOOKMAKER),
    hint=("f8", limits.LINES_PER_BOOKMAKER),
    side=("i1", limits.BOOKMAKERS_PER_MATCH),
)


class Workspace:
    __slots__ = ("offers", "reader", "rescues", "rows", "solver", "spare", "work")

    def __init__(self, settings: Settings) -> None:
        self.work = np.zeros(1, WORK)
        for name in _DURATIONS:
            self.work[name] = round(getattr(settings, name) * 1000)
        for name in _THRESHOLDS:
            self.work[name] = getattr(settings, name)
        self.reader = new_reader(settings.method, settings.min_book, settings.max_book)
        self.solver = new_solver(settings.rho_prior, tolerance=0.0)
        self.solver["weighting"] = WEIGHTINGS.index(settings.weighting)
        self.solver["loss"] = LOSSES.index(settings.loss)
        self.work["paper"] = settings.preset == "paper"
        self.offers = Offers()
        self.rows = np.zeros(MOST_LINES, ROW)
        """The consensus: one row for each line that anyone quotes."""
        self.spare = np.zeros(MOST_LINES, ROW)
        self.rescues = 0

    def take_stats(self) -> Stats:
        work, solver = self.work[0], self.solver[0]
        stats = Stats(
            fits=int(work["fits"]),
            solver_steps=int(solver["steps"]),
            solver_restarts=int(solver["restarts"]),
            solver_rescues=self.rescues,
            solver_failures=int(work["failures"]),
            other_period_markets=self.offers.other_periods,
            residual_counts=work["residual_counts"].tolist(),
            residual_sum=float(work["residual_sum"]),
        )
        work["fits"] = work["failures"] = work["residual_counts"] = work["residual_sum"] = 0
        solver["steps"] = solver["restarts"] = self.rescues = self.offers.other_periods = 0
        return stats


@inline
def life(work: Record, head: Record, book: Record) -> int:
    """How long a quote of this book stays valid."""
    live = work.standing_ttl if book.standing else work.live_ttl
    return live if head.in_play else work.prematch_ttl  # type: ignore[no-any-return]


@inline
def grace(work: Record, head: Record) -> int:
    return work.live_grace if head.in_play else work.prematch_grace  # type: ignore[no-any-return]
