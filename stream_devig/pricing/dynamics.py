"""How a match changes as it is played: when its goals come, and what a lead or a red card does.

The engine, the simulator and `calibrate` all use these functions.
"""

import math
from collections.abc import Mapping
from typing import Annotated, Final

from stream_devig import policy
from stream_devig.errors import InputError
from stream_devig.jit import anywhere
from stream_devig.pricing.algebra import Vector
from stream_devig.records import Record, Table

HALF: Final = 45
KNOTS: Final = (0.0, 15.0, 30.0, 48.0, 63.0, 78.0, 88.0, 93.0, 98.0, 103.0)
"""Minutes of play, counting first-half stoppage, at which the goal curve is given."""
CURVE: Final = tuple(name for name in policy.FLOW if name.startswith("left_"))
"""The names of its values, from the second knot on."""
EFFECTS: Final = tuple(name for name in policy.FLOW if name not in CURVE)


class Flow(Record):
    """`policy.FLOW` explains each constant."""

    goals_left: Annotated[Table[float], len(KNOTS)]
    chase: float
    chase_two: float
    favourite_chase: float
    one_goal_rho: float
    level_rho: float
    late_rush: float
    red_card: float
    red_card_total: float


def new_flow(changes: Mapping[str, float]) -> Table[Flow]:
    """The default constants with these changes. Raises `InputError`."""
    if unknown := changes.keys() - policy.FLOW.keys():
        raise InputError(f"flow has no {min(unknown)!r}: it takes {', '.join(policy.FLOW)}")
    values = policy.FLOW | dict(changes)
    curve = [1.0, *(values[name] for name in CURVE)]
    if not (curve[-1] > 0 and curve == sorted(curve, reverse=True)):
        raise InputError("flow's `left_` shares must fall from 1 as time passes, and stay above 0")
    table = Flow.table(1)
    for knot, share in enumerate(curve):
        table[0].goals_left[knot] = share
    for name in EFFECTS:
        setattr(table[0], name, values[name])
    return table


@anywhere
def minutes_played(since_kickoff: float, second_half: bool) -> float:
    """On a scale that runs through first-half stoppage time, and stands still in the break."""
    restart = HALF + policy.INTERVAL
    if since_kickoff < restart and not second_half:
        return min(since_kickoff, HALF + policy.FIRST_STOPPAGE)
    return max(since_kickoff - restart, 0.0) + HALF + policy.FIRST_STOPPAGE


@anywhere
def share_after(flow: Flow, played: float) -> float:
    """The share of a match's goals that are still to come, if it is still being played."""
    knot = 1
    while knot < len(KNOTS) - 1 and played > KNOTS[knot]:
        knot += 1
    part = min((played - KNOTS[knot - 1]) / (KNOTS[knot] - KNOTS[knot - 1]), 1.0)
    return flow.goals_left[knot - 1] * (1.0 - part) + flow.goals_left[knot] * part


@anywhere
def _effects(flow: Flow, left: float, lead: int, men_down: int) -> Vector:
    """What a state of play adds to the log total, the supremacy and rho. Both counts are home's."""
    total = (
        math.log(left) + flow.red_card_total * abs(men_down) + flow.late_rush * (1.0 - left) ** 3
    )
    supremacy, rho = -flow.red_card * men_down, flow.level_rho * (1.0 - left)
    if lead:
        supremacy -= math.copysign(flow.chase if abs(lead) == 1 else flow.chase_two, lead)
        rho = flow.one_goal_rho
    return total, supremacy, rho


@anywhere
def _stretch(flow: Flow, lead: int, supremacy: float) -> float:
    """What it multiplies the teams' own supremacy by."""
    return math.exp(flow.favourite_chase) if lead * supremacy < 0.0 else 1.0


@anywhere
def strengths_at(flow: Flow, form: Vector, left: float, lead: int, men_down: int) -> Vector:
    """The strengths in a state of play, of teams whose strengths at a kick-off are `form`."""
    total, supremacy, rho = _effects(flow, left, lead, men_down)
    return form[0] + total, form[1] * _stretch(flow, lead, form[1]) + supremacy, form[2] + rho


@anywhere
def form_of(flow: Flow, strengths: Vector, left: float, lead: int, men_down: int) -> Vector:
    """The inverse of `strengths_at`."""
    total, supremacy, rho = _effects(flow, left, lead, men_down)
    own = strengths[1] - supremacy
    return strengths[0] - total, own / _stretch(flow, lead, own), strengths[2] - rho


@anywhere
def as_rates(total: float, supremacy: float, rho: float) -> Vector:
    """The model with this log total and supremacy."""
    home_share = 1.0 / (1.0 + math.exp(-2.0 * supremacy))
    return math.exp(total) * home_share, math.exp(total) * (1.0 - home_share), rho


@anywhere
def as_strengths(model: Vector) -> Vector:
    """A model's log total, its supremacy, which is half the log of the rates' ratio, and rho."""
    return math.log(model[0] + model[1]), 0.5 * math.log(model[0] / model[1]), model[2]


@anywhere
def model_at(flow: Flow, form: Vector, left: float, lead: int, men_down: int) -> Vector:
    total, supremacy, rho = strengths_at(flow, form, left, lead, men_down)
    return as_rates(total, supremacy, rho)
