"""Counted rows that come back in other files. All of them add nothing, and a part is refused."""

import re
import time as clock
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from streamevals.columns import Array
from streamevals.errors import InputError
from streamevals.sources.local.compactions import sets_with_equal_sums
from streamevals.sources.local.fingerprint import Fingerprint
from streamevals.sources.local.rotation import RotationResolver, Unread
from streamevals.sources.problems import named, note
from streamevals.sources.sketch import (
    CHANCE_ALLOWED,
    CountedRows,
    NewRows,
    RowSketch,
    combined,
    run_with,
    runs_of,
)

_LATELY_SECONDS = 3600  # a compaction may delete before it writes
_LARGEST_TRIED = 100
_DATED = re.compile(
    r"((date|day|dt|ds|month)=\d[^/]*|=(19|20)\d\d-?\d\d[^/]*|/(19|20)\d\d([-/]?\d\d){2})"
    r"(/[^/]*=[^/]*|/\d+)*$",
    re.IGNORECASE,
)
_JOB_OUTPUT = re.compile(r"(?<![a-z])(part|run|try|attempt|version|v)(?![a-z])", re.IGNORECASE)


class Recounts:
    """The rows that one poll has read, beside the counted `logs`, which are known by index."""

    def __init__(
        self,
        logs: Sequence[Fingerprint],
        counted: CountedRows,
        resolver: RotationResolver,
        new: Mapping[Unread, NewRows],
    ) -> None:
        self._logs, self._counted, self._resolver = logs, counted, resolver
        self._new = {part: rows for part, rows in new.items() if rows.sketch.count}  # unexplained
        self._has_rows = counted.counts > 0  # that no new file has been found to hold
        self._is_absent = np.array([resolver.is_absent(i) for i in range(len(logs))], bool)
        now = clock.time()
        since = np.array([log.gone or now for log in logs])
        self._has_vanished = self._is_absent & (since > now - _LATELY_SECONDS)
        self._replaced = {logs[index].file.path_hash: index for index in resolver.missing()}

    def regrouped(self) -> Iterator[tuple[list[Unread], list[int]]]:
        """Parts that hold just the rows of some counted logs, with those logs."""
        for parts, indices in self._candidates():
            if all(part in self._new for part in parts) and self._has_rows[indices].all():
                rows = NewRows.of([self._new[part] for part in parts])
                if self._is_no_chance(parts, indices, rows):
                    self._has_rows[indices] = False
                    for part in parts:
                        del self._new[part]
                    yield parts, indices

    def earlier_starts(self) -> Iterator[Unread]:
        """Copies of the start of a log that is gone, which only their rows can confirm."""
        for part, rows in list(self._new.items()):
            now = part.file.fingerprint
            if part.index is not None or not now.is_telling or self._replaces(part) is not None:
                continue
            for index in self._resolver.index.related(now.marks):
                log = self._logs[index]
                is_start = now.length < log.length and now.is_start_of(log)
                may_hold = log.rows is None or log.rows.may_hold(rows.sketch) or not log.rows.count
                if self._is_absent[index] and is_start and may_hold:
                    note(f"{part.log.name} is a copy of the start of {log.file.name}: not counted.")
                    del self._new[part]
                    yield part
                    break

    def overlaps(self) -> Iterator[tuple[Unread, InputError]]:
        """The parts that hold some counted rows; each alone, or else all together."""
        sharing = [part for part, rows in self._new.items() if len(rows.shared)]
        groups = [[part] for part in sharing] + [[part for part in sharing if part.index is None]]
        for parts in groups:
            if not parts or not all(part in self._new for part in parts):
                continue
            rows = NewRows.of([self._new[part] for part in parts])
            if indices := self._counted.overlapping(rows, but=parts[0].index):
                for part in parts:
                    del self._new[part]
                    fault = f"holds rows that were counted in {self._named(indices)}"
                    yield part, _refusal(part, f"{fault}, but not just those")

    def replacements(self, may_restart: bool) -> Iterator[tuple[Unread, InputError]]:
        """The parts that took the place of counted rows: at their path, or in their partition."""
        unknown = [index for index in self._replaced.values() if self._logs[index].rows is None]
        if unknown and any(part.index is None for part in self._new):
            note(
                f"Gone before their rows could be learned: {self._named(unknown)}. If new files "
                "hold those rows, as after a compaction, they count twice: start a new state."
            )
        for part, rows in self._new.items():
            index = self._replaces(part)
            if index is None:
                if part.index is None and (indices := self._emptied_partition(part)):
                    fault = f"is in a partition that had {self._named(indices)}, now replaced"
                    yield part, _refusal(part, fault)
            elif may_restart and _has_restarted(part, rows.sketch, self._logs[index]):
                note(f"{part.log.name} starts anew: read from the top.")
            else:
                fault = "was rewritten after its rows were counted, or rotated to no listed folder"
                yield part, _refusal(part, fault)

    def _replaces(self, part: Unread) -> int | None:
        index = self._replaced.get(part.file.sighting.path_hash)
        if index is None or part.index is not None:
            return None
        return index if self._has_rows[index] or self._logs[index].rows is None else None

    def _emptied_partition(self, part: Unread) -> list[int]:
        """The logs with rows of the part's dated folder, if they have all made way for it."""
        indices = self._by_folder.get(part.file.sighting.folder_hash, [])
        dated = _DATED.search(part.log.path.parent.as_posix())
        if not dated or not self._is_absent[indices].all():
            return []
        date, name = re.sub(r"\D", "", dated[1]), part.log.path.name
        if all(_is_later(name, self._logs[index].file.name or "", date) for index in indices):
            return []
        return [index for index in indices if self._has_rows[index]]

    def _named(self, indices: Sequence[int]) -> str:
        return named(self._logs[index].file.name or "another log" for index in indices)

    @cached_property
    def _by_folder(self) -> dict[str, list[int]]:
        by_folder = defaultdict(list)
        for index, log in enumerate(self._logs):
            by_folder[log.file.folder_hash].append(index)
        return by_folder

    def _candidates(self) -> Iterator[tuple[list[Unread], list[int]]]:
        """Parts and logs whose counts and hashes add up alike.

        Trying every subset would take too long, and find some by chance. Files that are compacted
        together are neighbours, by their folder, their name or their time.
        """
        sharing = [part for part, rows in self._new.items() if len(rows.shared)]
        if not sharing:
            return
        for part in sharing:
            if (index := self._replaces(part)) is not None:
                yield from self._parts_for([index], [part])
        by_folder = np.concatenate(list(self._by_folder.values()))
        folders = defaultdict(list)
        for part in self._new:
            folders[part.file.sighting.folder_hash].append(part)
        for parts in [*([part] for part in sharing), *folders.values()]:
            if parts := [part for part in parts if part in self._new]:
                yield from self._logs_for(parts, by_folder)
        for parts in self._linked([part for part in sharing if part in self._new]):
            yield from self._logs_for(parts, by_folder)
        for indices in [*self._by_folder.values(), range(len(self._logs))]:
            if indices := [i for i in indices if self._has_vanished[i] and self._has_rows[i]]:
                yield from self._parts_for(indices, sorted(self._new, key=lambda p: p.log.path))
                yield from self._parts_for(indices, sorted(self._new, key=lambda p: p.log.written))

    def _linked(self, parts: list[Unread]) -> list[list[Unread]]:
        """The groups of several parts that are linked by having rows of the same logs."""
        group_of_log, a_log_of_part = np.arange(len(self._logs)), {}
        for part in parts:
            indices = self._counted.sharing(self._new[part])
            is_linked = np.isin(group_of_log, group_of_log[indices])
            group_of_log[is_linked] = a_log_of_part[part] = indices[0]
        groups = defaultdict(list)
        for part, index in a_log_of_part.items():
            groups[group_of_log[index]].append(part)
        return [group for group in groups.values() if len(group) > 1]

    def _logs_for(
        self, parts: list[Unread], by_folder: Array
    ) -> Iterator[tuple[list[Unread], list[int]]]:
        rows = NewRows.of([self._new[part] for part in parts])
        inside = self._counted.inside(rows) & self._has_rows
        inside[[part.index for part in parts if part.index is not None]] = False
        if not inside.any():
            return
        for eligible in (inside & self._has_vanished, inside):
            for indices in (np.flatnonzero(eligible), by_folder[eligible[by_folder]]):
                counts, totals = self._counted.counts[indices], self._counted.totals[indices]
                if run := run_with(counts, totals, *rows.sketch.sums):
                    yield parts, indices[run].tolist()

    def _parts_for(
        self, indices: list[int], parts: list[Unread]
    ) -> Iterator[tuple[list[Unread], list[int]]]:
        wanted = combined([self._logs[index].rows or RowSketch() for index in indices])
        counts = np.array([self._new[part].sketch.count for part in parts], np.int64)
        totals = np.array([self._new[part].sketch.total for part in parts], np.uint64)
        if run := run_with(counts, totals, *wanted.sums):
            yield parts[run], indices

    def _is_no_chance(self, parts: list[Unread], indices: list[int], new: NewRows) -> bool:
        """The more it looks like a compaction, the less the rows themselves have to show."""
        if self._counted.overlapping(new, but=parts[0].index):
            return True
        if [self._replaces(parts[0])] == indices or self._emptied_partition(parts[0]) == indices:
            return True
        rivals, allowed = self._has_rows, CHANCE_ALLOWED
        are_regrouped = len(parts) != len(indices)
        if are_regrouped:
            allowed *= 100
        if self._has_vanished[indices].all():
            rivals, allowed = rivals & self._has_vanished, allowed * 100
            if are_regrouped and rivals.sum() == len(indices) and new.sketch.count >= 100:
                return True  # the count alone is then a coincidence
        starts, _ = runs_of(self._counted.counts[rivals], new.sketch.count)
        return self._counted.chance_of(new.sketch) * max(len(starts), 1) < allowed


