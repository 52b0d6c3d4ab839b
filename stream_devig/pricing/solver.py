"""Weighted least squares for the two rates and rho, by Gauss-Newton from the last solution.

Steps are taken in the logs of the rates. Rho is free only where the rows determine it, and
stays within its true range, which depends on the rates.
"""

import math
from typing import Final

import numpy as np

from stream_devig.jit import Record, Records, inline, inner, layout
from stream_devig.pricing.distribution import DISTRIBUTION, MAX_RATE, MIN_RATE, rho_bounds
from stream_devig.pricing.markets import is_sided
from stream_devig.pricing.payoffs import price_rows, selections_per_leg

FAILED, UNDETERMINED, THIN, DETERMINED = range(4)
"""What a solve found. THIN: the rows determine both rates, and rho is the prior."""

STARTS: Final = np.array([(1.4, 1.1), (3.0, 0.5), (0.5, 3.0), (0.2, 0.15), (4.0, 4.0)])
_MOST_STEPS: Final = 60
# Rho is free if noise in the prices reaches k at most this many times magnified,
_MAGNIFICATION: Final = 5.0
# and if its standard error is within this. With a minute left, k is tiny whatever rho is.
_RHO_ERROR: Final = 1.0
_ROUNDING: Final = 0.002  # the noise in odds that are fitted exactly, for want of spare rows

SOLVER: Final = layout(
    **DISTRIBUTION,
    rho_prior="f8",
    hold_rho="?",
    tolerance="f8",  # stop when a step moves prices by less than this
    weighting="i8",  # these two are for `family.refine`
    loss="i8",
    # About the last solution:
    rmse="f8",
    mean_weight="f8",
    home_spread="f8",  # the standard error of each rate, per unit of noise in a price
    away_spread="f8",
    # Running counts, which the caller may reset:
    steps="i8",
    restarts="i8",
)

Symmetric = tuple[float, float, float, float, float, float]
"""A 3 x 3 matrix, as its entries 00, 01, 02, 11, 12 and 22."""
Vector = tuple[float, float, float]
NO_MATRIX: Final = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
NO_VECTOR: Final = (0.0, 0.0, 0.0)


def new_solver(rho_prior: float, tolerance: float) -> Records:
    solver = np.zeros(1, SOLVER)
    solver["rho_prior"], solver["tolerance"] = rho_prior, tolerance
    return solver


@inline
def place(solver: Record, home: float, away: float, rho: float) -> None:
    """Move to the nearest valid model."""
    solver.home = min(max(home, MIN_RATE), MAX_RATE)
    solver.away = min(max(away, MIN_RATE), MAX_RATE)
    lowest, highest = rho_bounds(solver.home, solver.away)
    solver.rho = min(max(rho, lowest), highest)


@inline
def slope_of(row: Record, leg: int) -> Vector:
    slope = row.slope
    return slope[leg, 0], slope[leg, 1], slope[leg, 2]


@inline
def add_leg(
    h: Symmetric, g: Vector, s: Vector, weight: float, miss: float
) -> tuple[Symmetric, Vector]:
    """The normal equations with one more leg, of slope `s`, whose target is `miss` above fair."""
    a, b, c = weight * s[0], weight * s[1], weight * s[2]
    return (
        (
            h[0] + a * s[0],
            h[1] + a * s[1],
            h[2] + a * s[2],
            h[3] + b * s[1],
            h[4] + b * s[2],
            h[5] + c * s[2],
        ),
        (g[0] + a * miss, g[1] + b * miss, g[2] + c * miss),
    )


@inline
def invert(h: Symmetric) -> Symmetric:
    a, b, c = h[3] * h[5] - h[4] * h[4], h[2] * h[4] - h[1] * h[5], h[1] * h[4] - h[2] * h[3]
    scale = 1.0 / (h[0] * a + h[1] * b + h[2] * c)
    return (
        a * scale,
        b * scale,
        c * scale,
        (h[0] * h[5] - h[2] * h[2]) * scale,
        (h[1] * h[2] - h[0] * h[4]) * scale,
        (h[0] * h[3] - h[1] * h[1]) * scale,
    )


