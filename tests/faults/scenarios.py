"""`make faults`: every scenario against a real Kafka and Mosquitto, then one line of verdict."""

import asyncio
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import click

from stream_devig.service.logs import configure_logs
from stream_devig.service.settings import LogSettings
from tests.brokers.certificates import make_certificates
from tests.brokers.kafka import LocalKafka
from tests.faults import crashes, outages
from tests.faults.rig import Rig
from tests.faults.verdict import Verdict

PARTITIONS = {
    crashes.killed_at_random: 4,
    crashes.killed_just_after_a_commit: 2,
    crashes.changelog_ends_in_a_transaction: 1,
    outages.compacted: 2,
    outages.changelog_emptied: 2,
    crashes.rebalanced_while_restoring: 4,
    outages.input_expired: 2,
    outages.broker_down: 2,
    outages.broker_frozen: 2,
    outages.alerts_refused: 2,
    outages.broker_restarted_in_a_rebalance: 3,
    crashes.alert_then_silence: 1,
    crashes.silent_around_a_kill: 2,
    crashes.frozen_with_output_in_hand: 1,
    crashes.frozen_before_fencing: 2,
    outages.commit_delayed: 1,
    crashes.scaled_on_a_crc32_feed: 3,
    outages.bridge_killed: 2,
}
SCENARIOS = {scenario.__name__: scenario for scenario in PARTITIONS}
MIN_FAULTS, MIN_PRICED = 50, 2000


async def play(name, kafka, folder, rounds, seed=0, sabotage=""):
    scenario = SCENARIOS[name]
    async with Rig(kafka, folder / name, seed, sabotage, partitions=PARTITIONS[scenario]) as rig:
        await scenario(rig, rounds)
        return await rig.verdict()


@click.command()
@click.argument("names", metavar="[SCENARIO]...", nargs=-1, type=click.Choice(list(SCENARIOS)))
@click.option("--rounds", default=2, help="How many times each scenario repeats its faults.")
@click.option("--seed", default=0)
@click.option(
    "--sabotage",
    type=click.Choice(["fencing", "single-commit"]),
    help="Remove a safeguard from the workers, to see the run fail.",
)
def main(names, rounds, seed, sabotage):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    configure_logs(LogSettings(log_level="error"))
    folder = Path(tempfile.mkdtemp(prefix="faults-"))
    total, unfinished = Verdict(), 0
    with LocalKafka(folder, certificates=make_certificates(folder)) as kafka:
        for name in names or SCENARIOS:
            started = time.monotonic()
            try:
                outcome = asyncio.run(play(name, kafka, folder, rounds, seed, sabotage or ""))
                total += outcome
            except Exception as error:
                outcome, unfinished = f"FAILED with {error!r}", unfinished + 1
            click.echo(f"{name} ({time.monotonic() - started:.0f} s): {outcome}")
    enough = names or (total.priced >= MIN_PRICED and total.faults >= MIN_FAULTS)
    passed = total.clean and enough and not unfinished
    shutil.rmtree(folder if passed else folder / "data")
    if not passed:
        click.echo(f"Failed, with {unfinished} scenarios unfinished. Logs are in {folder}")
    click.echo(total)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
