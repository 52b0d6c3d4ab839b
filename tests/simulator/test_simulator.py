import itertools
import json
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from typing import get_args

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_devig.decoding import decode_update
from stream_devig.engine.engine import Engine
from stream_devig.engine.reports import ACCEPTED
from stream_devig.simulator.faults import Kind
from stream_devig.simulator.feed import START, simulate, simulate_with_truth
from stream_devig.simulator.scenario import Scenario

COMMAND = [sys.executable, "-m", "stream_devig", "simulate"]


def encoded(scenario, updates):
    return msgspec.json.Encoder().encode_lines(simulate(scenario, updates))


def worst_error(market, truth):
    fair = truth.model.price(
        market.market, market.line, score=truth.score, from_score=market.from_score
    )
    return max(abs(1 / odds - fair.probability[name]) for name, odds in market.odds.items())


@pytest.fixture(scope="module")
def faulty_day():
    scenario = Scenario(matches=8, bookmakers=3, fault_rate=12, in_play=0)
    return list(simulate_with_truth(scenario, 45_000))


@settings(max_examples=25)
@given(
    st.builds(
        Scenario,
        matches=st.integers(1, 5),
        bookmakers=st.integers(1, 7),
        seed=st.integers(),
        in_play=st.sampled_from([0, 0.5, 1]),
        fault_rate=st.sampled_from([0, 60]),
        margin_scale=st.sampled_from([0, 1, 2]),
        noise_scale=st.sampled_from([0, 1, 5]),
    ),
    st.integers(0, 3000),
)
def test_any_scenario_gives_exactly_that_many_valid_updates_in_order(scenario, count):
    now = int(time.time() * 1000)
    updates = [decode_update(line, now) for line in encoded(scenario, count).splitlines()]
    assert len(updates) == count
    assert [update.ts for update in updates] == sorted(update.ts for update in updates)
    assert len({update.match_id for update in updates}) == min(scenario.matches, count)
    for market in (market for update in updates for market in update.markets):
        assert all(odds > 1 for odds in market.odds.values())
        assert all(lay > market.odds[name] - 1e-9 for name, lay in (market.lay or {}).items())


def test_the_seed_alone_decides_the_bytes():
    arguments = ["--matches", "5", "--bookmakers", "3", "--updates", "2000", "--seed", "7"]
    written = subprocess.run([*COMMAND, *arguments], capture_output=True, check=True).stdout
    assert written == encoded(Scenario(matches=5, bookmakers=3, seed=7), 2000)
    other = encoded(Scenario(matches=5, bookmakers=3, seed=-7), 2000)
    assert other.replace(b"sim-7", b"sim7") != written


def test_enough_updates_see_every_match_through(faulty_day):
    phases = defaultdict(list)
    for update, truth in faulty_day:
        if update.phase:
            phases[update.match_id].append(update.phase)
        if update.phase == "ended":
            assert update.score == truth.score
    for seen in phases.values():
        assert [phase for phase, _ in itertools.groupby(seen)] == ["prematch", "live", "ended"]
    assert sum(update.phase == "ended" for update, _ in faulty_day) < len(faulty_day) / 100


def test_every_kind_of_fault_is_planted_and_the_rest_is_sound(faulty_day):
    errors = defaultdict(float)
    for update, truth in faulty_day[::3]:
        fault = truth.fault
        if fault:
            assert fault.start <= update.ts <= fault.end
            assert fault.bookmaker == update.bookmaker
        for market in update.markets:
            line = (market.market, market.line, market.from_score)
            kind = fault.kind if fault and fault.line in (line, None) else None
            errors[kind] = max(errors[kind], worst_error(market, truth))
    assert {truth.fault.kind for _, truth in faulty_day if truth.fault} == set(get_args(Kind))
    assert errors.pop(None) < 0.09
    del errors["underround"]
    assert min(errors.values()) > 0.12


def test_without_margin_noise_or_faults_the_odds_are_the_truth():
    scenario = Scenario(matches=4, fault_rate=0, margin_scale=0, noise_scale=0)
    for update, truth in simulate_with_truth(scenario, 1500):
        assert truth.fault is None
        assert all(worst_error(market, truth) < 1e-6 for market in update.markets)


@pytest.mark.parametrize("seed", range(3))
def test_the_first_minute_has_a_kick_off_goals_a_result_and_a_fault(seed):
    feed = simulate_with_truth(Scenario(matches=10, seed=seed))
    seen, before = Counter(), {}
    for update, truth in itertools.takewhile(lambda pair: pair[0].ts < START + 60_000, feed):
        phase, score = before.get(update.match_id, (update.phase, truth.score))
        seen.update({"goal": truth.score != score, "fault": truth.fault is not None})
        seen[update.phase] += update.phase not in (None, phase)
        before[update.match_id] = (update.phase or phase, truth.score)
    assert all(seen[event] for event in ("live", "goal", "ended", "fault")), seen


def test_an_endless_feed_replaces_the_matches_that_end():
    updates = list(itertools.islice(simulate(Scenario(matches=1, bookmakers=1)), 8000))
    results = sum(update.phase == "ended" for update in updates)
    assert results >= 2
    assert len({update.match_id for update in updates}) == results + 1


def test_real_time_starts_now_and_never_runs_ahead_of_the_clock():
    began = time.time()
    arguments = ["--real-time", "--matches", "3", "--updates", "15"]
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE) as process:
        times = [(json.loads(line)["ts"] / 1000, time.time()) for line in process.stdout]
    assert (process.returncode, len(times)) == (0, 15)
    assert all(began <= stamped <= read + 0.01 for stamped, read in times)


def test_the_engine_takes_a_sound_feed_whole_and_finds_the_truth_in_it():
    engine, errors = Engine(), []
    feed = simulate_with_truth(Scenario(matches=12, fault_rate=0, noise_scale=0), 3000)
    for update, truth in feed:
        assert engine.apply(update) == ACCEPTED
        if update.markets and (model := engine.snapshot(update.match_id).model):
            errors.append(abs(model.lambda_home - truth.model.lambda_home))
    assert engine.take_alerts() == []
    assert statistics.median(errors) < 0.02
