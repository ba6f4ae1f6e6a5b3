import os
import pickle
import socket
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as sk

import streamevals as se

pytestmark = pytest.mark.heavy


@pytest.fixture
def all_reduce():
    from streamevals.integrations.torch import all_reduce

    return all_reduce


RANK = """
import pickle, sys
from pathlib import Path
from torch import distributed
from streamevals import MergeError
from streamevals.integrations.torch import all_reduce

rank, folder = int(sys.argv[1]), Path(sys.argv[2])
distributed.init_process_group("gloo", (folder / "meet").as_uri(), rank=rank, world_size=2)
results = {}
for case, shards in pickle.loads((folder / "cases").read_bytes()).items():
    try:
        results[case] = all_reduce(shards[rank]), all_reduce(shards[rank]), shards[rank]
    except MergeError as error:
        results[case] = error
(folder / str(rank)).write_bytes(pickle.dumps(results))
print("done", flush=True)
sys.stdin.read()
distributed.destroy_process_group()
"""


def test_two_ranks_get_the_whole_and_keep_their_own(rows, tmp_path, listening):
    cuts = {"uneven": 7, "empty": 0}
    cases = {
        case: [se.evaluate(part, se.BinaryMetrics()) for part in (rows[:cut], rows[cut:])]
        for case, cut in cuts.items()
    }
    cases["unlike"] = [se.BinaryMetrics(), se.BinaryMetrics(threshold=0.9)]
    (tmp_path / "cases").write_bytes(pickle.dumps(cases))
    env = os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": env}
    with (
        subprocess.Popen([sys.executable, "-c", RANK, "0", tmp_path], **pipes) as first,
        subprocess.Popen([sys.executable, "-c", RANK, "1", tmp_path], **pipes) as second,
    ):
        assert "done\n" in first.stdout and "done\n" in second.stdout
        assert {address.is_loopback for address in listening()} == {True}
        first.stdin.close()

    whole = se.evaluate(rows, se.BinaryMetrics()).result()
    by_rank = [pickle.loads((tmp_path / rank).read_bytes()) for rank in "01"]
    for rank, results in enumerate(by_rank):
        assert "threshold" in str(results["unlike"])
        for case in cuts:
            once, again, local = results[case]
            assert once.to_bytes() == again.to_bytes() == by_rank[0][case][0].to_bytes()
            assert all(once.result()[name] == whole[name] for name in ("tp", "fn", "roc_auc"))
            assert (once.n, local.n) == (len(rows), cases[case][rank].n)


def test_outside_a_process_group_it_gives_a_copy(all_reduce):
    auc = se.ROCAUC()
    auc.update(1, 0.5)
    copy = all_reduce(auc)
    copy.update(0, 0.5)
    assert (auc.n, copy.n) == (1, 2)


def test_rolling_is_refused(all_reduce):
    with pytest.raises(se.InputError, match="order of rows"):
        all_reduce(se.Rolling(se.ROCAUC(), 5))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
def test_update_takes_tensors_as_a_training_loop_has_them(dtype):
    import torch

    torch.manual_seed(0)
    labels = torch.randint(3, (100,))
    logits = torch.nn.Linear(4, 3)(torch.randn(100, 4)).to(getattr(torch, dtype))
    loss = se.LogLoss(score_type="logit")
    loss.update(labels, logits)
    probabilities = np.asarray(logits.detach().double().softmax(1))
    assert loss.result() == approx(sk.log_loss(labels, probabilities))


def test_only_torch_metric_needs_torchmetrics():
    program = """
import sys
sys.modules["torchmetrics"] = None
import streamevals as se
from streamevals.integrations.torch import TorchMetric, UnpaddedSampler, all_reduce
print(all_reduce(se.R2()).n, *UnpaddedSampler("abc"))
TorchMetric(se.R2())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "0 0 1 2\n"
    assert 'pip install ".[torch]"' in done.stderr
