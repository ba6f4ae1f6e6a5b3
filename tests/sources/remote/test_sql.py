import os
import signal
import sqlite3
import subprocess
import sys
import time
import uuid
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pytest

import streamevals as se
from tests.servers import free_port, postgres_server

pytestmark = pytest.mark.heavy
FLAGS = "--label y --score p"
PASSWORD = "hunter2secret"


@pytest.fixture(scope="module")
def postgres():
    with postgres_server(PASSWORD) as port:
        yield f"postgresql://ml:{PASSWORD}@127.0.0.1:{port}/postgres"


def fill(url, rows):
    from adbc_driver_postgresql import dbapi as postgresql
    from adbc_driver_sqlite import dbapi as sqlite

    is_file = url.startswith("sqlite")
    with sqlite.connect("ml.db") if is_file else postgresql.connect(url) as connection:
        with connection.cursor() as cursor:
            cursor.adbc_ingest("log", rows, mode="replace")
        connection.commit()


@pytest.fixture(params=["postgres", "sqlite"])
def url(request, cli):
    return "sqlite:///ml.db" if request.param == "sqlite" else request.getfixturevalue("postgres")


def test_a_query(cli, url, rows, holds):
    fill(url, a := rows(300_000))
    query = "select y, p, 1 - p as q from log -- all of it"
    line = f"replay {url} {FLAGS} --skip-invalid --save s.state --query"
    assert holds(cli.json(line, query), a)
    assert cli.json(f"compare {url} {FLAGS} --score q --query", query)["rows"]["used"] == len(a)
    shown = cli.text(f"inspect {url} --query", "select * from log;")
    assert "--query 'select * from log;'" in shown and PASSWORD not in shown
    assert "count twice" in cli.refusal("merge s.state s.state")
    assert "no rows" in cli.refusal(line, "select * from log where p > 1")
    assert "nowhere" in cli.refusal(line, "select * from nowhere")
    assert 'no column "y"' in cli.refusal(f"replay {url} {FLAGS} --query", "select p from log")
    cli.refusal(line, "delete from log returning y, p")
    assert holds(cli.json(line, query), a)


def test_labels_from_a_query(cli, url, rows, holds):
    fill(url, a := rows())
    pa.csv.write_csv(a.select(["id", "p"]), "scores.csv")
    line = f"replay scores.csv {FLAGS} --id id --labels {url} --label-query"
    assert holds(cli.json(line, "select id, y from log"), a)


def test_the_types_of_postgres(cli, postgres):
    id = uuid.uuid4()
    cli.write("truth.csv", f"id,y\n{id},1\n")
    query = f"""select '{id}'::uuid as id, 0.75::numeric(4, 3) as w, '{{"p": 0.9}}'::jsonb as out,
        timestamptz '2024-03-01 01:00+02' as t, true as arm"""
    flags = "--label y --score out.p --weight w --time t --every 1d --by arm --labels truth.csv"
    [group] = cli.json(f"replay {postgres} {flags} --id id --query", query)["groups"]
    assert (group["n"], group["metrics"]["tp"]) == (1, 0.75)
    assert "2024-02-29" in str(group) and group["key"]["arm"] == "true"


def test_sqlite_values_may_change_type_after_the_first_rows(cli):
    with closing(sqlite3.connect("ml.db")) as database, database:
        database.execute("create table log (y, p)")
        database.executemany("insert into log values (?, ?)", [(None, 1)] * 70_000 + [("1", 0.6)])
    report = cli.json(f"replay sqlite:///ml.db {FLAGS} --query", "select * from log")
    assert report["rows"] == {"read": 70_001, "used": 1, "skipped": {"missing label": 70_000}}
    assert report["overall"]["metrics"]["brier"] == pytest.approx(0.16)


def test_no_error_quotes_the_password(cli, postgres):
    nowhere = f"postgresql://ml:{PASSWORD}@127.0.0.1:{free_port()}/postgres"
    for url, why in [
        (postgres.replace(PASSWORD, f"{PASSWORD}x"), "password authentication failed"),
        (postgres.replace(PASSWORD, f"{PASSWORD}%zz"), "percent-encoded"),
        (postgres.replace(PASSWORD, f"x@{PASSWORD}"), "%40"),
        (postgres.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}x", "authentication failed"),
        (nowhere, "refused"),
    ]:
        error = cli.refusal(f"replay {url} {FLAGS} --query", "select 1")
        assert why in error and PASSWORD not in error


