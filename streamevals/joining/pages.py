"""A ledger in a saved state: in pages, so that a save pays only for the rows that have changed."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from streamevals.columns import Array, Coded
from streamevals.inputs.categories import as_coded
from streamevals.joining.ids import hashes_of
from streamevals.joining.ledger import JOINED, LABEL, OPEN, PAGE_BITS, PREDICTION, Ledger
from streamevals.joining.values import as_objects
from streamevals.state.sections import Section

_PAGE_IDS = 1 << PAGE_BITS


def pages_of(ledger: Ledger) -> list[Section]:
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


def ledger_of(
    pages: list[Section], are_numbers: Mapping[str, bool], check: Callable[[dict[str, Array]], None]
) -> Ledger:
    """`are_numbers` tells it of "prediction" and "label". `check` raises on impossible rows."""
    ledger = Ledger()
    for page in pages:
        columns = _opened(page.open(), are_numbers)
        ledger, ids = ledger.for_ids(columns["id"])
        columns["id"], columns["hash"] = ids, (hashes := hashes_of(ids))
        if len(set(ids.tolist())) < len(ids) or (ledger.find(ids, hashes) >= 0).any():
            raise ValueError("an id is there twice")
        check(columns)
        if ledger.size + 2 * _PAGE_IDS > ledger.capacity:
            ledger = ledger.with_room(max(ledger.size, 2 * _PAGE_IDS))
        # A page that is mostly full keeps its place and its bytes. The gap counts as forgotten.
        keeps_place = len(ids) > _PAGE_IDS // 2
        start = ledger.size + -ledger.size % _PAGE_IDS * keeps_place
        ledger.append(start, columns)
        if keeps_place:
            ledger.saved_pages[start >> PAGE_BITS] = page
    return ledger


def _opened(page: dict[str, Any], are_numbers: Mapping[str, bool]) -> dict[str, Array]:
    ids, times = page["ids"], page["times"].astype(np.float64)
    if isinstance(ids, list) and set(map(type, ids)) == {str}:
        ids = as_objects(ids)
    if not 0 < len(ids) <= _PAGE_IDS or ids.dtype.kind not in "Oi":
        raise ValueError("a page of ids is impossible")
    columns = {"id": ids, "time": times}
    columns["has"] = has = np.zeros(len(ids), np.uint8)
    for name, side in (("prediction", PREDICTION), ("label", LABEL)):
        values, is_there = _opened_values(page[f"{name}s"], are_numbers[name])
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


def _opened_values(saved: Any, are_numbers: bool) -> tuple[Array, Array]:
    """The values, and where there is one."""
    if are_numbers:
        numbers = np.array(saved, np.float64)
        return numbers, ~np.isnan(numbers)
    if isinstance(saved, np.ndarray):
        saved = [value if value == value else None for value in saved.tolist()]
    elif dict in set(map(type, saved)):
        saved = [dict(value["pairs"]) if type(value) is dict else value for value in saved]
    values = as_objects(saved)
    return values, np.not_equal(values, np.array(None))
