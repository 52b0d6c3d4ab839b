"""One match's truth: its drifting rates, its clock and its goals. Times are in milliseconds."""

import math
import random
from typing import Final

from stream_devig.messages import Phase
from stream_devig.pricing.model import DixonColes

MINUTE: Final = 60_000
_FIRST_HALF: Final = 47 * MINUTE
_BREAK: Final = 15 * MINUTE
_PLAY: Final = 96 * MINUTE
LENGTH: Final = _PLAY + _BREAK
# Goals come faster late on, and nobody knows just when the whistle will go.
_LATE_BIAS: Final = 0.15
_LEAST_TO_COME: Final = 0.012
_DISALLOWED_PER_MATCH: Final = 0.15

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
        self.score = (0, 0)
        self.news = 0.0
        """How far team news has moved the log of the rates towards the home side."""
        self._base = draw_rates(rng)
        # Drift is a sum of waves, so a slow bookmaker can read any past moment with no history.
        self._waves = [math.tau / (rng.uniform(0.7, 1.4) * m * MINUTE) for m in (35, 6, 25)]
        self._origin = kickoff - rng.uniform(0, 1000 * MINUTE)

    def rates(self, time: float) -> Rates:
        home, away, rho = self._base
        slow, quick, tempo = self._waves
        age = time - self._origin
        lean = math.exp(self.news + 0.03 * math.sin(age * slow) + 0.008 * math.sin(age * quick))
        level = 1 + 0.025 * math.sin(age * tempo)
        if time > self.kickoff:
            done = self._played(time) / _PLAY
            to_come = max(1 - done * (1 - _LATE_BIAS + _LATE_BIAS * done), _LEAST_TO_COME)
            level *= to_come
            rho *= to_come
        return home * level * lean, away * level / lean, rho

    def minute(self, time: float) -> int:
        """The scoreboard's minute, which stands at 45 from then until the second half."""
        elapsed = time - self.kickoff
        second_half = max(elapsed - _FIRST_HALF - _BREAK, 0)
        return int((min(elapsed, 45 * MINUTE) + second_half) // MINUTE)

    def draw_goals(self, rng: random.Random) -> list[tuple[float, int, int]]:
        """Changes of score, as time, side and +1, or -1 for a goal taken back."""
        grid = DixonColes(*self.rates(self.kickoff)).grid()[:12, :12]
        result = divmod(rng.choices(range(grid.size), grid.ravel().tolist())[0], 12)
        goals = [(self._draw_time(rng), side, 1) for side in (0, 1) for _ in range(result[side])]
        if rng.random() < _DISALLOWED_PER_MATCH:
            time, side = self.kickoff + rng.uniform(1, 44) * MINUTE, rng.randrange(2)
            goals += [(time, side, 1), (time + rng.uniform(1, 2) * MINUTE, side, -1)]
        return goals

    def add_goal(self, side: int, goals: int) -> None:
        home, away = self.score
        self.score = (home, away + goals) if side else (home + goals, away)

    def _played(self, time: float) -> float:
        elapsed = time - self.kickoff
        return elapsed if elapsed < _FIRST_HALF else max(elapsed - _BREAK, _FIRST_HALF)

    def _draw_time(self, rng: random.Random) -> float:
        done = math.sqrt(rng.random()) if rng.random() < _LATE_BIAS else rng.random()
        played = done * _PLAY
        return self.kickoff + played + (_BREAK if played > _FIRST_HALF else 0)
