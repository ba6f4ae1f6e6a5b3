"""Saved runs as one, with a word where they may not belong together."""

from collections.abc import Iterable

from streamevals.accumulators.clustered import Clustered
from streamevals.accumulators.grouped import Grouped
from streamevals.accumulators.rolling import Rolling
from streamevals.decisions.difference import FEWEST_ROWS
from streamevals.decisions.same_rows import digest_of
from streamevals.errors import MergeError
from streamevals.replay.run import Run, differing_flags
from streamevals.sources.problems import note

# Shards may name a column differently, but more often these mean another model or other weights.
_OF_ONE_MODEL = ("score", "probs", "pred", "label", "weight", "column", "default_label")
_MOST_PARTS = 10_000


def merge_runs(named: Iterable[tuple[str, Run]], allow_repeats: bool) -> Run:
    runs = iter(named)
    first, total = next(runs)
    flags, holders = total.flags, _held_by(first, total)
    before, told = first, set[str]()
    for name, run in runs:
        try:
            total = total.merged(run, allow_repeats)
            held = _held_by(name, run)
            if not allow_repeats and (both := [digest for digest in held if digest in holders]):
                raise MergeError(
                    f"Rows would count twice, since {held[both[0]]} has the very same figures as "
                    f"{holders[both[0]]}. Leave one out, or pass --allow-repeats."
                )
        except MergeError as error:
            raise MergeError(f"{name} does not merge with {before}. {error}") from error
        holders |= held
        before = "the states before it"
        for flag, (one, another) in differing_flags(flags, run.flags, _OF_ONE_MODEL).items():
            if flag not in told:
                one, another = _as_given(flag, one), _as_given(flag, another)
                note(
                    f"{first} was made with {one}, and {name} with {another}. They count as alike."
                )
                told.add(flag)
    total.parts = tuple(holders)[-_MOST_PARTS:]
    return total


def _held_by(name: str, run: Run) -> dict[str, str]:
    """The digests of the run and of the states that were merged into it, each with its name."""
    parts, own = dict.fromkeys(run.parts, f"a state merged into {name}"), _digest(run)
    return parts | {own: name} if own else parts


def _as_given(flag: str, value: object) -> str:
    flag = "--" + flag.replace("_", "-")
    listed = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
    return f"no {flag}" if listed in (None, "") else f"{flag} {listed}"


def _digest(run: Run) -> str | None:
    """Of its total and its groups, since equal figures in two slices are the rows of each."""
    fullest = run.accumulator if run.accumulator.n else run.predictions
    if not fullest or fullest.n < FEWEST_ROWS or isinstance(fullest, Rolling):
        return None
    table = fullest.flushed().table
    slices = [list(column.values) for column in table.keys.slices]
    while isinstance(fullest, Grouped | Clustered):
        fullest = fullest.total()
    statistics = fullest.flushed().table.blocks[0].statistics
    totals = [statistics[name] for name in sorted(statistics)]
    return digest_of(totals, table.n.tolist(), table.keys.panes.tolist(), slices)
