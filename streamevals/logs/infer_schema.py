"""A first look at a log: the paths it has, and a guess at the flags that would replay it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass

import numpy as np

from streamevals.columns import MAX_CLASSES, Label, class_order
from streamevals.errors import InputError
from streamevals.inputs.class_names import class_name, without_shared_ends
from streamevals.logs import formats
from streamevals.logs.files import Log
from streamevals.tables.arrays import Column, from_texts, unwrapped
from streamevals.tables.categories import parse_classes, text_column
from streamevals.tables.nested import (
    as_lists,
    follow,
    is_list,
    is_spark_vector,
    lengths,
    member_names,
    members,
)
from streamevals.tables.numbers import parse_numbers
from streamevals.tables.printed import as_json
from streamevals.tables.probabilities import (
    check_probabilities,
    classes_in,
    names_classes,
    parse_vectors,
)
from streamevals.tables.times import parse_times

SAMPLE_ROWS = 1000
MAX_DEPTH, MAX_MEMBERS, FEW_CLASSES = 6, 100, 30
_LABEL = r"label|truth|true|target|actual|outcome|\bobs|\b(y|class)$"
_PREDICTION = r"score|prob|pred|\bp$|risk|hat|output|confidence"
_NEGATIVE = r"neg|not?\b|not?_"
_ROUNDING = 0.011  # of a sum of probabilities that are written with two decimals
_TIME = r"time|date|^ts?$|_at$"


@dataclass(frozen=True)
class SampledColumn:
    path: str
    kind: str  # "probability", "probabilities", "number", "class", "time", "text", "list", "empty"
    values: list[str]  # the first few distinct ones
    column: Column


def infer_schema(logs: Sequence[Log], encoding: str | None = None) -> list[SampledColumn]:
    """What the first rows of the first log that has any hold."""
    for log in logs:
        with closing(formats.jobs([log], (), encoding)) as jobs:
            block = next((block for _, job in jobs if (block := job()).size), None)
        if block:
            folders = {
                key: from_texts([each.partitions.get(key) for each in logs])
                for key in log.partitions
            }
            columns = folders | {name: c[:SAMPLE_ROWS] for name, c in block.columns.items() if name}
            return [found for name, c in columns.items() for found in _findings(name, c, MAX_DEPTH)]
    raise InputError(f"{logs[0].name} has no rows.")


def _findings(path: str, column: Column, depth: int) -> Iterator[SampledColumn]:
    column = as_json(unwrapped(column)).drop_null()
    if is_list(column) or is_spark_vector(column):
        yield _finding(path, column, "probabilities" if _are_probabilities(column) else "list")
        lists = as_lists(column)
        items, longest = unwrapped(lists.flatten()), lengths(lists).max(initial=0)
        if depth and longest == 2 and not member_names(items):  # likely a binary model's output
            for step, inner in follow(lists, ["[0]", "[1]"]).items():
                yield from _findings(path + step, inner, depth - 1)
        elif depth:
            yield from _findings(f"{path}[*]", items, depth - 1)
    elif depth and (names := member_names(column)[:MAX_MEMBERS]):
        if _are_probabilities(column):
            yield _finding(path, column, "probabilities")
        for name, inner in members(column, names)[0].items():
            yield from _findings(f"{path}.{name}", inner, depth - 1)
    else:
        yield _finding(path, column)


def _are_probabilities(column: Column) -> bool:
    if not 1 < len(classes := classes_in(column)) <= MAX_CLASSES:
        return False
    return not check_probabilities(parse_vectors(column, classes)).faults


def _finding(path: str, column: Column, kind: str | None = None) -> SampledColumn:
    values = list(dict.fromkeys(str(text).strip() for text in text_column(column).to_pylist()))
    return SampledColumn(path, kind or _kind(path, column), values[:3], column)


def _kind(path: str, column: Column) -> str:
    numbers = parse_numbers(column, decimal_comma=True)
    if numbers.missing.all():
        return "empty"
    if numbers.faults or re.search(_TIME, path, re.IGNORECASE):
        with suppress(InputError):
            if parse_times(column, None, None).faults:
                return _class_or(column, "text")
        return "time"
    values = numbers.values[~numbers.missing]
    if (values == np.rint(values)).all():
        return _class_or(column, "number")
    return "number" if check_probabilities(numbers).faults else "probability"


def _class_or(column: Column, otherwise: str) -> str:
    return "class" if len(_classes(column)) <= FEW_CLASSES else otherwise


def _classes(column: Column) -> list[Label]:
    labels = set(parse_classes(column, ()).values.tolist()) - {None}
    return sorted(labels, key=class_order)


def suggest_flags(findings: Sequence[SampledColumn]) -> list[str]:
    """Flags for `replay`, going by the columns' names. A word in capitals is left to fill in."""
    if any(finding.path.startswith("captureData.") for finding in findings):
        return ["--preset", "sagemaker", "--labels", "GROUND_TRUTH"]
    label = _named(findings, f"^(?!.*pred).*({_LABEL})", "class", "number", "probability")
    others = [f for f in findings if f is not label and not f.path.endswith(("[*]", "[0]"))]
    flags = ["--label", label.path if label else "LABEL"]
    if not label and (key := _named(others, r"(^|[^a-z])id$|_?Id$", "text", "number", "class")):
        flags += ["--labels", "LABEL_FILE", "--id", key.path]
    flags += _prediction_flags(others, label)
    if time := _named(others, "", "time"):
        flags += ["--time", time.path, "--every", "1d"]
    return flags


