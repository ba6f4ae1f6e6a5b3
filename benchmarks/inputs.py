"""The same work from each kind of input. Peers get the same objects, and convert as they need."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import torch
from scipy.special import expit, logit, softmax
from sklearn import metrics as sk
from torcheval.metrics import functional as torcheval

import streamevals as se
from benchmarks.contests import CONTESTS, Contest, binary_rows, tensor

ROWS = 1_000_000
CONTAINERS = {
    "lists": np.ndarray.tolist,
    "float32 and bool": lambda a: a.astype(np.float32 if a.dtype.kind == "f" else bool),
    "strided": lambda a: a.repeat(2)[::2],
    "pandas": pd.Series,
    "polars": pl.Series,
    "Arrow": pa.array,
    "torch": torch.from_numpy,
}
SCORES = {
    "sorted": None,
    "tied": lambda p: p.round(2),
    "saturated": lambda p: expit(12 * logit(p)).astype(np.float32).astype(float),
    "signed": logit,
}


def containers():
    for name, contest in CONTESTS.items():
        yield contest.race(f"`{name}`, 10M rows", *contest.rows(10 * ROWS), repeats=3)
        columns = contest.rows(ROWS)
        for kind, wrap in CONTAINERS.items():
            yield contest.race(f"`{name}`, {kind}", *map(wrap, columns))
        weights = np.random.default_rng(0).exponential(size=ROWS)
        yield contest.race(f"`{name}`, weights", *columns, weights)


def scores():
    y, p = binary_rows(ROWS)
    for kind, change in SCORES.items():
        columns = (y, change(p)) if change else (y[p.argsort()], np.sort(p))
        yield CONTESTS["ROCAUC"].race(f"`ROCAUC`, {kind} scores", *columns)


def text_labels():
    y, p = binary_rows(ROWS)
    auc = CONTESTS["ROCAUC"]
    for kind, wrap in {"NumPy": np.array, "pandas": pd.Series, "polars": pl.Series}.items():
        labels = wrap(np.array(["ham", "spam"])[y].tolist())
        peers = {"rapidstats": lambda y, p: auc.peers["rapidstats"](y == "spam", p)}
        yield auc.race(f"`ROCAUC`, {kind} text labels", labels, p, peers=peers, positive="spam")


def many_classes(k, n):
    rng = np.random.default_rng(0)
    y = rng.permutation(n) % k
    logits = rng.normal(size=(n, k))
    logits[np.arange(n), y] += 2
    p = softmax(logits, axis=1)
    peers = {
        "torcheval": lambda y, p: torcheval.multiclass_auroc(tensor(p), tensor(y), num_classes=k)
    }
    yield Contest(se.ROCAUC, None, peers).race(f"`ROCAUC`, {k:,} classes", y, p, repeats=2)
    peers = {
        "torch": lambda y, p: torch.nn.functional.nll_loss(tensor(p).log(), tensor(y)),
        "scikit-learn": sk.log_loss,
    }
    yield Contest(se.LogLoss, None, peers).race(f"`LogLoss`, {k:,} classes", y, p, repeats=2)
    y = rng.integers(0, k, ROWS)
    guess = np.where(rng.random(ROWS) < 0.7, y, rng.integers(0, k, ROWS))
    matrix = CONTESTS["ConfusionMatrix"]
    peers = {
        "torcheval": lambda y, p: torcheval.multiclass_confusion_matrix(tensor(p), tensor(y), k)[
            -1, -1
        ],
        "scikit-learn": matrix.peers["scikit-learn"],
    }
    yield matrix.race(f"`ConfusionMatrix`, {k:,} classes", y, guess, peers=peers)


def run():
    yield from containers()
    yield from scores()
    yield from text_labels()
    yield from many_classes(10, ROWS // 2)
    yield from many_classes(1000, 20_000)
