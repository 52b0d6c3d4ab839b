"""Weighted least squares for the parameter vector, by Gauss-Newton from the last solution.

The vector is the two rates and rho, and steps are taken in the logs of the rates. A parameter that
the rows do not determine stays at its prior. Rho always has one, and stays within its true range.
The rates have one only in play, as a belief about the total and the supremacy.
"""

import math
from typing import Final

import numpy as np

from stream_devig import policy
from stream_devig.jit import inline, inner
from stream_devig.pricing.algebra import (
    NO_MATRIX,
    NO_VECTOR,
    Symmetric,
    Vector,
    add_leg,
    dot,
    invert,
    times,
)
from stream_devig.pricing.distribution import MAX_RATE, MIN_RATE, Distribution, rho_range
from stream_devig.pricing.dynamics import as_rates, as_strengths
from stream_devig.pricing.markets import is_on_result, is_sided
from stream_devig.pricing.payoffs import Row, price_rows, selections_per_leg, slope_of
from stream_devig.records import Record, Table, Triple

FAILED, UNDETERMINED, THIN, DETERMINED = range(4)
"""What a solve found. THIN: some of the model is the prior's, not the rows'."""

ON_FAILURE: Final = 1.0
"""No fit has a larger RMSE, so with this only a failure restarts."""
_STARTS: Final = np.array([(1.4, 1.1), (3.0, 0.5), (0.5, 3.0), (0.2, 0.15), (4.0, 4.0)])


class Prior(Record):
    total: float
    """The log of the two rates' sum."""
    supremacy: float
    """Half the log of their ratio."""
    rho: float
    spread: Triple
    """The standard deviation of each, or zeros where only rho has a prior."""


class Solver(Distribution):
    prior: Prior
    hold_rho: bool
    tolerance: float
    """Stop when a step moves prices by less than this."""
    deadline: int
    """Start nothing new once `steps` has reached this."""
    weighting: int
    loss: int
    # About the last solution:
    rmse: float
    mean_weight: float
    pull: Triple
    """The weight that each prior had, beside the rows'."""
    home_spread: float
    """The standard error of the rate, for each unit of noise in a price."""
    away_spread: float
    # Running counts, which the caller may reset:
    steps: int
    restarts: int
    rescues: int


@inline
def place(solver: Distribution, model: Vector) -> None:
    """Move to the nearest valid model."""
    solver.home = min(max(model[0], MIN_RATE), MAX_RATE)
    solver.away = min(max(model[1], MIN_RATE), MAX_RATE)
    lowest, highest = rho_range(solver.home, solver.away)
    solver.rho = min(max(model[2], lowest), highest)


@inline
def position(solver: Distribution) -> Vector:
    return solver.home, solver.away, solver.rho


@inner
def solve(solver: Solver, rows: Table[Row], restart_above: float) -> int:
    """Fit the rows that have weight, from the solver's model or, if `home` is 0, from cold.

    On failure, or with an RMSE above `restart_above`, other starting points are tried too (with an
    infinite one, never). Unless the verdict is FAILED or UNDETERMINED, every row is left priced at
    the solution.
    """
    weight, selections, freedom, sided, on_goals = 0.0, 0.0, 0, False, False
    for row in rows:
        if row.weight > 0.0:
            weight += row.weight * row.legs * selections_per_leg(row.code)
            selections += row.legs * selections_per_leg(row.code)
            freedom += (row.legs + 1) // 2
            sided, on_goals = sided or is_sided(row.code), on_goals or not is_on_result(row.code)
    prior = solver.prior
    has_prior = prior.spread[0] > 0.0
    solver.rmse = 0.0
    if freedom < (1 if has_prior else 2):
        return UNDETERMINED
    solver.mean_weight = weight / selections
    if solver.home == 0.0:
        cold = _STARTS[0, 0], _STARTS[0, 1], prior.rho
        place(solver, as_rates(prior.total, prior.supremacy, prior.rho) if has_prior else cold)

    shape = weight, freedom, sided, on_goals
    verdict = first = _descend(solver, rows, shape)
    best, best_rmse = position(solver), math.inf if first == FAILED else solver.rmse
    if best_rmse > restart_above and solver.steps < solver.deadline:
        solver.restarts += 1
        for attempt in range(len(_STARTS)):
            place(solver, (_STARTS[attempt, 0], _STARTS[attempt, 1], prior.rho))
            if _descend(solver, rows, shape) != FAILED and solver.rmse < best_rmse:
                best, best_rmse = position(solver), solver.rmse
            if solver.steps >= solver.deadline:
                break
        place(solver, best)
        verdict = _descend(solver, rows, shape)
        solver.rescues += first == FAILED and verdict != FAILED
    # No Jacobian shows that the teams could be exchanged.
    return verdict if sided or has_prior or verdict == FAILED else UNDETERMINED


