"""Prices and alerts in play: on real matches, and against the simulator's own truth."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np

import stream_devig as sd
from benchmarks.figures import Figure
from benchmarks.loads import recorded
from stream_devig.messages import Snapshot, Update
from stream_devig.simulator.feed import simulate_with_truth
from stream_devig.simulator.scenario import Scenario


def figures() -> list[Figure]:
    updates = list(recorded("in-play"))
    output = sd.Engine().process(updates, every_update=True)
    kinds = Counter(alert.kind for alert in output.alerts if alert.state == "raised")
    return [
        *real_prices(updates, output.snapshots),
        between_quotes(output.snapshots),
        *(Figure(f"real play: `{kind}` alerts", kinds[kind], ".0f") for kind in sorted(kinds)),
        *after_goals(),
        *simulated_faults(),
    ]


def between_quotes(snapshots: list[Snapshot]) -> Figure:
    """Held odds that became the price, though the market then went back to the projection."""
    matches, wrong = defaultdict(list), 0
    for snapshot in snapshots:
        matches[snapshot.match_id].append(snapshot)
    for match in matches.values():
        for index, (before, now) in enumerate(itertools.pairwise(match), 2):
            later = [s for s in match[index : index + 4] if s.model and s.score == now.score]
            if before.projection and now.model and before.score == now.score and later:
                projected, price, market = (
                    np.array([*prices.markets[0].probability.values()])
                    for prices in (before.projection, now, later[0])
                )
                wrong += abs(price - market).max() > max(0.1, 2 * abs(projected - market).max())
    return Figure("real play: projections replaced by a price 10 points out", wrong, ".0f")


def real_prices(updates: list[Update], snapshots: list[Snapshot]) -> list[Figure]:
    """Each quoted live update beside the snapshot of its time."""
    results = {update.match_id: update.score for update in updates if update.phase == "ended"}
    at = {(each.match_id, round(each.ts.timestamp() * 1000)): each for each in snapshots}
    quoted = [u for u in updates if u.phase == "live" and u.markets and u.markets[0].odds]
    statuses = Counter(at[update.match_id, update.ts].status for update in quoted)
    rows = []
    for update in quoted:
        snapshot = at[update.match_id, update.ts]
        if model := snapshot.model:
            fair, shin = snapshot.markets[0].probability, sd.devig(update.markets[0].odds)
            home, away = model.lambda_home, model.lambda_away
            rows.append(
                (
                    max(abs(fair[side] - shin[side]) for side in shin),
                    1 - math.exp(-home - away) * (1 - home * away * model.rho),
                    home + away,
                    sum(results[update.match_id]) - sum(update.score),
                    abs(update.score[0] - update.score[1]),
                    min(update.minute, 45 if update.half == 1 else 99) // 3,
                )
            )
    miss, chance, to_come, came, lead, period = np.array(rows).T
    # The clock alone, at its best: how often a goal came after such a minute, in these matches.
    period = period.astype(int)
    by_clock = (np.bincount(period, came > 0) / np.maximum(np.bincount(period), 1))[period]

    def log_loss(goal: np.ndarray) -> float:
        return -np.log(np.where(came > 0, goal, 1 - goal)).mean()

    gain = log_loss(by_clock) - log_loss(chance)
    return [
        Figure(
            f"real play: {len(quoted):,} quoted updates modelled",
            len(rows) / len(quoted),
            ".2%",
            at_least=0.98,
        ),
        Figure("real play: `suspect`", statuses["suspect"], ".0f", 0),
        Figure(
            "real play: 1X2 from the quote by Shin, 95th percentile",
            100 * np.quantile(miss, 0.95),
            ".2f",
            0.5,
        ),
        Figure("real play: log-loss of another goal, below the clock's", gain, "+.4f", at_least=0),
        *(
            Figure(
                f"real play: goals to come less those that came, lead of {name}",
                (to_come - came)[chosen].mean(),
                "+.2f",
            )
            for name, chosen in (("0", lead == 0), ("1", lead == 1), ("2 or more", lead > 1))
        ),
    ]


def after_goals(matches: int = 60) -> list[Figure]:
    """Every price published in the minute after a goal, against the simulator's own model."""
    scenario = Scenario(matches=matches, fault_rate=0, margin_scale=0, noise_scale=0, seed=7)
    engine, errors, goals = sd.Engine(), [], {}
    for update, truth in simulate_with_truth(scenario, 5000 * matches):
        engine.apply(update)
        score, ts = goals.get(update.match_id, (truth.score, -math.inf))
        goals[update.match_id] = truth.score, ts if truth.score == score else update.ts
        if update.ts - goals[update.match_id][1] < 60_000 and update.markets:
            snapshot = engine.snapshot(update.match_id)
            if snapshot.model:
                true = truth.model.price("1x2", score=truth.score).probability
                errors.append(
                    max(abs(p - true[n]) for n, p in snapshot.markets[0].probability.items())
                )
    alerts = sum(alert.state == "raised" for alert in engine.take_alerts())
    return [
        Figure(
            f"simulated play: mean 1X2 error of {len(errors):,} prices after goals",
            np.mean(errors),
            ".4f",
            0.003,
        ),
        Figure("simulated play: the same, 99th percentile", np.quantile(errors, 0.99), ".4f"),
        Figure("simulated play: alerts on that sound feed", alerts, ".0f"),
    ]


def simulated_faults(matches: int = 60) -> list[Figure]:
    """A day with delays, noise and planted faults."""
    engine, faults, errors, named, false = sd.Engine(), set(), [], set(), 0
    shown = {}
    scenario = Scenario(matches=matches, fault_rate=6, seed=11)
    for count, (update, truth) in enumerate(simulate_with_truth(scenario, 3000 * matches)):
        engine.apply(update)
        if truth.fault is not None and truth.fault.bookmaker:
            fault = update.match_id, update.bookmaker, truth.fault.start
            faults.add(fault)
            shown[update.match_id, update.bookmaker] = fault
        for alert in engine.take_alerts():
            if alert.state == "raised" and alert.bookmaker:
                fault = shown.get((alert.match_id, alert.bookmaker))
                false += fault is None or fault in named
                named |= {fault} - {None}
        if count % 7 == 0 and update.markets:
            snapshot = engine.snapshot(update.match_id)
            true = truth.model.price("1x2", score=truth.score).probability["home"]
            errors.append(
                snapshot.markets[0].probability["home"] - true if snapshot.model else np.nan
            )
    return [
        Figure(f"simulated faults: {len(faults)} named", len(named) / len(faults), ".1%"),
        Figure("simulated faults: other alerts on bookmakers", false, ".0f"),
        Figure("simulated faults: prices withheld", np.isnan(errors).mean(), ".2%"),
        Figure("simulated faults: prices 5 points out", np.mean(np.abs(errors) > 0.05), ".2%"),
    ]
