"""Projections and inferred scores on real matches.

The matches are split in two by a hash of their ids. Each half is scored with constants that
`calibrate` has fitted to the other.
"""

import hashlib
import os
from collections import Counter
from pathlib import Path

import numpy as np
from msgspec import structs

import stream_devig as sd
from benchmarks.figures import Figure
from stream_devig.calibration.evidence import BLACKOUT, Story, collect
from stream_devig.calibration.fitting import calibrate
from stream_devig.feeds import FeedSettings, Record, make_reader, read_files
from stream_devig.messages import Update
from stream_devig.pricing.bulk import price_lines
from stream_devig.pricing.markets import line_code
from stream_devig.simulator.feed import simulate_with_truth
from stream_devig.simulator.scenario import Scenario

MINUTES = {15: "left_15", 30: "left_30", 60: "left_60", 75: "left_75", 85: "left_85"}
# The first message after each goal of the Betfair match in which the match odds show it.
BETFAIR_GOALS = {1493559773: (1, 0), 1493562593: (1, 1), 1493563253: (2, 1), 1493563673: (2, 2)}
Scored = list[tuple[Story, dict[str, float]]]


def figures() -> list[Figure]:
    closing, live = stories("halves"), stories("in-play")
    flows = [
        calibrate([s for s in closing + live if half_of(s) != half], sd.Settings()).flow
        for half in (0, 1)
    ]
    held_out = [[(story, flows[half_of(story)]) for story in some] for some in (closing, live)]
    return [
        *after_incidents(held_out[1]),
        *from_the_close(held_out[0]),
        *against_the_bookmaker(held_out[1]),
        *inferred_scores(held_out[1]),
        *inferred_on_quick_ticks(),
        *inferred_on_betfair(),
    ]


def read(path: Path, format: str = "native") -> list[Record]:
    items = read_files([path], make_reader(FeedSettings(format=format)))
    return [item for item in items if isinstance(item, Record)]


def stories(name: str) -> list[Story]:
    return collect(read(Path(os.environ["STREAM_DEVIG_DATA"], "recordings", f"{name}.jsonl.gz")))


def half_of(story: Story) -> int:
    return hashlib.sha256(story.updates[0].match_id.encode()).digest()[0] % 2


def result_of(prices) -> np.ndarray:
    return np.array([*prices.markets[0].probability.values()])


def is_quoted(update: Update) -> bool:
    return bool(update.markets and update.markets[0].odds)


def without_odds(update: Update) -> Update:
    return structs.replace(update, markets=(), replace=bool(update.bookmaker))


def after_incidents(scored: Scored) -> list[Figure]:
    """The projection when the odds return, with those around a goal or a red card hidden."""
    misses: dict[str, list[float]] = {"goal": [], "card": [], "ignored": []}
    for story, flow in scored:
        for ts, is_card in story.incidents():
            at = next(update for update in story.live if update.ts == ts)
            later = [u for u in story.live if u.ts >= ts + BLACKOUT and is_quoted(u)][:1]
            earlier = [u for u in story.updates if u.ts <= ts - BLACKOUT and is_quoted(u)][-1:]
            if not (later and earlier) or later[0].ts - earlier[0].ts > 600_000:
                continue
            if (later[0].score, later[0].red_cards) != (at.score, at.red_cards):
                continue
            shown = [u for u in story.updates if u.ts <= later[0].ts]
            shown = [u if u.ts <= ts - BLACKOUT else without_odds(u) for u in shown]
            market = np.array([*sd.devig(later[0].markets[0].odds).values()])
            trials = {"goal": flow} if not is_card else {"card": flow}
            if is_card:
                trials["ignored"] = flow | {"red_card": 0, "red_card_total": 0}
            for kind, constants in trials.items():
                engine = sd.Engine(flow=constants)
                engine.apply_all(shown)
                if projection := engine.snapshot(at.match_id).projection:
                    misses[kind].append(100 * np.abs(result_of(projection) - market).max())
    goal, card, ignored = misses.values()
    after_goals, after_cards = f"projection after {len(goal)} goals", f"after {len(card)} red cards"
    return [
        Figure(f"{after_goals}: median miss, points", np.median(goal), ".2f", 1.5),
        Figure(f"{after_goals}: 90th percentile", np.quantile(goal, 0.9), ".2f", 4.5),
        Figure(
            f"projection {after_cards}: median miss", np.median(card), ".2f", np.median(ignored)
        ),
        Figure(f"projection {after_cards}: 90th percentile", np.quantile(card, 0.9), ".2f"),
        Figure("projection that ignores them: median miss", np.median(ignored), ".2f"),
    ]


