from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

import streamevals as se

CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "numpy": np.array,
    "objects": lambda values: np.array(values, object),
    "strided": lambda values: np.repeat(values, 2)[::2],
    "column": lambda values: np.array(values)[:, None],
    "masked": np.ma.array,
    "pandas": lambda values: pd.Series(values, index=range(len(values), 0, -1)),
    "pandas index": pd.Index,
    "pandas nullable": lambda values: pd.Series(values).convert_dtypes(),
    "pandas arrow": lambda values: pd.Series(values).convert_dtypes(dtype_backend="pyarrow"),
    "pandas category": lambda values: pd.Series(values, dtype="category"),
    "pandas frame": pd.DataFrame,
    "polars": pl.Series,
    "arrow": pa.array,
    "arrow slice": lambda values: pa.array([*values, *values])[len(values) :],
    "arrow chunks": lambda values: pa.chunked_array([pa.array(values)[:1], pa.array(values)[1:]]),
    "arrow dictionary": lambda values: pa.array(values).dictionary_encode(),
}
SCORES = [0.9, 0.6, 0.4, 0.125]
containers = pytest.mark.parametrize("wrap", CONTAINERS.values(), ids=CONTAINERS)


@containers
@pytest.mark.parametrize("yes, no", [(1, 0), (True, False), (1.0, -1.0), ("y", "n"), (10**12, 7)])
def test_every_container_gives_the_same(wrap, yes, no):
    metrics = se.BinaryMetrics(positive=yes)
    metrics.update(wrap([yes, no, yes, no]), wrap(SCORES), wrap([1, 2, 3, 4]))
    report = metrics.result()
    assert [report[name] for name in ("tp", "fp", "fn", "tn")] == [1, 2, 3, 4]
    assert set(report.confusion.labels) == {yes, no}


@containers
@pytest.mark.parametrize("labels", [[1, 0, None, 1], ["a", "b", None, "a"]])
def test_a_missing_value_is_refused_with_its_row(wrap, labels):
    with pytest.raises(se.InputError, match=r"y_true\[2\]"):
        se.ConfusionMatrix().update(wrap(labels), labels[:2] * 2)
    with pytest.raises(se.InputError, match=r"y_pred\[1\]"):
        se.ROCAUC().update([0, 1], wrap([0.5, None]))


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "u1", "i1", "u8", ">i4", bool])
def test_any_numeric_type(dtype):
    y, p = np.array([1, 0, 1], dtype), np.array([1, 1, 0], dtype)
    for make, expected in [(se.R2, -2), (se.ROCAUC, 0.25), (se.LogLoss, 2 / 3 * 52 * np.log(2))]:
        accumulator = make()
        accumulator.update(y, p)
        accumulator.update(y[:0], p[:0])
        assert accumulator.result() == approx(expected)
    matrix = se.ConfusionMatrix()
    matrix.update(y, p)
    assert matrix.result().counts.tolist() == [[0, 1], [1, 1]]


def polars_frame(rows):
    return pl.DataFrame(rows, orient="row")


@pytest.mark.parametrize(
    "wrap",
    [list, np.asfortranarray, pd.DataFrame, pd.Series, pl.Series, pa.array, polars_frame],
)
def test_a_matrix_in_any_container(wrap):
    loss = se.LogLoss()
    loss.update([2, 0], wrap([[0.25, 0.25, 0.5], [0.5, 0.1, 0.4]]))
    assert loss.result() == approx(np.log(2))


def test_a_frame_whose_columns_are_named_for_the_classes_is_matched_by_name():
    loss = se.LogLoss(classes=["a", "b", "c"])
    for frame in (pd.DataFrame, pl.DataFrame, pa.table):
        loss.update(["a"], frame({"c": [0.1], "a": [0.5], "b": [0.4]}))
    assert loss.result() == approx(np.log(2))


def test_scores_are_widened_before_they_meet_the_threshold():
    metrics = se.BinaryMetrics(threshold=0.7)
    metrics.update([1], np.float32([0.7]))
    metrics.update(1, np.float32(0.7))
    assert metrics.result()["fn"] == 2


def test_one_weight_stands_for_all_rows_and_decimals_are_numbers():
    metrics = se.BinaryMetrics()
    metrics.update([1, 1], [Decimal("0.9"), 0.8], weight=2.5)
    assert metrics.result()["tp"] == 5


@pytest.mark.parametrize(
    "y, p",
    [
        ([1, 0], ["0.5", "0.5"]),
        ([1, 0], [0.5, "0.5"]),
        ([1, 0], [0.5, 1j]),
        ([1, 0], [0.5, 10**400]),
        ([1, 0], np.ma.array([0.5, 0.5], mask=[0, 1])),
        ([1, 0], np.array(["2024", "2025"], "M8[Y]")),
        ([1, 0], [[0.5], [0.5, 0.5]]),
        ([1, 0], np.zeros((2, 2, 2))),
        ([1, 0], np.zeros((2, 0))),
        ([1, 0], 0.5),
        ([1, 0], (score for score in (0.5, 0.5))),
        ([[1, 0], [0, 1]], [0.5, 0.5]),
        ([{}, {}], [0.5, 0.5]),
        ([10**400, 0], [0.5, 0.5]),
        (object(), 0.5),
        (1, {}),
        (1, {1: "a"}),
        (1, {1: [1.0]}),
        (1, 10**400),
    ],
)
@pytest.mark.parametrize("make", [se.BinaryMetrics, se.MulticlassMetrics, se.ROCAUC, se.R2])
def test_anything_else_is_refused(make, y, p):
    accumulator = make()
    with pytest.raises(se.InputError):
        accumulator.update(y, p)
    assert accumulator.n == 0


def test_the_row_is_counted_from_the_start_of_a_long_batch():
    scores = np.full(300_000, 0.5)
    scores[299_998] = 1.7
    metrics = se.BinaryMetrics()
    with pytest.raises(se.InputError, match=r"y_pred\[299998\]: 1.7 is not a probability.*logit"):
        metrics.update(np.ones(300_000), scores)
    assert metrics.n == metrics.result()["tp"] == 0
