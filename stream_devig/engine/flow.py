"""The match in time: its clock, and how the clock, the score and red cards move the model.

A match's form is the model that its teams would have at a kick-off. Adding the effects of a state
of play gives the model to expect in it, and taking them away from a fit gives the form back.
"""

import math
from typing import Final

from stream_devig import policy
from stream_devig.engine.state import (
    NEVER,
    PREMATCH,
    Fit,
    Match,
    Segment,
    get,
    is_on_trial,
    put,
)
from stream_devig.engine.store import Head
from stream_devig.engine.workspace import Workspace
from stream_devig.jit import compiled, copy, inline, inner
from stream_devig.pricing.algebra import NO_VECTOR, Vector
from stream_devig.pricing.dynamics import (
    HALF,
    KNOTS,
    as_rates,
    as_strengths,
    form_of,
    minutes_played,
    share_after,
    strengths_at,
)
from stream_devig.pricing.markets import decode_score
from stream_devig.records import Table

MINUTE_MS: Final = 60_000
INTERVAL_MS: Final = round(policy.INTERVAL * MINUTE_MS)
LATEST_END_MS: Final = INTERVAL_MS + round((KNOTS[-1] - policy.FIRST_STOPPAGE) * MINUTE_MS)
"""From the kick-off. Later play may be extra time, whose goals settle no full-time market."""


@inline
def first_half_began(match: Match) -> int:
    """When the first half began, going by the match clock or else the kick-off; or 0."""
    if match.half_began:
        return match.half_began - (match.half - 1) * INTERVAL_MS
    return 0 if match.kickoff == NEVER else match.kickoff


@inline
def half_of(match: Match, minute: float, ts: int) -> int:
    """The half that a reading of the match clock is from, when it does not say."""
    if minute < HALF + 1:
        return 2 if match.half == 2 and minute >= HALF else 1
    # By the second half the match clock has lost the whole interval.
    lost = ts - int(minute * MINUTE_MS) - first_half_began(match)
    return 1 if lost < INTERVAL_MS // 2 and minute < HALF + policy.LONGEST_STOPPAGE else 2


@inline
def set_match_clock(match: Match, minute: float, half: int, ts: int) -> None:
    """Take a reading. A whole number lasts a minute, or all of stoppage time at 45 and 90."""
    began = ts - int(minute * MINUTE_MS)
    if minute == int(minute) and half == match.half:
        earliest = 0 if minute == HALF * half else began - MINUTE_MS
        began = max(min(match.half_began, began), earliest)
    match.half_began, match.half, match.minute = began, half, int(minute)


@inner
def share_left(work: Workspace, match: Match, ts: int) -> float:
    """The share of the match's goals that are still to come."""
    if match.play.stage == PREMATCH:
        return 1.0
    if not first_half_began(match):
        return policy.UNTIMED_SHARE
    minutes = max(ts - first_half_began(match), 0) / MINUTE_MS
    return share_after(work.flow, minutes_played(minutes, match.half == 2))


@inline
def _margin(pair: int) -> int:
    home, away = decode_score(pair)
    return home - away


@inner
def expected(work: Workspace, segment: Segment, score: int, cards: int) -> Vector:
    """The model to expect now at this score and these cards, or zeros if none was ever found."""
    fit = segment.fit
    if not fit.model.home:
        return NO_VECTOR
    left = share_left(work, segment.match, segment.match.clock)
    lead, men_down = _margin(score), _margin(cards)
    form = fit.total, fit.supremacy, work.rho_prior
    now = strengths_at(work.flow, form, left, lead, men_down)
    if not is_fitted_at(fit, score, cards) or is_on_trial(segment.match):
        return as_rates(now[0], now[1], now[2])
    then = strengths_at(work.flow, form, fit.left, lead, men_down)
    total, supremacy, rho = as_strengths(get(fit.model))
    # What was peculiar in a fit's rho says less and less of the goals that remain.
    peculiar = (rho - then[2]) * min(left / fit.left, 1.0)
    return as_rates(total + now[0] - then[0], supremacy + now[1] - then[1], now[2] + peculiar)


@inline
def is_fitted_at(fit: Fit, score: int, cards: int) -> bool:
    same_score = decode_score(score) == decode_score(fit.play.score)
    return same_score and decode_score(cards) == decode_score(fit.play.cards)


