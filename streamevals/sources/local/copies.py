"""Files among the logs that are not to be counted: backups, and JSON that describes the data."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256

from streamevals.errors import InputError
from streamevals.logs import Log, LogSpec
from streamevals.logs.fields import Side, paths_of
from streamevals.logs.files import fetched_ahead
from streamevals.sources.local.fingerprint import LogFile, is_varied
from streamevals.sources.problems import named, note
from streamevals.tables.spelling import first_step

_MARK_OF_A_COPY = re.compile(
    r"^copy of |(\.(gz|zst|\d+|bak|old|orig|backup|copy)|~)$"
    r"|( ?\(\d+\)|[ _.-]+(copy|bak|backup|old)( ?\d+)?)(?=\.[^.]+$|\.[^.]+\.(gz|zst)$)",
    re.IGNORECASE,
)
_SAMPLE_BYTES, _LARGEST_SIDECAR, _ROWS_THAT_TELL = 2**12, 2**20, 32


def original_names(name: str) -> Iterator[str]:
    """Those of which this is the name of a copy.

    >>> [*original_names("a (1).csv.gz")]
    ['a.csv.gz', 'a.csv']
    """
    while (shorter := _MARK_OF_A_COPY.sub("", name, count=1)) not in (name, ""):
        yield (name := shorter)


def data_among(logs: Sequence[Log], spec: LogSpec, side: Side) -> list[Log]:
    """The logs that are to be counted. The others get a note; faults are left for the reader."""
    paths = paths_of(spec, side)
    documents = fetched_ahead(log for log in logs if log.name.endswith(".json"))
    sidecars = [log for log in documents if _is_sidecar(log, paths)]
    if sidecars:
        note(
            f"Not counted, for holding none of the columns: {named(log.name for log in sidecars)}."
        )
    originals = _named_copies(logs, spec)
    for copy, original in _identical_copies([log for log in logs if log not in originals], spec):
        originals[copy] = original
    for copy, original in originals.items():
        note(f"{copy.name} is a copy of {original.name}: not counted.")
    left_out = {log.name for log in (*sidecars, *originals)}
    return [log for log in logs if log.name not in left_out]


def _is_sidecar(log: Log, paths: Sequence[str]) -> bool:
    """Whether it is one JSON object that has none of the paths."""
    if log.stored > _LARGEST_SIDECAR:
        return False
    with suppress(ValueError, RecursionError), log.open() as stream:
        record = json.loads(stream.read(_LARGEST_SIDECAR))
        names = [*record, *log.partitions] if isinstance(record, dict) else paths
        return not any(first_step(path, names) for path in paths)
    return False


def _named_copies(logs: Sequence[Log], spec: LogSpec) -> dict[Log, Log]:
    """Those named as the copy of a log that starts with all of them, each with that log."""
    by_name, originals = {log.name: log for log in logs}, {}
    for log in logs:
        folder = log.name.removesuffix(log.path.name)
        for name in original_names(log.path.name):
            with suppress(InputError):
                original, copy = by_name.get(folder + name), LogFile(log, spec)
                if original and copy.has_rows and LogFile(original, spec).continues(copy.counted()):
                    originals[log] = original
    return originals


def _identical_copies(logs: Sequence[Log], spec: LogSpec) -> Iterator[tuple[Log, Log]]:
    """Those of one partition with the same bytes, unless so few rows may be equal by chance."""
    groups = _alike([logs], lambda log: (log.stored, *log.partitions.items()))
    for group in _alike(_alike(groups, _sample, fetched_ahead), _digest):
        original, *copies = sorted(group, key=lambda log: len(log.name))
        with suppress(InputError):
            if _has_many_rows(original, spec):
                yield from ((copy, original) for copy in copies)


def _alike(
    groups: Sequence[Sequence[Log]],
    key: Callable[[Log], Hashable],
    each: Callable[[Sequence[Log]], Iterator[Log]] = iter,
) -> list[list[Log]]:
    """The groups split by a key, less the logs that are left alone."""
    split = defaultdict(list)
    for number, group in enumerate(groups):
        for log in each(group):
            with suppress(InputError, OSError):
                found = key(log)
                split[number, found].append(log)
    return [group for group in split.values() if len(group) > 1]


def _sample(log: Log) -> int:
    with log.open_stored() if log.remote else log.path.open("rb", buffering=0) as file:
        return hash(file.read(_SAMPLE_BYTES))


def _digest(log: Log) -> bytes:
    digest = sha256()
    with log.open_stored() as file:
        while chunk := file.read(_LARGEST_SIDECAR):
            digest.update(chunk)
    return digest.digest()


def _has_many_rows(log: Log, spec: LogSpec) -> bool:
    if log.format(spec.encoding) == "parquet":
        import pyarrow.parquet as pq

        with suppress(ValueError), log.open_in_arrow() as file:
            return bool(pq.read_metadata(file).num_rows >= _ROWS_THAT_TELL)
        return False
    with log.open() as stream:
        return is_varied(re.split(rb"[\n\r}]+", stream.read(_LARGEST_SIDECAR)))
