import math
import time
from typing import NamedTuple

import pytest

import streamevals as se

JOIN = "replay p.csv --score p --labels y.csv --id id --label y"
RESUME = f"{JOIN} --save s.state --resume"


class Case(NamedTuple):
    events: str  # in order of arrival: "a=0.9" is a prediction, and "a:1" a label
    joined: list[tuple[int, float]]
    waiting: int = 0
    repeated: int = 0
    conflicting: int = 0

    def arrivals(self):
        return [
            ("p.csv", *event.split("=")) if "=" in event else ("y.csv", *event.split(":"))
            for event in self.events.split()
        ]


CASES = {
    "label after": Case("a=0.9 b=0.2 b:0 a:1", [(1, 0.9), (0, 0.2)]),
    "label before": Case("a:1 a=0.9", [(1, 0.9)]),
    "no label": Case("a=0.9 b=0.2 a:1", [(1, 0.9)], waiting=1),
    "no prediction": Case("a=0.9 a:1 z:0", [(1, 0.9)], waiting=1),
    "prediction repeated while waiting": Case("a=0.9 a=0.9 a:1", [(1, 0.9)], repeated=1),
    "both repeated after the join": Case("a=0.9 a:1 a:1 a=0.9", [(1, 0.9)], repeated=2),
    "lone label repeated": Case("a=0.9 a:1 z:0 z:0", [(1, 0.9)], waiting=1, repeated=1),
    "conflicting labels": Case("a=0.9 a:1 a:0", [(1, 0.9)], conflicting=1),
    "conflicting predictions": Case("a=0.9 a=0.3 a:1", [(1, 0.9)], conflicting=1),
    "a conflict, repeated": Case("a:1 a:0 a:0 a:1 a=0.9", [(1, 0.9)], repeated=1, conflicting=2),
    "ids are text": Case("7=0.9 07=0.2 7.10=0.3 7:1", [(1, 0.9)], waiting=2),
    "ids keep their case": Case("a=0.9 A=0.2 A:0", [(0, 0.2)], waiting=1),
    "long ids": Case(f"{2**62}=0.9 {2**62 + 1}=0.2 {2**62 + 1}:0", [(0, 0.2)], waiting=1),
}


def by_joiner(case, cli):
    joiner = se.LabelJoiner(se.BinaryMetrics())
    for side, id, value in case.arrivals():
        add = joiner.add_predictions if side == "p.csv" else joiner.add_labels
        add(id, float(value))
    return dict(joiner.counts), joiner.accumulator.result()["log_loss"]


def by_replay(case, cli, line=JOIN, at_each_arrival=False):
    cli.write("p.csv", "id,p\n")
    cli.write("y.csv", "id,y\n")
    for side, id, value in case.arrivals():
        cli.append(side, f"{id},{value}\n")
        if at_each_arrival:
            cli.text(f"{line} --skip-invalid")
    if case.conflicting and not at_each_arrival:
        assert "'a' has conflicting" in cli.refusal(line)
    shown = cli.json(f"{line} --skip-invalid")
    rows = shown["rows"]
    assert rows["read"] == rows["used"] + sum(rows["skipped"].values())
    unused = [*rows["skipped"].items(), *rows["labels"].items()]
    counts = {
        outcome: sum(count for why, count in unused if why.startswith(word))
        for outcome, word in [("waiting", "no "), ("repeated", "rep"), ("conflicting", "conf")]
    }
    return counts | {"matched": rows["used"], "expired": 0}, shown["overall"]["metrics"]["log_loss"]


def by_one_resume(case, cli):
    return by_replay(case, cli, RESUME)


def by_many_resumes(case, cli):
    return by_replay(case, cli, RESUME, at_each_arrival=True)


@pytest.mark.parametrize("join", [by_joiner, by_replay, by_one_resume, by_many_resumes])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_every_join_follows_the_same_rules(case, join, cli):
    counts, log_loss = join(case, cli)
    assert counts == {
        "matched": len(case.joined),
        "waiting": case.waiting,
        "expired": 0,
        "repeated": case.repeated,
        "conflicting": case.conflicting,
    }
    losses = [-math.log(p if y else 1 - p) for y, p in case.joined]
    assert log_loss == pytest.approx(sum(losses) / len(losses))


def test_rows_wait_until_they_expire(cli, monkeypatch, caplog):
    start = time.time()
    cli.write("p.csv", "id,p\na,0.9\nb,0.2\n")
    cli.write("y.csv", "id,y\nz,1\n")
    assert cli.json(RESUME)["rows"]["skipped"] == {"no label yet": 2}
    (cli.folder / "p.csv").unlink()
    monkeypatch.setattr(time, "time", lambda: start + 6 * 86_400)
    cli.append("y.csv", "a,1\n")
    assert cli.json(RESUME)["rows"]["skipped"] == {"no label yet": 1}
    monkeypatch.setattr(time, "time", lambda: start + 8 * 86_400)
    assert cli.json(f"{RESUME} --wait 9d")["rows"]["skipped"] == {"no label yet": 1}
    assert cli.json(RESUME)["rows"]["skipped"] == {"no label yet": 1}
    (cli.folder / "y.csv").rename(cli.folder / "away")
    assert cli.json(f"{RESUME} --wait 7d")["rows"]["skipped"] == {"no label yet": 1}
    (cli.folder / "away").rename(cli.folder / "y.csv")
    rows = cli.json(f"{RESUME} --wait 7d")["rows"]
    assert (rows["used"], rows["skipped"]) == (1, {"no label": 1})
    assert "had no label within --wait 7d, and never count: 1." in caplog.text
    assert rows["labels"] == {"read": 2, "no prediction": 1}


