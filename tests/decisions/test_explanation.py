import json
import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special
from sklearn import metrics as sk

import streamevals as se
from streamevals.decisions.reweighting import _cell_finder


def traffic(seed, shares, rows=4000, noise=None, shift=None):
    """The model is the weaker the later the shop's letter. Noise and shift spoil one shop's."""
    rng = np.random.default_rng(seed)
    shop = rng.choice(list(shares), rows, p=list(shares.values()))
    z = rng.normal(-0.5, [3 / (ord(letter) - 96) for letter in shop])
    y = (rng.random(rows) < special.expit(z)).astype(int)
    p = special.expit(z + (shop == noise) * rng.normal(0, 3, rows) + (shop == shift) * 3)
    return pd.DataFrame({"y": y, "p": p, "shop": shop, "w": rng.uniform(0.5, 2, rows)})


def grouped(rows, accumulator=None, weight=None, columns=lambda rows: (rows.y, rows.p)):
    shops = se.Grouped(accumulator or se.BinaryMetrics(), by="shop")
    shops.update(*columns(rows), weight and rows[weight], by={"shop": rows.shop})
    return shops


def three_classes(rows):
    return rows.y + (rows.w > 1.5), np.column_stack([1 - rows.p, rows.p * 0.7, rows.p * 0.3])


def two_labels(rows):
    return np.column_stack([rows.y, rows.w > 1]), np.column_stack([rows.p, rows.p**2])


def binary(rows):
    return rows.y, rows.p


def cut(metric, **options):
    return lambda y, p, **weight: metric(y, p >= 0.5, **options, **weight)


CASES = [
    (se.BinaryMetrics, binary, "roc_auc", sk.roc_auc_score),
    (se.BinaryMetrics, binary, "log_loss", sk.log_loss),
    (se.BinaryMetrics, binary, "f1", cut(sk.f1_score)),
    (se.RegressionMetrics, binary, "rmse", sk.root_mean_squared_error),
    (
        se.MulticlassMetrics,
        three_classes,
        "f1_macro",
        lambda y, p, **weight: sk.f1_score(y, p.argmax(axis=1), average="macro", **weight),
    ),
    (se.MultilabelMetrics, two_labels, "f1_macro", cut(sk.f1_score, average="macro")),
]
EVEN = dict.fromkeys("abcd", 0.25)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(("kind", "columns", "name", "theirs"), CASES)
def test_mix_is_what_reweighting_the_rows_gives(kind, columns, name, theirs, weight):
    a, b = traffic(0, {"a": 0.6, "b": 0.3, "c": 0.1}), traffic(1, {"a": 0.2, "b": 0.5, "d": 0.3})
    found = se.compare(*(grouped(rows, kind(), weight, columns) for rows in (a, b)), by="shop")
    if not weight:
        a["w1"], b["w1"] = 1.0, 1.0
    own = weight or "w1"
    factors = (b.groupby("shop")[own].sum() / a.groupby("shop")[own].sum()).fillna(0)
    between = pd.concat([a, b[b.shop == "d"]])
    weights = between[own] * between.shop.map({**factors, "d": 1})
    expected = theirs(*columns(between), sample_weight=weights)
    assert found[name].mix == approx(expected - theirs(*columns(a), sample_weight=a[own]))
    assert found[name].mix + found[name].within == approx(found[name].difference)

    slices, deciding = found.explanation.slices, found[found.metric]
    assert sum(one.mix for one in slices) == approx(deciding.mix)
    assert sum(one.within for one in slices) == approx(deciding.within)
    statuses = {one.key["shop"]: one.status for one in slices}
    assert statuses == {"a": None, "b": None, "c": "vanished", "d": "new"}
    assert "New in B, and counted as mix: shop=d" in str(found)
    assert "Vanished from B, and counted as mix: shop=c" in str(found)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["explanation"]["new"] == [
        {"shop": "d"}
    ]


def test_a_slices_part_of_a_mean_is_exact():
    a, b = traffic(0, EVEN), traffic(1, {"a": 0.1, "b": 0.2, "c": 0.3, "d": 0.4}, noise="b")
    found = se.compare(grouped(a), grouped(b), by="shop", metric="brier")
    before, after = (((rows.y - rows.p) ** 2).groupby(rows.shop).mean() for rows in (a, b))
    within = (after - before) * b.shop.value_counts(normalize=True)
    ours = {one.key["shop"]: (one.a, one.b, one.within) for one in found.explanation.slices}
    for shop in EVEN:
        assert ours[shop] == approx((before[shop], after[shop], within[shop]), abs=1e-8)


@pytest.mark.parametrize("fault", ["noise", "shift"])
@pytest.mark.parametrize("metric", ["roc_auc", "gini", "log_loss", "precision"])
def test_the_slice_that_broke_comes_first(metric, fault):
    """A shift leaves the slice's own AUC as it was."""
    a, b = traffic(0, EVEN, 40_000), traffic(1, EVEN, 40_000, **{fault: "c"})
    found = se.compare(grouped(a), grouped(b), by="shop", metric=metric)
    first = found.explanation.slices[0]
    assert first.key == {"shop": "c"}
    assert first.explains == approx(found[metric].difference, rel=0.25)
    assert "shop=c explains the most" in " ".join(str(found).split())


def test_the_short_way_for_auc_agrees_with_the_general_one():
    a, b = (grouped(traffic(seed, EVEN, noise=noise)) for seed, noise in enumerate("ab"))
    auc, gini = (se.compare(a, b, by="shop", metric=m).explanation for m in ("roc_auc", "gini"))
    assert [2 * one.explains for one in auc.slices] == approx(
        [one.explains for one in gini.slices], rel=1e-3
    )


