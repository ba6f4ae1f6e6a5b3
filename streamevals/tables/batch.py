"""Columns are parsed by their role in a row, and then the rows that cannot be used are dropped."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from streamevals.columns import Array, Coded, Label
from streamevals.inputs.slices import without_unused
from streamevals.tables.arrays import Column, from_numpy, unwrapped
from streamevals.tables.categories import parse_classes, parse_slices
from streamevals.tables.codes import Codes, match_class
from streamevals.tables.ids import parse_clusters, parse_ids
from streamevals.tables.lists import parse_items, parse_label_sets, parse_lists
from streamevals.tables.numbers import parse_numbers
from streamevals.tables.parsed import Parsed
from streamevals.tables.probabilities import parse_scores, parse_vectors, side_by_side
from streamevals.tables.times import parse_times


@dataclass(frozen=True)
class Field:
    """A column's role in a row, and where its values are."""

    # One of label, clicks, prediction, second, weight, by, cluster, time, label_time, id, filter.
    role: str
    name: str  # as the user knows it
    # An expression reads several paths. So does a preset, and builds the field from their columns.
    sources: tuple[str, ...] = ()
    build: Callable[..., Column | None] | None = None

    @property
    def paths(self) -> tuple[str, ...]:
        return self.sources or (self.name,)


@dataclass(frozen=True)
class Rules:
    """How values are to be read."""

    prediction_type: str  # a task's `score_type`, "number" in regression, or "list"
    is_vector: bool = False  # whether one column holds the scores of all the `classes`
    classes: Sequence[Label] = ()  # those that are known beforehand
    is_open: bool = False  # whether the rows may bring other classes
    positive: Label | None = None
    time_format: str | None = None
    timezone: str | None = None
    decimal_comma: bool = False  # whether 1,234 is likelier a fraction, and 1.234 a thousand
    ids_as_written: bool = False
    is_multilabel: bool = False  # so a list is of the `classes`, and a label is one

    def holds(self, role: str) -> Literal["class", "number", "vector", "list", "other"]:
        if self.is_multilabel and role == "label":
            return "list"
        if self.prediction_type == "list" and role in ("label", "prediction", "second"):
            return "list"
        if role == "label":
            return "number" if self.prediction_type == "number" else "class"
        if role not in ("prediction", "second"):
            return "number" if role in ("weight", "clicks") else "other"
        if self.prediction_type == "label":
            return "class"
        return "vector" if self.is_vector else "number"


def parse_columns(columns: Mapping[Field, Column], rules: Rules) -> dict[Field, Parsed]:
    """Needs no other batch, so threads may share it. A column a class is followed by its matrix."""
    roles = Counter(field.role for field in columns)
    parsed = {
        field: parse_items(unwrapped(column), rules.decimal_comma)
        if roles[field.role] > 1 and rules.holds(field.role) == "list"
        else _parse(field.role, column, rules)
        for field, column in columns.items()
    }
    for role in ("label", "prediction"):
        if len(own := [field for field in parsed if field.role == role]) > 1:
            matrix = Field(role, ",".join(str(field.name) for field in own))
            parsed[matrix] = side_by_side([parsed[field] for field in own])
    _ignore_padding(parsed)
    return parsed


def _ignore_padding(parsed: Mapping[Field, Parsed]) -> None:
    """`update` reads neither the label nor the prediction of a row of weight 0.

    One side of a join is read in full, since it has to wait for the other.
    """
    by_role = {field.role: column for field, column in parsed.items()}
    if "weight" not in by_role or "label" not in by_role:
        return
    weight = by_role["weight"]
    if (padding := (weight.values == 0) & ~weight.unusable).any():
        for field, column in parsed.items():
            if field.role in ("label", "prediction", "second"):
                column.ignore(padding)


def _parse(role: str, column: Column, rules: Rules) -> Parsed:
    if role == "by":
        return parse_slices(column)
    if rules.holds(role) == "class":
        return parse_classes(column, rules.classes)
    column = unwrapped(column)
    if role == "id":
        return parse_ids(column, rules.ids_as_written)
    if role == "cluster":
        return parse_clusters(column)
    if role in ("time", "label_time"):
        return parse_times(column, rules.time_format, rules.timezone)
    if rules.holds(role) == "list":
        return (
            parse_label_sets(column, rules.classes) if rules.is_multilabel else parse_lists(column)
        )
    if role in ("weight", "clicks"):
        return parse_numbers(column, rules.decimal_comma)
    if rules.holds(role) == "vector":
        return parse_vectors(column, rules.classes, rules.prediction_type)
    if rules.positive is not None and rules.prediction_type == "probability":
        return parse_scores(column, rules.positive, rules.decimal_comma)
    is_logit = rules.prediction_type == "logit"
    return parse_numbers(column, rules.decimal_comma, finite=not is_logit)


def match_classes(parsed: Mapping[Field, Parsed], rules: Rules, codes: Codes) -> None:
    """Give each class its one name. Batches come in order, since `codes` learns from them."""
    columns = {f.role: column for f, column in parsed.items() if rules.holds(f.role) == "class"}
    if rules.is_open:
        labels = {role: column.values.values for role, column in columns.items()}
        class_of = codes.learn(labels, rules.classes)
    else:
        class_of = match_class(rules.classes)
    for column in columns.values():
        column.values = column.values.map(class_of)


def faults_in(parsed: Mapping[Field, Parsed]) -> Iterator[tuple[Field, int, str]]:
    """The first fault of each row that has an invalid value."""
    faults = [(field, *fault) for field, column in parsed.items() for fault in column.faults]
    if faults:
        for row in np.flatnonzero(np.any([rows for _, rows, _ in faults], axis=0)):
            yield next((field, int(row), fault) for field, rows, fault in faults if rows[row])


@dataclass(frozen=True)
class Usable:
    size: int
    columns: dict[str, Any]  # by role; those of "by" are in a dict by name
    kept: Array | None  # which rows these are; None if they are all
    dropped: Counter[tuple[str, str]]  # the others, by "invalid" or "missing", and by role


def usable_rows(parsed: Mapping[Field, Parsed]) -> Usable:
    reasons = [("invalid", f, rows) for f, column in parsed.items() for rows, _ in column.faults]
    # A prediction that failed matters more than a label that is yet to come.
    for field in sorted(parsed, key=lambda field: field.role != "prediction"):
        reasons.append(("missing", field, parsed[field].missing))
    size, kept = len(reasons[-1][2]), None
    dropped: Counter[tuple[str, str]] = Counter()
    for state, field, rows in reasons:
        if rows.any():
            kept = np.ones(size, bool) if kept is None else kept
            dropped[state, field.role] += int(np.count_nonzero(rows & kept))
            kept &= ~rows

    values = {field: _only(column.values, kept) for field, column in parsed.items()}
    columns = {field.role: column for field, column in values.items()}
    if "by" in columns:
        columns["by"] = {field.name: values[field] for field in values if field.role == "by"}
    return Usable(size - dropped.total(), columns, kept, dropped)


def _only(values: Any, kept: Array | None) -> Any:
    if kept is None:
        return values
    if isinstance(values, Coded):  # without the values that only the dropped rows had
        return without_unused(values[kept])
    return values[kept] if isinstance(values, np.ndarray) else values.filter(from_numpy(kept))
