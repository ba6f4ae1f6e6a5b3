"""The metrics of validation loops beside torchmetrics and torcheval, each from float32 tensors.

A small case is many training steps and then one result; a large one is a single batch.
"""

import math
import warnings
from dataclasses import replace
from functools import partial

import torch
import torchmetrics as tm
from torcheval import metrics as te
from torchmetrics import classification as tmc
from torchmetrics import retrieval as tmr

import streamevals as se
from benchmarks.harness import race

STEPS = 50
UNCHECKED = {"validate_args": False}  # torchmetrics at its fastest; ours always checks


def contest(work, steps, y, p, ours, name, peers, tolerance=1e-3):
    """Each peer is a way to make its metric, and perhaps the arguments that its `update` takes."""

    def run_ours():
        metrics = ours(metrics=[name])
        for _ in range(steps):
            metrics.update(y, p)
        return metrics.result()[name]

    def run_peer(make, *arguments):
        metric = make()
        for _ in range(steps):
            metric.update(*(arguments or (p, y)))
        return float(metric.compute().double().mean())

    runs = {peer: partial(run_peer, *how) for peer, how in peers.items()}
    for peer, run in runs.items():
        assert math.isclose(run_ours(), run(), rel_tol=tolerance), (work, peer)
    size = " x ".join(f"{length:,}" for length in p.shape)
    # Not in turns: torch's idle threads spin for a while, and would hold a core in our turn.
    ours_alone = race("", run_ours, {}, repeats=9).ours
    row = race(
        f"`{name}`, {work}{size}" + f", {steps} steps" * (steps > 1), lambda: None, runs, repeats=7
    )
    return replace(row, ours=ours_alone)


def of_logits(**options):
    return partial(se.MulticlassMetrics, score_type="logit", **options)


def perplexity(steps, *shape):
    y, logits = torch.randint(shape[-1], shape[:-1]), torch.randn(shape)
    y[:, -shape[1] // 8 :] = -100
    peers = {
        "torchmetrics": [partial(tm.text.Perplexity, ignore_index=-100)],
        "torcheval": [partial(te.Perplexity, ignore_index=-100)],
    }
    ours = of_logits(class_axis=-1, ignore_index=-100)
    return contest("", steps, y, logits, ours, "perplexity", peers)


def segmentation(steps, *shape):
    y, logits = torch.randint(shape[1], (shape[0], *shape[2:])), torch.randn(shape)
    y[torch.rand(y.shape) < 0.05] = 255
    make = partial(tmc.MulticlassJaccardIndex, shape[1], ignore_index=255, **UNCHECKED)
    ours = of_logits(class_axis=1, ignore_index=255)
    return contest("", steps, y, logits, ours, "miou", {"torchmetrics": [make]})


def top_k(steps, rows, classes):
    y, logits = torch.randint(classes, (rows,)), torch.randn(rows, classes)
    logits[range(rows), y] += 2
    peers = {
        "torchmetrics": [partial(tmc.MulticlassAccuracy, classes, 5, "micro", **UNCHECKED)],
        "torcheval": [partial(te.MulticlassAccuracy, k=5)],
    }
    return contest("", steps, y, logits, of_logits(), "top_k_accuracy@5", peers)


def multilabel(steps, rows, labels):
    p = torch.rand(rows, labels)
    y = (torch.rand(rows, labels) < p).long()
    for name, peers in {
        "average_precision_macro": {
            "torchmetrics": [partial(tmc.MultilabelAveragePrecision, labels, **UNCHECKED)],
            "torcheval": [partial(te.MultilabelAUPRC, num_labels=labels)],
        },
        "f1_macro": {"torchmetrics": [partial(tmc.MultilabelF1Score, labels, **UNCHECKED)]},
    }.items():
        yield contest("multilabel, ", steps, y, p, se.MultilabelMetrics, name, peers)


def ranking(steps, queries, items):
    y, scores = torch.randint(4, (queries, items)), torch.rand(queries, items)

    class Ndcg(tmr.RetrievalNormalizedDCG):
        """It must be told the query of each item, and each step brings new queries."""

        def update(self, scores, y):
            first = len(self.indexes) * queries
            super().update(scores, y, torch.arange(first, first + queries)[:, None].expand(y.shape))

    peers = {"torchmetrics": [partial(Ndcg, top_k=10)]}
    return contest("", steps, y, scores, se.RankingMetrics, "ndcg@10", peers)


def forecasts(steps, rows):
    y = torch.rand(rows) * 100 + 1
    p = y * torch.randn(rows).mul(0.3).exp()
    for name, make in {
        "mape": tm.MeanAbsolutePercentageError,
        "tweedie_deviance@1.5": partial(tm.TweedieDevianceScore, 1.5),
        "pearson": tm.PearsonCorrCoef,
    }.items():
        yield contest("", steps, y, p, se.RegressionMetrics, name, {"torchmetrics": [make]})
    y, p = y.reshape(-1, 4), p.reshape(-1, 4)
    peers = {"torchmetrics": [tm.R2Score], "torcheval": [te.R2Score]}
    yield contest("outputs, ", steps, y, p, partial(se.RegressionMetrics, outputs=4), "r2", peers)


def clicks(steps, rows):
    p = torch.rand(rows) ** 4 * 0.98 + 0.01
    y = (torch.rand(rows) < p).long()
    for name, peers in {
        "normalized_entropy": {"torcheval": [te.BinaryNormalizedEntropy, p, y.float()]},
        "partial_auc@0.1": {"torchmetrics": [partial(tmc.BinaryAUROC, 0.1, **UNCHECKED)]},
    }.items():
        yield contest("", steps, y, p, se.BinaryMetrics, name, peers)


def run():
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    yield perplexity(5, 2, 64, 32_000)
    yield perplexity(1, 4, 256, 32_000)
    yield segmentation(10, 4, 21, 64, 64)
    yield segmentation(1, 8, 21, 256, 256)
    yield top_k(STEPS, 256, 1000)
    yield top_k(1, 20_000, 1000)
    yield from multilabel(STEPS, 256, 40)
    yield from multilabel(1, 100_000, 40)
    yield ranking(10, 64, 100)
    yield ranking(1, 5000, 100)
    yield from forecasts(STEPS, 1024)
    yield from forecasts(1, 4_000_000)
    yield from clicks(STEPS, 1024)
    yield from clicks(1, 4_000_000)
