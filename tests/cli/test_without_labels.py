import csv
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import streamevals as se
from streamevals.state.envelope import pack, unpack

GOLDEN = Path(__file__).parent.parent / "state" / "golden"
TASKS = {
    "scores": "--score p",
    "logits": "--score p --score-type logit",
    "raw": "--score p --score-type raw",
    "two classes": "--pred c --positive 1",
    "classes": "--pred c",
    "probabilities": "--probs q,p --classes 0,1",
    "numbers": "--pred p --task regression",
}


def log(seed, scale=1.0, n=600):
    rng = np.random.default_rng(seed)
    p, shop = rng.random(n), np.where(np.arange(n) % 2, "west", "east")
    y, p = (rng.random(n) < p) * 1, p * np.where(shop == "west", scale, 1)
    return pd.DataFrame({"id": range(n), "y": y, "p": p, "q": 1 - p, "c": p.round(), "shop": shop})


def by_shop(cli, line):
    return {group["key"]["shop"]: group["metrics"] for group in cli.json(line)["groups"]}


@pytest.mark.parametrize("flags", TASKS.values(), ids=TASKS)
def test_predictions_are_the_same_however_their_labels_come(cli, flags):
    rows = log(1, scale=0.6)
    log(0).to_csv("usual.csv")
    rows.assign(y=rows.y.where(rows.id % 3 == 0)).to_csv("some.csv")
    rows[::3][["id", "y"]].to_csv("labels.csv")
    cli.json(f"replay usual.csv --label y {flags} --by shop --save usual.state")
    line, join = f"replay some.csv {flags} --by shop", "--label y --labels labels.csv --id id"
    ways = ["", "--label y", "--label y --resume", join, f"{join} --resume", "--resume"]
    found = []
    for number, way in enumerate(ways):
        printed = by_shop(cli, f"{line} {way} --save {number}.state --reference usual.state")
        assert by_shop(cli, f"show {number}.state --reference usual.state") == printed
        assert printed["west"].pop("labelled_share") == approx(1 / 3 if "label" in way else 0)
        found.append(printed["west"])
    assert found[0]["predictions"] == 300 and found[0]["score_ks"] > 0.2
    for other in found[1:]:
        assert {name: other[name] for name in found[0]} == approx(found[0])
    merged = cli.metrics("merge 0.state 1.state 3.state 4.state --allow-repeats")
    assert (merged["predictions"], merged["labelled_share"]) == (2400, 0.25)


def test_every_output_has_drift_and_says_what_estimates_assume(cli):
    usual, today = log(0), log(1, scale=0.3)
    usual.to_csv("usual.csv"), today.to_csv("today.csv")
    cli.json("replay usual.csv --label y --score p --by shop --save usual.state")
    cli.json("replay today.csv --score p --by shop --save today.state")
    line = "show today.state --reference usual.state"
    text = cli.text(f"{line} --html page.html --sort score_ks")
    for shown in (text, Path("page.html").read_text()):
        assert "estimated_roc_auc" in shown and "Estimates assume" in shown
    overall, east, west = csv.DictReader(cli.text(f"{line} --format csv").splitlines())
    distance = stats.ks_2samp(usual.p[1::2], today.p[1::2]).statistic
    assert float(west["score_ks"]) == approx(distance) and overall["n"] == "0"
    assert cli.metrics(f"{line} --where shop=east")["score_ks"] == approx(float(east["score_ks"]))
    gate = cli.run("check today.state --reference usual.state --by shop", "score_psi < 0.5")
    assert gate.returncode == 1 and "Failed 1 of 2" in gate.stdout
    assert "--reference" in cli.refusal("check today.state", "score_psi < 0.5")
    assert "--label" in cli.refusal("check today.state", "roc_auc > 0.5")
    found = se.drift(se.load("usual.state"), se.load("today.state"))
    assert found[1]["score_ks"] == approx(distance)


def test_an_empty_label_takes_the_default(cli):
    cli.write("log.csv", "y,p\n1,0.9\n,0.8\n,0.1\n,\n")
    shown = cli.json("replay log.csv --label y --score p --default-label 0")
    assert (shown["rows"]["defaulted"], shown["overall"]["metrics"]["precision"]) == (2, 0.5)
    flags = "--label y --pred p --task regression --default-label 0"
    assert cli.metrics(f"replay log.csv {flags}")["mae"] == approx(1 / 3)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_an_older_state_gains_the_predictions_that_it_can_vouch_for(cli, version):
    shutil.copy(GOLDEN / version / "followed" / "monitor.state", "old.state")
    assert [pane["labelled_share"] for pane in cli.json("show old.state")["panes"]] == [1, 1, 0]
    assert cli.metrics("show old.state")["mean_score"] == approx(0.3)


