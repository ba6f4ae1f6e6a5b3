"""JSON Lines. Values are read as text, so that no type is ever guessed."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamevals.columns import Array
from streamevals.logs.files import CONTAINER_PREFIX, Log, last_line_end
from streamevals.logs.formats.block import ParseJob, RawBlock
from streamevals.logs.formats.text import Piece, TextJob, has_match, pieces
from streamevals.tables.arrays import Column, cut_text, from_numpy, from_texts, is_text, only, take
from streamevals.tables.nested import (
    INDEX,
    descend,
    follow,
    json_sample,
    json_values,
    member_names,
    member_steps,
    members,
)
from streamevals.tables.spelling import first_step

_PREFIX = re.compile(CONTAINER_PREFIX)
_BETWEEN_RECORDS = re.compile(r"\s*(,\s*)?")
_DECODER = json.JSONDecoder()


def jobs(log: Log, paths: Sequence[str], encoding: str | None) -> Iterator[ParseJob]:
    for piece in pieces(log, encoding, _last_record_end):
        keys = set(re.findall(rb'"([^"]*)"\s*:', piece.data[:1000].partition(b"\n")[0]))
        yield TextJob(partial(_parse, paths=paths), piece, keys)


def may_hold(log: Log, path: str, encoding: str | None) -> bool:
    """A key may first come in the last record, so the whole text is searched for its words."""
    words = set(re.findall("[A-Za-z]+", path)) if path.isascii() else set()
    for piece in pieces(log, encoding, lambda data: data.rfind(b"}") + 1):
        words = {word for word in words if not has_match(piece.data, f"(?i){word}[^a-z]")}
        if not words:
            return True
    return False


def _last_record_end(data: bytes) -> int:
    """The last line end that is not inside a container's line; or the last of `}{`."""
    end = last_line_end(data)
    while end:
        start = data.rfind(b"\n", 0, end - 1) + 1
        prefix = _PREFIX.match(data[start : start + 60].decode(errors="replace"))
        if not prefix or prefix["tag"] != "P":
            return end
        end = start
    return 0 if b"\n" in data else data.rfind(b'}{"') + 1


def _parse(piece: Piece, paths: Sequence[str]) -> RawBlock:
    line_end = b"\n" if b"\n" in piece.data[:-1] or b"\r" not in piece.data else b"\r"
    ends = np.flatnonzero(np.frombuffer(piece.data, np.uint8)[:-1] == ord(line_end)) + 1
    lines = records_in(piece.data, np.concatenate([[0], ends, [len(piece.data)]]), paths)
    block = parse_records(lines, paths, piece.place, piece.stored)
    if not block.damaged:
        return block
    found = [(i, record) for i, text in _unprefixed(lines.to_pylist()) for record in _split(text)]
    records = from_texts([record for _, record in found])
    starts = np.array([line for line, _ in found])
    block = parse_records(records, paths, lambda i: piece.place(int(starts[i])), piece.stored)
    return replace(block, records_above=lambda at: block.records_above(starts.searchsorted(at)))


def records_in(data: bytes, offsets: Array, paths: Sequence[str]) -> Column:
    """The bytes between the offsets, for `parse_records`."""
    records = cut_text(data, offsets)
    try:
        records.validate(full=True)
    except pa.ArrowInvalid:
        return _decoded(records.view(pa.binary()).to_pylist(), paths)
    return records


def _unprefixed(lines: list[str | None]) -> Iterator[tuple[int, str | None]]:
    """What a container printed, by line. Kubernetes cuts a long line into parts, tagged P."""
    parts: dict[str, tuple[int, str]] = {}
    for index, line in enumerate(lines):
        if not line or not (prefix := _PREFIX.match(line)):
            yield index, line
            continue
        first, text = parts.pop(prefix["stream"], (index, ""))
        text += line[prefix.end() :].rstrip("\r\n")
        if prefix["tag"] == "P":
            parts[prefix["stream"]] = first, text
        else:
            yield first, text
    yield from parts.values()


def _split(line: str | None) -> Iterator[str | None]:
    """The records that a delivery stream puts end to end, and then whatever is not one."""
    start, line = 0, line and line.lstrip()
    with suppress(ValueError, RecursionError):
        while line and line.startswith("{", start):
            _, end = _DECODER.raw_decode(line, start)
            yield line[start:end]
            gap = _BETWEEN_RECORDS.match(line, end)
            start = gap.end() if gap else end
    if not line or start < len(line):
        yield line and line[start:]


