import bz2
import csv
import io
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics as sk

import streamevals as se

LOG = "y,p\n1,0.9\n0,0.6\n1,0.4\n0,0.1\n"
REPLAY = "replay log.csv --label y --score p"
COMMAND = [sys.executable, "-m", "streamevals"]


@pytest.fixture
def shops(cli):
    rng, n = np.random.default_rng(0), 6000
    p = rng.random(n)
    rows = pl.DataFrame(
        {
            "y": (rng.random(n) < p) * 1,
            "p": p,
            "shop": [f"a long name for the shop with the number {i % 60}" * 2 for i in range(n)],
            "t": 1_709_251_200 + np.arange(n) * 60,
        }
    )
    rows.write_parquet(cli.folder / "log.parquet")
    cli.text("replay log.parquet --label y --score p --by shop --time t --every 1h --save s.state")
    return rows


def test_flags_choose_the_task(cli):
    cli.write("log.csv", "y,a,b,hard\n1,0.2,0.8,1\n0,0.7,0.3,1\n0,0.9,0.1,0\n")
    line = "replay log.csv --label y"
    assert cli.metrics(f"{line} --score b --threshold 0.3")["fp"] == 1
    assert cli.metrics(f"{line} --score a --positive 0")["roc_auc"] == 1
    assert "tp" not in cli.metrics(f"{line} --score b --score-type raw")
    assert cli.metrics(f"{line} --probs b,a --classes 1,0")["f1_macro"] == 1
    assert cli.metrics(f"{line} --pred hard")["recall_macro"] == 0.75
    assert cli.metrics(f"{line} --pred hard --positive 1")["precision"] == 0.5
    assert cli.metrics(f"{line} --pred b --task regression --n-features 1")["mae"] == approx(0.2)


def test_classes_in_files_are_what_they_spell(cli):
    cli.write("a.csv", "y,p\n1,1.0\n10,2\nTRUE,1\n")
    cli.write("b.csv", "y,p\n3+,3+\n")
    for name in "ab":
        cli.text(f"replay {name}.csv --label y --pred p --save {name}.state")
    from_python = se.MulticlassMetrics(score_type="label")
    from_python.update([2], [2])
    from_python.save(cli.folder / "c.state")
    overall = cli.json("merge c.state b.state a.state")["overall"]
    assert overall["confusion"]["labels"] == [1, 2, 10, "3+"]
    assert overall["metrics"]["accuracy"] == 0.8


@pytest.mark.parametrize("format", ["table", "json", "csv"])
def test_replay_merge_and_show_print_the_same(cli, format):
    cli.write("log.csv", "y,p,k\n1,0.9,a\n0,0.6,b\n,0.4,a\n0,0.1,a\n")
    lines = [f"{REPLAY} --by k --save s.state", "merge s.state", "show s.state"]
    assert len({cli.text(line, "--format", format) for line in lines}) == 1


@pytest.mark.parametrize(
    "flags, words",
    [
        ("--metrics rocauc", "'roc_auc'"),
        ("--sort r2", "'r2' does not apply"),
        ("--n-features 3", "regression"),
        ("--threshold 7", "0 to 1"),
        ("--max-bins 2", "max_bins"),
        ("--keep 1d", "--every"),
        ("--time y --every often", "not a duration"),
        ("--resume", "--save"),
        ("--labels log.csv", "--id"),
        ("--save log.csv", "not a state"),
        ("--save nowhere/s.state", "folder"),
        ("--format xml", "xml"),
    ],
)
def test_bad_usage_is_explained_and_touches_nothing(cli, flags, words):
    log = cli.write("log.csv", LOG)
    assert words in cli.refusal(f"{REPLAY} {flags}")
    assert log.read_text() == LOG


def test_a_replay_that_can_use_no_row_is_an_error(cli):
    cli.write("log.csv", "y,p\n1,\n")
    assert "1 missing prediction" in cli.refusal(REPLAY)
    cli.write("log.csv", "y,p\n")
    assert "no rows" in cli.refusal(REPLAY)


