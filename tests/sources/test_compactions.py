import os

import numpy as np
import pandas as pd
import pytest

from streamevals.sources.local import compactions

REPLAY = "replay logs --label y --score p"


def log_of(rows, seed=0):
    random = np.random.default_rng(seed)
    log = pd.DataFrame(random.random((rows, 2)).round(2), columns=["p", "q"])
    log["y"], log["c"] = random.integers(2, size=(2, rows))
    log["animal"] = random.integers(40, size=rows)
    return log


def write(cli, name, log, end=""):
    path = cli.write(f"logs/{name}", "")
    if name.endswith("parquet"):
        log.to_parquet(path)
    else:
        as_json = log.to_json(orient="records", lines=True)
        path.write_text((log.to_csv(index=False) if name.endswith("csv") else as_json) + end)
    return path


def write_parts(cli, names, log, end=""):
    for number, name in enumerate(names):
        write(cli, name, log[number :: len(names)], end)


@pytest.mark.parametrize(
    "line",
    [
        REPLAY,
        f"{REPLAY} --save s.state",
        f"{REPLAY} --filter q>0.5",
        "replay logs --score p",
        "replay logs --label y --pred c --positive 1",
        "replay logs --label c --pred animal",
        "replay logs --label p --pred q --task regression",
        "compare logs --label y --score p --score q",
    ],
)
@pytest.mark.parametrize("formats", ["csv parquet", "parquet jsonl", "jsonl jsonl"])
def test_parts_beside_their_compaction_are_refused(cli, line, formats):
    log, (of_parts, of_whole) = log_of(2000), formats.split()
    log.loc[::50, "p"], log.loc[1::50, "y"] = None, None
    write_parts(cli, [f"part-{n}.{of_parts}" for n in range(3)], log)
    write(cli, f"part-3.{of_parts}", log_of(700, seed=1))
    write(cli, f"all.{of_whole}", log.sort_values("q"))
    refusal = cli.refusal(line)
    assert f"logs/all.{of_whole} are those of logs/part-0.{of_parts}" in refusal
    assert "part-3" not in refusal
    assert not (cli.folder / "s.state").exists()


LAYOUTS = [
    ("a.csv", "a.parquet"),
    ("a.csv b.csv c.csv", "b2.csv"),
    ("new/a.csv new/b.csv new/c.csv", "old/x.parquet old/y.parquet"),
    ("0-a.csv 1-a.csv 2-a.csv", "0-b.csv 1-b.csv"),
    ("0-a.csv 1-a.csv", "0-b.jsonl 1-b.jsonl"),
    ("part-0.csv part-1.csv part-2.csv", "part-8.csv part-9.csv"),
    (" ".join(f"{c * 32}.csv" for c in "adf"), " ".join(f"{c * 32}-all.csv" for c in "be")),
    ("day=1/hour=0/a.csv day=1/hour=1/a.csv", "day=1/all.csv"),
]


@pytest.mark.parametrize(("parts", "wholes"), LAYOUTS)
def test_in_any_layout(cli, parts, wholes):
    write_parts(cli, parts.split(), log_of(600))
    write_parts(cli, wholes.split(), log_of(600)[::-1])
    assert "would count twice" in cli.refusal(REPLAY)
    assert cli.json(f"{REPLAY} --allow-repeats")["rows"]["used"] == 1200


def test_parts_that_are_neighbours_only_in_time(cli):
    logs = [log_of(100, seed) for seed in range(4)]
    for time, (name, log) in enumerate(zip("acbde", [*logs, pd.concat(logs[:2])], strict=True)):
        os.utime(write(cli, f"{name}.csv", log), (time + 1, time + 1))
    assert "logs/e.csv are those of logs/a.csv, logs/c.csv," in cli.refusal(REPLAY)


@pytest.mark.parametrize("end", ["\n", "\r\n\r\n", "cut off\n"])
@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_lines_that_are_no_rows_hide_nothing(cli, format, end):
    write_parts(cli, [f"{n}.{format}" for n in range(3)], log_of(600), end)
    write(cli, f"all.{format}", log_of(600))
    assert "would count twice" in cli.refusal(f"{REPLAY} --skip-invalid")