def test_an_old_log_waits_by_its_own_clock_and_labels_land_in_their_panes(cli):
    line = f"{RESUME} --time t --every 1d --wait 3d"
    cli.write("p.csv", "id,p,t\na,0.9,2020-01-01\nb,0.2,2020-01-02\nc,0.2,2020-01-02\n")
    cli.write("y.csv", "id,y\n")
    cli.text(line)
    cli.append("p.csv", "b,0.2,2020-01-02\nd,0.5,2020-01-04T12:00\n")
    cli.append("y.csv", "b,0\n")
    shown = cli.json(line)
    assert shown["rows"]["skipped"] == {"no label": 1, "no label yet": 2, "repeated prediction": 1}
    assert [(g["start"][8:10], g["n"]) for g in shown["groups"]] == [
        ("01", 0),
        ("02", 1),
        ("04", 0),
    ]
    assert [pane["labelled_share"] for pane in shown["panes"]] == [0, 0.5, 0]


@pytest.mark.parametrize("line", [JOIN, RESUME])
def test_the_latest_label_stands(cli, line):
    cli.write("p.csv", "id,p\na,0.9\n")
    cli.write("y.csv", "id,y,at\na,0,2024-01-01\na,1,2024-01-03\na,0,2024-01-02\n")
    shown = cli.json(f"{line} --label-time at")
    assert shown["overall"]["metrics"]["tp"] == 1
    assert shown["rows"]["labels"] == {"read": 3, "superseded label": 2}


def test_a_full_joiner_lets_the_oldest_go_once_the_labels_are_read(cli, caplog):
    cli.write("p.csv", "id,p\na,0.9\nb,0.2\nc,0.3\nd,0.3\n")
    cli.write("y.csv", "id,y\na,1\n")
    rows = cli.json(f"{RESUME} --max-ids 2")["rows"]
    assert (rows["used"], rows["skipped"]) == (1, {"no label": 1, "no label yet": 2})
    assert "The joiner is full" in caplog.text and "--wait" not in caplog.text


def test_a_backlog_larger_than_the_joiner_is_read_in_step(cli, monkeypatch):
    monkeypatch.setattr("streamevals.logs.formats.text.PIECE_BYTES", 200)
    cli.write("p.csv", "id,p\n" + "".join(f"{i},0.5\n" for i in range(2000)))
    cli.write("y.csv", "id,y\n" + "".join(f"{i},1\n" for i in range(2000)))
    assert cli.json(f"{RESUME} --max-ids 200")["rows"]["used"] == 2000


@pytest.mark.parametrize("line", [JOIN, RESUME])
@pytest.mark.parametrize("words, flags", [("10", ""), (("yes", "no"), "--positive yes")])
def test_a_default_label_waits_with_its_labelled_neighbours(cli, line, words, flags):
    cli.write(
        "p.csv", "id,p,t\na,0.9,2024-03-01\nb,0.8,2024-03-01\nc,0.7,2024-03-09\nd,0,2024-03-09\n"
    )
    cli.write("y.csv", f"id,y\na,{words[0]}\nc,{words[0]}\n")
    line += f" --time t {flags}"
    assert "--default-label" not in cli.text(f"{JOIN} {flags}")
    shown = cli.json(f"{line} --default-label {words[1]} --wait 2d")
    assert shown["rows"] == {
        "read": 4,
        "used": 2,
        "defaulted": 1,
        "skipped": {"no label yet": 1, "wait not over": 1},
        "labels": {"read": 2, "wait not over": 1},
    }
    assert [shown["overall"]["metrics"][name] for name in ("precision", "predictions")] == [0.5, 4]
    assert cli.metrics(f"{JOIN} {flags} --default-label {words[1]}")["precision"] == 2 / 3


def test_labels_of_one_class_get_a_remark_and_a_default_needs_a_wait(cli):
    cli.write("p.csv", "id,p\na,0.9\nb,0.8\nc,0.7\n")
    cli.write("y.csv", "id,y\na,1\n")
    assert "--default-label" in cli.text(JOIN)
    assert "needs --wait" in cli.refusal(f"{RESUME} --default-label 0")
    assert "not among" in cli.refusal(f"{JOIN} --default-label no")
    cli.write("y.csv", "id,y\nA,1\n")
    assert "ids are written alike" in cli.refusal(f"{JOIN} --default-label 0")


def test_a_correction_stands_in_every_reader_until_the_wait_is_over(cli, caplog):
    line = f"{RESUME} --time t --label-time at --wait 30d"
    cli.write("p.csv", "id,p,t\na,0.9,2024-03-01\n")
    cli.write("y.csv", "id,y,at\na,0,2024-03-02\n")
    assert cli.metrics(line)["fp"] == 1
    cli.append("y.csv", "a,1,2024-03-20\n")
    assert cli.json(line)["rows"]["labels"] == {"read": 2, "superseded label": 1}
    assert se.load("s.state").result()["tp"] == cli.metrics("merge s.state")["tp"] == 1
    cli.append("p.csv", "b,0.1,2024-05-01\n")
    cli.json(line)
    cli.append("y.csv", "a,0,2024-05-01\n")
    assert "does not count" not in caplog.text
    assert [cli.metrics(line)[cell] for cell in ("tp", "fp")] == [1, 0]
    assert "a row older than 30d does not count" in caplog.text


def test_a_mistyped_year_does_not_end_the_wait_of_other_rows(cli):
    cli.write("p.csv", "id,p,t\na,0.9,2024-03-01\nb,0.2,2024-03-01\nc,0.5,2142-03-01\n")
    cli.write("y.csv", "id,y\n")
    line = "replay p.csv --score p --labels y.csv --id id --label y --time t --save s --resume"
    cli.text(line)
    cli.append("y.csv", "a,1\nb,0\n")
    assert cli.json(line)["overall"]["n"] == 2
