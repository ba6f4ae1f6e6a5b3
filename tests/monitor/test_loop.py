import errno
import json
import os

import pytest
from prometheus_client.parser import text_string_to_metric_families

import streamevals as se
from streamevals.monitor.views import Views
from streamevals.render.export import to_json
from streamevals.replay.overviews import overview_of
from streamevals.replay.run import Run

JOINED = {"labels": ["labels.csv"], "id": "id"}


def firing(monitor):
    monitor.cycle()
    return [incident.alert for incident in monitor.status.firing]


def rows_of(monitor):
    monitor.cycle()
    return monitor.status.rows


def samples(monitor):
    families = text_string_to_metric_families(Views(monitor, 1).metrics().decode())
    return {
        (s.name, *sorted(filter(None, s.labels.values()))): s.value
        for f in families
        for s in f.samples
    }


@pytest.mark.parametrize("flags", [{}, JOINED, {"score": None, "probs": "p", "by": ["c"]}])
def test_every_view_works_before_any_log_exists(make_monitor, flags):
    monitor = make_monitor(**flags)
    monitor.cycle()
    views = Views(monitor, 1)
    assert json.loads(views.report())["overall"]["n"] == Run.load("s.state").accumulator.n == 0
    assert b"none yet" in views.page()
    assert samples(monitor)["streamevals_rows_read_total",] == 0
    assert se.from_bytes(views.state()).n == 0


def test_classes_that_come_with_the_first_rows(cli, make_monitor):
    monitor = make_monitor(score=None, probs="p", alert=["accuracy >= 0.5"])
    monitor.cycle()
    cli.write("logs/a.jsonl", '{"y": "dog", "p": {"cat": 0.2, "dog": 0.8}}\n')
    monitor.cycle()
    assert json.loads(Views(monitor, 1).report())["overall"]["metrics"]["accuracy"] == 1
    assert rows_of(make_monitor(score=None, probs="p")).used == 1


def test_bad_lines_are_skipped_counted_and_logged_with_their_place(cli, make_monitor, caplog):
    monitor = make_monitor()
    cli.write("logs/a.csv", "y,p\n1,0.9\n")
    monitor.cycle()
    cli.append("logs/a.csv", "0,oops\n0,0.1\n1,0.2,3\n")
    rows = rows_of(monitor)
    assert (rows.used, rows.skipped) == (2, {"invalid prediction": 1, "unreadable row": 1})
    assert "a.csv, line 3" in caplog.text
    assert "a.csv, line 5" in caplog.text


def test_a_third_label_or_a_conflict_holds_nothing_up(cli, make_monitor, caplog):
    monitor = make_monitor(**JOINED, positive="spam")
    cli.write("logs/a.csv", "id,p\na,0.9\nb,0.2\nc,0.3\n")
    cli.write("labels.csv", "id,y\na,spam\nz,ham\n")
    monitor.cycle()
    cli.append("labels.csv", "b,eggs\na,ham\nc,ham\n")
    rows = rows_of(make_monitor(**JOINED, positive="spam"))
    assert (rows.used, rows.labels["invalid label"], rows.labels["conflicting label"]) == (2, 1, 1)
    assert "'a' has conflicting labels" in caplog.text


def test_rows_with_a_column_missing_are_left_for_the_right_flags(cli, make_monitor):
    monitor = make_monitor(score="typo")
    cli.write("logs/a.csv", "y,p\n1,0.9\n")
    assert rows_of(monitor).read == 0
    assert 'No log has a column "typo"' in monitor.status.unread[0]
    assert rows_of(make_monitor()).used == 1


