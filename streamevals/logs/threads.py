"""Working ahead of the consumer. Arrow, DuckDB and NumPy let go of the GIL while they work."""

import os
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

T = TypeVar("T")
THREADS = min(os.cpu_count() or 1, 4)


def ahead(jobs: Generator[Callable[[], T], None, None]) -> Generator[T, None, None]:
    """The jobs' results in order, with a few always under way. One thread makes the jobs."""
    with closing(jobs), ThreadPoolExecutor(THREADS) as workers, ThreadPoolExecutor(1) as maker:

        def start_next() -> Future[T] | None:
            job = next(jobs, None)
            return workers.submit(job) if job else None

        pending = deque(maker.submit(start_next) for _ in range(THREADS + 1))
        while started := pending.popleft().result():
            pending.append(maker.submit(start_next))
            yield started.result()
