"""Lets commands share flags: a parameter whose type is a dataclass stands for all its fields."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, signature
from typing import Any

from streamevals.cli.flags import Config


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    parameters = signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)
    }
    fields = {name: signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def flat(**values: Any) -> None:
        del values["config"]  # which `Command` has read
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields[name]})
        command(**values)

    flags = [
        flag.replace(kind=Parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for flag in (fields[name].values() if name in groups else [parameter])
    ]
    flags.append(Parameter("config", Parameter.KEYWORD_ONLY, default=None, annotation=Config))
    flat.__signature__ = signature(command).replace(parameters=flags)  # type: ignore[attr-defined]
    flat.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return flat
