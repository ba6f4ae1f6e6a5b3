"""Dask DataFrames, on whichever scheduler is in use."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from streamevals.accumulators.accumulator import Accumulator
from streamevals.errors import InputError
from streamevals.integrations.extras import needing
from streamevals.integrations.fold import Fold
from streamevals.integrations.shards import FAN_IN


def evaluate(frame: Any, fold: Fold) -> Accumulator[Any]:
    fold.check(frame.columns)
    # As a step of the frame's own graph, the fold fuses with the read of its partition.
    states = frame[fold.columns].reduction(
        partial(_fold_partition, fold),
        aggregate=partial(_merge_states, fold),
        split_every=FAN_IN,
        meta=_with_state(b"").iloc[:0],
    )
    return fold.total(states.compute()["state"])


@contextmanager
def local_client(workers: int) -> Iterator[Any]:
    """A client of worker processes on this machine, on loopback and with no dashboard."""
    with needing("dask"):
        from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        # Even with no dashboard the scheduler serves HTTP, by default on port 8787.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,  # a task's error reaches the caller anyway
    )
    with cluster, Client(cluster) as client:
        yield client


@contextmanager
def client_at(address: str, most_workers: int) -> Iterator[Any]:
    """A client of the scheduler at `address`. For "local", of a new worker for each core."""
    with needing("dask"):
        from dask.system import CPU_COUNT
        from distributed import Client, KilledWorker

    try:
        is_local = address == "local"
        opened = local_client(min(CPU_COUNT, most_workers)) if is_local else Client(address)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Pass tcp://HOST:PORT, or local."
        ) from error
    with opened as client:
        try:
            yield client
        except KilledWorker as error:
            raise InputError(
                "Dask's workers keep dying at the same task. Look at their logs and their memory."
            ) from error


def _fold_partition(fold: Fold, partition: Any) -> Any:
    return _with_state(fold.state_of([partition]))


def _merge_states(fold: Fold, states: Any) -> Any:
    return _with_state(fold.merge(states["state"]))


def _with_state(state: bytes) -> Any:
    import pandas as pd

    return pd.DataFrame({"state": [state]})
