"""`stream-devig simulate`."""

import contextlib
import itertools
import sys
import time
from typing import Final

import click

from stream_devig.cli.options import Command, struct_options
from stream_devig.simulator.scenario import Scenario

scenario_options: Final = struct_options("scenario", Scenario)
_UPDATES: Final = 100_000


@click.command(cls=Command)
@click.option(
    "--updates",
    type=click.IntRange(min=0),
    help=f"How many updates to write.  [default: {_UPDATES}, or endless in real time]",
)
@click.option("--real-time", is_flag=True, help="Start now, and write each update when it is due.")
@scenario_options
def simulate(updates: int | None, real_time: bool, scenario: Scenario) -> None:
    """Write a made-up match day's odds to standard output.

    Prices drift, goals go in, and faults are planted and later mended.

    \b
    stream-devig simulate --updates 50000 | stream-devig replay - --alerts -
    stream-devig simulate --real-time | stream-devig ingest -
    """
    from stream_devig.simulator import feed, output

    if not real_time:
        count = _UPDATES if updates is None else updates
        output.write_at_once(feed.simulate(scenario, count), sys.stdout.buffer)
        return
    # Compile first, or the feed would start behind the clock.
    next(feed.simulate(Scenario(matches=1)))
    live = feed.simulate(scenario, start=time.time_ns() // 1_000_000)
    with contextlib.suppress(KeyboardInterrupt):
        output.write_in_real_time(itertools.islice(live, updates), sys.stdout.buffer)
