import json
import os
from dataclasses import replace
from types import SimpleNamespace

import pytest

from streamevals.replay.run import Run
from streamevals.sources.stream import Access
from tests.servers import free_port, kafka_cluster

pytestmark = pytest.mark.heavy
FLAGS = "--label y --score p"
RESUME = f"{FLAGS} --save s.state --resume"


@pytest.fixture
def kafka():
    """Each topic has four partitions."""
    producer, address = kafka_cluster()

    def send(rows, topic="scores", partition=None, by=producer):
        values = rows if isinstance(rows, list) else map(json.dumps, rows.to_pylist())
        for number, value in enumerate(values):
            by.produce(topic, value, partition=number % 4 if partition is None else partition)
        assert not by.flush(20)

    return SimpleNamespace(address=address, url=f"kafka://{address}/scores", send=send)


def test_all_partitions_and_then_only_the_new_messages(cli, kafka, rows, holds):
    assert "no topic" in cli.refusal(f"replay {kafka.url} {FLAGS}")
    kafka.send(a := rows())
    assert holds(cli.json(f"replay {kafka.url} {FLAGS} --save s.state"), a)
    kafka.send(b := rows(), partition=2)
    for _ in range(2):
        assert holds(cli.json(f"replay {kafka.url} {RESUME}"), a, b)
    assert "--score p" in cli.text(f"inspect {kafka.url}")
    assert cli.json(f"compare {kafka.url} {FLAGS} --score q --column q=1-p")["rows"]["used"] == 200
    assert "count twice" in cli.refusal("merge s.state s.state")


def test_a_reading_ends_at_the_offsets_of_its_start(kafka, rows):
    from streamevals.sources.opening import find_sources

    kafka.send(rows())
    [topic] = find_sources([kafka.url], Access()).streams
    kafka.send(rows())
    assert sum(job().size for job in topic.log().reader(["p"], None)) == 100


def test_a_new_partition_is_read_from_its_start(cli, kafka, rows, holds):
    kafka.send(a := rows(), partition=0)
    cli.text(f"replay {kafka.url} {RESUME}")
    run = Run.load("s.state")  # the mock cluster cannot add partitions, so the state forgets some
    narrower = replace(run.cursor.streams[0], start={"0": 0}, stop={"0": 100})
    replace(run, cursor=replace(run.cursor, streams=(narrower,))).save("s.state")
    kafka.send(b := rows())
    assert holds(cli.json(f"replay {kafka.url} {RESUME}"), a, b)


def test_a_topic_that_was_cut_back_is_refused(cli, kafka, rows):
    kafka.send(rows(), partition=0)
    cli.text(f"replay {kafka.url} {RESUME}")
    run = Run.load("s.state")
    further = replace(run.cursor.streams[0], start={"0": 0}, stop={"0": 101})
    replace(run, cursor=replace(run.cursor, streams=(further,))).save("s.state")
    assert "cut back" in cli.refusal(f"replay {kafka.url} {RESUME}")


def test_a_partition_that_ends_with_the_mark_of_a_commit(cli, kafka, rows, holds):
    from confluent_kafka import Producer

    writer = Producer({"bootstrap.servers": kafka.address, "transactional.id": "t", "log_level": 0})
    writer.init_transactions(20)
    writer.begin_transaction()
    kafka.send(a := rows(), by=writer)
    writer.commit_transaction(20)
    assert holds(cli.json(f"replay {kafka.url} {RESUME}"), a)


def test_bad_messages_are_as_bad_lines(cli, kafka):
    good = '{\n "y": 1,\n "p": 0.5\n}'
    kafka.send([good, None, "", "oops", b'{"y": "\xff", "p": 0.5}', good], partition=1)
    assert "partition 1, offset 3" in cli.refusal(f"replay {kafka.url} {RESUME}")
    assert not (cli.folder / "s.state").exists()
    counts = cli.json(f"replay {kafka.url} {RESUME} --skip-invalid")["rows"]
    assert counts == {"read": 4, "used": 2, "skipped": {"unreadable row": 2}}


def test_offsets_lost_to_retention_are_reported(cli, kafka, rows, caplog):
    kafka.send(rows(10), partition=0)
    cli.text(f"replay {kafka.url} {RESUME}")
    for _ in range(12):  # the mock cluster keeps 5 MB of a partition
        kafka.send([json.dumps({"y": 1, "p": 0.5, "pad": os.urandom(300_000).hex()})], partition=0)
    lost = 22 - cli.json(f"replay {kafka.url} {RESUME}")["rows"]["read"]
    assert lost and f"dropped {lost} offsets" in caplog.text


def test_late_labels_from_a_topic(cli, kafka, rows, holds):
    a, line = rows(), f"replay {kafka.url} {RESUME} --id id --labels kafka://{kafka.address}/truth"
    kafka.send(a.select(["id", "p"]))
    kafka.send(a.select(["id", "y"])[:60], "truth")
    assert holds(cli.json(line), a[:60])
    kafka.send(a.select(["id", "y"])[60:], "truth")
    assert holds(cli.json(line), a)


def test_kills_lose_and_repeat_nothing(cli, kafka, rows, holds, kill):
    line, tables = f"replay {kafka.url} {RESUME}", []
    for place in [("Run.save", "return"), ("Run.add", "return"), ("write_atomically", "call")]:
        tables.append(rows())
        kafka.send(tables[-1])
        kill(line, *place)
        assert holds(cli.json("show s.state"), tables[0])
    assert holds(cli.json(line), *tables)


def test_a_monitor_awaits_a_topic_follows_it_and_restarts(kafka, rows, monitor):
    watching = monitor(kafka.url)
    for count in (0, 100, 200):
        watching.cycle()
        assert (watching.status.rows.used, watching.status.unread) == (count, [])
        kafka.send(rows())
    watching.close()
    (watching := monitor(kafka.url)).cycle()
    assert watching.status.rows.used == 300


def test_a_broker_that_is_down_or_takes_no_sasl(cli, kafka, monitor):
    cli.write("k.properties", "# quickly\nsocket.timeout.ms = 1100\n")
    nowhere = f"kafka://127.0.0.1:{free_port()}/scores"
    (watching := monitor(nowhere, kafka_config="k.properties")).cycle()
    assert "Connection refused" in watching.status.unread[0]
    sasl = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=ml\n"
    cli.append("k.properties", f"{sasl}sasl.password=hunter2\n")
    error = cli.refusal(f"replay {kafka.url} {RESUME} --kafka-config k.properties")
    assert "SASL" in error and "hunter2" not in error
    cli.append("k.properties", "sasl.pasword=hunter2\n")
    error = cli.refusal(f"replay {kafka.url} {RESUME} --kafka-config k.properties")
    assert "sasl.pasword" in error and "hunter2" not in error


def test_a_filter_and_bands(cli, kafka, rows):
    kafka.send(rows())
    report = cli.json(f"replay {kafka.url} {RESUME} --by id:30 --filter", "id >= 10")
    assert report["rows"]["skipped"] == {"filtered out": 10}
    assert [group["n"] for group in report["groups"]] == [20, 70]
