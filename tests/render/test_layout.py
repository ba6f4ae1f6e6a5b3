import csv

import numpy as np
import pytest

import streamevals as se
from streamevals.render.table import TextTable
from tests.catalogue import KINDS


def report_of(accumulator, y, p):
    accumulator.update(y, p)
    return accumulator.result()


def test_a_report_reads_at_a_glance():
    labels = ["spam", "ham", "spam", "ham", "ham"]
    report = report_of(se.BinaryMetrics(positive="spam"), labels, [0.9, 0.2, 0.4, 0.1, 0.3])
    lines = [line.split() for line in str(report).splitlines()]
    accuracy = next(line for line in lines if line[:1] == ["accuracy"])
    assert (accuracy[1], accuracy[-1]) == ("0.8000", "0.6000")
    assert ["true", "\\", "predicted", "ham", "spam"] in lines and ["spam", "1", "1"] in lines
    assert ["spam", "1.0000", "0.5000", "0.6667", "2"] in lines
    assert report.remarks == []


@pytest.mark.parametrize(
    "make, y, p, words",
    [
        (se.BinaryMetrics, [0, 0, 0, 1], [0.1, 0.1, 0.1, 0.3], "no better than always predicting"),
        (se.BinaryMetrics, [0, 1], [0.9, 0.1], "probably the other one"),
        (se.BinaryMetrics, [0, 1], [0.1, 0.2], "since no row was predicted positive: precision"),
        (se.RegressionMetrics, [1, 2], [5, 5], "predicting the mean would do better"),
        (se.MulticlassMetrics, [], [], "no rows"),
    ],
)
def test_it_says_where_the_numbers_mislead(make, y, p, words):
    assert words in " ".join(str(report_of(make(), y, p)).split())


def test_many_classes_show_the_commonest_mistakes():
    y = np.arange(300) % 100
    text = str(report_of(se.ConfusionMatrix(), [*y, 7, 7], [*y, 42, 42]))
    assert text.splitlines()[-1].split() == ["7", "42", "2"]


def test_class_names_stay_text_in_a_notebook():
    report = report_of(se.MulticlassMetrics(score_type="label"), ["<b>"], ["<b>"])
    assert "&lt;b&gt;" in report._repr_html_() and "<b>" not in report._repr_html_()


def test_a_report_is_a_read_only_mapping():
    report = se.RegressionMetrics().result()
    with pytest.raises(KeyError, match="Did you mean 'rmse'"):
        report["rsme"]
    with pytest.raises(TypeError):
        report["r2"] = 1
    assert report.get("f1") is None and "r2" in report


def test_wide_characters_line_up():
    assert (
        str(TextTable(["k", "n"], [["東京", "1"], ["abc", "22"]])) == "k      n\n東京   1\nabc   22"
    )


@pytest.mark.parametrize("name", ["grouped", "grouped classes", "grouped auc", "many groups"])
def test_json_and_csv_hold_what_each_report_gives(name, cli, tmp_path):
    groups = KINDS[name].fed(KINDS[name].sample(0, 120))
    groups.save(tmp_path / "s")
    found = cli.json("show s")["groups"]
    lines = [*csv.DictReader(cli.text("show s --format csv").splitlines())]
    for group, line, report in zip(found, lines[1:], groups.result(), strict=True):
        expected = report.to_dict(tables="confusion" in group)
        assert group["metrics"].pop("predictions") == report.n
        assert group == expected | {"metrics": group["metrics"] | expected["metrics"]}
        assert {m: float(line[m]) if line[m] else None for m in report} == expected["metrics"]
