import gzip
import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from stream_devig.cli.main import main
from tests.feeds import test_betfair as betfair
from tests.feeds.support import HOUR, KICKOFF, MINUTE

COMMAND = [sys.executable, "-m", "stream_devig", "replay"]
DOCS = Path(__file__).parents[2] / "docs" / "feeds" / "README.md"


def update(match_id="a", ts=KICKOFF, home=2.1, **fields):
    markets = [
        {"market": "1X2", "odds": {"home": str(home), "draw": 3.4, "away": 3.6}},
        {"market": "total", "line": 2.5, "odds": {"over": 1.9, "under": 1.95}},
    ]
    fields = {"match_id": match_id, "ts": ts, "bookmaker": "acme", "markets": markets} | fields
    return json.dumps(fields) + "\n"


def replay(*arguments, input=None):
    return CliRunner().invoke(main, ["replay", *arguments], input=input, catch_exceptions=False)


def messages(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.chdir(tmp_path)


def test_with_no_options_each_matchs_last_snapshot_goes_to_standard_output():
    result = replay("-", input=update() + update("b") + update(ts=KICKOFF + 1000, home=2.15))
    snapshots = {snapshot["match_id"]: snapshot for snapshot in messages(result.stdout)}
    assert (result.exit_code, len(result.stdout.splitlines())) == (0, 2)
    assert (snapshots["a"]["status"], snapshots["a"]["ts"]) == ("priced", "2025-03-01T15:00:01Z")
    assert "\r" not in result.stderr


def test_every_record_is_accounted_for():
    half = {"market": "btts", "period": "first_half", "odds": {"yes": 4, "no": 1.2}}
    good, bad = {"market": "btts", "odds": {"yes": 1.8, "no": 2}}, {"market": "corners"}
    lines = [
        update(),
        update(),
        update(ts=KICKOFF - 1),
        "junk\n",
        update("b", markets=[half, good, bad]),
    ]
    result = replay("-", "--rejected", "refused.jsonl.gz", input="".join(lines))
    assert result.exit_code == 0
    assert "2 updates accepted, 1 late, 1 duplicate, 1 refused" in result.stderr
    assert "skipped: 1 other_period" in result.stderr
    rejected = messages(gzip.decompress(Path("refused.jsonl.gz").read_bytes()))
    assert [(r["position"], r["partial"]) for r in rejected] == [
        ("stdin:4", False),
        ("stdin:5", True),
    ]
    assert rejected[0]["payload"] == "anVuaw=="


AMERICAN = [{"market": "btts", "odds": {"yes": -125, "no": 105}}]
FRACTIONAL = [{"market": "btts", "odds": {"yes": "4/5", "no": "21/20"}}]
UNDERDOGS = [{"market": "1x2", "odds": {"home": 150, "draw": 220, "away": 180}}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no odds or scores"),
        ("hello\n", "stdin:1: not valid JSON"),
        ("Title\nDiv,Date,HomeTeam,AwayTeam\n", "--format football-data"),
        (update(markets=AMERICAN), "--odds-format american"),
        (update(markets=UNDERDOGS), "--odds-format american"),
        (update(markets=FRACTIONAL), "--odds-format fractional"),
    ],
)
def test_reading_nothing_is_a_failure_with_its_cause(text, cause):
    result = replay("-", input=text)
    assert result.exit_code == 1
    assert cause in result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    "arguments",
    [
        ["in.jsonl", "--snapshots", "in.jsonl"],
        ["native:in.jsonl", "--alerts", "link"],
        [".", "--rejected", "./in.jsonl"],
        ["missing.jsonl", "--snapshots", "in.jsonl"],
        ["link", "--snapshots", "out", "--alerts", "./out"],
        ["link", "--snapshots", "nowhere/out"],
    ],
)
def test_nothing_is_overwritten_by_a_mistaken_command(arguments):
    Path("in.jsonl").write_text(update())
    Path("link").symlink_to("in.jsonl")
    assert replay(*arguments).exit_code == 1
    assert Path("in.jsonl").read_text() == update()


