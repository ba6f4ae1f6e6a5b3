import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from tests.servers import aws_settings, free_port

pytestmark = pytest.mark.heavy
FLAGS = "--label y --score p"
RESUME = f"replay t {FLAGS} --save s.state --resume"


def delta(location, **settings):
    from deltalake import DeltaTable, write_deltalake

    def opened():
        return DeltaTable(location, storage_options=settings)

    def append(rows, **options):
        write_deltalake(location, rows, mode="append", storage_options=settings, **options)

    return SimpleNamespace(
        opened=opened,
        append=append,
        delete=lambda condition: opened().delete(condition),
        compact=lambda: opened().optimize.compact(),
    )


def iceberg(location, **settings):
    from pyiceberg.catalog.sql import SqlCatalog
    from pyiceberg.io.pyarrow import _dataframe_to_data_files
    from pyiceberg.table.snapshots import Operation

    catalog = SqlCatalog("local", uri="sqlite:///:memory:", warehouse=location, **settings)
    catalog.create_namespace("ml")

    def opened():
        return catalog.load_table("ml.t")

    def append(rows):
        catalog.create_table_if_not_exists("ml.t", rows.schema, location=location).append(rows)

    def compact():
        """pyiceberg has no compaction, so its rewrite is marked as Spark marks one."""
        table = opened()
        with table.transaction() as change, change.update_snapshot().overwrite() as rewrite:
            for task in table.scan().plan_files():
                rewrite.delete_data_file(task.file)
            for file in _dataframe_to_data_files(table.metadata, table.scan().to_arrow(), table.io):
                rewrite.append_data_file(file)
        path = Path(table.metadata_location)
        metadata = json.loads(path.read_text())
        metadata["snapshots"][-1]["summary"]["operation"] = Operation.REPLACE.value
        path.write_text(json.dumps(metadata))

    return SimpleNamespace(
        opened=opened, append=append, delete=lambda where: opened().delete(where), compact=compact
    )


@pytest.fixture(params=[delta, iceberg])
def make(request, cli):
    return lambda: request.param(str(cli.folder / "t"))


@pytest.fixture
def table(make):
    return make()


def high(rows):
    return rows.filter(pc.field("p") >= 0.3)


def test_the_current_rows(cli, table, rows, holds):
    table.append(a := rows())
    table.append(b := rows())
    table.delete("p < 0.3")
    assert holds(cli.json(f"replay t t/ {FLAGS}"), high(a), high(b))
    assert "--score p" in cli.text("inspect t")
    assert 'no column "risk"' in cli.refusal("replay t --score risk")
    assert "--dask spreads files" in cli.refusal(f"replay t {FLAGS} --dask local")
    pq.write_table(a.select(["id", "p"]), "scores.parquet")
    assert holds(cli.json(f"replay scores.parquet {FLAGS} --labels t --id id"), high(a))
    assert cli.json(f"compare t {FLAGS} --score q --column q=1-p")["rows"]["used"] > 100


def test_appends_count_and_compactions_do_not(cli, table, rows, holds):
    table.append(a := rows())
    table.append(b := rows())
    assert holds(cli.json(f"replay t {FLAGS} --save s.state"), a, b)
    table.compact()
    assert holds(cli.json(RESUME), a, b)
    table.append(c := rows())
    table.compact()
    table.append(d := rows())
    assert holds(cli.json(RESUME), a, b, c, d)
    assert holds(cli.json(RESUME), a, b, c, d)
    cli.text(f"replay t {FLAGS} --save other.state")
    assert "count twice" in cli.refusal("merge s.state other.state")


def test_only_a_change_to_counted_rows_is_refused(cli, table, rows, holds):
    table.append(a := rows())
    cli.text(RESUME)
    table.append(b := rows())
    table.delete("id >= 100 and p < 0.3")
    assert holds(cli.json(RESUME), a, high(b))
    table.delete("id < 100")
    table.append(c := rows())
    assert "had counted rows deleted or rewritten" in cli.refusal(RESUME)
    assert holds(cli.json(f"{RESUME} --allow-repeats"), a, high(b), c)
    assert holds(cli.json(RESUME), a, high(b), c)
    assert "would lose" in cli.refusal(f"replay t {FLAGS} --save s.state")