def _decoded(lines: list[bytes], paths: Sequence[str]) -> Column:
    """Null where a value that is read is not UTF-8. Elsewhere, as in a cut emoji, it is no harm."""
    texts = [line.decode(errors="replace") for line in lines]
    suspects = [i for i, line in enumerate(lines) if texts[i].encode() != line]
    usable = np.ones(len(lines), bool)
    for column in _values(from_texts([texts[i] for i in suspects]), paths)[0].values():
        usable[suspects] &= np.array(["\ufffd" not in str(value) for value in column.to_pylist()])
    return only(from_texts(texts), usable)


def parse_records(
    records: Column, paths: Sequence[str], place: Callable[[int], str], stored: int
) -> RawBlock:
    """The values at `paths` in JSON documents, of which a null one could not be decoded."""
    columns, broken = _values(records, paths)
    kept, lost = np.flatnonzero(~broken), np.flatnonzero(broken)
    if len(lost):
        columns = {name: column.filter(from_numpy(~broken)) for name, column in columns.items()}
    return RawBlock(
        size=len(kept),
        columns=columns,
        place=lambda record: place(int(kept[record])),
        records_above=kept.searchsorted,
        names=partial(member_names, records),
        stored=stored,
        has_header=False,
        as_slices=partial(
            _as_slices, records.filter(from_numpy(~broken)) if len(lost) else records
        ),
        damaged=[
            (partial(place, index), _fault(text))
            for index, text in zip(lost.tolist(), take(records, lost).to_pylist(), strict=True)
            if text is None or text.strip()
        ],
    )


def _as_slices(records: Column, path: str, values: Column) -> Column:
    """The number 7.0 is the slice 7, and the string "7.0" is not, though both were read alike."""
    if not is_text(values) or not pc.ends_with(values, ".0").true_count:
        return values
    marked = pc.replace_substring_regex(records, r'\.0(\\*")', r".0 \1")  # strings, that is
    is_whole_number = pc.ends_with(_values(marked, [path])[0][path], ".0")
    return pc.if_else(is_whole_number, pc.utf8_slice_codeunits(values, 0, -2), values)


def _values(records: Column, paths: Sequence[str]) -> tuple[dict[str, Column], Array]:
    """The values by path, and where there is no JSON.

    Following paths a step at a time parses each level again. So where the first records show the
    whole route it is taken in one go, unless that misses values in records of another shape.
    """
    sample = json_sample(records)
    routes = {
        path: max((_route(record, path) for record in sample), key=lambda r: len(r[0]))
        for path in (paths if sample else ())
    }
    if not routes or not all(route for route, _ in routes.values()):
        return _stepwise(records, paths)
    values, broken = json_values(records, [route for route, _ in routes.values()])
    found = {}
    for (path, (route, rest)), column in zip(routes.items(), values, strict=True):
        if column.null_count and len(route) > 1:
            missed = _stepwise(records.filter(column.is_null()), [path])[0].get(path)
            if missed is not None and missed.null_count < len(missed):
                return _stepwise(records, paths)
        if inner := follow(column, [rest]):
            found[path] = inner[rest]
    return found, broken


def _route(value: object, path: str) -> tuple[tuple[str, ...], str]:
    """The keys and indices along which a path leads into a document, and the rest of the path."""
    if path and isinstance(value, dict) and (step := first_step(path, list(value))):
        (key, path), inner = step, value[step[0]]
    elif isinstance(value, list) and (index := INDEX.match(path)) and index[1] != "*":
        key, path = str(int(index[1])), path[index.end() :]
        inner = value[int(key)] if int(key) < len(value) else None
    else:
        return (), path
    route, rest = _route(inner, path)
    return (key, *route), rest


def _stepwise(records: Column, paths: Sequence[str]) -> tuple[dict[str, Column], Array]:
    steps = member_steps(records, paths) if paths else {n: (n, "") for n in member_names(records)}
    columns, broken = members(records, [name for name, _ in steps.values()])
    return descend(columns, steps), broken


def _fault(text: str | None) -> str:
    if text is None:
        return "the text is not UTF-8. Name its encoding with --encoding."
    return f"{text.strip()[:60]!r} is not JSON."
