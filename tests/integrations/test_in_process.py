import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

import streamevals as se


@pytest.mark.parametrize(
    "convert", [pa.Table.to_pandas, pl.from_arrow, lambda table: table.to_reader(2)]
)
def test_an_error_gives_the_row_of_the_frame_counting_those_skipped(convert):
    table = pa.table({"label": [1, 0, None, 1], "score": [0.5, 0.5, 0.5, 1.7]})
    with pytest.raises(se.InputError, match=r"^Column 'score', row 3: 1\.7"):
        se.evaluate(convert(table), se.LogLoss(), skip_missing=True)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_lists_of_uneven_length_are_refused(make):
    frame = make({"label": [0, 1, 1], "score": [[0.5, 0.5], [0.2, 0.3, 0.5], [0.5, 0.5]]})
    with pytest.raises(se.InputError, match=r"Column 'score', row 1: .* is not a list of 2"):
        se.evaluate(frame, se.LogLoss())


def test_a_lazy_frame_computes_only_the_needed_columns():
    lazy = pl.LazyFrame({"label": [1, 0], "score": [0.9, 0.1], "note": ["a", "b"]})
    failing = lazy.with_columns(pl.col("note").cast(pl.Int64))
    assert se.evaluate(failing, se.ROCAUC()).result() == 1


@pytest.mark.parametrize(
    "scores",
    [
        pa.FixedShapeTensorArray.from_numpy_ndarray(np.array([[0.2, 0.8], [0.6, 0.4]])),
        pa.array([[0.2, 0.8], [0.6, 0.4]], pa.list_(pa.float64(), 2)),
        pa.array([[1.0, 0.0], [0.2, 0.8], [0.6, 0.4]])[1:],
        pa.array([0.8, 0.4]).dictionary_encode(),
    ],
)
def test_each_layout_of_arrow_gives_the_same_scores(scores):
    found = se.evaluate(pa.table({"label": [1, 0], "score": scores}), se.LogLoss())
    assert found.result() == approx(-np.log([0.8, 0.6]).mean())


def test_large_ids_beside_a_null_stay_apart():
    ids = pa.array([2**60, 2**60 + 1, None])
    table = pa.table({"label": [1] * 3, "score": [0.5] * 3, "id": ids})
    groups = se.evaluate(table, se.Grouped(se.LogLoss(), by="id"))
    assert {report.key["id"] for report in groups.result()} == {str(2**60), str(2**60 + 1), None}


def test_pandas_columns_may_be_numbered_categorical_or_of_mixed_objects():
    frame = pd.DataFrame([[0.2, 0.8], [0.6, 0.4], [0.5, 0.5]], index=[9, 9, 1])
    frame = frame.assign(label=pd.Categorical([1, 0, None]), shop=[7, "7", None])
    template = se.Grouped(se.LogLoss(), by="shop")
    (report,) = se.evaluate(frame, template, y_pred=[1, 0], skip_missing=True).result()
    assert (report.key, report["log_loss"]) == ({"shop": "7"}, approx(-np.log([0.8, 0.6]).mean()))


@pytest.mark.parametrize("make", [pd.DataFrame, pa.table])
def test_two_columns_of_one_name_must_agree(make):
    def frame(copy):
        columns, names = [[1], [0.5], [copy]], ["label", "score", "score"]
        if make is pa.table:
            return pa.table(columns, names=names)
        return pd.DataFrame(np.transpose(columns), columns=names)

    assert se.evaluate(frame(0.5), se.LogLoss()).result() == approx(np.log(2))
    with pytest.raises(se.InputError, match="named 'score', and they differ"):
        se.evaluate(frame(0.25), se.LogLoss())


@pytest.mark.parametrize("positive", [None, "spam"])
def test_scores_may_name_their_classes(positive):
    yes, no = (positive, "ham") if positive else (True, False)
    frame = pd.DataFrame({"label": [yes], "score": [{yes: 0.75, no: 0.25}], yes: 0.75, no: 0.25})
    for y_pred in ("score", [yes, no]):
        found = se.evaluate(frame, se.BinaryMetrics(positive=positive), y_pred=y_pred)
        assert found.result()["log_loss"] == approx(-np.log(0.75))


def test_classes_of_text_that_the_accumulator_knows_stay_text():
    matrix = se.ConfusionMatrix()
    matrix.update(["1", "NA"], ["1", "NA"])
    found = se.evaluate(pa.table({"label": ["1", "NA"], "score": ["1", "1"]}), matrix).result()
    assert found.to_dict() == {"labels": ["1", "NA"], "counts": [[2, 0], [1, 1]]}


def test_outputs_of_one_value_a_row_are_that_value():
    assert se.evaluate(pa.table({"label": [[1], [0]], "score": [[0.9], [0]]}), se.ROCAUC()).n == 2


def test_a_polars_that_cannot_collect_in_batches(monkeypatch):
    monkeypatch.delattr(pl.LazyFrame, "collect_batches", raising=False)
    assert se.evaluate(pl.LazyFrame({"label": [1, 0], "score": [0.9, 0.1]}), se.ROCAUC()).n == 2


class Stream:
    """Of a library that streamevals has never heard of."""

    def __init__(self, table):
        self.export = table.__arrow_c_stream__

    def __arrow_c_stream__(self, requested_schema=None):
        return self.export(requested_schema)


SCORED = pa.table({'the "label"': [1, 0, 1, 0], "score": [0.9, 0.6, 0.4, 0.1]})
STREAMS = {
    "batches": lambda: iter(SCORED.to_batches(max_chunksize=3)),
    "frames": lambda: [SCORED[:1].to_pandas(), pl.from_arrow(SCORED[1:3]), SCORED[3:]],
    "any stream": lambda: Stream(SCORED),
    "relation": lambda: duckdb.from_arrow(SCORED).project("*, error('not to be read') as other"),
}


@pytest.mark.parametrize("make", STREAMS.values(), ids=STREAMS)
def test_streams(make):
    assert se.evaluate(make(), se.ROCAUC(), y_true='the "label"').result() == 0.75
    with pytest.raises(se.InputError, match="no column 'y'"):
        se.evaluate(make(), se.ROCAUC(), y_true="y")


def test_rows_are_numbered_through_all_the_parts():
    parts = [pa.table({"label": [1, 0], "score": scores}) for scores in ([0.5, 0.5], [0.5, None])]
    with pytest.raises(se.InputError, match="row 3"):
        se.evaluate(parts, se.ROCAUC())
    assert se.evaluate(iter(()), se.ROCAUC()).n == 0
