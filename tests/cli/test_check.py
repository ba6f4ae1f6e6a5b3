import json

import pytest


@pytest.fixture
def shops(cli):
    days = [("01", "a", 0.9, 40), ("01", "[b]", 0.1, 20), ("02", "a", 0.9, 20), ("02", "c", 0.1, 2)]
    rows = [f"2024-01-{d},{shop},1,{p}\n2024-01-{d},{shop},0,0.2\n" * n for d, shop, p, n in days]
    cli.write("log.csv", "t,shop,y,p\n" + "".join(rows))
    cli.text("replay log.csv --label y --score p --by shop --time t --every 1d --save s.state")
    return cli


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("", 0),
        ("--by shop", 1),
        ("--min-rows 40", 1),
        ("--min-rows 41", 0),
        ("--min-rows 1000", 1),
        ("--by shop --last 1d", 0),
        ("--where shop=c", 1),
        ("--where shop=nowhere", 2),
        ("--every 1d", 1),
        ("--by town", 2),
        ("--max-skipped 5", 2),
    ],
)
def test_the_exit_status(shops, flags, status):
    assert shops.run(f"check s.state {flags}", "recall >= 0.7").returncode == status


def test_it_names_what_failed(shops):
    text = shops.run("check s.state --by shop", "recall >= 0.7", "fpr < 0.1").stdout
    assert [line.split()[0] for line in text.splitlines() if "FAILED" in line] == ["shop=[b]"]
    assert text.endswith("Failed 1 of 4: recall >= 0.7.\n")
    found = json.loads(shops.run("check s.state --by shop --format json", "recall > 0.7").stdout)
    failed = [(c["key"], c["value"]) for c in found["checks"] if not c["passed"]]
    assert (found["passed"], failed) == (False, [({"shop": "[b]"}, 0)])


def test_a_rule_must_fit_the_state(shops):
    assert "'rmse' does not apply" in shops.refusal("check s.state", "rmse < 1")
    assert "in quotes" in shops.refusal("check s.state f1")


@pytest.mark.parametrize(("row", "status"), [("1,", 1), ("1,oops", 1), (",", 1), (",0.5", 0)])
def test_rows_with_no_valid_prediction_fail_and_those_with_no_label_do_not(cli, row, status):
    cli.write("log.csv", "id,y,p\n" + "7,1,0.9\n7,0,0.1\n" * 49 + f"7,{row}\n" * 2)
    cli.text("replay log.csv --label y --score p --skip-invalid --save s.state")
    done = cli.run("check s.state", "f1 > 0.9")
    assert (done.returncode, "2 of 100 rows" in done.stdout) == (status, bool(status))
    assert cli.run("check s.state --max-skipped 0.02", "f1 > 0.9").returncode == 0


def _two_shops(cli, row_of_b):
    rows = "".join(f"a,{n % 2},0.{n % 10}\n{row_of_b(n)}\n" for n in range(400))
    cli.write("log.csv", f"shop,y,p\n{rows}")
    cli.text("replay log.csv --label y --score p --by shop --save s.state")


@pytest.mark.parametrize("base", "ab")
def test_a_large_group_whose_ratio_is_undefined_fails(cli, base):
    _two_shops(cli, lambda n: f"b,{n % 2},0.1")
    done = cli.run(f"check s.state precision_ratio>=0.8 --relative-to shop={base}")
    assert done.returncode == 1 and "no row was predicted positive" in done.stdout


def test_a_ratio_that_fails_beyond_doubt_fails_on_few_positive_predictions(cli):
    _two_shops(cli, lambda n: f"b,{n % 2},{0.9 if n % 20 == 0 else 0.1}")
    done = cli.run("check s.state precision_ratio>=0.8 precision_ratio>0 --relative-to shop=a")
    assert "Failed 1 of 1: precision_ratio >= 0.8" in done.stdout


def test_a_slice_with_no_label_fails_a_rule_that_needs_them(cli):
    _two_shops(cli, lambda n: "b,,0.1")
    done = cli.run("check s.state roc_auc>0.1 --by shop")
    assert done.returncode == 1 and "these have none: shop=b" in done.stdout
    assert cli.run("check s.state mean_score>0.01 --by shop").returncode == 0


