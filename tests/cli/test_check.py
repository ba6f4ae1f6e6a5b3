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