def test_an_older_state_that_let_predictions_go_does_not_guess_them(cli):
    cli.write("log.csv", "y,p,t\n1,0.9,2024-03-01\n,0.8,2024-03-01\n")
    line = "replay log.csv --label y --score p --time t --every 1d --save s.state --resume"
    cli.json(line)
    tree = unpack(Path("s.state").read_bytes())
    for key in ("predictions", "are_all_predictions", "has_labels"):
        del tree["replay"][key]
    cli.write("s.state", pack(tree))
    cli.append("log.csv", "1,0.9,2024-03-02\n,0.8,2024-03-02\n")
    old, new = cli.json(line)["groups"]
    assert "earlier release" in old["reasons"]["labelled_share"]
    assert new["metrics"]["labelled_share"] == 0.5


def test_fresh_predictions_do_not_freshen_old_labels(cli):
    rows, today = log(0), pd.Timestamp.now("UTC")
    is_old = rows.id < 300
    times = np.where(is_old, today - pd.Timedelta("9D"), today)
    rows.assign(y=rows.y.where(is_old), t=times).to_csv("log.csv")
    cli.json("replay log.csv --label y --score p --time t --every 1d --save s.state")
    assert cli.json("check s.state predictions>=600 --max-age 2d")["passed"]
    assert cli.json("check s.state roc_auc>=0.5 --max-age 10d")["passed"]
    stale = cli.run("check s.state roc_auc>=0.5 --max-age 2d")
    assert stale.returncode == 1 and "has no labelled row" in stale.stdout


@pytest.mark.parametrize("name", ["broken.jsonl", "broken.parquet"])
def test_no_row_takes_the_default_while_the_labels_are_broken(cli, name):
    rows = log(0).assign(t=lambda rows: np.where(rows.id < 599, "2024-03-01", "2024-03-09"))
    rows.to_csv("log.csv")
    clicks = rows[rows.y == 1][["id", "y"]]
    cli.write("labels/first.jsonl", clicks[:1].to_json(orient="records", lines=True))
    line = "replay log.csv --score p --time t --labels labels --id id --label y --default-label 0"
    line += " --save s.state --resume --wait"
    cli.json(f"{line} 30d")
    renamed = clicks.rename(columns={"y": "clicked"}).to_json(orient="records", lines=True)
    broken = cli.write(f"labels/{name}", renamed if name.endswith("jsonl") else "")
    assert [cli.json(f"{line} 2d")["rows"]["used"] for _ in range(2)] == [0, 0]
    broken.unlink(), clicks.to_csv("labels/mended.csv")
    assert cli.metrics(f"{line} 2d")["prevalence"] == approx(rows.y[:599].mean())


def test_labels_that_lag_in_one_slice_are_mix_and_are_remarked_on(cli):
    def save(name, hard_labels, more=""):
        is_right = np.append(np.arange(1000) % 10 < 9, np.arange(1000) % 10 < 6)
        y = np.arange(2000) // 10 % 2
        rows = pd.DataFrame({"p": np.where(is_right, y, 1 - y) * 0.8 + 0.1, "u": np.arange(2000)})
        rows = rows.assign(y=np.where(rows.u < 1000 + hard_labels, y, np.nan), c=rows.u >= 1000)
        rows.to_csv(f"{name}.csv")
        cli.json(f"replay {name}.csv --label y --score p --by c --save {name}.state {more}")

    save("a", 1000), save("b", 100, "--threshold 0.4")
    found = cli.json("compare a.state b.state --by c --metric accuracy")
    accuracy = found["metrics"]["accuracy"]
    assert (accuracy["mix"], accuracy["within"]) == approx((accuracy["difference"], 0))
    assert (
        "0.5 for A, and 0.4 for B" in found["remarks"][0] and "55% of B's" in found["remarks"][-1]
    )
    save("c", 900, "--cluster u"), save("d", 800, "--cluster p")
    assert "--cluster is 'u' in one" in cli.refusal("merge c.state d.state --allow-repeats")
