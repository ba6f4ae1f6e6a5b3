import os
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streamevals as se
from streamevals.state.envelope import pack, unpack
from tests.state.make_golden import FOLLOWED
from tests.state.mutation import mutated

GOLDEN = sorted((Path(__file__).parent.parent / "state/golden").glob("*/followed"))
RESUME = f"replay logs {FOLLOWED} --max-bins 1024 --save monitor.state --resume --wait 30000d"


@pytest.mark.parametrize("golden", GOLDEN, ids=lambda path: path.parent.name)
def test_a_golden_state_goes_on_where_it_stopped(cli, golden):
    shutil.copytree(golden, cli.folder, dirs_exist_ok=True)
    assert cli.json("show monitor.state")["rows"]["skipped"] == {"no label yet": 1}
    cli.append("labels.csv", "c,1\n")
    cli.append("logs/scores.csv", "d,0.9,2024-03-04,fr\n")
    found = cli.json(RESUME)
    assert found["rows"] == {"read": 4, "used": 4, "skipped": {}, "labels": {"read": 4}}
    assert found["overall"]["metrics"]["roc_auc"] == 0.5


@pytest.mark.parametrize("golden", GOLDEN, ids=lambda path: path.parent.name)
def test_a_golden_state_knows_its_rows_in_another_order(cli, golden):
    shutil.copytree(golden, cli.folder, dirs_exist_ok=True)
    before = cli.json(RESUME)["rows"]
    header, *rows = Path("logs/scores.csv").read_text().splitlines(keepends=True)
    cli.write("logs/scores.csv", "".join([header, *reversed(rows)]))
    assert cli.json(RESUME)["rows"] == before


def test_a_format_1_log_that_goes_before_its_rows_are_learned_gets_a_note(cli, caplog):
    shutil.copytree(GOLDEN[0], cli.folder, dirs_exist_ok=True)
    Path("logs/scores.csv").unlink()
    cli.write("logs/day.csv", "id,p,t,shop\nz,0.3,2024-03-02,de\n")
    cli.text(RESUME)
    assert "could be learned: scores.csv" in caplog.text


@pytest.mark.parametrize("is_resaved", [False, True])
def test_a_wrong_account_with_a_right_checksum_gives_no_traceback(cli, is_resaved):
    shutil.copytree(GOLDEN[0], cli.folder, dirs_exist_ok=True)
    if is_resaved:
        cli.text(RESUME)
    tree, rng = unpack((cli.folder / "monitor.state").read_bytes()), random.Random(0)
    shutil.copy("logs/scores.csv", "logs/copy.csv")
    cli.append("logs/scores.csv", "d,0.9,2024-03-04,fr\n")
    cli.write("logs/again.csv", "id,p,t,shop\nb,0.3,2024-03-02,de\n")
    statuses = set()
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 40))):
        cli.write("monitor.state", pack(tree | {"replay": mutated(tree["replay"], rng)}))
        for line in ("show monitor.state", "merge monitor.state monitor.state", RESUME):
            statuses.add(cli.run(line).returncode)
    assert statuses == {0, 2}


def test_a_format_1_state_goes_on_with_its_own_spelling_of_slices(cli):
    """The state has one row in each of these two slices, which today are spelled otherwise."""
    shutil.copy(GOLDEN[0].parent / "sliced/replay.state", "s.state")
    line = "replay logs --label y --score p --by v --by s --save s.state --resume"
    rows = pd.DataFrame({"y": [1, 0], "v": 7.0, "s": ["True", " de"]})
    rows.assign(p=0.25).to_parquet(cli.write("logs/a.parquet", ""))
    cli.json(line)
    rows.assign(p=0.75).to_json(cli.write("logs/b.jsonl", ""), orient="records", lines=True)
    sizes = {tuple(group["key"].values()): group["n"] for group in cli.json(line)["groups"]}
    assert sizes == {("7.0", "de"): 3, ("7.0", "true"): 3}


@pytest.mark.parametrize(
    ("row", "split"), [((7.0, "de"), "'7' and '7.0'"), ((8.5, "True"), "'True' and 'true'")]
)
def test_a_merge_does_not_split_the_slices_of_a_format_1_state(cli, row, split):
    shutil.copy(GOLDEN[0].parent / "sliced/replay.state", "old.state")
    for name, (v, s) in {"alike": (8.0, "de"), "unlike": row}.items():
        pd.DataFrame({"y": [1], "p": 0.5, "v": v, "s": s}).to_parquet(f"{name}.parquet")
        cli.text(f"replay {name}.parquet --label y --score p --by v --by s --save {name}.state")
    assert len(cli.json("merge old.state alike.state --save both.state")["groups"]) == 3
    for older in ("old.state", "both.state"):
        assert split in cli.refusal(f"merge {older} unlike.state")
        assert "Replay the logs" in cli.refusal(f"merge unlike.state {older}")


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "UTC"])
def test_a_format_1_state_stays_in_utc_panes(cli, zone):
    shutil.copytree(GOLDEN[0], cli.folder, dirs_exist_ok=True)
    tree = unpack(Path("monitor.state").read_bytes())
    tree["replay"]["flags"]["timezone"] = zone
    cli.write("monitor.state", pack(tree))
    cli.append("logs/scores.csv", "d,0.9,2024-03-06 08:00,fr\n")
    day = "2024-03-05" if zone == "Asia/Tokyo" else "2024-03-06"
    for _ in range(2):
        found = cli.json(f"{RESUME} --timezone {zone}")
        assert found["groups"][-1]["start"] == f"{day}T00:00:00Z"


