"""`run` on a real local Kafka: throughput beside its peers, latency, scaling, takeover, silence.

Usage: python -m benchmarks.service [PART]...
"""

import asyncio
import contextlib
import functools
import itertools
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import click
import msgspec
from aiokafka import AIOKafkaConsumer

from benchmarks import loads
from benchmarks.open_loop import measure_latency
from stream_devig.messages import to_millis
from stream_devig.service.logs import configure_logs
from stream_devig.service.settings import LogSettings
from stream_devig.service.topics import ensure_topics
from tests.brokers.kafka import LocalKafka
from tests.faults import feed
from tests.faults.processes import ROOT
from tests.faults.rig import Rig

PEERS = {
    "Quix Streams, exactly-once": (ROOT / ".venv-bench/bin/python", "quix_streams"),
    "bare aiokafka loop": (sys.executable, "bare_aiokafka"),
}
CPU, MEMORY = "process_cpu_seconds_total", "process_resident_memory_bytes"
RATE = 5000
READER = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}


class _Stamped(msgspec.Struct):
    ts: datetime


_stamp = msgspec.json.Decoder(_Stamped).decode


@functools.cache
def standard_load(matches, ticks):
    load = loads.standard(ticks, matches=matches)
    return [[(key.encode(), value) for key, value in part] for part in (load.opening, load.ticks)]


@contextlib.asynccontextmanager
async def default_rig(kafka, folder, partitions=6, **settings):
    async with Rig(
        kafka, Path(tempfile.mkdtemp(dir=folder)), partitions=partitions, **settings
    ) as rig:
        del (
            rig.environment["STREAM_DEVIG_RETENTION"],
            rig.environment["STREAM_DEVIG_SESSION_TIMEOUT"],
        )
        yield rig


async def time_backlog(rig, count, *options):
    """Updates a second from assignment to the last commit, and CPU microseconds for each."""
    worker = rig.worker(*options)
    started = _time(await worker.logged("assigned"))
    cpu = await worker.metric(CPU)
    await rig.caught_up(600)
    seconds, cpu = time.time() - started, await worker.metric(CPU) - cpu
    assert not worker.events("recovering"), worker.log
    await worker.stop()
    return count / seconds, cpu / count * 1e6


async def throughput(kafka, folder, updates):
    books, ticks = standard_load(2000, updates)
    count = len(books) + len(ticks)
    async with default_rig(kafka, folder) as rig:
        await rig.produce(books + ticks)
        await _warm_broker(kafka, folder, books)
        ours, cpu = await time_backlog(rig, count)
        click.echo(f"run, one worker: {ours:,.0f} updates/s ({cpu:.1f} µs of CPU each)")
        for name, (python, script) in PEERS.items():
            if not shutil.which(python):
                click.echo(f"{name}: not installed; see benchmarks/requirements.txt")
                continue
            target = kafka.settings(partitions=6)
            await ensure_topics(target, target.alerts_topic)
            command = [python, "-m", f"benchmarks.peers.{script}", kafka.bootstrap]
            command += [rig.settings.updates_topic, target.alerts_topic, str(count)]
            output = await asyncio.to_thread(
                subprocess.check_output, command, cwd=ROOT, timeout=900
            )
            seconds, cpu = map(float, output.split())
            click.echo(
                f"{name}: {count / seconds:,.0f} updates/s ({cpu / count * 1e6:.1f} µs of CPU "
                f"each); run is {ours * seconds / count:.2f} times that"
            )


async def latency(kafka, folder, _):
    # The broker spends its first half minute at this request rate compiling itself.
    warm_up, seconds = 30, 20
    books, ticks = standard_load(2000, RATE * (warm_up + seconds))
    for isolation in ("read_uncommitted", "read_committed"):
        async with default_rig(kafka, folder) as rig:
            worker = await rig.worker().ready()
            await rig.produce(books)
            await rig.caught_up()
            cpu = await worker.metric(CPU)
            delays = sorted((await measure_latency(rig, ticks, RATE, isolation))[RATE * warm_up :])
            share = (await worker.metric(CPU) - cpu) / (warm_up + seconds)
            p50, p99 = (delays[int(len(delays) * q)] * 1000 for q in (0.5, 0.99))
            click.echo(
                f"{RATE:,} updates/s, {isolation}: p50 {p50:.1f} ms, p99 {p99:.1f} ms "
                f"({share:.0%} of a core)"
            )
            await worker.stop()


