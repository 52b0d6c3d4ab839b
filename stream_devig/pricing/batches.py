"""`fit_many`: a model for every match of a data set, in one compiled loop."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Final, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stream_devig import limits
from stream_devig.errors import FitError, InputError
from stream_devig.jit import compiled
from stream_devig.pricing import columns
from stream_devig.pricing.bulk import Ints, price_lines
from stream_devig.pricing.columns import NOT_PLAIN
from stream_devig.pricing.fitting import (
    Fit,
    Recipe,
    Scratch,
    Undetermined,
    failure,
    fit_offers,
    fit_with,
    make_recipe,
    workspace,
)
from stream_devig.pricing.markets import CORRECT_SCORE, decode, describe, line_code
from stream_devig.pricing.model import DixonColes
from stream_devig.pricing.payoffs import count_legs
from stream_devig.pricing.solver import DETERMINED, FAILED, THIN
from stream_devig.records import Floats, Table
from stream_devig.settings import Loss, Preset, Weighting

_MAX_ODDS: Final = limits.ODDS
_MOST_MARKETS: Final = limits.MARKETS_PER_UPDATE


class Fits(Sequence[Fit | None]):
    """One entry a match: a `Fit`, or None. The same figures are also arrays, with NaN for None.

    `status` adds `unmodelled`, `suspect` and `refused`, and `errors` has their reasons by index.
    """

    def __init__(self, found: Floats, errors: dict[int, InputError], scores: Ints) -> None:
        self._models, self._scores = found[:, 2:5], scores
        self.status = np.where(found[:, 0] == DETERMINED, "priced", "thin").astype("U10")
        self.errors = {index: str(error) for index, error in errors.items()}
        for index, error in errors.items():
            found[index, 1:] = 0, math.nan, math.nan, math.nan, math.nan
            unfitted = "unmodelled" if isinstance(error, Undetermined) else "suspect"
            self.status[index] = unfitted if isinstance(error, FitError) else "refused"
        self.markets: NDArray[np.int64] = found[:, 1].astype(np.int64)
        self.lambda_home: Floats = found[:, 2]
        self.lambda_away: Floats = found[:, 3]
        self.rho: Floats = found[:, 4]
        self.rmse: Floats = found[:, 5]

    def probabilities(self, market: str, line: float | None = None) -> dict[str, Floats]:
        """Each selection's fair probability in every match."""
        code = line_code(market, line)
        if decode(code)[0] == CORRECT_SCORE:
            raise InputError("price correct scores one match at a time, with `model.price`")
        matches = np.arange(len(self))
        fair = price_lines(self._models, self._scores, matches, np.full(len(self), code))[0]
        return dict(zip(describe(code)[2], fair.T, strict=False))

    def __len__(self) -> int:
        return len(self.status)

    @overload
    def __getitem__(self, index: int) -> Fit | None: ...
    @overload
    def __getitem__(self, index: slice) -> list[Fit | None]: ...
    def __getitem__(self, index: int | slice) -> Fit | list[Fit | None] | None:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        if math.isnan(rmse := self.rmse.item(index)):
            return None
        model = DixonColes(*(a.item(index) for a in (self.lambda_home, self.lambda_away, self.rho)))
        return Fit(model, self.status.item(index), rmse, self.markets.item(index))

    def __repr__(self) -> str:
        return f"<Fits of {len(self)} matches, {len(self.errors)} without a model>"


def fit_many(
    matches: Iterable[Any],
    *,
    method: str | None = None,
    weighting: Weighting = "constant",
    loss: Loss = "squared",
    preset: Preset = "default",
    score: ArrayLike = (0, 0),
    rho: float | None = None,
) -> Fits:
    """What `fit` gives for each match. A match with no model is reported, not raised.

    Pass a list of markets for each match or, which is quicker, one list of markets whose `line`
    and `odds` are arrays with an entry for each match. NaN is a missing price. `score` is one
    for all, or one a match.
    """
    recipe = make_recipe(method, weighting, loss, preset, rho)
    if isinstance(matches, str | bytes | Mapping) or not isinstance(matches, Iterable):
        raise InputError("pass a list with each match's list of markets")
    matches = list(matches)
    in_columns = bool(matches) and isinstance(matches[0], Mapping)
    if in_columns and "markets" in matches[0]:
        raise InputError("pass each update's `markets`, not the update")
    table = columns.from_columns(matches) if in_columns else columns.from_matches(matches)
    scores = _check_scores(score, len(table.ends))
    found = np.zeros((len(table.ends), 6))
    _fit_table(workspace.scratch, recipe, (table.ends, table.codes, table.odds), scores, found)

    errors: dict[int, InputError] = {}
    for index in np.flatnonzero((found[:, 0] != DETERMINED) & (found[:, 0] != THIN)).tolist():
        if found[index, 0] != FAILED:
            errors[index] = failure(int(found[index, 0]), found[index, 4], found[index, 5])
            continue
        try:
            one = fit_with(recipe, table.markets_of(index), tuple(scores[index].tolist()))
        except InputError as error:
            errors[index] = error.with_traceback(None)
        else:
            verdict, model = DETERMINED if one.status == "priced" else THIN, one.model
            rates = model.lambda_home, model.lambda_away
            found[index] = verdict, one.markets, *rates, model.rho, one.rmse
    return Fits(found, errors, scores)


def _check_scores(score: ArrayLike, count: int) -> NDArray[np.int64]:
    try:
        given = np.asarray(score, np.float64)
        if given.shape[-1:] == (2,) and np.isin(given, range(limits.GOALS + 1)).all():
            return np.array(np.broadcast_to(given, (count, 2)), np.int64, order="C")
    except TypeError, ValueError:
        pass
    raise InputError(f"give one score, or one a match: two whole numbers from 0 to {limits.GOALS}")


@compiled
def _fit_table(
    scratches: Table[Scratch],
    recipe: Recipe,
    table: tuple[NDArray[np.int64], NDArray[np.int64], Floats],
    scores: NDArray[np.int64],
    found: Floats,
) -> None:
    """A match that is not plain keeps the verdict FAILED, and is left for `fit`."""
    offers, (ends, codes, odds) = scratches[0].offers, table
    start = price = 0
    for match in range(len(ends)):
        count, plain = 0, ends[match] - start <= _MOST_MARKETS
        for code in codes[start : ends[match]]:
            if code == NOT_PLAIN:
                plain = False
                continue
            offer = offers[count if plain else 0]
            offer.code, offer.flags, offer.span = code, 0, 1
            for leg in range(max(count_legs(code), 2)):
                missing = math.isnan(odds[price])
                plain &= missing or 1.0 < odds[price] <= _MAX_ODDS
                offer.odds[leg] = 0.0 if missing else odds[price]
                price += 1
            count += 1
        start = ends[match]
        if plain:
            out, score = found[match], (scores[match, 0], scores[match, 1])
            out[0], out[1], out[2], out[3], out[4], out[5] = fit_offers(
                scratches, count, recipe, score
            )
