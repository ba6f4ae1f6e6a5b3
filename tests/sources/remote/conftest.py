import json
import signal
import subprocess
import sys
import uuid
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from streamevals.cli.flags import GroupingFlags, PredictionFlags, ReadingFlags
from streamevals.cli.monitor import Alerting, Following, monitor_of
from streamevals.cli.source_flags import SourceFlags
from tests.servers import aws_settings, s3_server

KILLER = """
import os, sys
from streamevals.cli import main

def trace(frame, event, _):
    if [frame.f_code.co_qualname, event] == sys.argv[1:3]:
        os.kill(os.getpid(), 9)
sys.setprofile(trace)
main(sys.argv[3:])
"""


@pytest.fixture
def rows():
    """Gives new rows at each call."""
    rng, made = np.random.default_rng(0), [0]

    def draw(size=100, **constants):
        p = rng.uniform(0.01, 0.99, size)
        made[0] += size
        columns = {
            "id": np.arange(made[0] - size, made[0]),
            "y": 1 * (rng.random(size) < p),
            "p": p,
        }
        return pa.table(columns | {name: [value] * size for name, value in constants.items()})

    return draw


@pytest.fixture
def holds():
    """Whether a report is of just the rows of these tables."""

    def check(report, *tables):
        y, p = (np.concatenate([table[name] for table in tables]) for name in "yp")
        found = report["overall"]
        assert found["n"] == len(y)
        assert found["metrics"]["log_loss"] == pytest.approx(log_loss(y, p))
        assert found["metrics"]["roc_auc"] == pytest.approx(roc_auc_score(y, p), abs=1e-4)
        return True

    return check


@pytest.fixture
def kill():
    """Runs a command until a function's "call" or "return"."""

    def run(line, function, event):
        done = subprocess.run([sys.executable, "-c", KILLER, function, event, *line.split()])
        assert done.returncode == -signal.SIGKILL

    return run


@pytest.fixture
def monitor(cli):
    def make(log, save="live.state", **connecting):
        groups = (
            Following(save),
            PredictionFlags(score="p"),
            ReadingFlags(label="y"),
            GroupingFlags(),
            Alerting(),
        )
        return monitor_of(log.split(), *groups, SourceFlags(**connecting))

    return make


@pytest.fixture(scope="session")
def s3_port():
    with s3_server() as port:
        yield port


@pytest.fixture
def s3(s3_port, monkeypatch):
    """A new bucket."""
    import boto3
    import pyarrow.parquet as pq

    settings = aws_settings(s3_port)
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    client, bucket = boto3.client("s3", endpoint_url=settings["AWS_ENDPOINT_URL"]), uuid.uuid4().hex
    client.create_bucket(Bucket=bucket)

    def put(key, content, **options):
        if key.endswith(".parquet"):
            pq.write_table(content, sink := pa.BufferOutputStream(), **options)
            content = sink.getvalue().to_pybytes()
        elif isinstance(content, pa.Table):
            content = "\n".join(map(json.dumps, content.to_pylist()))
        client.put_object(Bucket=bucket, Key=key, Body=content)

    return SimpleNamespace(
        url=f"s3://{bucket}",
        settings=settings,
        put=put,
        get=lambda key: client.get_object(Bucket=bucket, Key=key)["Body"].read(),
        delete=lambda key: client.delete_object(Bucket=bucket, Key=key),
    )