@pytest.mark.parametrize("compactions", [1, 2])
def test_allowed_repeats_never_count_a_new_row_twice(cli, table, rows, holds, compactions):
    table.append(a := rows())
    cli.text(RESUME)
    new = []
    for _ in range(compactions):
        new.append(rows())
        table.append(new[-1])
        table.compact()
    table.delete("id < 100 or p < 0.3")
    assert "had counted rows deleted or rewritten" in cli.refusal(RESUME)
    assert holds(cli.json(f"{RESUME} --allow-repeats"), a, *map(high, new))


def test_a_delete_in_one_partition_of_a_compaction(cli, rows):
    table = delta("t")
    for batch in ("counted", "new"):
        for day in "12":
            table.append(rows(day=day, batch=batch), partition_by=["day"])
        if batch == "counted":
            cli.text(f"{RESUME} --by batch")
    table.compact()
    table.delete("id = 0")
    groups = cli.json(f"{RESUME} --by batch --allow-repeats")["groups"]
    assert [group["n"] for group in groups if group["key"]["batch"] == "new"] == [200]


def test_a_table_that_was_made_anew_or_copied_is_refused(cli, make, rows):
    make().append(a := rows())
    cli.text(RESUME)
    shutil.copytree("t", "copy")
    assert "copy of it" in cli.refusal(f"replay t copy {FLAGS}")
    shutil.rmtree("t")
    make().append(a)
    assert "made anew" in cli.refusal(RESUME)


def test_a_monitor_follows(table, rows, monitor):
    watching = monitor("t")
    for count in (0, 100, 200):
        watching.cycle()
        assert (watching.status.rows.used, watching.status.unread) == (count, [])
        table.append(rows())
    table.delete("id < 10")
    watching.cycle()
    assert watching.status.rows.used == 200 and "counted rows" in watching.status.unread[0]


def test_a_table_in_a_store_that_is_down_has_not_become_files(cli, s3, rows, monitor, monkeypatch):
    delta(f"{s3.url}/t", **s3.settings, AWS_ALLOW_HTTP="true").append(rows())
    watching = monitor(f"{s3.url}/t local.parquet")
    watching.cycle()
    pq.write_table(rows(), "local.parquet")
    for name, value in aws_settings(free_port()).items():
        monkeypatch.setenv(name, value)
    watching.cycle()
    assert (watching.status.rows.used, len(watching.status.unread)) == (200, 1)


def test_in_an_object_store(cli, s3, rows, holds):
    endpoint = s3.settings["AWS_ENDPOINT_URL"]
    keys = {"s3.access-key-id": "dummy", "s3.secret-access-key": "dummy", "s3.region": "us-east-1"}
    tables = {
        "d": delta(f"{s3.url}/d", **s3.settings, AWS_ALLOW_HTTP="true"),
        "i": iceberg(f"{s3.url}/i", **keys, **{"s3.endpoint": endpoint}),
    }
    for name, table in tables.items():
        line = f"replay {s3.url}/{name} {FLAGS} --save {name}.state --resume"
        table.append(a := rows())
        assert holds(cli.json(line), a)
        table.append(b := rows())
        assert holds(cli.json(line), a, b)


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_new_delta_files_give_the_slices_that_a_scan_does(cli, rows, mapping):
    from datetime import UTC, date, datetime

    values = dict(
        zone="a b/007%", day=date(2024, 3, 1), at=datetime(2024, 3, 1, 9, tzinfo=UTC), on=True
    )
    table, by = delta("t"), " ".join(f"--by {name}" for name in [*values, "arm"])
    settings = {"delta.columnMapping.mode": mapping}
    table.append(rows(**values, arm=7.0), partition_by=[*values], configuration=settings)
    cli.text(f"{RESUME} {by}")
    table.append(rows(**values, arm=7.0))
    resumed, whole = (cli.json(f"{line} {by}")["groups"] for line in (RESUME, f"replay t {FLAGS}"))
    assert [(g["key"], g["n"]) for g in resumed] == [(whole[0]["key"], 200)]


def test_delta_deletion_vectors(cli, rows, holds):
    """deltalake writes none. This one is the inline example of the protocol's specification."""
    table = delta("t")
    table.append(a := rows(40), configuration={"delta.enableDeletionVectors": "true"})
    cli.text(RESUME)
    log = cli.folder / "t/_delta_log"
    actions = map(json.loads, (log / f"{0:020}.json").read_text().splitlines())
    [file] = [action["add"] for action in actions if "add" in action]
    inline = "^Bg9^0rr910000000000iXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L"
    vector = dict(storageType="i", pathOrInlineDv=inline, sizeInBytes=44, cardinality=6)
    commit = [{"remove": file}, {"add": file | {"deletionVector": vector}}]
    (log / f"{1:020}.json").write_text("\n".join(map(json.dumps, commit)))
    kept = [row for row in range(40) if row not in (3, 4, 7, 11, 18, 29)]
    assert holds(cli.json(f"replay t {FLAGS}"), a.take(kept))
    assert "counted rows deleted" in cli.refusal(RESUME)


