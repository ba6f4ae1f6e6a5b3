import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics as sk

import streamevals as se

RNG = np.random.default_rng(0)
P = RNG.random((300, 3)).round(4)
Y = (RNG.random((300, 3)) < P) * 1
TAGS = ["sport", "art", "news"]
ROWS = pd.DataFrame(
    {
        "y": Y.tolist(),
        "flags": (Y == 1).tolist(),
        "tags": [[tag for tag, has in zip(TAGS, row, strict=True) if has] for row in Y],
        "ids": [np.array([7, 3, 5])[row == 1].tolist() for row in Y],
        "p": P.tolist(),
        "named": [dict(zip(TAGS, row, strict=True)) for row in P.tolist()],
        "guess": (P >= 0.5).astype(int).tolist(),
        **{tag: Y[:, index] == 1 for index, tag in enumerate(TAGS)},
        **{f"p_{tag}": P[:, index] for index, tag in enumerate(TAGS)},
        "shop": np.arange(300) % 2,
    }
)


@pytest.fixture(params=["log.csv", "log.jsonl", "log.parquet"])
def write(request, cli):
    def write(rows, name=request.param):
        if name.endswith("jsonl"):
            rows.to_json(name, orient="records", lines=True)
        else:
            getattr(rows, f"to_{name.rpartition('.')[2]}")(name, index=False)
        return name

    return write


def test_multilabel_however_it_is_logged(cli, write):
    line = f"replay {write(ROWS)} --task multilabel --by shop"
    for flags in (
        "--label y --probs p",
        "--label flags --probs p --score-type raw --threshold 0.5",
        "--label tags --probs named",
        "--label tags --probs p --classes sport,art,news",
        "--label sport,art,news --probs p_news,p_sport,p_art",
        "--label sport,art,news --probs p_news,p_sport,p_art --classes art,news,sport",
        "--label ids --probs p --classes 7,3,5",
    ):
        found = cli.metrics(f"{line} {flags}")
        assert found["f1_macro"] == approx(sk.f1_score(Y, P >= 0.5, average="macro")), flags
        assert found["average_precision_macro"] == approx(sk.average_precision_score(Y, P))
    found = cli.metrics(f"{line} --label tags --pred guess --classes sport,art,news")
    assert found["hamming_loss"] == approx(sk.hamming_loss(Y, P >= 0.5))


def test_several_outputs(cli, write):
    line = f"replay {write(ROWS)} --task regression --outputs 3"
    for flags in ("--label y --pred p", "--label sport,art,news --pred p_sport,p_art,p_news"):
        found = cli.json(f"{line} {flags}")["overall"]
        assert found["metrics"]["r2"] == approx(sk.r2_score(Y, P))
        assert len(found["per_output"]) == 3


@pytest.mark.parametrize("resume", ["", "--save s.state --resume"])
@pytest.mark.parametrize(
    ("flags", "metric", "oracle"),
    [
        ("--task multilabel --label y --probs p", "roc_auc_macro", sk.roc_auc_score),
        ("--task multilabel --label tags --probs named", "roc_auc_macro", sk.roc_auc_score),
        (
            "--task multilabel --label art,sport,news --probs p --classes sport,art,news",
            "roc_auc_macro",
            sk.roc_auc_score,
        ),
        ("--task regression --outputs 3 --label y --pred p", "r2", sk.r2_score),
    ],
)
def test_lists_of_labels_in_other_files(cli, write, flags, metric, oracle, resume):
    rows = ROWS.assign(id=range(300))
    log = write(rows[["id", "p", "named", "shop"]])
    labels = rows[["id", "y", "tags", *TAGS]].iloc[[*range(199, -1, -1), 7]]
    name = write(labels, log.replace("log", "labels"))
    line = f"replay {log} {flags} --id id --labels {name} --by shop {resume}"
    found = cli.metrics(line)
    assert found[metric] == approx(oracle(Y[:200], P[:200]))
    assert found["labelled_share"] == approx(2 / 3)
    write(pd.concat([labels, rows[labels.columns][Y.sum(axis=1) == 3][:1].assign(id=0)]), name)
    assert "'0' has conflicting labels" in cli.refusal(line)


def test_a_join_skips_outputs_of_another_length(cli, write):
    lists = [[1.0, 2.0], [3.0], [5.0, 6.0]]
    log = write(pd.DataFrame({"id": [1, 2, 3], "p": lists}))
    labels = write(pd.DataFrame({"id": [3, 2, 1], "y": lists}), log.replace("log", "labels"))
    flags = "--task regression --outputs 2 --label y --pred p --id id --skip-invalid"
    assert cli.metrics(f"replay {log} --labels {labels} {flags}")["mae"] == 4


