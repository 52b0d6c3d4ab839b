"""Margin removal: one market's inverse odds to probabilities.

Four methods shift each inverse odd by a closed form, four solve for one parameter, and two are
formulas for two outcomes. `naive` removes nothing.
"""

import functools
import math
from typing import Final

from stream_devig.errors import InputError
from stream_devig.jit import inline, inner
from stream_devig.records import Table

METHODS: Final = (
    "naive",
    "multiplicative",
    "additive",
    "balance",
    "goto",
    "power",
    "shin",
    "odds_ratio",
    "jsd",
    "knowles",
    "eig",
)
(NAIVE, MULTIPLICATIVE, ADDITIVE, BALANCE, GOTO, POWER, SHIN, ODDS_RATIO, JSD, KNOWLES, EIG) = (
    range(len(METHODS))
)
TWO_OUTCOME: Final = KNOWLES
"""Methods from this code on are defined for two outcomes only."""

ALIASES: Final = {
    "norm": "multiplicative",
    "gandar": "multiplicative",
    "basic": "multiplicative",
    "prop": "additive",
    "differential_margin_weighting": "additive",
    "rascher": "additive",
    "wpo": "additive",
    "ratio": "odds_ratio",
    "logarithmic": "odds_ratio",
    "or": "odds_ratio",
    "knowles_woodland": "knowles",
    "goto_conversion": "goto",
}
_MOST_STEPS: Final = 200


@functools.lru_cache(maxsize=64)
def method_code(name: str) -> int:
    """The code of a method, by any of its names."""
    tidy = str(name).strip().lower().replace("-", "_").replace(" ", "_")
    tidy = ALIASES.get(tidy, tidy)
    if tidy not in METHODS:
        raise InputError(f"unknown method {name!r}: use one of {', '.join(METHODS)}")
    return METHODS.index(tidy)


@inner
def remove_margin(
    method: int, implied: Table[float], winners: int, fair: Table[float]
) -> tuple[bool, float]:
    """Set as many of `fair` as there are `implied`, to sum to `winners`.

    Returns whether the method has a valid answer, and its parameter, or NaN if it has none.
    A two-outcome method gives way to Shin's on a wider market.
    """
    count, book = len(implied), 0.0
    for i in range(count):
        book += implied[i]
    if method >= TWO_OUTCOME and count > 2:
        method = SHIN
    parameter = math.nan
    if method >= TWO_OUTCOME:
        fair[0] = _first_of_two(method, implied[0], implied[1])
        fair[1] = 1.0 - fair[0]
    elif method >= POWER and not (method == SHIN and count == winners + 1):
        parameter = _solve(method, implied, winners, book, fair)
    else:
        # Where only one outcome loses, Shin's method is the additive one.
        spread = 0.0
        for i in range(count):
            if method == MULTIPLICATIVE:
                fair[i] = implied[i]
            elif method == BALANCE:
                fair[i] = 1.0 - implied[i]
            else:
                fair[i] = math.sqrt(1.0 - implied[i]) if method == GOTO else 1.0
            spread += fair[i]
        shift = 0.0 if method == NAIVE else (book - winners) / spread
        for i in range(count):
            fair[i] = implied[i] - shift * fair[i]
        if method == MULTIPLICATIVE:
            parameter = book / winners
        elif method == BALANCE:
            parameter = shift / (1.0 + shift)
        elif method == SHIN and count == 2:
            gap = (implied[0] - implied[1]) * (implied[0] - implied[1])
            parameter = (book - 1.0) * (gap - book) / (book * (gap - 1.0))
        elif method != SHIN and method != NAIVE:
            parameter = shift
    valid = True
    for i in range(count):
        valid &= 0.0 < fair[i] < 1.0
    return valid, parameter


@inline
def _first_of_two(method: int, first: float, second: float) -> float:
    margin = first + second - 1.0
    if method == KNOWLES:
        if first == second:
            return 0.5
        # The formula depends on which outcome leads, so the favourite always does.
        short, long = (first, second) if first > second else (second, first)
        favourite = 1.0 - 1.0 / (1.0 + 0.5 * (short / (1.0 - short) + (1.0 - long) / long))
        return favourite if first > second else 1.0 - favourite
    if abs(margin) < 1e-7:  # the limit, where the formula is 0 / 0
        return first - 0.5 * margin
    entropy_gap = (
        second * math.log(second)
        + (1.0 - second) * math.log(1.0 - second)
        - first * math.log(first)
        - (1.0 - first) * math.log(1.0 - first)
    )
    return 1.0 / (1.0 + math.exp(entropy_gap / margin))


@inner
def _solve(
    method: int, implied: Table[float], winners: int, book: float, fair: Table[float]
) -> float:
    """Newton's method on the parameter, which lowers every probability as it rises."""
    count, x, low, high = len(implied), 1.0, 0.0, math.inf
    if method == SHIN:  # z, the share of informed money, is negative on an underround
        x, low, high = 0.0, -math.inf, 1.0
    elif method == JSD:  # the signed root of the divergence
        x, low = 0.0, -math.inf
    for _ in range(_MOST_STEPS):
        excess, fall = -float(winners), 0.0
        for i in range(count):
            r = implied[i]
            if method == SHIN:
                share = r * r * winners / book
                root = math.sqrt(x * x + 4.0 * (1.0 - x) * share)
                p = 2.0 * share / (root + x) if x >= 0.0 else (root - x) / (2.0 * (1.0 - x))
                fall += p * (1.0 - p) / root
            elif method == POWER:
                log = math.log(r)
                p = math.exp(x * log)
                fall -= p * log
            elif method == ODDS_RATIO:
                p = r / (r + x * (1.0 - r))
                fall += p * (1.0 - p) / x
            else:
                p, rate = _at_divergence(r, x)
                fall += rate
            fair[i] = p
            excess += p
        if abs(excess) < 1e-13 * count:
            return x * abs(x) if method == JSD else x
        x, low, high = _newton(x, excess / fall, low, high)
    fair[0] = math.nan
    return math.nan


@inline
def _newton(x: float, step: float, low: float, high: float) -> tuple[float, float, float]:
    """The next point and the narrowed bracket, bisecting where the step would leave it."""
    if step > 0.0:
        low, step = x, min(step, 4.0 * x * x + 4.0)
    else:
        high, step = x, max(step, -4.0 * x * x - 4.0)
    return x + step if low < x + step < high else 0.5 * (low + high), low, high


@inner
def _at_divergence(r: float, root: float) -> tuple[float, float]:
    """The p whose Jeffreys divergence from r is `root` squared, and how fast it falls."""
    if root == 0.0:
        return r, math.sqrt(r * (1.0 - r))
    # Solve for the fall in log-odds; a rise is a fall of the opposite outcome.
    q, size = (r, root) if root > 0.0 else (1.0 - r, -root)
    drop, low, high = size / math.sqrt(q * (1.0 - q)), 0.0, math.inf
    p = slope = 0.0
    for _ in range(_MOST_STEPS):
        lost = -math.expm1(-drop)
        gap = q * (1.0 - q) * lost / (1.0 - q * lost)
        p = q * math.exp(-drop) / (1.0 - q * lost)
        slope = gap + drop * p * (1.0 - p)
        step = (size * size - drop * gap) / slope
        if abs(step) <= 1e-14 * drop:
            break
        drop, low, high = _newton(drop, step, low, high)
    return p if root > 0.0 else 1.0 - p, 2.0 * size * p * (1.0 - p) / slope