def joined_from_others(
    new: Mapping[Unread, NewRows], counted: Sequence[RowSketch], allow_twins: bool
) -> list[Unread]:
    """The parts that seem to hold just the rows of other parts, and perhaps of counted logs."""
    parts = sorted((p for p in new if new[p].sketch.count), key=lambda part: part.log.path)
    if len(parts) < 2:
        return []
    sketches = [sketch for sketch in counted if sketch.count]
    first = len(sketches)
    sketches += [new[part].sketch for part in parts]
    counts = np.array([sketch.count for sketch in sketches], np.int64)
    totals = np.array([sketch.total for sketch in sketches], np.uint64)
    lowest = np.array([sketch.smallest[0] for sketch in sketches])
    is_joined = np.zeros(len(sketches), bool)
    for index in first + np.argsort(-counts[first:])[:_LARGEST_TRIED]:
        whole, is_joined[index] = sketches[index], True
        may_be_inside = (lowest > whole.limit) | np.isin(lowest, whole.smallest)
        others = np.flatnonzero(may_be_inside & ~is_joined & (counts <= whole.count))
        run = run_with(counts[others], totals[others], *whole.sums)
        inner = others[run or slice(0)]
        # Equal files in two partitions are the rows of each, as in a replay from the top.
        is_twin = len(inner) == 1 and (allow_twins or parts[index - first].log.partitions)
        is_joined[index] = (inner >= first).any() and not is_twin
    is_later = is_joined[first:]
    if not (allow_twins or is_later.any()):  # several files may have been made of several
        for pair in sets_with_equal_sums(
            [part.log for part in parts], [one.sums for one in sketches[first:]]
        ):
            fewer, more = sorted(pair, key=len)
            is_later[fewer] |= len(fewer) > 1 and not is_later[more].any()
    return [parts[index] for index in np.flatnonzero(is_later)]


