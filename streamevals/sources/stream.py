"""What tables, queries and topics have in common: a library gives their rows, not a file."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING

from streamevals.errors import InputError, StreamevalsError
from streamevals.formatting import without_secrets
from streamevals.logs.files import Log, Reader
from streamevals.sources.position import Position

if TYPE_CHECKING:  # it loads Arrow
    from streamevals.logs.formats.block import ParseJob


@dataclass(frozen=True)
class Access:
    """What the flags add to a URL."""

    query: str | None = None
    kafka: Mapping[str, str] = field(default_factory=dict, repr=False)


class ChangedError(InputError):
    """What was counted of a stream is no longer its start."""

    def __init__(self, name: str, fault: str, repeated: str = "all that it holds now") -> None:
        super().__init__(
            f"{name} {fault}. A counted row cannot be taken back: start a new state, or pass "
            f"--allow-repeats once, which keeps the counted rows and adds {repeated}."
        )


class Stream(ABC):
    """A table, a query or a topic, with the rows that it had when it was opened."""

    position: Position
    has_header = True  # so that all its rows have the same columns

    def __init__(self, name: str, secrets: Sequence[str] = ()) -> None:
        self.name, self._secrets = name, sorted(filter(None, secrets), key=len, reverse=True)

    @abstractmethod
    def log(self) -> Log:
        """All its rows."""

    def after(self, before: Position, allow_repeats: bool) -> tuple[Log | None, Position]:
        """The rows that have come since, and the position that covers them too."""
        raise NotImplementedError

    def _log(self, read: Reader, stored: int) -> Log:
        def reader(paths: Sequence[str], encoding: str | None) -> Iterator["ParseJob"]:
            with self.naming_faults():
                yield from read(paths, encoding)

        return Log(Path(self.name), self.name, 0, stored, reader=reader)

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        """Each library has errors of its own, and some quote what they were given."""
        try:
            yield
        except (StreamevalsError, MemoryError):
            raise
        except Exception as error:
            why = " ".join(str(error).split()) or repr(error)
            for secret in self._secrets:
                why = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", why)
            why = without_secrets(why).rstrip(".")
            raise InputError(f"{self.name} cannot be read: {why}.") from None


def hashed(text: str | bytes) -> str:
    data = text.encode(errors="replace") if isinstance(text, str) else text
    return blake2b(data, digest_size=8).hexdigest()
