"""Saved runs as one, with a word where they may not belong together."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np

from streamevals.accumulators.rolling import Rolling
from streamevals.decisions.difference import FEWEST_ROWS
from streamevals.errors import MergeError
from streamevals.replay.run import Run, differing_flags
from streamevals.sources.problems import note
from streamevals.statistics.moments import Mean, Moments

# Shards may name a column differently, but more often these mean another model or other weights.
_OF_ONE_MODEL = ("score", "probs", "pred", "label", "weight", "column", "default_label")


def merge_runs(named: Iterable[tuple[str, Run]], allow_repeats: bool) -> Run:
    runs = iter(named)
    first, total = next(runs)
    flags, holders = total.flags, {_digest(total): first}
    before, told = first, set[str]()
    for name, run in runs:
        try:
            total = total.merged(run, allow_repeats)
            digest = None if allow_repeats else _digest(run)
            if digest and digest in holders:
                raise MergeError(
                    f"It has the very same figures as {holders[digest]}, so their rows would count "
                    "twice. Leave one out, or pass --allow-repeats."
                )
        except MergeError as error:
            raise MergeError(f"{name} does not merge with {before}. {error}") from error
        holders[digest], before = name, "the states before it"
        for flag, (one, another) in differing_flags(flags, run.flags, _OF_ONE_MODEL).items():
            if flag not in told:
                one, another = _as_given(flag, one), _as_given(flag, another)
                note(
                    f"{first} was made with {one}, and {name} with {another}. They count as alike."
                )
                told.add(flag)
    return total


def _as_given(flag: str, value: object) -> str:
    flag = "--" + flag.replace("_", "-")
    listed = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
    return f"no {flag}" if listed in (None, "") else f"{flag} {listed}"


def _digest(run: Run) -> Hashable:
    """The same for one log in any format. None where other rows might share it by chance."""
    fullest = run.accumulator if run.accumulator.n else run.predictions
    if not (run.cursor.logs and fullest) or isinstance(fullest, Rolling):
        return None
    table = fullest.flushed().table
    if sum(int(block.cells.sum()) for block in table.blocks) < FEWEST_ROWS:
        return None
    sums = defaultdict[str, float](float)
    for block in table.blocks:
        for name, statistic in block.statistics.items():
            if isinstance(statistic, Mean | Moments):
                sums[name] += float(np.sum(statistic.mean * block.n))
    slices = tuple(tuple(column.values) for column in table.keys.slices)
    groups = table.n.tobytes(), table.keys.panes.tobytes(), slices
    return (hash(groups), *(f"{total:.10g}" for total in sums.values())) if sums else None
