"""Validation on two ranks, with every row counted once."""

import os
import socket
import tempfile
from pathlib import Path

import torch
from torch import distributed
from torch.utils.data import DataLoader, TensorDataset

import streamevals as se
from streamevals.integrations.torch import UnpaddedSampler, all_reduce

RANKS = 2


def validate(rank, meeting_place):
    distributed.init_process_group("gloo", meeting_place, rank=rank, world_size=RANKS)
    torch.manual_seed(0)
    model, features = torch.nn.Linear(4, 1), torch.randn(1001, 4)
    dataset = TensorDataset(features, model(features).sigmoid().bernoulli().detach())

    # DistributedSampler would repeat a row, to give both ranks 501.
    loader = DataLoader(dataset, batch_size=64, sampler=UnpaddedSampler(dataset))
    metrics = se.BinaryMetrics(score_type="logit")
    for inputs, labels in loader:
        metrics.update(labels, model(inputs))

    everywhere = all_reduce(metrics)
    if rank == 0:
        print(everywhere.result())
    distributed.destroy_process_group()


if __name__ == "__main__":  # torchrun does this part for you
    os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)  # loopback
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(validate, (Path(folder, "ranks").as_uri(),), RANKS)
