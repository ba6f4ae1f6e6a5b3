"""Ray and Spark on this machine alone, for the examples. On a cluster you need none of this."""

import os
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, on Linux too: keep to loopback
}


@cache
def ray_home():
    """One for the whole process, since Ray keeps its access token there between starts."""
    return tempfile.TemporaryDirectory()


@contextmanager
def local_ray():
    if "ray" in sys.modules and not os.environ.items() >= RAY_SETTINGS.items():
        raise RuntimeError("Ray reads its settings on import. Import it inside local_ray().")
    os.environ.update(RAY_SETTINGS)
    import ray

    # Without this file Ray asks cloud metadata servers where it runs, even with reporting off.
    Path(ray_home().name, "ray_bootstrap_config.yaml").write_text("{}")
    with patch.dict(os.environ, HOME=ray_home().name):
        ray.init("local", num_cpus=2, resources={"TPU": 0}, include_dashboard=False)
    try:
        yield ray
    finally:
        ray.shutdown()


@contextmanager
def local_spark(memory="1g"):
    from pyspark.sql import SparkSession

    settings = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    options = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": memory,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    master = "local[2,2]"  # two threads, and two attempts at each task
    builder = SparkSession.builder.master(master).config(map=options)
    with patch.dict(os.environ, settings), builder.getOrCreate() as spark:
        yield spark
