"""What to read from a log: for each role in a row, where its values are."""

from collections.abc import Sequence
from importlib import import_module
from typing import Literal

from streamevals.logs.deriving import derivation
from streamevals.logs.spec import LogSpec
from streamevals.tables.batch import Field

Side = Literal["rows", "predictions", "labels"]


def fields_of(spec: LogSpec, side: Side) -> list[Field]:
    names: dict[str, Sequence[str | None]] = {}
    predicted = spec.columns_in(spec.score or spec.pred)
    if side != "predictions":
        names["clicks" if spec.impressions else "label"] = spec.columns_in(spec.label)
    if side == "labels":
        names |= {"id": [spec.label_id or spec.id], "label_time": [spec.label_time]}
    else:
        names |= {
            "prediction": spec.probs or predicted,
            "second": [spec.second],
            "weight": [spec.weight or spec.impressions],
            "time": [spec.time],
            "by": spec.by,
            "cluster": [spec.cluster],
            "filter": [spec.filter],
        }
    if side == "predictions":
        names["id"] = [spec.id]
    return [
        field
        for role, listed in names.items()
        for name in listed
        if (field := _field(spec, side, role, name))
    ]


def paths_of(spec: LogSpec, side: Side) -> list[str]:
    return list(dict.fromkeys(path for field in fields_of(spec, side) for path in field.paths))


def _field(spec: LogSpec, side: Side, role: str, name: str | None) -> Field | None:
    if name and (derived := derivation(spec, role, name)):
        return Field(role, name, derived.paths or (name,))
    if spec.preset:  # a module of `presets`
        preset = import_module(f"streamevals.logs.presets.{spec.preset}")
        supplied: Field | None = preset.supply(spec, side, role, name)
        if supplied:
            return supplied
    return Field(role, name) if name else None
