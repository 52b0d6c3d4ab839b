import math
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stream_devig as sd
from tests import oracle
from tests.pricing.test_model import rates


def parameters(found):
    return found.model.lambda_home, found.model.lambda_away, found.model.rho


def result(home, draw, away):
    return {"market": "1x2", "odds": {"home": home, "draw": draw, "away": away}}


def total(line, over, under):
    return {"market": "total", "line": line, "odds": {"over": over, "under": under}}


@given(rates, rates, st.floats(0.02, 0.98), st.sampled_from([(0, 0), (1, 0), (1, 2)]))
def test_margin_free_odds_give_their_parameters_back(home, away, share, score):
    lowest, highest = max(-1 / max(home, away), -0.5), min(0.5, 1 / (home * away))
    rho = lowest + share * (highest - lowest)
    lines = [
        *oracle.BOOK,
        ("total", sum(score) + round(home + away) + 0.25),
        ("handicap", round(away - home) - score[0] + score[1] - 0.25),
        ("home_total", score[0] + round(home) + 0.5),
    ]
    found = sd.fit(oracle.markets((home, away, rho), lines, score=score), score=score)
    assert parameters(found)[:2] == pytest.approx((home, away), rel=1e-4)
    if found.status == "priced":
        assert found.model.rho == pytest.approx(rho, abs=1e-4)
    else:
        assert home + away > 9


@settings(max_examples=20)
@given(st.floats(0.6, 2.8), st.floats(0.6, 2), st.floats(-0.15, 0.05), st.integers(0, 2**32))
def test_the_solver_agrees_with_brute_force(home, away, rho, seed):
    noise = np.random.default_rng(seed)
    book = oracle.markets((home, away, rho), oracle.WIDE_BOOK, margin=0.04)
    for quote in book:
        quote["odds"] = {
            name: 1 + (odds - 1) * noise.lognormal(0, 0.04) for name, odds in quote["odds"].items()
        }
    found = sd.fit(book, method="multiplicative")
    assert parameters(found) == pytest.approx(oracle.fit(book), abs=1e-6)


@given(st.integers(0, 2**32))
def test_nonsense_gets_a_valid_model_or_an_error(seed):
    noise = np.random.default_rng(seed)
    book = oracle.markets((1.5, 1.1, 0), oracle.WIDE_BOOK)[: noise.integers(1, 17)]
    for quote in book:
        quote["odds"] = {name: 1 + noise.lognormal(0, 2) for name in quote["odds"]}
    try:
        found = sd.fit(book)
    except sd.FitError:
        return
    assert found.model.grid(50).min() >= 0
    assert math.isfinite(found.rmse)


def test_a_heavy_favourite_converges():
    found = sd.fit([result(1.05, 18, 81), total(2.5, 1.24, 4.3)], method="multiplicative")
    assert parameters(found) == pytest.approx((3.716, 0.384, -0.092), abs=1e-3)


def test_rates_have_no_floor_late_in_play():
    found = sd.fit([result(1 / 0.03, 1 / 0.95, 1 / 0.02)])
    assert max(parameters(found)[:2]) < 0.05
    assert list(found.model.price("1x2").probability.values()) == pytest.approx([0.03, 0.95, 0.02])


@pytest.mark.parametrize(
    ("line", "goals"), [(2, 2.156), (2.25, 2.418), (2.5, 2.674), (2.75, 2.908)]
)
def test_whole_and_quarter_totals_are_not_floored(line, goals):
    level = {"market": "draw_no_bet", "odds": {"home": 2, "away": 2}}
    found = sd.fit([total(line, 2, 2), level], rho=0)
    assert sum(parameters(found)[:2]) == pytest.approx(goals, abs=1e-3)


@pytest.mark.parametrize(("rho", "status"), [(-1 / 2.2, "priced"), (1 / (2.2 * 0.9), "priced")])
def test_rho_stops_at_its_bounds(rho, status):
    book = oracle.markets((2.2, 0.9, rho * 1.3))
    found = sd.fit(book)
    assert found.status == status
    assert found.model.grid()[:2, :2].min() == pytest.approx(0, abs=1e-9)
    # SciPy, searching the same range, finds nothing better.
    assert parameters(found) == pytest.approx(oracle.fit(book), abs=1e-3)


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        ([("1x2", None)], "thin"),
        ([("1x2", None), ("double_chance", None), ("draw_no_bet", None)], "thin"),
        ([("1x2", None), ("handicap", -0.5), ("handicap", -0.25)], "thin"),
        ([("handicap", -0.5), ("total", 2.5)], "thin"),
        ([("home_total", 1.5), ("away_total", 0.5), ("total", 2.5)], "thin"),
        ([("1x2", None), ("total", 2.5)], "priced"),
        ([("1x2", None), ("btts", None)], "priced"),
    ],
)
def test_status_follows_the_rank(lines, status):
    assert sd.fit(oracle.markets((1.6, 1.1, -0.1), lines)).status == status


@pytest.mark.parametrize(
    "lines",
    [
        [],
        [("total", 2.5)],
        [("total", 1.5), ("total", 2.5), ("total", 3.5)],
        [("total", 1.5), ("total", 2.5), ("btts", None)],
        [("handicap", 0), ("draw_no_bet", None)],
        [("home_total", 0.5), ("home_total", 1.5)],
    ],
)
def test_too_few_markets_are_an_error(lines):
    with pytest.raises(sd.FitError, match="do not determine"):
        sd.fit(oracle.markets((1.6, 1.1, -0.1), lines))


def test_an_incomplete_market_is_never_scaled():
    book = oracle.markets((1.6, 1.1, -0.1))
    scores = {f"{h}-{a}": 9.0 for h in range(4) for a in range(4) if h + a < 6}
    incomplete = [
        {"market": "1x2", "odds": {"home": 2.0, "away": 4.0}},
        {"market": "correct_score", "odds": scores},
    ]
    assert parameters(sd.fit(book + incomplete)) == pytest.approx((1.6, 1.1, -0.1))


def test_a_complete_correct_score_market_is_enough():
    odds = sd.DixonColes(1.6, 1.1, -0.1).price("correct_score", selections=["0-0", "1-0", "2-1"])
    found = sd.fit([{"market": "correct_score", "odds": odds.odds}])
    assert parameters(found) == pytest.approx((1.6, 1.1, -0.1), abs=1e-6)


def test_american_odds_are_named():
    with pytest.raises(ValueError, match="American"):
        sd.fit([total(2.5, -150, 130)])


def test_odds_that_no_rates_can_give_are_an_error():
    with pytest.raises(sd.FitError, match="no Dixon-Coles model"):
        sd.fit([result(2, 34, 2)])


def test_compiling_from_cold_prints_nothing(tmp_path):
    program = """
import stream_devig as sd
sd.DixonColes(1.5, 1.1).price("btts")
sd.fit([{"market": "1x2", "odds": {"home": 1.85, "draw": 3.7, "away": 4.4}}])
"""
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", program], env=cold, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
