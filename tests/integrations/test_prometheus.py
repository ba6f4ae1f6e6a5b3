import numpy as np
import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from sklearn.metrics import roc_auc_score

import streamevals as se
from streamevals.integrations.prometheus import Collector


def scrape(*collectors):
    registry = CollectorRegistry(auto_describe=True)
    for collector in collectors:
        registry.register(collector)
    families = text_string_to_metric_families(generate_latest(registry).decode())
    return [sample for family in families for sample in family.samples]


def value(samples, name, **labels):
    named = (s for s in samples if s.name == f"streamevals_{name}")
    (found,) = (s.value for s in named if labels.items() <= s.labels.items())
    return found


def test_each_window_and_slice_has_scikit_learns_value():
    rng = np.random.default_rng(0)
    y, p, shop, hour = rng.integers(0, 2, 900), rng.random(900), *rng.integers(0, 3, (2, 900))
    groups = se.Grouped(se.BinaryMetrics(), by=["shop"], every="1h")
    collector = Collector(groups)
    assert value(scrape(collector), "window_rows") == 0
    groups.update(y, p, by={"shop": shop}, time=hour * 3600)
    samples = scrape(collector)
    for window, within in {"all": hour >= 0, "current": hour == 2, "previous": hour == 1}.items():
        for name, rows in {"": within, "1": within & (shop == 1)}.items():
            found = value(samples, "roc_auc", window=window, shop=name)
            assert found == pytest.approx(roc_auc_score(y[rows], p[rows]))
    assert value(samples, "window_start_timestamp_seconds", window="previous") == 3600
    assert value(samples, "rows_used_total") == 900


@pytest.mark.parametrize(
    ("accumulator", "name", "expected"),
    [
        (se.R2(), "r2", 1),
        (se.LogLoss(), "log_loss", 0),
        (se.RegressionMetrics(), "mae", 0),
        (se.MulticlassMetrics(score_type="label"), "f1_macro", 1),
        (se.Grouped(se.ROCAUC(), every="1d"), "roc_auc", 1),
        (se.ConfusionMatrix(), "window_rows", 2),
    ],
)
def test_any_accumulator(accumulator, name, expected):
    accumulator.update([0, 1], [0, 1])
    assert value(scrape(Collector(accumulator)), name, window="all") == pytest.approx(expected)


def test_a_rolling_window_has_no_counter_and_an_undefined_value_no_sample():
    rolling = se.Rolling(se.BinaryMetrics(), size=2)
    rolling.update([0, 1, 1], [0.9, 0.9, 0.2])
    samples = scrape(Collector(rolling))
    assert value(samples, "accuracy", window="rolling") == 0.5
    assert not [s for s in samples if s.name.endswith(("_total", "_roc_auc"))]


def test_a_joiner_accounts_for_every_row():
    joiner = se.LabelJoiner(se.ROCAUC(), wait="1h")
    joiner.add_predictions(list("abcdd"), [0.5] * 5, time=[0, 9000, 9000, 9000, 9000])
    joiner.add_labels(["b", "z"], [1, 0], time=9000)
    joiner.expire(9000)
    samples = scrape(Collector(joiner))
    expected = {"read_total": 5, "used_total": 1, "expired_total": 1, "waiting": 2}
    assert {name: value(samples, f"rows_{name}") for name in expected} == expected
    assert value(samples, "rows_skipped_total", reason="repeated prediction") == 1
    assert value(samples, "labels_waiting") == 1


def test_the_cap_keeps_the_largest_slices_and_the_whole_total():
    groups = se.Grouped(se.R2(), by=["shop"])
    shop = np.repeat(np.arange(10), np.arange(2, 12))
    groups.update(np.arange(len(shop)), shop, by={"shop": shop})
    samples = scrape(Collector(groups, max_series=8))
    sliced = [s for s in samples if "shop" in s.labels]
    assert (len(sliced), {s.labels["shop"] for s in sliced}) == (8, {"", "7", "8", "9"})
    assert value(samples, "slices_omitted") == 7
    assert value(samples, "window_rows", scope="overall") == len(shop)


def test_any_column_name_and_value_is_safe():
    names = ["window", "a.b", "A b", "9", "é"]
    texts = ['x"} 1\nfake 2', "\\", "", None, "\udc80"]
    groups = se.Grouped(se.R2(), by=names)
    groups.update(1, 1, by=dict(zip(names, texts, strict=True)))
    (found,) = (s.labels for s in scrape(Collector(groups)) if s.labels.get("scope") == "slice")
    assert [found[name] for name in ("by_window", "a_b", "by_a_b", "by_9", "by_")] == [
        *texts[:3],
        "(missing)",
        "\\udc80",
    ]


def test_two_models_share_a_registry_by_their_prefixes():
    samples = scrape(Collector(se.R2(), prefix="old"), Collector(se.R2(), prefix="new"))
    assert {s.name.partition("_")[0] for s in samples} == {"old", "new"}
    with pytest.raises(se.InputError, match="prefix"):
        Collector(se.R2(), prefix="a b")


def test_a_rolling_window_of_groups_is_collected():
    recent = se.Rolling(se.Grouped(se.BinaryMetrics(), by="shop"), 2)
    recent.update([1, 1, 0], [0.1, 0.9, 0.2], by={"shop": "de"})
    families = {family.name: family for family in Collector(recent).collect()}
    assert [sample.value for sample in families["streamevals_roc_auc"].samples] == [1, 1]
