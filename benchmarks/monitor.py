"""The monitor under load, over a simulated month, and with little or nothing new to read."""

import logging
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Row, seconds
from streamevals.cli.flags import GroupingFlags, PredictionFlags, ReadingFlags
from streamevals.cli.monitor import Alerting, Following, monitor_of
from streamevals.monitor.client import request
from streamevals.monitor.loop import Monitor

RATE, SLICES, LOAD_SECONDS = 100_000, 100, 20
HOUR = 3600
rng = np.random.default_rng(0)


def rows(first_id: int, size: int, times: object) -> pl.DataFrame:
    scores = rng.beta(2, 2, size)
    columns = {
        "id": np.arange(first_id, first_id + size),
        "t": np.broadcast_to(times, size).astype(np.int64),
        "shop": rng.integers(0, SLICES, size),
        "p": scores.round(6),
        "y": (rng.random(size) < scores).astype(np.int8),
    }
    return pl.DataFrame(columns)


def append(name: str, frame: pl.DataFrame) -> None:
    Path(name).parent.mkdir(exist_ok=True)
    with Path(name).open("ab") as log:
        frame.write_csv(log, include_header=not log.tell())


def in_process(joined: bool) -> Monitor:
    return monitor_of(
        ["logs"],
        Following(Path("s.state"), wait="1d" if joined else None),
        PredictionFlags(score="p"),
        ReadingFlags(label="y", labels=["labels"] if joined else None, id="id" if joined else None),
        GroupingFlags(by=["shop"], time="t"),
        Alerting(alert=["roc_auc >= 0.7"]),
    )


def fill_a_week() -> int:
    history = rows(0, size := 2_000_000, time.time() - rng.random(size) * 168 * HOUR)
    append("logs/history.csv", history.drop("y"))
    append("labels/history.csv", history["id", "y"])
    monitor = in_process(joined=True)
    monitor.cycle()
    monitor.close()
    return size


def load(work: str, joined: bool, interval: int = 1, before: int = 0) -> Row:
    """Each second, rows come ten times and /metrics is fetched five; the page every fifth."""
    line = "logs --label y --score p --time t --by shop --save s.state --alert roc_auc>=0.7"
    line += f" --port 0 --interval {interval}" + " --labels labels --id id --wait 1d" * joined
    command = [sys.executable, "-m", "streamevals", "monitor", *line.split()]
    written: list[tuple[int, float]] = []  # how many rows there were, and from when
    seen: list[tuple[int, float]] = []
    total = before + RATE * LOAD_SECONDS
    deadline = time.monotonic() + 4 * LOAD_SECONDS

    def fetch(path: str, pause: float) -> None:
        while time.monotonic() < deadline and not (seen and seen[-1][0] == total):
            body = request(url + path, 60, 2**30)
            if found := re.search(rb'window_rows{scope="overall",[^}]*"all"} (\S+)', body):
                seen.append((int(float(found[1])), time.monotonic()))
            time.sleep(pause)

    with open("log", "w+") as log, subprocess.Popen(command, stderr=log) as process:  # noqa: PTH123
        try:
            while not (found := re.search(r"http://\S+", Path("log").read_text())):
                assert process.poll() is None
                time.sleep(0.1)
            url = found[0]
            for path in ("metrics", ""):  # the first of each works out every group
                request(url + path, 60, 2**30)
            readers = [threading.Thread(target=fetch, args=a) for a in (("metrics", 0.2), ("", 5))]
            for reader in readers:
                reader.start()
            start, busy = time.monotonic(), cpu_seconds(process.pid)
            for step, first in enumerate(range(before, total, RATE // 10)):
                time.sleep(max(start + step / 10 - time.monotonic(), 0))
                frame = rows(first, RATE // 10, time.time())
                append("logs/live.csv", frame.drop("y") if joined else frame)
                if joined:
                    append("labels/live.csv", frame["id", "y"])
                written.append((first + len(frame), time.monotonic()))
            for reader in readers:
                reader.join()
            memory, busy = megabytes(process.pid), cpu_seconds(process.pid) - busy
        finally:
            process.terminate()
    assert seen[-1][0] == total, "the monitor fell behind"
    delays = [next(at for n, at in seen if n >= count) - then for count, then in written]
    note = f"the longest from a write to /metrics, at --interval {interval}; "
    note += f"median {statistics.median(delays):.1f} s; {memory:,.0f} MB; "
    note += f"{busy / LOAD_SECONDS:.0%} of a core"
    return Row(work, max(delays), note=note)


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: object = "self") -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024


def month() -> Row:
    """Each step is six hours of rows in a new file. Labels come a step late; old files go."""
    monitor, start, size = in_process(joined=True), time.time() - 30 * 24 * HOUR, 30_000
    costs, memory = [], {}
    for step in range(120):
        frame = rows(step * size, size, start + (step + rng.random(size)) * 6 * HOUR)
        append(f"logs/{step}.csv", frame.drop("y"))
        costs.append(seconds(monitor.cycle))
        append(f"labels/{step}.csv", frame["id", "y"])
        for folder in ("logs", "labels"):
            Path(f"{folder}/{step - 2}.csv").unlink(missing_ok=True)
        memory[(step + 1) / 4] = megabytes()
    monitor.cycle()
    assert monitor.status.rows.used == 120 * size
    note = f"{statistics.median(costs[36:44]):.2f} s on day 10; memory on days 10, 20 and 30: "
    note += ", ".join(f"{memory[day]:,.0f}" for day in (10, 20, 30)) + " MB"
    return Row(
        "A cycle on day 30, 100 slices, late labels", statistics.median(costs[-8:]), note=note
    )


def cycles() -> Iterator[Row]:
    monitor, done = in_process(joined=False), 0
    for size in (200_000, 4_800_000):
        append("logs/a.csv", rows(0, size, time.time()))
        done += size
        first, costs = seconds(monitor.cycle), []
        for _ in range(5):
            append("logs/a.csv", rows(0, 1000, time.time()))
            costs.append(seconds(monitor.cycle))
        yield Row(f"A cycle with 1,000 new rows after {done:,}", statistics.median(costs))
    yield Row("Catching up on a CSV log, 100 slices", first, rows=size)
    monitor.close()
    yield Row("A cycle with nothing new", min(seconds(monitor.cycle) for _ in range(5)))


def run() -> Iterator[Row]:
    logging.getLogger("streamevals").setLevel(logging.ERROR)  # the month deletes its old files
    title = f"{RATE:,} rows a second, {SLICES} slices"
    for case in (
        lambda: [month()],
        cycles,
        lambda: [load(title, joined=False)],
        lambda: [load(f"{title}, labels joined", joined=True)],
        lambda: [
            load(f"{title}, labels joined, a week of panes", joined=True, before=fill_a_week())
        ],
    ):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            yield from case()
