"""LabelJoiner, beside a dict followed by scikit-learn."""

import sys

import numpy as np
from sklearn.metrics import roc_auc_score

import streamevals as se
from benchmarks.accumulators import python_rows
from benchmarks.contests import binary_rows
from benchmarks.harness import race, run_process

_MEMORY = """
import resource, numpy as np, streamevals as se
joiner, rng = se.LabelJoiner(se.BinaryMetrics()), np.random.default_rng(0)
resident = lambda: int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
before = resident()
for add, column in ((joiner.add_predictions, rng.random), (joiner.add_labels, np.ones)):
    for start in range(0, {n}, 50_000):
        ids = np.arange(start, start + 50_000)
        add([f"order-{{id}}" for id in ids.tolist()] if {text} else ids, column(50_000))
print((resident() - before) // {n})
"""


def in_batches(n, size, text):
    y, p = binary_rows(n)

    def batches(order, column):
        parts = np.array_split(order, n // size)
        return [
            ([f"order-{i}" for i in ids.tolist()] if text else ids, column[ids]) for ids in parts
        ]

    predictions = batches(np.arange(n), p)
    labels = batches(np.random.default_rng(1).permutation(n), y)

    def ours():
        joiner = se.LabelJoiner(se.BinaryMetrics())
        for batch in predictions:
            joiner.add_predictions(*batch)
        for batch in labels:
            joiner.add_labels(*batch)
        return joiner.accumulator.result()["roc_auc"]

    def with_a_dict():
        waiting, scores = {}, []
        for ids, column in predictions:
            waiting.update(zip(ids if text else ids.tolist(), column.tolist(), strict=True))
        for ids, _ in labels:
            scores += map(waiting.pop, ids if text else ids.tolist())
        return roc_auc_score(np.concatenate([column for _, column in labels]), scores)

    note = ""
    if n > 10**6:
        held, _ = run_process([sys.executable, "-c", _MEMORY.format(n=n, text=text)])
        note = f"{held.strip()} bytes an id"
    else:
        assert abs(ours() - with_a_dict()) < 1e-5
    work = f"{n // 10**6}M {'text' if text else 'integer'} ids in batches of {size:,}"
    peers = {"a dict, scikit-learn": with_a_dict}
    return race(work, ours, peers, rows=n, repeats=3 if n <= 10**6 else 1, note=note)


def by_row():
    rows = [(f"id{number}", y, p) for number, (y, p) in enumerate(python_rows(binary_rows, 50_000))]

    def ours():
        joiner = se.LabelJoiner(se.BinaryMetrics())
        for id, _, p in rows:
            joiner.add_predictions(id, p)
        for id, y, _ in rows:
            joiner.add_labels(id, y)
        assert joiner.accumulator.result().n == len(rows)

    return race("A row at a time", ours, {}, rows=len(rows))


def run():
    for n, size in ((10**6, 1000), (10**6, 100_000), (10**7, 100_000)):
        yield from (in_batches(n, size, text) for text in (False, True))
    yield by_row()
