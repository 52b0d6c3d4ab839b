"""How each bookmaker turns a probability into odds, and how it runs its feed."""

import math
import random
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Final

from msgspec import Struct, structs

from stream_devig.pricing.markets import SELECTIONS
from stream_devig.simulator import names
from stream_devig.simulator.scenario import Scenario

_SHORTEST: Final = 1.0101
_LEAST_CHANCE: Final = 1e-5
_LADDER_BANDS: Final = (2, 3, 4, 6, 10, 20, 30)
_LADDER_STEPS: Final = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0)


def _thousandths(odds: float) -> float:
    return int(odds * 1000) / 1000


def _hundredths(odds: float) -> float:
    return int(odds * 100 + 0.5) / 100


def _down_the_ladder(odds: float) -> float:
    step = _LADDER_STEPS[bisect_right(_LADDER_BANDS, odds)]
    return int(int(odds / step) * step * 100 + 0.5) / 100


def _up_the_ladder(odds: float) -> float:
    step = _LADDER_STEPS[bisect_right(_LADDER_BANDS, odds)]
    return int(math.ceil(odds / step) * step * 100 + 0.5) / 100


class Bookmaker(Struct, frozen=True):
    """A house style. Times are in milliseconds."""

    name: str
    margin: float
    tilt: float
    """Selections share the margin by probability to this power: 0 is additive, 1 proportional."""
    delay: float
    opinion: float
    """Standard deviation of the log of its rates about the true ones."""
    rounding: Callable[[float], float]
    extras: tuple[str, ...]
    """Markets besides 1X2, a total and a handicap."""
    whole_book: bool = False
    """Sends all its markets at once, rather than one by one."""
    asian: bool = False
    """Quotes quarter lines, and counts live handicaps from the current score."""
    exchange: bool = False

    @property
    def ticks_per_round(self) -> int:
        return 1 if self.whole_book else 3 + len(self.extras)

    def back(self, market: str, chances: Sequence[float]) -> dict[str, float]:
        """Odds with the margin on. `chances` sum to 1, or to 2 for double chance."""
        tilt, rounding = self.tilt, self.rounding
        shares = [chance**tilt for chance in chances]
        load = self.margin * sum(chances) / sum(shares)
        return {
            selection: rounding(max(1 / max(chance + load * share, _LEAST_CHANCE), _SHORTEST))
            for selection, chance, share in zip(SELECTIONS[market], chances, shares, strict=True)
        }

    def lay(self, back: dict[str, float], chances: Sequence[float]) -> dict[str, float]:
        """An exchange's other side, as far above the chances as `back` is below."""
        rounding = float if self.rounding is float else _up_the_ladder
        return {
            selection: rounding(odds / (odds * chance) ** 2)
            for (selection, odds), chance in zip(back.items(), chances, strict=True)
        }


_TEAM_TOTALS: Final = ("home_total", "away_total")
_STYLES: Final = (
    Bookmaker("", 0.025, 0.1, 300, 0.005, _thousandths, _TEAM_TOTALS, asian=True),
    Bookmaker("", 0.05, 0.2, 1500, 0.015, _hundredths, ("btts", "draw_no_bet"), whole_book=True),
    Bookmaker("", 0.065, 0.3, 3000, 0.02, _down_the_ladder, ("btts", "double_chance")),
    Bookmaker("", 0.008, 0.5, 500, 0.008, _down_the_ladder, ("btts",), exchange=True),
    Bookmaker("", 0.04, 0.15, 1000, 0.012, _hundredths, ("btts", "total"), asian=True),
    Bookmaker("", 0.06, 0.35, 2500, 0.02, _hundredths, ("btts", "total", "draw_no_bet")),
)


def make_bookmakers(scenario: Scenario, rng: random.Random) -> list[Bookmaker]:
    """The styles in turn, sharpest first, each varied a little."""
    noise = scenario.noise_scale
    bookmakers = []
    for index in range(scenario.bookmakers):
        style = _STYLES[index % len(_STYLES)]
        bookmakers.append(
            structs.replace(
                style,
                name=names.bookmaker(index),
                margin=style.margin * rng.uniform(0.85, 1.15) * scenario.margin_scale,
                delay=style.delay * rng.uniform(0.7, 1.3) * noise,
                opinion=style.opinion * noise,
                rounding=style.rounding if noise else float,
                whole_book=style.whole_book or not noise,
            )
        )
    return bookmakers
