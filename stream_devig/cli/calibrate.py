"""`stream-devig calibrate`."""

import click

from stream_devig.cli.feed_options import feed_options
from stream_devig.cli.options import Command, engine_options
from stream_devig.feeds import FeedSettings, Record, make_reader, read_files
from stream_devig.replay.summary import Summary
from stream_devig.settings import Settings


@click.command(cls=Command)
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@feed_options
@engine_options
def calibrate(files: tuple[str, ...], feed: FeedSettings, settings: Settings) -> None:
    """Fit the goal curve, and the effects of a lead and a red card, to your own matches.

    Prints a `[flow]` table for a --config file.
    """
    from stream_devig.calibration.evidence import collect
    from stream_devig.calibration.fitting import calibrate

    summary, records = Summary(), []
    for item in read_files(files, make_reader(feed)):
        if isinstance(item, Record):
            records.append(item)
        else:
            summary.count(item)
    summary.accepted = len(records)
    if failure := summary.failure():
        raise click.ClickException(failure)
    for (code, _), example in summary.examples.items():
        click.echo(f"refused: {code}, first at {example}", err=True)
    found = calibrate(collect(records), settings)
    click.echo(
        f"# From the minutes of {found.goals:,} goals, {found.matches:,} results with closing "
        f"odds, and the odds around {found.incidents:,} goals and red cards.\n[flow]"
    )
    for name, value in found.flow.items():
        click.echo(f"{name} = {value}")
