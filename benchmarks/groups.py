"""Grouped, Rolling and LabelJoiner, in Python."""

import math
from collections import defaultdict

import numpy as np
import polars as pl
import polars_ds as pds
from river import metrics as river
from river import utils

import streamevals as se
from benchmarks.accumulators import python_rows
from benchmarks.contests import binary_rows
from benchmarks.harness import Row, race, seconds


def river_four():
    return river.Accuracy(), river.F1(), river.LogLoss(), river.ROCAUC()


def grouped_batch(groups):
    y, p = binary_rows(4_000_000)
    shop = np.random.default_rng(1).integers(0, groups, len(y))
    frame = pl.DataFrame({"y": y, "p": p, "shop": shop})

    def ours():
        grouped = se.Grouped(se.BinaryMetrics(metrics=["roc_auc", "log_loss"]), by="shop")
        grouped.update(y, p, by={"shop": shop})
        return [(report["roc_auc"], report["log_loss"]) for report in grouped.result()]

    def theirs():
        both = {"auc": pds.query_roc_auc("y", "p"), "loss": pds.query_log_loss("y", "p")}
        return frame.group_by("shop").agg(**both).sort("shop").drop("shop").rows()

    assert np.allclose(ours(), theirs(), atol=1e-4)
    work = f"`Grouped`, 4M rows in {groups:,} slices"
    return race(work, ours, {"polars-ds group_by": theirs}, rows=len(y), repeats=3)


def grouped_rows():
    shops = [f"shop {number % 100}" for number in range(200_000)]
    rows = list(zip(shops, python_rows(binary_rows, len(shops)), strict=True))

    def ours():
        grouped = se.Grouped(se.BinaryMetrics(), by="shop")
        for shop, (y, p) in rows:
            grouped.update(y, p, by={"shop": shop})
        return {report.key["shop"]: report["roc_auc"] for report in grouped.result()}["shop 7"]

    def theirs():
        grouped = defaultdict(river_four)
        for shop, (y, p) in rows:
            accuracy, f1, log_loss, auc = grouped[shop]
            accuracy.update(y, p >= 0.5)
            f1.update(y, p >= 0.5)
            log_loss.update(y, p)
            auc.update(y, p)
        return {shop: four[-1].get() for shop, four in grouped.items()}["shop 7"]

    assert math.isclose(ours(), theirs())
    peers = {"a dict of river's four metrics": theirs}
    return race("`Grouped`, row by row", ours, peers, rows=len(rows))


def rolling():
    rows = python_rows(binary_rows, 100_000)
    hundreds = [rows[start : start + 100] for start in range(0, len(rows), 100)]

    def ours():
        window = se.Rolling(se.BinaryMetrics(), 1000)
        for hundred in hundreds:
            for y, p in hundred:
                window.update(y, p)
            report = window.result()
            read = report["f1"], report["roc_auc"]
        return read

    def theirs():
        f1, auc = utils.Rolling(river.F1, 1000), utils.Rolling(river.ROCAUC, 1000)
        for hundred in hundreds:
            for y, p in hundred:
                f1.update(y, p >= 0.5)
                auc.update(y, p)
            read = f1.get(), auc.get()
        return read

    assert np.allclose(ours(), theirs())
    peers = {"river's rolling F1 and AUC": theirs}
    return race("`Rolling` of 1,000, read every 100", ours, peers, rows=len(rows))


def joined_batches(n):
    y, p = binary_rows(n)
    late = np.random.default_rng(1).permutation(n)
    joiner = se.LabelJoiner(se.BinaryMetrics())

    def join():
        for ids in np.array_split(np.arange(n), n // 100_000):
            joiner.add_predictions(ids, p[ids])
        for ids in np.array_split(late, n // 100_000):
            joiner.add_labels(ids, y[ids])

    took = seconds(join)
    assert joiner.accumulator.n == n
    return Row(f"`LabelJoiner`, {n // 10**6}M ids, labels shuffled", took, rows=n)


def joined_rows():
    rows = [(f"id{number}", y, p) for number, (y, p) in enumerate(python_rows(binary_rows, 50_000))]

    def ours():
        joiner = se.LabelJoiner(se.BinaryMetrics())
        for id, _, p in rows:
            joiner.add_predictions(id, p)
        for id, y, _ in rows:
            joiner.add_labels(id, y)
        assert joiner.accumulator.result().n == len(rows)

    return race("`LabelJoiner`, row by row", ours, {}, rows=len(rows))


def run():
    yield from map(grouped_batch, (100, 10_000))
    yield grouped_rows()
    yield rolling()
    yield joined_rows()
    yield from map(joined_batches, (10**6, 10**7))
