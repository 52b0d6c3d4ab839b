"""The score of a live match that nobody reports, read from its odds.

Each possible score is weighed twice: by how likely its goals were, given how often the odds have
leapt since the score was last clear, and by how well the freshest odds fit the model to expect at
that score. One is taken only if it leaves the others next to no chance.
"""

import math
from typing import Final

from stream_devig import policy
from stream_devig.engine.flow import expected, first_half_began, share_left
from stream_devig.engine.state import (
    CLOSED,
    HELD,
    LEFT_OUT,
    SILENT,
    UNUSABLE,
    Book,
    Quote,
    Segment,
    quotes_of,
)
from stream_devig.engine.workspace import Workspace
from stream_devig.jit import inline, inner
from stream_devig.pricing.algebra import Vector, determinant, dot
from stream_devig.pricing.dynamics import KNOTS, as_strengths, model_at
from stream_devig.pricing.markets import (
    FIRST_SCORE_CODE,
    MATCH_RESULT,
    OTHER_SCORE_CODE,
    SCORE_BASE,
    TOTAL,
    decode,
    decode_score,
    encode,
    encode_score,
    is_on_result,
    is_total,
)
from stream_devig.pricing.offers import TRADED
from stream_devig.pricing.payoffs import Row, aim, is_decided
from stream_devig.pricing.solver import (
    add_prior,
    advance,
    bounded_step,
    normal_equations,
    place,
    position,
)
from stream_devig.records import Table

_MOST_LINES: Final = 12
_MOST_GOALS: Final = 7  # of a side, since the score was last known
_STEPS: Final = 4
_A_MOMENT: Final = 1.0 / (KNOTS[-1] * 60_000)  # a millisecond's share of the goals
_RESULT: Final = encode(MATCH_RESULT, 0)
_Floor = tuple[int, int, int]
"""The fewest home goals, away goals and goals in all that the markets on offer suggest."""


@inner
def infer_score(work: Workspace, segment: Segment, from_held: bool) -> int:
    """The encoded score, 0 if none is clear, or -1 if there are no odds to go by.

    `from_held` goes by the odds that have just leapt, and not by those that they left behind.
    """
    match, fit = segment.match, segment.fit
    count, floor = _gather(work, segment, from_held)
    if not count:
        return -1
    if _is_frozen(work, segment):
        return 0
    rows, (home, away) = work.spare[:count], decode_score(fit.play.score)
    form = fit.total, fit.supremacy, work.rho_prior
    if not fit.model.home:
        form = (math.log(policy.LEAGUE_GOALS), policy.LEAGUE_SUPREMACY, work.rho_prior)
    _watch(work, segment, rows)
    unseen = max(fit.unseen, policy.SHORTEST_GAP * _A_MOMENT)
    home_rate, away_rate, _ = model_at(work.flow, form, unseen, home - away, 0)
    on_goals = False
    for row in rows:
        on_goals = on_goals or not is_on_result(row.code)
    if not (on_goals or floor[0] or floor[1]) and home_rate * away_rate > 1.0 - policy.CLEAR_SCORE:
        return 0  # the result alone cannot show that each side has scored once more

    recent = match.clock - match.turn_ts < policy.REVIEW_TIME
    disallowed = policy.DISALLOWED[int(recent)] * unseen
    drift = policy.FORM_DRIFT**2 * max(fit.left - share_left(work, match, match.clock), unseen)
    # Whatever accounts for a leap is as likely as if it had had much of the match to happen in.
    by_leap = max(1.0 / (policy.IDLE_LEAPS * unseen), 1.0)
    total_spread = policy.INFERENCE_TOTAL_SPREAD[int(fit.knows_total)]
    if not first_half_began(match):
        total_spread = policy.UNTIMED_TOTAL_SPREAD
    best, best_chance, total = 0, 0.0, policy.NO_SCORE_FITS
    for more_home in range(-min(home, 1), _MOST_GOALS):
        for more_away in range(-min(away, 1), _MOST_GOALS):
            goals = abs(more_home) + abs(more_away)
            prior = _chance(more_home, home_rate, disallowed)
            prior *= _chance(more_away, away_rate, disallowed) * by_leap ** min(goals, fit.leaps)
            too_many = max(home + more_home, away + more_away) >= SCORE_BASE // 2
            if prior < policy.UNTHINKABLE or too_many:
                continue
            score = encode_score((home + more_home, away + more_away))
            model = _model_for(work, segment, form, score)
            calm = math.sqrt(drift + policy.FORM_NOISE**2 * (1 + goals))
            calm = calm if fit.model.home else policy.SUPREMACY_SPREAD
            chance = _likelihood(work, rows, model, (total_spread, calm))
            if first_half_began(match) and not match.half_began:
                # A late kick-off leaves more goals to come, and must not pass for goals scored.
                untimed = policy.UNTIMED_TOTAL_SPREAD, calm
                chance += policy.DELAYED * _likelihood(work, rows, model, untimed)
            if goals <= max(fit.leaps, 1) and fit.model.home:
                # A red card or a penalty moves the odds too, and is not reported either.
                news = policy.NEWS_A_MATCH * unseen * (by_leap if goals < fit.leaps else 1.0)
                chance += news * _likelihood(work, rows, model, (total_spread, policy.NEWS_SPREAD))
            chance *= prior * _plausibility(rows, floor, home + more_home, away + more_away)
            total += chance
            if chance > best_chance:
                best, best_chance = score, chance
    if not best_chance > policy.CLEAR_SCORE * total:
        return 0
    # What could not be ruled out is carried on, or small doubts would never add up.
    fit.unseen, fit.leaps = (1.0 - best_chance / total) / math.exp(form[0]), 0
    return best