def test_a_connection_that_is_lost_half_way_saves_nothing(cli, postgres):
    query = """select 1 as y, 0.5::float8 as p from generate_series(1, 600000) as i
        where i < 600000 or pg_terminate_backend(pg_backend_pid())"""
    assert "cannot be read" in cli.refusal(f"replay {postgres} {FLAGS} --save s --query", query)
    assert not (cli.folder / "s").exists()


def test_evaluate_takes_a_cursor(postgres, rows):
    from adbc_driver_postgresql import dbapi

    fill(postgres, a := rows())
    with dbapi.connect(postgres) as connection, connection.cursor() as cursor:
        cursor.execute("select * from log")
        found = se.evaluate(cursor, se.ROCAUC(), "y", "p")
    assert found.result() == se.evaluate(a, se.ROCAUC(), "y", "p").result()


@pytest.fixture
def start():
    """Starts a command, which Ctrl-C reaches even if the tests ignore it."""
    started = []

    def run(line, *more):
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        command = [sys.executable, "-m", "streamevals", *line.split(), *more]
        started.append(subprocess.Popen(command, stderr=subprocess.PIPE))
        signal.signal(signal.SIGINT, before)
        return started[-1]

    yield run
    for process in started:
        process.kill(), process.communicate()


def ends(process, stop):
    process.send_signal(stop)
    assert process.communicate(timeout=20)[1].strip() == b""
    return process.returncode == 128 + stop


@pytest.mark.parametrize("frozen", [0, 1, 2], ids=["slow", "backend frozen", "server frozen"])
@pytest.mark.parametrize(
    ("command", "stop"), [(f"replay {FLAGS}", signal.SIGTERM), ("inspect", signal.SIGINT)]
)
def test_one_signal_ends_the_wait_for_postgres(postgres, start, frozen, command, stop):
    from adbc_driver_postgresql import dbapi

    sleeping = "select pid from pg_stat_activity where wait_event = 'PgSleep'"
    process = start(command, postgres, "--query", "select 1 as y, 0.5 as p from pg_sleep(600)")
    with dbapi.connect(postgres, autocommit=True) as connection, connection.cursor() as cursor:
        while not (backend := cursor.execute(sleeping).fetchall()):
            assert process.poll() is None
            time.sleep(0.05)
        folder = cursor.execute("select current_setting('data_directory')").fetchall()[0][0]
        server = int(Path(folder, "postmaster.pid").read_text().split()[0])
        stopped = [backend[0][0], server][:frozen]
        try:
            for pid in stopped:
                os.kill(pid, signal.SIGSTOP)
            assert ends(process, stop)
            assert frozen or not cursor.execute(sleeping).fetchall()  # the query was cancelled
        finally:
            for pid in stopped:
                os.kill(pid, signal.SIGCONT)
            cursor.execute(f"select pg_terminate_backend(pid, 5000) from ({sleeping}) as s")
            cursor.fetchall()


def test_one_signal_ends_the_wait_for_sqlite(cli, start):
    fill("sqlite:///ml.db", pa.table({"p": [0.5]}))
    query = """with recursive n(i) as (select 1 from log union all select i + 1 from n)
        select 1 as y, max(i) as p from n"""
    process = start(f"replay sqlite:///ml.db {FLAGS} --query", query)
    database = sqlite3.connect("ml.db", timeout=0, isolation_level=None)
    with closing(database), pytest.raises(sqlite3.OperationalError, match="locked"):
        while process.poll() is None:  # until the query holds its lock
            database.executescript("begin exclusive; commit")
            time.sleep(0.2)
    assert ends(process, signal.SIGINT)


def test_one_database_under_two_names_counts_once(cli):
    with sqlite3.connect("a.db") as database:
        database.execute("create table t as select 1 as y, 0.9 as p")
    line = "replay sqlite:///a.db sqlite:///./a.db --label y --score p --query"
    assert cli.json(line, "select * from t")["rows"]["used"] == 1
