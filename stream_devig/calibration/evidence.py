"""What recorded matches say of the match in time: when goals came, and how the odds took them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Final, NamedTuple

import msgspec
import numpy as np

from stream_devig.engine.engine import Engine
from stream_devig.engine.state import THIN_PRICED
from stream_devig.feeds import Record
from stream_devig.messages import Update, to_millis
from stream_devig.pricing.algebra import Vector
from stream_devig.pricing.dynamics import HALF
from stream_devig.pricing.markets import decode_score
from stream_devig.records import Array
from stream_devig.settings import Settings

MINUTES: Final = (15, 30, HALF, 60, 75, 85)
"""When each match is looked at."""
BLACKOUT: Final = 90_000
"""Odds this near a goal or a red card may be early or late for it, so they are not used."""
_LONGEST_GAP: Final = 600_000

# A form is a log total, a supremacy and rho. A play is a share left, a lead and men down.
CLOSING_STATE: Final = np.dtype(
    [
        ("form", float, 3),
        ("knot", int),
        ("lead", int),
        ("scored", int),
        ("final_lead", int),
        ("more_goals", bool),
    ]
)
REPRICING: Final = np.dtype([(name, float, 3) for name in ("form", "before", "after", "result")])
"""The form and the play before an incident, then the play and the market's 1X2 after it."""

type GoalMinutes = tuple[list[float], list[float]]


class _Fit(NamedTuple):
    ts: int
    incidents: int
    form: Vector
    play: Vector
    result: list[float]


class _Result(msgspec.Struct):
    goal_minutes: GoalMinutes | None = None


@dataclass
class Story:
    """One match's updates in order, with its result and its goals' minutes where they are known."""

    updates: list[Update] = field(default_factory=list)
    result: tuple[int, int] | None = None
    goal_minutes: GoalMinutes | None = None

    @property
    def live(self) -> list[Update]:
        return [u for u in self.updates if u.score is not None and u.phase != "ended"]

    def score_after(self, minute: float) -> tuple[int, int]:
        assert self.goal_minutes is not None
        home, away = (sum(goal <= minute for goal in side) for side in self.goal_minutes)
        return home, away

    def incidents(self) -> list[tuple[int, bool]]:
        """The time of each single goal or red card, and whether it is a card."""
        found, last, cards = [], None, (0, 0)
        for update in self.live:
            cards = update.red_cards or cards
            state = np.array([*(update.score or ()), *cards])
            if last is not None and sorted(state - last) == [0, 0, 0, 1]:
                found.append((to_millis(update.ts), bool((state - last)[2:].any())))
            last = state
        return found


def collect(records: Iterable[Record]) -> list[Story]:
    """A native result may give `goal_minutes`, home's then away's, with stoppage as 45 or 90."""
    stories: dict[str, Story] = defaultdict(Story)
    for record in records:
        update, story = record.update, stories[record.update.match_id]
        story.updates.append(update)
        if update.phase == "ended" and update.score is not None:
            story.result = update.score
            if record.verbatim and (minutes := _goal_minutes(record.payload)):
                story.goal_minutes = minutes if (*map(len, minutes),) == update.score else None
    for story in stories.values():
        story.updates.sort(key=lambda update: to_millis(update.ts))
        story.goal_minutes = story.goal_minutes or _seen_goals(story)
    return list(stories.values())


def _goal_minutes(payload: bytes) -> GoalMinutes | None:
    try:
        return msgspec.json.decode(payload, type=_Result, strict=False).goal_minutes
    except msgspec.DecodeError:
        return None


def _seen_goals(story: Story) -> GoalMinutes | None:
    """From a match followed throughout. A goal that was taken back does not count."""
    live = [update for update in story.live if update.minute is not None]
    readings = [min(u.minute or 0, HALF if u.half == 1 else 2 * HALF) for u in live]
    if story.result is None or not live or np.diff([0, *readings, 2 * HALF]).max() > 5:
        return None
    sides: GoalMinutes = ([], [])
    for side, goals in enumerate(sides):
        for update, minute in zip(live, readings, strict=True):
            count = min((update.score or (0, 0))[side], story.result[side])
            goals[:] = (goals + [minute] * count)[:count]
        goals += [2 * HALF] * (story.result[side] - len(goals))
    return sides


def stoppage_goals(stories: list[Story], minute: int) -> list[int]:
    """The goals still to come in each match that was seen in play in this minute."""
    return [
        sum(story.result) - sum(update.score or ())
        for story in stories
        for update in story.live
        if story.result and update.minute is not None and abs(update.minute - minute) <= 1
    ]


def closing_states(stories: list[Story], settings: Settings) -> Array:
    """A CLOSING_STATE for each of MINUTES of each match that has closing odds."""
    rows, engine = [], Engine(settings, max_matches=len(stories) + 1)
    for story in stories:
        before = [u for u in story.updates if u.markets and u.score is None and u.phase != "live"]
        if story.goal_minutes is None or story.result is None or not before:
            continue
        engine.apply_all(before)
        match_id, (final_home, final_away) = before[0].match_id, story.result
        if match_id not in engine or not (fit := engine.view(match_id)[0].fit).model.home:
            continue
        for knot, minute in enumerate(MINUTES, 1):
            home, away = story.score_after(minute)
            form, scored = (fit.total, fit.supremacy, fit.model.rho), home + away
            more_goals = final_home + final_away > scored
            rows.append((form, knot, home - away, scored, final_home - final_away, more_goals))
    return np.array(rows, CLOSING_STATE)


def repricings(stories: list[Story], settings: Settings) -> Array:
    """A REPRICING for each goal or red card with odds on both sides of its blackout."""
    rows = []
    for story in stories:
        incidents = story.incidents()
        fits = [*_fits(story, settings)] if incidents else []
        for ts, _ in incidents:
            earlier = [fit for fit in fits if fit.ts <= ts - BLACKOUT][-1:]
            later = [fit for fit in fits if fit.ts >= ts + BLACKOUT][:1]
            for before, after in zip(earlier, later, strict=False):
                if after.ts - before.ts < _LONGEST_GAP and after.incidents - before.incidents == 1:
                    rows.append((before.form, before.play, after.play, after.result))
    return np.array(rows, REPRICING)


def _fits(story: Story, settings: Settings) -> Iterator[_Fit]:
    engine = Engine(settings, board=["1x2"])
    for update in story.updates:
        if engine.apply(update).outcome != "accepted" or not update.markets:
            continue
        fit = engine.view(update.match_id)[0].fit
        if fit.status <= THIN_PRICED and update.phase != "ended":
            score, cards = decode_score(fit.play.score), decode_score(fit.play.cards)
            yield _Fit(
                to_millis(update.ts),
                sum(score) + sum(cards),
                (fit.total, fit.supremacy, settings.rho_prior),
                (fit.left, score[0] - score[1], cards[0] - cards[1]),
                [*engine.snapshot(update.match_id).markets[0].probability.values()],
            )
