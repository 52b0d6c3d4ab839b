"""Fit one model to a list of markets."""

import functools
import math
import threading
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Annotated, Any, Final

from msgspec import Struct
from msgspec.structs import asdict

from stream_devig import limits, policy
from stream_devig.decoding import convert_market
from stream_devig.errors import FitError, InputError, Refused
from stream_devig.jit import compiled
from stream_devig.messages import FairMarket, Market
from stream_devig.pricing.distribution import MAX_RATE
from stream_devig.pricing.family import (
    LOSSES,
    WEIGHTINGS,
    is_half_line,
    pair_groups,
    refine,
)
from stream_devig.pricing.margins import method_code
from stream_devig.pricing.markets import (
    DOUBLE_CHANCE,
    MATCH_RESULT,
    encode,
)
from stream_devig.pricing.model import DixonColes, check_score
from stream_devig.pricing.offers import INCOMPLETE, MOST_OFFERS, NO_PRICE, SUSPENDED, Offer, Offers
from stream_devig.pricing.payoffs import Row, aim, is_decided
from stream_devig.pricing.solver import DETERMINED, FAILED, THIN, Solver, solve
from stream_devig.pricing.targets import Reader, read_markets
from stream_devig.records import Record, Table
from stream_devig.settings import PRESETS, Loss, Preset, Settings, Weighting

type AnyMarket = Market | FairMarket | Mapping[str, Any]
type Recipe = tuple[int, int, int, bool, float]
"""The method, weighting and loss; whether it is the paper's recipe; and the held rho, or NaN."""

DISCARDED, RHO_OUT_OF_RANGE = DETERMINED + 1, DETERMINED + 2
"""Verdicts on a fit, beyond the solver's."""

_RHO_PRIOR: Final = Settings().rho_prior
_NO_DEADLINE: Final = 2**62
_LEAST_PROBABILITY: Final = 1 / limits.ODDS


class Fit(Struct, frozen=True):
    """A fitted model. `status` is `priced`, or `thin` when rho is not from the markets."""

    model: DixonColes
    status: str
    rmse: float
    markets: int


class Undetermined(FitError):
    """The markets are too few, as opposed to at odds with the model."""


class Scratch(Record):
    reader: Reader
    solver: Solver
    offers: Annotated[Table[Offer], MOST_OFFERS]
    rows: Annotated[Table[Row], MOST_OFFERS]


class Workspace(threading.local):
    def __init__(self) -> None:
        self.scratch = Scratch.table(1)
        scratch = self.scratch[0]
        scratch.reader.max_book, scratch.solver.tolerance = math.inf, 1e-9
        self.offers = Offers(scratch.offers)


workspace: Final = Workspace()


def fit(
    markets: Iterable[AnyMarket],
    *,
    method: str | None = None,
    weighting: Weighting = "constant",
    loss: Loss = "squared",
    preset: Preset = "default",
    score: tuple[int, int] = (0, 0),
    rho: float | None = None,
) -> Fit:
    """Fit every complete full-time market: by default, least squares on Shin's probabilities.

    A market may give `probability` in place of `odds`. With a `score`, the rates are of the goals
    still to come; `rho` holds rho fixed. No market is dropped for disagreeing: see `rmse`, or use
    `Engine`.

    Raises `FitError` if no model is determined, or if the `paper` preset discards the match.
    """
    recipe = make_recipe(method, weighting, loss, preset, rho)
    return fit_with(recipe, markets, check_score(score))


def make_recipe(
    method: str | None, weighting: str, loss: str, preset: str, rho: float | None
) -> Recipe:
    if not (rho is None or (isinstance(rho, Real) and math.isfinite(rho))):
        raise InputError(f"rho must be a number, such as -0.1, not {rho!r:.40}")
    method = None if method is None else str(method)
    return _recipe(method, str(weighting), str(loss), str(preset), rho)


@functools.lru_cache(maxsize=256)
def _recipe(method: str | None, weighting: str, loss: str, preset: str, rho: Any) -> Recipe:
    choices = {"weighting": WEIGHTINGS, "loss": LOSSES, "preset": PRESETS}
    for (name, known), value in zip(choices.items(), (weighting, loss, preset), strict=True):
        if value not in known:
            raise InputError(f"unknown {name} {value!r}: use one of {', '.join(known)}")
    return (
        method_code(PRESETS[preset] if method is None else method),
        WEIGHTINGS.index(weighting),
        LOSSES.index(loss),
        preset == "paper",
        math.nan if rho is None else float(rho),
    )