def test_slices_past_the_limit_count_as_one(cli, make_monitor, monkeypatch, clock):
    monkeypatch.setattr("streamevals.accumulators.keyed.MAX_GROUPS", 9)
    monkeypatch.setattr("streamevals.monitor.limits.MOST_GROUPS", 9)
    flags = JOINED | {"by": ["c"], "time": "t", "keep": "2h"}
    rows = [f"{i},0.5,c{i // 4},{clock.now - i % 4 * 3600}\n" for i in range(40)]
    cli.write("logs/a.csv", "id,p,c,t\n" + "".join(rows[:20]))
    assert firing(make_monitor(**flags)) == ["too_many_slices"]
    cli.append("logs/a.csv", "".join(rows[20:]))
    cli.write("labels.csv", "id,y\n" + "".join(f"{i},1\n" for i in range(40)))
    monitor = make_monitor(**flags)
    assert firing(monitor) == ["too_many_slices"]
    slices = monitor.follower.run.accumulator.result(by="c")
    assert {report.key["c"]: report.n for report in slices} == {"c0": 4, "c1": 4, "(other)": 32}
    for id, name in ((40, "c0"), (41, "new")):  # by then c1 has no row in a pane that is kept
        clock.now += 9 * 3600
        cli.append("logs/a.csv", f"{id},0.5,{name},{clock.now}\n")
        cli.append("labels.csv", f"{id},1\n")
        monitor.cycle(), monitor.cycle()
    assert {"c": "new"} in monitor.snapshot.groups().slices


def test_a_time_far_ahead_ages_out_no_pane(cli, make_monitor, clock):
    cli.write("logs/a.csv", f"y,p,t\n1,0.9,{clock.now}\n0,0.2,{clock.now + 50_000}\n")
    monitor = make_monitor(time="t", every="1m")
    assert firing(monitor) == ["times_ahead"]
    assert [(r.start.timestamp(), r.n) for r in monitor.snapshot.groups()] == [(clock.now, 2)]


def test_a_clock_that_leaps_ages_out_no_pane(cli, make_monitor, clock):
    cli.write("logs/a.csv", "y,p\n1,0.9\n")
    monitor, start = make_monitor(), clock.now
    monitor.cycle()
    clock.now += 400 * 86_400
    cli.append("logs/a.csv", "0,0.2\n")
    assert firing(monitor) == ["clock_leapt"]
    clock.now = start
    assert firing(monitor) == []
    assert [(r.start.timestamp(), r.n) for r in monitor.snapshot.groups()] == [(start, 2)]


def test_counters_wait_for_the_logs_to_be_read_again_and_reasons_start_at_0(cli, make_monitor):
    cli.write("logs/a.csv", "y,p\n1,0.9\n")
    monitor = make_monitor()
    assert ("streamevals_rows_read_total",) not in samples(monitor)
    monitor.cycle()
    found = samples(monitor)
    assert found["streamevals_rows_read_total",] == found["streamevals_status", "unknown"] == 1
    assert found["streamevals_rows_skipped_total", "invalid prediction"] == 0


def test_a_full_joiner_drops_the_oldest_and_says_so(cli, make_monitor, clock):
    monitor = make_monitor(**JOINED, max_ids=3, silence="1h")
    cli.write("logs/a.csv", "id,p\n" + "".join(f"{id},0.5\n" for id in "abcde"))
    assert firing(monitor) == ["joiner_full"]
    found = samples(monitor)
    assert found["streamevals_rows_expired_total",] == 2
    assert found["streamevals_rows_waiting",] == 3
    assert found["streamevals_alert_firing", "joiner_full", "overall"] == 1
    clock.now += 3601
    cli.write("labels.csv", "id,y\ne,1\n")
    assert (firing(monitor), monitor.status.rows.used) == (["no_rows"], 1)


def test_rows_and_labels_that_stop_and_come_again(cli, make_monitor, clock):
    flags = JOINED | {"silence": "10m", "label_silence": "1h"}
    cli.write("logs/a.csv", "id,p\na,0.5\nb,0.5\n")
    assert firing(make_monitor(**flags)) == []
    clock.now += 601
    assert firing(make_monitor(**flags)) == ["no_rows"]
    clock.now += 3000
    cli.append("logs/a.csv", "c,0.5\n")
    assert firing(make_monitor(**flags)) == ["no_labels"]
    cli.write("labels.csv", "id,y\na,1\n")
    assert firing(make_monitor(**flags)) == []


