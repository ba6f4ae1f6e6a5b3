import json
import os
import pickle
import random
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

import streamevals as se
from streamevals.state import envelope
from streamevals.state.envelope import pack, unpack
from tests.catalogue import ALL_KINDS, KINDS, assert_close, feed, outcome
from tests.state.mutation import mutated

GOLDEN = Path(__file__).parent / "golden"


@pytest.mark.parametrize("path", sorted(GOLDEN.glob("*/*.state")), ids=lambda path: path.stem)
def test_golden_states_open_whole(path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    loaded = se.load(path)
    if isinstance(loaded, se.LabelJoiner):
        loaded.add_labels(["waits"], [1])
        loaded = loaded.accumulator
    found = outcome(loaded)
    assert_close({name: found[name] for name in expected}, expected)
    assert loaded.blank().merge(loaded).n == loaded.n


def test_there_are_golden_states_of_this_format():
    assert len(list(GOLDEN.glob(f"v{envelope.VERSION}/*.state"))) >= len(ALL_KINDS)


@pytest.mark.parametrize(
    "values",
    [[], [0, 255], [256], [2**32], [-1, 2**63 - 1], [0.5, 2.0], [[1.0], [7e4]], [np.inf, np.nan]],
)
def test_arrays_come_back_as_they_went(values):
    array = np.array(values)
    np.testing.assert_array_equal(unpack(pack([array]))[0], array, strict=True)


def test_every_damaged_byte_and_every_cut_is_refused():
    good = KINDS["grouped with keep"].fed(KINDS["grouped with keep"].sample(0, 9)).to_bytes()
    for place in range(len(good)):
        for bad in (good[:place], good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :]):
            with pytest.raises(se.StateError):
                se.from_bytes(bad)


def sealed(body):
    return body + struct.pack("<I", zlib.crc32(body))


def test_a_newer_format_asks_for_an_upgrade():
    good = se.R2().to_bytes()
    with pytest.raises(se.StateError, match="Upgrade"):
        se.from_bytes(sealed(good[:8] + struct.pack("<I", 99) + good[12:-4]))


def test_a_state_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**31 + 1)
    with pytest.raises(se.StateError, match=r"huge.*limit"):
        se.load(tmp_path / "huge")
    bomb = zlib.compress(b" " * 10**7)
    for stated, words in ((2**40, "limit"), (100, "damaged")):
        header = struct.pack("<8sIIQQ", envelope.MAGIC, envelope.VERSION, 1, len(bomb), stated)
        with pytest.raises(se.StateError, match=words):
            se.from_bytes(sealed(header + bomb))


@pytest.mark.parametrize("name", ALL_KINDS)
@pytest.mark.parametrize("joined", [False, True])
def test_a_wrong_state_with_a_right_checksum_raises_only_our_errors(name, joined):
    kind, rng = ALL_KINDS[name], random.Random(name)
    rows = kind.sample(0, 12, weighted=len(name) % 2)
    saved, by = kind.fed(rows), rows if "shop" in rows else None
    if joined and "y_true" not in rows:
        pytest.skip("its rows have no label")
    if joined and "cluster" in rows:
        pytest.skip("its rows need clusters")
    if joined:
        saved = se.LabelJoiner(kind.make())
        saved.add_predictions(range(12), rows["y_pred"], by=by)
        saved.add_labels(range(6, 18), rows["y_true"])
    tree, refused = unpack(saved.to_bytes()), 0
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 40))):
        try:
            loaded = se.from_bytes(pack(mutated(tree, rng)))
            if isinstance(loaded, se.LabelJoiner):
                loaded.add_labels(range(12), rows["y_true"])
                loaded.add_predictions(range(6, 18), rows["y_pred"], by=by)
                loaded.expire()
                loaded = se.from_bytes(loaded.to_bytes()).accumulator
            for accumulator in (loaded, feed(loaded + loaded, rows)):
                outcome(accumulator), repr(accumulator.result()), accumulator.to_bytes()
        except (se.StateError, se.InputError, se.MergeError):
            refused += 1
    assert refused


def test_a_failed_save_leaves_the_old_state_and_no_litter(tmp_path):
    resource = pytest.importorskip("resource")
    path, auc = tmp_path / "auc.state", se.ROCAUC()
    auc.save(path)
    auc.update(np.ones(5000), np.random.default_rng(0).random(5000))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"auc\.state"):
            auc.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert se.load(path).n == 0
    assert list(tmp_path.iterdir()) == [path]


