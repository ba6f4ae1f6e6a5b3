"""Timing that every benchmark shares: the best of a few runs, ours and the peers' taken in turn."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """A line of the results. Times are seconds for the whole work."""

    work: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    rows: int | None = None  # when given, times are shown in ns a row
    note: str = ""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(
    work: str,
    ours: Callable[[], object],
    peers: Mapping[str, Callable[[], object]],
    *,
    rows: int | None = None,
    repeats: int = 5,
    note: str = "",
) -> Row:
    """Our best time beside that of the fastest peer. Taking turns spreads noise over all."""
    runners = {"": ours, **peers}
    rounds = [{name: seconds(run) for name, run in runners.items()} for _ in range(repeats)]
    best = {name: min(times[name] for times in rounds) for name in runners}
    peer = min(peers, key=best.__getitem__, default="")
    return Row(work, best[""], peer, best[peer] if peers else None, rows, note)


def run_process(command: Sequence[str]) -> tuple[str, float]:
    """The command's output, and its peak memory in MB."""
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return output.read(), usage.ru_maxrss / 1024
