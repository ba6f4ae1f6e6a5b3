"""The metrics of a Spark ML model, from its column of probability vectors."""

from local import local_spark
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler

import streamevals as se

with local_spark() as spark:  # or any SparkSession
    rows = spark.range(50_000).selectExpr("randn(1) AS x", "randn(2) AS noise")
    rows = rows.selectExpr("x", "double(x + noise > 0) AS label")
    rows = VectorAssembler(inputCols=["x"], outputCol="features").transform(rows)
    scored = LogisticRegression(maxIter=3).fit(rows).transform(rows)
    print(se.evaluate(scored, se.BinaryMetrics(), y_true="label", y_pred="probability").result())
