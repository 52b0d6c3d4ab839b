"""`calibrate` finds the constants that made the matches."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import stream_devig as sd
from stream_devig.cli.main import main
from stream_devig.pricing.dynamics import (
    as_strengths,
    minutes_played,
    model_at,
    new_flow,
    share_after,
)
from tests.engine.builders import MODEL, START, book

TRUE = {"chase": 0.2, "favourite_chase": 0.0, "one_goal_rho": 0.05, "red_card": 0.3}


def calibrate(tmp_path, updates):
    path = Path(tmp_path, "matches.jsonl")
    path.write_text("".join(json.dumps(update) + "\n" for update in updates))
    return CliRunner().invoke(main, ["calibrate", str(path)])


def live_match(number, flow, rng):
    """One goal or red card, with the odds that `flow` gives before and after."""
    form = as_strengths((rng.uniform(0.9, 2), rng.uniform(0.8, 1.5), -0.07))
    match, incident = {"match_id": str(number), "bookmaker": "a"}, rng.integers(5, 38)
    yield match | {
        "ts": START - 1,
        "kickoff": START,
        "markets": book(model_at(flow, form, 1, 0, 0)),
    }
    for minute in range(incident - 3, incident + 4):
        pair = [(1, 0), (0, 1)][number % 2] if minute >= incident else (0, 0)
        score, cards = (pair, (0, 0)) if number % 5 else ((0, 0), pair)
        left = share_after(flow, minutes_played(minute, False))
        model = model_at(flow, form, left, score[0] - score[1], cards[0] - cards[1])
        markets = book(model, [("1x2", None)], margin=0, score=score)
        news = {"score": score, "red_cards": cards, "minute": minute, "markets": markets}
        yield match | news | {"ts": START + 60_000 * minute, "replace": True}


def test_the_effects_come_from_the_odds_around_goals_and_cards(tmp_path):
    flow, rng = new_flow(TRUE)[0], np.random.default_rng(1)
    done = calibrate(tmp_path, (u for number in range(150) for u in live_match(number, flow, rng)))
    found = tomllib.loads(done.stdout)["flow"]
    assert {name: found[name] for name in TRUE} == pytest.approx(TRUE, abs=0.03)
    assert "left_15" not in found
    assert "chase_two" not in found  # nobody led by two
    assert sd.Engine(flow=found).settings.flow == found


def test_the_curve_comes_from_the_minutes_of_goals(tmp_path):
    rng, updates = np.random.default_rng(2), []
    for number in range(2000):
        minutes = [rng.integers(1, 91, rng.poisson(rate)).tolist() for rate in MODEL[:2]]
        result = {"phase": "ended", "score": [*map(len, minutes)], "goal_minutes": minutes}
        updates.append({"match_id": str(number), "ts": START, **result})
    found = tomllib.loads(calibrate(tmp_path, updates).stdout)["flow"]
    shares = [found[name] for name in ("left_15", "left_half_time", "left_75", "left_90")]
    assert shares == pytest.approx([75 / 90, 0.5, 15 / 90, 0], abs=0.02)
    assert "chase" not in found


def test_too_few_matches_are_an_error_that_says_how_many_it_takes(tmp_path):
    done = calibrate(tmp_path, [{"match_id": "m", "ts": START, "phase": "ended", "score": [1, 0]}])
    assert (done.exit_code != 0, done.stdout) == (True, "")
    assert "it takes 1,000 goals" in done.stderr