@inline
def _is_frozen(work: Workspace, segment: Segment) -> bool:
    """Live odds drift with the clock. Those that do not would not show a goal either."""
    match, repriced_ts = segment.match, 0
    for book in segment.books:
        repriced_ts = max(repriced_ts, book.repriced_ts)
    played = share_left(work, match, repriced_ts) - share_left(work, match, match.clock)
    return played > policy.FROZEN


@inline
def _watch(work: Workspace, segment: Segment, rows: Table[Row]) -> None:
    """Note what could have happened since the last look at the odds."""
    match, fit, last = segment.match, segment.fit, segment.fit.last_result
    left = share_left(work, match, fit.inferred_ts) if fit.inferred_ts else 1.0
    share = left - share_left(work, match, match.clock)
    if not first_half_began(match) and fit.model.home:
        share = (match.clock - max(fit.inferred_ts, fit.model_ts)) * _A_MOMENT
    change, surest = 0.0, max(last[0], last[1], last[2])
    before = last[0], last[1], last[2]
    last[0] = last[1] = last[2] = 0.0
    for row in rows:
        if row.code == _RESULT:
            for leg in range(3):
                change, last[leg] = max(change, abs(row.target[leg] - before[leg])), row.target[leg]
    if last[0] and 0.0 < surest < policy.SHOWS_A_GOAL:
        # Odds do not stop for minutes over nothing, so a gap counts as a leap does.
        fit.leaps = min(fit.leaps + (change > policy.LEAP) + (share > policy.FROZEN), _MOST_GOALS)
        # One goal would have made a leap, so what can hide is a pair, which takes time.
        fit.unseen = math.hypot(fit.unseen, max(share - policy.SHORTEST_GAP * _A_MOMENT, 0.0))
    else:
        fit.unseen += max(share, 0.0)
    fit.inferred_ts = match.clock


@inline
def _chance(goals: int, rate: float, disallowed: float) -> float:
    """Of this many more goals for a side, against the chance of none."""
    if goals < 0:
        return disallowed
    chance = 1.0
    for goal in range(goals):
        chance *= rate / (goal + 1)
    return chance


@inline
def _model_for(work: Workspace, segment: Segment, form: Vector, score: int) -> Vector:
    match = segment.match
    (home, away), (home_cards, away_cards) = decode_score(score), decode_score(match.play.cards)
    work.solver.home_goals, work.solver.away_goals = home, away
    if segment.fit.model.home:
        return expected(work, segment, score, match.play.cards)
    left = share_left(work, match, match.clock)
    return model_at(work.flow, form, left, home - away, home_cards - away_cards)


