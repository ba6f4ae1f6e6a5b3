"""A join in a saved state. Its ledger is in pages, so a save pays only for what has changed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamevals.accumulators.saving import restore
from streamevals.accumulators.traffic import with_gaps
from streamevals.columns import Array, Coded
from streamevals.inputs.categories import as_coded
from streamevals.inputs.numbers import as_weights
from streamevals.inputs.slices import is_slice
from streamevals.inputs.times import as_seconds
from streamevals.joining.feeding import feed
from streamevals.joining.ids import as_objects, hashes_of
from streamevals.joining.in_memory import Join
from streamevals.joining.ledger import JOINED, LABEL, OPEN, PAGE_BITS, PREDICTION, Ledger
from streamevals.joining.outcomes import Outcomes
from streamevals.joining.values import are_numbers, held_labels, label_column, prediction_column
from streamevals.state.sections import Section

_PAGE_IDS = 1 << PAGE_BITS


def state_of(join: Join) -> dict[str, Any]:
    return {
        "of": join.closed.to_state(),
        "predictions": join.predictions.to_state(),
        "learned": join.task.to_state(),
        "spelled": join.spelled,
        **join.outcomes.to_state(),
        "pages": _pages_of(join.ledger),
    }


def restore_into(join: Join, state: Mapping[str, Any]) -> None:
    """The join is a new one, of the saved accumulator and options."""
    join.task = join.closed.blank().config.task.restore(state["learned"])
    join.spelled = bool(state["spelled"])
    join.ledger = _ledger_of(state["pages"], join)
    join.outcomes = Outcomes.from_state(state, join.ledger.census())
    if "predictions" in state:
        predictions = restore(state["predictions"])
        join.predictions.blank().merge(predictions.blank())  # which refuses other groups or options
    else:  # of a release that counted only labelled rows
        predictions, waiting = join.predictions, np.flatnonzero(join.ledger["has"] == PREDICTION)
        if len(waiting):
            feed(predictions, join.columns_to_feed(waiting, but=["label"]), join.spelled)
        if join.outcomes.predictions.expired:
            predictions = with_gaps(predictions)
    join.count_predictions_in(predictions)


def _pages_of(ledger: Ledger) -> list[Section]:
    for start in range(0, ledger.size, _PAGE_IDS):
        if start >> PAGE_BITS not in ledger.saved_pages:
            rows = start + ledger["has"][start : start + _PAGE_IDS].nonzero()[0]
            page = Section.of(_saved(ledger, rows)) if len(rows) else None
            ledger.saved_pages[start >> PAGE_BITS] = page
    return [page for _, page in sorted(ledger.saved_pages.items()) if page]


def _saved(ledger: Ledger, rows: Array) -> dict[str, Any]:
    has, arrivals = ledger.take("has", rows), ledger.take("label_arrival", rows)
    ids, is_predicted = ledger.take("id", rows), (has & PREDICTION) > 0
    details = as_coded(ledger.take("slice", rows), "by").map(lambda values: (None, *(values or ())))
    if "weight" in ledger.columns:
        pairs = zip(ledger.take("weight", rows).tolist(), details.tolist(), strict=True)
        details = as_coded(as_objects([(weight, *rest[1:]) for weight, rest in pairs]), "weight")
    page = {
        "ids": ids.tolist() if ledger.has_text else ids,
        "predictions": _saved_values(ledger.take("prediction", rows), is_predicted),
        "labels": _saved_values(ledger.take("label", rows), (has & LABEL) > 0),
        "times": np.where(is_predicted, ledger.take("time", rows), arrivals),
        "details": list(details.values),
        "detail_codes": details.codes,
        "label_arrivals": arrivals,
        "open": (has & OPEN) // OPEN,
    }
    if "label_time" in ledger.columns:
        page["label_times"] = ledger.take("label_time", rows)
    return page


def _saved_values(values: Array, is_there: Array) -> Any:
    """Floats as an array, with NaN for none; a mapping as its pairs, to keep its keys' types."""
    if values.dtype != object or not is_there.any():
        return np.where(is_there, values, np.nan).astype(np.float64)
    listed = values.tolist()
    if dict in set(map(type, listed)):
        return [{"pairs": list(v.items())} if type(v) is dict else v for v in listed]
    return listed


