import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

FLAGS = "--label y --score p"


def orders(seed=0, n=400):
    rng = np.random.default_rng(seed)
    p = rng.random(n)
    return pd.DataFrame(
        {
            "y": (rng.random(n) < p) * 1,
            "p": p,
            "price": np.where(rng.random(n) < 0.1, np.nan, rng.integers(-5, 200, n) / 2),
            "cost": rng.integers(0, 120, n),
            "zip": rng.choice(["01234", "1234", "999"], n),
            "country": rng.choice(["de", "NA", "o'x"], n),
            "test": rng.random(n) < 0.3,
            "user": 2**60 + rng.integers(0, 4, n),
            "t": pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 24 * 40, n), "h"),
        }
    )


WRITERS = {
    "log.csv": lambda rows, name: rows.to_csv(name, index=False),
    "german.csv": lambda rows, name: rows.to_csv(
        name, index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"
    ),
    "log.jsonl": lambda rows, name: rows.to_json(
        name, orient="records", lines=True, date_format="iso"
    ),
    "log.parquet": lambda rows, name: rows.to_parquet(name),
}
FILTERS = {
    "price > 20.2": lambda r: r.price > 20.2,
    "PRICE > '9'": lambda r: r.price > 9,
    "price > cost": lambda r: r.price > r.cost,
    "price is null or cost between 9 and 100": lambda r: r.price.isna() | r.cost.between(9, 100),
    "zip = '01234'": lambda r: r.zip == "01234",
    "zip like '%234' and cost < 100": lambda r: r.zip.str.endswith("234") & (r.cost < 100),
    "country in ('NA', 'o''x')": lambda r: r.country != "de",
    "zip || country = '01234de'": lambda r: (r.zip == "01234") & (r.country == "de"),
    "cast(zip as text) <> '1234'": lambda r: r.zip != "1234",
    "cost // 10 = 2 or price // 10 = 2": lambda r: (r.cost // 10 == 2) | (r.price // 10 == 2),
    "cost & 1 = 0": lambda r: r.cost % 2 == 0,
    "not test": lambda r: ~r.test,
    "user % 2 = 1": lambda r: r.user % 2 == 1,
    "t >= '2024-03-20' and hour(t) < 12": lambda r: (r.t >= "2024-03-20") & (r.t.dt.hour < 12),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_filter_means_the_same_in_every_format(cli, name):
    WRITERS[name](rows := orders(), name)
    for condition, holds in FILTERS.items():
        kept, found = rows[holds(rows)], cli.json(f"replay {name} {FLAGS} --filter", condition)
        skipped = {"filtered out": len(rows) - len(kept)}
        assert found["rows"] == {"read": 400, "used": len(kept), "skipped": skipped}, condition
        assert found["overall"]["metrics"]["roc_auc"] == approx(roc_auc_score(kept.y, kept.p))


def test_times_are_those_of_the_zone(cli):
    cli.write("log.csv", "y,p,t\n1,0.9,2024-03-01T23:30Z\n0,0.2,2024-03-01T22:30Z\n")
    line = f"replay log.csv {FLAGS} --time t --timezone Europe/Rome --filter"
    assert cli.metrics(line, "t >= '2024-03-02'")["mean_score"] == 0.9


def test_numbers_that_are_compared_with_a_date_are_read_as_times(cli):
    line = f"replay log.csv {FLAGS} --filter", "day >= '2024-03-05'"
    cli.write("log.csv", "y,p,day\n1,0.9,20240301\n0,0.2,20240306\n")
    assert cli.metrics(*line)["mean_score"] == 0.2
    cli.write("log.csv", "y,p,day\n1,0.9,45352\n0,0.2,45357\n")
    assert "does not look like a time" in cli.refusal(*line)


def test_a_bad_value_is_a_fault_only_where_the_answer_needs_it(cli):
    cli.write("log.csv", "y,p,kind,price\n1,0.9,a,3\n7,bad,b,free\n0,0.2,a,1\n0,0.1,a,soon\n")
    line = f"replay log.csv {FLAGS} --filter", "kind = 'a' and price > 0"
    assert "log.csv, line 5, column \"price\": 'soon' is not a number" in cli.refusal(*line)
    skipped = cli.json(*line, "--skip-invalid")["rows"]["skipped"]
    assert skipped == {"filtered out": 1, "unreadable row": 1}


@pytest.mark.parametrize(
    "sql", ["coalesce(x, 0) < 9", "case when x > 9 then false else true end", "greatest(x, 1) < 9"]
)
def test_a_bad_value_is_never_taken_for_a_missing_one(cli, sql):
    cli.write("log.csv", "y,p,x\n1,0.9,3\n0,0.2,NA\n0,0.1,$1200\n")
    assert "line 4" in cli.refusal(f"replay log.csv {FLAGS} --filter", sql)
    assert cli.json(f"replay log.csv {FLAGS} --filter", "x is not null")["rows"]["used"] == 2


@pytest.mark.parametrize("sql", ["sku", "coalesce(sku, '0')", "case when y < 2 then sku end"])
def test_a_copy_keeps_its_spelling(cli, sql):
    cli.write("log.csv", "y,p,sku\n1,0.9,7\n0,0.2,007\n0,0.1,1.10\n0,0.1,A7\n")
    groups = cli.json(f"replay log.csv {FLAGS} --by k --column", f"k={sql}")["groups"]
    assert {group["key"]["k"] for group in groups} == {"7", "007", "1.10", "A7"}


def test_a_fault_after_the_filter_names_its_own_line(cli):
    cli.write("log.csv", "y,p,x\n1,0.9,0\n1,0.9,0\n0,bad,1\n")
    assert "line 4" in cli.refusal(f"replay log.csv {FLAGS} --filter x>0")


def test_columns_build_on_each_other_and_serve_any_flag(cli):
    (rows := orders()).assign(p=rows.p * 100).to_csv("log.csv")
    columns = ["p=p / 100", "log=ln(cost)", "dear=log > 4", "truth=y = 1"]
    line = "replay log.csv --label truth --score p --weight log --by dear --filter cost>1"
    groups = cli.json(line, *(f"--column={column}" for column in columns))["groups"]
    dear = rows[np.log(rows.cost + 1e-9) > 4]
    assert [group["key"] for group in groups] == [{"dear": "false"}, {"dear": "true"}]
    truth = roc_auc_score(dear.y, dear.p, sample_weight=np.log(dear.cost))
    assert groups[1]["metrics"]["roc_auc"] == approx(truth)


def test_paths_count_from_zero_and_slices_keep_their_spelling(cli):
    records = [{"y": i % 2, "out": {"p": [1 - i / 4, i / 4]}, "v": i * 1.0} for i in range(4)]
    cli.write("log.jsonl", "\n".join(map(json.dumps, records)))
    found = cli.json("replay log.jsonl --label y --score out.p[1] --by v --filter out.p[1]>0.3")
    assert [group["key"]["v"] for group in found["groups"]] == ["2", "3"]


@pytest.mark.parametrize("name", WRITERS)
def test_bands_are_listed_in_their_order(cli, name):
    WRITERS[name](rows := orders(), name)
    cli.json(f"replay {name} {FLAGS} --by price:-1,5,20.5 --save s.state")
    edges = [-np.inf, -1, 5, 20.5, np.inf]
    counts = [
        *pd.cut(rows.price, edges, right=False).value_counts(sort=False),
        rows.price.isna().sum(),
    ]
    names = ["(-inf, -1)", "[-1, 5)", "[5, 20.5)", "[20.5, inf)", None]
    found = [(group["key"]["price"], group["n"]) for group in cli.json("show s.state")["groups"]]
    assert found == list(zip(names, counts, strict=True))


def test_equal_files_in_two_partitions_are_told_apart_by_the_filter(cli):
    for model in "ab":
        cli.write(f"logs/model={model}/0.csv", orders().to_csv())
    for way in ("", "--save s.state --resume"):
        assert cli.json(f"replay logs {FLAGS} {way} --filter", "model = 'b'")["rows"]["used"] == 400


def test_a_resume_repeats_its_expressions_and_counts_each_row_once(cli):
    days, line = [orders(seed) for seed in range(3)], f"replay logs {FLAGS} --save s.state --resume"
    line += " --time t --by cost:50"
    cli.write("logs/none.csv", days[0].assign(price=0).to_csv())
    assert cli.json(f"{line} --filter price>9")["rows"]["used"] == 0
    for index, day in enumerate(days):
        cli.write(f"logs/{index}.csv", day.to_csv())
        cli.json(f"{line} --filter price>9")
    for index in range(3):
        (cli.folder / f"logs/{index}.csv").unlink()
    pd.concat(days).to_parquet("logs/all.parquet")
    assert cli.json(f"{line} --filter price>9")["rows"]["used"] == (pd.concat(days).price > 9).sum()
    assert "--filter was 'price>9'" in cli.refusal(f"{line} --filter price>8")
    assert "--by was ['cost:50']" in cli.refusal(f"{line}0 --filter price>9")


def test_filtered_rows_neither_count_as_skipped_nor_dilute_them(cli):
    cli.write("log.csv", "y,p,x\n" + "1,0.9,0\n" * 1000 + "1,0.9,1\n0,0.1,1\n0,,1\n")
    cli.json(f"replay log.csv {FLAGS} --filter x>0 --save s.state")
    assert "1 of 3 rows" in cli.run("check s.state n>0").stdout
    assert cli.json("check s.state n>0 --max-skipped 0.5")["passed"]


def test_a_filter_chooses_predictions_and_a_column_may_be_of_the_labels(cli):
    rows = orders().rename_axis("id")
    rows[["p", "cost"]].to_csv("log.csv")
    rows.y.map({0: "paid", 1: "fraud"}).rename("status").to_csv("labels.csv")
    line = (
        "replay log.csv --score p --labels labels.csv --id id --label y --filter cost>50 --column"
    )
    kept = rows[rows.cost > 50]
    for way in ([], ["--save", "s.state", "--resume"]):
        found = cli.metrics(line, "y=status = 'fraud'", *way)
        assert found["roc_auc"] == approx(roc_auc_score(kept.y, kept.p))


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--filter", "price >", "is not SQL"),
        ("--filter", "prise > 0", "price"),
        ("--filter", "price", "is not a condition"),
        ("--filter", "price > 1e9", "leaves none of the 400 rows"),
        ("--filter", "avg(price) > 0", "only the columns of one row"),
        ("--filter", "p > avg(p) over ()", "only the columns of one row"),
        ("--filter", "p in (select * from read_csv('log.csv'))", "only the columns of one row"),
        ("--filter", "true) from read_csv('log.csv') where (true", "more than one expression"),
        ("--filter", "true); select (1", "more than one expression"),
        ("--filter", "random() < 0.5", "another answer each time"),
        ("--filter", "nope(price)", "cannot be worked out"),
        ("--column", "1 - p", "has no name"),
        ("--by", "price:20,5", "must rise"),
        ("--by", "country:5", "is not a number"),
    ],
)
def test_refusals(cli, flag, value, message):
    orders().to_csv("log.csv")
    assert message in cli.refusal(f"replay log.csv {FLAGS}", flag, value)
