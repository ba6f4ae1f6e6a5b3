"""The states that workers send back, and how they combine."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from streamevals.accumulators import options
from streamevals.accumulators.accumulator import Accumulator
from streamevals.accumulators.rolling import Rolling
from streamevals.accumulators.saving import from_bytes
from streamevals.errors import InputError, MergeError

FAN_IN = 16  # states that one task of a tree merges
_OUR_ERROR = re.compile(r"^streamevals\.errors\.(InputError|MergeError): (.+)", re.MULTILINE)


def check_shardable(accumulator: Any, caller: str) -> None:
    if isinstance(options.accumulator(accumulator, caller), Rolling):
        raise InputError(
            f"Rolling depends on the order of rows, which {caller} does not keep. "
            "For a window of time, use Grouped with every and keep."
        )


def merged(blank: Accumulator[Any], states: Iterable[bytes]) -> Accumulator[Any]:
    """A new accumulator like `blank`, with the rows of all the states."""
    total = blank.blank()
    for state in states:
        total.merge(from_bytes(bytes(state)))
    return total


@contextmanager
def errors_as_raised() -> Iterator[None]:
    """Ray and Spark quote a worker's traceback in an error of their own. Take ours back out."""
    try:
        yield
    except Exception as error:
        if found := _OUR_ERROR.search(str(error)):
            raise (InputError if found[1] == "InputError" else MergeError)(found[2]) from error
        raise