def _shards(cli):
    rng = np.random.default_rng(0)
    for name in "ab":
        log = pd.DataFrame(rng.random((200, 3)), columns=["p", "q", "w"])
        log["y"] = rng.integers(2, size=200)
        log.to_csv(cli.folder / f"{name}.csv")
        log.to_parquet(cli.folder / f"{name}.parquet")
    cli.text("replay a.csv --label y --score p --save a.state")


@pytest.mark.parametrize("label", ["--label y", ""])
def test_one_log_in_two_formats_does_not_merge_with_itself(cli, label):
    _shards(cli)
    cli.text(f"replay a.csv {label} --score p --save a.state")
    cli.text(f"replay a.parquet {label} --score p --save again.state")
    assert "same figures as a.state" in cli.refusal("merge a.state again.state")
    assert cli.metrics("merge a.state again.state --allow-repeats")["predictions"] == 400


def _save_from_python(name, make, seed, order=1):
    rng = np.random.default_rng(seed)
    y, p, k = rng.integers(2, size=200), rng.random(200).round(2), np.arange(200) % 3
    accumulator = make()
    others = {"by": {"k": k[::order]}} if isinstance(accumulator, se.Grouped) else {}
    others |= {"cluster": k[::order]} if accumulator.is_clustered else {}
    columns = [p] if isinstance(accumulator, se.Predictions) else [y, p]
    accumulator.update(*(column[::order] for column in columns), **others)
    accumulator.save(name)


KINDS = [
    se.BinaryMetrics,
    se.RegressionMetrics,
    se.ROCAUC,
    se.LogLoss,
    lambda: se.Predictions(se.BinaryMetrics()),
    lambda: se.Grouped(se.Clustered(se.BinaryMetrics()), by="k"),
]


@pytest.mark.parametrize("make", KINDS)
def test_a_merged_state_knows_its_parts(cli, make):
    for seed, name in enumerate("abcd"):
        _save_from_python(name, make, seed)
    _save_from_python("reversed", make, 0, order=-1)
    for line in ("a b --save ab", "ab c --save abc", "a d --save ad"):
        cli.text(f"merge {line}")
    assert "a state merged into ab has the very same figures as a." in cli.refusal("merge a ab")
    for pair in ("a a", "a reversed", "ab a", "abc b", "ab abc", "abc ad", "d reversed abc"):
        assert "would count twice" in cli.refusal(f"merge {pair}")
    assert cli.json("merge abc d")["rows"]["read"] == 800
    assert cli.json("merge a ab --allow-repeats")["rows"]["read"] == 600


def test_a_merged_state_knows_its_logs_in_another_format_after_a_resume(cli):
    _shards(cli)
    cli.text("replay b.csv --label y --score p --save b.state")
    cli.text("merge a.state b.state --save ab.state")
    cli.append("b.csv", "200,0.5,0.5,0.5,1\n")
    cli.text("replay b.csv --label y --score p --save ab.state --resume")
    cli.text("replay a.parquet --label y --score p --save again.state")
    assert "merged into ab.state" in cli.refusal("merge ab.state again.state")


def test_shards_of_rounded_scores_with_equal_means_merge(cli):
    for shard, scores in enumerate([range(10, 50), [9, *range(11, 49), 50]]):
        cli.write("log.csv", "p\n" + "".join(f"{score / 100}\n" for score in scores))
        cli.text(f"replay log.csv --score p --save {shard}.state")
    assert cli.json("merge 0.state 1.state")["rows"]["read"] == 80


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ("--score p", None),
        ("--score q", "with --score p, and b.state with --score q"),
        ("--score p --weight w", "with no --weight, and b.state with --weight w"),
        ("--score p --column p=1-p", "with --column p=1-p"),
    ],
)
def test_a_merge_tells_of_other_columns(cli, caplog, flags, told):
    _shards(cli)
    cli.text(f"replay b.csv --label y {flags} --save b.state")
    assert cli.json("merge a.state b.state")["overall"]["n"] == 400
    assert told in caplog.text if told else not caplog.text
