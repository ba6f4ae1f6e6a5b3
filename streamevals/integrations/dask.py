"""Dask DataFrames, on whichever scheduler is in use."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from streamevals.accumulators.accumulator import Accumulator
from streamevals.integrations.extras import needing
from streamevals.integrations.fold import Fold
from streamevals.integrations.shards import FAN_IN, merged


def evaluate(frame: Any, fold: Fold) -> Accumulator[Any]:
    fold.check(frame.columns)
    # As a step of the frame's own graph, the fold fuses with the read of its partition.
    states = frame[fold.columns].reduction(
        partial(_fold_partition, fold),
        aggregate=partial(_merge_states, fold),
        split_every=FAN_IN,
        meta=_holding(b"").iloc[:0],
    )
    return merged(fold.blank, states.compute()["state"])


@contextmanager
def local_client(workers: int | None = None) -> Iterator[Any]:
    """A client of worker processes on this machine, one a core, on loopback with no dashboard."""
    with needing("dask"):
        from distributed import Client, LocalCluster

    # Even with no dashboard the scheduler serves HTTP, by default on port 8787.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=scheduler
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def _fold_partition(fold: Fold, partition: Any) -> Any:
    return _holding(fold.state_of([partition]))


def _merge_states(fold: Fold, states: Any) -> Any:
    return _holding(fold.merge(states["state"]))


def _holding(state: bytes) -> Any:
    import pandas as pd

    return pd.DataFrame({"state": [state]})
