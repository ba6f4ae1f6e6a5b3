import gzip
import socket
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

from streamevals.integrations.dask import local_client
from streamevals.replay.run import Run
from streamevals.state.envelope import pack

pytestmark = pytest.mark.heavy
REPLAY = "replay logs --label y --score p"


@pytest.fixture(scope="module")
def cluster():
    with local_client(2) as client:
        yield f"--dask {client.scheduler.address}"


@pytest.fixture
def logs(cli):
    """Some of one class, some alike, one compressed, one with no rows and one with no shop."""
    random = np.random.default_rng(0)
    for day in range(1, 21):
        labels = random.choice(["0", "1", ""] if day % 5 else ["1"], 50)
        rows = [
            f"{y},{random.random()},{random.choice(['de', 'fr'])},2021-06-{day:02}" for y in labels
        ]
        text = "\n".join(["y,p,shop,t", *rows, ""])
        cli.write(f"logs/{day:02}.csv", text)
    cli.write("logs/again.csv", text)
    cli.write(
        "logs/packed.csv.gz",
        gzip.compress(text.replace("de", "jp").replace(",0.", ",0.1").encode()),
    )
    cli.write("logs/rowless.csv", "y,p,shop,t\n")
    cli.write("logs/shopless.jsonl", '{"y": 1, "p": 0.5, "t": "2021-06-01"}\n')


@pytest.mark.parametrize("flags", ["", "--by shop --time t --every 1d --keep 7d"])
def test_the_result_and_the_state_are_those_of_a_plain_replay(cli, logs, cluster, flags):
    plain = cli.json(f"{REPLAY} {flags} --save plain.state")
    spread = cli.json(f"{REPLAY} {flags} --save spread.state {cluster}")
    assert spread["rows"] == plain["rows"]
    for found, expected in zip(
        *([result["overall"], *result.get("groups", [])] for result in (spread, plain)), strict=True
    ):
        assert found["metrics"] == approx(expected["metrics"])
        assert found["metrics"]["roc_auc"] == expected["metrics"]["roc_auc"]
    found, expected = Run.load("spread.state"), Run.load("plain.state")
    assert found.flags == expected.flags
    assert pack(found.cursor.to_state()) == pack(expected.cursor.to_state())

    cli.append("logs/01.csv", "1,0.5,de,2021-06-20\n")
    resumed = cli.json(f"{REPLAY} {flags} --save spread.state --resume")
    assert resumed["rows"]["used"] == plain["rows"]["used"] + 1


def test_a_compaction_that_another_task_reads_is_refused(cli, logs, cluster):
    first, second = ((cli.folder / f"logs/0{day}.csv").read_text() for day in (1, 2))
    cli.write("logs/whole.csv", first + second.partition("\n")[2])
    assert "logs/whole.csv are those of logs/01.csv" in cli.refusal(f"{REPLAY} {cluster}")
    assert cli.json(f"{REPLAY} {cluster} --allow-repeats")["rows"]["read"] == 1151


def test_more_tasks_than_one_merge_takes(cli, logs, cluster, monkeypatch):
    monkeypatch.setattr("streamevals.replay.cluster._MOST_BYTES_A_TASK", 1)
    assert cli.json(f"{REPLAY} {cluster}")["rows"] == cli.json(REPLAY)["rows"]


def test_a_file_where_a_misspelt_class_prevails_is_read_as_in_a_plain_replay(cli, cluster):
    cli.write("logs/a.csv", "y,p\n" + "ham,0.1\nspam,0.8\n" * 5)
    cli.write("logs/b.csv", "y,p\nspam,0.7\nhamm,0.2\n")
    line = f"{REPLAY} --positive spam"
    assert cli.refusal(f"{line} {cluster}") == cli.refusal(line)
    assert cli.json(f"{line} --skip-invalid {cluster}")["rows"]["skipped"] == {"invalid label": 1}


def test_a_local_cluster_gives_a_workers_error_and_no_traceback(cli, logs):
    assert cli.json(f"{REPLAY} --dask local")["rows"] == cli.json(REPLAY)["rows"]
    cli.append("logs/07.csv", "1,1.7,de,2021-06-07\n")
    command = [sys.executable, "-m", "streamevals", *REPLAY.split(), "--dask", "local"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    # In this process, pytest takes the note before it reaches stderr.
    note = "logs/again.csv is a copy of logs/20.csv: not counted.\n"
    assert (done.returncode, done.stderr) == (2, note + cli.refusal(REPLAY))


def test_an_address_with_no_scheduler_is_refused(cli, logs):
    import dask

    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert f"No Dask scheduler answers at {address}" in cli.refusal(f"{REPLAY} --dask", address)


@pytest.mark.parametrize("flags", ["--resume --save s.state", "--labels logs --id t"])
def test_the_flags_that_it_cannot_take_are_named(cli, logs, flags):
    assert flags.split()[0] in cli.refusal(f"{REPLAY} --dask local {flags}")
