"""It is of all predictions, however many of them have labels."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import streamevals as se
from streamevals.replay.run import Run
from streamevals.tasks.predictions import SELECTIONS
from tests.decisions.test_relative import people

LOG = people().assign(id=lambda rows: rows.index, c=lambda rows: (rows.p >= 0.6) * 1)
LOG = LOG.assign(w=1 + LOG.id % 3, user=LOG.p.rank(method="first") // 20)
# As in lending: only those who were selected get a label, and a few others.
IS_LABELLED = (LOG.c == 1) | (LOG.id % 10 == 0)
RATES = LOG.groupby("race").c.mean()
SCORES = "--score p --threshold 0.6"
LABELS = {
    "none": "all.csv",
    "all": "all.csv --label y",
    "some": "some.csv --label y",
    "joined": "bare.csv --label y --labels labels.csv --id id",
    "waiting": "bare.csv --label y --labels labels.csv --id id --resume",
}


@pytest.fixture(autouse=True)
def logs(cli):
    LOG.to_csv("all.csv")
    LOG.assign(y=LOG.y.where(IS_LABELLED)).to_csv("some.csv")
    LOG.drop(columns="y").to_csv("bare.csv")
    LOG[IS_LABELLED][["id", "y"]].to_csv("labels.csv")


@pytest.mark.parametrize("listed", ["", "--metrics selection_rate"])
@pytest.mark.parametrize("model", [SCORES, "--pred c --positive 1"])
@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_an_audit_is_the_same_however_the_labels_come(cli, labels, model, listed):
    cli.text(f"replay {labels} {model} --by race --save s {listed}")
    shown = cli.json("show s --relative-to race=a")
    assert [one["ratios"]["selection_rate"] for one in shown["groups"]] == approx(
        list(RATES / RATES["a"])
    )
    wilson = stats.binomtest(LOG.c.sum(), len(LOG)).proportion_ci(method="wilson")
    assert shown["overall"]["intervals"]["selection_rate"] == approx(list(wilson))
    checks = cli.json("check s --relative-to race=a", "selection_rate_ratio >= 0.8")["checks"]
    assert [one["value"] for one in checks] == approx(list(RATES[1:] / RATES["a"]))
    assert min(one["n"] for one in checks) == LOG.race.value_counts().min()


def test_weights_count_and_shards_merge(cli):
    cli.text(f"replay {LABELS['some']} {SCORES} --weight w --save a")
    cli.text(f"replay {LABELS['joined']} {SCORES} --weight w --save b")
    found = cli.metrics("merge a b --allow-repeats --metrics selection_rate")
    assert found["selection_rate"] == approx(np.average(LOG.c, weights=LOG.w))


@pytest.mark.parametrize("labels", ["", "--label y"])
def test_a_table_of_counts_is_audited_as_its_rows_are(cli, labels):
    counts = LOG.value_counts(["race", "c"]).reset_index()
    counts.assign(y=counts.c.where(counts.race == "b")).to_csv("counts.csv")
    model = "--pred c --positive 1 --by race"
    cli.text(f"replay counts.csv {model} {labels} --weight count --weight-type count --save counts")
    cli.text(f"replay all.csv {model} --save rows")
    found, expected = (
        cli.json(f"check {state} --relative-to race=a", "selection_rate_ratio >= 0.8")["checks"]
        for state in ("counts", "rows")
    )
    assert found == expected and len(found) == 2


def test_the_table_says_which_ratios_are_of_all_predictions(cli):
    cli.text(f"replay {LABELS['some']} {SCORES} --by race --save s")
    assert "labelled or not: selection_rate." in cli.text("show s --relative-to race=a")


@pytest.mark.parametrize("labels", ["none", "some", "waiting"])
def test_its_interval_allows_for_the_clusters_of_all_predictions(cli, labels):
    flags = f"{SCORES} --cluster user --metrics selection_rate --save s"
    expected = se.Clustered(se.BinaryMetrics(threshold=0.6))
    expected.update(LOG.y, LOG.p, cluster=LOG.user)
    low, high, _ = expected.result().interval("selection_rate")
    found = cli.json(f"replay {LABELS[labels]} {flags}")["overall"]["intervals"]
    assert found["selection_rate"] == approx([low, high]) and high - low > 0.1


def save_without_the_count(path):
    run = Run.load(path)
    contents = run.predictions.flushed()
    table = contents.table.map(lambda block: block.only(block.statistics.keys() - {SELECTIONS}))
    run.predictions = run.predictions.with_contents(contents.with_state(contents.config, table))
    run.save(path)


@pytest.mark.parametrize("labels", ["none", "some", "joined"])
@pytest.mark.parametrize("model", [SCORES, "--pred c --positive 1"])
def test_a_state_without_the_count_gives_it_from_an_exact_distribution(cli, labels, model):
    cli.text(f"replay {LABELS[labels]} {model} --by race --weight w --save s")
    save_without_the_count("s")
    groups = cli.json("show s --metrics selection_rate")["groups"]
    expected = [np.average(own.c, weights=own.w) for _, own in LOG.groupby("race")]
    assert [one["metrics"]["selection_rate"] for one in groups] == approx(expected)


@pytest.mark.parametrize("labels", ["all.csv", "few.csv --label y"])
def test_it_is_undefined_and_not_of_the_labelled_rows_where_bins_hide_it(cli, labels):
    LOG.assign(y=LOG.y.where(LOG.id < 100)).to_csv("few.csv")
    cli.text(f"replay {labels} {SCORES} --max-bins 16 --save s")
    assert cli.metrics("show s --metrics selection_rate")["selection_rate"] == approx(LOG.c.mean())
    save_without_the_count("s")
    overall = cli.json("show s --metrics selection_rate")["overall"]
    assert overall["metrics"]["selection_rate"] is None
    assert "did not count" in overall["reasons"]["selection_rate"]


def test_a_comparison_has_it_but_does_not_split_it_by_labelled_shares():
    races = se.Grouped(se.BinaryMetrics(threshold=0.6, metrics=["f1", "selection_rate"]), "race")
    joiner = se.LabelJoiner(races.blank())
    joiner.add_predictions(LOG.id, LOG.p, by={"race": LOG.race})
    joiner.add_labels(LOG.id[IS_LABELLED], LOG.y[IS_LABELLED])
    races.update(LOG.y[:2000], LOG.p[:2000], by={"race": LOG.race[:2000]})
    sides, rates = [races, joiner.report()], [LOG.c[:2000].mean(), LOG.c.mean()]
    for order in (1, -1):
        found = se.compare(*sides[::order], by="race")["selection_rate"]
        assert [found.a, found.b] == approx(rates[::order]) and math.isnan(found.mix)


def test_in_python():
    model = se.BinaryMetrics(threshold=0.6)
    races = se.Grouped(se.Predictions(model), by="race")
    races.update(LOG.p, by={"race": LOG.race})
    found = [one["selection_rate_ratio"] for one in se.ratios(races, {"race": "a"})]
    assert found == approx(list(RATES / RATES["a"]))

    one_by_one = se.Predictions(model)
    for count, score in enumerate(LOG.p[:50], 1):
        one_by_one.update(score)
        assert one_by_one.result()["selection_rate"] == approx(LOG.c[:count].mean())
    assert math.isnan(se.Predictions(model).result()["selection_rate"])

    joiner = se.LabelJoiner(model)
    joiner.add_predictions(LOG.id, LOG.p)
    joiner.add_labels(LOG.id[IS_LABELLED], LOG.y[IS_LABELLED])
    assert joiner.report()["selection_rate"] == approx(LOG.c.mean())
