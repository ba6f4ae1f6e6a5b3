"""`evaluate` beside each engine's usual way to an AUC, and the cost of merging states."""

import math
import tempfile
from collections.abc import Iterator
from functools import reduce

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import roc_auc_score

import streamevals as se
from benchmarks.harness import Row, race
from examples.engines.local import local_ray, local_spark
from streamevals.integrations.dask import local_client
from streamevals.integrations.shards import FAN_IN, merged

ROWS, FILES = 10_000_000, 8
STATES, UPDATE_ROWS = 1000, 20_000_000


def predictions(rows: int, seed: int = 0) -> pa.Table:
    random = np.random.default_rng(seed)
    score = random.beta(1, 3, rows)
    return pa.table({"label": (random.random(rows) < score).astype(np.int64), "score": score})


def auc_race(work: str, frame: object, peer: str, theirs, repeats: int = 2) -> Row:
    found = []
    row = race(
        work,
        lambda: found.append(se.evaluate(frame, se.ROCAUC()).result()),
        {peer: lambda: found.append(theirs())},
        rows=ROWS,
        repeats=repeats,
    )
    assert np.ptp(found) < 1e-5, found
    return row


def collected(frame: pd.DataFrame) -> float:
    return roc_auc_score(frame["label"], frame["score"])


def in_process(folder: str) -> Iterator[Row]:
    frame = pd.read_parquet(folder)
    yield auc_race("AUC of a pandas frame", frame, "scikit-learn", lambda: collected(frame), 1)
    lazy = pl.scan_parquet(f"{folder}/*")
    peer = "collect, scikit-learn"
    yield auc_race("AUC of a lazy polars frame", lazy, peer, lambda: collected(lazy.collect()), 1)


def on_dask(folder: str) -> Iterator[Row]:
    import dask.dataframe as dd

    with local_client(2):
        frame = dd.read_parquet(folder)
        peer = "compute, scikit-learn"
        row = auc_race("AUC on Dask, 2 workers", frame, peer, lambda: collected(frame.compute()))
    yield row
    yield projection(seconds_a_row=2 * row.ours / ROWS)


def projection(seconds_a_row: float, rows: int = 10**11, workers: int = 1000) -> Row:
    """Each worker folds and merges its share, and then waits for each level of the tree."""
    state = se.evaluate(predictions(100_000), se.ROCAUC()).to_bytes()
    branch = race("", lambda: merged(se.ROCAUC(), [state] * FAN_IN).to_bytes(), {}).ours
    partitions = rows / (ROWS / FILES)
    branches = partitions / (FAN_IN - 1) / workers + math.ceil(math.log(partitions, FAN_IN))
    note = (
        f"not measured: from {seconds_a_row * 1e9:.0f} ns a row a worker and {branch * 1e3:.0f} ms "
        f"a merge of {FAN_IN}, with no cost for storage, network or a busy scheduler"
    )
    total = seconds_a_row * rows / workers + branch * branches
    return Row(f"Projection: AUC of {rows:,} rows on {workers:,} workers", total, note=note)


def on_ray(folder: str) -> Iterator[Row]:
    with local_ray() as ray:
        data = ray.data.read_parquet(folder)
        peer = "to_pandas, scikit-learn"
        yield auc_race("AUC on Ray, 2 CPUs", data, peer, lambda: collected(data.to_pandas()))


def on_spark(folder: str) -> Iterator[Row]:
    from pyspark.ml.evaluation import BinaryClassificationEvaluator

    with local_spark(memory="8g") as spark:  # with 2g, MLlib spills and takes minutes
        frame = spark.read.parquet(folder)
        mllib = BinaryClassificationEvaluator(rawPredictionCol="score")
        peer = "MLlib BinaryClassificationEvaluator"
        warm_up = frame.sample(0.005)
        se.evaluate(warm_up, se.ROCAUC()), mllib.evaluate(warm_up)
        yield auc_race("AUC on Spark, local[2]", frame, peer, lambda: mllib.evaluate(frame), 1)


def merging(kind: type[se.ROCAUC | se.BinaryMetrics]) -> Iterator[Row]:
    """Each state has seen more distinct scores than it has bins."""
    many = predictions(UPDATE_ROWS)
    shards = [se.evaluate(predictions(100_000, seed), kind()).to_bytes() for seed in range(50)]
    states = shards * (STATES // len(shards))
    loaded = list(map(se.from_bytes, states))
    peer = {f"update on {UPDATE_ROWS:,} rows": lambda: se.evaluate(many, kind()).result()}
    work = f"{STATES:,} full {kind.kind} states"
    yield race(
        f"Merge {work}", lambda: reduce(kind.merge, loaded, kind()).result(), peer, repeats=3
    )
    size = f"{len(states[0]) / 1000:.0f} KB each"
    work = f"Load and merge {work}"
    yield race(work, lambda: merged(kind(), states).result(), peer, repeats=3, note=size)


def run() -> Iterator[Row]:
    yield from merging(se.ROCAUC)
    yield from merging(se.BinaryMetrics)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(FILES):
            pq.write_table(predictions(ROWS // FILES, number), f"{folder}/{number}.parquet")
        for engine in (in_process, on_dask, on_ray, on_spark):
            yield from engine(folder)
