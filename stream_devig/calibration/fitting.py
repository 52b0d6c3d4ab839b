"""The goal curve by counting, and the effects by least squares on results and repriced odds."""

from typing import Final

import numpy as np
from msgspec import Struct, structs
from scipy.optimize import least_squares

from stream_devig import policy
from stream_devig.calibration.evidence import (
    MINUTES,
    Story,
    closing_states,
    repricings,
    stoppage_goals,
)
from stream_devig.errors import InputError
from stream_devig.jit import compiled
from stream_devig.pricing.bulk import price_lines
from stream_devig.pricing.dynamics import (
    CURVE,
    EFFECTS,
    HALF,
    Flow,
    form_of,
    model_at,
    new_flow,
    strengths_at,
)
from stream_devig.pricing.markets import MATCH_RESULT, TOTAL, encode
from stream_devig.records import Array, Floats, Table, as_array
from stream_devig.settings import Settings

_FEWEST_GOALS: Final = 1000
_FEWEST_READINGS: Final = 50
_FEWEST_INCIDENTS: Final = 100
_LOOSEST: Final = 0.08  # an effect with a larger standard error keeps its default
_ODDS_NOISE: Final = 0.012  # of a repriced 1X2, around the best that any projection could do
_LOOKS: Final = 3  # a match's states share one result, so this many count as one
_PASSES: Final = 2  # the engine's fits depend a little on the constants


class Calibration(Struct):
    flow: dict[str, float]
    """The constants that the matches were enough to fit."""
    goals: int
    matches: int
    incidents: int


def calibrate(stories: list[Story], settings: Settings) -> Calibration:
    """Raises `InputError` if the matches are too few for any constant."""
    goals = [goal for story in stories for side in story.goal_minutes or () for goal in side]
    flow = curve = _goal_curve(np.array(goals), stories) if len(goals) >= _FEWEST_GOALS else {}
    trial = structs.replace(settings, flow=flow | dict.fromkeys(EFFECTS, 0.0))
    states = closing_states(stories, trial)
    for _ in range(_PASSES):
        turns = repricings(stories, trial)
        if len(turns) < _FEWEST_INCIDENTS and len(states) < _FEWEST_GOALS * len(MINUTES):
            break
        flow = curve | _fit_effects(trial, states, turns)
        trial = structs.replace(settings, flow=flow)
    if not flow:
        raise InputError(
            f"too little to fit: it takes {_FEWEST_GOALS:,} goals with their minutes, or "
            f"{_FEWEST_INCIDENTS} with live odds before and after; these matches have "
            f"{len(goals):,} and {len(turns):,}"
        )
    rounded = {name: round(flow[name], 3) for name in policy.FLOW if name in flow}
    return Calibration(rounded, len(goals), len(states) // len(MINUTES), len(turns))


def _goal_curve(goals: Floats, stories: list[Story]) -> dict[str, float]:
    shares = [float(np.mean(goals > minute)) for minute in MINUTES]
    # Minute 90 holds all of stoppage time, and one minute like those before it.
    last_minute = np.mean((goals > 80) & (goals <= 89)) / 9
    shares.append(float(np.mean(goals > 89) - last_minute))
    # Further on, only live readings tell what is left of a match that is still going.
    at_90 = stoppage_goals(stories, 2 * HALF)
    for name, minute in (("left_95", 95), ("left_100", 100)):
        later = stoppage_goals(stories, minute)
        ratio = policy.FLOW[name] / policy.FLOW["left_90"]
        if min(len(at_90), len(later)) >= _FEWEST_READINGS and sum(later) > 0:
            ratio = float(np.mean(later) / np.mean(at_90))
        shares.append(min(shares[len(MINUTES)] * ratio, shares[-1]))
    return {name: max(share, 0.001) for name, share in zip(CURVE, shares, strict=True)}


def _fit_effects(settings: Settings, states: Array, turns: Array) -> dict[str, float]:
    """The effects that the evidence determines."""
    start, used = settings.flow, new_flow(settings.flow)
    left = as_array(used[0].goals_left)[states["knot"]]
    forms, plays = states["form"].copy(), np.column_stack([left, states["lead"], 0 * left])
    # The engine keeps a fading part of the closing rho, until the first goal.
    kept = left * (states["scored"] == 0)
    forms[:, 2] = settings.rho_prior + (forms[:, 2] - settings.rho_prior) * kept
    winners = np.arange(len(states)), 1 - np.sign(states["final_lead"])

    def misses(values: Floats) -> Floats:
        flow = new_flow({**start, **dict(zip(EFFECTS, values.tolist(), strict=True))})
        result, goal = (np.clip(p, 1e-6, 1 - 1e-6) for p in _chances(flow, forms, plays))
        # Least squares on these is maximum likelihood.
        surprise = -np.log(result[winners] * np.where(states["more_goals"], goal, 1 - goal))
        carried = turns["form"].copy()
        _refit_forms(used, flow, carried, turns["before"].copy())
        projected = _chances(flow, carried, turns["after"].copy())[0]
        odds = (projected - turns["result"]).ravel() / _ODDS_NOISE
        # A missed penalty or a wrong score must not count for much.
        robust = np.sign(odds) * np.sqrt(np.log1p(odds**2))
        # The values themselves come last, as a loose prior for those that nothing speaks of.
        return np.concatenate([np.sqrt(2 * surprise / _LOOKS), robust, values])

    found = least_squares(
        misses, [start.get(name, 0.0) for name in EFFECTS], x_scale=0.1, max_nfev=30, ftol=1e-9
    )
    errors = np.sqrt(np.diag(np.linalg.inv(found.jac.T @ found.jac)))
    fitted = zip(EFFECTS, found.x.tolist(), errors, strict=True)
    return {name: value for name, value, error in fitted if error < _LOOSEST}


def _chances(flow: Table[Flow], forms: Floats, plays: Floats) -> tuple[Floats, Floats]:
    """The 1X2, and the chance of another goal, for each form in its play."""
    models, leads = np.zeros_like(forms), plays[:, 1].astype(np.int64)
    _models(flow, forms, plays, models)
    scores = np.column_stack([np.maximum(leads, 0), np.maximum(-leads, 0)])
    codes = np.column_stack(
        [np.full(len(leads), encode(MATCH_RESULT, 0)), encode(TOTAL, 2) + 4 * np.abs(leads)]
    )
    fair = price_lines(models, scores, np.repeat(np.arange(len(leads)), 2), codes.ravel())[0]
    return fair[::2], fair[1::2, 0]


@compiled
def _models(flows: Table[Flow], forms: Floats, plays: Floats, out: Floats) -> None:
    for row in range(len(forms)):
        form = forms[row, 0], forms[row, 1], forms[row, 2]
        model = model_at(flows[0], form, plays[row, 0], int(plays[row, 1]), int(plays[row, 2]))
        out[row, 0], out[row, 1], out[row, 2] = model


@compiled
def _refit_forms(used: Table[Flow], trial: Table[Flow], forms: Floats, plays: Floats) -> None:
    """Give each form the supremacy that the engine would have found in its play under `trial`."""
    for row in range(len(forms)):
        left, lead, men_down = plays[row, 0], int(plays[row, 1]), int(plays[row, 2])
        form = forms[row, 0], forms[row, 1], forms[row, 2]
        seen = strengths_at(used[0], form, left, lead, men_down)
        forms[row, 1] = form_of(trial[0], seen, left, lead, men_down)[1]