async def scaling(kafka, folder, updates):
    """What a partition and a worker cost. With few cores, read CPU time rather than the rate."""
    books, ticks = standard_load(2000, updates // 2)
    await _warm_broker(kafka, folder, books)
    for partitions, workers in ((1, 1), (6, 1), (24, 1), (6, 2)):
        async with default_rig(kafka, folder, partitions) as rig:
            await rig.produce(books + ticks)
            rate, cpu = await time_backlog(rig, len(books) + len(ticks), "--workers", workers)
            click.echo(
                f"{partitions} partitions, {workers} workers: {rate:,.0f} updates/s, "
                f"{cpu:.1f} µs of CPU each"
            )
    for partitions in (1, 24):
        async with default_rig(kafka, folder, partitions) as rig:
            worker = await rig.worker().ready()
            cpu = await worker.metric(CPU)
            await asyncio.sleep(5)
            share, memory = (await worker.metric(CPU) - cpu) / 5, await worker.metric(MEMORY)
            click.echo(
                f"idle, {partitions} partitions: {share:.1%} of a core, {memory / 2**20:.0f} MiB"
            )
            await worker.stop()


async def takeover(kafka, folder, _):
    """10,000 matches, with enough ticks that the replay window is full and checkpoints repeat."""
    matches = 10_000
    books, ticks = standard_load(matches, 450_000)
    async with default_rig(kafka, folder) as rig:
        await rig.produce(books + ticks)
        worker = rig.worker()
        await rig.caught_up(600)
        rig.kill(worker)
        for after in ("kill -9", "a clean stop"):
            worker = rig.worker()
            await worker.logged("assigned")
            cpu = await worker.metric(CPU)
            cpu = await (await worker.ready()).metric(CPU) - cpu
            done = worker.events("taken_over")
            assert sum(event["matches"] for event in done) == matches
            seconds = _time(done[-1]) - _time(worker.events("assigned")[0])
            click.echo(
                f"takeover of {matches:,} matches after {after}: {seconds:.2f} s "
                f"({cpu:.2f} s of CPU)"
            )
            await worker.stop()


async def silence(kafka, folder, _):
    """From a timer's due time until a `read_committed` reader has what it brought."""
    grace, ttl = 5000, 10_000
    await _warm_broker(kafka, folder, standard_load(2000, 1)[0])
    for matches in (1, 2000, 10_000):
        async with default_rig(kafka, folder) as rig:
            rig.set_lives(grace, ttl)
            worker = await rig.worker().ready()
            # All share one time, so that every timer of a kind falls due in the same instant.
            ts = int(time.time() * 1000) + 1000
            records = [each for n in range(matches) for each in feed.last_words(f"m{n}", ts)]
            await asyncio.sleep(ts / 1000 - time.time())
            await rig.produce(records)
            for what, delays in (await _announcements(rig, ts + grace, ts + ttl, matches)).items():
                click.echo(
                    f"silence of {matches:,}, {what}: median {statistics.median(delays):.2f} s "
                    f"after the due time, slowest {max(delays):.2f} s"
                )
            await worker.stop()


async def _announcements(rig, grace_ends, quotes_end, matches):
    """The delays of each kind of message that `feed.last_words` leads to."""
    alerts, snapshots = rig.settings.alerts_topic, rig.settings.snapshots_topic
    kinds = {
        (alerts, grace_ends): ("alerts raised", matches),
        (alerts, quotes_end): ("alerts cleared", 2 * matches),
        (snapshots, quotes_end): ("prices withdrawn", matches),
    }
    delays = {what: [] for what, _ in kinds.values()}
    partitions = await rig.kafka.partitions(alerts) + await rig.kafka.partitions(snapshots)
    async with rig.kafka.client(AIOKafkaConsumer, **READER) as consumer, asyncio.timeout(60):
        consumer.assign(partitions)
        while any(len(delays[what]) < count for what, count in kinds.values()):
            batches, now = await consumer.getmany(timeout_ms=100), time.time()
            for record in itertools.chain(*batches.values()):
                due = to_millis(_stamp(record.value).ts)
                if kind := kinds.get((record.topic, due)):
                    delays[kind[0]].append(now - due / 1000)
    return delays


async def _warm_broker(kafka, folder, records):
    """A new broker has yet to create its transaction log, and to compile its own hot paths."""
    async with default_rig(kafka, folder) as rig:
        await rig.produce(itertools.islice(records, 20_000))
        worker = rig.worker()
        await rig.caught_up()
        await worker.stop()


def _time(event):
    return datetime.fromisoformat(event["timestamp"]).timestamp()


PARTS = {part.__name__: part for part in (throughput, latency, scaling, takeover, silence)}


@click.command()
@click.argument("parts", metavar="[PART]...", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--updates", default=1_000_000, help="Ticks in the backlog.")
def main(parts, updates):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    configure_logs(LogSettings(log_level="error"))
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, LocalKafka(folder) as kafka:
        for part in parts or PARTS:
            asyncio.run(PARTS[part](kafka, folder, updates))


if __name__ == "__main__":
    main()
