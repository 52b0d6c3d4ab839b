"""How well each method's probabilities foretold the results."""

from typing import Final

import numpy as np
from msgspec import Struct
from scipy.optimize import least_squares
from scipy.spatial.distance import pdist, squareform

from stream_devig.evaluation.bootstrap import Bootstrap, Estimate, ratio
from stream_devig.evaluation.lines import JOINT_FIT, RESULT, Lines
from stream_devig.evaluation.profit import Profit, Simulation
from stream_devig.evaluation.scoring import Bets, brier, log_loss, rps
from stream_devig.pricing.margins import METHODS
from stream_devig.records import Floats

BINNINGS: Final = (5, 10, 20, 50, 100)  # each divides the last
SKILL_BINS: Final = 10
_FEWEST_IN_BIN: Final = 100


class MethodScores(Struct):
    """Lower is better, but for skill. A `_gap` is this method's figure less the joint fit's."""

    log_loss: Estimate
    log_loss_gap: Estimate
    brier: Estimate
    brier_gap: Estimate
    rps: Estimate
    rps_gap: Estimate
    ece: dict[int, Estimate]
    """By the number of bins, which hold equally many bets."""
    ece_gap: dict[int, Estimate]
    brier_skill: list[Estimate]
    """Against `naive`, in each tenth of the range of inverse odds that has enough bets."""
    profit: Profit | None
    position: tuple[float, float]
    """On the map of methods."""
    stand_ins: int
    """Quotes for which it had no valid answer, and the power method stood in."""


def score_methods(lines: Lines, bets: Bets, bootstrap: Bootstrap) -> dict[str, MethodScores]:
    """The joint fit and every single-market method, on the same bets, best first."""
    prices = {JOINT_FIT: lines.joint} | {m: lines.pool(lines.of_quotes(m)) for m in METHODS}
    flat = {name: bets.take(fair) for name, fair in prices.items()}
    positions = _map(np.array(list(flat.values())))
    simulation = Simulation(lines, prices["naive"])
    results = (lines.code == RESULT) & lines.trusted
    tenth = (flat["naive"] * SKILL_BINS).astype(np.int64)

    def brier_by_tenth(fair: Floats) -> Floats:
        return bootstrap.sums(bets.match, bets.weight * brier(fair, bets.won), tenth, SKILL_BINS)

    def figures(name: str) -> list[Floats]:
        return [
            bootstrap.mean(bets.match, log_loss(flat[name], bets.won), bets.weight),
            bootstrap.mean(bets.match, brier(flat[name], bets.won), bets.weight),
            bootstrap.mean(lines.match[results], rps(prices[name][results], lines.won[results])),
            *_calibration_errors(flat[name], bets, bootstrap),
        ]

    joint, baseline = figures(JOINT_FIT), brier_by_tenth(flat["naive"])
    baseline[:, np.bincount(tenth, minlength=SKILL_BINS) < _FEWEST_IN_BIN] = np.nan
    scores = {}
    for name, (x, y) in zip(prices, positions.tolist(), strict=True):
        found = joint if name == JOINT_FIT else figures(name)
        own = [Estimate.of(figure) for figure in found]
        gap = [Estimate.of(a - b) for a, b in zip(found, joint, strict=True)]
        skill = 1 - ratio(brier_by_tenth(flat[name]), baseline)
        scores[name] = MethodScores(
            log_loss=own[0],
            log_loss_gap=gap[0],
            brier=own[1],
            brier_gap=gap[1],
            rps=own[2],
            rps_gap=gap[2],
            ece=dict(zip(BINNINGS, own[3:], strict=True)),
            ece_gap=dict(zip(BINNINGS, gap[3:], strict=True)),
            brier_skill=[Estimate.of(column) for column in skill.T],
            profit=simulation.profit(prices[name]),
            position=(x, y),
            stand_ins=lines.stand_ins.get(name, 0),
        )
    return dict(sorted(scores.items(), key=lambda entry: entry[1].log_loss.value))


def _calibration_errors(fair: Floats, bets: Bets, bootstrap: Bootstrap) -> list[Floats]:
    finest = BINNINGS[-1]
    bins = np.searchsorted(np.sort(fair)[np.arange(1, finest) * len(fair) // finest], fair, "right")
    excess = bootstrap.sums(bets.match, bets.weight * (bets.won - fair), bins, finest)
    total = bootstrap.sums(bets.match, bets.weight)[:, 0]
    merged = (excess.reshape(len(excess), count, -1).sum(axis=2) for count in BINNINGS)
    return [ratio(abs(sums).sum(axis=1), total) for sums in merged]


def _map(prices: Floats) -> Floats:
    """Metric scaling of the methods' correlation distances, from the classical solution."""
    distances = np.nan_to_num(pdist(prices, "correlation"))
    if not (scale := distances.max()) > 1e-12:
        return np.zeros((len(prices), 2))
    distances /= scale
    centring = np.eye(len(prices)) - 1 / len(prices)
    values, vectors = np.linalg.eigh(-0.5 * centring @ squareform(distances) ** 2 @ centring)
    start = vectors[:, :-3:-1] * np.sqrt(abs(values[:-3:-1]))

    def strain(points: Floats) -> Floats:
        return pdist(points.reshape(-1, 2)) - distances

    positions: Floats = scale * least_squares(strain, start.ravel(), max_nfev=200).x.reshape(-1, 2)
    return positions
