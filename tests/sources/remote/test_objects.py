import gzip
import json
import socket
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streamevals as se
from streamevals.logs import LogMovedError, find_logs
from tests.servers import aws_settings, free_port

pytestmark = pytest.mark.heavy
FLAGS = "--label y --score p"
RESUME = f"{FLAGS} --save s.state --resume"


@pytest.fixture
def sent(monkeypatch):
    """The key and size of each object, or range, that the server sends."""
    from moto.s3.responses import S3Response

    found, respond = [], S3Response.key_response

    def noting(self, request, *more):
        answer = respond(self, request, *more)
        if request.method == "GET" and isinstance(answer, tuple):
            found.append((request.path.rpartition("/")[2], len(answer[2])))
        return answer

    monkeypatch.setattr(S3Response, "key_response", noting)
    return found


@pytest.fixture
def later(monkeypatch):
    """So that no object is young enough to be opened again."""
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 10)


def test_prefixes_globs_and_partitions(cli, s3, rows, holds):
    a, b, c = rows(), rows(50), rows(25)
    s3.put("logs/day=1/a.parquet", a)
    s3.put("logs/day=2/b c.jsonl", b)
    s3.put("logs/day=2/c[1].gz", gzip.compress(json.dumps(c.to_pylist()).encode()))
    for stray in ("logs/_SUCCESS", "logs/_temporary/0/d", "logs/day=1/.a.crc", "logs-old/e"):
        s3.put(stray, rows())
    s3.put("logs/day=3/", b"")
    report = cli.json(f"replay {s3.url}/logs {FLAGS} --by day")
    assert holds(report, a, b, c)
    assert [(g["key"]["day"], g["n"]) for g in report["groups"]] == [("1", 100), ("2", 75)]
    assert holds(cli.json(f"replay {s3.url}/logs/**/*.parquet {FLAGS}"), a)
    assert holds(cli.json(f"replay {s3.url}/logs/day=[2-9] {FLAGS}"), b, c)
    assert holds(cli.json(f"replay {s3.url}/logs/day=2/c[1].gz {FLAGS}"), c)
    assert holds(cli.json(f"replay {s3.url}/logs/*/a* {s3.url}/logs/ {FLAGS}"), a, b, c)
    assert "no log at" in cli.refusal(f"replay {s3.url}/logs/*.parquet {FLAGS}")
    assert "--score p" in cli.text(f"inspect {s3.url}/logs")


def test_every_page_of_a_listing(s3):
    from moto.s3.models import s3_backends

    backend = s3_backends["123456789012"]["aws"]
    for number in range(1100):
        backend.put_object(s3.url.removeprefix("s3://"), f"logs/{number}.csv", b"y,p\n")
    assert len(find_logs([f"{s3.url}/logs"])) == 1100


def test_a_spark_stream_and_a_part_of_a_table(cli, s3, rows, holds):
    s3.put("out/a.parquet", a := rows())
    s3.put("out/b.parquet", rows())
    s3.put("out/_spark_metadata/0", 'v1\n{"path": "s3a://x/out/a.parquet"}')
    assert holds(cli.json(f"replay {s3.url}/out {FLAGS}"), a)
    s3.put("out/_delta_log/0.json", "{}")
    for argument in ("out/a.parquet", "out/*.parquet", ""):
        assert "is a Delta table" in cli.refusal(f"replay {s3.url}/{argument} {FLAGS}")


def test_only_the_needed_columns_of_new_objects_are_fetched(cli, s3, rows, holds, sent, later):
    a, b = rows(20_000), rows(20_000)
    wide = pa.array([np.random.default_rng(i).bytes(400) for i in range(20_000)])
    s3.put("logs/a.parquet", a.append_column("features", wide))
    assert holds(cli.json(f"replay {s3.url}/logs {RESUME}"), a)
    assert 0 < sum(size for _, size in sent) < wide.nbytes / 8
    sent.clear()
    s3.put("logs/b.parquet", b)
    assert holds(cli.json(f"replay {s3.url}/logs {RESUME}"), a, b)
    assert {key for key, _ in sent} == {"b.parquet"}


def test_a_compaction_adds_nothing_and_an_overlap_is_refused(cli, s3, rows, holds):
    line, a, b, c = f"replay {s3.url}/logs {RESUME}", rows(300), rows(300), rows(300)
    s3.put("logs/a.jsonl", a)
    s3.put("logs/b.parquet", b)
    assert holds(cli.json(line), a, b)
    s3.put("logs/ab.parquet", pa.concat_tables([b, a]))
    s3.delete("logs/a.jsonl"), s3.delete("logs/b.parquet")
    assert holds(cli.json(line), a, b)
    s3.put("logs/bc.parquet", pa.concat_tables([b, c]))
    assert "holds rows that were counted" in cli.refusal(line)