def test_negative_zero_is_zero(cli):
    for name, zero in [("a.csv", 0.0), ("b.parquet", -0.0)]:
        write(cli, name, log_of(100).assign(p=[zero, *range(99)]))
    assert "would count twice" in cli.refusal(f"{REPLAY} --score-type raw")


def test_files_whose_sizes_merely_add_up_are_read_once(cli, monkeypatch):
    monkeypatch.setattr(compactions, "sketch_of", pytest.fail)
    for seed, rows in enumerate([500, 500, 500, 1000, 2500]):
        write(cli, f"{seed}.csv", log_of(rows, seed))
    assert cli.json(REPLAY)["rows"]["used"] == 5000


def test_equal_scores_with_other_labels_count(cli):
    write(cli, "a.csv", log_of(500))
    write(cli, "b.csv", log_of(500).assign(y=lambda log: log.c))
    assert cli.json(REPLAY)["rows"]["used"] == 1000


def test_small_logs_of_classes_that_are_equal_by_chance_count(cli):
    for seed in range(200):
        write(cli, f"{seed}.csv", log_of(20 + 20 * (seed % 3), seed))
    assert cli.json("replay logs --label y --pred c --positive 1")["rows"]["used"] == 7980


def test_equal_rows_in_two_partitions_count(cli):
    for name in ("model=a/0.csv", "model=a/1.csv", "model=b/0.parquet", "model=b/1.parquet"):
        write(cli, name, log_of(300, seed=int(name[8])))
    assert cli.json(REPLAY)["rows"]["used"] == 1200


@pytest.mark.parametrize(
    "flags",
    [
        "--label y --probs p,rest --classes 0,1",
        "--label y --probs pair",
        "--label marks --score scores",
        "--label marks --score scores --task ranking",
        "--label flags --probs pair --task multilabel",
        "--label flags --pred flags --classes a,b --task multilabel --weight q",
        "--label pair --pred pair --task regression --outputs 2",
        "--label y --score p --weight c",
        "--clicks y --impressions shown --score p",
        "--label y --score p --filter shown=1",
    ],
)
def test_in_any_shape_of_row(cli, flags):
    log = log_of(300).assign(rest=lambda log: 1 - log.p, shown=1)
    log["pair"], log["flags"] = log[["p", "rest"]].values.tolist(), log[["y", "c"]].values.tolist()
    log["scores"] = [[p, q, 0.5][: 2 + c] for p, q, c in zip(log.p, log.q, log.c, strict=True)]
    log["marks"] = [[y, 1, 0][: 2 + c] for y, c in zip(log.y, log.c, strict=True)]
    write_parts(cli, ["0.jsonl", "1.jsonl", "2.parquet"], log)
    write(cli, "other.parquet", log[:7].assign(shown=2))
    cli.text(f"replay logs {flags}")
    write(cli, "all.parquet", log.sort_values("q"))
    assert "would count twice" in cli.refusal(f"replay logs {flags}")


@pytest.mark.parametrize(("parts", "wholes"), LAYOUTS)
def test_a_first_resumed_run_counts_parts_and_their_compaction_once(cli, parts, wholes):
    log = log_of(3000)
    write_parts(cli, parts.split(), log)
    write_parts(cli, wholes.split(), log.sort_values("q"))
    for _ in range(2):
        assert cli.json(f"{REPLAY} --save s.state --resume")["overall"]["n"] == 3000


def test_two_copies_that_come_together_add_nothing(cli):
    write_parts(cli, ["part-0.csv", "part-1.csv", "part-2.csv"], log_of(3000))
    write(cli, "all.parquet", log_of(3000)[::-1])
    write(cli, "export.jsonl", log_of(3000).sort_values("q"))
    assert cli.json(f"{REPLAY} --save s.state --resume")["overall"]["n"] == 3000


def test_every_command_can_count_files_that_only_look_alike(cli):
    for host in range(4):
        write(cli, f"{host}.csv", log_of(1000).assign(host=host))
    for line in (
        REPLAY,
        f"{REPLAY} --save s.state --resume",
        "compare logs --label y --score p --score q",
    ):
        assert cli.json(f"{line} --allow-repeats")["rows"]["used"] == 4000