def fit_with(recipe: Recipe, markets: Iterable[AnyMarket], score: tuple[int, int]) -> Fit:
    if isinstance(markets, str | bytes | Mapping) or not isinstance(markets, Iterable):
        raise InputError("pass a list of markets, such as an update's `markets`")
    work = workspace
    count = work.offers.load(map(_as_odds, markets), 0)
    if work.offers.refusal:
        raise work.offers.refusal
    verdict, lines, home, away, rho, rmse = fit_offers(work.scratch, count, recipe, score)
    if verdict not in (DETERMINED, THIN):
        raise failure(verdict, rho, rmse)
    status = "priced" if verdict == DETERMINED else "thin"
    return Fit(DixonColes(home, away, rho), status, rmse, lines)


def failure(verdict: int, rho: float, rmse: float) -> FitError:
    if verdict == FAILED:
        return FitError("no Dixon-Coles model fits these markets")
    if verdict == DISCARDED:
        return FitError(
            f"the paper's recipe discards this match: its RMSE of {rmse:.4f} is over "
            f"{policy.PAPER_DISCARD_RMSE}"
        )
    if verdict == RHO_OUT_OF_RANGE:
        return FitError(
            f"that rho gives a score a negative probability: these markets allow it up to {rho:.4g}"
        )
    return Undetermined(
        "these markets do not determine both rates: give a complete 1X2, or a handicap and a total"
    )


def _as_odds(market: Any) -> Market:
    if type(market) is not dict:
        if isinstance(market, FairMarket):
            market = asdict(market)
        elif isinstance(market, Mapping):
            market = dict(market)
        else:
            return convert_market(market)
    if isinstance(given := market.get("probability", market.get("probabilities")), Mapping):
        market = market | {"odds": {name: _inverse(name, p) for name, p in given.items()}}
    return convert_market(market)


def _inverse(selection: str, probability: Any) -> float:
    if not (isinstance(probability, Real) and 0 <= float(probability) <= 1):
        raise Refused("bad_odds", f"{selection!r} has {probability!r:.40}: a probability is 0 to 1")
    return 1 / min(max(float(probability), _LEAST_PROBABILITY), 1 - _LEAST_PROBABILITY)


@compiled
def fit_offers(
    scratches: Table[Scratch], count: int, recipe: Recipe, score: tuple[int, int]
) -> tuple[int, int, float, float, float, float]:
    """The verdict, lines, model and RMSE of the first `count` offers."""
    scratch = scratches[0]
    reader, solver, offers = scratch.reader, scratch.solver, scratch.offers[:count]
    reader.method, solver.weighting, solver.loss, paper, held_rho = recipe
    solver.hold_rho = not math.isnan(held_rho)
    solver.prior.rho = held_rho if solver.hold_rho else _RHO_PRIOR
    read_markets(reader, offers)
    first, result, chance = 0, -1, -1
    while first < count:
        offer = offers[first]
        if not offer.flags:
            result = first if offer.code == encode(MATCH_RESULT, 0) else result
            chance = first if offer.code == encode(DOUBLE_CHANCE, 0) else chance
            if result >= 0 and chance >= 0:
                pair_groups(reader, offers[result], offers[chance])
                result = chance = -1
        first += offer.span
    lines = 0
    for offer in offers:
        if not (
            offer.flags & (SUSPENDED | INCOMPLETE | NO_PRICE)
            or is_decided(offer.code, score[0], score[1])
            or (paper and not is_half_line(offer.code))
        ):
            aim(scratch.rows[lines], offer.code, offer.target)
            lines += 1
    solver.home_goals, solver.away_goals = score
    solver.home, solver.steps, solver.deadline = 0.0, 0, _NO_DEADLINE
    verdict = solve(solver, scratch.rows[:lines], policy.LIBRARY_RESTART_RMSE)
    if verdict >= THIN:
        refine(solver, scratch.rows[:lines], verdict == DETERMINED)
        if solver.hold_rho and solver.rho != held_rho:
            verdict = RHO_OUT_OF_RANGE
        elif paper and solver.rmse > policy.PAPER_DISCARD_RMSE:
            verdict = DISCARDED
        elif max(solver.home, solver.away) >= MAX_RATE:
            verdict = FAILED
    return verdict, lines, solver.home, solver.away, solver.rho, solver.rmse