def test_many_slices_in_several_blocks():
    a, b = traffic(0, EVEN, 150_000), traffic(1, EVEN, 150_000)
    a["shop"], b["shop"] = np.arange(150_000) % 3000, np.arange(150_000) % 3001
    b.loc[b.shop == 7, "p"] = 1.0 - b.y
    sides, explained = (grouped(a), grouped(b)), {}
    for metric in ("roc_auc", "gini", "log_loss"):
        found = se.compare(*sides, by="shop", metric=metric)
        explained[metric] = {one.key["shop"]: one.explains for one in found.explanation.slices}
        assert max(found.explanation.slices, key=lambda one: abs(one.within)).key == {"shop": "7"}
        assert "These 10 of 3,001 slices" in str(found)
    doubled = {shop: 2 * part for shop, part in explained["roc_auc"].items()}
    assert explained["gini"] == approx(doubled, abs=0.02 * abs(doubled["7"]))


def test_a_change_of_mix_is_told_as_one_and_doubted_if_a_slice_grew_from_a_handful():
    after = grouped(traffic(1, {"a": 0.4, "f": 0.6}))
    sure, rough = (
        se.compare(grouped(traffic(0, {"a": 1 - few, "f": few})), after, by="shop").explanation
        for few in (0.2, 0.002)
    )
    assert "as its share went from" in sure.sentence and sure.doubt is None
    assert "This is rough" in rough.sentence


@pytest.mark.parametrize(
    ("kind", "columns"),
    [
        (se.BinaryMetrics, lambda rows: (rows.y, rows.p)),
        (se.ROCAUC, lambda rows: (rows.y, rows.p)),
        (se.MulticlassMetrics, three_classes),
        (se.RegressionMetrics, lambda rows: (rows.y, rows.p)),
    ],
)
def test_the_doubt_goes_by_effective_rows(kind, columns):
    a, b = traffic(0, {"a": 0.8, "f": 0.2}), traffic(1, {"a": 0.4, "f": 0.6})
    a.loc[a.index[a.shop == "f"][:3], "w"] = 400
    sides = [grouped(rows, kind(), "w", columns) for rows in (a, b)]
    weights = a.w * a.shop.map(b.groupby("shop").w.sum() / a.groupby("shop").w.sum())
    worth = weights.sum() ** 2 / (weights**2).sum()
    assert worth < 30
    assert f"worth only {worth:.0f}." in se.compare(*sides, by="shop").explanation.doubt


def test_uneven_weights_alone_raise_no_doubt():
    a, b = (traffic(seed, EVEN) for seed in (0, 1))
    for rows in (a, b):
        rows["w"] = np.where(rows.index % 40, 1, 1000)
    found = se.compare(grouped(a, weight="w"), grouped(b, weight="w"), by="shop")
    assert found.explanation.doubt is None


@pytest.mark.parametrize("size", [1, 2, 50, 20_000])
@pytest.mark.parametrize("span", [100_000, 2**62])
def test_keys_are_found_in_the_cells_of_a_binary_search(size, span):
    rng = np.random.default_rng(0)
    cuts = np.unique(rng.integers(-span, span, size))
    keys = np.concatenate([cuts - 1, cuts, cuts + 1, rng.integers(-span, span, 9999)])
    expected = np.maximum(cuts.searchsorted(keys, "right") - 1, 0)
    np.testing.assert_array_equal(_cell_finder(cuts)(keys), expected)


def test_what_cannot_be_split_says_so():
    a, b = traffic(0, EVEN), traffic(1, EVEN)
    kind = se.BinaryMetrics(metrics=["roc_auc", "selection_rate"])
    one_class = se.compare(grouped(a, kind), grouped(b.assign(y=1), kind), by="shop")
    assert math.isnan(one_class["roc_auc"].mix) and "cannot be split" in str(one_class)
    assert math.isfinite(one_class["selection_rate"].mix)
    no_rows = se.compare(grouped(a), grouped(a).blank(), by="shop")
    assert no_rows.verdict == "too few rows" and no_rows.explanation is None


def test_refusals():
    a, b = grouped(traffic(0, {"a": 1})), grouped(traffic(1, {"b": 1}))
    for sides, by, message in [
        ((a, b), "shop", "No slice has rows in both"),
        ((a, b), "shops", "Did you mean 'shop'"),
        ((a, b.total()), "shop", "no slices"),
    ]:
        with pytest.raises(se.InputError, match=message):
            se.compare(*sides, by=by)


@pytest.mark.parametrize("slices", [3, 200])
def test_a_quantile_is_blamed_on_the_slice_whose_errors_grew(slices):
    rng, sides = np.random.default_rng(0), []
    for growth in (1, 6):
        shop, y = rng.integers(0, slices, 20_000), rng.normal(size=20_000)
        groups = se.Grouped(se.Clustered(se.RegressionMetrics()), by="shop")
        errors = rng.normal(size=20_000) * np.where(shop == 2, growth, 1)
        groups.update(y, y + errors, by={"shop": shop}, cluster=rng.integers(0, 999, 20_000))
        sides.append(groups)
    found = se.compare(*sides, by="shop", metric="p90_absolute_error")
    first = found.explanation.slices[0]
    assert first.key == {"shop": "2"}
    assert 0 < first.explains < 3 * abs(found["p90_absolute_error"].difference) + 0.05
