"""Every quoted line of every match, settled, with each method's probabilities for it."""

from functools import cached_property
from typing import Final

import numpy as np

from stream_devig.evaluation.books import Books
from stream_devig.pricing.bulk import Ints, price_lines, settle_lines
from stream_devig.pricing.devigging import devig
from stream_devig.pricing.margins import TWO_OUTCOME, method_code
from stream_devig.pricing.markets import CODES, DOUBLE_CHANCE, MATCH_RESULT, encode
from stream_devig.records import Array, Floats

JOINT_FIT: Final = "joint_fit"
RESULT: Final = encode(MATCH_RESULT, 0)
_ALL: Final = slice(None)


class Lines:
    """Arrays with a row for each line or each quote, and a column for each selection.

    The third column of a two-way line is NaN. Where several bookmakers quote a line, a method's
    price is the mean of theirs under the engine's weights, so that pooling is no advantage.
    """

    def __init__(self, books: Books) -> None:
        self.books = books
        self.quotes = quotes = books.quotes
        keys = books.match[books.book] * CODES + quotes["code"]
        distinct, self.line_of = np.unique(keys, return_inverse=True)
        self.match: Ints = distinct // CODES
        self.code: Ints = distinct % CODES
        self.won, self.stake = settle_lines(books.scores, self.match, self.code)
        self.width = np.isfinite(self.won).sum(axis=1)
        # A line that only unweighted bookmakers quote still gets their mean.
        self.quote_weight = np.maximum(books.weight[books.book], 1e-12)
        self.bookmaker = books.bookmaker[books.book]
        self.stand_ins: dict[str, int] = {}
        """How many quotes each method had no valid answer for."""

    def __len__(self) -> int:
        return len(self.code)

    def of_quotes(self, method: str, some: Array | slice = _ALL) -> Floats:
        """Quotes with their margin removed. Where the method has no answer, power stands in."""
        widths = self.width[self.line_of[some]]
        is_double = self.quotes["code"][some] == encode(DOUBLE_CHANCE, 0)
        fair, stand_ins = np.full((len(widths), 3), np.nan), 0
        for width, winners in ((2, 1), (3, 1), (3, 2)):
            chosen = (widths == width) & (is_double == (winners == 2))
            odds = self.quotes["odds"][some][chosen, :width]
            usable = "shin" if width > 2 and method_code(method) >= TWO_OUTCOME else method
            found = devig(odds, usable, winners=winners)
            failed = np.isnan(found[:, 0])
            found[failed] = devig(odds[failed], "power", winners=winners)
            stand_ins += int(failed.sum())
            fair[chosen, :width] = found
        if some is _ALL:
            self.stand_ins[method] = stand_ins
        return fair

    def pool(self, of_quotes: Floats, weights: Floats | None = None) -> Floats:
        weights = self.quote_weight if weights is None else weights
        sums = [np.bincount(self.line_of, weights * column, len(self)) for column in of_quotes.T]
        return np.asarray(
            np.column_stack(sums) / np.bincount(self.line_of, weights, len(self))[:, None],
            np.float64,
        )

    @cached_property
    def targets(self) -> Floats:
        """Each quote's probabilities as the engine took them."""
        targets = np.array(self.quotes["target"])
        two_way = self.width[self.line_of] == 2
        targets[two_way, 1], targets[two_way, 2] = 1 - targets[two_way, 0], np.nan
        return targets

    @cached_property
    def joint(self) -> Floats:
        """What the engine publishes: the model's price or, with no model, the quotes' mean."""
        fair = self.under(self.books.models)
        return np.where(np.isnan(fair), self.pool(self.targets), fair)

    def under(self, models: Floats) -> Floats:
        """The lines' probabilities under a model for each match."""
        return price_lines(models, np.zeros_like(self.books.scores), self.match, self.code)[0]

    @cached_property
    def trusted(self) -> Array:
        """Which lines are of a match that the engine did not withhold."""
        return ~self.books.suspect[self.match]

    def results(self, fair: Floats) -> Floats:
        """The 1X2 rows of `fair`, by match; NaN for a match with none."""
        found = np.full((len(self.books.scores), 3), np.nan)
        chosen = (self.code == RESULT) & self.trusted
        found[self.match[chosen]] = fair[chosen]
        return found
