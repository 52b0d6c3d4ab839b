"""The `stream-devig` command."""

from typing import Any

import click

from stream_devig.cli.board import board
from stream_devig.cli.calibrate import calibrate
from stream_devig.cli.demo import demo
from stream_devig.cli.evaluate import evaluate
from stream_devig.cli.ingest import ingest
from stream_devig.cli.relay import relay
from stream_devig.cli.replay import replay
from stream_devig.cli.run import run
from stream_devig.cli.simulate import simulate
from stream_devig.errors import StreamDevigError


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except StreamDevigError as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Group,
    commands=[demo, board, calibrate, evaluate, ingest, relay, replay, run, simulate],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="stream-devig")
def main() -> None:
    """Fair football prices and line alerts from bookmakers' odds.

    Start with `stream-devig demo`. Any option can also be set as a STREAM_DEVIG_* variable or
    in a TOML file, given with --config after the command's name.
    """
