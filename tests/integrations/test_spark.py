import numpy as np
import pytest
from pytest import approx

import streamevals as se
from examples.engines.local import local_spark

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def spark():
    with local_spark() as spark:
        yield spark


def test_a_retried_task_changes_nothing(spark, rows, tmp_path):
    def fail_once(batches):
        yield from batches
        if not (tmp_path / "failed").exists():
            (tmp_path / "failed").touch()
            raise OSError("The disk is lost.")

    frame = spark.createDataFrame(rows).repartition(4)
    found = se.evaluate(frame.mapInArrow(fail_once, frame.schema), se.ROCAUC())
    assert (tmp_path / "failed").exists()
    assert found.to_bytes() == se.evaluate(rows, se.ROCAUC()).to_bytes()


def test_ml_vectors_may_be_dense_sparse_or_null(spark):
    from pyspark.ml.linalg import Vectors

    vectors = [Vectors.dense(0.2, 0.7, 0.1), Vectors.sparse(3, {1: 0.6, 2: 0.4}), None]
    frame = spark.createDataFrame(zip([1.0, 2.0, 0.0], vectors, strict=True), ["label", "score"])
    found = se.evaluate(frame, se.LogLoss(), skip_missing=True)
    assert (found.n, found.result()) == (2, approx(-np.log([0.7, 0.4]).mean()))


def test_another_error_of_a_worker_keeps_its_message(spark):
    frame = spark.range(2).selectExpr("id AS label", "double(raise_error('no model')) AS score")
    with pytest.raises(Exception, match="no model"):
        se.evaluate(frame, se.ROCAUC())
