import socket

import msgspec
import pytest

from stream_devig.engine.engine import Engine
from stream_devig.simulator.feed import simulate
from stream_devig.simulator.scenario import Scenario
from tests.board.builders import command, get, start, until
from tests.faults import feed


async def test_the_demo_soon_has_prices_quotes_alerts_and_metrics():
    async with command("demo") as url:
        assert "<title>stream-devig</title>" in (await get(url))[1]
        await until(f"{url}/api/matches", lambda rows: sum(bool(r["result"]) for r in rows) > 40)
        alerts = await until(
            f"{url}/api/alerts", lambda alerts: any(a["bookmaker"] for a in alerts)
        )
        match = f"{url}/api/matches/{alerts[0]['match_id']}"
        await until(f"{match}/price", bool, market="1x2")
        detail = await until(f"{match}/detail", lambda detail: detail["grid"] and detail["lines"])
        assert len(detail["history"]) > 1
        await until(f"{url}/metrics", lambda text: "publish_latency_seconds_count 0.0" not in text)


async def test_files_are_played_by_their_own_clock_and_every_record_is_counted(tmp_path):
    updates = list(simulate(Scenario(matches=3, bookmakers=2), 200))
    path = tmp_path / "odds.jsonl"
    path.write_bytes(msgspec.json.Encoder().encode_lines(updates) + b'{"ts": 5}\n')
    engine = Engine()
    engine.process(updates)
    async with command("demo", path, "--rate", 2000) as url:
        counted = 'stream_devig_updates_total{outcome="refused"} 1.0'
        await until(f"{url}/metrics", lambda text: counted in text)
        for match_id in ("sim1-0001", "sim1-0002", "sim1-0003"):
            expected = msgspec.json.decode(msgspec.json.encode(engine.snapshot(match_id)))
            assert await get(f"{url}/api/matches/{match_id}") == (200, expected)
        assert (await get(f"{url}/api/matches/sim1-0002/price", market="1x2"))[0] == 200


async def test_silence_in_a_file_is_announced_by_the_feeds_time_and_not_by_a_stray_date(tmp_path):
    ts = feed.START_MS
    records = feed.last_words("silent", ts)
    records += feed.last_words("fresh", ts + 200_000)
    records += [feed.update("busy", ts + 200_000 + n, "alpha", feed.book(3)) for n in range(20)]
    records += [feed.update("stray", ts + 3_600_000, "alpha", feed.book(3))]
    path = tmp_path / "odds.jsonl"
    path.write_bytes(b"\n".join(value for _, value in records))
    async with command("demo", path) as url:
        await until(f"{url}/api/matches/stray", bool)
        rows = (await get(f"{url}/api/matches"))[1]
        alerts = (await get(f"{url}/api/alerts"))[1]
    assert {row["match_id"] for row in rows if row["status"] == "suspended"} == {"silent"}
    assert [(each["match_id"], each["kind"]) for each in alerts] == [("fresh", "bad_margin")]


@pytest.mark.parametrize("mistake", ["busy port", "missing file", "nothing usable"])
async def test_a_mistake_is_explained(mistake, tmp_path):
    (tmp_path / "notes.txt").write_text("hello\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        arguments, advice = {
            "busy port": (["--port", taken.getsockname()[1]], "choose another --port"),
            "missing file": ([tmp_path / "absent", "--port", 0], "absent"),
            "nothing usable": ([tmp_path / "notes.txt", "--port", 0], "not valid JSON"),
        }[mistake]
        process = await start("demo", *arguments)
        _, errors = await process.communicate()
    assert process.returncode == 1
    assert advice in errors.decode().splitlines()[-1]
