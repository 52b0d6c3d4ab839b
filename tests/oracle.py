"""The model by brute force on a 51 x 51 grid, sharing no code with the product."""

import numpy as np
from scipy.optimize import least_squares
from scipy.stats import poisson

GOALS = np.arange(51)

BOOK = [
    ("1x2", None),
    ("btts", None),
    *(("total", line) for line in (0.5, 1.5, 2.5, 3.5, 4.5)),
]
WIDE_BOOK = [
    *BOOK,
    ("double_chance", None),
    ("draw_no_bet", None),
    ("total", 2.25),
    ("total", 3.0),
    ("handicap", -0.75),
    ("handicap", -1.0),
    ("european_handicap", -1.0),
    ("home_total", 1.5),
    ("away_total", 0.75),
]


def grid(home, away, rho):
    cells = np.outer(poisson.pmf(GOALS, home), poisson.pmf(GOALS, away))
    cells[0, 0] *= 1 - home * away * rho
    cells[0, 1] *= 1 + home * rho
    cells[1, 0] *= 1 + away * rho
    cells[1, 1] *= 1 - rho
    return cells


def probabilities(cells, market, line=None, score=(0, 0)):
    x, y = np.meshgrid(GOALS + score[0], GOALS + score[1], indexing="ij")

    def chance(wins):
        return float(cells[wins].sum())

    def asian(surplus, names):
        halves = (surplus - 0.25, surplus + 0.25) if (line or 0) % 0.5 else (surplus,)
        win, lose = sum(chance(s > 0) for s in halves), sum(chance(s < 0) for s in halves)
        return dict(zip(names, (win / (win + lose), lose / (win + lose)), strict=True))

    lead = x - y + (line or 0)
    match market:
        case "1x2" | "european_handicap":
            return {"home": chance(lead > 0), "draw": chance(lead == 0), "away": chance(lead < 0)}
        case "double_chance":
            return {
                "home_draw": chance(x >= y),
                "home_away": chance(x != y),
                "draw_away": chance(x <= y),
            }
        case "btts":
            return {"yes": chance((x > 0) & (y > 0)), "no": chance((x == 0) | (y == 0))}
        case "handicap" | "draw_no_bet":
            return asian(lead, ("home", "away"))
    goals = {"total": x + y, "home_total": x, "away_total": y}[market]
    return asian(goals - line, ("over", "under"))


def markets(model, lines=BOOK, margin=0.0, score=(0, 0)):
    """A book priced from `model`, with the margin spread evenly. Extreme lines are left out."""
    cells, book = grid(*model), []
    for market, line in lines:
        fair = probabilities(cells, market, line, score)
        implied = {name: p + margin / len(fair) for name, p in fair.items()}
        if min(fair.values()) > 1e-5 and max(implied.values()) < 1 - 1e-5:
            quote = {"market": market, "odds": {name: 1 / p for name, p in implied.items()}}
            book.append(quote if line is None else quote | {"line": line})
    return book


def fit(book):
    """Least squares on multiplicative targets."""

    def model_at(point):
        """Rho as a share of its range makes the bounds a box."""
        home, away, share = point
        lowest, highest = -1 / max(home, away), min(1, 1 / (home * away))
        return home, away, lowest + share * (highest - lowest)

    def misses(point):
        cells, out = grid(*model_at(point)), []
        for quote in book:
            fair = probabilities(cells, quote["market"], quote.get("line"))
            scale = sum(fair.values()) / sum(1 / odds for odds in quote["odds"].values())
            out += [scale / odds - fair[name] for name, odds in quote["odds"].items()]
        return out

    bounds, tight = ([0, 0, 0], [25, 25, 1]), dict.fromkeys(("xtol", "ftol", "gtol"), 1e-14)
    return model_at(least_squares(misses, [1.4, 1.1, 0.5], bounds=bounds, **tight).x)