def _is_later(name: str, before: str, date: str) -> bool:
    """Whether the names first differ in a day, an hour or a minute of the partition's `date`.

    >>> [_is_later(*names, "20240301") for names in [("01.csv", "00.csv"), ("v02", "v01")]]
    [True, False]
    """
    pieces = (re.findall(r"[\da-f]*\d[\da-f]*|.", each) for each in (name, before))
    for new, old in zip(*pieces, strict=False):
        if new != old:
            is_time = len(new) == 2 or (len(date) > 4 and new.startswith(date))
            is_next = (new + old).isdigit() and len(new) == len(old) and new > old
            return is_time and is_next and not _JOB_OUTPUT.search(name)
    return False


def _refusal(part: Unread, fault: str) -> InputError:
    return InputError(
        f"{part.log.name} {fault}. To count it afresh, start a new state. If all its rows are "
        "new, pass --allow-repeats once, which adds every one of them."
    )


def _has_restarted(part: Unread, rows: RowSketch, before: Fingerprint) -> bool:
    """Whether it looks emptied or moved away and begun again, and not edited or rerun."""
    now, counted = part.file.fingerprint, before.rows or RowSketch()
    if not now.may_grow or now.starts_like(before) or rows.count == counted.count:
        return False
    overlap_would_show = (counted.repeats == 1).sum() > 0.9 * len(counted.repeats)
    return now.file.inode == before.file.inode or bool(overlap_would_show)
