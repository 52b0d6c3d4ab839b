"""The paper's family of fits: other weights and losses, and the rules of its own recipe.

Every member starts from the least-squares solution, which also says what the rows determine.
As in the paper, a selection's weight multiplies its residual before the loss is taken.
"""

import math
from typing import Final, Protocol, get_args

from stream_devig.jit import inline, inner
from stream_devig.pricing.algebra import NO_MATRIX, NO_VECTOR, Symmetric, Vector, add_leg, dot
from stream_devig.pricing.margins import TWO_OUTCOME, remove_margin
from stream_devig.pricing.markets import BTTS, CORRECT_SCORE, DOUBLE_CHANCE, decode
from stream_devig.pricing.payoffs import Row, price_rows, selections_per_leg, slope_of
from stream_devig.pricing.solver import Solver, add_prior, advance, bounded_step, place, position
from stream_devig.pricing.targets import Reader
from stream_devig.records import Table
from stream_devig.settings import Loss, Weighting

WEIGHTINGS: Final = get_args(Weighting)
LOSSES: Final = get_args(Loss)
CONSTANT, PROPORTIONAL, INVERSE = range(len(WEIGHTINGS))
SQUARED, ABSOLUTE, CROSS_ENTROPY = range(len(LOSSES))

_MOST_STEPS: Final = 400
# The absolute loss has its corner rounded over this width, which shrinks tenfold at a time.
_WIDEST_CORNER, _NARROWEST_CORNER = 1e-2, 2e-6


class Priced(Protocol):
    odds: Table[float]
    target: Table[float]


@inline
def is_half_line(code: int) -> bool:
    """Whether the paper uses this line: one that cannot push, and is no exact score."""
    market, value = decode(code)
    return market <= DOUBLE_CHANCE or market == BTTS or (market < CORRECT_SCORE and value % 4 == 2)


@inner
def pair_groups(reader: Reader, result: Priced, chance: Priced) -> None:
    """Retarget a 1X2 and a double chance as three groups of two, such as home or draw-away.

    Only a two-outcome method does so. Both must be complete.
    """
    for leg in range(3 if reader.method >= TWO_OUTCOME else 0):
        reader.implied[0], reader.implied[1] = 1.0 / result.odds[leg], 1.0 / chance.odds[2 - leg]
        if remove_margin(reader.method, reader.implied[:2], 1, reader.fair)[0]:
            result.target[leg], chance.target[2 - leg] = reader.fair[0], reader.fair[1]


@inner
def refine(solver: Solver, rows: Table[Row], free_rho: bool) -> None:
    """Move from `solve`'s solution to that of the solver's weighting and loss.

    The rows are left priced there. `rmse` stays the plain one, so that thresholds still hold.
    """
    if solver.weighting == CONSTANT and solver.loss == SQUARED:
        return
    corner = _WIDEST_CORNER if solver.loss == ABSOLUTE else 0.0
    origin, step, length = position(solver), NO_VECTOR, 1.0
    cost, finished = math.inf, False
    for steps in range(_MOST_STEPS + 1):
        h, g, trial = _loss_equations(solver, rows, corner)
        if finished:
            break
        if trial <= cost:
            origin, cost = position(solver), trial
            step = bounded_step(solver, h, g, free_rho, 0.0)
            settled = not abs(dot(step, g)) > 1e-10 * cost + 1e-18
            length = 1.0 / max(1.0, max(abs(step[0]), abs(step[1])))
        else:
            length *= 0.3
            settled = length < 1e-6
        finished = (settled and corner < _NARROWEST_CORNER) or steps == _MOST_STEPS - 1
        if settled or finished:
            place(solver, origin)
            corner, cost = 0.1 * corner, math.inf
        else:
            advance(solver, origin, step, length, free_rho)


@inner
def _loss_equations(
    solver: Solver, rows: Table[Row], corner: float
) -> tuple[Symmetric, Vector, float]:
    """Newton's equations and the loss at the solver's model, whose `rmse` is set too."""
    price_rows(solver, rows)
    h, g, cost, squares, weights = NO_MATRIX, NO_VECTOR, 0.0, 0.0, 0.0
    for row in rows:
        for leg in range(row.legs if row.weight > 0.0 else 0):
            target, fair, sign = row.target[leg], row.fair[leg], 1.0
            for _ in range(int(selections_per_leg(row.code))):
                loss, pull, curvature = _loss(solver, target, fair, corner)
                slope, weight = slope_of(row, leg), row.weight
                h, g = add_leg(h, g, slope, weight * curvature, sign * pull / curvature)
                cost += weight * loss
                squares += weight * (target - fair) * (target - fair)
                weights += weight
                target, fair, sign = 1.0 - target, 1.0 - fair, -1.0
    solver.rmse = math.sqrt(squares / weights)
    h, g, penalty = add_prior(solver, h, g)
    return h, g, cost + 0.5 * penalty


@inline
def _loss(solver: Solver, target: float, fair: float, corner: float) -> Vector:
    """One selection's loss, how fast it falls as `fair` rises, and its curvature."""
    target, weight = max(target, 1e-9), 1.0
    if solver.weighting != CONSTANT:
        weight = target if solver.weighting == PROPORTIONAL else 1.0 / target
    miss = target - fair
    if solver.loss == SQUARED:
        weight *= weight
        return 0.5 * weight * miss * miss, weight * miss, weight
    if solver.loss == ABSOLUTE:
        size = math.sqrt(miss * miss + corner * corner)
        share = corner / size
        # The small floor keeps the equations solvable where the loss is straight.
        return weight * size, weight * miss / size, weight * (share * share + 1e-3) / size
    # Less the targets' own entropy, and with the terms that cancel over a complete market.
    fair = max(fair, 1e-12)
    return weight * (target * math.log(target / fair) - miss), weight * miss / fair, weight / fair
