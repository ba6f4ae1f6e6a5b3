"""Ray and Spark on this machine alone, for the examples. On a cluster you need none of this."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, on Linux too: keep to loopback
}


@contextmanager
def local_ray():
    if "ray" in sys.modules and not os.environ.items() >= RAY_SETTINGS.items():
        raise RuntimeError("Ray reads its settings on import. Import it inside local_ray().")
    os.environ.update(RAY_SETTINGS)
    import ray

    with tempfile.TemporaryDirectory() as home:
        # Without this file Ray asks cloud metadata servers where it runs, even with reporting off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        with patch.dict(os.environ, HOME=home):
            ray.init("local", num_cpus=2, resources={"TPU": 0}, include_dashboard=False)
        try:
            yield ray
        finally:
            ray.shutdown()


@contextmanager
def local_spark():
    from pyspark.sql import SparkSession

    settings = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    options = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with patch.dict(os.environ, settings):
        # Two threads, and two attempts at each task.
        with SparkSession.builder.master("local[2,2]").config(map=options).getOrCreate() as spark:
            yield spark