def test_ranking_of_lists_that_differ_in_length_resumes_across_a_compaction(cli, write):
    lengths = np.append(np.full(150, 3), RNG.integers(2, 4, 150))
    queries = pd.DataFrame(
        [(y[:k], p[:k]) for y, p, k in zip(ROWS.y, ROWS.p, lengths, strict=True)],
        columns=["y", "p"],
    )
    (cli.folder / "logs").mkdir()
    queries[:150].to_parquet("logs/a.parquet"), queries[150:].to_parquet("logs/b.parquet")
    line = "replay logs --task ranking --label y --score p --metrics ndcg@2 --save s.state --resume"
    found = cli.json(line)
    truth = np.mean([sk.ndcg_score([y], [p], k=2) for y, p in queries.to_numpy()])
    assert found["overall"]["metrics"]["ndcg@2"] == approx(truth)
    for old in (cli.folder / "logs").iterdir():
        old.unlink()
    (cli.folder / (name := write(queries))).rename(f"logs/{name}")
    assert cli.json(line) == found
    assert cli.run("check s.state ndcg@2>0.5").returncode == 0
    assert "ndcg@2" in cli.text("show s.state --html page.html")


@pytest.mark.parametrize(
    ("flags", "y", "p", "fault"),
    [
        ("--task ranking --score p", [1, 0], [0.1], "a score for each"),
        ("--task ranking --score p", [-1, 0], [0.1, 0.2], "below 0"),
        ("--task multilabel --probs p", [2, 0], [0.1, 0.2], "not a 0 or 1 for each"),
        ("--task multilabel --probs p", [1], [0.1, 0.2], "not a 0 or 1 for each"),
        ("--task multilabel --probs p", ["cat"], [0.1, 0.2], "not a 0 or 1 for each"),
        ("--task multilabel --probs p", [1, 0], [7, 0.2], "not a probability"),
        ("--task regression --outputs 2 --pred p", [1, 0], [1, 2, 3], "list of 2 numbers"),
    ],
)
def test_a_bad_list_is_named_by_its_line_or_skipped(cli, flags, y, p, fault):
    good = {"y": [1, 0], "p": [0.9, 0.2]}
    records = [good, good, {"y": y, "p": p}, {"y": None, "p": [0.3, 0.4]}]
    cli.write("log.jsonl", "\n".join(map(json.dumps, records)))
    refusal = cli.refusal(line := f"replay log.jsonl --label y {flags}")
    assert "line 3" in refusal and fault in refusal
    found = cli.json(f"{line} --skip-invalid")
    assert found["overall"]["n"] == 2 and found["overall"]["metrics"]["predictions"] > 2


def test_clicks_and_counts_give_the_metrics_and_intervals_of_their_rows(cli, write):
    shown = RNG.integers(0, 50, 300)
    clicks, p = RNG.binomial(shown, P[:, 0]), P[:, 0]
    labels, counts = np.repeat([1, 0], 300), np.append(clicks, shown - clicks)
    truth = se.BinaryMetrics()
    truth.update(labels.repeat(counts), np.tile(p, 2).repeat(counts))
    for rows, flags in (
        ({"c": clicks, "i": shown, "p": p}, "--clicks c --impressions i --skip-invalid"),
        (
            {"y": labels, "w": counts, "p": np.tile(p, 2)},
            "--label y --weight w --weight-type count",
        ),
    ):
        line = f"replay {write(pd.DataFrame(rows))} --score p {flags} --save s.state"
        found = cli.json(line)
        assert found["rows"]["used"] == len(rows["p"])
        for name in ("roc_auc", "log_loss"):
            assert found["overall"]["intervals"][name] == approx(truth.result().intervals[name])
        assert cli.json(f"check s.state n>={shown.sum()}")["passed"]
    cli.write("bad.csv", "c,i,p\n3,2,0.5\n")
    assert "line 2" in cli.refusal("replay bad.csv --score p --clicks c --impressions i")


def test_a_row_for_each_item_is_not_taken_for_a_query(cli, write):
    rows = pd.DataFrame({"y": [1, 0], "p": [0.9, 0.1]})
    assert "is not a list" in cli.refusal(
        f"replay {write(rows)} --task ranking --label y --score p"
    )
    with pytest.raises(se.InputError, match="is not a list"):
        se.evaluate(rows, se.RankingMetrics(), "y", "p")


def test_a_grouped_auc(cli):
    cli.write("log.csv", "u,y,p\na,1,0.9\na,0,0.1\na,0,0.2\nb,1,0.3\nb,0,0.8\nc,1,0.5\n")
    line = "replay log.csv --label y --score p --mean-of roc_auc"
    assert cli.json(f"{line} --by u")["means"] == {"roc_auc": approx(0.6)}
    assert "is 0.6000" in cli.text(f"{line} --by u")
    assert "needs groups" in cli.refusal(line)


def test_named_metrics_are_kept_beside_the_usual_ones(cli):
    rows = pd.DataFrame({"y": P[:, 0] + 1, "p": P[:, 1] + 1, "q": P[:, 2] + 1})
    rows.to_csv("log.csv")
    flags = "log.csv --label y --pred p --task regression"
    cli.json(f"replay {flags} --metrics mape,mean_score --save s.state")
    found = cli.metrics("show s.state")
    assert found["mape"] == approx(sk.mean_absolute_percentage_error(rows.y, rows.p))
    assert "rmse" in found and "--metrics" in cli.refusal("show s.state --metrics smape")
    assert "Did you mean 'mape'" in cli.refusal(f"replay {flags} --metrics mapee")
    assert cli.json(f"compare {flags} --pred q --metric smape")["decided_by"] == "smape"
