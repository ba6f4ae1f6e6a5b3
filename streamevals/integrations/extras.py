"""The answer to an optional library that is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from streamevals.errors import StreamevalsError


class MissingExtra(ImportError, StreamevalsError):
    """An ImportError that the command line prints without a traceback."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around imports: if one fails, say how to install what it needs."""
    try:
        yield
    except ImportError as error:
        command = f'pip install ".[{extra}]"'
        raise MissingExtra(
            f"{error}. Install the {extra} extra, in the streamevals folder: {command}"
        ) from error