def from_the_close(scored: Scored) -> list[Figure]:
    """The 1X2 at five minutes of each match, from its closing odds, the score and the clock."""
    engines, rows = {}, []
    for story, flow in scored:
        first = story.updates[0]
        engine = engines.get(id(flow)) or engines.setdefault(id(flow), sd.Engine(flow=flow))
        engine.apply_all(update for update in story.updates if update.markets)
        closing = first.match_id in engine and engine.snapshot(first.match_id).model
        for minute, left in MINUTES.items() if closing and story.goal_minutes else ():
            ts, score = (
                first.kickoff + 60_000 * (minute + 20 * (minute > 45)),
                story.score_after(minute),
            )
            engine.apply(Update(first.match_id, ts, phase="live", score=score, minute=minute))
            ours = result_of(engine.snapshot(first.match_id).projection)
            rates = closing.lambda_home * flow[left], closing.lambda_away * flow[left], 0
            rows.append((*ours, *rates, *score, 1 - np.sign(story.result[0] - story.result[1])))
        engine.discard_output()
    table = np.array(rows)
    ours, scores, happened = table[:, :3], table[:, 6:8], table[:, 8].astype(int)
    every = np.arange(len(table))
    poisson = price_lines(
        table[:, 3:6], scores, every, np.full(len(table), line_code("1x2", None))
    )[0]
    gain = np.mean(np.log(ours[every, happened] / np.maximum(poisson[every, happened], 1e-6)))
    level = scores[:, 0] == scores[:, 1]
    draws = 100 * (ours[level, 1] - (happened[level] == 1)).mean()
    return [
        Figure("projection from the close: log-loss below Poisson", gain, ".5f", at_least=0.0003),
        Figure(
            "projection from the close: draw when level, less its frequency",
            draws,
            "+.2f",
            0.7,
            -0.7,
        ),
    ]


def against_the_bookmaker(scored: Scored) -> list[Figure]:
    rows = []
    for story, flow in scored:
        engine = sd.Engine(flow=flow)
        for update in story.updates:
            engine.apply(without_odds(update) if update.phase == "live" else update)
            if update.phase == "live" and is_quoted(update):
                projection = engine.snapshot(update.match_id).projection
                if projection:
                    theirs = sd.devig(update.markets[0].odds).values()
                    happened = 1 - np.sign(story.result[0] - story.result[1])
                    rows.append((*result_of(projection), *theirs, happened))
    table = np.array(rows)
    happened, figures = table[:, 6].astype(int), []
    for name, chances in (("projection", table[:, :3]), ("bookmaker", table[:, 3:6])):
        loss = -np.log(chances[np.arange(len(table)), happened]).mean()
        figures.append(Figure(f"{len(table):,} live states: the {name}'s log-loss", loss, ".4f"))
        figures.append(
            Figure(f"the {name}'s accuracy", np.mean(chances.argmax(1) == happened), ".2%")
        )
    return figures


def unscored(update: Update) -> Update:
    return (
        structs.replace(update, score=None, red_cards=None) if update.phase != "ended" else update
    )


def inference_figures(title: str, seen: Counter, at_least: float) -> list[Figure]:
    modelled = seen["right"] + seen["near"] + seen["wrong"]
    wrong = (seen["near"] + seen["wrong"]) / modelled
    return [
        Figure(f"{title}: modelled", modelled / seen.total(), ".1%", at_least=at_least),
        Figure(f"{title}: of those, with a wrong score", wrong, ".2%", 0.01),
        Figure(f"{title}: and over 90 s from a change of score", seen["wrong"] / modelled, ".2%"),
    ]


def inferred_scores(scored: Scored) -> list[Figure]:
    seen = Counter()
    for story, flow in scored:
        engine, live = sd.Engine(flow=flow), story.live
        for update in story.updates:
            engine.apply(unscored(update))
            if update.phase == "live" and is_quoted(update):
                snapshot = engine.snapshot(update.match_id)
                if not snapshot.model or snapshot.score == update.score:
                    seen["right" if snapshot.model else "unmodelled"] += 1
                else:
                    near = [u.score for u in live if abs(u.ts - update.ts) <= BLACKOUT]
                    seen["near" if snapshot.score in near else "wrong"] += 1
    return inference_figures("scores stripped from real play", seen, -np.inf)


def inferred_on_quick_ticks(matches: int = 40) -> list[Figure]:
    """The recordings have no live ticks that are seconds apart, so these are simulated."""
    engine, seen, changed = sd.Engine(), Counter(), {}
    scenario = Scenario(matches=matches, bookmakers=3, in_play=0, fault_rate=0, seed=5)
    for update, truth in simulate_with_truth(scenario, 4000 * matches):
        engine.apply(unscored(update))
        if changed.setdefault(update.match_id, (truth.score, 0))[0] != truth.score:
            changed[update.match_id] = truth.score, update.ts
        if update.markets and update.ts % 5 == 0:
            snapshot = engine.snapshot(update.match_id)
            near = update.ts - changed[update.match_id][1] <= BLACKOUT
            verdict = "right" if snapshot.score == truth.score else "near" if near else "wrong"
            seen[verdict if snapshot.model else "unmodelled"] += snapshot.phase == "live"
    return inference_figures("scores stripped from simulated ticks", seen, 0.5)


def inferred_on_betfair() -> list[Figure]:
    (path,) = Path(os.environ["STREAM_DEVIG_DATA"], "betfair").glob("basic*")
    updates = [record.update for record in read(path, "betfair")]
    live = [
        s for s in sd.Engine().process(updates, every_update=True).snapshots if s.phase == "live"
    ]
    right = wrong = 0
    for snapshot in live:
        goals = [score for ts, score in BETFAIR_GOALS.items() if ts <= snapshot.ts.timestamp() + 1]
        is_right = snapshot.score == (goals[-1] if goals else (0, 0))
        right += bool(snapshot.model and is_right)
        wrong += bool(snapshot.model and not is_right)
    title = f"the Betfair match's {len(live)} live snapshots"
    return [
        Figure(f"{title}: modelled with the right score", right / len(live), ".1%", at_least=0.85),
        Figure(f"{title}: with a wrong one", wrong, ".0f", 0),
    ]
