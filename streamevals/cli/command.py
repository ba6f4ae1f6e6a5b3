"""A function as a command. It takes each flag once, and defaults from --config.

Commands share flags: a parameter whose type is a dataclass stands for all its fields.
"""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from enum import EnumType
from inspect import Parameter, signature
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TextIO, Union, get_args, get_origin

import click

from streamevals.errors import InputError, suggest

_CONFIG_HELP = "Take flags from this TOML file, unless they are given here."


@contextmanager
def may_be_unread(stream: TextIO) -> Iterator[None]:
    """Around printing. A reader that has seen enough changes no exit status."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _Parsing(click.Command):
    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        """Which is where Click prints --help and --version."""
        with may_be_unread(sys.stdout):
            return super().make_context(*args, **kwargs)
        raise click.exceptions.Exit


class Group(_Parsing, click.Group):
    """All the commands."""


class Command(_Parsing):
    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        flags = [_flag_of(parameter) for parameter in _flattened(function)]
        flags.append(click.Option(["--config"], metavar="FILE", help=_CONFIG_HELP))
        super().__init__(function.__name__, params=flags, help=function.__doc__)

    def invoke(self, ctx: click.Context) -> None:
        values = {k: (list(v) or None) if type(v) is tuple else v for k, v in ctx.params.items()}
        ctx.invoke(_called, self._function, values)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():  # Click would drop the first of two
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                hint = " with commas" if "," in (option.metavar or "") else ""
                raise InputError(f"{option.opts[0]} is given {times} times. Give it once{hint}.")
        options = {one.name: one for one in self.params if isinstance(one, click.Option)}
        for name, option in options.items():  # as after an empty variable of the shell
            value = values.get(name or "")
            for word in value if isinstance(value, list) else [value]:
                if any(word in other.opts for other in options.values()):
                    raise InputError(f"{option.opts[0]} needs a value, and is followed by {word}.")
        if isinstance(config := values.get("config"), str):
            ctx.default_map = self._defaults_in(Path(config))
        return super().parse_args(ctx, args)

    def _defaults_in(self, path: Path) -> dict[str, Any]:
        import tomllib

        try:
            table = tomllib.loads(path.read_text("utf-8-sig"))
        except ValueError as error:
            raise InputError(f"{path} is not TOML: {error}.") from None
        known = {_key_of(one): one for one in self.params if one.name != "config"}
        defaults = {}
        for key, value in table.items():
            if (parameter := known.get(key.replace("_", "-"))) is None:
                raise InputError(f"{path}: {self.name} has no flag {key!r}. {suggest(key, known)}")
            if parameter.name in defaults:
                raise InputError(f"{path} has {key!r} twice. Give it once.")
            defaults[str(parameter.name)] = _as_typed(parameter, value, f"{path}: {key}")
        return defaults


def _flattened(function: Callable[..., Any]) -> list[Parameter]:
    return [
        flat
        for one in signature(function).parameters.values()
        for flat in (_flattened(one.annotation) if _is_group(one) else [one])
    ]


def _called(function: Callable[..., Any], values: dict[str, Any]) -> Any:
    return function(
        **{
            name: _called(one.annotation, values) if _is_group(one) else values[name]
            for name, one in signature(function).parameters.items()
        }
    )


def _is_group(parameter: Parameter) -> bool:
    return is_dataclass(parameter.annotation)


def _flag_of(parameter: Parameter) -> Any:
    kind, make = get_args(parameter.annotation)
    if get_origin(kind) in (Union, UnionType):  # with None
        kind = get_args(kind)[0]
    if is_list := get_origin(kind) is list:
        kind = str
    elif get_origin(kind) is Literal or isinstance(kind, EnumType):
        kind = click.Choice(get_args(kind) or kind)
    settings = {"type": make.keywords.get("type", kind)}
    if parameter.default is parameter.empty:
        settings["required"] = True
    else:
        settings |= {"default": parameter.default, "show_default": True}
    if make.func is click.Argument:
        return make([parameter.name], nargs=-1 if is_list else 1, **settings)
    return make([f"--{parameter.name.replace('_', '-')}"], multiple=is_list, **settings)


def _key_of(parameter: Any) -> str:
    if parameter.param_type_name == "option":
        return str(parameter.opts[0].removeprefix("--"))
    return "logs" if parameter.metavar.startswith("LOG") else str(parameter.name)


def _as_typed(parameter: Any, value: Any, where: str) -> Any:
    """As it would come from the command line, which has only text."""
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in items):
        raise InputError(f"{where} must be a value, or a list of values.")
    texts = [str(item).lower() if isinstance(item, bool) else str(item) for item in items]
    if parameter.multiple or parameter.nargs == -1:
        return texts
    if len(texts) != 1 and "," not in (parameter.metavar or ""):
        raise InputError(f"{where} takes one value, and has {len(texts)}.")
    return ",".join(texts)
