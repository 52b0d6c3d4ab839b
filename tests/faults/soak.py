"""`make soak`: ten million updates through one worker, whose memory must stay flat."""

import asyncio
import signal
import statistics
import sys
import tempfile
from pathlib import Path

import click

from stream_devig.service.logs import configure_logs
from stream_devig.service.settings import LogSettings
from tests.brokers.kafka import LocalKafka
from tests.faults import feed
from tests.faults.rig import Rig

SAMPLES = 20
MAX_GROWTH = 0.05


async def soak(kafka, folder, updates):
    async with Rig(kafka, folder, partitions=6) as rig:
        rig.records = feed.records(0, matches=500, fault_rate=0.001)
        worker = await rig.worker(STREAM_DEVIG_SESSION_TIMEOUT="10").ready()
        for topic in (rig.settings.updates_topic, rig.settings.snapshots_topic):
            await rig.configure(topic, segment_bytes=2**25, retention_bytes=2**27)
        sizes = []
        for _ in range(SAMPLES):
            await rig.send(updates // SAMPLES)
            await rig.caught_up()
            sizes.append(await worker.metric("process_resident_memory_bytes") / 2**20)
            done, held = await worker.updates_read(), await worker.metric("matches")
            click.echo(f"{done:>12,.0f} updates {held:>6,.0f} matches held {sizes[-1]:>6.1f} MiB")
        assert done == updates // SAMPLES * SAMPLES, worker.log
        # A recovery would free whatever had leaked.
        assert not worker.events("recovering"), worker.log
        await worker.stop()
    return sizes


@click.command()
@click.option("--updates", default=10_000_000)
def main(updates):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    configure_logs(LogSettings(log_level="error"))
    prompt_cleanup = {"log.retention.check.interval.ms": 5000, "log.segment.delete.delay.ms": 1000}
    with (
        tempfile.TemporaryDirectory(prefix="soak-") as folder,
        LocalKafka(folder, **prompt_cleanup) as kafka,
    ):
        sizes = asyncio.run(soak(kafka, Path(folder), updates))
    quarter = SAMPLES // 4
    early, late = (
        statistics.median(sizes[quarter : 2 * quarter]),
        statistics.median(sizes[-quarter:]),
    )
    click.echo(f"Median memory: {early:.1f} MiB in the second quarter, {late:.1f} MiB in the last")
    sys.exit(0 if late <= early * (1 + MAX_GROWTH) else 1)


if __name__ == "__main__":
    main()
