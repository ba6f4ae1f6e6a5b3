"""Where a weight is a count, every figure of rows but JSON's `n` counts it so."""

import json

import numpy as np
import pandas as pd
import pytest

import streamevals as se
from streamevals.accumulators.traffic import Traffic
from tests.monitor.test_incidents import JOINED, RULE, look

CLICKS = {"label": None, "clicks": "clicks", "impressions": "shown", "time": "t"}
COUNTS = "--score p --weight w --weight-type count"
LOG = "id,y,p,w,c,t\n" + "".join(
    f"{row},2024-03-01\n" for row in ("1,1,0.9,5,a", "2,0,0.2,10,a", "3,,0.4,45,a", "4,1,0.7,2,b")
)


@pytest.mark.parametrize("join", ["", "--labels y.csv --id id"])
def test_predictions_and_their_labelled_share(cli, join):
    cli.write("p.csv", LOG), cli.write("y.csv", "id,y\n1,1\n2,0\n4,1\n")
    line = f"replay p.csv {COUNTS} --label y {join} --by c --time t --every 1d"
    found = cli.json(f"{line} --metrics predictions,labelled_share --save s.state")
    first, overall = found["groups"][0], found["overall"]
    assert (first["n"], first["rows"], overall["n"], overall["rows"]) == (2, 15, 3, 17)
    assert (first["metrics"]["predictions"], first["metrics"]["labelled_share"]) == (60, 0.25)
    assert [pane["labelled_share"] for pane in found.get("panes", ())] == [17 / 62] * bool(join)
    assert cli.json("check s.state n>=17 n<=17 predictions>=62 predictions<=62")["passed"]
    table = cli.text("show s.state --by c").split("\n\n")[1].splitlines()
    assert [row.split()[:2] for row in table[:2]] == [["c", "rows"], ["a", "15"]]


def test_predictions_with_no_labels(cli):
    cli.write("p.csv", LOG)
    assert cli.json(f"replay p.csv {COUNTS}")["overall"]["metrics"]["predictions"] == 62
    sampled = cli.json("replay p.csv --score p --weight w")
    assert sampled["overall"]["metrics"]["predictions"] == 4


@pytest.mark.parametrize(
    ("kind", "options", "predictions"),
    [
        (se.BinaryMetrics, {}, [0.2, 0.7]),
        (se.BinaryMetrics, {"score_type": "label"}, [0, 1]),
        (se.MulticlassMetrics, {}, [[0.2, 0.8], [0.6, 0.4]]),
        (se.MulticlassMetrics, {"score_type": "label"}, ["a", "b"]),
        (se.RegressionMetrics, {}, [3.0, 4.0]),
    ],
)
def test_predictions_that_do_not_state_their_weight_type_merge_as_counts(
    kind, options, predictions
):
    older = se.Predictions(kind(**options))
    newer = se.Predictions(kind(**options, weight_type="count"))
    older.update(predictions, weight=[2, 3]), newer.update(predictions, weight=[10, 20])
    both = se.from_bytes((older + newer).to_bytes())
    both.update(predictions[:1])
    assert Traffic.of(both).report()["predictions"] == 36


def test_predictions_that_are_only_counted():
    lists = se.Predictions(se.MultilabelMetrics(weight_type="count"))
    lists.update([[0.2, 0.8], [0.6, 0.4]], weight=[2, 6])
    assert Traffic.of(se.from_bytes(lists.to_bytes())).report()["predictions"] == 8


def test_impressions_that_collapse_raise_low_volume(make_monitor, deliver, clock):
    ago, p = np.arange(80).repeat(10), np.tile([0.1, 0.9], 400)
    shown = np.where(ago < 12, 10, 1000)
    rows = {"p": p, "shown": shown, "clicks": (shown * p).round(), "t": clock.now - 3600 * ago}
    deliver(pd.DataFrame(rows))
    _, reason, alerts = look(make_monitor(**CLICKS, alert=[RULE]))
    assert alerts == [("firing", "low_volume")] and reason.startswith("100 predictions came")


def test_a_pane_waits_for_the_labels_of_its_heavy_rows(make_monitor, hour, deliver):
    rows = hour(1).assign(w=[1] * 990 + [1000] * 10)
    deliver(rows, hour(0).assign(w=1)), deliver(rows[:990], to="labels")
    monitor = make_monitor(**JOINED, weight="w", weight_type="count")
    assert "9% of the rows have labels" in look(monitor)[1]


def invalid(monitor):
    look(monitor)
    return [one.message for one in monitor.status.firing if one.alert == "invalid_predictions"]


@pytest.mark.parametrize(
    ("lines", "shown", "message"),
    [(20, 1000, "20,000 of the last 29,800 predictions"), (200, 1, None), (1, 9000, None)],
    ids=["a few heavy lines", "many light ones", "one, which may be chance"],
)
def test_invalid_predictions_are_counted_in_impressions(
    make_monitor, deliver, clock, lines, shown, message
):
    rows = pd.DataFrame({"p": 0.5, "shown": [10] * 1000, "clicks": 1, "t": clock.now})
    rows.loc[: lines - 1, ["p", "shown"]] = np.nan, shown
    deliver(rows)
    found = invalid(make_monitor(**CLICKS))
    assert [text.partition(" could")[0] for text in found] == ([message] if message else [])


@pytest.mark.parametrize("bad", ['{"y": [1, 0], "p": [0.9, 0.1, 0.5]}', '{"y": [1, 0', "{}"])
@pytest.mark.parametrize(("every", "fires"), [(2, True), (40, False)])
def test_a_line_whose_rows_cannot_be_told_counts_as_a_usual_one(
    make_monitor, cli, bad, every, fires
):
    good, monitor = json.dumps({"y": [1, 0] * 50, "p": [0.9, 0.1] * 50}), make_monitor()
    cli.write("logs/a.jsonl", "")
    for line in range(1, 41):
        with (cli.folder / "logs/a.jsonl").open("a") as log:
            print(good if line % every else bad, file=log)
        found = invalid(monitor)
    assert bool(found) == fires