@inner
def _descend(solver: Solver, rows: Table[Row], shape: tuple[float, int, bool, bool]) -> int:
    """`shape` is the rows' weight and freedom, and whether any is sided, and any on goals."""
    weight, freedom, sided, on_goals = shape
    may_free = not solver.hold_rho and freedom > 2
    enough = solver.tolerance**2 * weight
    # With no sided row the Jacobian is singular at equal rates, so steps there need damping.
    ridge = (1e-18 if sided or solver.prior.spread[0] else 1e-3) * weight
    origin, step, length = position(solver), NO_VECTOR, 1.0
    cost, fresh, changes, free, pulls = math.inf, True, 0, True, NO_VECTOR
    for _step in range(policy.STEPS_A_DESCENT):
        shown, g, trial = normal_equations(solver, rows)
        solver.steps += 1
        if fresh:
            # What the rows determine is read at the start, and once more at the solution.
            pulls = _pulls(solver, shown, freedom, on_goals)
            solver.pull[0], solver.pull[1], solver.pull[2] = pulls
            free = pulls != NO_VECTOR or (may_free and _shows_rho(solver, shown, math.inf))
            fresh = False
            if not free and _hold_rho(solver):
                continue
        h, g, penalty = add_prior(solver, shown, g)
        trial += penalty
        if not trial <= cost and length > 1e-3:
            length *= 0.3
        else:
            stuck = not trial <= cost
            origin, cost = position(solver), trial
            step = bounded_step(solver, h, g, free, ridge)
            gain = dot(step, g)
            if abs(gain) <= enough or (stuck and gain <= 1e-3 * cost):
                solver.rmse = math.sqrt(max(cost - gain, 0.0) / weight)
                settled = changes > 0 or pulls == _pulls(solver, shown, freedom, on_goals)
                if pulls == NO_VECTOR and free:
                    noise = policy.ROUNDING if freedom == 3 else solver.rmse
                    may_free = _shows_rho(solver, shown, solver.k_per_rho / noise)
                    settled = settled and may_free
                elif pulls == NO_VECTOR and may_free and not changes:
                    settled = settled and not _shows_rho(solver, shown, math.inf)
                if settled:
                    # A last step this small needs no pricing afresh, unless the prices hardly
                    # depend on it, and then it is not worth taking.
                    if not stuck and max(abs(step[0]), abs(step[1]), abs(step[2])) < 0.01:
                        advance(solver, origin, step, 1.0, free)
                        _extrapolate(rows, step)
                    verdict = _verdict(solver, h, free, ridge)
                    return verdict if pulls == NO_VECTOR else min(verdict, THIN)
                cost, fresh, changes = math.inf, True, changes + 1
                continue
            if stuck:
                break
            length = 1.0 / max(1.0, abs(step[0]), abs(step[1]))
        advance(solver, origin, step, length, free)
    if pulls == NO_VECTOR or not cost < math.inf:
        return FAILED
    # With a prior there is one minimum, and the steps have only stalled near it, on rho's bound.
    place(solver, origin)
    shown, g, _ = normal_equations(solver, rows)
    solver.rmse = math.sqrt(cost / weight)
    return min(_verdict(solver, add_prior(solver, shown, g)[0], True, ridge), THIN)


@inner
def normal_equations(solver: Solver, rows: Table[Row]) -> tuple[Symmetric, Vector, float]:
    price_rows(solver, rows)
    h, g, cost = NO_MATRIX, NO_VECTOR, 0.0
    for row in rows:
        weight = row.weight * selections_per_leg(row.code)
        if weight > 0.0:
            for leg in range(row.legs):
                miss = row.target[leg] - row.fair[leg]
                h, g = add_leg(h, g, slope_of(row, leg), weight, miss)
                cost += weight * miss * miss
    return h, g, cost


@inline
def _prior_slope(solver: Solver, which: int) -> Vector:
    if which == 0:
        home_share = solver.home / (solver.home + solver.away)
        return home_share, 1.0 - home_share, 0.0
    return (0.5, -0.5, 0.0) if which == 1 else (0.0, 0.0, 1.0)


@inner
def _pulls(solver: Solver, h: Symmetric, freedom: int, on_goals: bool) -> Vector:
    """The weight of each prior, or zeros if the rows pin all three down far more tightly."""
    spread = solver.prior.spread
    if not spread[0]:
        return NO_VECTOR
    noise = solver.mean_weight * policy.LIVE_NOISE**2
    # Lines on the result say something of the total, but in play they say it wrongly.
    determined, covariance = freedom > 2 and on_goals, invert(h)
    for which in range(3):
        slope = _prior_slope(solver, which)
        variance = noise * dot(slope, times(covariance, slope))
        determined = determined and 0.0 < variance < (policy.DETERMINED_SHARE * spread[which]) ** 2
    if determined:
        return NO_VECTOR
    return noise / spread[0] ** 2, noise / spread[1] ** 2, noise / spread[2] ** 2


