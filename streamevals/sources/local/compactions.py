"""Files that hold just the rows of other files of one reading, as a compaction does.

Hashing whole rows would slow every replay. So the files are screened by their numbers of rows and
a rough sum, and only those that add up alike are read again, for their sketches.
"""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from heapq import nlargest
from itertools import accumulate

import numpy as np

from streamevals.columns import Array
from streamevals.errors import InputError
from streamevals.logs import Account, Log, LogSpec, Rows, Watcher
from streamevals.logs.reading import read_rows
from streamevals.sources.local.whole import sketch_of
from streamevals.sources.problems import named
from streamevals.sources.sketch import CHANCE_ALLOWED, CountedRows, combined, run_with

_MOST_CHECKED = 4  # the sums of small files are often equal by chance
_NUMBERING = re.compile(r"[0-9a-f-]{16,}|[0-9]+", re.IGNORECASE)
_Pair = tuple[list[int], list[int]]  # two sets of logs, by index


def read_rows_once(
    logs: Sequence[Log], spec: LogSpec, account: Account, *, watcher: Watcher
) -> Iterator[Rows]:
    """As `read_rows`, and then `refuse_compactions`."""
    sums: dict[str, tuple[int, int]] = {}

    def tally(log: Log, count: int, total: int) -> None:
        before = sums.get(log.name, (0, 0))
        sums[log.name] = before[0] + count, before[1] + total

    files = [log for log in logs if not log.reader]
    watcher = replace(watcher, on_sums=tally) if len(files) > 1 else watcher
    yield from read_rows(logs, spec, account, watcher=watcher)
    refuse_compactions(files, sums, spec)


def refuse_compactions(
    logs: Sequence[Log], sums: Mapping[str, tuple[int, int]], spec: LogSpec
) -> None:
    """`sums` has, by name, each log's number of rows and the total of any hash of them."""
    logs = [log for log in logs if sums.get(log.name, (0, 0))[0]]
    if len(logs) < 2:
        return
    counts = np.array([sums[log.name][0] for log in logs])
    series = [_series(log.name) for log in logs]

    def promise(pair: _Pair) -> tuple[bool, int]:
        """Two files of one series are the likeliest to be alike by chance."""
        first, second, *more = pair[0] + pair[1]
        return bool(more) or series[first] != series[second], counts[first]

    suspects = nlargest(
        _MOST_CHECKED, sets_with_equal_sums(logs, [sums[log.name] for log in logs]), key=promise
    )
    sketch = cache(partial(sketch_of, spec=spec))
    for pair in suspects:
        ours, theirs = ([logs[index] for index in side] for side in pair)
        whole, parts = combined(list(map(sketch, ours))), list(map(sketch, theirs))
        # Numbers of rows that add up are a sign in themselves, and common ones are none.
        allowed = CHANCE_ALLOWED * (100 if len(ours) != len(theirs) else 1)
        allowed /= np.count_nonzero(counts == counts[pair[0][0]])
        is_same = whole.count and whole.sums == combined(parts).sums
        if is_same and CountedRows(parts).chance_of(whole) < allowed:
            one, other = (named(log.name for log in side) for side in (ours, theirs))
            raise InputError(
                f"The rows of {one} are those of {other}, and would count twice. Leave either "
                "out, or pass --allow-repeats if they only look alike."
            )


def sets_with_equal_sums(logs: Sequence[Log], sums: Sequence[tuple[int, int]]) -> Iterator[_Pair]:
    """The sets of logs that have none in common, and whose counts and totals add up alike."""
    counts = np.array([count for count, _ in sums])
    totals = np.array([total % 2**32 for _, total in sums], np.uint32)
    return (pair for pair in _candidates(logs, counts, totals) if not _are_twins(logs, pair))


def _candidates(logs: Sequence[Log], counts: Array, totals: Array) -> Iterator[_Pair]:
    """Trying every subset would take too long. Files that are written or compacted together share a
    folder or a series of names, or are neighbours by name or by time.
    """
    each_count, each_total = counts.tolist(), totals.tolist()

    def sums_of(own: list[int]) -> tuple[int, int]:
        return sum(each_count[i] for i in own), sum(each_total[i] for i in own) % 2**32

    files = [((each_count[i], each_total[i]), [i]) for i in range(len(logs))]
    series = [_series(log.name) for log in logs]
    groups = [(sums_of(own), own) for own in _groups(series, each_count)]
    latest: dict[tuple[int, int], list[int]] = {}
    for sums, own in files + groups:
        if sums in latest and set(own).isdisjoint(latest[sums]):
            yield latest[sums], own
        latest[sums] = own

    for (count, total), own in groups:  # whose later files may hold the rows of its earlier ones
        for key in ("name", "written") if len(own) > 3 and count % 2 == 0 else ():
            in_turn = sorted(own, key=lambda index: getattr(logs[index], key))
            cut = bisect(list(accumulate(each_count[index] for index in in_turn)), count // 2)
            half_count, half_total = sums_of(in_turn[:cut])
            if (2 * half_count, 2 * half_total % 2**32) == (count, total):
                yield in_turn[:cut], in_turn[cut:]

    by_name = np.array(sorted(range(len(logs)), key=lambda index: logs[index].name))
    by_time = by_name[np.array([log.written for log in logs])[by_name].argsort(kind="stable")]
    orders = [by_name] if np.array_equal(by_name, by_time) else [by_name, by_time]
    # Each try goes over all the files, so these take about a hundredth of the reading's time.
    tries, least = 10 + (sum(each_count) + 10**6) // (200 * len(logs)), 2 * min(each_count)
    for (count, total), own in nlargest(tries, files) + nlargest(tries, groups):
        may_be_part = counts < count
        may_be_part[own] = False
        for order in orders if count >= least else ():
            others = order[may_be_part[order]]
            if run := run_with(counts[others], totals[others], count, total):
                yield own, others[run].tolist()
                break


def _groups(series: Sequence[tuple[str, str]], counts: Sequence[int]) -> list[list[int]]:
    """Of several files: each series, each folder, and each folder less its largest file."""
    groups: dict[object, list[int]] = defaultdict(list)
    for index, (folder, name) in enumerate(series):
        groups[folder, name].append(index)
        groups[folder].append(index)
    found = list(groups.values())
    for own in (groups[folder] for folder in dict(series)):
        largest = max(own, key=counts.__getitem__)
        found.append([index for index in own if index != largest])
    return [list(own) for own in dict.fromkeys(map(tuple, found)) if len(own) > 1]


def _series(name: str) -> tuple[str, str]:
    """Its folder, and the rest less its numbers and UUIDs."""
    folder, _, rest = name.rpartition("/")
    return folder, _NUMBERING.sub("", rest)


def _are_twins(logs: Sequence[Log], pair: _Pair) -> bool:
    """Equal rows in two partitions, such as two models' that agree, are the rows of each."""
    ours, theirs = (logs[side[0]].partitions for side in pair)
    is_apart = any(ours[key] != theirs[key] for key in ours.keys() & theirs.keys())
    return is_apart and len(pair[0]) == len(pair[1])