def test_invalid_predictions_alert_only_when_clearly_frequent(cli, make_monitor):
    monitor = make_monitor()
    cli.write("logs/a.csv", "y,p\n1,oops\n1,0.5\n" + ",0.5\n" * 5)
    assert firing(monitor) == []
    cli.append("logs/a.csv", "1,NaN\n1,0.5\n" * 50)
    assert firing(monitor) == ["invalid_predictions"]
    cli.append("logs/a.csv", "1,0.5\n" * 10)
    assert firing(monitor) == ["invalid_predictions"]
    cli.append("logs/a.csv", "1,0.5\n" * 5000)
    assert firing(monitor) == []


def test_a_log_that_stays_unreadable_is_an_alert(cli, make_monitor, clock):
    monitor, broken = make_monitor(), cli.write("logs/a.parquet", b"PAR1\x15 and no more")
    assert firing(monitor) == []
    clock.now += 61
    assert firing(monitor) == ["unreadable_log"]
    broken.unlink()
    assert firing(monitor) == []


def test_a_state_that_cannot_be_written_leaves_the_last_good_one(cli, make_monitor, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monitor = make_monitor()
    cli.write("logs/a.csv", "y,p\n1,0.9\n")
    monitor.cycle()
    cli.append("logs/a.csv", "0,0.2\n")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        patch.setattr("streamevals.monitor.checkpoints._SHARE_OF_TIME", 1e9)
        monitor.close()
        monitor.cycle()
        assert "No space" in monitor.close()
        assert firing(monitor) == ["state_not_saved"]
        is_well, body = Views(monitor, 1).health()
        assert (is_well, "No space" in json.loads(body)["problem"]) == (False, True)
        assert Run.load("s.state").accumulator.n == 1
    assert monitor.close() is None
    assert (firing(monitor), Run.load("s.state").accumulator.n) == ([], 2)


def test_an_idle_cycle_saves_and_computes_nothing(cli, make_monitor, monkeypatch):
    cli.write("logs/a.csv", "y,p\n1,0.9\n")
    monitor = make_monitor()
    monitor.cycle()
    views = Views(monitor, 1)
    before = views.report(), views.page(), views.state()
    monkeypatch.setattr(Run, "to_bytes", pytest.fail)
    monkeypatch.setattr("streamevals.monitor.published.overview_with", pytest.fail)
    monitor.cycle()
    assert (views.report(), views.page(), views.state()) == before


def test_remembered_reports_follow_new_rows_late_rows_and_aging(cli, make_monitor, sample, clock):
    monitor = make_monitor(by=["c"], time="t", keep="30h")
    cli.write("logs/a.csv", "y,p,c,t\n")
    for step in range(5):
        hours = range(40) if step == 0 else [0, 17]
        for hour, (y, p) in zip([*hours] * 9, zip(*sample(360, 0.8), strict=True), strict=False):
            cli.append("logs/a.csv", f"{y},{p:.3f},c{int(p * 1e4) % 3},{clock.now - 3600 * hour}\n")
        monitor.cycle()
        ours, plain = monitor.snapshot.overview(), overview_of(monitor.follower.run)
        assert json.loads(to_json(ours))["rows"] == json.loads(to_json(plain))["rows"]
        for view in (list, lambda g: g.by_slice(), lambda g: g.over_time(), lambda g: [g.total()]):
            for a, b in zip(view(ours.groups), view(plain.groups), strict=True):
                assert (a.key, a.start, a.n) == (b.key, b.start, b.n)
                assert a.to_dict()["metrics"] == pytest.approx(b.to_dict()["metrics"])
        clock.now += 3600 * step


def test_the_served_state_holds_no_waiting_id_or_file_name(cli, make_monitor):
    from streamevals.state.envelope import unpack

    cli.write("logs/customers.csv", "id,p\na,0.9\nb,0.1\nc,0.2\nprivate,0.5\n")
    cli.write("labels.csv", "id,y\na,1\n")
    monitor = make_monitor(**JOINED)
    monitor.cycle()
    tree = unpack(Views(monitor, 1).state())
    assert tree["replay"]["joiner"] is None
    assert not any(word in repr(tree["replay"]) for word in ("customers", "private", "labels.csv"))
    assert tree["replay"]["account"]["skipped"] == {"no label yet": 3}


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        ("--alert rocauc>0.8", "roc_auc"),
        ("--alert roc_auc>0.8 --settle 2d --keep 1d", "--keep"),
        ("--every 1s --keep 7d", "--every"),
        ("--interval 0", "--interval"),
        ("--webhook file:///x", "https://"),
        ("--min-drop auc=0.1", "roc_auc"),
        ("--min-drop much", "0.02"),
        ("--max-invalid 5", "share"),
        ("--wait 1h", "--labels"),
        ("--reference missing.state", "missing.state"),
        ("-", "follows files"),
    ],
)
def test_bad_flags_are_refused_before_anything_starts(cli, flags, hint, monkeypatch):
    monkeypatch.setattr("streamevals.cli.monitor._start_logging", lambda: None)
    assert hint in cli.refusal(f"monitor logs --label y --score p --save s.state --port 0 {flags}")
    assert not (cli.folder / "s.state").exists()


