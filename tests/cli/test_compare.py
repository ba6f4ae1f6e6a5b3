import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special

import streamevals as se
from streamevals.cli import compare

SCORES = "--label y --score a --score b"


@pytest.fixture
def log(cli):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=500)
    za, zb = rng.normal(size=(2, 500)) + np.outer([0.5, 2], y - 0.5)
    log = pd.DataFrame({"id": range(500), "y": y, "za": za, "zb": zb, "w": rng.random(500)})
    log["a"], log["b"], log["shop"] = special.expit(za), special.expit(zb), log.id % 2
    for name, is_spam in (("kind", y), ("ka", za > 0), ("kb", zb > 0)):
        log[name] = np.where(is_spam, "spam", "ham")
    log.to_csv(cli.folder / "log.csv", index=False)
    return log


def assert_same(printed, expected):
    assert list(printed["metrics"]) == list(expected)
    for name, found in printed["metrics"].items():
        numbers = [found["a"], found["b"], *found["interval"]]
        assert numbers == approx([expected[name].a, expected[name].b, *expected[name].interval])


@pytest.mark.parametrize(
    ("flags", "columns", "accumulator"),
    [
        ("", "y score a b", se.BinaryMetrics()),
        ("--threshold 0.3", "y score a b", se.BinaryMetrics(threshold=0.3)),
        ("--positive spam", "kind score a b", se.BinaryMetrics(positive="spam")),
        ("--score-type logit", "y score za zb", se.BinaryMetrics(score_type="logit")),
        ("--score-type raw", "y score za zb", se.BinaryMetrics(score_type="raw")),
        ("", "kind pred ka kb", se.MulticlassMetrics(score_type="label")),
        ("--positive ham", "kind pred ka kb", se.BinaryMetrics(positive="ham", score_type="label")),
        ("--task regression", "y pred a b", se.RegressionMetrics()),
    ],
)
def test_it_gives_what_python_does(cli, log, flags, columns, accumulator):
    y, kind, a, b = columns.split()
    printed = cli.json(f"compare log.csv --label {y} --{kind} {a} --{kind} {b} --weight w {flags}")
    assert_same(printed, se.compare_paired(log[y], log[a], log[b], accumulator, weight=log.w))


@pytest.mark.parametrize("rows_kept", [0, 300, 10**6])
def test_labels_from_other_files_and_logs_too_large_to_keep(cli, log, monkeypatch, rows_kept):
    monkeypatch.setattr(compare, "_ROWS_KEPT", rows_kept)
    log[:250].to_csv(cli.folder / "part1.csv.gz", index=False)
    log[250:].to_parquet(cli.folder / "part2.parquet")
    log[["id", "kind"]][::-1].rename(columns={"kind": "truth"}).to_csv(cli.folder / "truth.csv")
    joined = "--labels truth.csv --id id --label truth --positive spam --score a --score b"
    for flags in (SCORES, joined):
        printed = cli.json(f"compare part* {flags}")
        assert_same(printed, se.compare_paired(log.y, log.a, log.b))
        assert printed["rows"]["used"] == 500


def test_a_row_that_either_model_missed_is_left_out_of_both(cli, log):
    log.loc[:9, "b"] = None
    log.to_csv(cli.folder / "log.csv", index=False)
    printed = cli.json(f"compare log.csv {SCORES}")
    assert printed["rows"]["skipped"] == {"missing prediction": 10}
    assert_same(printed, se.compare_paired(log.y[10:], log.a[10:], log.b[10:]))


def test_it_ends_with_a_sentence(cli, log):
    assert cli.text(f"compare log.csv {SCORES}").splitlines()[-1].startswith("b is better: its roc")
    backwards = cli.text("compare log.csv --label y --score b --score a --metric brier")
    assert backwards.splitlines()[-1].startswith("a is worse: its brier")