def test_show_answers_later_questions(cli, shops):
    shop = shops["shop"][7]
    shown = cli.json("show s.state --every 1d --last 48h --where", f"shop={shop}")
    rows = shops.filter(pl.col("shop") == shop).tail(48)
    assert shown["overall"]["metrics"]["roc_auc"] == approx(sk.roc_auc_score(rows["y"], rows["p"]))
    assert [group["n"] for group in shown["groups"]] == [20, 24, 4]
    assert shown["window"] == {"start": "2024-03-03T04:00:00Z", "end": "2024-03-05T04:00:00Z"}


def test_the_table_fits_a_terminal_and_shows_the_worst_first(cli, shops):
    assert max(map(len, cli.text("show s.state").splitlines())) <= 80
    groups = cli.json("show s.state --by shop --sort log_loss")["groups"]
    losses = [group["metrics"]["log_loss"] for group in groups]
    assert len(groups) == 60 and losses == sorted(losses, reverse=True)
    _, _, header, first, _, _, note, *_ = cli.text(
        "show s.state --by shop --sort log_loss --metrics log_loss --limit 2"
    ).splitlines()
    assert header.split() == ["shop", "n", "log_loss"] and first.endswith(f"{losses[0]:.4f}")
    assert note == "These are the worst 2 of 60 groups."


def test_groups_come_first_and_remarks_are_of_the_metrics_shown(cli):
    cli.write("log.csv", "y,p,k\n1,0.1,a\n0,0.9,a\n1,0.2,b\n0,0.8,b\n")
    whole = cli.text(f"{REPLAY} --by k --save s.state")
    assert whole.split("\n\n")[1].startswith("k ") and "true \\ predicted" in whole
    brief = cli.text("show s.state --by k")
    assert "AUC is under 0.5" in brief and "true \\ predicted" not in brief and "mcc" not in brief
    chosen = cli.text("show s.state --metrics log_loss")
    assert "Log-loss is worse" in chosen and "AUC" not in chosen and "Accuracy" not in chosen


def test_users_text_stays_text(cli):
    values = ["=1+1", "-2+3", "-5", "@x", "[red]\x1b[2J", "a\nb"]
    cli.write("log.csv", "y,p,k\n" + "".join(f'1,0.5,"{value}"\n' for value in values))
    assert "[red]\\x1b[2J" in cli.text(f"{REPLAY} --by k")
    rows = csv.DictReader(io.StringIO(cli.text(f"{REPLAY} --by k --format csv")))
    assert {row["k"] for row in rows} == {
        "",
        "'=1+1",
        "'-2+3",
        "-5",
        "'@x",
        r"[red]\x1b[2J",
        "a\nb",
    }


def test_a_log_never_counts_twice_in_a_merge(cli):
    lines = [f"{i % 2},0.{i:04}\n" for i in range(9000)]
    logs = {"whole": lines, "start": lines[:37], "copy": lines, "other": [*lines[:3], "1,1\n"]}
    for host, rows in logs.items():
        cli.write(f"{host}/preds.csv", "y,p\n" + "".join(rows))
        cli.text(f"replay {host}/preds.csv --label y --score p --save {host}.state")
    assert cli.json("merge whole.state other.state --save both.state")["overall"]["n"] == 9004
    for pair in ("whole copy", "whole start", "start whole", "both start", "other other"):
        states = [f"{name}.state" for name in pair.split()]
        assert "preds.csv" in cli.refusal("merge", *states)
    assert cli.json("merge whole.state copy.state --allow-repeats")["overall"]["n"] == 18_000


