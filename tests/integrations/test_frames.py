"""One contract for every engine. Each reads the same Parquet files in its own way."""

import contextlib
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from pytest import approx
from sklearn import metrics as sk

import streamevals as se
from examples.engines.local import local_ray, local_spark
from streamevals.integrations.dask import local_client

IN_PROCESS = {
    "pandas": pd.read_parquet,
    "pandas nullable": lambda folder: pd.read_parquet(folder, dtype_backend="numpy_nullable"),
    "pandas arrow": lambda folder: pd.read_parquet(folder, dtype_backend="pyarrow"),
    "polars": lambda folder: pl.read_parquet(f"{folder}/*"),
    "polars lazy": lambda folder: pl.scan_parquet(f"{folder}/*"),
    "arrow": pq.read_table,
    "arrow dataset": pyarrow.dataset.dataset,
    "arrow stream": lambda folder: pq.read_table(folder).to_reader(),
}
CLUSTERS = [pytest.param(name, marks=pytest.mark.heavy) for name in ("dask", "ray", "spark")]


@pytest.fixture(scope="module", params=[*IN_PROCESS, *CLUSTERS])
def read(request, listening):
    if request.param in IN_PROCESS:
        yield IN_PROCESS[request.param]
        return
    with contextlib.ExitStack() as stack:
        if request.param == "dask":
            import dask
            import dask.dataframe

            stack.enter_context(dask.config.set({"dataframe.convert-string": False}))
            stack.enter_context(local_client(2))
            yield dask.dataframe.read_parquet
        elif request.param == "ray":
            yield stack.enter_context(local_ray()).data.read_parquet
        else:
            spark = stack.enter_context(local_spark())
            spark.conf.set("spark.sql.session.timeZone", "Asia/Kolkata")
            yield spark.read.parquet
        assert {address.is_loopback for address in listening()} == {True}


@pytest.fixture
def frame(read, tmp_path):
    """Makes the engine's frame of a table, from a file for each part and an empty one."""

    def make(columns, parts=2):
        table = pa.table(columns)
        cuts = [0, *np.linspace(0, len(table), parts + 1).astype(int)]
        for number, (start, stop) in enumerate(pairwise(cuts)):
            pq.write_table(table[start:stop], tmp_path / f"{number:02}.parquet")
        return read(str(tmp_path))

    return make


def sizes(groups):
    return {tuple(report.key.values()): report.n for report in groups.result()}


def test_counts_and_auc_are_those_of_one_process(frame, rows):
    whole = se.BinaryMetrics()
    whole.update(rows["label"], rows["score"])
    found, expected = se.evaluate(frame(rows, 20), se.BinaryMetrics()).result(), whole.result()
    exact = ["tp", "fp", "fn", "tn", "roc_auc"]
    assert [found[name] for name in exact] == [expected[name] for name in exact]
    assert dict(found) == approx(dict(expected), rel=1e-12)
    assert found["roc_auc"] == approx(sk.roc_auc_score(rows["label"], rows["score"]), abs=1e-5)


def test_rows_already_there_count_once_and_the_original_is_left_alone(frame, rows):
    loss = se.LogLoss()
    loss.update(1, 0.25, weight=500)
    found = se.evaluate(frame(rows), loss, weight="weight")
    y, p, w = (rows[name].to_pylist() for name in ("label", "score", "weight"))
    assert (loss.n, found.n) == (1, len(rows) + 1)
    assert found.result() == approx(sk.log_loss([1, *y], [0.25, *p], sample_weight=[500, *w]))


def test_a_frame_with_no_rows_gives_no_rows(frame, rows):
    assert se.evaluate(frame(rows[:0]), se.ROCAUC()).n == 0


@pytest.mark.parametrize("y_pred", [["cat", "dog", "eel"], ["eel", "cat", "dog"], "vector"])
def test_probabilities_come_as_columns_or_as_lists(frame, y_pred):
    random, classes = np.random.default_rng(1), ["cat", "dog", "eel"]
    labels, matrix = random.choice(classes, 200), random.dirichlet([1, 1, 1], 200)
    columns = dict(zip(classes, matrix.T, strict=True)) | {"y": labels, "vector": list(matrix)}
    found = se.evaluate(frame(columns), se.LogLoss(classes=classes), y_true="y", y_pred=y_pred)
    assert found.result() == approx(sk.log_loss(labels, matrix))


def test_classes_that_some_partitions_lack_are_all_counted(frame):
    columns = {"label": ["a", "a", "b", "c"], "guess": ["a", "a", "c", "c"]}
    table = se.evaluate(frame(columns), se.ConfusionMatrix(), y_pred="guess").result()
    assert table.counts.tolist() == sk.confusion_matrix(*columns.values()).tolist()