def test_a_damaged_file_fails_after_writing_what_it_held():
    Path("in.gz").write_bytes(gzip.compress((update() + update("b")).encode())[:-8])
    result = replay("in.gz")
    assert (result.exit_code, len(messages(result.stdout))) == (1, 2)


def test_output_does_not_depend_on_compression_or_on_every_update():
    odd = [{"market": "btts", "odds": {"yes": 2.5, "no": 2.5}}]
    text = "".join(
        update(
            str(n // 100), KICKOFF + n * HOUR // 20, **({"markets": odd} if n % 100 == 99 else {})
        )
        for n in range(4500)
    )
    Path("in").write_text(text)
    Path("in.gz").write_bytes(gzip.compress(text.encode()))
    some = replay("in", "--alerts", "a", "--snapshots", "-").stdout.splitlines()
    every = replay(
        "in.gz", "--alerts", "b", "--snapshots", "-", "--every-update"
    ).stdout.splitlines()
    # All but the last two matches outlive their quotes: first the usual ones, then the odd one.
    assert (len(some), len(every)) == (45 + 43, 4500 + 2 * 43)
    assert set(some) <= set(every)
    assert '"cleared"' in Path("a").read_text() == Path("b").read_text()


def test_one_feeds_score_serves_anothers_odds():
    goal = KICKOFF + 30 * MINUTE
    moved = betfair.change(betfair.ladders(prices=(1.35, 11, 5.2)), img=True)
    stream = [betfair.image(goal - MINUTE, inPlay=True), betfair.message(goal + 5000, moved)]
    Path("odds").write_text("\n".join(map(json.dumps, stream)))
    Path("scores").write_text(json.dumps({"match_id": "derby", "ts": goal, "score": [1, 0]}))
    Path("ids.csv").write_text("match_id,betfair\nderby,500\n")
    last = messages(replay("scores", "betfair:odds", "--mapping", "ids.csv").stdout)[-1]
    assert (last["match_id"], last["score"], last["status"]) == ("derby", [1, 0], "thin")
    assert last["markets"][0]["probability"]["home"] == pytest.approx(0.72, abs=0.02)


def test_the_documented_format_of_ones_own(monkeypatch, tmp_path):
    blocks = dict(re.findall(r"```(python|jsonc)\n(.*?)```", DOCS.read_text(), re.DOTALL))
    Path("acme_feed.py").write_text(blocks["python"])
    monkeypatch.syspath_prepend(tmp_path)
    result = replay("-", "--format", "acme_feed:AcmeReader", input=blocks["jsonc"])
    assert [snapshot["status"] for snapshot in messages(result.stdout)] == ["thin"]


def test_a_slow_pipe_is_answered_at_once_and_a_signal_stops_it():
    pipe = subprocess.PIPE
    with subprocess.Popen([*COMMAND, "-"], stdin=pipe, stdout=pipe, stderr=pipe) as process:
        for match_id in "ab":
            process.stdin.write(update(match_id).encode())
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["match_id"] == match_id
        process.send_signal(signal.SIGTERM)
        errors = process.stderr.read().decode()
    assert "2 updates accepted" in errors
    assert "Traceback" not in errors


def test_a_closed_pipe_is_no_error():
    Path("in").write_text("".join(update(str(n)) for n in range(500)))
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*COMMAND, "in"], stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert result.returncode == 0
    assert "Error" not in result.stderr


def test_a_terminal_gets_a_table_safe_from_the_feeds_text():
    Path("in").write_text(update(**{"away": "Blues\x1b[2J"}).replace("{", '{"home":"Reds",', 1))
    screen, terminal = pty.openpty()
    subprocess.run([*COMMAND, "in"], stdout=terminal, check=True)
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    os.close(terminal)
    assert re.search(r"Reds v Blues \[2J +priced +1X2 +2\.\d\d", shown)


def test_a_silent_match_expires_though_the_file_ends_with_an_old_record():
    busy = "".join(update("busy", KICKOFF + 7 * HOUR + second) for second in range(9))
    Path("in").write_text(update("dead") + busy + update("late"))
    snapshots = map(json.loads, replay("in").stdout.splitlines())
    assert [s["status"] for s in snapshots if s["match_id"] == "dead"] == ["priced", "suspended"]