@pytest.mark.parametrize(("every", "year"), [(None, 2024), ("1h", 2021)])
def test_a_presets_times_are_read_only_with_every(cli, make_monitor, clock, every, year):
    flags = {"preset": "sagemaker", "labels": ["truth"], "label": None, "score": None}
    for id, asked in (("a", every), ("b", None)):  # a restart keeps the choice
        event = {"eventId": id, "inferenceTime": "2021-06-01T00:00:00Z"}
        output = {"endpointOutput": {"data": "0.9", "encoding": "CSV"}}
        truth = {"groundTruthData": {"data": "1", "encoding": "CSV"}}
        for folder, record in (("logs", {"captureData": output}), ("truth", truth)):
            cli.write(f"{folder}/{id}", json.dumps(record | {"eventMetadata": event}) + "\n")
        monitor = make_monitor(**flags, every=asked)
        monitor.cycle()
    assert [(r.start.year, r.n) for r in monitor.snapshot.groups()] == [(year, 2)]


def test_a_restart_keeps_the_rows_of_logs_that_were_deleted_long_ago(cli, make_monitor, clock):
    log, monitor = cli.write("logs/a.csv", "y,p\n1,0.9\n0,0.2\n"), make_monitor()
    assert rows_of(monitor).used == 2
    log.unlink()
    for _ in range(3):
        clock.now += 8 * 86_400
        rows_of(monitor)
    monitor.follower.run.save(cli.folder / "s.state")
    assert rows_of(make_monitor()).used == 2


def test_a_stray_first_label_is_outvoted_by_later_rows(cli, make_monitor):
    monitor = make_monitor(positive="fraud")
    cli.write("logs/a.csv", "y,p\ntest,0.5\n")
    assert rows_of(monitor).used == 1
    cli.append("logs/a.csv", "ok,0.1\nfraud,0.8\n" * 100)
    assert firing(monitor) == []
    report = json.loads(Views(monitor, 1).report())
    assert report["rows"] == {"read": 201, "used": 200, "skipped": {"invalid label": 1}}
    assert report["overall"]["confusion"]["labels"] == ["fraud", "ok"]


def test_a_local_day_is_tested_when_it_ends(cli, make_monitor, clock):
    flags = {"time": "t", "every": "1d", "timezone": "Asia/Tokyo", "alert": ["accuracy >= 0.9"]}
    monitor = make_monitor(**flags)
    cli.write("logs/a.csv", "y,p,t\n" + "1,0.1,2024-03-01 00:30\n0,0.9,2024-03-01 08:30\n" * 200)
    monitor.cycle()
    clock.now += 15 * 3600 - 1
    assert "accuracy >= 0.9" not in firing(monitor)
    clock.now += 2
    assert "accuracy >= 0.9" in firing(monitor)
    span = "400 rows from 2024-03-01T00:00:00+09:00 to 2024-03-02T00:00:00+09:00"
    assert span in monitor.status.firing[-1].message
