"""Exactness at scale, and how time and memory grow."""

import math
import random
import subprocess
import sys
import tracemalloc

import numpy as np
from scipy.special import expit
from sklearn import metrics as sk

import streamevals as se
from benchmarks.harness import Row, seconds


def scores(rng, n):
    y = rng.random(n) < 0.3
    return y, rng.standard_normal(n) + 1.5 * y - 1


def traced(work):
    """The best seconds of three runs, and then peak MB in another, since tracing slows it."""
    took = min(seconds(work) for _ in range(3))
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return took, peak


def auc_accuracy(n):
    y, z = scores(np.random.default_rng(0), n)
    errors, sizes, took = [], [], []
    for shaped in (expit(z), expit(10 * z), expit(z - 20), expit(z + 12), 0.4 + z / 1e6, 1e4 * z):
        auc = se.ROCAUC()
        took.append(seconds(lambda auc=auc, shaped=shaped: auc.update(y, shaped)))
        errors.append(abs(auc.result() - sk.roc_auc_score(y, shaped)))
        sizes.append(len(auc.to_bytes()))
    note = f"error at most {max(errors):.0e}, from at most {max(sizes) / 1000:.0f} KB"
    return Row(f"AUC of six shapes of smooth scores, {n:,} rows", max(took), rows=n, note=note)


def crowded_accuracy(n):
    y, z = scores(np.random.default_rng(0), n)
    tail, crowd = np.arange(n) % 1000 == 0, np.arange(n) % 5 - 2
    errors, sizes, took = [], [], []
    for shaped in (expit(np.where(tail, 4 * z, z / 1e4)), crowd + z / 1e7, 50 + np.exp(3 * z)):
        expected = sk.roc_auc_score(y, shaped), sk.average_precision_score(y, shaped)
        for order in (np.arange(n), shaped.argsort()):
            whole = se.BinaryMetrics(score_type="raw")

            def merge_shards(whole=whole, order=order, shaped=shaped):
                for rows in np.array_split(order, 30):
                    shard = se.BinaryMetrics(score_type="raw")
                    shard.update(y[rows], shaped[rows])
                    whole.merge(se.from_bytes(shard.to_bytes()))

            took.append(seconds(merge_shards))
            found = whole.result()["roc_auc"], whole.result()["average_precision"]
            errors.append(np.abs(np.subtract(found, expected)))
            sizes.append(len(whole.to_bytes()))
    auc, precision = np.max(errors, axis=0)
    note = (
        f"AUC within {auc:.0e} and average precision within {precision:.0e}, "
        f"from at most {max(sizes) / 1000:.0f} KB"
    )
    work = f"Three shapes of crowded scores, shuffled and sorted, {n:,} rows in 30 shards"
    return Row(work, max(took), rows=n, note=note)


def a_billion_rows():
    rng, batch = np.random.default_rng(0), 10**6
    binary, regression = se.BinaryMetrics(), se.R2()
    tp, losses, sums, squares, misses, took, sizes = 0, [], [], [], [], 0.0, []
    for number in range(1000):
        y, z = scores(rng, batch)
        p, truth = expit(z), 1e9 + z
        guess = truth + p
        took += seconds(lambda: (binary.update(y, p), regression.update(truth, guess)))  # noqa: B023
        tp += int((y & (p >= 0.5)).sum())
        losses.append(-np.log(np.where(y, p, 1 - p)).sum())
        sums.append((centred := truth - 1e9).sum())
        squares.append((centred * centred).sum())
        misses.append(((guess - truth) ** 2).sum())
        if number in (9, 999):
            sizes.append(len(binary.to_bytes()) // 1000)
    report, n = binary.result(), 1000 * batch
    r2 = 1 - math.fsum(misses) / (math.fsum(squares) - math.fsum(sums) ** 2 / n)
    off = max(
        abs(report["log_loss"] * n / math.fsum(losses) - 1), abs(regression.result() / r2 - 1)
    )
    assert (report.n, report["tp"]) == (n, tp) and off < 1e-12
    note = (
        f"counts exact, sums within {off:.0e}; {sizes[0]} KB at 10M rows, {sizes[1]} KB at the end"
    )
    return Row(
        "`BinaryMetrics` and `R2` at an offset of 1e9, a billion rows", took, rows=n, note=note
    )


def random_trees():
    y, z = scores(np.random.default_rng(0), 2_000_000)
    p, whole = expit(z), se.BinaryMetrics()
    whole.update(y, p)
    took = []
    for seed in range(3):
        shards = []
        for rows in np.array_split(np.arange(len(y)), 10_000):
            shards.append(se.BinaryMetrics())
            shards[-1].update(y[rows], p[rows])
            shards[-1].result()

        def merge(shards=shards, pick=random.Random(seed).randrange):  # noqa: B008
            while len(shards) > 1:
                taken = shards.pop(pick(len(shards)))
                shards[pick(len(shards))].merge(taken)

        took.append(seconds(merge))
        found, expected = shards[0].result(), whole.result()
        assert all(found[name] == expected[name] for name in ("tp", "fp", "roc_auc"))
        assert math.isclose(found["log_loss"], expected["log_loss"], rel_tol=1e-12)
    return Row("10,000 shards in random trees", min(took), note="counts and AUC identical")


def growth():
    rng = np.random.default_rng(0)
    y, z = scores(rng, 10**7)
    p = expit(z)

    def rows(n):
        return lambda: se.BinaryMetrics().update(y[:n], p[:n])

    def groups(count):
        n, keys = 20 * count, rng.integers(0, count, 20 * count)

        def work():
            grouped = se.Grouped(se.BinaryMetrics(), by="key")
            grouped.update(y[:n], p[:n], by={"key": keys})
            return [report["roc_auc"] for report in se.from_bytes(grouped.to_bytes()).result()]

        return work

    def classes(k):
        labels, matrix = rng.integers(0, k, 20_000), rng.dirichlet(np.ones(k), 20_000)

        def work():
            metrics = se.MulticlassMetrics()
            metrics.update(labels, matrix)
            return dict(metrics.result())

        return work

    for what, job, usual in (
        ("rows", rows, 10**6),
        ("groups", groups, 10**4),
        ("classes", classes, 100),
    ):
        (short, small), (long, large) = traced(job(usual)), traced(job(10 * usual))
        note = f"{long / short:.1f}x the time; {small:.0f} MB to {large:.0f} MB"
        yield Row(f"From {usual:,} {what} to {10 * usual:,}", long, note=note)


REFUSALS = {
    "classes": "se.ConfusionMatrix().update(ids, ids)",
    "groups": "se.Grouped(se.R2(), by='user').update(ids, ids, by={'user': ids})",
    "waiting rows": "se.LabelJoiner(se.R2(), max_ids=10**5, evict=False)"
    ".add_labels(ids[:10**6], ids[:10**6])",
}


def refusals():
    for limit, call in REFUSALS.items():
        script = f"""
import resource, time, numpy as np, streamevals as se
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
ids, start = np.arange(10**7), time.perf_counter()
try: {call}
except se.InputError: print(time.perf_counter() - start)
"""
        took = float(subprocess.check_output([sys.executable, "-c", script]))
        yield Row(f"Refusing millions of ids as {limit}, under a cap of 1 GB", took)


def run():
    yield from refusals()
    yield from map(auc_accuracy, (100_000, 10_000_000))
    yield from map(crowded_accuracy, (100_000, 3_000_000))
    yield random_trees()
    yield from growth()
    yield a_billion_rows()
