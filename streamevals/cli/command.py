"""What every command does with its flags: it takes each once, and defaults from --config."""

import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from streamevals.errors import InputError, suggest


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():  # Typer would drop the first of two
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                hint = " with commas" if "," in (option.metavar or "") else ""
                raise InputError(f"{option.opts[0]} is given {times} times. Give it once{hint}.")
        if isinstance(config := values.get("config"), str):
            ctx.default_map = self._defaults_in(Path(config))
        return super().parse_args(ctx, args)

    def _defaults_in(self, path: Path) -> dict[str, Any]:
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


def _key_of(parameter: Any) -> str:
    if parameter.param_type_name == "option":
        return str(parameter.opts[0].removeprefix("--"))
    return "logs" if parameter.metavar.startswith("LOG") else str(parameter.name)


def _as_typed(parameter: Any, value: Any, place: str) -> Any:
    """As it would come from the command line, which has only text."""
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in items):
        raise InputError(f"{place} must be a value, or a list of values.")
    texts = [str(item).lower() if isinstance(item, bool) else str(item) for item in items]
    if parameter.multiple or parameter.nargs == -1:
        return texts
    if len(texts) != 1 and "," not in (parameter.metavar or ""):
        raise InputError(f"{place} takes one value, and has {len(texts)}.")
    return ",".join(texts)
