"""Asking stores and brokers what they hold, so that a silent one holds up no other log."""

import time as clock
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from streamevals.errors import InputError
from streamevals.sources.opening import Found

SPARE_SECONDS = 5


class Listing:
    """Of one URL, poll after poll. An answer that is late is taken at a later poll."""

    def __init__(self, url: str, find: Callable[[], Found]) -> None:
        self._url, self._find = url, find
        self._pool = ThreadPoolExecutor(1)
        self._pending: Future[Found] | None = None
        self._patience: float | None = None  # a large bucket may be slow, and yet well
        self._fault = ""  # of the last try, which stands until the next has ended

    def __call__(self) -> Found:
        if self._pending is None:
            self._pending = self._pool.submit(self._timed)
            wait([self._pending], self._patience)
        if not self._pending.done():
            raise InputError(self._fault or f"{self._url} has not answered.")
        answer, self._pending = self._pending, None
        self._fault = str(answer.exception() or "")
        return answer.result()

    def _timed(self) -> Found:
        began = clock.monotonic()
        try:
            found = self._find()
        except InputError:
            self._patience = self._patience or SPARE_SECONDS
            raise
        self._patience = SPARE_SECONDS + 2 * (clock.monotonic() - began)
        return found
