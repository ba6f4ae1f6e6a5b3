"""What the monitor says, as an engineer on call would meet it."""

import json
import shutil
import time

import numpy as np
import pandas as pd
import pytest

import streamevals as se
from benchmarks.alerts import Watch
from streamevals.monitor.views import Views
from streamevals.replay.notes import MonitorNotes
from tests.monitor.conftest import HOUR, eventually

RULE = "roc_auc >= 0.7"
WATCH = {"time": "t", "by": ["c"], "alert": [RULE]}
JOINED = WATCH | {"labels": ["labels"], "id": "id"}


def look(monitor):
    monitor.cycle(), monitor.cycle()
    report = json.loads(Views(monitor, 1).report())
    alerts = [(a["status"], a["alert"], *a["slice"].values()) for a in report["alerts"]]
    return report["status"]["state"], report["status"]["reason"], alerts


def test_it_is_ok_only_while_the_newest_pane_is_judged_and_holds(
    make_monitor, hour, deliver, clock
):
    monitor = make_monitor(**WATCH)
    assert look(monitor)[:2] == ("unknown", "Waiting for rows at logs.")
    deliver(hour(0))
    assert "has ended yet" in look(monitor)[1]
    clock.now += HOUR
    assert look(monitor)[0] == look(make_monitor(**WATCH))[0] == "ok"
    assert look(make_monitor(time="t", by=["c"]))[1].startswith("No metric is watched")
    deliver(hour(1, "br", n=20))
    assert look(monitor)[:2] == ("unknown", "c=br: too few rows to judge roc_auc.")
    deliver(hour(1, "br", auc=0.6, n=100))
    assert "may be chance" in look(monitor)[1]
    clock.now += HOUR
    assert "There are no rows from" in look(monitor)[1]


def test_a_pane_is_judged_when_its_labels_are_in_or_the_wait_is_over(
    make_monitor, hour, deliver, clock
):
    rows, monitor = (
        [hour(2), hour(1, auc=0.5), hour(1, "br", auc=0.5)],
        make_monitor(**JOINED, wait="2d"),
    )
    deliver(*rows), deliver(rows[0], rows[1][:240], to="labels")
    state, reason, _ = look(monitor)
    assert (state, reason) == (
        "unknown",
        "roc_auc is judged up to 2024-02-29T23:00:00Z; 12% of later rows have labels.",
    )
    deliver(rows[2], to="labels")
    assert look(monitor)[2] == [("firing", RULE, "br")]
    clock.now += 48 * HOUR
    deliver(hour(0))
    assert {alert[2:] for alert in look(monitor)[2] if alert[1] == RULE} == {("br",), ("de",), ()}


def test_labels_two_months_late_are_judged_before_their_pane_is_folded(
    make_monitor, hour, deliver, clock, monkeypatch
):
    monkeypatch.setattr(time, "monotonic", time.time)  # or the days would seem to be leaps
    monitor, rows = (
        make_monitor(**JOINED, keep="3h", silence="90d", label_silence="90d"),
        [hour(0, auc=0.5)],
    )
    for _ in range(6):
        deliver(rows[-1]), monitor.cycle()
        clock.now += 240 * HOUR
        rows.append(hour(0))
    deliver(*rows[:6], to="labels")
    assert ("resolved", RULE, "de") in look(monitor)[2]
    assert monitor.snapshot.groups().n.tolist() == [5000, 1000]


def test_late_rows_are_judged_and_do_not_undo_what_later_panes_showed(make_monitor, hour, deliver):
    monitor = make_monitor(**WATCH)
    deliver(hour(3), hour(2), hour(1))
    assert look(monitor)[0] == "ok"
    for _ in range(2):
        deliver(hour(2, auc=0.3, n=3000))
        assert look(monitor)[::2] == ("ok", [("resolved", RULE), ("resolved", RULE, "de")])
    deliver(hour(1, auc=0.3, n=3000)), look(monitor), deliver(hour(3))
    assert look(monitor)[0] == "alerting"


