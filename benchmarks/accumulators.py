"""The single accumulators on large batches, small batches and single rows."""

import math
from functools import partial

import numpy as np
import torch
from river import metrics as river
from torcheval import metrics as torcheval

import streamevals as se
from benchmarks.contests import (
    CONTESTS,
    binary_rows,
    class_rows,
    in_batches,
    regression_rows,
    tensor,
)
from benchmarks.harness import race

STREAMING_PEERS = {
    "ConfusionMatrix": (torcheval.BinaryConfusionMatrix, river.ConfusionMatrix),
    "LogLoss": (torcheval.BinaryNormalizedEntropy, river.LogLoss),
    "ROCAUC": (torcheval.BinaryAUROC, river.ROCAUC),
    "R2": (torcheval.R2Score, river.R2),
}


def large_batches():
    for name, contest in CONTESTS.items():
        yield contest.race(f"`{name}`, 4M rows", *contest.rows(4_000_000))
    r2 = CONTESTS["R2"]
    only = {"rapidstats": r2.peers["rapidstats"]}
    yield r2.race("`R2`, 4M rows", *r2.rows(4_000_000), peers=only)
    weights = np.random.default_rng(0).exponential(size=4_000_000)
    for name in ("ConfusionMatrix", "LogLoss"):
        columns = *CONTESTS[name].rows(4_000_000), weights
        yield CONTESTS[name].race(f"`{name}`, 4M rows with weights", *columns)
    y, p = binary_rows(4_000_000)
    yield CONTESTS["ROCAUC"].race("`ROCAUC`, 4M sorted scores", y[p.argsort()], np.sort(p))
    yield CONTESTS["ROCAUC"].race("`ROCAUC`, 4M tied scores", y, p.round(2))
    curve = torcheval.functional.binary_binned_precision_recall_curve
    binned = {"torcheval, 200-bin curve": lambda: curve(tensor(p), tensor(y), threshold=200)}
    yield race("`ROCAUC`, 4M rows", lambda: in_batches(se.ROCAUC(), [(y, p)]), binned, rows=len(y))


def small_batches(name, size):
    contest, (make_peer, _) = CONTESTS[name], STREAMING_PEERS[name]
    y, p = contest.rows(min(size * 1000, 2_000_000))
    batches = [(y[i : i + size], p[i : i + size]) for i in range(0, len(y), size)]
    labels = torch.float64 if name == "LogLoss" else None
    tensors = [(tensor(p), tensor(y).to(dtype=labels)) for y, p in batches]

    def theirs():
        metric = make_peer()
        for batch in tensors:
            metric.update(*batch)
        return metric.compute()

    def ours():
        return contest.value(in_batches(contest.make(), batches))

    # torcheval divides its log-loss by that of the class shares, and sums in float32.
    share = y.mean() if name == "LogLoss" else None
    scale = -(share * math.log(share) + (1 - share) * math.log(1 - share)) if share else 1
    assert math.isclose(ours(), float(theirs().flatten()[-1]) * scale, rel_tol=1e-3)
    return race(f"`{name}`, batches of {size:,}", ours, {"torcheval": theirs}, rows=len(y))


def row_by_row(metrics, rows):
    updates = [metric.update for metric in metrics]
    if len(updates) == 1:
        (update,) = updates
        for y, p in rows:
            update(y, p)
    else:
        accuracy, f1, log_loss, auc = updates
        for y, p in rows:
            accuracy(y, p >= 0.5)
            f1(y, p >= 0.5)
            log_loss(y, p)
            auc(y, p)
    return metrics


def reading(metric, read, rows):
    for y, p in rows:
        metric.update(y, p)
        read(metric)
    return metric


def python_rows(make_rows, n):
    return list(zip(*(column.tolist() for column in make_rows(n)), strict=True))


def single_rows():
    rows = python_rows(binary_rows, 200_000)
    names = ["accuracy", "f1", "log_loss", "roc_auc"]

    def ours():
        report = row_by_row([se.BinaryMetrics()], rows)[0].result()
        return [report[name] for name in names]

    def theirs():
        four = [river.Accuracy(), river.F1(), river.LogLoss(), river.ROCAUC()]
        return [metric.get() for metric in row_by_row(four, rows)]

    assert all(math.isclose(a, b, abs_tol=1e-5) for a, b in zip(ours(), theirs(), strict=True))
    yield race("`BinaryMetrics`, row by row", ours, {"river, four metrics": theirs}, rows=len(rows))
    for name in CONTESTS:
        yield from one_metric_by_row(name)


def one_metric_by_row(name):
    contest, (_, make_peer) = CONTESTS[name], STREAMING_PEERS[name]
    rows = python_rows(contest.rows, 100_000)
    get = (lambda matrix: matrix[1][1]) if name == "ConfusionMatrix" else make_peer.get
    result = contest.make.result

    def ours():
        return contest.value(row_by_row([contest.make()], rows)[0].result())

    def theirs():
        return get(row_by_row([make_peer()], rows)[0])

    assert math.isclose(ours(), theirs(), abs_tol=1e-5)
    yield race(f"`{name}`, row by row", ours, {"river": theirs}, rows=len(rows))
    few = rows[:30_000]
    yield race(
        f"`{name}`, read after every row",
        lambda: reading(contest.make(), result, few),
        {"river": lambda: reading(make_peer(), get, few)},
        rows=len(few),
    )


BUNDLED = [
    (se.BinaryMetrics, binary_rows, "roc_auc", river.ROCAUC),
    (se.BinaryMetrics, binary_rows, "log_loss", river.LogLoss),
    (partial(se.BinaryMetrics, score_type="label"), class_rows, "f1", river.F1),
    (partial(se.MulticlassMetrics, score_type="label"), class_rows, "accuracy", river.Accuracy),
    (partial(se.MulticlassMetrics, score_type="label"), class_rows, "f1_macro", river.MacroF1),
    (se.RegressionMetrics, regression_rows, "mae", river.MAE),
    (partial(se.RegressionMetrics, metrics=["rmsle"]), regression_rows, "rmsle", river.RMSLE),
    (se.RegressionMetrics, regression_rows, "r2", river.R2),
]


def bundle_read_by_row(make, make_rows, name, make_peer):
    rows = python_rows(make_rows, 30_000)

    def ours():
        return reading(make(), lambda bundle: bundle.result()[name], rows).result()[name]

    def theirs():
        return reading(make_peer(), make_peer.get, rows).get()

    assert math.isclose(ours(), theirs(), abs_tol=1e-5)
    work = f"`{make().kind}`, `{name}` read after every row"
    return race(work, ours, {"river": theirs}, rows=len(rows), repeats=3)


def run():
    yield from large_batches()
    for size in (32, 256, 10_000):
        for name in CONTESTS:
            yield small_batches(name, size)
    yield from single_rows()
    for case in BUNDLED:
        yield bundle_read_by_row(*case)