def test_a_decimal_score_equal_to_the_threshold_is_positive(frame):
    scores = pa.array([Decimal("0.57"), Decimal("0.56")], pa.decimal128(30, 25))
    columns = {"label": [True, False], "score": scores}
    assert se.evaluate(frame(columns), se.BinaryMetrics(threshold=0.57)).result()["accuracy"] == 1


def test_slices_are_the_same_text_on_every_engine(frame):
    slices = {
        "shop.id": [7, 7, None, 7],
        "new": [True, True, None, True],
        "city": ["007", "007", None, "007"],
        "day": [date(2021, 6, 1), date(2021, 6, 1), None, date(2021, 6, 1)],
        "rate": [0.5, 0.5, float("nan"), 0.5],
    }
    columns = {"label": [1, 0, 1, 0], "score": [0.5] * 4, **slices}
    groups = se.evaluate(frame(columns), se.Grouped(se.LogLoss(), by=slices))
    assert sizes(groups) == {("7", "true", "007", "2021-06-01", "0.5"): 3, (None,) * 5: 1}


@pytest.mark.parametrize("zone", [None, "UTC", "America/Los_Angeles"])
def test_times_land_in_the_same_utc_pane(frame, zone):
    times = [datetime(2021, 6, 1, 23, 59, 59), datetime(2021, 6, 2), datetime(2021, 6, 2, 0, 59)]
    at = pa.array(times, pa.timestamp("us")).cast(pa.timestamp("us", zone))
    columns = {"label": [1, 0, 1], "score": [0.5] * 3, "at": at}
    groups = se.evaluate(frame(columns), se.Grouped(se.LogLoss(), every="1h"), time="at")
    assert {report.start: report.n for report in groups.result()} == {
        datetime(2021, 6, 1, 23, tzinfo=UTC): 1,
        datetime(2021, 6, 2, tzinfo=UTC): 2,
    }


def test_skip_missing_leaves_out_rows_with_a_gap_in_any_measured_column(frame):
    sure, noon = [0.2, 0.8], datetime(2021, 6, 1, 12)
    columns = {
        "label": [1, 1, None, 1, 1, 1, 1, 0],
        "score": [None, None, sure, [None, 0.8], sure, sure, sure, sure],
        "w": [1, 1, 1, 1, float("nan"), 1, 1, 3],
        "at": [noon] * 5 + [None] + [noon] * 2,
        "shop": list("aaaaaabc"),
    }
    template = se.Grouped(se.LogLoss(), by=["shop"], every="1d")
    groups = se.evaluate(frame(columns, 4), template, weight="w", time="at", skip_missing=True)
    assert sizes(groups) == {("b",): 1, ("c",): 1}
    assert groups.total().result() == approx(-(np.log(0.8) + 3 * np.log(0.2)) / 4)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"y": [1, None], "p": [0.5, 0.5]}, r"^Column 'y'.*missing.*skip_missing=True"),
        ({"y": [1, 0], "p": [0.5, float("nan")]}, r"^Column 'p'.*missing"),
        ({"y": [1, 0], "p": [0.5, 1.7]}, r"^Column 'p'.*: 1.7 is not a probability"),
        ({"y": [1, 0], "pp": [0.5, 0.5]}, r"no column 'p'. Did you mean 'pp'"),
    ],
)
def test_errors_reach_the_caller_and_name_the_column(frame, columns, message):
    with pytest.raises(se.InputError, match=message):
        se.evaluate(frame(columns), se.BinaryMetrics(), y_true="y", y_pred="p")


@pytest.mark.parametrize(
    ("accumulator", "arguments", "message"),
    [
        (se.Rolling(se.LogLoss(), 5), {}, "order of rows"),
        (se.LogLoss, {}, "takes an accumulator"),
        (se.Grouped(se.LogLoss(), every="1h"), {}, "Name the column of times"),
        (se.LogLoss(), {"time": "weight"}, "time needs panes"),
        (se.LogLoss(), {"y_true": np.ones(3)}, "y_true must name columns"),
        (se.LogLoss(), {"y_pred": []}, "y_pred must name columns"),
    ],
)
def test_bad_usage_is_refused(rows, accumulator, arguments, message):
    with pytest.raises(se.InputError, match=message):
        se.evaluate(rows, accumulator, **arguments)


@pytest.mark.parametrize("other", [{}, np.ones(3), pd.Series([1]), pl.Series([1]), pa.array([1])])
def test_what_is_not_a_frame_is_refused(other):
    with pytest.raises(se.InputError, match="Pass a pandas, polars or Arrow table"):
        se.evaluate(other, se.LogLoss())


def test_importing_the_package_loads_no_engine():
    heavy = {"pyarrow", "pandas", "polars", "dask", "ray", "pyspark", "torch", "river"}
    code = "import sys, streamevals; streamevals.evaluate; print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