def test_an_incident_has_its_start_end_and_worst_value_across_restarts(make_monitor, hour, deliver):
    deliver(hour(5), hour(4, auc=0.6), hour(3, auc=0.4), hour(2, auc=0.6))
    look(make_monitor(**WATCH)), deliver(hour(1)), look(make_monitor(**WATCH))
    found = json.loads(Views(make_monitor(**WATCH), 1).report())["alerts"][0]
    assert (found["since"], found["until"]) == ("2024-02-29T20:00:00Z", "2024-02-29T23:00:00Z")
    assert (found["metric"], found["worst"]) == ("roc_auc", pytest.approx(0.4, abs=0.04))


def test_an_edited_rule_applies_at_once_and_resolves_nothing_broken(make_monitor, hour, deliver):
    def under(limit):
        return look(make_monitor(time="t", alert=[f"roc_auc >= {limit}"]))[2]

    deliver(hour(1, auc=0.7))
    assert under(0.6) == []
    assert under(0.8) == [("firing", "roc_auc >= 0.8")]
    assert under(0.9) == [("firing", "roc_auc >= 0.9")]
    assert under(0.6) == [("resolved", "roc_auc >= 0.6")]


def test_drift_is_judged_with_no_wait_for_labels(make_monitor, hour, deliver):
    usual, reference = pd.concat([hour(9), hour(9, "br")]), se.Grouped(se.BinaryMetrics(), "c")
    reference.update(usual.y, usual.p, by=usual)
    reference.save("usual.state")
    deliver(hour(2), hour(2, "br"))
    deliver(hour(1), hour(1, "br").eval("p = 0.3 * p"))
    alerts = look(make_monitor(**JOINED, reference="usual.state"))[2]
    assert {alert[1:] for alert in alerts if alert[2:]} == {
        ("score_drift", "br"),
        ("estimate", "br"),
    }


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("column", "ypct")
def test_a_renamed_column_is_one_alert_that_names_it(
    make_monitor, hour, deliver, clock, column, as_json
):
    monitor = make_monitor(**WATCH, silence="1m")
    deliver(hour(0), as_json=as_json), look(monitor)
    for _ in range(3):
        clock.now += 100
        deliver(hour(0).rename(columns={column: "other"}), as_json=as_json), look(monitor)
    (incident,) = monitor.status.incidents
    assert incident.until is None and f'"{column}"' in incident.message
    assert "logs/" in incident.message and "id-" not in incident.message


def test_bursts_of_bad_rows_are_one_alert(make_monitor, hour, deliver, clock):
    monitor = make_monitor(**WATCH)
    for number in range(20):
        clock.now += 1
        deliver(hour(0, n=100 + number).assign(p="oops")), monitor.cycle()
        deliver(hour(0)), monitor.cycle()
    (incident,) = monitor.status.incidents
    assert "119 of the last 119" in incident.message
    clock.now += 300
    deliver(hour(0))
    assert look(monitor)[2] == [("resolved", "invalid_predictions")]


def test_labels_that_stop_joining_are_told_from_those_that_never_did(
    make_monitor, hour, deliver, clock
):
    def serve(joining):
        rows = hour(0, n=200)
        (
            deliver(rows),
            deliver(
                rows.assign(id=rows.id.where(rows.index < joining, "x" + rows.id)), to="labels"
            ),
        )
        return look(monitor)

    monitor = make_monitor(**JOINED)
    assert "has found its prediction" in serve(0)[1]
    assert [serve(60)[2] for _ in range(10)][-1] == []
    assert [serve(0)[2] for _ in range(3)][-1] == [("firing", "labels_not_joining")]
    assert (
        '"id"' in monitor.status.firing[0].message and "labels/" in monitor.status.firing[0].message
    )


def test_a_folder_that_disappears_is_one_alert(make_monitor, hour, deliver, clock):
    monitor = make_monitor(**WATCH)
    deliver(hour(1)), look(monitor), shutil.move("logs", "away")
    assert look(monitor)[:2] == ("unknown", "There is no log at logs.")
    clock.now += 3 * HOUR
    assert look(monitor)[2] == [("firing", "missing_log")]


def test_alerts_outlive_a_stop_and_old_ones_are_not_posted(make_monitor, hour, deliver, endpoint):
    deliver(
        *(hour(ago, auc=0.5 if ago == 2 else 0.85) for ago in (3, 2, 1)), hour(1, "br", 0.5, 200)
    )
    endpoint.answers += [503] * 99
    monitor = make_monitor(**WATCH, webhook=endpoint.url)
    look(monitor), eventually(lambda: endpoint.posts), monitor.close(), monitor.cycle()
    assert monitor.status.undelivered == 1 and "503" in monitor.status.delivery_error
    endpoint.answers.clear()
    monitor = make_monitor(**WATCH, webhook=endpoint.url)
    eventually(lambda: look(monitor) and not monitor.status.undelivered)
    assert len({post["id"] for post in endpoint.posts}) == 1 < len(endpoint.posts)
    assert endpoint.posts[0]["slice"] == {"c": "br"}
    monitor.close()


