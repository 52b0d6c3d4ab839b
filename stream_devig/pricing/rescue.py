"""SciPy's bounded least squares, for the rare fit that the compiled solver gives up on."""

import numpy as np

from stream_devig.jit import Floats, Record, Records, compiled
from stream_devig.pricing.distribution import MAX_RATE, MIN_RATE, rho_range
from stream_devig.pricing.payoffs import price_rows, selections_per_leg
from stream_devig.pricing.solver import STARTS, place


def rescue(solver: Records, rows: Records, count: int) -> tuple[float, float, float] | None:
    """A minimum for the compiled solver to start again from, and so to confirm."""
    from scipy.optimize import least_squares  # a third of a second to import

    def model_at(point: Floats) -> tuple[float, float, float]:
        # Rho as a share of its range makes the bounds a box.
        home, away = float(np.exp(point[0])), float(np.exp(point[1]))
        lowest, highest = rho_range(home, away)
        return home, away, lowest + float(point[2]) * (highest - lowest)

    def misses(point: Floats) -> Floats:
        out = np.zeros((count, 3))
        _weighted_misses(solver, rows, *model_at(point), out)
        return out.ravel()

    low, high = np.log(MIN_RATE), np.log(MAX_RATE)
    try:
        found = least_squares(
            misses, [*np.log(STARTS[0]), 0.5], bounds=([low, low, 0], [high, high, 1]), max_nfev=100
        )
    except ValueError:  # a miss that is not finite
        return None
    return model_at(found.x) if found.success else None


@compiled
def _weighted_misses(
    solvers: Records, rows: Records, home: float, away: float, rho: float, out: Floats
) -> None:
    solver: Record = solvers[0]
    place(solver, home, away, rho)
    price_rows(solver, rows, len(out))
    for index in range(len(out)):
        row = rows[index]
        for leg in range(row.legs if row.weight > 0.0 else 0):
            scale = (row.weight * selections_per_leg(row.code)) ** 0.5
            out[index, leg] = scale * (row.target[leg] - row.fair[leg])
