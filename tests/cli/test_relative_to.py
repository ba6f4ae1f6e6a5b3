import io

import pandas as pd
import pytest
from pytest import approx

import streamevals as se
from tests.decisions.test_relative import people


@pytest.fixture
def expected(cli):
    log = people().assign(adult=lambda rows: rows.index % 2 == 0)
    log.to_csv(cli.folder / "log.csv", index=False)
    cli.text("replay log.csv --label y --score p --by sex --by race --by adult --save s")
    return se.ratios(se.load("s"), {"race": "a"})


def test_every_format_has_the_ratios(cli, expected):
    ratios = [one["selection_rate_ratio"] for one in expected]
    low, high, _ = expected[1].interval("fpr_ratio")
    printed = cli.json("show s --relative-to race=a")
    assert printed["relative_to"] == {"race": "a"}
    assert [group["ratios"]["selection_rate"] for group in printed["groups"]] == approx(ratios)
    assert printed["groups"][1]["ratio_intervals"]["fpr"] == approx([low, high])
    table = pd.read_csv(io.StringIO(cli.text("show s --relative-to race=a --format csv")))
    assert list(table.selection_rate_ratio[1:]) == approx(ratios)
    assert [table.fpr_ratio_low[2], table.fpr_ratio_high[2]] == approx([low, high])
    assert f"{low:.4f} to {high:.4f}" in cli.text("show s --relative-to race=a")


def test_ratios_stay_with_their_groups_when_sorted(cli, expected):
    groups = cli.json("show s --relative-to race=a --by sex --sort fpr")["groups"]
    fpr = {tuple(group["key"].values()): group["metrics"]["fpr"] for group in groups}
    assert [group["ratios"]["fpr"] for group in groups] == approx(
        [value / fpr[sex, "a"] for (sex, _), value in fpr.items()]
    )


def test_check(cli, expected):
    assert cli.run("check s --relative-to race=a", "fpr_ratio <= 1.25").returncode == 1
    checks = cli.json("check s --relative-to race=a", "fpr_ratio <= 3")["checks"]
    assert [one["value"] for one in checks] == approx([one["fpr_ratio"] for one in expected[1:]])
    assert checks[0]["interval"] == approx(expected[1].interval("fpr_ratio")[:2])
    assert cli.json("check s --relative-to adult=True", "fpr_ratio <= 3")["passed"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("race", "has no value"),
        ("race=z", "None of these rows has race=z"),
        ("race=a --where race=b", "None of these rows has race=a"),
        ("race=a --relative-to race=b", "one value"),
        ("rase=a", "not sliced by"),
    ],
)
def test_refusals(cli, expected, flags, message):
    assert message in cli.refusal(f"show s --relative-to {flags}")
