"""The outside of a state: its magic bytes, version, sections and checksum."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from streamevals.errors import StateError
from streamevals.state.format_1 import upgraded
from streamevals.state.sections import Section

MAGIC = b"\x89SEVALS\n"
VERSION = 2
MAX_BYTES = 2**31

_HEADER = struct.Struct("<8sII")  # magic, version, number of sections
_SIZES = struct.Struct("<QQ")  # of a section, stored and opened
_CHECKSUM = struct.Struct("<I")


def pack(tree: Any) -> bytes:
    attached: list[Section] = []
    sections = [Section.of(tree, attached), *attached]
    parts = [_HEADER.pack(MAGIC, VERSION, len(sections))]
    for section in sections:
        parts += [_SIZES.pack(len(section.data), section.size), section.data]
    # What could not be loaded must not replace what can.
    check_size(max(sum(section.size for section in sections), sum(map(len, parts)) + 4))
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([*parts, _CHECKSUM.pack(checksum)])


def unpack(data: bytes) -> Any:
    """The tree that was packed, in today's format. Read it inside `damage_as_state_error`."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise StateError(f"A state is bytes, not {type(data).__name__}. To open a file, use load.")
    view = memoryview(data)
    check_size(len(view))
    if view[: len(MAGIC)] != MAGIC:
        raise StateError("This is not a streamevals state. States come from save and --save.")
    with damage_as_state_error():
        _, version, count = _HEADER.unpack_from(view)
        if not 1 <= version <= VERSION:
            raise StateError(
                f"This state has format {version}, and this streamevals reads 1 to {VERSION}. "
                "Upgrade streamevals to open it."
            )
        body = view[: -_CHECKSUM.size]
        if view[len(body) :] != _CHECKSUM.pack(zlib.crc32(body)):
            raise ValueError("its checksum does not match")
        sections, position = [], _HEADER.size
        for _ in range(count):
            stored, opened = _SIZES.unpack_from(body, position)
            position += _SIZES.size + stored
            sections.append(Section(bytes(body[position - stored : position]), opened))
        if position != len(body):
            raise ValueError("its sections do not fill it")
        check_size(sum(section.size for section in sections))
        if version == VERSION:
            return sections[0].open(sections[1:])
        first, *others = map(Section.from_zlib, sections)
        tree = first.open(others)
        with np.errstate(all="ignore"):
            return tree | {"accumulator": upgraded(tree["accumulator"])}


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise StateError(
            f"This state takes {size:,} bytes, past the limit of {MAX_BYTES:,}. "
            "Use fewer slices, wider panes, a shorter keep or a smaller max_bins."
        )


@contextmanager
def damage_as_state_error() -> Iterator[None]:
    """A tree of the wrong shape fails in many ways, and they all mean the same."""
    try:
        yield
    except StateError:
        raise
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
        struct.error,
        zlib.error,
    ) as error:
        raise StateError(
            f"This state is damaged ({error}). Restore a copy, or replay its logs again."
        ) from error
