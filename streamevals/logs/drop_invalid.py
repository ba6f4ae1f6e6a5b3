"""Keeping a batch's usable rows, and accounting for the others."""

from collections import Counter
from collections.abc import Iterator
from itertools import starmap

import numpy as np

from streamevals.columns import Array, Coded, Label
from streamevals.errors import InputError
from streamevals.inputs.categories import in_use
from streamevals.inputs.durations import Duration
from streamevals.inputs.slices import without_unused, zipped
from streamevals.logs.account import Account, Reason
from streamevals.logs.parsing import ParsedBlock, rules_of
from streamevals.logs.rows import Rows, Watcher
from streamevals.logs.spec import LogSpec
from streamevals.results.overview import LostRows
from streamevals.tables.batch import Field, faults_in, match_classes, usable_rows
from streamevals.tables.categories import rows_where
from streamevals.tables.parsed import Parsed
from streamevals.tables.spelling import listing

_NOUNS = {"second": "prediction", "label_time": "label time", "by": "slice", "clicks": "label"}
_CLASSES_NOTED = 8
_TRUTH = ("label", "clicks")  # a row that lacks only this is no loss


def drop_invalid(
    batch: ParsedBlock, spec: LogSpec, account: Account, watcher: Watcher
) -> tuple[Rows, Rows, Counter[Reason]]:
    """The usable rows; of the others, those that lack only a label; and why each is unusable."""
    rules, roles = rules_of(spec), {field.role: parsed for field, parsed in batch.parsed.items()}
    label = roles.get("label") if "prediction" in roles else None
    lacked_label = None
    if label and spec.default_label is not None:
        lacked_label = label.missing
        _fill_in(label, spec.default_label)
    match_classes(batch.parsed, rules, account.codes)
    for field, parsed in batch.parsed.items():
        if rules.holds(field.role) == "class":
            _check_classes(field.role, parsed, spec)
            if spec.kind == "binary":
                _keep_two_classes(parsed, spec, account)
    if not spec.skip_invalid:
        for complaint in _complaints(batch):
            raise InputError(f"{complaint}\nTo skip and count such rows, pass --skip-invalid.")
    elif watcher.on_invalid:
        for complaint in _complaints(batch):
            watcher.on_invalid(complaint)

    usable = usable_rows(batch.parsed)
    skipped = Counter({Reason.UNREADABLE_ROW: len(batch.block.damaged)})
    skipped[Reason.FILTERED_OUT] = batch.block.filtered
    for (state, role), count in usable.dropped.items():
        skipped[Reason(f"{state} {_NOUNS.get(role, role)}")] += count
    if "prediction" in roles and usable.dropped.keys() - {("missing", role) for role in _TRUTH}:
        account.note_lost(_lost_rows(batch.parsed, spec))
    if lacked_label is not None:
        account.defaulted += int(
            lacked_label[slice(None) if usable.kept is None else usable.kept].sum()
        )
    unlabelled = Rows(0)
    if label and usable.kept is not None and any(role == "label" for _, role in usable.dropped):
        others = {field: parsed for field, parsed in batch.parsed.items() if field.role != "label"}
        others[Field("label", "")] = Parsed(usable.kept, missing=usable.kept)  # leaves those out
        rest = usable_rows(others)
        unlabelled = Rows(rest.size, **(rest.columns | {"label": None}))
    return Rows(usable.size, **usable.columns), unlabelled, +skipped


def is_lost(parsed: dict[Field, Parsed]) -> Array:
    """Which rows cannot be used, and not only for want of a label."""
    unusable = [rows for column in parsed.values() for rows, _ in column.faults]
    unusable += [column.missing for field, column in parsed.items() if field.role not in _TRUTH]
    return np.asarray(np.any(unusable, axis=0))


