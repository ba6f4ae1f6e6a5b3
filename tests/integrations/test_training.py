"""Real trainers on two ranks with uneven data, against scikit-learn on all the rows."""

import os
import pickle
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit, softmax
from sklearn import metrics as sk

pytestmark = pytest.mark.heavy

START = """
import os, pickle, sys, warnings
from datetime import timedelta
from pathlib import Path
import torch
from torch import distributed
import streamevals as se

rank, found = int(os.environ["RANK"]), {}
meeting_place, patience = Path("meet").absolute().as_uri(), timedelta(seconds=120)
distributed.init_process_group("gloo", meeting_place, patience, rank=rank, world_size=2)
torch.manual_seed(0)
"""
END = """
Path(f"found{rank}").write_bytes(pickle.dumps(found))
print("all done", flush=True)
sys.stdin.read()
distributed.destroy_process_group()
"""

LIGHTNING = """
import lightning
from torch.utils.data import DataLoader, TensorDataset
from streamevals.integrations.torch import TorchMetric, UnpaddedSampler

def loader(rows, sampler=UnpaddedSampler):
    dataset = TensorDataset(features[:rows], labels[:rows])
    return DataLoader(dataset, batch_size=16, sampler=sampler(dataset))

class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = torch.nn.Sequential(torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 1))
        self.train_metrics = TorchMetric(se.BinaryMetrics(score_type="logit"), prefix="train_")
        self.val_metrics = self.train_metrics.clone(prefix="val_")
        self.auc = TorchMetric(se.ROCAUC())
        self.steps, self.epochs = [], []

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

    def training_step(self, batch):
        logits = self.model(batch[0])[:, 0]
        self.train_metrics(logits, batch[1])
        self.log_dict(self.train_metrics, on_step=True, on_epoch=True)
        self.steps.append({"labels": batch[1].numpy(), "logits": logits.detach().numpy()})
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, batch[1])

    def on_train_batch_end(self, *_):
        self.steps[-1]["logged"] = self.trainer.callback_metrics["train_log_loss_step"].item()

    def validation_step(self, batch):
        logits = self.model(batch[0])
        self.auc.update(logits, batch[1])
        self.val_metrics.update(logits, batch[1])
        self.log("auc", self.auc)
        self.log_dict(self.val_metrics)

    def on_validation_end(self):
        logged = {name: value.item() for name, value in self.trainer.callback_metrics.items()}
        self.epochs.append((logged, self.model(features)[:, 0].detach().numpy()))

def trainer(**options):
    return lightning.Trainer(
        accelerator="cpu", devices=2, strategy="ddp", logger=False, enable_progress_bar=False,
        **options,
    )

features = torch.randn(97, 4)  # four batches on one rank, and three on the other
labels = features[:, 0].sigmoid().bernoulli()
model, best = Classifier(), lightning.pytorch.callbacks.ModelCheckpoint(monitor="val_log_loss")
fitter = trainer(max_epochs=2, callbacks=[best])
fitter.fit(model, loader(64, lambda _: None), loader(97))
found["fit"] = {
    "labels": labels.numpy(),
    "steps": model.steps,
    "epochs": model.epochs[1:],  # after the sanity check
    "train": fitter.callback_metrics["train_log_loss_epoch"].item(),
    "best": best.best_model_score.item(),
}

samplers = {
    "unpadded": UnpaddedSampler,
    "none": lambda _: None,
    "range": lambda dataset: range(rank, len(dataset), 2),
}
for name, sampler in samplers.items():
    loaded = Classifier.load_from_checkpoint(best.best_model_path)
    [logged] = trainer().validate(loaded, loader(97, sampler), verbose=False)
    found[name] = sum(logged[f"val_{count}"] for count in ("tp", "fp", "fn", "tn"))

class Resumable(Classifier):
    def __init__(self):
        super().__init__()
        self.train_metrics.persistent(True)

    def on_save_checkpoint(self, checkpoint):
        with self.train_metrics.sync_context():
            checkpoint["state_dict"] = self.state_dict()

    def on_train_start(self):
        found["rows at the start"] = self.train_metrics.synced().n

each_step = lightning.pytorch.callbacks.ModelCheckpoint("steps", every_n_train_steps=1)
trainer(max_steps=1, callbacks=[each_step]).fit(Resumable(), loader(64))
trainer(max_steps=2).fit(Resumable(), loader(64), ckpt_path=each_step.best_model_path)

# One rank has no rows, and later only the other has new ones.
mae = TorchMetric(se.RegressionMetrics(), "mae")
found["one rank"] = []
for error in (1.0, 3.0):
    if rank == 1:
        mae.update(preds=[error], target=[0.0])
    found["one rank"] += [mae.compute().item(), mae.compute().item()]

mae.persistent(True)
mae.update(preds=[8.0], target=[0.0])
own = mae.state_dict()
with mae.sync_context():
    whole = mae.state_dict()
    try:
        mae.update(preds=[0.0], target=[0.0])
    except se.InputError as error:
        found["update while synced"] = str(error)
first_ranks = [own]
distributed.broadcast_object_list(first_ranks)
for name, state in {"own": own, "whole": whole, "first rank's": first_ranks[0]}.items():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        mae.load_state_dict(state)
    found[name] = mae.synced().n, len(caught)
"""

