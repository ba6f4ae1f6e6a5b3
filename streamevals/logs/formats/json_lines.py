"""JSON Lines. Values are read as text, so that no type is ever guessed."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from streamevals.logs.arrays import Column, cut_text, from_numpy, from_texts, take
from streamevals.logs.files import Log
from streamevals.logs.formats.block import Block, Job
from streamevals.logs.formats.text import Piece, pieces
from streamevals.logs.nested import descend, member_names, member_steps, members


def jobs(log: Log, paths: Sequence[str], encoding: str | None) -> Iterator[Job]:
    for piece in pieces(log, encoding):
        yield partial(_parse, piece, paths)


def _parse(piece: Piece, paths: Sequence[str]) -> Block:
    line_end = b"\n" if b"\n" in piece.data[:-1] or b"\r" not in piece.data else b"\r"
    ends = np.flatnonzero(np.frombuffer(piece.data, np.uint8)[:-1] == ord(line_end)) + 1
    lines = cut_text(piece.data, np.concatenate([[0], ends, [len(piece.data)]]))
    try:
        lines.validate(full=True)
    except pa.ArrowInvalid:
        lines = from_texts([_decode(line) for line in lines.view(pa.binary()).to_pylist()])
    return parse_records(lines, paths, piece.place, piece.stored)


def _decode(line: bytes) -> str | None:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return None


def parse_records(
    records: Column, paths: Sequence[str], place: Callable[[int], str], stored: int
) -> Block:
    """The values at `paths` in JSON documents, of which a null one could not be decoded."""
    steps = member_steps(records, paths) if paths else {n: (n, "") for n in member_names(records)}
    columns, broken = members(records, [name for name, _ in steps.values()])
    kept, lost = np.flatnonzero(~broken), np.flatnonzero(broken)
    if len(lost):
        columns = {name: column.filter(from_numpy(~broken)) for name, column in columns.items()}
    return Block(
        size=len(kept),
        columns=descend(columns, steps),
        place=lambda record: place(int(kept[record])),
        names=partial(member_names, records),
        stored=stored,
        has_header=False,
        damaged=[
            (partial(place, index), _fault(text))
            for index, text in zip(lost.tolist(), take(records, lost).to_pylist(), strict=True)
            if text is None or text.strip()
        ],
    )


def _fault(text: str | None) -> str:
    if text is None:
        return "the text is not UTF-8. Name its encoding with --encoding."
    return f"{text.strip()[:60]!r} is not JSON."
