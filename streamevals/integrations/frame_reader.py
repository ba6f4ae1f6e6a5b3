"""A frame's rows as the arguments of `update`, parsed as a log's rows are."""

from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streamevals.accumulators.accumulator import Accumulator
from streamevals.inputs.bad_row import BadRow
from streamevals.inputs.class_names import binary_classes, order_by_name
from streamevals.integrations.frame_columns import column_of, named
from streamevals.tables.arrays import Column, nulls, unwrapped
from streamevals.tables.batch import (
    Field,
    Rules,
    Usable,
    faults_in,
    match_classes,
    parse_columns,
    usable_rows,
)
from streamevals.tables.categories import shown_cell
from streamevals.tables.codes import Codes
from streamevals.tables.dates import AmbiguousDateError
from streamevals.tables.nested import as_lists, follow, is_list, is_object
from streamevals.tables.parsed import Parsed
from streamevals.tables.printed import as_json
from streamevals.tables.probabilities import classes_in, names_classes


class FrameReader:
    """`names` has the columns for each role in a row. What is out of range is left to `update`."""

    def __init__(
        self, accumulator: Accumulator[Any], names: dict[str, list[Any]], skip_missing: bool
    ) -> None:
        task, options = accumulator.config.task, accumulator.config.options
        task = getattr(task, "model", task)  # which reads the predictions, where there is no label
        self._skip_missing, self._classes = skip_missing, options.get("classes")
        positive, scores = options.get("positive"), names["prediction"]
        if task.has_vectors:
            self._rules = Rules("list")
            roles = ("label", "prediction") if self._classes else ()
            names = names | {role: self._in_order(names[role]) for role in roles}
        elif task.name == "regression":
            self._rules = Rules("number")
        else:
            known: Any = task.fast_labels
            self._rules = Rules(
                getattr(task, "score_type", "probability"),
                classes=list(known),
                is_open=positive is not None or (task.predicts_classes and not self._classes),
            )
        self._rules = replace(self._rules, timezone=accumulator.timeline.timezone)
        self._pair = None if positive is None else binary_classes(scores, positive)
        if not (self._pair or task.has_vectors):
            names = names | {"prediction": self._in_order(scores)}
        self._fields = [Field(role, name) for role in names for name in names[role]]

    def _in_order(self, columns: list[Any]) -> list[Any]:
        """That of the classes, if the columns are named for them."""
        order = order_by_name(columns, self._classes) if len(columns) > 1 else None
        return [columns[index] for index in order] if order else columns

    def read(self, table: Any, codes: Codes) -> Usable:
        columns = {field: self._column(table, field) for field in self._fields}
        rules, classes = self._rules, self._pair
        scores = next(columns[field] for field in columns if field.role == "prediction")
        if rules.prediction_type not in ("label", "number", "list") and _holds_vectors(scores):
            found = self._classes or classes_in(scores)
            rules = replace(rules, is_vector=True, classes=found, is_open=False)
            classes = found if not self._classes and names_classes(scores) else None
        try:
            parsed = parse_columns(columns, rules)
        except AmbiguousDateError as error:
            field = next(field for field in columns if field.role == "time")
            raise _invalid(field, columns[field], error.row, str(error)) from None
        match_classes(parsed, rules, codes)
        usable = usable_rows(parsed)
        if usable.dropped:
            self._refuse_dropped(columns, parsed)
        if classes:  # which only the frame knows, so each row must name them
            rows = usable.columns["prediction"].tolist()
            usable.columns["prediction"] = [dict(zip(classes, row, strict=True)) for row in rows]
        return usable

    def _column(self, table: Any, field: Field) -> Column:
        column = column_of(table, field.name)
        holds = self._rules.holds(field.role)
        if holds in ("number", "list"):
            column = as_json(unwrapped(column))
        if (
            field.role == "by"
            or holds == "list"
            or not pa.types.is_nested(unwrapped(column[:1]).type)
        ):
            return column
        # Lists of one value, as a model's output of shape (n, 1) gives, are that value.
        column = unwrapped(column)
        if is_list(column) and pc.max(as_lists(column).value_lengths()).as_py() == 1:
            return follow(column, ["[0]"])["[0]"]
        return column

    def _refuse_dropped(self, columns: dict[Field, Column], parsed: dict[Field, Parsed]) -> None:
        for field, row, fault in faults_in(parsed):
            if not (self._skip_missing and any(each.missing[row] for each in parsed.values())):
                raise _invalid(field, columns[field], row, fault)
        for field, column in columns.items():
            if not self._skip_missing and parsed[field].missing.any():
                row = int(parsed[field].missing.argmax())
                problem = "a value is missing."
                if not nulls(column)[row] and self._rules.holds(field.role) == "class":
                    problem = (
                        f"{shown_cell(column, row)} is missing, unless it is named as a class."
                    )
                remedy = "To leave such rows out, pass skip_missing=True."
                raise BadRow(named(field.name), row, f"{problem} {remedy}")


def _holds_vectors(column: Column) -> bool:
    return is_list(column) or is_object(column)


def _invalid(field: Field, column: Column, row: int, fault: str) -> BadRow:
    problem = f"{shown_cell(column, row)} {fault.splitlines()[0]}"
    remedy = " Pass a column of datetimes." if field.role == "time" else ""
    return BadRow(named(field.name), row, problem + remedy)
