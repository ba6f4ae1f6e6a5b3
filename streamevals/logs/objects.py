"""The bytes of an object, in few requests, and all of one version of it."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from streamevals.stores import StorePath

HEAD_BYTES, _BLOCK_BYTES = 1 << 18, 4 << 20


@dataclass(eq=False)
class StoredObject:
    """As one listing found it. Once it has been replaced, reading it is a FileNotFoundError."""

    path: StorePath
    size: int
    _tag: str | None = None

    @property
    def tag(self) -> str:
        """Changes whenever its bytes do."""
        if self._tag is None:
            self.head()
        return self._tag or ""

    def head(self) -> bytes:
        return _head(self)

    @contextmanager
    def open(self) -> Iterator[Any]:
        """Arrow's file, each read of which is a request that any version may answer."""
        with self.path.open() as file:
            self._check(file)
            yield file
        with self.path.open() as file:
            self._check(file)

    def _check(self, file: Any) -> None:
        facts = {name.lower(): value for name, value in file.metadata().items()}
        tag = (facts.get("etag") or facts.get("generation") or b"").decode()
        if file.size() != self.size or self._tag not in (None, tag):
            raise FileNotFoundError(2, "Replaced", str(self.path))
        self._tag = tag

    def fetch(self, offset: int, size: int) -> bytes:
        with self.open() as file:
            return bytes(file.read_at(size, offset))

    def read_at(self, offset: int, size: int) -> bytes:
        """At most so many bytes. Text is read through, so it is fetched in blocks."""
        if offset >= self.size:
            return b""
        if offset < HEAD_BYTES:
            return self.head()[offset : offset + size]
        if self.head().startswith(b"PAR1"):
            return self.fetch(offset, size)
        index, start = divmod(offset - HEAD_BYTES, _BLOCK_BYTES)
        return _block(self, index)[start : start + size]


@lru_cache(maxsize=128)
def _head(stored: StoredObject) -> bytes:
    return stored.fetch(0, HEAD_BYTES)


@lru_cache(maxsize=8)
def _block(stored: StoredObject, index: int) -> bytes:
    return stored.fetch(HEAD_BYTES + index * _BLOCK_BYTES, _BLOCK_BYTES)


class ObjectReader(io.RawIOBase):
    def __init__(self, stored: StoredObject) -> None:
        self._stored, self._offset = stored, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._stored.size)[whence]
        return self._offset

    def readinto(self, buffer: Any) -> int:
        data = self._stored.read_at(self._offset, len(buffer))
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)