def _lost_rows(parsed: dict[Field, Parsed], spec: LogSpec) -> list[LostRows]:
    """By pane and slice, as far as those can be read, since a bad day hides in a long total."""
    rows = np.flatnonzero(is_lost(parsed))
    starts, slices, weights = Coded([None], np.zeros(len(rows), np.intp)), {}, None
    for field, column in parsed.items():
        if field.role == "by":
            texts = column.values[rows].map(lambda value: None if value is None else str(value))
            slices[field.name] = without_unused(texts)
        elif field.role == "time" and spec.every:
            starts = _pane_starts(column.values[rows], ~column.unusable[rows], spec)
        elif field.role == "weight" and spec.has_counts:
            weights = np.where(column.unusable[rows], 1, column.values[rows])
    groups = zipped([starts, *slices.values()], len(rows))
    counts = np.bincount(groups.codes, weights).clip(max=2**62).tolist()
    return [
        LostRows(start, dict(zip(slices, values, strict=True)), round(count))
        for (start, *values), count in zip(groups.values, counts, strict=True)
    ]


def _pane_starts(times: Array, is_known: Array, spec: LogSpec) -> Coded:
    every = Duration.parse(spec.every, "--every").in_zone(spec.timezone)
    seconds = np.where(is_known, times.astype("M8[s]").view(np.int64), 0)
    starts, codes = np.unique(every.starts(every.panes(seconds)), return_inverse=True)
    return without_unused(Coded([*starts.tolist(), None], np.where(is_known, codes, len(starts))))


def _fill_in(label: Parsed, default: Label) -> None:
    if isinstance(coded := label.values, Coded):
        codes = np.where(label.missing, np.intp(len(coded.values)), coded.codes)
        label.values = without_unused(Coded([*coded.values, default], codes, coded.spelled))
    else:
        label.values = np.where(label.missing, default, label.values)
    label.missing = np.zeros_like(label.missing)


def _check_classes(role: str, parsed: Parsed, spec: LogSpec) -> None:
    named = {*spec.classes, spec.positive, spec.negative}
    if spec.classes:
        parsed.refuse(
            rows_where(parsed.values, lambda name: name not in named),
            f"is not among the classes {listing(spec.classes)}.\nName them all with --classes.",
        )
    elif role != "label" or spec.kind == "multiclass":
        parsed.refuse(
            rows_where(parsed.values, lambda name: name not in named and isinstance(name, float)),
            "is a fraction, not a class.\nFor a score use --score; for numbers, --task regression.",
        )


def _keep_two_classes(parsed: Parsed, spec: LogSpec, account: Account) -> None:
    """Refuse all but the positive class and one other: the commonest, when first there is one."""
    coded, positive = parsed.values, 1 if spec.positive is None else spec.positive
    used = (coded.values[code] for code in in_use(coded))
    names = [name for name in dict.fromkeys(used) if name is not None]
    if spec.negative is not None:
        account.negative = spec.negative
    elif account.negative is None:
        counts: Counter[Label] = Counter()
        for name, count in zip(coded.values, np.bincount(coded.codes), strict=False):
            counts[name] += count
        others = [name for name, _ in (+counts).most_common() if name not in (None, positive)]
        if spec.positive is None:
            others = [name for name in (0, -1) if name in others]
        account.negative = next(iter(others), None)
    noted = [name for name in dict.fromkeys(account.classes + names) if name != positive]
    account.classes = [positive] * (positive in account.classes + names) + noted[:_CLASSES_NOTED]
    if spec.positive is None:
        fault = f"is not {account.negative or 0} or 1. For other labels, name one with --positive."
    elif positive in account.classes:
        fault = f"is a third class, after {positive!r} and {account.negative!r} (--negative)."
    else:
        fault = f"and {account.negative!r} are two classes, and neither is --positive {positive!r}."
    parsed.refuse(rows_where(coded, lambda name: name not in (positive, account.negative)), fault)


def _complaints(batch: ParsedBlock) -> Iterator[str]:
    """A message for each unreadable record, then for each row with an invalid value."""
    for place, fault in batch.block.damaged:
        yield f"{place()}: {fault}"
    yield from starmap(batch.describe, faults_in(batch.parsed))