@inline
def times(h: Symmetric, v: Vector) -> Vector:
    return (
        h[0] * v[0] + h[1] * v[1] + h[2] * v[2],
        h[1] * v[0] + h[3] * v[1] + h[4] * v[2],
        h[2] * v[0] + h[4] * v[1] + h[5] * v[2],
    )


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inner
def solve(solver: Record, rows: Records, count: int, usual_rmse: float) -> int:
    """Fit the rows that have weight, from the solver's model or, if `home` is 0, from cold.

    On failure, or with an RMSE above `usual_rmse`, other starting points are tried too (with an
    infinite one, never). Unless the verdict is FAILED or UNDETERMINED, every row is
    left priced at the solution.
    """
    weight, selections, freedom, sided = 0.0, 0.0, 0, False
    for index in range(count):
        row = rows[index]
        if row.weight > 0.0:
            weight += row.weight * row.legs * selections_per_leg(row.code)
            selections += row.legs * selections_per_leg(row.code)
            freedom += (row.legs + 1) // 2
            sided = sided or is_sided(row.code)
    solver.rmse = 0.0
    if freedom < 2:
        return UNDETERMINED
    solver.mean_weight = weight / selections
    if solver.home == 0.0:
        place(solver, STARTS[0, 0], STARTS[0, 1], solver.rho_prior)

    best, best_rmse = (solver.home, solver.away, solver.rho), math.inf
    verdict = FAILED
    for attempt in range(len(STARTS) + 2):
        if attempt > len(STARTS):
            place(solver, best[0], best[1], best[2])
        elif attempt > 0:
            place(solver, STARTS[attempt - 1, 0], STARTS[attempt - 1, 1], solver.rho_prior)
        verdict = _descend(solver, rows, count, weight, freedom, sided)
        if verdict != FAILED and solver.rmse < best_rmse:
            best, best_rmse = (solver.home, solver.away, solver.rho), solver.rmse
        if attempt == 0:
            if best_rmse <= usual_rmse:
                break
            solver.restarts += 1
    # No Jacobian shows that the teams could be exchanged.
    return verdict if sided or verdict == FAILED else UNDETERMINED


@inner
def _descend(
    solver: Record, rows: Records, count: int, weight: float, freedom: int, sided: bool
) -> int:
    may_free = not solver.hold_rho
    free = may_free
    enough = solver.tolerance**2 * weight
    # With no sided row the Jacobian is singular at equal rates, so steps there need damping.
    ridge = (1e-18 if sided else 1e-3) * weight
    origin, step, length = (solver.home, solver.away, solver.rho), NO_VECTOR, 1.0
    cost, fresh, changes = math.inf, True, 0
    for _ in range(_MOST_STEPS):
        h, g, trial = _normal_equations(solver, rows, count)
        solver.steps += 1
        if fresh:
            free = may_free and freedom > 2 and _shows_rho(solver, h, _MAGNIFICATION)
            fresh = False
            if not free and _hold_rho(solver):
                continue
        if not trial <= cost and length > 1e-3:
            length *= 0.3
        else:
            stuck = not trial <= cost
            origin, cost = (solver.home, solver.away, solver.rho), trial
            step = bounded_step(solver, h, g, free, ridge)
            gain = dot(step, g)
            if abs(gain) <= enough or (stuck and gain <= 1e-3 * cost):
                solver.rmse = math.sqrt(max(cost - gain, 0.0) / weight)
                noise = _ROUNDING if freedom == 3 else solver.rmse
                shown = may_free and freedom > 2 and _shows_rho(solver, h, _MAGNIFICATION)
                if free and not (
                    shown and _shows_rho(solver, h, _RHO_ERROR * solver.k_per_rho / noise)
                ):
                    may_free = False
                elif free or not shown or changes:
                    # A last step this small needs no pricing afresh, unless the prices hardly
                    # depend on it, and then it is not worth taking.
                    if not stuck and max(abs(step[0]), abs(step[1]), abs(step[2])) < 0.01:
                        advance(solver, origin, step, 1.0, free)
                        _extrapolate(rows, count, step)
                    return _verdict(solver, h, free, ridge)
                cost, fresh, changes = math.inf, True, changes + 1
                continue
            if stuck:
                break
            length = 1.0 / max(1.0, abs(step[0]), abs(step[1]))
        advance(solver, origin, step, length, free)
    return FAILED


