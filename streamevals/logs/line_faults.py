"""How much of a log was lost, where a line may stand for many rows."""

from typing import NamedTuple

import numpy as np

from streamevals.logs.drop_invalid import is_lost
from streamevals.logs.parsing import ParsedBlock
from streamevals.logs.spec import LogSpec


class LineFaults(NamedTuple):
    """Of one block. Where weights are counts, `kept` and `lost` are their sums."""

    is_of_labels: bool  # in logs of their own
    lines: int  # that have rows to keep
    kept: float
    lost: float  # by the faults that are not `unsized`
    faults: int  # rows as they were logged, and unreadable lines
    unsized: int  # those of them that do not tell how many rows they stood for


def line_faults(batch: ParsedBlock, spec: LogSpec, is_of_labels: bool) -> LineFaults:
    is_bad, records, damaged = is_lost(batch.parsed), batch.raw.records, len(batch.block.damaged)
    weight = next((one for field, one in batch.parsed.items() if field.role == "weight"), None)
    lines, sizes, is_sized = np.count_nonzero(~is_bad), np.ones(len(is_bad)), ~is_bad
    if records is not None:  # a line whose lists are missing or uneven has become one row
        lines = np.count_nonzero(np.bincount(records[~is_bad]))
        is_sized = np.bincount(records)[records] > 1
    if weight and spec.has_counts:
        sizes, is_sized = weight.values.clip(max=2**62), ~weight.unusable
    faults, unsized = (int(rows.sum()) + damaged for rows in (is_bad, is_bad & ~is_sized))
    kept, lost = (float(sizes[rows].sum()) for rows in (~is_bad, is_bad & is_sized))
    return LineFaults(is_of_labels, int(lines), kept, lost, faults, unsized)
