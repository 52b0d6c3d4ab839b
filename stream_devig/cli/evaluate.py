"""`stream-devig evaluate`."""

import importlib.util
import os
from itertools import chain
from pathlib import Path
from typing import Annotated, Final, Literal

import click
import msgspec
from msgspec import Struct

from stream_devig.cli.feed_options import feed_options
from stream_devig.cli.options import Command, engine_options, struct_options
from stream_devig.errors import InputError
from stream_devig.feeds import FeedSettings, make_reader, read_files
from stream_devig.feeds.files import by_format
from stream_devig.replay import outputs
from stream_devig.replay.summary import Summary
from stream_devig.settings import Settings, about

_OUTPUT: Final = click.Path(dir_okay=False, readable=False, writable=True)
_EXAMPLE: Final = "poisson"


class Scope(Struct, frozen=True, kw_only=True):
    quotes: Annotated[
        Literal["closing", "opening"], about("Score the last odds before kick-off, or the first.")
    ] = "closing"
    only_bookmakers: Annotated[tuple[str, ...], about("Use these bookmakers alone.")] = ()


@click.command(cls=Command)
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
@click.option("--report", type=_OUTPUT, help="Write an HTML report with plots here.")
@click.option("--suggest", type=_OUTPUT, help="Write suggested weights and thresholds here.")
@click.option(
    "--forecasts",
    metavar="FILE",
    help=f"Audit the 1X2 forecasts in this CSV file, or `{_EXAMPLE}` for the built-in example.",
)
@struct_options("scope", Scope)
@feed_options
@engine_options
def evaluate(
    files: tuple[str, ...],
    as_json: bool,
    report: str | None,
    suggest: str | None,
    forecasts: str | None,
    scope: Scope,
    feed: FeedSettings,
    settings: Settings,
) -> None:
    """Score the methods on matches with results.

    Only quotes from before kick-off count. Each FILE is read as `replay` reads it.
    """
    if report and not all(map(importlib.util.find_spec, ("jinja2", "matplotlib"))):
        raise InputError("--report needs an extra: in the checkout, run pip install '.[report]'")
    reader = make_reader(feed)
    inputs = list(chain.from_iterable(by_format(files, reader.name).values()))
    others = [path for path in (feed.mapping, forecasts) if path and os.path.exists(path)]
    outputs.check_paths({"--report": report, "--suggest": suggest}, [*inputs, *others])

    from tqdm import tqdm

    from stream_devig.evaluation import evaluation, sections, suggestions
    from stream_devig.evaluation.forecasts import read_forecasts

    audited = read_forecasts(forecasts) if forecasts and forecasts != _EXAMPLE else None
    summary = Summary(skipped=reader.skipped)
    total = sum(map(os.path.getsize, inputs)) if all(map(os.path.isfile, inputs)) else None
    with tqdm(total=total, unit="B", unit_scale=True, leave=False, disable=None) as bar:
        try:
            found = evaluation.evaluate(
                read_files(files, reader, bar.update),
                settings,
                summary,
                quotes=scope.quotes,
                bookmakers=scope.only_bookmakers,
                forecasts=_EXAMPLE if forecasts == _EXAMPLE else audited,
            )
        finally:
            bar.close()
            for line in summary.describe(0).splitlines()[1:]:  # what was refused or skipped
                click.echo(line, err=True)

    text = msgspec.json.format(msgspec.json.encode(found)) if as_json else sections.as_text(found)
    click.echo(text)
    if report:
        from stream_devig.evaluation.report import as_html

        _write(report, as_html(found))
    if suggest:
        if found.suggestion is None:
            raise InputError(
                f"nothing to suggest: that takes {suggestions.FEWEST_MATCHES} matches, with two "
                "bookmakers or four markets each"
            )
        _write(suggest, suggestions.as_toml(found.suggestion, settings))


def _write(path: str, text: str) -> None:
    try:
        Path(path).write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
