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
from stream_devig.records import Floats, Table
from stream_devig.settings import Settings

_FEWEST_GOALS: Final = 1000
_FEWEST_READINGS: Final = 50
_FEWEST_INCIDENTS: Final = 100
_FEWEST_CARDS: Final = 10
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
    flow = _goal_curve(np.array(goals), stories) if len(goals) >= _FEWEST_GOALS else {}
    trial = structs.replace(settings, flow=flow | dict.fromkeys(EFFECTS, 0.0))
    states = closing_states(stories, trial)
    for _ in range(_PASSES):
        turns = repricings(stories, trial)
        if len(turns) < _FEWEST_INCIDENTS and len(states) < _FEWEST_GOALS * len(MINUTES):
            break
        cards = (turns[:, 5] != turns[:, 11]).sum() >= _FEWEST_CARDS
        names = [name for name in EFFECTS if cards or not name.startswith("red_card")]
        flow |= _fit_effects(names, trial, states, turns)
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


def _fit_effects(
    names: list[str], settings: Settings, states: Floats, turns: Floats
) -> dict[str, float]:
    start = settings.flow
    used = new_flow(start)
    left = np.array([used[0].goals_left[knot + 1] for knot in range(len(MINUTES))])
    at = np.column_stack(
        [states[:, :3], left[states[:, 3].astype(int)], states[:, 4], np.zeros(len(states))]
    )
    # The engine keeps a fading part of the closing rho, until the first goal.
    unscored = states[:, 7] == 0
    at[:, 2] = settings.rho_prior + (at[:, 2] - settings.rho_prior) * at[:, 3] * unscored
    won = np.column_stack([states[:, 5] > 0, states[:, 5] == 0, states[:, 5] < 0, states[:, 6] > 0])

    def misses(values: Floats) -> Floats:
        flow = new_flow({**start, **dict(zip(names, values.tolist(), strict=True))})
        chances = np.clip(_chances(flow, at), 1e-6, 1 - 1e-6)
        happened = np.where(won[:, 3], chances[:, 3], 1 - chances[:, 3])
        # Least squares on these is maximum likelihood.
        surprise = -np.log(chances[:, :3][won[:, :3]]) - np.log(happened)
        carried = turns[:, 6:12].copy()
        _carry_form(used, flow, turns, carried)
        odds = (_chances(flow, carried)[:, :3] - turns[:, 12:]).ravel() / _ODDS_NOISE
        # A missed penalty or a wrong score must not count for much.
        robust = np.sign(odds) * np.sqrt(np.log1p(odds**2))
        return np.concatenate([np.sqrt(2 * surprise / _LOOKS), robust])

    found = least_squares(
        misses, [start.get(name, 0.0) for name in names], x_scale=0.1, max_nfev=30, ftol=1e-9
    )
    return dict(zip(names, found.x.tolist(), strict=True))


def _chances(flow: Table[Flow], states: Floats) -> Floats:
    """The 1X2, and the chance of another goal, for each form, share left, lead and men down."""
    models, leads = np.zeros((len(states), 3)), states[:, 4].astype(np.int64)
    _models(flow, np.ascontiguousarray(states), models)
    scores, matches = (
        np.column_stack([np.maximum(leads, 0), np.maximum(-leads, 0)]),
        np.arange(len(leads)),
    )
    codes = np.column_stack(
        [np.full(len(leads), encode(MATCH_RESULT, 0)), encode(TOTAL, 2) + 4 * np.abs(leads)]
    )
    fair = price_lines(models, scores, np.repeat(matches, 2), codes.ravel())[0]
    return np.column_stack([fair[::2], fair[1::2, 0]])


@compiled
def _models(flows: Table[Flow], states: Floats, out: Floats) -> None:
    for row in range(len(states)):
        form, left = (states[row, 0], states[row, 1], states[row, 2]), states[row, 3]
        model = model_at(flows[0], form, left, int(states[row, 4]), int(states[row, 5]))
        out[row, 0], out[row, 1], out[row, 2] = model


@compiled
def _carry_form(used: Table[Flow], trial: Table[Flow], turns: Floats, out: Floats) -> None:
    """Give each later state the earlier form, as the engine would have found it under `trial`."""
    for row in range(len(turns)):
        left, lead, men_down = turns[row, 3], int(turns[row, 4]), int(turns[row, 5])
        form = turns[row, 0], turns[row, 1], turns[row, 2]
        seen = strengths_at(used[0], form, left, lead, men_down)
        supremacy = form_of(trial[0], seen, left, lead, men_down)[1]
        out[row, 0], out[row, 1], out[row, 2] = form[0], supremacy, form[2]