@inner
def set_prior(work: Workspace, segment: Segment) -> Vector:
    """Give the solver the match's score and prior, and return the model to start from."""
    match, fit, prior = segment.match, segment.fit, work.solver.prior
    play = match.play
    work.solver.home_goals, work.solver.away_goals = decode_score(play.score)
    prior.rho, prior.spread[0] = work.rho_prior, 0.0
    if not play.score:
        return get(fit.model)
    start = expected(work, segment, play.score, play.cards)
    left = share_left(work, match, match.clock)
    total = fit.total if fit.knows_total else math.log(policy.LEAGUE_GOALS)
    form = total, fit.supremacy if start[0] else policy.LEAGUE_SUPREMACY, 0.0
    usual = strengths_at(work.flow, form, left, _margin(play.score), _margin(play.cards))
    prior.total, prior.supremacy = usual[0], usual[1]
    prior.spread[0] = policy.TOTAL_SPREAD if fit.knows_total else policy.LEAGUE_TOTAL_SPREAD
    if not first_half_began(match):
        prior.spread[0] = policy.UNTIMED_TOTAL_SPREAD
    prior.spread[1], prior.spread[2] = policy.SUPREMACY_SPREAD, policy.LIVE_RHO_SPREAD
    return start


@inner
def remember(work: Workspace, segment: Segment, model: Vector, shown: tuple[bool, bool]) -> None:
    """Keep a new fit. `shown` says whether the quotes spoke of its total, and of its supremacy."""
    match, fit = segment.match, segment.fit
    is_first = not fit.model.home
    if shown[1] and not (is_first or fit.form_from) and _has_leapt(work, segment, model):
        fit.form_from = match.clock + policy.LATE_SCORE
    put(fit.model, model)
    copy(match.play, fit.play)
    fit.model_ts, fit.left = match.clock, share_left(work, match, match.clock)
    if is_first:
        fit.supremacy = policy.LEAGUE_SUPREMACY
    if is_first or not (match.clock < fit.form_from or is_on_trial(match)):
        _learn_form(work, fit, shown)
        fit.form_from = 0


@inline
def _has_leapt(work: Workspace, segment: Segment, model: Vector) -> bool:
    """Whether, in the same state of play, the teams' form has changed as if by a red card."""
    fit, play = segment.fit, segment.match.play
    if not (play.score and fit.play.score and is_fitted_at(fit, play.score, play.cards)):
        return False
    return _miss_of_form(work, fit, model, play.cards) > policy.CARD_LEAP * work.flow.red_card


@inline
def _miss_of_form(work: Workspace, fit: Fit, model: Vector, cards: int) -> float:
    lead, strengths = _margin(fit.play.score), as_strengths(model)
    return abs(form_of(work.flow, strengths, fit.left, lead, _margin(cards))[1] - fit.supremacy)


@inner
def backdate_cards(work: Workspace, segment: Segment, cards: int) -> None:
    """Cards have been reported. If the last fit already showed them, they are not added to it."""
    fit, model = segment.fit, get(segment.fit.model)
    if model[0] and fit.form_from:
        with_them = _miss_of_form(work, fit, model, cards)
        if with_them < _miss_of_form(work, fit, model, fit.play.cards):
            fit.play.cards = cards


@inline
def _learn_form(work: Workspace, fit: Fit, shown: tuple[bool, bool]) -> None:
    """Taking in what was only the prior's would let a bias in the quotes add up, tick by tick."""
    lead, men_down = _margin(fit.play.score), _margin(fit.play.cards)
    total, supremacy, _ = form_of(work.flow, as_strengths(get(fit.model)), fit.left, lead, men_down)
    if shown[0] or not fit.knows_total:
        fit.total, fit.knows_total = total, shown[0]
    if shown[1]:
        fit.supremacy = supremacy


@compiled
def recall_form(works: Table[Workspace], heads: Table[Head]) -> None:
    """Work out the form of a match that was saved with only its last model."""
    work, match, fit = works[0], heads[0].match, heads[0].fit
    fit.left = share_left(work, match, match.clock)
    _learn_form(work, fit, (True, True))


@inner
def anchor_in_time(work: Workspace, segment: Segment) -> None:
    """The match clock has just become known. That says nothing new of a fit made without it."""
    fit = segment.fit
    if fit.play.stage != PREMATCH:
        left = share_left(work, segment.match, fit.model_ts)
        fit.total += math.log(fit.left / left)
        fit.left = left
