"""Each single metric as streamevals and as its peers compute it, from the same arguments."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
import polars_ds as pds
import torch
from rapidstats import metrics as rapidstats
from scipy.special import expit
from sklearn import metrics as sk
from torcheval.metrics import functional as torcheval

import streamevals as se
from benchmarks.harness import race, seconds


def binary_rows(n, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < 0.3).astype(np.int64)
    return y, expit(rng.normal(size=n) + 1.5 * y - 1)


def regression_rows(n, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.normal(50, 10, n)
    return y, y + rng.normal(size=n)


def class_rows(n, seed=0):
    y, p = binary_rows(n, seed)
    return y, (p >= 0.5).astype(np.int64)


def in_batches(accumulator, batches):
    for batch in batches:
        accumulator.update(*batch)
    return accumulator.result()


def tensor(column):
    return column if isinstance(column, torch.Tensor) else torch.from_numpy(np.asarray(column))


def series(column):
    return pl.Series(np.asarray(column) if isinstance(column, torch.Tensor) else column)


def polars_ds(query):
    return lambda y, p: (
        pl.DataFrame({"y": series(y), "p": series(p)}).select(query("y", "p")).item()
    )


@dataclass
class Contest:
    make: Callable
    rows: Callable
    peers: dict[str, Callable]
    value: Callable = float  # our result, as the number that the peers give

    def race(self, work, *columns, peers=None, repeats=5, **options):
        """One call on all the rows. Peers that refuse this input, or differ, sit out."""

        def ours():
            return self.value(in_batches(self.make(**options), [columns]))

        able = {}
        for name, peer in (peers or self.peers).items():
            try:
                theirs = float(peer(*columns))
            except Exception:
                continue
            if abs(theirs - ours()) <= 1e-4 * max(abs(theirs), 1):
                able[name] = lambda peer=peer: peer(*columns)
        assert able, f"no peer agrees on {work}"
        # One timing is enough to drop the peers that are far behind.
        once = {name: seconds(peer) for name, peer in able.items()}
        able = {name: able[name] for name in able if once[name] < 2 * min(once.values())}
        return race(work, ours, able, rows=len(columns[0]), repeats=repeats)


CONTESTS = {
    "ConfusionMatrix": Contest(
        se.ConfusionMatrix,
        class_rows,
        {
            "rapidstats": lambda y, p, w=None: (
                rapidstats.confusion_matrix(series(y), series(p), sample_weight=w).tp
            ),
            "torcheval": lambda y, p: torcheval.binary_confusion_matrix(tensor(p), tensor(y))[1, 1],
            "scikit-learn": lambda y, p, w=None: sk.confusion_matrix(y, p, sample_weight=w)[-1, -1],
        },
        lambda table: float(table.counts[-1, -1]),
    ),
    "LogLoss": Contest(
        se.LogLoss,
        binary_rows,
        {
            "polars-ds": polars_ds(pds.query_log_loss),
            "torch": lambda y, p, w=None: torch.nn.functional.binary_cross_entropy(
                tensor(p), tensor(y).to(tensor(p).dtype), w if w is None else tensor(w / w.mean())
            ),
            "scikit-learn": lambda y, p, w=None: sk.log_loss(y, p, sample_weight=w),
        },
    ),
    "ROCAUC": Contest(
        se.ROCAUC,
        binary_rows,
        {
            "rapidstats": lambda y, p, w=None: rapidstats.roc_auc(series(y), series(p), w),
            "polars-ds": polars_ds(pds.query_roc_auc),
            "scikit-learn": lambda y, p, w=None: sk.roc_auc_score(y, p, sample_weight=w),
        },
    ),
    "R2": Contest(
        se.R2,
        regression_rows,
        {
            "rapidstats": lambda y, p: rapidstats.r2(series(y), series(p)),
            "polars-ds": polars_ds(pds.query_r2),
            "torcheval": lambda y, p: torcheval.r2_score(tensor(p), tensor(y)),
            "scikit-learn": lambda y, p, w=None: sk.r2_score(y, p, sample_weight=w),
        },
    ),
}
