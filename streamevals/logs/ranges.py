"""Marking the rows for which `update` would refuse a whole batch, so that each gets its line."""

import time
from collections.abc import Callable, Mapping

import numpy as np

from streamevals.columns import MAX_WEIGHT, Array
from streamevals.inputs.numbers import NOT_A_WEIGHT, outside_range
from streamevals.inputs.times import FURTHEST_AHEAD
from streamevals.logs.spec import LogSpec
from streamevals.tables.lists import ParsedLists, rows_holding
from streamevals.tables.parsed import Parsed
from streamevals.tables.probabilities import check_logits, check_probabilities


def check_ranges(roles: Mapping[str, Parsed], spec: LogSpec) -> None:
    for role, parsed in roles.items():
        if spec.has_lists and role in ("label", "prediction", "second"):
            _check_lists(role, parsed, roles.get("label"), spec)
        elif role in ("prediction", "second") and spec.prediction_type == "probability":
            check_probabilities(parsed)
        elif role == "prediction" and spec.prediction_type == "logit":
            check_logits(parsed)
        elif role == "weight":
            parsed.refuse(outside_range(parsed.values, MAX_WEIGHT), NOT_A_WEIGHT)
        elif role == "clicks":
            is_over = (parsed.values > roles["weight"].values) & ~roles["weight"].unusable
            parsed.refuse((parsed.values < 0) | is_over, "is not from 0 to the row's impressions.")
        elif role == "time" and spec.keep:
            ahead = parsed.values > np.datetime64(int(time.time()) + FURTHEST_AHEAD, "s")
            parsed.refuse(ahead, "is over a day ahead of the clock, and would age out every pane.")


def _check_lists(role: str, parsed: Parsed, label: Parsed | None, spec: LogSpec) -> None:
    def refuse(is_bad: Callable[[Array], Array], fault: str) -> None:
        if isinstance(parsed, ParsedLists):
            parsed.refuse(rows_holding(is_bad(parsed.items), parsed.counts), fault)
        else:
            parsed.refuse(np.asarray(is_bad(parsed.values).any(axis=1)), fault)

    if spec.outputs:
        fault = f"is not a list of {spec.outputs} numbers, one for each of the --outputs."
        parsed.refuse(_lengths(parsed) != spec.outputs, fault)
        refuse(np.isinf, "holds a number that is not finite.")
    elif spec.kind == "ranking" and role == "label":
        refuse(lambda values: (values < 0) | np.isinf(values), "holds a relevance below 0.")
    elif spec.kind == "ranking" and label is not None:
        differs = (_lengths(parsed) != _lengths(label)) & ~label.unusable
        parsed.refuse(differs, "does not have a score for each of the query's relevances.")
    elif spec.kind == "multilabel" and (role == "label" or not spec.probs):
        refuse(lambda values: (values != 0) & (values != 1), "holds a value that is not 0 or 1.")
    elif spec.prediction_type == "probability":
        fault = "holds what is not a probability.\nFor other scores, pass --score-type."
        refuse(lambda values: (values < 0) | (values > 1), fault)


def _lengths(parsed: Parsed) -> Array:
    if isinstance(parsed, ParsedLists):
        return parsed.counts
    return np.full(len(parsed.values), parsed.values.shape[1])