def test_a_model_that_scored_few_rows_fails_a_comparison(cli):
    rows = (f"{n % 2},0.5,{'' if n % 3 else 0.1 + 0.8 * (n % 2)}\n" for n in range(900))
    cli.write("log.csv", "y,old,new\n" + "".join(rows))
    line = "compare log.csv --label y --score old --score new"
    assert cli.run(line).returncode == 0
    assert cli.run(f"{line} --fail-if worse").returncode == 1
    assert cli.run(f"{line} --fail-if worse --max-skipped 0.7").returncode == 0


@pytest.mark.parametrize("how", ["", "--resume", "--labels log.csv --id id"])
@pytest.mark.parametrize(
    ("flags", "failure"),
    [
        ("", None),
        ("--last 1d", "40 of 140 rows of those checked"),
        ("--by shop", "40 of 40 rows of shop=7"),
        ("--every 1d", "40 of 40 rows of 2024-01-03T00:00:00Z"),
        ("--last 1d --where shop=1", None),
    ],
)
def test_skipped_rows_do_not_hide_in_a_long_total(cli, how, flags, failure):
    rows = [f"{n},2024-01-0{1 + (n >= 5000)},1,{n % 2},0.5\n" for n in range(5100)]
    rows += [f"x{n},2024-01-03,7,1,\n" for n in range(40)]
    cli.write("log.csv", "id,t,shop,y,p\n" + "".join(rows))
    cli.text(f"replay log.csv --label y --score p --by shop --time t --every 1d --save s {how}")
    cli.text("merge s --save merged")
    done = cli.run(f"check merged brier<0.3 {flags}")
    assert done.returncode == bool(failure) and (failure or "Passed") in done.stdout


@pytest.mark.parametrize("row", ["1,0.5,,2024-01-01", "1,0.5,1,", "yes,0.5,1,2024-01-01"])
def test_rows_that_are_skipped_for_any_fault_fail_a_gate(cli, row):
    cli.write(
        "log.csv", "y,p,w,t\n" + "0,0.5,1,2024-01-01\n1,0.5,1,2024-01-01\n" * 50 + f"{row}\n" * 9
    )
    line = "replay log.csv --label y --score p --weight w --time t --every 1d --skip-invalid"
    cli.text(f"{line} --save s")
    done = cli.run("check s brier<0.3")
    assert done.returncode == 1 and "9 of 109 rows" in done.stdout
    cli.write("log.csv", "y,p,w,t\n" + "0,0.4,1,2024-01-02\n1,0.5,1,2024-01-02\n" * 50)
    cli.text(f"{line} --save before")
    assert "9 of 109 rows" in cli.run("compare before s --fail-if worse").stdout


def test_skipped_rows_count_by_their_impressions(cli):
    cli.write("log.csv", "c,i,p\n" + "1,4,0.25\n" * 200 + "1,200,\n")
    cli.text("replay log.csv --clicks c --impressions i --score p --save s")
    assert "200 of 1,000 rows" in cli.run("check s brier<0.3").stdout


def test_a_flag_is_not_taken_for_the_value_of_another(cli):
    assert "--save needs a value" in cli.refusal("replay log.csv --score p --save --resume")


@pytest.mark.parametrize("join", ["", "--labels log.csv --id id"])
def test_newest_rows_with_no_labels_are_said_to_be_untested(cli, join):
    labelled = {("01", "a"), ("01", "b"), ("02", "a")}
    rows = [
        f"{day}{shop}{i},2024-01-{day},{shop},{i % 2 if (day, shop) in labelled else ''},{i % 2}\n"
        for day in ("01", "02", "03")
        for shop in "ab"
        for i in range(40)
    ]
    cli.write("log.csv", "id,t,shop,y,p\n" + "".join(rows))
    cli.text(f"replay log.csv {join} --label y --score p --by shop --time t --every 1d --save s")
    second, third, fourth = (f"2024-01-0{day}T00:00:00Z" for day in (2, 3, 4))
    for flags in ("", "--every 1d", "--last 2d"):
        found = cli.json(f"check s roc_auc>0.9 {flags}")
        assert found["passed"] and found["tested"]["end"] == third
        assert found["unlabelled"] == [{"key": {}, "since": third}]
    text = " ".join(cli.text("check s roc_auc>0.9 --by shop").split())
    assert f"no labels, and were not tested: shop=a from {third}, shop=b from {second}." in text
    found = json.loads(cli.run("check s roc_auc>0.9 --last 1d --format json").stdout)
    assert not found["passed"] and found["tested"] is None
    assert found["unlabelled"] == [{"key": {}, "since": third}]
    found = cli.json("check s predictions>0 --every 1d")
    assert found["tested"]["end"] == fourth and not found["unlabelled"]