def test_a_state_that_cannot_be_used_is_named(cli):
    cli.write("log.csv", LOG)
    cli.write("more.csv", "y,p\n1,0.5\n")
    cli.text(f"{REPLAY} --save a.state")
    cli.text("replay more.csv --label y --score p --threshold 0.7 --save b.state")
    assert "b.state does not merge with a.state" in cli.refusal("merge *.state")
    assert "log.csv: This is not a streamevals state" in cli.refusal("show log.csv")
    assert "gone.state" in cli.refusal("show gone.state")
    assert "no groups" in cli.refusal("show a.state --by shop")


def test_states_from_python_can_be_shown(cli):
    auc = se.Rolling(se.ROCAUC(), 2)
    auc.update([1, 1, 0], [0.1, 0.9, 0.2])
    auc.save(cli.folder / "auc.state")
    assert cli.metrics("show auc.state") == {"roc_auc": 1, "predictions": 2, "labelled_share": 1}


@pytest.mark.parametrize(
    ("closing", "label", "status"), [(">&-", "y", 0), ("2>&-", "no_such_column", 2)]
)
def test_a_closed_output_changes_no_status(closing, label, status):
    line = [*COMMAND, "replay", "-", "--label", label, "--score", "p"]
    shell = ["sh", "-c", f'"$@" {closing}', "sh", *line]
    done = subprocess.run(shell, input=LOG, text=True, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (status, "", "")


def test_stdin_and_a_closed_pipe(cli):
    reader, writer = os.pipe()
    os.close(reader)
    line = [*COMMAND, "replay", "-", "--label", "y", "--score", "p", "--save", "s.state"]
    done = subprocess.run(line, input=LOG, text=True, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, "")
    assert cli.metrics("show s.state")["roc_auc"] == 0.75


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_old_state_and_no_traceback_or_litter(cli, stop, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(cli.folder))
    cli.write("log.csv", LOG)
    cli.text(f"{REPLAY} --save s.state")
    saved = (cli.folder / "s.state").read_bytes()
    line = [*COMMAND, "replay", "-", "--label", "y", "--score", "p", "--save", "s.state"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"y,p\n" + b"1,0.5\n" * 100_000)  # returns once it is reading
        process.stdin.flush()
        time.sleep(0.1)
        process.send_signal(stop)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + stop
    assert sorted(path.name for path in cli.folder.iterdir()) == ["log.csv", "s.state"]
    assert (cli.folder / "s.state").read_bytes() == saved


def test_every_command_has_help_with_an_example(cli):
    from streamevals.cli import COMMANDS

    for command in COMMANDS:
        assert command in cli.text("--help")
        assert cli.text(f"{command} --help").count(f"streamevals {command}") >= 2
    assert se.__version__ in cli.text("--version")


def test_text_in_another_column_or_file_does_not_change_how_numbers_are_read(cli):
    cli.write("a.csv", "y;p;tags\n1.250;1.500;1,2\n2.750;2.500;b\n")
    cli.write("b.csv", "y;p;tags\n1.250;1.500;a\n")
    cli.write("c.csv", "y;p;tags\n2,5;2,75;a\n")
    flags = "--label y --pred p --task regression"
    assert cli.metrics(f"replay a.csv {flags}")["mae"] == 0.25
    assert cli.metrics(f"replay b.csv c.csv {flags}")["mae"] == 0.25


@pytest.mark.parametrize("stray", ["0", "99999999"])
def test_a_stray_time_does_not_move_the_others(cli, stray):
    cli.write("log.csv", f"y,p,t\n1,0.9,20240301\n0,0.2,20240302\n1,0.5,{stray}\n")
    line = f"{REPLAY} --time t --every 1d"
    assert "line 4" in cli.refusal(line)
    starts = [group["start"][:10] for group in cli.json(f"{line} --skip-invalid")["groups"]]
    assert starts == ["2024-03-01", "2024-03-02"]


def test_one_frame_gives_the_same_slices_in_every_format(cli):
    frame = pd.DataFrame({"y": [1, 0], "p": [0.9, 0.1], "new": [True, False], "v": [1.5, 2.5]})
    frame.to_csv(cli.folder / "log.csv", index=False)
    frame.to_parquet(cli.folder / "log.parquet")
    frame.to_json(cli.folder / "log.jsonl", orient="records", lines=True)
    groups = cli.json("replay log.* --label y --score p --by new --by v --save s.state")["groups"]
    assert [(*g["key"].values(), g["n"]) for g in groups] == [
        ("false", "2.5", 3),
        ("true", "1.5", 3),
    ]
    assert cli.json("show s.state --where new=True")["overall"]["n"] == 3


def test_folded_panes_are_not_called_unlabelled(cli):
    cli.write("p.csv", "id,p,t\n" + "".join(f"{i},0.5,2024-03-0{i}\n" for i in range(1, 6)))
    cli.write("y.csv", "id,y\n" + "".join(f"{i},1\n" for i in range(1, 5)))
    line = "replay p.csv --score p --labels y.csv --id id --label y --time t --every 1d --keep 2d"
    assert [pane["labelled_share"] for pane in cli.json(line)["panes"]] == [1, 1, 0]


@pytest.mark.parametrize(
    "name, content, words",
    [
        ("b.csv", b"1,0.3\n", "b.csv is not a log"),
        ("b.csv", b"<Error>AccessDenied</Error>", "b.csv is not a log"),
        ("b.csv.bz2", bz2.compress(LOG.encode()), "Decompress"),
    ],
    ids=["no header", "not a table", "bzip2"],
)
def test_a_stray_file_among_the_logs_is_named(cli, name, content, words):
    cli.write("logs/a.csv", LOG)
    cli.write(f"logs/{name}", content)
    assert words in cli.refusal("replay logs --label y --score p")


def test_a_lone_quote_between_tabs_swallows_no_row(cli):
    rows = [
        '"I loved it\t1\t0.9',
        "bad\t0\t0.2",
        'so good"\t1\t0.8',
        '"two\nlines"\t0\t0.1',
        '"a\t1\t1',
    ]
    cli.write("log.csv", "\n".join(["text\ty\tp", *rows, ""]))
    assert cli.json(REPLAY)["rows"] == {"read": 5, "used": 5, "skipped": {}}


def test_a_mistyped_slice_is_answered_with_the_nearest(cli):
    cli.write("log.csv", "y,p,land\n1,0.9,br\n")
    cli.text(f"{REPLAY} --by land --save s.state")
    assert "Did you mean 'br'" in cli.refusal("show s.state --where land=BR")


def test_a_metric_with_a_parameter_is_in_json_and_csv_when_it_is_named(cli):
    cli.write("a.csv", "y,s,shop\n1,0.9,a\n1,0.2,a\n0,0.1,a\n1,0.8,b\n0,0.7,b\n")
    found = cli.json("replay a.csv --label y --score s --by shop --metrics fbeta@2 --save s")
    values = [one["metrics"]["fbeta@2"] for one in (found["overall"], *found["groups"])]
    assert values == pytest.approx([2 / 3, 5 / 9, 5 / 6])
    assert "fbeta@2" in cli.text("show s --sort fbeta@2 --format csv").splitlines()[0]
    assert "fbeta@2" not in cli.metrics("show s")
    assert "as in fbeta@2" in cli.refusal("show s --metrics fbeta")


def test_row_groups_with_their_own_dictionaries_keep_their_slices(cli):
    rng = np.random.default_rng(0)
    drifting = np.sort(rng.integers(0, 6, 9000)) + rng.integers(0, 3, 9000)
    shops = np.array([None, *"abcdefg"])[drifting]
    log = pd.DataFrame({"y": rng.random(9000), "p": 0.0, "shop": shops})
    log.to_parquet("a.parquet", row_group_size=700)
    found = cli.json("replay a.parquet --label y --pred p --task regression --by shop")["groups"]
    means = {group["key"]["shop"] or "": group["metrics"]["mae"] for group in found}
    assert means == pytest.approx(log.groupby(log.shop.fillna("")).y.mean().to_dict())
