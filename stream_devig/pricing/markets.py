"""The markets, their selections, and the integer code that names a market and line."""

import functools
from typing import Final

from stream_devig import limits
from stream_devig.errors import Refused
from stream_devig.jit import anywhere, inline

# Checkpoints hold these numbers: add to the end. Three-way markets come first, and up to
# HANDICAP all settle on the goal difference.
(
    MATCH_RESULT,
    DOUBLE_CHANCE,
    EUROPEAN_HANDICAP,
    DRAW_NO_BET,
    HANDICAP,
    BTTS,
    TOTAL,
    HOME_TOTAL,
    AWAY_TOTAL,
    CORRECT_SCORE,
) = range(10)

SELECTIONS: Final[dict[str, tuple[str, ...]]] = {
    "1x2": ("home", "draw", "away"),
    "double_chance": ("home_draw", "home_away", "draw_away"),
    "european_handicap": ("home", "draw", "away"),
    "draw_no_bet": ("home", "away"),
    "handicap": ("home", "away"),
    "btts": ("yes", "no"),
    "total": ("over", "under"),
    "home_total": ("over", "under"),
    "away_total": ("over", "under"),
    "correct_score": (),
}
NAMES: Final = tuple(SELECTIONS)
HANDICAPS: Final = (HANDICAP, EUROPEAN_HANDICAP)
TOTALS: Final = (TOTAL, HOME_TOTAL, AWAY_TOTAL)

# A code's value is the line in quarter goals or, for a correct score, the score. Each correct
# score is a line of its own, since bookmakers list different ones.
SCORE_BASE: Final = 64
OTHER_SCORE: Final = SCORE_BASE * (limits.GOALS + 1)
_BIAS: Final = 512
_VALUES: Final = 4096
CODES: Final = len(NAMES) * _VALUES
MOST_LINES: Final = 8192
"""More than there are distinct codes within the limits on lines and scores."""


@anywhere
def encode(market: int, value: int) -> int:
    """The code of a line. Codes sort by market, then by line."""
    return market * _VALUES + value + _BIAS


@anywhere
def decode(code: int) -> tuple[int, int]:
    return code // _VALUES, code % _VALUES - _BIAS


FIRST_SCORE_CODE: Final = encode(CORRECT_SCORE, 0)
"""The code of 0-0. Every other market's codes are below it."""
OTHER_SCORE_CODE: Final = encode(CORRECT_SCORE, OTHER_SCORE)


@inline
def count_winners(code: int) -> int:
    return 2 if decode(code)[0] == DOUBLE_CHANCE else 1


@inline
def is_on_result(code: int) -> bool:
    """Whether the line settles on the goal difference, and not on the number of goals."""
    return decode(code)[0] <= HANDICAP


@inline
def is_total(code: int) -> bool:
    """Whether the line is on how many goals there are, which BTTS is not quite."""
    return decode(code)[0] > BTTS


@inline
def is_sided(code: int) -> bool:
    """Whether the line tells the teams apart. Totals and BTTS are the same with them exchanged."""
    return decode(code)[0] != TOTAL and decode(code)[0] != BTTS


@functools.lru_cache(maxsize=4096)
def line_code(name: str, line: float | None) -> int:
    """The code of a market and line as a user names them. Raises `Refused`."""
    tidy = name.strip().lower()
    if tidy not in SELECTIONS:
        raise Refused("unknown_market", f"unknown market {name!r}: use one of {', '.join(NAMES)}")
    market = NAMES.index(tidy)
    if market not in HANDICAPS + TOTALS:
        if line:
            raise Refused("bad_line", f"{tidy} takes no line, but has {line:g}")
        return encode(market, 0)
    if line is None:
        raise Refused("bad_line", f"{tidy} needs a line")
    lowest = 0.25 if market in TOTALS else -limits.GOALS
    if not lowest <= line <= limits.GOALS:
        raise Refused("bad_line", f"{tidy} line {line:g} is outside {lowest} to {limits.GOALS}")
    if market == EUROPEAN_HANDICAP and line % 1:
        raise Refused("bad_line", f"{tidy} line {line:g} is not a whole number of goals")
    if line % 0.25:
        raise Refused("bad_line", f"{tidy} line {line:g} is not a whole, half or quarter goal")
    return encode(market, int(line * 4))


@functools.lru_cache(maxsize=4096)
def score_code(selection: str) -> int:
    """The code of one selection of a correct-score market. Raises `Refused`."""
    tidy = selection.lower().replace(" ", "").replace(":", "-")
    if tidy == "other":
        return OTHER_SCORE_CODE
    home, _, away = tidy.partition("-")
    if not all(n.isdecimal() and len(n) <= 2 and int(n) <= limits.GOALS for n in (home, away)):
        raise Refused(
            "bad_selection", f"correct_score has {selection[:40]!r}: use scores like 2-1, or other"
        )
    return encode(CORRECT_SCORE, int(home) * SCORE_BASE + int(away))


@functools.cache
def describe(code: int) -> tuple[str, float | None, tuple[str, ...]]:
    """A code's market name, line and selections."""
    market, value = decode(code)
    name = NAMES[market]
    if market == CORRECT_SCORE:
        score = "other" if value == OTHER_SCORE else "{}-{}".format(*divmod(value, SCORE_BASE))
        return name, None, (score,)
    return name, value / 4 if market in HANDICAPS + TOTALS else None, SELECTIONS[name]


@anywhere
def encode_score(score: tuple[int, int]) -> int:
    """A score as one number above 0, which stands for none."""
    return 1 + score[0] * SCORE_BASE + score[1]


@anywhere
def decode_score(score: int) -> tuple[int, int]:
    """The score of that number, and 0-0 for none."""
    return max(score - 1, 0) // SCORE_BASE, max(score - 1, 0) % SCORE_BASE


def restate(code: int, from_score: tuple[int, int]) -> int:
    """A handicap that counts only goals after `from_score`, as one that counts from 0-0."""
    market, value = decode(code)
    if market == DRAW_NO_BET and from_score[0] != from_score[1]:
        market = HANDICAP
    if market in HANDICAPS:
        return encode(market, value - 4 * (from_score[0] - from_score[1]))
    if market != DRAW_NO_BET and any(from_score):
        raise Refused("bad_line", f"from_score is for handicaps, not for {NAMES[market]}")
    return code