def test_an_object_that_gains_lines_is_read_on(cli, s3, rows, holds):
    line, a, b = f"replay {s3.url}/a.jsonl {RESUME}", rows(10_000), rows()
    s3.put("a.jsonl", a)
    assert holds(cli.json(line), a)
    s3.put("a.jsonl", pa.concat_tables([a, b]))
    assert holds(cli.json(line), a, b)


@pytest.mark.parametrize("size", [10, 40_000])
def test_an_edit_that_keeps_the_size_is_refused(cli, s3, rows, holds, size, monkeypatch):
    line, a = f"replay {s3.url}/a.parquet {RESUME}", rows(size)
    plain = dict(compression="none", use_dictionary=False, write_statistics=False)
    s3.put("a.parquet", a, **plain)
    cli.text(line)
    s3.put("a.parquet", a, **plain)
    assert holds(cli.json(line), a)
    p = a["p"].to_numpy().copy()
    p[size // 2] = 0.5
    s3.put("a.parquet", a.set_column(2, "p", pa.array(p)), **plain)
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 10)
    assert "start a new state" in cli.refusal(line)


def test_an_object_that_is_replaced_while_it_is_read(s3):
    s3.put("a.csv", b"1" * 500_000)
    [log] = find_logs([f"{s3.url}/a.csv"])
    with pytest.raises(LogMovedError), log.open() as stream:
        stream.read(10)
        s3.put("a.csv", b"2" * 500_000)
        stream.read()


def test_labels_compare_and_dask(cli, s3, rows, holds):
    a, b = rows(), rows()
    for name, table in {"a": a, "b": b}.items():
        s3.put(f"logs/{name}.parquet", table.append_column("q", table["p"]))
        s3.put(f"truth/{name}.jsonl", table.select(["id", "y"]))
    joined = f"replay {s3.url}/logs {FLAGS} --labels {s3.url}/truth --id id"
    assert holds(cli.json(joined), a, b)
    assert holds(cli.json(f"{joined} --save j.state --resume"), a, b)
    assert cli.json(f"compare {s3.url}/logs {FLAGS} --score q")["rows"]["used"] == 200
    assert holds(cli.json(f"replay {s3.url}/logs {FLAGS} --dask local --save s.state"), a, b)
    assert holds(cli.json(f"replay {s3.url}/logs {RESUME}"), a, b)


def test_states_by_url(cli, s3, rows, holds):
    a, b = rows(), rows()
    for name, table in {"a": a, "b": b}.items():
        s3.put(f"{name}.parquet", table)
        cli.text(f"replay {s3.url}/{name}.parquet {FLAGS} --save {s3.url}/s/{name}.state")
    assert holds(cli.json(f"merge {s3.url}/s/*.state --save {s3.url}/all.state"), a, b)
    assert "score_ks" in cli.metrics(f"show {s3.url}/all.state --reference {s3.url}/s/a.state")
    assert cli.run(f"check {s3.url}/all.state n>=201").returncode == 1
    assert "0." in cli.text(f"compare {s3.url}/s/a.state {s3.url}/s/b.state")
    assert "count twice" in cli.refusal(f"merge {s3.url}/all.state {s3.url}/s/a.state")
    assert "not a state" in cli.refusal(f"merge {s3.url}/all.state --save {s3.url}/a.parquet")
    assert f"{s3.url}/none: No such file" in cli.refusal(f"show {s3.url}/none")
    assert "bucket" in cli.refusal(f"merge {s3.url}/all.state --save s3://none/a.state")
    se.load(f"{s3.url}/all.state").save(f"{s3.url}/copy.gz")
    assert se.from_bytes(s3.get("copy.gz")).n == 200


def test_a_state_that_changed_since_it_was_read_is_kept(s3):
    url, theirs = f"{s3.url}/s.state", se.ROCAUC()
    se.ROCAUC().save(url)
    ours = se.load(url)
    theirs.update([1], [1])
    s3.put("s.state", theirs.to_bytes())
    with pytest.raises(se.StateError, match="another process"):
        ours.save(url)
    assert s3.get("s.state") == theirs.to_bytes()
    se.load(url).merge(theirs).save(url)
    assert se.load(url).n == 2


def test_a_monitor_does_not_save_over_another_writer(s3, rows, monitor):
    watching = monitor(f"{s3.url}/logs", f"{s3.url}/s.state")
    s3.put("logs/a.parquet", rows())
    watching.cycle()
    assert se.from_bytes(s3.get("s.state")).n == 100
    s3.put("s.state", theirs := se.ROCAUC().to_bytes())
    assert "another process" in watching.close() and s3.get("s.state") == theirs


