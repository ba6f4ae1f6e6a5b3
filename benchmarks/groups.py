"""Grouped and Rolling, in Python."""

import math
import sys
from collections import defaultdict

import numpy as np
import polars as pl
from river import metrics as river
from river import utils

import streamevals as se
from benchmarks.accumulators import python_rows
from benchmarks.contests import binary_rows
from benchmarks.harness import Row, race, run_process, seconds


def river_four():
    return river.Accuracy(), river.F1(), river.LogLoss(), river.ROCAUC()


def polars_by_shop(frame):
    """AUC from ranks and log-loss, in plain polars, which is faster here than polars-ds."""
    y, p = pl.col("y"), pl.col("p")
    positives = y.sum().cast(pl.Float64)
    pairs = (p.rank() * y).sum() - positives * (positives + 1) / 2
    loss = -pl.when(y == 1).then(p).otherwise(1 - p).log().mean()
    auc = pairs / (positives * (pl.len() - positives))
    return frame.group_by("shop").agg(roc_auc=auc, log_loss=loss)


def grouped_batch(groups, text=False):
    y, p = binary_rows(4_000_000)
    shop = pl.Series(np.random.default_rng(1).integers(0, groups, len(y)))
    shop = "shop " + shop.cast(pl.String) if text else shop
    frame = pl.DataFrame({"y": y, "p": p, "shop": shop})

    def filled(metrics):
        grouped = se.Grouped(se.BinaryMetrics(metrics=metrics), by="shop")
        grouped.update(y, p, by={"shop": shop})
        return grouped

    def ours():
        return filled(["roc_auc", "log_loss"]).result().to_frame()

    def everything():
        grouped = filled(None)
        return grouped.result().to_frame(), se.from_bytes(grouped.to_bytes())

    expected = polars_by_shop(frame).to_pandas().astype({"shop": str}).set_index("shop")
    found = ours().set_index("shop").loc[expected.index, expected.columns]
    assert np.allclose(found, expected, atol=1e-5, equal_nan=True)
    peers = {"polars group_by": lambda: polars_by_shop(frame)}
    slices = f"{groups:,}{' text' * text} slices"
    yield race(f"AUC and log-loss of 4M rows in {slices}, to a frame", ours, peers, rows=len(y))
    if groups == 100_000 and not text:
        work = f"Every metric in {slices} to a frame, then saved and loaded"
        yield race(work, everything, peers, rows=len(y), repeats=3)


MILLION_GROUPS = """
import numpy as np, streamevals as se
rows = np.arange(2_000_000)
users = se.Grouped(se.BinaryMetrics(), by="user")
users.update(rows % 2, np.random.default_rng(0).random(len(rows)), by={"user": rows // 2})
assert len(users.result().to_frame()) == 1_000_000
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


def a_million_groups():
    printed = []
    took = seconds(lambda: printed.append(run_process([sys.executable, "-c", MILLION_GROUPS])[0]))
    note = f"a whole process, in {int(printed[0]) / 1024:,.0f} MB"
    return Row("Every metric of a million groups of two rows, to a frame", took, note=note)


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


def run():
    for groups in (100, 10_000, 100_000):
        yield from grouped_batch(groups)
    yield from grouped_batch(10_000, text=True)
    yield a_million_groups()
    yield grouped_rows()
    yield rolling()