TRANSFORMERS = """
from dataclasses import replace
from transformers import BertConfig, BertForSequenceClassification, Trainer

sizes = dict(hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1)
config = BertConfig(vocab_size=20, num_labels=3, initializer_range=1.0, **sizes)
model = BertForSequenceClassification(config).eval()
tokens, labels = torch.randint(20, (37, 5)), torch.randint(3, (37,))
rows = [{"input_ids": text, "labels": label} for text, label in zip(tokens, labels)]
found["labels"], found["logits"] = labels.numpy(), model(tokens).logits.detach().numpy()

trainer = Trainer(model, replace(args, use_cpu=True), compute_metrics=compute_metrics)
found["ranks"] = trainer.args.world_size
found["logged"] = {n: trainer.evaluate(rows[:n]) for n in (37, 21)}
"""


def on_two_ranks(program, folder, listening):
    """What each rank has put in `found`. They meet in a file, so the address is never used."""
    env = os.environ | {
        "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": "29500",
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "OMP_NUM_THREADS": "1",
        "ACCELERATE_USE_CPU": "true",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_OFFLINE": "1",
    }
    (folder / "program.py").write_text(START + program + END, encoding="utf-8")

    def start(rank):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        own = env | {"RANK": rank, "LOCAL_RANK": rank}
        return subprocess.Popen([sys.executable, "program.py"], cwd=folder, env=own, **pipes)

    with start("0") as first, start("1") as second:
        assert "all done\n" in first.stdout and "all done\n" in second.stdout
        assert {address.is_loopback for address in listening()} == {True}
        first.stdin.close()
    return [pickle.loads((folder / f"found{rank}").read_bytes()) for rank in "01"]


@pytest.fixture(scope="module")
def ranks(tmp_path_factory, listening):
    return on_two_ranks(LIGHTNING, tmp_path_factory.mktemp("lightning"), listening)


def test_lightning_logs_all_rows_of_each_validation_and_no_others(ranks):
    for fit in (rank["fit"] for rank in ranks):
        labels = fit["labels"]
        assert len(fit["epochs"]) == 2
        for logged, logits in fit["epochs"]:
            assert logged["auc"] == logged["val_roc_auc"]
            assert logged["auc"] == approx(sk.roc_auc_score(labels, logits))
            assert logged["val_log_loss"] == approx(sk.log_loss(labels, expit(logits)))
            assert logged["val_f1"] == approx(sk.f1_score(labels, logits >= 0))
        assert fit["best"] == min(logged["val_log_loss"] for logged, _ in fit["epochs"])


def test_lightning_logs_each_training_step_and_the_epoch(ranks):
    def loss(steps):
        labels, logits = (np.concatenate([s[key] for s in steps]) for key in ("labels", "logits"))
        return approx(sk.log_loss(labels, expit(logits)))

    first, second = (rank["fit"]["steps"] for rank in ranks)
    assert [step["logged"] for step in first + second] == [loss([s]) for s in first + second]
    assert [rank["fit"]["train"] for rank in ranks] == [loss(first[2:] + second[2:])] * 2


@pytest.mark.parametrize(("sampler", "rows"), [("unpadded", 97), ("none", 98), ("range", 49)])
def test_only_the_unpadded_sampler_gives_each_row_once_under_lightning(ranks, sampler, rows):
    assert [rank[sampler] for rank in ranks] == [rows, rows]


def test_lightning_resumes_in_an_epoch_with_the_rows_of_both_ranks(ranks):
    assert [rank["rows at the start"] for rank in ranks] == [32, 32]


def test_a_rank_with_no_new_rows_still_syncs(ranks):
    assert [rank["one rank"] for rank in ranks] == [[1, 1, 2, 2]] * 2


def test_a_checkpoint_counts_no_row_twice_and_warns_of_lost_ones(ranks):
    assert [rank["own"] for rank in ranks] == [rank["whole"] for rank in ranks] == [(4, 0)] * 2
    assert [rank["first rank's"] for rank in ranks] == [(1, 0), (1, 1)]
    assert "unsync" in ranks[0]["update while synced"]


def test_the_recipe_for_the_hugging_face_trainer(tmp_path, listening):
    page = (Path(__file__).parents[2] / "docs/training.md").read_text(encoding="utf-8")
    [recipe] = re.findall(r"```python\n(from transformers .*?)```", page, re.S)
    for found in on_two_ranks(recipe + TRANSFORMERS, tmp_path, listening):
        assert found["ranks"] == 2
        for n, logged in found["logged"].items():
            labels, scores = found["labels"][:n], softmax(found["logits"][:n], axis=1)
            classes = scores.argmax(axis=1)
            assert logged["eval_log_loss"] == approx(sk.log_loss(labels, scores), rel=1e-5)
            assert logged["eval_accuracy"] == approx(sk.accuracy_score(labels, classes))
            assert logged["eval_f1_macro"] == approx(sk.f1_score(labels, classes, average="macro"))