def _ledger_of(pages: list[Section], join: Join) -> Ledger:
    ledger = Ledger()
    for page in pages:
        columns = _opened(page.open(), are_numbers(join.task))
        ledger, ids = ledger.for_ids(columns["id"])
        columns["id"], columns["hash"] = ids, (hashes := hashes_of(ids))
        if len(set(ids.tolist())) < len(ids) or (ledger.find(ids, hashes) >= 0).any():
            raise ValueError("an id is there twice")
        _check(columns, join)
        if ledger.size + 2 * _PAGE_IDS > ledger.capacity:
            ledger = ledger.with_room(max(ledger.size, 2 * _PAGE_IDS))
        # A page that is mostly full stays a page, with its bytes. The gap counts as forgotten.
        stays_whole = len(ids) > _PAGE_IDS // 2
        start = ledger.size + -ledger.size % _PAGE_IDS * stays_whole
        ledger.append(start, columns)
        if stays_whole:
            ledger.saved_pages[start >> PAGE_BITS] = page
    return ledger


def _check(page: Mapping[str, Array], join: Join) -> None:
    """Raises on impossible rows."""
    is_predicted, is_labelled = ((page["has"] & side) > 0 for side in (PREDICTION, LABEL))
    as_seconds(page["time"], len(is_predicted))
    as_weights(page.get("weight"))
    if "label" in page:
        held_labels(*label_column(join.task, page["label"][is_labelled]))
    if "prediction" in page:
        predictions = page["prediction"][is_predicted]
        join.task.read_predictions(prediction_column(join.task, predictions, False)[1])
        slices = set(page["slice"][is_predicted]) if "slice" in page else [()]
        names = [*join.closed.by, *["cluster"] * join.closed.is_clustered]
        if not all(is_slice(values, names) for values in slices):
            raise ValueError("a waiting prediction is impossible")


def _opened(page: dict[str, Any], is_numeric: Mapping[str, bool]) -> dict[str, Array]:
    ids, times = page["ids"], page["times"].astype(np.float64)
    if isinstance(ids, list) and set(map(type, ids)) == {str}:
        ids = as_objects(ids)
    if not 0 < len(ids) <= _PAGE_IDS or ids.dtype.kind not in "Oi":
        raise ValueError("a page of ids is impossible")
    columns = {"id": ids, "time": times}
    columns["has"] = has = np.zeros(len(ids), np.uint8)
    for name, side in (("prediction", PREDICTION), ("label", LABEL)):
        values, is_there = _opened_values(page[f"{name}s"], is_numeric[name])
        has[is_there] |= side
        if is_there.any():
            columns[name] = values
    has[(has == JOINED) & (page.get("open", 0) > 0)] |= OPEN
    columns["label_arrival"] = page.get("label_arrivals", times).astype(np.float64)
    if "label_times" in page:
        columns["label_time"] = page["label_times"].astype(np.float64)
    details = Coded([row or [None] for row in page["details"]], page["detail_codes"])
    if any(row[0] is not None for row in details.values):
        weights = [1.0 if row[0] is None else row[0] + 0.0 for row in details.values]
        columns["weight"] = np.array(weights).take(details.codes)
    if any(row[1:] for row in details.values):
        columns["slice"] = as_objects([tuple(row[1:]) for row in details.values]).take(
            details.codes
        )
    if not has.all() or any(column.shape != ids.shape for column in columns.values()):
        raise ValueError("a page of ids is impossible")
    return columns


def _opened_values(saved: Any, is_numeric: bool) -> tuple[Array, Array]:
    """The values, and where there is one."""
    if is_numeric:
        numbers = np.array(saved, np.float64)
        return numbers, ~np.isnan(numbers)
    if isinstance(saved, np.ndarray):
        saved = [value if value == value else None for value in saved.tolist()]
    elif dict in set(map(type, saved)):
        saved = [dict(value["pairs"]) if type(value) is dict else value for value in saved]
    values = as_objects(saved)
    return values, np.not_equal(values, np.array(None))