def _named(findings: Sequence[SampledColumn], pattern: str, *kinds: str) -> SampledColumn | None:
    fitting = (finding for kind in kinds for finding in findings if finding.kind == kind)
    return next((f for f in fitting if re.search(pattern, f.path, re.IGNORECASE)), None)


def _prediction_flags(findings: Sequence[SampledColumn], label: SampledColumn | None) -> list[str]:
    score = _named(findings, _PREDICTION, "probability")
    predicted = _named(findings, _PREDICTION, "class", "number")
    if label and label.kind != "class":
        chosen = score or predicted or _named(findings, "", "probability")
        return ["--pred", chosen.path if chosen else "PREDICTION", "--task", "regression"]
    classes = _classes(label.column) if label else []
    positive: list[str] = [] if set(classes) <= {0, 1, -1} else ["--positive", "CLASS"]
    if vector := _named(findings, "", "probabilities"):
        is_pair = len(classes_in(vector.column)) == 2
        if is_pair and not names_classes(vector.column):
            return ["--score", f"{vector.path}[1]", *positive]
        if is_pair and not is_list(vector.column):
            return ["--score", vector.path, *positive]
        return ["--probs", vector.path]
    if paths := _summing_to_one(findings):
        return _flags_of_columns(paths, classes)
    if score and len(classes) <= 2:
        return ["--score", score.path, *positive]
    if predicted:
        return ["--pred", predicted.path, *["--task", "regression"] * (predicted.kind == "number")]
    if len(classes) > 2:
        return ["--pred", "PREDICTED_CLASS"]
    score = _named(findings, "", "probability")
    return ["--score", score.path, *positive] if score else ["--score", "SCORE"]


def _summing_to_one(findings: Sequence[SampledColumn]) -> list[str]:
    """The paths of columns that stand side by side and hold a probability for each class."""
    scores = [finding for finding in findings if finding.kind == "probability"]
    for start, first in enumerate(scores):
        total, misses = np.zeros(len(first.column)), {}
        for end, finding in enumerate(scores[start:], start + 1):
            if len(finding.column) != len(total) or total.min() > 1:
                break
            total += parse_numbers(finding.column, decimal_comma=True).values
            if end > start + 1 and np.median(abs(total - 1)) < _ROUNDING:
                misses[end] = np.median(abs(total - 1))
        if misses:  # the others come close without a last class that is seldom likely
            return [each.path for each in scores[start : min(misses, key=misses.__getitem__)]]
    return []


def _flags_of_columns(paths: list[str], classes: list[Label]) -> list[str]:
    names = [class_name(name) for name in without_shared_ends(paths)]
    if len(paths) > 2:
        is_known = set(classes) <= set(names)
        listed = ",".join(map(str, names)) if is_known else "CLASSES_IN_THAT_ORDER"
        return ["--probs", ",".join(paths), "--classes", listed]
    if not set(classes) <= {0, 1, -1}:
        named = [i for i, name in enumerate(names) if name in classes]
        path, positive = (paths[named[-1]], names[named[-1]]) if named else (paths[1], "CLASS")
        return ["--score", path, "--positive", str(positive)]
    is_reversed = names[1] in (0, -1) or re.match(_NEGATIVE, str(names[1]), re.IGNORECASE)
    return ["--score", paths[0] if is_reversed else paths[1]]
