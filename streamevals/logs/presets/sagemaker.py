"""SageMaker data capture, and the ground truth files that go with it."""

import base64
import csv
import json
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow.compute as pc

from streamevals.logs.fields import Side
from streamevals.logs.spec import LogSpec
from streamevals.tables.arrays import Column, from_texts
from streamevals.tables.batch import Field
from streamevals.tables.nested import follow

_OUTPUT = ("captureData.endpointOutput.data", "captureData.endpointOutput.encoding")
_INPUT = ("captureData.endpointInput.data", "captureData.endpointInput.encoding")
_TRUTH = ("groundTruthData.data", "groundTruthData.encoding")
_EVENT_ID, _INFERENCE_ID = "eventMetadata.eventId", "eventMetadata.inferenceId"


def supply(spec: LogSpec, side: Side, role: str, name: str | None) -> Field | None:
    """The field for a role, given the name that a flag has for it; None leaves it to the flag."""
    if role == "prediction" or (role == "second" and name):
        return Field(role, name or _OUTPUT[0], _OUTPUT + _INPUT, partial(_payloads, name))
    if role == "label" and name:
        return Field(role, name, (*_TRUTH, name), partial(_labels, name))
    if role == "label" and side == "labels":  # a capture itself holds none
        return Field(role, _TRUTH[0], _TRUTH, partial(_payloads, None))
    if role == "id" and not name:
        return Field(role, _EVENT_ID, (_INFERENCE_ID, _EVENT_ID), _first_given)
    if role == "time" and spec.every and not name:
        return Field(role, "eventMetadata.inferenceTime")
    return None


def _first_given(*columns: Column | None) -> Column | None:
    given = [column for column in columns if column is not None]
    return pc.coalesce(*given) if given else None


def _labels(name: str, data: Column, encoding: Column, own: Column | None) -> Column | None:
    """--label names a column of the user's own file, or else a field in the ground truth."""
    return own if own is not None else _payloads(name, data, encoding)


def _payloads(path: str | None, *columns: Column | None) -> Column | None:
    """The value at `path` in each payload, from its data and encoding and perhaps the input's."""
    if columns[0] is None:
        return None
    size = len(columns[0])
    records = zip(*([None] * size if c is None else c.to_pylist() for c in columns), strict=True)
    documents = from_texts([_document(path, *record) for record in records])
    if path and path.startswith("[") and not path.startswith("[*]"):
        path = f"[*]{path}"  # a cell of each row
    return follow(documents, [path or ""]).get(path or "")


def _document(path: str | None, data: str | None, encoding: str | None, *sent: Any) -> str | None:
    """A payload as one JSON document, in which several rows are a list."""
    rows = _rows(data, encoding)
    if not rows:
        return None
    if path in (None, "[*]"):
        rows = list(map(_named_scores, rows))
    if len(rows) == 1 and isinstance(rows[0], tuple):
        # One line of cells is as many rows as were sent; 0.1,0.9 may be one row's two classes.
        cells, count = rows[0], len(_rows(*sent)) if sent else 0
        if 0 < count < len(cells) and len(cells) % count == 0:
            width = len(cells) // count
            rows = [cells[start : start + width] for start in range(0, len(cells), width)]
        else:
            rows = list(cells)
    elif len(rows) == 1 and isinstance(rows[0], dict):
        rows = rows[0].get("predictions", rows) if path in (None, "[*]") else rows[0]
    return json.dumps(rows)


def _named_scores(row: Any) -> Any:
    """Autopilot's CSV has a cell that lists the classes, and one that lists their scores."""
    lists = [cell for cell in row if cell.startswith("[")] if isinstance(row, tuple) else []
    if len(lists) != 2:
        return row
    labels, probabilities = sorted(lists, key=lambda cell: cell[1:2] not in "'\"")
    return {"labels": labels, "probabilities": probabilities}


def _rows(data: str | None, encoding: str | None) -> Any:
    """The rows of a payload. A line of CSV with several cells is a tuple."""
    if data and encoding == "BASE64":
        with suppress(ValueError):
            data = base64.b64decode(data, validate=True).decode()
    text = (data or "").strip()
    if text.startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            whole = json.loads(text)
            whole = whole.get("instances", whole) if isinstance(whole, dict) else whole
            return whole if isinstance(whole, list) else [whole]
        with suppress(ValueError, RecursionError):
            return [json.loads(line) for line in text.splitlines() if line.strip()]
    lines = csv.reader(filter(None, text.splitlines()))
    return [cells[0] if len(cells) == 1 else tuple(cells) for cells in lines]