@inner
def _normal_equations(solver: Record, rows: Records, count: int) -> tuple[Symmetric, Vector, float]:
    price_rows(solver, rows, count)
    h, g, cost = NO_MATRIX, NO_VECTOR, 0.0
    for index in range(count):
        row = rows[index]
        weight = row.weight * selections_per_leg(row.code)
        if weight > 0.0:
            for leg in range(row.legs):
                miss = row.target[leg] - row.fair[leg]
                h, g = add_leg(h, g, slope_of(row, leg), weight, miss)
                cost += weight * miss * miss
    return h, g, cost


@inline
def _shows_rho(solver: Record, h: Symmetric, magnification: float) -> bool:
    """Whether what the rates cannot explain of rho's effect pins k down this well."""
    minor = h[0] * h[3] - h[1] * h[1]
    if not minor > 1e-12 * h[0] * h[3]:
        return False
    explained = (h[3] * h[2] * h[2] - 2.0 * h[1] * h[2] * h[4] + h[0] * h[4] * h[4]) / minor
    return bool((h[5] - explained) * magnification**2 > solver.mean_weight * solver.k_per_rho**2)


@inline
def _hold_rho(solver: Record) -> bool:
    """Put rho at the prior, and say whether that moved it."""
    before = solver.rho
    place(solver, solver.home, solver.away, solver.rho_prior)
    return bool(solver.rho != before)


@inline
def advance(solver: Record, origin: Vector, step: Vector, length: float, free: bool) -> None:
    rho = origin[2] + length * step[2] if free else solver.rho_prior
    home, away = origin[0] * math.exp(length * step[0]), origin[1] * math.exp(length * step[1])
    place(solver, home, away, rho)


@inner
def bounded_step(solver: Record, h: Symmetric, g: Vector, free: bool, ridge: float) -> Vector:
    """The Gauss-Newton step, along any bound that it would cross."""
    home, away, rho = solver.home, solver.away, solver.rho
    # A rate at its limit and pushed beyond is frozen, by making it too stiff to move.
    home_stuck = (home <= MIN_RATE and g[0] < 0.0) or (home >= MAX_RATE and g[0] > 0.0)
    away_stuck = (away <= MIN_RATE and g[1] < 0.0) or (away >= MAX_RATE and g[1] > 0.0)
    h00 = 1e30 if home_stuck else h[0] * (1.0 + 1e-10) + ridge
    h11 = 1e30 if away_stuck else h[3] * (1.0 + 1e-10) + ridge

    lowest, highest = rho_bounds(home, away)
    wanted = solver.rho_prior
    step = NO_VECTOR
    if free:
        step = times(invert((h00, h[1], h[2], h11, h[4], h[5])), g)
        wanted = rho + step[2]
        lowest_next, highest_next = rho_bounds(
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
def _extrapolate(rows: Records, count: int, step: Vector) -> None:
    for index in range(count):
        row = rows[index]
        for leg in range(row.legs):
            row.fair[leg] += dot(slope_of(row, leg), step)


@inline
def _verdict(solver: Record, h: Symmetric, free: bool, ridge: float) -> int:
    if not h[0] * h[3] - h[1] * h[1] > 1e-9 * h[0] * h[3] + ridge * (h[0] + h[3]):
        return UNDETERMINED
    covariance = invert(h if free else (h[0], h[1], 0.0, h[3], 0.0, 1.0))
    solver.home_spread = solver.home * math.sqrt(covariance[0] * solver.mean_weight)
    solver.away_spread = solver.away * math.sqrt(covariance[3] * solver.mean_weight)
    return DETERMINED if free else THIN
