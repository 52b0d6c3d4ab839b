"""Long shots that a bookmaker has clamped.

However sure a result is, bookmakers stop at about 1.01 / 21 / 81. Read as probabilities, such odds
would bend the model until a comeback was that likely. They only say that it is no likelier.
"""

from stream_devig import policy
from stream_devig.engine.flow import set_prior
from stream_devig.engine.state import UNUSABLE, Segment
from stream_devig.engine.workspace import Workspace
from stream_devig.jit import inline, inner
from stream_devig.pricing.dynamics import as_rates
from stream_devig.pricing.markets import FIRST_SCORE_CODE, count_winners, is_on_result
from stream_devig.pricing.model import count_selections, price_selections
from stream_devig.pricing.offers import Offer
from stream_devig.pricing.solver import place
from stream_devig.records import Table


@inline
def is_near_certain(code: int, target: Table[float]) -> bool:
    # A double chance is the opposite of a 1X2.
    surest = max(target[0], target[1], target[2])
    if count_winners(code) == 2:
        surest = 1.0 - min(target[0], target[1], target[2])
    return surest > policy.NEAR_CERTAIN and code < FIRST_SCORE_CODE


@inner
def cap_long_shots(work: Workspace, segment: Segment, offers: Table[Offer]) -> None:
    """In play, lower each long shot's target to a few times what the prior gives it."""
    solver, row = work.solver, work.spare[0]
    for offer in offers:
        # A far total has nearer ones beside it, which say more than the prior could.
        usable = is_on_result(offer.code) and not offer.flags & UNUSABLE
        if not (usable and is_near_certain(offer.code, offer.target)):
            continue
        set_prior(work, segment)
        place(solver, as_rates(solver.prior.total, solver.prior.supremacy, 0.0))
        row.code = offer.code
        price_selections(solver, work.spare[:1])
        # Turned round, a double chance has one sure selection like any other line.
        base, sign = (1.0, -1.0) if count_winners(offer.code) == 2 else (0.0, 1.0)
        excess, sure = 0.0, 0
        for leg in range(count_selections(offer.code)):
            quoted, fair = base + sign * offer.target[leg], base + sign * row.fair[leg]
            if quoted > policy.NEAR_CERTAIN:
                sure = leg
            elif quoted > policy.LONG_SHOT_RATIO * fair:
                offer.target[leg] = base + sign * policy.LONG_SHOT_RATIO * fair
                excess += quoted - policy.LONG_SHOT_RATIO * fair
        offer.target[sure] += sign * excess