def test_two_states_are_unpaired(cli, log):
    for name in "ab":
        cli.text(f"replay log.csv --label y --score {name} --by shop --save {name}.state")
    printed = cli.json("compare b.state a.state --where shop=1")
    halves = [se.load(f"{name}.state").total(where={"shop": "1"}) for name in "ba"]
    assert_same(printed, se.compare(*halves))
    assert (printed["paired"], printed["verdict"]) == (False, "worse")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("log.csv", "two saved states"),
        ("log.csv log.csv", "If these are logs"),
        ("log.csv --label y --score a", "two models"),
        ("log.csv --label y --score a --pred b", "two models"),
        ("log.csv --score a --score b", "--label"),
        ("log.csv --label y --score a --score bb", '"bb"'),
        ("log.csv --label y --score a --score zb", "not a probability"),
        (f"log.csv {SCORES} --last 1d", "two states"),
        (f"log.csv {SCORES} --by shop", "two states"),
        ("log.csv --label y --score a --score a", "same column"),
        (f"log.csv {SCORES} --html log.csv", "not an HTML page"),
        (f"log.csv {SCORES} --metric rmse", "Cannot decide"),
    ],
)
def test_refusals(cli, log, line, message):
    assert message in cli.refusal(f"compare {line}")


@pytest.mark.parametrize(
    ("flags", "worse", "not_better"),
    [
        ("--score a --score b", 0, 0),
        ("--score b --score a", 1, 1),
        ("--score a --score twin --column twin=a", 0, 1),
        ("--score a --score b --filter id<20", 1, 1),
    ],
)
def test_fail_if(cli, log, flags, worse, not_better):
    for condition, status in (("worse", worse), ("not-better", not_better)):
        done = cli.run(f"compare log.csv --label y {flags} --fail-if {condition}")
        assert done.returncode == status and "p-value" in done.stdout


@pytest.fixture
def state(cli, log):
    log["t"] = np.where(log.id < 250, "2024-03-01", "2024-03-02")
    log["p"], log["name"] = log.b.where(log.id < 250, log.a), np.where(log.id % 3, "<b>x", "y")
    log.to_csv(cli.folder / "log.csv", index=False)
    cli.text("replay log.csv --label y --score p --by shop --by name --time t --every 1d --save s")
    cli.write("copy", (cli.folder / "s").read_bytes())
    return se.load("s")


def test_parts_of_one_state_are_as_in_python(cli, state):
    periods = se.compare_parts(state, last="1d", against="previous", by="shop")
    assert cli.json("compare s --last 1d --against previous --by shop") == periods.to_dict()
    slices = se.compare_parts(state, a={"shop": 0}, b={"shop": 1})
    assert cli.json("compare s --a shop=0 --b shop=1") == slices.to_dict()
    assert_same(cli.json("compare s copy --a shop=0 --b shop=1"), slices)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("s s", "same rows"),
        ("s copy --last 1d", "same rows"),
        ("s copy --a shop=0 --b name=y", "same rows"),
        ("s --a shop=0 --b name=y", "same rows"),
        ("s --a shop --b shop=1", "--a 'shop' has no value"),
        ("s --last 1d", "--against previous"),
        ("s copy --last 1d --against previous", "one state"),
        ("s --a shop=0 --b shop=1 --by shop", "No slice has rows in both"),
    ],
)
def test_refusals_of_states(cli, state, line, message):
    assert message in cli.refusal(f"compare {line}")


def test_the_page_is_written_even_if_it_fails_and_names_stay_text(cli, state):
    done = cli.run("compare s --last 1d --against previous --by name --html p.html --fail-if worse")
    page = (cli.folder / "p.html").read_text(encoding="utf-8")
    assert done.returncode == 1 and "Comparison: worse" in page
    assert "name=&lt;b&gt;x explains the most" in page
    assert "<b>" not in page and "<script" not in page
    assert page == se.compare_parts(state, last="1d", against="previous", by="name").to_html()


def test_a_paired_comparison_has_a_page(cli, log):
    cli.text(f"compare log.csv {SCORES} --html p.html")
    assert "b is better: its roc_auc" in (cli.folder / "p.html").read_text(encoding="utf-8")
