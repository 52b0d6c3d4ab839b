"""The match in time: its clock, and how the clock, the score and red cards move the model.

A match's form is the model that its teams would have at a kick-off. Adding the effects of a state
of play gives the model to expect in it, and taking them away from a fit gives the form back.
"""

import math
from typing import Final

import numpy as np

from stream_devig import policy
from stream_devig.engine.state import (
    NEVER,
    PREMATCH,
    PRICED,
    Fit,
    Match,
    Segment,
    get,
    is_on_trial,
    put,
)
from stream_devig.engine.store import Head
from stream_devig.engine.workspace import Flow, Workspace
from stream_devig.jit import compiled, copy, inline, inner
from stream_devig.pricing.algebra import NO_VECTOR, Vector
from stream_devig.pricing.markets import unpack_score
from stream_devig.pricing.solver import as_rates, as_strengths
from stream_devig.records import Table

MINUTE_MS: Final = 60_000
INTERVAL_MS: Final = round(policy.INTERVAL * MINUTE_MS)
_HALF: Final = 45
_KNOTS: Final = np.array(policy.CURVE_MINUTES)


@inline
def first_half_began(match: Match) -> int:
    """When the first half began, going by the match clock or else the kick-off; or 0."""
    if match.half_began:
        return match.half_began - (match.half - 1) * INTERVAL_MS
    return 0 if match.kickoff == NEVER else match.kickoff


@inline
def half_of(match: Match, minute: float, ts: int) -> int:
    """The half that a reading of the match clock is from, when it does not say."""
    if minute < _HALF + 1:
        return 2 if match.half == 2 and minute >= _HALF else 1
    # By the second half the match clock has lost the whole interval.
    lost = ts - int(minute * MINUTE_MS) - first_half_began(match)
    return 1 if lost < INTERVAL_MS // 2 and minute < _HALF + policy.INTERVAL else 2


@inline
def set_match_clock(match: Match, minute: float, half: int, ts: int) -> None:
    """Take a reading. A whole number lasts a minute, or all of stoppage time at 45 and 90."""
    began = ts - int(minute * MINUTE_MS)
    if minute == int(minute) and half == match.half:
        earliest = 0 if minute == _HALF * half else began - MINUTE_MS
        began = max(min(match.half_began, began), earliest)
    match.half_began, match.half, match.minute = began, half, int(minute)


@inline
def minutes_played(match: Match, ts: int) -> float:
    """On a scale that runs through first-half stoppage time, and stands still in the break."""
    minutes = max(ts - first_half_began(match), 0) / MINUTE_MS
    restart = _HALF + policy.INTERVAL
    if minutes < restart and match.half != 2:
        return min(minutes, _HALF + policy.FIRST_STOPPAGE)
    return max(minutes - restart, 0.0) + _HALF + policy.FIRST_STOPPAGE


@inline
def share_after(flow: Flow, played: float) -> float:
    """The share of a match's goals that are still to come."""
    knot = 1
    while knot < len(_KNOTS) - 1 and played > _KNOTS[knot]:
        knot += 1
    part = min((played - _KNOTS[knot - 1]) / (_KNOTS[knot] - _KNOTS[knot - 1]), 1.0)
    return float(flow.goals_left[knot - 1] * (1.0 - part) + flow.goals_left[knot] * part)


@inner
def share_left(work: Workspace, match: Match, ts: int) -> float:
    if match.play.stage == PREMATCH:
        return 1.0
    if not first_half_began(match):
        return policy.UNTIMED_SHARE
    return share_after(work.flow, minutes_played(match, ts))


@inner
def effects(flow: Flow, left: float, score: int, cards: int) -> Vector:
    """What a state of play adds to the log total, the supremacy and rho."""
    (home, away), (home_cards, away_cards) = unpack_score(score), unpack_score(cards)
    lead, men_down = abs(home - away), home_cards - away_cards
    total = math.log(left) + flow.red_card_total * abs(men_down)
    supremacy, rho = -flow.red_card * men_down, 0.0
    if lead:
        total += flow.open_up
        supremacy -= math.copysign(flow.chase if lead == 1 else flow.chase_two, home - away)
        rho = flow.one_goal_rho
    return total, supremacy, rho


