"""Paired bootstrap intervals by match, since the bets on one match win and lose together."""

from typing import Final

import numpy as np
from msgspec import Struct

from stream_devig.pricing.bulk import Ints
from stream_devig.records import Floats

_RESAMPLES: Final = 1000
_MOST_GROUPS: Final = 2000
FEWEST_MATCHES: Final = 30
"""With fewer, the resamples say too little about chance to give an interval."""


class Estimate(Struct, frozen=True):
    """A figure and its 95% interval. What there are too few matches for is NaN."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, samples: Floats) -> Estimate:
        """From the figure on the data, followed by its value in each resample."""
        resampled = samples[1:][np.isfinite(samples[1:])]
        if not len(resampled):
            return cls(float(samples[0]), np.nan, np.nan)
        low, high = np.quantile(resampled, (0.025, 0.975)).tolist()
        return cls(float(samples[0]), low, high)


class Bootstrap:
    """One fixed set of resamples, so that any two figures from it can be subtracted.

    Many matches are first dealt at random into groups. Every figure is a function of sums, and
    sums of random groups vary as sums of matches do, at a fraction of the cost.
    """

    def __init__(self, matches: int) -> None:
        random = np.random.default_rng(0)
        self._groups = groups = min(matches, _MOST_GROUPS)
        self._group_of = random.permutation(matches) % groups
        drawn = random.multinomial(groups, np.full(groups, 1 / groups), _RESAMPLES)
        self._counts = np.vstack([np.ones(groups), drawn])

    def sums(self, match: Ints, values: Floats, bins: Ints | int = 0, width: int = 1) -> Floats:
        """The sum of `values` in each bin: a row for the data, then one for each resample."""
        group = self._group_of[match]
        cells = np.bincount(group * width + bins, values, self._groups * width)
        sums: Floats = self._counts @ cells.reshape(-1, width)
        if np.count_nonzero(np.bincount(group)) < FEWEST_MATCHES:
            sums[1:] = np.nan
        return sums

    def mean(self, match: Ints, values: Floats, weights: Floats | None = None) -> Floats:
        """The weighted mean in the data, then in each resample."""
        weights = np.ones(len(values)) if weights is None else weights
        return ratio(self.sums(match, values * weights), self.sums(match, weights))[:, 0]


def ratio(above: Floats, below: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.nan)
