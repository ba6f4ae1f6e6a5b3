"""Whole processes: `replay` of each source, beside reading it whole and scoring with rapidstats."""

import json
import math
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path

from benchmarks.harness import Row, race, run_process
from tests.servers import aws_settings, kafka_cluster, postgres_server, s3_server

ROWS, SQL_ROWS, MESSAGES = 10_000_000, 4_000_000, 1_000_000
ROWS_A_FILE = 1_250_000
QUERY = "select y, p from log"
PEER_SCRIPT = """
import json, sys
import polars as pl, polars_ds as pds
from rapidstats import metrics

source, query = sys.argv[1], sys.argv[-1]
{reading}
print(json.dumps({{
    "f1": metrics.confusion_matrix(rows["y"], rows["p"] >= 0.5).fbeta,
    "roc_auc": metrics.roc_auc(rows["y"], rows["p"]),
    "log_loss": rows.select(pds.query_log_loss("y", "p")).item(),
}}))
"""
BY_ADBC = """
from adbc_driver_{} import dbapi
with dbapi.connect(source.removeprefix("sqlite:///")) as connection, connection.cursor() as cursor:
    cursor.execute(query)
    rows = pl.from_arrow(cursor.fetch_arrow_table())
"""
READINGS = {
    "S3": 'rows = pl.scan_parquet(source + "/*.parquet").select("y", "p").collect()',
    "Delta": 'rows = pl.scan_delta(source).select("y", "p").collect()',
    "Iceberg": """
import glob
from pyiceberg.table import StaticTable
table = StaticTable.from_metadata(max(glob.glob(source + "/metadata/*.json")))
rows = pl.from_arrow(table.scan(selected_fields=("y", "p")).to_arrow())
""",
    "PostgreSQL": BY_ADBC.format("postgresql"),
    "SQLite": BY_ADBC.format("sqlite"),
    "Kafka": """
from confluent_kafka import Consumer, TopicPartition
_, _, brokers, topic = source.split("/")
consumer = Consumer({"bootstrap.servers": brokers, "group.id": "g", "fetch.queue.backoff.ms": 10})
consumer.assign([TopicPartition(topic, number, 0) for number in range(4)])
values = []
while len(values) < int(topic):
    values += [message.value() for message in consumer.consume(50_000, 0.1)]
consumer.close()
rows = pl.read_ndjson(b"\\n".join(values))
""",
}


def serve(folder: Path, pipe: Connection) -> None:
    """Sends the settings, and each source's rows and arguments: of all, and of a quarter."""
    import adbc_driver_postgresql.dbapi as postgresql
    import adbc_driver_sqlite.dbapi as sqlite
    import boto3
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq
    from deltalake import write_deltalake
    from pyiceberg.catalog.sql import SqlCatalog

    rng = np.random.default_rng(0)
    p = 1 / (1 + np.exp(-rng.normal(-1, 2, ROWS)))
    log = pa.table({"id": np.arange(ROWS), "y": 1 * (rng.random(ROWS) < p), "p": p})
    catalog = SqlCatalog("local", uri="sqlite:///:memory:", warehouse=str(folder))
    catalog.create_namespace("ml")
    producer, brokers = kafka_cluster(1, compression="zstd")  # it keeps 5 MB of a partition
    with s3_server() as s3_port, postgres_server("ml") as port:
        os.environ.update(aws_settings(s3_port))
        store = boto3.client("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
        store.create_bucket(Bucket="logs")
        database, found = f"postgresql://ml:ml@127.0.0.1:{port}/postgres", {}
        for connection in (postgresql.connect(database), sqlite.connect(str(folder / "db"))):
            with connection, connection.cursor() as cursor:
                cursor.adbc_ingest("log", log[:SQL_ROWS])
                connection.commit()
        for share in (1, 4):
            delta, iceberg = folder / f"delta-{share}", folder / f"iceberg-{share}"
            table = catalog.create_table(f"ml.t{share}", log.schema, location=str(iceberg))
            for start in range(0, ROWS // share, ROWS_A_FILE):
                part = log[start : start + ROWS_A_FILE]
                pq.write_table(part, folder / "part")
                body = (folder / "part").read_bytes()
                store.put_object(Bucket="logs", Key=f"{share}/{start}.parquet", Body=body)
                write_deltalake(delta, part, mode="append")
                table.append(part)
            for row in log[: (messages := MESSAGES // share)].to_pylist():
                value = f'{{"y":{row["y"]},"p":{min(max(row["p"], 1e-4), 0.9999):.4f}}}'
                producer.produce(str(messages), value, partition=row["id"] % 4)
                if not row["id"] % 50_000:
                    producer.flush()
            producer.flush()
            query = ["--query", f"{QUERY} limit {SQL_ROWS // share}"]
            found[share] = {
                "S3": (ROWS, [f"s3://logs/{share}"]),
                "Delta": (ROWS, [str(delta)]),
                "Iceberg": (ROWS, [str(iceberg)]),
                "PostgreSQL": (SQL_ROWS, [database, *query]),
                "SQLite": (SQL_ROWS, [f"sqlite:///{folder}/db", *query]),
                "Kafka": (MESSAGES, [f"kafka://{brokers}/{messages}"]),
            }
        pipe.send((aws_settings(s3_port), found[1], found[4]))
        pipe.recv()


def contest(name: str, rows: int, arguments: list[str], quarter: list[str]) -> Row:
    replay = ["-m", "streamevals", "replay", "--label", "y", "--score", "p", "--format", "json"]
    outputs: dict[str, tuple[str, float]] = {}

    def process(side: str, program: list[str]) -> None:
        outputs[side] = run_process([sys.executable, *program])

    script = ["-c", PEER_SCRIPT.format(reading=READINGS[name]), *arguments]
    peers = {"read whole + rapidstats": lambda: process("theirs", script)}
    work = f"replay, {rows // 10**6}M rows in {name}"
    row = race(work, lambda: process("ours", replay + arguments), peers, repeats=3)
    process("quarter", replay + quarter)
    overall = json.loads(outputs["ours"][0])["overall"]
    assert overall["n"] == rows
    for metric, value in json.loads(outputs["theirs"][0]).items():
        assert math.isclose(overall["metrics"][metric], value, abs_tol=1e-5), (name, metric)
    ours, theirs, less = (outputs[side][1] for side in ("ours", "theirs", "quarter"))
    memory = f"{ours:,.0f} MB ({less:,.0f} for a quarter) beside {theirs:,.0f} MB"
    return replace(row, note=f"{rows / row.ours:,.0f} rows/s; {memory}")


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        # In a process of its own, since a child's peak memory starts from its parent's.
        context = get_context("spawn")
        pipe, other_end = context.Pipe()
        servers = context.Process(target=serve, args=(Path(name), other_end))
        servers.start()
        other_end.close()
        settings, whole, quarter = pipe.recv()
        os.environ.update(settings, AWS_ALLOW_HTTP="true")
        try:
            for source, (rows, arguments) in whole.items():
                yield contest(source, rows, arguments, quarter[source][1])
        finally:
            pipe.send(None)
            servers.join()
