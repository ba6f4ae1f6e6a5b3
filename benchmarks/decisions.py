"""Comparisons and thresholds beside SciPy and scikit-learn, and an explanation beside `show`."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import special, stats
from sklearn.metrics import precision_recall_curve

import streamevals as se
from benchmarks.harness import Row, race, run_process
from streamevals.columns import Array


def our_errors(y: Array, a: Array, b: Array) -> list[float]:
    found = se.compare_paired(y, a, b, se.BinaryMetrics(metrics=["roc_auc", "log_loss"]))
    return [float(np.ptp(difference.interval)) / 3.92 for difference in found.values()]


def scipy_errors(y: Array, a: Array, b: Array) -> list[float]:
    """DeLong's components from midranks, and the paired t-test."""

    def placements(p: Array) -> list[Array]:
        ranks = stats.rankdata(p)
        return [(ranks[side] - stats.rankdata(p[side])) / (~side).sum() for side in (y, ~y)]

    gaps = [second - first for first, second in zip(placements(a), placements(b), strict=True)]
    losses = stats.ttest_rel(*(-np.log(np.where(y, p, 1 - p)) for p in (a, b)))
    return [np.hypot(*map(stats.sem, gaps)), np.ptp(losses.confidence_interval()) / 3.92]


def our_recall(y: Array, p: Array) -> float:
    scores = se.ROCAUC()
    scores.update(y, p)
    return se.best_threshold(scores, min_precision=0.7).metrics["recall"]


def sklearn_recall(y: Array, p: Array) -> float:
    precision, recall, _ = precision_recall_curve(y, p)
    return float(recall[precision >= 0.7].max())


def explaining(rows: int, slices: int = 10_000) -> Row:
    """Whole commands. The comparison reads two states, and `show` one of them."""
    rng, command = np.random.default_rng(0), [sys.executable, "-m", "streamevals"]
    with tempfile.TemporaryDirectory() as folder:
        states = [f"{folder}/{name}.state" for name in "ab"]
        for state, signal in zip(states, (1.5, 1.3), strict=True):
            y, shops = rng.random(rows) < 0.3, se.Grouped(se.BinaryMetrics(), by="shop")
            scores = special.expit(rng.normal(size=rows) + signal * y - 1.5)
            shops.update(y, scores, by={"shop": rng.integers(slices, size=rows)})
            shops.save(state)
        return race(
            f"compare --by, {slices:,} slices of {rows:,} rows",
            partial(run_process, [*command, "compare", *states, "--by", "shop"]),
            {"show --by": partial(run_process, [*command, "show", states[1], "--by", "shop"])},
        )


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for rows in (1_000, 100_000, 2_000_000):
        y = rng.random(rows) < 0.3
        a, b = special.expit(rng.normal(size=(2, rows)) + 1.5 * y - 1.5)
        for work, ours, name, theirs, columns in (
            ("Paired DeLong and t-test", our_errors, "SciPy", scipy_errors, (y, a, b)),
            ("Threshold at a precision", our_recall, "scikit-learn", sklearn_recall, (y, a)),
        ):
            np.testing.assert_allclose(ours(*columns), theirs(*columns), rtol=2e-3)
            peers = {name: partial(theirs, *columns)}
            yield race(f"{work}, {rows:,} rows", partial(ours, *columns), peers, repeats=3)
    yield from map(explaining, (200_000, 2_000_000))
