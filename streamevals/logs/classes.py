"""The classes that no flag names, inferred from enough rows for a stray one not to matter."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np

from streamevals.columns import Label, class_order
from streamevals.errors import InputError
from streamevals.logs.fields import Side, fields_of, paths_of
from streamevals.logs.files import Log
from streamevals.logs.formats.block import RawBlock
from streamevals.logs.parsing import ParsedBlock, gather, parse, rules_of
from streamevals.logs.spec import LogSpec
from streamevals.tables.batch import Field, match_classes
from streamevals.tables.codes import Codes
from streamevals.tables.probabilities import classes_in

Preview = Callable[[Sequence[str], str | None], Generator[tuple[Log, RawBlock], None, None]]
ENOUGH_ROWS = 1000
_MOST_RECORDS = 100_000


def lacks_classes(spec: LogSpec) -> bool:
    return len(spec.probs) == 1 and not spec.classes


def infer_classes(preview: Preview, spec: LogSpec) -> LogSpec:
    """The spec with `classes`, if --probs is one column. They stay empty until there is a row."""
    if not lacks_classes(spec):
        return spec
    field, *_ = fields = _fields(spec, "rows", "prediction")
    rows, name = Counter[tuple[Label, ...]](), ""
    for log, batch in _first_batches(preview, fields, spec):
        column = batch.raw.columns[field]
        if filled := len(column) - column.null_count:
            rows[tuple(classes_in(column))] += filled
            name = log.name
        if rows.total() >= ENOUGH_ROWS:
            break
    if not rows:
        return spec
    classes = max(rows, key=lambda classes: (bool(classes), rows[classes]))
    if classes != tuple(range(len(classes))):  # a map may leave classes out, and a list may not
        classes = tuple(sorted(set().union(*rows), key=class_order))
    if len(classes) < 2:
        raise InputError(
            f'{name}, column "{spec.probs[0]}" does not hold a probability for each class. '
            "Give --probs a column for each, or use --score for two classes."
        )
    return replace(spec, classes=classes)


def infer_negative(preview: Preview, spec: LogSpec, side: Side) -> Label | None:
    """The commonest label but the positive one, where a third is skipped and not refused."""
    if spec.kind != "binary" or spec.negative is not None or not spec.skip_invalid:
        return None
    if (side == "rows" and not spec.label) or spec.impressions:
        return None
    field, *_ = fields = _fields(spec, side, "label", "weight")  # the weight tells padding
    rows = Counter[Label]()
    for _, batch in _first_batches(preview, fields, spec):
        match_classes(parse(batch, spec).parsed, rules_of(spec), Codes())
        labels = batch.parsed[field].values
        for label, count in zip(labels.values, np.bincount(labels.codes).tolist(), strict=False):
            is_other = label not in (None, spec.positive)
            if is_other and count and (spec.positive is not None or label in (0, -1)):
                rows[label] += count
        if rows.total() >= ENOUGH_ROWS:
            break
    return max(rows, key=rows.__getitem__, default=None)


def infer_codes(previews: Mapping[Side, Preview], spec: LogSpec) -> Codes:
    """From every row, since 0420 may come in the first and 420 only in the last."""
    rules, labels = rules_of(spec), defaultdict[str, set[Label]](set)
    for side, preview in previews.items():
        roles = [role for role in ("label", "prediction", "second") if rules.holds(role) == "class"]
        fields = _fields(spec, side, *roles)
        has_classes = any(field.role in roles for field in fields)
        for log, block in preview(paths_of(spec, side), spec.encoding) if has_classes else ():
            for field, parsed in parse(gather(log, block, fields, spec), spec).parsed.items():
                labels[field.role].update(parsed.values.values)
    codes = Codes()
    codes.learn(labels, rules.classes)
    return codes


def _fields(spec: LogSpec, side: Side, *roles: str) -> list[Field]:
    """Those of these roles, and last any filter."""
    return [field for field in fields_of(spec, side) if field.role in (*roles, "filter")]


def _first_batches(
    preview: Preview, fields: Sequence[Field], spec: LogSpec
) -> Iterator[tuple[Log, ParsedBlock]]:
    records, paths = 0, [path for field in fields for path in field.paths]
    with closing(preview(paths, spec.encoding)) as blocks:
        for log, block in islice(blocks, ENOUGH_ROWS):
            yield log, gather(log, block, fields, spec)
            records += block.size
            if records >= _MOST_RECORDS:
                return
