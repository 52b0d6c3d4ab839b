"""Settings from flags, then `STREAM_DEVIG_*` variables, then a TOML file.

Every option has one name in all three: `--live-ttl`, `STREAM_DEVIG_LIVE_TTL` and `live_ttl`.
"""

import difflib
import functools
import os
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Final

import click
import msgspec
from click.core import ParameterSource
from msgspec import Struct, inspect

from stream_devig.errors import InputError
from stream_devig.settings import Settings, make_settings

PREFIX: Final = "STREAM_DEVIG_"


class Command(click.Command):
    """A command whose options can also come from the environment or from `--config`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.append(
            click.Option(
                ["--config"],
                type=click.Path(exists=True, dir_okay=False, path_type=Path),
                is_eager=True,
                expose_value=False,
                callback=_load_config,
                help="A TOML file of settings, named as these options are, with underscores.",
            )
        )
        for option in self.params:
            if isinstance(option, click.Option) and option.envvar is None:
                option.envvar = PREFIX + setting_name(option).upper()

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flags = {word.partition("=")[0] for word in args}
        try:
            return super().parse_args(ctx, args)
        except click.BadParameter as error:
            option = error.param
            if isinstance(option, click.Option) and flags.isdisjoint(option.opts):
                error.param_hint = _where_set(ctx, option)
            raise


def setting_name(option: click.Parameter) -> str:
    return max(option.opts, key=len).lstrip("-").replace("-", "_")


def _where_set(ctx: click.Context, option: click.Parameter) -> str | None:
    """Names the variable or key of a setting that was not given as a flag."""
    if os.environ.get(str(option.envvar)):
        return str(option.envvar)
    in_file = option.name in (ctx.default_map or {})
    return f"{setting_name(option)} in the --config file" if in_file else None


def _against_its_option(error: Exception) -> Exception:
    """msgspec names a field by its JSON path, which is not what the user typed."""
    ctx = click.get_current_context()
    found = re.search(r"(Expected .*) - at `\$\.(\w+)", str(error))
    if found is None:
        return InputError(str(error))
    option = next(option for option in ctx.command.params if option.name == found[2])
    as_flag = ctx.get_parameter_source(found[2]) == ParameterSource.COMMANDLINE
    hint = None if as_flag else _where_set(ctx, option)
    return click.BadParameter(found[1].replace("`", ""), ctx, option, hint)


def struct_options[Function: Callable[..., Any]](
    argument: str, struct: type[Struct], build: Callable[..., Struct] | None = None
) -> Callable[[Function], Function]:
    """Make each field of `struct` an option, and pass the checked struct as `argument`."""
    info = inspect.type_info(struct)
    assert isinstance(info, inspect.StructType)

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def command(**values: Any) -> Any:
            source = click.get_current_context().get_parameter_source
            fields = {field.name: values.pop(field.name) for field in info.fields}
            given = {k: v for k, v in fields.items() if source(k) != ParameterSource.DEFAULT}
            try:
                built = build(**given) if build else msgspec.convert(given, struct)
            except (msgspec.ValidationError, InputError) as error:
                raise _against_its_option(error) from None
            return function(**values, **{argument: built})

        for field in reversed(info.fields):
            _option(field)(command)
        return command  # type: ignore[return-value]

    return decorate


engine_options: Final = struct_options("settings", Settings, make_settings)


class _List(click.ParamType[list[str]]):
    name = "a,b"

    def convert(self, value: Any, param: Any, ctx: Any) -> list[str]:
        items = value.split(",") if isinstance(value, str) else value
        if not isinstance(items, list | tuple):
            self.fail("expected a list")
        return [str(item).strip() for item in items if item]


class _Numbers(click.ParamType[dict[str, float]]):
    name = "name=number,..."

    def convert(self, value: Any, param: Any, ctx: Any) -> dict[str, float]:
        try:
            if isinstance(value, str):
                value = dict(pair.rsplit("=", 1) for pair in value.split(",") if pair)
            return {name.strip(): float(number) for name, number in value.items()}
        except ValueError, TypeError, AttributeError:
            self.fail("expected pairs such as pinnacle=4,acme=0.5")


_TYPES: Final[dict[type, Any]] = {
    inspect.IntType: int,
    inspect.FloatType: float,
    inspect.StrType: str,
    inspect.BoolType: bool,
    inspect.VarTupleType: _List(),
    inspect.DictType: _Numbers(),
}


def _option(field: inspect.Field) -> Callable[[Any], Any]:
    kind, text = field.type, None
    if isinstance(kind, inspect.Metadata):
        text = (kind.extra_json_schema or {}).get("description")
        kind = kind.type
    if isinstance(kind, inspect.UnionType):
        kind = next(option for option in kind.types if not isinstance(option, inspect.NoneType))
    flag = "--" + field.name.replace("_", "-")
    if isinstance(kind, inspect.BoolType):
        flag += "/--no-" + flag[2:]
    default = None if field.default is msgspec.NODEFAULT else field.default
    literal = isinstance(kind, inspect.LiteralType)
    return click.option(
        flag,
        type=click.Choice(kind.values) if literal else _TYPES[type(kind)],  # type: ignore[attr-defined]
        default=default,
        show_default=not isinstance(default, tuple),
        help=text,
    )


def _load_config(ctx: click.Context, _: click.Parameter, path: Path | None) -> None:
    group = ctx.find_root().command
    commands = group.commands.values() if isinstance(group, click.Group) else [group]
    # One file serves every command, so a name is unknown only if no command has it.
    known = {setting_name(option) for command in commands for option in command.params}
    _warn_of_misspelt_variables(known)
    if path is None:
        return
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise click.BadParameter(f"{path} is not TOML in UTF-8: {error}") from None
    values = {name.replace("-", "_"): value for name, value in values.items()}
    for name in sorted(values.keys() - known):
        guess = _closest(name, known)
        advice = f"did you mean {guess!r}?" if guess else "--help lists the settings."
        if f"{name}_file" in known:
            advice = f"keep a secret in {PREFIX}{name.upper()}, or give its file as {name}_file."
        elif isinstance(values[name], dict) and not guess:
            advice = f"settings go at the top level, so remove the [{name}] line."
        raise click.BadParameter(f"{path} has an unknown setting {name!r}: {advice}")
    ctx.default_map = {}
    for option in ctx.command.params:
        if option.name and (value := values.get(setting_name(option))) is not None:
            # As text, a value of the wrong type gets the same message as on the command line.
            plain = not (option.multiple or isinstance(option.type, _List | _Numbers))
            ctx.default_map[option.name] = str(value) if plain else value


def _warn_of_misspelt_variables(known: set[str]) -> None:
    # A secret has a variable but no option, beside the option that names its file.
    known = known | {name.removesuffix("_file") for name in known}
    for variable in os.environ:
        name = variable.removeprefix(PREFIX).lower()
        if variable.startswith(PREFIX) and name not in known and (guess := _closest(name, known)):
            click.echo(f"Ignoring {variable}: did you mean {PREFIX}{guess.upper()}?", err=True)


def _closest(name: str, known: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(name, known, n=1, cutoff=0.85)), None)
