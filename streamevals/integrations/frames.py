"""`evaluate`: one call for every kind of data frame."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, TypeVar

from streamevals.accumulators.accumulator import Accumulator

Filled = TypeVar("Filled", bound=Accumulator[Any])

# A cluster's library, and the module here whose `evaluate(frame, fold)` takes its frames.
_ADAPTERS = {"dask": "dask", "ray": "ray", "pyspark": "spark"}
_SIGNS_OF_A_FRAME = ("columns", "schema")


def evaluate(
    frame: Any,
    accumulator: Filled,
    y_true: str | Sequence[str] = "label",
    y_pred: str | Sequence[str] = "score",
    weight: str | None = None,
    time: str | None = None,
    *,
    skip_missing: bool = False,
) -> Filled:
    """A copy of `accumulator` with the rows of `frame` added. The other arguments name columns.

    `frame` is a pandas, polars or Arrow table, a Dask or Spark DataFrame, a Ray Dataset, a DuckDB
    relation, an ADBC cursor, any Arrow stream, or an iterable of batches or frames. On a
    cluster the rows stay where they are, and only states travel. `y_pred` is a column of values
    or of vectors, or a list with a column for each class. A Grouped finds its `by` columns in the
    frame. A row with a null or NaN in any other column named is refused, unless `skip_missing`.
    For several labels, outputs or ranked items, `y_true` is likewise of lists, or several columns.
    A Distribution or Predictions reads `y_pred` and no `y_true`.

    >>> import pyarrow, streamevals
    >>> rows = pyarrow.table({"label": [1, 0, 1, 0], "score": [0.9, 0.6, 0.4, 0.1]})
    >>> evaluate(rows, streamevals.ROCAUC(), y_true="label", y_pred="score").result()
    0.75
    """
    from streamevals.integrations.fold import Fold  # it loads Arrow

    fold = Fold(accumulator, y_true, y_pred, weight, time, skip_missing)
    adapter = import_module(f"streamevals.integrations.{_adapter_for(type(frame))}")
    filled: Filled = adapter.evaluate(frame, fold)
    return accumulator + filled if accumulator.n else filled


def _adapter_for(kind: type) -> str:
    if any(hasattr(kind, sign) for sign in _SIGNS_OF_A_FRAME):
        for base in kind.__mro__:
            if adapter := _ADAPTERS.get(base.__module__.partition(".")[0]):
                return adapter
    return "in_process"
