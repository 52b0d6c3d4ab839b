"""`stream-devig demo`."""

import click

from stream_devig.board.settings import PageSettings
from stream_devig.cli.feed_options import feed_options
from stream_devig.cli.options import Command, engine_options, struct_options
from stream_devig.cli.simulate import scenario_options
from stream_devig.feeds import FeedSettings, make_reader, read_batches
from stream_devig.service.settings import LogSettings
from stream_devig.settings import Settings
from stream_devig.simulator.scenario import Scenario


@click.command(cls=Command)
@click.argument("files", metavar="[FILE]...", nargs=-1)
@struct_options("http", PageSettings)
@click.option(
    "--rate",
    type=click.IntRange(min=1),
    default=100,
    show_default=True,
    help="Updates a second, when playing files.",
)
@feed_options
@scenario_options
@engine_options
@struct_options("logs", LogSettings)
def demo(
    files: tuple[str, ...],
    http: PageSettings,
    rate: int,
    feed: FeedSettings,
    scenario: Scenario,
    settings: Settings,
    logs: LogSettings,
) -> None:
    """Show the whole product on a live page, with no broker.

    Plays a simulated match day in real time, or the files at --rate. The board and /metrics are
    on --port.
    """
    batches = read_batches(files, make_reader(feed)) if files else None

    from stream_devig.board.demo import Demo
    from stream_devig.board.server import run_until_stopped, showing
    from stream_devig.service.logs import configure_logs

    configure_logs(logs)
    player = Demo(settings, "replay" if files else "simulated day")

    async def play() -> None:
        async with showing(player.board, player.metrics.registry, http) as url:
            click.echo(f"The board is at {url} and metrics at {url}/metrics. Ctrl-C stops.")
            await (player.play_files(batches, rate) if batches else player.play_day(scenario))

    run_until_stopped(play())
