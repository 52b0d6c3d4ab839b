"""Finding a place where a kind of fault would be large enough to matter."""

import random
from typing import Final

from stream_devig.simulator.desk import Desk
from stream_devig.simulator.faults import Fault, Kind, faulty_odds
from stream_devig.simulator.match import MINUTE

LEAST_SIZE: Final = 0.12
_MARKETS: Final[dict[Kind, tuple[str, ...]]] = {
    "sides_swapped": ("1x2", "draw_no_bet", "total", "btts"),
    "wrong_line": ("total", "handicap"),
    "typo": ("1x2", "total", "handicap", "btts"),
    "other_match": ("1x2",),
    "first_half": ("1x2", "total", "btts"),
    "underround": ("1x2", "total", "handicap"),
}
_PREMATCH_ONLY: Final = ("other_match", "first_half")


def find_fault(kind: Kind, desk: Desk, now: float, rng: random.Random) -> Fault | None:
    """A fault on one of the desk's lines, wrong by `LEAST_SIZE` or more unless an underround."""
    match, bookmaker = desk.match, desk.bookmaker
    lines = [line for line in desk.quotes if line.market in _MARKETS.get(kind, ())]
    # An exchange's users would take a wrong price at once.
    if not lines or bookmaker.exchange or (kind in _PREMATCH_ONLY and match.phase == "live"):
        return None
    line, end = rng.choice(lines), int(now + rng.uniform(1, 3) * MINUTE)
    place = None if kind == "other_match" else line
    fault = Fault(kind, match.match_id, bookmaker.name, place, int(now), end)
    wrong = faulty_odds(fault, bookmaker, line, desk.rates(now), match.score)
    fault.size = max(
        abs(1 / wrong[name] - 1 / odds) for name, odds in desk.quotes[line].odds.items()
    )
    return fault if fault.size >= LEAST_SIZE or kind == "underround" else None
