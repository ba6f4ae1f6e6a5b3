"""Cutting a text log into pieces of whole lines, in UTF-8."""

import codecs
import re
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamevals.columns import Array
from streamevals.errors import InputError
from streamevals.logs.files import Log, decompressed, last_line_end
from streamevals.logs.formats.block import RawBlock
from streamevals.tables.arrays import cut_text

HEAD_BYTES = 1 << 18  # within which a header must end
PIECE_BYTES = 4 << 20
MAX_LINE_BYTES = 256 << 20


@dataclass(frozen=True)
class Piece:
    data: bytes
    stored: int
    line_ends: int
    place: Callable[[int], str]  # of the line with this index, as in "a.csv, line 12"

    def part(self, start: int, stop: int) -> "Piece":
        """The lines in these bytes. What is `stored` goes with the part that starts the piece."""
        data, whole = self.data[start:stop], self.data

        def place(line: int) -> str:
            return self.place(_line_ends(whole[:start]) + line)

        return Piece(data, 0 if start else self.stored, _line_ends(data), place)

    def filled_above(self, lines: Array) -> Array:
        """How many of the lines above each of these are not empty."""
        codes = np.frombuffer(b"\n" + self.data, np.uint8)
        firsts = codes[1:][codes[:-1] == ord("\n")]
        return np.flatnonzero((firsts != ord("\n")) & (firsts != ord("\r"))).searchsorted(lines)


@dataclass(frozen=True)
class TextJob:
    """The parsing of a piece. Small pieces of one `layout` are parsed faster together."""

    parse: Callable[[Piece], RawBlock]
    piece: Piece
    layout: object
    parts: Sequence[tuple[Log, "TextJob"]] = ()  # the small jobs that were put `together`

    def __call__(self) -> RawBlock:
        return self.parse(self.piece)

    def is_small(self) -> bool:
        data = self.piece.data
        return len(data) < PIECE_BYTES // 8 and count_byte(data, b"\n") == self.piece.line_ends


def together(jobs: Sequence[tuple[Log, TextJob]]) -> TextJob:
    parts = [job.piece for _, job in jobs]
    starts = [0, *accumulate(part.line_ends for part in parts)]

    def place(line: int) -> str:
        index = min(bisect_right(starts, line), len(parts)) - 1
        return parts[index].place(line - starts[index])

    data, stored = b"".join(part.data for part in parts), sum(part.stored for part in parts)
    return replace(jobs[0][1], piece=Piece(data, stored, starts[-1], place), parts=jobs)


def utf8_chunks(
    log: Log, encoding: str | None, size: int | None = None
) -> Iterator[tuple[bytes, int]]:
    """The log's range with no byte-order mark, each chunk with the stored bytes it took."""
    if not log.is_whole and b"\0" in "\n".encode(encoding or "utf-8"):
        raise InputError(f"{log.name} cannot be followed in {encoding}. Write it in UTF-8.")
    decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
    with log.open_stored() as file:
        stream = decompressed(file, log.start)
        position, counted = log.start, log.start if stream is file else 0
        size, stop = size or PIECE_BYTES, sys.maxsize if log.stop is None else log.stop
        while True:
            wanted = size
            if stream is file and position + size < log.stored:
                # A chunk that ends with a line need not be copied to make a piece.
                file.seek(position + size)
                wanted += len(file.readline(1 << 16))
                file.seek(position)
            if not (data := stream.read(min(wanted, stop - position))):
                return
            is_first, position = position == 0, position + len(data)
            try:
                data = decoder.decode(data).encode() if decoder else data
            except UnicodeError as error:
                raise InputError(f"{log.name} is not in --encoding {encoding}: {error}.") from None
            yield data.removeprefix(codecs.BOM_UTF8) if is_first else data, file.tell() - counted
            counted = file.tell()


def pieces(
    log: Log, encoding: str | None, cut: Callable[[bytes], int] | None = None, top_lines: int = 0
) -> Iterator[Piece]:
    """Pieces that end where `cut` says, by default at a line end, less the file's top lines."""
    # Slow, so mostly counted only for a message.
    before: Callable[[], int] = cache(partial(_lines_before, log)) if log.start else lambda: 0

    def place(first: int, line: int) -> str:
        return f"{log.name}, line {before() + first + line + 1}"

    skip = max(top_lines - before(), 0) if log.start < HEAD_BYTES and top_lines else 0
    top = re.compile(rb"(?>[^\r\n]*(?:\r\n|\n|\r(?=.))){%d}" % skip)
    rest, lines, stored = b"", skip, 0
    for chunk, taken in utf8_chunks(log, encoding):
        rest, stored = rest + chunk, stored + taken
        if skip and (skipped := top.match(rest)):
            rest, skip = rest[skipped.end() :], 0
        if not skip and (end := (cut or last_line_end)(rest)):
            data, rest = rest[:end], rest[end:]
            yield Piece(data, stored, ends := _line_ends(data), partial(place, lines))
            lines, stored = lines + ends, 0
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(f"{log.name} has a line of over {MAX_LINE_BYTES >> 20} MB, the limit.")
    if rest and not skip:
        yield Piece(rest + b"\n", stored, 1 + _line_ends(rest.rstrip(b"\r")), partial(place, lines))


def count_byte(data: bytes | memoryview, byte: bytes) -> int:
    """Faster than `bytes.count`, which also holds the GIL."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte)))


def has_match(data: bytes, pattern: str) -> bool:
    """Faster than `re`, and it lets go of the GIL."""
    text = cut_text(data, np.array([0, len(data)])).view(pa.binary())
    return bool(pc.match_substring_regex(text, pattern).true_count)


def _line_ends(data: bytes) -> int:
    return count_byte(data, b"\n") or count_byte(data, b"\r")


def _lines_before(log: Log) -> int:
    chunks = utf8_chunks(log.between(0, log.start), None) if log.start else ()
    return sum(_line_ends(data) for data, _ in chunks)