@inner
def _likelihood(
    work: Workspace, rows: Table[Row], model: Vector, spread: tuple[float, float]
) -> float:
    """Of the rows, given that the true model is about this one: by Laplace's approximation.

    `spread` is how far its log total and its supremacy may be out.
    """
    solver, prior, noise = work.solver, work.solver.prior, policy.INFERENCE_NOISE**2
    prior.total, prior.supremacy, prior.rho = as_strengths(model)
    spreads = spread[0], spread[1], policy.INFERENCE_RHO_SPREAD
    for which in range(3):
        solver.pull[which] = noise / spreads[which] ** 2
    place(solver, model)
    cost, volume = 0.0, 1.0
    for _ in range(_STEPS):
        h, g, squares = normal_equations(solver, rows)
        h, g, penalty = add_prior(solver, h, g)
        step = bounded_step(solver, h, g, True, 0.0)
        gain = dot(step, g)
        cost = max(squares + penalty - gain, 0.0) / noise
        volume = solver.pull[0] * solver.pull[1] * solver.pull[2] / (4.0 * determinant(h))
        if gain < noise or cost > policy.HOPELESS:
            break
        advance(solver, position(solver), step, 1.0 / max(1.0, abs(step[0]), abs(step[1])), True)
    # Real odds stray further than a normal curve allows.
    tails = policy.INFERENCE_TAILS
    return math.sqrt(4.0 * volume) * math.pow(1.0 + cost / tails, -0.5 * (tails + 3.0))


@inline
def _plausibility(rows: Table[Row], floor: _Floor, home: int, away: int) -> float:
    """Bookmakers take down what the score has decided, and little else."""
    chance = policy.LINE_LEFT_EARLY if home + away < floor[2] else 1.0
    for row in rows:
        if is_decided(row.code, home, away) and row.target[0] > policy.DEAD_PRICE:
            return chance * policy.DECIDED_LINE_OPEN
    return chance * (policy.DECIDED_LINE_OPEN if home < floor[0] or away < floor[1] else 1.0)


@inner
def _gather(work: Workspace, segment: Segment, from_held: bool) -> tuple[int, _Floor]:
    """Put in the spare rows the mean of each line's fresh quotes, and return how many there are."""
    since, count, floor = segment.match.clock - work.live_grace, 0, (0, 0, 0)
    for book in segment.books:
        speaks = False
        for quote in quotes_of(segment, book):
            if from_held:
                fresh = quote.flags & UNUSABLE == HELD
            else:
                fresh = not quote.flags & LEFT_OUT and max(quote.ts, book.standing_ts) >= since
            if fresh:
                count, speaks = _add(work.spare, count, quote), True
        if speaks:
            own = _floor_of(segment, book)
            floor = max(floor[0], own[0]), max(floor[1], own[1]), max(floor[2], own[2])
    # A bookmaker derives its lines from one model, so each family of them is one observation.
    on_result = 0
    for row in work.spare[:count]:
        on_result += is_on_result(row.code)
    for row in work.spare[:count]:
        row.weight = 1.0 / (on_result if is_on_result(row.code) else count - on_result)
    return count, floor


@inline
def _add(rows: Table[Row], count: int, quote: Quote) -> int:
    for row in rows[:count]:
        if row.code == quote.code:
            row.weight += 1.0
            for leg in range(3):
                row.target[leg] += (quote.target[leg] - row.target[leg]) / row.weight
            return count
    # A ladder of handicaps must leave room for the totals that follow it.
    if count < (_MOST_LINES if is_total(quote.code) else _MOST_LINES // 2):
        aim(rows[count], quote.code, quote.target)
        return count + 1
    return count


@inline
def _floor_of(segment: Segment, book: Book) -> _Floor:
    """From the lowest open correct scores, and the totals that have left below an open one."""
    home, away, scores, goals, left_below = SCORE_BASE, SCORE_BASE, 0, 0, 0
    for quote in quotes_of(segment, book):
        market, value = decode(quote.code)
        is_open = not quote.flags & SILENT & ~HELD
        if is_open and FIRST_SCORE_CODE <= quote.code < OTHER_SCORE_CODE:
            home, away, scores = (
                min(home, value // SCORE_BASE),
                min(away, value % SCORE_BASE),
                scores + 1,
            )
        elif market == TOTAL and is_open:
            goals, left_below = max(goals, left_below), -1
        elif (
            market == TOTAL
            and left_below >= 0
            and quote.flags & CLOSED
            and not quote.flags & TRADED
        ):
            left_below = value // 4 + 1 if quote.ts > segment.match.kickoff else left_below
    listed = scores >= policy.MANY_LINES
    return home * listed, away * listed, goals
