"""CSV and its kin. Every cell is read as text, so that no type is ever guessed."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamevals.columns import Array
from streamevals.errors import InputError
from streamevals.logs.files import Log
from streamevals.logs.formats.block import ParseJob, RawBlock
from streamevals.logs.formats.header import Header, find_header, sections
from streamevals.logs.formats.quotes import last_row_end, records, with_doubled_quotes
from streamevals.logs.formats.text import HEAD_BYTES, Piece, TextJob, count_byte, pieces
from streamevals.tables.arrays import Column, from_texts, holds, is_text, one_of, unwrapped
from streamevals.tables.categories import respelled
from streamevals.tables.nested import descend
from streamevals.tables.spelling import slice_value

_UNDECODED = re.compile("[\udc80-\udcff]")
# For each large file that is followed, how far it was searched for headers, and the last found.
_searched: dict[object, tuple[int, Header]] = {}


def jobs(log: Log, paths: Sequence[str], encoding: str | None) -> Iterator[ParseJob]:
    first = find_header(log, paths, encoding)
    if first is None:
        return
    top = cache(partial(_top, log, first, encoding)) if first.separator == ";" else dict
    is_empty = True
    for header, piece in _sections(log, _header_at_start(log, first, encoding), encoding):
        # One file's way of writing numbers must not change how another's are read.
        has_commas = header.separator == ";" and b"," in piece.data
        is_empty, alone = False, header.separator == ";" and log.start
        if piece.data:
            parse = partial(_parse, header=header, top=top, every_copy=bool(paths))
            yield TextJob(parse, piece, (header, has_commas, alone and log))
    if is_empty and paths and not first.steps:
        raise InputError(f"{log.name} is not a log with these columns: {', '.join(paths)}.")


def may_hold(log: Log, path: str, encoding: str | None) -> bool:
    header = find_header(log, [path], encoding)
    return header is not None and path in header.steps


def _sections(log: Log, header: Header, encoding: str | None) -> Iterator[tuple[Header, Piece]]:
    separator = header.separator
    for piece in pieces(log, encoding, partial(last_row_end, separator=separator), header.line):
        if (data := with_doubled_quotes(piece.data, separator)) is not piece.data:
            piece = replace(piece, data=data)
        parts = list(sections(piece, header))
        header = parts[-1][0]
        yield from parts


def _header_at_start(log: Log, first: Header, encoding: str | None) -> Header:
    """The one that holds where the log's range starts."""
    key = log.path, log.inode, *first.names, *first.steps
    start, header = _searched.pop(key, (0, first))
    if start > log.start:
        start, header = 0, first
    if start < log.start:
        for later, _ in _sections(log.between(start, log.start), header, encoding):
            header = later
    if log.start > HEAD_BYTES:
        _searched[key] = log.start, header
    return header


def _top(log: Log, header: Header, encoding: str | None) -> dict[str, Column]:
    """The columns of the file's first rows."""
    head = log.between(0, HEAD_BYTES) if log.start else log
    for own_header, piece in _sections(head, header, encoding):
        return _parse(piece, own_header, dict, every_copy=False).columns
    return {}


def _parse(
    piece: Piece, header: Header, top: Callable[[], dict[str, Column]], every_copy: bool
) -> RawBlock:
    """With `every_copy`, columns of one name are all read, and must agree."""
    indices = {name: at if every_copy else at[:1] for name, at in header.indices().items()}
    wanted = [index for copies in indices.values() for index in copies]
    damaged: list[tuple[int, str]] = []
    above: Callable[[Array], Array]
    if cells := _read_at_once(piece, header, wanted):
        size = len(cells[wanted[0]])
        lines = cache(lambda: [i for i, line in enumerate(piece.data.splitlines()) if line])
        above = piece.filled_above if size < piece.line_ends else np.asarray
    else:
        cells, starts, damaged = _read_by_line(piece, header, wanted)
        size, lines = len(starts), cache(lambda: starts)
        above = np.array(starts).searchsorted
    try:
        columns = {name: one_of([cells[i] for i in at], name) for name, at in indices.items()}
    except InputError as error:
        raise InputError(f"{piece.place(0)} or below: {error}") from None
    return RawBlock(
        size=size,
        columns=descend(columns, header.steps),
        place=lambda record: piece.place(lines()[record]),
        records_above=above,
        names=lambda: [name.strip() for name in header.names],
        stored=piece.stored,
        damaged=[(partial(piece.place, line), fault) for line, fault in damaged],
        top=top if header.separator == ";" else None,
        as_slices=_as_slices,
    )


def _as_slices(path: str, cells: Column) -> Column:
    """A cell has no type: spaces around it are padding, and True is how a boolean is written."""
    return respelled(cells, slice_value) if is_text(cells) else cells


def _read_at_once(piece: Piece, header: Header, wanted: list[int]) -> dict[int, Column] | None:
    """The columns, by Arrow's fast reader; or None if the piece is not a plain table."""
    data, separator = piece.data, header.separator.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=len(data) + 1,
                column_names=list(map(str, range(header.width))),
            ),
            pyarrow.csv.ParseOptions(delimiter=header.separator),
            pyarrow.csv.ConvertOptions(
                include_columns=list(map(str, wanted)),
                column_types=dict.fromkeys(map(str, wanted), pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = {index: unwrapped(table[str(index)]) for index in wanted}
    # A quote left open swallows lines, and one after a space is not taken as a quote.
    odd_quotes = b'"' in data and (
        len(table) != piece.line_ends
        or count_byte(data, b'"') % 2
        or (any(holds(pc.starts_with(c, " ")).any() for c in columns.values()) and b' "' in data)
    )
    blank_row = all(column.null_count for column in columns.values()) and (
        b"\n" + separator * (header.width - 1) in b"\n" + data
    )
    return None if odd_quotes or blank_row else columns


def _read_by_line(
    piece: Piece, header: Header, wanted: list[int]
) -> tuple[dict[int, Column], list[int], list[tuple[int, str]]]:
    """The columns, the line of each row, and the line and fault of each row that is unreadable."""
    rows, lines, damaged = [], [], []
    width, not_utf8 = header.width, not piece.data.isascii()
    named = (i for i, name in enumerate(header.names, header.has_row_names) if name.strip())
    least = max(named, default=-1) + 1
    for line, cells in records(piece.data, header.separator, width):
        if cells is None:
            damaged.append((line, 'a quote is not closed. Quote the whole cell, as "a ""b""".'))
        elif not "".join(cells).strip():
            continue
        elif len(cells) < least or "".join(cells[width:]).strip():
            fault = f"there are {len(cells)} cells, but the header has {width}."
            damaged.append((line, f"{fault} Quote cells that hold {header.separator!r}."))
        elif not_utf8 and any(_UNDECODED.search(cells[i]) for i in wanted):
            damaged.append((line, "the text is not UTF-8. Name its encoding with --encoding."))
        else:
            rows.append(cells)
            lines.append(line)
    return {i: from_texts([row[i] or None for row in rows]) for i in wanted}, lines, damaged