def test_saving_keeps_a_files_mode_and_a_link(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    se.R2().save(link)
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600
    assert isinstance(se.load(target), se.R2)


class Named(se.R2):
    def __init__(self, name):
        super().__init__()
        self.name = name


def test_a_pickle_keeps_a_subclass_and_its_attributes():
    original = Named("fares")
    original.update([1, 2, 3], [1, 2, 4])
    loaded = pickle.loads(pickle.dumps(original))
    assert (type(loaded), loaded.name, loaded.result()) == (Named, "fares", 0.5)


def _with_statistics(accumulator, change):
    tree = unpack(accumulator.to_bytes())
    change(tree["accumulator"]["block"]["statistics"])
    return se.from_bytes(pack(tree))


def test_a_statistic_that_a_state_lacks_leaves_only_its_metrics_undefined():
    whole = KINDS["binary"].fed(KINDS["binary"].sample(0, 50))
    older = _with_statistics(whole, lambda statistics: statistics.pop("scores"))
    for accumulator in (older, whole + older, feed(older.copy(), KINDS["binary"].sample(0, 50))):
        report = accumulator.result()
        assert "was not kept for all the rows" in report.reasons["roc_auc"]
        assert report["f1"] == pytest.approx(whole.result()["f1"])


def test_a_statistic_that_no_metric_reads_is_carried_and_merged():
    whole = KINDS["binary"].fed(KINDS["binary"].sample(0, 50))
    newer = _with_statistics(
        whole, lambda statistics: statistics.update(extra=statistics["counts"])
    )
    saved = unpack((newer + newer).to_bytes())["accumulator"]["block"]["statistics"]
    assert repr(saved["extra"]) == repr(saved["counts"])


@pytest.mark.parametrize(
    "make, spelled",
    [
        (se.BinaryMetrics, {"threshold": 0.5, "max_bins": 16_384, "positive": 1}),
        (se.ROCAUC, {"max_bins": 16_384}),
    ],
)
def test_a_default_merges_with_the_same_value_spelled_out(make, spelled):
    default, explicit = make(), make(**spelled)
    default.update([0, 1], [0.2, 0.7])
    explicit.update([0, 1], [0.8, 0.9])
    for merged in (default + explicit, explicit + default):
        assert merged.report()["roc_auc"] == 0.75


def _changed(accumulator, change):
    tree = unpack(accumulator.to_bytes())
    change(tree["accumulator"])
    return se.from_bytes(pack(tree))


@pytest.mark.parametrize("name", ["lift", "lift@3", "fbeta@-1"])
def test_a_metric_of_a_later_release_is_undefined_and_the_rest_are_whole(name):
    metrics = se.BinaryMetrics(metrics=["f1"])
    metrics.update([1, 0], [0.8, 0.3])
    later = _changed(metrics, lambda state: state["options"]["metrics"].append(name))
    for one in (later, later + later, pickle.loads(pickle.dumps(later))):
        report = pickle.loads(pickle.dumps(one.result()))
        assert report["f1"] == 1 and "upgrade" in report.reasons[name] and name in str(report)


@pytest.mark.parametrize(
    "change", [lambda s: s["options"].update(colour="red"), lambda s: s.update(kind="Survival")]
)
def test_an_option_or_a_kind_of_a_later_release_asks_for_an_upgrade(change):
    with pytest.raises(se.StateError, match="Upgrade"):
        _changed(se.BinaryMetrics(), change)


@pytest.mark.parametrize("name", ["binary", "multiclass logits", "regression", "rolling"])
def test_an_earlier_state_merges_with_a_new_one(name):
    kind, earlier = KINDS[name], se.load(GOLDEN / "v2" / f"{name.replace(' ', '-')}.state")
    new = kind.fed(kind.sample(1, 30))
    assert new.config.options == earlier.config.options
    assert (earlier + new).result().reasons == (new + earlier).result().reasons == {}


@pytest.mark.parametrize("metrics", [None, ["accuracy", "log_loss"]])
def test_an_earlier_window_of_logits_holds_only_probabilities(metrics):
    rows = KINDS["multiclass logits"].sample(0, 30)
    window = feed(se.Rolling(se.MulticlassMetrics(score_type="logit"), 50), rows)

    def as_earlier(state):
        del state["measured"]
        state["of"]["options"]["metrics"] = metrics

    earlier = feed(_changed(window, as_earlier), rows)
    expected = feed(window, rows).result()
    assert dict(earlier.result()) == pytest.approx({k: expected[k] for k in metrics or expected})
