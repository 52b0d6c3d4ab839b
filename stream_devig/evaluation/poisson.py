"""The built-in example of a forecast: attack and defence strengths from earlier results."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np

from stream_devig.evaluation.lines import RESULT
from stream_devig.evaluation.matches import Played
from stream_devig.pricing.bulk import price_lines
from stream_devig.records import Floats

_RHO: Final = -0.10
_FEWEST_PLAYED: Final = 5
_RESULT_KNOWN_MS: Final = 3 * 3_600_000
_TEAM_MEMORY: Final = 0.97  # of each earlier match, so that about a season counts
_LEAGUE_MEMORY: Final = 0.998
_PRIOR_MATCHES: Final = 4.0  # of average results, which keep a short record from being extreme
_USUAL_GOALS: Final = (1.50, 1.15)


@dataclass(slots=True)
class _Record:
    """A team's goals for and against as shares of the average, or a league's home and away."""

    scored: float = 0.0
    conceded: float = 0.0
    weight: float = 0.0
    played: int = 0

    def add(self, scored: float, conceded: float, memory: float) -> None:
        self.scored = self.scored * memory + scored
        self.conceded = self.conceded * memory + conceded
        self.weight, self.played = self.weight * memory + 1, self.played + 1

    def means(self, prior: tuple[float, float] = (1.0, 1.0)) -> tuple[float, float]:
        weight = self.weight + _PRIOR_MATCHES
        scored, conceded = (_PRIOR_MATCHES * usual for usual in prior)
        return (self.scored + scored) / weight, (self.conceded + conceded) / weight


def forecast(matches: Sequence[Played]) -> Floats:
    """Home, draw and away for matches in order of kick-off; NaN until both teams have a record."""
    leagues: dict[str | None, _Record] = defaultdict(_Record)
    teams: dict[tuple[str | None, str | None], _Record] = defaultdict(_Record)
    models, known = np.full((len(matches), 3), np.nan), 0
    for index, match in enumerate(matches):
        while (past := matches[known]).kickoff + _RESULT_KNOWN_MS <= match.kickoff:
            league = leagues[past.competition]
            usual = league.means(_USUAL_GOALS)
            scored, conceded = past.score[0] / usual[0], past.score[1] / usual[1]
            teams[past.competition, past.home].add(scored, conceded, _TEAM_MEMORY)
            teams[past.competition, past.away].add(conceded, scored, _TEAM_MEMORY)
            league.add(*past.score, _LEAGUE_MEMORY)
            known += 1
        home, away = teams[match.competition, match.home], teams[match.competition, match.away]
        if match.home and match.away and min(home.played, away.played) >= _FEWEST_PLAYED:
            usual = leagues[match.competition].means(_USUAL_GOALS)
            (home_attack, home_defence), (away_attack, away_defence) = home.means(), away.means()
            rates = usual[0] * home_attack * away_defence, usual[1] * away_attack * home_defence
            models[index] = *rates, _RHO
    level, each = np.zeros((len(matches), 2), np.int64), np.arange(len(matches))
    return price_lines(models, level, each, np.full(len(matches), RESULT))[0]