@inner
def expected(work: Workspace, segment: Segment, score: int, cards: int) -> Vector:
    """The model to expect now at this score and these cards, or zeros if none was ever found."""
    fit = segment.fit
    if not fit.model.home:
        return NO_VECTOR
    left = share_left(work, segment.match, segment.match.clock)
    if is_fitted_at(fit, score, cards) and not is_on_trial(segment.match):
        return fit.model.home * left / fit.left, fit.model.away * left / fit.left, fit.model.rho
    total, supremacy, rho = effects(work.flow, left, score, cards)
    return as_rates(fit.form[0] + total, fit.form[1] + supremacy, fit.form[2] + rho)


@inline
def is_fitted_at(fit: Fit, score: int, cards: int) -> bool:
    same_score = unpack_score(score) == unpack_score(fit.play.score)
    return same_score and unpack_score(cards) == unpack_score(fit.play.cards)


@inner
def set_prior(work: Workspace, segment: Segment) -> Vector:
    """Give the solver the match's score and prior, and return the model to start from."""
    match, fit, prior = segment.match, segment.fit, work.solver.prior
    play = match.play
    work.solver.home_goals, work.solver.away_goals = unpack_score(play.score)
    if not play.score:
        prior.rho, prior.spread[0] = work.rho_prior, 0.0
        return get(fit.model)
    start = expected(work, segment, play.score, play.cards)
    left = share_left(work, match, match.clock)
    total, supremacy, _ = effects(work.flow, left, play.score, play.cards)
    prior.total = total + (fit.form[0] if fit.knows_total else math.log(policy.LEAGUE_GOALS))
    prior.supremacy = supremacy + (fit.form[1] if start[0] else policy.LEAGUE_SUPREMACY)
    prior.rho = fit.form[2] if start[0] else work.rho_prior
    prior.spread[0] = policy.TOTAL_SPREAD if fit.knows_total else policy.LEAGUE_TOTAL_SPREAD
    if not first_half_began(match):
        prior.spread[0] = policy.UNTIMED_TOTAL_SPREAD
    prior.spread[1], prior.spread[2] = policy.SUPREMACY_SPREAD, policy.LIVE_RHO_SPREAD
    return start


@inner
def remember(
    work: Workspace, segment: Segment, model: Vector, shown: tuple[bool, bool, bool]
) -> None:
    """Keep a new fit. `shown` says whether the quotes spoke of its total, supremacy and rho."""
    match, fit = segment.match, segment.fit
    is_first = not fit.model.home
    put(fit.model, model)
    copy(match.play, fit.play)
    fit.model_ts, fit.left = match.clock, share_left(work, match, match.clock)
    if is_first:
        fit.form[1], fit.form[2] = policy.LEAGUE_SUPREMACY, work.rho_prior
    if is_first or not (match.clock < fit.form_from or is_on_trial(match)):
        _learn_form(work, fit, shown)


@inline
def _learn_form(work: Workspace, fit: Fit, shown: tuple[bool, bool, bool]) -> None:
    """Taking in what was only the prior's would let a bias in the quotes add up, tick by tick."""
    found = as_strengths(get(fit.model))
    added = effects(work.flow, fit.left, fit.play.score, fit.play.cards)
    if shown[0] or not fit.knows_total:
        fit.form[0], fit.knows_total = found[0] - added[0], shown[0]
    if shown[1]:
        fit.form[1] = found[1] - added[1]
    home, away = unpack_score(fit.play.score)
    if shown[2] and home == away:
        fit.form[2] = found[2]


@compiled
def recall_form(works: Table[Workspace], heads: Table[Head]) -> None:
    """Work out the form of a match that was saved with only its last model."""
    work, match, fit = works[0], heads[0].match, heads[0].fit
    fit.left = share_left(work, match, match.clock)
    fit.form[2] = work.rho_prior
    _learn_form(work, fit, (True, True, fit.status == PRICED))


@inner
def anchor_in_time(work: Workspace, segment: Segment) -> None:
    """The match clock has just become known. That says nothing new of a fit made without it."""
    fit = segment.fit
    if fit.play.stage != PREMATCH:
        left = share_left(work, segment.match, fit.model_ts)
        fit.form[0] += math.log(fit.left / left)
        fit.left = left