def test_kills_lose_and_repeat_nothing(cli, s3, rows, holds, kill):
    line, tables = f"replay {s3.url}/logs {FLAGS} --save {s3.url}/s.state --resume", []
    for place in [("write_object", "return"), ("Run.add", "return"), ("refuse_if_changed", "call")]:
        tables.append(rows())
        s3.put(f"logs/{len(tables)}.parquet", tables[-1])
        kill(line, *place)
        assert holds(cli.json(f"show {s3.url}/s.state"), tables[0])
    assert holds(cli.json(line), *tables)


def test_a_store_that_is_down(cli, s3, rows, holds, monitor, monkeypatch):
    line, watching = f"replay {s3.url}/logs {RESUME}", monitor(f"{s3.url}/logs")
    s3.put("logs/a.parquet", a := rows())
    cli.text(line), watching.cycle()
    s3.put("logs/b.parquet", b := rows())
    saved, now = (cli.folder / "s.state").read_bytes(), time.time
    with monkeypatch.context() as patch:
        for name, value in aws_settings(free_port()).items():
            patch.setenv(name, value)
        assert f"{s3.url}/logs cannot be read" in cli.refusal(line)
        assert (cli.folder / "s.state").read_bytes() == saved
        watching.cycle()
        assert not any(log.gone for log in watching.follower.run.cursor.logs)
        patch.setattr(time, "time", lambda: now() + 61)
        watching.cycle()
        assert "unreadable_log" in [each.alert for each in watching.status.incidents]
    watching.cycle()
    assert (watching.status.rows.used, watching.status.unread) == (200, [])
    assert holds(cli.json(line), a, b)


def test_local_files_go_on_while_a_store_is_down(cli, s3, rows, monitor, monkeypatch):
    logs = f"{s3.url}/logs/*.parquet local"
    (cli.folder / "local").mkdir()
    s3.put("logs/a.parquet", a := rows())
    pq.write_table(b := rows(), "local/b.parquet")
    watching = monitor(logs)
    watching.cycle(), watching.close()
    s3.put("logs/c.parquet", rows())
    with monkeypatch.context() as patch:
        for name, value in aws_settings(free_port()).items():
            patch.setenv(name, value)
        watching = monitor(logs)  # which knows the objects only from its state
        pq.write_table(rows(), "local/d.parquet")
        pq.write_table(a, "local/download.parquet")
        pq.write_table(b[::-1], "local/compacted.parquet")
        (cli.folder / "local/b.parquet").unlink()
        watching.cycle()
        assert (watching.status.rows.used, watching.status.state.state) == (300, "unknown")
        gone = [log.file.name for log in watching.follower.run.cursor.logs if log.gone]
        assert gone == ["b.parquet"]
    watching.cycle()
    assert (watching.status.rows.used, watching.status.unread) == (400, [])


def test_a_silent_store_does_not_slow_the_polls(cli, s3, rows, monitor, monkeypatch):
    monkeypatch.setattr("streamevals.monitor.listings.SPARE_SECONDS", 0.5)
    s3.put("logs/a.parquet", rows())
    watching = monitor(f"{s3.url}/logs local.csv")
    watching.cycle()
    cli.write("local.csv", "y,p\n")
    with socket.create_server(("127.0.0.1", 0)) as silent, monkeypatch.context() as patch:
        for name, value in aws_settings(silent.getsockname()[1]).items():
            patch.setenv(name, value)
        began = time.monotonic()
        for count in range(101, 105):
            cli.append("local.csv", f"1,0.{count}\n")
            watching.cycle()
            assert (watching.status.rows.used, watching.status.state.state) == (count, "unknown")
        assert time.monotonic() - began < 20
        assert "has not answered" in watching.status.unread[0]
    while watching.status.unread:
        assert time.monotonic() - began < 90
        time.sleep(0.2), watching.cycle()
    assert watching.status.rows.used == 104


def test_a_store_that_refuses_the_keys(cli, s3, rows, monkeypatch):
    s3.put("logs/a.parquet", rows())
    monkeypatch.setattr("moto.settings.INITIAL_NO_AUTH_ACTION_COUNT", 0)
    error = cli.refusal(f"replay {s3.url}/logs/ {FLAGS}")
    assert "cannot be read" in error and "dummy-secret" not in error


def test_an_empty_object_does_not_hide_the_prefix_of_its_name(cli, s3):
    s3.put("m", b""), s3.put("m/a.csv", b"y,p\n1,0.9\n")
    assert cli.json(f"replay {s3.url}/m/ {FLAGS}")["rows"]["used"] == 1