@inner
def add_prior(solver: Solver, h: Symmetric, g: Vector) -> tuple[Symmetric, Vector, float]:
    """The normal equations with each prior as one more leg, and what those add to the cost."""
    cost = 0.0
    if solver.pull[0]:
        here, prior = as_strengths(position(solver)), solver.prior
        misses = prior.total - here[0], prior.supremacy - here[1], prior.rho - here[2]
        for which in range(3):
            h, g = add_leg(h, g, _prior_slope(solver, which), solver.pull[which], misses[which])
            cost += solver.pull[which] * misses[which] ** 2
    return h, g, cost


@inline
def _shows_rho(solver: Solver, h: Symmetric, magnification: float) -> bool:
    """Whether the rows pin k down, with their noise magnified no more than this or the limit."""
    minor = h[0] * h[3] - h[1] * h[1]
    if not minor > 1e-12 * h[0] * h[3]:
        return False
    explained = (h[3] * h[2] * h[2] - 2.0 * h[1] * h[2] * h[4] + h[0] * h[4] * h[4]) / minor
    allowed = min(magnification, policy.RHO_MAGNIFICATION)
    return (h[5] - explained) * allowed**2 > solver.mean_weight * solver.k_per_rho**2


@inline
def _hold_rho(solver: Solver) -> bool:
    """Put rho at the prior, and say whether that moved it."""
    before = solver.rho
    place(solver, (solver.home, solver.away, solver.prior.rho))
    return solver.rho != before


@inline
def advance(solver: Solver, origin: Vector, step: Vector, length: float, free: bool) -> None:
    rho = origin[2] + length * step[2] if free else solver.prior.rho
    home, away = origin[0] * math.exp(length * step[0]), origin[1] * math.exp(length * step[1])
    place(solver, (home, away, rho))


@inner
def bounded_step(solver: Solver, h: Symmetric, g: Vector, free: bool, ridge: float) -> Vector:
    """The Gauss-Newton step, along any bound that it would cross."""
    home, away, rho = position(solver)
    # A rate at its limit and pushed beyond is frozen, by making it too stiff to move.
    home_stuck = (home <= MIN_RATE and g[0] < 0.0) or (home >= MAX_RATE and g[0] > 0.0)
    away_stuck = (away <= MIN_RATE and g[1] < 0.0) or (away >= MAX_RATE and g[1] > 0.0)
    h00 = 1e30 if home_stuck else h[0] * (1.0 + 1e-10) + ridge
    h11 = 1e30 if away_stuck else h[3] * (1.0 + 1e-10) + ridge

    lowest, highest = rho_range(home, away)
    wanted = solver.prior.rho
    step = NO_VECTOR
    if free:
        step = times(invert((h00, h[1], h[2], h11, h[4], h[5])), g)
        wanted = rho + step[2]
        lowest_next, highest_next = rho_range(
            home * max(1.0 + step[0], 0.3), away * max(1.0 + step[1], 0.3)
        )
        if lowest_next <= wanted <= highest_next:
            return step
        wanted = math.copysign(math.inf, wanted)

    # Rho is now a function of the rates: it shifts by `jump`, then by p and q for each rate.
    jump, p, q = 0.0, 0.0, 0.0
    if wanted < lowest:
        jump = lowest - rho
        p, q = (-lowest, 0.0) if home > away else (0.0, -lowest)
    elif wanted > highest:
        jump = highest - rho
        p = q = -highest if highest < 1.0 else 0.0
    g0, g1, g2 = g[0] - h[2] * jump, g[1] - h[4] * jump, g[2] - h[5] * jump
    a = h00 + p * (2.0 * h[2] + p * h[5])
    b = h[1] + p * h[4] + q * h[2] + p * q * h[5]
    c = h11 + q * (2.0 * h[4] + q * h[5])
    u = ((g0 + p * g2) * c - (g1 + q * g2) * b) / (a * c - b * b)
    v = ((g1 + q * g2) * a - (g0 + p * g2) * b) / (a * c - b * b)
    return u, v, jump + p * u + q * v


@inline
def _extrapolate(rows: Table[Row], step: Vector) -> None:
    for row in rows:
        for leg in range(row.legs):
            row.fair[leg] += dot(slope_of(row, leg), step)


@inline
def _verdict(solver: Solver, h: Symmetric, free: bool, ridge: float) -> int:
    if not h[0] * h[3] - h[1] * h[1] > 1e-9 * h[0] * h[3] + ridge * (h[0] + h[3]):
        return UNDETERMINED
    covariance = invert(h if free else (h[0], h[1], 0.0, h[3], 0.0, 1.0))
    solver.home_spread = solver.home * math.sqrt(covariance[0] * solver.mean_weight)
    solver.away_spread = solver.away * math.sqrt(covariance[3] * solver.mean_weight)
    return DETERMINED if free else THIN
