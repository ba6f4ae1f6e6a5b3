"""The header of a CSV file, and those that come after it where files were put end to end."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from streamevals.errors import InputError
from streamevals.logs.files import Log
from streamevals.logs.formats.quotes import NUMBER, with_doubled_quotes
from streamevals.logs.formats.text import HEAD_BYTES, Piece, utf8_chunks
from streamevals.tables.nested import Steps, first_steps

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 50
_LINE = re.compile(rb"([^\r\n]*)(\r\n?|\n|$)")
_OTHER_COMPRESSION = re.compile(rb"BZh\d1AY&SY|\xfd7zXZ|\x04\x22\x4d\x18")  # bzip2, xz, lz4
_ROWS_SAMPLED = 20


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    steps: Steps
    line: int  # of the file's first header, counted from 1
    has_row_names: bool = False  # a first cell with no name above it, as R writes

    @property
    def width(self) -> int:
        return len(self.names) + self.has_row_names

    def indices(self) -> dict[str, list[int]]:
        """For each column that is read, which of a row's cells have its name."""
        found: dict[str, list[int]] = {name: [] for name, _ in self.steps.values()}
        for index, name in enumerate(self.names, self.has_row_names):
            if name in found:
                found[name].append(index)
        return found


def find_header(log: Log, paths: Sequence[str], encoding: str | None) -> Header | None:
    """The first line that holds the most of the wanted columns. It also shows the separator."""
    head, _ = next(utf8_chunks(log.between(0), encoding, HEAD_BYTES), (b"", 0))
    if _OTHER_COMPRESSION.match(head):
        raise InputError(f"{log.name} is compressed with neither gzip nor zstd. Decompress it.")
    if b"\0" in head[:8]:
        raise InputError(
            f"{log.name} is not CSV, JSON or Parquet in UTF-8. If it is a spreadsheet or an "
            "archive, save it as CSV; if it is other text, pass --encoding, such as utf-16."
        )
    if log.header:
        head = f"{log.header}\n".encode() + head
    wanted = set(paths) - set(first_steps(paths, list(log.partitions)))
    best, best_merit = None, (-1, -1)
    for number, line in enumerate(islice(_LINE.finditer(head), MAX_TITLE_LINES), 1):
        text = _text(line)
        # R parts cells with spaces unless told otherwise, and then quotes the names.
        separators = [one for one in SEPARATORS if one in text] or (" " if '" "' in text else ",")
        for separator in separators:
            names = _cells(text, separator)
            found = first_steps(wanted, list(dict.fromkeys(names)))
            merit = len(found), sum(bool(re.search(r"[^\W\d]", name)) for name in names)
            if merit > best_merit and "".join(names).strip():
                best, best_merit = (names, separator, number, line), merit
        if wanted and best_merit[0] == len(wanted):
            break
    if best is None:
        return None
    names, separator, number, line = best
    if not line[2] and len(head) >= HEAD_BYTES:
        raise InputError(f"{log.name} has a header of over {HEAD_BYTES >> 10} KB, the limit.")
    distinct = list(dict.fromkeys(names))
    try:
        steps = first_steps(paths, distinct) if paths else {n.strip(): (n, "") for n in names if n}
    except InputError as error:
        raise InputError(f"{log.name}, line {number}: {error}") from None
    has_row_names = _has_row_names(head, line.end(), separator, len(names))
    return Header(names, separator, steps, 0 if log.header else number, has_row_names)


def inherited_header(log: Log, earlier: Log, paths: Sequence[str], encoding: str | None) -> str:
    """That of the `earlier` log, if this one starts with a row and not with names."""
    own, other = find_header(log, paths, encoding), find_header(earlier, paths, encoding)
    if not own or own.steps or not other or not other.steps:
        return ""
    head, _ = next(utf8_chunks(log.between(0), encoding, HEAD_BYTES))
    cells = _cells(head.splitlines()[0].decode(errors="replace"), other.separator)
    if len(cells) != other.width or not any(map(NUMBER.fullmatch, cells)):
        return ""
    return other.separator.join('"{}"'.format(name.replace('"', '""')) for name in other.names)


def _has_row_names(head: bytes, start: int, separator: str, names: int) -> bool:
    """Whether the first rows start with one cell more, and were not split by a decimal comma."""
    first = _LINE.match(head, start)
    if not first or first[1].count(separator.encode()) < names:
        return False
    text = with_doubled_quotes(head[start:], separator).decode(errors="replace")
    reader = csv.reader(text.splitlines(), delimiter=separator)
    rows = list(islice(filter(None, reader), _ROWS_SAMPLED))
    if len(head) >= HEAD_BYTES and len(rows) < _ROWS_SAMPLED:
        rows.pop()  # it may be cut short
    if {len(row) for row in rows} != {names + 1} or not any(row[-1].strip() for row in rows):
        return False
    row_names = [row[0] for row in rows]
    is_numbered = row_names == [str(number + 1) for number in range(len(rows))]
    has_points = any("." in cell and NUMBER.fullmatch(cell) for row in rows for cell in row)
    is_plainly_so = text.startswith('"') or separator != "," or (is_numbered and has_points)
    return is_plainly_so and len(set(row_names)) == len(rows)


def sections(piece: Piece, header: Header) -> Iterator[tuple[Header, Piece]]:
    """The piece cut at each later header, each part with the header that is above it."""
    start = 0
    for line, names in _later_headers(piece.data, header):
        yield header, piece.part(start, line.start())
        header, start = replace(header, names=names), line.end()
    yield header, piece.part(start, len(piece.data)) if start else piece


def _later_headers(data: bytes, header: Header) -> Iterator[tuple[re.Match[bytes], list[str]]]:
    """Lines that name all the columns that are read, in any order, and that are no rows."""
    wanted = {name for name, _ in header.steps.values()}
    cell = None
    for name in sorted(wanted, key=len):
        cell = _cell_pattern(data, name, header.separator)
        if not (cell and cell.search(data)):
            return
    known, done = {name.casefold(): name for name in (*header.names, *wanted)}, 0
    while cell and (hit := cell.search(data, done)):
        start = max(data.rfind(end, done, hit.start()) + 1 for end in (b"\n", b"\r")) or done
        line, below = islice(_LINE.finditer(data, start), 2)  # the end of the data is a line too
        names, row = (_cells(_text(each), header.separator) for each in (line, below))
        names = [
            name if name in header.names else known.get(name.casefold(), name) for name in names
        ]
        added, done = set(names) - set(header.names), line.end()
        if wanted <= set(names) and not any(map(NUMBER.fullmatch, added)):
            is_alike = not added or set(header.names) <= set(names)
            if is_alike or (len(wanted) > 1 and any(map(NUMBER.fullmatch, row))):
                yield line, names


def _cell_pattern(data: bytes, name: str, separator: str) -> re.Pattern[bytes] | None:
    """For a cell that holds the name, in those of its usual cases that are anywhere in the data."""
    spellings = {each.encode() for each in (name, name.lower(), name.upper(), name.title())}
    # A letter is ruled out ten times as fast as a word.
    found = [s for s in spellings if all(letter in data for letter in s) and s in data]
    if not found:
        return None
    # The name comes first in the pattern, which makes the search many times faster.
    ends, names = re.escape(f'"\r\n {separator}'.encode()), map(re.escape, found)
    return re.compile(
        b"|".join(rb"%s(?<![^\xbf%s]%s)(?![^%s])" % (n, ends, n, ends) for n in names)
    )


def _text(line: re.Match[bytes]) -> str:
    return line[1].decode(errors="replace").lstrip("\ufeff")


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