def test_the_events_of_an_older_state_become_incidents():
    event = {"alert": RULE, "slice": {}, "message": "Bad.", "time": "2024-03-01T00:00:00Z"}
    old = {"firing": [event | {"status": "firing"}], "windows": {"tested": 7}, "slices": []}
    notes = MonitorNotes.from_state(old | {"resolved": [event | {"status": "resolved"}]})
    assert [(each.status, each.told) for each in notes.incidents] == [
        ("resolved",) * 2,
        ("firing",) * 2,
    ]
    assert notes.judged_through == 7


def volume_news(rates, hours):
    """`rates(hour)` gives each slice's rows. The news are (hour, status, slice)."""
    watch, news = Watch(by=["c"], keep="7d", metrics=se.R2()), []
    for hour in range(hours):
        ids = np.arange(3).repeat(rates(hour))
        events = watch.hour(ids * 1.0, ids * 1.0, c=ids)
        news += [(hour, event["status"], event["slice"].get("c")) for event in events]
    return news


def by_day(hour):
    return np.array([400, 200, 5]) * (5 if hour % 24 > 7 else 1)


def test_a_slice_that_collapses_alerts_until_it_is_back():
    news = volume_news(lambda hour: by_day(hour) // [1, 5 if 60 <= hour < 130 else 1, 1], 140)
    assert news == [(60, "firing", "1"), (130, "resolved", "1")]


def test_a_quiet_slice_that_goes_silent_is_caught_over_several_panes():
    ((hour, *alert),) = volume_news(lambda hour: by_day(hour) * [1, 1, hour < 73], 90)
    assert alert == ["firing", "2"] and hour < 82


def test_when_all_slices_fall_only_the_total_alerts_and_only_with_two_earlier_days():
    assert volume_news(lambda hour: by_day(hour) // (5 if hour >= 60 else 1), 64) == [
        (61, "firing", None)
    ]
    assert volume_news(lambda hour: by_day(hour) * [1, hour < 30, 1], 40) == []


def firing(monitor):
    return [alert[1:] for alert in look(monitor)[2] if alert[0] == "firing"]


def test_labels_that_take_a_month_raise_one_alert_that_lasts(make_monitor, hour, deliver, caplog):
    days = [hour(24 * ago, auc=0.5) for ago in range(33, 0, -1)]
    deliver(*days), deliver(days[0][:0], to="labels")
    monitor = make_monitor(**JOINED, every="1d")
    assert look(monitor)[1].startswith("roc_auc is not judged yet; 0%")
    for day in (days[1], days[2], days[0]):
        deliver(day, to="labels")
        assert look(monitor)[2] == [("firing", RULE), ("firing", RULE, "de")]
    assert (caplog.text.count("FIRING"), caplog.text.count("RESOLVED")) == (2, 0)


def test_traffic_that_dies_within_a_pane_is_not_ok(make_monitor, hour, deliver, clock):
    deliver(*(hour(ago, n=500) for ago in range(80, 1, -1)), hour(1, n=100))
    state, reason, _ = look(make_monitor(**WATCH))
    assert state == "unknown" and "100 predictions came" in reason


def test_a_slice_that_stops_on_the_first_day_is_not_ok(make_monitor, hour, deliver):
    deliver(
        *(hour(ago, n=200) for ago in range(9)), hour(5, "fr"), hour(4, "fr"), hour(3, "x", n=2)
    )
    state, reason, _ = look(make_monitor(**WATCH))
    assert state == "unknown" and reason.startswith("c=fr: no prediction came")
    assert "more" not in reason


def test_earlier_labels_do_not_stand_in_for_a_slice_that_has_lost_them(make_monitor, hour, deliver):
    deliver(hour(2), hour(2, "fr"), hour(1), hour(1, "fr").assign(y=None), hour(0))
    assert look(make_monitor(**WATCH))[:2] == ("unknown", "c=fr: too few rows to judge roc_auc.")


@pytest.mark.parametrize(("auc", "state"), [(0.85, "ok"), (0.5, "unknown")])
def test_a_slice_that_the_reference_lacks_is_set_against_its_total(
    cli, make_monitor, hour, deliver, auc, state
):
    hour(50, n=20_000).to_csv("usual.csv")
    cli.json("replay usual.csv --label y --score p --by c --save usual.state")
    new = hour(1, "fr", n=400)
    new = new if auc > 0.5 else new.assign(y=new.y.to_numpy()[::-1])
    deliver(hour(1, n=20_000), new, hour(0))
    assert look(make_monitor(time="t", by=["c"], reference=cli.folder / "usual.state"))[0] == state


def test_a_row_from_the_future_ages_out_no_pane_of_an_old_log(make_monitor, hour, deliver):
    deliver(hour(482), hour(481), hour(-50_000, n=1))
    assert firing(monitor := make_monitor(**WATCH)) == [("times_ahead",)]
    assert None not in monitor.snapshot.groups().starts.values


def test_editing_one_of_two_rules_on_a_metric_resolves_nothing(make_monitor, hour, deliver):
    deliver(hour(1, auc=0.5), hour(0))
    monitor = make_monitor(time="t", alert=["roc_auc >= 0.8", "roc_auc >= 0.6"])
    look(monitor), monitor.close()
    alerts = look(make_monitor(time="t", alert=["roc_auc >= 0.85", "roc_auc >= 0.6"]))[2]
    assert alerts == [("firing", "roc_auc >= 0.85"), ("firing", "roc_auc >= 0.6")]


def test_panes_fold_though_some_rows_never_get_a_label(make_monitor, hour, deliver, clock):
    monitor = make_monitor(**JOINED, keep="1d")
    for _ in range(5):
        clock.now += 24 * HOUR
        hours = [hour(ago, n=100) for ago in range(24, 0, -1)]
        deliver(*hours), deliver(*(rows[:90] for rows in hours), to="labels")
        look(monitor)
    assert len(monitor.snapshot.groups().starts.values) <= 2 * 24 + 1


def test_a_loop_that_is_held_up_is_no_longer_ok(make_monitor, hour, deliver, clock):
    deliver(hour(1), hour(0))
    assert look(monitor := make_monitor(**WATCH))[0] == "ok"
    clock.now += 600
    assert json.loads(Views(monitor, 1).report())["status"]["state"] == "unknown"


@pytest.mark.parametrize(
    ("flags", "rule"),
    [
        ({"score": None, "pred": "p", "task": "regression"}, "pinball@0.9 <= 0.01"),
        ({"score": "ps", "label": "ys", "task": "ranking"}, "mrr@1 >= 0.9"),
        ({"score": None, "probs": "ps", "label": "ys", "task": "multilabel"}, "hamming_loss < 0.1"),
    ],
)
def test_a_rule_has_its_statistic_kept(make_monitor, hour, deliver, flags, rule):
    rows = pd.concat([hour(1, auc=0.5), hour(0)])
    ys, ps = (np.column_stack([column, 1 - column]).tolist() for column in (rows.y, rows.p))
    deliver(rows.assign(ys=ys, ps=ps), as_json=True)
    assert firing(monitor := make_monitor(time="t", alert=[rule], **flags)) == [(rule,)]
    assert Views(monitor, 1).page() and Views(monitor, 1).metrics()


def test_a_precision_of_one_row_is_not_ok(make_monitor, hour, deliver):
    rows = hour(1).sort_values("y").assign(p=[0.1] * 999 + [0.9])
    deliver(rows, hour(0))
    state, reason, _ = look(make_monitor(time="t", alert=["precision >= 0.9"]))
    assert state == "unknown" and "30 rows predicted positive" in reason


def test_a_firing_alert_keeps_the_message_of_the_window_that_shows_it(make_monitor, hour, deliver):
    doubtful = hour(1, n=100).assign(y=[0, 1] * 50, p=[0.4, 0.6] * 33 + [0.6, 0.4] * 17)
    deliver(hour(2, auc=0.5), doubtful, hour(0))
    state, reason, _ = look(make_monitor(time="t", alert=[RULE]))
    assert state == "alerting" and "in 1,000 rows" in reason and "chance" not in reason
