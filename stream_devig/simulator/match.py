"""One match's truth: its drifting rates, its clock, goals and cards. Times are in milliseconds."""

import math
import random
from types import SimpleNamespace
from typing import Final, Literal, cast

from stream_devig import policy
from stream_devig.messages import Phase
from stream_devig.pricing.distribution import rho_range
from stream_devig.pricing.dynamics import (
    CURVE,
    HALF,
    Flow,
    as_strengths,
    minutes_played,
    model_at,
    share_after,
)

MINUTE: Final = 60_000
_RESTART: Final = (HALF + policy.INTERVAL) * MINUTE
LENGTH: Final = round(_RESTART) + 51 * MINUTE
_DISALLOWED_PER_MATCH: Final = 0.15
_RED_CARDS_PER_MATCH: Final = 0.2
_STEP: Final = MINUTE // 2
# The engine's constants, as plain attributes, which Python reads far faster than a record's.
_FLOW: Final = cast(
    Flow, SimpleNamespace(goals_left=(1, *map(policy.FLOW.get, CURVE)), **policy.FLOW)
)

Incident = tuple[float, int, int]
"""A time, a side, and 1 for a goal, -1 for one taken back or RED_CARD."""
RED_CARD: Final = 0
Rates = tuple[float, float, float]
"""Home and away goals still to come, and rho."""


def draw_rates(rng: random.Random) -> Rates:
    goals = rng.uniform(2.2, 3.4)
    home_share = min(max(rng.gauss(0.55, 0.11), 0.25), 0.8)
    return goals * home_share, goals * (1 - home_share), rng.uniform(-0.12, -0.02)


class Match:
    def __init__(self, match_id: str, kickoff: int, rng: random.Random) -> None:
        self.match_id = match_id
        self.kickoff = kickoff
        self.whistle = kickoff + LENGTH
        self.phase: Phase = "prematch"
        self.score = self.red_cards = (0, 0)
        self.news = 0.0
        """How far team news has moved the log of the rates towards the home side."""
        self._form = as_strengths(draw_rates(rng))
        # Drift is a sum of waves, so a slow bookmaker can read any past moment with no history.
        self._waves = [math.tau / (rng.uniform(0.7, 1.4) * m * MINUTE) for m in (35, 6, 25)]
        self._origin = kickoff - rng.uniform(0, 1000 * MINUTE)

    def rates(self, time: float) -> Rates:
        return self._rates_at(time, self.score, self.red_cards)

    def minute(self, time: float) -> int:
        """The scoreboard's minute, which stands at 45 from then until the second half."""
        elapsed = time - self.kickoff
        return int((min(elapsed, HALF * MINUTE) + max(elapsed - _RESTART, 0)) // MINUTE)

    def half(self, time: float) -> Literal[1, 2]:
        return 1 if time - self.kickoff < _RESTART else 2

    def draw_incidents(self, rng: random.Random) -> list[Incident]:
        """Play the match out, with each side scoring as fast as the state of play has it."""
        incidents: list[Incident] = []
        score, cards = [0, 0], [0, 0]
        at_whistle = self._left(self.whistle)
        for start in range(self.kickoff, self.whistle, _STEP):
            left = self._left(start)
            passing = (left - self._left(start + _STEP)) / (1 - at_whistle)
            rates = self._rates_at(start, (score[0], score[1]), (cards[0], cards[1]))
            for side in (0, 1):
                roll = rng.random()
                if roll < passing * rates[side] / left:
                    score[side] += 1
                    incidents.append((start + rng.uniform(0, _STEP), side, 1))
                elif roll > 1 - passing * _RED_CARDS_PER_MATCH / 2:
                    cards[side] += 1
                    incidents.append((start + rng.uniform(0, _STEP), side, RED_CARD))
        if rng.random() < _DISALLOWED_PER_MATCH:
            time, side = self.kickoff + rng.uniform(1, 44) * MINUTE, rng.randrange(2)
            incidents += [(time, side, 1), (time + rng.uniform(1, 2) * MINUTE, side, -1)]
        return incidents

    def take(self, side: int, goals: int) -> None:
        """A goal, one taken back, or RED_CARD."""
        home, away = self.score if goals else self.red_cards
        pair = (home, away + (goals or 1)) if side else (home + (goals or 1), away)
        self.score, self.red_cards = (pair, self.red_cards) if goals else (self.score, pair)

    def _rates_at(self, time: float, score: tuple[int, int], cards: tuple[int, int]) -> Rates:
        total, supremacy, rho = self._form
        slow, quick, tempo = self._waves
        age = time - self._origin
        supremacy += self.news + 0.03 * math.sin(age * slow) + 0.008 * math.sin(age * quick)
        form = total + 0.025 * math.sin(age * tempo), supremacy, rho
        lead, men_down = score[0] - score[1], cards[0] - cards[1]
        home, away, rho = model_at(_FLOW, form, self._left(time), lead, men_down)
        lowest, highest = rho_range(home, away)
        return home, away, min(max(rho, lowest), highest)

    def _left(self, time: float) -> float:
        if time <= self.kickoff:
            return 1.0
        return share_after(_FLOW, minutes_played((time - self.kickoff) / MINUTE, False))