def test_delta_history_that_is_gone(cli, rows):
    table = delta("t")
    table.append(rows())
    cli.text(RESUME)
    table.append(rows())
    table.compact()
    table.opened().vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert "vacuumed" in cli.refusal(RESUME)
    table.opened().create_checkpoint()
    for version in (0, 1):
        (cli.folder / f"t/_delta_log/{version:020}.json").unlink()
    assert "no longer has the log of version 1" in cli.refusal(RESUME)


def test_a_folder_that_became_a_table_is_not_counted_again(cli, rows):
    from deltalake import convert_to_deltalake

    (cli.folder / "t").mkdir()
    pq.write_table(rows(), "t/a.parquet")
    cli.text(RESUME)
    convert_to_deltalake("t")
    assert "a.parquet" in cli.refusal(RESUME)


def test_iceberg_renames_rollbacks_and_rival_metadata(cli, rows, holds):
    table = iceberg(str(cli.folder / "t"))
    table.append(a := rows().rename_columns({"p": "old"}))
    first = table.opened().current_snapshot().snapshot_id
    table.opened().update_schema().rename_column("old", "p").commit()
    table.append(b := rows())
    a = a.rename_columns({"old": "p"})
    assert holds(cli.json(RESUME), a, b)
    table.opened().manage_snapshots().rollback_to_snapshot(first).commit()
    assert "snapshot" in cli.refusal(RESUME)
    current = table.opened().metadata_location
    shutil.copy(current, current.replace(".metadata", "-failed.metadata"))
    assert "Name the one" in cli.refusal(f"replay t {FLAGS}")
    assert holds(cli.json(f"replay {current} {FLAGS}"), a)


def test_a_dropped_iceberg_table_is_not_taken_for_its_successor(cli, rows):
    dropped, successor = (iceberg(str(cli.folder / "t")) for _ in range(2))
    dropped.append(rows()), dropped.append(rows())
    successor.append(rows())
    assert "Name the one" in cli.refusal(f"replay t {FLAGS}")


def test_iceberg_position_deletes(cli, rows, holds):
    """pyiceberg writes none, but commits one that it is given."""
    from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
    from pyiceberg.typedef import Record

    table = iceberg(str(cli.folder / "t"))
    table.append(a := rows())
    cli.text(RESUME)
    [task], path = table.opened().scan().plan_files(), cli.folder / "t/data/deletes.parquet"
    pq.write_table(pa.table({"file_path": [task.file.file_path] * 2, "pos": [0, 1]}), path)
    deletes = DataFile.from_args(
        content=DataFileContent.POSITION_DELETES,
        file_path=str(path),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=2,
        file_size_in_bytes=path.stat().st_size,
    )
    deletes.spec_id = 0
    with table.opened().transaction() as change, change.update_snapshot().overwrite() as commit:
        commit.append_data_file(deletes)
    assert holds(cli.json(f"replay t {FLAGS}"), a[2:])
    assert "counted rows deleted" in cli.refusal(RESUME)


def test_a_filter_works_on_the_text_of_a_delta_table(cli):
    rows = {"y": [1, 0, 1], "p": [0.9, 0.2, 0.1], "c": ["de", "de", "fr"], "m": [{"k": "a"}] * 3}
    delta("t").append(pa.table(rows))
    found = cli.json(f"replay t {FLAGS} --by m.k --filter c='de'")
    assert [(group["key"], group["n"]) for group in found["groups"]] == [({"m.k": "a"}, 2)]


def test_the_files_of_a_counted_table_are_not_counted_again(cli):
    rows = pa.table({"y": [1, 0], "p": [0.9, 0.2]})
    delta("t").append(rows), pq.write_table(rows, "export.parquet")
    cli.json(RESUME)
    assert "may hold its rows" in cli.refusal(RESUME.replace(" t ", " export.parquet "))
    shutil.rmtree("t/_delta_log")
    assert "may hold its rows" in cli.refusal(RESUME)
    assert [cli.json(RESUME + more)["rows"]["used"] for more in (" --allow-repeats", "")] == [4, 4]
