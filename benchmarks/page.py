"""Writing the page of 10,000 groups, beside writing their JSON."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import streamevals as se
from benchmarks.harness import Row, race
from streamevals.render.export import to_json
from streamevals.render.page import render
from streamevals.replay.overviews import overview_of
from streamevals.replay.run import Run
from streamevals.results.overview import Overview

ROWS, GROUPS, DAY = 500_000, 10_000, 86_400


def written(write: Callable[[Overview], str], run: Run) -> str:
    """From the state, since an overview remembers the metrics that it has worked out."""
    return write(overview_of(run))


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    scores = rng.random(ROWS)
    truth = rng.random(ROWS) < scores
    for task, metrics, days in (
        ("binary", se.BinaryMetrics, 1),
        ("binary", se.BinaryMetrics, 20),
        ("regression", se.RegressionMetrics, 1),
    ):
        slices = GROUPS // days
        groups = se.Grouped(metrics(), "shop", every="1d" if days > 1 else None)
        times = rng.random(ROWS) * days * DAY if days > 1 else None
        groups.update(truth, scores, by={"shop": rng.integers(slices, size=ROWS)}, time=times)
        saved = Run.from_bytes(groups.to_bytes())
        work = f"Page of {slices:,} slices{f' by {days} days' * (days > 1)}, {task}"
        peers = {"their JSON": partial(written, to_json, saved)}
        yield race(work, partial(written, render, saved), peers, repeats=3)
