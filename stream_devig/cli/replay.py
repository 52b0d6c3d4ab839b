"""`stream-devig replay`."""

import gc
import os
import signal
import sys
import time
from contextlib import ExitStack, closing
from itertools import chain
from typing import Final

import click

from stream_devig.cli.feed_options import feed_options
from stream_devig.cli.options import Command, engine_options
from stream_devig.errors import InputError
from stream_devig.feeds import FeedSettings, make_reader, read_batches
from stream_devig.feeds.files import by_format
from stream_devig.feeds.sources import STANDARD
from stream_devig.replay import outputs
from stream_devig.settings import Settings

_OUTPUT: Final = click.Path(dir_okay=False, allow_dash=True, readable=False)
_GC_THRESHOLD: Final = 100_000


@click.command(cls=Command)
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--snapshots", type=_OUTPUT, help="Write snapshots here.")
@click.option("--alerts", type=_OUTPUT, help="Write alerts here.")
@click.option("--rejected", type=_OUTPUT, help="Write refused records here, with the reasons.")
@click.option("--every-update", is_flag=True, help="Write a snapshot after each accepted update.")
@feed_options
@engine_options
def replay(
    files: tuple[str, ...],
    snapshots: str | None,
    alerts: str | None,
    rejected: str | None,
    every_update: bool,
    feed: FeedSettings,
    settings: Settings,
) -> None:
    """Price files of odds, at full speed.

    Each FILE is a folder or a file, plain, gzip or bz2. Write FORMAT:FILE to mix formats.
    `-` is standard input or output. With neither --snapshots nor --alerts, snapshots go to
    standard output: as a table on a terminal, else as JSON lines.
    """
    reader = make_reader(feed)
    inputs = list(chain.from_iterable(by_format(files, reader.name).values()))
    is_default = snapshots is None and alerts is None and rejected != STANDARD
    snapshots = STANDARD if is_default else snapshots
    paths = {"--snapshots": snapshots, "--alerts": alerts, "--rejected": rejected}
    outputs.check_paths(paths, [*inputs, feed.mapping] if feed.mapping else inputs)

    from tqdm import tqdm

    from stream_devig.engine.engine import Engine
    from stream_devig.replay.driver import Replay

    engine = Engine(settings)
    engine.warm_up()
    with ExitStack() as stack:
        if is_default and sys.stdout.isatty():
            sinks = [
                outputs.Sink(STANDARD, outputs.snapshots_as_text),
                outputs.Sink(STANDARD, outputs.alerts_as_text),
                outputs.Sink(rejected),
            ]
        else:
            sinks = [outputs.Sink(path) for path in paths.values()]
        to_snapshots, to_alerts, to_rejected = (stack.enter_context(closing(s)) for s in sinks)
        run = Replay(engine, to_snapshots, to_alerts, to_rejected, every_update)
        run.summary.skipped = reader.skipped
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, run.interrupt))
        # Collections would walk every held match again and again, and find nothing.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_GC_THRESHOLD)
        shares_screen = STANDARD in paths.values() and sys.stdout.isatty()
        bar = tqdm(
            total=sum(map(os.path.getsize, inputs)) if all(map(os.path.isfile, inputs)) else None,
            unit="B",
            unit_scale=True,
            leave=False,
            disable=shares_screen or not sys.stderr.isatty(),
        )
        started = time.perf_counter()
        try:
            run.run(read_batches(files, reader, bar.update))
        finally:
            bar.close()
            for sink in sinks:
                sink.flush()
            click.echo(run.summary.describe(time.perf_counter() - started), err=True)
    if failure := run.summary.failure():
        raise InputError(failure)
